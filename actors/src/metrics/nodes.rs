//! The series of single nodes.

use std::io;

use jiff::Timestamp;
use tenon_model::{Owner, Pod, Resources, keys};

use super::text::{LabelText, Text};
use super::{Family, label, seconds_between};
use crate::ledger::{CountedNode, Objects};

const RESOURCE: [&str; 1] = ["resource_type"];
const ALLOCATABLE: Family<1> = Family::gauge("karpenter_nodes_allocatable", "What a node offers to pods", RESOURCE);
const OVERHEAD: Family<1> =
    Family::gauge("karpenter_nodes_system_overhead", "A node's capacity less its allocatable", RESOURCE);
const POD_REQUESTS: Family<1> =
    Family::gauge("karpenter_nodes_total_pod_requests", "Requests of a node's pods, daemons included", RESOURCE);
const POD_LIMITS: Family<1> =
    Family::gauge("karpenter_nodes_total_pod_limits", "Limits of a node's pods, daemons included", RESOURCE);
const DAEMON_REQUESTS: Family<1> =
    Family::gauge("karpenter_nodes_total_daemon_requests", "Requests of a node's daemon pods", RESOURCE);
const DAEMON_LIMITS: Family<1> =
    Family::gauge("karpenter_nodes_total_daemon_limits", "Limits of a node's daemon pods", RESOURCE);
const AGE: Family<0> = Family::gauge("karpenter_nodes_current_lifetime_seconds", "A node's age", []);
const UTILIZATION: Family<1> =
    Family::gauge("karpenter_cluster_utilization_percent", "Pods' requests against all allocatable", RESOURCE);

/// The label's value and the sample for an amount of a resource.
pub(super) fn measure(resource: &str, amount: i64) -> (String, f64) {
    (snake_case(resource), amount as f64 / if resource == keys::CPU { 1000.0 } else { 1.0 })
}

fn snake_case(name: &str) -> String {
    name.to_lowercase().replace('-', "_")
}

fn total(node: &CountedNode, only_daemons: bool, amounts: fn(&Pod) -> &Resources) -> Resources {
    let mut total = Resources::default();
    let pods = node.pods.values().filter(|pod| !only_daemons || matches!(pod.owner, Owner::DaemonSet(_)));
    pods.for_each(|pod| total += amounts(pod));
    total
}

fn requests(pod: &Pod) -> &Resources {
    &pod.needs.requests
}

fn limits(pod: &Pod) -> &Resources {
    &pod.profile.limits
}

pub(super) fn write(out: &mut Text, objects: &Objects, now: Timestamp) -> io::Result<()> {
    let well_known = keys::OFFERING_LABELS.iter().chain([&keys::NODE_POOL]);
    let names: Vec<_> = well_known.filter_map(|key| Some((*key, snake_case(key.split_once('/')?.1)))).collect();
    let describe = |CountedNode { node, is_managed, .. }: &CountedNode| {
        let own = [("node_name", node.meta.name.as_str()), ("managed", if *is_managed { "true" } else { "false" })];
        LabelText::default().with(own).with(names.iter().map(|(key, name)| (name.as_str(), label(&node.labels, key))))
    };
    let overhead = |CountedNode { node, .. }: &CountedNode| {
        let mut overhead = node.capacity.clone();
        overhead -= &node.allocatable;
        overhead
    };
    type Amounts = fn(&CountedNode) -> Resources;
    let families: [(Family<1>, Amounts); 6] = [
        (ALLOCATABLE, |counted| counted.node.allocatable.clone()),
        (OVERHEAD, overhead),
        (POD_REQUESTS, |node| total(node, false, requests)),
        (POD_LIMITS, |node| total(node, false, limits)),
        (DAEMON_REQUESTS, |node| total(node, true, requests)),
        (DAEMON_LIMITS, |node| total(node, true, limits)),
    ];
    for (family, amounts) in families {
        for node in &objects.nodes {
            let labels = describe(node);
            for (resource, value) in amounts(node).iter().map(|(name, amount)| measure(name, amount)) {
                out.line(&family.header, "", &labels.clone().with([(RESOURCE[0], resource.as_str())]), value)?;
            }
        }
    }
    let (mut allocatable, mut requested) = (Resources::default(), Resources::default());
    for counted in &objects.nodes {
        out.line(&AGE.header, "", &describe(counted), seconds_between(counted.node.meta.created, now))?;
        allocatable += &counted.node.allocatable;
        requested += &total(counted, false, requests);
    }
    allocatable.iter().try_for_each(|(name, amount)| {
        out.sample(&UTILIZATION, [&snake_case(name)], 100.0 * requested.get(name) as f64 / amount as f64)
    })
}
