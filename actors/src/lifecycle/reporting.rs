//! What the lifecycle tells operators of its steps: the decision that each belongs to, its metrics and its events.

use serde_json::Value;
use tenon_model::condition_types::{CONSISTENT_STATE_FOUND, INITIALIZED};
use tenon_model::{Claim, Meta, Node, Symbol, Truth, keys};
use tenon_planner::HostId;
use tracing::{Span, info, warn};

use super::agenda::Action;
use super::machine::Job;
use crate::command_record::{CommandRecord, Phase};
use crate::decisions::{self, Cause, Decision, name_of};
use crate::ledger::{ClaimOrder, Stake};
use crate::metrics::{karpenter, label, reason_label};
use crate::ports::{ClusterError, Kind};
use crate::recorder::About;
use crate::services::Services;

/// The upkeep of a node in service belongs to no decision.
pub(super) fn decision_span(Job { host, case, step, progress }: &mut Job) -> Span {
    let record = case.node.as_deref().and_then(CommandRecord::of);
    if let Some(record) = record.as_ref().filter(|record| record.phase == Phase::Committed) {
        progress.committed_by = Some(record.id.clone());
    }
    let is_leaving = matches!(step.action, Action::DeleteClaim(..))
        || case.claim.as_ref().map_or(case.node.is_some(), |claim| claim.meta.is_deleting());
    let command = match is_leaving {
        true => progress.committed_by.as_ref(),
        false => case.intent.as_ref().map(|intent| intent.command()).or(record.as_ref().map(|record| &record.id)),
    };
    match command {
        Some(id) => decisions::span(id),
        None if is_leaving => decisions::span(&decisions::removal_id(name_of(host))),
        None if case.claim.as_ref().is_some_and(|claim| claim.conditions.is_true(INITIALIZED)) => Span::none(),
        None => decisions::span(case.launched_for.as_deref().unwrap_or(&decisions::launch_id(name_of(host)))),
    }
}

pub(super) fn created(services: &Services, order: &ClaimOrder, claim: &Claim) {
    let (planned, reason) = (&order.planned, order.replaces.map_or("provisioned", reason_label));
    let is_relaxed = claim.annotations.is_true(keys::MIN_VALUES_RELAXED).to_string();
    services.metrics.of(&karpenter::CLAIMS_CREATED, [reason, &planned.pool, &is_relaxed]).inc();
    let Some(replaces) = order.replaces else {
        let wanted = match planned.pods.len() {
            0 => "its pool wants another node".to_owned(),
            1 => "1 pod needs a node".to_owned(),
            pods => format!("{pods} pods need a node"),
        };
        let decision = Decision {
            id: &decisions::launch_id(&order.name),
            action: "launch",
            reason,
            cause: format!("{wanted}, and the cheapest is {}", planned.instance_type),
            usd_per_hour: Some(planned.price.usd_per_hour()),
            pools: vec![&planned.pool],
            launches: vec![&order.name],
            ..Decision::default()
        };
        return decision.record(&services.metrics);
    };
    info!(cheapest = %planned.instance_type, "created a replacement");
    let about = About::object(Kind::NODE_CLAIM, &claim.meta);
    services.recorder.normal(about.clone(), "DisruptionLaunching", format!("Launching a replacement: {replaces:?}"));
    services.recorder.normal(about, "DisruptionWaitingReadiness", "No pod is evicted until this node is ready");
}

/// Every deletion of a claim goes through here.
pub(super) async fn delete_claim(services: &Services, claim: &Claim, cause: Cause) -> Result<(), ClusterError> {
    let stake = services.ledger.stake(vec![HostId::Claim(claim.meta.name.clone())]).await;
    services.delete(claim).await?;
    let [pool, capacity_type] = [keys::NODE_POOL, keys::CAPACITY_TYPE].map(|key| label(&claim.labels, key));
    if cause != Cause::NODE_DELETED {
        services.metrics.of(&karpenter::CLAIMS_DISRUPTED, [cause.reason, pool, capacity_type]).inc();
    }
    if let Some(condition) = cause.condition {
        let labels = [&snake_case(condition), pool, capacity_type, claim.image_id.as_deref().unwrap_or_default()];
        services.metrics.of(&karpenter::CLAIMS_REPAIRED, labels).inc();
    }
    if [Cause::LAUNCH_TIMEOUT, Cause::REGISTRATION_TIMEOUT].contains(&cause) {
        services.ledger.note_failed_start(claim.clone()).await;
    }
    match cause.is_of_command() {
        true => info!(%cause, "deleted the claim"),
        false => removed(services, cause, stake, Some(&claim.meta.name), claim.node_name.as_ref(), claim.pool()),
    }
    Ok(())
}

/// `cause` is given for a Node that has no claim, whose deletion is then the decision.
pub(super) async fn delete_node(services: &Services, node: &Node, cause: Option<Cause>) -> Result<(), ClusterError> {
    let Some(cause) = cause else { return services.delete(node).await };
    let stake = services.ledger.stake(vec![HostId::Node(node.meta.name.clone())]).await;
    services.delete(node).await?;
    removed(services, cause, stake, None, Some(&node.meta.name), node.labels.get(keys::NODE_POOL));
    Ok(())
}

/// Nobody asked Tenon, and yet it now drains the node and terminates the instance.
pub(super) async fn note_deletion_by_others(services: &Services, Job { host, case, progress, .. }: &mut Job) {
    let (claim, node) = (case.claim.as_deref(), case.node.as_deref());
    let (cause, labels) = match (claim, node) {
        _ if progress.is_removal_logged || progress.committed_by.is_some() => return,
        (Some(claim), _) if claim.meta.is_deleting() && claim.provider_id.is_some() => {
            (Cause::CLAIM_DELETED, &claim.labels)
        }
        (None, Some(node)) if node.meta.is_deleting() => (Cause::NODE_DELETED, &node.labels),
        _ => return,
    };
    progress.is_removal_logged = true;
    let stake = services.ledger.stake(vec![host.clone()]).await;
    let (claim, node) = (claim.map(|claim| &claim.meta.name), node.map(|node| &node.meta.name));
    removed(services, cause, stake, claim, node, labels.get(keys::NODE_POOL));
}

type Name<'a> = Option<&'a Symbol>;

fn removed(services: &Services, cause: Cause, stake: Stake, claim: Name, node: Name, pool: Name) {
    let [claims, nodes, pools] = [claim, node, pool].map(|name| Vec::from_iter(name.map(Symbol::as_str)));
    let decision = Decision {
        id: &decisions::removal_id(claim.or(node).map_or("", Symbol::as_str)),
        action: cause.action,
        reason: cause.reason,
        cause: cause.to_string(),
        usd_per_hour: stake.price.map(|price| 0.0 - price.usd_per_hour()),
        evictions: stake.pods,
        pools,
        nodes,
        claims,
        launches: Vec::new(),
    };
    decision.record(&services.metrics);
}

/// `KernelReady` becomes `kernel_ready`.
fn snake_case(name: &str) -> String {
    let words = name.chars().flat_map(|letter| letter.is_uppercase().then_some('_').into_iter().chain([letter]));
    words.collect::<String>().trim_start_matches('_').to_lowercase()
}

pub(super) fn wrote_node(services: &Services, claim: Option<&Claim>, old: &Node, new: &Node) {
    let was_open_early = new.is_registered() && !old.is_registered() && !old.has_taint(keys::UNREGISTERED_TAINT);
    if let Some(claim) = claim.filter(|_| was_open_early) {
        let message =
            format!("Its Node booted without the taint {}, so pods could bind early", keys::UNREGISTERED_TAINT);
        warn!(node = %new.meta.name, "the Node booted without its boot taint");
        services.recorder.warning(About::object(Kind::NODE_CLAIM, &claim.meta), "UnregisteredTaintMissing", message);
    }
}

/// The patch tells, because the reply to the write that ends an object still shows its finalizer.
pub(super) fn finalized(services: &Services, kind: Kind, old: &Meta, patch: &Value) {
    let kept = patch["metadata"]["finalizers"].as_array();
    if kept.is_some_and(|kept| kept.iter().all(|name| name != keys::TERMINATION_FINALIZER)) {
        let message = format!("Finalized {}", keys::TERMINATION_FINALIZER);
        services.recorder.normal(About::object(kind, old), "Finalized", message);
    }
}

/// Each condition that turns true or false is an event, but for a consistency check that passes.
pub(super) fn wrote_status(services: &Services, old: &Claim, new: &Claim) {
    for condition in new.conditions.iter() {
        let (kind, about) = (condition.kind.as_str(), About::object(Kind::NODE_CLAIM, &new.meta));
        match (kind, condition.status) {
            _ if old.conditions.get(kind).is_some_and(|before| before.status == condition.status) => {}
            (CONSISTENT_STATE_FOUND, Truth::False) => {
                services.recorder.warning(about, "FailedConsistencyCheck", &condition.message);
            }
            (CONSISTENT_STATE_FOUND, _) | (_, Truth::Unknown) => {}
            _ => services.recorder.transition(about, condition),
        }
    }
}
