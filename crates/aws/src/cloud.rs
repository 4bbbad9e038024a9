//! The calls, one method of the port each.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, ConfigLoader, Region};
use aws_sdk_ec2::types::{LocationType, ResourceType};
use tenon_actors::metrics::Metrics;
use tenon_actors::ports::{Cloud, NodeClassKind};
use tenon_ec2::NamedTemplate;
use tenon_ec2::wire::{
    EksCluster, Filter, FleetOverride, FleetReply, FleetRequest, GroupSelector, Image, Instance, InstanceProfile,
    InstanceShape, InstanceStatus, LaunchTemplate, PlacementGroup, QueueMessage, Reservation, ReservationQuery,
    SecurityGroup, SpotPrice, Subnet, Tags, ZonalShift, ZoneOffering,
};
use tenon_model::{Price, Symbol};

use crate::error::{FleetAttempts, Reply, bad_reply, dry_run_verdict, failed, unbuildable};
use crate::listing::{self, PAGE_SIZE, Page, all_matching, all_pages};
use crate::meter::metered;
use crate::pricing::Pricing;
use crate::{capacity, launch, records, shapes, template, transport};

/// For one attempt, from loading credentials to the last byte of the reply.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(30);

// The largest pages that these calls allow.
const INSTANCE_TYPE_PAGE_SIZE: i32 = 100;
const TEMPLATE_PAGE_SIZE: i32 = 200;
const MESSAGES_AT_ONCE: i32 = 10;

/// Both the long poll, which must end within an attempt, and how long a message then stays hidden.
const QUEUE_SECONDS: i32 = 20;

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("no AWS region is configured: set AWS_REGION to the cluster's region, such as us-east-1")]
    MissingRegion,
    #[error("cannot use {path}, which AWS_CA_BUNDLE names: {problem}")]
    CaBundle { path: PathBuf, problem: String },
}

/// One region of one AWS account.
pub struct AwsCloud {
    region: String,
    arc: aws_sdk_arczonalshift::Client,
    ec2: aws_sdk_ec2::Client,
    eks: aws_sdk_eks::Client,
    iam: aws_sdk_iam::Client,
    sqs: aws_sdk_sqs::Client,
    ssm: aws_sdk_ssm::Client,
    pricing: Option<Pricing>,
}

impl AwsCloud {
    /// Takes the region, credentials, endpoints and retry settings from where every AWS SDK looks for them.
    /// Credentials are first loaded by the first call.
    pub async fn from_environment() -> Result<Self, SetupError> {
        Self::load(aws_config::defaults(BehaviorVersion::latest())).await
    }

    /// The same, whatever region the environment names.
    pub async fn in_region(region: &str) -> Result<Self, SetupError> {
        Self::load(aws_config::defaults(BehaviorVersion::latest()).region(Region::new(region.to_owned()))).await
    }

    /// Reports each call from here on.
    pub fn with_metrics(self, metrics: &Metrics) -> Self {
        Self {
            region: self.region,
            arc: metered!(aws_sdk_arczonalshift, self.arc, metrics),
            ec2: metered!(aws_sdk_ec2, self.ec2, metrics),
            eks: metered!(aws_sdk_eks, self.eks, metrics),
            iam: metered!(aws_sdk_iam, self.iam, metrics),
            sqs: metered!(aws_sdk_sqs, self.sqs, metrics),
            ssm: metered!(aws_sdk_ssm, self.ssm, metrics),
            pricing: self.pricing.map(|pricing| pricing.with_metrics(metrics)),
        }
    }

    async fn load(loader: ConfigLoader) -> Result<Self, SetupError> {
        let config = loader
            .http_client(transport::shared_client()?)
            .timeout_config(TimeoutConfig::builder().operation_attempt_timeout(ATTEMPT_TIMEOUT).build())
            .load()
            .await;
        let region = records::identity(config.region()).ok_or(SetupError::MissingRegion)?;
        Ok(Self {
            region: region.to_owned(),
            arc: aws_sdk_arczonalshift::Client::new(&config),
            ec2: aws_sdk_ec2::Client::new(&config),
            eks: aws_sdk_eks::Client::new(&config),
            iam: aws_sdk_iam::Client::new(&config),
            sqs: aws_sdk_sqs::Client::new(&config),
            ssm: aws_sdk_ssm::Client::new(&config),
            pricing: Pricing::serving(region, &config),
        })
    }
}

fn one_attempt() -> aws_sdk_ec2::config::Builder {
    aws_sdk_ec2::config::Builder::new().retry_config(RetryConfig::disabled())
}

#[async_trait]
impl Cloud for AwsCloud {
    fn supported_node_classes(&self) -> Vec<NodeClassKind> {
        vec![NodeClassKind::of::<tenon_api::EC2NodeClass>()]
    }

    fn region(&self) -> &str {
        &self.region
    }

    async fn describe_cluster(&self, name: &str) -> Reply<EksCluster> {
        let reply = self.eks.describe_cluster().name(name).send().await.map_err(failed("DescribeCluster"))?;
        reply.cluster.map(records::cluster).ok_or_else(|| bad_reply("DescribeCluster gave no cluster"))
    }

    async fn describe_instance_types(&self) -> Reply<Vec<InstanceShape>> {
        all_pages(|token| async {
            let call = (self.ec2.describe_instance_types().max_results(INSTANCE_TYPE_PAGE_SIZE).set_next_token(token))
                .filters(listing::to_sdk(Filter::new("supported-virtualization-type", ["hvm"])))
                .filters(listing::to_sdk(Filter::new("processor-info.supported-architecture", shapes::ARCHITECTURES)));
            let reply = call.send().await.map_err(failed("DescribeInstanceTypes"))?;
            Ok(Page::new(reply.instance_types().iter().filter_map(shapes::shape), reply.next_token()))
        })
        .await
    }

    async fn describe_offerings(&self) -> Reply<Vec<ZoneOffering>> {
        all_pages(|token| async {
            let call = self.ec2.describe_instance_type_offerings().location_type(LocationType::AvailabilityZone);
            let call = call.max_results(PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeInstanceTypeOfferings"))?;
            Ok(Page::new(reply.instance_type_offerings().iter().filter_map(records::offering), reply.next_token()))
        })
        .await
    }

    async fn on_demand_prices(&self) -> Reply<Vec<(Symbol, Price)>> {
        match &self.pricing {
            Some(pricing) => pricing.linux_prices(&self.region).await,
            None => Ok(Vec::new()),
        }
    }

    async fn spot_prices(&self) -> Reply<Vec<SpotPrice>> {
        // A history that starts now is the prices in force.
        let now = SystemTime::now();
        all_pages(|token| async {
            let call = self.ec2.describe_spot_price_history().start_time(now.into());
            let call = call.product_descriptions("Linux/UNIX").product_descriptions("Linux/UNIX (Amazon VPC)");
            let call = call.max_results(PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeSpotPriceHistory"))?;
            Ok(Page::new(reply.spot_price_history().iter().filter_map(records::spot_price), reply.next_token()))
        })
        .await
    }

    async fn describe_subnets(&self, filters: &[Filter]) -> Reply<Vec<Subnet>> {
        let fetch = |filters, token| async {
            let call = self.ec2.describe_subnets().set_filters(filters).max_results(PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeSubnets"))?;
            Ok(Page::new(reply.subnets().iter().filter_map(records::subnet), reply.next_token()))
        };
        all_matching(filters, |subnet: &Subnet| &subnet.id, fetch).await
    }

    async fn describe_security_groups(&self, filters: &[Filter]) -> Reply<Vec<SecurityGroup>> {
        let fetch = |filters, token| async {
            let call = self.ec2.describe_security_groups().set_filters(filters);
            let call = call.max_results(PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeSecurityGroups"))?;
            Ok(Page::new(reply.security_groups().iter().filter_map(records::security_group), reply.next_token()))
        };
        all_matching(filters, |group: &SecurityGroup| &group.id, fetch).await
    }

    async fn describe_images(&self, owners: &[String], filters: &[Filter]) -> Reply<Vec<Image>> {
        let fetch = |filters, token| async {
            let call = self.ec2.describe_images().set_owners(launch::list(owners.to_vec())).set_filters(filters);
            let call = call.include_deprecated(true).max_results(PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeImages"))?;
            Ok(Page::new(reply.images().iter().filter_map(records::image), reply.next_token()))
        };
        let filters = [filters, &[Filter::new("state", ["available"])]].concat();
        all_matching(&filters, |image: &Image| &image.id, fetch).await
    }

    async fn describe_reservations(&self, query: &ReservationQuery) -> Reply<Vec<Reservation>> {
        capacity::reservations(&self.ec2, query).await
    }

    async fn describe_placement_group(&self, selector: &GroupSelector) -> Reply<Option<PlacementGroup>> {
        capacity::placement_group(&self.ec2, selector).await
    }

    async fn zonal_shifts(&self, cluster_arn: &str) -> Reply<Vec<ZonalShift>> {
        let call = self.arc.get_managed_resource().resource_identifier(cluster_arn);
        Ok(capacity::shifts(&call.send().await.map_err(failed("GetManagedResource"))?))
    }

    async fn get_parameter(&self, name: &str) -> Reply<Option<String>> {
        match self.ssm.get_parameter().name(name).send().await.map_err(failed("GetParameter")) {
            Ok(reply) => {
                let value = reply.parameter.and_then(|parameter| parameter.value);
                value.map(Some).ok_or_else(|| bad_reply("GetParameter gave no value"))
            }
            // A name may end in a version or a label.
            Err(error) if matches!(error.code.as_str(), "ParameterNotFound" | "ParameterVersionNotFound") => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn get_instance_profile(&self, name: &str) -> Reply<Option<InstanceProfile>> {
        let call = self.iam.get_instance_profile().instance_profile_name(name);
        match call.send().await.map_err(failed("GetInstanceProfile")) {
            Ok(reply) => {
                let profile = reply.instance_profile().and_then(records::instance_profile);
                profile.map(Some).ok_or_else(|| bad_reply("GetInstanceProfile gave no profile"))
            }
            Err(error) if error.code == "NoSuchEntity" => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn list_instance_profiles(&self, path_prefix: &str) -> Reply<Vec<InstanceProfile>> {
        all_pages(|marker| async {
            let call = self.iam.list_instance_profiles().path_prefix(path_prefix);
            let call = call.max_items(PAGE_SIZE).set_marker(marker);
            let reply = call.send().await.map_err(failed("ListInstanceProfiles"))?;
            let marker = records::identity(reply.marker()).filter(|_| reply.is_truncated);
            if reply.is_truncated && marker.is_none() {
                return Err(bad_reply("ListInstanceProfiles gave a truncated page with no marker"));
            }
            Ok(Page::new(reply.instance_profiles().iter().filter_map(records::instance_profile), marker))
        })
        .await
    }

    async fn create_instance_profile(&self, name: &str, path: &str, tags: &Tags) -> Reply<()> {
        let mut call = self.iam.create_instance_profile().instance_profile_name(name).path(path);
        for (key, value) in tags {
            call = call.tags(aws_sdk_iam::types::Tag::builder().key(key).value(value).build().map_err(unbuildable)?);
        }
        call.send().await.map(drop).map_err(failed("CreateInstanceProfile"))
    }

    async fn add_role_to_instance_profile(&self, profile: &str, role: &str) -> Reply<()> {
        let call = self.iam.add_role_to_instance_profile().instance_profile_name(profile).role_name(role);
        call.send().await.map(drop).map_err(failed("AddRoleToInstanceProfile"))
    }

    async fn remove_role_from_instance_profile(&self, profile: &str, role: &str) -> Reply<()> {
        let call = self.iam.remove_role_from_instance_profile().instance_profile_name(profile).role_name(role);
        call.send().await.map(drop).map_err(failed("RemoveRoleFromInstanceProfile"))
    }

    async fn delete_instance_profile(&self, name: &str) -> Reply<()> {
        let call = self.iam.delete_instance_profile().instance_profile_name(name);
        call.send().await.map(drop).map_err(failed("DeleteInstanceProfile"))
    }

    async fn describe_launch_templates(&self, filters: &[Filter]) -> Reply<Vec<String>> {
        let fetch = |filters, token| async {
            let call = self.ec2.describe_launch_templates().set_filters(filters);
            let call = call.max_results(TEMPLATE_PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeLaunchTemplates"))?;
            Ok(Page::new(reply.launch_templates().iter().filter_map(records::template_name), reply.next_token()))
        };
        all_matching(filters, String::as_str, fetch).await
    }

    async fn create_launch_template(&self, name: &str, template: &LaunchTemplate) -> Reply<()> {
        let call = (self.ec2.create_launch_template().launch_template_name(name))
            .launch_template_data(template::data(template, &self.region))
            .tag_specifications(launch::tags_on(ResourceType::LaunchTemplate, &template.tags));
        call.send().await.map(drop).map_err(failed("CreateLaunchTemplate"))
    }

    async fn delete_launch_template(&self, name: &str) -> Reply<()> {
        let call = self.ec2.delete_launch_template().launch_template_name(name);
        call.send().await.map(drop).map_err(failed("DeleteLaunchTemplate"))
    }

    async fn create_fleet(&self, request: &FleetRequest) -> Reply<FleetReply> {
        let attempts = FleetAttempts::default();
        let call = launch::fleet(self.ec2.create_fleet(), request).customize().interceptor(attempts.clone());
        let reply = call.send().await.map_err(failed("CreateFleet")).map_err(|last| attempts.judge(last))?;
        Ok(launch::fleet_reply(&reply))
    }

    async fn dry_run_fleet(&self, request: &FleetRequest) -> Reply<()> {
        let call = launch::fleet(self.ec2.create_fleet(), request).set_client_token(None).dry_run(true);
        dry_run_verdict(call.customize().config_override(one_attempt()).send().await.map_err(failed("CreateFleet")))
    }

    async fn dry_run_instance(&self, template: &NamedTemplate, place: &FleetOverride) -> Reply<()> {
        let call = launch::trial_instance(self.ec2.run_instances(), template, place);
        dry_run_verdict(call.customize().config_override(one_attempt()).send().await.map_err(failed("RunInstances")))
    }

    async fn describe_instances(&self, filters: &[Filter]) -> Reply<Vec<Instance>> {
        let fetch = |filters, token| async {
            let call = self.ec2.describe_instances().set_filters(filters).max_results(PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeInstances"))?;
            let instances = reply.reservations().iter().flat_map(|reservation| reservation.instances());
            Ok(Page::new(instances.filter_map(records::instance), reply.next_token()))
        };
        all_matching(filters, |instance: &Instance| &instance.id, fetch).await
    }

    async fn describe_instance_status(&self, filters: &[Filter]) -> Reply<Vec<InstanceStatus>> {
        let fetch = |filters, token| async {
            let call = self.ec2.describe_instance_status().set_filters(filters);
            let call = call.max_results(PAGE_SIZE).set_next_token(token);
            let reply = call.send().await.map_err(failed("DescribeInstanceStatus"))?;
            Ok(Page::new(reply.instance_statuses().iter().filter_map(records::instance_status), reply.next_token()))
        };
        all_matching(filters, |status: &InstanceStatus| &status.id, fetch).await
    }

    async fn create_tags(&self, instance_id: &str, tags: &Tags) -> Reply<()> {
        let call = self.ec2.create_tags().resources(instance_id).set_tags(launch::tag_list(tags));
        call.send().await.map(drop).map_err(failed("CreateTags"))
    }

    async fn terminate_instance(&self, instance_id: &str) -> Reply<()> {
        let call = self.ec2.terminate_instances().instance_ids(instance_id);
        // A retry would act on an old list of the node's pods. The caller lists them again first.
        call.customize().config_override(one_attempt()).send().await.map(drop).map_err(failed("TerminateInstances"))
    }

    async fn queue_url(&self, name: &str) -> Reply<String> {
        let reply = self.sqs.get_queue_url().queue_name(name).send().await.map_err(failed("GetQueueUrl"))?;
        reply.queue_url.ok_or_else(|| bad_reply("GetQueueUrl gave no URL"))
    }

    async fn receive_messages(&self, queue_url: &str) -> Reply<Vec<QueueMessage>> {
        let call = self.sqs.receive_message().queue_url(queue_url).max_number_of_messages(MESSAGES_AT_ONCE);
        let call = call.wait_time_seconds(QUEUE_SECONDS).visibility_timeout(QUEUE_SECONDS);
        let reply = call.send().await.map_err(failed("ReceiveMessage"))?;
        Ok(reply.messages.into_iter().flatten().filter_map(records::message).collect())
    }

    async fn delete_message(&self, queue_url: &str, receipt: &str) -> Reply<()> {
        let call = self.sqs.delete_message().queue_url(queue_url).receipt_handle(receipt);
        call.send().await.map(drop).map_err(failed("DeleteMessage"))
    }
}
