//! Looks for an order in which each planned pod's spreads and affinity hold as it binds.
//!
//! It only proposes. kube-scheduler judges the order, so a mistake here can fail a right plan, and cannot pass a wrong
//! one.

use std::collections::BTreeMap;

use fastrand::Rng;
use tenon_model::{AffinityTerm, Pod, SpreadRule, Symbol};
use tenon_planner::{Host, HostId, Snapshot};

use super::Planned;

const TRIES: usize = 500;

pub fn matters_to(pod: &Pod) -> bool {
    !pod.needs.spread.is_empty() || !pod.needs.affinity.is_empty()
}

/// The planned pods come first, so each has the same index here and in the plan.
struct Residents<'a> {
    cluster: &'a Snapshot,
    pods: Vec<(&'a Pod, &'a Host)>,
}

/// Whether a pod may bind, given which residents have.
type Check<'a> = Box<dyn Fn(&[bool]) -> bool + 'a>;

fn count(residents: &[usize], is_bound: &[bool]) -> usize {
    residents.iter().filter(|index| is_bound[**index]).count()
}

impl<'a> Residents<'a> {
    fn select(&self, keep: impl Fn(&Pod, &Host) -> bool) -> Vec<usize> {
        (0..self.pods.len()).filter(|index| keep(self.pods[*index].0, self.pods[*index].1)).collect()
    }

    fn checks(&self, index: usize) -> Vec<Check<'a>> {
        let (pod, host) = self.pods[index];
        let spreads = pod.needs.spread.iter().map(|rule| self.spread(pod, host, rule));
        spreads.chain(pod.needs.affinity.iter().map(|term| self.affinity(pod, host, term))).collect()
    }

    fn spread(&self, pod: &Pod, host: &'a Host, rule: &'a SpreadRule) -> Check<'a> {
        let needs = &pod.needs;
        let is_counted = |host: &Host| {
            let suits = needs.node_terms.is_empty() || needs.node_terms.iter().any(|term| term.matches(&host.labels));
            needs.spread.iter().all(|rule| host.labels.contains(&rule.topology_key))
                && (suits || !rule.honours_node_affinity)
                && (needs.repelled_by(&host.taints).is_none() || !rule.honours_taints)
        };
        let selects = |other: &Pod| {
            other.needs.namespace == needs.namespace && rule.selector.iter().any(|all| all.matches(&other.labels))
        };
        let mut domains = BTreeMap::<Option<&Symbol>, Vec<usize>>::new();
        for counted in self.cluster.hosts.iter().filter(|host| is_counted(host)) {
            let members = self.select(|other, host| host.id == counted.id && selects(other));
            domains.entry(counted.labels.get(&rule.topology_key)).or_default().extend(members);
        }
        let own = domains.get(&host.labels.get(&rule.topology_key)).cloned().unwrap_or_default();
        let itself = usize::from(selects(pod));
        Box::new(move |is_bound| {
            let least = domains.values().map(|members| count(members, is_bound)).min();
            let least = least.filter(|_| domains.len() >= rule.min_domains as usize).unwrap_or(0);
            count(&own, is_bound) + itself <= least + rule.max_skew as usize
        })
    }

    fn affinity(&self, pod: &Pod, host: &Host, term: &AffinityTerm) -> Check<'a> {
        let selects = |other: &Pod| {
            let namespace = &other.needs.namespace;
            let by_label = term.namespace_selector.iter().any(|all| all.matches(&self.cluster.namespaces[namespace]));
            (by_label || term.namespaces.contains(namespace))
                && term.selector.iter().any(|all| all.matches(&other.labels))
        };
        let key = &term.topology_key;
        let anywhere = self.select(|other, at| selects(other) && at.labels.contains(key));
        let beside = self.select(|other, at| selects(other) && at.labels.get(key) == host.labels.get(key));
        let may_be_first = selects(pod);
        Box::new(move |is_bound| count(&beside, is_bound) > 0 || (may_be_first && count(&anywhere, is_bound) == 0))
    }
}

/// The best of many random tries, each of which keeps binding the first pod that may.
pub fn choose<'a>(cluster: &Snapshot, planned: &[Planned<'a>], dice: &mut Rng) -> Vec<Planned<'a>> {
    let host_of = |node: &Symbol| cluster.hosts.iter().find(|host| host.id == HostId::Node(node.clone())).unwrap();
    let running = cluster.hosts.iter().flat_map(|host| host.pods.values().map(move |pod| (&**pod, host)));
    let pods = planned.iter().map(|one| (&*one.pod, host_of(&one.node))).chain(running).collect();
    let residents = Residents { cluster, pods };
    let checks: Vec<_> = (0..planned.len()).map(|index| residents.checks(index)).collect();

    let mut best = (Vec::new(), (0..planned.len()).collect::<Vec<_>>());
    for _ in 0..TRIES {
        let (mut order, mut waiting) = (Vec::new(), priorities(planned, dice));
        let mut is_bound: Vec<_> = (0..residents.pods.len()).map(|index| index >= planned.len()).collect();
        while let Some(next) = waiting.iter().position(|pod| checks[*pod].iter().all(|check| check(&is_bound))) {
            is_bound[waiting[next]] = true;
            order.push(waiting.remove(next));
        }
        if waiting.len() < best.1.len() {
            best = (order, waiting);
        }
        if best.1.is_empty() {
            break;
        }
    }
    best.0.iter().chain(&best.1).map(|index| planned[*index].clone()).collect()
}

/// From workload by workload to thoroughly mixed.
fn priorities(planned: &[Planned], dice: &mut Rng) -> Vec<usize> {
    let (mut of_workload, mixing) = (BTreeMap::new(), 1 << dice.u32(..14));
    let mut indexes: Vec<_> = (0..planned.len()).collect();
    indexes.sort_by_cached_key(|index| {
        *of_workload.entry(&planned[*index].workload.pod.name).or_insert_with(|| dice.u32(..1000)) + dice.u32(..=mixing)
    });
    indexes
}
