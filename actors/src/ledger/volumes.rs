//! Where a pod's volumes let it run, and the slots that they take there.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{
    Needs, Node, Pod, Requirements, Resources, SharedNeeds, StorageClass, Symbol, Uid, Volume, VolumeAttachment,
    VolumeClaim, VolumeLimits, VolumeSlot, after, keys,
};

use super::store::{Diff, Store};
use crate::guard::guard;
use crate::watch::Change;

/// How long after its volume is made a pod is still expected on the selected node.
const BINDS_WITHIN: Duration = Duration::from_secs(60);
/// The terms of a pod's volumes multiply. No real pod comes near this.
const MOST_TERMS: usize = 256;

#[derive(Default)]
pub(super) struct Volumes {
    pub volumes: Store<Volume>,
    claims: Store<VolumeClaim>,
    /// The node that a claim's volume is being made for, by claim. The annotation itself stays for ever.
    selections: BTreeMap<Symbol, Symbol>,
    /// When each selection whose volume has been made ends, soonest first.
    ending: VecDeque<(Timestamp, Symbol)>,
    pub classes: Store<StorageClass>,
    attachments: Store<VolumeAttachment>,
    /// By node.
    pub limits: Store<VolumeLimits>,
    /// The slot resources, other than EBS's, that any node has had a limit on. The rest are not worth counting.
    also_limited: BTreeSet<Symbol>,
    /// The volume of each VolumeAttachment.
    attached: ByNode<Symbol, Symbol>,
    /// The bound pods that have claims.
    users: ByNode<Uid, Arc<Pod>>,
}

struct ByNode<K, V>(BTreeMap<Symbol, BTreeMap<K, V>>);

impl<K, V> Default for ByNode<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, V> ByNode<K, V> {
    fn on(&self, node: &Symbol) -> impl Iterator<Item = &V> + use<'_, K, V> {
        self.0.get(node).into_iter().flat_map(BTreeMap::values)
    }

    fn insert(&mut self, node: &Symbol, key: K, value: V) {
        self.0.entry(node.clone()).or_default().insert(key, value);
    }

    fn remove(&mut self, node: &Symbol, key: &K) {
        if let Some(entries) = self.0.get_mut(node) {
            entries.remove(key);
            if entries.is_empty() {
                self.0.remove(node);
            }
        }
    }
}

pub(super) fn count_slots<'a>(slots: impl IntoIterator<Item = &'a VolumeSlot>) -> Resources {
    let mut counts = Resources::default();
    slots.into_iter().for_each(|slot| counts.set(&slot.resource, counts.get(&slot.resource) + 1));
    counts
}

fn with_needs(pod: &Pod, edit: impl FnOnce(&mut Needs)) -> Arc<Pod> {
    let mut needs = Needs::clone(&pod.needs);
    edit(&mut needs);
    Arc::new(Pod { needs: SharedNeeds::new(needs), ..pod.clone() })
}

impl Volumes {
    fn claim(&self, pod: &Pod, name: &str) -> Option<&Arc<VolumeClaim>> {
        self.claims.get(&format!("{}/{name}", pod.needs.namespace))
    }

    pub fn has_claims(&self) -> bool {
        !self.claims.is_empty()
    }

    /// The claim of each attached volume, where that is known. An inline volume cannot move, so none waits for it.
    pub fn attached_to(&self, node: &Node) -> Vec<Option<Symbol>> {
        self.attached.on(&node.meta.name).map(|volume| self.volumes.get(volume)?.claim.clone()).collect()
    }

    /// Whether a volume has been detached.
    pub fn observe_attachments(&mut self, change: Change<VolumeAttachment>) -> bool {
        let mut any_detached = false;
        for Diff { key, old, new } in self.attachments.apply(change) {
            any_detached |= new.is_none();
            if let Some(old) = old {
                self.attached.remove(&old.node, &key);
            }
            if let Some(VolumeAttachment { node, volume: Some(volume) }) = new.as_deref() {
                self.attached.insert(node, key, volume.clone());
            }
        }
        any_detached
    }

    pub fn add_bound(&mut self, node: &Symbol, pod: &Arc<Pod>) {
        if !pod.volume_claims.is_empty() {
            self.users.insert(node, pod.uid.clone(), pod.clone());
        }
    }

    pub fn remove_bound(&mut self, node: &Symbol, pod: &Pod) {
        if !pod.volume_claims.is_empty() {
            self.users.remove(node, &pod.uid);
        }
    }

    /// The slot resources that pods ask for.
    pub fn limited(&self) -> impl Iterator<Item = &str> {
        [keys::EBS_SLOTS].into_iter().chain(self.also_limited.iter().map(Symbol::as_str))
    }

    fn is_limited(&self, resource: &str) -> bool {
        self.limited().any(|known| known == resource)
    }

    /// Whether that is news.
    pub fn note_limited(&mut self, resource: &Symbol) -> bool {
        !self.is_limited(resource) && self.also_limited.insert(resource.clone())
    }

    /// A claim with no volume yet stands for the one that its class will make.
    fn slot(&self, pod: &Pod, name: &str) -> Option<VolumeSlot> {
        let claim = self.claim(pod, name)?;
        match claim.volume.as_ref().and_then(|volume| self.volumes.get(volume)) {
            Some(volume) => volume.slot.clone(),
            None => Some(VolumeSlot {
                resource: self.classes.get(claim.storage_class.as_ref()?)?.slot_resource.clone()?,
                handle: format!("{}/{name}", pod.needs.namespace).into(),
            }),
        }
    }

    fn slots_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = VolumeSlot> {
        pod.volume_claims.iter().filter_map(|name| self.slot(pod, name)).filter(|slot| self.is_limited(&slot.resource))
    }

    /// Those of its pods, and of the volumes that have yet to be detached.
    pub fn slots_taken(&self, node: &Symbol) -> BTreeSet<VolumeSlot> {
        let attached = self.attached.on(node).filter_map(|volume| self.volumes.get(volume)?.slot.clone());
        let attached = attached.filter(|slot| self.is_limited(&slot.resource));
        self.users.on(node).flat_map(|pod| self.slots_of(pod)).chain(attached).collect()
    }

    /// What the pod would add to the slots that are `taken`.
    pub fn slots_wanted(&self, pod: &Pod, taken: &BTreeSet<VolumeSlot>) -> Resources {
        count_slots(self.slots_of(pod).collect::<BTreeSet<_>>().difference(taken))
    }

    /// The pod with [those](Self::slots_wanted) among its requests. It may have been constrained before.
    pub fn asking_for_slots(&self, pod: &Pod, taken: &BTreeSet<VolumeSlot>) -> Arc<Pod> {
        with_needs(pod, |needs| {
            needs.requests = needs.requests.without_volume_slots();
            needs.requests += &self.slots_wanted(pod, taken);
        })
    }

    pub fn observe_claims(&mut self, change: Change<VolumeClaim>, now: Timestamp) {
        for Diff { key, new, .. } in self.claims.apply(change) {
            match new.as_ref().and_then(|claim| Some((claim.selected_node.clone()?, claim.volume.is_some()))) {
                Some((node, false)) => drop(self.selections.insert(key, node)),
                Some((_, true)) if self.selections.contains_key(&key) => {
                    self.ending.push_back((after(now, BINDS_WITHIN), key))
                }
                _ => drop(self.selections.remove(&key)),
            }
        }
    }

    pub fn end_selections(&mut self, now: Timestamp) {
        while let Some((_, key)) = self.ending.pop_front_if(|(time, _)| *time <= now) {
            if self.claims.get(&key).is_none_or(|claim| claim.volume.is_some()) {
                self.selections.remove(&key);
            }
        }
    }

    pub fn is_selected(&self, node: &Symbol) -> bool {
        self.selections.values().any(|selected| selected == node)
    }

    /// The nodes that kube-scheduler has chosen for an unbound pod while its volumes are made.
    pub fn selected_nodes<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a Symbol> {
        let names = pod.volume_claims.iter().filter(|_| !self.selections.is_empty() && guard("selected-node"));
        names.filter_map(|name| self.selections.get(format!("{}/{name}", pod.needs.namespace).as_str()))
    }

    /// The pod with its `volume_terms` filled in and its slots among its requests, or why no new node would help it.
    pub fn constrain(&self, pod: &Arc<Pod>) -> Result<Arc<Pod>, String> {
        if pod.volume_claims.is_empty() {
            return Ok(pod.clone());
        }
        let mut terms = vec![Requirements::default()];
        for name in &pod.volume_claims {
            let own = self.terms(pod, name).map_err(|cause| format!("its PersistentVolumeClaim {name} {cause}"))?;
            if own.is_empty() {
                continue;
            }
            terms = terms.iter().flat_map(|term| own.iter().map(|other| term.intersection(other))).collect();
            terms.retain(|term| term.iter().all(|(_, values)| !values.is_empty()));
            terms.sort();
            terms.dedup();
            terms.truncate(MOST_TERMS);
        }
        if terms.is_empty() {
            return Err("no one node can reach all of its volumes".to_owned());
        }
        Ok(with_needs(pod, |needs| {
            needs.volume_terms = terms;
            needs.requests.raise_to(&self.slots_wanted(pod, &BTreeSet::new()));
        }))
    }

    fn terms(&self, pod: &Pod, name: &str) -> Result<&[Requirements], &'static str> {
        let claim = self.claim(pod, name).ok_or("does not exist")?;
        if claim.unusable {
            return Err("is being deleted, has lost its volume or is still being bound");
        }
        if let Some(volume) = &claim.volume {
            let volume = self.volumes.get(volume).ok_or("is bound to a volume that does not exist")?;
            return if volume.is_deleting {
                Err("is bound to a volume that is being deleted")
            } else {
                Ok(&volume.node_terms)
            };
        }
        match claim.storage_class.as_ref().and_then(|class| self.classes.get(class)) {
            Some(class) if class.waits_for_first_consumer => Ok(&class.node_terms),
            _ => Err("is not bound, and has no StorageClass that waits for the first consumer"),
        }
    }
}
