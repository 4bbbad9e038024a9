//! What is known of each thing that a class needs, and how that becomes a status.

use jiff::Timestamp;
use tenon_api::ec2 as api;
use tenon_ec2::wire::{Reservation, ReservationKind, SecurityGroup, Subnet};
use tenon_ec2::{Ami, Invalid};
use tenon_model::condition_types::VALIDATION_SUCCEEDED;
use tenon_model::{Conditions, Truth, whole_seconds};

use super::lookup::Lookup;
use crate::ports::CloudFailure;

pub(super) const SUBNETS_READY: &str = "SubnetsReady";
pub(super) const SECURITY_GROUPS_READY: &str = "SecurityGroupsReady";
pub(super) const AMIS_READY: &str = "AMIsReady";
pub(super) const INSTANCE_PROFILE_READY: &str = "InstanceProfileReady";
pub(super) const PLACEMENT_GROUP_READY: &str = "PlacementGroupReady";
pub(super) const CAPACITY_RESERVATIONS_READY: &str = "CapacityReservationsReady";

const DEPENDENCIES: [&str; 7] = [
    VALIDATION_SUCCEEDED,
    SUBNETS_READY,
    SECURITY_GROUPS_READY,
    AMIS_READY,
    INSTANCE_PROFILE_READY,
    PLACEMENT_GROUP_READY,
    CAPACITY_RESERVATIONS_READY,
];

#[derive(Clone, Debug)]
pub(super) enum Verdict {
    /// The note says why the answer could not be refreshed, if it could not.
    Good {
        note: String,
    },
    /// There has been no answer, for a cause that should pass.
    Unreachable {
        reason: &'static str,
        message: String,
    },
    Waiting,
    Bad {
        reason: &'static str,
        message: String,
    },
}

impl From<Invalid> for Verdict {
    fn from(Invalid { reason, message }: Invalid) -> Self {
        Self::Bad { reason, message }
    }
}

impl Verdict {
    pub const GOOD: Self = Self::Good { note: String::new() };

    /// `activity` completes "cannot …". `flaw` says what is wrong with an answer, if anything.
    pub fn of<T>(
        lookup: &Lookup<T>,
        (reason, activity): (&'static str, &str),
        flaw: impl FnOnce(&T) -> Option<Invalid>,
    ) -> Self {
        let message = lookup.error.as_ref().map(|error| format!("cannot {activity}: {error}")).unwrap_or_default();
        match (&lookup.value, &lookup.error) {
            (Some(value), _) => flaw(value).map_or(Self::Good { note: message }, Self::from),
            (None, Some(error)) if error.failure == CloudFailure::Refused => Self::Bad { reason, message },
            (None, Some(_)) => Self::Unreachable { reason, message },
            (None, None) => Self::Waiting,
        }
    }

    /// Of several that are as bad, the first.
    pub fn worst(verdicts: impl Iterator<Item = Self>) -> Option<Self> {
        verdicts.min_by_key(|verdict| match verdict {
            Self::Bad { .. } => 0,
            Self::Waiting => 1,
            Self::Unreachable { .. } => 2,
            Self::Good { .. } => 3,
        })
    }

    /// What this verdict means for validation, which needs all the others.
    pub fn as_dependency(&self) -> Self {
        let (reason, message) = ("DependenciesNotReady", "another condition is not true".into());
        match self {
            Self::Good { .. } => Self::GOOD,
            Self::Unreachable { .. } => Self::Unreachable { reason, message },
            Self::Waiting => Self::Waiting,
            Self::Bad { .. } => Self::Bad { reason, message },
        }
    }
}

/// Nothing is looked up for an invalid class.
pub(super) fn only_validation(verdict: Verdict) -> Vec<(&'static str, Verdict)> {
    let of = |kind| (kind, if kind == VALIDATION_SUCCEEDED { verdict.clone() } else { Verdict::Waiting });
    DEPENDENCIES.map(of).into()
}

/// An outage is no news about the class, so what an earlier leader found true of this generation stays true.
pub(super) fn set_conditions(
    conditions: &mut Conditions,
    verdicts: &[(&str, Verdict)],
    generation: i64,
    now: Timestamp,
) {
    for (kind, verdict) in verdicts {
        let current = conditions.get(kind).filter(|old| old.observed_generation == generation).map(|old| old.status);
        let (status, reason, message) = match verdict {
            Verdict::Good { note } => (Truth::True, *kind, note),
            Verdict::Unreachable { message, .. } if current == Some(Truth::True) => (Truth::True, *kind, message),
            Verdict::Unreachable { reason, message } => (Truth::Unknown, *reason, message),
            Verdict::Bad { reason, message } => (Truth::False, *reason, message),
            Verdict::Waiting if current.is_some() => continue,
            Verdict::Waiting => {
                conditions.remove(kind);
                continue;
            }
        };
        conditions.set(kind, status, reason, message, generation, now);
    }
    conditions.summarize(&DEPENDENCIES, generation, now);
}

pub(super) fn subnet_status(subnet: &Subnet) -> api::Subnet {
    let zone_id = subnet.zone_id.as_ref().map(ToString::to_string);
    api::Subnet { id: subnet.id.clone(), zone: subnet.zone.to_string(), zone_id }
}

pub(super) fn group_status(group: &SecurityGroup) -> api::SecurityGroup {
    api::SecurityGroup { id: group.id.clone(), name: Some(group.name.clone()) }
}

pub(super) fn reservation_status(reservation: &Reservation, now: Timestamp) -> api::CapacityReservation {
    api::CapacityReservation {
        id: reservation.id.clone(),
        availability_zone: reservation.zone.to_string(),
        instance_type: reservation.instance_type.to_string(),
        owner_id: reservation.owner_id.clone(),
        instance_match_criteria: reservation.match_criteria.clone(),
        end_time: reservation.ends_at.map(whole_seconds),
        interruptible: Some(reservation.kind == ReservationKind::Interruptible),
        reservation_type: Some(reservation.kind.type_name().into()),
        state: Some(if reservation.is_closed(now) { "expiring" } else { "active" }.into()),
    }
}

pub(super) fn image_status(image: &Ami) -> api::Ami {
    let requirements = image.requirements.iter().flat_map(|(key, allowed)| {
        allowed.expressions().into_iter().map(move |(operator, values)| api::AmiRequirement {
            key: key.to_string(),
            operator: format!("{operator:?}"),
            values: values.iter().map(ToString::to_string).collect(),
        })
    });
    let (id, name) = (image.id.clone(), Some(image.name.clone()));
    api::Ami { id, name, deprecated: image.deprecated, requirements: requirements.collect() }
}
