use super::*;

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
fn a_tolerant_pod_is_excused_only_if_it_follows_another_and_is_unprotected() {
    let tolerant = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
    let after = |steps: &str| {
        broken(|it| {
            for step in steps.split(' ') {
                match step {
                    "drain" => it.empty(),
                    "first" | "second" => it.bind(step, tolerant.clone()),
                    "protect" => it.edit(&in_default(Kind::POD, "second"), annotated(PROTECT, "true")),
                    _ => {
                        it.api().delete(&in_default(Kind::POD, "first")).unwrap();
                        it.run_for(2 * SECOND);
                    }
                }
            }
            it.terminate_a();
        })
    };
    assert_eq!(after("first drain go second"), []);
    assert_eq!(after("first drain go second protect"), [ProtectedPodLost]);
    for steps in ["first drain", "drain first", "first second drain go"] {
        assert_eq!(after(steps), [PodKilledUndrained], "{steps}");
    }
}

#[test]
fn a_deadline_excuses_a_pod_only_from_its_own_grace_period_before_it() {
    for (seconds, deletes, rules) in
        [(80, true, &[ProtectedPodLost][..]), (90, true, &[]), (110, false, &[ProtectedPodLost]), (120, false, &[])]
    {
        let forge = |it: &mut Rogue| {
            it.protect_web("true");
            it.api().delete(&claim("a")).unwrap();
            it.run_for(seconds * SECOND);
            if deletes { it.delete(&in_default(Kind::POD, "web")) } else { it.terminate_a() }
        };
        assert_eq!(broken_with(json!({"terminationGracePeriod": "2m"}), forge), rules, "{seconds} s");
    }
}

#[test]
fn a_status_check_excuses_nothing_until_it_has_failed_for_two_minutes() {
    let early = [DeletionWithoutCause, ProtectedPodLost];
    for (seconds, mends, rules) in [(110, false, &early[..]), (110, true, &early), (120, false, &[]), (120, true, &[])]
    {
        let forge = |it: &mut Rogue| {
            it.protect_web("true");
            it.tell(Fact::Impaired);
            it.run_for(seconds * SECOND);
            if mends {
                it.tell(Fact::Mended);
                it.run_for(60 * SECOND);
            }
            it.delete(&claim("a"));
            it.delete(&in_default(Kind::POD, "web"));
        };
        assert_eq!(broken(forge), rules, "{seconds} s");
    }
}

#[test]
fn a_list_whose_reply_was_late_excuses_no_more_than_a_prompt_one() {
    let forge = |it: &mut Rogue| {
        it.empty();
        it.intercept(|call| (call.kind == Some(Kind::POD)).then_some(Fault::DelayReply(30 * SECOND)));
        let (api, late) = (it.api().clone(), pod("late", json!({"nodeName": it.node("a").name})));
        it.block_on(async {
            tokio::spawn(async move {
                tokio::time::sleep(SECOND).await;
                api.apply(late).unwrap();
            });
        });
        it.read();
        it.terminate_a();
    };
    assert_eq!(broken(forge), [PodKilledUndrained]);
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
