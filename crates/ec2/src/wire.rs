//! What Tenon sends to AWS and reads from it, cut down to the fields that it uses.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::Serialize;
use tenon_model::{CapacityType, Price, Symbol};

pub use crate::options::{ConnectionTracking, Interface};
pub use crate::placement::{GroupSelector, Placement, PlacementGroup};
pub use crate::reservation::{Reservation, ReservationKind, ReservationQuery, ReservationTarget, ReservationUse};
pub use crate::shape::{Device, InstanceShape};

pub type Tags = BTreeMap<String, String>;

/// An EC2 filter. All filters of a call must hold; any one value of a filter may match, with `*` and `?` wild.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub name: String,
    pub values: Vec<String>,
}

impl Filter {
    pub fn new<V: Into<String>>(name: impl Into<String>, values: impl IntoIterator<Item = V>) -> Self {
        Self { name: name.into(), values: values.into_iter().map(Into::into).collect() }
    }
}

/// An instance type is sold in a zone, which does not mean that it is in stock.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZoneOffering {
    pub instance_type: Symbol,
    pub zone: Symbol,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpotPrice {
    pub instance_type: Symbol,
    pub zone: Symbol,
    pub price: Price,
    pub since: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subnet {
    pub id: String,
    pub zone: Symbol,
    pub zone_id: Option<Symbol>,
    pub free_addresses: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SecurityGroup {
    pub id: String,
    pub name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    pub id: String,
    pub name: String,
    /// `x86_64`, `arm64`, or one that Tenon cannot run.
    pub architecture: String,
    pub created: Timestamp,
    pub deprecated_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EksCluster {
    pub arn: Option<String>,
    pub endpoint: Option<String>,
    /// In base64.
    pub certificate_authority: Option<String>,
    /// Such as `1.34`.
    pub version: Option<String>,
    pub service_ipv4_cidr: Option<String>,
    pub service_ipv6_cidr: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceProfile {
    pub name: String,
    pub path: String,
    pub role: Option<String>,
}

/// The contents of a launch template. Instance metadata tags are always off: Tenon's tag keys contain `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct LaunchTemplate {
    pub image_id: String,
    pub instance_profile: String,
    /// Plain text. The Cloud port encodes it.
    pub user_data: String,
    /// With none, there is one ordinary interface.
    pub interfaces: Vec<Interface>,
    /// They go inside each interface.
    pub security_group_ids: Vec<String>,
    /// This and the next three go on each interface that takes addresses.
    pub associate_public_ip: Option<bool>,
    pub ipv6: bool,
    /// Of IPv6 prefixes with `ipv6`, and else of IPv4 ones.
    pub prefix_count: Option<i32>,
    pub connection_tracking: Option<ConnectionTracking>,
    pub block_devices: Vec<BlockDevice>,
    pub metadata: MetadataOptions,
    pub detailed_monitoring: bool,
    pub nested_virtualization: Option<bool>,
    pub enclave: bool,
    pub placement: Placement,
    pub reservation: ReservationUse,
    /// Set on the template itself, on network interfaces and, for spot, on the spot request.
    pub tags: Tags,
    pub spot: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BlockDevice {
    pub device_name: Option<String>,
    pub delete_on_termination: Option<bool>,
    pub encrypted: Option<bool>,
    pub iops: Option<i32>,
    pub kms_key_id: Option<String>,
    pub snapshot_id: Option<String>,
    pub throughput: Option<i32>,
    pub initialization_rate: Option<i32>,
    pub size_gib: Option<i32>,
    pub volume_type: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct MetadataOptions {
    pub endpoint_enabled: bool,
    pub ipv6_enabled: bool,
    pub hop_limit: i32,
    pub tokens_required: bool,
}

/// An instant CreateFleet for one instance: `price-capacity-optimized` for spot, `lowest-price` on demand, or the
/// prioritized form of either if its overrides have ranks.
///
/// Equal values must give equal requests on the wire, or EC2 refuses a replay of the token.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FleetRequest {
    pub client_token: String,
    pub capacity_type: CapacityType,
    /// What its template targets, if the capacity type is reserved.
    pub reservation: Option<ReservationTarget>,
    pub templates: Vec<FleetTemplate>,
    /// Set on the fleet, the instance and its volumes.
    pub tags: Tags,
    pub context: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FleetTemplate {
    pub name: String,
    pub image_id: String,
    pub overrides: Vec<FleetOverride>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetOverride {
    pub instance_type: Symbol,
    pub subnet_id: String,
    pub zone: Symbol,
    /// The lowest goes first. All overrides of a request have one, or none has.
    pub rank: Option<u32>,
}

/// It may hold instances, errors, both or neither.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetReply {
    pub instances: Vec<FleetInstance>,
    pub errors: Vec<FleetError>,
}

/// What a reply says of an override. EC2 may leave out any field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetChoice {
    pub instance_type: Option<Symbol>,
    pub subnet_id: Option<String>,
    pub zone: Option<Symbol>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetInstance {
    pub id: String,
    pub choice: FleetChoice,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetError {
    pub code: String,
    pub message: String,
    pub choice: FleetChoice,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Instance {
    pub id: String,
    pub instance_type: Symbol,
    pub zone: Symbol,
    pub zone_id: Option<Symbol>,
    pub capacity_type: CapacityType,
    /// Only of a reservation that it was launched into on purpose, and only while that lasts.
    pub reservation_id: Option<String>,
    pub partition: Option<u8>,
    pub image_id: String,
    pub state: InstanceState,
    pub tags: Tags,
    pub launched_at: Timestamp,
    pub network: Network,
    /// The name of its instance profile.
    pub profile: Option<String>,
}

/// Where an instance is attached. EC2 leaves both out once it is going.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    pub subnet_id: Option<String>,
    pub security_group_ids: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceState {
    /// Pending, running, stopping, stopped, or a state that EC2 adds later.
    Alive,
    ShuttingDown,
    Terminated,
}

/// One record of DescribeInstanceStatus.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceStatus {
    pub id: String,
    /// Since when the instance check or the system check has failed, whichever is longer. The EBS check does not count.
    pub impaired_since: Option<Timestamp>,
    pub events: Vec<ScheduledEvent>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScheduledEvent {
    /// Such as `instance-retirement`.
    pub code: String,
    pub description: String,
}

/// Application Recovery Controller has moved the cluster's traffic away from a zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ZonalShift {
    pub zone_id: Symbol,
    /// A shift that AWS began has no set end.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueueMessage {
    /// The same each time that the message is delivered, unlike `receipt`.
    pub id: String,
    pub receipt: String,
    pub body: String,
}

/// `aws:///<zone>/<instance id>`, as in a Node's `spec.providerID`.
pub fn provider_id(zone: &str, instance_id: &str) -> Symbol {
    format!("aws:///{zone}/{instance_id}").into()
}

pub fn instance_id(provider_id: &str) -> Option<&str> {
    provider_id.strip_prefix("aws://")?.rsplit_once('/').map(|(_, id)| id).filter(|id| !id.is_empty())
}
