//! One installation's life, with the simulated cloud and every mailbox at its smallest.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};
use tenon_actors::ActorName;

use crate::control_plane::ControlPlane;
use crate::release::{self, Replica, SYSTEM_NODE};
use crate::tools::{eventually, items, name};

const CONTROLLER: &str = "system:serviceaccount:kube-system:karpenter";
const LEASE: &str = "lease/karpenter-leader-election --namespace=kube-system";
const POOL_NODES: &str = "nodes --selector=karpenter.sh/nodepool";
const REPLICAS: usize = 3;

#[test]
#[ignore = "needs a control plane"]
fn pending_pods_get_nodes_and_empty_nodes_go() {
    let plane = ControlPlane::start();
    let smallest = ActorName::ALL.map(|actor| (actor.as_str().to_owned(), json!({"mailboxCapacity": 1})));
    let mut replica = release::install(&plane, &json!({"cloud": "simulated", "actors": Map::from_iter(smallest)}));

    the_api_server_refuses_invalid_resources(&plane);
    let foreign = add_foreign_pool(&plane);
    plane.apply(&class());
    plane.apply(&pool("default"));
    eventually("the pool to be ready", || holds(&plane.get("nodepool/default"), "Ready").then_some(()));

    pods_get_nodes(&plane);
    nodes_and_claims_look_like_karpenters(&plane);
    empty_nodes_go_unless_protected(&plane);

    assert_eq!(plane.get("nodepool/foreign"), foreign, "another provider's pool is left alone");
    mailboxes_show_in_the_metrics(&replica);
    a_signal_hands_the_lease_over(&plane, &mut replica);
    nothing_was_forbidden(&plane);
    let errors: Vec<_> = replica.log().into_iter().filter(|line| line["level"] == "ERROR").collect();
    assert_eq!(errors, [] as [Value; 0]);
}

fn class() -> Value {
    let by_tag = json!([{"tags": {"karpenter.sh/discovery": "demo"}}]);
    json!({
        "apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"},
        "spec": {
            "role": "node", "amiSelectorTerms": [{"alias": "al2023@latest"}],
            "subnetSelectorTerms": by_tag, "securityGroupSelectorTerms": by_tag,
        },
    })
}

fn pool(name: &str) -> Value {
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name},
        "spec": {
            "template": {
                "metadata": {"labels": {"team": "shop"}},
                "spec": {
                    "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
                    "requirements": [{"key": "kubernetes.io/arch", "operator": "In", "values": ["arm64"]}],
                },
            },
            "disruption": {"consolidateAfter": "0s", "budgets": [{"nodes": "100%"}]},
        },
    })
}

fn holds(object: &Value, condition: &str) -> bool {
    items(&object["status"]["conditions"]).iter().any(|it| it["type"] == condition && it["status"] == "True")
}

fn names(objects: &[Value]) -> BTreeSet<&str> {
    objects.iter().map(name).collect()
}

fn the_api_server_refuses_invalid_resources(plane: &ControlPlane) {
    let cases = [
        (pool("bad"), "/spec/template/spec/requirements/0/operator", json!("Near"), "operator"),
        (pool("bad"), "/spec/template/spec/requirements/0/values", json!([]), "requirements"),
        (pool("bad"), "/spec/disruption/budgets/0/nodes", json!("101%"), "nodes"),
        (pool("bad"), "/spec/disruption/consolidateAfter", json!("soon"), "consolidateAfter"),
        (class(), "/spec/role", Value::Null, "role"),
        (class(), "/spec/subnetSelectorTerms", json!([]), "subnetSelectorTerms"),
    ];
    for (mut object, path, value, field) in cases {
        *object.pointer_mut(path).unwrap() = value;
        let error = plane.try_apply(&object).unwrap_err();
        assert!(error.contains("is invalid") && error.contains(field), "{path}: {error}");
    }
}

/// It outranks the other pool, so it would get every node if it were taken for Tenon's.
fn add_foreign_pool(plane: &ControlPlane) -> Value {
    let mut foreign = pool("foreign");
    foreign["spec"]["weight"] = json!(100);
    foreign["spec"]["template"]["spec"]["nodeClassRef"] =
        json!({"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"});
    plane.apply(&foreign);
    plane.get("nodepool/foreign")
}

fn pods_get_nodes(plane: &ControlPlane) {
    let selector = json!({"matchLabels": {"app": "web"}});
    let apart = json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}]);
    plane.apply(&json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
        "spec": {"replicas": REPLICAS, "selector": selector, "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {
                "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}},
                "containers": [{"name": "web", "image": "web", "resources": {"requests": {"cpu": "1", "memory": "1Gi"}}}],
            },
        }},
    }));
    let running = || Some(plane.list("pods --field-selector=status.phase=Running")).filter(|it| it.len() == REPLICAS);
    let pods = eventually("the pods to run", running);
    let hosts: BTreeSet<_> = pods.iter().map(|pod| pod["spec"]["nodeName"].as_str().unwrap()).collect();
    assert_eq!(hosts, names(&plane.list(POOL_NODES)), "no node is spare");
    eventually("kube-scheduler to report each binding", || {
        let bindings = plane.list("events --field-selector=reason=Scheduled,reportingComponent=default-scheduler");
        (bindings.len() == REPLICAS).then_some(())
    });
}

fn owner(object: &Value) -> Value {
    let (api_version, kind, uid) = (&object["apiVersion"], &object["kind"], &object["metadata"]["uid"]);
    json!([{"apiVersion": api_version, "kind": kind, "name": name(object), "uid": uid, "blockOwnerDeletion": true}])
}

fn nodes_and_claims_look_like_karpenters(plane: &ControlPlane) {
    let all_ready = |claims: &Vec<Value>| claims.iter().all(|claim| holds(claim, "Ready"));
    let claims = eventually("the claims to be ready", || Some(plane.list("nodeclaims")).filter(all_ready));
    assert_eq!(claims.len(), REPLICAS);
    let pool = plane.get("nodepool/default");
    for claim in &claims {
        for condition in ["Launched", "Registered", "Initialized"] {
            assert!(holds(claim, condition), "{condition} in {claim}");
        }
        let node = plane.get(&format!("node/{}", claim["status"]["nodeName"].as_str().unwrap()));
        assert_eq!(node["spec"]["providerID"].as_str().unwrap(), claim["status"]["providerID"]);
        assert_eq!(node["spec"]["taints"], Value::Null);
        for (object, owned_by) in [(claim, &pool), (&node, claim)] {
            assert_eq!(object["metadata"]["ownerReferences"], owner(owned_by));
            assert_eq!(object["metadata"]["finalizers"], json!(["karpenter.sh/termination"]));
        }
        let labels = &node["metadata"]["labels"];
        for (key, value) in [
            ("karpenter.sh/nodepool", "default"),
            ("karpenter.k8s.aws/ec2nodeclass", "default"),
            ("karpenter.sh/registered", "true"),
            ("karpenter.sh/initialized", "true"),
            ("kubernetes.io/arch", "arm64"),
            ("team", "shop"),
        ] {
            assert_eq!(labels[key], value, "{key}");
        }
        for key in ["node.kubernetes.io/instance-type", "topology.kubernetes.io/zone", "karpenter.sh/capacity-type"] {
            assert_eq!(labels[key].as_str().unwrap(), claim["metadata"]["labels"][key], "{key}");
        }
    }
    let class = plane.get("ec2nodeclass/default");
    assert_eq!(class["metadata"]["finalizers"], json!(["karpenter.k8s.aws/termination"]));
    eventually("the pool to count its nodes", || {
        (plane.get("nodepool/default")["status"]["nodes"] == REPLICAS).then_some(())
    });
}

fn empty_nodes_go_unless_protected(plane: &ControlPlane) {
    let kept = name(&plane.list(POOL_NODES)[0]).to_owned();
    plane.kubectl(&format!("annotate node/{kept} karpenter.sh/do-not-disrupt=true"));
    plane.kubectl("scale deployment/web --replicas=0");
    let claims = eventually("the other nodes to go", || Some(plane.list("nodeclaims")).filter(|it| it.len() <= 1));
    let nodes = plane.list(POOL_NODES);
    assert_eq!(names(&nodes), [kept.as_str()].into());
    assert_eq!(nodes[0]["spec"]["taints"], Value::Null);
    assert_eq!(claims[0]["metadata"]["deletionTimestamp"], Value::Null);

    plane.kubectl(&format!("annotate node/{kept} karpenter.sh/do-not-disrupt-"));
    eventually("the last node to go", || plane.list("nodeclaims").is_empty().then_some(()));
    assert_eq!(names(&plane.list("nodes")), [SYSTEM_NODE].into());
}

fn mailboxes_show_in_the_metrics(replica: &Replica) {
    let metrics = replica.get("metrics", "/metrics").unwrap();
    let value = |series: &str, actor: &str| {
        let prefix = format!("tenon_mailbox_{series}{{actor=\"{actor}\"}} ");
        metrics.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap_or_else(|| panic!("no {prefix}"))
    };
    for actor in ActorName::ALL.map(ActorName::as_str) {
        assert_eq!(value("capacity", actor), "1", "{actor}");
        assert!(["0", "1"].contains(&value("depth", actor)), "{actor}");
    }
    assert_ne!(value("wait_seconds_count", "ledger"), "0");
}

fn a_signal_hands_the_lease_over(plane: &ControlPlane, replica: &mut Replica) {
    let is_held = || plane.get(LEASE)["spec"]["holderIdentity"].as_str().is_some_and(|holder| !holder.is_empty());
    assert!(is_held());
    assert!(replica.terminate().success());
    assert!(!is_held());
}

fn nothing_was_forbidden(plane: &ControlPlane) {
    let requests = plane.requests_of(CONTROLLER);
    assert!(requests.iter().any(|it| it["verb"] == "create" && it["objectRef"]["resource"] == "nodeclaims"));
    let forbidden = requests.iter().filter(|request| request["responseStatus"]["code"] == 403);
    let reasons: BTreeSet<_> = forbidden.map(|request| request["responseStatus"]["message"].to_string()).collect();
    assert_eq!(reasons, BTreeSet::new());
}
