//! Limits on the volumes that a node can attach, and a namespace's default requests.
//!
//! An m5.large is predicted to attach 25 EBS volumes, and a simulated one reports 26.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::keys;
use tenon_sim::kinds::STATEFUL_SET;
use tenon_sim::{Fault, Simulation, Verb};

use crate::world::*;

const EBS: &str = "ebs.csi.aws.com";

fn cpu(amount: &str) -> Value {
    json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": amount}}}]})
}

/// In one zone, so that any volume can go to any node. Its nodes open 10 s after they join.
fn pool_of(types: &[&str]) -> Value {
    let one_of = |key: &str, values: &[&str]| json!({"key": key, "operator": "In", "values": values});
    pool(json!({"template": {"spec": {
        "requirements": [one_of(keys::INSTANCE_TYPE, types), one_of(keys::ZONE, &["us-east-1a"])],
        "startupTaints": [{"key": "ebs.csi.aws.com/agent-not-ready", "effect": "NoSchedule"}],
    }}}))
}

/// Tiny pods that all start at once, each with this many volumes of the class `ebs`.
fn stateful(name: &str, replicas: u32, volumes: u32) -> Value {
    let mut set = deployment(name, replicas, cpu("10m"));
    let claim = |index| json!({"metadata": {"name": format!("disk{index}")}, "spec": {"storageClassName": "ebs"}});
    set["kind"] = json!("StatefulSet");
    set["spec"]["podManagementPolicy"] = json!("Parallel");
    set["spec"]["volumeClaimTemplates"] = (0..volumes).map(claim).collect();
    set
}

fn world_of(types: &[&str], provisioner: &str, objects: impl IntoIterator<Item = Value>) -> World {
    let [mut class, _] = database(0);
    class["provisioner"] = json!(provisioner);
    let roomy = node_class(json!({"kubelet": {"maxPods": 110}}));
    World::with_config(config(), [roomy, pool_of(types), class].into_iter().chain(objects))
}

/// Every node's driver reports this count before the node opens.
fn run_with_limit(world: &mut World, duration: u64, driver: &str, count: u32) {
    for _ in 0..duration {
        world.run_for(seconds(1));
        for node in world.api().list(Kind::CSI_NODE) {
            let drivers = json!([{"name": driver, "allocatable": {"count": count}}]);
            patch(world.api(), &node.key, &json!({"spec": {"drivers": drivers}}));
        }
    }
}

fn launched_types(sim: &Simulation) -> Vec<String> {
    sim.instances().iter().map(|instance| instance.instance_type.to_string()).collect()
}

#[track_caller]
fn assert_told(world: &World, cause: &str) {
    let events = world.events("FailedScheduling");
    assert!(events.iter().any(|message| message.contains(cause)), "{events:?}");
}

#[test]
fn nothing_is_launched_for_a_pod_with_more_volumes_than_any_node_attaches() {
    for provisioner in [EBS, "kubernetes.io/aws-ebs"] {
        let mut world = world_of(&["m5.large"], provisioner, [stateful("db", 1, 28)]);
        world.run_for(seconds(1800));
        assert!(world.instances().is_empty(), "{}", world.history());
        assert_told(&world, "needs 28 volumes of ebs.csi.aws.com, and the highest volume limit of its nodes is 25");
    }
}

#[test]
fn a_type_with_a_higher_limit_is_chosen_and_no_object_mentions_slots() {
    let mut world = world_of(&["m5.large", "m7i.large"], EBS, [stateful("db", 1, 28)]);
    world.await_running(1);
    world.run_for(seconds(30));
    assert_eq!(launched_types(&world), ["m7i.large"]);
    assert!(world.only_node().is_initialized());
    for object in [Kind::NODE_CLAIM, Kind::NODE_POOL, Kind::NODE].into_iter().flat_map(|kind| world.api().list(kind)) {
        assert!(!object.json().contains(keys::VOLUME_SLOTS_PREFIX), "{}", object.json());
    }
}

#[test]
fn the_first_plan_has_slots_for_every_pod_and_consolidation_keeps_them() {
    let mut world = world_of(&["m5.large"], EBS, [stateful("db", 60, 1)]);
    world.run_for(seconds(10));
    assert_eq!(world.claims().len(), 3);
    world.await_running(60);
    world.run_for(seconds(600));
    assert_eq!((world.instances().len(), world.alive().len(), world.evictions()), (3, 3, 0), "{}", world.history());

    world.scale(STATEFUL_SET, "db", 45).unwrap();
    world.run_for(seconds(600));
    assert_eq!((world.instances().len(), world.alive().len(), world.running().len()), (3, 2, 45));
}

#[test]
fn a_new_leader_finds_the_slots_of_claims_that_are_not_launched_yet() {
    let mut world = world_of(&["m5.large"], EBS, [stateful("db", 60, 1)]);
    world.intercept(|call| (call.verb == Verb::CreateFleet).then_some(Fault::DelayReply(seconds(10))));
    world.until(10, "the claims", |world| world.claims().len() == 3);
    world.restart_leader();
    world.run_for(seconds(5));
    assert!(world.claims().iter().all(|claim| claim.provider_id.is_none()));
    world.await_running(60);
    assert_eq!(world.instances().len(), 3, "{}", world.history());
}

#[test]
fn a_starting_node_takes_later_pods_as_far_as_its_slots_go() {
    let mut world = world_of(&["m5.large"], EBS, [stateful("first", 2, 10)]);
    world.run_for(seconds(10));
    world.apply([stateful("second", 1, 5)]).unwrap();
    world.run_for(seconds(5));
    assert_eq!(world.claims().len(), 1);
    world.apply([stateful("third", 1, 2)]).unwrap();
    world.run_for(seconds(5));
    assert_eq!(world.claims().len(), 2);
}

#[test]
fn a_full_node_is_not_counted_on_and_an_attachment_holds_its_slot() {
    let mut world = world_of(&["m5.large"], EBS, [stateful("first", 1, 25)]);
    world.await_running(1);
    let source = json!({"persistentVolumeName": "left"});
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "left"},
        "spec": {"csi": {"driver": EBS, "volumeHandle": "vol-1"}},
    });
    let attachment = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "VolumeAttachment", "metadata": {"name": "left"},
        "spec": {"attacher": EBS, "nodeName": world.only_node().meta.name, "source": source},
    });
    world.apply([volume, attachment, stateful("second", 1, 1)]).unwrap();
    world.run_for(seconds(5));
    assert_eq!((world.claims().len(), world.running().len()), (2, 1));

    world.api().delete(&ObjectKey::global(Kind::VOLUME_ATTACHMENT, "left")).unwrap();
    world.run_for(seconds(5));
    assert_eq!((world.nodes().len(), world.running().len()), (1, 2));
}

#[test]
fn a_limit_lower_than_predicted_costs_one_node_even_after_that_node_has_gone() {
    for driver in [EBS, "block.example.com"] {
        let mut world = world_of(&["c5.large", "m5.large", "m5.xlarge"], driver, [stateful("db", 1, 12)]);
        run_with_limit(&mut world, 900, driver, 10);
        assert_eq!((world.instances().len(), world.alive().len()), (1, 0), "{}", world.history());
        assert_told(&world, &format!("12 volumes of {driver}, and the highest volume limit of its nodes is 10"));

        world.edit_pool(json!({"weight": 5}));
        world.await_running(1);
    }
}

#[test]
fn pods_that_a_lower_limit_leaves_over_get_nodes_at_once() {
    let mut world = world_of(&["m5.large"], EBS, [stateful("db", 25, 1)]);
    run_with_limit(&mut world, 40, EBS, 10);
    assert_eq!(world.claims().len(), 3, "{}", world.history());
    run_with_limit(&mut world, 120, EBS, 10);
    assert_eq!((world.instances().len(), world.running().len()), (3, 25), "{}", world.history());
}

#[test]
fn a_driver_with_no_limit_needs_no_slots() {
    let mut world = world_of(&["m5.large"], "efs.csi.aws.com", [stateful("db", 2, 40)]);
    world.await_running(2);
    assert_eq!(world.instances().len(), 1);
}

#[test]
fn nothing_is_launched_for_a_pod_whose_volume_is_being_deleted() {
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"name": "old", "finalizers": ["kubernetes.io/pv-protection"]},
        "spec": {"storageClassName": "ebs", "csi": {"driver": EBS, "volumeHandle": "vol-1"}},
    });
    let mut world = world_of(&["m5.large"], EBS, [volume, stateful("db", 1, 1)]);
    world.api().delete(&ObjectKey::global(Kind::VOLUME, "old")).unwrap();
    world.run_for(seconds(60));
    assert!(world.instances().is_empty());
    assert_told(&world, "is bound to a volume that is being deleted");
}

#[test]
fn a_daemon_with_no_pod_yet_gets_the_default_requests_of_its_own_namespace() {
    for (namespace, instance_type, daemon_cpu) in [("default", "m5.xlarge", 1000), ("other", "m5.large", 0)] {
        let range = json!({
            "apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "defaults", "namespace": namespace},
            "spec": {"limits": [{"type": "Container", "default": {"cpu": "500m"}}]},
        });
        let mut daemon = deployment("agent", 0, json!({"containers": [{"name": "a"}, {"name": "b"}]}));
        daemon["kind"] = json!("DaemonSet");
        let mut world = world_of(&["m5.large", "m5.xlarge"], EBS, [range, daemon, deployment("web", 1, cpu("1"))]);
        world.await_running(1);
        assert_eq!(launched_types(&world), [instance_type]);
        let agent = world.pods().into_iter().find(|pod| !pod.is_workload()).unwrap();
        assert_eq!((agent.needs.requests.cpu, agent.node.is_some()), (daemon_cpu, true));
    }
}
