//! A new leader takes up what the last one left.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use tenon_actors::ledger::CommandRecord;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_actors::{Config, LeaseConfig};
use tenon_model::keys;
use tenon_sim::{Call, Fault, Verb};

use crate::commands::{draining, replacing};
use crate::world::*;

fn record(world: &World) -> CommandRecord {
    CommandRecord::of(&world.first_node().unwrap()).unwrap()
}

fn store(world: &World, record: &CommandRecord) {
    patch(
        world.api(),
        &world.first_node_key(),
        &json!({"metadata": {"annotations": {keys::COMMAND_RECORD: record.encode()}}}),
    );
}

#[test]
fn r15_a_command_whose_replacement_exists_is_resumed() {
    for (mut world, pods) in [(replacing(1, []), 1), (draining(), 3)] {
        let before = record(&world);
        world.restart_leader();
        world.run_for(seconds(2));
        assert_eq!(record(&world).id, before.id);
        world.until(200, "the node to go", |world| world.first_node().is_none());
        assert_eq!((world.instances().len(), world.evictions(), world.running().len()), (2, pods, pods));
    }
}

#[test]
fn r15_a_crash_at_any_write_of_a_command_leaves_one_replacement_and_no_taint() {
    for victim in 0.. {
        let mut world = World::with_nodes(1, json!({}));
        let (hit, mut count) = (Arc::new(AtomicBool::new(false)), 0..);
        let flag = hit.clone();
        world.intercept(move |call| {
            let writes = matches!(call.verb, Verb::Create | Verb::Patch | Verb::PatchStatus | Verb::Delete);
            let matters = (writes && matches!(call.kind, Some(Kind::NODE | Kind::NODE_CLAIM)))
                || matches!(call.verb, Verb::CreateFleet | Verb::Evict | Verb::TerminateInstance);
            let is_victim = matters && count.next() == Some(victim);
            flag.fetch_or(is_victim, Ordering::Relaxed);
            is_victim.then_some(Fault::DelayReply(seconds(60)))
        });
        world.drift();
        if !world.run_until(seconds(90), |_| hit.load(Ordering::Relaxed)) {
            return assert!(victim > 20, "only {victim} writes were seen");
        }
        world.run_for(seconds(1));
        world.restart_leader();
        world.run_for(seconds(150));
        world.assert_in_service();
        assert_eq!((world.instances().len(), world.running().len()), (2, 1), "write {victim}\n{}", world.history());
    }
}

#[test]
fn r15_a_command_that_no_longer_holds_is_aborted() {
    let changes: [fn(&World); 3] = [
        |world| world.pause(Some("true")),
        |world| patch(world.api(), &world.first_node_key(), &protection()),
        |world| {
            store(world, &{
                let mut lost = record(world);
                lost.replacements = vec!["never-made".into()];
                lost
            })
        },
    ];
    for change in changes {
        let mut world = replacing(1, []);
        let replica = world.replica;
        world.crash(replica);
        change(&world);
        world.restart(replica);
        world.run_for(seconds(2));
        world.assert_first_node_in_service();
    }
}

#[test]
fn r15_a_command_that_was_recorded_on_only_some_of_its_nodes_is_aborted() {
    let mut world = replacing(1, []);
    let (replica, mut partial) = (world.replica, record(&world));
    world.crash(replica);
    partial.nodes.push("another".into());
    store(&world, &partial);
    world.restart(replica);
    world.until(2, "the abort", |world| {
        world.first_node().is_some_and(|node| CommandRecord::of(&node).is_none_or(|now| now.id != partial.id))
    });
}

#[test]
fn r21_a_commit_that_the_last_leader_sent_fails_once_the_next_has_begun() {
    let mut world = World::with_nodes(1, json!({}));
    let sent = Arc::new(AtomicBool::new(false));
    let flag = sent.clone();
    world.intercept(move |call| {
        (writes_node(call, "committed") && !flag.swap(true, Ordering::Relaxed)).then_some(Fault::Linger(seconds(3)))
    });
    world.scale_web(0);
    assert!(world.run_until(seconds(60), |_| sent.load(Ordering::Relaxed)));
    world.restart_leader();
    world.run_for(seconds(4));
    assert!(!CommandRecord::is_committed(&world.only_node()));
}

fn is_effect(call: &Call<'_>) -> bool {
    let writes = matches!(call.verb, Verb::Create | Verb::Patch | Verb::PatchStatus | Verb::Delete);
    (writes && !matches!(call.kind, Some(Kind::LEASE | Kind::EVENT)))
        || matches!(call.verb, Verb::CreateFleet | Verb::Evict | Verb::TerminateInstance)
}

#[test]
fn r21_a_leader_that_sees_a_higher_epoch_stops() {
    let mut world = replacing(1, []);
    let mut later = record(&world);
    later.epoch += 1;
    store(&world, &later);
    world.intercept(|call| {
        assert!(!is_effect(call), "{call:?}");
        None
    });
    world.run_for(seconds(50));
}

#[test]
fn r21_a_leader_that_wakes_after_losing_the_lease_does_nothing() {
    let lease = LeaseConfig { namespace: "kube-system".into(), name: "leader".into(), identity: String::new() };
    let config = Config { lease: Some(lease), ..config() };
    let mut world = World::small(config.clone(), [pool(json!({})), web(1)]);
    world.run_for(seconds(1));
    world.start(config);
    world.await_running(1);
    world.scale_web(2);
    world.run_for(std::time::Duration::from_millis(500));
    let sleeper = world.replica;
    world.set_frozen(sleeper, true);
    world.run_for(seconds(25));
    world.intercept(move |call| {
        assert!(call.replica != sleeper || !is_effect(call), "{call:?}");
        None
    });
    world.api().delete(&ObjectKey::global(Kind::NODE, world.first_node_key().name)).unwrap();
    world.set_frozen(sleeper, false);
    world.run_for(seconds(120));
    assert_eq!((world.instances().len(), world.running().len()), (3, 2));
}
