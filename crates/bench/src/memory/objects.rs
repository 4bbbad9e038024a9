//! Each object of a large cluster, as a function of its kind and its index.
//!
//! Every 40 nodes share 25 workloads, with one replica of each to a node. One workload in eight is a StatefulSet, whose
//! pods have labels and a volume of their own. Every workload has a disruption budget, and every node 5 daemon pods.

use std::fmt::{Display, Write};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_api::EC2NodeClass;
use tenon_ec2::catalogue::ZONES;
use tenon_model::{Version, whole_seconds};

use super::nodes::{self, Machine};
use super::pods;

pub const REPLICAS: usize = 40;
const WORKLOADS_ON_A_NODE: usize = 25;
const DAEMON_SETS: usize = 5;
pub const PODS_ON_A_NODE: usize = WORKLOADS_ON_A_NODE + DAEMON_SETS;
const STATEFUL_EVERY: usize = 8;
const NAMESPACES: usize = 250;

/// JSON text with `$name$` where a value of the object goes. Filling it in is far quicker than building the JSON.
pub struct Template(String);

impl From<Value> for Template {
    fn from(json: Value) -> Self {
        Self(json.to_string())
    }
}

/// What tells one object from the others of its template.
struct Blanks {
    uid: u64,
    version: Version,
    node: usize,
    workload: usize,
}

impl Template {
    fn fill(&self, Blanks { uid, version, node, workload }: Blanks) -> String {
        let mut json = String::with_capacity(self.0.len() + 512);
        for (position, piece) in self.0.split('$').enumerate() {
            let mut put = |value: &dyn Display| _ = write!(json, "{value}");
            match piece {
                _ if position.is_multiple_of(2) => put(&piece),
                "uid" => put(&format_args!("5f0c7a52-91d4-4b6e-8a37-{uid:012x}")),
                "version" => put(&version),
                "node" => put(&format_args!("ip-10-0-{}-{}.ec2.internal", node / 250, node % 250)),
                "instance" => put(&format_args!("{node:017x}")),
                "claim" => put(&format_args!("default-{node:05x}")),
                "zone" => put(&ZONES[node % ZONES.len()].0),
                "workload" => put(&format_args!("storefront-service-{workload}")),
                "namespace" => put(&format_args!("team-{}", workload % NAMESPACES)),
                "replica" => put(&(node % REPLICAS)),
                "hash" => put(&format_args!("{:010x}", workload * 0x0123_4567)),
                "suffix" => put(&format_args!("{:05x}", node * PODS_ON_A_NODE + workload % WORKLOADS_ON_A_NODE)),
                "volume" => put(&format_args!("pvc-9d1e3b70-6c2f-4e85-b419-{workload:06x}{node:06x}")),
                "cpu" => put(&format_args!("{}m", 100 + workload * 37 % 600)),
                "memory" => put(&format_args!("{}Mi", 256 + workload * 53 % 2048)),
                unknown => put(&unknown),
            }
        }
        json
    }
}

pub fn metadata(name: &str, namespace: Option<&str>) -> Value {
    let mut metadata = json!({"name": name, "uid": "$uid$", "resourceVersion": "$version$", "generation": 1});
    if let Some(namespace) = namespace {
        metadata["namespace"] = json!(namespace);
    }
    metadata
}

pub struct Objects {
    /// A multiple of [`REPLICAS`].
    nodes: usize,
    /// The only object of each of these kinds.
    pub singletons: Vec<(Kind, Value)>,
    machines: Vec<Machine>,
    csi_node: Template,
    /// With no rule, with a spread, and with anti-affinity.
    replicas: [Template; 3],
    stateful: pods::Stateful,
    daemons: Vec<pods::Daemon>,
    namespace: Template,
    budget: Template,
}

impl Objects {
    pub fn new(nodes: usize, now: Timestamp) -> Result<Self> {
        let created = whole_seconds(now).checked_sub(SignedDuration::from_hours(24))?;
        let pool = nodes::pool();
        let machines = nodes::machines(&tenon_api::read_pool(&pool.to_string())?, created)?;
        let dns = json!({"metadata": {"name": "kube-dns"}, "spec": {"clusterIP": "10.100.0.10"}});
        let class = (Kind::of_class::<EC2NodeClass>(), nodes::class());
        let mut namespace = json!({"metadata": metadata("$namespace$", None)});
        namespace["metadata"]["labels"] = json!({"team": "$namespace$"});
        Ok(Self {
            nodes,
            singletons: vec![(Kind::NODE_POOL, pool), class, (Kind::SERVICE, dns)],
            machines,
            csi_node: nodes::csi_node(),
            replicas: pods::replicas(),
            stateful: pods::stateful(),
            daemons: (0..DAEMON_SETS).map(pods::daemon).collect(),
            namespace: namespace.into(),
            budget: pods::budget(),
        })
    }

    pub fn count(&self, kind: Kind) -> usize {
        let workloads = self.nodes / REPLICAS * WORKLOADS_ON_A_NODE;
        match kind {
            Kind::NODE | Kind::NODE_CLAIM | Kind::CSI_NODE => self.nodes,
            Kind::POD => self.nodes * PODS_ON_A_NODE,
            Kind::DAEMON_SET => DAEMON_SETS,
            Kind::NAMESPACE => NAMESPACES,
            Kind::DISRUPTION_BUDGET => workloads,
            Kind::VOLUME | Kind::VOLUME_CLAIM | Kind::VOLUME_ATTACHMENT => {
                workloads.div_ceil(STATEFUL_EVERY) * REPLICAS
            }
            _ => 0,
        }
    }

    /// `index` is below the kind's [count](Self::count).
    pub fn json(&self, kind: Kind, index: usize, version: Version) -> String {
        let machine = || &self.machines[index % self.machines.len()];
        let of_volume = |template| {
            let workload = index / REPLICAS * STATEFUL_EVERY;
            (template, workload / WORKLOADS_ON_A_NODE * REPLICAS + index % REPLICAS, workload)
        };
        let (template, node, workload) = match kind {
            Kind::POD => self.pod(index / PODS_ON_A_NODE, index % PODS_ON_A_NODE),
            Kind::NODE => (&machine().node, index, 0),
            Kind::NODE_CLAIM => (&machine().claim, index, 0),
            Kind::CSI_NODE => (&self.csi_node, index, 0),
            Kind::DAEMON_SET => (&self.daemons[index].set, 0, 0),
            Kind::DISRUPTION_BUDGET => (&self.budget, 0, index),
            Kind::VOLUME => of_volume(&self.stateful.volume),
            Kind::VOLUME_CLAIM => of_volume(&self.stateful.claim),
            Kind::VOLUME_ATTACHMENT => of_volume(&self.stateful.attachment),
            _ => (&self.namespace, 0, index),
        };
        let of_kind = kind.plural.bytes().map(u64::from).sum::<u64>();
        template.fill(Blanks { uid: of_kind << 32 | index as u64, version, node, workload })
    }

    fn pod(&self, node: usize, slot: usize) -> (&Template, usize, usize) {
        let workload = node / REPLICAS * WORKLOADS_ON_A_NODE + slot;
        let [plain, spread, apart] = &self.replicas;
        let template = match slot.checked_sub(WORKLOADS_ON_A_NODE) {
            Some(daemon) => &self.daemons[daemon].pod,
            None if workload.is_multiple_of(STATEFUL_EVERY) => &self.stateful.pod,
            None if workload % 12 == 1 => apart,
            None if workload.is_multiple_of(3) => spread,
            None => plain,
        };
        (template, node, workload)
    }
}
