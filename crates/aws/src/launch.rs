//! Launch templates and fleets as EC2 takes them, and a fleet's reply.

use aws_sdk_ec2::operation::create_fleet::CreateFleetOutput;
use aws_sdk_ec2::operation::create_fleet::builders::CreateFleetFluentBuilder;
use aws_sdk_ec2::types as sdk;
use aws_sdk_ec2::types::ResourceType;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tenon_ec2::wire::{
    BlockDevice, FleetChoice, FleetError, FleetInstance, FleetReply, FleetRequest, FleetTemplate, LaunchTemplate,
    MetadataOptions, Tags,
};
use tenon_model::CapacityType;

use crate::records::{identity, text};

pub(crate) fn tag_list(tags: &Tags) -> Option<Vec<sdk::Tag>> {
    list(tags.iter().map(|(key, value)| sdk::Tag::builder().key(key).value(value).build()))
}

pub(crate) fn tags_on(resource: ResourceType, tags: &Tags) -> sdk::TagSpecification {
    sdk::TagSpecification::builder().resource_type(resource).set_tags(tag_list(tags)).build()
}

/// An empty list is left out of a request, not sent empty.
pub(crate) fn list<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty())
}

pub(crate) fn template_data(template: &LaunchTemplate) -> sdk::RequestLaunchTemplateData {
    let profile = sdk::LaunchTemplateIamInstanceProfileSpecificationRequest::builder().name(&template.instance_profile);
    let interface = sdk::LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder()
        .device_index(0)
        .set_groups(list(template.security_group_ids.clone()))
        .set_associate_public_ip_address(template.associate_public_ip);
    // A fleet request cannot tag these two.
    let tagged = [Some(ResourceType::NetworkInterface), template.spot.then_some(ResourceType::SpotInstancesRequest)];
    let tags_on = |resource| {
        let specification = sdk::LaunchTemplateTagSpecificationRequest::builder().resource_type(resource);
        specification.set_tags(tag_list(&template.tags)).build()
    };
    sdk::RequestLaunchTemplateData::builder()
        .image_id(&template.image_id)
        .iam_instance_profile(profile.build())
        .set_user_data((!template.user_data.is_empty()).then(|| STANDARD.encode(&template.user_data)))
        .network_interfaces(interface.build())
        .set_block_device_mappings(list(template.block_devices.iter().map(block_device)))
        .metadata_options(metadata_options(&template.metadata))
        .monitoring(sdk::LaunchTemplatesMonitoringRequest::builder().enabled(template.detailed_monitoring).build())
        .set_tag_specifications(list(tagged.into_iter().flatten().map(tags_on)))
        .build()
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

fn metadata_options(options: &MetadataOptions) -> sdk::LaunchTemplateInstanceMetadataOptionsRequest {
    let switch = |on| if on { "enabled" } else { "disabled" };
    sdk::LaunchTemplateInstanceMetadataOptionsRequest::builder()
        .http_endpoint(switch(options.endpoint_enabled).into())
        .http_protocol_ipv6(switch(options.ipv6_enabled).into())
        .http_put_response_hop_limit(options.hop_limit)
        .http_tokens(if options.tokens_required { "required" } else { "optional" }.into())
        .instance_metadata_tags(sdk::LaunchTemplateInstanceMetadataTagsState::Disabled)
        .build()
}

/// Nothing here may depend on the time or on chance: a replay must equal the first request.
pub(crate) fn fleet(call: CreateFleetFluentBuilder, request: &FleetRequest) -> CreateFleetFluentBuilder {
    let target = sdk::TargetCapacitySpecificationRequest::builder()
        .total_target_capacity(1)
        .default_target_capacity_type(request.capacity_type.as_str().into());
    let tagged = [ResourceType::Instance, ResourceType::Volume, ResourceType::Fleet];
    let call = call
        .r#type(sdk::FleetType::Instant)
        .client_token(&request.client_token)
        .set_context(request.context.clone())
        .target_capacity_specification(target.build())
        .set_launch_template_configs(list(request.templates.iter().map(fleet_template)))
        .set_tag_specifications(list(tagged.map(|resource| tags_on(resource, &request.tags))));
    match request.capacity_type {
        CapacityType::Spot => {
            let strategy = sdk::SpotAllocationStrategy::PriceCapacityOptimized;
            call.spot_options(sdk::SpotOptionsRequest::builder().allocation_strategy(strategy).build())
        }
        CapacityType::OnDemand | CapacityType::Reserved => {
            let strategy = sdk::FleetOnDemandAllocationStrategy::LowestPrice;
            call.on_demand_options(sdk::OnDemandOptionsRequest::builder().allocation_strategy(strategy).build())
        }
    }
}

fn fleet_template(template: &FleetTemplate) -> sdk::FleetLaunchTemplateConfigRequest {
    let specification =
        sdk::FleetLaunchTemplateSpecificationRequest::builder().launch_template_name(&template.name).version("$Latest");
    let overrides = template.overrides.iter().map(|choice| {
        sdk::FleetLaunchTemplateOverridesRequest::builder()
            .instance_type(choice.instance_type.as_str().into())
            .subnet_id(&choice.subnet_id)
            // The subnet implies it, but without it an error does not name its zone.
            .availability_zone(choice.zone.as_str())
            .image_id(&template.image_id)
            .build()
    });
    sdk::FleetLaunchTemplateConfigRequest::builder()
        .launch_template_specification(specification.build())
        .set_overrides(list(overrides))
        .build()
}

pub(crate) fn fleet_reply(reply: &CreateFleetOutput) -> FleetReply {
    let error = |error: &sdk::CreateFleetError| FleetError {
        code: text(error.error_code()).into(),
        message: text(error.error_message()).into(),
        choice: choice(error.launch_template_and_overrides()),
    };
    FleetReply {
        instances: reply.instances().iter().flat_map(instances).collect(),
        errors: reply.errors().iter().map(error).collect(),
    }
}

fn instances(group: &sdk::CreateFleetInstance) -> impl Iterator<Item = FleetInstance> {
    let asked = choice(group.launch_template_and_overrides());
    let choice = FleetChoice {
        instance_type: identity(group.instance_type()).map(Into::into).or(asked.instance_type),
        subnet_id: identity(group.subnet_id()).map(Into::into).or(asked.subnet_id),
        zone: identity(group.availability_zone()).map(Into::into).or(asked.zone),
    };
    let ids = group.instance_ids().iter().filter(|id| !id.is_empty());
    ids.map(move |id| FleetInstance { id: id.clone(), choice: choice.clone() })
}

fn choice(named: Option<&sdk::LaunchTemplateAndOverridesResponse>) -> FleetChoice {
    let Some(overrides) = named.and_then(sdk::LaunchTemplateAndOverridesResponse::overrides) else {
        return FleetChoice::default();
    };
    FleetChoice {
        instance_type: identity(overrides.instance_type()).map(Into::into),
        subnet_id: identity(overrides.subnet_id()).map(Into::into),
        zone: identity(overrides.availability_zone()).map(Into::into),
    }
}
