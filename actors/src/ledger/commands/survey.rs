//! What could be disrupted now, for the disruption actor to choose from.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::condition_types::DRIFTED;
use tenon_model::{DisruptionReason, Pool, Symbol, keys};
use tenon_planner::{Candidate, HostId, PoolTotals, Prospects, Purchase, disruption_cost};

use super::{Blocker, MOST_COMMANDS, Target};
use crate::ledger::Ledger;
use crate::ledger::hosts::Member;

/// Each candidate costs a plan over the whole cluster, so a search of a large one takes fewer.
const CANDIDATES: RangeInclusive<usize> = 20..=100;
const PODS_PLANNED_OVER: usize = 1_000_000;
const REASONS: [DisruptionReason; 3] =
    [DisruptionReason::Empty, DisruptionReason::Drifted, DisruptionReason::Underutilized];

#[derive(Debug, Default)]
pub(crate) struct Survey {
    /// Claims that may go now, within their budgets.
    pub empty: Vec<Symbol>,
    /// Some other node may go, if a plan can be found for its pods.
    pub is_worth_a_search: bool,
    /// How many of those are drifted.
    pub drifted: usize,
    /// Pools with a node that only the budget or the pause keeps.
    pub held_up: BTreeMap<Symbol, (Arc<Pool>, Blocker)>,
    /// Nodes that a user's annotation keeps.
    pub protected: Vec<(Target, Blocker)>,
    /// When time alone next changes this.
    pub good_until: Option<Timestamp>,
}

pub(crate) struct Search {
    /// Every offering counts as available.
    pub prospects: Prospects,
    /// Each node that was looked at, with what keeps it if it is no candidate.
    pub examined: BTreeMap<HostId, (Target, Option<Blocker>)>,
    /// No other node is left to examine.
    pub is_last: bool,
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
            slots.extend(REASONS.map(|reason| ((name.clone(), reason), count.free_slots(pool, reason, now).min(room))));
        }
        slots
    }

    /// An empty node is left to its own reason, and so to that reason's budget.
    fn has_reason(&self, member: &Member<'_>, reason: DisruptionReason, now: Timestamp) -> bool {
        reason != DisruptionReason::Underutilized
            || (self.pods_on(member).any(|pod| pod.must_move() && pod.occupies_node(now))
                && self.purchase(member).is_some())
    }

    pub(in crate::ledger) fn survey(&self, now: Timestamp) -> Survey {
        let (inbound, mut slots, mut survey) = (self.inbound(), self.slots(now), Survey::default());
        let mut members: Vec<_> = self.own_members().collect();
        // Under a tight budget, the largest nodes go first.
        members.sort_by_key(|member| std::cmp::Reverse(member.node.map(|node| node.capacity.cpu)));
        for (member, reason) in members.iter().flat_map(|member| REASONS.map(|reason| (member, reason))) {
            let Some((claim, node)) = member.claim.zip(member.node) else { continue };
            match (self.check_candidate(member, reason, &inbound, now), slots.get_mut(&slot(member, reason))) {
                (Err(Blocker::TooSoon(time) | Blocker::BackingOff(time)), _) => {
                    survey.good_until = Some(survey.good_until.map_or(time, |earlier| earlier.min(time)));
                }
                (Err(blocker @ (Blocker::Protected | Blocker::ProtectedPod(_))), _) => {
                    survey.protected.push((Target { claim: claim.clone(), node: node.clone() }, blocker));
                }
                (Err(_), _) => {}
                (Ok(()), _) if !self.has_reason(member, reason, now) => {}
                (Ok(()), None | Some(0)) => {
                    let blocker = if self.is_paused() { Blocker::Paused } else { Blocker::Budget };
                    let pool = self.valid_pool(member).ok().filter(|_| self.term.commands.open.len() < MOST_COMMANDS);
                    survey.held_up.extend(pool.map(|pool| (pool.meta.name.clone(), (pool.clone(), blocker))));
                }
                (Ok(()), Some(free)) if reason == DisruptionReason::Empty => {
                    if self.check_pins(member, reason).is_ok() {
                        *free -= 1;
                        survey.empty.push(claim.meta.name.clone());
                    }
                }
                (Ok(()), Some(_)) => {
                    survey.is_worth_a_search = true;
                    survey.drifted += usize::from(reason == DisruptionReason::Drifted);
                }
            }
        }
        survey
    }

    /// The best candidates that are not in `skip`. `None` when there are none.
    pub(in crate::ledger) fn search(&self, skip: &BTreeSet<HostId>, now: Timestamp) -> Option<Search> {
        let (inbound, mut prospects) = (self.inbound(), Prospects { slots: self.slots(now), ..Prospects::default() });
        let mut ranked = Vec::new();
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
                prospects.slots.get(&slot(&member, reason)).is_some_and(|free| *free > 0)
                    && self.check_candidate(&member, reason, &inbound, now).is_ok()
                    && self.has_reason(&member, reason, now)
            };
            let drifted_since =
                may_go(DisruptionReason::Drifted).then(|| claim.conditions.true_since(DRIFTED).unwrap_or(now));
            let is_underused = may_go(DisruptionReason::Underutilized);
            if (drifted_since.is_some() || is_underused) && !skip.contains(&member.id) {
                let rank = (drifted_since.unwrap_or(Timestamp::MAX), std::cmp::Reverse((price.0 as f64 / cost) as u64));
                ranked.push((rank, member, drifted_since, is_underused));
            }
        }
        ranked.sort_by_key(|(rank, ..)| *rank);
        let pods: usize = self.bound.values().map(|pods| pods.len()).sum();
        let most = (PODS_PLANNED_OVER / pods.max(1)).clamp(*CANDIDATES.start(), *CANDIDATES.end());
        let (is_last, mut examined) = (ranked.len() <= most, BTreeMap::new());
        for (_, member, drifted_since, is_underused) in ranked.into_iter().take(most) {
            let target = Target { claim: member.claim?.clone(), node: member.node?.clone() };
            let blocker =
                self.candidate(&member, drifted_since, is_underused).map(|found| prospects.candidates.push(found));
            examined.insert(member.id, (target, blocker.err()));
        }
        if !prospects.candidates.is_empty() {
            prospects.snapshot = self.snapshot_for_moves(Vec::new(), now);
        }
        (!examined.is_empty()).then_some(Search { prospects, examined, is_last })
    }

    fn candidate(
        &self,
        member: &Member<'_>,
        drifted_since: Option<Timestamp>,
        is_underused: bool,
    ) -> Result<Candidate, Blocker> {
        let unpinned = self.check_pins(member, DisruptionReason::Underutilized);
        if drifted_since.is_none() || self.check_pins(member, DisruptionReason::Drifted).is_err() {
            unpinned.clone()?;
        }
        let moving = self.pods_on(member).filter(|pod| pod.must_move());
        let pods = moving.map(|pod| self.volumes.constrain(pod).map_err(|cause| Blocker::Stranded(pod.path(), cause)));
        Ok(Candidate {
            host: member.id.clone(),
            pool: self.valid_pool(member)?.clone(),
            pods: pods.collect::<Result<_, _>>()?,
            footprint: self.footprint(member),
            drifted_since,
            purchase: self.purchase(member).filter(|_| is_underused && unpinned.is_ok()),
        })
    }

    /// `None` if its offering has no price, so that no saving could be shown.
    fn purchase(&self, member: &Member<'_>) -> Option<Purchase> {
        let claim = member.claim?;
        let (_, catalog) = self.term.catalogs.get(&claim.class)?;
        let label = |key| claim.labels.get(key);
        let instance_type = label(keys::INSTANCE_TYPE)?;
        let offering = catalog.offering(instance_type, label(keys::ZONE)?, label(keys::CAPACITY_TYPE)?)?;
        Some(Purchase {
            instance_type: instance_type.clone(),
            capacity_type: offering.capacity_type,
            price: offering.price,
        })
    }
}
