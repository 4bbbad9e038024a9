//! What could be disrupted now, for the disruption actor to choose from.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::condition_types::DRIFTED;
use tenon_model::{DisruptionReason, Pool, Symbol, after, keys, whole_seconds};
use tenon_planner::{Candidate, HostId, PoolTotals, Prospects, Purchase, disruption_cost};

use super::eligibility::Pins;
use super::grant::DRAIN_BEGINS_WITHIN;
use super::{Blocker, MOST_COMMANDS, Target};
use crate::command_record::CommandRecord;
use crate::ledger::Ledger;
use crate::ledger::hosts::Member;

/// Consolidation goes in rounds, each planned on what the last really left. A slow command holds up the next this long.
const LONGEST_ROUND: Duration = Duration::from_secs(180);
pub(super) const REASONS: [DisruptionReason; 3] =
    [DisruptionReason::Empty, DisruptionReason::Drifted, DisruptionReason::Underutilized];

#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub nodes: u32,
    /// Claims that may go now, within their budgets.
    pub empty: Vec<Symbol>,
    /// Some other node may go, if a plan can be found for its pods.
    pub is_worth_a_search: bool,
    /// How many of those are drifted.
    pub drifted: usize,
    /// When each other node will be past its pool's `consolidateAfter`.
    pub ripening: Vec<Timestamp>,
    /// Pools with a node that only the budget or the pause keeps.
    pub held_up: BTreeMap<Symbol, (Arc<Pool>, Blocker)>,
    /// Nodes that a user's annotation keeps.
    pub protected: Vec<(Target, Blocker)>,
    /// When time alone next changes this.
    pub good_until: Option<Timestamp>,
}

impl Survey {
    fn ends_by(&mut self, time: Timestamp) {
        self.good_until = Some(self.good_until.map_or(time, |earlier| earlier.min(time)));
    }
}

pub(crate) struct Search {
    /// Every offering counts as available.
    pub prospects: Prospects,
    /// Each node that was looked at, with what keeps it if it is no candidate.
    pub examined: BTreeMap<HostId, (Target, Option<Blocker>)>,
}

type Slots = BTreeMap<(Symbol, DisruptionReason), usize>;

fn slot(member: &Member<'_>, reason: DisruptionReason) -> (Symbol, DisruptionReason) {
    (member.pool().cloned().unwrap_or_default(), reason)
}

impl Ledger {
    fn slots(&self, now: Timestamp) -> Slots {
        let room = if self.is_paused() { 0 } else { MOST_COMMANDS.saturating_sub(self.term.commands.open.len()) };
        let mut slots = Slots::new();
        for (name, count) in self.headcounts(&BTreeSet::new()) {
            let Some(pool) = self.pools.get(&name) else { continue };
            let room = if pool.replicas.is_some() { room.min(self.room_in_static_pool(pool)) } else { room };
            slots.extend(REASONS.map(|reason| ((name.clone(), reason), count.free_slots(pool, reason, now).min(room))));
        }
        slots
    }

    pub(in crate::ledger) fn why_no_slot(&self, pool: &Pool) -> Blocker {
        match pool.replicas {
            _ if self.is_paused() => Blocker::Paused,
            Some(_) if self.room_in_static_pool(pool) == 0 => Blocker::NodeLimit,
            _ => Blocker::Budget,
        }
    }

    /// If the last round of consolidation is still under way: when to look again.
    fn round_lasts_until(&self, now: Timestamp) -> Option<Timestamp> {
        let commands = &self.term.commands;
        let limit = Some(after(commands.consolidated_at, LONGEST_ROUND)).filter(|limit| now < *limit)?;
        let began_last = whole_seconds(after(commands.consolidated_at, DRAIN_BEGINS_WITHIN));
        let is_of_round =
            |record: &CommandRecord| record.reason == DisruptionReason::Underutilized && record.deadline >= began_last;
        match commands.open.values().any(|command| is_of_round(&command.record)) {
            true => Some(limit),
            false => commands.procession.expected(now).map(|(_, end)| end.min(limit)).max(),
        }
    }

    /// If it waits for a command that its own move would cross: when it has waited enough.
    fn deferred_until(&self, host: &HostId, now: Timestamp) -> Option<Timestamp> {
        let crossed = self.term.commands.open.values().filter(|command| command.deferred.contains(host));
        let deadline = crossed.map(|command| command.record.deadline).max()?;
        deadline.checked_sub(DRAIN_BEGINS_WITHIN - LONGEST_ROUND).ok().filter(|limit| now < *limit)
    }

    /// An empty node is left to its own reason, and so to that reason's budget.
    pub(super) fn has_reason(&self, member: &Member<'_>, reason: DisruptionReason, now: Timestamp) -> bool {
        let is_in_use = || {
            self.pods_on(member).any(|pod| pod.must_move() && pod.occupies_node(now))
                || !self.term.headroom.on(&member.id).is_empty()
        };
        reason != DisruptionReason::Underutilized || (is_in_use() && self.purchase(member).is_some())
    }

    pub(crate) fn survey(&self, now: Timestamp) -> Survey {
        // During a scale-up that is thousands of pods, and no node gets as far as that check.
        let inbound = LazyCell::new(|| self.inbound());
        let (mut slots, mut survey) = (self.slots(now), Survey::default());
        let round_end = self.round_lasts_until(now);
        survey.good_until = round_end;
        let mut members: Vec<_> = self.own_members().collect();
        survey.nodes = u32::try_from(members.len()).unwrap_or(u32::MAX);
        // Under a tight budget, the largest nodes go first.
        members.sort_by_key(|member| std::cmp::Reverse(member.node.map(|node| node.capacity.cpu)));
        for (member, reason) in members.iter().flat_map(|member| REASONS.map(|reason| (member, reason))) {
            let Some((claim, node)) = member.claim.zip(member.node) else { continue };
            match (self.check_candidate(member, reason, &inbound, now), slots.get_mut(&slot(member, reason))) {
                (Err(Blocker::TooSoon(time) | Blocker::BackingOff(time)), _) => {
                    survey.ends_by(time);
                    survey.ripening.extend(Some(time).filter(|_| reason == DisruptionReason::Underutilized));
                }
                (Err(blocker @ (Blocker::Protected | Blocker::ProtectedPod(_))), _) => {
                    survey.protected.push((Target { claim: claim.clone(), node: node.clone() }, blocker));
                }
                (Err(_), _) => {}
                (Ok(()), _) if !self.has_reason(member, reason, now) => {}
                (Ok(()), None | Some(0)) => {
                    let pool = self.valid_pool(member).ok().filter(|_| self.term.commands.open.len() < MOST_COMMANDS);
                    if let Some(pool) = pool {
                        let held_up = survey.held_up.entry(pool.meta.name.clone());
                        held_up.or_insert_with(|| (pool.clone(), self.why_no_slot(pool)));
                    }
                }
                (Ok(()), Some(free)) if reason == DisruptionReason::Empty => {
                    if self.check_pins(member, reason).is_ok() {
                        *free -= 1;
                        survey.empty.push(claim.meta.name.clone());
                    }
                }
                (Ok(()), Some(_)) if reason == DisruptionReason::Underutilized && round_end.is_some() => {}
                (Ok(()), Some(_)) if let Some(time) = self.deferred_until(&member.id, now) => survey.ends_by(time),
                (Ok(()), Some(_)) => {
                    survey.is_worth_a_search = true;
                    survey.drifted += usize::from(reason == DisruptionReason::Drifted);
                }
            }
        }
        survey
    }

    /// `None` when no node may go. With `only`, no other node is a candidate.
    pub(crate) fn search(&self, only: Option<&HostId>, now: Timestamp) -> Option<Search> {
        let mut prospects = Prospects { slots: self.slots(now), seed: now.as_second() as u64, ..Prospects::default() };
        let (inbound, mut pins, mut examined) = (self.inbound(), Pins::new(), BTreeMap::new());
        let is_between_rounds = self.round_lasts_until(now).is_none();
        for member in self.own_members() {
            let (Some(claim), Some(pool)) = (member.claim, member.pool()) else { continue };
            let cost = disruption_cost(self.pods_on(&member).filter(|pod| pod.must_move()));
            let price = self.purchase(&member).map(|purchase| purchase.price).unwrap_or_default();
            let total = prospects.totals.entry(pool.clone()).or_default();
            *total = PoolTotals { price: [total.price, price].into_iter().sum(), disruption: total.disruption + cost };
            if self.consolidatable_at(&member).is_some_and(|time| now < time) {
                prospects.settling.insert(member.id.clone());
            }
            if self.drift(claim).is_some() {
                prospects.drifted.insert(member.id.clone());
            }
            let may_go = |reason| {
                only.is_none_or(|host| *host == member.id)
                    && prospects.slots.get(&slot(&member, reason)).is_some_and(|free| *free > 0)
                    && self.check_candidate(&member, reason, &&inbound, now).is_ok()
                    && self.has_reason(&member, reason, now)
                    && self.deferred_until(&member.id, now).is_none()
            };
            let drifted_since =
                may_go(DisruptionReason::Drifted).then(|| claim.conditions.true_since(DRIFTED).unwrap_or(now));
            let is_underused = is_between_rounds && may_go(DisruptionReason::Underutilized);
            if let Some(node) = member.node.filter(|_| drifted_since.is_some() || is_underused) {
                let found = self.candidate(&member, drifted_since, is_underused, &mut pins, now);
                let blocker = found.map(|found| prospects.candidates.push(found)).err();
                examined.insert(member.id.clone(), (Target { claim: claim.clone(), node: node.clone() }, blocker));
            }
        }
        if !prospects.candidates.is_empty() {
            prospects.snapshot = self.snapshot_for_moves(Vec::new(), now);
            for host in &mut prospects.snapshot.hosts {
                host.nominated.extend_from_slice(self.term.headroom.on(&host.id));
            }
        }
        (!examined.is_empty()).then_some(Search { prospects, examined })
    }

    fn candidate(
        &self,
        member: &Member<'_>,
        drifted_since: Option<Timestamp>,
        is_underused: bool,
        pins: &mut Pins,
        now: Timestamp,
    ) -> Result<Candidate, Blocker> {
        let unpinned = self.check_known_pins(member, DisruptionReason::Underutilized, pins);
        if drifted_since.is_none() || self.check_known_pins(member, DisruptionReason::Drifted, pins).is_err() {
            unpinned.clone()?;
        }
        let moving = self.pods_on(member).filter(|pod| pod.must_move());
        let pods = moving.map(|pod| self.volumes.constrain(pod).map_err(|cause| Blocker::Stranded(pod.path(), cause)));
        // A buffer finds other room by itself, and must not hold up drift.
        let headroom = self.term.headroom.on(&member.id).iter().filter(|_| drifted_since.is_none());
        let pods = pods.chain(headroom.cloned().map(Ok));
        let drops_room = drifted_since.is_some() && !self.term.headroom.on(&member.id).is_empty();
        Ok(Candidate {
            host: member.id.clone(),
            pool: self.valid_pool(member)?.clone(),
            pods: pods.collect::<Result<_, _>>()?,
            recently_moved: self
                .pods_on(member)
                .filter(|pod| self.term.commands.procession.was_moved_lately(pod, now))
                .count(),
            footprint: self.footprint(member),
            drifted_since,
            purchase: self.purchase(member).filter(|_| is_underused && unpinned.is_ok() && !drops_room),
        })
    }

    /// `None` if its offering has no price, so that no saving could be shown.
    pub(super) fn purchase(&self, member: &Member<'_>) -> Option<Purchase> {
        let claim = member.claim?;
        let catalog = self.overlaid_catalog(claim.pool(), &claim.class)?;
        let label = |key| claim.labels.get(key);
        let offering =
            catalog.offering(label(keys::INSTANCE_TYPE)?, label(keys::ZONE)?, label(keys::CAPACITY_TYPE)?)?;
        Some(Purchase { capacity_type: offering.capacity_type, price: offering.price })
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::Price;
    use tenon_planner::{Move, Plan};

    use super::*;
    use crate::ledger::Request;
    use crate::ledger::fixture::*;

    #[test]
    fn a_deferred_node_waits_until_the_other_command_ends_or_has_lasted_a_round() {
        let mut ledger = fleet(&[("a", 1), ("b", 1)]);
        drift(&mut ledger, "a");
        drift(&mut ledger, "b");
        bind(&mut ledger, "web", "b");
        let first =
            Move { reason: DisruptionReason::Drifted, hosts: vec![host("a")], plan: Plan::default(), saving: Price(0) };
        let request =
            Request { moves: vec![first], pools: vec![Arc::new(pool())], deferred: Arc::new([host("b")].into()) };
        let command = ledger.request(&request, NOW).remove(0).unwrap().command;
        let has_turn =
            |ledger: &Ledger, now| (ledger.survey(now).is_worth_a_search, ledger.search(None, now).is_some());
        let end = after(NOW, LONGEST_ROUND);
        assert_eq!((has_turn(&ledger, NOW), ledger.survey(NOW).good_until), ((false, false), Some(end)));
        assert_eq!(has_turn(&ledger, end), (true, true));
        ledger.abort(&command, Blocker::Paused, NOW);
        assert_eq!(has_turn(&ledger, NOW), (true, true));
    }
}
