//! Pools with `replicas`.

use std::cell::Cell;

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_actors::{Config, Gates};
use tenon_model::keys;
use tenon_sim::{Fault, Verb};

use crate::small_world::minutes;
use crate::world::*;

pub fn gated() -> Config {
    Config { gates: Gates { static_capacity: true, ..Gates::default() }, ..config() }
}

fn holding(replicas: usize, others: impl IntoIterator<Item = Value>) -> World {
    let mut world = World::small(gated(), [pool(json!({"replicas": replicas}))].into_iter().chain(others));
    await_nodes(&mut world, replicas);
    world.run_for(seconds(30));
    world
}

#[track_caller]
pub fn await_nodes(world: &mut World, count: usize) {
    world.until(600, "the replicas", |world| {
        let are_up = world.nodes().iter().all(|node| node.is_initialized() && !node.has_taint(keys::DISRUPTED_TAINT));
        are_up && [world.nodes().len(), world.claims().len(), world.alive().len()] == [count; 3]
    });
}

fn dynamic_pool() -> Value {
    let mut other = pool(json!({}));
    other["metadata"]["name"] = json!("dynamic");
    other
}

#[test]
fn without_the_gate_the_pool_is_not_ready_and_says_why() {
    let mut world = World::small(config(), [pool(json!({"replicas": 2})), web(1)]);
    world.run_for(minutes(1));
    let refusal = "spec.replicas: it needs the feature gate StaticCapacity".to_owned();
    assert_eq!(world.condition(Kind::NODE_POOL, "ValidationSucceeded"), Some((false, refusal)));
    assert!(world.instances().is_empty());
}

#[test]
fn replicas_are_held_through_idleness_demand_losses_and_restarts() {
    let mut world = holding(2, []);
    world.run_for(minutes(3));
    world.apply([web(4)]).unwrap();
    world.restart_leader();
    world.run_for(minutes(2));
    assert_eq!((world.instances().len(), world.running().len()), (2, 2));
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, world.claims()[0].meta.name.clone())).unwrap();
    world.until(10, "a new claim", |world| world.instances().len() == 3);
    await_nodes(&mut world, 2);
    assert_eq!(world.instances().len(), 3);
}

#[test]
fn the_limit_on_nodes_holds_replicas_back() {
    let mut world = World::small(gated(), [pool(json!({"replicas": 5, "limits": {"nodes": 2}}))]);
    world.run_for(minutes(2));
    assert_eq!(world.instances().len(), 2);
    world.edit_pool(json!({"limits": {"nodes": 9}}));
    await_nodes(&mut world, 5);
}

#[test]
fn pending_pods_use_new_replicas_before_any_other_pool_launches() {
    let mut world = World::small(gated(), [pool(json!({"replicas": 2})), dynamic_pool(), web(3)]);
    world.await_running(3);
    let of_pool = |name| world.claims().iter().filter(|claim| claim.pool().unwrap() == name).count();
    assert_eq!((of_pool("default"), of_pool("dynamic"), world.instances().len()), (2, 1, 3));
}

#[test]
fn shrinking_takes_the_empty_node_first_and_the_protected_one_last() {
    let mut world = holding(3, [web(2)]);
    let protected = world.running().remove(0);
    patch(world.api(), &pod_key(&protected.name), &protection());
    world.edit_pool(json!({"replicas": 2}));
    await_nodes(&mut world, 2);
    assert_eq!(world.evictions(), 0);
    world.edit_pool(json!({"replicas": 1}));
    await_nodes(&mut world, 1);
    assert_eq!((Some(world.only_node().meta.name), world.instances().len()), (protected.node, 3));
}

#[test]
fn drift_replaces_one_for_one_in_the_same_zone_and_never_leaves_fewer_in_service() {
    for pods in [0, 2] {
        let mut world = holding(2, [web(pods)]);
        let zones = |world: &World| {
            let mut zones: Vec<_> = world.nodes().iter().map(|node| node.labels.get(keys::ZONE).cloned()).collect();
            zones.sort();
            zones
        };
        let (before, fewest) = (zones(&world), Cell::new(2));
        world.edit_pool(json!({"disruption": {"budgets": [{"nodes": "1"}]}}));
        world.drift();
        world.until(900, "both to be replaced", |world| {
            let is_up = |node: &&tenon_model::Node| node.is_initialized() && !node.meta.is_deleting();
            fewest.set(fewest.get().min(world.nodes().iter().filter(is_up).count()));
            world.nodes().iter().all(|node| node.labels.contains("release"))
        });
        await_nodes(&mut world, 2);
        assert_eq!((fewest.get(), world.instances().len(), world.evictions()), (2, 4, pods as usize));
        assert_eq!(zones(&world), before);
    }
}

#[test]
fn a_successor_is_large_enough_for_the_pods_and_survives_a_change_of_leader() {
    let only = |types: &[&str]| json!({"template": {"spec": {"requirements": [{"key": keys::INSTANCE_TYPE, "operator": "In", "values": types}]}}});
    let mut spec = only(&["m5.xlarge"]);
    spec["replicas"] = json!(1);
    let mut world = World::small(gated(), [pool(spec), deployment("web", 6, json!({}))]);
    world.await_running(6);
    world.edit_pool(only(&["c5.large", "c5.xlarge"]));
    world.until(120, "a successor", |world| world.instances().len() == 2);
    world.restart_leader();
    world.until(300, "the old node to go", |world| !world.instances()[0].is_alive());
    await_nodes(&mut world, 1);
    assert_eq!(world.only_node().labels.get(keys::INSTANCE_TYPE).unwrap(), "c5.xlarge");
    assert_eq!((world.instances().len(), world.running().len()), (2, 6));
}

#[test]
fn drift_waits_for_room_under_the_limit_and_says_so() {
    let mut world = holding(1, []);
    world.edit_pool(json!({"limits": {"nodes": 1}}));
    world.drift();
    world.run_for(minutes(2));
    world.assert_in_service();
    assert!(world.events("DisruptionBlocked").iter().any(|message| message.contains("limits.nodes")));
}

/// Two of the three pods have left a drifted node for its successor.
fn half_drained() -> World {
    let mut world = holding(1, [deployment("web", 3, json!({})), pod_budget("web", 1)]);
    world.drift();
    world.until(200, "two evictions", |world| world.evictions() == 2);
    world
}

/// Aborts its command, and allows no other.
fn keep_first_node(world: &World) {
    patch(world.api(), &world.first_node_key(), &json!({"spec": {"taints": null}}));
    world.edit_pool(json!({"disruption": {"budgets": [{"nodes": "0"}]}}));
}

#[test]
fn an_aborted_drift_gives_up_the_successor_and_keeps_the_node_that_was_to_stay() {
    for is_between_leaders in [false, true] {
        let mut world = half_drained();
        if is_between_leaders {
            let leader = world.replica;
            world.crash(leader);
            world.run_for(seconds(20));
        }
        keep_first_node(&world);
        if is_between_leaders {
            world.restart_leader();
        }
        world.run_for(minutes(3));
        world.assert_first_node_in_service();
        assert_eq!((world.alive().len(), world.running().len()), (1, 3));
    }
}

#[test]
fn no_node_goes_in_the_stead_of_a_successor_that_is_protected() {
    let mut world = half_drained();
    let successor = world.instances()[1].node_name.clone();
    world.apply([protected_job(&successor)]).unwrap();
    keep_first_node(&world);
    world.run_for(minutes(2));
    assert_eq!((world.alive().len(), world.tainted()), (2, 0), "{}", world.history());
    world.api().delete(&pod_key("job")).unwrap();
    await_nodes(&mut world, 1);
    world.assert_first_node_in_service();
}

#[test]
fn a_successor_that_became_a_replica_is_no_longer_the_first_to_go() {
    let mut world = half_drained();
    let successor = world.instances()[1].node_name.clone();
    world.apply([protected_job(&successor)]).unwrap();
    keep_first_node(&world);
    world.edit_pool(json!({"replicas": 2}));
    world.run_for(minutes(2));
    world.edit_pool(json!({"replicas": 1}));
    await_nodes(&mut world, 1);
    assert_eq!(world.only_node().meta.name, successor);
}

#[test]
fn an_abort_costs_no_other_command_its_successor() {
    for kept in 0..2 {
        let mut world = holding(2, []);
        world.drift();
        world.until(60, "two successors", |world| world.instances().len() == 4);
        let node = ObjectKey::global(Kind::NODE, world.instances()[kept].node_name.as_str());
        patch(world.api(), &node, &protection());
        world.run_for(minutes(3));
        let instances = world.instances();
        let are_alive = [kept, 1 - kept].map(|index| instances[index].is_alive());
        assert_eq!((instances.len(), world.alive().len(), are_alive), (4, 2, [true, false]), "{}", world.history());
    }
}

#[test]
fn replicas_that_were_put_back_behind_a_lagging_watch_cost_no_node() {
    let mut world = holding(2, []);
    // The conflict over a write of its status would show the pool as it is.
    world.intercept(|call| {
        let is_write = matches!(call.verb, Verb::Patch | Verb::PatchStatus);
        (is_write && call.kind == Some(Kind::NODE_POOL)).then_some(Fault::Fail)
    });
    world.lag_watches(Kind::NODE_POOL, seconds(30));
    world.edit_pool(json!({"replicas": 0}));
    world.run_for(seconds(20));
    world.edit_pool(json!({"replicas": 2}));
    world.run_for(minutes(2));
    assert_eq!((world.instances().len(), world.alive().len()), (2, 2), "{}", world.history());
}

#[test]
fn a_replica_that_was_deleted_behind_a_stalled_watch_is_the_surplus() {
    let mut world = holding(2, [web(1)]);
    let in_use = world.running().remove(0).node;
    let (deleted, empty): (Vec<_>, Vec<_>) = world.claims().into_iter().partition(|claim| claim.node_name == in_use);
    world.stall_watches(Kind::NODE_CLAIM);
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, deleted[0].meta.name.clone())).unwrap();
    world.edit_pool(json!({"replicas": 1}));
    world.run_for(seconds(20));
    world.resume_watches(Kind::NODE_CLAIM);
    await_nodes(&mut world, 1);
    assert_eq!((Some(world.only_node().meta.name), world.instances().len()), (empty[0].node_name.clone(), 2));
}

#[test]
fn a_pool_whose_launches_keep_failing_holds_other_pools_back_only_once() {
    let mut world = World::small(gated(), [pool(json!({"replicas": 1})), dynamic_pool(), web(0)]);
    let is_of_static_pool = |claim: &tenon_model::Claim| claim.pool().unwrap() == "default";
    world.intercept(|call| (call.verb == Verb::CreateFleet).then_some(Fault::Deny));
    world.run_for(seconds(10));
    world.scale_web(1);
    for _ in 0..12 {
        for claim in world.claims().into_iter().filter(is_of_static_pool) {
            world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, claim.meta.name)).unwrap();
        }
        world.run_for(seconds(3));
    }
    assert!(!world.claims().iter().all(is_of_static_pool), "{}", world.history());
}

#[test]
fn a_protected_pod_on_a_surplus_node_gets_no_node_that_it_would_never_use() {
    let mut world = holding(1, [dynamic_pool(), web(1)]);
    patch(world.api(), &pod_key(&world.running()[0].name), &protection());
    world.edit_pool(json!({"replicas": 0}));
    world.run_for(minutes(2));
    assert_eq!((world.instances().len(), world.running().len()), (1, 1));
}
