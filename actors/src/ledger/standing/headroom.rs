//! Where the pods of capacity buffers have room. Real pods take no notice of it, but disruption does.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Claim, Node, Pod, Resources, SharedNeeds, Uid};
use tenon_planner::{HostId, PodRef};

use crate::ledger::{Blocker, ClaimOrder, Ledger, Proposal, Refusal};

type Seating = BTreeMap<HostId, Vec<Arc<Pod>>>;

/// Like pods swap seats from plan to plan, and come and go with a buffer's size, so only their numbers say anything.
type Counts = BTreeMap<SharedNeeds, usize>;

fn count<'a>(pods: impl IntoIterator<Item = &'a Arc<Pod>>) -> Counts {
    let mut counts = Counts::new();
    pods.into_iter().for_each(|pod| *counts.entry(pod.needs.clone()).or_default() += 1);
    counts
}

/// A node that has yet to show that it holds what it was launched for.
struct Launch {
    wanted: Counts,
    /// It is all that it will be, and was so before the next plan's snapshot was taken.
    has_started: bool,
}

impl Launch {
    /// The shapes of which it has all its pods, and the others.
    fn judge(&self, seated: Option<&Vec<Arc<Pod>>>) -> (Vec<SharedNeeds>, Vec<SharedNeeds>) {
        let held = count(seated.into_iter().flatten());
        self.wanted.keys().cloned().partition(|needs| held.get(needs) >= self.wanted.get(needs))
    }
}

#[derive(Default)]
pub(in crate::ledger) struct Headroom {
    by_host: Seating,
    launches: BTreeMap<HostId, Launch>,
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
        self.outcomes.retain(|pod, _| wanted.contains(pod));
    }

    /// Those of `planned` that are on one of the hosts `from`.
    pub fn among(&self, planned: &[PodRef], from: &[HostId]) -> Vec<Arc<Pod>> {
        let seated = from.iter().flat_map(|host| self.on(host));
        let planned: BTreeSet<&Uid> = planned.iter().map(|pod| &pod.uid).collect();
        seated.filter(|pod| planned.contains(&pod.uid)).cloned().collect()
    }

    /// Follows a move that has been granted. Says whether it leaves pods with no seat, which must be planned again.
    pub fn shift(&mut self, from: &[HostId], to: Vec<(HostId, Vec<Arc<Pod>>)>) -> bool {
        let left = from.iter().filter_map(|host| self.by_host.remove(host)).flatten();
        let mut unseated: BTreeSet<Uid> = left.map(|pod| pod.uid.clone()).collect();
        for (host, pods) in to.into_iter().filter(|(_, pods)| !pods.is_empty()) {
            for pod in &pods {
                unseated.remove(&pod.uid);
            }
            self.by_host.entry(host).or_default().extend(pods);
        }
        for pod in &unseated {
            self.outcomes.remove(pod);
        }
        !unseated.is_empty()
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
        let mut by_host = Seating::new();
        for placement in &proposal.plan.placements {
            if !self.member(&placement.host).is_some_and(|member| self.is_open(&member)) {
                return Err(Refusal::HostClosed(placement.host.clone()));
            }
            by_host.entry(placement.host.clone()).or_default().extend(wanted(&placement.pods));
        }
        // A command may have been granted since the snapshot.
        for (host, pods) in by_host.iter().filter(|(host, _)| self.term.commands.is_destination(host)) {
            self.check_room(host, pods, now)?;
        }
        let planned: Vec<_> = proposal.plan.claims.iter().map(|claim| (claim, wanted(&claim.pods))).collect();
        let homeless = count(planned.iter().flat_map(|(_, pods)| pods));
        if let Some(host) = self.note_unsuitable(&homeless, &by_host, now) {
            return Err(Refusal::HostFull(host));
        }
        let (mut orders, mut outcomes) = (Vec::new(), BTreeMap::new());
        for (pool, planned, pods) in self.check_claims(planned, &proposal.pools, self.usage())? {
            let order = self.reserve(pool, planned, None);
            let host = HostId::Claim(order.name.clone());
            self.term.headroom.launches.insert(host.clone(), Launch { wanted: count(&pods), has_started: false });
            by_host.insert(host, pods);
            orders.push(order);
        }
        outcomes.extend(by_host.values().flatten().map(|pod| (pod.uid.clone(), None)));
        for left in &proposal.plan.unplaced {
            outcomes.extend(wanted(&left.pods).iter().map(|pod| (pod.uid.clone(), Some(left.reason.clone()))));
        }
        by_host.retain(|_, pods| !pods.is_empty());
        self.follow_launches(&by_host, now);
        let headroom = &mut self.term.headroom;
        if (&headroom.by_host, &headroom.outcomes) != (&by_host, &outcomes) {
            (headroom.by_host, headroom.outcomes) = (by_host, outcomes);
            self.stir();
        }
        Ok(orders)
    }

    /// A node that holds what it was launched for, once it is all that it will be, ends the back-off.
    fn follow_launches(&mut self, seating: &Seating, now: Timestamp) {
        for (host, launch) in std::mem::take(&mut self.term.headroom.launches) {
            let Some(member) = self.member(&host) else { continue };
            if launch.has_started {
                launch.judge(seating.get(&host)).0.iter().for_each(|needs| self.term.letdowns.forget_room(needs));
            } else {
                let has_started = member.is_initialized() && !self.is_starting(&member, now);
                self.term.headroom.launches.insert(host, Launch { has_started, ..launch });
            }
        }
    }

    /// Pods that need a new node although no real pod has touched the last one would need another after that.
    fn note_unsuitable(&mut self, homeless: &Counts, seating: &Seating, now: Timestamp) -> Option<HostId> {
        let mut unsuitable = None;
        for (host, launch) in std::mem::take(&mut self.term.headroom.launches) {
            let (_, mut missed) = launch.judge(seating.get(&host));
            missed.retain(|needs| homeless.contains_key(needs));
            if missed.is_empty() {
                self.term.headroom.launches.insert(host, launch);
            } else if let Some((claim, node, room)) = self.untouched(&host) {
                self.let_room_down(&missed, &claim, &node, &room, now);
                unsuitable = Some(host);
            }
        }
        unsuitable
    }

    /// A node that no real pod uses or counts on, with what its daemon pods leave.
    fn untouched(&self, host: &HostId) -> Option<(Arc<Claim>, Arc<Node>, Resources)> {
        let member = self.member(host).filter(|member| self.is_open(member))?;
        let is_used = self.pods_on(&member).any(|pod| pod.is_workload())
            || self.term.nominations.has_nominees(host)
            || self.term.commands.is_destination(host);
        let (claim, node) = (member.claim?.clone(), member.node.filter(|_| !is_used)?.clone());
        let mut room = node.allocatable.clone();
        self.pods_on(&member).for_each(|daemon| room -= &daemon.needs.requests);
        Some((claim, node, room))
    }
}
