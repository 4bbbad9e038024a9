//! Instances that EC2 reports as failing, or has scheduled work on. EC2 repeats both, so nothing need be stored.

use std::collections::BTreeMap;

use tenon_ec2::Ailment;
use tenon_ec2::wire::{InstanceStatus, instance_id};
use tracing::{debug, info, warn};

use super::announce_removal;
use crate::decisions::{self, Cause};
use crate::ledger::{Doom, Holding};
use crate::metrics::karpenter;
use crate::ports::CloudFailure;
use crate::services::Services;

/// The listing that an instance was found in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Check {
    Event,
    Instance,
    System,
}

pub(super) async fn read(services: &Services) -> Vec<(Check, InstanceStatus)> {
    let mut statuses = Vec::new();
    for (check, filter) in [Check::Instance, Check::System, Check::Event].into_iter().zip(Ailment::filters()) {
        match services.cloud.describe_instance_status(&[filter]).await {
            Ok(found) => statuses.extend(found.into_iter().map(|status| (check, status))),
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
pub(super) async fn retire(services: &Services, ailments: &BTreeMap<String, (Ailment, Check)>) {
    for Holding { host, claim, node } in services.ledger.inventory().await {
        let Some(claim) = claim else { continue };
        let id = claim.provider_id.as_deref().and_then(instance_id);
        const FAILED: &str = "The instance has failed a status check for two minutes";
        let (cause, category, message) = match id.and_then(|id| ailments.get(id)) {
            Some((Ailment::FailedCheck, Check::System)) => (Cause::SYSTEM_CHECK, "SystemStatus", FAILED),
            Some((Ailment::FailedCheck, _)) => (Cause::INSTANCE_CHECK, "InstanceStatus", FAILED),
            Some((Ailment::ScheduledEvent, _)) if !claim.meta.is_deleting() => {
                (Cause::SCHEDULED_EVENT, "EventStatus", "AWS has scheduled a change to the instance")
            }
            _ => continue,
        };
        // This also cuts short a drain that has begun, which a dead machine would never finish.
        let doom = Doom { cause, at_once: cause != Cause::SCHEDULED_EVENT };
        if services.ledger.condemn(host, claim.meta.uid.clone(), doom).await {
            services.metrics.of(&karpenter::UNHEALTHY_INSTANCES, [category]).inc();
            let decision = decisions::removal_id(&claim.meta.name);
            info!(decision, claim = %claim.meta.name, instance = id, %cause, "found an unhealthy instance");
            announce_removal(services, &claim, node.as_deref(), "InstanceUnhealthy", message);
        }
    }
}
