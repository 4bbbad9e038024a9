//! The ledger's blockers, each with the setting that it comes from.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_model::{Allowance, Budget, DisruptionReason, Pin, Pool, Protection, keys};
use tenon_planner::HostId;

use super::stage::Stage;
use super::timetable::Timetable;
use super::{BlockerKind, Hold};
use crate::ledger::Blocker;

pub(super) type Holds = BTreeMap<HostId, Vec<Hold>>;

pub(super) fn pause() -> Hold {
    let message = Blocker::Paused.to_string();
    Hold { kind: BlockerKind::Pause, subject: keys::PAUSE.to_owned(), message, until: None }
}

fn in_words(budget: &Budget) -> String {
    let size = match budget.allowance {
        Allowance::Nodes(count) => format!("nodes: {count}"),
        Allowance::Percent(percent) => format!("nodes: {percent}%"),
    };
    budget.window.as_ref().map_or(size.clone(), |window| format!("{size}, {window}"))
}

fn budget_hold(pool: &Pool, reason: DisruptionReason, timetable: &Timetable<'_>, now: Timestamp) -> Hold {
    let shut = pool.budgets.iter().find(|budget| budget.allows(reason, 1, now) == Some(0));
    let message = match (&pool.budget_problem, shut) {
        (Some(problem), _) => format!("its pool lets no node go: {problem}"),
        (None, Some(budget)) => format!("its pool's budget ({}) lets no node go as {reason:?}", in_words(budget)),
        (None, None) => format!("{} by nodes that are leaving or not ready", Blocker::Budget),
    };
    let until = timetable.opening(&pool.meta.name, reason, 1, now);
    Hold { kind: BlockerKind::Budget, subject: pool.meta.name.to_string(), message, until }
}

impl Stage<'_> {
    /// For every claim. The pause is left out.
    pub fn holds(&self) -> Holds {
        let (timetable, mut budgets) = (self.timetable(), BTreeMap::new());
        let mut holds = Holds::new();
        for (id, (reason, blockers)) in self.ledger.blockers(self.now) {
            let pool = self.machines.get(&id).and_then(|machine| self.pools.get(&machine.node_pool));
            let hold = |blocker| match (blocker, pool) {
                (Blocker::Budget, Some(pool)) => {
                    let describe = || budget_hold(pool, reason, &timetable, self.now);
                    Hold::clone(budgets.entry((&pool.meta.name, reason)).or_insert_with(describe))
                }
                (blocker, pool) => self.hold(&id, pool.map(|pool| &**pool), blocker),
            };
            let mut all: Vec<Hold> = blockers.into_iter().map(hold).collect();
            all.sort_by(|a, b| (a.kind, &a.subject).cmp(&(b.kind, &b.subject)));
            all.dedup_by(|a, b| (a.kind, &a.subject) == (b.kind, &b.subject));
            holds.insert(id, all);
        }
        holds
    }

    fn hold(&self, id: &HostId, pool: Option<&Pool>, blocker: Blocker) -> Hold {
        let mut message = blocker.to_string();
        let pool_name = || pool.map(|pool| pool.meta.name.to_string()).unwrap_or_default();
        let (kind, subject, until) = match blocker {
            Blocker::Protected => (BlockerKind::NodeAnnotation, self.name_of(id).to_string(), None),
            Blocker::ProtectedPod(path) => match self.ledger.pod_at(&path).map(|pod| pod.protection) {
                Some(Protection::Until(end)) => (BlockerKind::PodAnnotation, path, Some(end)),
                _ => (BlockerKind::PodAnnotation, path, None),
            },
            Blocker::Pinned(path, Pin::Spent(name) | Pin::Closed(name) | Pin::Ambiguous(name, _)) => {
                let namespace = path.split('/').next().unwrap_or_default();
                (BlockerKind::PodDisruptionBudget, format!("{namespace}/{name}"), None)
            }
            Blocker::TooSoon(end) => {
                message = "its pool's consolidateAfter has not passed since a pod last came or went".to_owned();
                (BlockerKind::Timer, pool_name(), Some(end))
            }
            Blocker::Never => {
                message = match pool.is_some_and(|pool| pool.consolidate_after.is_none()) {
                    true => "its pool's consolidateAfter is Never".to_owned(),
                    false => "its pool's consolidationPolicy is WhenEmpty, and it is not empty".to_owned(),
                };
                (BlockerKind::Policy, pool_name(), None)
            }
            _ => (BlockerKind::Other, message.clone(), None),
        };
        Hold { kind, subject, message, until }
    }
}
