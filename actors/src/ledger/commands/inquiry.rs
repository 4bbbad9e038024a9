//! What a preview asks of a ledger that is its own. The controller asks none of this.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Catalog, Claim, DisruptionReason, Namespace, Node, Pod, Pool, Symbol};
use tenon_planner::{Host, HostId, PodsByUid, Snapshot};

use super::Blocker;
use super::eligibility::{Headcount, Inbound, Pins, outwaits_pods, unprotected};
use crate::ledger::Ledger;
use crate::ledger::hosts::Member;

/// A claim with its Node, or either alone.
pub(crate) struct Resident {
    pub id: HostId,
    pub claim: Option<Arc<Claim>>,
    pub node: Option<Arc<Node>>,
    pub pods: Arc<PodsByUid>,
    pub drift: Option<Symbol>,
    pub is_leaving: bool,
    /// It is on its way, and takes pods.
    pub is_starting: bool,
}

/// What the pools' budgets are measured against at one moment.
pub(crate) struct Headcounts(BTreeMap<Symbol, Headcount>);

impl Headcounts {
    pub fn free_slots(&self, pool: &Pool, reason: DisruptionReason, at: Timestamp) -> usize {
        self.0.get(&pool.meta.name).copied().unwrap_or_default().free_slots(pool, reason, at)
    }
}

impl Ledger {
    fn as_resident(&self, member: Member<'_>) -> Resident {
        Resident {
            claim: member.claim.cloned(),
            node: member.node.cloned(),
            pods: member.node.and_then(|node| self.bound.get(&node.meta.name)).cloned().unwrap_or_default(),
            drift: member.claim.and_then(|claim| self.drift(claim)),
            is_leaving: member.is_leaving(),
            is_starting: self.is_open(&member) && !member.is_initialized(),
            id: member.id,
        }
    }

    pub(crate) fn residents(&self) -> Vec<Resident> {
        self.members().map(|member| self.as_resident(member)).collect()
    }

    pub(crate) fn resident(&self, id: &HostId) -> Option<Resident> {
        self.member(id).map(|member| self.as_resident(member))
    }

    pub(crate) fn host_named(&self, node: &str) -> Option<HostId> {
        self.nodes.get(node).map(|node| self.host_of(node))
    }

    pub(crate) fn once_started(&self, id: &HostId, now: Timestamp) -> Option<Host> {
        self.member(id).map(|member| self.host(&member, now))
    }

    pub(crate) fn all_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.values()
    }

    pub(crate) fn pod_at(&self, path: &str) -> Option<&Arc<Pod>> {
        self.pods.get(path)
    }

    pub(crate) fn seeks_room(&self, pod: &Pod) -> bool {
        self.needs_room(pod)
    }

    pub(crate) fn all_pools(&self) -> impl Iterator<Item = &Arc<Pool>> {
        self.pools.values()
    }

    pub(crate) fn system_namespace(&self) -> Option<&Arc<Namespace>> {
        self.namespaces.get(Namespace::SYSTEM)
    }

    pub(crate) fn catalog_of(&self, claim: &Claim) -> Option<&Arc<Catalog>> {
        self.overlaid_catalog(claim.pool(), &claim.class)
    }

    pub(crate) fn all_headcounts(&self) -> Headcounts {
        Headcounts(self.headcounts(&BTreeSet::new()))
    }

    /// With no pod pending, and the pod as the planner would be given it, or why its volumes make it wait.
    pub(crate) fn snapshot_for(&self, pod: &Arc<Pod>, now: Timestamp) -> Result<(Snapshot, Arc<Pod>), String> {
        Ok((self.snapshot_for_moves(Vec::new(), now), self.volumes.constrain(pod)?))
    }

    /// For each claim: the reason that it would go for, and everything that keeps it but the pause.
    pub(crate) fn blockers(&self, now: Timestamp) -> BTreeMap<HostId, (DisruptionReason, Vec<Blocker>)> {
        let (inbound, counts, mut pins) = (self.inbound(), self.all_headcounts(), Pins::new());
        let judge = |member: Member<'_>| {
            let reason = match member.claim.and_then(|claim| self.drift(claim)) {
                Some(_) => DisruptionReason::Drifted,
                None if self.pods_on(&member).any(|pod| pod.occupies_node(now)) => DisruptionReason::Underutilized,
                None => DisruptionReason::Empty,
            };
            let blockers = self.blockers_of(&member, reason, (&inbound, &counts, &mut pins), now);
            (member.id, (reason, blockers))
        };
        self.own_members().map(judge).collect()
    }

    /// A grant stops at the first check that fails. Lifting that blocker is no use if there are others, so this goes on.
    fn blockers_of(
        &self,
        member: &Member<'_>,
        reason: DisruptionReason,
        (inbound, counts, pins): (&Inbound, &Headcounts, &mut Pins),
        now: Timestamp,
    ) -> Vec<Blocker> {
        let first = self.check_candidate(member, reason, &inbound, now).err();
        if matches!(first, Some(Blocker::NotEligible | Blocker::Leaving | Blocker::Static)) {
            return Vec::from_iter(first);
        }
        let mut others = Vec::from_iter(member.node.filter(|node| node.do_not_disrupt).map(|_| Blocker::Protected));
        if !member.claim.is_some_and(|claim| outwaits_pods(claim, reason)) {
            others.extend(self.pods_on(member).filter_map(|pod| unprotected(pod, now).err()));
            for pod in self.pods_on(member).filter(|pod| pod.must_move()) {
                let kind = (pod.needs.namespace.clone(), pod.labels.clone(), pod.ready);
                let pin = pins.entry(kind).or_insert_with(|| self.pin(pod)).clone();
                others.extend(pin.map(|pin| Blocker::Pinned(pod.path(), pin)));
            }
        }
        if reason != DisruptionReason::Drifted {
            others.extend(self.check_quiet(member, now).err());
        }
        if self.valid_pool(member).is_ok_and(|pool| counts.free_slots(pool, reason, now) == 0) {
            others.push(Blocker::Budget);
        }
        let no_slot = self.valid_pool(member).ok().map(|pool| self.why_no_slot(pool));
        others.extend(no_slot.filter(|blocker| *blocker == Blocker::NodeLimit));
        others.retain(|other| Some(other) != first.as_ref());
        first.into_iter().chain(others).collect()
    }

    /// Ends a command as if its nodes had been drained. The caller then moves the pods and removes the nodes.
    pub(crate) fn take_as_done(&mut self, command: &Symbol, now: Timestamp) {
        let Some(command) = self.term.commands.open.remove(command) else { return };
        command.claims.iter().for_each(|claim| self.term.commands.forget_claim(claim));
        self.term.commands.procession.note_moved(command.routes.into_keys(), now);
    }

    /// Workload pods have come to the node.
    pub(crate) fn restart_timer(&mut self, node: Symbol, now: Timestamp) {
        self.last_pod_event.insert(node, now);
    }

    /// As when kube-scheduler has had its time.
    pub(crate) fn end_nominations(&mut self) {
        self.term.nominations = Default::default();
    }
}
