//! Paging and filters, and the calls that resolve a node class.

use std::collections::BTreeSet;

use serde_json::json;
use tenon_actors::ports::{Cloud, CloudFailure};
use tenon_ec2::wire::{EksCluster, Filter, Image, SecurityGroup, Subnet};

use crate::scenario::{Scenario, with_cloud};
use crate::server::{Request, Server};

fn groups_page(server: &Server, ids: &[&str], next_token: &str) {
    let items: String = ids.iter().map(|id| format!("<item><groupId>{id}</groupId></item>")).collect();
    let xml = format!("<securityGroupInfo>{items}</securityGroupInfo><nextToken>{next_token}</nextToken>");
    server.ec2("DescribeSecurityGroups", &xml);
}

fn ids(groups: Vec<SecurityGroup>) -> Vec<String> {
    groups.into_iter().map(|group| group.id).collect()
}

fn filter_values(request: &Request, filter: usize) -> Vec<String> {
    let prefix = format!("Filter.{filter}.Value.");
    request.form().into_iter().filter(|(name, _)| name.starts_with(&prefix)).map(|(_, value)| value).collect()
}

#[test]
fn a_listing_goes_on_past_an_empty_page_that_has_a_token() {
    with_cloud(async |server, cloud| {
        groups_page(server, &["sg-2"], "second");
        groups_page(server, &[], "third");
        groups_page(server, &["sg-1"], "");
        assert_eq!(ids(cloud.describe_security_groups(&[]).await.unwrap()), ["sg-1", "sg-2"]);
        let [first, second, third] = server.take();
        first.assert_form("Action=DescribeSecurityGroups \n MaxResults=1000");
        assert_eq!([second, third].map(|call| call.parameter("NextToken").unwrap()), ["second", "third"]);
    });
}

#[test]
fn a_failure_on_a_later_page_fails_the_listing() {
    with_cloud(async |server, cloud| {
        groups_page(server, &["sg-1"], "second");
        server.ec2_error(400, "InvalidPaginationToken", "expired");
        assert_eq!(cloud.describe_security_groups(&[]).await.unwrap_err().code, "InvalidPaginationToken");
    });
}

#[test]
fn a_token_that_comes_round_again_fails_the_listing() {
    with_cloud(async |server, cloud| {
        for token in ["a", "b", "a"] {
            groups_page(server, &["sg-1"], token);
        }
        let error = cloud.describe_security_groups(&[]).await.unwrap_err();
        assert_eq!((error.failure, error.code.as_str()), (CloudFailure::Unavailable, "BadReply"));
        assert_eq!(server.requests().len(), 3);
    });
}

#[test]
fn long_filters_are_split_so_that_every_combination_is_asked_once() {
    with_cloud(async |server, cloud| {
        for id in ["sg-1", "sg-2", "sg-1", "sg-3"] {
            groups_page(server, &[id], "");
        }
        let values = |count| (0..count).map(|index: usize| index.to_string());
        let filters = [Filter::new("group-name", values(210)), Filter::new("tag:team", values(150))];
        assert_eq!(ids(cloud.describe_security_groups(&filters).await.unwrap()), ["sg-1", "sg-2", "sg-3"]);

        let mut asked = BTreeSet::new();
        for request in server.requests() {
            let (names, teams) = (filter_values(&request, 1), filter_values(&request, 2));
            assert!(names.len() + teams.len() <= 200);
            for name in &names {
                assert!(teams.iter().all(|team| asked.insert((name.clone(), team.clone()))));
            }
        }
        assert_eq!(asked.len(), 210 * 150);
    });
}

#[test]
fn two_hundred_values_go_in_one_call() {
    with_cloud(async |server, cloud| {
        groups_page(server, &[], "");
        cloud.describe_security_groups(&[Filter::new("group-id", vec!["sg-1"; 200])]).await.unwrap();
        let [call] = server.take();
        assert_eq!(filter_values(&call, 1).len(), 200);
    });
}

#[test]
fn a_filter_with_no_values_matches_nothing() {
    with_cloud(async |server, cloud| {
        assert_eq!(cloud.describe_instances(&[Filter::new("instance-id", [""; 0])]).await.unwrap(), []);
        assert!(server.requests().is_empty());
    });
}

#[test]
fn subnets_are_read_with_their_zones_and_free_addresses() {
    with_cloud(async |server, cloud| {
        server.ec2("DescribeSubnets", "<nextToken>2</nextToken>");
        server.ec2(
            "DescribeSubnets",
            "<subnetSet>
               <item><subnetId>subnet-1</subnetId><availabilityZone>us-east-1a</availabilityZone>
                 <availabilityZoneId>use1-az1</availabilityZoneId>
                 <availableIpAddressCount>250</availableIpAddressCount></item>
               <item><subnetId/><availabilityZone>us-east-1b</availabilityZone></item>
             </subnetSet>",
        );
        let subnet = Subnet {
            id: "subnet-1".into(),
            zone: "us-east-1a".into(),
            zone_id: Some("use1-az1".into()),
            free_addresses: 250,
        };
        let filters = [Filter::new("tag:Name", ["a&b=c *"]), Filter::new("tag-key", ["team"])];
        assert_eq!(cloud.describe_subnets(&filters).await.unwrap(), [subnet]);
        let [_, second] = server.take();
        second.assert_form(
            "Action=DescribeSubnets
             MaxResults=1000
             NextToken=2
             Filter.1.Name=tag:Name
             Filter.1.Value.1=a&b=c *
             Filter.2.Name=tag-key
             Filter.2.Value.1=team",
        );
    });
}

#[test]
fn security_groups_are_read_with_their_names() {
    with_cloud(async |server, cloud| {
        let items =
            "<item><groupId>sg-1</groupId><groupName>nodes</groupName></item><item><groupName>x</groupName></item>";
        server.ec2("DescribeSecurityGroups", &format!("<securityGroupInfo>{items}</securityGroupInfo>"));
        let group = SecurityGroup { id: "sg-1".into(), name: "nodes".into() };
        assert_eq!(cloud.describe_security_groups(&[]).await.unwrap(), [group]);
    });
}

#[test]
fn available_images_are_listed_with_the_deprecated_ones() {
    with_cloud(async |server, cloud| {
        server.ec2("DescribeImages", "<nextToken>2</nextToken>");
        server.ec2(
            "DescribeImages",
            "<imagesSet>
               <item><imageId>ami-1</imageId><name>node-1</name><architecture>riscv64</architecture>
                 <creationDate>2026-08-01T10:00:00.000Z</creationDate>
                 <deprecationTime>2028-08-01T10:00:00.000Z</deprecationTime></item>
               <item><imageId>ami-2</imageId><creationDate>yesterday</creationDate></item>
               <item><name>no-id</name></item>
             </imagesSet>",
        );
        let full = Image {
            id: "ami-1".into(),
            name: "node-1".into(),
            architecture: "riscv64".into(),
            created: "2026-08-01T10:00:00Z".parse().unwrap(),
            deprecated_at: Some("2028-08-01T10:00:00Z".parse().unwrap()),
        };
        let images = cloud.describe_images(&["self".into(), "amazon".into()], &[Filter::new("name", ["node-*"])]).await;
        assert_eq!(images.unwrap(), [full, Image { id: "ami-2".into(), ..Image::default() }]);
        let [_, second] = server.take();
        second.assert_form(
            "Action=DescribeImages
             Owner.1=self
             Owner.2=amazon
             IncludeDeprecated=true
             MaxResults=1000
             NextToken=2
             Filter.1.Name=name
             Filter.1.Value.1=node-*
             Filter.2.Name=state
             Filter.2.Value.1=available",
        );

        server.ec2("DescribeImages", "");
        cloud.describe_images(&[], &[Filter::new("image-id", ["ami-1"])]).await.unwrap();
        assert!(!server.requests()[0].body.contains("Owner"));
    });
}

#[test]
fn a_parameter_is_absent_only_when_ssm_says_so() {
    Scenario::new().without_retries().with_cloud(async |server, cloud| {
        server.reply(200, json!({"Parameter": {"Value": "ami-1"}}));
        assert_eq!(cloud.get_parameter("/aws/service/x").await, Ok(Some("ami-1".into())));
        let [call] = server.take();
        assert_eq!(call.header("x-amz-target"), Some("AmazonSSM.GetParameter"));
        assert_eq!(call.json(), json!({"Name": "/aws/service/x"}));

        server.json_error("ParameterNotFound");
        assert_eq!(cloud.get_parameter("/aws/service/x").await, Ok(None));
        server.json_error("ThrottlingException");
        assert_eq!(cloud.get_parameter("/aws/service/x").await.unwrap_err().failure, CloudFailure::Throttled);
        server.reply(200, json!({}));
        assert_eq!(cloud.get_parameter("/aws/service/x").await.unwrap_err().failure, CloudFailure::Unavailable);
    });
}

#[test]
fn a_missing_version_of_a_parameter_is_absent_too() {
    with_cloud(async |server, cloud| {
        server.json_error("ParameterVersionNotFound");
        assert_eq!(cloud.get_parameter("/images/node:7").await, Ok(None));
    });
}

#[test]
fn the_cluster_is_read_with_whichever_fields_it_has() {
    with_cloud(async |server, cloud| {
        let cluster = json!({
            "arn": "arn:demo", "endpoint": "https://demo.example", "version": "1.34", "certificateAuthority": {"data": "Q0E="},
            "kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16", "serviceIpv6Cidr": "fd00::/108"},
        });
        server.reply(200, json!({"cluster": cluster}));
        let expected = EksCluster {
            arn: Some("arn:demo".into()),
            endpoint: Some("https://demo.example".into()),
            certificate_authority: Some("Q0E=".into()),
            version: Some("1.34".into()),
            service_ipv4_cidr: Some("172.20.0.0/16".into()),
            service_ipv6_cidr: Some("fd00::/108".into()),
        };
        assert_eq!(cloud.describe_cluster("demo").await, Ok(expected));
        let [call] = server.take();
        assert_eq!((call.head.method.as_str(), call.head.uri.path()), ("GET", "/clusters/demo"));

        server.reply(200, json!({"cluster": {}}));
        assert_eq!(cloud.describe_cluster("demo").await, Ok(EksCluster::default()));
    });
}
