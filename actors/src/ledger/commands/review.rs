//! Holding open commands to what the watches say, and handing each out when a round is due.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::condition_types::INITIALIZED;
use tenon_model::{DisruptionReason, Node, Pod, Symbol, after};
use tenon_planner::HostId;

use super::eligibility::{Inbound, outwaits_pods, unprotected};
use super::{Blocker, Command, Target};
use crate::command_record::{CommandRecord, Phase};
use crate::guard::guard;
use crate::ledger::hosts::Member;
use crate::ledger::{Holding, Intent, Ledger};

/// The right to take one round of one command. Only the ledger makes one, it cannot be copied, and every eviction and
/// commit of a voluntary disruption follows from one.
#[derive(Debug)]
#[must_use = "a command stands still until its grant is given back"]
pub struct Grant {
    command: Symbol,
    targets: Vec<Target>,
    destinations: Vec<Holding>,
    has_begun: bool,
}

impl Grant {
    pub fn command(&self) -> &Symbol {
        &self.command
    }

    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// Those to read in this round.
    pub fn destinations(&self) -> &[Holding] {
        &self.destinations
    }

    /// From then on only protection or a lost destination aborts, so a round has less to read.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }
}

#[derive(Debug)]
pub enum Bulletin {
    Due(Grant),
    Aborted { record: CommandRecord, targets: Vec<Target>, cause: Blocker },
}

impl Command {
    /// A pod that has come since the plan was made has no room kept for it.
    pub(super) fn check_planned(&self, pod: &Pod, now: Timestamp) -> Result<(), Blocker> {
        let is_unplanned = match self.record.reason {
            DisruptionReason::Empty => pod.occupies_node(now),
            _ => pod.must_move() && (self.is_routed || pod.node.is_none()) && !self.routes.contains_key(&pod.uid),
        };
        if is_unplanned && !self.has_begun() && guard("unplanned-pod-aborts") {
            Err(Blocker::Occupied(pod.path()))
        } else {
            Ok(())
        }
    }
}

impl Ledger {
    /// Returns when time alone next makes a difference.
    pub fn review_commands(&mut self, now: Timestamp) -> Option<Timestamp> {
        for id in self.term.commands.open.keys().cloned().collect::<Vec<_>>() {
            self.drop_departed(&id, now);
        }
        let inbound = self.inbound();
        let checked = self
            .term
            .commands
            .open
            .iter()
            .map(|(id, command)| (id.clone(), self.check_command(command, &inbound, now)));
        let highest_tier = self.term.commands.highest_tier(now);
        let wakes = checked.collect::<Vec<_>>().into_iter().filter_map(|(id, outcome)| match outcome {
            Ok(()) => self.advance(&id, highest_tier, now),
            Err(cause) => {
                self.abort(&id, cause, now);
                None
            }
        });
        wakes.min()
    }

    pub fn take_bulletins(&mut self) -> Vec<Bulletin> {
        std::mem::take(&mut self.term.commands.bulletins)
    }

    pub(in crate::ledger) fn has_bulletins(&self) -> bool {
        !self.term.commands.bulletins.is_empty()
    }

    /// Nodes that are committed, or that a forced path has taken from a drain under way. The command ends with its
    /// last.
    pub(super) fn drop_departed(&mut self, id: &Symbol, now: Timestamp) {
        let Some(command) = self.term.commands.open.get(id) else { return };
        let has_departed = |claim: &&Symbol| {
            let member = self.member(&HostId::Claim((*claim).clone()));
            let is_committed =
                member.as_ref().and_then(|member| member.node).is_some_and(|node| CommandRecord::is_committed(node));
            is_committed || (command.has_begun() && member.is_none_or(|member| member.is_leaving()))
        };
        let departed: Vec<_> = command.claims.iter().filter(has_departed).cloned().collect();
        departed.iter().for_each(|claim| self.let_go(id, claim, now));
    }

    /// What must hold from the grant to the commit, as far as the ledger has seen.
    pub(super) fn check_command(&self, command: &Command, inbound: &Inbound, now: Timestamp) -> Result<(), Blocker> {
        let reason = command.record.reason;
        for claim in &command.claims {
            let member = self
                .member(&HostId::Claim(claim.clone()))
                .filter(|member| !member.is_leaving())
                .ok_or(Blocker::Leaving)?;
            let (claim, node) = member.claim.zip(member.node).ok_or(Blocker::NotEligible)?;
            if !command.record.nodes.contains(&node.meta.uid) {
                return Err(Blocker::NotEligible);
            }
            if node.do_not_disrupt && guard("node-veto-aborts") {
                return Err(Blocker::Protected);
            }
            for pod in self.pods_on(&member).chain(inbound.get(&node.meta.name).into_iter().flatten()) {
                if !outwaits_pods(claim, reason) {
                    unprotected(pod, now)?;
                }
                command.check_planned(pod, now)?;
            }
            if !command.has_begun() {
                self.check_still_wanted(&member, reason, now)?;
            }
        }
        let is_lost = |host: &&HostId| !self.member(host).is_some_and(|member| self.is_open(&member));
        if let Some(host) =
            command.needed_hosts().into_iter().find(is_lost).filter(|_| guard("lost-destination-aborts"))
        {
            return Err(Blocker::DestinationLost(host.clone()));
        }
        match command.has_begun() {
            false if command.fenced_at.is_none() && now >= command.fence_deadline => Err(Blocker::FenceFailed),
            false if now >= command.record.deadline => Err(Blocker::TimedOut),
            _ => Ok(()),
        }
    }

    fn check_still_wanted(&self, member: &Member<'_>, reason: DisruptionReason, now: Timestamp) -> Result<(), Blocker> {
        if self.is_paused() {
            return Err(Blocker::Paused);
        }
        if guard("reason-holds") {
            self.check_reason(member, reason)?;
        }
        // How much of a budget is free may change many times while a replacement boots. Only a closed one is final.
        if self.valid_pool(member)?.allowed_disruptions(reason, 1, now) == 0 && guard("budget-holds") {
            return Err(Blocker::Budget);
        }
        if reason == DisruptionReason::Empty { self.check_quiet(member, now) } else { Ok(()) }
    }

    /// Whether the API server has acknowledged the command's present record on all of its Nodes.
    pub(super) fn is_recorded(&self, command: &Command) -> bool {
        command.claims.iter().all(|claim| {
            let stored = self.target(claim).and_then(|target| CommandRecord::of(&target.node));
            stored.as_ref() == Some(&command.record)
                && matches!(self.term.commands.holds.get(claim), Some(Intent::Fence(_)))
        })
    }

    /// Judged afresh each time: readiness is never remembered.
    pub(super) fn are_destinations_ready(&self, command: &Command, now: Timestamp) -> bool {
        let is_up = |host: &HostId| {
            self.member(host).is_some_and(|member| {
                let is_reported = member.claim.is_none_or(|claim| claim.conditions.is_true(INITIALIZED));
                is_reported && member.is_initialized() && member.node.is_some_and(|node| node.ready)
            })
        };
        let awaits_item = |(host, pod): &(HostId, Arc<Pod>)| {
            let lacks =
                |node: &Arc<Node>| !self.late_items.unmet(&pod.needs, &node.labels, &node.allocatable).is_empty();
            self.member(host).is_some_and(|member| self.is_starting(&member, now) && member.node.is_some_and(lacks))
        };
        command.needed_hosts().into_iter().all(is_up) && !command.routes.values().any(awaits_item)
    }

    fn advance(&mut self, id: &Symbol, highest_tier: u32, now: Timestamp) -> Option<Timestamp> {
        let command = self.term.commands.open.get(id)?;
        let deadline = if command.fenced_at.is_some() { command.record.deadline } else { command.fence_deadline };
        let deadline = (!command.has_begun()).then_some(deadline);
        if !self.is_recorded(command) {
            match command.drains_by {
                Some(time) if now < time => return Some(time),
                Some(_) if guard("drain-begins-in-time") => self.fall_back_to_fence(id),
                _ => {}
            }
            return deadline;
        }
        self.term.commands.open.get_mut(id)?.drains_by = None;
        let command = self.term.commands.open.get(id)?;
        if command.fenced_at.is_none() {
            command.record.replacements.clone().iter().for_each(|name| self.release_order(name, now));
            self.term.commands.open.get_mut(id)?.fenced_at = Some(now);
        }
        let is_in_a_hurry = self.is_in_a_hurry(self.term.commands.open.get(id)?);
        let command = self.term.commands.open.get_mut(id)?;
        if is_in_a_hurry {
            command.turn = None;
        } else if command.record.phase == Phase::Draining
            && command.next_round.is_some()
            && let Some(limit) = command.take_turn(highest_tier, now)
        {
            return Some(limit);
        }
        let command = self.term.commands.open.get(id)?;
        let settled_at = if guard("settle") { after(command.fenced_at?, self.settle) } else { now };
        let Some(due) = command.next_round.map(|time| time.max(settled_at)) else { return deadline };
        if now < due {
            return Some(due);
        }
        if !self.are_destinations_ready(command, now) && guard("await-destinations") {
            return deadline;
        }
        let to_read = if command.has_begun() { BTreeSet::new() } else { command.needed_hosts() };
        let grant = Grant {
            command: id.clone(),
            targets: command.claims.iter().filter_map(|claim| self.target(claim)).collect(),
            destinations: to_read.into_iter().filter_map(|host| self.member(host)).map(Holding::from).collect(),
            has_begun: command.has_begun(),
        };
        self.term.commands.bulletins.push(Bulletin::Due(grant));
        self.term.commands.open.get_mut(id)?.next_round = None;
        deadline
    }

    /// The verdict has run out before the draining phase was stored, so a new one is needed.
    fn fall_back_to_fence(&mut self, id: &Symbol) {
        if let Some(mut command) = self.term.commands.open.remove(id) {
            (command.record.phase, command.record.draining_since, command.drains_by) = (Phase::Fenced, None, None);
            self.open(command);
        }
    }

    /// Whoever lifts a command's taint wants the node kept, and pods may have been bound since. A higher epoch ends the
    /// term.
    pub(in crate::ledger) fn note_record(&mut self, old: Option<&Node>, new: &Node, now: Timestamp) {
        let (before, stored) = (old.and_then(CommandRecord::of), CommandRecord::of(new));
        if self.term.leading
            && stored.as_ref().is_some_and(|record| record.epoch > self.term.epoch)
            && guard("higher-epoch-stops")
        {
            self.term.is_deposed = true;
        }
        let was_open = before.filter(|record| record.phase != Phase::Committed);
        if let Some(lost) = was_open.filter(|before| stored.is_none_or(|record| record.id != before.id)) {
            self.abort(&lost.id, Blocker::FenceLost, now);
        }
    }
}
