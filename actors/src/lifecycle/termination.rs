//! From a deleted claim to an instance that is gone.

use std::time::Duration;

use futures::StreamExt;
use serde_json::json;
use tenon_ec2::wire::{InstanceState, provider_id};
use tenon_model::condition_types::LAUNCHED;
use tenon_model::{Claim, Node, Pod, Symbol, after, keys};
use tenon_planner::PodRef;
use tracing::info;

use super::agenda::{Ending, Progress};
use super::drain::next_round;
use super::launch::read_record;
use super::machine::Outcome;
use super::perform::{StepError, describe, instance_of};
use crate::launcher::Launcher;
use crate::ledger::Case;
use crate::ports::{ClusterError, Kind, ObjectKey, Part, Preconditions};
use crate::recorder::About;
use crate::services::Services;

/// For this long after a launch, EC2 may deny knowing the instance.
const EC2_CONSISTENCY_HORIZON: Duration = Duration::from_secs(5 * 60);
const EVICTIONS_AT_ONCE: usize = 8;

/// The claim was deleted while a launch had no known outcome.
pub(super) async fn find_instance(
    services: &Services,
    launcher: &Launcher,
    claim: &Claim,
    progress: &mut Progress,
) -> Result<(), StepError> {
    let Some(record) = &claim.launch_record else { return Ok(()) };
    let now = services.clock.now();
    let Some(id) = launcher.find(&read_record(record)?).await? else {
        if now >= after(*progress.missing_since.get_or_insert(now), EC2_CONSISTENCY_HORIZON) {
            progress.ending = Some(Ending::Gone);
        }
        return Ok(());
    };
    // With the provider id stored, its Node is found and drained like any other.
    if let Some(instance) = describe(services, &id).await? {
        let patch = json!({ "status": { "providerID": provider_id(&instance.zone, &id) } });
        services.patch(claim, Part::Status, patch).await?;
    }
    Ok(())
}

/// One round. The instance is terminated only straight after a consistent list shows nothing left to wait for.
pub(super) async fn drain(
    services: &Services,
    case: &Case,
    provider_id: &Symbol,
    progress: &mut Progress,
) -> Result<Outcome, StepError> {
    let id = instance_of(provider_id)?;
    if let Some(node) = node_to_drain(services, case, provider_id).await? {
        let pods = services.pods_on(&node.meta.name).await?;
        let round = next_round(&pods, &mut progress.last_wave, services.clock.now());
        if round.remaining > 0 && (node.ready || is_alive(services, case, id).await?) {
            progress.ending = Some(Ending::Draining);
            if let Some(pod) = round.protected {
                let message = format!("The pod {} has the annotation {}", pod.path(), keys::DO_NOT_DISRUPT);
                services.recorder.warning(About::object(Kind::NODE, &node.meta), "FailedDraining", message);
            }
            let evictions = futures::stream::iter(round.evict).map(|pod| evict(services, &node, pod));
            let evicted: Vec<bool> = evictions.buffered(EVICTIONS_AT_ONCE).collect().await;
            return Ok(if evicted.contains(&true) { Outcome::Advanced } else { Outcome::Done });
        }
    }
    match services.cloud.terminate_instance(id).await {
        Ok(()) => progress.ending = Some(Ending::Terminating),
        Err(error) if error.code == "InvalidInstanceID.NotFound" && is_past_horizon(services, case) => {
            progress.ending = Some(Ending::Gone);
        }
        Err(error) => return Err(error.into()),
    }
    info!(instance = id, "terminated the instance");
    Ok(Outcome::Advanced)
}

/// That the ledger has no Node for a claim is not proof that there is none.
async fn node_to_drain(services: &Services, case: &Case, provider_id: &Symbol) -> Result<Option<Node>, StepError> {
    if let Some(node) = &case.node {
        return Ok(Some(Node::clone(node)));
    }
    let Some(name) = case.claim.as_ref().and_then(|claim| claim.node_name.as_ref()) else { return Ok(None) };
    match services.get::<Node>(name).await {
        // The ledger has it now, and it is closed before the next round.
        Ok(node) if node.provider_id.as_ref() == Some(provider_id) => Err(ClusterError::Conflict.into()),
        Ok(_) | Err(ClusterError::NotFound) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn is_past_horizon(services: &Services, case: &Case) -> bool {
    let launched =
        case.claim.as_ref().and_then(|claim| claim.conditions.true_since(LAUNCHED).or(claim.meta.deleted_at));
    let launched = launched.or(case.node.as_ref().map(|node| node.meta.created));
    launched.is_none_or(|time| services.clock.now() >= after(time, EC2_CONSISTENCY_HORIZON))
}

/// Pods on a dead instance would never finish terminating.
async fn is_alive(services: &Services, case: &Case, id: &str) -> Result<bool, StepError> {
    let instance = describe(services, id).await?;
    Ok(instance.map_or(!is_past_horizon(services, case), |instance| instance.state == InstanceState::Alive))
}

/// Evicts exactly the version that was judged: a pod that has been protected since is left alone.
async fn evict(services: &Services, node: &Node, pod: &Pod) -> bool {
    let key = ObjectKey::namespaced(Kind::POD, pod.needs.namespace.clone(), &*pod.name);
    match services.cluster.evict(&key, &Preconditions { uid: pod.uid.clone(), version: Some(pod.version) }).await {
        Ok(()) => {
            info!(pod = pod.path(), "evicted a pod");
            let message = format!("Evicted from {}, which is being removed", node.meta.name);
            services.recorder.normal(About::pod(&PodRef::from(pod)), "Evicted", message);
            true
        }
        Err(ClusterError::NotFound | ClusterError::Conflict) => false,
        Err(error) => {
            let message = format!("Cannot evict the pod {}: {error}", pod.path());
            services.recorder.warning(About::object(Kind::NODE, &node.meta), "FailedDraining", message);
            false
        }
    }
}

/// EC2 has accepted the termination, so an instance that it no longer lists is gone.
pub(super) async fn check(services: &Services, provider_id: &Symbol, progress: &mut Progress) -> Result<(), StepError> {
    let instance = describe(services, instance_of(provider_id)?).await?;
    if instance.is_none_or(|instance| instance.state == InstanceState::Terminated) {
        progress.ending = Some(Ending::Gone);
    }
    Ok(())
}
