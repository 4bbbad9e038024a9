//! Counting the changes that the ledger sees. Only a leader does, or a sum over replicas would count each twice.

use jiff::Timestamp;
use tenon_model::condition_types::{DRAINED, INSTANCE_TERMINATING, REGISTERED};
use tenon_model::{Claim, Meta, Node, Pod, PodPhase, keys};
use tenon_planner::{HostId, Plan};

use super::Ledger;
use super::store::Diff;
use crate::metrics::conditions::Subject;
use crate::metrics::{Metrics, karpenter, label, seconds_between};

/// Kept for a pod from when it is seen pending until it is first ready.
#[derive(Clone, Copy, Default)]
pub(crate) struct PodTimes {
    pub needed_node: Option<Timestamp>,
    pub is_decided: bool,
    /// When a plan first had room for it.
    pub placed: Option<Timestamp>,
}

impl<T> Diff<T> {
    /// As one change of one object, or as two if another has taken its name.
    fn by_object(&self, meta: fn(&T) -> &Meta) -> Vec<(Option<&T>, Option<&T>)> {
        match (self.old.as_deref(), self.new.as_deref()) {
            (Some(old), Some(new)) if meta(old).uid != meta(new).uid => vec![(Some(old), None), (None, Some(new))],
            change => vec![change],
        }
    }
}

impl Ledger {
    pub(crate) fn with_metrics(self, metrics: Metrics) -> Self {
        Self { metrics, ..self }
    }

    pub(super) fn meter_conditions<T>(&self, diff: &Diff<T>, meta: fn(&T) -> &Meta, now: Timestamp)
    where
        for<'a> &'a T: Into<Subject<'a>>,
    {
        for (old, new) in diff.by_object(meta).into_iter().filter(|_| self.term.leading) {
            self.metrics.note_transitions(old.map(Into::into), new.map(Into::into), now);
        }
    }

    pub(super) fn meter_node(&self, diff: &Diff<Node>, now: Timestamp) {
        self.meter_conditions(diff, |node| &node.meta, now);
        let is_held = |node: &Node| node.meta.has_finalizer(keys::TERMINATION_FINALIZER);
        for (old, new) in diff.by_object(|node| &node.meta).into_iter().filter(|_| self.term.leading) {
            let Some(old) = old.filter(|old| is_held(old) && !new.is_some_and(is_held)) else { continue };
            let Some(deleted) = old.meta.deleted_at else { continue };
            let pool = label(&old.labels, keys::NODE_POOL);
            self.metrics.of(&karpenter::NODES_TERMINATED, [pool, label(&old.labels, keys::ZONE)]).inc();
            self.metrics.of(&karpenter::NODE_TERMINATION, [pool]).observe(seconds_between(deleted, now));
            self.metrics.of(&karpenter::NODE_LIFETIME, [pool]).observe(seconds_between(old.meta.created, now));
        }
    }

    pub(super) fn meter_claim(&mut self, diff: &Diff<Claim>, now: Timestamp) {
        if !self.term.leading {
            return;
        }
        self.meter_conditions(diff, |claim| &claim.meta, now);
        for change in diff.by_object(|claim| &claim.meta) {
            match change {
                (Some(old), Some(new)) => self.meter_progress(old, new),
                (Some(gone), None) => self.meter_end(gone, now),
                (None, _) => {}
            }
        }
    }

    fn meter_progress(&mut self, old: &Claim, new: &Claim) {
        let has_become = |kind| new.conditions.is_true(kind) && !old.conditions.is_true(kind);
        let pool = label(&new.labels, keys::NODE_POOL);
        if has_become(REGISTERED) {
            self.metrics.of(&karpenter::NODES_CREATED, [pool, label(&new.labels, keys::ZONE)]).inc();
            self.note_start(new, Ok(()));
        }
        if has_become(DRAINED) && new.node_name.is_some() {
            self.metrics.of(&karpenter::NODES_DRAINED, [pool]).inc();
        }
        if new.provider_id.is_some() && old.provider_id.is_none() {
            let price = self.member(&HostId::Claim(new.meta.name.clone())).and_then(|member| self.price(&member));
            self.metrics.of(&karpenter::PRICING_ERRORS, [pool]).add(price.is_none().into());
        }
    }

    fn meter_end(&self, claim: &Claim, now: Timestamp) {
        let labels @ [pool, ..] =
            [keys::NODE_POOL, keys::CAPACITY_TYPE, keys::ZONE].map(|key| label(&claim.labels, key));
        self.metrics.of(&karpenter::CLAIMS_TERMINATED, labels).inc();
        for (family, since) in [
            (karpenter::CLAIM_TERMINATION, claim.meta.deleted_at),
            (karpenter::INSTANCE_TERMINATION, claim.conditions.true_since(INSTANCE_TERMINATING)),
        ] {
            since.into_iter().for_each(|since| self.metrics.of(&family, [pool]).observe(seconds_between(since, now)));
        }
    }

    /// `old` and `new` are versions of one pod.
    pub(super) fn meter_pod(&mut self, old: Option<&Pod>, new: Option<&Pod>, now: Option<Timestamp>) {
        let (Some(latest), Some(now)) = (new.or(old), now.filter(|_| self.term.leading)) else { return };
        let is_pending = old.into_iter().chain(new).any(|pod| pod.phase == PodPhase::Pending && !pod.ready);
        let times = self.term.pod_times.remove(&latest.uid).or(is_pending.then(PodTimes::default));
        let Some((pod, mut times)) = new.filter(|pod| !pod.finished).zip(times) else { return };
        let observe = |since_creation, since_plan| {
            self.metrics.of(since_creation, []).observe(seconds_between(pod.created(), now));
            times.placed.into_iter().for_each(|at| self.metrics.of(since_plan, []).observe(seconds_between(at, now)));
        };
        if pod.node.is_some() && old.is_none_or(|old| old.node.is_none()) {
            observe(&karpenter::POD_BINDING, &karpenter::PLANNED_POD_BINDING);
        }
        if pod.ready {
            return observe(&karpenter::POD_STARTUP, &karpenter::PLANNED_POD_STARTUP);
        }
        times.needed_node = times.needed_node.or(pod.awaits_capacity().then_some(now));
        self.term.pod_times.insert(pod.uid.clone(), times);
    }

    /// The plan has been granted.
    pub(super) fn meter_plan(&mut self, plan: &Plan, now: Timestamp) {
        let claimed = plan.claims.iter().flat_map(|claim| &claim.pods);
        let placed = claimed.chain(plan.placements.iter().flat_map(|placement| &placement.pods));
        let unplaced = plan.unplaced.iter().flat_map(|left| &left.pods);
        let delays = self.metrics.of(&karpenter::POD_DECISION, []);
        for (pod, has_room) in placed.map(|pod| (pod, true)).chain(unplaced.map(|pod| (pod, false))) {
            if self.unbound.contains_key(&pod.uid) {
                let times = self.term.pod_times.entry(pod.uid.clone()).or_default();
                if !std::mem::replace(&mut times.is_decided, true) {
                    delays.observe(seconds_between(times.needed_node.unwrap_or(now), now));
                }
                times.placed = times.placed.or(has_room.then_some(now));
            }
        }
    }
}
