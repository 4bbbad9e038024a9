//! A DaemonSet's pods on the nodes that there are. The planner counts those of the nodes to come by itself.

use anyhow::Result;
use serde_json::Value;
use tenon_api::builtin;
use tenon_model::Node;

use super::apply::Edit;
use super::store::{digest, name_of};

/// Replaces the `present` pods by one like `pod` on each node that the set selects, whether or not it has room.
pub fn place(edit: &mut Edit<'_>, set: &Value, pod: &Value, present: &[Value]) -> Result<()> {
    present.iter().for_each(|old| edit.delete_pod(name_of(old)));
    let needs = builtin::daemon_set(&set.to_string())?.needs;
    let suits = |node: &Node| {
        let is_selected = needs.node_terms.is_empty() || needs.node_terms.iter().any(|term| term.matches(&node.labels));
        is_selected && needs.repelled_by(&node.taints).is_none()
    };
    let nodes = edit.objects.all("Node").filter_map(|json| builtin::node(json).ok());
    for node in nodes.filter(suits).map(|node| node.meta.name).collect::<Vec<_>>() {
        let mut pod = pod.clone();
        pod["metadata"]["name"] = format!("{}-{}", name_of(set).1, &digest(&node)[..10]).into();
        pod["spec"]["nodeName"] = node.as_str().into();
        edit.create_admitted(pod)?;
    }
    Ok(())
}
