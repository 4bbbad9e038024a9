//! The DaemonSet controller.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_api::builtin;
use tenon_model::{Labels, SharedNeeds, Symbol, Taint};

use super::Reply;
use super::workloads::{pod_of, pods_of};
use crate::api_server::{ApiServer, Change, Object};
use crate::json::{is_finished, items, merged};
use crate::kinds::beside;
use crate::scheduler::{meets, pinned_node};

#[derive(Default)]
pub(super) struct Daemons {
    sets: BTreeMap<ObjectKey, SharedNeeds>,
    nodes: BTreeMap<Symbol, (Labels, Vec<Taint>)>,
}

impl Daemons {
    /// The DaemonSets that a change to a Node concerns.
    pub fn see(&mut self, Change { object, removed, .. }: &Change) -> Vec<ObjectKey> {
        match object.key.kind {
            Kind::DAEMON_SET => {
                self.sets.remove(&object.key);
                let set = builtin::daemon_set(object.json()).ok().filter(|_| !removed);
                self.sets.extend(set.map(|set| (object.key.clone(), set.needs)));
            }
            Kind::NODE => {
                let node =
                    builtin::node(object.json()).ok().filter(|_| !removed).map(|node| (node.labels, node.taints));
                let old = self.nodes.remove(&object.key.name);
                self.nodes.extend(node.clone().map(|node| (object.key.name.clone(), node)));
                if old != node {
                    return self.sets.keys().cloned().collect();
                }
            }
            _ => {}
        }
        Vec::new()
    }

    pub fn reconcile(&self, api: &ApiServer, set: &Object) -> Reply {
        let Some(needs) = self.sets.get(&set.key) else { return Ok(()) };
        let pods = pods_of(api, set);
        let mut served = BTreeSet::new();
        for pod in &pods {
            let Some(node) = pinned_node(&pod.value) else { continue };
            served.insert(node);
            // A new taint stops no pod that runs, and the pods of a deleted Node are not this controller's to collect.
            let is_misplaced = match self.nodes.get(node) {
                Some((labels, _)) => !meets(&needs.node_terms, labels),
                None => pod.value["spec"]["nodeName"].is_null(),
            };
            if is_misplaced || is_finished(&pod.value) {
                api.delete_object(pod, None)?;
            }
        }
        for (name, (labels, taints)) in self.nodes.iter().filter(|(name, _)| !served.contains(name.as_str())) {
            if meets(&needs.node_terms, labels) && needs.repelled_by(taints).is_none() {
                api.create(&beside(&set.key, Kind::POD, ""), pod_for(api, set, name))?;
            }
        }
        Ok(())
    }
}

fn pod_for(api: &ApiServer, set: &Object, node: &str) -> Value {
    let pod = pod_of(api, set);
    let conditions = ["not-ready", "unreachable"]
        .map(|name| (name, "NoExecute"))
        .into_iter()
        .chain(["disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"].map(|name| (name, "NoSchedule")));
    let added = conditions.map(
        |(name, effect)| json!({"key": format!("node.kubernetes.io/{name}"), "operator": "Exists", "effect": effect}),
    );
    let tolerations: Vec<_> = items(&pod["spec"]["tolerations"]).iter().cloned().chain(added).collect();
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
    merged(pod, &json!({"spec": {"tolerations": tolerations, "affinity": {"nodeAffinity": affinity}}}))
}
