//! A command with a replacement, against everything that can happen while that replacement boots or the node drains.

use serde_json::{Value, json};
use tenon_actors::ledger::CommandRecord;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::keys;
use tenon_sim::{Fault, Machines, Verb};

use crate::world::*;

/// One node under `pods` pods of `web` has drifted, and its replacement has just been launched.
pub fn replacing(pods: u32, others: impl IntoIterator<Item = Value>) -> World {
    let spec = json!({"disruption": {"consolidateAfter": "Never"}});
    let mut world =
        World::serving([pool(spec), deployment("web", pods, json!({}))].into_iter().chain(others), pods as usize);
    world.set_machines(Machines { pod_start_time: seconds(20), ..Machines::default() });
    world.drift();
    world.until(10, "a replacement", |world| world.instances().len() == 2);
    world.run_for(seconds(1));
    world
}

/// The first of three pods has just been evicted, and its successor takes 20 s to start.
pub fn draining() -> World {
    let mut world = replacing(3, [pod_budget("web", 1)]);
    world.until(60, "an eviction", |world| world.evictions() == 1);
    world
}

fn replacement_key(world: &World) -> ObjectKey {
    let claim = world.claims().into_iter().find(|claim| claim.labels.contains("release")).unwrap();
    ObjectKey::global(Kind::NODE_CLAIM, claim.meta.name)
}

type Change = fn(&World);

/// The first node is back in service within seconds of its replacement being ready, and has lost no pod.
fn aborts_even_unwatched(changes: &[(Kind, Change)]) {
    for ((kind, change), is_stalled) in changes.iter().flat_map(|change| [(change, false), (change, true)]) {
        let mut world = replacing(1, []);
        if is_stalled {
            world.stall_watches(*kind);
        }
        change(&world);
        world.run_for(seconds(if is_stalled { 40 } else { 1 }));
        assert_eq!(world.evictions(), 0, "{kind:?}\n{}", world.history());
        world.assert_first_node_in_service();
    }
}

#[test]
fn r05_protection_that_comes_while_the_replacement_boots_aborts() {
    aborts_even_unwatched(&[(Kind::POD, |world| {
        patch(world.api(), &pod_key(&world.running()[0].name), &protection())
    })]);
    let mut world = replacing(1, []);
    patch(world.api(), &world.first_node_key(), &protection());
    world.run_for(seconds(120));
    world.assert_first_node_in_service();
    assert_eq!(world.evictions(), 0);
}

#[test]
fn r05_protection_that_comes_during_the_drain_stops_it_even_unwatched() {
    let changes: [(Kind, Change); 2] = [
        (Kind::NODE, |world| patch(world.api(), &world.first_node_key(), &protection())),
        (Kind::POD, |world| {
            let on_first = world.running().into_iter().find(|pod| pod.node == Some(world.first_node_key().name));
            patch(world.api(), &pod_key(&on_first.unwrap().name), &protection());
        }),
    ];
    for (kind, change) in changes {
        let mut world = draining();
        world.stall_watches(kind);
        change(&world);
        world.run_for(seconds(25));
        assert_eq!(world.evictions(), 1);
        world.assert_first_node_in_service();
    }
}

#[test]
fn r08_a_budget_that_closes_or_a_pause_before_the_drain_aborts() {
    aborts_even_unwatched(&[
        (Kind::NODE_POOL, |world| {
            world.edit_pool(json!({"disruption": {"budgets": [{"nodes": "0", "reasons": ["Drifted"]}]}}))
        }),
        (Kind::NAMESPACE, |world| world.pause(Some("true"))),
    ]);
}

#[test]
fn r08_a_drain_waits_for_a_slot_that_another_node_has_taken() {
    let mut world = World::with_nodes(2, json!({"disruption": {"budgets": [{"nodes": "1"}]}}));
    world.drift();
    world.until(10, "a replacement", |world| world.instances().len() == 3);
    let other = world.nodes().into_iter().find(|node| !node.has_taint(keys::DISRUPTED_TAINT)).unwrap().meta.name;
    let holder = world.running().into_iter().find(|pod| pod.node.as_ref() == Some(&other)).unwrap();
    patch(world.api(), &pod_key(&holder.name), &protection());
    world.api().delete(&ObjectKey::global(Kind::NODE, other)).unwrap();
    world.run_for(seconds(200));
    assert_eq!((world.evictions(), world.instances().len()), (0, 3));
    world.scale_web(1);
    world.api().delete(&pod_key(&holder.name)).ok();
    world.until(120, "the drain", |world| world.nodes().iter().all(|node| node.labels.contains("release")));
}

#[test]
fn a_command_whose_reason_or_plan_no_longer_holds_aborts() {
    aborts_even_unwatched(&[
        (Kind::NODE_POOL, |world| world.edit_pool(json!({"template": {"metadata": null}}))),
        (Kind::POD, |world| world.apply([pod("late", json!({"nodeName": world.first_node_key().name}))]).unwrap()),
    ]);
}

#[test]
fn a_pod_that_could_never_be_evicted_aborts_before_its_neighbours_are() {
    let mut world = replacing(2, []);
    let mut budget = pod_budget("pinned", 0);
    budget["spec"] = json!({"minAvailable": 1, "selector": {"matchLabels": {"pinned": "yes"}}});
    world.stall_watches(Kind::DISRUPTION_BUDGET);
    patch(world.api(), &pod_key(&world.running()[0].name), &json!({"metadata": {"labels": {"pinned": "yes"}}}));
    world.apply([budget]).unwrap();
    world.run_for(seconds(40));
    assert_eq!(world.evictions(), 0);
    world.assert_first_node_in_service();
}

#[test]
fn a_drain_that_has_begun_outlasts_a_pause_and_a_closed_budget() {
    let mut world = draining();
    world.pause(Some("true"));
    world.edit_pool(json!({"disruption": {"budgets": [{"nodes": "0"}]}}));
    world.until(120, "the node to go", |world| world.first_node().is_none());
    assert_eq!((world.evictions(), world.instances().len()), (3, 2));
}

#[test]
fn r06_a_pod_that_is_protected_while_its_eviction_is_in_flight_sends_its_node_back_to_service() {
    let mut world = replacing(1, []);
    let api = world.api().clone();
    world.intercept(move |call| {
        if call.verb == Verb::Evict {
            patch(&api, &pod_key(call.name), &protection());
        }
        None
    });
    world.run_for(seconds(120));
    assert_eq!(world.evictions(), 0);
    world.assert_first_node_in_service();
}

#[test]
fn r09_no_pod_is_evicted_before_its_destination_is_ready() {
    let mut world = replacing(1, []);
    world.run_for(seconds(20));
    assert!(world.tainted() == 1 && world.evictions() == 0);
    world.until(30, "the eviction", |world| world.evictions() == 1);
    assert_eq!(world.instances().len(), 2);
}

#[test]
fn r09_a_destination_that_is_lost_aborts_before_and_during_the_drain() {
    for (mut world, evictions) in [(replacing(1, []), 0), (draining(), 1)] {
        let replacement = replacement_key(&world);
        world.api().delete(&replacement).unwrap();
        world.run_for(seconds(1));
        assert_eq!(world.evictions(), evictions);
        world.assert_first_node_in_service();
    }
}

/// The replacement is ready, and only a PodDisruptionBudget that is short of a healthy pod holds the drain up.
fn about_to_drain() -> World {
    let mut world = replacing(1, []);
    let mut sick = pod("sick", json!({"schedulingGates": [{"name": "example.com/slow"}]}));
    sick["metadata"]["labels"] = json!({"app": "web"});
    let mut budget = pod_budget("web", 0);
    budget["spec"] = json!({"minAvailable": 1, "selector": budget["spec"]["selector"]});
    world.apply([sick, budget]).unwrap();
    world.run_for(seconds(60));
    assert!(world.tainted() == 1 && world.evictions() == 0 && world.nodes().len() == 2, "{}", world.history());
    world
}

fn let_it_drain_and_see_it_abort(mut world: World) {
    world.api().delete(&ObjectKey::namespaced(Kind::DISRUPTION_BUDGET, "default", "web")).unwrap();
    world.run_for(seconds(10));
    assert_eq!(world.evictions(), 0);
    world.assert_first_node_in_service();
}

#[test]
fn r09_readiness_is_read_again_when_the_drain_starts() {
    let world = about_to_drain();
    world.stall_watches(Kind::NODE_CLAIM);
    world.api().delete(&replacement_key(&world)).unwrap();
    let_it_drain_and_see_it_abort(world);
}

#[test]
fn r10_a_destination_that_kube_scheduler_has_filled_aborts() {
    let world = about_to_drain();
    let large = json!([{"name": "main", "image": "pause", "resources": {"requests": {"cpu": "1700m"}}}]);
    world.apply([pod("large", json!({"nodeName": world.instances()[1].node_name, "containers": large}))]).unwrap();
    let_it_drain_and_see_it_abort(world);
}

#[test]
fn r11_an_interruption_takes_over_the_command_and_its_replacement() {
    let mut world = replacing(1, []);
    world.api().delete(&world.first_node_key()).unwrap();
    world.run_for(seconds(120));
    assert_eq!((world.instances().len(), world.running().len(), world.alive().len()), (2, 1, 1));
}

#[test]
fn a_stateful_pod_keeps_its_room_until_it_is_gone() {
    let spec = json!({"disruption": {"consolidateAfter": "Never"}});
    let mut world = World::small(config(), [pool(spec)].into_iter().chain(database(1)));
    world.set_machines(Machines { pod_stop_time: seconds(25), ..Machines::default() });
    world.await_running(1);
    world.drift();
    world.until(120, "the eviction", |world| world.evictions() == 1);
    world.api().delete(&replacement_key(&world)).unwrap();
    world.run_for(seconds(1));
    world.assert_first_node_in_service();
}

#[test]
fn evictions_that_keep_failing_back_off() {
    let mut world = replacing(1, []);
    let mut tries = 0;
    world.intercept(move |call| {
        tries += usize::from(call.verb == Verb::Evict);
        assert!(tries < 40);
        (call.verb == Verb::Evict).then_some(Fault::Fail)
    });
    world.run_for(seconds(150));
    assert!(CommandRecord::of(&world.first_node().unwrap()).is_some());
}

#[test]
fn r04_no_pod_is_evicted_on_an_old_read() {
    let mut world = draining();
    world.stall_watches(Kind::NODE);
    world.intercept(|call| {
        call.body["spec.nodeName"]
            .as_str()
            .is_some_and(|node| !node.is_empty())
            .then_some(Fault::DelayReply(seconds(40)))
    });
    world.run_for(seconds(10));
    patch(world.api(), &world.first_node_key(), &protection());
    world.run_for(seconds(60));
    assert_eq!(world.evictions(), 1);
}

#[test]
fn r08_a_node_does_not_leave_load_balancers_on_an_old_verdict() {
    let mut world = replacing(1, []);
    let (api, mut is_first) = (world.api().clone(), true);
    world.stall_watches(Kind::NAMESPACE);
    world.intercept(move |call| {
        writes_node(call, "draining").then(|| {
            assert!(std::mem::take(&mut is_first), "it was tried again with no new verdict");
            let system = ObjectKey::global(Kind::NAMESPACE, "kube-system");
            patch(&api, &system, &json!({"metadata": {"annotations": {keys::PAUSE: "true"}}}));
            // With a write in between, the delayed one fails.
            patch(
                &api,
                &ObjectKey::global(Kind::NODE, call.name),
                &json!({"metadata": {"labels": {"example.com/touched": "yes"}}}),
            );
            Fault::Delay(seconds(10))
        })
    });
    world.run_for(seconds(60));
    world.assert_first_node_in_service();
}
