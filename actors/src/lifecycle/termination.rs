//! From a deleted claim to an instance that is gone.

use jiff::Timestamp;
use serde_json::json;
use tenon_ec2::wire::{InstanceState, provider_id};
use tenon_model::condition_types::LAUNCHED;
use tenon_model::{Claim, Symbol, after, keys};
use tracing::info;

use super::agenda::{Ending, Progress};
use super::launch::read_record;
use super::machine::Outcome;
use super::perform::{StepError, check_zone, describe, instance_of};
use crate::guard::guard;
use crate::launcher::Launcher;
use crate::ledger::Case;
use crate::metrics::{CloudMethod, karpenter, label};
use crate::ports::EC2_CONSISTENCY_HORIZON;
use crate::ports::Part;
use crate::services::Services;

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

/// Unless the list of its pods is too old by now.
pub(super) async fn terminate(
    services: &Services,
    case: &Case,
    provider_id: &Symbol,
    progress: &mut Progress,
    stale_at: Timestamp,
) -> Result<Outcome, StepError> {
    if let Some(labels) = case.claim.as_ref().map(|claim| &claim.labels).or(case.node.as_ref().map(|node| &node.labels))
    {
        check_zone(services, labels).await?;
    }
    if services.clock.now() >= stale_at {
        return Err(StepError::Other("the list of its pods is too old to terminate on".to_owned()));
    }
    let id = instance_of(provider_id)?;
    match services.metrics.cloud(CloudMethod::Delete, services.cloud.terminate_instance(id)).await {
        Ok(()) => progress.ending = Some(Ending::Terminating),
        Err(error) if error.code == "InvalidInstanceID.NotFound" && is_past_horizon(services, case) => {
            progress.ending = Some(Ending::Gone);
        }
        Err(error) => {
            let labels = case.claim.as_ref().map(|claim| &claim.labels).or(case.node.as_ref().map(|node| &node.labels));
            let place = [keys::ZONE, keys::ZONE_ID].map(|key| labels.map_or("", |labels| label(labels, key)));
            services.metrics.of(&karpenter::TERMINATION_FAILURES, place).inc();
            return Err(error.into());
        }
    }
    info!(instance = id, "terminated the instance");
    Ok(Outcome::Advanced)
}

fn is_past_horizon(services: &Services, case: &Case) -> bool {
    let launched =
        case.claim.as_ref().and_then(|claim| claim.conditions.true_since(LAUNCHED).or(claim.meta.deleted_at));
    let launched = launched.or(case.node.as_ref().map(|node| node.meta.created));
    !guard("not-found-proves-nothing")
        || launched.is_none_or(|time| services.clock.now() >= after(time, EC2_CONSISTENCY_HORIZON))
}

/// Pods on a dead instance would never finish terminating.
pub(super) async fn is_alive(services: &Services, case: &Case, provider_id: &Symbol) -> Result<bool, StepError> {
    let instance = describe(services, instance_of(provider_id)?).await?;
    Ok(instance.map_or(!is_past_horizon(services, case), |instance| instance.state == InstanceState::Alive))
}

/// EC2 has accepted the termination, so an instance that it no longer lists is gone.
pub(super) async fn check(services: &Services, provider_id: &Symbol, progress: &mut Progress) -> Result<(), StepError> {
    let instance = describe(services, instance_of(provider_id)?).await?;
    if instance.is_none_or(|instance| instance.state == InstanceState::Terminated) {
        progress.ending = Some(Ending::Gone);
    }
    Ok(())
}
