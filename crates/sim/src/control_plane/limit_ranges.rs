//! A namespace's default requests, for the pods that controllers make.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};

use crate::api_server::ApiServer;
use crate::json::{entries, items};

/// Gives each container the default request of each resource that it neither requests nor limits.
pub(super) fn with_default_requests(api: &ApiServer, owner: &ObjectKey, mut pod: Value) -> Value {
    let ranges = api.list(Kind::LIMIT_RANGE);
    let ranges = ranges.iter().filter(|range| range.key.namespace == owner.namespace);
    let rules = ranges.flat_map(|range| items(&range.value["spec"]["limits"]).iter().rev());
    let lists = rules
        .filter(|rule| rule["type"] == "Container")
        .flat_map(|rule| ["defaultRequest", "default", "max", "min"].map(|list| &rule[list]));
    for (name, amount) in lists.flat_map(entries) {
        for list in ["/spec/containers", "/spec/initContainers"] {
            for container in pod.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                if ["requests", "limits"].iter().all(|stated| container["resources"][stated][name].is_null()) {
                    json_patch::merge(container, &json!({"resources": {"requests": {name: amount}}}));
                }
            }
        }
    }
    pod
}
