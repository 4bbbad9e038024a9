//! What a dump seems to have been taken without. Each omission makes nodes look easier to remove than they are.

use std::collections::BTreeSet;

use tenon_api::manifests::Object;

/// `recorded` are a snapshot's objects, which were judged when it was taken.
pub fn warnings(recorded: &[Object], objects: &[Object]) -> Vec<String> {
    let of = |kind: &'static str| recorded.iter().chain(objects).filter(move |object| object.kind.name == kind);
    let lacks = |kind| of(kind).next().is_none();
    let is_dump = objects.iter().any(|object| object.kind.name == "Node" && object.is_stored);
    let namespaces: BTreeSet<_> = of("Pod").map(|pod| &pod.namespace).collect();
    let omissions = [
        (
            lacks("Pod") && !(lacks("Node") && lacks("NodeClaim")),
            "the input has nodes but no pods, so every node counts as empty: add `kubectl get pods -A`",
        ),
        (
            is_dump && namespaces.len() == 1,
            "the dump has the pods of only one namespace, so nodes may seem emptier than they are: take it with -A",
        ),
        (
            is_dump && lacks("PodDisruptionBudget"),
            "the dump has no PodDisruptionBudget, so none holds a node: add `kubectl get pdb -A`",
        ),
        (
            is_dump && lacks("DaemonSet"),
            "the dump has no DaemonSet, so new nodes keep no room for any: add `kubectl get daemonsets -A`",
        ),
    ];
    omissions.into_iter().filter(|(applies, _)| *applies).map(|(_, warning)| warning.to_owned()).collect()
}
