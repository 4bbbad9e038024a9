//! What the random workloads must cover. A feature counts when a pod that the API server stored with it has bound.

use serde_json::Value;
use tenon_model::{Effect, keys};
use tenon_planner::Host;

use super::workloads::Workload;
use crate::tools::items;

/// A path in the pod's spec, with the value that must be there after `=`. `*` is any item of a list, and a step may be
/// the beginning of a field's name.
const IN_THE_SPEC: [&str; 32] = [
    "initContainers * name = set-up",
    "initContainers * restartPolicy = Always",
    "overhead cpu",
    "resources requests cpu",
    "resources limits cpu",
    "nodeSelector",
    "affinity nodeAffinity required",
    "affinity nodeAffinity preferred",
    "containers * ports * hostPort",
    "containers * ports * hostIP",
    "hostNetwork",
    "topologySpread * topologyKey = kubernetes.io/hostname",
    "topologySpread * topologyKey = topology.kubernetes.io/zone",
    "topologySpread * topologyKey = karpenter.sh/capacity-type",
    "topologySpread * maxSkew = 2",
    "topologySpread * minDomains",
    "topologySpread * matchLabelKeys",
    "topologySpread * nodeAffinityPolicy = Ignore",
    "topologySpread * nodeTaintsPolicy = Honor",
    "topologySpread * whenUnsatisfiable = ScheduleAnyway",
    "affinity podAffinity required * topologyKey = kubernetes.io/hostname",
    "affinity podAffinity required * topologyKey = topology.kubernetes.io/zone",
    "affinity podAffinity required * namespaces",
    "affinity podAffinity required * namespaceSelector",
    "affinity podAffinity preferred",
    "affinity podAntiAffinity required * topologyKey = kubernetes.io/hostname",
    "affinity podAntiAffinity required * topologyKey = topology.kubernetes.io/zone",
    "affinity podAntiAffinity required * namespaces",
    "affinity podAntiAffinity required * namespaceSelector",
    "affinity podAntiAffinity required * labelSelector matchExpressions",
    "affinity podAntiAffinity required * matchLabelKeys",
    "affinity podAntiAffinity preferred",
];

const OF_THE_NODE: [&str; 5] =
    ["a new node", "an existing node", "a tainted node", "a node with two daemon pods", "a node of a second pool"];

pub fn all() -> impl Iterator<Item = &'static str> {
    IN_THE_SPEC.into_iter().chain(OF_THE_NODE)
}

pub fn of(workload: &Workload, host: &Host, is_new: bool) -> impl Iterator<Item = &'static str> {
    let of_the_node = [
        is_new,
        !is_new,
        host.taints.iter().any(|taint| taint.effect != Effect::PreferNoSchedule),
        host.pods.values().filter(|pod| !pod.is_workload()).count() == 2,
        host.labels.get(keys::NODE_POOL).is_some_and(|pool| pool != "general"),
    ];
    let has = |path: &&str| holds(&workload.stored["spec"], &path.split(' ').collect::<Vec<_>>());
    let of_the_node = OF_THE_NODE.into_iter().zip(of_the_node).filter_map(|(feature, has)| has.then_some(feature));
    IN_THE_SPEC.into_iter().filter(has).chain(of_the_node)
}

fn holds(value: &Value, path: &[&str]) -> bool {
    match path {
        [] => true,
        ["=", wanted] => value.to_string().trim_matches('"') == *wanted,
        ["*", rest @ ..] => items(value).iter().any(|item| holds(item, rest)),
        [step, rest @ ..] => {
            value.as_object().into_iter().flatten().any(|(field, inner)| field.starts_with(step) && holds(inner, rest))
        }
    }
}
