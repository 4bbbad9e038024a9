//! Fleets and trial launches as EC2 takes them, and a fleet's reply.

use aws_sdk_ec2::operation::create_fleet::CreateFleetOutput;
use aws_sdk_ec2::operation::create_fleet::builders::CreateFleetFluentBuilder;
use aws_sdk_ec2::operation::run_instances::builders::RunInstancesFluentBuilder;
use aws_sdk_ec2::types as sdk;
use aws_sdk_ec2::types::ResourceType;
use tenon_ec2::NamedTemplate;
use tenon_ec2::wire::{
    FleetChoice, FleetError, FleetInstance, FleetOverride, FleetReply, FleetRequest, FleetTemplate, ReservationKind,
    Tags,
};
use tenon_model::CapacityType;

use crate::records::{identity, text};
use crate::template::interfaces_of;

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

/// Nothing here may depend on the time or on chance: a replay must equal the first request.
pub(crate) fn fleet(call: CreateFleetFluentBuilder, request: &FleetRequest) -> CreateFleetFluentBuilder {
    let is_ranked = request.templates.iter().flat_map(|template| &template.overrides).any(|place| place.rank.is_some());
    let (bought_as, call) = match (request.capacity_type, request.reservation.as_ref().map(|target| target.kind)) {
        (CapacityType::Spot, _) => {
            let strategy = if is_ranked { "capacity-optimized-prioritized" } else { "price-capacity-optimized" };
            ("spot", call.spot_options(sdk::SpotOptionsRequest::builder().allocation_strategy(strategy.into()).build()))
        }
        (_, Some(ReservationKind::Block)) => ("capacity-block", call),
        (_, Some(ReservationKind::Interruptible)) => {
            let options = sdk::ReservedCapacityOptionsRequest::builder()
                .reservation_types(sdk::FleetReservationType::InterruptibleCapacityReservation);
            ("reserved-capacity", call.reserved_capacity_options(options.build()))
        }
        (_, Some(ReservationKind::Ordinary) | None) => {
            let strategy = if is_ranked { "prioritized" } else { "lowest-price" };
            let options = sdk::OnDemandOptionsRequest::builder().allocation_strategy(strategy.into());
            ("on-demand", call.on_demand_options(options.build()))
        }
    };
    let target = sdk::TargetCapacitySpecificationRequest::builder()
        .total_target_capacity(1)
        .default_target_capacity_type(bought_as.into());
    let tagged = [ResourceType::Instance, ResourceType::Volume, ResourceType::Fleet];
    call.r#type(sdk::FleetType::Instant)
        .client_token(&request.client_token)
        .set_context(request.context.clone())
        .target_capacity_specification(target.build())
        .set_launch_template_configs(list(request.templates.iter().map(fleet_template)))
        .set_tag_specifications(list(tagged.map(|resource| tags_on(resource, &request.tags))))
}

/// The RunInstances that EC2 makes on a fleet's behalf. Where a template has interfaces, the subnet must go in those.
pub(crate) fn trial_instance(
    call: RunInstancesFluentBuilder,
    NamedTemplate { name, contents }: &NamedTemplate,
    place: &FleetOverride,
) -> RunInstancesFluentBuilder {
    let interfaces = interfaces_of(contents).map(|listed| {
        sdk::InstanceNetworkInterfaceSpecification::builder()
            .set_network_card_index(listed.map(|one| one.card))
            .device_index(listed.map_or(0, |one| one.device))
            .set_interface_type(listed.map(|one| one.kind.clone()))
            .set_groups(list(contents.security_group_ids.clone()))
            .subnet_id(&place.subnet_id)
            .build()
    });
    let tagged = [ResourceType::Instance, ResourceType::Volume, ResourceType::NetworkInterface];
    call.dry_run(true)
        .min_count(1)
        .max_count(1)
        .launch_template(
            sdk::LaunchTemplateSpecification::builder().launch_template_name(name).version("$Latest").build(),
        )
        .instance_type(place.instance_type.as_str().into())
        .set_network_interfaces(list(interfaces))
        .set_tag_specifications(list(tagged.map(|resource| tags_on(resource, &contents.tags))))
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
            .set_priority(choice.rank.map(f64::from))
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
