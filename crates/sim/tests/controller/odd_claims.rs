//! Claims that cannot take the usual way to a registered Node.

use serde_json::json;
use tenon_model::Truth;

use crate::small_world::minutes;
use crate::world::*;

#[test]
fn a_claim_with_an_unknown_field_is_not_launched_and_is_left_so_that_karpenter_would_launch_it() {
    let claim = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "newer"},
        "spec": {
            "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
            "requirements": [],
            "newKnob": 1,
        },
    });
    let mut world = World::small(config(), [claim]);
    world.run_for(minutes(1));
    let launched = world.claims()[0].conditions.get("Launched").unwrap().clone();
    assert_eq!((launched.status, launched.reason.as_str()), (Truth::Unknown, "LaunchFailed"));
    assert!(launched.message.contains("spec.newKnob") && world.instances().is_empty());
}

#[test]
fn of_two_nodes_with_its_provider_id_a_claim_takes_the_newer_and_keeps_it() {
    // These sort before and after the real Node.
    for (stale, late) in [("a-stale", "z-late"), ("z-stale", "a-late")] {
        let mut world = World::small(config(), [pool(json!({})), web(1)]);
        world.until(30, "the launch", |world| world.claims().iter().any(|claim| claim.provider_id.is_some()));
        let (replica, id) = (world.replica, world.claims()[0].provider_id.clone());
        let twin =
            |name| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"providerID": id}});
        world.crash(replica);
        world.apply([twin(stale)]).unwrap();
        world.until(60, "the real Node", |world| world.first_node().is_some());
        world.restart(replica);
        world.await_running(1);
        world.apply([twin(late)]).unwrap();
        world.run_for(minutes(20));
        assert_eq!(world.claims()[0].node_name.as_ref(), Some(&world.instances()[0].node_name));
        assert_eq!((world.instances().len(), world.alive().len(), world.running().len()), (1, 1, 1));
    }
}
