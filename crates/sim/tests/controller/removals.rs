//! Empty nodes go, and whatever gets in the way at any moment before the commit sends them back to service.

use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::ledger::CommandRecord;
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_model::keys;
use tenon_sim::{ApiServer, Call, Fault, Verb};
use tokio::time::Instant;

use crate::world::*;

/// Empties the only node, and runs `act` once, just before the write that takes it to `phase` arrives.
fn emptied_with(phase: &'static str, act: impl FnOnce(&ApiServer, &str) + Send + 'static) -> World {
    let world = World::with_nodes(1, json!({}));
    let (api, mut act) = (world.api().clone(), Some(act));
    world.intercept(move |call| {
        act.take_if(|_| writes_node(call, phase))?(&api, call.name);
        None
    });
    world.scale_web(0);
    world
}

fn settling() -> World {
    let mut world = World::with_nodes(1, json!({}));
    world.scale_web(0);
    world.until(60, "the taint", |world| world.tainted() == 1);
    world.run_for(seconds(2));
    world
}

#[test]
fn an_empty_node_is_tainted_after_consolidate_after_and_goes_after_the_settle_time() {
    let mut world = World::with_nodes(1, json!({}));
    world.scale_web(0);
    let emptied = world.elapsed();
    world.until(60, "the taint", |world| world.tainted() == 1);
    assert_eq!((world.elapsed() - emptied).as_secs(), 30);
    world.until(60, "the termination", |world| world.alive().is_empty());
    assert!((35..=36).contains(&(world.elapsed() - emptied).as_secs()), "{}", world.history());
    assert!(world.only_node().labels.contains(keys::EXCLUDE_FROM_LOAD_BALANCERS));
    world.run_for(seconds(2));
    let conditions = &world.claims()[0].conditions;
    assert!(conditions.is_true("InstanceTerminating") && conditions.get("DisruptionReason").unwrap().reason == "Empty");
    world.await_nothing_left();
    assert_eq!(world.events("DisruptionTerminating").len(), 2);
}

#[test]
fn consolidate_after_keeps_running_across_a_restart() {
    let mut world = World::with_nodes(1, json!({"disruption": {"consolidateAfter": "10m"}}));
    world.run_for(seconds(3000));
    world.scale_web(0);
    world.run_for(seconds(300));
    let replica = world.replica;
    world.restart(replica);
    world.run_for(seconds(295));
    world.assert_in_service();
    world.until(10, "the taint", |world| world.tainted() == 1);
}

#[test]
fn a_pool_can_keep_its_empty_nodes() {
    let scheduled = json!({"nodes": "0", "schedule": "@daily", "duration": "2h"});
    for disruption in [
        json!({"consolidateAfter": "Never"}),
        json!({"budgets": [{"nodes": "0"}]}),
        json!({"budgets": [{"nodes": "100%"}, {"nodes": "0", "reasons": ["Empty"]}]}),
        json!({"budgets": [scheduled]}),
        json!({"budgets": [{"nodes": "100%", "schedule": "61 * * * *", "duration": "1h"}]}),
    ] {
        let mut world = World::with_nodes(1, json!({"disruption": disruption}));
        world.intercept(|call| {
            assert!(!writes_node(call, "fenced"));
            None
        });
        world.scale_web(0);
        world.run_for(seconds(3600));
        world.assert_in_service();
    }
}

#[test]
fn r07_no_more_nodes_go_at_once_than_the_budget_allows() {
    let mut world = World::with_nodes(7, json!({"disruption": {"budgets": [{"nodes": "2"}]}}));
    world.scale_web(0);
    let most = std::cell::Cell::new(0);
    world.until(300, "every node to go", |world| {
        let is_alive = |name: &str| world.alive().iter().any(|instance| instance.node_name == name);
        let going =
            world.nodes().into_iter().filter(|node| node.has_taint(keys::DISRUPTED_TAINT) && is_alive(&node.meta.name));
        most.set(most.get().max(going.count()));
        world.alive().is_empty()
    });
    assert_eq!(most.get(), 2);
}

#[test]
fn many_empty_nodes_all_go_at_the_first_try_through_a_rate_limited_client() {
    const NODES: u32 = 150;
    let mut world = World::small(config(), [pool(json!({})), web(NODES)]);
    world.run_for(seconds(120));
    assert_eq!(world.running().len(), NODES as usize);
    let (mut free_at, mut fences) = (world.block_on(async { Instant::now() }), 0);
    world.intercept(move |call| {
        fences += u32::from(writes_node(call, "fenced"));
        assert!(fences <= NODES, "a command was aborted");
        call.kind?;
        free_at = free_at.max(Instant::now()) + Duration::from_millis(10);
        Some(Fault::Delay(free_at - Instant::now()))
    });
    world.scale_web(0);
    world.run_for(seconds(180));
    assert!(world.alive().is_empty() && world.claims().is_empty());
}

#[test]
fn do_not_disrupt_on_a_node_keeps_it_until_it_is_taken_off() {
    let mut world = World::with_nodes(1, json!({}));
    patch(world.api(), &world.node_key(), &protection());
    world.scale_web(0);
    world.run_for(seconds(3600));
    world.assert_in_service();
    patch(world.api(), &world.node_key(), &json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: null}}}));
    world.until(10, "the termination", |world| world.alive().is_empty());
}

#[test]
fn r01_a_pod_that_lands_just_before_the_taint_keeps_its_node() {
    let mut world = emptied_with("fenced", |api, node| drop(api.apply(protected_job(node)).unwrap()));
    world.run_for(seconds(600));
    assert_eq!(world.running().len(), 1);
    world.assert_in_service();
}

#[test]
fn r05_a_veto_that_comes_between_the_read_and_the_commit_wins() {
    let mut world =
        emptied_with("committed", |api, node| patch(api, &ObjectKey::global(Kind::NODE, node), &protection()));
    world.run_for(seconds(600));
    world.assert_in_service();
}

#[test]
fn r02_a_protected_pod_that_lands_after_the_read_holds_the_instance() {
    let mut world = emptied_with("committed", |api, node| drop(api.apply(protected_job(node)).unwrap()));
    world.stall_watches(Kind::NODE);
    world.run_for(seconds(600));
    assert!(world.claims()[0].meta.is_deleting());
    assert_eq!((world.running().len(), world.alive().len()), (1, 1));
    world.api().delete(&pod_key("job")).unwrap();
    world.await_nothing_left();
}

/// Each change is made while the watch that would show it is stalled, so only the consistent read can see it.
#[test]
fn r04_any_change_of_mind_while_the_taint_settles_is_seen_by_the_consistent_read() {
    type Change = fn(&World);
    let changes: [(Kind, Change); 7] = [
        (Kind::NAMESPACE, |world| world.pause(Some("true"))),
        (Kind::POD, |world| world.apply([protected_job(&world.only_node().meta.name)]).unwrap()),
        (Kind::POD, |world| world.apply([pod("plain", json!({"nodeName": world.only_node().meta.name}))]).unwrap()),
        (Kind::POD, |world| {
            world.apply([pod("heading", json!({"schedulingGates": [{"name": "example.com/slow"}]}))]).unwrap();
            let status: Value = json!({"status": {"nominatedNodeName": world.only_node().meta.name}});
            world.api().patch(&pod_key("heading"), Part::Status, &status).unwrap();
        }),
        (Kind::NODE, |world| patch(world.api(), &world.node_key(), &protection())),
        (Kind::NODE_POOL, |world| world.apply([pool(json!({"disruption": {"budgets": [{"nodes": "0"}]}}))]).unwrap()),
        (Kind::NODE_POOL, |world| world.apply([pool(json!({"disruption": {"consolidateAfter": "Never"}}))]).unwrap()),
    ];
    for (kind, change) in changes {
        let mut world = settling();
        world.stall_watches(kind);
        change(&world);
        world.run_for(seconds(15));
        world.assert_in_service();
    }
}

#[test]
fn a_node_that_only_looks_empty_is_tried_less_and_less_often_and_goes_once_it_is() {
    let mut world = settling();
    world.stall_watches(Kind::POD);
    world.apply([protected_job(&world.only_node().meta.name)]).unwrap();
    let mut pauses = Vec::new();
    for _ in 0..3 {
        world.until(10, "the abort", |world| world.tainted() == 0);
        let aborted = world.elapsed();
        world.until(200, "the next try", |world| world.tainted() == 1);
        pauses.push((world.elapsed() - aborted).as_secs_f64().round());
    }
    assert_eq!(pauses, [30.0, 60.0, 120.0]);
    world.until(10, "the abort", |world| world.tainted() == 0);
    world.resume_watches(Kind::POD);
    world.api().delete(&pod_key("job")).unwrap();
    world.until(45, "the termination", |world| world.alive().is_empty());
}

#[test]
fn r04_a_verdict_that_waited_too_long_is_not_committed() {
    let slow: [fn(&Call<'_>) -> bool; 2] = [|call| call.verb == Verb::List, |call| writes_node(call, "committed")];
    for is_slow in slow {
        let mut world = settling();
        world.intercept(move |call| is_slow(call).then_some(Fault::Delay(seconds(6))));
        world.run_for(seconds(30));
        world.assert_in_service();
    }
}

#[test]
fn r14_an_abort_keeps_its_budget_slot_while_its_taint_may_still_land() {
    let mut world = World::with_nodes(2, json!({"disruption": {"budgets": [{"nodes": "1"}]}}));
    let (api, mut first) = (world.api().clone(), true);
    world.intercept(move |call| {
        (writes_node(call, "fenced") && std::mem::take(&mut first)).then(|| {
            api.apply(protected_job(call.name)).unwrap();
            Fault::Delay(seconds(3))
        })
    });
    world.scale_web(0);
    assert!(!world.run_until(seconds(45), |sim| sim.nodes().iter().all(|node| node.has_taint(keys::DISRUPTED_TAINT))));
    assert_eq!(world.alive().len(), 1);
}

#[test]
fn r04_a_node_that_cannot_be_verified_stays() {
    let mut world = settling();
    world.intercept(|call| (call.verb == Verb::List && call.kind == Some(Kind::POD)).then_some(Fault::Fail));
    world.run_for(seconds(15));
    world.assert_in_service();
}

#[test]
fn r15_a_new_leader_lifts_a_taint_that_was_not_committed() {
    let mut world = settling();
    let replica = world.replica;
    world.crash(replica);
    world.apply([protected_job(&world.only_node().meta.name)]).unwrap();
    world.restart(replica);
    world.run_for(seconds(5));
    world.assert_in_service();
}

#[test]
fn r02_a_binding_that_was_under_way_at_the_taint_keeps_its_node() {
    let mut world = settling();
    world.apply([protected_job(&world.only_node().meta.name)]).unwrap();
    world.run_for(seconds(10));
    world.assert_in_service();
}

#[test]
fn r02_a_node_stays_while_a_volume_is_made_for_a_pod_that_will_bind_there() {
    let mut world = settling();
    let selected = json!({"volume.kubernetes.io/selected-node": world.only_node().meta.name});
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data", "namespace": "default", "annotations": selected}, "spec": {"storageClassName": "slow"},
    });
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    world
        .apply([claim, pod("db", json!({"schedulingGates": [{"name": "example.com/slow"}], "volumes": volumes}))])
        .unwrap();
    world.run_for(seconds(300));
    world.assert_in_service();

    // The annotation outlives the binding, and says nothing about a later pod.
    let key = ObjectKey::namespaced(Kind::VOLUME_CLAIM, "default", "data");
    patch(world.api(), &key, &json!({"spec": {"volumeName": "made"}}));
    world.until(120, "the termination", |world| world.alive().is_empty());
}

#[test]
fn a_budget_with_a_schedule_applies_only_in_its_window() {
    let freeze = json!({"nodes": "0", "schedule": "0 0 * * thu", "duration": "10m"});
    let mut world = World::with_nodes(1, json!({"disruption": {"budgets": [freeze]}}));
    world.scale_web(0);
    world.until(700, "the taint", |world| world.tainted() == 1);
    assert!((600..=616).contains(&world.elapsed().as_secs()), "{}", world.history());
}

#[test]
fn a_schedule_that_cannot_be_read_is_named_in_an_event() {
    let mut world = World::with_nodes(
        1,
        json!({"disruption": {"budgets": [{"nodes": "1", "schedule": "0 25 * * *", "duration": "1h"}]}}),
    );
    world.scale_web(0);
    world.run_for(seconds(60));
    assert!(world.events("DisruptionBlocked")[0].contains("spec.disruption.budgets[0].schedule"));
}

#[test]
fn the_pause_keeps_every_node_until_it_is_lifted() {
    let mut world = World::with_nodes(1, json!({}));
    world.pause(Some("true"));
    world.scale_web(0);
    world.run_for(seconds(600));
    world.assert_in_service();
    assert!(world.events("DisruptionBlocked")[0].contains(keys::PAUSE));
    world.pause(None);
    world.until(10, "the termination", |world| world.alive().is_empty());
}

#[test]
fn lifting_the_taint_by_hand_aborts_the_command() {
    let mut world = settling();
    patch(world.api(), &world.node_key(), &json!({"spec": {"taints": null}}));
    world.run_for(seconds(20));
    world.assert_in_service();
}

#[test]
fn r14_a_taint_is_not_written_over_a_change_that_it_has_not_seen() {
    let mut world = emptied_with("fenced", |api, node| {
        let taints = json!([{"key": "example.com/audit", "effect": "NoSchedule"}]);
        patch(api, &ObjectKey::global(Kind::NODE, node), &json!({"spec": {"taints": taints}}));
    });
    world.until(60, "the taint", |world| world.tainted() == 1);
    assert!(world.only_node().has_taint("example.com/audit"));
}

#[test]
fn r05_any_write_to_the_node_since_it_was_read_fails_the_commit() {
    let mut world = settling();
    world.intercept(|call| {
        call.body["spec.nodeName"]
            .as_str()
            .is_some_and(|node| !node.is_empty())
            .then_some(Fault::DelayReply(seconds(2)))
    });
    world.run_for(seconds(4));
    patch(world.api(), &world.node_key(), &json!({"metadata": {"labels": {"example.com/touched": "yes"}}}));
    world.run_for(Duration::from_millis(1500));
    assert!(!CommandRecord::is_committed(&world.only_node()));
    world.until(10, "the next round's commit", |world| world.alive().is_empty());
}
