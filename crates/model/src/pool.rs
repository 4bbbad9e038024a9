use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    Budget, Conditions, DisruptionReason, Labels, Meta, MinValues, Requirements, Resources, Symbol, Taint, keys,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ClassRef {
    pub group: Symbol,
    pub kind: Symbol,
    pub name: Symbol,
}

/// Which nodes consolidation may take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum ConsolidationPolicy {
    WhenEmpty,
    #[default]
    WhenEmptyOrUnderutilized,
    /// As the one before, if the saving is worth the disruption.
    Balanced,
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
    pub min_values: MinValues,
    pub taints: Vec<Taint>,
    pub startup_taints: Vec<Taint>,
    /// Copied to claims as the user spelt them.
    pub expire_after: Option<String>,
    pub termination_grace_period: Option<String>,
    /// A static pool keeps this many nodes, whatever pods there are.
    pub replicas: Option<u64>,
    pub weight: i32,
    pub limits: Limits,
    /// `None` is never.
    pub consolidate_after: Option<Duration>,
    pub policy: ConsolidationPolicy,
    pub budgets: Vec<Budget>,
    /// A budget whose schedule cannot be read, by its field. The pool launches nodes, and loses none by choice.
    pub budget_problem: Option<String>,
    /// Why the pool cannot be used, naming the field. Such a pool launches nothing and loses no node.
    pub problem: Option<String>,
    pub conditions: Conditions,
    /// `status.resources`, as stored.
    pub reported_resources: Resources,
    pub reported_class_generation: i64,
    /// The hash and its version, as the pool itself is annotated.
    pub reported_hash: Labels,
}

impl Pool {
    /// How many of `nodes` may be disrupted at once for this reason.
    pub fn allowed_disruptions(&self, reason: DisruptionReason, nodes: usize, now: Timestamp) -> usize {
        let sizes = self.budgets.iter().filter_map(|budget| budget.allows(reason, nodes, now));
        if self.budget_problem.is_some() { 0 } else { sizes.min().unwrap_or(usize::MAX) }
    }

    /// The annotations that hold the hash of its template as it now stands.
    pub fn hash(&self) -> Labels {
        self.annotations.filtered(|key| [keys::POOL_HASH, keys::POOL_HASH_VERSION].contains(&key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Allowance;

    const NOW: Timestamp = Timestamp::UNIX_EPOCH;

    #[test]
    fn the_smallest_budget_for_the_reason_applies() {
        let budgets = vec![
            Budget { allowance: Allowance::Percent(10), reasons: vec![DisruptionReason::Empty], window: None },
            Budget { allowance: Allowance::Nodes(0), reasons: vec![DisruptionReason::Drifted], window: None },
            Budget { allowance: Allowance::Nodes(3), reasons: Vec::new(), window: None },
        ];
        let pool = Pool { budgets, ..Pool::default() };
        let allowed = |nodes| pool.allowed_disruptions(DisruptionReason::Empty, nodes, NOW);
        assert_eq!([0, 1, 10, 11, 100].map(allowed), [0, 1, 1, 2, 3]);
        assert_eq!(pool.allowed_disruptions(DisruptionReason::Drifted, 100, NOW), 0);
        assert_eq!(Pool::default().allowed_disruptions(DisruptionReason::Empty, 1, NOW), usize::MAX);
    }
}
