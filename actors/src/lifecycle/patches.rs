//! Merge patches for Nodes and claims. They replace lists whole, so each is written to the version it was made from.

use serde_json::{Value, json};
use tenon_model::keys::{self, TERMINATION_FINALIZER};
use tenon_model::{Claim, Labels, Meta, Node, OwnerReference, Taint, Version};

use crate::command_record::CommandRecord;
use crate::ports::Kind;

pub(super) fn hold(meta: &Meta) -> Value {
    json!({ "metadata": { "finalizers": meta.finalizers_with(TERMINATION_FINALIZER) } })
}

pub(super) fn release(meta: &Meta) -> Value {
    json!({ "metadata": { "finalizers": meta.finalizers_without(TERMINATION_FINALIZER) } })
}

pub(super) fn launch_record(record: Option<&str>) -> Value {
    json!({ "metadata": { "annotations": { keys::LAUNCH_RECORD: record } } })
}

pub(super) fn describe(labels: &Labels, annotations: &Labels) -> Value {
    json!({ "metadata": { "labels": labels, "annotations": annotations } })
}

pub(super) fn tagged() -> Value {
    json!({ "metadata": { "annotations": { keys::TAGGED: "true", keys::CLUSTER_NAME_TAGGED: "true" } } })
}

fn taints_with<'a>(node: &'a Node, added: impl IntoIterator<Item = &'a Taint>) -> Vec<&'a Taint> {
    let mut taints: Vec<_> = node.taints.iter().collect();
    for taint in added {
        if !taints.iter().any(|present| present.same_slot(taint)) {
            taints.push(taint);
        }
    }
    taints
}

/// Gives the Node all that its claim has, and lifts the boot taint in the same write.
pub(super) fn register(claim: &Claim, node: &Node) -> Value {
    // A node that booted with its own taints may have shed its startup taints already.
    let sync_taints = !node.labels.is_true(keys::DO_NOT_SYNC_TAINTS);
    let mut taints = taints_with(node, claim.taints.iter().chain(&claim.startup_taints).filter(|_| sync_taints));
    taints.retain(|taint| taint.key != keys::UNREGISTERED_TAINT);
    let owner = OwnerReference {
        api_version: Kind::NODE_CLAIM.api_version().into(),
        kind: Kind::NODE_CLAIM.name.into(),
        name: claim.meta.name.clone(),
        uid: claim.meta.uid.clone(),
        controller: None,
        block_owner_deletion: Some(true),
    };
    let owners: Vec<_> = node.meta.owners.iter().filter(|other| other.uid != owner.uid).chain([&owner]).collect();
    json!({
        "metadata": {
            "labels": claim.labels.with(keys::REGISTERED, "true"),
            "annotations": claim.annotations,
            "finalizers": node.meta.finalizers_with(TERMINATION_FINALIZER),
            "ownerReferences": owners,
        },
        "spec": { "taints": taints },
    })
}

pub(super) fn initialize() -> Value {
    json!({ "metadata": { "labels": { keys::INITIALIZED: "true" } } })
}

/// The record and the taint are one write, so neither exists without the other.
pub(super) fn fence(node: &Node, record: &CommandRecord) -> Value {
    json!({
        "metadata": { "annotations": { keys::COMMAND_RECORD: record.encode() } },
        "spec": { "taints": taints_with(node, [&Taint::disrupted()]) },
    })
}

pub(super) fn unfence(node: &Node) -> Value {
    let taints: Vec<_> = node.taints.iter().filter(|taint| taint.key != keys::DISRUPTED_TAINT).collect();
    json!({ "metadata": { "annotations": { keys::COMMAND_RECORD: null } }, "spec": { "taints": taints } })
}

/// Any write to the Node since it was verified, an abort or a user's annotation, makes this one fail.
pub(super) fn commit(record: &CommandRecord, verified: Version) -> Value {
    json!({ "metadata": { "resourceVersion": verified, "annotations": { keys::COMMAND_RECORD: record.encode() } } })
}

/// Takes a node that is going out of scheduling and out of load balancers, unless it is out of both.
pub(super) fn close(node: &Node) -> Option<Value> {
    let taint = Taint::disrupted();
    let closed = node.taints.iter().any(|present| present.same_slot(&taint))
        && node.labels.contains(keys::EXCLUDE_FROM_LOAD_BALANCERS);
    (!closed).then(|| {
        json!({
            "metadata": { "labels": { keys::EXCLUDE_FROM_LOAD_BALANCERS: "karpenter" } },
            "spec": { "taints": taints_with(node, [&taint]) },
        })
    })
}
