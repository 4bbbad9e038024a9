//! When the pools' budgets let moves begin.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Pool, Symbol, after};

use crate::ledger::{Headcounts, MOST_COMMANDS};

/// A schedule that fires every minute and never frees a slot is given up on.
const MOST_EDGES: usize = 2000;

/// A move, as a budget sees it.
pub(super) struct Booking {
    pub reason: DisruptionReason,
    /// By pool.
    pub nodes: BTreeMap<Symbol, usize>,
    pub takes: Duration,
}

pub(super) struct Timetable<'a> {
    pub pools: &'a BTreeMap<Symbol, Arc<Pool>>,
    pub counts: Headcounts,
    /// Nothing later is looked at.
    pub horizon: Timestamp,
}

impl Timetable<'_> {
    pub fn free_slots(&self, pool: &Symbol, reason: DisruptionReason, at: Timestamp) -> usize {
        self.pools.get(pool).map_or(0, |pool| self.counts.free_slots(pool, reason, at))
    }

    /// The first time from `from` on at which so many nodes may go together.
    pub fn opening(&self, pool: &Symbol, reason: DisruptionReason, nodes: usize, from: Timestamp) -> Option<Timestamp> {
        let windows = || self.pools.get(pool).into_iter().flat_map(|pool| &pool.budgets).flat_map(|it| &it.window);
        let edges = std::iter::successors(Some(from), |at| windows().filter_map(|it| it.next_change(*at)).min());
        let mut edges = edges.take_while(|at| *at == from || *at <= self.horizon).take(MOST_EDGES);
        edges.find(|at| self.free_slots(pool, reason, *at) >= nodes)
    }

    /// Moves go in waves, each as large as the budgets allow. `None` for one that they never let go.
    pub fn starts(&self, bookings: &[Booking], mut now: Timestamp) -> Vec<Option<Timestamp>> {
        let (mut starts, mut waiting) = (vec![None; bookings.len()], Vec::from_iter(0..bookings.len()));
        while !waiting.is_empty() {
            let wave = self.wave(bookings, &mut waiting, now);
            wave.iter().for_each(|index| starts[*index] = Some(now));
            let end = wave.iter().map(|index| after(now, bookings[*index].takes)).max();
            match end.or_else(|| self.next_opening(waiting.iter().map(|index| &bookings[*index]), now)) {
                Some(next) => now = next,
                None => break,
            }
        }
        starts
    }

    fn wave(&self, bookings: &[Booking], waiting: &mut Vec<usize>, now: Timestamp) -> Vec<usize> {
        let (mut free, mut taken) = (BTreeMap::new(), BTreeMap::<&Symbol, usize>::new());
        let fits = |index: &mut usize| {
            let Booking { reason, nodes, .. } = &bookings[*index];
            let fits = nodes.iter().all(|(pool, wanted)| {
                let free = free.entry((pool, *reason)).or_insert_with(|| self.free_slots(pool, *reason, now));
                taken.get(pool).unwrap_or(&0) + wanted <= *free
            });
            nodes.iter().filter(|_| fits).for_each(|(pool, wanted)| *taken.entry(pool).or_default() += wanted);
            fits
        };
        waiting.extract_if(.., fits).take(MOST_COMMANDS).collect()
    }

    fn next_opening<'b>(&self, waiting: impl Iterator<Item = &'b Booking>, now: Timestamp) -> Option<Timestamp> {
        let mut known = BTreeMap::new();
        let mut opening = |pool: &'b Symbol, reason, nodes| {
            *known.entry((pool, reason, nodes)).or_insert_with(|| self.opening(pool, reason, nodes, now))
        };
        let of_all_pools = |booking: &'b Booking| {
            let mut each = booking.nodes.iter().map(|(pool, nodes)| opening(pool, booking.reason, *nodes));
            each.try_fold(now, |latest, one| Some(latest.max(one?)))
        };
        waiting.filter_map(of_all_pools).filter(|at| *at > now).min()
    }
}
