//! Pure functions from a snapshot of the cluster to a plan with reasons.
//!
//! Pending pods are grouped into `classes`, and `feasibility` works out which offerings and hosts suit each. Then, in
//! rounds, `assign` settles topology, `packing` chooses nodes, and `progress` accepts each pod that passes every
//! check. `claim` gives the nodes their `alternatives`, of which `variety` secures those that `minValues` asks for.
//! `reasons` explains the pods that are left.
//!
//! `consolidation` and `rehearsal` ask the same planner about pods that would lose their nodes.

mod alternatives;
mod assign;
mod claim;
mod classes;
mod consolidation;
mod diagnosis;
mod draft;
mod effort;
mod feasibility;
mod interner;
mod newcomers;
mod node_labels;
mod packing;
mod plan;
mod preferences;
mod problem;
mod progress;
mod provision;
mod reasons;
mod recovery;
mod rehearsal;
mod room;
mod snapshot;
mod standing;
mod static_nodes;
mod topology;
mod variety;

pub use consolidation::{
    Candidate, Kept, Move, PoolTotals, Prospects, Purchase, Review, disruption_cost, eviction_tier, review, still_saves,
};
pub use diagnosis::{Diagnosis, LabelMiss, Obstacle, PoolVerdict, Quote, TopologyRule};
pub use effort::Effort;
pub use plan::{Placement, Plan, PlannedClaim, PodRef, Unplaced};
pub use provision::provision;
pub use reasons::{PodExplanation, explain_pod};
pub use rehearsal::rehearse;
pub use snapshot::{Host, HostId, PodsByUid, Snapshot, Supply};
pub use standing::keep_headroom;
pub use static_nodes::{StaticNodes, plan_static};
