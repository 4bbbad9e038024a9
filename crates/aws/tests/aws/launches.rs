//! Launch templates, fleets and instances.

use tenon_actors::ports::{Cloud, CloudFailure};
use tenon_aws::AwsCloud;
use tenon_ec2::wire::{
    BlockDevice, Filter, FleetChoice, FleetError, FleetInstance, FleetOverride, FleetReply, FleetRequest,
    FleetTemplate, Instance, InstanceState, LaunchTemplate, MetadataOptions, Network, Tags,
};
use tenon_model::CapacityType;

use crate::scenario::{Scenario, with_cloud};
use crate::server::Request;

fn tags() -> Tags {
    Tags::from([("karpenter.sh/nodepool".into(), "default".into())])
}

/// The form lines that put [`tags`] on each resource type.
pub fn tag_lines(prefix: &str, resources: &[&str]) -> String {
    let lines = |(resource, n)| {
        let at = format!("\n{prefix}TagSpecification.{n}");
        format!("{at}.ResourceType={resource}{at}.Tag.1.Key=karpenter.sh/nodepool{at}.Tag.1.Value=default")
    };
    resources.iter().zip(1..).map(lines).collect()
}

/// `data` holds the lines under `LaunchTemplateData`.
fn assert_template(call: &Request, data: &str) {
    let token = call.parameter("ClientToken").unwrap();
    let head = format!("Action=CreateLaunchTemplate \n LaunchTemplateName=karpenter.k8s.aws/1 \n ClientToken={token}");
    let data: String = data.lines().map(|line| format!("\nLaunchTemplateData.{}", line.trim())).collect();
    call.assert_form(&(head + &tag_lines("", &["launch-template"]) + &data));
}

pub fn plain_template() -> LaunchTemplate {
    LaunchTemplate {
        image_id: "ami-1".into(),
        instance_profile: "nodes".into(),
        security_group_ids: vec!["sg-1".into(), "sg-2".into()],
        metadata: MetadataOptions { endpoint_enabled: true, ipv6_enabled: false, hop_limit: 1, tokens_required: true },
        tags: tags(),
        ..LaunchTemplate::default()
    }
}

const IN_EVERY_TEMPLATE: &str = "ImageId=ami-1
    IamInstanceProfile.Name=nodes
    NetworkInterface.1.DeviceIndex=0
    NetworkInterface.1.SecurityGroupId.1=sg-1
    NetworkInterface.1.SecurityGroupId.2=sg-2
    MetadataOptions.InstanceMetadataTags=disabled";

#[test]
fn a_plain_template_leaves_out_what_is_not_set() {
    with_cloud(async |server, cloud| {
        server.ec2("CreateLaunchTemplate", "");
        cloud.create_launch_template("karpenter.k8s.aws/1", &plain_template()).await.unwrap();
        let ([call], tags) = (server.take(), tag_lines("", &["network-interface"]));
        assert_template(
            &call,
            &format!(
                "{IN_EVERY_TEMPLATE}{tags}
                 MetadataOptions.HttpEndpoint=enabled
                 MetadataOptions.HttpProtocolIpv6=disabled
                 MetadataOptions.HttpPutResponseHopLimit=1
                 MetadataOptions.HttpTokens=required
                 Monitoring.Enabled=false"
            ),
        );
    });
}

#[test]
fn a_spot_template_carries_every_setting_and_tags_the_spot_request() {
    with_cloud(async |server, cloud| {
        let disk = BlockDevice {
            device_name: Some("/dev/xvda".into()),
            delete_on_termination: Some(false),
            encrypted: Some(true),
            iops: Some(4000),
            kms_key_id: Some("key-1".into()),
            snapshot_id: Some("snap-1".into()),
            throughput: Some(250),
            initialization_rate: Some(200),
            size_gib: Some(20),
            volume_type: Some("gp9".into()),
        };
        let metadata =
            MetadataOptions { endpoint_enabled: false, ipv6_enabled: true, hop_limit: 2, tokens_required: false };
        let template = LaunchTemplate {
            user_data: "echo é >>?\n".into(),
            associate_public_ip: Some(false),
            block_devices: vec![disk, BlockDevice { device_name: Some("/dev/xvdb".into()), ..BlockDevice::default() }],
            metadata,
            detailed_monitoring: true,
            spot: true,
            ..plain_template()
        };
        server.ec2("CreateLaunchTemplate", "");
        cloud.create_launch_template("karpenter.k8s.aws/1", &template).await.unwrap();
        let ([call], tags) = (server.take(), tag_lines("", &["network-interface", "spot-instances-request"]));
        assert_template(
            &call,
            &format!(
                "{IN_EVERY_TEMPLATE}{tags}
                 UserData=ZWNobyDDqSA+Pj8K
                 NetworkInterface.1.AssociatePublicIpAddress=false
                 BlockDeviceMapping.1.DeviceName=/dev/xvda
                 BlockDeviceMapping.1.Ebs.DeleteOnTermination=false
                 BlockDeviceMapping.1.Ebs.Encrypted=true
                 BlockDeviceMapping.1.Ebs.Iops=4000
                 BlockDeviceMapping.1.Ebs.KmsKeyId=key-1
                 BlockDeviceMapping.1.Ebs.SnapshotId=snap-1
                 BlockDeviceMapping.1.Ebs.Throughput=250
                 BlockDeviceMapping.1.Ebs.VolumeInitializationRate=200
                 BlockDeviceMapping.1.Ebs.VolumeSize=20
                 BlockDeviceMapping.1.Ebs.VolumeType=gp9
                 BlockDeviceMapping.2.DeviceName=/dev/xvdb
                 MetadataOptions.HttpEndpoint=disabled
                 MetadataOptions.HttpProtocolIpv6=enabled
                 MetadataOptions.HttpPutResponseHopLimit=2
                 MetadataOptions.HttpTokens=optional
                 Monitoring.Enabled=true"
            ),
        );
    });
}

#[test]
fn templates_are_found_by_filter_and_deleted_by_name() {
    with_cloud(async |server, cloud| {
        server.ec2("DescribeLaunchTemplates", "<nextToken>2</nextToken>");
        let items = "<item><launchTemplateName>karpenter.k8s.aws/1</launchTemplateName></item><item/>";
        server.ec2("DescribeLaunchTemplates", &format!("<launchTemplates>{items}</launchTemplates>"));
        server.ec2("DeleteLaunchTemplate", "");
        let names = cloud.describe_launch_templates(&[Filter::new("tag-key", ["team"])]).await.unwrap();
        assert_eq!(names, ["karpenter.k8s.aws/1"]);
        cloud.delete_launch_template(&names[0]).await.unwrap();

        let [_, describe, delete] = server.take();
        describe.assert_form(
            "Action=DescribeLaunchTemplates
             MaxResults=200
             NextToken=2
             Filter.1.Name=tag-key
             Filter.1.Value.1=team",
        );
        delete.assert_form("Action=DeleteLaunchTemplate \n LaunchTemplateName=karpenter.k8s.aws/1");
    });
}

pub fn fleet(capacity_type: CapacityType) -> FleetRequest {
    let template = |name: &str, image: &str, choices: &[(&str, &str)]| {
        let choice = |&(instance_type, zone): &(&str, &str)| FleetOverride {
            instance_type: instance_type.into(),
            subnet_id: format!("subnet-{zone}"),
            zone: format!("us-east-1{zone}").into(),
            rank: None,
        };
        FleetTemplate { name: name.into(), image_id: image.into(), overrides: choices.iter().map(choice).collect() }
    };
    let templates = vec![
        template("intel", "ami-1", &[("m5.large", "a"), ("zz9.plural", "b")]),
        template("arm", "ami-2", &[("m6g.large", "a")]),
    ];
    FleetRequest {
        client_token: "claim-1".into(),
        capacity_type,
        reservation: None,
        templates,
        tags: tags(),
        context: None,
    }
}

fn assert_fleet(call: &Request, particulars: &str) {
    let tags = tag_lines("", &["instance", "volume", "fleet"]);
    call.assert_form(&format!(
        "Action=CreateFleet
         Type=instant
         ClientToken=claim-1
         TargetCapacitySpecification.TotalTargetCapacity=1
         LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName=intel
         LaunchTemplateConfigs.1.LaunchTemplateSpecification.Version=$Latest
         LaunchTemplateConfigs.1.Overrides.1.InstanceType=m5.large
         LaunchTemplateConfigs.1.Overrides.1.SubnetId=subnet-a
         LaunchTemplateConfigs.1.Overrides.1.AvailabilityZone=us-east-1a
         LaunchTemplateConfigs.1.Overrides.1.ImageId=ami-1
         LaunchTemplateConfigs.1.Overrides.2.InstanceType=zz9.plural
         LaunchTemplateConfigs.1.Overrides.2.SubnetId=subnet-b
         LaunchTemplateConfigs.1.Overrides.2.AvailabilityZone=us-east-1b
         LaunchTemplateConfigs.1.Overrides.2.ImageId=ami-1
         LaunchTemplateConfigs.2.LaunchTemplateSpecification.LaunchTemplateName=arm
         LaunchTemplateConfigs.2.LaunchTemplateSpecification.Version=$Latest
         LaunchTemplateConfigs.2.Overrides.1.InstanceType=m6g.large
         LaunchTemplateConfigs.2.Overrides.1.SubnetId=subnet-a
         LaunchTemplateConfigs.2.Overrides.1.AvailabilityZone=us-east-1a
         LaunchTemplateConfigs.2.Overrides.1.ImageId=ami-2
         {particulars}{tags}"
    ));
}

#[test]
fn a_fleet_asks_for_one_instance_with_the_strategy_of_its_capacity_type() {
    with_cloud(async |server, cloud| {
        let spot = FleetRequest { context: Some("reserved".into()), ..fleet(CapacityType::Spot) };
        for request in [fleet(CapacityType::OnDemand), spot] {
            server.ec2("CreateFleet", "");
            assert_eq!(cloud.create_fleet(&request).await, Ok(FleetReply::default()));
        }
        let [on_demand, spot] = server.take();
        assert_fleet(
            &on_demand,
            "TargetCapacitySpecification.DefaultTargetCapacityType=on-demand
             OnDemandOptions.AllocationStrategy=lowest-price",
        );
        assert_fleet(
            &spot,
            "TargetCapacitySpecification.DefaultTargetCapacityType=spot
             SpotOptions.AllocationStrategy=price-capacity-optimized
             Context=reserved",
        );
    });
}

#[test]
fn a_retry_and_a_replay_after_a_restart_send_the_same_bytes() {
    with_cloud(async |server, cloud| {
        server.ec2_error(500, "InternalError", "oops");
        for cloud in [cloud, AwsCloud::from_environment().await.unwrap()] {
            server.ec2("CreateFleet", "");
            cloud.create_fleet(&fleet(CapacityType::Spot)).await.unwrap();
        }
        let [first, retry, replay] = server.take();
        assert_eq!([&retry.body, &replay.body], [&first.body; 2]);
    });
}

#[test]
fn a_fleet_stays_in_doubt_when_any_attempt_may_have_launched() {
    Scenario::new().set("AWS_MAX_ATTEMPTS", "2").with_cloud(async |server, cloud| {
        let (lost, throttled, denied) = ((500, "InternalError"), (503, "RequestLimitExceeded"), (403, "AuthFailure"));
        for (attempts, failure) in [
            ([lost, throttled], CloudFailure::Unavailable),
            ([lost, denied], CloudFailure::Unavailable),
            ([throttled, throttled], CloudFailure::Throttled),
            ([throttled, denied], CloudFailure::Refused),
        ] {
            for (status, code) in attempts {
                server.ec2_error(status, code, "why");
            }
            let error = cloud.create_fleet(&fleet(CapacityType::Spot)).await.unwrap_err();
            assert_eq!((error.failure, error.code.as_str()), (failure, attempts[1].1));
        }
    });
}

const OVERRIDE: &str = "<launchTemplateAndOverrides><overrides><instanceType>m5.large</instanceType>
    <subnetId>subnet-a</subnetId><availabilityZone>us-east-1a</availabilityZone></overrides></launchTemplateAndOverrides>";

fn overridden() -> FleetChoice {
    FleetChoice {
        instance_type: Some("m5.large".into()),
        subnet_id: Some("subnet-a".into()),
        zone: Some("us-east-1a".into()),
    }
}

#[test]
fn a_fleet_reply_may_hold_instances_and_errors_with_fields_missing() {
    with_cloud(async |server, cloud| {
        server.ec2(
            "CreateFleet",
            &format!(
                "<fleetInstanceSet>
                   <item>{OVERRIDE}<instanceIds><item>i-1</item><item>i-2</item></instanceIds></item>
                   <item><instanceType>c5.large</instanceType><instanceIds><item>i-3</item></instanceIds></item>
                   <item>{OVERRIDE}</item>
                 </fleetInstanceSet>
                 <errorSet><item><errorCode>Unsupported</errorCode></item></errorSet>"
            ),
        );
        let type_only = FleetChoice { instance_type: Some("c5.large".into()), ..FleetChoice::default() };
        let instances = [("i-1", overridden()), ("i-2", overridden()), ("i-3", type_only)];
        let expected = FleetReply {
            instances: instances.map(|(id, choice)| FleetInstance { id: id.into(), choice }).into(),
            errors: vec![FleetError { code: "Unsupported".into(), ..FleetError::default() }],
        };
        assert_eq!(cloud.create_fleet(&fleet(CapacityType::Spot)).await, Ok(expected));
    });
}

#[test]
fn a_fleet_reply_with_only_errors_is_still_a_reply() {
    with_cloud(async |server, cloud| {
        let error = "<errorCode>InsufficientInstanceCapacity</errorCode><errorMessage>none left</errorMessage>";
        server.ec2("CreateFleet", &format!("<fleetInstanceSet/><errorSet><item>{OVERRIDE}{error}</item></errorSet>"));
        let error = FleetError {
            code: "InsufficientInstanceCapacity".into(),
            message: "none left".into(),
            choice: overridden(),
        };
        let expected = FleetReply { instances: Vec::new(), errors: vec![error] };
        assert_eq!(cloud.create_fleet(&fleet(CapacityType::Spot)).await, Ok(expected));
    });
}

#[test]
fn every_instance_with_an_id_is_listed_and_an_unknown_state_is_alive() {
    with_cloud(async |server, cloud| {
        server.ec2("DescribeInstances", "<nextToken>2</nextToken>");
        server.ec2(
            "DescribeInstances",
            "<reservationSet>
               <item><instancesSet>
                 <item><instanceId>i-1</instanceId><instanceType>m5.large</instanceType><imageId>ami-1</imageId>
                   <placement><availabilityZone>us-east-1a</availabilityZone></placement>
                   <spotInstanceRequestId>sir-1</spotInstanceRequestId>
                   <launchTime>2026-08-01T10:00:00.000Z</launchTime><subnetId>subnet-1</subnetId>
                   <groupSet><item><groupId>sg-2</groupId></item><item><groupId>sg-1</groupId></item><item/></groupSet>
                   <iamInstanceProfile><arn>arn:aws:iam::1:instance-profile/a/b/demo_1</arn></iamInstanceProfile>
                   <instanceState><name>shutting-down</name></instanceState>
                   <tagSet><item><key>karpenter.sh/nodepool</key><value>default</value></item><item/></tagSet></item>
                 <item><instanceId>i-2</instanceId><instanceState><name>terminated</name></instanceState></item>
               </instancesSet></item>
               <item><instancesSet>
                 <item><instanceId>i-3</instanceId><instanceState><name>dozing</name></instanceState></item>
                 <item><instanceId>i-4</instanceId></item>
                 <item><instanceType>m5.large</instanceType></item>
               </instancesSet></item>
             </reservationSet>",
        );
        let instances = cloud.describe_instances(&[Filter::new("instance-id", ["i-*"])]).await.unwrap();
        let full = Instance {
            id: "i-1".into(),
            instance_type: "m5.large".into(),
            zone: "us-east-1a".into(),
            zone_id: None,
            capacity_type: CapacityType::Spot,
            reservation_id: None,
            partition: None,
            image_id: "ami-1".into(),
            state: InstanceState::ShuttingDown,
            tags: tags(),
            launched_at: "2026-08-01T10:00:00Z".parse().unwrap(),
            network: Network {
                subnet_id: Some("subnet-1".into()),
                security_group_ids: ["sg-1".into(), "sg-2".into()].into(),
            },
            profile: Some("demo_1".into()),
        };
        assert_eq!(instances[0], full);
        let rest: Vec<_> = instances[1..].iter().map(|instance| (instance.id.as_str(), instance.state)).collect();
        assert_eq!(
            rest,
            [("i-2", InstanceState::Terminated), ("i-3", InstanceState::Alive), ("i-4", InstanceState::Alive)]
        );
        assert_eq!(instances[1].capacity_type, CapacityType::OnDemand);

        let [_, second] = server.take();
        second.assert_form(
            "Action=DescribeInstances \n MaxResults=1000 \n NextToken=2 \n Filter.1.Name=instance-id \n Filter.1.Value.1=i-*",
        );
    });
}

#[test]
fn an_instance_is_tagged_and_terminated_by_id() {
    with_cloud(async |server, cloud| {
        server.ec2("CreateTags", "");
        server.ec2("TerminateInstances", "");
        cloud.create_tags("i-1", &Tags::from([("Name".into(), "node-1".into())])).await.unwrap();
        cloud.terminate_instance("i-1").await.unwrap();
        let [tag, terminate] = server.take();
        tag.assert_form("Action=CreateTags \n ResourceId.1=i-1 \n Tag.1.Key=Name \n Tag.1.Value=node-1");
        terminate.assert_form("Action=TerminateInstances \n InstanceId.1=i-1");
    });
}
