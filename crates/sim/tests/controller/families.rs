//! A node of each AMI family, from its class to a running pod.

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::ports::Kind;
use tenon_model::{Node, keys};
use tenon_sim::{Fault, Verb};

use crate::world::*;

const TAINT: &str = "example.com/team=on:NoSchedule";

fn by_name(family: &str, user_data: &str) -> Value {
    json!({"amiFamily": family, "amiSelectorTerms": [{"name": "mine-x86_64"}], "userData": user_data})
}

fn by_alias(alias: &str, user_data: &str) -> Value {
    json!({"amiSelectorTerms": [{"alias": alias}], "userData": user_data})
}

/// One pod that wants `resources`, on one node of a pool with a label and a taint.
fn serve(class: Value, resources: Value) -> World {
    let taints = json!([{"key": "example.com/team", "value": "on", "effect": "NoSchedule"}]);
    let pool = pool(json!({"template": {"metadata": {"labels": {"tier": "010"}}, "spec": {"taints": taints}}}));
    let pod = json!({
        "nodeSelector": {"tier": "010"},
        "tolerations": [{"key": "example.com/team", "operator": "Exists"}],
        "containers": [{"name": "main", "image": "pause", "resources": {"requests": resources}}],
    });
    let world = World::serving([node_class(class), pool, deployment("web", 1, pod)], 1);
    assert_eq!(world.instances().len(), 1, "{}", world.history());
    assert!(world.only_node().labels.is_true(keys::INITIALIZED), "{}", world.history());
    world
}

fn taints(node: &Node) -> Vec<String> {
    node.taints.iter().map(ToString::to_string).collect()
}

/// The node is as the class's `kubelet` says, as large as was predicted, and does not drift.
fn node_as_predicted(mut class: Value, resources: Value) -> Node {
    class["kubelet"] = json!({
        "maxPods": 40,
        "systemReserved": {"cpu": "200m", "memory": "300Mi"},
        "evictionHard": {"nodefs.available": "25%"},
    });
    let mut world = serve(class, resources);
    world.run_for(seconds(60));
    let (node, claim) = (world.only_node(), world.claims().remove(0));
    assert_eq!((taints(&node), node.allocatable.pods, node.allocatable.cpu), (vec![TAINT.into()], 40, 1730));
    assert_eq!(node.allocatable.ephemeral_storage, claim.allocatable.ephemeral_storage);
    assert_eq!(node.capacity.memory - node.allocatable.memory, claim.capacity.memory - claim.allocatable.memory);
    let stored = world.api().list(Kind::NODE_CLAIM).remove(0);
    assert!(world.instances().len() == 1 && !stored.json().contains("Drifted"), "{}", world.history());
    node
}

fn some_cpu() -> Value {
    json!({"cpu": "500m"})
}

#[test]
fn al2023_joins_and_holds_a_pod_with_its_own_interface() {
    let class = by_alias("al2023@v20260801", "#!/bin/bash\r\necho hello\r\n");
    node_as_predicted(class, json!({"vpc.amazonaws.com/pod-eni": "1"}));
}

#[test]
fn al2023_keeps_the_pools_taints_beside_those_of_the_users_flag() {
    let config = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n\
        spec: {kubelet: {flags: ['--register-with-taints=a=b:PreferNoSchedule', --max-pods=77]}}";
    let node = serve(by_alias("al2023@latest", config), some_cpu()).only_node();
    assert_eq!((taints(&node), node.allocatable.pods), (vec!["a=b:PreferNoSchedule".into(), TAINT.into()], 77));
}

#[test]
fn al2_joins() {
    node_as_predicted(by_name("AL2", "#!/bin/bash\nyum install -y jq\n"), some_cpu());
}

#[test]
fn bottlerocket_joins_with_the_users_labels_too() {
    let class = by_alias("bottlerocket@v1.46.0", "settings.kubernetes.node-labels.own = 'yes'");
    assert_eq!(node_as_predicted(class, some_cpu()).labels.get("own").unwrap(), "yes");
}

#[test]
fn windows_joins_and_holds_a_pod_that_needs_an_address() {
    let class = by_alias("windows2022@latest", "<powershell>Write-Host hello</powershell>");
    let node = node_as_predicted(class, json!({"vpc.amazonaws.com/PrivateIPv4Address": "1"}));
    assert_eq!([keys::OS, keys::WINDOWS_BUILD].map(|key| node.labels.get(key).unwrap()), ["windows", "10.0.20348"]);
    assert_eq!(node.capacity.ephemeral_storage, 50 << 30);
}

#[test]
fn a_custom_node_gets_its_labels_and_taints_when_it_registers() {
    let own_script = "#!/bin/bash\n/etc/eks/bootstrap.sh production \\\n--kubelet-extra-args '--max-pods=33'\n";
    for (user_data, pods) in [(own_script, 33), ("#!/bin/sh\n/opt/join\n", 29), ("", 29)] {
        let world = serve(by_name("Custom", user_data), some_cpu());
        assert_eq!(world.instances()[0].template.as_ref().unwrap().user_data, user_data);
        assert_eq!((taints(&world.only_node()), world.only_node().allocatable.pods), (vec![TAINT.into()], pods));
    }
}

#[test]
fn a_field_that_nodes_ignore_is_named_and_the_class_stays_valid() {
    let mut class = by_alias("bottlerocket@latest", "");
    class["kubelet"] = json!({"podsPerCore": 2});
    let expected = (true, "spec.kubelet.podsPerCore has no effect on Bottlerocket".to_owned());
    assert_eq!(serve(class, some_cpu()).condition(NODE_CLASS, "ValidationSucceeded"), Some(expected));
}

#[test]
fn an_alias_that_the_clusters_version_lacks_launches_nothing_until_it_is_changed() {
    for (alias, limit) in [("al2@latest", "1.32 or earlier"), ("windows2025@latest", "1.35 or later")] {
        let mut world = World::small(config(), [node_class(by_alias(alias, "")), pool(json!({})), web(1)]);
        world.run_for(seconds(30));
        let (is_true, message) = world.condition(NODE_CLASS, "AMIsReady").unwrap();
        assert!(!is_true && message.contains(limit) && world.claims().is_empty(), "{message}");
        assert!(world.api().list(NODE_CLASS)[0].json().contains(r#""reason":"UnsupportedAlias""#));
        let (is_true, message) = world.condition(tenon_actors::ports::Kind::NODE_POOL, "NodeClassReady").unwrap();
        assert!(!is_true && message.contains(limit), "{message}");
        world.apply([node_class(by_alias("al2023@latest", ""))]).unwrap();
        world.await_running(1);
    }
}

#[test]
fn with_a_given_endpoint_only_al2023_needs_eks() {
    let config = Config { cluster_endpoint: Some("https://simulated.invalid".into()), ..config() };
    let mut other = node_class(by_alias("bottlerocket@latest", ""));
    other["metadata"]["name"] = json!("other");
    let uses = |class: &str| json!({"template": {"spec": {"nodeClassRef": {"name": class}}}});
    let mut world = World::small(config, [other, pool(uses("other")), web(1)]);
    world.intercept(|call| (call.verb == Verb::DescribeCluster).then_some(Fault::Deny));
    world.await_running(1);
    let (is_valid, message) = world.condition(NODE_CLASS, "ValidationSucceeded").unwrap();
    assert!(!is_valid && message.starts_with("cannot describe the cluster"), "{message}");

    world.intercept(|_| None);
    world.edit_pool(uses("default"));
    world.until(400, "a node of AL2023", |world| world.first_node().is_none() && world.running().len() == 1);
    assert_eq!(world.only_node().labels.get(keys::NODE_CLASS).unwrap(), "default");
}
