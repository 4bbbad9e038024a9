//! A claim's status, as it follows from the claim and its Node.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_model::condition_types::{
    CONSISTENT_STATE_FOUND, CONSOLIDATABLE, DISRUPTION_REASON, DRAINED, DRIFTED, INITIALIZED, INSTANCE_TERMINATING,
    LAUNCHED, REGISTERED, VOLUMES_DETACHED,
};
use tenon_model::{Claim, Conditions, Node, Resources, Truth, after, whole_seconds};

use super::agenda::{Ending, Progress};
use crate::command_record::CommandRecord;
use crate::ledger::Case;

/// A busy node must not cost a write for every pod.
const POD_EVENT_PRECISION: Duration = Duration::from_secs(10);
/// While the pool never consolidates, nothing counts from that time.
const IDLE_POD_EVENT_PRECISION: Duration = Duration::from_secs(60);

/// The reason and message for a Node that is not initialized yet.
pub(super) fn still_starting(claim: &Claim, node: &Node) -> Option<(&'static str, String)> {
    if !node.ready {
        return Some(("NodeNotReady", "the Node is not Ready".to_owned()));
    }
    if let Some(taint) = node.taints.iter().find(|taint| claim.startup_taints.iter().any(|own| own.same_slot(taint))) {
        return Some(("StartupTaintsExist", format!("the startup taint {taint} is still there")));
    }
    if let Some(taint) = node.taints.iter().find(|taint| taint.is_transient()) {
        return Some(("KnownEphemeralTaintsExist", format!("the taint {taint} is still there")));
    }
    let (resource, _) = claim.requests.iter().find(|(name, _)| node.allocatable.get(name) == 0)?;
    Some(("ResourceNotRegistered", format!("the Node has no {resource} yet")))
}

/// Launched, Registered, Initialized and Ready. None of them goes back once it is true.
pub(super) fn startup_conditions(claim: &Claim, node: Option<&Node>, now: Timestamp) -> Conditions {
    let (mut conditions, generation) = (claim.conditions.clone(), claim.meta.generation);
    let no_node = || ("NodeNotFound", "the Node has not registered".to_owned());
    let node = node.filter(|node| node.is_registered());
    let initializing = match node {
        Some(node) if node.is_initialized() => None,
        Some(node) => Some(still_starting(claim, node).unwrap_or(("NodeNotReady", "the Node is starting".to_owned()))),
        None => Some(no_node()),
    };
    if claim.provider_id.is_some() {
        for (kind, waiting) in
            [(LAUNCHED, None), (REGISTERED, node.is_none().then(no_node)), (INITIALIZED, initializing)]
        {
            match waiting.filter(|_| !conditions.is_true(kind)) {
                Some((reason, message)) => conditions.set(kind, Truth::Unknown, reason, &message, generation, now),
                None => conditions.set_true(kind, generation, now),
            }
        }
    } else if let Some(field) = &claim.unsupported_field {
        // Karpenter, should it come back, never launches a claim for which this is false.
        conditions.set(LAUNCHED, Truth::Unknown, "LaunchFailed", field, generation, now);
    }
    conditions.summarize(&[LAUNCHED, REGISTERED, INITIALIZED], generation, now);
    conditions
}

/// A resource that was asked for, and of which the Node has under 90% of what was predicted.
fn shortfall(claim: &Claim, node: &Node) -> Option<String> {
    claim.requests.iter().find_map(|(name, _)| {
        let (found, predicted) = (node.capacity.get(name), claim.capacity.get(name));
        let text = |amount| Resources::format_amount(name, amount);
        ((found as f64) < 0.9 * predicted as f64)
            .then(|| format!("the Node has {} of {name}, where {} was predicted", text(found), text(predicted)))
    })
}

/// The patch that is due, if any, and the times at which another may be.
pub(super) fn update(
    claim: &Claim,
    case: &Case,
    progress: &Progress,
    now: Timestamp,
) -> (Option<Value>, Vec<Timestamp>) {
    let (node, generation) = (case.node.as_deref(), claim.meta.generation);
    let mut conditions = startup_conditions(claim, node, now);
    // Together with `Initialized`, so that it costs no write of its own.
    match node
        .filter(|_| conditions.is_true(INITIALIZED) && !claim.meta.is_deleting())
        .map(|node| shortfall(claim, node))
    {
        Some(Some(message)) => {
            conditions.set(CONSISTENT_STATE_FOUND, Truth::False, "ConsistencyCheckFailed", &message, generation, now);
        }
        Some(None) => conditions.set_true(CONSISTENT_STATE_FOUND, generation, now),
        None => {}
    }
    match case.consolidatable_at {
        Some(time) if time <= now => conditions.set_true(CONSOLIDATABLE, generation, now),
        _ => conditions.remove(CONSOLIDATABLE),
    }
    match node.and_then(CommandRecord::of).map(|record| format!("{:?}", record.reason)) {
        Some(reason) => conditions.set(DISRUPTION_REASON, Truth::True, &reason, &reason, generation, now),
        None if claim.meta.is_deleting() => {}
        None => conditions.remove(DISRUPTION_REASON),
    }
    match &case.drift {
        _ if claim.meta.is_deleting() => {}
        Some(reason) => conditions.set(DRIFTED, Truth::True, reason, reason, generation, now),
        None => conditions.remove(DRIFTED),
    }
    let mut unfinished = |kind, status, reason, message| conditions.set(kind, status, reason, message, generation, now);
    let finished: &[&str] = match progress.ending {
        None => &[],
        Some(_) if claim.conditions.is_true(INSTANCE_TERMINATING) => &[],
        Some(Ending::Draining) => {
            unfinished(DRAINED, Truth::Unknown, "Draining", "pods remain");
            &[]
        }
        Some(Ending::Detaching) => {
            unfinished(VOLUMES_DETACHED, Truth::Unknown, "AwaitingVolumeDetachment", "volumes remain");
            &[DRAINED]
        }
        Some(_) if progress.left_volumes => {
            unfinished(VOLUMES_DETACHED, Truth::False, "TerminationGracePeriodElapsed", "volumes remained");
            &[DRAINED, INSTANCE_TERMINATING]
        }
        Some(_) => &[DRAINED, VOLUMES_DETACHED, INSTANCE_TERMINATING],
    };
    finished.iter().for_each(|kind| conditions.set_true(kind, generation, now));

    let node_name = node.filter(|node| node.is_registered()).map(|node| &node.meta.name).or(claim.node_name.as_ref());
    let last_pod_event = case.last_pod_event.map(whole_seconds);
    let precision = if case.consolidatable_at.is_some() { POD_EVENT_PRECISION } else { IDLE_POD_EVENT_PRECISION };
    let pod_event_due = (last_pod_event > claim.last_pod_event)
        .then(|| claim.last_pod_event.map_or(now, |stored| after(stored, precision)));
    let due = conditions != claim.conditions
        || node_name != claim.node_name.as_ref()
        || pod_event_due.is_some_and(|time| time <= now);
    let patch = due.then(
        || json!({ "status": { "conditions": conditions, "nodeName": node_name, "lastPodEventTime": last_pod_event } }),
    );
    (patch, case.consolidatable_at.into_iter().chain(pod_event_due).collect())
}
