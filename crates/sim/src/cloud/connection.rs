//! The Cloud port onto the simulated account.

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use tenon_actors::ports::{Cloud, NodeClassKind};
use tenon_api::EC2NodeClass;
use tenon_ec2::NamedTemplate;
use tenon_ec2::catalogue::REGION;
use tenon_ec2::wire::{
    EksCluster, Filter, FleetOverride, FleetReply, FleetRequest, GroupSelector, Image, Instance, InstanceProfile,
    InstanceShape, InstanceStatus, LaunchTemplate, PlacementGroup, QueueMessage, Reservation, ReservationQuery,
    SecurityGroup, SpotPrice, Subnet, Tags, ZonalShift, ZoneOffering,
};
use tenon_model::{CapacityType, Price, Symbol};

use super::{Account, MARKET, Reply, SERVICE_CIDR, SERVICE_IPV6_CIDR, State};
use crate::faults::{Call, Faults, Replica, Verb};
use crate::{CERTIFICATE_AUTHORITY, KUBERNETES_VERSION};

const LONG_POLL: Duration = Duration::from_secs(20);
const ONE_WAY: Duration = Duration::from_millis(40);

pub(crate) struct CloudConnection {
    account: Account,
    faults: Faults,
    /// With `None`, no interceptor sees the calls.
    replica: Option<Replica>,
}

impl CloudConnection {
    pub fn new(account: Account, faults: Faults, replica: Option<Replica>) -> Self {
        Self { account, faults, replica }
    }

    async fn call<T>(&self, verb: Verb, name: &str, effect: impl FnOnce(&mut State) -> Reply<T>) -> Reply<T> {
        self.account.until_open().await;
        let call = self.replica.map(|replica| Call { replica, verb, kind: None, name, body: &Value::Null });
        self.faults.carry(call, ONE_WAY, || effect(&mut self.account.state())).await
    }

    /// As `call`, for one that can land after its sender has gone.
    async fn write<T: Send + 'static>(
        &self,
        verb: Verb,
        name: &str,
        effect: impl FnOnce(&mut State, Timestamp) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        self.account.until_open().await;
        let call = self.replica.map(|replica| Call { replica, verb, kind: None, name, body: &Value::Null });
        let account = self.account.clone();
        self.faults.carry_write(call, ONE_WAY, move || effect(&mut account.state(), account.time.now())).await
    }
}

#[async_trait]
impl Cloud for CloudConnection {
    fn supported_node_classes(&self) -> Vec<NodeClassKind> {
        vec![NodeClassKind::of::<EC2NodeClass>()]
    }

    fn region(&self) -> &str {
        REGION
    }

    async fn describe_cluster(&self, name: &str) -> Reply<EksCluster> {
        let cluster = |state: &mut State| EksCluster {
            arn: Some(format!("arn:aws:eks:{REGION}:000000000000:cluster/{name}")),
            endpoint: Some("https://simulated.invalid".into()),
            certificate_authority: Some(CERTIFICATE_AUTHORITY.into()),
            version: Some(KUBERNETES_VERSION.into()),
            service_ipv4_cidr: (!state.is_ipv6).then(|| SERVICE_CIDR.into()),
            service_ipv6_cidr: state.is_ipv6.then(|| SERVICE_IPV6_CIDR.into()),
        };
        self.call(Verb::DescribeCluster, name, |state| Ok(cluster(state))).await
    }

    async fn describe_instance_types(&self) -> Reply<Vec<InstanceShape>> {
        let shapes = MARKET.shapes.values();
        self.call(Verb::DescribeInstanceTypes, "", |state| {
            Ok(shapes.filter(|one| state.sells(&one.name)).cloned().collect())
        })
        .await
    }

    async fn describe_offerings(&self) -> Reply<Vec<ZoneOffering>> {
        let offerings = MARKET.offerings.iter();
        self.call(Verb::DescribeOfferings, "", |state| {
            Ok(offerings.filter(|one| state.sells(&one.instance_type)).cloned().collect())
        })
        .await
    }

    async fn on_demand_prices(&self) -> Reply<Vec<(Symbol, Price)>> {
        let prices = MARKET.on_demand.iter();
        self.call(Verb::OnDemandPrices, "", |state| Ok(prices.filter(|(name, _)| state.sells(name)).cloned().collect()))
            .await
    }

    async fn spot_prices(&self) -> Reply<Vec<SpotPrice>> {
        let since = self.account.time.now();
        let list = |state: &mut State| {
            let spot =
                MARKET.prices.iter().filter(|((name, _, how), _)| *how == CapacityType::Spot && state.sells(name));
            let prices = spot.map(|((instance_type, zone, _), &price)| SpotPrice {
                instance_type: instance_type.clone(),
                zone: zone.clone(),
                price,
                since,
            });
            Ok(prices.collect())
        };
        self.call(Verb::SpotPrices, "", list).await
    }

    async fn describe_subnets(&self, filters: &[Filter]) -> Reply<Vec<Subnet>> {
        self.call(Verb::DescribeSubnets, "", |state| Ok(state.discovery.subnets(filters))).await
    }

    async fn describe_security_groups(&self, filters: &[Filter]) -> Reply<Vec<SecurityGroup>> {
        self.call(Verb::DescribeSecurityGroups, "", |state| Ok(state.discovery.security_groups(filters))).await
    }

    async fn describe_images(&self, _owners: &[String], filters: &[Filter]) -> Reply<Vec<Image>> {
        self.call(Verb::DescribeImages, "", |state| Ok(state.discovery.images(filters))).await
    }

    async fn describe_reservations(&self, query: &ReservationQuery) -> Reply<Vec<Reservation>> {
        let time = &self.account.time;
        self.call(Verb::DescribeReservations, "", |state| state.describe_reservations(query, time.now())).await
    }

    async fn describe_placement_group(&self, selector: &GroupSelector) -> Reply<Option<PlacementGroup>> {
        self.call(Verb::DescribePlacementGroup, "", |state| Ok(state.placement_group(selector))).await
    }

    async fn zonal_shifts(&self, cluster_arn: &str) -> Reply<Vec<ZonalShift>> {
        self.call(Verb::ZonalShifts, cluster_arn, |state| Ok(state.shifts.clone())).await
    }

    async fn get_parameter(&self, name: &str) -> Reply<Option<String>> {
        self.call(Verb::GetParameter, name, |state| Ok(state.discovery.parameter(name))).await
    }

    async fn get_instance_profile(&self, name: &str) -> Reply<Option<InstanceProfile>> {
        self.call(Verb::GetInstanceProfile, name, |state| Ok(state.profiles.get(name).cloned())).await
    }

    async fn list_instance_profiles(&self, path_prefix: &str) -> Reply<Vec<InstanceProfile>> {
        let is_under = |profile: &&InstanceProfile| profile.path.starts_with(path_prefix);
        self.call(Verb::ListInstanceProfiles, "", |state| Ok(state.profiles.all().filter(is_under).cloned().collect()))
            .await
    }

    async fn create_instance_profile(&self, name: &str, path: &str, _tags: &Tags) -> Reply<()> {
        self.call(Verb::CreateInstanceProfile, name, |state| state.profiles.create(name, path)).await
    }

    async fn add_role_to_instance_profile(&self, profile: &str, role: &str) -> Reply<()> {
        self.call(Verb::AddRoleToInstanceProfile, profile, |state| state.profiles.add_role(profile, role)).await
    }

    async fn remove_role_from_instance_profile(&self, profile: &str, role: &str) -> Reply<()> {
        self.call(Verb::RemoveRoleFromInstanceProfile, profile, |state| state.profiles.remove_role(profile, role)).await
    }

    async fn delete_instance_profile(&self, name: &str) -> Reply<()> {
        self.call(Verb::DeleteInstanceProfile, name, |state| state.profiles.delete(name)).await
    }

    async fn describe_launch_templates(&self, filters: &[Filter]) -> Reply<Vec<String>> {
        self.call(Verb::DescribeLaunchTemplates, "", |state| state.instances.describe_templates(filters)).await
    }

    async fn create_launch_template(&self, name: &str, template: &LaunchTemplate) -> Reply<()> {
        self.call(Verb::CreateLaunchTemplate, name, |state| state.instances.create_template(name, template)).await
    }

    async fn delete_launch_template(&self, name: &str) -> Reply<()> {
        self.call(Verb::DeleteLaunchTemplate, name, |state| state.instances.delete_template(name)).await
    }

    async fn create_fleet(&self, request: &FleetRequest) -> Reply<FleetReply> {
        let owned = request.clone();
        self.write(Verb::CreateFleet, &request.client_token, move |state, now| state.create_fleet(&owned, now)).await
    }

    async fn dry_run_fleet(&self, request: &FleetRequest) -> Reply<()> {
        let check =
            |state: &mut State| request.templates.iter().try_for_each(|one| state.usable_template(&one.name).map(drop));
        self.call(Verb::DryRunFleet, "", check).await
    }

    async fn dry_run_instance(&self, template: &NamedTemplate, place: &FleetOverride) -> Reply<()> {
        self.call(Verb::DryRunInstance, &place.instance_type, |state| state.usable_template(&template.name).map(drop))
            .await
    }

    async fn describe_instances(&self, filters: &[Filter]) -> Reply<Vec<Instance>> {
        self.call(Verb::DescribeInstances, "", |state| {
            state.instances.describe(filters, &state.capacity, self.account.time.now())
        })
        .await
    }

    async fn describe_instance_status(&self, filters: &[Filter]) -> Reply<Vec<InstanceStatus>> {
        let time = &self.account.time;
        self.call(Verb::DescribeInstanceStatus, "", |state| state.describe_status(filters, time.now())).await
    }

    async fn create_tags(&self, instance_id: &str, tags: &Tags) -> Reply<()> {
        let tag = |state: &mut State| {
            state
                .instances
                .known(instance_id, self.account.time.now())
                .map(|instance| instance.tags.extend(tags.clone()))
        };
        self.call(Verb::CreateTags, instance_id, tag).await
    }

    async fn terminate_instance(&self, instance_id: &str) -> Reply<()> {
        let id = instance_id.to_owned();
        let terminate = move |state: &mut State, now| {
            state.instances.known(&id, now)?;
            state.instances.terminate(&id, now)
        };
        self.write(Verb::TerminateInstance, instance_id, terminate).await
    }

    async fn queue_url(&self, name: &str) -> Reply<String> {
        self.call(Verb::QueueUrl, name, |_| Ok(name.to_owned())).await
    }

    async fn receive_messages(&self, queue_url: &str) -> Reply<Vec<QueueMessage>> {
        let _ = tokio::time::timeout(LONG_POLL, self.account.until_a_message_is_visible()).await;
        self.call(Verb::ReceiveMessages, queue_url, |state| Ok(state.queue.receive(self.account.time.now()))).await
    }

    async fn delete_message(&self, _queue_url: &str, receipt: &str) -> Reply<()> {
        let delete = |state: &mut State| {
            state.queue.delete(receipt);
            Ok(())
        };
        self.call(Verb::DeleteMessage, receipt, delete).await
    }
}
