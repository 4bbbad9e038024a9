//! Ports that pass reads on and refuse everything else, without a call.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use serde_json::Value;
use tenon_ec2::NamedTemplate;
use tenon_ec2::wire::{
    EksCluster, Filter, FleetOverride, FleetReply, FleetRequest, GroupSelector, Image, Instance, InstanceProfile,
    InstanceShape, InstanceStatus, LaunchTemplate, PlacementGroup, QueueMessage, Reservation, ReservationQuery,
    SecurityGroup, SpotPrice, Subnet, Tags, ZonalShift, ZoneOffering,
};
use tenon_model::{Price, Symbol, Version};

use super::{
    Cloud, CloudError, CloudFailure, Cluster, ClusterError, Json, Kind, ListQuery, NodeClassKind, ObjectKey, Page,
    Part, Preconditions, WatchEvent,
};

const REFUSAL: &str = "this process only reads";

type Reply<T> = Result<T, CloudError>;

/// Receiving from a queue hides the message from its real reader, so that is refused too.
pub struct ReadOnly<P: ?Sized>(Arc<P>);

impl<P: ?Sized> ReadOnly<P> {
    pub fn new(port: Arc<P>) -> Self {
        Self(port)
    }
}

fn refused_write() -> ClusterError {
    ClusterError::Refused { code: 403, message: REFUSAL.to_owned() }
}

fn refused_call() -> CloudError {
    CloudError::new(CloudFailure::Refused, "ReadOnly", REFUSAL)
}

#[async_trait]
impl Cluster for ReadOnly<dyn Cluster> {
    async fn kubernetes_version(&self) -> Result<String, ClusterError> {
        self.0.kubernetes_version().await
    }

    fn certificate_authority(&self) -> Option<String> {
        self.0.certificate_authority()
    }

    async fn get(&self, key: &ObjectKey) -> Result<Json, ClusterError> {
        self.0.get(key).await
    }

    async fn list(&self, kind: Kind, query: &ListQuery) -> Result<Page, ClusterError> {
        self.0.list(kind, query).await
    }

    async fn watch(
        &self,
        kind: Kind,
        since: Version,
    ) -> Result<BoxStream<'static, Result<WatchEvent, ClusterError>>, ClusterError> {
        self.0.watch(kind, since).await
    }

    async fn create(&self, _: &ObjectKey, _: &Value) -> Result<Json, ClusterError> {
        Err(refused_write())
    }

    async fn patch(&self, _: &ObjectKey, _: Part, _: &Value) -> Result<Json, ClusterError> {
        Err(refused_write())
    }

    async fn delete(&self, _: &ObjectKey, _: &Preconditions) -> Result<(), ClusterError> {
        Err(refused_write())
    }

    async fn delete_pod(&self, _: &ObjectKey, _: &Preconditions, _: u32) -> Result<(), ClusterError> {
        Err(refused_write())
    }

    async fn evict(&self, _: &ObjectKey, _: &Preconditions) -> Result<(), ClusterError> {
        Err(refused_write())
    }
}

#[async_trait]
impl Cloud for ReadOnly<dyn Cloud> {
    fn supported_node_classes(&self) -> Vec<NodeClassKind> {
        self.0.supported_node_classes()
    }

    fn region(&self) -> &str {
        self.0.region()
    }

    async fn describe_cluster(&self, name: &str) -> Reply<EksCluster> {
        self.0.describe_cluster(name).await
    }

    async fn describe_instance_types(&self) -> Reply<Vec<InstanceShape>> {
        self.0.describe_instance_types().await
    }

    async fn describe_offerings(&self) -> Reply<Vec<ZoneOffering>> {
        self.0.describe_offerings().await
    }

    async fn on_demand_prices(&self) -> Reply<Vec<(Symbol, Price)>> {
        self.0.on_demand_prices().await
    }

    async fn spot_prices(&self) -> Reply<Vec<SpotPrice>> {
        self.0.spot_prices().await
    }

    async fn describe_subnets(&self, filters: &[Filter]) -> Reply<Vec<Subnet>> {
        self.0.describe_subnets(filters).await
    }

    async fn describe_security_groups(&self, filters: &[Filter]) -> Reply<Vec<SecurityGroup>> {
        self.0.describe_security_groups(filters).await
    }

    async fn describe_images(&self, owners: &[String], filters: &[Filter]) -> Reply<Vec<Image>> {
        self.0.describe_images(owners, filters).await
    }

    async fn describe_reservations(&self, query: &ReservationQuery) -> Reply<Vec<Reservation>> {
        self.0.describe_reservations(query).await
    }

    async fn describe_placement_group(&self, selector: &GroupSelector) -> Reply<Option<PlacementGroup>> {
        self.0.describe_placement_group(selector).await
    }

    async fn zonal_shifts(&self, cluster_arn: &str) -> Reply<Vec<ZonalShift>> {
        self.0.zonal_shifts(cluster_arn).await
    }

    async fn get_parameter(&self, name: &str) -> Reply<Option<String>> {
        self.0.get_parameter(name).await
    }

    async fn get_instance_profile(&self, name: &str) -> Reply<Option<InstanceProfile>> {
        self.0.get_instance_profile(name).await
    }

    async fn list_instance_profiles(&self, path_prefix: &str) -> Reply<Vec<InstanceProfile>> {
        self.0.list_instance_profiles(path_prefix).await
    }

    async fn describe_launch_templates(&self, filters: &[Filter]) -> Reply<Vec<String>> {
        self.0.describe_launch_templates(filters).await
    }

    async fn describe_instances(&self, filters: &[Filter]) -> Reply<Vec<Instance>> {
        self.0.describe_instances(filters).await
    }

    async fn describe_instance_status(&self, filters: &[Filter]) -> Reply<Vec<InstanceStatus>> {
        self.0.describe_instance_status(filters).await
    }

    async fn queue_url(&self, name: &str) -> Reply<String> {
        self.0.queue_url(name).await
    }

    async fn create_instance_profile(&self, _: &str, _: &str, _: &Tags) -> Reply<()> {
        Err(refused_call())
    }

    async fn add_role_to_instance_profile(&self, _: &str, _: &str) -> Reply<()> {
        Err(refused_call())
    }

    async fn remove_role_from_instance_profile(&self, _: &str, _: &str) -> Reply<()> {
        Err(refused_call())
    }

    async fn delete_instance_profile(&self, _: &str) -> Reply<()> {
        Err(refused_call())
    }

    async fn create_launch_template(&self, _: &str, _: &LaunchTemplate) -> Reply<()> {
        Err(refused_call())
    }

    async fn delete_launch_template(&self, _: &str) -> Reply<()> {
        Err(refused_call())
    }

    async fn create_fleet(&self, _: &FleetRequest) -> Reply<FleetReply> {
        Err(refused_call())
    }

    async fn dry_run_fleet(&self, _: &FleetRequest) -> Reply<()> {
        Err(refused_call())
    }

    async fn dry_run_instance(&self, _: &NamedTemplate, _: &FleetOverride) -> Reply<()> {
        Err(refused_call())
    }

    async fn create_tags(&self, _: &str, _: &Tags) -> Reply<()> {
        Err(refused_call())
    }

    async fn terminate_instance(&self, _: &str) -> Reply<()> {
        Err(refused_call())
    }

    async fn receive_messages(&self, _: &str) -> Reply<Vec<QueueMessage>> {
        Err(refused_call())
    }

    async fn delete_message(&self, _: &str, _: &str) -> Reply<()> {
        Err(refused_call())
    }
}
