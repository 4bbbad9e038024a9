//! Where the pods of capacity buffers have room. Real pods take no notice of it, but disruption does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Pod, Uid};
use tenon_planner::{HostId, PodRef};

use crate::ledger::letdowns::Cause;
use crate::ledger::{Blocker, ClaimOrder, Ledger, Proposal, Refusal};

#[derive(Default)]
pub(in crate::ledger) struct Headroom {
    by_host: BTreeMap<HostId, Vec<Arc<Pod>>>,
    /// The new node that each pod counts on, until that has shown that it holds the pod.
    pub(super) launched_for: BTreeMap<Uid, HostId>,
    /// Each pod of the last plan, with why it has no room, if it has none.
    pub(super) outcomes: BTreeMap<Uid, Option<String>>,
}

impl Headroom {
    pub fn on(&self, host: &HostId) -> &[Arc<Pod>] {
        self.by_host.get(host).map_or(&[], Vec::as_slice)
    }

    pub(super) fn seats(&self) -> BTreeMap<Uid, HostId> {
        self.by_host.iter().flat_map(|(host, pods)| pods.iter().map(|pod| (pod.uid.clone(), host.clone()))).collect()
    }

    /// Forgets the pods that no buffer has any more.
    pub(super) fn keep_only(&mut self, pods: &[Arc<Pod>]) {
        let wanted: BTreeSet<&Uid> = pods.iter().map(|pod| &pod.uid).collect();
        self.by_host.values_mut().for_each(|pods| pods.retain(|pod| wanted.contains(&pod.uid)));
        self.by_host.retain(|_, pods| !pods.is_empty());
        self.launched_for.retain(|pod, _| wanted.contains(pod));
        self.outcomes.retain(|pod, _| wanted.contains(pod));
    }

    /// Those of `planned` that are on one of the hosts `from`.
    pub fn among(&self, planned: &[PodRef], from: &[HostId]) -> Vec<Arc<Pod>> {
        let seated = from.iter().flat_map(|host| self.on(host));
        seated.filter(|pod| planned.iter().any(|one| one.uid == pod.uid)).cloned().collect()
    }

    /// Follows a move that has been granted.
    pub fn shift(&mut self, from: &[HostId], to: Vec<(HostId, Vec<Arc<Pod>>)>) {
        from.iter().for_each(|host| drop(self.by_host.remove(host)));
        for (host, pods) in to.into_iter().filter(|(_, pods)| !pods.is_empty()) {
            self.by_host.entry(host).or_default().extend(pods);
        }
    }
}

impl Ledger {
    /// Until every buffer's pods have been planned, any spare room may be theirs.
    pub(in crate::ledger) fn check_headroom_known(&self) -> Result<(), Blocker> {
        if self.term.headroom.outcomes.len() < self.buffers.pod_count() { Err(Blocker::Nominated) } else { Ok(()) }
    }

    pub(super) fn seat_buffers(
        &mut self,
        proposal: &Proposal,
        now: Timestamp,
    ) -> Result<Vec<Arc<ClaimOrder>>, Refusal> {
        let all: BTreeMap<Uid, _> = self.buffers.pods().into_iter().map(|pod| (pod.uid.clone(), pod)).collect();
        let wanted = |pods: &[PodRef]| pods.iter().filter_map(|pod| all.get(&pod.uid).cloned()).collect::<Vec<_>>();
        let mut by_host = BTreeMap::<_, Vec<_>>::new();
        for placement in &proposal.plan.placements {
            if !self.member(&placement.host).is_some_and(|member| self.is_open(&member)) {
                return Err(Refusal::HostClosed(placement.host.clone()));
            }
            by_host.entry(placement.host.clone()).or_default().extend(wanted(&placement.pods));
        }
        let planned: Vec<_> = proposal.plan.claims.iter().map(|claim| (claim, wanted(&claim.pods))).collect();
        let homeless = planned.iter().flat_map(|(_, pods)| pods);
        if let Some(host) = homeless.filter_map(|pod| self.note_unsuitable(pod, now)).last() {
            return Err(Refusal::HostFull(host));
        }
        let (mut orders, mut outcomes) = (Vec::new(), BTreeMap::new());
        for (pool, planned, pods) in self.check_claims(planned, &proposal.pools, self.usage())? {
            let order = self.reserve(pool, planned, None);
            let host = HostId::Claim(order.name.clone());
            self.term.headroom.launched_for.extend(pods.iter().map(|pod| (pod.uid.clone(), host.clone())));
            by_host.insert(host, pods);
            orders.push(order);
        }
        outcomes.extend(by_host.values().flatten().map(|pod| (pod.uid.clone(), None)));
        for left in &proposal.plan.unplaced {
            outcomes.extend(wanted(&left.pods).iter().map(|pod| (pod.uid.clone(), Some(left.reason.clone()))));
        }
        by_host.retain(|_, pods| !pods.is_empty());
        by_host.iter().for_each(|(host, pods)| self.follow_launches(host, pods, now));
        let headroom = &mut self.term.headroom;
        if (&headroom.by_host, &headroom.outcomes) != (&by_host, &outcomes) {
            (headroom.by_host, headroom.outcomes) = (by_host, outcomes);
            self.stir();
        }
        Ok(orders)
    }

    /// Like pods swap seats from plan to plan. One that fits on a node which is all that it will be was not let down.
    fn follow_launches(&mut self, host: &HostId, pods: &[Arc<Pod>], now: Timestamp) {
        let is_proven = self.member(host).is_some_and(|one| one.is_initialized() && !self.is_starting(&one, now));
        for pod in pods {
            if is_proven {
                self.term.headroom.launched_for.remove(&pod.uid);
                self.term.letdowns.forget(&pod.uid);
            } else if let Some(launched) = self.term.headroom.launched_for.get_mut(&pod.uid) {
                *launched = host.clone();
            }
        }
    }

    /// A pod that needs a new node although no real pod has touched the last one would need another after that.
    fn note_unsuitable(&mut self, pod: &Pod, now: Timestamp) -> Option<HostId> {
        let host = self.term.headroom.launched_for.remove(&pod.uid)?;
        let member = self.member(&host).filter(|member| self.is_open(member))?;
        let is_used = self.pods_on(&member).any(|pod| pod.is_workload())
            || self.term.nominations.has_nominees(&host)
            || self.term.commands.is_destination(&host);
        let (claim, node) = (member.claim?.clone(), member.node.filter(|_| !is_used)?.clone());
        let mut room = node.allocatable.clone();
        self.pods_on(&member).for_each(|daemon| room -= &daemon.needs.requests);
        self.let_down(pod, &claim, &node, Cause::TooSmall(room), now);
        Some(host)
    }
}
