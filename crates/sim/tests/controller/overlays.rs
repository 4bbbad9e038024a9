//! NodeOverlays, from the object to the launch and to consolidation.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_actors::{Config, Gates};
use tenon_model::{Resources, keys};
use tenon_sim::Machines;

use crate::small_world::{minutes, on_demand_pool};
use crate::world::*;

fn gated() -> Config {
    Config { gates: Gates { node_overlay: true, ..Gates::default() }, ..config() }
}

fn overlay(name: &str, instance_type: &str, mut spec: Value) -> Value {
    spec["requirements"] = json!([{"key": keys::INSTANCE_TYPE, "operator": "In", "values": [instance_type]}]);
    json!({"apiVersion": "karpenter.sh/v1alpha1", "kind": "NodeOverlay", "metadata": {"name": name}, "spec": spec})
}

fn bargain() -> Value {
    overlay("bargain", "m5.xlarge", json!({"price": "0.001"}))
}

fn only_type(world: &World) -> String {
    world.only_node().labels.get(keys::INSTANCE_TYPE).unwrap().to_string()
}

#[test]
fn an_overlaid_price_decides_the_launch_only_under_the_gate() {
    for (config, is_overlaid) in [(gated(), true), (config(), false)] {
        let mut world = World::small(config, [pool(json!({})), bargain(), web(1)]);
        world.await_running(1);
        world.run_for(minutes(3));
        assert_eq!((only_type(&world) == "m5.xlarge", world.instances().len()), (is_overlaid, 1));
        assert_eq!(world.claims()[0].annotations.is_true(keys::PRICE_OVERLAY_APPLIED), is_overlaid);
    }
}

#[test]
fn consolidation_follows_an_overlay_that_comes_and_goes() {
    let mut world = World::small(gated(), [on_demand_pool(), web(1)]);
    world.await_running(1);
    world.apply([bargain()]).unwrap();
    world.until(900, "the bargain", |world| world.nodes().len() == 1 && only_type(world) == "m5.xlarge");
    world.api().delete(&ObjectKey::global(Kind::NODE_OVERLAY, "bargain")).unwrap();
    world.until(3600, "the way back", |world| world.nodes().len() == 1 && only_type(world) == "c5.large");
    assert_eq!(world.instances().len(), 3);
}

#[test]
fn a_pod_gets_the_type_that_an_overlay_gives_its_resource() {
    let fuse = json!({"containers": [{"name": "main", "resources": {"requests": {"example.com/fuse": "1"}}}]});
    let mut world = World::small(gated(), [pool(json!({})), deployment("web", 2, fuse)]);
    let late_resources = Resources::from_iter([("example.com/fuse", 2)]);
    world.set_machines(Machines { late_resources, ..Machines::default() });
    world.run_for(minutes(1));
    assert!(world.instances().is_empty());
    world.apply([overlay("fuse", "m5.large", json!({"capacity": {"example.com/fuse": "2"}}))]).unwrap();
    world.await_running(2);
    assert_eq!((only_type(&world).as_str(), world.instances().len()), ("m5.large", 1));
    assert_eq!(world.claims()[0].allocatable.get("example.com/fuse"), 2);
}

#[test]
fn of_two_that_conflict_the_status_of_the_loser_says_so_until_it_is_mended() {
    let rival = |weight: u32| overlay("another", "m5.xlarge", json!({"priceAdjustment": "+10%", "weight": weight}));
    let mut tied = bargain();
    tied["spec"]["weight"] = json!(1);
    let mut world = World::small(gated(), [pool(json!({})), tied, rival(1)]);
    let reasons = |world: &mut World| {
        world.run_for(seconds(15));
        let overlays = world.api().list(Kind::NODE_OVERLAY);
        let read = overlays.iter().map(|object| tenon_api::read_overlay(object.json()).unwrap());
        read.map(|one| one.conditions.get("ValidationSucceeded").unwrap().reason.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(reasons(&mut world), ["Conflict", "ValidationSucceeded"]);
    world.apply([rival(2)]).unwrap();
    assert_eq!(reasons(&mut world), ["ValidationSucceeded"; 2]);
}

#[test]
fn a_type_that_has_no_price_is_on_sale_while_an_overlay_gives_it_one() {
    // The simulated EC2 refuses such a type, so a claim is as far as it gets.
    let mut world = World::with_config(gated(), [pool(json!({"template": {"spec": {"requirements": []}}})), web(1)]);
    world.narrow_catalogue(&["r9g.large"]);
    assert!(!world.run_until(seconds(30), |sim| !sim.claims().is_empty()));
    world.apply([overlay("new", "r9g.large", json!({"price": "0.1"}))]).unwrap();
    world.until(30, "a claim", |world| !world.claims().is_empty());
    world.api().delete(&ObjectKey::global(Kind::NODE_OVERLAY, "new")).unwrap();
    world.run_for(minutes(4));
    assert!(!world.run_until(minutes(5), |sim| !sim.claims().is_empty()));
}
