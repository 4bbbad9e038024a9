//! The end of a round, of a node's part in a command, and of the command.

use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Symbol, after};
use tenon_planner::HostId;

use super::{Blocker, Bulletin, Command, Grant, Setback};
use crate::clock::Backoff;
use crate::eviction::Eviction;
use crate::ledger::{Intent, Ledger};

const BETWEEN_IDLE_ROUNDS: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(5) };
const AFTER_FAILED_ROUND: Backoff = Backoff::seconds(1, 30);
const AFTER_FAILED_COMMAND: Backoff = Backoff::seconds(30, 600);
const MOST_FAILURES: u32 = 3;

#[derive(Debug)]
pub enum RoundOutcome {
    Passed,
    Evicted(Vec<Eviction>),
    Failed(String),
}

impl Command {
    fn hasten(&mut self, now: Timestamp) {
        if self.failed_reads == 0 && self.failed_commits == 0 {
            self.idle_rounds = self.idle_rounds.min(2);
            self.next_round = self.next_round.map(|time| time.min(after(now, BETWEEN_IDLE_ROUNDS.wait(1))));
        }
    }
}

impl Ledger {
    pub fn end_round(&mut self, grant: Grant, outcome: RoundOutcome, now: Timestamp) {
        self.stir_commands();
        let Some(command) = self.term.commands.open.get_mut(grant.command()) else { return };
        let evictions = match outcome {
            RoundOutcome::Failed(error) => {
                command.next_round = Some(after(now, AFTER_FAILED_ROUND.wait(command.failed_reads)));
                command.failed_reads = command.failed_reads.saturating_add(1);
                if command.failed_reads >= MOST_FAILURES && !command.has_begun() {
                    self.abort(grant.command(), Blocker::Unverified(error), now);
                }
                return;
            }
            RoundOutcome::Evicted(evictions) => evictions,
            RoundOutcome::Passed => Vec::new(),
        };
        if !evictions.is_empty() {
            let [done, refused, unknown] =
                [Eviction::Done, Eviction::Refused, Eviction::Unknown].map(|kind| evictions.contains(&kind));
            command.effective_rounds = command.effective_rounds.saturating_sub(u32::from(!done && !unknown));
            command.was_refused = refused || unknown;
            command.idle_rounds = if done { 0 } else { command.idle_rounds };
        }
        command.next_round = Some(after(now, BETWEEN_IDLE_ROUNDS.wait(command.idle_rounds)));
        (command.idle_rounds, command.failed_reads) = (command.idle_rounds.saturating_add(1), 0);
    }

    /// A pod of the node has gone, so the next round may have something to do.
    pub(in crate::ledger) fn hasten_round(&mut self, claim: &Symbol, now: Timestamp) {
        let held = self.term.commands.holds.get(claim);
        held.and_then(|held| self.term.commands.open.get_mut(held.command()))
            .into_iter()
            .for_each(|command| command.hasten(now));
    }

    /// A PodDisruptionBudget there allows more than it did.
    pub(in crate::ledger) fn hasten_rounds_in(&mut self, namespace: &Symbol, now: Timestamp) {
        let is_there =
            |command: &&mut Command| command.routes.values().any(|(_, pod)| pod.needs.namespace == *namespace);
        self.term.commands.open.values_mut().filter(is_there).for_each(|command| command.hasten(now));
    }

    /// The lifecycle has tried a commit, or has lifted the taint of an aborted command.
    pub fn end_write(&mut self, claim: &Symbol, written: &Intent, now: Timestamp) {
        let id = written.command();
        self.drop_departed(id, now);
        if self.term.commands.holds.get(claim) != Some(written) {
            return;
        }
        self.stir();
        self.tell_lifecycle(HostId::Claim(claim.clone()));
        let Some(command) = self.term.commands.open.get_mut(id) else {
            return drop(self.term.commands.holds.remove(claim));
        };
        // It may yet land. If so it was right when it was judged, and any later write to the Node makes it fail.
        self.term.commands.holds.insert(claim.clone(), Intent::Fence(command.record.clone()));
        command.next_round = command.next_round.map(|_| after(now, AFTER_FAILED_ROUND.wait(command.failed_commits)));
        command.failed_commits = command.failed_commits.saturating_add(1);
        if command.failed_commits >= MOST_FAILURES && !command.has_begun() {
            self.abort(id, Blocker::Unverified("its commit was not stored".to_owned()), now);
        }
    }

    /// The node is past the point of return. Its remaining pods are the provisioner's concern.
    pub(super) fn let_go(&mut self, id: &Symbol, claim: &Symbol, now: Timestamp) {
        let node = self.target(claim).map(|target| target.node.meta.name.clone());
        let Some(command) = self.term.commands.open.get_mut(id) else { return };
        command.claims.remove(claim);
        let unseen: Vec<_> =
            command.routes.values().filter(|(_, pod)| pod.node == node).map(|(_, pod)| pod.uid.clone()).collect();
        command.effective_rounds += 1;
        let is_last = command.claims.is_empty();
        self.term.commands.holds.remove(claim);
        // The watch may not have shown their eviction yet.
        unseen.iter().for_each(|pod| self.term.commands.forget_route(pod, Some(now)));
        if let Some(command) = is_last.then(|| self.term.commands.open.remove(id)).flatten() {
            self.meter_completion(&command);
            self.close(&command);
        }
        self.stir();
    }

    /// The lifecycle lifts the taints, and the slots stay taken until it has. Replacements become ordinary capacity.
    pub(super) fn abort(&mut self, id: &Symbol, cause: Blocker, now: Timestamp) {
        let Some(command) = self.term.commands.open.remove(id) else { return };
        let has_cost = command.has_begun() || (command.fenced_at.is_some() && !command.record.replacements.is_empty());
        for claim in command.claims.iter().filter(|claim| self.claims.get(claim).is_some()).cloned().collect::<Vec<_>>()
        {
            if has_cost || !cause.is_in_view() {
                let count = self.term.commands.setbacks.get(&claim).map_or(0, |setback| setback.count);
                let setback = Setback {
                    count: count.saturating_add(1),
                    retry_at: after(now, AFTER_FAILED_COMMAND.wait(count)),
                    ends_with_pod_event: command.record.reason == DisruptionReason::Empty,
                };
                self.term.commands.setbacks.insert(claim.clone(), setback);
            }
            if self.term.commands.holds.contains_key(&claim) {
                self.term.commands.holds.insert(claim.clone(), Intent::Abort(id.clone()));
            }
            self.tell_lifecycle(HostId::Claim(claim));
        }
        self.close(&command);
        let targets = command.claims.iter().filter_map(|claim| self.target(claim)).collect();
        self.term.commands.bulletins.push(Bulletin::Aborted { record: command.record, targets, cause });
    }

    fn close(&mut self, command: &Command) {
        for name in &command.record.replacements {
            if self.term.reservations.get(name).is_some_and(|reservation| reservation.released.is_none()) {
                self.cancel_reservation(name);
            }
        }
        // The successors of evicted pods may not have been bound yet.
        if command.has_begun() && (self.term.commands.procession.awaits_any() || !command.routes.is_empty()) {
            command.destinations.iter().for_each(|host| self.term.nominations.linger(host.clone()));
            self.term.commands.procession.kept.extend(command.destinations.iter().cloned());
        }
        self.stir();
    }
}
