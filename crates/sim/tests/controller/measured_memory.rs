//! The memory that a node reports, in place of the estimate. An m5.large is estimated to have 6903 MiB for pods, and a
//! simulated one has 6944.

use serde_json::{Value, json};
use tenon_actors::Config;

use crate::unsuitable_nodes::{launched_types, pool_of};
use crate::world::*;

/// No two fit on one m5.large.
fn app(name: &str, memory: &str) -> Value {
    let requests = json!({"cpu": "1500m", "memory": memory});
    deployment(
        name,
        1,
        json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": requests}}]}),
    )
}

fn with_one_node(config: Config, memory: &str) -> World {
    let mut pool = pool_of(&["m5.large", "m5.xlarge"]);
    pool["spec"]["disruption"]["budgets"] = json!([{"nodes": "0"}]);
    let mut world = World::small(config, [pool, app("first", memory)]);
    world.await_running(1);
    world
}

fn add(world: &mut World, name: &str, memory: &str) {
    let before = world.running().len();
    world.apply([app(name, memory)]).unwrap();
    world.await_running(before + 1);
}

#[test]
fn the_estimate_holds_until_a_node_has_reported() {
    assert_eq!(launched_types(&with_one_node(config(), "6920Mi")), ["m5.xlarge"]);
}

#[test]
fn a_higher_report_counts_for_any_leader_until_the_image_changes() {
    let mut world = with_one_node(config(), "1Gi");
    add(&mut world, "second", "6920Mi");
    let real = world.first_node().unwrap().allocatable.memory;
    assert_eq!(world.claims().iter().filter(|claim| claim.allocatable.memory == real).count(), 1);
    world.restart_leader();
    add(&mut world, "third", "6920Mi");
    world.release_images();
    world.restart_leader();
    add(&mut world, "fourth", "6920Mi");
    assert_eq!(launched_types(&world), ["m5.large", "m5.large", "m5.large", "m5.xlarge"]);
}

#[test]
fn a_lower_report_spares_the_launch_of_a_node_that_is_too_small() {
    let mut world = with_one_node(Config { vm_memory_overhead: 0.0, ..config() }, "1Gi");
    add(&mut world, "second", "7200Mi");
    assert_eq!(launched_types(&world), ["m5.large", "m5.xlarge"]);
}
