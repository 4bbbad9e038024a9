//! A launch template as EC2 takes it.

use aws_sdk_ec2::types as sdk;
use aws_sdk_ec2::types::ResourceType;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tenon_ec2::wire::{
    BlockDevice, Interface, LaunchTemplate, MetadataOptions, Placement, ReservationKind, ReservationUse,
};

use crate::launch::{list, tag_list};

pub(crate) fn data(template: &LaunchTemplate, region: &str) -> sdk::RequestLaunchTemplateData {
    let profile = sdk::LaunchTemplateIamInstanceProfileSpecificationRequest::builder().name(&template.instance_profile);
    // A fleet request cannot tag these two.
    let tagged = [Some(ResourceType::NetworkInterface), template.spot.then_some(ResourceType::SpotInstancesRequest)];
    let tags_on = |resource| {
        let specification = sdk::LaunchTemplateTagSpecificationRequest::builder().resource_type(resource);
        specification.set_tags(tag_list(&template.tags)).build()
    };
    let nested = |on| sdk::LaunchTemplateCpuOptionsRequest::builder().nested_virtualization(switch(on).into()).build();
    let enclave = || sdk::LaunchTemplateEnclaveOptionsRequest::builder().enabled(true).build();
    sdk::RequestLaunchTemplateData::builder()
        .image_id(&template.image_id)
        .iam_instance_profile(profile.build())
        .set_user_data((!template.user_data.is_empty()).then(|| STANDARD.encode(&template.user_data)))
        .set_network_interfaces(list(interfaces_of(template).map(|listed| interface(template, listed))))
        .set_block_device_mappings(list(template.block_devices.iter().map(block_device)))
        .metadata_options(metadata_options(&template.metadata, region))
        .monitoring(sdk::LaunchTemplatesMonitoringRequest::builder().enabled(template.detailed_monitoring).build())
        .set_cpu_options(template.nested_virtualization.map(nested))
        .set_enclave_options(template.enclave.then(enclave))
        .set_placement((!template.placement.is_default()).then(|| placement(&template.placement)))
        .set_capacity_reservation_specification(reservation(&template.reservation))
        .set_instance_market_options(market(&template.reservation))
        .set_tag_specifications(list(tagged.into_iter().flatten().map(tags_on)))
        .build()
}

fn switch(on: bool) -> &'static str {
    if on { "enabled" } else { "disabled" }
}

/// `None` is the ordinary interface of a template that lists none.
pub(crate) fn interfaces_of(template: &LaunchTemplate) -> impl Iterator<Item = Option<&Interface>> {
    template.interfaces.iter().map(Some).chain(template.interfaces.is_empty().then_some(None))
}

fn interface(
    template: &LaunchTemplate,
    listed: Option<&Interface>,
) -> sdk::LaunchTemplateInstanceNetworkInterfaceSpecificationRequest {
    let interface = sdk::LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder()
        .set_network_card_index(listed.map(|one| one.card))
        .device_index(listed.map_or(0, |one| one.device))
        .set_interface_type(listed.map(|one| one.kind.clone()))
        .set_groups(list(template.security_group_ids.clone()));
    if listed.is_some_and(|one| !one.takes_addresses()) {
        return interface.build();
    }
    let timeouts = template.connection_tracking.map(|timeouts| {
        sdk::ConnectionTrackingSpecificationRequest::builder()
            .set_tcp_established_timeout(timeouts.tcp_established)
            .set_udp_stream_timeout(timeouts.udp_stream)
            .set_udp_timeout(timeouts.udp)
            .build()
    });
    let interface = interface
        .set_associate_public_ip_address(template.associate_public_ip)
        .set_connection_tracking_specification(timeouts);
    match template.ipv6 {
        true => interface.ipv6_address_count(1).primary_ipv6(true).set_ipv6_prefix_count(template.prefix_count),
        false => interface.set_ipv4_prefix_count(template.prefix_count),
    }
    .build()
}

/// A group goes by its id, as one that another account shares must.
fn placement(placement: &Placement) -> sdk::LaunchTemplatePlacementRequest {
    sdk::LaunchTemplatePlacementRequest::builder()
        .set_tenancy(placement.dedicated.then_some(sdk::Tenancy::Dedicated))
        .set_group_id(placement.group.as_ref().map(ToString::to_string))
        .set_partition_number(placement.partition.map(i32::from))
        .build()
}

fn reservation(reservation: &ReservationUse) -> Option<sdk::LaunchTemplateCapacityReservationSpecificationRequest> {
    let specification = sdk::LaunchTemplateCapacityReservationSpecificationRequest::builder();
    let specification = match reservation {
        ReservationUse::Open => return None,
        ReservationUse::Never => {
            specification.capacity_reservation_preference(sdk::CapacityReservationPreference::None)
        }
        ReservationUse::Only(target) => specification
            .capacity_reservation_preference(sdk::CapacityReservationPreference::CapacityReservationsOnly)
            .capacity_reservation_target(
                sdk::CapacityReservationTarget::builder().capacity_reservation_id(&target.id).build(),
            ),
    };
    Some(specification.build())
}

fn market(reservation: &ReservationUse) -> Option<sdk::LaunchTemplateInstanceMarketOptionsRequest> {
    let ReservationUse::Only(target) = reservation else { return None };
    let market = match target.kind {
        ReservationKind::Ordinary => return None,
        ReservationKind::Block => sdk::MarketType::CapacityBlock,
        ReservationKind::Interruptible => sdk::MarketType::InterruptibleCapacityReservation,
    };
    Some(sdk::LaunchTemplateInstanceMarketOptionsRequest::builder().market_type(market).build())
}

fn block_device(device: &BlockDevice) -> sdk::LaunchTemplateBlockDeviceMappingRequest {
    let ebs = sdk::LaunchTemplateEbsBlockDeviceRequest::builder()
        .set_delete_on_termination(device.delete_on_termination)
        .set_encrypted(device.encrypted)
        .set_iops(device.iops)
        .set_kms_key_id(device.kms_key_id.clone())
        .set_snapshot_id(device.snapshot_id.clone())
        .set_throughput(device.throughput)
        .set_volume_initialization_rate(device.initialization_rate)
        .set_volume_size(device.size_gib)
        .set_volume_type(device.volume_type.as_deref().map(Into::into));
    let mapping = sdk::LaunchTemplateBlockDeviceMappingRequest::builder().set_device_name(device.device_name.clone());
    mapping.ebs(ebs.build()).build()
}

fn metadata_options(options: &MetadataOptions, region: &str) -> sdk::LaunchTemplateInstanceMetadataOptionsRequest {
    sdk::LaunchTemplateInstanceMetadataOptionsRequest::builder()
        .http_endpoint(switch(options.endpoint_enabled).into())
        // The isolated partitions refuse this setting.
        .set_http_protocol_ipv6((!region.starts_with("us-iso")).then(|| switch(options.ipv6_enabled).into()))
        .http_put_response_hop_limit(options.hop_limit)
        .http_tokens(if options.tokens_required { "required" } else { "optional" }.into())
        .instance_metadata_tags(sdk::LaunchTemplateInstanceMetadataTagsState::Disabled)
        .build()
}
