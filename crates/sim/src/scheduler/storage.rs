//! Where a pod's volumes let it run.

use serde_json::json;
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_api::builtin;
use tenon_model::{Node, Pod, Requirements, Symbol};

use super::meets;
use crate::api_server::ApiServer;
use crate::control_plane::volumes;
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
