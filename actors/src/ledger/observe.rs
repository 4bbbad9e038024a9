//! Taking in what the API server says, and working out whose news it is.

use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Blueprint, Buffer, Overlay, SourceKind};
use tenon_model::{
    Claim, Conditions, DaemonTemplate, LimitRange, Meta, Namespace, Node, Owner, Pod, PodBudget, Pool, StorageClass,
    Symbol, Version, Volume, VolumeAttachment, VolumeClaim, VolumeLimits,
};
use tenon_planner::HostId;

use super::Ledger;
use super::store::Diff;
use crate::watch::{Change, Seen};

#[derive(Clone, Debug)]
pub enum Observation {
    Pod(Change<Pod>),
    Node(Change<Node>),
    Claim(Change<Claim>),
    Pool(Change<Pool>),
    Class {
        group: Symbol,
        kind: Symbol,
        change: Change<(Meta, Conditions)>,
    },
    Overlay(Change<Overlay>),
    Buffer(Change<Buffer>),
    Blueprint(SourceKind, Change<Blueprint>),
    DaemonSet(Change<DaemonTemplate>),
    LimitRange(Change<LimitRange>),
    Namespace(Change<Namespace>),
    PodBudget(Change<PodBudget>),
    VolumeAttachment(Change<VolumeAttachment>),
    Volume(Change<Volume>),
    VolumeClaim(Change<VolumeClaim>),
    StorageClass(Change<StorageClass>),
    VolumeLimits(Change<VolumeLimits>),
    /// A read found nothing where this version used to be.
    NodeMissing(Symbol, Version),
    ClaimMissing(Symbol, Version),
}

fn replied<T>(meta: &Meta) -> impl FnOnce(T) -> Change<T> + use<T> {
    let (key, version) = (meta.name.clone(), meta.version);
    move |value| Change::Replied(Seen { key, version, value: Some(value) })
}

impl From<Node> for Observation {
    fn from(node: Node) -> Self {
        Self::Node(replied(&node.meta)(node))
    }
}

impl From<Claim> for Observation {
    fn from(claim: Claim) -> Self {
        Self::Claim(replied(&claim.meta)(claim))
    }
}

impl From<Pool> for Observation {
    fn from(pool: Pool) -> Self {
        Self::Pool(replied(&pool.meta)(pool))
    }
}

impl From<Namespace> for Observation {
    fn from(namespace: Namespace) -> Self {
        Self::Namespace(replied(&namespace.meta)(namespace))
    }
}

impl Ledger {
    pub fn observe(&mut self, observation: Observation, now: Timestamp) {
        match observation {
            Observation::Pod(change) => {
                // Pods in the first listing were there all along. Their nodes' timers come from the stored claims.
                let happened = self.pods.is_listed().then_some(now);
                self.pods.apply(change).into_iter().for_each(|diff| self.pod_changed(diff, happened));
            }
            Observation::Node(change) => {
                self.nodes.apply(change).into_iter().for_each(|diff| self.node_changed(diff, now))
            }
            Observation::NodeMissing(name, version) => {
                self.nodes.forget(&name, version).into_iter().for_each(|diff| self.node_changed(diff, now));
            }
            Observation::Claim(change) => {
                let created = if let Change::Replied(seen) = &change { Some(seen.key.clone()) } else { None };
                self.claims.apply(change).into_iter().for_each(|diff| self.claim_changed(diff, now));
                // A reply about a claim that the store does not have is older than that claim's deletion.
                if let Some(name) = created.filter(|name| self.claims.get(name).is_none()) {
                    self.cancel_reservation(&name);
                }
            }
            Observation::ClaimMissing(name, version) => {
                self.claims.forget(&name, version).into_iter().for_each(|diff| self.claim_changed(diff, now));
            }
            Observation::Pool(mut change) => {
                change.values_mut().for_each(|pool| self.check_gates(pool));
                self.pools.apply(change).into_iter().for_each(|diff| self.pool_changed(diff, now));
            }
            Observation::Overlay(change) => self.overlays.apply(change).into_iter().for_each(|_| self.supply_changed()),
            Observation::Buffer(change) => self.observe_buffers(change, now),
            Observation::Blueprint(kind, change) => self.observe_blueprints(kind, change),
            Observation::Class { group, kind, change } => {
                let diffs = self.classes.entry((group, kind)).or_default().apply(change);
                diffs.iter().for_each(|diff| self.meter_conditions(diff, |class| &class.0, now));
                self.supply_changed();
            }
            Observation::DaemonSet(change) => drop(self.daemons.templates.apply(change)),
            Observation::LimitRange(change) => drop(self.daemons.limit_ranges.apply(change)),
            Observation::Namespace(change) => self.namespaces.apply(change).into_iter().for_each(|_| self.stir()),
            Observation::PodBudget(change) => {
                self.pod_budgets.apply(change).into_iter().for_each(|diff| self.pod_budget_changed(diff, now))
            }
            Observation::VolumeAttachment(change) => {
                self.term.news.disruption |= self.volumes.observe_attachments(change)
            }
            Observation::Volume(change) => {
                self.term.news.provisioner.new_supply |= !self.volumes.volumes.apply(change).is_empty()
            }
            Observation::StorageClass(change) => {
                self.term.news.provisioner.new_supply |= !self.volumes.classes.apply(change).is_empty()
            }
            Observation::VolumeLimits(change) => {
                self.volumes.limits.apply(change).into_iter().for_each(|diff| self.volume_limits_changed(diff, now))
            }
            Observation::VolumeClaim(change) => {
                self.volumes.observe_claims(change, now);
                self.term.news.provisioner.new_supply = true;
                self.stir();
            }
        }
    }

    pub(super) fn supply_changed(&mut self) {
        self.apply_overlays();
        self.term.news.provisioner.new_supply = true;
        self.term.news.disruption = true;
        self.term.news.pools = true;
    }

    /// A pod that a closed budget pinned to a leaving node now needs room.
    fn pod_budget_changed(&mut self, Diff { old, new, .. }: Diff<PodBudget>, now: Timestamp) {
        let is_closed = |budget: &Option<Arc<PodBudget>>| budget.as_ref().is_some_and(|budget| budget.is_closed());
        self.term.news.provisioner.new_pods |= is_closed(&old) && !is_closed(&new);
        if let Some(budget) = new.filter(|new| old.is_none_or(|old| old.allowed < new.allowed)) {
            self.hasten_rounds_in(&budget.namespace, now);
        }
        self.stir();
    }

    fn pod_changed(&mut self, Diff { key, old, new }: Diff<Pod>, happened: Option<Timestamp>) {
        if let Some((old, new)) = old.as_ref().zip(new.as_ref()).filter(|(old, new)| old.uid != new.uid) {
            self.pod_changed(Diff { key: key.clone(), old: Some(old.clone()), new: None }, happened);
            return self.pod_changed(Diff { key, old: None, new: Some(new.clone()) }, happened);
        }
        if let Some(old) = old.as_ref().filter(|pod| !pod.finished) {
            self.unindex_pod(old);
        }
        if let Some(new) = new.as_ref().filter(|pod| !pod.finished) {
            let index = match &new.node {
                Some(node) => Arc::make_mut(self.bound.entry(node.clone()).or_default()),
                None => &mut self.unbound,
            };
            index.insert(new.uid.clone(), new.clone());
            if let Some(node) = &new.node {
                self.daemons.add_bound(new);
                self.volumes.add_bound(node, new);
            }
        }

        let (old, new) = (old.as_deref(), new.as_deref());
        self.meter_pod(old, new, happened);
        let needed_room = old.is_some_and(|pod| self.needs_room(pod));
        let needs_room = new.is_some_and(|pod| self.needs_room(pod));
        self.term.news.provisioner.new_pods |= needs_room && !needed_room;
        if let Some(old) = old.filter(|old| !needs_room || new.is_some_and(|new| new.node != old.node)) {
            let bound_to = new
                .filter(|_| old.node.is_none())
                .and_then(|pod| self.nodes.get(pod.node.as_ref()?))
                .map(|node| self.host_of(node));
            self.term.nominations.forget(&old.uid, bound_to.as_ref());
            self.term.letdowns.forget(&old.uid);
        }

        let runs_on = |pod: Option<&Pod>| pod.filter(|pod| pod.must_move())?.node.clone();
        if let (Some(now), (Some(node), None) | (None, Some(node))) = (happened, (runs_on(old), runs_on(new))) {
            self.note_pod_event(node, now);
        }
        if let Some((pod, now)) = new.zip(happened).filter(|_| runs_on(old).is_none() && runs_on(new).is_some()) {
            self.note_binding(pod, now);
        }
        if let Some(old) = old.filter(|_| runs_on(new).is_none()) {
            // A StatefulSet makes the successor only when this one is gone.
            if old.owner != Owner::StatefulSet || new.is_none() {
                self.term.commands.forget_route(&old.uid, happened);
            }
            let host = old.node.as_ref().and_then(|node| self.nodes.get(node)).map(|node| self.host_of(node));
            if let (Some(now), Some(HostId::Claim(claim))) = (happened, host) {
                self.hasten_round(&claim, now);
            }
        }
        self.stir();
    }

    fn unindex_pod(&mut self, pod: &Pod) {
        let Some(node) = &pod.node else {
            self.unbound.remove(&pod.uid);
            return;
        };
        self.daemons.remove_bound(pod);
        self.volumes.remove_bound(node, pod);
        if let Some(pods) = self.bound.get_mut(node) {
            Arc::make_mut(pods).remove(&pod.uid);
            if pods.is_empty() {
                self.bound.remove(node);
            }
        }
    }

    fn note_pod_event(&mut self, node: Symbol, now: Timestamp) {
        if let Some(host) = self.nodes.get(&node).map(|node| self.host_of(node)) {
            self.last_pod_event.insert(node, now);
            self.term.nominations.stop_lingering(&host);
            self.term.news.provisioner.new_supply |= !self.term.headroom.on(&host).is_empty();
            if let HostId::Claim(claim) = &host {
                self.term.commands.note_pod_event(claim);
            }
            self.tell_lifecycle(host);
        }
    }

    fn node_changed(&mut self, diff: Diff<Node>, now: Timestamp) {
        self.meter_node(&diff, now);
        let Diff { old, new, .. } = diff;
        if let Some(old) = &old {
            self.tell_lifecycle(self.host_of(old));
            if let Some((id, names)) =
                old.provider_id.as_ref().and_then(|id| Some((id, self.nodes_by_provider.get_mut(id)?)))
            {
                names.remove(&old.meta.name);
                if names.is_empty() {
                    self.nodes_by_provider.remove(id);
                }
            }
            if new.as_ref().is_none_or(|new| new.meta.uid != old.meta.uid) {
                self.last_pod_event.remove(&old.meta.name);
                self.term.doomed.remove(&HostId::Node(old.meta.name.clone()));
            }
        }
        if let Some(new) = &new {
            if let Some(id) = &new.provider_id {
                self.nodes_by_provider.entry(id.clone()).or_default().insert(new.meta.name.clone());
            }
            let host = self.host_of(new);
            self.note_memory(&host);
            self.tell_lifecycle(host);
            self.note_record(old.as_deref(), new, now);
            self.term.letdowns.pardon_served_by(&self.late_items, old.as_deref(), new);
            // Its CSINode may have been seen before the Node was known to be a claim's.
            if new.is_registered() && old.as_ref().is_none_or(|old| !old.is_registered()) {
                self.note_first_report(new, now);
            }
        }
        let deleting = |node: &Option<Arc<Node>>| node.as_ref().is_some_and(|node| node.meta.is_deleting());
        self.term.news.provisioner.new_pods |= deleting(&new) && !deleting(&old);
        self.stir();
        self.term.news.pools = true;
    }

    fn claim_changed(&mut self, diff: Diff<Claim>, now: Timestamp) {
        self.meter_claim(&diff, now);
        let Diff { old, new, .. } = diff;
        let Some(name) = new.as_ref().or(old.as_ref()).map(|claim| claim.meta.name.clone()) else { return };
        if let Some(id) = old.as_ref().and_then(|claim| claim.provider_id.as_ref()) {
            self.claims_by_provider.remove(id);
            // Its Node may outlive it.
            for node in self.nodes_by_provider.get(id).filter(|_| new.is_none()).cloned().unwrap_or_default() {
                self.tell_lifecycle(HostId::Node(node));
            }
        }
        if let Some(id) = new.as_ref().and_then(|claim| claim.provider_id.as_ref()) {
            self.claims_by_provider.insert(id.clone(), name.clone());
            self.note_memory(&HostId::Claim(name.clone()));
        }

        let standing = |claim: &Option<Arc<Claim>>| {
            claim.as_ref().filter(|claim| !claim.meta.is_deleting()).map(|claim| claim.provider_id.is_some())
        };
        match standing(&new) {
            Some(false) => self.confirm_reservation(&name),
            Some(true) => drop(self.term.reservations.remove(&name)),
            None => {
                self.cancel_reservation(&name);
                self.term.commands.forget_claim(&name);
                self.term.news.provisioner.new_pods |= standing(&old).is_some();
            }
        }
        if new.is_none() {
            self.term.doomed.remove(&HostId::Claim(name.clone()));
            self.term.class_verdicts.remove(&name);
        }
        if standing(&old) != standing(&new) {
            self.supply_changed();
        }
        self.term.news.pools |=
            old.as_ref().map(|claim| &claim.annotations) != new.as_ref().map(|claim| &claim.annotations);
        self.stir();
        self.tell_lifecycle(HostId::Claim(name));
    }

    fn pool_changed(&mut self, diff: Diff<Pool>, now: Timestamp) {
        self.meter_conditions(&diff, |pool| &pool.meta, now);
        let Diff { old, new, .. } = diff;
        self.term.news.pools = true;
        let edition = |pool: &Option<Arc<Pool>>| {
            pool.as_ref().map(|pool| (pool.meta.uid.clone(), pool.meta.generation, pool.hash()))
        };
        let Some(pool) = new.as_ref().or(old.as_ref()).filter(|_| edition(&old) != edition(&new)) else { return };
        let claims = self.claims.values().filter(|claim| claim.pool() == Some(&pool.meta.name));
        for name in claims.map(|claim| claim.meta.name.clone()).collect::<Vec<_>>() {
            self.term.commands.forget_setback(&name);
            self.tell_lifecycle(HostId::Claim(name));
        }
        self.term.letdowns.pardon_all();
        self.forget_first_reports(&pool.class);
        self.stir();
        self.supply_changed();
    }
}
