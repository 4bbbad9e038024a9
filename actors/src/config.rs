use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use tenon_model::LateItems;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ActorName {
    Ledger,
    Provisioner,
    Disruption,
    Lifecycle,
    Interruption,
    Collector,
    Pools,
    Classes,
    Prices,
}

impl ActorName {
    pub const ALL: [Self; 9] = [
        Self::Ledger,
        Self::Provisioner,
        Self::Disruption,
        Self::Lifecycle,
        Self::Interruption,
        Self::Collector,
        Self::Pools,
        Self::Classes,
        Self::Prices,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ledger => "ledger",
            Self::Provisioner => "provisioner",
            Self::Disruption => "disruption",
            Self::Lifecycle => "lifecycle",
            Self::Interruption => "interruption",
            Self::Collector => "collector",
            Self::Pools => "pools",
            Self::Classes => "classes",
            Self::Prices => "prices",
        }
    }

    pub fn default_mailbox_capacity(self) -> u32 {
        match self {
            Self::Ledger => 1024,
            Self::Lifecycle => 256,
            _ => 64,
        }
    }
}

#[derive(Clone, Debug)]
pub struct LeaseConfig {
    pub namespace: String,
    pub name: String,
    /// Unique to this process.
    pub identity: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Planning {
    /// On a thread of its own, so that a long plan delays no actor.
    OffThread,
    /// On the actors' thread, so that a simulation replays exactly.
    Inline,
}

/// Karpenter's feature gates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gates {
    pub reserved_capacity: bool,
    pub spot_to_spot: bool,
    pub node_repair: bool,
    pub node_overlay: bool,
    pub static_capacity: bool,
    pub capacity_buffer: bool,
}

impl Default for Gates {
    fn default() -> Self {
        Self {
            reserved_capacity: true,
            spot_to_spot: false,
            node_repair: false,
            node_overlay: false,
            static_capacity: false,
            capacity_buffer: false,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Config {
    pub cluster_name: String,
    /// `None` asks EKS.
    pub cluster_endpoint: Option<String>,
    /// In base64. `None` takes the Kubernetes client's.
    pub cluster_ca_bundle: Option<String>,
    /// Ask EKS for the Kubernetes version, rather than the API server.
    pub eks_control_plane: bool,
    /// The Pricing API cannot be reached.
    pub isolated_vpc: bool,
    /// The name of an SQS queue. `None` hears of no interruptions.
    pub interruption_queue: Option<String>,
    /// The share of an instance's memory that its kernel and hypervisor keep.
    pub vm_memory_overhead: f64,
    pub reserved_enis: u32,
    pub ami_refresh: Duration,
    pub subnet_refresh: Duration,
    pub batch_idle: Duration,
    pub batch_max: Duration,
    /// From tainting a node to the consistent read that decides its removal.
    pub settle: Duration,
    pub late_items: LateItems,
    /// How long after it registers a node may still gain late items.
    pub late_item_timeout: Duration,
    /// `None` acts without electing a leader.
    pub lease: Option<LeaseConfig>,
    pub mailbox_capacities: BTreeMap<ActorName, NonZeroU32>,
    pub planning: Planning,
    /// How long one plan may search before it settles for the best so far.
    pub planning_deadline: Duration,
    pub ignores_preferences: bool,
    /// Tell kube-scheduler which new node each pod is planned for.
    pub scheduler_hints: bool,
    pub gates: Gates,
    /// Lower a pool's `minValues` to what can be had, rather than launch nothing.
    pub relaxes_min_values: bool,
    /// Leave alone a zone that Application Recovery Controller has shifted the cluster away from.
    pub zonal_shift: bool,
    /// Try each class's launch permissions in advance.
    pub dry_run: bool,
    /// Export series for single nodes, pods and conditions.
    pub observes_cluster_state: bool,
    /// Only say what Tenon would do: take no Lease, and write nothing.
    pub shadow: bool,
    /// For generated names and jitter.
    pub seed: u64,
}

impl Config {
    pub fn new(cluster_name: impl Into<String>) -> Self {
        Self {
            cluster_name: cluster_name.into(),
            cluster_endpoint: None,
            cluster_ca_bundle: None,
            eks_control_plane: false,
            isolated_vpc: false,
            interruption_queue: None,
            vm_memory_overhead: 0.075,
            reserved_enis: 0,
            ami_refresh: Duration::from_secs(60),
            subnet_refresh: Duration::from_secs(60),
            batch_idle: Duration::from_secs(1),
            batch_max: Duration::from_secs(10),
            settle: Duration::from_secs(5),
            late_items: LateItems::default(),
            late_item_timeout: Duration::from_secs(300),
            lease: None,
            mailbox_capacities: BTreeMap::new(),
            planning: Planning::OffThread,
            planning_deadline: Duration::from_secs(10),
            ignores_preferences: false,
            scheduler_hints: true,
            gates: Gates::default(),
            relaxes_min_values: false,
            zonal_shift: false,
            dry_run: true,
            observes_cluster_state: true,
            shadow: false,
            seed: 0,
        }
    }

    pub fn mailbox_capacity(&self, actor: ActorName) -> u32 {
        self.mailbox_capacities.get(&actor).map_or(actor.default_mailbox_capacity(), |capacity| capacity.get())
    }
}
