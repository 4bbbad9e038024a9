//! The records of AWS's replies as Tenon's values. Any field may be absent; `None` is a record with no identity.

use aws_sdk_ec2::primitives::DateTime;
use aws_sdk_ec2::types as sdk;
use jiff::Timestamp;
use tenon_ec2::wire::{
    EksCluster, Image, Instance, InstanceProfile, InstanceState, InstanceStatus, Network, QueueMessage, ScheduledEvent,
    SecurityGroup, SpotPrice, Subnet, ZoneOffering,
};
use tenon_model::{CapacityType, Symbol};

use crate::pricing;

pub(crate) fn offering(offering: &sdk::InstanceTypeOffering) -> Option<ZoneOffering> {
    Some(ZoneOffering {
        instance_type: identity(offering.instance_type())?.into(),
        zone: identity(offering.location())?.into(),
    })
}

pub(crate) fn spot_price(spot: &sdk::SpotPrice) -> Option<SpotPrice> {
    Some(SpotPrice {
        instance_type: identity(spot.instance_type())?.into(),
        zone: identity(spot.availability_zone())?.into(),
        price: pricing::positive_price(spot.spot_price()?)?,
        since: time(spot.timestamp).unwrap_or_default(),
    })
}

pub(crate) fn subnet(subnet: &sdk::Subnet) -> Option<Subnet> {
    Some(Subnet {
        id: identity(subnet.subnet_id())?.into(),
        zone: identity(subnet.availability_zone())?.into(),
        zone_id: identity(subnet.availability_zone_id()).map(Symbol::from),
        free_addresses: number(subnet.available_ip_address_count),
    })
}

pub(crate) fn security_group(group: &sdk::SecurityGroup) -> Option<SecurityGroup> {
    Some(SecurityGroup { id: identity(group.group_id())?.into(), name: text(group.group_name()).into() })
}

pub(crate) fn image(image: &sdk::Image) -> Option<Image> {
    Some(Image {
        id: identity(image.image_id())?.into(),
        name: text(image.name()).into(),
        architecture: text(image.architecture()).into(),
        created: text(image.creation_date()).parse().unwrap_or_default(),
        deprecated_at: text(image.deprecation_time()).parse().ok(),
    })
}

pub(crate) fn template_name(template: &sdk::LaunchTemplate) -> Option<String> {
    identity(template.launch_template_name()).map(Into::into)
}

/// Only the id is required, because an instance left out of a listing is taken to be gone.
pub(crate) fn instance(instance: &sdk::Instance) -> Option<Instance> {
    let is_spot =
        identity(instance.spot_instance_request_id()).is_some() || text(instance.instance_lifecycle()) == "spot";
    let tag = |tag: &sdk::Tag| Some((identity(tag.key())?.into(), text(tag.value()).into()));
    let groups = instance.security_groups().iter().filter_map(|group| identity(group.group_id()));
    let profile_arn = identity(instance.iam_instance_profile().and_then(sdk::IamInstanceProfile::arn));
    let preference =
        instance.capacity_reservation_specification().and_then(|how| how.capacity_reservation_preference());
    let reservation_id =
        identity(instance.capacity_reservation_id()).filter(|_| text(preference) == "capacity-reservations-only");
    let placement = instance.placement();
    Some(Instance {
        id: identity(instance.instance_id())?.into(),
        instance_type: text(instance.instance_type()).into(),
        zone: text(placement.and_then(sdk::Placement::availability_zone)).into(),
        zone_id: identity(placement.and_then(sdk::Placement::availability_zone_id)).map(Symbol::from),
        capacity_type: match reservation_id {
            _ if is_spot => CapacityType::Spot,
            Some(_) => CapacityType::Reserved,
            None => CapacityType::OnDemand,
        },
        reservation_id: reservation_id.map(Into::into),
        partition: placement.and_then(|placement| placement.partition_number?.try_into().ok()).filter(|n| *n > 0),
        image_id: text(instance.image_id()).into(),
        state: match text(instance.state().and_then(sdk::InstanceState::name)) {
            "shutting-down" => InstanceState::ShuttingDown,
            "terminated" => InstanceState::Terminated,
            _ => InstanceState::Alive,
        },
        tags: instance.tags().iter().filter_map(tag).collect(),
        launched_at: time(instance.launch_time).unwrap_or_default(),
        network: Network {
            subnet_id: identity(instance.subnet_id()).map(Into::into),
            security_group_ids: groups.map(Into::into).collect(),
        },
        profile: profile_arn.and_then(|arn| arn.rsplit('/').next()).map(Into::into),
    })
}

pub(crate) fn instance_status(status: &sdk::InstanceStatus) -> Option<InstanceStatus> {
    let checks = [status.instance_status(), status.system_status()].into_iter().flatten();
    let details = checks.filter(|check| text(check.status()) == "impaired").flat_map(|check| check.details());
    let failures = details.filter(|detail| text(detail.status()) == "failed");
    let event = |event: &sdk::InstanceStatusEvent| ScheduledEvent {
        code: text(event.code()).into(),
        description: text(event.description()).into(),
    };
    Some(InstanceStatus {
        id: identity(status.instance_id())?.into(),
        impaired_since: failures.filter_map(|failure| time(failure.impaired_since)).min(),
        events: status.events().iter().map(event).collect(),
    })
}

pub(crate) fn instance_profile(profile: &aws_sdk_iam::types::InstanceProfile) -> Option<InstanceProfile> {
    Some(InstanceProfile {
        name: identity(Some(profile.instance_profile_name()))?.into(),
        path: profile.path.clone(),
        role: identity(profile.roles.first().map(|role| role.role_name())).map(Into::into),
    })
}

pub(crate) fn cluster(cluster: aws_sdk_eks::types::Cluster) -> EksCluster {
    let network =
        cluster.kubernetes_network_config.map(|network| (network.service_ipv4_cidr, network.service_ipv6_cidr));
    let (service_ipv4_cidr, service_ipv6_cidr) = network.unwrap_or_default();
    EksCluster {
        arn: cluster.arn,
        endpoint: cluster.endpoint,
        certificate_authority: cluster.certificate_authority.and_then(|authority| authority.data),
        version: cluster.version,
        service_ipv4_cidr,
        service_ipv6_cidr,
    }
}

/// A string or an SDK enum as it was spelt on the wire, so that values newer than the SDK survive.
pub(crate) fn text<T: AsRef<str> + ?Sized>(field: Option<&T>) -> &str {
    field.map_or("", AsRef::as_ref)
}

/// XML gives an empty string for an empty element, which identifies nothing.
pub(crate) fn identity<T: AsRef<str> + ?Sized>(field: Option<&T>) -> Option<&str> {
    Some(text(field)).filter(|text| !text.is_empty())
}

pub(crate) fn time(field: Option<DateTime>) -> Option<Timestamp> {
    Timestamp::from_second(field?.secs()).ok()
}

pub(crate) fn number(field: Option<i32>) -> i64 {
    field.unwrap_or(0).into()
}

pub(crate) fn message(message: aws_sdk_sqs::types::Message) -> Option<QueueMessage> {
    let body = message.body.unwrap_or_default();
    Some(QueueMessage { id: message.message_id?, receipt: message.receipt_handle?, body })
}
