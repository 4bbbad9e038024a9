use std::time::Duration;

use async_trait::async_trait;
use tenon_ec2::NamedTemplate;
use tenon_ec2::wire::{
    EksCluster, Filter, FleetOverride, FleetReply, FleetRequest, GroupSelector, Image, Instance, InstanceProfile,
    InstanceShape, InstanceStatus, LaunchTemplate, PlacementGroup, QueueMessage, Reservation, ReservationQuery,
    SecurityGroup, SpotPrice, Subnet, Tags, ZonalShift, ZoneOffering,
};
use tenon_model::{Price, Symbol};

use super::NodeClassKind;

/// For this long after a launch, EC2 may deny knowing the instance.
pub(crate) const EC2_CONSISTENCY_HORIZON: Duration = Duration::from_secs(5 * 60);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{code}: {message}")]
pub struct CloudError {
    pub failure: CloudFailure,
    /// As AWS spells it, such as `InvalidInstanceID.NotFound`.
    pub code: String,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloudFailure {
    /// AWS said no, and would again.
    Refused,
    Throttled,
    /// A timeout, a broken connection, a 5xx or missing credentials. The call may have taken effect.
    Unavailable,
}

impl CloudError {
    pub fn new(failure: CloudFailure, code: impl Into<String>, message: impl Into<String>) -> Self {
        Self { failure, code: code.into(), message: message.into() }
    }
}

type Reply<T> = Result<T, CloudError>;

/// One region of one AWS account, within Karpenter's stock IAM policy. A listing is whole or an error.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// Watches, a pool's `NodeClassReady`, and whether a pool or claim is Tenon's all follow from this.
    fn supported_node_classes(&self) -> Vec<NodeClassKind>;

    fn region(&self) -> &str;

    async fn describe_cluster(&self, name: &str) -> Reply<EksCluster>;

    /// HVM types for x86_64 and arm64.
    async fn describe_instance_types(&self) -> Reply<Vec<InstanceShape>>;

    async fn describe_offerings(&self) -> Reply<Vec<ZoneOffering>>;

    /// Linux prices by instance type. Empty in a partition that has no Pricing API.
    async fn on_demand_prices(&self) -> Reply<Vec<(Symbol, Price)>>;

    /// A type and zone may appear more than once.
    async fn spot_prices(&self) -> Reply<Vec<SpotPrice>>;

    async fn describe_subnets(&self, filters: &[Filter]) -> Reply<Vec<Subnet>>;

    async fn describe_security_groups(&self, filters: &[Filter]) -> Reply<Vec<SecurityGroup>>;

    /// Available images, deprecated ones included. With no owners, those of any owner.
    async fn describe_images(&self, owners: &[String], filters: &[Filter]) -> Reply<Vec<Image>>;

    /// Active ones. An id that EC2 does not know gives none.
    async fn describe_reservations(&self, query: &ReservationQuery) -> Reply<Vec<Reservation>>;

    /// `None` if there is no such group, or it is not available.
    async fn describe_placement_group(&self, selector: &GroupSelector) -> Reply<Option<PlacementGroup>>;

    /// Those that are applied to the cluster.
    async fn zonal_shifts(&self, cluster_arn: &str) -> Reply<Vec<ZonalShift>>;

    /// `None` only when SSM says that there is no such parameter.
    async fn get_parameter(&self, name: &str) -> Reply<Option<String>>;

    async fn get_instance_profile(&self, name: &str) -> Reply<Option<InstanceProfile>>;

    async fn list_instance_profiles(&self, path_prefix: &str) -> Reply<Vec<InstanceProfile>>;

    async fn create_instance_profile(&self, name: &str, path: &str, tags: &Tags) -> Reply<()>;

    async fn add_role_to_instance_profile(&self, profile: &str, role: &str) -> Reply<()>;

    async fn remove_role_from_instance_profile(&self, profile: &str, role: &str) -> Reply<()>;

    async fn delete_instance_profile(&self, name: &str) -> Reply<()>;

    /// The names of the templates that match.
    async fn describe_launch_templates(&self, filters: &[Filter]) -> Reply<Vec<String>>;

    async fn create_launch_template(&self, name: &str, template: &LaunchTemplate) -> Reply<()>;

    async fn delete_launch_template(&self, name: &str) -> Reply<()>;

    async fn create_fleet(&self, request: &FleetRequest) -> Reply<FleetReply>;

    /// `Ok` if EC2 would have taken the request. It launches nothing, and is sent once.
    async fn dry_run_fleet(&self, request: &FleetRequest) -> Reply<()>;

    /// The same for the RunInstances that a fleet makes on its caller's behalf.
    async fn dry_run_instance(&self, template: &NamedTemplate, place: &FleetOverride) -> Reply<()>;

    /// Terminated instances stay listed for a while, and new ones may not be listed yet.
    async fn describe_instances(&self, filters: &[Filter]) -> Reply<Vec<Instance>>;

    /// Running instances of the whole account: this call cannot filter by tag.
    async fn describe_instance_status(&self, filters: &[Filter]) -> Reply<Vec<InstanceStatus>>;

    async fn create_tags(&self, instance_id: &str, tags: &Tags) -> Reply<()>;

    /// Sent once, and never retried below the port.
    async fn terminate_instance(&self, instance_id: &str) -> Reply<()>;

    async fn queue_url(&self, name: &str) -> Reply<String>;

    /// Waits up to 20 s for messages. Each comes again after 20 s unless it is deleted, and may even then.
    async fn receive_messages(&self, queue_url: &str) -> Reply<Vec<QueueMessage>>;

    async fn delete_message(&self, queue_url: &str, receipt: &str) -> Reply<()>;
}
