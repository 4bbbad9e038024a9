//! What keeps a node, whatever the plan for its pods.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::condition_types::{INITIALIZED, INSTANCE_TERMINATING};
use tenon_model::{Claim, ConsolidationPolicy, DisruptionReason, Labels, Namespace, Pin, Pod, Pool, Symbol, after};
use tenon_planner::HostId;

use super::grant::DRAIN_BEGINS_WITHIN;
use super::{Blocker, Commands, Target};
use crate::guard::guard;
use crate::ledger::Ledger;
use crate::ledger::hosts::Member;

/// By node: pods that kube-scheduler has chosen it for, and has not bound yet.
pub(super) type Inbound = BTreeMap<Symbol, Vec<Arc<Pod>>>;

/// By namespace, labels and readiness, which replicas share.
pub(super) type Pins = HashMap<(Symbol, Labels, bool), Option<Pin>>;

/// What a pool's budgets are measured against.
#[derive(Clone, Copy, Default)]
pub(super) struct Headcount {
    pub nodes: usize,
    pub unavailable: usize,
}

impl Headcount {
    pub fn free_slots(self, pool: &Pool, reason: DisruptionReason, now: Timestamp) -> usize {
        pool.allowed_disruptions(reason, self.nodes, now).saturating_sub(self.unavailable)
    }

    /// Counts one more node as unavailable, and says whether the budgets allowed it.
    pub fn take_slot(&mut self, pool: &Pool, reason: DisruptionReason, now: Timestamp) -> bool {
        let was_free = self.free_slots(pool, reason, now) > 0;
        self.unavailable += 1;
        was_free
    }
}

/// A user who sets `terminationGracePeriod` lets drift wait that long for a pod, and no longer.
pub(super) fn outwaits_pods(claim: &Claim, reason: DisruptionReason) -> bool {
    reason == DisruptionReason::Drifted && claim.termination_grace_period.is_some()
}

/// When a replacement that has not initialized is given up, whatever its pool's timers say. Nothing else would remove
/// it.
fn abandoned_at(member: &Member<'_>) -> Option<Timestamp> {
    let claim = member.claim.filter(|claim| claim.is_replacement && !claim.conditions.is_true(INITIALIZED))?;
    Some(after(claim.meta.created, DRAIN_BEGINS_WITHIN))
}

pub(super) fn unprotected(pod: &Pod, now: Timestamp) -> Result<(), Blocker> {
    if pod.is_protected(now) { Err(Blocker::ProtectedPod(pod.path())) } else { Ok(()) }
}

impl Ledger {
    /// The last time that a workload pod came to the node or left it.
    pub(in crate::ledger) fn last_pod_event(&self, member: &Member<'_>) -> Option<Timestamp> {
        let seen = member.node.and_then(|node| self.last_pod_event.get(&node.meta.name)).copied();
        seen.max(member.claim.and_then(|claim| claim.last_pod_event))
    }

    /// When its pool's `consolidateAfter` will have passed, if ever.
    pub(in crate::ledger) fn consolidatable_at(&self, member: &Member<'_>) -> Option<Timestamp> {
        let initialized = member.claim?.conditions.true_since(INITIALIZED)?;
        let wait = self.pools.get(member.pool()?).filter(|pool| pool.replicas.is_none())?.consolidate_after?;
        Some(after(self.last_pod_event(member).unwrap_or(initialized).max(initialized), wait))
    }

    pub(super) fn inbound(&self) -> Inbound {
        let mut inbound = Inbound::new();
        for pod in self.unbound.values().filter(|pod| pod.must_move()) {
            for node in pod.heading_to.iter().chain(self.volumes.selected_nodes(pod)) {
                inbound.entry(node.clone()).or_default().push(pod.clone());
            }
        }
        inbound
    }

    pub(super) fn is_paused(&self) -> bool {
        self.namespaces.get(Namespace::SYSTEM).is_some_and(|system| system.pauses_disruption) && guard("pause")
    }

    /// By pool, with the claims in `except` not counted as unavailable.
    pub(super) fn headcounts(&self, except: &BTreeSet<Symbol>) -> BTreeMap<Symbol, Headcount> {
        let mut counts = BTreeMap::<Symbol, Headcount>::new();
        for member in self.own_members().filter(|member| member.is_initialized() || self.is_held(&member.id)) {
            let Some((claim, pool)) = member.claim.zip(member.pool()) else { continue };
            if !claim.conditions.is_true(INSTANCE_TERMINATING) {
                let held = self.is_held(&member.id) && guard("budget-counts-grants");
                let down =
                    held || member.is_leaving() || member.is_marked() || member.node.is_some_and(|node| !node.ready);
                let count = counts.entry(pool.clone()).or_default();
                count.nodes += usize::from(member.is_initialized());
                count.unavailable += usize::from(down && !except.contains(&claim.meta.name));
            }
        }
        counts
    }

    pub(super) fn target(&self, claim: &Symbol) -> Option<Target> {
        let member = self.member(&HostId::Claim(claim.clone()))?;
        Some(Target { claim: member.claim?.clone(), node: member.node?.clone() })
    }

    pub(super) fn valid_pool(&self, member: &Member<'_>) -> Result<&Arc<Pool>, Blocker> {
        let pool = member.pool().and_then(|name| self.pools.get(name));
        pool.filter(|pool| pool.problem.is_none() && !pool.meta.is_deleting()).ok_or(Blocker::NotEligible)
    }

    /// Whether there still is a reason to disrupt it. That an empty node is empty is for its pods to say.
    pub(super) fn check_reason(&self, member: &Member<'_>, reason: DisruptionReason) -> Result<(), Blocker> {
        let pool = self.valid_pool(member)?;
        self.check_zone(member)?;
        match reason {
            DisruptionReason::Drifted if member.claim.and_then(|claim| self.drift(claim)).is_none() => {
                Err(Blocker::NotDrifted)
            }
            DisruptionReason::Drifted => Ok(()),
            DisruptionReason::Empty if abandoned_at(member).is_some() => Ok(()),
            _ if pool.replicas.is_some() => Err(Blocker::Static),
            DisruptionReason::Empty if let Some(pod) = self.term.headroom.on(&member.id).first() => {
                Err(Blocker::Headroom(self.buffers.owner(pod).cloned().unwrap_or_default()))
            }
            _ if pool.consolidate_after.is_none() => Err(Blocker::Never),
            DisruptionReason::Underutilized if pool.policy == ConsolidationPolicy::WhenEmpty => Err(Blocker::Never),
            _ => Ok(()),
        }
    }

    pub(super) fn check_quiet(&self, member: &Member<'_>, now: Timestamp) -> Result<(), Blocker> {
        let quiet_at = abandoned_at(member).or_else(|| self.consolidatable_at(member)).ok_or(Blocker::Never)?;
        if now < quiet_at { Err(Blocker::TooSoon(quiet_at)) } else { Ok(()) }
    }

    /// All that a new command needs of a node, but for its budget slot and what `check_pins` looks up.
    pub(super) fn check_candidate(
        &self,
        member: &Member<'_>,
        reason: DisruptionReason,
        inbound: &impl Deref<Target = Inbound>,
        now: Timestamp,
    ) -> Result<(), Blocker> {
        let (claim, node) = member.claim.zip(member.node).ok_or(Blocker::NotEligible)?;
        let is_abandoned = reason == DisruptionReason::Empty && abandoned_at(member).is_some();
        if !claim.conditions.is_true(INITIALIZED) && !is_abandoned {
            return Err(Blocker::NotEligible);
        }
        if member.is_leaving() || member.is_marked() || self.is_held(&member.id) {
            return Err(Blocker::Leaving);
        }
        self.check_reason(member, reason)?;
        if let Some(pod) = self.pods_on(member).find(|pod| reason == DisruptionReason::Empty && pod.occupies_node(now))
        {
            return Err(Blocker::Occupied(pod.path()));
        }
        if node.do_not_disrupt {
            return Err(Blocker::Protected);
        }
        if !outwaits_pods(claim, reason) {
            self.pods_on(member).try_for_each(|pod| unprotected(pod, now))?;
        }
        let nominations = &self.term.nominations;
        let is_promised = (nominations.has_nominees(&member.id) && guard("nominated-node-stays"))
            || (self.term.commands.is_destination(&member.id) && guard("destination-stays"));
        let lingers = reason != DisruptionReason::Drifted && nominations.lingers(&member.id);
        if is_promised || lingers || inbound.contains_key(&node.meta.name) {
            return Err(Blocker::Nominated);
        }
        if reason != DisruptionReason::Drifted {
            self.check_headroom_known()?;
            self.check_quiet(member, now)?;
        }
        let Commands { setbacks, rebounds, .. } = &self.term.commands;
        let setback = setbacks.get(&claim.meta.name).map(|setback| setback.retry_at).filter(|time| now < *time);
        let moved = self.pods_on(member).take_while(|_| reason == DisruptionReason::Underutilized);
        let retry_at = moved.filter_map(|pod| rebounds.rests_until(pod, now)).chain(setback).max();
        retry_at.map_or(Ok(()), |time| Err(Blocker::BackingOff(time)))
    }

    pub(in crate::ledger) fn pin(&self, pod: &Pod) -> Option<Pin> {
        Pin::of(pod, self.pod_budgets.in_namespace(&pod.needs.namespace).map(|budget| &**budget))
    }

    pub(super) fn check_pins(&self, member: &Member<'_>, reason: DisruptionReason) -> Result<(), Blocker> {
        self.check_known_pins(member, reason, &mut Pins::new())
    }

    pub(super) fn check_known_pins(
        &self,
        member: &Member<'_>,
        reason: DisruptionReason,
        known: &mut Pins,
    ) -> Result<(), Blocker> {
        if member.claim.is_some_and(|claim| outwaits_pods(claim, reason)) {
            return Ok(());
        }
        let pinned = |pod: &Arc<Pod>| {
            let kind = (pod.needs.namespace.clone(), pod.labels.clone(), pod.ready);
            let pin = known.entry(kind).or_insert_with(|| self.pin(pod)).clone()?;
            Some(Blocker::Pinned(pod.path(), pin))
        };
        self.pods_on(member).filter(|pod| pod.must_move()).find_map(pinned).map_or(Ok(()), Err)
    }
}
