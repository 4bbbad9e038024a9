//! Each pool's verdict on one pod.

use std::sync::Arc;

use serde_json::json;
use tenon_model::{Effect, Unsupported, keys};
use tenon_planner::{Diagnosis, PodExplanation, explain_pod, review};

use crate::consolidating::prospects;
use crate::fixtures::*;
use crate::random::any_world;

fn diagnosis(world: &World) -> Diagnosis {
    explain_pod(&world.0, &world.0.pending[0]).diagnosis
}

#[test]
fn a_pod_that_is_too_large_is_told_the_nearest_miss() {
    let pool = pool("default", &[one_of(keys::INSTANCE_TYPE, &["c.16", "r.8", "g.4"])]);
    for (app, expected) in [
        (app("a", 40_000), "40 CPUs; the largest allowed type has 15.8 (c.16, after DaemonSet pods)"),
        (
            app("a", 1).asking("memory", 64 * GIB + 1),
            "64.01 GiB of memory; the largest allowed type has 63.75 GiB (r.8,",
        ),
        (app("a", 1).asking(GPU, 2), "2 nvidia.com/gpu; the largest allowed type has 1 (g.4,"),
        (app("a", 1).asking("amd.com/gpu", 1), "1 amd.com/gpu; no allowed type has any free"),
        (
            app("a", 9000).asking("memory", 60 * GIB),
            "9 CPUs with its other requests; the nearest allowed type has 7.8 (r.8,",
        ),
    ] {
        let found = diagnosis(&World::new([pool.clone()]).daemon(self::app("agent", 100)).pending(1, app)).to_string();
        assert!(found.starts_with(&format!("NodePool \"default\": the pod needs {expected}")), "{found}");
    }
}

#[test]
fn a_pod_that_gets_a_node_still_has_a_verdict_from_every_pool() {
    let pools = [
        pool("a", &[one_of(keys::ZONE, &["a"])]),
        pool("b", &[]),
        limited(pool("c", &[]), "cpu", 1000),
        tainted(pool("d", &[]), "own", Effect::NoSchedule),
    ];
    let world = World::new(pools).pending(1, app("web", 1000).on(one_of(keys::ZONE, &["b"])));
    let found = serde_json::to_value(diagnosis(&world)).unwrap();
    let [zone, fit, limit, taint] = [0, 1, 2, 3].map(|pool| &found["pools"][pool]);
    let miss = json!({"kind": "mismatch", "key": keys::ZONE, "wanted": "In [b]", "offered": "In [a]"});
    assert_eq!(zone["obstacle"]["misses"], json!([miss]));
    let quote = json!({"instanceType": "c.2", "zone": "b", "capacityType": "on-demand", "price": 0.08});
    assert_eq!(*fit, json!({"pool": "b", "weight": 0, "obstacle": null, "cheapest": quote}));
    let message = "its limit of cpu=1 is reached (0 in use or planned, and a node would add 2)";
    let excess =
        json!({"kind": "limit", "resource": "cpu", "limit": 1000, "inUse": 0, "added": 2000, "message": message});
    assert_eq!((&limit["obstacle"], &taint["obstacle"]["taint"]["key"]), (&excess, &json!("own")));
}

#[test]
fn a_running_pod_does_not_stand_in_its_own_way() {
    let pod = app("web", 100).apart_from("web", keys::ZONE).pod("0");
    let world = World::new([pool("default", &[one_of(keys::ZONE, &["a"])])])
        .host(running(host("old", "a", 4000), [pod.clone()]));
    assert!(explain_pod(&world.0, &Arc::new(pod)).diagnosis.pools[0].cheapest.is_some());
}

#[test]
fn the_explanation_agrees_with_the_plan_on_random_clusters() {
    for seed in 0..40 {
        let World(snapshot) = any_world(seed);
        for pod in &snapshot.pending {
            let PodExplanation { plan, diagnosis } = explain_pod(&snapshot, pod);
            if let Some(group) = plan.unplaced.iter().find(|group| group.pods.iter().any(|one| one.uid == pod.uid)) {
                assert_eq!(diagnosis.to_string(), group.reason, "seed {seed}");
            }
            let claim = plan.claims.iter().find(|claim| claim.pods.iter().any(|one| one.uid == pod.uid));
            if let Some(claim) = claim.filter(|_| pod.needs.affinity.is_empty() && pod.needs.spread.is_empty()) {
                let verdict = diagnosis.pools.iter().find(|verdict| verdict.pool == claim.pool).unwrap();
                assert!(verdict.cheapest.is_some(), "seed {seed}: {verdict}");
            }
        }
    }
}

#[test]
fn a_pod_with_resource_claims_keeps_its_node_from_consolidation() {
    let mut cluster = prospects(World::open().host(host("roomy", "a", 8000)), &[("old", 1.0, &[100])]);
    assert_eq!(review(cluster.clone()).moves.len(), 1);
    let claiming = app("old", 100).with(|needs| needs.unsupported = Some(Unsupported::ResourceClaims)).pod("0");
    let node = running(host("old", "a", 4000), [claiming]);
    cluster.candidates[0].pods = node.pods.values().cloned().collect();
    cluster.snapshot.hosts[1] = node;
    let found = review(cluster);
    assert!(found.moves.is_empty() && found.kept[0].cause.contains("resourceClaims"), "{found:?}");
}
