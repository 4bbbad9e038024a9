//! CapacityBuffers: room for pods that do not exist yet.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_actors::{Config, Gates};
use tenon_model::{Resources, keys};
use tenon_sim::Machines;

use crate::small_world::{minutes, on_demand_pool};
use crate::world::*;

fn gated() -> Config {
    Config { gates: Gates { capacity_buffer: true, ..Gates::default() }, ..config() }
}

fn buffer(spec: Value) -> Value {
    json!({
        "apiVersion": "autoscaling.x-k8s.io/v1beta1", "kind": "CapacityBuffer",
        "metadata": {"name": "spare", "namespace": "default"}, "spec": spec,
    })
}

fn like_web(replicas: u32) -> Value {
    buffer(json!({"scalableRef": {"apiGroup": "apps", "kind": "Deployment", "name": "web"}, "replicas": replicas}))
}

fn key() -> ObjectKey {
    ObjectKey::namespaced(Kind::CAPACITY_BUFFER, "default", "spare")
}

fn status(world: &World) -> Value {
    serde_json::from_str::<Value>(world.api().get(&key()).unwrap().json()).unwrap()["status"].take()
}

fn reasons(world: &World) -> Vec<String> {
    let conditions = status(world)["conditions"].as_array().cloned().unwrap_or_default();
    conditions.iter().map(|condition| condition["reason"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn await_room(world: &mut World) {
    world.run_for(seconds(15));
    world.until(300, "the room", |world| reasons(world) == ["Resolved", "FitsExistingCapacity"]);
}

#[test]
fn room_is_kept_through_a_restart_refilled_when_it_is_used_and_given_up_with_the_buffer() {
    let mut world = World::small(gated(), [pool(json!({})), web(1), like_web(2)]);
    world.until(20, "the status", |world| reasons(world) == ["Resolved", "RequiresNewCapacity"]);
    await_room(&mut world);
    let provisioning = "namespace=default,type=Provisioning,status=True";
    world.scrape().assert(&[("operator_capacitybuffer_status_condition_count", provisioning, 1.0)]);
    world.restart_leader();
    world.run_for(minutes(5));
    assert_eq!((world.instances().len(), world.alive().len()), (3, 3));

    world.scale_web(3);
    world.until(5, "the pods to bind at once", |world| world.running().len() == 3);
    await_room(&mut world);
    assert_eq!((world.instances().len(), world.alive().len()), (5, 5));

    world.api().delete(&key()).unwrap();
    world.until(200, "the spare nodes to go", |world| world.alive().len() == 3);
    assert_eq!(world.evictions(), 0);
}

#[test]
fn consolidation_leaves_the_room_and_follows_a_buffer_that_shrinks() {
    let mut world = World::small(gated(), [on_demand_pool(), deployment("web", 1, json!({})), like_web(28)]);
    let cores = |world: &World| world.nodes().iter().map(|node| node.allocatable.cpu).sum::<i64>();
    await_room(&mut world);
    world.run_for(minutes(10));
    let launched = world.instances().len();
    world.run_for(minutes(10));
    assert!(cores(&world) >= 14_500 && world.instances().len() == launched, "{}", world.history());
    world.apply([like_web(2)]).unwrap();
    world.run_for(minutes(10));
    assert!(world.alive().len() == 1 && cores(&world) == 1930, "{}", world.history());
    await_room(&mut world);
}

#[test]
fn the_status_follows_the_template_and_names_what_is_wrong() {
    let by_template = |replicas: u64| buffer(json!({"podTemplateRef": {"name": "shape"}, "replicas": replicas}));
    let template = |cpu: &str| {
        let spec = json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]});
        json!({"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": "shape"}, "template": {"spec": spec}})
    };
    let mut world = World::small(gated(), [pool(json!({}))]);
    for (object, expected) in [
        (like_web(1), ["ScalableRefNotFound", "NotReadyForProvisioning"]),
        (by_template(0), ["PodTemplateNotFound", "NotReadyForProvisioning"]),
        (template("900"), ["Resolved", "BufferEmpty"]),
        (by_template(2_000_000_000), ["ResolutionFailed", "NotReadyForProvisioning"]),
        (by_template(3), ["Resolved", "RequiresNewCapacity"]),
    ] {
        world.apply([object]).unwrap();
        world.run_for(seconds(10));
        assert_eq!(reasons(&world), expected);
    }
    let status = status(&world);
    assert_eq!((&status["replicas"], &status["podTemplateRef"]["name"]), (&json!(3), &json!("shape")));
    assert!(status["conditions"][1]["message"].as_str().unwrap().starts_with("3 of 3 pods get no node: "));
    assert!(world.instances().is_empty());
    world.apply([template("1")]).unwrap();
    await_room(&mut world);
}

#[test]
fn a_node_that_turns_out_not_to_hold_the_buffer_is_not_launched_again_and_again() {
    let device = json!({"containers": [{"name": "main", "resources": {"requests": {"example.com/device": "1"}}}]});
    let mut config = Config { late_item_timeout: seconds(30), ..gated() };
    config.late_items.resources = "example.com/*".parse().unwrap();
    let mut world = World::small(config, [pool(json!({})), deployment("web", 0, device), like_web(1)]);
    world.set_machines(Machines { late_resources: Resources::default(), ..Machines::default() });
    world.run_for(minutes(60));
    assert!((2..=9).contains(&world.instances().len()), "{}", world.instances().len());
}

#[test]
fn drift_replaces_a_node_that_holds_only_room() {
    let mut world = World::small(gated(), [pool(json!({})), web(0), like_web(1)]);
    await_room(&mut world);
    world.drift();
    world.until(300, "the old node to go", |world| !world.instances()[0].is_alive());
    await_room(&mut world);
    assert!(world.only_node().labels.contains("release") && !world.only_node().has_taint(keys::DISRUPTED_TAINT));
    assert_eq!(world.instances().len(), 2);
}

#[test]
fn without_the_gate_a_buffer_launches_nothing() {
    let mut world = World::small(config(), [pool(json!({})), web(0), like_web(1)]);
    world.run_for(minutes(1));
    assert!(world.instances().is_empty());
}
