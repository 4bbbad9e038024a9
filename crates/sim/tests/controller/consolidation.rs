//! Nodes that cost more than their pods need.

use serde_json::{Value, json};
use tenon_model::keys;

use crate::world::*;

fn sized(app: &str, replicas: u32, cpu: &str) -> Value {
    deployment(
        app,
        replicas,
        json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": cpu}}}]}),
    )
}

fn types(world: &World) -> Vec<String> {
    world.nodes().iter().map(|node| node.labels.get(keys::INSTANCE_TYPE).unwrap().to_string()).collect()
}

fn bought_as(capacity_type: &str) -> Value {
    json!({"template": {"spec": {"requirements": [{"key": keys::CAPACITY_TYPE, "operator": "In", "values": [capacity_type]}]}}})
}

/// A c5.4xlarge that has just been left with one small pod.
fn oversized(edit: Value) -> World {
    let mut pool_spec = bought_as("on-demand");
    json_patch::merge(&mut pool_spec, &edit);
    let mut world = World::serving([pool(pool_spec), sized("batch", 1, "12")], 1);
    world.apply([sized("web", 1, "500m")]).unwrap();
    world.await_running(2);
    world.scale(DEPLOYMENT, "batch", 0).unwrap();
    world
}

#[test]
fn a_large_node_with_a_small_pod_is_swapped_once_for_a_small_one() {
    let mut world = oversized(json!({}));
    world.run_for(seconds(29));
    world.assert_in_service();
    world.run_for(seconds(1800));
    assert_eq!((types(&world), world.instances().len(), world.evictions()), (vec!["c5.large".to_owned()], 2, 1));
    assert!(world.events("DisruptionLaunching")[0].contains("Underutilized"));
    assert!(world.events("Unconsolidatable")[0].contains("no cheaper node"));
}

#[test]
fn a_pool_can_keep_its_underused_nodes() {
    for spec in [
        json!({"disruption": {"consolidationPolicy": "WhenEmpty"}}),
        json!({"disruption": {"consolidateAfter": "Never"}}),
        json!({"disruption": {"budgets": [{"nodes": "0", "reasons": ["Underutilized"]}]}}),
        bought_as("spot"),
    ] {
        let mut world = oversized(spec);
        world.run_for(seconds(600));
        world.assert_in_service();
        assert_eq!(world.instances().len(), 1);
    }
}

#[test]
fn a_timed_protection_keeps_the_node_until_it_runs_out() {
    let mut world = oversized(json!({}));
    let web = world.running().into_iter().find(|pod| pod.name.starts_with("web")).unwrap();
    patch(world.api(), &pod_key(&web.name), &json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: "10m"}}}));
    world.run_for(seconds(590));
    world.assert_in_service();
    world.until(30, "the taint", |world| world.tainted() == 1);
}

#[test]
fn a_node_whose_pods_fit_on_another_is_deleted_with_no_launch() {
    let mut world = World::with_nodes(2, json!({}));
    world
        .apply([
            pod("first", json!({"nodeName": world.instances()[0].node_name})),
            pod("second", json!({"nodeName": world.instances()[1].node_name})),
        ])
        .unwrap();
    world.scale_web(0);
    world.run_for(seconds(300));
    assert_eq!((world.instances().len(), world.alive().len(), world.evictions()), (2, 1, 1));
}

#[test]
fn a_pod_that_costs_nothing_to_evict_keeps_no_node() {
    let mut world = World::with_nodes(1, json!({"disruption": {"consolidationPolicy": "WhenEmpty"}}));
    let mut filler = pod("filler", json!({"nodeName": world.only_node().meta.name}));
    filler["metadata"]["annotations"] = json!({"controller.kubernetes.io/pod-deletion-cost": "-2147483647"});
    world.apply([filler]).unwrap();
    world.scale_web(0);
    world.await_nothing_left();
    assert_eq!(world.evictions(), 1);
}

#[test]
fn pods_that_need_a_launch_just_after_a_consolidation_are_left_alone_for_a_while() {
    let mut world = oversized(json!({"disruption": {"consolidateAfter": "0s"}}));
    world.until(120, "the eviction", |world| world.evictions() == 1);
    world.apply([sized("batch", 1, "12")]).unwrap();
    world.scale(DEPLOYMENT, "web", 4).unwrap();
    world.until(10, "a launch", |world| world.instances().len() == 3);
    let launched = world.elapsed();
    // The large node has room for the pods of the small one, too.
    world.until(300, "the next consolidation", |world| world.evictions() > 1);
    assert!((120..135).contains(&(world.elapsed() - launched).as_secs()), "{}", world.history());
}
