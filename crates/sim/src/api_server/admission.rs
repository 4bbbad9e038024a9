//! What the API server adds to an object as it is created.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};

use super::ApiServer;
use crate::json::{items, merged, text};
use crate::kinds::PRIORITY_CLASS;

pub(super) fn admit(api: &ApiServer, key: &ObjectKey, object: Value) -> Value {
    // Only a kubelet may say how its object is doing from the start.
    let mut object = if key.kind == Kind::NODE { object } else { merged(object, &json!({"status": null})) };
    let additions = match key.kind {
        Kind::POD => {
            fill_requests(&mut object);
            json!({"spec": {"priority": priority(api, &object["spec"])}, "status": {"phase": "Pending"}})
        }
        Kind::NODE => {
            let not_ready = json!({"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"});
            json!({"spec": {"taints": ([items(&object["spec"]["taints"]), &[not_ready]].concat())}})
        }
        Kind::NAMESPACE => json!({"metadata": {"labels": {"kubernetes.io/metadata.name": key.name}}}),
        Kind::VOLUME_CLAIM => {
            let named = object["spec"]["storageClassName"].as_str().map(str::to_owned);
            let class = named.or_else(|| default_storage_class(api));
            json!({"spec": {"storageClassName": class}, "status": {"phase": "Pending"}})
        }
        _ => return object,
    };
    merged(object, &additions)
}

/// A container that limits a resource and does not request it, requests its limit.
fn fill_requests(pod: &mut Value) {
    for list in ["/spec/containers", "/spec/initContainers"] {
        for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            let resources = &container["resources"];
            if resources["limits"].is_object() {
                let requests = match &resources["requests"] {
                    Value::Null => resources["limits"].clone(),
                    given => merged(resources["limits"].clone(), given),
                };
                json_patch::merge(container, &json!({"resources": {"requests": requests}}));
            }
        }
    }
}

fn priority(api: &ApiServer, spec: &Value) -> i64 {
    match text(&spec["priorityClassName"]) {
        "system-node-critical" => 2_000_001_000,
        "system-cluster-critical" => 2_000_000_000,
        name => {
            let class = api.get(&ObjectKey::global(PRIORITY_CLASS, name));
            class.and_then(|class| class.value["value"].as_i64()).unwrap_or_default()
        }
    }
}

fn default_storage_class(api: &ApiServer) -> Option<String> {
    let classes = api.list(Kind::STORAGE_CLASS).into_iter();
    let defaults = classes.filter(|class| {
        class.value["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"] == "true"
    });
    defaults.max_by_key(|class| class.uid.clone()).map(|class| class.key.name.to_string())
}
