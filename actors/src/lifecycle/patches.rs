//! Merge patches for Nodes and claims. They replace lists whole, so each is written to the version it was made from.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_model::keys::{self, TERMINATION_FINALIZER};
use tenon_model::{CapacityType, Claim, Labels, Meta, Node, OwnerReference, Symbol, Taint};

use crate::command_record::{CommandRecord, Phase};
use crate::guard::guard;
use crate::ledger::Intent;
use crate::ports::Kind;

const OWN_EXCLUSION: &str = "karpenter";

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

pub(super) fn annotate(annotations: &Labels) -> Value {
    json!({ "metadata": { "annotations": annotations } })
}

/// A new capacity type ends a reservation, whose labels go with it.
pub(super) fn relabel(labels: &Labels) -> Value {
    let mut patch = json!({ "metadata": { "labels": labels } });
    if labels.contains(keys::CAPACITY_TYPE) {
        for key in [keys::RESERVATION_ID, keys::RESERVATION_TYPE, keys::RESERVATION_INTERRUPTIBLE] {
            patch["metadata"]["labels"][key] = Value::Null;
        }
    }
    patch
}

/// Passes on to a registered Node what its claim has been [relabelled](relabel) with since.
pub(super) fn follow_labels(claim: &Claim, node: &Node) -> Option<Value> {
    let superseded = [(keys::CAPACITY_TYPE, CapacityType::Reserved.as_str()), (keys::PARTITION, "")];
    let is_behind = |key: &str| {
        let has_old =
            |(known, old): &(&str, &str)| *known == key && node.labels.get(key).is_some_and(|own| own == *old);
        superseded.iter().any(has_old) && claim.labels.get(key) != node.labels.get(key)
    };
    let due = claim.labels.filtered(is_behind);
    (node.is_registered() && !due.is_empty()).then(|| relabel(&due))
}

pub(super) fn termination_deadline(deadline: Timestamp) -> Value {
    json!({ "metadata": { "annotations": { keys::TERMINATION_DEADLINE: deadline } } })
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

/// The record and the taint are one write, so neither exists without the other. A drain also leaves load balancers.
pub(super) fn fence(node: &Node, record: &CommandRecord) -> Value {
    let mut patch = json!({
        "metadata": { "annotations": { keys::COMMAND_RECORD: record.encode(), keys::ABORTED_COMMAND: null } },
        "spec": { "taints": taints_with(node, [&Taint::disrupted()]) },
    });
    match record.phase {
        Phase::Fenced => rejoin_load_balancers(node, &mut patch),
        _ => leave_load_balancers(node, &mut patch),
    }
    patch
}

/// A label that someone else has set keeps its value, and so is not removed by an abort.
fn leave_load_balancers(node: &Node, patch: &mut Value) {
    if !node.labels.contains(keys::EXCLUDE_FROM_LOAD_BALANCERS) {
        patch["metadata"]["labels"][keys::EXCLUDE_FROM_LOAD_BALANCERS] = json!(OWN_EXCLUSION);
    }
}

fn rejoin_load_balancers(node: &Node, patch: &mut Value) {
    if node.labels.get(keys::EXCLUDE_FROM_LOAD_BALANCERS).is_some_and(|value| value == OWN_EXCLUSION) {
        patch["metadata"]["labels"][keys::EXCLUDE_FROM_LOAD_BALANCERS] = Value::Null;
    }
}

/// An abort changes even a Node that looks clear, so that a taint still on its way there fails.
pub(super) fn unfence(node: &Node, aborted: Option<&Symbol>) -> Value {
    let taints: Vec<_> = node.taints.iter().filter(|taint| taint.key != keys::DISRUPTED_TAINT).collect();
    let aborted = aborted.filter(|_| node.command_record.is_none() && guard("abort-always-writes"));
    let mut patch = json!({
        "metadata": { "annotations": { keys::COMMAND_RECORD: null, keys::ABORTED_COMMAND: aborted } },
        "spec": { "taints": taints },
    });
    rejoin_load_balancers(node, &mut patch);
    patch
}

/// The last write of a command. A commit names the version that was verified, so that any write since, an abort or a
/// user's annotation, makes it fail.
pub fn conclusion(node: &Node, intent: &Intent) -> Value {
    let Intent::Commit { record, version, .. } = intent else { return unfence(node, Some(intent.command())) };
    let verified = guard("commit-at-verified-version").then_some(version);
    json!({ "metadata": { "resourceVersion": verified, "annotations": { keys::COMMAND_RECORD: record.encode() } } })
}

/// Takes a node that is going out of scheduling and out of load balancers, unless it is out of both.
pub(super) fn close(node: &Node) -> Option<Value> {
    let taint = Taint::disrupted();
    let closed = node.taints.iter().any(|present| present.same_slot(&taint))
        && node.labels.contains(keys::EXCLUDE_FROM_LOAD_BALANCERS);
    (!closed).then(|| {
        let mut patch = json!({ "spec": { "taints": taints_with(node, [&taint]) } });
        leave_load_balancers(node, &mut patch);
        patch
    })
}
