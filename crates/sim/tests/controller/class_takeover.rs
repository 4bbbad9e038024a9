//! A class and its claims as Karpenter may have left them.

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::keys::{self, CLASS_HASH, CLASS_HASH_VERSION};
use tenon_sim::{Fault, Verb};

use crate::class_drift::{assert_never_drifts, await_drift, stamp};
use crate::small_world::*;
use crate::world::*;

/// Stops the controller, and leaves the class and its claim with a hash of Karpenter's: Tenon's own, if none is given.
fn left_by_karpenter(hash: Option<&str>) -> World {
    let mut world = one_node(config());
    let replica = world.replica;
    world.crash(replica);
    let hash = hash.map_or_else(|| stamp(&world, NODE_CLASS)[0].clone(), str::to_owned);
    let annotations = json!({CLASS_HASH: hash, CLASS_HASH_VERSION: "v5", "tenon/agreed-hash": null});
    for key in [class_key(), first_claim_key(&world)] {
        patch(world.api(), &key, &json!({"metadata": {"annotations": annotations}}));
    }
    world
}

fn edit(world: &World) {
    patch(world.api(), &class_key(), &json!({"spec": {"tags": {"team": "payments"}}}));
}

fn versions(world: &World) -> [String; 2] {
    [NODE_CLASS, Kind::NODE_CLAIM].map(|kind| stamp(world, kind)[1].clone())
}

#[test]
fn a_hash_that_agrees_keeps_karpenters_version() {
    let mut world = left_by_karpenter(None);
    world.restart_leader();
    assert_never_drifts(&mut world, minutes(1));
    assert_eq!((versions(&world), world.events("HashMismatch").len()), (["v5".to_owned(), "v5".to_owned()], 0));
}

#[test]
fn another_hash_of_the_same_spec_replaces_nothing_and_a_later_edit_still_drifts() {
    let mut world = left_by_karpenter(Some("7"));
    // A leader that dies before it has restamped the claims leaves the next one the same evidence.
    world.intercept(|call| (call.verb == Verb::Patch && call.kind == Some(Kind::NODE_CLAIM)).then_some(Fault::Fail));
    world.restart_leader();
    assert_never_drifts(&mut world, minutes(1));
    assert_eq!(stamp(&world, NODE_CLASS), ["7", "v5"]);
    world.intercept(|_| None);
    for _ in 0..2 {
        world.restart_leader();
        assert_never_drifts(&mut world, minutes(1));
        assert_eq!(versions(&world), ["tenon-v5", "tenon-v5"]);
    }
    assert_eq!(world.events("HashMismatch").len(), 1);
    world.scale_web(2);
    world.await_running(2);
    assert!(world.claims().iter().all(|claim| claim.annotations.get(CLASS_HASH_VERSION).unwrap() == "tenon-v5"));
    edit(&world);
    await_drift(&mut world, 3, Some("NodeClassDrift"));
}

#[test]
fn an_edit_made_while_no_controller_ran_drifts() {
    let mut world = left_by_karpenter(None);
    edit(&world);
    world.restart_leader();
    await_drift(&mut world, 10, Some("NodeClassDrift"));
    assert_eq!(versions(&world), ["v5", "v5"]);
}

#[test]
fn an_edit_made_while_no_controller_ran_is_not_forgiven_for_a_hash_that_disagrees_and_the_pause_keeps_the_node() {
    let mut world = left_by_karpenter(Some("7"));
    world.pause(Some("true"));
    world.edit_pool(json!({"disruption": {"budgets": [{"nodes": "100%"}]}}));
    edit(&world);
    world.restart_leader();
    await_drift(&mut world, 10, Some("NodeClassDrift"));
    world.run_for(minutes(2));
    assert_eq!(versions(&world), ["v5", "v5"]);
    world.assert_in_service();
}

#[test]
fn an_edit_that_a_dying_leader_had_reported_but_not_hashed_drifts() {
    let mut world = one_node(config());
    world.intercept(|call| (call.verb == Verb::Patch && call.kind == Some(NODE_CLASS)).then_some(Fault::Fail));
    edit(&world);
    world.run_for(seconds(5));
    world.intercept(|_| None);
    world.restart_leader();
    world.run_for(minutes(1));
    await_drift(&mut world, 0, Some("NodeClassDrift"));
    assert_eq!(versions(&world), ["v5", "v5"]);
}

#[test]
fn a_new_certificate_authority_after_the_takeover_drifts() {
    let mut world = left_by_karpenter(None);
    world.restart_leader();
    world.run_for(seconds(10));
    let replica = world.replica;
    world.crash(replica);
    world.start(Config { cluster_ca_bundle: Some("bmV3".into()), ..config() });
    await_drift(&mut world, 10, Some("NodeClassDrift"));
}

#[test]
fn the_instance_of_a_claim_that_karpenter_left_unlaunched_is_collected_and_never_takes_a_pod() {
    let mut world = one_node(config());
    let replica = world.replica;
    world.crash(replica);
    let mut claim: Value = serde_json::from_str(world.api().get(&first_claim_key(&world)).unwrap().json()).unwrap();
    let labels = json!({keys::NODE_POOL: "default", keys::NODE_CLASS: "default"});
    claim["metadata"] = json!({"name": "left", "labels": labels, "finalizers": [keys::TERMINATION_FINALIZER]});
    claim["status"] = json!({});
    world.apply([claim, web(2)]).unwrap();
    let orphan = world.leak_instance(true);
    world.remove_tag(&orphan.id, tenon_ec2::tags::CLIENT_TOKEN);
    world.restart(replica);
    world.await_running(2);
    assert!(world.running().iter().all(|pod| pod.node.as_ref() != Some(&orphan.node_name)));
    world.until(300, "the orphan to go", |world| {
        world.alive().iter().all(|one| one.id != orphan.id) && world.nodes().len() == 2
    });
    let left = world.api().get(&ObjectKey::global(Kind::NODE_CLAIM, "left")).unwrap();
    assert!(left.json().contains("providerID") && !left.json().contains(&orphan.id));
}
