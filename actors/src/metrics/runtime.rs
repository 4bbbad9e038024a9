//! The series of Karpenter's libraries. An actor stands for a controller, its mailbox for a work queue, and the
//! handling of one message for a reconciliation.

use tokio::time::Instant;

use super::own::{MAILBOX_CAPACITY, MAILBOX_DEPTH, MAILBOX_WAIT, WAITS};
use super::{Family, Metrics, Series};
use crate::{ActorName, Config};

const CONTROLLER: [&str; 1] = ["controller"];
const HANDLED: Family<2> = Family::counter(
    "controller_runtime_reconcile_total",
    "Messages that an actor has handled",
    ["controller", "result"],
);
const HANDLING: Family<1> =
    Family::histogram("controller_runtime_reconcile_time_seconds", "The time to handle a message", CONTROLLER, WAITS);
const ERRORS: Family<1> =
    Family::counter("controller_runtime_reconcile_errors_total", "Steps of an actor that failed", CONTROLLER);
const BUSY: Family<1> =
    Family::gauge("controller_runtime_active_workers", "1 while an actor handles a message", CONTROLLER);
const WORKERS: Family<1> =
    Family::gauge("controller_runtime_max_concurrent_reconciles", "Messages that an actor handles at once", CONTROLLER);
const IMPOSSIBLE: [Family<1>; 3] = [
    Family::counter("controller_runtime_reconcile_panics_total", "Always 0: a panic ends the process", CONTROLLER),
    Family::counter("controller_runtime_reconcile_timeouts_total", "Always 0: a handler never waits", CONTROLLER),
    Family::counter("controller_runtime_terminal_reconcile_errors_total", "Always 0: steps are retried", CONTROLLER),
];

const QUEUE: [&str; 2] = ["name", "controller"];
const DEPTH: Family<2> = Family::gauge("workqueue_depth", "Messages in a mailbox now", QUEUE);
const ADDS: Family<2> = Family::counter("workqueue_adds_total", "Messages put in a mailbox", QUEUE);
const RETRIES: Family<2> = Family::counter("workqueue_retries_total", "Steps that failed and are tried again", QUEUE);
const WAIT: Family<2> =
    Family::histogram("workqueue_queue_duration_seconds", "From offering a message to its handling", QUEUE, WAITS);
const WORK: Family<2> =
    Family::histogram("workqueue_work_duration_seconds", "The time to handle a message", QUEUE, WAITS);
const UNFINISHED: Family<2> =
    Family::gauge("workqueue_unfinished_work_seconds", "The time spent on the message in hand", QUEUE);
const LONGEST: Family<2> =
    Family::gauge("workqueue_longest_running_processor_seconds", "The time spent on the message in hand", QUEUE);

pub const HOLDS_LEASE: Family<1> =
    Family::gauge("leader_election_master_status", "1 on the replica that holds the Lease", ["name"]);
pub const SLOW_RENEWALS: Family<1> =
    Family::counter("leader_election_slowpath_total", "Renewals that had to read the Lease first", ["name"]);

/// One actor's series, and the capacity of its mailbox.
pub(crate) struct ActorMeter {
    pub capacity: u32,
    pub depth: Series,
    pub adds: Series,
    pub wait: Series,
    busy: Series,
    busy_for: Series,
    handling: Series,
    successes: Series,
    errors: Series,
}

impl ActorMeter {
    pub fn new(metrics: &Metrics, actor: ActorName, config: &Config) -> Self {
        let (capacity, actor) = (config.mailbox_capacity(actor), actor.as_str());
        let queue = [actor, actor];
        metrics.of(&MAILBOX_CAPACITY, [actor]).set(capacity.into());
        metrics.of(&WORKERS, [actor]).set(1.0);
        IMPOSSIBLE.iter().for_each(|family| drop(metrics.of(family, [actor])));
        let meter = Self {
            capacity,
            depth: metrics.of(&MAILBOX_DEPTH, [actor]),
            adds: metrics.of(&ADDS, queue),
            wait: metrics.of(&MAILBOX_WAIT, [actor]),
            busy: metrics.of(&BUSY, [actor]),
            busy_for: metrics.of(&UNFINISHED, queue),
            handling: metrics.of(&HANDLING, [actor]),
            successes: metrics.of(&HANDLED, [actor, "success"]),
            errors: metrics.of(&ERRORS, [actor]),
        };
        metrics.alias(&meter.errors, &HANDLED, [actor, "error"]);
        for (series, family) in [
            (&meter.depth, DEPTH),
            (&meter.wait, WAIT),
            (&meter.busy_for, LONGEST),
            (&meter.handling, WORK),
            (&meter.errors, RETRIES),
        ] {
            metrics.alias(series, &family, queue);
        }
        meter
    }

    /// `tells_of_failure` is whether the message says that one of the actor's steps has failed.
    pub fn handle(&self, tells_of_failure: bool, handle: impl FnOnce()) {
        let began = Instant::now();
        self.busy.set(1.0);
        self.busy_for.count_from(began);
        handle();
        self.busy.set(0.0);
        self.busy_for.set(0.0);
        self.handling.observe(began.elapsed().as_secs_f64());
        if tells_of_failure { self.errors.inc() } else { self.successes.inc() }
    }
}
