use jiff::Timestamp;
use tenon_model::{Pin, Price, keys};
use tenon_planner::HostId;

use crate::ledger::Refusal;

/// Why a node stays.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Blocker {
    #[error("it is not an initialized node of a valid pool")]
    NotEligible,
    #[error("it is being removed already")]
    Leaving,
    #[error("it has the annotation {}", keys::DO_NOT_DISRUPT)]
    Protected,
    #[error("the pod {0} has the annotation {key}", key = keys::DO_NOT_DISRUPT)]
    ProtectedPod(String),
    #[error("the pod {0} cannot be evicted: {1}")]
    Pinned(String, Pin),
    #[error("the pod {0} is on it or on its way there")]
    Occupied(String),
    #[error("the pod {0} can run nowhere else: {1}")]
    Stranded(String, String),
    #[error("a pod is expected on it")]
    Nominated,
    #[error("its pool's consolidateAfter or consolidationPolicy rules it out")]
    Never,
    #[error("its pool is static")]
    Static,
    #[error("its static pool's limits.nodes leaves no room for a successor")]
    NodeLimit,
    #[error("it holds room for the CapacityBuffer {0}")]
    Headroom(tenon_model::Symbol),
    #[error("its pool's consolidateAfter lasts until {0}")]
    TooSoon(Timestamp),
    #[error("its replacement costs {0}, which saves too little against {1}")]
    NoSaving(Price, Price),
    #[error("it is no longer drifted")]
    NotDrifted,
    #[error("its pool's disruption budget is used up")]
    Budget,
    #[error("disruption is paused by the annotation {} on the namespace kube-system", keys::PAUSE)]
    Paused,
    #[error("the cluster is shifted away from its zone, {0}")]
    ZoneShifted(tenon_model::Symbol),
    #[error("an earlier try failed, and the next is at {0}")]
    BackingOff(Timestamp),
    #[error("too many commands are under way")]
    Busy,
    #[error(transparent)]
    Outdated(#[from] Refusal),
    #[error("{0}, where its pods were to go, is lost")]
    DestinationLost(HostId),
    #[error("its taint or its record was changed by someone else")]
    FenceLost,
    #[error("it could not be tainted")]
    FenceFailed,
    #[error("its drain did not begin in time")]
    TimedOut,
    #[error("it could not be verified: {0}")]
    Unverified(String),
}

impl Blocker {
    /// Whether the ledger can see for itself when this ends, so that waiting longer would gain nothing.
    pub(super) fn is_in_view(&self) -> bool {
        use Blocker::*;
        matches!(
            self,
            NotEligible | Leaving | Protected | Nominated | Never | TooSoon(_) | NotDrifted | Budget | Paused
        )
    }
}
