//! What claims leave EC2 to choose from: `minValues`, and spot that replaces spot.

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::ports::Kind;
use tenon_model::keys;

use crate::world::*;

const FAMILY: &str = "karpenter.k8s.aws/instance-family";

fn sized(app: &str, cpu: &str) -> Value {
    deployment(
        app,
        1,
        json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": cpu}}}]}),
    )
}

fn requiring(requirements: Value) -> Value {
    pool(json!({"template": {"spec": {"requirements": requirements}}}))
}

fn two_families() -> Value {
    requiring(json!([{"key": FAMILY, "operator": "Exists", "minValues": 2}]))
}

/// The `minValues` of the only claim, and its annotation on whether they were relaxed.
fn stored_minimum(world: &World) -> (Value, Value) {
    let [claim] = &world.api().list(Kind::NODE_CLAIM)[..] else { panic!("{}", world.history()) };
    let claim: Value = serde_json::from_str(claim.json()).unwrap();
    let requirement =
        claim["spec"]["requirements"].as_array().unwrap().iter().find(|one| one["key"] == FAMILY).unwrap();
    (requirement["minValues"].clone(), claim["metadata"]["annotations"][keys::MIN_VALUES_RELAXED].clone())
}

#[test]
fn a_claim_carries_its_pools_min_values() {
    let world = World::serving([two_families(), sized("web", "1")], 1);
    assert_eq!(stored_minimum(&world), (json!(2), json!("false")));
}

#[test]
fn a_pod_that_only_one_family_holds_waits_under_strict_and_runs_under_best_effort() {
    let objects = || [two_families(), sized("large", "12")];
    let mut strict = World::small(config(), objects());
    strict.run_for(seconds(60));
    assert!(strict.claims().is_empty());
    assert!(strict.events("FailedScheduling")[0].contains(&format!("minValues asks for 2 values of {FAMILY}")));

    let mut lenient = World::small(Config { relaxes_min_values: true, ..config() }, objects());
    lenient.await_running(1);
    assert_eq!(stored_minimum(&lenient), (json!(1), json!("true")));
}

#[test]
fn a_claim_made_by_hand_with_min_values_launches() {
    let claim = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "by-hand"},
        "spec": {
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
            "requirements": [{"key": FAMILY, "operator": "Exists", "minValues": 2}],
        },
    });
    World::small(config(), [claim]).until(200, "its node", |world| world.nodes().len() == 1);
}

#[test]
fn a_claim_whose_min_values_cannot_be_met_at_its_launch_is_given_up_under_strict_and_launched_under_best_effort() {
    // Only c5.4xlarge holds it.
    let claim = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "by-hand"},
        "spec": {
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
            "requirements": [{"key": FAMILY, "operator": "Exists", "minValues": 2}],
            "resources": {"requests": {"cpu": "12"}},
        },
    });
    for (relaxes_min_values, launches) in [(false, 0), (true, 1)] {
        let mut world = World::small(Config { relaxes_min_values, ..config() }, [claim.clone()]);
        world.run_for(seconds(60));
        assert_eq!((world.instances().len(), world.claims().len()), (launches, launches), "{}", world.history());
        let refusals = world.events("InsufficientCapacityError");
        assert_eq!(refusals.iter().any(|message| message.contains("minValues")), !relaxes_min_values, "{refusals:?}");
    }
}

/// A large spot node that has just been left with one small pod.
fn oversized_spot(has_gate: bool, families: &[&str]) -> World {
    let mut config = config();
    config.gates.spot_to_spot = has_gate;
    let pool = requiring(json!([
        {"key": keys::CAPACITY_TYPE, "operator": "In", "values": ["spot"]},
        {"key": FAMILY, "operator": "In", "values": families},
    ]));
    let mut world = World::with_config(config, [pool, sized("batch", "30")]);
    world.await_running(1);
    world.apply([sized("web", "500m")]).unwrap();
    world.await_running(2);
    world.scale(DEPLOYMENT, "batch", 0).unwrap();
    world.run_for(seconds(300));
    world
}

const MANY_FAMILIES: [&str; 8] = ["c5", "c5a", "c6i", "m5", "m5a", "m6i", "r5", "r6i"];

#[test]
fn with_the_gate_a_spot_node_is_replaced_once_and_then_stays() {
    let mut world = oversized_spot(true, &MANY_FAMILIES);
    assert_eq!((world.instances().len(), world.evictions()), (2, 1), "{}", world.history());
    // A pod that has been moved asks for a larger saving, but only until the leader changes.
    world.restart_leader();
    world.run_for(seconds(600));
    world.assert_in_service();
    assert_eq!(world.instances().len(), 2);
}

#[test]
fn a_spot_node_that_stays_says_whether_the_gate_or_the_choice_is_missing() {
    for (has_gate, families, cause) in
        [(false, &MANY_FAMILIES[..], "SpotToSpotConsolidation"), (true, &["c5"], "15 cheaper instance types")]
    {
        let world = oversized_spot(has_gate, families);
        assert_eq!(world.instances().len(), 1);
        assert!(world.events("Unconsolidatable").iter().any(|message| message.contains(cause)), "{cause}");
    }
}

#[test]
fn a_pod_with_resource_claims_gets_no_node_and_keeps_the_one_that_it_has() {
    let claims = json!([{"name": "gpu", "resourceClaimName": "gpu"}]);
    let on_demand = requiring(json!([{"key": keys::CAPACITY_TYPE, "operator": "In", "values": ["on-demand"]}]));
    let mut world = World::serving([on_demand, sized("batch", "12")], 1);
    let node = world.only_node().meta.name;
    let elsewhere = json!({"resourceClaims": claims, "nodeSelector": {FAMILY: "m5"}});
    world
        .apply([pod("bound", json!({"resourceClaims": claims, "nodeName": node})), pod("pending", elsewhere)])
        .unwrap();
    world.scale(DEPLOYMENT, "batch", 0).unwrap();
    world.run_for(seconds(300));
    world.assert_in_service();
    for reason in ["FailedScheduling", "Unconsolidatable"] {
        assert!(world.events(reason).iter().any(|message| message.contains("spec.resourceClaims")), "{reason}");
    }
}
