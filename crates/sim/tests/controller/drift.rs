//! Nodes that their pool would no longer launch are replaced, and their pods moved with care.

use std::cell::Cell;

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::keys;
use tenon_sim::{Machines, Verb};

use crate::world::*;

fn frozen() -> Value {
    json!({"disruption": {"budgets": [{"nodes": "0"}]}})
}

fn drift_reason(world: &mut World) -> Option<String> {
    world.run_for(seconds(5));
    world.claims()[0].conditions.get("Drifted").map(|condition| condition.reason.to_string())
}

fn only_family(family: &str) -> Value {
    json!({"template": {"spec": {"requirements": [{"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": [family]}]}}})
}

#[test]
fn the_condition_names_the_first_reason_and_goes_when_none_holds() {
    let mut world = World::with_nodes(1, frozen());
    for (edit, reason) in [
        (json!({"weight": 5, "limits": {"cpu": "100"}}), None),
        (only_family("m5"), Some("RequirementsDrifted")),
        (json!({"template": {"spec": {"expireAfter": "1000h"}}}), Some("NodePoolDrifted")),
        (only_family("c5"), Some("NodePoolDrifted")),
        (json!({"template": {"spec": {"expireAfter": "720h"}}}), None),
    ] {
        world.edit_pool(edit.clone());
        assert_eq!(drift_reason(&mut world).as_deref(), reason, "{edit}");
    }
}

#[test]
fn a_missing_label_is_no_drift_where_a_value_is_ruled_out() {
    let mut world = World::with_nodes(1, frozen());
    let gpus = |operator: &str, values: &[&str]| json!({"key": "karpenter.k8s.aws/instance-gpu-count", "operator": operator, "values": values});
    for (requirements, is_drift) in [
        (vec![gpus("Exists", &[])], true),
        (vec![gpus("Exists", &[]), gpus("NotIn", &["4"])], false),
        (vec![gpus("Gt", &["1"])], true),
        (vec![gpus("Gt", &["1"]), gpus("NotIn", &["4"])], false),
        (vec![gpus("Gt", &["4"]), gpus("NotIn", &["4"])], true),
        (vec![gpus("NotIn", &["4"])], false),
        (vec![gpus("In", &["1", "4"]), gpus("NotIn", &["4"])], true),
    ] {
        world.edit_pool(json!({"template": {"spec": {"requirements": requirements}}}));
        assert_eq!(drift_reason(&mut world).as_deref(), is_drift.then_some("RequirementsDrifted"), "{requirements:?}");
    }
}

#[test]
fn a_hash_of_another_version_is_restamped_and_only_earlier_drift_survives() {
    for was_drifted in [false, true] {
        let (mut world, pool) = (World::with_nodes(1, frozen()), ObjectKey::global(Kind::NODE_POOL, "default"));
        if was_drifted {
            world.drift();
        }
        let before = drift_reason(&mut world);
        let older = json!({"metadata": {"annotations": {keys::POOL_HASH: "1", keys::POOL_HASH_VERSION: "v2"}}});
        patch(world.api(), &ObjectKey::global(Kind::NODE_CLAIM, world.claims()[0].meta.name.clone()), &older);
        patch(world.api(), &pool, &older);
        assert_eq!(drift_reason(&mut world), before);
        let pool = tenon_api::read_pool(world.api().get(&pool).unwrap().json()).unwrap();
        let stamped = &world.claims()[0].annotations;
        assert_eq!(pool.reported_hash, pool.hash());
        assert_eq!(stamped.get(keys::POOL_HASH_VERSION).unwrap(), "v3");
        assert_eq!(stamped.get(keys::POOL_HASH) == pool.hash().get(keys::POOL_HASH), !was_drifted);
    }
}

#[test]
fn a_fleet_is_replaced_within_its_budgets_with_one_launch_and_one_eviction_a_node() {
    let spec = json!({"disruption": {"consolidateAfter": "Never", "budgets": [{"nodes": "2"}]}});
    let mut world = World::serving([pool(spec), web(6), pod_budget("web", 1)], 6);
    world.drift();
    let most = Cell::new(0);
    world.until(400, "every node to be replaced", |world| {
        let is_alive = |name: &str| world.alive().iter().any(|instance| instance.node_name == name);
        let going =
            world.nodes().into_iter().filter(|node| node.has_taint(keys::DISRUPTED_TAINT) && is_alive(&node.meta.name));
        most.set(most.get().max(going.count()));
        assert!(world.running().len() >= 5, "{}", world.history());
        world.nodes().iter().all(|node| node.labels.contains("release"))
    });
    assert_eq!((most.get(), world.instances().len(), world.evictions(), world.running().len()), (2, 12, 6, 6));
}

#[test]
fn a_node_leaves_load_balancers_before_the_first_eviction_and_its_claim_is_deleted_after_the_last() {
    let mut world = World::serving([pool(json!({})), deployment("web", 3, json!({})), pod_budget("web", 1)], 3);
    let (api, node) = (world.api().clone(), world.node_key());
    world.intercept(move |call| {
        if call.verb == Verb::Evict {
            let node = tenon_api::builtin::node(api.get(&node).unwrap().json()).unwrap();
            assert!(node.labels.contains(keys::EXCLUDE_FROM_LOAD_BALANCERS));
            assert!(api.list(Kind::NODE_CLAIM).iter().all(|claim| !claim.json().contains("deletionTimestamp")));
        }
        None
    });
    world.drift();
    world.until(120, "the node to go", |world| world.first_node().is_none());
    assert_eq!((world.instances().len(), world.evictions(), world.running().len()), (2, 3, 3));
}

#[test]
fn a_pool_at_its_limit_is_still_replaced() {
    let mut world = World::with_nodes(2, json!({"limits": {"nodes": "2"}}));
    world.drift();
    world.until(300, "both to be replaced", |world| {
        assert!(world.claims().iter().filter(|claim| !claim.meta.is_deleting()).count() <= 3);
        world.nodes().iter().all(|node| node.labels.contains("release"))
    });
    assert_eq!(world.instances().len(), 4);
}

#[test]
fn a_blocked_pod_keeps_a_drifted_node_unless_the_claim_has_a_grace_period() {
    let blocks: [fn(&World); 3] = [
        |world| patch(world.api(), &pod_key(&world.running()[0].name), &protection()),
        |world| world.apply([pod_budget("web", 0)]).unwrap(),
        // Its other pod can run nowhere, so it never recovers.
        |world| {
            let mut unschedulable = deployment("broken", 1, json!({"nodeSelector": {"none": "such"}}));
            unschedulable["spec"]["template"]["metadata"]["labels"]["app"] = json!("web");
            unschedulable["spec"]["selector"]["matchLabels"]["app"] = json!("web");
            world.apply([unschedulable, pod_budget("web", 1)]).unwrap();
        },
    ];
    for (block, period) in blocks.into_iter().flat_map(|block| [(block, None), (block, Some("5m"))]) {
        let mut world = World::with_nodes(1, json!({"template": {"spec": {"terminationGracePeriod": period}}}));
        block(&world);
        world.run_for(seconds(1));
        let pod = world.running()[0].uid.clone();
        world.drift();
        world.run_for(seconds(280));
        assert_eq!(world.running()[0].uid, pod);
        world.run_for(seconds(120));
        assert_eq!(world.first_node().is_none(), period.is_some(), "{}", world.history());
        assert_eq!((world.instances().len(), world.running().len()), (1 + usize::from(period.is_some()), 1));
    }
}

#[test]
fn a_pod_that_tolerates_the_taint_is_evicted_once() {
    let tolerant = deployment("web", 1, json!({"tolerations": [{"operator": "Exists"}]}));
    let mut world = World::serving([pool(json!({})), tolerant], 1);
    let (api, node) = (world.api().clone(), world.only_node().meta.name);
    world.intercept(move |call| {
        if call.verb == Verb::Evict {
            let returned = pod("returned", json!({"nodeName": node, "tolerations": [{"operator": "Exists"}]}));
            api.apply(returned).unwrap();
        }
        None
    });
    world.drift();
    world.until(120, "the node to go", |world| world.first_node().is_none());
    assert_eq!(world.evictions(), 1);
}

#[test]
fn a_replacement_that_never_initializes_is_removed_and_the_node_stays() {
    let mut world = World::with_nodes(1, json!({"disruption": {"consolidateAfter": "Never"}}));
    world.set_machines(Machines { lifts_startup_taints: false, ..Machines::default() });
    world.edit_pool(
        json!({"template": {"spec": {"startupTaints": [{"key": "example.com/agent", "effect": "NoSchedule"}]}}}),
    );
    world.run_for(seconds(920));
    world.assert_first_node_in_service();
    world.run_for(seconds(2000));
    assert!(world.instances().len() >= 4 && world.alive().len() <= 2 && world.evictions() == 0, "{}", world.history());
}

#[test]
fn a_replacement_that_never_initializes_is_removed_after_any_abort_and_by_any_leader() {
    let mut world = World::with_nodes(1, json!({"disruption": {"consolidateAfter": "Never"}}));
    world.set_machines(Machines { lifts_startup_taints: false, ..Machines::default() });
    world.edit_pool(
        json!({"template": {"spec": {"startupTaints": [{"key": "example.com/agent", "effect": "NoSchedule"}]}}}),
    );
    world.run_for(seconds(60));
    patch(world.api(), &world.first_node_key(), &protection());
    world.run_for(seconds(60));
    world.restart_leader();
    world.run_for(seconds(770));
    assert_eq!(world.alive().len(), 2);
    world.run_for(seconds(60));
    world.assert_in_service();
}
