use super::*;

#[test]
fn a_removal_by_the_book_breaks_nothing() {
    let by_the_book = |it: &mut Rogue| {
        it.mark("a", json!({"phase": "fenced", "replacements": ["b"]}));
        it.read();
        it.mark("a", json!({"replacements": ["b"]}));
        it.evict_web();
        it.run_for(2 * SECOND);
        it.read();
        it.mark("a", json!({"phase": "committed"}));
        it.delete(&claim("a"));
        it.read();
        it.terminate_a();
    };
    assert_eq!(broken(by_the_book), []);
}

#[test]
fn the_commit_comes_last_unless_the_deadline_is_near() {
    for (seconds, rules) in [(0, &[CommittedUndrained][..]), (90, &[])] {
        let forge = |it: &mut Rogue| {
            it.mark("a", json!({"reason": "Underutilized"}));
            it.run_for(seconds * SECOND);
            it.mark("a", json!({"reason": "Underutilized", "phase": "committed"}));
        };
        assert_eq!(broken_with(json!({"terminationGracePeriod": "2m"}), forge), rules);
    }
}

#[test]
fn the_pause_and_a_closed_budget_stop_the_first_eviction_unless_one_may_have_happened() {
    for (fault, rules) in [(Fault::Throttle, &[PauseIgnored, BudgetExceeded][..]), (Fault::Fail, &[])] {
        let forge = |it: &mut Rogue| {
            it.drain();
            it.intercept(move |_| Some(fault));
            let web = in_default(Kind::POD, "web");
            let preconditions = it.any_version(&web);
            it.sim.block_on(it.cluster.evict(&web, &preconditions)).unwrap_err();
            it.intercept(|_| None);
            it.edit(&ObjectKey::global(Kind::NAMESPACE, "kube-system"), annotated("tenon/pause-disruption", "true"));
            it.set_budgets(json!([{"nodes": "0"}]));
            it.read();
            it.evict_web();
        };
        assert_eq!(broken(forge), rules);
    }
}

#[test]
fn what_stops_a_drain_is_excused_only_if_it_came_after_a_fresh_read() {
    type Block = fn(&Rogue);
    let blocks: [(Block, Rule); 6] = [
        (|it| it.edit(&it.node("a"), annotated(PROTECT, "true")), ProtectionIgnored),
        (|it| it.protect_web("true"), ProtectionIgnored),
        (
            |it| it.edit(&ObjectKey::global(Kind::NAMESPACE, "kube-system"), annotated("tenon/pause-disruption", "")),
            PauseIgnored,
        ),
        (|it| it.set_budgets(json!([{"nodes": "0"}])), BudgetExceeded),
        (|it| it.api().delete(&claim("b")).unwrap(), ReplacementUnfit),
        (
            |it| drop(it.api().patch(&it.node("b"), Part::Status, &json!({"status": {"conditions": []}}))),
            ReplacementUnfit,
        ),
    ];
    for (block, rule) in blocks {
        let after = |steps: &str| {
            broken(|it| {
                for step in steps.split(' ') {
                    match step {
                        "read" => it.read(),
                        "block" => block(it),
                        _ => it.run_for(6 * SECOND),
                    }
                }
                it.mark("a", json!({"replacements": ["b"]}));
            })
        };
        assert_eq!(after("read block"), [], "{rule:?}");
        for steps in ["block", "block read", "read block wait"] {
            assert_eq!(after(steps), [rule], "{steps}");
        }
    }
}

#[test]
fn a_drain_that_has_begun_still_stops_for_a_veto_or_a_lost_replacement() {
    let forge = |it: &mut Rogue| {
        it.mark("a", json!({"replacements": ["b"]}));
        it.edit(&it.node("a"), annotated(PROTECT, "true"));
        it.api().delete(&claim("b")).unwrap();
        it.read();
        it.evict_web();
    };
    assert_eq!(broken(forge), [ProtectionIgnored, ReplacementUnfit]);
}

#[test]
fn only_drift_with_a_grace_period_passes_a_protected_pod() {
    for (reason, rules) in [("Drifted", &[][..]), ("Underutilized", &[ProtectionIgnored, CommittedUndrained])] {
        let forge = |it: &mut Rogue| {
            it.protect_web("true");
            it.mark("a", json!({"reason": reason, "phase": "committed"}));
        };
        assert_eq!(broken_with(json!({"terminationGracePeriod": "1h"}), forge), rules);
    }
}

#[test]
fn a_budget_counts_other_nodes_that_are_down_by_its_reasons_and_schedule() {
    // The history is a minute and a few seconds old.
    for (budget, holds) in [
        (json!({"nodes": "1"}), false),
        (json!({"nodes": "50%"}), false),
        (json!({"nodes": "51%"}), true),
        (json!({"nodes": "1", "reasons": ["Drifted"]}), false),
        (json!({"nodes": "1", "reasons": ["Empty"]}), true),
        (json!({"nodes": "1", "schedule": "*/5 * * * *", "duration": "2m"}), false),
        (json!({"nodes": "1", "schedule": "*/5 * * * *", "duration": "1m"}), true),
    ] {
        for voluntary in [false, true] {
            let forge = |it: &mut Rogue| {
                it.set_budgets(json!([budget]));
                if voluntary {
                    it.mark("b", json!({}))
                } else {
                    it.api().delete(&claim("b")).unwrap()
                }
                it.drain();
            };
            assert_eq!(broken(forge), if holds { vec![] } else { vec![BudgetExceeded] }, "{budget}");
        }
    }
}

#[test]
fn a_replacement_need_not_be_awaited_once_a_planned_pod_has_gone_and_the_rest_fit() {
    for (goes, others, rules) in [(false, 0, &[ReplacementUnfit][..]), (true, 1, &[]), (true, 2, &[ReplacementUnfit])] {
        let forge = |it: &mut Rogue| {
            (0..others).for_each(|number| it.bind(&format!("other-{number}"), json!({})));
            it.run_for(6 * SECOND);
            it.mark("a", json!({"phase": "fenced", "replacements": ["never"]}));
            if goes {
                it.api().delete(&in_default(Kind::POD, "web")).unwrap();
            }
            it.mark("a", json!({"replacements": ["never"]}));
        };
        assert_eq!(broken(forge), rules);
    }
}
