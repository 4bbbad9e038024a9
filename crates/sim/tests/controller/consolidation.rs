//! Nodes that cost more than their pods need.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::keys;
use tenon_sim::LateBinding;

use crate::world::*;

fn asking(cpu: &str) -> Value {
    json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": cpu}}}]})
}

fn sized(app: &str, replicas: u32, cpu: &str) -> Value {
    deployment(app, replicas, asking(cpu))
}

fn types(world: &World) -> Vec<String> {
    world.nodes().iter().map(|node| node.labels.get(keys::INSTANCE_TYPE).unwrap().to_string()).collect()
}

fn bought_as(capacity_type: &str) -> Value {
    json!({"template": {"spec": {"requirements": [{"key": keys::CAPACITY_TYPE, "operator": "In", "values": [capacity_type]}]}}})
}

/// A c5.4xlarge that has just been left with one small pod.
pub fn oversized(edit: Value) -> World {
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

#[test]
fn large_pods_are_evicted_first_and_small_ones_only_once_those_have_their_nodes() {
    let mut world = oversized(json!({}));
    world.apply([sized("large", 2, "1500m")]).unwrap();
    world.await_running(3);
    let is_large = |pod: &tenon_sim::Object| pod.key.name.starts_with("large");
    world.delay_bindings(move |pod| is_large(pod).then_some(LateBinding { delay: seconds(4), announced: false }));
    world.until(200, "the first evictions", |world| world.evictions() == 2);
    let began = world.elapsed();
    assert_eq!(world.running().iter().map(|pod| &pod.name[..3]).collect::<Vec<_>>(), ["web"]);
    world.until(5, "the last eviction", |world| world.evictions() == 3);
    assert!(world.elapsed() - began > seconds(3), "{}", world.history());
}

/// The pods `large` and `small` have no successors, and the first has just been evicted.
fn draining_bare_pods(edit: Value) -> World {
    let mut world = oversized(edit);
    world.scale(DEPLOYMENT, "web", 0).unwrap();
    world.apply([pod("large", asking("2")), pod("small", asking("1"))]).unwrap();
    world.until(200, "the first eviction", |world| world.evictions() > 0);
    world
}

#[test]
fn a_large_pod_with_no_successor_holds_up_the_small_ones_for_seconds_only_even_if_they_are_resized() {
    let mut world = draining_bare_pods(json!({}));
    world.run_for(seconds(5));
    assert_eq!(world.evictions(), 1);
    patch(world.api(), &pod_key("small"), &json!({"spec": asking("100m")}));
    world.until(7, "the second eviction", |world| world.evictions() == 2);
}

#[test]
fn no_pod_waits_for_its_turn_on_a_node_whose_grace_period_is_short() {
    let mut world = draining_bare_pods(json!({"template": {"spec": {"terminationGracePeriod": "60s"}}}));
    world.until(1, "the second eviction", |world| world.evictions() == 2);
}

#[test]
fn a_replacement_that_turns_out_too_dear_is_given_up_before_any_eviction() {
    let mut world = oversized(json!({}));
    let launched =
        |world: &World| world.claims().into_iter().find(|claim| claim.is_replacement && claim.provider_id.is_some());
    world.until(60, "the launch", |world| launched(world).is_some());
    let key = ObjectKey::global(Kind::NODE_CLAIM, launched(&world).unwrap().meta.name);
    patch(world.api(), &key, &json!({"metadata": {"labels": {keys::INSTANCE_TYPE: "c5.4xlarge"}}}));
    world.until(120, "the abort", |world| world.events("DisruptionBlocked").concat().contains("saves too little"));
    assert_eq!(world.evictions(), 0);
}

#[test]
fn a_scale_down_ends_near_the_price_of_a_fresh_start_with_few_pods_moved_twice_and_then_stays() {
    let services = |replicas| {
        let sizes = ["250m", "500m", "1", "1500m", "3"].into_iter().enumerate();
        sizes.map(move |(index, cpu)| sized(&format!("service-{index}"), replicas, cpu))
    };
    let bill = |world: &World| world.alive().iter().map(|instance| instance.price().usd_per_hour()).sum::<f64>();
    let mut spec = bought_as("on-demand");
    spec["disruption"] = json!({"budgets": [{"nodes": "30%"}]});
    let fresh = World::serving(services(8).chain([pool(spec.clone())]), 40);

    let mut world = World::serving(services(16).chain([pool(spec)]), 80);
    world.apply(services(8)).unwrap();
    world.run_for(seconds(600));
    let (evictions, launches) = (world.evictions(), world.instances().len());
    assert!(bill(&world) <= bill(&fresh) * 1.15 && (1..=40).contains(&evictions), "{} for {evictions}", bill(&world));
    world.run_for(seconds(1800));
    assert_eq!((world.running().len(), world.evictions(), world.instances().len()), (40, evictions, launches));
}
