//! Events and conditions that only inform.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, Part};
use tenon_model::{Truth, keys};
use tenon_sim::Machines;

use crate::consolidation::oversized;
use crate::world::*;

fn registration_health(world: &World) -> (Truth, String) {
    let pool = tenon_api::read_pool(world.api().list(Kind::NODE_POOL)[0].json()).unwrap();
    let condition = pool.conditions.get("NodeRegistrationHealthy").unwrap();
    (condition.status, condition.reason.to_string())
}

#[test]
fn a_pool_is_unhealthy_while_two_of_its_last_four_nodes_did_not_register_and_an_edit_clears_that() {
    let mut world = World::small(config(), [pool(json!({})), web(1)]);
    world.set_machines(Machines { joins: false, ..Machines::default() });
    world.run_for(seconds(1000));
    assert_eq!(registration_health(&world).0, Truth::Unknown);
    world.set_machines(Machines::default());
    world.run_for(seconds(1000));
    let failing = (Truth::False, "RegistrationFailed".to_owned());
    assert_eq!((registration_health(&world), world.running().len()), (failing.clone(), 1));
    assert_eq!(world.condition(Kind::NODE_POOL, "Ready").map(|(is_ready, _)| is_ready), Some(true));
    assert!(world.events("NodeRegistrationHealthy")[0].contains("False"));
    world.scrape().assert(&[("karpenter_nodeclaims_disrupted_total", "reason=registration_timeout", 2.0)]);

    world.restart_leader();
    world.run_for(seconds(30));
    assert_eq!(registration_health(&world), failing);
    world.edit_pool(json!({"weight": 5}));
    world.run_for(seconds(5));
    assert_eq!(registration_health(&world).0, Truth::Unknown);
    world.scale_web(2);
    world.await_running(2);
    world.run_for(seconds(2));
    assert_eq!(registration_health(&world).0, Truth::True);
}

#[test]
fn a_node_with_under_nine_tenths_of_a_requested_resource_fails_the_consistency_check() {
    let mut world = World::with_nodes(1, json!({}));
    let mut status_with = |cpu: &str| {
        world.api().patch(&world.node_key(), Part::Status, &json!({"status": {"capacity": {"cpu": cpu}}})).unwrap();
        world.run_for(seconds(2));
        world.claims()[0].conditions.get("ConsistentStateFound").unwrap().status
    };
    assert_eq!(["1800m", "1799m", "2"].map(&mut status_with), [Truth::True, Truth::False, Truth::True]);
    assert_eq!(world.events("FailedConsistencyCheck"), ["the Node has 1799m of cpu, where 2 was predicted"]);
}

#[test]
fn a_node_that_boots_without_its_taint_is_reported() {
    for has_taint in [true, false] {
        let mut world = World::small(config(), [pool(json!({})), web(1)]);
        world.stall_watches(Kind::NODE);
        world.until(60, "a Node", |world| !world.nodes().is_empty());
        if !has_taint {
            patch(world.api(), &world.node_key(), &json!({"spec": {"taints": []}}));
        }
        world.resume_watches(Kind::NODE);
        world.run_for(seconds(30));
        assert!(world.only_node().is_registered());
        assert_eq!(world.events("UnregisteredTaintMissing").len(), usize::from(!has_taint));
    }
}

#[test]
fn a_pod_is_told_once_what_became_of_a_protection_that_is_not_plainly_true() {
    let mut world = World::with_nodes(1, json!({}));
    for (name, value) in [("timed", "5m"), ("mistyped", "yes"), ("plain", "true")] {
        let mut object: Value = pod(name, json!({"nodeName": world.only_node().meta.name}));
        object["metadata"]["annotations"] = json!({keys::DO_NOT_DISRUPT: value});
        object["spec"]["containers"][0]["resources"] = json!({});
        world.apply([object]).unwrap();
    }
    let counts = |world: &World| {
        ["DoNotDisruptUntil", "DoNotDisruptGracePeriodElapsed", "InvalidDoNotDisruptAnnotation"]
            .map(|reason| world.events(reason).len())
    };
    world.run_for(seconds(290));
    assert_eq!(counts(&world), [1, 0, 1]);
    world.run_for(seconds(300));
    assert_eq!(counts(&world), [1, 1, 1]);
}

#[test]
fn the_balanced_policy_reports_what_it_approves_and_what_it_rejects() {
    let balanced = json!({"disruption": {"consolidationPolicy": "Balanced"}});
    let mut world = oversized(balanced.clone());
    world.run_for(seconds(200));
    assert_eq!(
        world.events("ConsolidationApproved")[0],
        "Score 0.88: it saves 87.5% of the pool's price for 100.0% of its disruption"
    );
    assert_eq!((world.events("DisruptionWaitingReadiness").len(), world.events("Finalized").len()), (1, 2));
    world.scrape().assert(&[("karpenter_consolidation_score_sum", "decision=approved,policy=Balanced", 0.875)]);

    // A c5.large would save an eighth of this node's price.
    let only = |types: &[&str]| {
        let one_of = |key, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
        let requirements = [one_of(keys::INSTANCE_TYPE, types), one_of(keys::CAPACITY_TYPE, &["on-demand"])];
        json!({"template": {"spec": {"requirements": requirements}}})
    };
    let mut world = World::with_nodes(1, only(&["m5.large"]));
    world.edit_pool(balanced);
    world.edit_pool(only(&["m5.large", "c5.large"]));
    world.run_for(seconds(120));
    assert_eq!(world.instances().len(), 1);
    assert!(world.scrape().sum("karpenter_consolidation_moves_total", "decision=rejected") >= 1.0);
}
