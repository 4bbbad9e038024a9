//! The answers, as `-o json` prints them. docs/explain-and-plan.md describes each field.

use jiff::Timestamp;
use serde::Serialize;
use tenon_model::{Price, Resources, Symbol};

pub const HOURS_A_MONTH: f64 = 730.0;

/// To the cent.
pub fn usd_per_month(hourly: Price) -> f64 {
    cents(hourly.usd_per_hour() * HOURS_A_MONTH)
}

pub(super) fn cents(usd: f64) -> f64 {
    // Adding zero turns -0 into 0.
    (usd * 100.0).round() / 100.0 + 0.0
}

/// What an answer rests on.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Basis {
    /// Of the JSON. It changes when a field goes or changes its meaning.
    pub format_version: u32,
    pub read_at: Timestamp,
    pub prices: Prices,
    /// Whole sentences: what was assumed, and what could not be known.
    pub notes: Vec<String>,
    /// What the input lacks, or has that was not used.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    pub source: PriceSource,
    pub region: Symbol,
    /// `YYYY-MM-DD`.
    pub date: String,
    /// The same as a sentence, with its limits.
    pub summary: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PriceSource {
    Aws,
    BuiltIn,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Forecast {
    #[serde(flatten)]
    pub basis: Basis,
    /// Whether any node is launched, drifted or removed.
    pub has_changes: bool,
    /// False if the work was cut short, so that more may follow.
    pub is_at_rest: bool,
    /// The plan is what follows once the pause is lifted.
    pub is_paused: bool,
    pub before: Bill,
    pub after: Bill,
    pub pools: Vec<PoolBill>,
    /// From `read_at` to the end of the last action.
    pub seconds: u64,
    pub boot_seconds: u64,
    pub drain_seconds: u64,
    /// A pod that moves twice counts twice.
    pub evictions: usize,
    /// In the order in which they begin.
    pub actions: Vec<Action>,
    /// Those of the pools: the present ones, and then those that are launched.
    pub nodes: Vec<PlannedNode>,
    pub unplaced: Vec<UnplacedPods>,
    /// As `explain nodes` ranks them.
    pub blockers: Vec<RankedBlocker>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bill {
    pub nodes: usize,
    pub usd_per_hour: Price,
    pub usd_per_month: f64,
}

impl Bill {
    pub fn of<'a>(machines: impl IntoIterator<Item = &'a Machine>) -> Self {
        let prices: Vec<_> = machines.into_iter().map(|machine| machine.usd_per_hour).collect();
        let usd_per_hour = prices.iter().flatten().copied().sum();
        Self { nodes: prices.len(), usd_per_hour, usd_per_month: usd_per_month(usd_per_hour) }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct PoolBill {
    pub name: Symbol,
    pub before: Bill,
    pub after: Bill,
}

/// Why nodes are launched or removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Reason {
    /// Pods wait for a node.
    Pending,
    /// The node is being deleted, or a command is under way for it.
    Leaving,
    Expired,
    /// Node repair.
    Unhealthy,
    /// A static pool has too few nodes, or too many.
    Replicas,
    /// A CapacityBuffer lacks room.
    Headroom,
    Empty,
    Drifted,
    Underutilized,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Action {
    pub reason: Reason,
    /// From `read_at`.
    pub starts_after_seconds: u64,
    pub ends_after_seconds: u64,
    /// Names in [`Forecast::nodes`].
    pub removes: Vec<Symbol>,
    pub launches: Vec<Symbol>,
    pub evictions: usize,
    /// What it adds to the bill. A saving is negative.
    pub usd_per_month: f64,
}

/// What a node is, and what it costs.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    /// Its Node's, or else its claim's. That of a node to be launched is made up.
    pub name: Symbol,
    pub node_claim: Option<Symbol>,
    /// Empty if it is in none.
    pub node_pool: Symbol,
    pub instance_type: Symbol,
    pub zone: Symbol,
    pub capacity_type: Symbol,
    /// `None` if there is no price for it. It then counts as nothing in every bill.
    pub usd_per_hour: Option<Price>,
    /// CPU in thousandths, and memory in bytes.
    pub allocatable: Amounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Amounts {
    pub cpu_millis: i64,
    pub memory_bytes: i64,
    pub pods: i64,
}

impl From<&Resources> for Amounts {
    fn from(resources: &Resources) -> Self {
        Self { cpu_millis: resources.cpu, memory_bytes: resources.memory, pods: resources.pods }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Fate {
    Stays,
    Removed,
    Launched,
    /// Launched, and removed again by a later action.
    Interim,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedNode {
    #[serde(flatten)]
    pub machine: Machine,
    pub fate: Fate,
    /// Of the action that removes it, or else of the one that launches it.
    pub reason: Option<Reason>,
    /// The reason for its `Drifted` condition.
    pub drift: Option<Symbol>,
    /// By its pods, daemons included. `None` when the node is not there.
    pub requested_before: Option<Amounts>,
    pub requested_after: Option<Amounts>,
    /// For a node that stays: why, where that is known.
    pub kept_by: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct UnplacedPods {
    /// `namespace/name`.
    pub pods: Vec<String>,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum BlockerKind {
    NodeAnnotation,
    PodAnnotation,
    PodDisruptionBudget,
    /// A pool's disruption budget.
    Budget,
    /// A pool's `consolidationPolicy`, or a `consolidateAfter` of `Never`.
    Policy,
    /// A pool's `consolidateAfter`.
    Timer,
    Pause,
    /// A state that no setting lifts, such as a node that is starting.
    Other,
}

/// One thing that keeps one node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hold {
    pub kind: BlockerKind,
    /// The name of the node, pod, PodDisruptionBudget or pool that has the setting.
    pub subject: String,
    pub message: String,
    /// When time alone ends it.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RankedBlocker {
    pub kind: BlockerKind,
    pub subject: String,
    /// Kind and subject, in words.
    pub title: String,
    /// When time alone has ended it for all of its nodes.
    pub until: Option<Timestamp>,
    pub nodes: Vec<Symbol>,
    /// What those nodes cost.
    pub cost_usd_per_month: f64,
    /// Their share of what Tenon would save if every blocker were lifted. A node with several blockers counts under each.
    pub saving_usd_per_month: f64,
    /// The part of that which is on nodes that have no other blocker.
    pub sole_saving_usd_per_month: f64,
}

/// What becomes of a node if nothing holds it.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "outcome", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Prospect {
    Goes {
        reason: Reason,
        /// The other nodes of the same action.
        with: Vec<Symbol>,
        replacements: Vec<Machine>,
        /// Its share.
        saving_usd_per_month: f64,
    },
    Stays {
        cause: String,
    },
    /// The work was cut short before its turn.
    Unexamined,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeStanding {
    #[serde(flatten)]
    pub machine: Machine,
    pub requested: Amounts,
    pub drift: Option<Symbol>,
    pub blockers: Vec<Hold>,
    pub unblocked: Prospect,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct FleetExplanation {
    #[serde(flatten)]
    pub basis: Basis,
    pub bill: Bill,
    /// By saving, and then by cost.
    pub blockers: Vec<RankedBlocker>,
    pub nodes: Vec<NodeStanding>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeExplanation {
    #[serde(flatten)]
    pub basis: Basis,
    pub node: NodeStanding,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// Why it was launched, as a sentence.
    pub launch: String,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PodExplanation {
    #[serde(flatten)]
    pub basis: Basis,
    /// `namespace/name`.
    pub pod: String,
    pub requests: Resources,
    pub outcome: PodOutcome,
    /// The outcome as a sentence.
    pub message: String,
    /// Where it is or will go.
    pub node: Option<Machine>,
    /// What each pool could launch for it. Heaviest first.
    pub pools: Vec<PoolAnswer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum PodOutcome {
    Bound,
    ExistingNode,
    NewNode,
    Unplaced,
    /// It has finished, is being deleted, or is a daemon's.
    NeedsNoNode,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolAnswer {
    pub name: Symbol,
    pub fits: bool,
    /// The cheapest node for the pod alone, or what rules the pool out, with the nearest miss.
    pub message: String,
}
