use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use tenon_model::{
    Catalog, DaemonSet, Labels, LateItems, OfferingSet, Pod, Pool, Requirements, Resources, Symbol, Taint, Uid,
};

use crate::{Effort, Placement};

/// The cluster at one moment. It shares its pods and catalogues with their owner, so taking one copies little.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The pools that may launch. A static one launches nothing for a pod.
    pub supplies: Vec<Supply>,
    pub hosts: Vec<Host>,
    pub daemon_sets: Vec<Arc<DaemonSet>>,
    pub namespaces: BTreeMap<Symbol, Labels>,
    /// The pods to find room for. One that has a `node` is about to be evicted from a host that is closed.
    pub pending: Vec<Arc<Pod>>,
    /// Pending pods that may go on a host, but for which nothing is launched, and why.
    pub no_launch: BTreeMap<Uid, String>,
    pub late_items: LateItems,
    /// Only what pods require counts, and not what they prefer.
    pub ignores_preferences: bool,
    /// `MIN_VALUES_POLICY=BestEffort`: a pod that cannot have a pool's `minValues` gets a node with fewer.
    pub relaxes_min_values: bool,
    /// The `SpotToSpotConsolidation` gate.
    pub replaces_spot: bool,
    pub effort: Effort,
}

impl Snapshot {
    /// Takes the room that these placements give to some of `pods`.
    pub(crate) fn promise(&mut self, placements: &[Placement], pods: &[Arc<Pod>]) {
        let pods: BTreeMap<_, _> = pods.iter().map(|pod| (&pod.uid, pod)).collect();
        for placement in placements {
            if let Some(host) = self.hosts.iter_mut().find(|host| host.id == placement.host) {
                host.nominated.extend(placement.pods.iter().filter_map(|pod| pods.get(&pod.uid).copied().cloned()));
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Supply {
    pub pool: Arc<Pool>,
    pub catalog: Arc<Catalog>,
    /// The offerings that are not known to be out of capacity.
    pub available: OfferingSet,
    /// What counts against the pool's limits, `nodes` included.
    pub in_use: Resources,
}

/// A node keeps its claim's name from before it exists until it is gone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum HostId {
    Claim(Symbol),
    /// A Node with no claim.
    Node(Symbol),
}

impl fmt::Display for HostId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Claim(name) => write!(f, "nodeclaim/{name}"),
            Self::Node(name) => write!(f, "node/{name}"),
        }
    }
}

pub type PodsByUid = BTreeMap<Uid, Arc<Pod>>;

/// A node that exists or is on its way, as it will be once it has started.
#[derive(Clone, Debug)]
pub struct Host {
    pub id: HostId,
    /// Always has a hostname, which is made up until the Node exists.
    pub labels: Labels,
    /// Until the launch: what is known about the labels that it has yet to settle.
    pub undecided: Requirements,
    /// Without those that it sheds as it starts.
    pub taints: Vec<Taint>,
    /// Until the launch: only what the claim asks for.
    pub allocatable: Resources,
    /// Every bound pod that has not finished, daemon pods included.
    pub pods: Arc<PodsByUid>,
    /// Pods that are promised room here. They count as if they were bound.
    pub nominated: Vec<Arc<Pod>>,
    /// False when it is leaving, cordoned or broken: it takes no more pods.
    pub open: bool,
    /// Being deleted, or held by a command. Its workload pods will not count towards any topology for long.
    pub leaving: bool,
    /// It may still gain [`LateItems`].
    pub starting: bool,
}

impl Host {
    pub(crate) fn close(&mut self) {
        (self.open, self.leaving) = (false, true);
    }
}
