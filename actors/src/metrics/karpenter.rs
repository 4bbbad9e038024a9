//! Karpenter's counters, histograms and kept gauges. Their names, labels and buckets are a contract with its users'
//! dashboards. The gauges that a scrape works out are in `nodes`, `pods` and `supply`.

use super::family::{Buckets, Family};

const DURATIONS: Buckets = Buckets::Listed(&[
    0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.25, 1.5,
    1.75, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 15.0, 20.0, 25.0, 30.0, 40.0, 50.0, 60.0, 120.0,
    150.0, 300.0, 450.0, 600.0,
]);
/// From 15 minutes to 30 days.
const LIFETIMES: Buckets = Buckets::Listed(&[
    900.0, 1800.0, 2700.0, 3600.0, 7200.0, 14400.0, 21600.0, 28800.0, 36000.0, 43200.0, 57600.0, 72000.0, 86400.0,
    172800.0, 259200.0, 432000.0, 864000.0, 1296000.0, 1728000.0, 2160000.0, 2592000.0,
]);
pub(super) const GO_DEFAULT: Buckets =
    Buckets::Listed(&[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0]);

pub const BUILD: Family<3> =
    Family::gauge("karpenter_build_info", "The release of Tenon", ["version", "goarch", "commit"]);

pub const CLAIMS_CREATED: Family<3> = Family::counter(
    "karpenter_nodeclaims_created_total",
    "NodeClaims created",
    ["reason", "nodepool", "min_values_relaxed"],
);
pub const CLAIMS_TERMINATED: Family<3> = Family::counter(
    "karpenter_nodeclaims_terminated_total",
    "NodeClaims that are gone",
    ["nodepool", "capacity_type", "zone"],
);
pub const CLAIMS_DISRUPTED: Family<3> = Family::counter(
    "karpenter_nodeclaims_disrupted_total",
    "NodeClaims that the controller deleted",
    ["reason", "nodepool", "capacity_type"],
);
pub const CLAIMS_REPAIRED: Family<4> = Family::counter(
    "karpenter_nodeclaims_unhealthy_disrupted_total",
    "NodeClaims deleted for a condition of their Node",
    ["condition", "nodepool", "capacity_type", "image_id"],
);
pub const CLAIM_TERMINATION: Family<1> = Family::histogram(
    "karpenter_nodeclaims_termination_duration_seconds",
    "From deleting a NodeClaim until it is gone",
    ["nodepool"],
    Buckets::doubling(1.0, 12),
);
pub const INSTANCE_TERMINATION: Family<1> = Family::histogram(
    "karpenter_nodeclaims_instance_termination_duration_seconds",
    "From terminating an instance until its NodeClaim is gone",
    ["nodepool"],
    Buckets::doubling(1.0, 11),
);

pub const NODES_CREATED: Family<2> =
    Family::counter("karpenter_nodes_created_total", "Nodes that registered", ["nodepool", "zone"]);
pub const NODES_TERMINATED: Family<2> =
    Family::counter("karpenter_nodes_terminated_total", "Nodes that are gone", ["nodepool", "zone"]);
pub const NODES_DRAINED: Family<1> =
    Family::counter("karpenter_nodes_drained_total", "Nodes whose drain has ended", ["nodepool"]);
pub const NODE_TERMINATION: Family<1> = Family::summary(
    "karpenter_nodes_termination_duration_seconds",
    "From deleting a Node until its finalizer is removed",
    ["nodepool"],
);
pub const NODE_LIFETIME: Family<1> =
    Family::histogram("karpenter_nodes_lifetime_duration_seconds", "A Node's age at its end", ["nodepool"], LIFETIMES);

pub const POD_STARTUP: Family<0> =
    Family::summary("karpenter_pods_startup_duration_seconds", "From a pod's creation until it is ready", []);
pub const POD_BINDING: Family<0> = Family::histogram(
    "karpenter_pods_bound_duration_seconds",
    "From a pod's creation until it is bound",
    [],
    DURATIONS,
);
pub const PLANNED_POD_STARTUP: Family<0> = Family::histogram(
    "karpenter_pods_provisioning_startup_duration_seconds",
    "From the first plan with room for a pod until it is ready",
    [],
    DURATIONS,
);
pub const PLANNED_POD_BINDING: Family<0> = Family::histogram(
    "karpenter_pods_provisioning_bound_duration_seconds",
    "From the first plan with room for a pod until it is bound",
    [],
    DURATIONS,
);
pub const POD_DECISION: Family<0> = Family::histogram(
    "karpenter_pods_scheduling_decision_duration_seconds",
    "From seeing that a pod needs a node until the first plan for it",
    [],
    DURATIONS,
);
pub const EVICTION_REQUESTS: Family<1> =
    Family::counter("karpenter_pods_eviction_requests_total", "Evictions asked for, by HTTP status", ["code"]);
pub const PODS_DRAINED: Family<1> = Family::counter("karpenter_pods_drained_total", "Pods evicted", ["reason"]);

pub const PRICING_ERRORS: Family<1> = Family::counter(
    "karpenter_nodepools_cost_tracker_errors_total",
    "Instances that were launched with no known price",
    ["nodepool"],
);

const COMMAND: [&str; 3] = ["decision", "reason", "consolidation_type"];
pub const DECISIONS: Family<3> =
    Family::counter("karpenter_voluntary_disruption_decisions_total", "Commands begun", COMMAND);
pub const DECISIONS_BY_POOL: Family<4> = Family::counter(
    "karpenter_voluntary_disruption_decisions_by_nodepool_total",
    "Commands begun that take a node of this pool",
    ["nodepool", "decision", "reason", "consolidation_type"],
);
pub const FAILED_COMMANDS: Family<3> = Family::counter(
    "karpenter_voluntary_disruption_queue_failures_total",
    "Commands aborted because a replacement, a read or a write failed",
    COMMAND,
);
pub const FAILED_VALIDATIONS: Family<1> = Family::counter(
    "karpenter_voluntary_disruption_failed_validations_total",
    "Nodes chosen for consolidation and kept because the cluster changed",
    ["consolidation_type"],
);
pub const SEARCH_DURATION: Family<2> = Family::histogram(
    "karpenter_voluntary_disruption_decision_evaluation_duration_seconds",
    "The time of a search that had candidates for this reason",
    ["reason", "consolidation_type"],
    DURATIONS,
);
pub const SEARCH_TIMEOUTS: Family<1> = Family::counter(
    "karpenter_voluntary_disruption_consolidation_timeouts_total",
    "Searches that ran until the planning deadline",
    ["consolidation_type"],
);
const SCORED: [&str; 3] = ["decision", "nodepool", "policy"];
pub const BALANCED_MOVES: Family<3> =
    Family::counter("karpenter_consolidation_moves_total", "Moves that the Balanced policy judged", SCORED);
pub const BALANCED_SCORE: Family<3> = Family::histogram(
    "karpenter_consolidation_score",
    "A move's share of its pool's price over its share of the disruption cost",
    SCORED,
    Buckets::Listed(&[0.1, 0.25, 0.33, 0.5, 1.0, 2.0, 5.0, 10.0]),
);

pub const PLAN_DURATION: Family<1> = Family::histogram(
    "karpenter_scheduler_scheduling_duration_seconds",
    "The time of one run of the planner",
    ["controller"],
    DURATIONS,
);
pub const PODS_IN_PLAN: Family<1> =
    Family::leaders_gauge("karpenter_scheduler_queue_depth", "Pods in the plan that is being made", ["controller"]);
pub const UNFINISHED_PLAN: Family<1> = Family::leaders_gauge(
    "karpenter_scheduler_unfinished_work_seconds",
    "How long the plan that is being made has taken so far",
    ["controller"],
);
pub const UNPLACED_PODS: Family<1> = Family::leaders_gauge(
    "karpenter_scheduler_unschedulable_pods_count",
    "Pods that the last plan found no node for",
    ["controller"],
);
pub const IGNORED_PODS: Family<0> = Family::leaders_gauge(
    "karpenter_scheduler_ignored_pods_count",
    "Pending pods that wait for something other than a node",
    [],
);
pub const PENDING_BY_ZONE: Family<2> = Family::leaders_gauge(
    "karpenter_scheduler_pending_pods_by_effective_zone_count",
    "Pods in the last plan, by the one zone that they can run in, or flexible, or none",
    ["controller", "zone"],
);

pub const SYNCED: Family<0> =
    Family::leaders_gauge("karpenter_cluster_state_synced", "1 once a new leader has read the cluster afresh", []);
pub const UNSYNCED_TIME: Family<0> = Family::leaders_gauge(
    "karpenter_cluster_state_unsynced_time_seconds",
    "How long a new leader has been reading the cluster afresh",
    [],
);

pub const MESSAGES_RECEIVED: Family<1> = Family::counter(
    "karpenter_interruption_received_messages_total",
    "Messages received from the queue",
    ["message_type"],
);
pub const MESSAGES_DELETED: Family<0> =
    Family::counter("karpenter_interruption_deleted_messages_total", "Messages deleted from the queue", []);
pub const MESSAGE_AGE: Family<0> = Family::histogram(
    "karpenter_interruption_message_queue_duration_seconds",
    "From an event until its message is received",
    [],
    DURATIONS,
);
pub const UNHEALTHY_INSTANCES: Family<1> = Family::counter(
    "karpenter_interruption_instance_status_unhealthy_total",
    "Instances removed for a status check or a scheduled event",
    ["category"],
);

pub const CLOUD_DURATION: Family<3> = Family::histogram(
    "karpenter_cloudprovider_duration_seconds",
    "The time to launch, terminate, describe or list instances",
    ["controller", "method", "provider"],
    GO_DEFAULT,
);
pub const CLOUD_ERRORS: Family<4> = Family::counter(
    "karpenter_cloudprovider_errors_total",
    "Failures to launch, terminate, describe or list instances",
    ["controller", "method", "provider", "error"],
);
pub const TERMINATION_FAILURES: Family<2> = Family::counter(
    "karpenter_cloudprovider_instance_termination_failures_total",
    "TerminateInstances calls that failed",
    ["zone", "zone_id"],
);
pub const BATCH_SIZE: Family<1> = Family::histogram(
    "karpenter_cloudprovider_batcher_batch_size",
    "Requests in one call to EC2, which is always 1",
    ["batcher"],
    Buckets::Listed(&[1.0]),
);
pub const BATCH_TIME: Family<1> = Family::histogram(
    "karpenter_cloudprovider_batcher_batch_time_seconds",
    "The wait for other requests to join a call to EC2, which is always 0",
    ["batcher"],
    Buckets::Listed(&[0.005]),
);
pub const LAUNCH_FAILURES: Family<4> = Family::counter(
    "karpenter_cloudprovider_instance_launch_failures_total",
    "Offerings that CreateFleet reported an error for",
    ["zone", "zone_id", "capacity_type", "reason"],
);
pub const USER_DATA: Family<1> = Family::leaders_gauge(
    "karpenter_ec2nodeclasses_userdata_bytes",
    "The size of the user data of the class's last launch, before base64",
    ["nodeclass"],
);
