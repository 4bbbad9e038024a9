//! The nodes, what runs on them, and which of them suits a pod best.

use std::collections::{BTreeMap, HashMap};

use tenon_model::{Effect, HostPort, Labels, Needs, Node, Pod, Resources, SharedNeeds, Symbol, Taint, Uid, keys};

use super::meets;
use super::storage::Storage;
use super::topology::Topology;

/// Pods that look the same to their neighbours.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Group {
    pub labels: Labels,
    pub needs: SharedNeeds,
    pub terminating: bool,
}

/// A pod may be bound to a name that no Node has.
#[derive(Default)]
struct Host {
    node: Option<Node>,
    used: Resources,
    ports: Vec<HostPort>,
    /// Pods that wait for it, with their priorities.
    nominated: BTreeMap<Uid, (i64, SharedNeeds)>,
}

#[derive(Default)]
pub(super) struct Hosts {
    hosts: BTreeMap<Symbol, Host>,
    seats: BTreeMap<Uid, (Group, Symbol)>,
    nominations: BTreeMap<Uid, Symbol>,
    /// The number of pods on each node. Only sums and sets come of it, so its order decides nothing.
    pub groups: HashMap<Group, BTreeMap<Symbol, u32>>,
    pub namespaces: BTreeMap<Symbol, Labels>,
}

impl Hosts {
    pub fn node(&self, name: &str) -> Option<&Node> {
        self.hosts.get(name)?.node.as_ref()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.hosts.values().filter_map(|host| host.node.as_ref())
    }

    pub fn zone_of(&self, name: &str) -> Option<Symbol> {
        self.node(name)?.labels.get(keys::ZONE).cloned()
    }

    pub fn set_node(&mut self, name: &Symbol, mut node: Option<Node>) {
        if let Some(node) = node.as_mut().filter(|node| node.cordoned) {
            node.taints.push(Taint::new("node.kubernetes.io/unschedulable", Effect::NoSchedule));
        }
        self.hosts.entry(name.clone()).or_default().node = node;
    }

    /// Keeps room on the node that a waiting pod is nominated to, if any.
    pub fn nominate(&mut self, pod: &Pod, priority: i64) {
        if let Some(node) = &pod.heading_to {
            let host = self.hosts.entry(node.clone()).or_default();
            host.nominated.insert(pod.uid.clone(), (priority, pod.needs.clone()));
            self.nominations.insert(pod.uid.clone(), node.clone());
        }
    }

    fn end_nomination(&mut self, pod: &str) {
        if let Some(host) = self.nominations.remove(pod).and_then(|node| self.hosts.get_mut(&node)) {
            host.nominated.remove(pod);
        }
    }

    pub fn seat(&mut self, pod: &Pod, node: Symbol) {
        self.end_nomination(&pod.uid);
        let host = self.hosts.entry(node.clone()).or_default();
        host.used += &pod.needs.requests;
        host.ports.extend_from_slice(&pod.needs.host_ports);
        let group =
            Group { labels: pod.labels.clone(), needs: pod.needs.clone(), terminating: pod.deleted_at.is_some() };
        *self.groups.entry(group.clone()).or_default().entry(node.clone()).or_default() += 1;
        self.seats.insert(pod.uid.clone(), (group, node));
    }

    pub fn unseat(&mut self, pod: &str) {
        self.end_nomination(pod);
        let Some((group, node)) = self.seats.remove(pod) else { return };
        let host = self.hosts.entry(node.clone()).or_default();
        host.used -= &group.needs.requests;
        for port in &group.needs.host_ports {
            if let Some(index) = host.ports.iter().position(|held| held == port) {
                host.ports.swap_remove(index);
            }
        }
        let counts = self.groups.entry(group.clone()).or_default();
        let left = counts.remove(&node).unwrap_or_default().saturating_sub(1);
        counts.extend((left > 0).then_some((node, left)));
        if counts.is_empty() {
            self.groups.remove(&group);
        }
    }

    /// The best node that the pod fits on, of all or of `only` this one.
    pub fn choose(&self, pod: &Pod, priority: i64, only: Option<&Symbol>, storage: &Storage) -> Option<Symbol> {
        let topology = Topology::around(pod, self);
        let score = |host: &Host| {
            let node = host.node.as_ref()?;
            (host.fits(node, pod, priority) && storage.allows(node) && topology.allows(node))
                .then(|| host.penalty(node, &pod.needs))
        };
        if let Some(name) = only {
            return score(self.hosts.get(name)?).map(|_| name.clone());
        }
        let scored = self.hosts.iter().filter_map(|(name, host)| Some((score(host)?, name)));
        scored.min_by_key(|(score, _)| *score).map(|(_, name)| name.clone())
    }
}

impl Host {
    /// Beside the other pods that are nominated to it, unless their priority is lower.
    fn fits(&self, node: &Node, pod: &Pod, priority: i64) -> bool {
        let (needs, mut room) = (&pod.needs, node.allocatable.clone());
        room -= &self.used;
        let ahead = self.nominated.iter().filter(|(uid, (theirs, _))| **uid != pod.uid && *theirs >= priority);
        ahead.for_each(|(_, (_, theirs))| room -= &theirs.requests);
        needs.requests.fits_in(&room)
            && needs.repelled_by(&node.taints).is_none()
            && meets(&needs.node_terms, &node.labels)
            && !needs.host_ports.iter().any(|port| self.ports.iter().any(|held| held.clashes_with(port)))
    }

    /// Taints that ask the pod to go elsewhere, then the share of CPU and memory that would be taken, then pods.
    fn penalty(&self, node: &Node, needs: &Needs) -> (usize, i64, i64) {
        let share = |used: i64, wanted: i64, all: i64| used.saturating_add(wanted).saturating_mul(1000) / all.max(1);
        let cpu = share(self.used.cpu, needs.requests.cpu, node.allocatable.cpu);
        let memory = share(self.used.memory, needs.requests.memory, node.allocatable.memory);
        (node.taints.iter().filter(|taint| !needs.tolerates(taint)).count(), cpu.saturating_add(memory), self.used.pods)
    }
}
