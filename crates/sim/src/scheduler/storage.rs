//! Where a pod's volumes let it run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_api::builtin;
use tenon_model::{Node, Pod, Requirements, Symbol};

use super::meets;
use crate::api_server::{ApiServer, Object};
use crate::control_plane::volumes;
use crate::json::{is_finished, items, text};
use crate::kinds::beside;

const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";

#[derive(Default)]
pub(super) struct Storage {
    /// For each volume, the terms of which a node must meet one.
    terms: Vec<Vec<Requirements>>,
    /// The nodes that volumes are already being made for.
    selected: Vec<Symbol>,
    /// The claims that wait for a node to be chosen.
    unbound: Vec<ObjectKey>,
    /// `None` for a pod with no claim.
    slots: Option<Slots>,
}

/// A driver, and the PersistentVolume or else the claim that waits for one.
type Slot = (String, ObjectKey);

struct Slots {
    api: ApiServer,
    wanted: BTreeSet<Slot>,
    /// By node. Most pods that wait fit no node at all, and never need it.
    taken: OnceLock<BTreeMap<String, BTreeSet<Slot>>>,
}

fn slot_of_volume(api: &ApiServer, name: &str) -> Option<Slot> {
    Some((volumes::driver(api, name)?, ObjectKey::global(Kind::VOLUME, name)))
}

fn slot_of_claim(api: &ApiServer, claim: &Object) -> Option<Slot> {
    match claim.value["spec"]["volumeName"].as_str() {
        Some(volume) => slot_of_volume(api, volume),
        None => Some((volumes::provisioner(api, claim), claim.key.clone())),
    }
}

/// By bound pods, by volumes that are being made, and by those that are not detached yet.
fn slots_taken(api: &ApiServer) -> BTreeMap<String, BTreeSet<Slot>> {
    let mut taken = BTreeMap::<String, BTreeSet<Slot>>::new();
    let mut take = |node: &str, slot: Option<Slot>| taken.entry(node.to_owned()).or_default().extend(slot);
    for pod in api.list(Kind::POD).iter().filter(|pod| !is_finished(&pod.value)) {
        let Some(node) = pod.value["spec"]["nodeName"].as_str() else { continue };
        for name in items(&pod.value["spec"]["volumes"]).iter().filter_map(|volume| volumes::claim_name(pod, volume)) {
            let claim = api.get(&beside(&pod.key, Kind::VOLUME_CLAIM, &name));
            take(node, claim.and_then(|claim| slot_of_claim(api, &claim)));
        }
    }
    for claim in api.list(Kind::VOLUME_CLAIM).iter().filter(|claim| !volumes::is_bound(claim)) {
        if let Some(node) = claim.value["metadata"]["annotations"][SELECTED_NODE].as_str() {
            take(node, slot_of_claim(api, claim));
        }
    }
    for attachment in api.list(Kind::VOLUME_ATTACHMENT) {
        let spec = &attachment.value["spec"];
        take(text(&spec["nodeName"]), slot_of_volume(api, text(&spec["source"]["persistentVolumeName"])));
    }
    taken
}

impl Slots {
    fn fit(&self, node: &str) -> bool {
        let Some(limits) = self.api.get(&ObjectKey::global(Kind::CSI_NODE, node)) else { return true };
        let none = BTreeSet::new();
        let taken = self.taken.get_or_init(|| slots_taken(&self.api)).get(node).unwrap_or(&none);
        items(&limits.value["spec"]["drivers"]).iter().all(|driver| {
            let is_its = |(name, _): &&Slot| *name == text(&driver["name"]);
            let added = self.wanted.difference(taken).filter(is_its).count();
            let all = (added + taken.iter().filter(is_its).count()) as u64;
            added == 0 || driver["allocatable"]["count"].as_u64().is_none_or(|limit| all <= limit)
        })
    }
}

fn read<T>(api: &ApiServer, key: &ObjectKey, reader: fn(&str) -> serde_json::Result<T>) -> Result<T, String> {
    let object = api.get(key).and_then(|object| reader(object.json()).ok());
    object.ok_or_else(|| format!("there is no {} {:?}", key.kind.name, key.name))
}

impl Storage {
    /// The error says why no node will do.
    pub fn of(api: &ApiServer, key: &ObjectKey, pod: &Pod) -> Result<Self, String> {
        let mut storage = Self::default();
        for name in &pod.volume_claims {
            let key = beside(key, Kind::VOLUME_CLAIM, name);
            let claim = read(api, &key, builtin::volume_claim)?;
            let slots = || Slots { api: api.clone(), wanted: BTreeSet::new(), taken: OnceLock::new() };
            let slot = api.get(&key).and_then(|claim| slot_of_claim(api, &claim));
            storage.slots.get_or_insert_with(slots).wanted.extend(slot);
            let unbound = || format!("the PersistentVolumeClaim {name:?} has no volume");
            let terms = match (claim.volume, claim.storage_class) {
                (Some(volume), _) => read(api, &ObjectKey::global(Kind::VOLUME, volume), builtin::volume)?.node_terms,
                (None, Some(class)) => {
                    let class = read(api, &ObjectKey::global(Kind::STORAGE_CLASS, class), builtin::storage_class)?;
                    storage.selected.extend(claim.selected_node);
                    storage.unbound.push(key);
                    class.waits_for_first_consumer.then_some(class.node_terms).ok_or_else(unbound)?
                }
                (None, None) => return Err(unbound()),
            };
            storage.terms.push(terms);
        }
        Ok(storage)
    }

    pub fn allows(&self, node: &Node) -> bool {
        self.terms.iter().all(|terms| meets(terms, &node.labels))
            && self.selected.iter().all(|name| *name == node.meta.name)
            && self.slots.as_ref().is_none_or(|slots| slots.fit(&node.meta.name))
    }

    pub fn is_ready(&self) -> bool {
        self.unbound.is_empty()
    }

    pub fn select_node(&self, api: &ApiServer, node: &str) {
        for claim in &self.unbound {
            annotate(api, claim, Some(node));
        }
    }

    /// Makes the missing volumes. With no zone to make them in, their claims are free for another node.
    pub fn provision(&self, api: &ApiServer, zone: Option<&str>) {
        for claim in self.unbound.iter().filter_map(|key| api.get(key)).filter(|claim| !volumes::is_bound(claim)) {
            if zone.is_none_or(|zone| volumes::provision(api, &claim, zone).is_err()) {
                annotate(api, &claim.key, None);
            }
        }
    }
}

fn annotate(api: &ApiServer, claim: &ObjectKey, node: Option<&str>) {
    // The claim was read a moment ago, and nothing else has run since.
    let _ = api.patch(claim, Part::Main, &json!({"metadata": {"annotations": {SELECTED_NODE: node}}}));
}
