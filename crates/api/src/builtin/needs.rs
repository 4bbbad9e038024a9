//! What a pod's spec demands of a node.

use std::collections::BTreeSet;
use std::net::IpAddr;

use serde::Deserialize;
use serde::de::IgnoredAny;
use tenon_model::{
    AffinityTerm, Effect, HostPort, Labels, Needs, Operator, Preference, Requirements, SpreadRule, Symbol, Toleration,
    Unsupported, ValueSet, keys,
};

use super::json::{List, OrZero, ResourceList, Text, TextMap};
use super::pod::PodStatus;
use super::requests::{self, Container, Demands};
use super::selector::{LabelSelector, NodeSelector, NodeSelectorTerm, any_of};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSpec {
    pub containers: List<Container>,
    pub init_containers: List<Container>,
    pub resources: OrZero<Demands>,
    pub overhead: ResourceList,
    pub host_network: OrZero<bool>,
    pub node_name: Text,
    pub priority_class_name: Text,
    pub priority: OrZero<i32>,
    pub termination_grace_period_seconds: Option<i64>,
    pub volumes: List<PodVolume>,
    node_selector: TextMap,
    affinity: OrZero<Affinity>,
    tolerations: List<PodToleration>,
    topology_spread_constraints: List<SpreadConstraint>,
    resource_claims: List<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodVolume {
    name: Text,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Text,
}

impl PodVolume {
    pub fn claim_name(&self, pod: &str) -> Option<Symbol> {
        match &self.persistent_volume_claim {
            Some(source) => Some(source.claim_name.symbol()),
            None => self.ephemeral.map(|_| format!("{pod}-{}", *self.name).into()),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Affinity {
    node_affinity: OrZero<NodeAffinity>,
    pod_affinity: OrZero<PodAffinity>,
    pod_anti_affinity: OrZero<PodAffinity>,
}

#[derive(Default, Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: List<Weighted<NodeSelectorTerm>>,
}

#[derive(Default, Deserialize)]
struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: List<PodAffinityTerm>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: List<Weighted<PodAffinityTerm>>,
}

#[derive(Deserialize)]
struct Weighted<T> {
    weight: OrZero<i32>,
    #[serde(rename = "preference", alias = "podAffinityTerm")]
    term: Option<T>,
}

fn lightest_first<T>(preferred: &[Weighted<T>]) -> impl Iterator<Item = &T> {
    let mut sorted: Vec<_> = preferred.iter().rev().collect();
    sorted.sort_by_key(|one| *one.weight);
    sorted.into_iter().filter_map(|one| one.term.as_ref())
}

#[derive(Deserialize)]
struct PodToleration {
    key: Text,
    operator: Text,
    value: Text,
    effect: Text,
}

impl PodToleration {
    /// One with an unknown operator or effect tolerates nothing.
    fn read(&self) -> Option<Toleration> {
        let value = match self.operator.as_str() {
            "" | "Equal" => Some(self.value.symbol()),
            "Exists" => None,
            _ => return None,
        };
        let effect = match self.effect.as_str() {
            "" => None,
            "NoSchedule" => Some(Effect::NoSchedule),
            "PreferNoSchedule" => Some(Effect::PreferNoSchedule),
            "NoExecute" => Some(Effect::NoExecute),
            _ => return None,
        };
        Some(Toleration { key: self.key.unless_empty(), value, effect })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpreadConstraint {
    topology_key: Text,
    max_skew: OrZero<u32>,
    min_domains: OrZero<u32>,
    when_unsatisfiable: Text,
    label_selector: Option<LabelSelector>,
    match_label_keys: List<String>,
    node_affinity_policy: Text,
    node_taints_policy: Text,
}

impl SpreadConstraint {
    fn is_preference(&self) -> bool {
        self.when_unsatisfiable.is("ScheduleAnyway")
    }

    fn read(&self, labels: &Labels) -> SpreadRule {
        let selector = self.label_selector.as_ref().map(LabelSelector::requirements);
        let selector = selector.map(|selector| narrowed(selector, Operator::In, &self.match_label_keys, labels));
        SpreadRule {
            topology_key: keys::stable_name(&self.topology_key).into(),
            max_skew: (*self.max_skew).max(1),
            min_domains: (*self.min_domains).max(1),
            // kube-scheduler counts no pod for an empty selector here, though it counts all for an affinity term.
            selector: selector.filter(|selector| !selector.is_empty()),
            honours_node_affinity: !self.node_affinity_policy.is("Ignore"),
            honours_taints: self.node_taints_policy.is("Honor"),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PodAffinityTerm {
    topology_key: Text,
    label_selector: Option<LabelSelector>,
    match_label_keys: List<String>,
    mismatch_label_keys: List<String>,
    namespaces: List<Symbol>,
    namespace_selector: Option<LabelSelector>,
}

impl PodAffinityTerm {
    fn read(&self, namespace: &Symbol, labels: &Labels) -> AffinityTerm {
        let selector = self.label_selector.as_ref().map(|selector| {
            let alike = narrowed(selector.requirements(), Operator::In, &self.match_label_keys, labels);
            narrowed(alike, Operator::NotIn, &self.mismatch_label_keys, labels)
        });
        let mut namespaces: BTreeSet<Symbol> = self.namespaces.iter().cloned().collect();
        if namespaces.is_empty() && self.namespace_selector.is_none() {
            namespaces.insert(namespace.clone());
        }
        AffinityTerm {
            topology_key: keys::stable_name(&self.topology_key).into(),
            selector,
            namespaces,
            namespace_selector: self.namespace_selector.as_ref().map(LabelSelector::requirements),
        }
    }
}

/// Adds the pod's own value of each key to a selector, unless the API server has done so already.
fn narrowed(mut selector: Requirements, operator: Operator, label_keys: &[String], labels: &Labels) -> Requirements {
    for key in label_keys {
        if selector.get(key).is_none()
            && let Some(value) = labels.get(key)
            && let Ok(values) = ValueSet::new(operator, [value.clone()])
        {
            selector.require(key, values);
        }
    }
    selector
}

/// Whose spec it is, which decides what a term that names nodes (`matchFields`) means.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Workload,
    /// Its controller has tied it to one node. Without that tie, all pods of a DaemonSet have equal needs.
    DaemonPod,
    /// Asked only about nodes to come, whose names no term can list.
    DaemonTemplate,
}

impl PodSpec {
    pub fn needs(&self, role: Role, namespace: Symbol, labels: &Labels, status: &PodStatus) -> Needs {
        let terms = |rules: &PodAffinity| rules.required.iter().map(|term| term.read(&namespace, labels)).collect();
        let spread = self.topology_spread_constraints.iter().filter(|rule| !rule.is_preference());
        Needs {
            requests: requests::total(self, status),
            node_terms: self.node_terms(role),
            volume_terms: Vec::new(),
            tolerations: self.tolerations.iter().filter_map(PodToleration::read).collect(),
            host_ports: self.host_ports(),
            spread: spread.map(|rule| rule.read(labels)).collect(),
            affinity: terms(&self.affinity.pod_affinity),
            anti_affinity: terms(&self.affinity.pod_anti_affinity),
            preferences: if role == Role::Workload { self.preferences(&namespace, labels) } else { Vec::new() },
            unsupported: self.unsupported().filter(|_| role == Role::Workload),
            namespace,
        }
    }

    fn preferences(&self, namespace: &Symbol, labels: &Labels) -> Vec<Preference> {
        let Affinity { node_affinity, pod_affinity, pod_anti_affinity } = &*self.affinity;
        let read = |term: &PodAffinityTerm| term.read(namespace, labels);
        let near = lightest_first(&pod_affinity.preferred).map(read).map(Preference::Affinity);
        let apart = lightest_first(&pod_anti_affinity.preferred).map(read).map(Preference::AntiAffinity);
        let on_labels = lightest_first(&node_affinity.preferred).filter(|term| term.match_fields.is_empty());
        let nodes = on_labels.map(|term| Preference::Node(term.on_labels().collect()));
        let spread = self.topology_spread_constraints.iter().filter(|rule| rule.is_preference());
        near.chain(apart).chain(nodes).chain(spread.map(|rule| Preference::Spread(rule.read(labels)))).collect()
    }

    fn node_terms(&self, role: Role) -> Vec<Requirements> {
        let selected =
            || self.node_selector.iter().map(|(key, value)| (keys::stable_name(key), ValueSet::one_of([value])));
        let Some(affinity) = &self.affinity.node_affinity.required else {
            return any_of([selected().collect()]);
        };
        let applies = |term: &&NodeSelectorTerm| {
            role != Role::DaemonTemplate || term.match_fields.iter().all(|field| field.excludes())
        };
        any_of(affinity.terms().filter(applies).map(|term| selected().chain(term.on_labels()).collect()))
    }

    fn host_ports(&self) -> Vec<HostPort> {
        let running =
            self.init_containers.iter().filter(|container| container.is_sidecar()).chain(self.containers.iter());
        let ports = running.flat_map(|container| container.ports.iter()).map(|port| HostPort {
            address: port.host_ip.parse::<IpAddr>().ok().filter(|address| !address.is_unspecified()),
            port: if *self.host_network && *port.host_port == 0 { *port.container_port } else { *port.host_port },
            protocol: port.protocol.unless_empty().unwrap_or_else(|| "TCP".into()),
        });
        ports.filter(|port| port.port != 0).collect()
    }

    fn unsupported(&self) -> Option<Unsupported> {
        let mut terms = self.affinity.node_affinity.required.iter().flat_map(NodeSelector::terms);
        if self.resource_claims.is_empty() {
            terms.any(|term| !term.match_fields.is_empty()).then_some(Unsupported::MatchFields)
        } else {
            Some(Unsupported::ResourceClaims)
        }
    }
}
