//! What Karpenter leaves behind when it is stopped at any moment.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_model::{Labels, Pool, Taint, keys};

use crate::small_world::*;
use crate::world::*;

fn pool_key() -> ObjectKey {
    ObjectKey::global(Kind::NODE_POOL, "default")
}

fn stored_pool(world: &World) -> Pool {
    tenon_api::read_pool(world.api().get(&pool_key()).unwrap().json()).unwrap()
}

fn stamp(annotations: &Labels) -> (String, String) {
    let value = |key| annotations.get(key).unwrap().to_string();
    (value(keys::POOL_HASH), value(keys::POOL_HASH_VERSION))
}

fn stamped(hash: &str) -> Value {
    json!({"metadata": {"annotations": {keys::POOL_HASH: hash}}})
}

/// With no controller running while `leave` writes.
fn take_over(world: &mut World, leave: impl FnOnce(&World)) {
    let replica = world.replica;
    world.stop(replica);
    world.run_for(seconds(1));
    leave(world);
    world.restart_leader();
    world.run_for(seconds(30));
}

fn drifted(world: &World) -> Vec<bool> {
    world.claims().iter().map(|claim| claim.conditions.is_true("Drifted")).collect()
}

#[test]
fn a_hash_that_karpenter_computed_otherwise_drifts_no_node_now_or_on_the_way_back() {
    let mut world = World::with_nodes(2, json!({"disruption": {"budgets": [{"nodes": "0"}]}}));
    let claims: Vec<_> =
        world.claims().iter().map(|one| ObjectKey::global(Kind::NODE_CLAIM, one.meta.name.clone())).collect();
    take_over(&mut world, |world| {
        patch(world.api(), &pool_key(), &stamped("1"));
        patch(world.api(), &claims[0], &stamped("1"));
        // Of an earlier edition, which Karpenter had yet to mark.
        patch(world.api(), &claims[1], &stamped("2"));
    });
    assert_eq!(drifted(&world), [false, true]);
    let own = stamp(&stored_pool(&world).reported_hash);
    assert_eq!((own.1.as_str(), &stamp(&world.claims()[0].annotations)), ("tenon-v3", &own));

    world.scale_web(3);
    world.await_running(3);
    assert!(world.claims().iter().all(|claim| stamp(&claim.annotations).1 == "tenon-v3"));
    world.drift();
    world.run_for(seconds(5));
    assert_eq!(drifted(&world), [true; 3]);
}

#[test]
fn an_edit_that_no_controller_saw_is_still_drift() {
    let mut world = one_node(config());
    take_over(&mut world, World::drift);
    assert_eq!((drifted(&world), stamp(&stored_pool(&world).reported_hash).1.as_str()), (vec![true], "v3"));
}

#[test]
fn a_node_that_was_only_tainted_returns_to_service_even_under_the_pause() {
    let mut world = one_node(config());
    take_over(&mut world, |world| {
        world.pause(Some("true"));
        patch(world.api(), &world.node_key(), &json!({"spec": {"taints": [Taint::disrupted()]}}));
        let mut conditions = world.claims().remove(0).conditions;
        conditions.set("DisruptionReason", tenon_model::Truth::True, "Underutilized", "", 1, world.now());
        world
            .api()
            .patch(&first_claim_key(world), Part::Status, &json!({"status": {"conditions": conditions}}))
            .unwrap();
    });
    world.assert_in_service();
    assert!(world.claims()[0].conditions.get("DisruptionReason").is_none() && world.evictions() == 0);
}

#[test]
fn a_drain_goes_on_to_the_deadline_that_was_stored() {
    let mut world = one_node(config());
    patch(world.api(), &pod_key(&world.running()[0].name), &protection());
    take_over(&mut world, |world| {
        world.pause(Some("true"));
        let deadline = tenon_model::whole_seconds(world.now() + minutes(10));
        let annotations = json!({"metadata": {"annotations": {keys::TERMINATION_DEADLINE: deadline}}});
        patch(world.api(), &first_claim_key(world), &annotations);
        patch(world.api(), &world.node_key(), &json!({"spec": {"taints": [Taint::disrupted()]}}));
        world.api().delete(&first_claim_key(world)).unwrap();
        world.api().delete(&world.node_key()).unwrap();
    });
    world.run_for(minutes(8));
    assert!(world.instances()[0].is_alive());
    world.until(200, "the instance to go", |world| !world.instances()[0].is_alive());
    world.await_running(1);
}

#[test]
fn a_claim_that_was_not_launched_is_launched_once_and_takes_the_pods_that_it_was_made_for() {
    let mut world = small_world(config(), [frozen_pool(), web(0)]);
    world.run_for(seconds(10));
    take_over(&mut world, |world| {
        let pool = stored_pool(world);
        let requests = tenon_model::Resources::from_iter([(keys::CPU, 500), (keys::PODS, 1)]);
        let mut claim = tenon_api::new_claim(&pool, "default-karp1", &pool.labels, &pool.requirements, &requests);
        claim["metadata"]["finalizers"] = Value::Null;
        world.apply([claim]).unwrap();
        world.scale_web(1);
    });
    world.await_running(1);
    assert_eq!((world.instances().len(), world.claims()[0].meta.name.as_str()), (1, "default-karp1"));
    assert!(world.claims()[0].meta.has_finalizer(keys::TERMINATION_FINALIZER));
}
