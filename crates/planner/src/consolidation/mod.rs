//! Which nodes to give up for drift or for a saving, and where their pods go.
//!
//! Each move is planned on what the moves before it leave, so all of them can run at once.

mod bargain;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use tenon_model::{CapacityType, DisruptionReason, Pod, Pool, Price, Resources, Symbol};

use self::trial::Trial;
use crate::{HostId, Plan, Snapshot};

/// Every node of a command is read in each of its rounds, and all of them stay if one must.
const MOST_NODES_MERGED: usize = 10;

/// A node that nothing keeps.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub host: HostId,
    pub pool: Arc<Pool>,
    /// Those that will want another node.
    pub pods: Vec<Arc<Pod>>,
    /// What it counts against its pool's limits.
    pub footprint: Resources,
    pub drifted_since: Option<Timestamp>,
    /// `None` unless it may be consolidated.
    pub purchase: Option<Purchase>,
}

#[derive(Clone, Debug)]
pub struct Purchase {
    pub instance_type: Symbol,
    pub capacity_type: CapacityType,
    pub price: Price,
}

/// A pool's price and disruption cost, of which the Balanced policy weighs a move's shares.
#[derive(Clone, Copy, Debug, Default)]
pub struct PoolTotals {
    pub price: Price,
    pub disruption: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Prospects {
    /// Only hosts that are ready for pods are open.
    pub snapshot: Snapshot,
    pub candidates: Vec<Candidate>,
    /// How many more nodes each pool's budget lets go.
    pub slots: BTreeMap<(Symbol, DisruptionReason), usize>,
    /// Inside their pool's `consolidateAfter`, so no destination for consolidation.
    pub settling: BTreeSet<HostId>,
    /// Pods sent to one of these would be evicted again.
    pub drifted: BTreeSet<HostId>,
    pub totals: BTreeMap<Symbol, PoolTotals>,
}

/// Nodes to remove together, with the plan for their pods.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub reason: DisruptionReason,
    pub hosts: Vec<HostId>,
    pub plan: Plan,
    /// Against the dearest offering that the replacement may become. Zero for drift.
    pub saving: Price,
}

/// A candidate that was examined and stays.
#[derive(Clone, Debug, Serialize)]
pub struct Kept {
    pub host: HostId,
    pub reason: DisruptionReason,
    pub cause: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Review {
    pub moves: Vec<Move>,
    pub kept: Vec<Kept>,
}

/// One for the node itself, and the positive costs of its pods.
pub fn disruption_cost<'a>(pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> f64 {
    1.0 + pods.into_iter().map(|pod| pod.eviction_cost.value().max(0.0)).sum::<f64>()
}

/// Replaces drifted nodes, longest drifted first, and then takes those that cost most for the disruption that they
/// cause.
pub fn review(mut prospects: Prospects) -> Review {
    let candidates = std::mem::take(&mut prospects.candidates);
    let (mut trial, mut review) = (Trial::new(prospects), Review::default());

    let mut drifted: Vec<_> = candidates.iter().filter(|node| node.drifted_since.is_some()).collect();
    drifted.sort_by_key(|node| (!node.pods.is_empty(), node.drifted_since));
    for node in drifted {
        if trial.may_take(&[node], DisruptionReason::Drifted) {
            review.note(node, DisruptionReason::Drifted, trial.replace(node).map(|found| trial.adopt(&[node], found)));
        }
    }

    let priced = candidates.iter().filter_map(|node| Some((node, node.purchase.as_ref()?.price)));
    let mut ranked: Vec<_> = priced.map(|(node, price)| (node, price.0 as f64 / disruption_cost(&node.pods))).collect();
    ranked.sort_by(|(_, a), (_, b)| b.total_cmp(a));
    let ranked: Vec<_> = ranked.into_iter().map(|(node, _)| node).collect();
    for (index, node) in ranked.iter().enumerate() {
        if trial.may_take(&[node], DisruptionReason::Underutilized) {
            let best = best_group(&trial, node, &ranked[index + 1..]);
            review.note(node, DisruptionReason::Underutilized, best.map(|(group, found)| trial.adopt(&group, found)));
        }
    }
    review
}

/// Deletes `first` if its pods fit elsewhere. Otherwise, the nodes next in rank join it for as long as one replacement
/// for all of them saves more.
fn best_group<'a>(
    trial: &Trial,
    first: &'a Candidate,
    rest: &[&'a Candidate],
) -> Result<(Vec<&'a Candidate>, Move), String> {
    let mut group = vec![first];
    let mut best = trial.consolidate(&group);
    for next in rest {
        if group.len() == MOST_NODES_MERGED || best.as_ref().is_ok_and(|found| found.plan.claims.is_empty()) {
            break;
        }
        let larger = [&group[..], &[*next]].concat();
        if trial.may_take(&larger, DisruptionReason::Underutilized) {
            let saves_more = |found: &Move| best.as_ref().ok().is_none_or(|best| found.saving > best.saving);
            // Nodes that need no replacement go by themselves.
            match trial.consolidate(&larger).ok().filter(|found| !found.plan.claims.is_empty() && saves_more(found)) {
                Some(found) => (group, best) = (larger, Ok(found)),
                None => break,
            }
        }
    }
    best.map(|found| (group, found))
}

impl Review {
    fn note(&mut self, node: &Candidate, reason: DisruptionReason, outcome: Result<Move, String>) {
        match outcome {
            Ok(found) => self.moves.push(found),
            Err(cause) => self.kept.push(Kept { host: node.host.clone(), reason, cause }),
        }
    }
}
