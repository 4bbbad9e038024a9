//! The forced path: nodes that a user deletes, or that expire.

use std::time::Duration;

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::keys;
use tenon_sim::{Fault, LateBinding, Machines, Verb};
use tokio::time::Instant;

use crate::world::*;

#[test]
fn deleting_a_node_its_claim_or_its_pool_drains_it_before_the_instance_goes() {
    for kind in [Kind::NODE, Kind::NODE_CLAIM, Kind::NODE_POOL] {
        let mut world = World::with_nodes(1, json!({}));
        let (node, api) = (world.only_node().meta.name, world.api().clone());
        let name = match kind {
            Kind::NODE => node.clone(),
            Kind::NODE_CLAIM => world.claims()[0].meta.name.clone(),
            _ => "default".into(),
        };
        world.intercept(move |call| {
            let occupied =
                || api.list(Kind::POD).iter().any(|pod| pod.json().contains(&format!("\"nodeName\":\"{node}\"")));
            assert!(call.verb != Verb::TerminateInstance || !occupied());
            None
        });
        world.api().delete(&ObjectKey::global(kind, name)).unwrap();
        if kind == Kind::NODE_POOL {
            world.await_nothing_left();
        } else {
            world.until(3, "a replacement ahead of the eviction", |world| world.instances().len() == 2);
            world.run_for(seconds(120));
            assert_eq!((world.instances().len(), world.running().len()), (2, 1));
            world.assert_in_service();
        }
        assert_eq!(world.events("Evicted").len(), 1);
    }
}

#[test]
fn r06_a_pod_that_is_protected_while_its_eviction_is_in_flight_lives() {
    let mut world = World::with_nodes(1, json!({}));
    let (api, before) = (world.api().clone(), world.running()[0].uid.clone());
    world.intercept(move |call| {
        if call.verb == Verb::Evict {
            patch(&api, &pod_key(call.name), &protection());
        }
        None
    });
    world.api().delete(&world.node_key()).unwrap();
    world.run_for(seconds(3600));
    assert_eq!(world.running()[0].uid, before);
    assert!(world.instances()[0].is_alive() && world.events("FailedDraining")[0].contains(keys::DO_NOT_DISRUPT));
}

#[test]
fn a_disruption_budget_holds_the_drain_and_costs_one_replacement() {
    let mut world = World::with_nodes(1, json!({}));
    world.apply([pod_budget("web", 0)]).unwrap();
    world.api().delete(&world.node_key()).unwrap();
    world.run_for(seconds(900));
    assert!(world.events("Evicted").is_empty() && world.instances()[0].is_alive());
    assert_eq!(world.instances().len(), 1);
    world.apply([pod_budget("web", 1)]).unwrap();
    world.run_for(seconds(90));
    assert_eq!((world.instances().len(), world.running().len()), (2, 1));
    world.assert_in_service();
}

#[test]
fn a_node_whose_instance_has_died_is_not_held_by_its_pods() {
    let mut world = World::with_nodes(1, json!({}));
    patch(world.api(), &pod_key(&world.running()[0].name), &protection());
    assert!(world.terminate(&world.instances()[0].id));
    let dead = world.claims()[0].meta.uid.clone();
    world.until(300, "its claim to go", |world| world.claims().iter().all(|claim| claim.meta.uid != dead));
}

#[test]
fn an_expired_node_goes_whatever_the_budget_the_pause_and_its_annotation_say() {
    let spec = json!({"template": {"spec": {"expireAfter": "10m"}}, "disruption": {"budgets": [{"nodes": "0"}]}});
    let mut world = World::with_nodes(1, spec);
    world.pause(Some("true"));
    patch(world.api(), &world.node_key(), &protection());
    let created = world.claims()[0].meta.created;
    world.until(700, "the taint", |world| world.tainted() == 1);
    assert_eq!(world.now().duration_since(created).as_secs(), 600);
    world.until(120, "its replacement", |world| world.first_node().is_none() && world.running().len() == 1);
}

fn with_deadline(objects: impl IntoIterator<Item = serde_json::Value>) -> World {
    let spec = json!({"template": {"spec": {"terminationGracePeriod": "5m"}}});
    let mut world = World::small(config(), [pool(spec)].into_iter().chain(objects));
    world.set_machines(Machines { pod_stop_time: seconds(3600), ..Machines::default() });
    world.await_running(1);
    world.run_for(seconds(15));
    world
}

#[test]
fn a_pod_that_holds_a_drain_is_deleted_in_time_to_have_its_grace_period_by_the_deadline() {
    let holds: [fn(&World); 2] = [
        |world| patch(world.api(), &pod_key(&world.running()[0].name), &protection()),
        |world| world.apply([pod_budget("web", 0)]).unwrap(),
    ];
    for (hold, restarts) in holds.into_iter().zip([true, false]) {
        let mut world = with_deadline([web(1)]);
        hold(&world);
        let (pod, deleted) = (world.running()[0].uid.clone(), world.now());
        world.api().delete(&world.node_key()).unwrap();
        world.run_for(seconds(100));
        if restarts {
            world.restart_leader();
        }
        let deadline = world.claims().iter().find_map(|claim| claim.termination_deadline).unwrap();
        assert!((299..=300).contains(&deadline.duration_since(deleted).as_secs()));
        world.until(300, "the deletion", |world| world.running().iter().all(|other| other.uid != pod));
        assert!((24..=30).contains(&deadline.duration_since(world.now()).as_secs()), "{}", world.history());
        world.until(40, "the termination", |world| !world.instances()[0].is_alive());
        assert_eq!((world.events("Disrupted").len(), world.evictions(), world.running().len()), (1, 0, 1));
    }
}

#[test]
fn a_grace_period_longer_than_the_nodes_is_cut_short() {
    let mut world = with_deadline([deployment("web", 1, json!({"terminationGracePeriodSeconds": 3600}))]);
    world.api().delete(&world.node_key()).unwrap();
    world.run_for(seconds(290));
    assert!(world.instances()[0].is_alive() && world.evictions() == 1);
    world.until(20, "the termination", |world| !world.instances()[0].is_alive());
}

#[test]
fn r22_an_instance_outlives_its_volumes_attachments() {
    let mut world = World::serving([pool(json!({}))].into_iter().chain(database(1)), 1);
    let (api, node) = (world.api().clone(), world.only_node().meta.name);
    assert_eq!(api.list(Kind::VOLUME_ATTACHMENT).len(), 1);
    world.intercept(move |call| {
        let is_attached = api.list(Kind::VOLUME_ATTACHMENT).iter().any(|found| found.json().contains(node.as_str()));
        assert!(call.verb != Verb::TerminateInstance || !is_attached);
        None
    });
    world.api().delete(&world.node_key()).unwrap();
    world.until(60, "the termination", |world| !world.instances()[0].is_alive());
    assert_eq!(world.events("AwaitingVolumeDetachment").len(), 1);
}

#[test]
fn r02_an_instance_waits_for_a_binding_that_is_announced() {
    let mut world = World::with_nodes(1, json!({}));
    world.delay_bindings(|pod| (pod.key.name == "job").then_some(LateBinding { delay: seconds(60), announced: true }));
    world.apply([pod("job", json!({}))]).unwrap();
    patch(world.api(), &pod_key("job"), &protection());
    world.run_for(seconds(1));
    world.api().delete(&world.node_key()).unwrap();
    world.run_for(seconds(120));
    assert!(world.instances()[0].is_alive() && world.running().iter().any(|pod| &*pod.name == "job"));
}

#[test]
fn r03_a_protected_pod_that_tolerates_the_taint_holds_the_instance() {
    let daemon = json!({
        "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": "agent", "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": "agent"}}, "template": {
            "metadata": {"labels": {"app": "agent"}, "annotations": {keys::DO_NOT_DISRUPT: "10m"}},
            "spec": {"containers": [{"name": "main", "image": "pause"}], "tolerations": [{"operator": "Exists"}]},
        }},
    });
    let mut world = World::serving([pool(json!({})), web(1), daemon], 1);
    world.api().delete(&world.node_key()).unwrap();
    world.run_for(seconds(500));
    assert!(world.instances()[0].is_alive());
    world.until(200, "the protection to run out", |world| !world.instances()[0].is_alive());
}

#[test]
fn r04_an_instance_is_not_terminated_on_an_old_list() {
    let mut world = World::with_nodes(1, json!({}));
    world.intercept(|call| {
        call.body["spec.nodeName"]
            .as_str()
            .is_some_and(|node| !node.is_empty())
            .then_some(Fault::DelayReply(seconds(20)))
    });
    world.scale_web(0);
    world.api().delete(&world.node_key()).unwrap();
    world.run_for(seconds(15));
    world.apply([protected_job(&world.only_node().meta.name)]).unwrap();
    world.run_for(seconds(60));
    assert!(world.instances()[0].is_alive());
}

#[test]
fn r17_an_instance_that_ec2_does_not_know_yet_is_still_terminated() {
    let mut world = World::small(config(), [pool(json!({})), web(1)]);
    world.set_listing_lag(seconds(25));
    world.until(30, "a launch", |world| world.claims().iter().any(|claim| claim.provider_id.is_some()));
    world.scale_web(0);
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, world.claims()[0].meta.name.clone())).unwrap();
    world.until(120, "the claim to go", |world| world.claims().is_empty());
    assert!(world.alive().is_empty());
}

#[test]
fn drains_finish_when_they_are_more_than_the_client_can_serve_at_once() {
    let mut world = World::with_nodes(60, json!({}));
    let mut free_at = world.block_on(async { Instant::now() });
    world.intercept(move |call| {
        (call.verb == Verb::List && call.kind == Some(Kind::POD)).then(|| {
            free_at = free_at.max(Instant::now()) + Duration::from_millis(120);
            Fault::Delay(free_at - Instant::now())
        })
    });
    world.api().delete(&ObjectKey::global(Kind::NODE_POOL, "default")).unwrap();
    world.run_for(seconds(180));
    assert!(world.alive().is_empty());
}

#[test]
fn r20_a_node_that_takes_a_dead_nodes_name_is_not_removed_with_its_claim() {
    let mut world = World::with_nodes(1, json!({}));
    let (key, claim, replica) = (world.node_key(), world.claims()[0].meta.name.clone(), world.replica);
    world.scale_web(0);
    world.crash(replica);
    patch(world.api(), &key, &json!({"metadata": {"finalizers": null}}));
    world.api().delete(&key).unwrap();
    let spec = json!({"providerID": "aws:///us-east-1a/i-0123456789abcdef0"});
    world.apply([json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": key.name}, "spec": spec})]).unwrap();
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, claim)).unwrap();
    world.intercept(|call| {
        assert!(call.kind != Some(Kind::NODE) || !matches!(call.verb, Verb::Patch | Verb::Delete), "{call:?}");
        None
    });
    world.restart(replica);
    world.until(60, "the claim to go", |world| world.claims().is_empty());
}

#[test]
fn r20_a_node_that_joins_after_its_claim_is_deleted_is_closed_and_drained() {
    let mut world = World::small(config(), [pool(json!({})), web(1)]);
    world.until(30, "a launch", |world| world.claims().iter().any(|claim| claim.provider_id.is_some()));
    world.scale_web(0);
    let replica = world.replica;
    world.crash(replica);
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, world.claims()[0].meta.name.clone())).unwrap();
    world.apply([pod("tolerant", json!({"tolerations": [{"operator": "Exists"}]}))]).unwrap();
    world.await_running(1);
    world.restart(replica);
    world.until(5, "the eviction", |world| world.evictions() == 1);
    assert!(world.only_node().labels.contains(keys::EXCLUDE_FROM_LOAD_BALANCERS));
    world.await_nothing_left();
}

#[test]
fn r20_a_node_that_the_watch_has_not_shown_is_found_before_its_instance_is_terminated() {
    let mut world = World::small(config(), [pool(json!({})), web(1)]);
    world.until(30, "a launch", |world| world.claims().iter().any(|claim| claim.provider_id.is_some()));
    world.stall_watches(Kind::NODE);
    world.scale_web(0);
    world.apply([pod("job", json!({"tolerations": [{"operator": "Exists"}]}))]).unwrap();
    patch(world.api(), &pod_key("job"), &protection());
    world.await_running(1);
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, world.claims()[0].meta.name.clone())).unwrap();
    world.run_for(seconds(60));
    assert!(world.instances()[0].is_alive());
}

#[test]
fn a_pod_that_tolerates_the_taint_gets_capacity_ahead_of_its_eviction_too() {
    let tolerant = deployment("web", 1, json!({"tolerations": [{"key": keys::DISRUPTED_TAINT, "operator": "Exists"}]}));
    let mut world = World::serving([pool(json!({})), tolerant], 1);
    world.api().delete(&world.node_key()).unwrap();
    world.until(3, "a replacement", |world| world.instances().len() == 2);
    world.run_for(seconds(300));
    world.assert_in_service();
    assert_eq!((world.instances().len(), world.running().len()), (2, 1));
}
