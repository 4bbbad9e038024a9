//! The nominations of one plan. kube-scheduler binds some 50 pods a second, and shuffles those that have no hint, so
//! while it is getting on with a cohort, what has become of one of its pods says little.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;
use tenon_planner::HostId;

use crate::ledger::Ledger;

/// With no binding for this long, kube-scheduler has done what it can.
const QUIET: Duration = Duration::from_secs(3);
/// How long a cohort waits for a host that has no Node yet, and for one that has.
const AWAIT_BOOT: Duration = Duration::from_secs(10);
const AWAIT_OPENING: Duration = Duration::from_secs(30);

/// A later plan has a higher one.
pub(super) type CohortId = u64;

#[derive(Default)]
struct Cohort {
    nominees: usize,
    /// Its hosts that were not initialized at the last review.
    starting: BTreeSet<HostId>,
    has_bound: bool,
    pace: Pace,
}

/// How a cohort stood at the last review.
#[derive(Clone, Copy, Default)]
pub(super) struct Pace {
    /// When one of its hosts last became ready, or a pod of it or of an earlier cohort bound. Those are ahead of it in
    /// kube-scheduler's queue, and unlike all the pods of a busy cluster they come to an end.
    pub moved_at: Timestamp,
    /// It has stood still for longer than its hosts that are starting are waited for.
    pub is_quiet: bool,
    /// It is quiet, all its hosts are ready, and kube-scheduler has been at work on it.
    pub is_over: bool,
}

#[derive(Default)]
pub(super) struct Cohorts {
    all: BTreeMap<CohortId, Cohort>,
    latest: CohortId,
    /// The earliest of those that have had a binding since the last review.
    bound_in: Option<CohortId>,
}

impl Cohorts {
    pub fn begin(&mut self, now: Timestamp) {
        self.latest += 1;
        self.all.insert(self.latest, Cohort { pace: Pace { moved_at: now, ..Pace::default() }, ..Cohort::default() });
    }

    /// Counts a nominee into the latest cohort.
    pub fn join(&mut self, host: &HostId) -> CohortId {
        let cohort = self.all.entry(self.latest).or_default();
        cohort.nominees += 1;
        cohort.starting.insert(host.clone());
        self.latest
    }

    pub fn leave(&mut self, id: CohortId, has_bound: bool) {
        if let Some(cohort) = self.all.get_mut(&id) {
            cohort.nominees = cohort.nominees.saturating_sub(1);
            cohort.has_bound |= has_bound;
        }
        self.bound_in = self.bound_in.into_iter().chain(has_bound.then_some(id)).min();
    }

    pub fn pace(&self, id: CohortId) -> Pace {
        self.all.get(&id).map(|cohort| cohort.pace).unwrap_or_default()
    }
}

impl Ledger {
    pub(super) fn review_cohorts(&mut self, now: Timestamp) {
        let mut cohorts = std::mem::take(&mut self.term.nominations.cohorts);
        let bound_in = cohorts.bound_in.take();
        cohorts.all.retain(|_, cohort| cohort.nominees > 0);
        for (id, cohort) in &mut cohorts.all {
            let (mut has_moved, mut patience) = (bound_in.is_some_and(|earliest| earliest <= *id), QUIET);
            cohort.starting.retain(|host| {
                let Some(member) = self.member(host).filter(|member| self.is_open(member)) else { return false };
                if member.is_initialized() {
                    has_moved = true;
                    return false;
                }
                patience = patience.max(if member.node.is_some() { AWAIT_OPENING } else { AWAIT_BOOT });
                true
            });
            let moved_at = if has_moved { now } else { cohort.pace.moved_at };
            let is_quiet = now >= after(moved_at, patience);
            let is_over = is_quiet && cohort.has_bound && cohort.starting.is_empty();
            cohort.pace = Pace { moved_at, is_quiet, is_over };
        }
        self.term.nominations.cohorts = cohorts;
    }

    /// Whether a plan that has one of these hosts has another that is still to be registered.
    pub(in crate::ledger) fn awaits_siblings(&self, group: &BTreeSet<HostId>) -> bool {
        let nominations = &self.term.nominations;
        let cohorts = nominations.cohorts.all.values().filter(|cohort| !cohort.starting.is_disjoint(group));
        let others = cohorts.flat_map(|cohort| cohort.starting.difference(group));
        let mut wanted = others.filter(|host| nominations.has_nominees(host)).filter_map(|host| self.member(host));
        wanted.any(|member| self.is_open(&member) && member.node.is_none_or(|node| !node.is_registered()))
    }
}
