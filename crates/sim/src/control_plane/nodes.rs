//! The node lifecycle controller, and the collector of pods whose Node has gone.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};

use super::Reply;
use crate::api_server::{ApiServer, Object};
use crate::json::{condition, items, text};

const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

pub(super) fn taint_by_condition(api: &ApiServer, node: &Object) -> Reply {
    let due = match text(&condition(&node.value, "Ready")["status"]) {
        "True" => None,
        "Unknown" => Some(UNREACHABLE),
        _ => Some(NOT_READY),
    };
    let (ours, mut taints): (Vec<Value>, Vec<Value>) = items(&node.value["spec"]["taints"])
        .iter()
        .cloned()
        .partition(|taint| [NOT_READY, UNREACHABLE].contains(&text(&taint["key"])));
    if ours.iter().map(|taint| text(&taint["key"])).eq(due) {
        return Ok(());
    }
    taints.extend(due.map(|key| json!({"key": key, "effect": "NoSchedule"})));
    api.patch(&node.key, Part::Main, &json!({"spec": {"taints": taints}})).map(drop)
}

pub(super) fn collect_pods(api: &ApiServer, node: &str) -> Reply {
    if api.get(&ObjectKey::global(Kind::NODE, node)).is_some() {
        return Ok(());
    }
    let pods = api.list(Kind::POD);
    pods.iter().filter(|pod| pod.value["spec"]["nodeName"] == node).try_for_each(|pod| api.delete_object(pod, Some(0)))
}
