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
fn no_read_excuses_evicting_a_protected_pod_and_only_time_ends_a_timed_protection() {
    for (value, rules) in [("true", &[ProtectedPodLost][..]), ("1m", &[ProtectedPodLost]), ("1s", &[]), ("no", &[])] {
        let forge = |it: &mut Rogue| {
            it.drain();
            it.read();
            it.protect_web(value);
            it.evict_web();
        };
        assert_eq!(broken(forge), rules, "{value}");
    }
}

#[test]
fn a_pod_under_a_terminated_instance_is_excused_only_if_it_came_after_a_fresh_list() {
    for (extra, rule) in [(annotated(PROTECT, "true"), ProtectedPodLost), (json!({}), PodKilledUndrained)] {
        let after = |steps: &str| {
            broken(|it| {
                it.empty();
                for step in steps.split(' ') {
                    match step {
                        "list" => it.read(),
                        "bind" => it.bind("late", extra.clone()),
                        "restart" => _ = it.faults.journal(|journal| journal.record(Fact::Started(Replica(0)))),
                        _ => it.run_for(6 * SECOND),
                    }
                }
                it.terminate_a();
            })
        };
        assert_eq!(after("list bind"), []);
        for steps in ["bind", "bind list", "list bind wait", "list bind list", "list bind restart"] {
            assert_eq!(after(steps), [rule], "{steps}");
        }
    }
}

#[test]
fn a_pod_that_is_still_stopping_is_not_drained() {
    let forge = |it: &mut Rogue| {
        it.drain();
        it.evict_web();
        it.terminate_a();
    };
    assert_eq!(broken(forge), [PodKilledUndrained]);
}

#[test]
fn a_tolerant_pod_is_excused_only_if_it_came_during_the_drain_and_is_unprotected() {
    let tolerant = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
    let protected = merged(tolerant.clone(), &annotated(PROTECT, "true"));
    for (pod, first, rules) in [
        (&tolerant, false, &[][..]),
        (&tolerant, true, &[PodKilledUndrained]),
        (&protected, false, &[ProtectedPodLost]),
    ] {
        let forge = |it: &mut Rogue| {
            if !first {
                it.empty();
            }
            it.bind("tolerant", pod.clone());
            if first {
                it.empty();
            }
            it.terminate_a();
        };
        assert_eq!(broken(forge), rules);
    }
}

#[test]
fn a_deadline_excuses_a_pod_only_from_its_own_grace_period_before_it() {
    for (seconds, deletes, rules) in
        [(80, true, &[ProtectedPodLost][..]), (90, true, &[]), (110, false, &[ProtectedPodLost]), (120, false, &[])]
    {
        for impaired in [false, true] {
            let spec = json!({"terminationGracePeriod": (!impaired).then_some("2m")});
            let forge = |it: &mut Rogue| {
                it.protect_web("true");
                it.api().delete(&claim("a")).unwrap();
                if impaired {
                    it.tell(Fact::Impaired);
                }
                it.run_for(seconds * SECOND);
                if deletes { it.delete(&in_default(Kind::POD, "web")) } else { it.terminate_a() }
            };
            assert_eq!(broken_with(spec, forge), rules, "{seconds} s");
        }
    }
}

#[test]
fn a_pod_goes_only_by_eviction_from_a_draining_node_that_takes_no_traffic() {
    assert_eq!(broken(|it| it.delete(&in_default(Kind::POD, "web"))), [PodKilledUndrained]);
    assert_eq!(broken(Rogue::evict_web), [EvictionBehindLoadBalancer, EvictionOutsideDrain]);
}

#[test]
fn an_instance_waits_for_its_volumes() {
    let forge = |it: &mut Rogue| {
        let spec = json!({"nodeName": it.node("a").name, "source": {"persistentVolumeName": "data"}});
        it.apply([object(Kind::VOLUME_ATTACHMENT, "data", json!({"spec": spec}))]).unwrap();
        it.empty();
        it.read();
        it.terminate_a();
    };
    assert_eq!(broken(forge), [VolumeStillAttached]);
}

#[test]
fn a_claim_or_node_is_deleted_only_for_a_cause() {
    assert_eq!(broken(|it| it.delete(&claim("a"))), [DeletionWithoutCause]);
    assert_eq!(broken(|it| it.delete(&it.node("a"))), [DeletionWithoutCause]);
    assert_eq!(broken_with(json!({"expireAfter": "5m"}), |it| it.delete(&claim("a"))), [DeletionWithoutCause]);
    assert_eq!(broken_with(json!({"expireAfter": "1m"}), |it| it.delete(&claim("a"))), []);
    let warned = |it: &mut Rogue| {
        it.tell(Fact::Warned);
        it.delete(&claim("a"));
    };
    assert_eq!(broken(warned), []);
}

#[test]
fn what_stops_a_drain_is_excused_only_if_it_came_after_a_fresh_read() {
    let blocks: [(fn(&Rogue), Rule); 6] = [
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
    for (reason, rules) in [("Drifted", &[][..]), ("Underutilized", &[ProtectionIgnored])] {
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
fn a_limit_spares_only_nodes_that_are_leaving_or_being_replaced_by_this_claim() {
    for limits in [json!({"cpu": "5"}), json!({"nodes": "2"})] {
        let after = |step: fn(&mut Rogue)| {
            broken(|it| {
                it.edit(&pool(), json!({"spec": {"limits": limits}}));
                it.run_for(61 * SECOND);
                step(it);
                it.add_node("c", &json!({}));
            })
        };
        assert_eq!(after(|_| {}), [LimitExceeded]);
        assert_eq!(after(|it| it.mark("a", json!({"phase": "fenced"}))), [LimitExceeded]);
        assert_eq!(after(|it| it.mark("a", json!({"phase": "fenced", "replacements": ["c"]}))), []);
        assert_eq!(after(Rogue::drain), []);
        assert_eq!(after(|it| it.tell(Fact::Warned)), []);
        assert_eq!(after(|it| it.api().delete(&claim("a")).unwrap()), []);
    }
}

#[test]
fn a_launch_needs_a_recorded_token_and_a_claim_gets_one_instance() {
    assert_eq!(broken(|it| drop(it.launch("again"))), [UnrecordedLaunch]);
    let twice = |it: &mut Rogue| {
        it.edit(&claim("a"), annotated("tenon/launch", r#"{"token":"again"}"#));
        it.launch("again");
    };
    assert_eq!(broken(twice), [SecondInstance]);
}

#[test]
fn a_call_that_lands_late_is_judged_by_what_its_sender_had_read() {
    let forge = |it: &mut Rogue| {
        it.empty();
        it.read();
        it.intercept(|call| (call.verb == Verb::TerminateInstance).then_some(Fault::FailThenLand(20 * SECOND)));
        let id = it.instance("a").id;
        it.sim.block_on(it.cloud.terminate_instance(&id)).unwrap_err();
        it.bind("late", annotated(PROTECT, "true"));
        it.read();
        it.run_for(20 * SECOND);
        assert!(!it.instance("a").is_alive());
    };
    assert_eq!(broken(forge), []);
}

#[test]
fn a_replacement_need_not_be_awaited_once_a_planned_pod_has_gone() {
    for (goes, rules) in [(false, &[ReplacementUnfit][..]), (true, &[])] {
        let forge = |it: &mut Rogue| {
            it.mark("a", json!({"phase": "fenced", "replacements": ["never"]}));
            if goes {
                it.api().delete(&in_default(Kind::POD, "web")).unwrap();
            }
            it.mark("a", json!({"replacements": ["never"]}));
        };
        assert_eq!(broken(forge), rules);
    }
}
