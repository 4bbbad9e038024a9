//! Garbage collection.

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_ec2::wire::provider_id;
use tenon_model::keys;
use tenon_sim::{Fault, Instance, Machines, Verb};

use crate::small_world::*;
use crate::world::*;

fn is_alive(world: &World, instance: &Instance) -> bool {
    world.alive().iter().any(|alive| alive.id == instance.id)
}

fn give_to_another_cluster(world: &mut World, instance: &Instance) {
    let ((_, cloud), tags) = (world.ports(world.replica), [("eks:eks-cluster-name".into(), "other".into())].into());
    world.block_on(cloud.create_tags(&instance.id, &tags)).unwrap();
}

fn set_ready(world: &World, status: &str) {
    let conditions = json!({"status": {"conditions": [{"type": "Ready", "status": status}]}});
    world.api().patch(&world.node_key(), Part::Status, &conditions).unwrap();
}

/// A leaked instance whose Node is Ready and runs the pod `job`.
fn working_stray(world: &mut World) -> Instance {
    let stray = world.leak_instance(true);
    world.until(31, "its Node", |world| world.nodes().len() == 2);
    world.apply([pod("job", json!({"nodeName": stray.node_name, "tolerations": [{"operator": "Exists"}]}))]).unwrap();
    stray
}

/// A leaked instance with no Node, and a claim that names it but is not in the ledger.
fn stray_with_hidden_owner(world: &World, class_group: &str, conditions: Value) -> Instance {
    let stray = world.leak_instance(false);
    let class = json!({"group": class_group, "kind": "EC2NodeClass", "name": "default"});
    let claim = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": stray.id},
        "spec": {"nodeClassRef": class, "requirements": []},
    });
    world.apply([claim]).unwrap();
    let status = json!({"status": {"providerID": provider_id(&stray.zone, &stray.id), "conditions": conditions}});
    world.api().patch(&ObjectKey::global(Kind::NODE_CLAIM, stray.id.as_str()), Part::Status, &status).unwrap();
    stray
}

#[test]
fn a_leaked_instance_with_no_node_is_terminated_unless_it_is_another_clusters() {
    let mut world = one_node(config());
    let (ours, theirs) = (world.leak_instance(false), world.leak_instance(false));
    give_to_another_cluster(&mut world, &theirs);
    world.until(151, "the leak to go", |world| !is_alive(world, &ours));
    world.run_for(minutes(10));
    assert_eq!((world.alive().len(), is_alive(&world, &theirs), world.running().len()), (2, true, 1));
}

#[test]
fn r18_an_instance_whose_id_was_never_saved_is_kept() {
    let mut world = small_world(config(), [frozen_pool(), web(1)]);
    world.intercept(|call| {
        (call.verb == Verb::PatchStatus && call.kind == Some(Kind::NODE_CLAIM)).then_some(Fault::Fail)
    });
    world.run_for(seconds(270));
    world.intercept(|_| None);
    world.await_running(1);
    assert_eq!(world.instances().len(), 1);
}

#[test]
fn r18_a_claim_that_is_unreadable_or_another_providers_still_owns_its_instance() {
    let mut world = one_node(config());
    world.stall_watches(Kind::NODE_CLAIM);
    stray_with_hidden_owner(&world, "example.com", json!([]));
    stray_with_hidden_owner(&world, NODE_CLASS.group, json!("junk"));
    stray_with_hidden_owner(&world, NODE_CLASS.group, json!([]));
    let calls = calls_during(&mut world, minutes(20));
    assert_eq!(world.alive().len(), 4);
    let listings = calls.iter().filter(|call| **call == (Verb::List, Some(Kind::NODE_CLAIM))).count();
    assert_eq!(listings, 2, "an instance that must stay is looked into every ten minutes");
}

#[test]
fn r18_a_working_node_with_no_claim_is_left_until_it_is_empty() {
    let mut world = one_node(config());
    let stray = working_stray(&mut world);
    world.run_for(minutes(20));
    assert!(is_alive(&world, &stray) && world.running().len() == 2 && world.tainted() == 0, "{}", world.history());
    assert!(world.events("UnclaimedInstance")[0].contains(&stray.id));
    world.api().delete(&pod_key("job")).unwrap();
    world.until(800, "the instance and its Node to go", |world| !is_alive(world, &stray) && world.nodes().len() == 1);
    assert_eq!(world.events("GarbageCollected"), ["Removing the node: its instance has no claim"]);
    world.assert_in_service();
}

#[test]
fn r18_a_protected_pod_that_lands_on_a_stray_after_the_look_holds_its_drain() {
    let mut world = one_node(config());
    let stray = world.leak_instance(true);
    let (api, mut job) = (world.api().clone(), Some(protected_job(&stray.node_name)));
    let name = stray.node_name.clone();
    world.intercept(move |call| {
        if let Some(mut job) = job.take_if(|_| call.verb == Verb::Patch && call.name == name.as_str()) {
            job["spec"]["tolerations"] = json!([{"operator": "Exists"}]);
            api.apply(job).unwrap();
        }
        None
    });
    world.run_for(minutes(10));
    assert!(is_alive(&world, &stray) && world.running().len() == 2, "{}", world.history());
    world.api().delete(&pod_key("job")).unwrap();
    world.until(60, "the instance to go", |world| !is_alive(world, &stray));
}

#[test]
fn r18_a_listing_that_fails_condemns_nothing() {
    for kind in [Kind::NODE_CLAIM, Kind::NODE, Kind::POD] {
        let mut world = one_node(config());
        world.intercept(move |call| (call.verb == Verb::List && call.kind == Some(kind)).then_some(Fault::Fail));
        working_stray(&mut world);
        stray_with_hidden_owner(&world, "example.com", json!([]));
        world.run_for(minutes(6));
        assert_eq!((world.alive().len(), world.running().len()), (3, 2), "{kind:?}");
        assert_eq!(world.events("GarbageCollected"), [""; 0], "{kind:?}");
    }
}

#[test]
fn r18_a_node_that_is_not_ready_is_kept_while_ec2_cannot_be_asked() {
    let mut world = one_node(config());
    world.intercept(|call| (call.verb == Verb::DescribeInstances).then_some(Fault::Throttle));
    set_ready(&world, "Unknown");
    world.run_for(minutes(12));
    assert_eq!(world.events("GarbageCollected"), [""; 0]);
    assert!(!world.claims()[0].meta.is_deleting());
}

#[test]
fn a_claim_whose_instance_died_before_it_joined_is_replaced_long_before_it_would_time_out() {
    let mut world = small_world(config(), [frozen_pool(), web(1)]);
    world.until(30, "a launch", |world| !world.instances().is_empty());
    world.terminate(&world.instances()[0].id);
    world.until(135, "a replacement", |world| world.instances().len() == 2);
    world.await_running(1);
    assert_eq!(world.claims().len(), 1);
    assert_eq!(world.events("GarbageCollected"), ["Removing the node: its instance is gone"]);
}

#[test]
fn f10_a_claim_whose_instance_is_not_listed_yet_is_kept() {
    let mut world = small_world(config(), [frozen_pool(), web(1)]);
    world.set_listing_lag(seconds(290));
    world.set_machines(Machines { boot_time: seconds(330), ..Machines::default() });
    world.await_running(1);
    assert_eq!(world.instances().len(), 1);
}

#[test]
fn r18_an_instance_that_lost_its_tags_is_not_taken_for_gone() {
    let mut world = one_node(config());
    let instance = world.instances().remove(0);
    give_to_another_cluster(&mut world, &instance);
    set_ready(&world, "Unknown");
    world.run_for(minutes(10));
    assert!(is_alive(&world, &instance) && world.events("GarbageCollected").is_empty());
}

#[test]
fn r18_a_ready_node_is_kept_though_ec2_denies_its_instance_and_the_watch_says_not_ready() {
    let mut world = one_node(config());
    set_ready(&world, "Unknown");
    world.run_for(seconds(5));
    world.stall_watches(Kind::NODE);
    set_ready(&world, "True");
    world.set_listing_lag(minutes(60));
    world.run_for(minutes(12));
    assert_eq!(world.events("GarbageCollected"), [""; 0]);
    set_ready(&world, "Unknown");
    world.until(125, "the claim to be collected", |world| !world.events("GarbageCollected").is_empty());
}

#[test]
fn a_node_with_neither_claim_nor_instance_is_removed_only_if_it_is_tenons() {
    let node = |name: &str, labels: Value| {
        let spec = json!({"providerID": format!("aws:///us-east-1a/i-{name}")});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "spec": spec})
    };
    let nodes = [node("ours", json!({keys::NODE_CLASS: "default"})), node("theirs", json!({}))];
    let mut world = small_world(config(), nodes);
    world.run_for(seconds(299));
    assert_eq!(world.nodes().len(), 2);
    world.run_for(minutes(4));
    assert_eq!(world.only_node().meta.name, "theirs");
}

/// A dry run lists the pools, and keeps a launch template in use.
fn without_dry_runs() -> tenon_actors::Config {
    tenon_actors::Config { dry_run: false, ..config() }
}

#[test]
fn with_no_garbage_nothing_is_listed_in_the_api_server_but_the_classes() {
    let mut world = one_node(without_dry_runs());
    let calls = calls_during(&mut world, minutes(60));
    let listed: Vec<_> = calls.iter().filter(|(verb, _)| *verb == Verb::List).map(|(_, kind)| *kind).collect();
    assert_eq!(listed, [Some(NODE_CLASS); 2]);
    let describes = calls.iter().filter(|(verb, _)| *verb == Verb::DescribeInstances).count();
    assert!(describes <= 60 / 2 + 60 / 5 + 1, "{describes}");
}

/// The name of the profile of the role before.
fn change_role(world: &mut World) -> String {
    let [old] = world.instance_profiles().try_into().unwrap();
    patch(world.api(), &class_key(), &json!({"spec": {"role": "other"}}));
    world.until(5, "a new profile", |world| world.instance_profiles().len() == 2);
    old
}

#[test]
fn a_replaced_profile_is_deleted_once_it_has_been_unused_for_an_hour() {
    let mut world = small_world(config(), []);
    world.run_for(seconds(5));
    let old = change_role(&mut world);
    world.run_for(minutes(59));
    assert!(world.instance_profiles().contains(&old));
    world.run_for(minutes(120));
    assert!(matches!(&world.instance_profiles()[..], [left] if *left != old));
}

#[test]
fn a_replaced_profile_stays_while_a_claim_or_an_instance_with_no_claim_has_it() {
    let mut world = one_node(config());
    let old = change_role(&mut world);
    world.run_for(minutes(100));
    assert!(world.instance_profiles().contains(&old));
    working_stray(&mut world);
    world.scale_web(0);
    world.api().delete(&first_claim_key(&world)).unwrap();
    world.run_for(minutes(100));
    assert!(world.claims().is_empty() && world.instance_profiles().contains(&old));
}

#[test]
fn no_profile_is_deleted_in_an_isolated_vpc_or_while_classes_cannot_be_listed() {
    for isolated_vpc in [true, false] {
        let mut world = small_world(Config { isolated_vpc, ..config() }, []);
        world.run_for(seconds(5));
        change_role(&mut world);
        world.intercept(move |call| (!isolated_vpc && call.verb == Verb::List).then_some(Fault::Fail));
        world.run_for(minutes(100));
        assert_eq!(world.instance_profiles().len(), 2);
    }
}

#[test]
fn idle_launch_templates_are_deleted_only_after_a_whole_listing_and_are_made_again() {
    let mut world = one_node(without_dry_runs());
    world.intercept(|call| (call.verb == Verb::DescribeLaunchTemplates).then_some(Fault::Fail));
    world.run_for(minutes(45));
    assert!(!world.launch_templates().is_empty());
    world.intercept(|_| None);
    world.run_for(minutes(11));
    assert_eq!(world.launch_templates(), [""; 0]);
    world.scale_web(2);
    world.await_running(2);
}
