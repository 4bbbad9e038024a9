use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use tenon_model::{Condition, Namespace, Node, Taint, Truth, keys};

use super::json::{List, OrZero, ResourceList, Text};
use crate::meta::{LeanMeta, read_meta};

#[derive(Deserialize)]
struct NodeObject {
    metadata: OrZero<LeanMeta>,
    spec: OrZero<NodeSpec>,
    status: OrZero<NodeStatus>,
}

#[derive(Default, Deserialize)]
struct NodeSpec {
    /// Read strictly, because the list is written back whole.
    taints: List<Taint>,
    #[serde(rename = "providerID")]
    provider_id: Text,
    unschedulable: OrZero<bool>,
}

#[derive(Default, Deserialize)]
struct NodeStatus {
    capacity: ResourceList,
    allocatable: ResourceList,
    conditions: List<NodeCondition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeCondition {
    #[serde(rename = "type")]
    kind: Text,
    status: Text,
    reason: Text,
    last_transition_time: Option<Timestamp>,
}

impl NodeCondition {
    /// One with no time has had its status since `created`.
    fn read(&self, created: Timestamp) -> Condition {
        let status = match self.status.as_str() {
            "True" => Truth::True,
            "False" => Truth::False,
            _ => Truth::Unknown,
        };
        Condition {
            kind: self.kind.symbol(),
            status,
            reason: self.reason.symbol(),
            message: String::new(),
            observed_generation: 0,
            last_transition_time: self.last_transition_time.unwrap_or(created),
        }
    }
}

pub fn node(json: &str) -> serde_json::Result<Node> {
    let NodeObject { metadata, spec: OrZero(spec), status } = serde_json::from_str(json)?;
    let (meta, labels, annotations) = metadata.0.read();
    let stored = || labels.iter().map(|(key, value)| (key.as_str(), value));
    Ok(Node {
        conditions: status.conditions.iter().map(|condition| condition.read(meta.created)).collect::<Vec<_>>().into(),
        meta,
        // Pods' needs use stable names only. The stored labels come last, and so win.
        labels: stored().map(|(key, value)| (keys::stable_name(key), value)).chain(stored()).collect(),
        taints: spec.taints.0,
        provider_id: spec.provider_id.unless_empty(),
        ready: status.conditions.iter().any(|condition| condition.kind.is("Ready") && condition.status.is("True")),
        cordoned: *spec.unschedulable,
        capacity: status.capacity.resources(),
        allocatable: status.allocatable.resources(),
        do_not_disrupt: annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true"),
        command_record: annotations.get(keys::COMMAND_RECORD).cloned(),
    })
}

#[derive(Deserialize)]
struct NamespaceObject {
    metadata: OrZero<ObjectMeta>,
}

pub fn namespace(json: &str) -> serde_json::Result<Namespace> {
    let NamespaceObject { metadata } = serde_json::from_str(json)?;
    let stored = metadata.labels.iter().flatten().map(|(key, value)| (key.as_str(), value));
    let pause = metadata.annotations.as_ref().and_then(|annotations| annotations.get(keys::PAUSE));
    Ok(Namespace {
        meta: read_meta(&metadata),
        // The API server adds this label, so a namespace from a file lacks it.
        labels: stored.chain(metadata.name.iter().map(|name| ("kubernetes.io/metadata.name", name))).collect(),
        // Whoever writes "yes", or a reason, means to pause.
        pauses_disruption: pause.is_some_and(|value| !value.eq_ignore_ascii_case("false")),
    })
}
