//! Nodes that are not what the plan took them for.

use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_model::keys;
use tenon_sim::{Fault, Verb};

use crate::world::*;

fn cpu(amount: &str) -> Value {
    json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": amount}}}]})
}

pub fn pool_of(types: &[&str]) -> Value {
    let requirements = json!([{"key": keys::INSTANCE_TYPE, "operator": "In", "values": types}]);
    pool(json!({"template": {"spec": {"requirements": requirements}}}))
}

fn class_that_hides_a_reservation() -> Value {
    let config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {kubelet: {config: {systemReserved: {cpu: 1500m}}}}\n";
    node_class(json!({"userData": config}))
}

pub fn launched_types(world: &World) -> Vec<String> {
    world.instances().iter().map(|instance| instance.instance_type.to_string()).collect()
}

#[test]
fn a_type_that_is_smaller_than_predicted_is_believed_and_a_larger_one_is_launched() {
    let pool = pool_of(&["m5.large", "m5.xlarge"]);
    let mut world = World::new([class_that_hides_a_reservation(), pool, deployment("web", 1, cpu("1"))]);
    world.await_running(1);
    assert_eq!(launched_types(&world), ["m5.large", "m5.xlarge"]);
    assert!(world.events("FailedScheduling")[0].contains("less than predicted"));
}

#[test]
fn launches_back_off_for_a_pod_that_no_new_node_suits() {
    let term = json!([{"matchExpressions": [{"key": keys::DO_NOT_SYNC_TAINTS, "operator": "DoesNotExist"}]}]);
    let spec = json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": term}}}});
    let mut world = World::new([pool(json!({})), deployment("web", 1, spec)]);
    world.run_for(seconds(1800));
    assert!((2..=7).contains(&world.instances().len()), "{}", world.history());
    assert!(world.events("FailedScheduling").iter().any(|message| message.contains("backing off")));
}

#[test]
fn a_daemon_counts_as_large_as_its_pods_really_are() {
    let mut daemon = deployment("agent", 0, cpu("100m"));
    daemon["kind"] = json!("DaemonSet");
    let mut world = World::new([pool_of(&["m5.large", "m5.xlarge"]), daemon, deployment("first", 1, cpu("1"))]);
    world.await_running(1);
    let agent = world.pods().into_iter().find(|pod| !pod.is_workload()).unwrap();
    patch(world.api(), &pod_key(&agent.name), &json!({"spec": cpu("600m")}));
    world.apply([deployment("second", 1, cpu("1700m"))]).unwrap();
    world.await_running(2);
    assert_eq!(launched_types(&world), ["m5.large", "m5.xlarge"]);
}

#[test]
fn a_node_that_refuses_every_write_is_given_up_after_fifteen_minutes() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.intercept(|call| (call.verb == Verb::Patch && call.kind == Some(Kind::NODE)).then_some(Fault::Deny));
    world.run_for(seconds(920));
    assert!(!world.instances()[0].is_alive(), "{}", world.history());
}
