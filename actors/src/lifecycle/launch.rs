//! One instance for one claim. The request is stored before it is sent, and only a definite answer discards it.

use serde_json::json;
use tenon_ec2::Attempt;
use tenon_model::condition_types::LAUNCHED;
use tenon_model::{Claim, Truth, keys};
use tracing::info;

use super::perform::{StepError, write_status};
use super::{patches, reporting, status};
use crate::decisions::Cause;
use crate::guard::guard;
use crate::launcher::{LaunchFailure, Launched, Launcher, OverlayScope};
use crate::ledger::Case;
use crate::metrics::CloudMethod;
use crate::ports::{Kind, Part};
use crate::recorder::About;
use crate::services::Services;

pub(super) async fn launch(
    services: &Services,
    launcher: &Launcher,
    claim: &Claim,
    case: &Case,
) -> Result<(), StepError> {
    let labels = case.pool_labels.clone().unwrap_or_else(|| claim.labels.clone());
    let scope = OverlayScope { overlays: case.overlays.clone(), memory: case.memory.clone(), labels };
    let (claim, attempt) = match claim.launch_record.as_ref().filter(|_| guard("replay-launch")) {
        Some(record) => (claim.clone(), read_record(record)?),
        None => match launcher.prepare(claim, &scope).await {
            Ok(attempt) => {
                let record = patches::launch_record(Some(&attempt.encode()));
                (services.patch(claim, Part::Main, record).await?, attempt)
            }
            Err(failure) => return report_failure(services, claim, failure).await,
        },
    };
    match services.metrics.time_cloud(CloudMethod::Create, launcher.launch(&claim, &attempt, &scope)).await {
        Ok(launched) => record_instance(services, &claim, launched).await,
        Err(failure @ LaunchFailure::Unknown { .. }) => report_failure(services, &claim, failure).await,
        Err(failure) => {
            let claim = services.patch(&claim, Part::Main, patches::launch_record(None)).await?;
            report_failure(services, &claim, failure).await
        }
    }
}

pub(super) fn read_record(record: &str) -> Result<Attempt, StepError> {
    Attempt::decode(record)
        .map_err(|error| StepError::Other(format!("the annotation {}: {error}", keys::LAUNCH_RECORD)))
}

/// The labels go first, so that a claim with a provider id always has them. If either write fails, the launch is
/// replayed and gives the same instance.
async fn record_instance(services: &Services, claim: &Claim, launched: Launched) -> Result<(), StepError> {
    let Launched { provider_id, image_id, labels, annotations, capacity, allocatable } = launched;
    let labels = claim.requirements.sole_values().merged(&claim.labels).merged(&labels);
    let claim = services.patch(claim, Part::Main, patches::describe(&labels, &annotations)).await?;
    let with_instance = Claim { provider_id: Some(provider_id.clone()), ..claim.clone() };
    let patch = json!({
        "status": {
            "providerID": provider_id,
            "imageID": image_id,
            "capacity": capacity,
            "allocatable": allocatable,
            "conditions": status::startup_conditions(&with_instance, None, services.clock.now()),
        },
    });
    write_status(services, &claim, patch).await?;
    let label = |key| labels.get(key).map(|value| value.as_str());
    info!(
        %provider_id,
        instance_type = label(keys::INSTANCE_TYPE),
        zone = label(keys::ZONE),
        capacity_type = label(keys::CAPACITY_TYPE),
        "launched an instance"
    );
    Ok(())
}

async fn report_failure(services: &Services, claim: &Claim, failure: LaunchFailure) -> Result<(), StepError> {
    let error = match failure {
        LaunchFailure::NoCapacity(_) => "InsufficientCapacityError",
        LaunchFailure::ClassNotReady(_) => "NodeClassNotReadyError",
        _ => "",
    };
    services.metrics.note_cloud_error(CloudMethod::Create, error);
    match failure {
        LaunchFailure::NoCapacity(message) => {
            let about = About::object(Kind::NODE_CLAIM, &claim.meta);
            services.recorder.warning(about, "InsufficientCapacityError", message.as_str());
            give_up(services, claim, Cause::NO_CAPACITY, &message).await
        }
        LaunchFailure::ClassNotReady(message) => give_up(services, claim, Cause::CLASS_NOT_READY, &message).await,
        LaunchFailure::Definite { reason, message } | LaunchFailure::Unknown { reason, message } => {
            let (now, mut failed) = (services.clock.now(), claim.clone());
            failed.conditions.set(LAUNCHED, Truth::Unknown, reason, &message, claim.meta.generation, now);
            let conditions = status::startup_conditions(&failed, None, now);
            if conditions != claim.conditions {
                write_status(services, claim, json!({ "status": { "conditions": conditions } })).await?;
            }
            Err(StepError::Other(format!("{reason}: {message}")))
        }
    }
}

/// Deleting the claim has its pods planned again, without what was short.
async fn give_up(services: &Services, claim: &Claim, cause: Cause, error: &str) -> Result<(), StepError> {
    info!(error, "cannot launch the claim");
    Ok(reporting::delete_claim(services, claim, cause).await?)
}
