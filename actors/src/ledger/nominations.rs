//! Room promised to pods. A nominated pod is not planned again, and its node is not removed.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Pod, Uid, after};
use tenon_planner::{Host, HostId};

use super::Ledger;
use super::letdowns::Cause;

/// How long kube-scheduler gets to use a node that is ready.
const BINDING_LIMIT: Duration = Duration::from_secs(20);
const REVIEW_EVERY: Duration = Duration::from_secs(1);

struct Nominee {
    pod: Arc<Pod>,
    /// The node was launched for this pod, rather than found.
    launched_for: bool,
    could_bind_since: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct Nominations {
    by_host: BTreeMap<HostId, BTreeMap<Uid, Nominee>>,
    host_of: BTreeMap<Uid, HostId>,
    /// Hosts that are kept a little longer, and since when a review has known it. The pod that one was promised to may
    /// be planned onto it again, or its successor, or a pod whose room it took.
    lingering: BTreeMap<HostId, Option<Timestamp>>,
    next_review: Timestamp,
}

impl Nominations {
    pub fn add(&mut self, pod: Arc<Pod>, host: &HostId, launched_for: bool) {
        self.host_of.insert(pod.uid.clone(), host.clone());
        let nominees = self.by_host.entry(host.clone()).or_default();
        nominees.insert(pod.uid.clone(), Nominee { pod, launched_for, could_bind_since: None });
    }

    pub fn contains(&self, pod: &Uid) -> bool {
        self.host_of.contains_key(pod)
    }

    pub fn on(&self, host: &HostId) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.by_host.get(host).into_iter().flat_map(|nominees| nominees.values().map(|nominee| &nominee.pod))
    }

    pub fn has_nominees(&self, host: &HostId) -> bool {
        self.by_host.contains_key(host)
    }

    pub fn lingers(&self, host: &HostId) -> bool {
        self.lingering.contains_key(host)
    }

    pub fn linger(&mut self, host: HostId) {
        self.lingering.insert(host, None);
    }

    /// Pods come and go there now, so `consolidateAfter` decides.
    pub fn stop_lingering(&mut self, host: &HostId) {
        self.lingering.remove(host);
    }

    /// The pod has bound or gone, or must be planned again.
    pub fn forget(&mut self, pod: &Uid, bound_to: Option<&HostId>) {
        let Some(host) = self.host_of.remove(pod) else { return };
        if bound_to != Some(&host) {
            self.linger(host.clone());
        }
        if let Some(nominees) = self.by_host.get_mut(&host) {
            nominees.remove(pod);
            if nominees.is_empty() {
                self.by_host.remove(&host);
            }
        }
    }
}

enum Verdict {
    /// The node is not what it will be yet, or the pod is still to be evicted.
    Wait,
    /// With the cause to record if the pod does not bind in time.
    CouldBind(Option<Cause>),
    Release(Option<Cause>),
}

impl Ledger {
    /// Ends the nominations that can no longer be kept, and says when to look again.
    pub(super) fn review_nominations(&mut self, now: Timestamp) -> Option<Timestamp> {
        if now >= self.term.nominations.next_review {
            self.term.nominations.next_review = after(now, REVIEW_EVERY);
            for host in self.term.nominations.by_host.keys().cloned().collect::<Vec<_>>() {
                self.review_host(&host, now);
            }
            let lingering = &mut self.term.nominations.lingering;
            let ended = lingering.extract_if(.., |_, since| now >= after(*since.get_or_insert(now), BINDING_LIMIT));
            self.term.news.disruption |= ended.count() > 0;
        }
        let Nominations { by_host, lingering, next_review, .. } = &self.term.nominations;
        (!by_host.is_empty() || !lingering.is_empty()).then_some(*next_review)
    }

    fn review_host(&mut self, id: &HostId, now: Timestamp) {
        let Some(member) = self.member(id).filter(|member| self.is_open(member)) else {
            return self.release_nominations(id);
        };
        let (claim, Some(node)) = (member.claim.cloned(), member.node.cloned()) else { return };
        let host = self.host(&member, now);
        for (pod, verdict) in host.nominated.iter().zip(self.judge_nominees(&host, member.is_initialized())) {
            let nominees = self.term.nominations.by_host.get_mut(id);
            let Some(nominee) = nominees.and_then(|nominees| nominees.get_mut(&pod.uid)) else { continue };
            let mut is_overdue = || now >= after(*nominee.could_bind_since.get_or_insert(now), BINDING_LIMIT);
            let cause = match verdict {
                Verdict::Release(cause) => cause,
                Verdict::CouldBind(cause) if is_overdue() => cause,
                Verdict::CouldBind(_) | Verdict::Wait => continue,
            };
            if let Some((cause, claim)) = cause.filter(|_| nominee.launched_for).zip(claim.as_ref()) {
                self.let_down(pod, claim, &node, cause, now);
            }
            self.release(&pod.uid);
        }
    }

    /// One for each of the host's nominated pods.
    fn judge_nominees(&self, host: &Host, initialized: bool) -> Vec<Verdict> {
        let (workload, others): (Vec<_>, Vec<_>) = host.pods.values().partition(|pod| pod.is_workload());
        let mut when_empty = host.allocatable.clone();
        others.iter().for_each(|pod| when_empty -= &pod.needs.requests);
        let mut room = when_empty.clone();
        workload.iter().for_each(|pod| room -= &pod.needs.requests);
        let judge = |pod: &Arc<Pod>| {
            let (requests, unmet) =
                (&pod.needs.requests, self.late_items.unmet(&pod.needs, &host.labels, &host.allocatable));
            if !unmet.is_empty() && !host.starting {
                Verdict::Release(Some(Cause::NeverGained(unmet)))
            } else if !unmet.is_empty() || !initialized {
                Verdict::Wait
            } else if !requests.fits_in(&when_empty) {
                Verdict::Release(Some(Cause::TooSmall(when_empty.clone())))
            } else if !requests.fits_in(&room) {
                // kube-scheduler gave the room to other pods.
                Verdict::Release(None)
            } else {
                room -= requests;
                let cause = workload.is_empty().then_some(Cause::NotBound);
                if pod.node.is_some() { Verdict::Wait } else { Verdict::CouldBind(cause) }
            }
        };
        host.nominated.iter().map(judge).collect()
    }

    pub(super) fn release_nominations(&mut self, host: &HostId) {
        for uid in self.term.nominations.on(host).map(|pod| pod.uid.clone()).collect::<Vec<_>>() {
            self.release(&uid);
        }
    }

    fn release(&mut self, pod: &Uid) {
        self.term.nominations.forget(pod, None);
        self.term.news.provisioner.new_pods = true;
    }
}
