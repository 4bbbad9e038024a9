use tenon_ec2::wire::{Filter, InstanceState};

use super::*;
use crate::Shortage;

#[test]
fn a_fleet_takes_the_cheapest_override_in_stock_and_answers_its_token_once() {
    let (mut sim, _, cloud) = world();
    sim.set_shortages([Shortage { instance_type: Some("m5.large".into()), ..Shortage::default() }]);
    sim.block_on(async {
        let request = fleet("t", &["m5.4xlarge", "m5.large", "m5.xlarge"]);
        let missing = cloud.create_fleet(&request).await.unwrap_err();
        assert_eq!(missing.code, "InvalidLaunchTemplateName.NotFoundException");
        cloud.create_launch_template("t", &launch_template(&[])).await.unwrap();
        let reply = cloud.create_fleet(&request).await.unwrap();
        let errors: Vec<_> =
            reply.errors.iter().map(|it| (it.code.as_str(), it.choice.instance_type.as_deref())).collect();
        assert_eq!(errors, [("InsufficientInstanceCapacity", Some("m5.large"))]);
        assert_eq!(cloud.create_fleet(&request).await.unwrap(), reply);
        let changed = cloud.create_fleet(&fleet("t", &["m5.xlarge"])).await.unwrap_err();
        assert_eq!(changed.code, "IdempotentParameterMismatch");
    });
    let launched: Vec<_> = sim.instances().iter().map(|it| format!("{} {}", it.instance_type, it.price())).collect();
    assert_eq!(launched, ["m5.xlarge $0.1920/h"]);
}

#[test]
fn instances_are_filtered_and_stay_listed_for_a_while_after_they_end() {
    let (mut sim, _, cloud) = world();
    let [first, second] = ["one", "two"].map(|token| sim.block_on(launch(&*cloud, token, "m5.large", &[])));
    sim.block_on(cloud.terminate_instance(&first)).unwrap();
    for (name, value, expected) in [
        ("instance-id", first.as_str(), vec![&first]),
        ("instance-id", "i-unknown", vec![]),
        ("client-token", "two", vec![&second]),
        ("tag:karpenter.sh/nodepool", "o?*", vec![&first]),
        ("tag-key", "other", vec![]),
        ("instance-state-name", "pending", vec![&second]),
    ] {
        let found = sim.block_on(cloud.describe_instances(&[Filter::new(name, [value])])).unwrap();
        assert_eq!(found.iter().map(|instance| &instance.id).collect::<Vec<_>>(), expected, "{name}={value}");
    }
    assert!(sim.block_on(cloud.describe_instances(&[Filter::new("colour", ["red"])])).is_err());

    for (wait, expected) in
        [(0, Some(InstanceState::ShuttingDown)), (10, Some(InstanceState::Terminated)), (3600, None)]
    {
        sim.run_for(wait * SECOND);
        let found = sim.block_on(cloud.describe_instances(&[Filter::new("instance-id", [&first])])).unwrap();
        assert_eq!(found.first().map(|instance| instance.state), expected);
    }
}

#[test]
fn any_selector_finds_something_unless_it_is_said_to_be_missing() {
    let (mut sim, _, cloud) = world();
    sim.set_missing(&["nowhere"]);
    sim.block_on(async {
        let zones = async |name, values: &[&str]| {
            let subnets = cloud.describe_subnets(&[Filter::new(name, values.iter().copied())]).await.unwrap();
            subnets.iter().map(|subnet| subnet.zone.chars().last().unwrap()).collect::<String>()
        };
        assert_eq!(zones("tag:team", &["any"]).await, "abc");
        assert_eq!(zones("tag:team", &["nowhere"]).await, "");
        assert_eq!(zones("subnet-id", &["subnet-1", "subnet-2"]).await, "ab");
        assert_eq!(zones("subnet-id", &["subnet-2"]).await, "b");
        assert_eq!(cloud.describe_security_groups(&[Filter::new("group-id", ["sg-9"])]).await.unwrap()[0].id, "sg-9");

        let id = cloud.get_parameter("/aws/service/eks/arm64/standard/image_id").await.unwrap().unwrap();
        let images = cloud.describe_images(&[], &[Filter::new("image-id", [id])]).await.unwrap();
        assert_eq!(images.iter().map(|image| &image.architecture).collect::<Vec<_>>(), ["arm64"]);
        assert_eq!(cloud.get_parameter("nowhere").await, Ok(None));
    });
}

#[test]
fn a_profile_holds_one_role_and_cannot_be_deleted_with_it() {
    let (mut sim, _, cloud) = world();
    sim.block_on(async {
        cloud.create_instance_profile("p", "/karpenter/", &BTreeMap::new()).await.unwrap();
        cloud.add_role_to_instance_profile("p", "role").await.unwrap();
        assert_eq!(cloud.add_role_to_instance_profile("p", "other").await.unwrap_err().code, "LimitExceeded");
        assert_eq!(cloud.delete_instance_profile("p").await.unwrap_err().code, "DeleteConflict");
        assert_eq!(cloud.list_instance_profiles("/karp").await.unwrap()[0].role.as_deref(), Some("role"));
        cloud.remove_role_from_instance_profile("p", "role").await.unwrap();
        cloud.delete_instance_profile("p").await.unwrap();
        assert_eq!(cloud.get_instance_profile("p").await, Ok(None));
    });
}
