//! Claims that their class would no longer launch. The pool is frozen, so they are marked and never replaced.

use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_model::condition_types::DRIFTED;
use tenon_model::keys::{CLASS_HASH, CLASS_HASH_VERSION};
use tenon_sim::{Fault, Verb};

use crate::small_world::*;
use crate::world::*;

fn drift(world: &World) -> Option<String> {
    world.claims()[0].conditions.get(DRIFTED).map(|condition| condition.reason.to_string())
}

#[track_caller]
pub fn await_drift(world: &mut World, limit: u64, reason: Option<&str>) {
    world.until(limit, &format!("the drift {reason:?}"), |world| drift(world).as_deref() == reason);
}

#[track_caller]
pub fn assert_never_drifts(world: &mut World, duration: std::time::Duration) {
    assert!(!world.run_until(duration, |sim| sim.claims().iter().any(|claim| claim.conditions.get(DRIFTED).is_some())));
}

fn edit_class(world: &World, spec: Value) {
    patch(world.api(), &class_key(), &json!({"spec": spec}));
}

/// The hash and its version.
pub fn stamp(world: &World, kind: Kind) -> [String; 2] {
    let object: Value = serde_json::from_str(world.api().list(kind)[0].json()).unwrap();
    [CLASS_HASH, CLASS_HASH_VERSION].map(|key| object["metadata"]["annotations"][key].as_str().unwrap().to_owned())
}

fn restart(world: &mut World) {
    let replica = world.replica;
    world.restart(replica);
}

#[test]
fn an_edit_drifts_the_claim_within_seconds_and_undoing_it_clears_that() {
    let mut world = one_node(config());
    let launched = stamp(&world, Kind::NODE_CLAIM);
    assert_eq!((&stamp(&world, NODE_CLASS), launched[1].as_str()), (&launched, "v5"));
    edit_class(&world, json!({"tags": {"team": "payments"}}));
    await_drift(&mut world, 3, Some("NodeClassDrift"));
    world.until(3, "the class's new hash", |world| stamp(world, NODE_CLASS) != launched);
    edit_class(&world, json!({"tags": null}));
    await_drift(&mut world, 3, None);
    assert_eq!(stamp(&world, Kind::NODE_CLAIM), launched);
}

#[test]
fn each_reason_outranks_the_one_after_it() {
    let mut world = small_world(config(), [frozen_pool(), web(1)]);
    edit_class(&world, json!({"amiFamily": "AL2023", "amiSelectorTerms": [{"name": "node-x86_64"}]}));
    world.await_running(1);
    assert_never_drifts(&mut world, minutes(6));
    world.replace_subnets();
    await_drift(&mut world, 63, Some("SubnetDrift"));
    world.replace_security_groups();
    await_drift(&mut world, 303, Some("SecurityGroupDrift"));
    world.release_images();
    await_drift(&mut world, 63, Some("AMIDrift"));
    edit_class(&world, json!({"detailedMonitoring": true}));
    await_drift(&mut world, 3, Some("NodeClassDrift"));
    world.narrow_catalogue(&["m5.xlarge"]);
    restart(&mut world);
    let until_nearly_an_hour = minutes(59) - world.elapsed();
    world.run_for(until_nearly_an_hour);
    assert_eq!(drift(&world).as_deref(), Some("NodeClassDrift"));
    await_drift(&mut world, 100, Some("InstanceTypeNotFound"));
}

#[test]
fn a_wider_selector_a_shortage_and_a_restart_are_no_drift() {
    let mut world = one_node(config());
    edit_class(&world, json!({"subnetSelectorTerms": [{"tags": {"network": "private"}}, {"id": "subnet-0abc"}]}));
    world.set_shortages([tenon_sim::Shortage::default()]);
    assert_never_drifts(&mut world, minutes(35));
    restart(&mut world);
    assert_never_drifts(&mut world, minutes(35));
}

#[test]
fn a_lookup_that_fails_neither_marks_a_claim_nor_clears_it() {
    for verb in [Verb::DescribeInstances, Verb::DescribeSubnets, Verb::DescribeSecurityGroups, Verb::GetParameter] {
        let mut world = one_node(config());
        let failing = move |call: &tenon_sim::Call<'_>| (call.verb == verb).then_some(Fault::Throttle);
        world.intercept(failing);
        world.replace_subnets();
        restart(&mut world);
        assert_never_drifts(&mut world, minutes(6));
        world.intercept(|_| None);
        await_drift(&mut world, 65, Some("SubnetDrift"));
        world.intercept(failing);
        restart(&mut world);
        world.run_for(minutes(6));
        assert_eq!(drift(&world).as_deref(), Some("SubnetDrift"), "{verb:?}");
    }
}

#[test]
fn a_type_that_is_newer_than_the_listing_in_hand_is_no_drift() {
    let mut world = one_node(config());
    world.narrow_catalogue(&["m5.xlarge"]);
    restart(&mut world);
    world.run_for(seconds(10));
    world.narrow_catalogue(&["m5.xlarge", "m5.large", "c5.large"]);
    assert_never_drifts(&mut world, minutes(70));
}

#[test]
fn an_edit_that_was_undone_behind_a_stalled_watch_drifts_nothing() {
    let mut world = one_node(config());
    // The edit is seen and its status stored, and it is undone before the verdict is formed.
    world.intercept(|call| {
        (call.verb == Verb::PatchStatus && call.kind == Some(NODE_CLASS)).then_some(Fault::DelayReply(seconds(10)))
    });
    edit_class(&world, json!({"tags": {"team": "payments"}}));
    world.run_for(seconds(5));
    world.stall_watches(NODE_CLASS);
    edit_class(&world, json!({"tags": null}));
    assert_never_drifts(&mut world, minutes(2));
}

#[test]
fn drift_is_withdrawn_when_its_edit_is_undone_behind_a_stalled_watch() {
    let mut world = one_node(config());
    edit_class(&world, json!({"tags": {"team": "payments"}}));
    world.until(10, "the drift", |world| world.claims()[0].conditions.is_true("Drifted"));
    world.stall_watches(NODE_CLASS);
    edit_class(&world, json!({"tags": null}));
    world.until(35, "the drift to go", |world| !world.claims()[0].conditions.is_true("Drifted"));
}

/// As if a release with another recipe had stamped both.
fn stamp_in_an_old_version(world: &mut World) {
    let replica = world.replica;
    world.crash(replica);
    let old = json!({"metadata": {"annotations": {CLASS_HASH: "7", CLASS_HASH_VERSION: "v4"}}});
    [class_key(), first_claim_key(world)].iter().for_each(|key| patch(world.api(), key, &old));
    world.restart(replica);
}

#[test]
fn hashes_of_another_version_are_restamped_claims_first_and_drift_nothing() {
    let mut world = one_node(config());
    let current = stamp(&world, NODE_CLASS);
    world.intercept(|call| (call.verb == Verb::Patch && call.kind == Some(Kind::NODE_CLAIM)).then_some(Fault::Fail));
    stamp_in_an_old_version(&mut world);
    assert_never_drifts(&mut world, minutes(1));
    assert_eq!(stamp(&world, NODE_CLASS), ["7", "v4"]);
    world.intercept(|_| None);
    assert_never_drifts(&mut world, minutes(2));
    assert_eq!((&stamp(&world, Kind::NODE_CLAIM), &stamp(&world, NODE_CLASS)), (&current, &current));
}

#[test]
fn a_claim_that_had_drifted_keeps_its_hash_and_its_drift_through_a_restamp() {
    let mut world = one_node(config());
    edit_class(&world, json!({"tags": {"team": "payments"}}));
    await_drift(&mut world, 3, Some("NodeClassDrift"));
    stamp_in_an_old_version(&mut world);
    world.run_for(minutes(2));
    assert_eq!(stamp(&world, Kind::NODE_CLAIM), ["7", "v5"]);
    assert_eq!((drift(&world).as_deref(), stamp(&world, NODE_CLASS)[1].as_str()), (Some("NodeClassDrift"), "v5"));
}
