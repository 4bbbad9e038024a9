//! Pods and what goes with them. They have the fields that the controller keeps, and few of those that it skips.

use serde_json::{Value, json};
use tenon_model::keys;

use super::objects::{Template, metadata};

const NAME: &str = "app.kubernetes.io/name";
const STATEFUL_POD: &str = "$workload$-$replica$";
const VOLUME_CLAIM: &str = "data-$workload$-$replica$";

pub struct Stateful {
    pub pod: Template,
    pub claim: Template,
    pub volume: Template,
    pub attachment: Template,
}

pub struct Daemon {
    pub set: Template,
    pub pod: Template,
}

fn with(mut object: Value, more: Value) -> Value {
    json_patch::merge(&mut object, &more);
    object
}

fn running(name: &str, namespace: &str, (owner_kind, owner): (&str, &str), requests: Value) -> Value {
    let tolerates = |key| json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let owners = json!({"ownerReferences": [{"apiVersion": "apps/v1", "kind": owner_kind, "name": owner}]});
    json!({
        "metadata": with(metadata(name, Some(namespace)), owners),
        "spec": {
            "nodeName": "$node$",
            "nodeSelector": {keys::OS: "linux"},
            "containers": [{"name": "main", "resources": {"requests": requests}}],
            "tolerations": (["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].map(tolerates)),
        },
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

fn workload_pod(name: &str, owner: (&str, &str), labels: Value) -> Value {
    let usual = json!({
        NAME: "$workload$",
        "app.kubernetes.io/instance": "$workload$-production",
        "app.kubernetes.io/version": "1.$hash$",
        "app.kubernetes.io/managed-by": "Helm",
        "team": "$namespace$",
    });
    let pod = running(name, "$namespace$", owner, json!({"cpu": "$cpu$", "memory": "$memory$"}));
    with(pod, json!({"metadata": {"labels": with(usual, labels)}}))
}

fn own_pods() -> Value {
    json!({"matchLabels": {NAME: "$workload$"}})
}

pub fn replicas() -> [Template; 3] {
    let spread = json!({"topologySpreadConstraints": [
        {"topologyKey": keys::ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": own_pods()},
    ]});
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
        {"topologyKey": keys::HOSTNAME, "labelSelector": own_pods()},
    ]}}});
    let labels = json!({"pod-template-hash": "$hash$"});
    let pod = workload_pod("$workload$-$hash$-$suffix$", ("ReplicaSet", "$workload$-$hash$"), labels);
    [json!({}), spread, apart].map(|rules| with(pod.clone(), json!({"spec": rules})).into())
}

pub fn stateful() -> Stateful {
    let labels = json!({
        "controller-revision-hash": "$workload$-$hash$",
        "statefulset.kubernetes.io/pod-name": STATEFUL_POD,
        "apps.kubernetes.io/pod-index": "$replica$",
    });
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": VOLUME_CLAIM}}]);
    let pod = workload_pod(STATEFUL_POD, ("StatefulSet", "$workload$"), labels);
    let annotations = json!({"volume.kubernetes.io/selected-node": "$node$", "pv.kubernetes.io/bind-completed": "yes"});
    let claim = json!({
        "metadata": with(metadata(VOLUME_CLAIM, Some("$namespace$")), json!({"annotations": annotations})),
        "spec": {"volumeName": "$volume$", "storageClassName": "gp3"},
        "status": {"phase": "Bound"},
    });
    let in_zone = json!({"matchExpressions": [{"key": keys::ZONE, "operator": "In", "values": ["$zone$"]}]});
    let volume = json!({
        "metadata": metadata("$volume$", None),
        "spec": {
            "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-$hash$$suffix$"},
            "claimRef": {"namespace": "$namespace$", "name": VOLUME_CLAIM},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        },
    });
    let attachment = json!({
        "metadata": metadata("csi-$uid$$hash$$instance$", None),
        "spec": {"attacher": "ebs.csi.aws.com", "nodeName": "$node$", "source": {"persistentVolumeName": "$volume$"}},
    });
    Stateful {
        pod: with(pod, json!({"spec": {"volumes": volumes}})).into(),
        claim: claim.into(),
        volume: volume.into(),
        attachment: attachment.into(),
    }
}

pub fn daemon(index: usize) -> Daemon {
    let name = format!("agent-{index}");
    let requests = json!({"cpu": "50m", "memory": "100Mi"});
    let pod = running(&format!("{name}-$suffix$"), "kube-system", ("DaemonSet", &name), requests);
    let labels = json!({NAME: name, "controller-revision-hash": "6c9f7d8b54", "pod-template-generation": "1"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": pod["spec"]["containers"]}});
    let on_its_node = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [
        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["$node$"]}]},
    ]}}});
    Daemon {
        set: json!({"metadata": metadata(&name, Some("kube-system")), "spec": {"template": template}}).into(),
        pod: with(pod, json!({"metadata": {"labels": labels}, "spec": {"affinity": on_its_node}})).into(),
    }
}

pub fn budget() -> Template {
    let status = json!({"disruptionsAllowed": 4, "currentHealthy": 40, "expectedPods": 40});
    let metadata = metadata("$workload$", Some("$namespace$"));
    json!({"metadata": metadata, "spec": {"selector": own_pods()}, "status": status}).into()
}
