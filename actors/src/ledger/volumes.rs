//! Where a pod's volumes let it run.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{
    Needs, Node, Pod, Requirements, SharedNeeds, StorageClass, Symbol, Volume, VolumeAttachment, VolumeClaim, after,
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
    pub attachments: Store<VolumeAttachment>,
}

impl Volumes {
    fn claim(&self, pod: &Pod, name: &str) -> Option<&Arc<VolumeClaim>> {
        self.claims.get(&format!("{}/{name}", pod.needs.namespace))
    }

    /// The claim of each attached volume, where that is known. An inline volume cannot move, so none waits for it.
    pub fn attached_to(&self, node: &Node) -> Vec<Option<Symbol>> {
        let attached = self.attachments.values().filter(|found| found.node == node.meta.name);
        attached
            .filter_map(|found| found.volume.as_ref())
            .map(|volume| self.volumes.get(volume)?.claim.clone())
            .collect()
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

    /// The pod with its `volume_terms` filled in, or why no new node would help it.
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
        let needs = SharedNeeds::new(Needs { volume_terms: terms, ..Needs::clone(&pod.needs) });
        Ok(Arc::new(Pod { needs, ..Pod::clone(pod) }))
    }

    fn terms(&self, pod: &Pod, name: &str) -> Result<&[Requirements], &'static str> {
        let claim = self.claim(pod, name).ok_or("does not exist")?;
        if claim.unusable {
            return Err("is being deleted or has lost its volume");
        }
        if let Some(volume) = &claim.volume {
            return Ok(&self.volumes.get(volume).ok_or("is bound to a volume that does not exist")?.node_terms);
        }
        match claim.storage_class.as_ref().and_then(|class| self.classes.get(class)) {
            Some(class) if class.waits_for_first_consumer => Ok(&class.node_terms),
            _ => Err("is not bound, and has no StorageClass that waits for the first consumer"),
        }
    }
}
