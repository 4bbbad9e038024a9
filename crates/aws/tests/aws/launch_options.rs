//! What a class's rarer fields add to a template and a fleet, and dry runs.

use std::collections::BTreeMap;

use tenon_actors::ports::{Cloud, CloudFailure};
use tenon_aws::AwsCloud;
use tenon_ec2::NamedTemplate;
use tenon_ec2::wire::{
    ConnectionTracking, FleetRequest, Interface, LaunchTemplate, Placement, ReservationKind, ReservationTarget,
    ReservationUse,
};
use tenon_model::CapacityType;

use crate::launches::{fleet, plain_template, tag_lines};
use crate::scenario::{Scenario, with_cloud};
use crate::server::{Request, Server};

/// The lines by which one request differs from another, with a `-` before each that it lacks.
fn difference(usual: &Request, changed: &Request) -> Vec<String> {
    let (usual, changed) = (usual.form(), changed.form());
    let lines = |from: &BTreeMap<String, String>, other: &BTreeMap<String, String>, sign: &str| {
        let differs = |(name, value): &(&String, &String)| *name != "ClientToken" && other.get(*name) != Some(value);
        let line = |(name, value): (&String, _)| format!("{sign}{}={value}", name.replace("LaunchTemplateData.", ""));
        from.iter().filter(differs).map(line).collect::<Vec<_>>()
    };
    let mut all = [lines(&changed, &usual, ""), lines(&usual, &changed, "-")].concat();
    all.sort();
    all
}

fn sorted(lines: &str) -> Vec<&str> {
    let mut lines: Vec<_> = lines.split_whitespace().collect();
    lines.sort();
    lines
}

async fn assert_template_adds(server: &Server, cloud: &AwsCloud, template: LaunchTemplate, lines: &str) {
    for template in [plain_template(), template] {
        server.ec2("CreateLaunchTemplate", "");
        cloud.create_launch_template("name", &template).await.unwrap();
    }
    let [usual, changed] = server.take();
    assert_eq!(difference(&usual, &changed), sorted(lines));
}

async fn assert_fleet_adds(server: &Server, cloud: &AwsCloud, request: FleetRequest, lines: &str) {
    let how = if request.capacity_type == CapacityType::Spot { CapacityType::Spot } else { CapacityType::OnDemand };
    for request in [fleet(how), request] {
        server.ec2("CreateFleet", "");
        cloud.create_fleet(&request).await.unwrap();
    }
    let [usual, changed] = server.take();
    assert_eq!(difference(&usual, &changed), sorted(lines));
}

#[test]
fn address_settings_go_on_every_interface_but_an_efa_only_one() {
    with_cloud(async |server, cloud| {
        let interface = |card, device, kind: &str| Interface { card, device, kind: kind.into() };
        let template = LaunchTemplate {
            interfaces: vec![interface(0, 0, "interface"), interface(1, 1, "efa-only")],
            associate_public_ip: Some(false),
            prefix_count: Some(2),
            connection_tracking: Some(ConnectionTracking {
                tcp_established: Some(600),
                udp_stream: Some(90),
                udp: Some(30),
            }),
            ..plain_template()
        };
        let lines = "NetworkInterface.1.NetworkCardIndex=0
            NetworkInterface.1.InterfaceType=interface
            NetworkInterface.1.AssociatePublicIpAddress=false
            NetworkInterface.1.Ipv4PrefixCount=2
            NetworkInterface.1.ConnectionTrackingSpecification.TcpEstablishedTimeout=600
            NetworkInterface.1.ConnectionTrackingSpecification.UdpStreamTimeout=90
            NetworkInterface.1.ConnectionTrackingSpecification.UdpTimeout=30
            NetworkInterface.2.NetworkCardIndex=1
            NetworkInterface.2.DeviceIndex=1
            NetworkInterface.2.InterfaceType=efa-only
            NetworkInterface.2.SecurityGroupId.1=sg-1
            NetworkInterface.2.SecurityGroupId.2=sg-2";
        assert_template_adds(server, &cloud, template, lines).await;
    });
}

#[test]
fn an_ipv6_template_has_a_primary_address_and_prefixes_of_that_family() {
    with_cloud(async |server, cloud| {
        let lines = "NetworkInterface.1.Ipv6AddressCount=1
            NetworkInterface.1.PrimaryIpv6=true
            NetworkInterface.1.Ipv6PrefixCount=1";
        let template = LaunchTemplate { ipv6: true, prefix_count: Some(1), ..plain_template() };
        assert_template_adds(server, &cloud, template, lines).await;
    });
}

#[test]
fn a_template_names_its_hardware() {
    with_cloud(async |server, cloud| {
        let placement = Placement { dedicated: true, group: Some("pg-1".into()), partition: Some(2) };
        let template =
            LaunchTemplate { placement, nested_virtualization: Some(true), enclave: true, ..plain_template() };
        let lines = "Placement.Tenancy=dedicated Placement.GroupId=pg-1 Placement.PartitionNumber=2
            CpuOptions.NestedVirtualization=enabled EnclaveOptions.Enabled=true";
        assert_template_adds(server, &cloud, template, lines).await;
    });
}

#[test]
fn an_isolated_partition_is_not_sent_the_metadata_setting_that_it_refuses() {
    Scenario::new().set("AWS_REGION", "us-isob-east-1").with_cloud(async |server, cloud| {
        server.ec2("CreateLaunchTemplate", "");
        cloud.create_launch_template("name", &plain_template()).await.unwrap();
        let [call] = server.take();
        let setting = |name| call.parameter(&format!("LaunchTemplateData.MetadataOptions.{name}"));
        assert_eq!((setting("HttpProtocolIpv6"), setting("HttpEndpoint")), (None, Some("enabled".into())));
    });
}

#[test]
fn each_kind_of_reservation_is_bought_in_its_own_way() {
    with_cloud(async |server, cloud| {
        let never = LaunchTemplate { reservation: ReservationUse::Never, ..plain_template() };
        let preference = "CapacityReservationSpecification.CapacityReservationPreference";
        assert_template_adds(server, &cloud, never, &format!("{preference}=none")).await;
        let bought_as = "TargetCapacitySpecification.DefaultTargetCapacityType";
        let not_on_demand = format!("-{bought_as}=on-demand -OnDemandOptions.AllocationStrategy=lowest-price");
        for (kind, in_template, in_fleet) in [
            (ReservationKind::Ordinary, "", String::new()),
            (
                ReservationKind::Block,
                "InstanceMarketOptions.MarketType=capacity-block",
                format!("{not_on_demand} {bought_as}=capacity-block"),
            ),
            (
                ReservationKind::Interruptible,
                "InstanceMarketOptions.MarketType=interruptible-capacity-reservation",
                format!(
                    "{not_on_demand} {bought_as}=reserved-capacity
                     ReservedCapacityOptions.ReservationType.1=interruptible-capacity-reservation"
                ),
            ),
        ] {
            let target = ReservationTarget { id: "cr-1".into(), kind };
            let template = LaunchTemplate { reservation: ReservationUse::Only(target.clone()), ..plain_template() };
            let lines = format!(
                "{preference}=capacity-reservations-only {in_template}
                 CapacityReservationSpecification.CapacityReservationTarget.CapacityReservationId=cr-1"
            );
            assert_template_adds(server, &cloud, template, &lines).await;
            let request = FleetRequest { reservation: Some(target), ..fleet(CapacityType::Reserved) };
            assert_fleet_adds(server, &cloud, request, &in_fleet).await;
        }
    });
}

#[test]
fn ranks_are_priorities_under_a_prioritized_strategy() {
    with_cloud(async |server, cloud| {
        for (how, options, usual, ranked) in [
            (CapacityType::Spot, "SpotOptions", "price-capacity-optimized", "capacity-optimized-prioritized"),
            (CapacityType::OnDemand, "OnDemandOptions", "lowest-price", "prioritized"),
        ] {
            let mut request = fleet(how);
            let places = request.templates.iter_mut().flat_map(|template| &mut template.overrides);
            places.zip([1, 2, 0]).for_each(|(place, rank)| place.rank = Some(rank));
            let lines = format!(
                "-{options}.AllocationStrategy={usual} {options}.AllocationStrategy={ranked}
                 LaunchTemplateConfigs.1.Overrides.1.Priority=1.0
                 LaunchTemplateConfigs.1.Overrides.2.Priority=2.0
                 LaunchTemplateConfigs.2.Overrides.1.Priority=0.0"
            );
            assert_fleet_adds(server, &cloud, request, &lines).await;
        }
    });
}

#[test]
fn a_dry_run_is_marked_as_one_sent_once_and_passes_only_with_its_own_error() {
    with_cloud(async |server, cloud| {
        let (request, template) =
            (fleet(CapacityType::OnDemand), NamedTemplate { name: "t".into(), contents: plain_template() });
        for (status, code, expected) in [
            (412, "DryRunOperation", Ok(())),
            (403, "UnauthorizedOperation", Err(CloudFailure::Refused)),
            (503, "RequestLimitExceeded", Err(CloudFailure::Throttled)),
        ] {
            (0..2).for_each(|_| server.ec2_error(status, code, "so"));
            assert_eq!(cloud.dry_run_fleet(&request).await.map_err(|error| error.failure), expected);
            let tried = cloud.dry_run_instance(&template, &request.templates[0].overrides[0]).await;
            assert_eq!(tried.map_err(|error| error.failure), expected);
            let [fleet, instance] = server.take();
            assert_eq!(fleet.parameter("DryRun").unwrap(), "true");
            instance.assert_form(&format!(
                "Action=RunInstances
                 DryRun=true
                 ClientToken={}
                 MinCount=1
                 MaxCount=1
                 InstanceType=m5.large
                 LaunchTemplate.LaunchTemplateName=t
                 LaunchTemplate.Version=$Latest
                 NetworkInterface.1.DeviceIndex=0
                 NetworkInterface.1.SubnetId=subnet-a
                 NetworkInterface.1.SecurityGroupId.1=sg-1
                 NetworkInterface.1.SecurityGroupId.2=sg-2{}",
                instance.parameter("ClientToken").unwrap(),
                tag_lines("", &["instance", "volume", "network-interface"]),
            ));
        }
        server.ec2("CreateFleet", "");
        assert_eq!(cloud.dry_run_fleet(&request).await.unwrap_err().code, "BadReply");
    });
}
