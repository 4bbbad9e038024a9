//! Calls that fail, replies that are lost, and crashes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::Condition;
use tenon_sim::{Call, Fault, Verb};

use crate::world::*;

fn changes_a_node(call: &Call<'_>) -> bool {
    match call.verb {
        Verb::CreateFleet | Verb::CreateTags | Verb::TerminateInstance => true,
        Verb::Create | Verb::Patch | Verb::PatchStatus | Verb::Delete => {
            matches!(call.kind, Some(Kind::NODE | Kind::NODE_CLAIM))
        }
        _ => false,
    }
}

/// Takes one node through its whole life for each write in turn, and spoils that write.
fn at_every_write(fault: Fault, crash: bool) {
    for victim in 0.. {
        let mut world = World::new([pool(json!({})), web(1)]);
        let (hit, mut count) = (Arc::new(AtomicBool::new(false)), 0..);
        let flag = hit.clone();
        world.intercept(move |call| {
            let now = changes_a_node(call) && count.next() == Some(victim);
            flag.fetch_or(now, Ordering::Relaxed);
            now.then_some(fault)
        });
        let mut to_crash = crash;
        let mut run_until = |world: &mut World, done: fn(&World) -> bool| {
            while !done(world) {
                assert!(world.elapsed() < seconds(600), "stuck after write {victim}\n{}", world.history());
                world.run_for(seconds(1));
                if hit.load(Ordering::Relaxed) && std::mem::take(&mut to_crash) {
                    let replica = world.replica;
                    world.run_for(seconds(1));
                    world.restart(replica);
                }
            }
        };
        run_until(&mut world, |world| world.running().len() == 1);
        world.scale_web(0);
        run_until(&mut world, |world| {
            world.alive().is_empty() && world.nodes().is_empty() && world.claims().is_empty()
        });
        assert_eq!(world.instances().len(), 1, "after write {victim}\n{}", world.history());
        if !hit.load(Ordering::Relaxed) {
            return assert!(victim > 15, "only {victim} writes were seen");
        }
    }
}

#[test]
fn r16_any_one_failed_write_costs_neither_a_second_instance_nor_a_leak() {
    at_every_write(Fault::Fail, false);
}

#[test]
fn r16_any_one_lost_reply_costs_neither_a_second_instance_nor_a_leak() {
    at_every_write(Fault::LoseReply, false);
}

#[test]
fn r16_a_crash_after_any_write_costs_neither_a_second_instance_nor_a_leak() {
    at_every_write(Fault::DelayReply(seconds(60)), true);
}

#[test]
fn r17_a_claim_deleted_during_a_launch_with_no_answer_leaks_no_instance() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.intercept(|call| (call.verb == Verb::CreateFleet).then_some(Fault::LoseReply));
    world.until(30, "a launch", |world| !world.instances().is_empty());
    world.scale_web(0);
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, world.claims()[0].meta.name.clone())).unwrap();
    world.until(60, "the claim to go", |world| world.claims().is_empty());
    assert!(world.alive().is_empty());
    world.await_nothing_left();
    assert_eq!(world.instances().len(), 1);
}

#[test]
fn r20_a_node_stays_closed_until_its_provider_id_is_stored() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.intercept(|call| {
        (call.verb == Verb::PatchStatus && call.kind == Some(Kind::NODE_CLAIM)).then_some(Fault::Fail)
    });
    world.run_for(seconds(120));
    assert!(!world.only_node().is_registered() && world.running().is_empty());
    world.intercept(|_| None);
    world.await_running(1);
    assert_eq!(world.instances().len(), 1);
}

#[test]
fn throttled_launches_back_off_and_get_through_in_the_end() {
    let mut world = World::new([pool(json!({})), web(10)]);
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    world.intercept(move |call| {
        (call.verb == Verb::CreateFleet).then(|| counter.fetch_add(1, Ordering::Relaxed)).map(|_| Fault::Throttle)
    });
    world.run_for(seconds(120));
    assert!((10..=90).contains(&calls.load(Ordering::Relaxed)), "{calls:?} calls");
    let is_throttled = |condition: &Condition| condition.reason == "RequestLimitExceeded";
    assert!(world.claims().iter().any(|claim| claim.conditions.iter().any(is_throttled)));
    world.intercept(|_| None);
    world.await_running(10);
    assert_eq!(world.instances().len(), 10);
}

#[test]
fn a_stalled_claim_watch_causes_no_second_launch() {
    let mut world = World::new([pool(json!({})), web(2)]);
    world.stall_watches(Kind::NODE_CLAIM);
    world.await_running(2);
    world.run_for(seconds(600));
    world.resume_watches(Kind::NODE_CLAIM);
    world.scale_web(0);
    world.await_nothing_left();
    assert_eq!(world.instances().len(), 2);
}

#[test]
fn a_create_whose_reply_never_comes_is_looked_up_before_it_is_given_up() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.stall_watches(Kind::NODE_CLAIM);
    let creates_claim = |call: &Call<'_>| call.verb == Verb::Create && call.kind == Some(Kind::NODE_CLAIM);
    world.intercept(move |call| match call.verb {
        Verb::Get if call.kind == Some(Kind::NODE_CLAIM) => Some(Fault::Fail),
        _ => creates_claim(call).then_some(Fault::LoseReply),
    });
    world.run_for(seconds(120));
    world.intercept(|_| None);
    world.await_running(1);
    assert_eq!(world.claims().len(), 1);
}

#[test]
fn a_launch_that_waited_long_for_its_turn_still_has_time_to_register() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.intercept(|call| (call.verb == Verb::CreateFleet).then_some(Fault::Delay(seconds(1000))));
    world.run_for(seconds(1100));
    assert_eq!((world.instances().len(), world.running().len()), (1, 1));
}
