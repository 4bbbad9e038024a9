//! The kinds that the simulated cluster serves, beside those that [`Kind`] names.

use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_api::EC2NodeClass;

use crate::json::text;

pub const NODE_CLASS: Kind = Kind::of_class::<EC2NodeClass>();
pub const DEPLOYMENT: Kind = Kind::DEPLOYMENT;
pub const REPLICA_SET: Kind = Kind::REPLICA_SET;
pub const STATEFUL_SET: Kind = Kind::STATEFUL_SET;
pub const JOB: Kind = Kind::v1("batch", "Job", "jobs");
pub const DISRUPTION_BUDGET: Kind = Kind::DISRUPTION_BUDGET;
pub const PRIORITY_CLASS: Kind = Kind::v1("scheduling.k8s.io", "PriorityClass", "priorityclasses");

const GLOBAL: &[Kind] = &[
    Kind::NODE,
    Kind::NAMESPACE,
    Kind::VOLUME,
    Kind::STORAGE_CLASS,
    Kind::VOLUME_ATTACHMENT,
    Kind::CSI_NODE,
    Kind::NODE_POOL,
    Kind::NODE_CLAIM,
    Kind::NODE_OVERLAY,
    NODE_CLASS,
    PRIORITY_CLASS,
];

const NAMESPACED: &[Kind] = &[
    Kind::POD,
    Kind::SERVICE,
    Kind::EVENT,
    Kind::VOLUME_CLAIM,
    Kind::LIMIT_RANGE,
    Kind::DAEMON_SET,
    Kind::LEASE,
    Kind::POD_TEMPLATE,
    Kind::CAPACITY_BUFFER,
    DEPLOYMENT,
    REPLICA_SET,
    STATEFUL_SET,
    JOB,
    DISRUPTION_BUDGET,
];

/// Where a manifest belongs, if its kind is served. With no namespace it goes to `default`.
pub fn key_of(object: &Value) -> Option<ObjectKey> {
    let metadata = &object["metadata"];
    let namespace = metadata["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or("default");
    locate(object, namespace, text(&metadata["name"]))
}

/// The key of anything that has an `apiVersion` and a `kind`, such as an owner reference.
pub(crate) fn locate(typed: &Value, namespace: &str, name: &str) -> Option<ObjectKey> {
    let is_it = |kind: &&Kind| typed["kind"] == kind.name && typed["apiVersion"] == kind.api_version();
    let global = GLOBAL.iter().find(is_it).map(|kind| ObjectKey::global(*kind, name));
    global.or_else(|| NAMESPACED.iter().find(is_it).map(|kind| ObjectKey::namespaced(*kind, namespace, name)))
}

/// Another object in the namespace of `key`.
pub(crate) fn beside(key: &ObjectKey, kind: Kind, name: &str) -> ObjectKey {
    ObjectKey { kind, namespace: key.namespace.clone(), name: name.into() }
}
