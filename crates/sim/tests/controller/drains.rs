//! Nodes that a user deletes.

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::keys;
use tenon_sim::Verb;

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
fn a_pod_that_is_protected_while_its_eviction_is_in_flight_lives() {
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
    let budget = |most: u32| {
        json!({
            "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web", "namespace": "default"},
            "spec": {"maxUnavailable": most, "selector": {"matchLabels": {"app": "web"}}},
        })
    };
    let mut world = World::with_nodes(1, json!({}));
    world.apply([budget(0)]).unwrap();
    world.api().delete(&world.node_key()).unwrap();
    world.run_for(seconds(900));
    assert!(world.events("Evicted").is_empty() && world.instances()[0].is_alive());
    world.apply([budget(1)]).unwrap();
    world.run_for(seconds(60));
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
