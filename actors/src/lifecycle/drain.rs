//! The drain of a node whose claim is deleted. The instance is terminated only straight after a consistent list shows
//! nothing left to wait for, or at the user's own deadline.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tenon_model::{Node, Owner, Pod, Symbol, after, keys};
use tenon_planner::PodRef;
use tracing::{info, warn};

use super::agenda::{Ending, Progress};
use super::machine::Outcome;
use super::perform::StepError;
use super::{patches, termination};
use crate::command_record::CommandRecord;
use crate::eviction::{Eviction, as_judged, evict_all};
use crate::guard::guard;
use crate::ledger::{Case, VERDICT_LIFETIME};
use crate::ports::{ClusterError, Kind};
use crate::recorder::About;
use crate::services::Services;
use crate::waves::{Round, next_round};

/// How long kubelets get to confirm that the pods deleted at the deadline have stopped.
const PAST_DEADLINE: Duration = Duration::from_secs(10);
/// kube-scheduler gives up a binding that waits this long for a volume.
const LONGEST_BINDING: Duration = Duration::from_secs(600);

/// When the drain stops waiting for anything. `None` is never.
pub(super) fn deadline(case: &Case, now: Timestamp) -> Option<Timestamp> {
    let claim = case.claim.as_ref()?;
    let draining_since = case.node.as_deref().and_then(CommandRecord::of).and_then(|record| record.draining_since);
    let by_period = draining_since.or(claim.meta.deleted_at).zip(claim.termination_grace_period);
    let stated = claim.termination_deadline.or(by_period.map(|(since, period)| after(since, period)));
    stated.into_iter().chain(case.doom.filter(|doom| doom.at_once).map(|_| now)).min()
}

/// One round.
pub(super) async fn drain(
    services: &Services,
    case: &Case,
    provider_id: &Symbol,
    progress: &mut Progress,
) -> Result<Outcome, StepError> {
    let stale_at =
        if guard("last-look-expires") { after(services.clock.now(), VERDICT_LIFETIME) } else { Timestamp::MAX };
    let Some(node) = node_to_drain(services, case, provider_id).await? else {
        return termination::terminate(services, case, provider_id, progress, stale_at).await;
    };
    // Bound pods come last, so that a pod that moves from heading there to bound meanwhile is in one of the two lists.
    let is_expected = case.is_selected || !services.pods_heading_to(&node.meta.name).await?.is_empty();
    let mut pods = services.pods_on(&node.meta.name).await?;
    let (now, returned) =
        (services.clock.now(), CommandRecord::of(&node).map(|record| record.returned).unwrap_or_default());
    let volumes = volumes_to_await(case, &pods, now);
    pods.retain(|pod| (pod.is_protected(now) || !returned.contains(&pod.uid)) && guard("last-look"));
    let (round, deadline) = (next_round(&pods, &mut progress.last_wave, now), deadline(case, now));
    let volumes = if round.is_past_workloads && guard("await-volumes") { volumes } else { 0 };
    let left_at = case.claim.as_ref().map_or(&node.meta, |claim| &claim.meta).deleted_at.unwrap_or(now);
    let awaits_binding = is_expected && now < after(left_at, LONGEST_BINDING) && guard("await-binding");

    let overdue_since = deadline.filter(|time| *time <= now).map(|_| *progress.overdue_since.get_or_insert(now));
    let has_time = overdue_since.is_none_or(|since| now < after(since, PAST_DEADLINE));
    let awaits_volumes = volumes > 0 && overdue_since.is_none();
    let is_waiting = (awaits_volumes || awaits_binding || !round.remaining.is_empty()) && has_time;
    if !is_waiting || !(node.ready || termination::is_alive(services, case, provider_id).await?) {
        progress.left_volumes = volumes > 0;
        return termination::terminate(services, case, provider_id, progress, stale_at).await;
    }

    let about = About::object(Kind::NODE, &node.meta);
    progress.ending =
        Some(if round.remaining.is_empty() && awaits_volumes { Ending::Detaching } else { Ending::Draining });
    if awaits_volumes {
        services.recorder.normal(about.clone(), "AwaitingVolumeDetachment", "Waiting for its volumes to be detached");
    }
    if let Some(pod) = round.protected {
        let message = format!("The pod {} has the annotation {}", pod.path(), keys::DO_NOT_DISRUPT);
        services.recorder.warning(about.clone(), "FailedDraining", message);
    }
    if let Some(deadline) = deadline {
        let message = format!("Pods that remain will be deleted in time to stop by {deadline:.0}");
        let claim = case.claim.as_ref().map(|claim| About::object(Kind::NODE_CLAIM, &claim.meta));
        for about in claim.into_iter().chain([about]) {
            services.recorder.warning(about, "TerminationGracePeriodExpiring", &message);
        }
    }
    let spares_wave = awaits_volumes || patches::close(&node).is_some();
    let acted = remove_pods(services, &node, &round, spares_wave, deadline, stale_at).await;
    Ok(if acted { Outcome::Advanced } else { Outcome::Done })
}

/// A volume that a running pod still uses will not be detached, so it is not waited for.
fn volumes_to_await(case: &Case, pods: &[Pod], now: Timestamp) -> usize {
    let uses = |pod: &Pod, claim: &Symbol| {
        claim.split_once('/').is_some_and(|(namespace, name)| {
            pod.needs.namespace == namespace && pod.volume_claims.iter().any(|own| own == name)
        })
    };
    let is_in_use = |claim: &Symbol| {
        pods.iter().any(|pod| !pod.finished && (pod.deleted_at.is_none() || !pod.is_live(now)) && uses(pod, claim))
    };
    case.attached.iter().filter(|claim| !claim.as_ref().is_some_and(is_in_use)).count()
}

/// Evicts the wave that is in turn. A pod that must stop now to have its grace period by the deadline goes out of turn,
/// and is deleted if it cannot be evicted. Says whether any pod went.
async fn remove_pods(
    services: &Services,
    node: &Node,
    round: &Round<'_>,
    spares_wave: bool,
    deadline: Option<Timestamp>,
    stale_at: Timestamp,
) -> bool {
    let now = services.clock.now();
    let is_overdue = |pod: &Pod| {
        let stops_at = pod.deleted_at.unwrap_or(after(now, Duration::from_secs(pod.grace_seconds.into())));
        let is_late = |deadline| {
            stops_at >= deadline
                && (pod.deleted_at.is_none() || stops_at > after(deadline.max(now), Duration::from_secs(2)))
        };
        pod.owner != Owner::Node && deadline.is_some_and(is_late)
    };
    let is_in_turn = |pod: &Pod| !spares_wave && round.evict.iter().any(|due| due.uid == pod.uid);
    let is_evictable = |pod: &Pod| pod.deleted_at.is_none() && !pod.is_protected(now);
    let (to_evict, others): (Vec<&Pod>, Vec<&Pod>) =
        round.remaining.iter().partition(|pod| is_evictable(pod) && (is_in_turn(pod) || is_overdue(pod)));
    let outcomes = evict_all(services, &[node], to_evict.iter().copied(), stale_at).await;
    let failed = to_evict
        .into_iter()
        .zip(&outcomes)
        .filter(|(_, outcome)| matches!(outcome, Eviction::Refused | Eviction::Unknown));
    let to_delete = others.into_iter().chain(failed.map(|(pod, _)| pod)).filter(|pod| is_overdue(pod));
    let deleted = join_all(to_delete.filter_map(|pod| Some(delete(services, pod, deadline?)))).await;
    outcomes.contains(&Eviction::Done) || deleted.contains(&true)
}

async fn delete(services: &Services, pod: &Pod, deadline: Timestamp) -> bool {
    let time_left = u32::try_from(services.clock.until(deadline).as_secs()).unwrap_or(u32::MAX);
    // With no grace at all, the pod would vanish before its containers have stopped.
    let grace = time_left.min(pod.grace_seconds).max(1);
    let (key, judged) = as_judged(pod);
    match services.cluster.delete_pod(&key, &judged, grace).await {
        Ok(()) => {
            info!(pod = pod.path(), grace, "deleted a pod for its node's deadline");
            let message = format!("Deleted, because its node must be gone by {deadline:.0}");
            services.recorder.normal(About::pod(&PodRef::from(pod)), "Disrupted", message);
            pod.deleted_at.is_none()
        }
        Err(ClusterError::NotFound | ClusterError::Conflict) => false,
        Err(error) => {
            warn!(pod = pod.path(), %error, "cannot delete a pod");
            false
        }
    }
}

/// That the ledger has no Node for a claim is not proof that there is none.
async fn node_to_drain(services: &Services, case: &Case, provider_id: &Symbol) -> Result<Option<Node>, StepError> {
    if let Some(node) = &case.node {
        return Ok(Some(Node::clone(node)));
    }
    let found = match case.claim.as_ref().and_then(|claim| claim.node_name.as_ref()) {
        Some(name) => match services.get::<Node>(name).await {
            Err(ClusterError::NotFound) => None,
            found => Some(found?),
        },
        // Even a Node with the boot taint takes pods that tolerate it.
        None if guard("look-for-unseen-node") => services.unregistered_node(provider_id).await?,
        None => None,
    };
    match found {
        // The ledger has it now, and it is closed before the next round.
        Some(node) if node.provider_id.as_ref() == Some(provider_id) => Err(ClusterError::Conflict.into()),
        _ => Ok(None),
    }
}
