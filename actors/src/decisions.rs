//! The decision log: one line for each action, and a span with its id around everything that follows from it.
//!
//! An id is a command's own, or is made from a name, so the next leader arrives at the same one.

use std::fmt;

use tenon_model::{DisruptionReason, Symbol};
use tenon_planner::HostId;
use tracing::{Span, error_span, info};

use crate::metrics::{Metrics, own, reason_label};

/// Why a claim is deleted. A new way to remove nodes needs only a new constant here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cause {
    /// In the decision log.
    pub(crate) action: &'static str,
    /// There and in the metrics. Where Karpenter has the same cause, this is its word.
    pub(crate) reason: &'static str,
    /// Completes "deleted the claim because".
    because: &'static str,
    /// The type of the Node's condition that calls for a repair.
    pub(crate) condition: Option<&'static str>,
}

impl Cause {
    pub const EXPIRED: Self = Self::new("expire", "expired", "it has expired");
    pub const NODE_DELETED: Self = Self::new("remove", "node_deleted", "its Node was deleted");
    pub const CLAIM_DELETED: Self = Self::new("remove", "claim_deleted", "its claim was deleted, or its pool was");
    pub const SCALED_DOWN: Self = Self::new("scale_down", "scaled_down", "its pool has more nodes than replicas");

    pub const NO_CAPACITY: Self = Self::new("abandon", "insufficient_capacity", "EC2 has no capacity for it");
    pub const CLASS_NOT_READY: Self = Self::new("abandon", "nodeclass_not_ready", "its node class is not ready");
    pub const LAUNCH_TIMEOUT: Self = Self::new("abandon", "launch_timeout", "it was not launched in time");
    pub const REGISTRATION_TIMEOUT: Self =
        Self::new("abandon", "registration_timeout", "its node did not register in time");

    pub const INSTANCE_GONE: Self = Self::new("collect", "garbage_collected", "its instance is gone");
    pub const UNCLAIMED: Self = Self::new("collect", "unclaimed", "its instance has no claim");

    pub const INSTANCE_CHECK: Self = Self::new("interrupt", "instance_status", "its instance fails a status check");
    pub const SYSTEM_CHECK: Self = Self::new("interrupt", "system_status", "its instance's host fails a status check");
    pub const SCHEDULED_EVENT: Self = Self::new("interrupt", "event_status", "its instance has a scheduled event");
    pub const BLOCK_ENDS: Self = Self::new("interrupt", "capacity_block_ended", "its capacity block is about to end");

    const fn new(action: &'static str, reason: &'static str, because: &'static str) -> Self {
        Self { action, reason, because, condition: None }
    }

    pub const fn unhealthy(condition: &'static str) -> Self {
        Self { condition: Some(condition), ..Self::new("repair", "unhealthy", "its Node has been unhealthy too long") }
    }

    pub(crate) const fn interrupted(kind: tenon_ec2::NoticeKind) -> Self {
        use tenon_ec2::NoticeKind::*;
        let reason = match kind {
            SpotInterruption => "spot_interrupted",
            RebalanceAdvice => "rebalance_recommendation",
            ScheduledChange => "scheduled_change",
            Stopping => "instance_stopped",
            Terminating => "instance_terminated",
            ReservationInterruption => "capacity_reservation_interrupted",
        };
        Self::new("interrupt", reason, "its instance was interrupted")
    }

    pub(crate) fn command(reason: DisruptionReason) -> Self {
        let action = match reason {
            DisruptionReason::Empty => "remove_empty",
            DisruptionReason::Underutilized => "consolidate",
            DisruptionReason::Drifted => "drift",
        };
        Self::new(action, reason_label(reason), Self::COMMITTED)
    }

    const COMMITTED: &'static str = "its command is committed";

    /// Then the decision was logged when the command began.
    pub(crate) fn is_of_command(self) -> bool {
        self.because == Self::COMMITTED
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.because)
    }
}

pub(crate) fn launch_id(claim: &str) -> String {
    format!("{claim}/launch")
}

/// Of a claim, of a Node that has none, or of an instance that has neither.
pub(crate) fn removal_id(name: &str) -> String {
    format!("{name}/removal")
}

pub(crate) fn name_of(host: &HostId) -> &Symbol {
    let (HostId::Claim(name) | HostId::Node(name)) = host;
    name
}

/// At the highest level, so that a log of only warnings has the id too.
pub(crate) fn span(id: &str) -> Span {
    error_span!("decision", decision = id)
}

/// One line of the log.
#[derive(Default)]
pub(crate) struct Decision<'a> {
    pub id: &'a str,
    pub action: &'static str,
    pub reason: &'static str,
    /// For people.
    pub cause: String,
    /// The change to the bill, so a saving is negative. `None` if a price is not known.
    pub usd_per_hour: Option<f64>,
    /// Workload pods that lose their node.
    pub evictions: usize,
    pub pools: Vec<&'a str>,
    pub nodes: Vec<&'a str>,
    /// The claims of those nodes.
    pub claims: Vec<&'a str>,
    /// New claims.
    pub launches: Vec<&'a str>,
}

impl Decision<'_> {
    pub fn record(mut self, metrics: &Metrics) {
        self.pools.sort_unstable();
        self.pools.dedup();
        let list = |names: &[&str]| (!names.is_empty()).then(|| names.join(","));
        metrics.of(&own::DECISIONS, [self.action, self.reason]).inc();
        info!(
            decision = self.id,
            action = self.action,
            reason = self.reason,
            cause = self.cause,
            usd_per_hour = self.usd_per_hour,
            evictions = self.evictions,
            pools = list(&self.pools),
            nodes = list(&self.nodes),
            claims = list(&self.claims),
            launches = list(&self.launches),
            "decided"
        );
    }
}
