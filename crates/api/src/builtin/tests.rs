use serde_json::{Value, json};
use tenon_model::{
    Effect, HostPort, Labels, Needs, Owner, Pod, Protection, Requirements, Resources, Symbol, Taint, Unsupported, keys,
};

use super::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

fn read(object: &Value) -> Pod {
    pod(&object.to_string()).unwrap()
}

fn needs(spec: &Value) -> Needs {
    let metadata = json!({"name": "web", "namespace": "shop", "labels": {"app": "web", "hash": "1"}});
    (*read(&json!({"metadata": metadata, "spec": spec})).needs).clone()
}

fn labels<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.into_iter().collect()
}

fn cpu(amount: &str) -> Value {
    json!({"resources": {"requests": {"cpu": amount}}})
}

fn sidecar(amount: &str) -> Value {
    json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": amount}}})
}

fn node_affinity(terms: &Value) -> Value {
    json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}})
}

fn one_of(key: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": "In", "values": values})
}

fn allows<const N: usize>(terms: &[Requirements], node: [(&str, &str); N]) -> bool {
    terms.is_empty() || terms.iter().any(|term| term.matches(&labels(node)))
}

#[test]
fn an_init_container_runs_beside_earlier_sidecars_only() {
    let millis = |init: Value| needs(&json!({"initContainers": init, "containers": [cpu("1"), cpu("1")]})).requests.cpu;
    assert_eq!(millis(json!([cpu("1")])), 2000);
    assert_eq!(millis(json!([cpu("3"), cpu("4")])), 4000);
    assert_eq!(millis(json!([sidecar("500m"), cpu("3")])), 3500);
    assert_eq!(millis(json!([cpu("3"), sidecar("500m")])), 3000);
    assert_eq!(millis(json!([cpu("1"), sidecar("500m")])), 2500);
}

#[test]
fn pod_level_requests_replace_the_sum_and_overhead_adds_to_it() {
    let container = json!({"resources": {"requests": {"cpu": 1, "memory": "1Ki", "example.com/fpga": 2}}});
    let spec = json!({"containers": [container], "resources": {"requests": {"cpu": 2.5}}, "overhead": {"cpu": "10m"}});
    let expected = [("cpu", 2510), ("memory", 1024), ("pods", 1), ("example.com/fpga", 2)];
    assert_eq!(needs(&spec).requests, Resources::from_iter(expected));

    let limited = needs(&json!({"containers": [cpu("1")], "resources": {"limits": {"cpu": "4", "memory": "1Ki"}}}));
    assert_eq!((limited.requests.cpu, limited.requests.memory), (1000, 1024));
}

#[test]
fn a_resized_container_holds_its_larger_size_unless_the_resize_is_infeasible() {
    let millis = |wanted: &str, conditions: Value| {
        let spec = json!({"containers": [{"name": "a", "resources": {"requests": {"cpu": wanted}}}]});
        let statuses = json!([{"name": "a", "resources": {"requests": {"cpu": "2"}}}]);
        read(&json!({"spec": spec, "status": {"containerStatuses": statuses, "conditions": conditions}}))
            .needs
            .requests
            .cpu
    };
    assert_eq!(millis("1", json!([])), 2000);
    assert_eq!(millis("3", json!([])), 3000);
    assert_eq!(millis("3", json!([{"type": "PodResizePending", "reason": "Infeasible"}])), 2000);
}

#[test]
fn the_node_selector_joins_every_affinity_term_under_stable_names() {
    let terms = json!([
        {"matchExpressions": [one_of("failure-domain.beta.kubernetes.io/zone", &["a"])]},
        {"matchExpressions": [{"key": "size", "operator": "Gt", "values": ["4"]}]},
    ]);
    let spec = json!({"nodeSelector": {"beta.kubernetes.io/arch": "arm64"}, "affinity": node_affinity(&terms)});
    let terms = needs(&spec).node_terms;
    assert!(allows(&terms, [(keys::ARCH, "arm64"), (keys::ZONE, "a")]));
    assert!(allows(&terms, [(keys::ARCH, "arm64"), ("size", "8")]));
    assert!(!allows(&terms, [(keys::ARCH, "arm64"), ("size", "4")]));
    assert!(!allows(&terms, [(keys::ZONE, "a"), ("size", "8")]));
    assert_eq!(needs(&json!({})).node_terms, []);
}

#[test]
fn an_empty_or_senseless_term_matches_no_node() {
    let senseless = |operator| json!([{"matchExpressions": [{"key": "a", "operator": operator, "values": ["x"]}]}]);
    for terms in [json!([]), json!([{}]), senseless("Gt"), senseless("Resembles")] {
        let read = needs(&json!({"affinity": node_affinity(&terms)})).node_terms;
        assert!(!allows(&read, [("a", "x"), (keys::HOSTNAME, "n")]) && !allows(&read, []), "{terms}");
    }
    let mixed = needs(&json!({"affinity": node_affinity(&json!([{}, {"matchExpressions": [one_of("a", &["x"])]}]))}));
    assert!(allows(&mixed.node_terms, [("a", "x")]) && !allows(&mixed.node_terms, []));
}

#[test]
fn tolerations_match_as_kubernetes_says_and_unknown_ones_never() {
    let taint = Taint { value: "ml".into(), ..Taint::new("team", Effect::NoSchedule) };
    for (toleration, expected) in [
        (json!({"operator": "Exists"}), true),
        (json!({"key": "team", "value": "ml"}), true),
        (json!({"key": "team", "operator": "Exists", "effect": "NoSchedule"}), true),
        (json!({"key": "team"}), false),
        (json!({"key": "team", "operator": "Exists", "effect": "NoExecute"}), false),
        (json!({"key": "team", "operator": "Gt", "value": "ml"}), false),
        (json!({"operator": "Exists", "effect": "NoAdmit"}), false),
    ] {
        assert_eq!(needs(&json!({"tolerations": [toleration]})).tolerates(&taint), expected, "{toleration}");
    }
}

#[test]
fn host_ports_come_from_containers_sidecars_and_the_host_network() {
    let ports = |host_network: bool| {
        let init = json!([{"ports": [{"hostPort": 1}]}, {"restartPolicy": "Always", "ports": [{"hostPort": 2}]}]);
        let main = json!([{"containerPort": 3}, {"hostPort": 4, "hostIP": "0.0.0.0"}]);
        let spec = json!({"hostNetwork": host_network, "initContainers": init, "containers": [{"ports": main}]});
        needs(&spec).host_ports.iter().map(|port| (port.port, port.address)).collect::<Vec<_>>()
    };
    assert_eq!(ports(false), [(2, None), (4, None)]);
    assert_eq!(ports(true), [(2, None), (3, None), (4, None)]);
    let bound = needs(&json!({"containers": [{"ports": [{"hostPort": 53, "hostIP": "10.0.0.1", "protocol": "UDP"}]}]}));
    assert_eq!(bound.host_ports, [HostPort { address: "10.0.0.1".parse().ok(), port: 53, protocol: "UDP".into() }]);
}

#[test]
fn only_binding_spread_constraints_are_kept_with_their_label_keys() {
    let spread = needs(&json!({"topologySpreadConstraints": [
        {"topologyKey": "a", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"},
        {"topologyKey": "b", "maxSkew": 2, "whenUnsatisfiable": "DoNotSchedule", "minDomains": 3,
         "labelSelector": {"matchLabels": {"app": "web"}}, "matchLabelKeys": ["hash", "absent"]},
        {"topologyKey": "c", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": {},
         "nodeAffinityPolicy": "Ignore", "nodeTaintsPolicy": "Honor"},
    ]}))
    .spread;
    let summary = spread.iter().map(|r| (r.max_skew, r.min_domains, r.honours_node_affinity, r.honours_taints));
    assert_eq!(summary.collect::<Vec<_>>(), [(2, 3, true, false), (1, 1, false, true)]);
    assert_eq!(spread[0].selector, Some(Requirements::exactly(&labels([("app", "web"), ("hash", "1")]))));
    assert_eq!(spread[1].selector, None);
}

#[test]
fn an_affinity_term_defaults_to_the_pods_own_namespace() {
    let read = needs(&json!({"affinity": {
        "podAffinity": {REQUIRED: [{"topologyKey": "a", "labelSelector": {}, "mismatchLabelKeys": ["hash"]}]},
        "podAntiAffinity": {REQUIRED: [
            {"topologyKey": "b", "namespaces": ["other"]},
            {"topologyKey": "c", "labelSelector": {}, "namespaceSelector": {}},
        ]},
    }}));
    let terms: Vec<_> = read.affinity.iter().chain(&read.anti_affinity).collect();
    let namespaces = terms.iter().map(|term| term.namespaces.iter().map(Symbol::as_str).collect::<Vec<_>>());
    assert_eq!(namespaces.collect::<Vec<_>>(), [vec!["shop"], vec!["other"], vec![]]);
    let selects =
        |index: usize, hash| terms[index].selector.as_ref().is_some_and(|s| s.matches(&labels([("hash", hash)])));
    assert_eq!([selects(0, "1"), selects(0, "2"), selects(1, "1"), selects(2, "1")], [false, true, false, true]);
    assert_eq!(terms[2].namespace_selector, Some(Requirements::default()));
}

#[test]
fn protection_is_true_or_a_positive_duration_from_the_start() {
    let protection = |value: &str, start: Option<&str>| {
        read(&json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: value}}, "status": {"startTime": start}}))
            .protection
    };
    let noon = Some("2026-01-01T12:00:00Z");
    assert_eq!(protection("true", noon), Protection::Always);
    assert_eq!(protection("1h30m", noon), Protection::Until("2026-01-01T13:30:00Z".parse().unwrap()));
    assert_eq!(protection("1h", None), Protection::Always);
    for value in ["", "false", "True", "0s", "0", "-1h", "1d", "5", "é", "99999999999999999999999h", "NaNh"] {
        assert_eq!(protection(value, noon), Protection::None, "{value}");
    }
}

#[test]
fn a_pods_identity_and_state_are_read() {
    let waiting = read(&json!({
        "metadata": {"name": "db-0", "namespace": "shop", "uid": "u", "resourceVersion": "7", "creationTimestamp": null,
                     "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"}]},
        "spec": {"priorityClassName": "system-cluster-critical", "tolerations": null, "volumes": [
            {"name": "a", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "b", "ephemeral": {"volumeClaimTemplate": {}}},
            {"name": "c", "emptyDir": {}}]},
        "status": {"phase": "Dreaming", "conditions": [{"type": "PodScheduled", "reason": "Unschedulable"}]},
    }));
    assert_eq!((waiting.path().as_str(), &*waiting.uid, waiting.version.0), ("shop/db-0", "u", 7));
    assert!(waiting.awaits_capacity() && waiting.critical && waiting.owner == Owner::StatefulSet);
    assert_eq!(*waiting.volume_claims, ["data", "db-0-b"]);

    let gated = json!({"status": {"conditions": [{"type": "PodScheduled", "reason": "SchedulingGated"}]}});
    assert!(!read(&gated).unschedulable);
    let done = read(&json!({"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}, "spec": {"nodeName": "n"},
                            "status": {"phase": "Failed", "nominatedNodeName": "m"}}));
    assert!(done.finished && done.deleted_at.is_some());
    assert_eq!((done.node, done.heading_to), (Some("n".into()), Some("m".into())));
}

#[test]
fn only_kubernetes_own_daemon_sets_and_nodes_make_a_pod_no_workload() {
    let owner = |api_version, kind| {
        read(&json!({"metadata": {"ownerReferences": [{"apiVersion": api_version, "kind": kind, "name": "x"}]}})).owner
    };
    assert_eq!(owner("apps/v1", "DaemonSet"), Owner::DaemonSet("x".into()));
    assert_eq!(owner("v1", "Node"), Owner::Node);
    assert_eq!(owner("example.com/v1", "DaemonSet"), Owner::Workload);
}

#[test]
fn match_fields_are_unsupported_except_where_they_tie_a_daemon_pod() {
    let tied = |node, kind| {
        let affinity = node_affinity(&json!([{"matchFields": [one_of("metadata.name", &[node])]}]));
        let owners = json!([{"apiVersion": "apps/v1", "kind": kind, "name": "x"}]);
        read(&json!({"metadata": {"ownerReferences": owners}, "spec": {"affinity": affinity}})).needs
    };
    assert_eq!(tied("a", "DaemonSet"), tied("b", "DaemonSet"));
    assert_eq!((tied("a", "DaemonSet").unsupported, tied("a", "DaemonSet").node_terms.len()), (None, 0));
    assert_eq!(tied("a", "ReplicaSet").unsupported, Some(Unsupported::MatchFields));
    assert_eq!(needs(&json!({"resourceClaims": [{"name": "gpu"}]})).unsupported, Some(Unsupported::ResourceClaims));
}

#[test]
fn a_bad_quantity_is_named() {
    let error = pod(&json!({"spec": {"containers": [cpu("lots")]}}).to_string()).unwrap_err();
    assert!(error.to_string().contains("\"lots\" is not a quantity"), "{error}");
}

#[test]
fn a_daemon_set_is_the_pod_that_its_controller_would_make() {
    let read = |spec: Value| {
        let template = json!({"metadata": {"labels": {"app": "agent"}}, "spec": spec});
        daemon_set(
            &json!({"metadata": {"name": "agent", "namespace": "ops"}, "spec": {"template": template}}).to_string(),
        )
        .unwrap()
    };
    let resources = json!({"requests": {"cpu": "0"}, "limits": {"cpu": "1", "memory": "1Ki"}});
    let agent = read(json!({"containers": [{"resources": resources}]}));
    assert_eq!((agent.name.as_str(), agent.needs.namespace.as_str()), ("agent", "ops"));
    assert_eq!(agent.labels, labels([("app", "agent")]));
    assert_eq!(agent.needs.requests, Resources::from_iter([("memory", 1024), ("pods", 1)]));

    let no_network = Taint::new("node.kubernetes.io/network-unavailable", Effect::NoSchedule);
    assert!(agent.needs.tolerates(&Taint::new("node.kubernetes.io/unschedulable", Effect::NoSchedule)));
    assert!(!agent.needs.tolerates(&no_network) && read(json!({"hostNetwork": true})).needs.tolerates(&no_network));

    let runs_on_new_nodes = |operator| {
        let terms = json!([{"matchFields": [{"key": "metadata.name", "operator": operator, "values": ["old"]}]}]);
        allows(&read(json!({"affinity": node_affinity(&terms)})).needs.node_terms, [(keys::HOSTNAME, "new")])
    };
    assert!(runs_on_new_nodes("NotIn") && !runs_on_new_nodes("In"));
}

#[test]
fn a_node_keeps_its_labels_and_gains_the_stable_names_that_it_lacks() {
    let stored = json!({"beta.kubernetes.io/arch": "arm64", "topology.ebs.csi.aws.com/zone": "b", keys::ZONE: "a"});
    let read = node(&json!({"metadata": {"labels": stored}}).to_string()).unwrap();
    let expected = [
        ("beta.kubernetes.io/arch", "arm64"),
        (keys::ARCH, "arm64"),
        ("topology.ebs.csi.aws.com/zone", "b"),
        (keys::ZONE, "a"),
    ];
    assert_eq!(read.labels, labels(expected));
}

#[test]
fn a_nodes_state_is_read() {
    let read = |protected: &str, ready: &str| {
        let object = json!({
            "metadata": {"name": "n", "annotations": {keys::DO_NOT_DISRUPT: protected, keys::COMMAND_RECORD: "v1"}},
            "spec": {"providerID": "aws:///a/i-1", "unschedulable": true, "taints": [{"key": "a", "effect": "NoExecute"}]},
            "status": {"capacity": {"cpu": "2"}, "allocatable": {"cpu": "1930m"},
                       "conditions": [{"type": "DiskPressure", "status": "True"}, {"type": "Ready", "status": ready}]},
        });
        node(&object.to_string()).unwrap()
    };
    let found = read("true", "True");
    assert!(found.meta.name == "n" && found.do_not_disrupt && found.ready && found.cordoned);
    assert_eq!((found.capacity.cpu, found.allocatable.cpu), (2000, 1930));
    assert_eq!(found.taints, [Taint::new("a", Effect::NoExecute)]);
    assert_eq!((found.provider_id.as_deref(), found.command_record.as_deref()), (Some("aws:///a/i-1"), Some("v1")));
    let other = read("1h", "Unknown");
    assert!(!other.do_not_disrupt && !other.ready);
}

#[test]
fn a_namespace_is_labelled_with_its_name() {
    let read = namespace(r#"{"metadata": {"name": "shop", "labels": {"team": "a"}}}"#).unwrap().labels;
    assert_eq!(read, labels([("kubernetes.io/metadata.name", "shop"), ("team", "a")]));
}

#[test]
fn a_volume_on_a_nodes_own_disk_is_not_tied_to_its_hostname() {
    let terms = |source: &str| {
        let expressions = json!([one_of(keys::HOSTNAME, &["old"]), one_of("topology.ebs.csi.aws.com/zone", &["a"])]);
        let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": expressions}]}});
        volume(&json!({"spec": {source: {}, "nodeAffinity": affinity}}).to_string()).unwrap().node_terms
    };
    for (source, movable) in [("local", true), ("hostPath", true), ("csi", false)] {
        assert_eq!(allows(&terms(source), [(keys::HOSTNAME, "new"), (keys::ZONE, "a")]), movable, "{source}");
        assert!(!allows(&terms(source), [(keys::HOSTNAME, "old"), (keys::ZONE, "b")]), "{source}");
    }
    assert_eq!(volume(r#"{"spec": {"nfs": {}}}"#).unwrap().node_terms, []);
}

#[test]
fn a_volume_claim_is_unusable_while_deleted_lost_or_being_bound() {
    let read = |object: Value| volume_claim(&object.to_string()).unwrap();
    let completed = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
    let bound = read(json!({"metadata": completed, "spec": {"volumeName": "pv", "storageClassName": "gp3"}}));
    assert_eq!(
        (bound.volume.as_deref(), bound.storage_class.as_deref(), bound.unusable),
        (Some("pv"), Some("gp3"), false)
    );

    let annotations =
        json!({"volume.kubernetes.io/selected-node": "n", "volume.beta.kubernetes.io/storage-class": "old"});
    let waiting = read(json!({"metadata": {"annotations": annotations}, "spec": {"storageClassName": "gp3"},
                              "status": {"phase": "Pending"}}));
    assert_eq!((waiting.selected_node.as_deref(), waiting.storage_class.as_deref()), (Some("n"), Some("old")));
    assert!(!waiting.unusable);

    assert!(read(json!({"metadata": {"deletionTimestamp": "2026-01-01T12:00:00Z"}})).unusable);
    assert!(read(json!({"status": {"phase": "Lost"}})).unusable);
    assert!(read(json!({"spec": {"volumeName": "pv"}, "status": {"phase": "Bound"}})).unusable);
}

#[test]
fn each_allowed_topology_of_a_storage_class_is_an_alternative() {
    let term = |zone| json!({"matchLabelExpressions": [{"key": "topology.ebs.csi.aws.com/zone", "values": [zone]}]});
    let object = json!({"volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": [term("a"), term("b")]});
    let class = storage_class(&object.to_string()).unwrap();
    assert!(class.waits_for_first_consumer);
    assert_eq!(["a", "b", "c"].map(|zone| allows(&class.node_terms, [(keys::ZONE, zone)])), [true, true, false]);
    assert_eq!(storage_class("{}").unwrap(), tenon_model::StorageClass::default());
}

#[test]
fn a_pod_is_dearer_to_evict_by_its_priority_and_its_deletion_cost() {
    for (cost, priority, expected) in
        [("", 0, 1.0), ("134217728", 0, 2.0), ("x", 1 << 25, 2.0), ("-2147483648", 0, -10.0), ("", 2_000_000_000, 10.0)]
    {
        let annotations = json!({"controller.kubernetes.io/pod-deletion-cost": cost});
        let object = json!({"metadata": {"annotations": annotations}, "spec": {"priority": priority}});
        assert_eq!(pod(&object.to_string()).unwrap().eviction_cost.value(), expected, "{object}");
    }
}

#[test]
fn any_value_but_false_pauses_disruption() {
    for (value, paused) in [("true", true), ("", true), ("release freeze", true), ("false", false), ("False", false)] {
        let object = json!({"metadata": {"annotations": {"tenon/pause-disruption": value}}});
        assert_eq!(namespace(&object.to_string()).unwrap().pauses_disruption, paused, "{value:?}");
    }
}

#[test]
fn an_eviction_that_a_budget_has_debited_counts_before_its_controller_sees_it() {
    let status = json!({"currentHealthy": 3, "expectedPods": 3, "disruptedPods": {"web-0": "2026-01-01T00:00:00Z"}});
    let read = pod_budget(&json!({"spec": {"selector": {}}, "status": status}).to_string()).unwrap();
    assert_eq!((read.allowed, read.healthy, read.expected), (0, 2, 3));
    assert!(read.selector.unwrap().is_empty());
}
