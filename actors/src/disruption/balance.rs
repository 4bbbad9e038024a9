//! The scores of moves in pools whose policy is Balanced. The planner has judged them, and this only reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_model::{ConsolidationPolicy, DisruptionReason, Pool, Price, Symbol};
use tenon_planner::{HostId, Kept, Move, PoolTotals, Prospects, disruption_cost};

use crate::ledger::Target;
use crate::metrics::karpenter;
use crate::ports::Kind;
use crate::recorder::About;
use crate::services::Services;

const POLICY: &str = "Balanced";

struct Weighed {
    pool: Arc<Pool>,
    price: Price,
    disruption: f64,
}

/// What a score needs of the prospects, which the planner takes away.
#[derive(Default)]
pub(super) struct Scales {
    /// Empty if no candidate's pool is Balanced.
    candidates: BTreeMap<HostId, Weighed>,
    totals: BTreeMap<Symbol, PoolTotals>,
}

fn is_balanced(pool: &Pool) -> bool {
    pool.policy == ConsolidationPolicy::Balanced
}

impl Scales {
    pub fn of(prospects: &Prospects) -> Self {
        if !prospects.candidates.iter().any(|node| is_balanced(&node.pool)) {
            return Self::default();
        }
        let weighed = prospects.candidates.iter().filter_map(|node| {
            let (price, disruption) = (node.purchase.as_ref()?.price, disruption_cost(&node.pods));
            Some((node.host.clone(), Weighed { pool: node.pool.clone(), price, disruption }))
        });
        Self { candidates: weighed.collect(), totals: prospects.totals.clone() }
    }

    /// Each pool is credited with the saving in proportion to the price that it gives up.
    pub fn report_approval(&self, services: &Services, wanted: &Move, targets: &[Target]) {
        let nodes: Vec<_> = wanted.hosts.iter().filter_map(|host| self.candidates.get(host)).collect();
        let pools = nodes.iter().map(|node| (&node.pool.meta.name, &node.pool));
        let pools: BTreeMap<_, _> = pools.filter(|_| wanted.reason == DisruptionReason::Underutilized).collect();
        let removed: f64 = nodes.iter().map(|node| node.price.usd_per_hour()).sum();
        let saving = removed - wanted.plan.claims.iter().map(|claim| claim.price.usd_per_hour()).sum::<f64>();
        for (name, pool) in pools.into_iter().filter(|(_, pool)| is_balanced(pool)) {
            let own = || nodes.iter().filter(|node| node.pool.meta.name == *name);
            let total = self.totals.get(name).copied().unwrap_or_default();
            let credit = saving * own().map(|node| node.price.usd_per_hour()).sum::<f64>() / removed;
            let saved = 100.0 * credit / total.price.usd_per_hour();
            let disrupted = 100.0 * own().map(|node| node.disruption).sum::<f64>() / total.disruption;
            let (score, labels) = (saved / disrupted, ["approved", name, POLICY]);
            services.metrics.of(&karpenter::BALANCED_MOVES, labels).inc();
            services.metrics.of(&karpenter::BALANCED_SCORE, labels).observe(score);
            let message = format!(
                "Score {score:.2}: it saves {saved:.1}% of the pool's price for {disrupted:.1}% of its disruption"
            );
            match targets {
                [target] => services.recorder.normal_on_both(target, "ConsolidationApproved", &message),
                _ => services.recorder.normal(
                    About::object(Kind::NODE_POOL, &pool.meta),
                    "ConsolidationApproved",
                    message,
                ),
            }
        }
    }

    /// The planner gives up on a node before it knows the best move for it, so there is no score.
    pub fn report_rejection(&self, services: &Services, Kept { host, reason, .. }: &Kept) {
        let node = self.candidates.get(host).filter(|node| is_balanced(&node.pool));
        if let Some(node) = node.filter(|_| *reason == DisruptionReason::Underutilized) {
            services.metrics.of(&karpenter::BALANCED_MOVES, ["rejected", &node.pool.meta.name, POLICY]).inc();
        }
    }
}
