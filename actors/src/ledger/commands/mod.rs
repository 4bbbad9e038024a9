//! Voluntary disruption, from the choice of candidates to the commit.
//!
//! `survey` says what could go, and `grant` reserves it. `review` then holds each command to what the watches say, and
//! hands it out for rounds, in which `judge` decides on consistent reads. `adopt` rebuilds all of this from the stored
//! records.

mod adopt;
mod blocker;
mod eligibility;
mod ending;
mod figures;
mod grant;
mod inquiry;
mod judge;
mod procession;
mod rebounds;
mod review;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Claim, Node, Pod, Price, Symbol, Uid};
use tenon_planner::HostId;

pub use self::blocker::Blocker;
pub use self::ending::RoundOutcome;
pub(crate) use self::figures::{DisruptionCensus, Stake};
pub use self::grant::{Granted, Request};
pub(crate) use self::inquiry::{Headcounts, Resident};
pub use self::judge::{Findings, Rehearsal, Verdict};
pub use self::review::{Bulletin, Grant};
pub(crate) use self::survey::{Search, Survey};
use super::Intent;
use crate::command_record::CommandRecord;

/// A verdict older than this says too little about a node to act on.
pub const VERDICT_LIFETIME: Duration = Duration::from_secs(5);
/// The reads of a round must not queue behind the requests of thousands of commands.
pub(crate) const MOST_COMMANDS: usize = 100;

/// A claim and its Node.
#[derive(Clone, Debug)]
pub struct Target {
    pub claim: Arc<Claim>,
    pub node: Arc<Node>,
}

struct Command {
    /// What each of its Nodes should say.
    record: CommandRecord,
    /// Those that are neither committed nor taken over.
    claims: BTreeSet<Symbol>,
    /// Of its nodes, when this leader opened it.
    price: Option<Price>,
    /// Room is kept for each of these pods until it is evicted.
    routes: BTreeMap<Uid, (HostId, Arc<Pod>)>,
    /// Hosts that must be up before the drain, though no pod goes there: a static pool's successor, or a buffer's room.
    awaited: BTreeSet<HostId>,
    /// Nodes whose own moves would cross it.
    deferred: Arc<BTreeSet<HostId>>,
    /// False for an earlier leader's command, until its pods have been placed again.
    is_routed: bool,
    /// Every host that was ever given a route. None is removed while the command lasts.
    destinations: BTreeSet<HostId>,
    fence_deadline: Timestamp,
    /// When all of its taints were known to be stored.
    fenced_at: Option<Timestamp>,
    /// Until the draining phase is stored: when the verdict that allowed it runs out.
    drains_by: Option<Timestamp>,
    /// Rounds that may have evicted a pod or committed a node. With none, an abort leaves no trace.
    effective_rounds: u32,
    /// By claim, as in [`crate::waves::next_round`].
    last_waves: BTreeMap<Symbol, Option<BTreeSet<Uid>>>,
    /// `None` until the drain begins.
    turn: Option<procession::Turn>,
    was_refused: bool,
    /// `None` while its grant is out.
    next_round: Option<Timestamp>,
    idle_rounds: u32,
    /// In a row.
    failed_reads: u32,
    failed_commits: u32,
}

impl Command {
    fn has_begun(&self) -> bool {
        self.effective_rounds > 0
    }

    /// Earlier grants come first.
    fn place_in_line(&self) -> (Timestamp, &Symbol) {
        (self.record.deadline, &self.record.id)
    }

    /// The hosts that its pods still count on.
    fn needed_hosts(&self) -> BTreeSet<&HostId> {
        match self.is_routed {
            true => self.routes.values().map(|(host, _)| host).chain(&self.awaited).collect(),
            false => self.destinations.iter().collect(),
        }
    }

    fn route(&mut self, pod: Arc<Pod>, host: &HostId) {
        self.destinations.insert(host.clone());
        self.routes.insert(pod.uid.clone(), (host.clone(), pod));
    }
}

/// A node that is still here after a command for it has failed.
struct Setback {
    count: u32,
    retry_at: Timestamp,
    /// A pod kept an empty node, so the cause is seen to go when a pod does.
    ends_with_pod_event: bool,
}

#[derive(Default)]
pub(super) struct Commands {
    open: BTreeMap<Symbol, Command>,
    /// What the lifecycle is to write, by claim. A hold outlasts an aborted command until its taint is lifted.
    pub holds: BTreeMap<Symbol, Intent>,
    setbacks: BTreeMap<Symbol, Setback>,
    /// By replacement. It outlasts an aborted command, whose successor a static pool must then give up.
    predecessors: BTreeMap<Symbol, Symbol>,
    pub rebounds: rebounds::Rebounds,
    procession: procession::Procession,
    /// When consolidation last granted a move.
    consolidated_at: Timestamp,
    bulletins: Vec<Bulletin>,
}

impl Commands {
    pub fn any_is_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn is_candidate(&self, host: &HostId) -> bool {
        matches!(host, HostId::Claim(name) if self.holds.get(name).is_some_and(|held| !matches!(held, Intent::Abort(_))))
    }

    /// The claim that this one was launched to replace, while that exists.
    pub fn predecessor(&self, host: &HostId) -> Option<HostId> {
        let HostId::Claim(name) = host else { return None };
        self.predecessors.get(name).cloned().map(HostId::Claim)
    }

    pub fn forget_predecessor(&mut self, successor: &Symbol) {
        self.predecessors.remove(successor);
    }

    fn note_successors(&mut self, claim: &Symbol, record: &CommandRecord) {
        self.predecessors.extend(record.replacements.iter().map(|name| (name.clone(), claim.clone())));
    }

    pub fn is_destination(&self, host: &HostId) -> bool {
        self.open.values().any(|command| command.destinations.contains(host))
    }

    /// The pods that room is kept for, by host.
    pub fn arrivals(&self) -> BTreeMap<&HostId, Vec<&Arc<Pod>>> {
        let mut arrivals = BTreeMap::<_, Vec<_>>::new();
        for (host, pod) in self.open.values().flat_map(|command| command.routes.values()) {
            arrivals.entry(host).or_default().push(pod);
        }
        arrivals
    }

    pub fn arrivals_at<'a>(&'a self, host: &'a HostId) -> impl Iterator<Item = &'a Arc<Pod>> {
        let routes = self
            .open
            .values()
            .filter(|command| command.destinations.contains(host))
            .flat_map(|command| command.routes.values());
        routes.filter(move |(to, _)| to == host).map(|(_, pod)| pod)
    }

    /// Replacements whose pods are not known yet, and whose room is therefore not to be given away.
    pub fn spoken_for(&self) -> BTreeSet<&HostId> {
        self.open.values().filter(|command| !command.is_routed).flat_map(|command| &command.destinations).collect()
    }

    pub fn note_pod_event(&mut self, claim: &Symbol) {
        if self.setbacks.get(claim).is_some_and(|setback| setback.ends_with_pod_event) {
            self.setbacks.remove(claim);
        }
    }

    pub fn forget_claim(&mut self, claim: &Symbol) {
        self.holds.remove(claim);
        self.predecessors.retain(|successor, old| successor != claim && old != claim);
        self.forget_setback(claim);
    }

    pub fn forget_setback(&mut self, claim: &Symbol) {
        self.setbacks.remove(claim);
    }
}
