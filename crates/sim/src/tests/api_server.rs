use futures::{FutureExt, StreamExt};
use tenon_actors::ports::{ClusterError, ListQuery, Preconditions, WatchEvent};
use tenon_model::Version;

use super::*;
use crate::kinds::{DEPLOYMENT, DISRUPTION_BUDGET};
use crate::{Fault, Object, Verb};

fn exactly(object: &Object) -> Preconditions {
    Preconditions { uid: object.uid.clone(), version: Some(object.version) }
}

fn pool(name: &str) -> Value {
    object(Kind::NODE_POOL, name, json!({"spec": {"weight": 1}}))
}

fn describe(event: Result<WatchEvent, ClusterError>) -> String {
    let name =
        |json: &str| serde_json::from_str::<Value>(json).unwrap()["metadata"]["name"].as_str().unwrap().to_owned();
    match event.unwrap() {
        WatchEvent::Applied(json) => format!("+{}", name(json.get())),
        WatchEvent::Deleted(json) => format!("-{}", name(json.get())),
        WatchEvent::Bookmark(version) => format!("@{version}"),
    }
}

#[test]
fn only_a_change_takes_a_version_and_only_the_spec_takes_a_generation() {
    let (sim, ..) = world();
    let first = sim.api().apply(pool("a")).unwrap();
    let patch = |part, patch| {
        let object = sim.api().patch(&first.key, part, &patch).unwrap();
        (object.version.0 - first.version.0, object.value["metadata"]["generation"].as_u64().unwrap())
    };
    assert_eq!(patch(Part::Main, json!({"spec": {"weight": 1}})), (0, 1));
    assert_eq!(patch(Part::Main, json!({"metadata": {"labels": {"a": "b"}}})), (1, 1));
    assert_eq!(patch(Part::Status, json!({"status": {"nodes": 1}})), (2, 1));
    assert_eq!(patch(Part::Main, json!({"spec": {"weight": 2}})), (3, 2));
}

#[test]
fn the_status_and_the_rest_are_written_apart() {
    let (sim, ..) = world();
    let created = sim.api().apply(merged(pool("a"), &json!({"status": {"nodes": 9}}))).unwrap();
    assert!(created.value["status"].is_null());
    let both = |number| json!({"spec": {"weight": number}, "status": {"nodes": number}});
    sim.api().patch(&created.key, Part::Status, &both(2)).unwrap();
    assert_eq!(sim.api().get(&created.key).unwrap().value["spec"]["weight"], 1);
    assert_eq!(sim.api().patch(&created.key, Part::Main, &both(3)).unwrap().value["status"]["nodes"], 2);
}

#[test]
fn a_write_for_another_version_or_uid_is_a_conflict() {
    let (mut sim, cluster, _) = world();
    let old = sim.api().apply(pod("a", json!({}))).unwrap();
    let conditional = json!({"metadata": {"resourceVersion": old.version, "labels": {"x": "y"}}});
    sim.api().patch(&old.key, Part::Main, &conditional).unwrap();
    let stranger = Preconditions { uid: "other".into(), version: None };
    sim.block_on(async {
        assert_eq!(cluster.patch(&old.key, Part::Main, &conditional).await.unwrap_err(), ClusterError::Conflict);
        assert_eq!(cluster.create(&old.key, &old.value).await.unwrap_err(), ClusterError::Conflict);
        for preconditions in [exactly(&old), stranger] {
            assert_eq!(cluster.delete(&old.key, &preconditions).await, Err(ClusterError::Conflict));
            assert_eq!(cluster.evict(&old.key, &preconditions).await, Err(ClusterError::Conflict));
        }
    });
    assert!(!sim.api().get(&old.key).unwrap().is_deleting());
}

#[test]
fn a_finalizer_holds_an_object_and_its_dependents() {
    let (mut sim, ..) = world();
    let owner = sim.api().apply(merged(pool("a"), &json!({"metadata": {"finalizers": ["x"]}}))).unwrap();
    let owned = json!({"metadata": {"ownerReferences": [{"uid": owner.uid}]}});
    let claim = sim.api().apply(object(Kind::NODE_CLAIM, "b", owned)).unwrap();
    sim.api().delete(&owner.key).unwrap();
    sim.run_for(SECOND);
    assert!(sim.api().get(&owner.key).unwrap().is_deleting() && !sim.api().get(&claim.key).unwrap().is_deleting());

    let finalize = |list| sim.api().patch(&owner.key, Part::Main, &json!({"metadata": {"finalizers": list}}));
    assert!(matches!(finalize(json!(["x", "y"])), Err(ClusterError::Refused { code: 422, .. })));
    finalize(json!([])).unwrap();
    sim.run_for(SECOND);
    assert!(sim.api().get(&owner.key).is_none() && sim.api().get(&claim.key).is_none());
}

#[test]
fn only_a_bound_pod_gets_a_grace_period() {
    let (mut sim, cluster, _) = world();
    let unbound = sim.api().apply(pod("a", json!({}))).unwrap();
    let bound = sim.api().apply(pod("b", json!({"nodeName": "n", "terminationGracePeriodSeconds": 45}))).unwrap();
    sim.api().delete(&unbound.key).unwrap();
    sim.api().delete(&bound.key).unwrap();
    assert_eq!(sim.pods().iter().map(|pod| pod.deleted_at).collect::<Vec<_>>(), [Some(sim.now() + 45 * SECOND)]);
    sim.block_on(cluster.delete_pod(&bound.key, &Preconditions { uid: bound.uid.clone(), version: None }, 0)).unwrap();
    assert!(sim.pods().is_empty());
}

#[test]
fn a_budget_lets_only_its_share_of_pods_go() {
    for (limit, expected) in [
        (json!({"maxUnavailable": 0}), 0),
        (json!({"maxUnavailable": "30%"}), 2),
        (json!({"minAvailable": 3}), 1),
        (json!({"minAvailable": "100%", "selector": {"matchLabels": {"app": "other"}}}), 4),
    ] {
        let (mut sim, cluster, _) = world();
        let spec = merged(json!({"selector": {"matchLabels": {"app": "web"}}}), &limit);
        let budget = object(DISRUPTION_BUDGET, "web", json!({"spec": spec}));
        given(&mut sim, [node("a", "a", 16), workload(DEPLOYMENT, "web", 4, json!({})), budget]);
        start_pods(&mut sim);
        let mut evicted = 0;
        for pod in sim.api().list(Kind::POD) {
            match sim.block_on(cluster.evict(&pod.key, &exactly(&pod))) {
                Ok(()) => evicted += 1,
                Err(error) => assert!(matches!(error, ClusterError::Refused { code: 429, .. }), "{error}"),
            }
        }
        assert_eq!(evicted, expected, "{limit}");
    }
}

#[test]
fn pages_show_one_moment_and_an_empty_field_selects_an_absent_one() {
    let (mut sim, cluster, _) = world();
    sim.apply((0..502).map(|n| pod(&format!("p{n:03}"), json!({"nodeName": (n == 0).then_some("a")})))).unwrap();
    let on = |node: &str| ListQuery { fields: vec![("spec.nodeName", node.to_owned())], ..ListQuery::default() };
    assert_eq!(sim.block_on(cluster.list(Kind::POD, &on("a"))).unwrap().items.len(), 1);
    let first = sim.block_on(cluster.list(Kind::POD, &on(""))).unwrap();
    sim.api().delete(&in_default(Kind::POD, "p501")).unwrap();
    let rest = ListQuery { resume: first.next, ..on("") };
    let second = sim.block_on(cluster.list(Kind::POD, &rest)).unwrap();
    assert_eq!((first.items.len(), second.items.len(), second.version, second.next), (500, 1, first.version, None));
    sim.run_for(301 * SECOND);
    assert_eq!(sim.block_on(cluster.list(Kind::POD, &rest)).unwrap_err(), ClusterError::Expired);
}

#[test]
fn a_watch_replays_from_its_version_ends_with_a_bookmark_and_expires() {
    let (mut sim, cluster, _) = world();
    let first = sim.api().apply(pool("a")).unwrap();
    sim.apply([pool("b")]).unwrap();
    let events = sim.block_on(cluster.watch(Kind::NODE_POOL, first.version)).unwrap();
    sim.api().delete(&first.key).unwrap();
    let seen: Vec<_> = sim.block_on(events.map(describe).collect());
    assert_eq!(seen, ["+b".to_owned(), "-a".to_owned(), format!("@{}", first.version.0 + 2)]);

    sim.run_for(60 * SECOND);
    sim.apply([pool("c")]).unwrap();
    assert_eq!(sim.block_on(cluster.watch(Kind::NODE_POOL, first.version)).err(), Some(ClusterError::Expired));
}

#[test]
fn a_stalled_watch_says_nothing_and_then_everything() {
    let (mut sim, cluster, _) = world();
    let mut events = sim.block_on(cluster.watch(Kind::NODE_POOL, Version(0))).unwrap();
    sim.stall_watches(Kind::NODE_POOL);
    given(&mut sim, [pool("a"), pool("b")]);
    assert!(sim.block_on(async { events.next().now_or_never().is_none() }));
    sim.resume_watches(Kind::NODE_POOL);
    assert_eq!(sim.block_on(events.take(2).map(describe).collect::<Vec<_>>()), ["+a", "+b"]);
}

#[test]
fn a_failed_call_has_no_effect_and_a_lost_reply_has() {
    let (mut sim, cluster, _) = world();
    sim.intercept(|call| match (call.verb, call.name) {
        (Verb::Create, "failed") => Some(Fault::Fail),
        (Verb::Create, "lost") => Some(Fault::LoseReply),
        _ => None,
    });
    for (name, exists) in [("failed", false), ("lost", true)] {
        let key = ObjectKey::global(Kind::NODE_POOL, name);
        assert!(matches!(sim.block_on(cluster.create(&key, &pool(name))), Err(ClusterError::Unavailable(_))));
        assert_eq!(sim.api().get(&key).is_some(), exists);
    }
}

#[test]
fn a_late_write_lands_after_its_sender_has_gone_unless_it_is_only_delayed() {
    let wait = 5 * SECOND;
    for (fault, lands) in [(Fault::Delay(wait), false), (Fault::Linger(wait), true), (Fault::FailThenLand(wait), true)]
    {
        let (mut sim, cluster, _) = world();
        let key = ObjectKey::global(Kind::NODE_POOL, "a");
        sim.intercept(move |_| Some(fault));
        let reply = sim.block_on(async { tokio::time::timeout(SECOND, cluster.create(&key, &pool("a"))).await });
        assert!(!matches!(reply, Ok(Ok(_))) && sim.api().get(&key).is_none());
        sim.run_for(wait);
        assert_eq!(sim.api().get(&key).is_some(), lands, "{fault:?}");
    }
}

#[test]
fn a_lagging_watch_is_late_and_an_expired_one_loses_what_it_held() {
    let (mut sim, cluster, _) = world();
    let mut events = sim.block_on(cluster.watch(Kind::NODE_POOL, Version(0))).unwrap();
    sim.lag_watches(Kind::NODE_POOL, 7 * SECOND);
    let written = sim.now();
    sim.apply([pool("a"), pool("b")]).unwrap();
    assert_eq!(sim.block_on(events.next()).map(describe).unwrap(), "+a");
    assert_eq!(sim.now(), written + 7 * SECOND);
    sim.expire_watches(Kind::NODE_POOL);
    assert_eq!(sim.block_on(events.map(Result::err).collect::<Vec<_>>()), [Some(ClusterError::Expired)]);
}

#[test]
fn removing_what_is_absent_takes_no_version() {
    let (mut sim, ..) = world();
    given(&mut sim, [node("a", "a", 1)]);
    let node = sim.api().list(Kind::NODE).remove(0);
    let nothing = json!({"metadata": {"annotations": {"a": null}, "finalizers": []}, "spec": {"taints": []}});
    assert_eq!(sim.api().patch(&node.key, Part::Main, &nothing).unwrap().version, node.version);
}

#[test]
fn a_shorter_grace_period_counts_from_the_first_deletion() {
    let (mut sim, cluster, _) = world();
    let bound = sim.api().apply(pod("a", json!({"nodeName": "n", "terminationGracePeriodSeconds": 60}))).unwrap();
    let (start, any) = (sim.now(), Preconditions { uid: bound.uid.clone(), version: None });
    sim.api().delete(&bound.key).unwrap();
    sim.run_for(10 * SECOND);
    for (grace, end) in [(90, 60), (25, 25), (5, 10)] {
        sim.block_on(cluster.delete_pod(&bound.key, &any, grace)).unwrap();
        assert_eq!(sim.pods()[0].deleted_at, Some(start + end * SECOND));
    }
}

#[test]
fn a_conflicting_eviction_holds_its_slot_for_two_minutes_and_two_budgets_refuse_all() {
    let (mut sim, cluster, _) = world();
    let spec = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": 1}});
    let budget = |name| object(DISRUPTION_BUDGET, name, spec.clone());
    given(&mut sim, [node("a", "a", 16), workload(DEPLOYMENT, "web", 3, json!({})), budget("one")]);
    let stale = sim.api().list(Kind::POD).remove(0);
    start_pods(&mut sim);
    let status = |sim: &Simulation| {
        let status = sim.api().list(DISRUPTION_BUDGET)[0].value["status"].clone();
        ["observedGeneration", "expectedPods", "desiredHealthy", "currentHealthy", "disruptionsAllowed"]
            .map(|field| status[field].as_u64().unwrap())
    };
    assert_eq!(status(&sim), [1, 3, 2, 3, 1]);
    assert_eq!(sim.block_on(cluster.evict(&stale.key, &exactly(&stale))), Err(ClusterError::Conflict));
    sim.run_for(110 * SECOND);
    assert_eq!(status(&sim), [1, 3, 2, 2, 0]);
    sim.run_for(11 * SECOND);
    assert_eq!(status(&sim), [1, 3, 2, 3, 1]);

    given(&mut sim, [budget("two")]);
    let current = sim.api().get(&stale.key).unwrap();
    assert!(matches!(sim.block_on(cluster.evict(&current.key, &exactly(&current))), Err(ClusterError::Unavailable(_))));
}
