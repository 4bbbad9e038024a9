//! Instances that EC2 reports as failing, or has scheduled work on. EC2 repeats both, so nothing need be stored.

use std::collections::BTreeMap;

use tenon_ec2::Ailment;
use tenon_ec2::wire::{InstanceStatus, instance_id};
use tracing::{debug, info, warn};

use super::announce_removal;
use crate::ledger::{Doom, Holding};
use crate::ports::CloudFailure;
use crate::services::Services;

pub(super) async fn read(services: &Services) -> Vec<InstanceStatus> {
    let mut statuses = Vec::new();
    for filter in Ailment::filters() {
        match services.cloud.describe_instance_status(&[filter]).await {
            Ok(found) => statuses.extend(found),
            // Policies older than this feature lack the call.
            Err(error) if error.failure == CloudFailure::Refused => {
                debug!(%error, "skipping EC2's status checks");
                break;
            }
            Err(error) => warn!(%error, "cannot read EC2's status checks"),
        }
    }
    statuses
}

/// `ailments` are by instance id, and most may be other people's.
pub(super) async fn retire(services: &Services, ailments: &BTreeMap<String, Ailment>) {
    for Holding { host, claim, node } in services.ledger.inventory().await {
        let Some(claim) = claim else { continue };
        let id = claim.provider_id.as_deref().and_then(instance_id);
        let (doom, message) = match id.and_then(|id| ailments.get(id)) {
            // This also cuts short a drain that has begun, which a dead machine would never finish.
            Some(Ailment::FailedCheck) => (
                Doom { cause: "its instance fails a status check", at_once: true },
                "The instance has failed a status check for two minutes",
            ),
            Some(Ailment::ScheduledEvent) if !claim.meta.is_deleting() => (
                Doom { cause: "its instance has a scheduled event", at_once: false },
                "AWS has scheduled a change to the instance",
            ),
            _ => continue,
        };
        if services.ledger.condemn(host, claim.meta.uid.clone(), doom).await {
            info!(claim = %claim.meta.name, instance = id, cause = doom.cause, "found an unhealthy instance");
            announce_removal(services, &claim, node.as_deref(), "InstanceUnhealthy", message);
        }
    }
}
