//! The disruption actor's part in a preview: its calls to the ledger and the planner, round after round.
//!
//! A round is one wave of the budgets while there are rounds to spare. The last few are wide: the ledger is shown no
//! budgets, and the timetable spreads each round's moves over as many waves as they need.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Allowance, Budget, DisruptionReason, Pool, Protection, Symbol, after};
use tenon_planner::{Effort, HostId, Kept, Move, Plan, Snapshot};

use super::Reason;
use super::stage::{Deed, Stage};
use super::timetable::Booking;
use crate::ledger::{MOST_COMMANDS, Observation, Request, Search, Survey};

const WIDE_ROUNDS: u32 = 6;
/// Some fleets never rest: a pod that costs nothing to evict gets a node, which is then empty.
const MOST_SURVEYS: u32 = 2000;
/// How long a search waits for more nodes to pass their `consolidateAfter`: as in the controller, and in a wide round.
const GATHERING: [Duration; 2] = [Duration::from_secs(15), Duration::from_secs(5 * 60)];
const REASONS: [DisruptionReason; 3] =
    [DisruptionReason::Empty, DisruptionReason::Drifted, DisruptionReason::Underutilized];

impl From<DisruptionReason> for Reason {
    fn from(reason: DisruptionReason) -> Self {
        match reason {
            DisruptionReason::Empty => Self::Empty,
            DisruptionReason::Drifted => Self::Drifted,
            DisruptionReason::Underutilized => Self::Underutilized,
        }
    }
}

/// How far one play has come.
#[derive(Default)]
struct Course {
    rounds_left: u32,
    is_wide: bool,
    /// The budgets whose opening has been waited for since anything was done.
    awaited: BTreeSet<(Symbol, DisruptionReason)>,
    /// It doubles with each wait of a wide round, so that thousands of timers cost few surveys.
    least_wait: Duration,
}

impl Stage<'_> {
    /// No deadline, so that the answer does not depend on the machine.
    pub fn prepare(&self, snapshot: &mut Snapshot) {
        crate::planning::follow_settings(&self.preview.config, snapshot);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        snapshot.effort = Effort { extra_threads: cores - 1, deadline: None };
    }

    /// Says whether the fleet came to rest within so many searches.
    pub fn play(&mut self, rounds: u32) -> bool {
        self.start_all();
        let is_at_rest =
            self.run(Course { rounds_left: rounds, least_wait: Duration::from_secs(1), ..Course::default() });
        self.show_pools(self.pools.values().map(|pool| Pool::clone(pool)).collect());
        is_at_rest
    }

    fn run(&mut self, mut course: Course) -> bool {
        for _ in 0..MOST_SURVEYS {
            self.provision();
            if course.rounds_left <= WIDE_ROUNDS && !std::mem::replace(&mut course.is_wide, true) {
                self.widen();
            }
            let narrow_cost = u32::from(!course.is_wide);
            let mut survey = self.ledger.survey(self.now);
            let empty = std::mem::take(&mut survey.empty).into_iter().map(removal).collect();
            if self.carry_out(empty, &[]) {
                course.rounds_left -= narrow_cost;
                course.awaited.clear();
                continue;
            }
            if survey.is_worth_a_search {
                let Some(left) = course.rounds_left.checked_sub(1) else { return false };
                course.rounds_left = left;
                let limit = after(self.now, GATHERING[usize::from(course.is_wide)]);
                let ripening = survey.ripening.iter().filter(|time| survey.drifted == 0 && **time <= limit);
                self.now = ripening.copied().fold(self.now, Timestamp::max);
                if self.search(course.is_wide, None) {
                    course.awaited.clear();
                    continue;
                }
                survey = self.ledger.survey(self.now);
                if !survey.empty.is_empty() {
                    continue;
                }
            }
            let Some(next) = self.next_event(&survey, &mut course) else { return true };
            self.now = next.max(after(self.now, course.least_wait));
            course.rounds_left -= narrow_cost.min(course.rounds_left);
            course.least_wait = course.least_wait.saturating_mul(1 + u32::from(course.is_wide));
        }
        false
    }

    /// When a timer or a pod's protection ends, or a budget opens.
    fn next_event(&self, survey: &Survey, course: &mut Course) -> Option<Timestamp> {
        let protections = self.ledger.all_pods().filter_map(|pod| match pod.protection {
            Protection::Until(end) if pod.node.is_some() && self.now < end => Some((end, None)),
            _ => None,
        });
        let timetable = self.timetable();
        let budgets = survey.held_up.keys().flat_map(|pool| REASONS.map(|reason| (pool.clone(), reason)));
        let openings = budgets
            .filter(|budget| !course.awaited.contains(budget))
            .filter_map(|(pool, reason)| Some((timetable.opening(&pool, reason, 1, self.now)?, Some((pool, reason)))));
        let events = protections.chain(openings).chain(survey.good_until.map(|time| (time, None)));
        let (next, budget) = events.filter(|(time, _)| self.now < *time && *time <= self.horizon()).min()?;
        course.awaited.extend(budget);
        Some(next)
    }

    /// Of the budgets, the ledger is left only those that never let a node go.
    fn widen(&mut self) {
        let timetable = self.timetable();
        let widened = self.pools.values().map(|pool| {
            let is_shut =
                |reason: &DisruptionReason| timetable.opening(&pool.meta.name, *reason, 1, self.now).is_none();
            let shut = |reason| Budget { allowance: Allowance::Nodes(0), reasons: vec![reason], window: None };
            Pool { budgets: REASONS.into_iter().filter(is_shut).map(shut).collect(), ..Pool::clone(pool) }
        });
        self.show_pools(widened.collect());
    }

    pub fn show_pools(&mut self, pools: Vec<Pool>) {
        pools.into_iter().for_each(|pool| self.put(Observation::Pool, &pool.meta.name.clone(), Some(pool)));
    }

    /// One review, of every candidate or of one. Says whether anything was done.
    pub fn search(&mut self, is_wide: bool, only: Option<&HostId>) -> bool {
        self.restock();
        let Some(Search { mut prospects, examined }) = self.ledger.search(only, self.now) else { return false };
        self.prepare(&mut prospects.snapshot);
        prospects.wave = is_wide.then_some(MOST_COMMANDS);
        // The limit on open commands is the timetable's concern too.
        prospects
            .slots
            .values_mut()
            .filter(|free| is_wide && **free >= MOST_COMMANDS)
            .for_each(|free| *free = usize::MAX);
        let pools: Vec<_> = prospects.snapshot.supplies.iter().map(|supply| supply.pool.clone()).collect();
        let review = tenon_planner::review(prospects);
        self.causes.extend(examined.into_iter().filter_map(|(host, (_, blocker))| Some((host, blocker?.to_string()))));
        self.causes.extend(review.kept.into_iter().map(|Kept { host, cause, .. }| (host, cause)));
        self.carry_out(review.moves, &pools)
    }

    pub fn booking(&self, reason: DisruptionReason, hosts: &[HostId], launches: bool) -> Booking {
        let (pace, mut nodes) = (self.preview.pace, BTreeMap::<Symbol, usize>::new());
        let mut drain = if reason == DisruptionReason::Empty { Duration::ZERO } else { pace.drain };
        for host in hosts {
            *nodes.entry(self.machines.get(host).map(|it| it.node_pool.clone()).unwrap_or_default()).or_default() += 1;
            // Only its grace period lets a node with a protected pod be taken at all.
            let resident =
                self.ledger.resident(host).filter(|it| it.pods.values().any(|pod| pod.is_protected(self.now)));
            drain = drain.max(resident.and_then(|it| it.claim?.termination_grace_period).unwrap_or_default());
        }
        let boot = if launches { pace.boot } else { Duration::ZERO };
        Booking { reason, nodes, takes: boot.max(self.preview.config.settle).saturating_add(drain) }
    }

    /// Each move that the ledger grants is done, at the time that the budgets give it. Says whether any was.
    fn carry_out(&mut self, moves: Vec<Move>, pools: &[Arc<Pool>]) -> bool {
        if moves.is_empty() {
            return false;
        }
        let book = |wanted: &Move| self.booking(wanted.reason, &wanted.hosts, !wanted.plan.claims.is_empty());
        let bookings: Vec<_> = moves.iter().map(book).collect();
        let starts = self.timetable().starts(&bookings, self.now);
        let times = starts.into_iter().zip(bookings).map(|(starts, it)| starts.map(|at| (at, after(at, it.takes))));
        let mut timed = moves.into_iter().zip(times).filter_map(|(wanted, times)| Some((wanted, times?))).peekable();
        let done = self.deeds.len();
        while timed.peek().is_some() {
            let (moves, times): (Vec<_>, Vec<_>) = timed.by_ref().take(MOST_COMMANDS).unzip();
            self.carry_out_together(Request { moves, pools: pools.to_vec(), ..Request::default() }, &times);
        }
        self.now = self.deeds[done..].iter().map(|deed| deed.ends).fold(self.now, Timestamp::max);
        self.deeds.len() > done
    }

    fn carry_out_together(&mut self, request: Request, times: &[(Timestamp, Timestamp)]) {
        let answers = self.ledger.request(&request, self.now);
        // With no command open, the ledger has no routes to look through for each pod that goes.
        answers.iter().flatten().for_each(|granted| self.ledger.take_as_done(&granted.command, self.now));
        for ((wanted, answer), &(starts, ends)) in request.moves.into_iter().zip(answers).zip(times) {
            let granted = match answer {
                Ok(granted) => granted,
                Err(blocker) => {
                    self.causes.extend(wanted.hosts.into_iter().map(|host| (host, blocker.to_string())));
                    continue;
                }
            };
            let residents = wanted.hosts.iter().filter_map(|host| self.ledger.resident(host));
            let evictions = residents.map(|it| it.pods.values().filter(|pod| pod.must_move()).count()).sum();
            let launches = granted.replacements.iter().map(|order| self.launch(order, ends)).collect();
            wanted.plan.placements.iter().for_each(|placement| drop(self.bind(&placement.pods, &placement.host, ends)));
            wanted.hosts.iter().for_each(|host| self.remove(host));
            let reason = wanted.reason.into();
            self.deeds.push(Deed { reason, starts, ends, removes: wanted.hosts, launches, evictions });
        }
    }
}

fn removal(claim: Symbol) -> Move {
    Move {
        reason: DisruptionReason::Empty,
        hosts: vec![HostId::Claim(claim)],
        plan: Plan::default(),
        saving: Default::default(),
    }
}
