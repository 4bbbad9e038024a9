//! The series of single pods, and Tenon's totals of those that wait.

use std::collections::HashMap;
use std::io;

use jiff::Timestamp;
use tenon_model::{Pod, PodPhase, keys};

use super::text::Text;
use super::{Family, label, seconds_between};
use crate::ledger::{Census, Objects, PodTimes};

const STATE: Family<13> = Family::gauge(
    "karpenter_pods_state",
    "1 for each pod",
    [
        "name",
        "namespace",
        "owner",
        "node",
        "scheduled",
        "phase",
        "ready",
        "managed",
        "nodepool",
        "zone",
        "arch",
        "capacity_type",
        "instance_type",
    ],
);
const POD: [&str; 2] = ["name", "namespace"];
const UNSTARTED: Family<2> =
    Family::gauge("karpenter_pods_unstarted_time_seconds", "The age of a pod that has not been ready yet", POD);
const UNBOUND: Family<2> = Family::gauge("karpenter_pods_unbound_time_seconds", "The age of a pod with no node", POD);
const PLANNED_UNSTARTED: Family<2> = Family::gauge(
    "karpenter_pods_provisioning_unstarted_time_seconds",
    "Since the first plan with room for a pod that has not been ready yet",
    POD,
);
const PLANNED_UNBOUND: Family<2> = Family::gauge(
    "karpenter_pods_provisioning_unbound_time_seconds",
    "Since the first plan with room for a pod that is not bound",
    POD,
);
const UNDECIDED: Family<2> = Family::gauge(
    "karpenter_pods_provisioning_scheduling_undecided_time_seconds",
    "How long a pod has needed a node with no plan made for it",
    POD,
);

const PENDING: Family<1> = Family::gauge("tenon_pending_pods", "Pods that kube-scheduler has no node for", ["state"]);
const OLDEST_PENDING: Family<1> =
    Family::gauge("tenon_oldest_pending_pod_seconds", "The age of the oldest such pod, or 0", ["state"]);

fn text(truth: bool) -> &'static str {
    if truth { "true" } else { "false" }
}

pub(super) fn write_totals(out: &mut Text, census: &Census) -> io::Result<()> {
    let states = [("nominated", &census.nominated), ("unplaced", &census.unplaced)];
    states.iter().try_for_each(|(state, pods)| out.sample(&PENDING, [state], pods.count as f64))?;
    states.iter().try_for_each(|(state, pods)| out.sample(&OLDEST_PENDING, [state], pods.oldest_age(census.now)))
}

pub(super) fn write_each(out: &mut Text, census: &Census, objects: &Objects) -> io::Result<()> {
    let keys = [keys::NODE_POOL, keys::ZONE, keys::ARCH, keys::CAPACITY_TYPE, keys::INSTANCE_TYPE];
    let nodes = objects.nodes.iter().map(|counted| &counted.node);
    let places: HashMap<_, _> =
        nodes.map(|node| (&*node.meta.name, keys.map(|key| label(&node.labels, key)))).collect();
    for pod in &objects.pods {
        let node = pod.node.as_deref().unwrap_or_default();
        let [pool, zone, arch, capacity_type, instance_type] = places.get(node).copied().unwrap_or_default();
        let labels = [
            &*pod.name,
            &pod.needs.namespace,
            &pod.profile.owner_path,
            node,
            text(pod.node.is_some()),
            pod.phase.as_str(),
            text(pod.ready),
            text(!pool.is_empty()),
            pool,
            zone,
            arch,
            capacity_type,
            instance_type,
        ];
        out.sample(&STATE, labels, 1.0)?;
    }

    let unstarted = objects.pods.iter().filter_map(|pod| {
        let times = objects.pod_times.get(&pod.uid).copied();
        Some((&**pod, times.or((pod.phase == PodPhase::Pending).then(PodTimes::default))?))
    });
    let unstarted: Vec<_> = unstarted.collect();
    type Since = fn(&Pod, &PodTimes) -> Option<Timestamp>;
    let waits: [(Family<2>, Since); 5] = [
        (UNSTARTED, |pod, _| Some(pod.created())),
        (UNBOUND, |pod, _| pod.node.is_none().then(|| pod.created())),
        (PLANNED_UNSTARTED, |_, times| times.placed),
        (PLANNED_UNBOUND, |pod, times| times.placed.filter(|_| pod.node.is_none())),
        (UNDECIDED, |pod, times| times.needed_node.filter(|_| pod.node.is_none() && !times.is_decided)),
    ];
    for (family, since) in waits {
        for (pod, since) in unstarted.iter().filter_map(|(pod, times)| Some((pod, since(pod, times)?))) {
            out.sample(&family, [&pod.name, &pod.needs.namespace], seconds_between(since, census.now))?;
        }
    }
    Ok(())
}
