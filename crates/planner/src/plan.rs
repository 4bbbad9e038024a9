use serde::Serialize;
use tenon_model::{Labels, MinValues, Pod, Price, Requirements, Resources, Symbol, Uid};

use crate::HostId;

/// What to do about a snapshot's pending pods. Each of them appears exactly once.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub claims: Vec<PlannedClaim>,
    pub placements: Vec<Placement>,
    pub unplaced: Vec<Unplaced>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PodRef {
    pub namespace: Symbol,
    pub name: Box<str>,
    pub uid: Uid,
}

impl From<&Pod> for PodRef {
    fn from(pod: &Pod) -> Self {
        Self { namespace: pod.needs.namespace.clone(), name: pod.name.clone(), uid: pod.uid.clone() }
    }
}

/// One node to launch. Every offering that meets `requirements` holds all of `pods` and its own daemon pods.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedClaim {
    pub pool: Symbol,
    /// The pool's labels, and one value for each custom label that the pool or the pods require.
    pub labels: Labels,
    /// The pool's and the pods' requirements, and the instance types, zones and capacity types to choose from.
    pub requirements: Requirements,
    /// What its available alternatives meet of the pool's. A claim for a reservation needs no alternatives, and has none.
    pub min_values: MinValues,
    /// They are below the pool's, as only the BestEffort policy allows.
    pub relaxes_min_values: bool,
    /// The pods and the daemon pods that every alternative runs, without late items.
    pub requests: Resources,
    /// What it counts against the pool's limits until it is launched: its largest alternative, and one node.
    pub reserved: Resources,
    /// The cheapest alternative.
    pub instance_type: Symbol,
    pub price: Price,
    pub pods: Vec<PodRef>,
}

/// Pods that fit on a node that exists or is on its way.
#[derive(Clone, Debug, Serialize)]
pub struct Placement {
    pub host: HostId,
    pub pods: Vec<PodRef>,
}

/// Pods that get no node, for one shared reason.
#[derive(Clone, Debug, Serialize)]
pub struct Unplaced {
    pub pods: Vec<PodRef>,
    pub reason: String,
}
