//! The node lifecycle controller, and the collector of pods whose Node has gone.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};

use super::Reply;
use crate::api_server::{ApiServer, Object};
use crate::json::{condition, is_true, items, text};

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
    if due == Some(UNREACHABLE) {
        mark_pods_unready(api, &node.key.name)?;
    }
    taints.extend(due.map(|key| json!({"key": key, "effect": "NoSchedule"})));
    api.patch(&node.key, Part::Main, &json!({"spec": {"taints": taints}})).map(drop)
}

fn mark_pods_unready(api: &ApiServer, node: &str) -> Reply {
    let lost = json!({"type": "Ready", "status": "False", "lastTransitionTime": api.time.stamp()});
    let pods = api.list(Kind::POD);
    for pod in pods.iter().filter(|pod| pod.value["spec"]["nodeName"] == node && is_true(&pod.value, "Ready")) {
        let conditions = items(&pod.value["status"]["conditions"]).iter();
        let conditions: Vec<_> = conditions.map(|old| if old["type"] == "Ready" { &lost } else { old }).collect();
        api.patch(&pod.key, Part::Status, &json!({"status": {"conditions": conditions}}))?;
    }
    Ok(())
}

pub(super) fn collect_pods(api: &ApiServer, node: &str) -> Reply {
    if api.get(&ObjectKey::global(Kind::NODE, node)).is_some() {
        return Ok(());
    }
    let pods = api.list(Kind::POD);
    pods.iter().filter(|pod| pod.value["spec"]["nodeName"] == node).try_for_each(|pod| api.delete_object(pod, Some(0)))
}
