use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Conditions, Labels, Meta, Requirements, Resources, Symbol, Taint};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ClassRef {
    pub group: Symbol,
    pub kind: Symbol,
    pub name: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum DisruptionReason {
    Empty,
    Underutilized,
    Drifted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    Nodes(usize),
    Percent(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    pub allowance: Allowance,
    /// Empty means every reason.
    pub reasons: Vec<DisruptionReason>,
}

/// The most capacity that a pool may have, in the units of [`Resources`]. A resource with no entry has no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits(pub BTreeMap<Symbol, i64>);

impl Limits {
    /// The first resource whose limit `in_use` and `added` together would pass.
    pub fn exceeded_by(&self, in_use: &Resources, added: &Resources) -> Option<&Symbol> {
        let passes = |name: &str, limit: i64| in_use.get(name).saturating_add(added.get(name)) > limit;
        self.0.iter().find(|(name, limit)| passes(name, **limit)).map(|(name, _)| name)
    }
}

/// A NodePool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    pub meta: Meta,
    pub class: ClassRef,
    /// What every node gets: the template's labels, and those that name the pool and its class.
    pub labels: Labels,
    /// The template's annotations, and the pool's hash with its version.
    pub annotations: Labels,
    pub requirements: Requirements,
    pub taints: Vec<Taint>,
    pub startup_taints: Vec<Taint>,
    /// Copied to claims as the user spelt them.
    pub expire_after: Option<String>,
    pub termination_grace_period: Option<String>,
    pub weight: i32,
    pub limits: Limits,
    /// `None` is never.
    pub consolidate_after: Option<Duration>,
    pub budgets: Vec<Budget>,
    /// Why the pool cannot be used, naming the field. Such a pool launches nothing and loses no node.
    pub problem: Option<String>,
    pub conditions: Conditions,
    /// `status.resources`, as stored.
    pub reported_resources: Resources,
    pub reported_class_generation: i64,
}

impl Pool {
    /// How many of `nodes` may be disrupted at once for this reason. Percentages round up.
    pub fn allowed_disruptions(&self, reason: DisruptionReason, nodes: usize) -> usize {
        let applying =
            self.budgets.iter().filter(|budget| budget.reasons.is_empty() || budget.reasons.contains(&reason));
        let sizes = applying.map(|budget| match budget.allowance {
            Allowance::Nodes(count) => count,
            Allowance::Percent(percent) => nodes.saturating_mul(percent).div_ceil(100),
        });
        sizes.min().unwrap_or(usize::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_smallest_budget_for_the_reason_applies() {
        let budgets = vec![
            Budget { allowance: Allowance::Percent(10), reasons: vec![DisruptionReason::Empty] },
            Budget { allowance: Allowance::Nodes(0), reasons: vec![DisruptionReason::Drifted] },
            Budget { allowance: Allowance::Nodes(3), reasons: Vec::new() },
        ];
        let pool = Pool { budgets, ..Pool::default() };
        let allowed = |nodes| pool.allowed_disruptions(DisruptionReason::Empty, nodes);
        assert_eq!([0, 1, 10, 11, 100].map(allowed), [0, 1, 1, 2, 3]);
        assert_eq!(pool.allowed_disruptions(DisruptionReason::Drifted, 100), 0);
        assert_eq!(Pool::default().allowed_disruptions(DisruptionReason::Empty, 1), usize::MAX);
    }
}
