//! How much a consolidation must save, and how its claims keep to that.

use std::collections::BTreeMap;

use tenon_model::{ConsolidationPolicy, Price, Symbol};

use super::mover::Mover;
use super::{PoolTotals, disruption_cost};
use crate::{PlannedClaim, Supply};

/// Of the price of the nodes that go.
const LEAST_SHARE: f64 = 0.05;
/// And this much more for a node whose pods have all been moved lately.
const SHARE_FOR_MOVING_AGAIN: f64 = 0.25;
/// The Balanced policy's least share of a pool's price saved, for each share of its disruption cost.
const LEAST_BALANCE: f64 = 0.5;

pub struct Threshold {
    pub saving: Price,
    /// The Balanced policy sets it.
    pub is_balanced: bool,
}

impl Threshold {
    pub fn of(group: &[&Mover], totals: &BTreeMap<Symbol, PoolTotals>) -> Self {
        let price = |node: &&Mover| node.price().0 as f64;
        let worthwhile = group.iter().map(|node| {
            let moved = node.candidate.recently_moved as f64 / node.pods.len().max(1) as f64;
            price(node) * (LEAST_SHARE + SHARE_FOR_MOVING_AGAIN * moved)
        });
        // Each Balanced pool of the group is credited with the saving in proportion to the price that it gives up.
        let pools = group.iter().map(|node| &node.candidate.pool);
        let balanced = pools.filter(|pool| pool.policy == ConsolidationPolicy::Balanced).map(|pool| {
            let total = totals.get(&pool.meta.name).copied().unwrap_or_default();
            let own = || group.iter().filter(|node| node.candidate.pool.meta.name == pool.meta.name);
            let disrupted = own().map(|node| disruption_cost(&node.candidate.pods)).sum::<f64>();
            let credit = own().map(price).sum::<f64>().max(1.0) / group.iter().map(price).sum::<f64>().max(1.0);
            LEAST_BALANCE * total.price.0 as f64 * disrupted / total.disruption.max(1.0) / credit
        });
        let (worthwhile, balanced) = (worthwhile.sum::<f64>(), balanced.fold(0.0, f64::max));
        Self { saving: Price(worthwhile.max(balanced).round().max(1.0) as u64), is_balanced: balanced > worthwhile }
    }

    /// By how much the saving passes it.
    pub fn surplus(&self, removed: Price, launched: Price) -> Result<Price, String> {
        let saving = Price(removed.0.saturating_sub(launched.0));
        saving.0.checked_sub(self.saving.0).map(Price).ok_or_else(|| match self.is_balanced {
            _ if saving.0 == 0 => "no cheaper node would hold its pods".to_owned(),
            true => format!(
                "it would save at most {saving}, and its Balanced pool asks {} for that disruption",
                self.saving
            ),
            false => format!("it would save at most {saving}, and a move must save {}", self.saving),
        })
    }
}

/// Whether a move that was planned to save enough is still worth its evictions, now that prices may have changed.
pub fn still_saves(removed: Price, launched: Price) -> bool {
    launched.0 as f64 <= removed.0 as f64 * (1.0 - LEAST_SHARE / 2.0)
}

/// How many times their planned price the new nodes may cost. Alternatives may use up half of the saving at most.
pub fn markup(removed: Price, planned: Price, least_saving: Price) -> f64 {
    let saving = removed.0.saturating_sub(planned.0);
    1.0 + saving.saturating_sub(least_saving.0).min(saving / 2) as f64 / planned.0.max(1) as f64
}

/// The most that the claims can cost together, whatever EC2 picks.
pub fn dearest(claims: &[PlannedClaim], supplies: &[Supply]) -> Price {
    let dearest = |claim: &PlannedClaim| {
        let catalog = &supplies.iter().find(|supply| supply.pool.meta.name == claim.pool)?.catalog;
        Some(catalog.offerings().get(catalog.matching(&claim.requirements).maximum()?)?.price)
    };
    claims.iter().map(|claim| dearest(claim).unwrap_or(claim.price)).sum()
}
