//! Node repair.

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_actors::{Config, Gates};

use crate::small_world::*;
use crate::world::*;

fn repairing() -> Config {
    Config { gates: Gates { node_repair: true, ..Gates::default() }, ..config() }
}

/// Sets one condition on the Node of the instance that was launched `index`th.
pub fn report(world: &World, index: usize, kind: &str, status: &str) {
    let now = tenon_model::whole_seconds(world.now());
    let condition = |kind, status| json!({"type": kind, "status": status, "lastTransitionTime": now});
    let ready = (kind != "Ready").then(|| condition("Ready", "True"));
    let conditions: Vec<_> = ready.into_iter().chain([condition(kind, status)]).collect();
    let key = ObjectKey::global(Kind::NODE, world.instances()[index].node_name.as_str());
    world.api().patch(&key, Part::Status, &json!({"status": {"conditions": conditions}})).unwrap();
}

fn is_kept(world: &World, index: usize) -> bool {
    let id = &world.instances()[index].id;
    let is_it = |claim: &tenon_model::Claim| claim.provider_id.as_ref().is_some_and(|own| own.ends_with(id.as_str()));
    world.claims().iter().any(|claim| is_it(claim) && !claim.meta.is_deleting())
}

#[test]
fn each_condition_is_tolerated_for_its_time_and_then_no_pod_holds_the_node() {
    for (kind, status, tolerated) in [
        ("Ready", "False", 30),
        ("Ready", "Unknown", 30),
        ("StorageReady", "False", 30),
        ("AcceleratedHardwareReady", "False", 10),
    ] {
        let mut world = one_node(repairing());
        patch(world.api(), &pod_key(&world.running()[0].name), &protection());
        report(&world, 0, kind, status);
        world.run_for(minutes(tolerated) - seconds(2));
        assert!(is_kept(&world, 0), "{kind}");
        world.until(120, "the instance to go", |world| !world.instances()[0].is_alive());
        world.until(120, "a replacement", |world| world.alive().len() == 1 && world.running().len() == 1);
    }
}

#[test]
fn nothing_is_repaired_without_the_gate_or_for_any_other_condition() {
    for (config, kind, status) in
        [(config(), "Ready", "False"), (repairing(), "KernelReady", "Unknown"), (repairing(), "DiskPressure", "False")]
    {
        let mut world = one_node(config);
        report(&world, 0, kind, status);
        world.run_for(minutes(35));
        assert!(is_kept(&world, 0), "{kind}");
    }
}

#[test]
fn repair_waits_while_over_a_fifth_of_the_pool_is_unhealthy() {
    let mut world = small_world(repairing(), [frozen_pool(), web(3)]);
    world.await_running(3);
    report(&world, 0, "AcceleratedHardwareReady", "False");
    report(&world, 1, "KernelReady", "False");
    world.run_for(minutes(12));
    assert!(is_kept(&world, 0));
    assert_eq!(
        world.events("NodeRepairBlocked")[0],
        "The node stays: 2 of 3 nodes are unhealthy, which is more than 20%"
    );
    report(&world, 1, "KernelReady", "True");
    world.until(15, "the repair", |world| !is_kept(world, 0));
    assert!(is_kept(&world, 1) && is_kept(&world, 2));
}

#[test]
fn a_node_that_recovers_behind_a_stalled_watch_is_not_repaired() {
    let mut world = one_node(repairing());
    report(&world, 0, "AcceleratedHardwareReady", "False");
    world.run_for(minutes(10) - seconds(2));
    world.stall_watches(Kind::NODE);
    report(&world, 0, "AcceleratedHardwareReady", "True");
    world.run_for(minutes(2));
    assert!(is_kept(&world, 0), "{}", world.history());
}
