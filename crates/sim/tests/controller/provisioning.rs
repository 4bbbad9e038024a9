use std::num::NonZeroU32;

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_actors::{ActorName, Config};
use tenon_model::{CapacityType, keys};
use tenon_sim::{Fault, Machines, Shortage, Verb};

use crate::world::*;

#[test]
fn a_new_node_carries_karpenters_metadata() {
    let template = json!({"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}});
    let world = World::with_nodes(1, json!({"template": template}));
    let (node, claim, instance) = (world.only_node(), &world.claims()[0], &world.instances()[0]);
    assert!(node.is_registered() && node.is_initialized() && node.taints.is_empty());
    assert!(claim.labels.iter().all(|(key, value)| node.labels.get(key) == Some(value)));
    assert!(
        ["team", keys::NODE_POOL, keys::NODE_CLASS, keys::CAPACITY_TYPE].iter().all(|key| claim.labels.contains(key))
    );
    assert!(
        ["note", keys::POOL_HASH, keys::CLASS_HASH, keys::TAGGED].iter().all(|key| claim.annotations.contains(key))
    );
    assert!(
        node.meta.has_finalizer(keys::TERMINATION_FINALIZER) && claim.meta.has_finalizer(keys::TERMINATION_FINALIZER)
    );
    assert_eq!((&node.meta.owners[0].uid, claim.meta.owners[0].kind.as_str()), (&claim.meta.uid, "NodePool"));
    assert!(["Launched", "Registered", "Initialized", "Ready"].iter().all(|kind| claim.conditions.is_true(kind)));
    assert_eq!((claim.node_name.as_ref(), &claim.launch_record), (Some(&node.meta.name), &None));
    assert!(claim.last_pod_event.is_some());
    assert_eq!((&*instance.tags["Name"], &*instance.tags[keys::NODE_CLAIM]), (&*node.meta.name, &*claim.meta.name));
    assert_eq!(world.events("Nominated"), [format!("Pod should schedule on: nodeclaim/{}", claim.meta.name)]);
    let pool = tenon_api::read_pool(world.api().list(Kind::NODE_POOL)[0].json()).unwrap();
    assert_eq!((pool.reported_resources.get(keys::NODES), pool.reported_resources.cpu), (1, node.capacity.cpu));
}

#[test]
fn everything_works_with_every_mailbox_at_capacity_one() {
    let mailbox_capacities = ActorName::ALL.into_iter().map(|actor| (actor, NonZeroU32::MIN)).collect();
    let mut world = World::with_config(Config { mailbox_capacities, ..config() }, [pool(json!({})), web(20)]);
    world.await_running(20);
    world.scale_web(0);
    world.await_nothing_left();
    assert_eq!(world.instances().len(), 20);
    let replica = world.replica;
    let metrics = world.metrics(replica).unwrap();
    for actor in ActorName::ALL.map(ActorName::as_str) {
        assert!(metrics.contains(&format!("tenon_mailbox_capacity{{actor=\"{actor}\"}} 1\n")), "{metrics}");
        assert!(!metrics.contains(&format!("tenon_mailbox_wait_seconds_count{{actor=\"{actor}\"}} 0\n")), "{metrics}");
    }
}

#[test]
fn limits_count_claims_that_are_still_launching_even_after_a_crash() {
    let mut world = World::new([pool(json!({"limits": {"nodes": "3"}})), web(2)]);
    world.intercept(|call| (call.verb == Verb::CreateFleet).then_some(Fault::Delay(seconds(20))));
    world.until(30, "two claims", |world| world.claims().len() == 2);
    world.scale_web(10);
    let replica = world.replica;
    world.restart(replica);
    world.run_for(seconds(300));
    assert_eq!((world.instances().len(), world.running().len()), (3, 3));
    assert!(world.events("FailedScheduling").iter().any(|message| message.contains("limit")));
}

#[test]
fn with_no_pool_some_pods_of_each_workload_are_told_and_with_one_all_are() {
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    for (pools, told) in [(vec![], 102), (vec![pool(json!({"limits": {"cpu": "1m"}}))], 132)] {
        let workloads = [web(130), pod("zebra", json!({})), pod("database", volumes.clone())];
        let mut world = World::new(pools.into_iter().chain(workloads));
        world.run_for(seconds(60));
        assert_eq!(world.events("FailedScheduling").len(), told);
    }
}

#[test]
fn a_shortage_falls_back_to_on_demand_in_another_zone() {
    let mut world = World::new([pool(json!({})), web(1)]);
    let spot = Shortage { capacity_type: Some(CapacityType::Spot), ..Shortage::default() };
    world.set_shortages([spot, Shortage { zone: Some("us-east-1a".into()), ..Shortage::default() }]);
    world.until(60, "the pod to run", |world| world.running().len() == 1);
    let [instance] = world.instances().try_into().unwrap();
    assert!(instance.capacity_type == CapacityType::OnDemand && instance.zone != "us-east-1a");
    assert!(!world.events("InsufficientCapacityError").is_empty());
    assert_eq!(world.claims().len(), 1);
}

#[test]
fn a_pool_is_ready_only_while_its_class_is() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.set_missing(&["private"]);
    world.run_for(seconds(30));
    let (ready, message) = world.condition(Kind::NODE_POOL, "Ready").unwrap();
    assert!(!ready && message.contains("SubnetsReady"), "{message}");
    assert!(world.claims().is_empty());
    world.set_missing(&[]);
    world.await_running(1);
    world.api().delete(&ObjectKey::global(NODE_CLASS, "default")).unwrap();
    world.until(5, "the pool to follow its class", |world| !world.condition(Kind::NODE_POOL, "Ready").unwrap().0);
    world.scale_web(0);
    world.await_nothing_left();
    world.until(120, "the class to go", |world| world.api().list(NODE_CLASS).is_empty());
    assert!(world.launch_templates().is_empty() && world.instance_profiles().is_empty());
}

#[test]
fn a_field_that_is_not_honoured_is_named_and_nothing_is_launched() {
    let unknown_way = json!([{"key": keys::CAPACITY_TYPE, "operator": "In", "values": ["ondemand"]}]);
    for (object, field) in [
        (pool(json!({"future": 2})), "spec.future"),
        (pool(json!({"template": {"spec": {"requirements": unknown_way}}})), "spec.template.spec.requirements"),
        (node_class(json!({"future": 2})), "future"),
    ] {
        let mut world = World::new([pool(json!({})), object, web(1)]);
        world.run_for(seconds(30));
        let (ready, message) = world.condition(Kind::NODE_POOL, "Ready").unwrap();
        assert!(!ready && message.contains(field), "{field}: {message}");
        assert!(world.claims().is_empty(), "{field}");
    }
}

#[test]
fn another_providers_objects_are_left_alone_and_unreadable_ones_stop_nothing() {
    let class = json!({"group": "karpenter.azure.com", "kind": "AKSNodeClass", "name": "default"});
    let mut foreign_pool = pool(json!({"weight": 100, "template": {"spec": {"nodeClassRef": class}}}));
    foreign_pool["metadata"]["name"] = json!("foreign");
    let claim = |name, spec| json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": name}, "spec": spec});
    let foreign_node = json!({
        "apiVersion": "v1", "kind": "Node", "spec": {"providerID": "aws:///us-east-1a/i-1", "unschedulable": true},
        "metadata": {"name": "foreign", "finalizers": [keys::TERMINATION_FINALIZER], "labels": {keys::NODE_POOL: "foreign"}},
    });
    let mut world = World::new([
        foreign_pool,
        foreign_node,
        claim("foreign", json!({"nodeClassRef": class, "requirements": []})),
        claim("unreadable", json!({"nodeClassRef": 7})),
        pod("unreadable", json!({"containers": "none"})),
        pool(json!({})),
        web(1),
    ]);
    world.api().delete(&ObjectKey::global(Kind::NODE, "foreign")).unwrap();
    world.intercept(|call| {
        assert!(!["foreign", "unreadable"].contains(&call.name), "{call:?}");
        None
    });
    world.await_running(1);
    world.run_for(seconds(600));
    assert_eq!(
        world.instances().iter().map(|instance| &*instance.tags[keys::NODE_POOL]).collect::<Vec<_>>(),
        ["default"]
    );
}

#[test]
fn a_claim_made_by_hand_is_launched_and_kept() {
    let spec = &pool(json!({}))["spec"]["template"]["spec"];
    let mut world = World::new([
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": "mine"}, "spec": spec}),
    ]);
    world.run_for(seconds(600));
    assert!(world.only_node().is_initialized() && world.claims()[0].meta.has_finalizer(keys::TERMINATION_FINALIZER));
    world.api().delete(&ObjectKey::global(Kind::NODE_CLAIM, "mine")).unwrap();
    world.await_nothing_left();
}

#[test]
fn an_instance_that_never_joins_is_replaced_after_fifteen_minutes() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.set_machines(Machines { joins: false, ..Machines::default() });
    world.run_for(seconds(890));
    assert_eq!((world.instances().len(), world.alive().len()), (1, 1));
    world.set_machines(Machines::default());
    world.await_running(1);
    assert_eq!((world.instances().len(), world.alive().len()), (2, 1));
}

#[test]
fn a_pod_that_the_scheduler_keeps_refusing_costs_one_node_and_no_churn() {
    // The gate keeps the simulated scheduler off it, and Tenon sees only that it is unschedulable.
    let stuck = pod("stuck", json!({"schedulingGates": [{"name": "example.com/never"}]}));
    let mut world = World::new([pool(json!({"disruption": {"consolidateAfter": "0s"}})), stuck]);
    let refused = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
    world.api().patch(&pod_key("stuck"), Part::Status, &json!({"status": {"conditions": refused}})).unwrap();
    world.run_for(seconds(600));
    assert_eq!((world.instances().len(), world.running().len()), (1, 0));
    world.api().delete(&pod_key("stuck")).unwrap();
    world.await_nothing_left();
}

#[test]
fn a_node_under_a_startup_taint_is_waited_for() {
    let taints = json!([{"key": "example.com/agent", "effect": "NoSchedule"}]);
    let mut world = World::new([pool(json!({"template": {"spec": {"startupTaints": taints}}})), web(1)]);
    world.set_machines(Machines { agent_time: seconds(200), ..Machines::default() });
    world.run_for(seconds(120));
    assert_eq!(world.claims()[0].conditions.get("Initialized").unwrap().reason, "StartupTaintsExist");
    world.await_running(1);
    assert_eq!(world.instances().len(), 1);
}

#[test]
fn a_pod_gets_a_node_where_its_volume_is_and_none_while_it_has_no_volume() {
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let mut world = World::new([pool(json!({})), pod("database", volumes)]);
    world.run_for(seconds(30));
    assert!(world.claims().is_empty() && world.events("FailedScheduling")[0].contains("data does not exist"));
    let zone = json!({"key": "topology.ebs.csi.aws.com/zone", "operator": "In", "values": ["us-east-1c"]});
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"},
        "spec": {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [zone]}]}}},
    });
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "spec": {"volumeName": "disk"},
        "metadata": {"name": "data", "namespace": "default", "annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
    });
    world.apply([volume, claim]).unwrap();
    world.await_running(1);
    assert_eq!(world.instances().iter().map(|instance| &*instance.zone).collect::<Vec<_>>(), ["us-east-1c"]);
}

#[test]
fn an_isolated_vpc_launches_newer_families_on_demand() {
    for name in ["m8i.large", "c8i.large", "m8a.large"] {
        let config = tenon_actors::Config { isolated_vpc: true, ..config() };
        let mut world = World::with_config(config, [crate::small_world::on_demand_pool(), web(1)]);
        world.narrow_catalogue(&[name]);
        world.await_running(1);
    }
}
