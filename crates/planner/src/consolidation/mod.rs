//! Which nodes to give up for drift or for a saving, and where their pods go.
//!
//! Each move is planned on what the moves before it leave. A `trial` sketches a move on the `board`, `crossings` checks
//! that it can run at once with those, and a `replay` that kube-scheduler would find the room too. `drift` and `saving`
//! choose what to sketch.

mod bargain;
mod board;
mod crossings;
mod drift;
mod groups;
mod mover;
mod replay;
mod saving;
mod seating;
mod spot;
mod trial;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use tenon_model::{CapacityType, DisruptionReason, Needs, Pod, Pool, Price, Resources, Symbol};

pub use self::bargain::still_saves;
use self::board::Board;
use self::mover::Mover;
use self::saving::Saver;
use self::trial::Trial;
use crate::problem::Groundwork;
use crate::standing::replace_static;
use crate::{HostId, Plan, Snapshot};

/// A node that nothing keeps.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub host: HostId,
    pub pool: Arc<Pool>,
    /// Those that will want another node.
    pub pods: Vec<Arc<Pod>>,
    /// How many of those have been moved here lately.
    pub recently_moved: usize,
    /// What it counts against its pool's limits.
    pub footprint: Resources,
    pub drifted_since: Option<Timestamp>,
    /// `None` unless it may be consolidated.
    pub purchase: Option<Purchase>,
}

#[derive(Clone, Debug)]
pub struct Purchase {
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
    /// If set, the moves will be made so many at a time, so a replay takes the earlier waves as done.
    pub wave: Option<usize>,
    /// Inside their pool's `consolidateAfter`, so no destination for consolidation.
    pub settling: BTreeSet<HostId>,
    /// Pods sent to one of these would be evicted again.
    pub drifted: BTreeSet<HostId>,
    pub totals: BTreeMap<Symbol, PoolTotals>,
    /// Decides which groups of nodes are tried, where there are too many to try all.
    pub seed: u64,
}

/// Nodes to remove together, with the plan for their pods.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub reason: DisruptionReason,
    pub hosts: Vec<HostId>,
    pub plan: Plan,
    /// Against the dearest offerings that the replacements may become. Zero for drift.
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
    /// Candidates whose moves could not run at once with `moves`. The next review would take those as over.
    pub deferred: BTreeSet<HostId>,
}

/// One for the node itself, and the positive costs of its pods.
pub fn disruption_cost<'a>(pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> f64 {
    1.0 + pods.into_iter().map(|pod| pod.eviction_cost.value().max(0.0)).sum::<f64>()
}

/// Pods of a higher tier are evicted first, and find their nodes before smaller ones have split up the room. Each
/// doubling in size from half a core or 2 GiB is a tier, and so is being tied to some nodes.
pub fn eviction_tier(needs: &Needs) -> u32 {
    let millicores = needs.requests.cpu.max(needs.requests.memory >> 22).max(0);
    let is_tied = !needs.spread.is_empty() || !needs.anti_affinity.is_empty() || !needs.node_terms.is_empty();
    (millicores / 400).max(1).ilog2() + u32::from(is_tied)
}

/// Replaces drifted nodes, and then takes those that cost most for the disruption that they cause.
pub fn review(mut prospects: Prospects) -> Review {
    let mut of_static_pools = replace_static(&mut prospects);
    let pods: Vec<&Pod> = prospects.candidates.iter().flat_map(|node| &node.pods).map(|pod| &**pod).collect();
    let groundwork = Groundwork::for_residents(&prospects.snapshot, &pods);
    let problem = groundwork.problem();
    let board = Board::new(&problem);
    let movers = Mover::all(&board, &prospects.candidates);
    let mut ranked: Vec<_> = movers.iter().filter(|node| node.candidate.purchase.is_some()).collect();
    ranked.sort_by_cached_key(|node| std::cmp::Reverse((node.price().0 as f64 / node.upset()) as u64));

    // Pods are sent to the nodes that are least likely to go themselves.
    let rank: HashMap<_, _> = ranked.iter().enumerate().map(|(rank, node)| (node.berth, rank)).collect();
    let mut open: Vec<usize> = (0..problem.berths.len()).filter(|berth| problem.berths[*berth].host.open).collect();
    open.sort_by_key(|berth| rank.get(berth).map(std::cmp::Reverse));
    let without = |berths: &[usize], hosts: &BTreeSet<HostId>| -> Vec<usize> {
        berths.iter().copied().filter(|berth| !hosts.contains(&problem.berths[*berth].host.id)).collect()
    };
    let lasting = without(&open, &prospects.drifted);

    let (mut trial, mut review) = (Trial::new(&board, &prospects), Review::default());
    drift::replace(&mut trial, &movers, [&lasting, &open], &mut review);
    Saver::new(&mut trial, &prospects, &without(&lasting, &prospects.settling), &mut review).run(&ranked);
    let deferred = movers.iter().filter(|node| trial.has_deferred(node));
    review.deferred = deferred.map(|node| node.candidate.host.clone()).collect();
    review.moves.append(&mut of_static_pools.moves);
    review.kept.append(&mut of_static_pools.kept);
    review
}

impl Review {
    fn keep(&mut self, node: &Mover, reason: DisruptionReason, cause: String) {
        self.kept.push(Kept { host: node.candidate.host.clone(), reason, cause });
    }
}
