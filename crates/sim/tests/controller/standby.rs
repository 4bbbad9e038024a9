//! What a standby keeps warm, and what it must not trust once it leads.

use serde_json::json;
use tenon_actors::{Config, LeaseConfig};
use tenon_sim::{Fault, Verb};

use crate::class_drift::assert_never_drifts;
use crate::interruptions::spot_warning;
use crate::small_world::*;
use crate::world::*;

fn is_lookup(verb: Verb) -> bool {
    use Verb::*;
    let of_the_market = matches!(verb, DescribeInstanceTypes | DescribeOfferings | OnDemandPrices | SpotPrices);
    let of_the_cluster = matches!(verb, DescribeCluster | KubernetesVersion);
    of_the_market
        || of_the_cluster
        || matches!(verb, DescribeSubnets | DescribeSecurityGroups | DescribeImages | GetParameter)
}

/// All that a replica may do without the Lease.
pub fn is_read(verb: Verb) -> bool {
    is_lookup(verb) || matches!(verb, Verb::Get | Verb::List | Verb::Watch)
}

/// A leader with a pool and a class that picks its AMI by name, and a standby that has done nothing but read.
fn two_replicas() -> World {
    let lease = LeaseConfig { namespace: "kube-system".into(), name: "leader".into(), identity: String::new() };
    let config = Config { lease: Some(lease), ..config() };
    let mut world = small_world(config.clone(), [frozen_pool()]);
    let by_name = json!({"spec": {"amiFamily": "AL2023", "amiSelectorTerms": [{"name": "node-x86_64"}]}});
    patch(world.api(), &class_key(), &by_name);
    world.run_for(seconds(1));
    let standby = world.start(config);
    world.intercept(move |call| {
        assert!(call.replica != standby || is_read(call.verb), "{call:?}");
        None
    });
    world.run_for(seconds(5));
    world
}

fn launch_one(world: &mut World) {
    world.apply([web(1)]).unwrap();
    world.await_running(1);
    world.run_for(seconds(15));
}

/// From here on, lookups meet this fault.
fn hand_over(world: &mut World, fault: Fault) {
    world.intercept(move |call| (is_lookup(call.verb) || call.verb == Verb::GetInstanceProfile).then_some(fault));
    let leader = world.replica;
    world.stop(leader);
}

#[test]
fn a_new_leader_replaces_a_spot_node_within_seconds_however_slow_or_throttled_its_lookups_are() {
    for fault in [Fault::Delay(minutes(1)), Fault::Throttle] {
        let mut world = two_replicas();
        launch_one(&mut world);
        world.run_for(minutes(11));
        hand_over(&mut world, fault);
        world.run_for(std::time::Duration::from_millis(100));
        world.send_message(spot_warning(&world.instances()[0].id));
        world.until(4, "a replacement", |world| world.instances().len() == 2);
        world.run_for(minutes(2));
        assert_eq!((world.instances().len(), world.alive().len(), world.running().len()), (2, 1, 1));
    }
}

#[test]
fn what_a_standby_looked_up_before_the_last_leader_did_drifts_nothing() {
    for fault in [Fault::Delay(minutes(1)), Fault::Throttle] {
        let mut world = two_replicas();
        world.release_images();
        world.run_for(seconds(65));
        launch_one(&mut world);
        hand_over(&mut world, fault);
        assert_never_drifts(&mut world, minutes(3));
        world.intercept(|_| None);
        assert_never_drifts(&mut world, minutes(3));
    }
}

#[test]
fn an_answer_to_a_selector_that_has_since_been_edited_is_not_launched_by() {
    let mut world = two_replicas();
    patch(world.api(), &class_key(), &json!({"spec": {"securityGroupSelectorTerms": [{"id": "sg-0abc"}]}}));
    world.run_for(seconds(5));
    hand_over(&mut world, Fault::Delay(seconds(20)));
    launch_one(&mut world);
    assert_eq!(world.instances()[0].template.as_ref().unwrap().security_group_ids, ["sg-0abc"]);
}
