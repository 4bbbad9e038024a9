//! Tenon's own counters, histograms and kept gauges. Those that a scrape works out are in `pods` and `supply`.

use super::family::{Buckets, Family};
use super::{Metrics, karpenter};

/// From 100 µs to 26 s.
pub(super) const WAITS: Buckets = Buckets::Growing { first: 0.0001, factor: 4.0, count: 10 };

const BUILD: Family<2> = Family::gauge("tenon_build_info", "The release", ["version", "commit"]);
pub const LEADER: Family<0> = Family::gauge("tenon_leader", "1 on the replica that acts", []);

pub const DECISIONS: Family<2> =
    Family::counter("tenon_decisions_total", "Lines of the decision log", ["action", "reason"]);
pub const COMMANDS_COMPLETED: Family<1> =
    Family::counter("tenon_commands_completed_total", "Commands that gave up all of their nodes", ["reason"]);
pub const COMMANDS_ABORTED: Family<2> =
    Family::counter("tenon_commands_aborted_total", "Commands that returned their nodes", ["reason", "cause"]);
pub const SAVINGS: Family<1> = Family::counter(
    "tenon_savings_usd_per_hour_total",
    "The price of the nodes that completed commands removed, less that of their replacements",
    ["reason"],
);
pub const EVICTIONS: Family<3> =
    Family::counter("tenon_evictions_total", "Evictions asked for", ["nodepool", "reason", "outcome"]);
pub const PLANNING: Family<1> = Family::histogram(
    "tenon_planning_seconds",
    "The time of one run of the planner",
    ["purpose"],
    Buckets::doubling(0.005, 14),
);
pub const EVENTS_DROPPED: Family<1> =
    Family::counter("tenon_events_dropped_total", "Kubernetes events that found the queue full", ["reason"]);

pub const MAILBOX_CAPACITY: Family<1> =
    Family::gauge("tenon_mailbox_capacity", "Messages that a mailbox can hold", ["actor"]);
pub const MAILBOX_DEPTH: Family<1> = Family::gauge("tenon_mailbox_depth", "Messages in a mailbox now", ["actor"]);
pub const MAILBOX_WAIT: Family<1> = Family::histogram(
    "tenon_mailbox_wait_seconds",
    "From offering a message to its handling, the wait for room included",
    ["actor"],
    WAITS,
);

const VERSION: &str = env!("CARGO_PKG_VERSION");
const COMMIT: Option<&str> = option_env!("TENON_COMMIT");

impl Metrics {
    pub(crate) fn note_build(&self) {
        self.of(&BUILD, [VERSION, COMMIT.unwrap_or_default()]).set(1.0);
    }

    /// For a replica that stands in for Karpenter.
    pub(crate) fn note_controller(&self) {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            other => other,
        };
        self.note_build();
        self.of(&karpenter::BUILD, [VERSION, architecture, COMMIT.unwrap_or_default()]).set(1.0);
        self.of(&LEADER, []);
        // `increase` misses the step by which a series begins.
        for reason in ["empty", "underutilized"] {
            self.of(&SAVINGS, [reason]);
        }
    }
}
