//! The order of evictions. kube-scheduler binds each successor at once, wherever it likes, so small pods that go first
//! leave no room in one piece for large ones. All commands therefore evict tier by tier, and each tier waits a little
//! for the successors of those above it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Pod, SharedNeeds, Taint, Uid, after};
use tenon_planner::{HostId, eviction_tier};

use super::{Command, Commands};
use crate::command_record::Phase;
use crate::ledger::Ledger;

/// The longest that one tier holds up the next. Not every pod has a successor, or may be evicted yet.
const PATIENCE: Duration = Duration::from_secs(10);
/// Enough for a pod of every tier that a node can hold.
const ALL_TURNS: Duration = Duration::from_secs(120);
/// A pod like an evicted one that is bound within this time is taken to be its successor.
const SUCCEEDED_WITHIN: Duration = Duration::from_secs(120);
const RECENT: Duration = Duration::from_secs(12 * 60 * 60);

#[derive(Default)]
pub(super) struct Procession {
    /// How many successors of each kind are not bound yet, and when the last of their pods went.
    awaited: BTreeMap<SharedNeeds, (u32, Timestamp)>,
    /// Successors, and when they were bound.
    moved: BTreeMap<Uid, Timestamp>,
    /// Destinations of ended commands, which are kept for the successors that are awaited.
    pub kept: BTreeSet<HostId>,
}

impl Procession {
    /// The kinds that are still worth waiting for, and until when.
    pub fn expected(&self, now: Timestamp) -> impl Iterator<Item = (&SharedNeeds, Timestamp)> {
        let ends = self.awaited.iter().map(|(needs, (_, went))| (needs, after(*went, PATIENCE)));
        ends.filter(move |(_, end)| now < *end)
    }

    pub fn awaits_any(&self) -> bool {
        !self.awaited.is_empty()
    }

    pub fn was_moved_lately(&self, pod: &Pod, now: Timestamp) -> bool {
        self.moved.get(&pod.uid).is_some_and(|since| now < after(*since, RECENT))
    }

    pub fn note_moved(&mut self, pods: impl IntoIterator<Item = Uid>, now: Timestamp) {
        self.moved.extend(pods.into_iter().map(|pod| (pod, now)));
    }

    pub fn forget_old(&mut self, now: Timestamp) {
        self.awaited.retain(|_, (_, went)| now < after(*went, SUCCEEDED_WITHIN));
        self.moved.retain(|_, since| now < after(*since, RECENT));
        if self.awaited.is_empty() {
            self.kept.clear();
        }
    }
}

/// The lowest tier that a command evicts so far, and since when.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    tier: u32,
    since: Timestamp,
}

/// Pods of a later wave of the drain cannot go before the others, however large they are.
fn tier(pod: &Pod) -> u32 {
    if pod.critical || pod.needs.tolerates(&Taint::disrupted()) { 0 } else { eviction_tier(&pod.needs) }
}

impl Command {
    /// By the size that it had when it was routed, like the turns themselves. A pod can be resized.
    pub(super) fn is_in_turn(&self, pod: &Pod) -> bool {
        self.routes.get(&pod.uid).zip(self.turn).is_none_or(|((_, routed), turn)| tier(routed) >= turn.tier)
    }

    /// Goes on to its next tier once `highest` is no higher. If it has nothing to evict meanwhile, says until when it
    /// waits at most.
    pub(super) fn take_turn(&mut self, highest: u32, now: Timestamp) -> Option<Timestamp> {
        let turn = self.turn.get_or_insert(Turn { tier: u32::MAX, since: now });
        let tiers = || self.routes.values().map(|(_, pod)| tier(pod));
        let (next, limit) = (tiers().filter(|tier| *tier < turn.tier).max()?, after(turn.since, PATIENCE));
        if highest <= next || now >= limit {
            *turn = Turn { tier: next, since: now };
            self.next_round = self.next_round.map(|time| time.min(now));
            return None;
        }
        tiers().all(|tier| tier < turn.tier).then_some(limit)
    }
}

impl Commands {
    /// Of the pods that are still to be evicted, or whose successors are expected.
    pub(super) fn highest_tier(&self, now: Timestamp) -> u32 {
        let is_about_to_evict = |command: &&Command| match command.record.phase {
            Phase::Fenced => command.fenced_at.is_none_or(|since| now < after(since, PATIENCE)),
            _ => !command.was_refused,
        };
        let unhindered = self.open.values().filter(is_about_to_evict);
        let to_evict = unhindered.flat_map(|command| command.routes.values()).map(|(_, pod)| tier(pod));
        to_evict.chain(self.procession.expected(now).map(|(needs, _)| eviction_tier(needs))).max().unwrap_or(0)
    }

    /// The pod has been evicted or has gone. Room for its successor is the provisioner's concern.
    pub fn forget_route(&mut self, pod: &Uid, now: Option<Timestamp>) {
        for command in self.open.values_mut() {
            if let Some(((_, pod), now)) = command.routes.remove(pod).zip(now).filter(|_| command.has_begun()) {
                let (count, went) = self.procession.awaited.entry(pod.needs.clone()).or_default();
                (*count, *went) = (count.saturating_add(1), now);
            }
        }
    }
}

impl Ledger {
    /// Whether waiting for turns could cost a pod part of its grace period, before a node's deadline.
    pub(super) fn is_in_a_hurry(&self, command: &Command) -> bool {
        let periods = command.claims.iter().filter_map(|claim| self.claims.get(claim)?.termination_grace_period);
        let grace = || command.routes.values().map(|(_, pod)| pod.grace_seconds).max().unwrap_or(0);
        periods.min().is_some_and(|period| period < ALL_TURNS + Duration::from_secs(grace().into()))
    }

    pub(in crate::ledger) fn note_binding(&mut self, pod: &Pod, now: Timestamp) {
        let procession = &mut self.term.commands.procession;
        let Some((count, _)) = procession.awaited.get_mut(&pod.needs) else { return };
        *count -= 1;
        if *count == 0 {
            procession.awaited.remove(&pod.needs);
        }
        procession.moved.insert(pod.uid.clone(), now);
        if procession.awaited.is_empty() {
            std::mem::take(&mut procession.kept).iter().for_each(|host| self.term.nominations.stop_lingering(host));
        }
    }
}
