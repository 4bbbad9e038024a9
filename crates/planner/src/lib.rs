//! Pure functions from a snapshot of the cluster to a plan with reasons.

mod plan;
mod snapshot;

pub use plan::{Placement, Plan, PlannedClaim, PodRef, Unplaced};
pub use snapshot::{Host, HostId, PodsByUid, Snapshot, Supply};
