//! Placement groups and dedicated tenancy.

use serde_json::{Value, json};
use tenon_model::{Labels, keys};

use crate::class_drift::{assert_never_drifts, await_drift};
use crate::small_world::*;
use crate::world::*;

/// The simulated group has the strategy that its name holds.
fn in_group(name: &str, objects: impl IntoIterator<Item = Value>) -> World {
    let class = node_class(json!({"placementGroupSelector": {"name": name}}));
    small_world(config(), [class].into_iter().chain(objects))
}

fn in_one_zone() -> Value {
    let requirements = json!([{"key": keys::ZONE, "operator": "In", "values": ["us-east-1a"]}]);
    pool(json!({"template": {"spec": {"requirements": requirements}}, "disruption": {"budgets": [{"nodes": "0"}]}}))
}

fn values(world: &World, key: &str) -> Vec<String> {
    let value = |labels: &Labels| labels.get(key).map_or("none".to_owned(), ToString::to_string);
    let mut all: Vec<_> = world.nodes().iter().map(|node| value(&node.labels)).collect();
    all.sort();
    all
}

#[test]
fn a_missing_group_stops_its_class_until_it_exists() {
    let mut world = in_group("close", [frozen_pool(), web(1)]);
    world.set_missing(&["close"]);
    world.run_for(seconds(30));
    let (is_true, message) = world.condition(NODE_CLASS, "PlacementGroupReady").unwrap();
    assert!(!is_true && message.contains("placementGroupSelector") && world.instances().is_empty(), "{message}");
    world.set_missing(&[]);
    world.await_running(1);
    let group = world.instances()[0].template.as_ref().unwrap().placement.group.clone().unwrap();
    assert_eq!([keys::PLACEMENT_GROUP, keys::PARTITION].map(|key| values(&world, key)), [[group.as_str()], ["none"]]);
}

#[test]
fn a_node_drifts_only_when_its_group_is_no_longer_the_classs() {
    let mut world = in_group("partitioned", [frozen_pool(), web(1)]);
    world.await_running(1);
    world.restart_leader();
    assert_never_drifts(&mut world, minutes(3));
    world.replace_placement_groups();
    await_drift(&mut world, 65, Some("PlacementGroupDrift"));
}

#[test]
fn ec2_evens_out_the_partitions_and_each_node_learns_its_own_however_late_it_is_listed() {
    let mut world = in_group("partitioned", [in_one_zone(), web(3)]);
    world.set_listing_lag(seconds(12));
    world.await_running(3);
    assert_eq!(
        (values(&world, keys::PARTITION), world.instances().len()),
        (["1", "2", "3"].map(String::from).into(), 3)
    );
}

#[test]
fn a_pod_can_ask_for_a_partition_and_pods_can_spread_over_them() {
    let mut world =
        in_group("partitioned", [in_one_zone(), pod("one", json!({"nodeSelector": {keys::PARTITION: "2"}}))]);
    world.await_running(1);
    assert_eq!(values(&world, keys::PARTITION), ["2"]);
    let apart = json!([{"topologyKey": keys::PARTITION, "labelSelector": {"matchLabels": {"app": "apart"}}}]);
    let affinity = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}});
    world.apply([deployment("apart", 3, affinity)]).unwrap();
    world.await_running(4);
    assert_eq!(values(&world, keys::PARTITION), ["1", "2", "3"]);
}

#[test]
fn a_partition_that_karpenter_had_yet_to_learn_is_filled_in() {
    let mut world = in_group("partitioned", [frozen_pool(), web(1)]);
    world.await_running(1);
    let replica = world.replica;
    world.crash(replica);
    for key in [first_claim_key(&world), world.node_key()] {
        patch(world.api(), &key, &json!({"metadata": {"labels": {keys::PARTITION: ""}}}));
    }
    world.restart(replica);
    world.until(40, "the partition", |world| values(world, keys::PARTITION) == ["1"]);
    assert_eq!(world.claims()[0].labels.get(keys::PARTITION).unwrap(), "1");
}

#[test]
fn a_full_spread_group_closes_its_zone_for_that_group_alone() {
    let mut world = in_group("spread", [in_one_zone(), web(8)]);
    world.await_running(7);
    world.run_for(seconds(60));
    assert_eq!((world.instances().len(), world.events("InsufficientCapacityError").len()), (7, 1));
    patch(world.api(), &class_key(), &json!({"spec": {"placementGroupSelector": null}}));
    world.until(15, "a launch outside the group", |world| world.instances().len() == 8);
}

fn tenancies(world: &World) -> Vec<bool> {
    let mut all: Vec<_> =
        world.instances().iter().map(|one| one.template.as_ref().unwrap().placement.dedicated).collect();
    all.sort();
    all
}

#[test]
fn an_instance_is_dedicated_only_where_its_pool_or_a_pod_allows_nothing_else() {
    for (allowed, expected) in [(&["dedicated"][..], "dedicated"), (&["default", "dedicated"], "default")] {
        let requirements = json!([{"key": keys::TENANCY, "operator": "In", "values": allowed}]);
        let mut world =
            small_world(config(), [pool(json!({"template": {"spec": {"requirements": requirements}}})), web(1)]);
        world.await_running(1);
        assert_never_drifts(&mut world, minutes(2));
        assert_eq!(
            (values(&world, keys::TENANCY), tenancies(&world)),
            (vec![expected.into()], vec![expected == "dedicated"])
        );
    }
    let mut world = one_node(config());
    world.apply([pod("alone", json!({"nodeSelector": {keys::TENANCY: "dedicated"}}))]).unwrap();
    world.await_running(2);
    assert_eq!(
        (values(&world, keys::TENANCY), tenancies(&world)),
        (vec!["dedicated".into(), "default".into()], vec![false, true])
    );
}
