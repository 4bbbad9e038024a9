//! Topology spread, pod affinity and pod anti-affinity, worked out once for a pod and then asked of each node.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{AffinityTerm, Labels, Node, Pod, SpreadRule, Symbol};

use super::hosts::{Group, Hosts};
use super::meets;

type Domains = BTreeSet<Symbol>;

/// By topology key.
#[derive(Default)]
pub(super) struct Topology {
    /// A node must have each of these keys and, where there is a set, one of its values.
    required: Vec<(Symbol, Option<Domains>)>,
    forbidden: BTreeMap<Symbol, Domains>,
}

impl Topology {
    pub fn around(pod: &Pod, hosts: &Hosts) -> Self {
        let mut topology = Self::default();
        for rule in &pod.needs.spread {
            topology.required.push((rule.topology_key.clone(), Some(within_skew(pod, rule, hosts))));
        }
        topology.attract(pod, hosts);
        for (group, nodes) in &hosts.groups {
            let ours = pod.needs.anti_affinity.iter().filter(|term| covers_group(term, group, hosts));
            let theirs = group.needs.anti_affinity.iter().filter(|term| covers_pod(term, pod, hosts));
            for term in ours.chain(theirs) {
                topology.forbidden.entry(term.topology_key.clone()).or_default().extend(domains(term, nodes, hosts));
            }
        }
        topology
    }

    /// Only a pod that meets all the terms attracts. The first of pods that attract each other may go anywhere.
    fn attract(&mut self, pod: &Pod, hosts: &Hosts) {
        let terms = &pod.needs.affinity;
        let found = terms.iter().map(|term| {
            let friends = hosts.groups.iter().filter(|(group, _)| terms.iter().all(|t| covers_group(t, group, hosts)));
            friends.flat_map(|(_, nodes)| domains(term, nodes, hosts)).collect()
        });
        let found: Vec<Domains> = found.collect();
        let is_first = found.iter().all(Domains::is_empty) && terms.iter().all(|term| covers_pod(term, pod, hosts));
        let keys = terms.iter().map(|term| term.topology_key.clone());
        self.required.extend(keys.zip(found.into_iter().map(|domains| (!is_first).then_some(domains))));
    }

    pub fn allows(&self, node: &Node) -> bool {
        let is_met = |(key, allowed): &(Symbol, Option<Domains>)| {
            node.labels.get(key).is_some_and(|value| allowed.as_ref().is_none_or(|allowed| allowed.contains(value)))
        };
        self.required.iter().all(is_met)
            && !self
                .forbidden
                .iter()
                .any(|(key, taken)| node.labels.get(key).is_some_and(|value| taken.contains(value)))
    }
}

fn covers(term: &AffinityTerm, namespace: &Symbol, labels: &Labels, hosts: &Hosts) -> bool {
    let selected = term.namespace_selector.as_ref().zip(hosts.namespaces.get(namespace));
    (term.namespaces.contains(namespace) || selected.is_some_and(|(selector, labels)| selector.matches(labels)))
        && term.selector.as_ref().is_some_and(|selector| selector.matches(labels))
}

fn covers_pod(term: &AffinityTerm, pod: &Pod, hosts: &Hosts) -> bool {
    covers(term, &pod.needs.namespace, &pod.labels, hosts)
}

fn covers_group(term: &AffinityTerm, group: &Group, hosts: &Hosts) -> bool {
    covers(term, &group.needs.namespace, &group.labels, hosts)
}

fn domains(term: &AffinityTerm, nodes: &BTreeMap<Symbol, u32>, hosts: &Hosts) -> impl Iterator<Item = Symbol> {
    nodes.keys().filter_map(|name| hosts.node(name)?.labels.get(&term.topology_key).cloned())
}

/// The domains that can take the pod. Only domains that have a node exist.
fn within_skew(pod: &Pod, rule: &SpreadRule, hosts: &Hosts) -> Domains {
    let needs = &pod.needs;
    let selects = |labels: &Labels| rule.selector.as_ref().is_some_and(|selector| selector.matches(labels));
    let counts_as_peer =
        |group: &Group| !group.terminating && group.needs.namespace == needs.namespace && selects(&group.labels);
    let mut peers: BTreeMap<&Symbol, u32> = BTreeMap::new();
    for (node, count) in hosts.groups.iter().filter(|(group, _)| counts_as_peer(group)).flat_map(|(_, nodes)| nodes) {
        *peers.entry(node).or_default() += count;
    }
    let is_eligible = |node: &&Node| {
        needs.spread.iter().all(|other| node.labels.contains(&other.topology_key))
            && (!rule.honours_node_affinity || meets(&needs.node_terms, &node.labels))
            && (!rule.honours_taints || needs.repelled_by(&node.taints).is_none())
    };
    let mut counts: BTreeMap<&Symbol, u32> = BTreeMap::new();
    for node in hosts.nodes().filter(is_eligible) {
        if let Some(domain) = node.labels.get(&rule.topology_key) {
            *counts.entry(domain).or_default() += peers.get(&node.meta.name).copied().unwrap_or_default();
        }
    }
    let least = counts.values().min().filter(|_| counts.len() >= rule.min_domains as usize).copied().unwrap_or(0);
    let own = u32::from(selects(&pod.labels));
    counts
        .iter()
        .filter(|(_, count)| *count + own - least <= rule.max_skew)
        .map(|(domain, _)| (*domain).clone())
        .collect()
}
