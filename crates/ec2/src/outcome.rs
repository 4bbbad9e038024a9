//! What a reply to CreateFleet means.

use std::collections::BTreeSet;

use tenon_model::{CapacityType, Symbol};

use crate::wire::{FleetChoice, FleetError, FleetOverride, FleetReply, FleetRequest, Placement};

/// Something that EC2 has just been unable to supply.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Shortage {
    Offering {
        instance_type: Symbol,
        zone: Symbol,
        capacity_type: CapacityType,
        /// What is short in a group, a partition or on dedicated hardware may be had elsewhere.
        placement: Placement,
    },
    /// A spread placement group has all the instances that it may have in a zone.
    FullGroup {
        group: Symbol,
        zone: Symbol,
    },
    Reservation(Symbol),
    /// It has no free address.
    Subnet(String),
    AllSpot,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// `place` is `None` when the reply says too little to tell which override was used.
    Launched { instance_id: String, place: Option<FleetOverride> },
    /// Other offerings may work, so the pods should be planned again.
    NoCapacity(String),
    /// `reason` is for the claim's `Launched` condition.
    Failed { reason: &'static str, message: String },
}

const NO_ADDRESSES: &str = "InsufficientFreeAddressesInSubnet";
const NO_SPOT_ROLE: &str = "AuthFailure.ServiceLinkedRoleCreationNotPermitted";
/// Only the message tells this from any other lack of capacity.
const SPREAD_LIMIT: &str = "limit of instances in this spread placement group";
const CAPACITY_CODES: [&str; 9] = [
    "InsufficientInstanceCapacity",
    "UnfulfillableCapacity",
    "Unsupported",
    "MaxSpotInstanceCountExceeded",
    "VcpuLimitExceeded",
    "MaxFleetCountExceeded",
    "ReservationCapacityExceeded",
    NO_ADDRESSES,
    NO_SPOT_ROLE,
];

pub const TEMPLATE_NOT_FOUND: &str = "LaunchTemplateNotFound";

/// The reason that Karpenter gives the `Launched` condition for an EC2 error.
pub fn failure_reason(code: &str, message: &str) -> &'static str {
    let message = message.to_lowercase();
    match code {
        NO_SPOT_ROLE => "SpotSLRCreationFailed",
        NO_ADDRESSES => NO_ADDRESSES,
        _ if message.contains("not authorized for images") => "AMIAuthorizationFailure",
        "UnauthorizedOperation" | "AccessDenied" | "AuthFailure" => "Unauthorized",
        "InvalidAMIID.NotFound" | "InvalidAMIID.Unavailable" => "AMINotFound",
        "InvalidAMIID.Malformed" => "InvalidAMIID",
        "InvalidLaunchTemplateName.NotFoundException" | "InvalidLaunchTemplateId.NotFound" => TEMPLATE_NOT_FOUND,
        "InvalidUserData.Malformed" => "UserDataSizeLimitExceeded",
        "RequestLimitExceeded" => "RequestLimitExceeded",
        "InternalError" => "InternalError",
        "MaxFleetCountExceeded" => "FleetQuotaExceeded",
        "MaxSpotInstanceCountExceeded" => "SpotQuotaExceeded",
        "VcpuLimitExceeded" => "VCPULimitExceeded",
        "PendingVerification" => "AccountPendingVerification",
        _ if message.contains("iaminstanceprofile") => "InstanceProfileNameInvalid",
        _ if message.contains("belong to different networks") => "SecurityGroupSubnetVPCMismatch",
        _ if message.contains("free tier") => "FreeTierIneligible",
        _ => "LaunchFailed",
    }
}

fn is_about_capacity(error: &FleetError) -> bool {
    CAPACITY_CODES.contains(&error.code.as_str())
}

/// The overrides of the request that agree with all that EC2 says of one.
fn meant<'a>(request: &'a FleetRequest, choice: &'a FleetChoice) -> impl Iterator<Item = &'a FleetOverride> {
    request.templates.iter().flat_map(|template| &template.overrides).filter(|place| {
        choice.instance_type.as_ref().is_none_or(|name| *name == place.instance_type)
            && match &choice.subnet_id {
                Some(id) => *id == place.subnet_id,
                None => choice.zone.as_ref().is_none_or(|zone| *zone == place.zone),
            }
    })
}

/// An error that names no override stands for all of them, or the same request would be made again at once.
pub fn shortages(request: &FleetRequest, placement: &Placement, reply: &FleetReply) -> BTreeSet<Shortage> {
    let (mut found, capacity_type) = (BTreeSet::new(), request.capacity_type);
    for error in reply.errors.iter().filter(|error| is_about_capacity(error)) {
        let full_group = placement.group.as_ref().filter(|_| error.message.contains(SPREAD_LIMIT));
        for FleetOverride { instance_type, subnet_id, zone, .. } in meant(request, &error.choice).cloned() {
            found.insert(match (error.code.as_str(), full_group, &request.reservation) {
                (NO_SPOT_ROLE, ..) => Shortage::AllSpot,
                // The same offering may still be had through another subnet of the zone.
                (NO_ADDRESSES, ..) => Shortage::Subnet(subnet_id),
                (_, Some(group), _) => Shortage::FullGroup { group: group.clone(), zone },
                (_, _, Some(reservation)) => Shortage::Reservation(reservation.id.as_str().into()),
                _ => Shortage::Offering { instance_type, zone, capacity_type, placement: placement.clone() },
            });
        }
    }
    found
}

pub fn outcome(request: &FleetRequest, reply: &FleetReply) -> Outcome {
    if let Some(instance) = reply.instances.first() {
        let mut places = meant(request, &instance.choice);
        let place = places.next().filter(|_| places.next().is_none()).cloned();
        return Outcome::Launched { instance_id: instance.id.clone(), place };
    }
    if let Some(FleetError { code, message, .. }) = reply.errors.iter().find(|error| !is_about_capacity(error)) {
        return Outcome::Failed { reason: failure_reason(code, message), message: format!("{code}: {message}") };
    }
    // A reply may hold hundreds of errors, so one speaks for each code.
    let examples = CAPACITY_CODES.iter().filter_map(|code| reply.errors.iter().find(|error| error.code == *code));
    let messages: Vec<_> = examples.map(|error| format!("{}: {}", error.code, error.message)).collect();
    if messages.is_empty() {
        return Outcome::Failed { reason: "LaunchFailed", message: "EC2 launched nothing and gave no error".into() };
    }
    Outcome::NoCapacity(messages.join("; "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::{FleetInstance, FleetTemplate, Tags};

    fn place(instance_type: &str, zone: &str) -> FleetOverride {
        FleetOverride {
            instance_type: instance_type.into(),
            subnet_id: format!("subnet-{zone}"),
            zone: zone.into(),
            rank: None,
        }
    }

    fn request() -> FleetRequest {
        let overrides = vec![place("m5.large", "a"), place("m5.large", "b"), place("c5.large", "a")];
        FleetRequest {
            client_token: "token".into(),
            capacity_type: CapacityType::Spot,
            reservation: None,
            templates: vec![FleetTemplate { name: "template".into(), image_id: "ami-1".into(), overrides }],
            tags: Tags::new(),
            context: None,
        }
    }

    fn choice(instance_type: &str, zone: &str) -> FleetChoice {
        FleetChoice { instance_type: Some(instance_type.into()), subnet_id: Some(format!("subnet-{zone}")), zone: None }
    }

    fn error(code: &str, choice: FleetChoice) -> FleetError {
        FleetError { code: code.into(), message: "no".into(), choice }
    }

    fn failed(errors: Vec<FleetError>) -> FleetReply {
        FleetReply { instances: Vec::new(), errors }
    }

    fn spot(instance_type: &str, zone: &str) -> Shortage {
        Shortage::Offering {
            instance_type: instance_type.into(),
            zone: zone.into(),
            capacity_type: CapacityType::Spot,
            placement: Placement::default(),
        }
    }

    #[test]
    fn a_launch_still_reports_what_was_short() {
        let reply = FleetReply {
            instances: vec![FleetInstance { id: "i-1".into(), choice: choice("m5.large", "b") }],
            errors: vec![error("InsufficientInstanceCapacity", choice("m5.large", "a"))],
        };
        let launched = Outcome::Launched { instance_id: "i-1".into(), place: Some(place("m5.large", "b")) };
        assert_eq!(outcome(&request(), &reply), launched);
        assert_eq!(shortages(&request(), &Placement::default(), &reply), [spot("m5.large", "a")].into());
    }

    #[test]
    fn a_vague_reply_names_a_place_only_if_one_is_left() {
        for (name, place) in [("c5.large", Some(place("c5.large", "a"))), ("m5.large", None)] {
            let choice = FleetChoice { instance_type: Some(name.into()), ..FleetChoice::default() };
            let reply = FleetReply { instances: vec![FleetInstance { id: "i-1".into(), choice }], errors: Vec::new() };
            assert_eq!(outcome(&request(), &reply), Outcome::Launched { instance_id: "i-1".into(), place });
        }
    }

    #[test]
    fn an_error_that_names_nothing_marks_everything_that_was_asked_for() {
        let reply = failed(vec![error("VcpuLimitExceeded", FleetChoice::default())]);
        assert_eq!(outcome(&request(), &reply), Outcome::NoCapacity("VcpuLimitExceeded: no".into()));
        let all = [spot("m5.large", "a"), spot("m5.large", "b"), spot("c5.large", "a")];
        assert_eq!(shortages(&request(), &Placement::default(), &reply), all.into());
    }

    #[test]
    fn a_full_subnet_and_a_missing_spot_role_are_shortages_of_their_own() {
        let reply =
            failed(vec![error(NO_ADDRESSES, choice("m5.large", "b")), error(NO_SPOT_ROLE, choice("c5.large", "a"))]);
        assert_eq!(
            shortages(&request(), &Placement::default(), &reply),
            [Shortage::Subnet("subnet-b".into()), Shortage::AllSpot].into()
        );
    }

    #[test]
    fn any_other_error_is_a_failure_that_marks_nothing() {
        let reply = failed(vec![
            error("InsufficientInstanceCapacity", choice("m5.large", "a")),
            error("UnauthorizedOperation", choice("m5.large", "b")),
        ]);
        let denied = Outcome::Failed { reason: "Unauthorized", message: "UnauthorizedOperation: no".into() };
        assert_eq!(outcome(&request(), &reply), denied);
        assert_eq!(shortages(&request(), &Placement::default(), &reply), [spot("m5.large", "a")].into());
        assert!(matches!(outcome(&request(), &failed(Vec::new())), Outcome::Failed { reason: "LaunchFailed", .. }));
    }

    #[test]
    fn some_reasons_are_told_by_the_message_alone() {
        let profile = "Value (x) for parameter iamInstanceProfile.name is invalid";
        assert_eq!(failure_reason("InvalidParameterValue", profile), "InstanceProfileNameInvalid");
        assert_eq!(failure_reason("AuthFailure", "Not authorized for images: [ami-1]"), "AMIAuthorizationFailure");
        assert_eq!(failure_reason("InvalidParameterValue", "something else"), "LaunchFailed");
    }
}
