use serde_json::json;
use tenon_actors::ports::Kind;
use tenon_actors::{Config, LeaseConfig};
use tenon_sim::{Fault, Replica};

use crate::standby::is_read;
use crate::world::*;

/// One node, a leader, and a standby.
fn two_replicas() -> (World, Replica) {
    let lease = LeaseConfig { namespace: "kube-system".into(), name: "leader".into(), identity: String::new() };
    let config = Config { lease: Some(lease), ..config() };
    let mut world = World::with_config(config.clone(), [pool(json!({})), web(1)]);
    world.run_for(seconds(1));
    let standby = world.start(config);
    world.intercept(move |call| {
        assert!(call.replica != standby || is_read(call.verb), "{call:?}");
        None
    });
    world.await_running(1);
    world.run_for(seconds(60));
    world.intercept(|_| None);
    (world, standby)
}

/// Asks for a second node, and returns the seconds until it was launched.
fn scale_up(world: &mut World) -> u64 {
    world.scale_web(2);
    let asked = world.elapsed();
    world.until(60, "a launch", |world| world.instances().len() > 1);
    let waited = (world.elapsed() - asked).as_secs();
    world.run_for(seconds(120));
    assert_eq!((world.instances().len(), world.running().len()), (2, 2));
    waited
}

#[test]
fn the_standby_waits_out_the_lease_of_a_leader_that_crashes() {
    let (mut world, _) = two_replicas();
    let leader = world.replica;
    world.crash(leader);
    assert!((13..=21).contains(&scale_up(&mut world)));
}

#[test]
fn a_leader_that_is_stopped_hands_over_at_once() {
    let (mut world, _) = two_replicas();
    let leader = world.replica;
    world.stop(leader);
    assert!(scale_up(&mut world) <= 4);
    assert!(!world.is_running(leader));
}

#[test]
fn r21_a_leader_that_cannot_renew_stops_acting_and_can_lead_again() {
    let (mut world, standby) = two_replicas();
    let leader = world.replica;
    let cut_off = move |call: &tenon_sim::Call<'_>| {
        (call.replica == leader && call.kind == Some(Kind::LEASE)).then_some(Fault::Delay(seconds(100)))
    };
    world.intercept(cut_off);
    world.run_for(seconds(11));
    world.intercept(move |call| {
        assert!(call.replica != leader || is_read(call.verb) || call.kind == Some(Kind::LEASE), "{call:?}");
        cut_off(call)
    });
    scale_up(&mut world);
    world.intercept(|_| None);
    world.crash(standby);
    world.scale_web(0);
    world.await_nothing_left();
}

#[test]
fn r15_a_standby_with_a_lagging_watch_does_not_launch_what_the_last_leader_did() {
    let (mut world, _) = two_replicas();
    world.stall_watches(Kind::NODE_CLAIM);
    world.scale_web(2);
    world.until(10, "a launch", |world| world.instances().len() == 2);
    let leader = world.replica;
    world.stop(leader);
    world.run_for(seconds(120));
    assert_eq!((world.instances().len(), world.running().len()), (2, 2));
}
