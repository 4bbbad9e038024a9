//! Room promised to pods. A nominated pod is not planned again, and its node is not removed.

mod cohorts;
mod hints;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Pod, Uid, after};
use tenon_planner::{Host, HostId};

use self::cohorts::{CohortId, Cohorts};
pub(crate) use self::hints::Corrections;
use super::Ledger;
use super::letdowns::Cause;

/// How long kube-scheduler gets to use a node that is ready, once it has stopped binding other pods of the cohort.
const BINDING_LIMIT: Duration = Duration::from_secs(20);
/// A review reads every nominee, and is a second later for each so many of them.
const NOMINEES_PER_SECOND: usize = 1500;
const LONGEST_PAUSE_SECONDS: usize = 3;

struct Nominee {
    pod: Arc<Pod>,
    /// The node was launched for this pod, rather than found.
    launched_for: bool,
    could_bind_since: Option<Timestamp>,
    cohort: CohortId,
    writes: hints::Writes,
    writes_allowed: u8,
}

#[derive(Default)]
struct Linger {
    /// When a review first knew of it, or the cohort last moved.
    since: Option<Timestamp>,
    /// That of the nomination that ended. Until it is quiet, its displaced pods may need the room.
    cohort: Option<CohortId>,
}

#[derive(Default)]
pub(super) struct Nominations {
    by_host: BTreeMap<HostId, BTreeMap<Uid, Nominee>>,
    host_of: BTreeMap<Uid, HostId>,
    /// Hosts that are kept a little longer. The pod that one was promised to may be planned onto it again, or its
    /// successor, or a pod whose room it took.
    lingering: BTreeMap<HostId, Linger>,
    cohorts: Cohorts,
    /// As of the last review.
    lacking_hints: BTreeSet<HostId>,
    /// A plan has been granted since stale hints were last looked for.
    has_new_plan: bool,
    next_review: Timestamp,
}

impl Nominations {
    /// The nominations from here on are of one plan.
    pub fn begin_cohort(&mut self, now: Timestamp) {
        self.cohorts.begin(now);
        self.has_new_plan = true;
    }

    pub fn add(&mut self, pods: Vec<Arc<Pod>>, host: &HostId, launched_for: bool) {
        for pod in pods {
            let (uid, cohort) = (pod.uid.clone(), self.cohorts.join(host));
            self.host_of.insert(uid.clone(), host.clone());
            let writes_allowed = hints::writes_allowed(&pod, self.on(host).map(|earlier| &**earlier));
            let writes = hints::Writes::default();
            let nominee = Nominee { pod, launched_for, could_bind_since: None, cohort, writes, writes_allowed };
            self.by_host.entry(host.clone()).or_default().insert(uid, nominee);
        }
    }

    pub fn contains(&self, pod: &Uid) -> bool {
        self.host_of.contains_key(pod)
    }

    pub fn on(&self, host: &HostId) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        self.by_host.get(host).into_iter().flat_map(|nominees| nominees.values().map(|nominee| &nominee.pod))
    }

    /// Whether some of the room there is for pods that kube-scheduler may well not keep it for.
    pub fn has_holes(&self, host: &HostId) -> bool {
        self.by_host.get(host).is_some_and(|nominees| nominees.values().any(|nominee| nominee.writes_allowed <= 1))
    }

    pub fn has_nominees(&self, host: &HostId) -> bool {
        self.by_host.contains_key(host)
    }

    pub fn lingers(&self, host: &HostId) -> bool {
        self.lingering.contains_key(host)
    }

    pub fn linger(&mut self, host: HostId) {
        self.lingering.insert(host, Linger::default());
    }

    /// Pods come and go there now, so `consolidateAfter` decides.
    pub fn stop_lingering(&mut self, host: &HostId) {
        self.lingering.remove(host);
    }

    /// The pod has bound or gone, or must be planned again.
    pub fn forget(&mut self, pod: &Uid, bound_to: Option<&HostId>) {
        let Some(host) = self.host_of.remove(pod) else { return };
        let Some(nominees) = self.by_host.get_mut(&host) else { return };
        let Some(Nominee { cohort, .. }) = nominees.remove(pod) else { return };
        if nominees.is_empty() {
            self.by_host.remove(&host);
        }
        self.cohorts.leave(cohort, bound_to.is_some());
        if bound_to != Some(&host) {
            self.lingering.insert(host, Linger { since: None, cohort: Some(cohort) });
        }
    }
}

enum Verdict {
    /// The node is not what it will be yet, or the pod is still to be evicted.
    Wait,
    /// With the cause to record if the pod does not bind in time.
    CouldBind(Option<Cause>),
    /// kube-scheduler gave its room to other pods, and may yet give it theirs.
    Displaced,
    Release(Option<Cause>),
}

impl Ledger {
    /// Ends the nominations that can no longer be kept, and says when to look again.
    pub(super) fn review_nominations(&mut self, now: Timestamp) -> Option<Timestamp> {
        if now >= self.term.nominations.next_review {
            let pause = (1 + self.term.nominations.host_of.len() / NOMINEES_PER_SECOND).min(LONGEST_PAUSE_SECONDS);
            self.term.nominations.next_review = after(now, Duration::from_secs(pause as u64));
            self.term.nominations.lacking_hints.clear();
            self.review_cohorts(now);
            for host in self.term.nominations.by_host.keys().cloned().collect::<Vec<_>>() {
                self.review_host(&host, now);
            }
            let Nominations { lingering, cohorts, .. } = &mut self.term.nominations;
            let ended = lingering.extract_if(.., |_, Linger { since, cohort }| {
                let moved_at = cohort.map(|id| cohorts.pace(id).moved_at).unwrap_or_default();
                now >= after(*since.insert(since.unwrap_or(now).max(moved_at)), BINDING_LIMIT)
            });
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
        let (initialized, host) = (member.is_initialized(), self.host(&member, now));
        let verdicts = self.judge_nominees(&host, initialized);
        let Nominations { by_host, cohorts, lacking_hints, .. } = &mut self.term.nominations;
        let (mut ended, mut lacks_hints) = (Vec::new(), false);
        for (nominee, verdict) in by_host.get_mut(id).into_iter().flat_map(BTreeMap::values_mut).zip(verdicts) {
            let pace = cohorts.pace(nominee.cohort);
            let unbound = |nominee: &Nominee| self.unbound.get(&nominee.pod.uid);
            let mut is_overdue =
                || now >= after(pace.moved_at.max(*nominee.could_bind_since.get_or_insert(now)), BINDING_LIMIT);
            // A pod with a volume may be bound only when that is made.
            let is_left_over = |nominee: &Nominee| {
                pace.is_over
                    && unbound(nominee).is_some_and(|pod| pod.volume_claims.is_empty() && !nominee.awaits_turn(pod))
            };
            let cause = match verdict {
                Verdict::Release(cause) => cause,
                Verdict::Displaced if pace.is_quiet => None,
                Verdict::Displaced => continue,
                Verdict::CouldBind(cause) if is_overdue() => cause,
                Verdict::CouldBind(None) if is_left_over(nominee) => None,
                Verdict::CouldBind(_) | Verdict::Wait => {
                    lacks_hints |= (nominee.launched_for || !initialized)
                        && nominee.writes_allowed > 0
                        && unbound(nominee).is_some_and(|pod| nominee.lacks_hint(pod, &node.meta.name));
                    continue;
                }
            };
            ended.push((nominee.pod.clone(), cause.filter(|_| nominee.launched_for)));
        }
        if lacks_hints && node.is_registered() {
            lacking_hints.insert(id.clone());
        }
        for (pod, cause) in ended {
            if let Some((cause, claim)) = cause.zip(claim.as_ref()) {
                self.let_down(&pod, claim, &node, cause, now);
            }
            self.release(&pod.uid);
        }
    }

    /// One for each of the host's nominees, in their order.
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
                // A pod that is about to lose its node cannot wait and see.
                if pod.node.is_some() { Verdict::Release(None) } else { Verdict::Displaced }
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
