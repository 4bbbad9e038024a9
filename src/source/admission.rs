//! What the API server's built-in admission adds to a new pod or claim.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenon_model::Labels;

use super::Store;
use super::apply::Edit;
use super::store::{items, name_of, parse, text};

/// Twice what Kubernetes supports.
pub const MOST_NEW_PODS: usize = 300_000;

const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

pub fn labels_of(object: &Value) -> Labels {
    object["metadata"]["labels"].as_object().into_iter().flatten().map(|(key, value)| (key, text(value))).collect()
}

/// Doing it twice changes nothing more.
pub fn admit(objects: &Store, pod: &mut Value) {
    let namespace = name_of(pod).0.to_owned();
    if !pod["spec"].is_object() {
        pod["spec"] = json!({});
    }
    let spec = &mut pod["spec"];
    add_default_requests(objects, &namespace, spec);
    add_priority(objects, spec);
    let mut tolerations = items(&spec["tolerations"]).to_vec();
    if let Some(runtime) = objects.get("RuntimeClass", ("", text(&spec["runtimeClassName"]))) {
        let added =
            [("overhead", &runtime["overhead"]["podFixed"]), ("nodeSelector", &runtime["scheduling"]["nodeSelector"])];
        for (field, value) in added.into_iter().filter(|(_, value)| value.is_object()) {
            json_patch::merge(&mut spec[field], value);
        }
        let lacking = items(&runtime["scheduling"]["tolerations"]).iter().filter(|one| !tolerations.contains(one));
        tolerations.extend(lacking.cloned().collect::<Vec<_>>());
    }
    for key in ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"] {
        let covers =
            |one: &Value| ["", key].contains(&text(&one["key"])) && ["", "NoExecute"].contains(&text(&one["effect"]));
        if !tolerations.iter().any(covers) {
            tolerations.push(json!({"key": key, "operator": "Exists", "effect": "NoExecute"}));
        }
    }
    spec["tolerations"] = tolerations.into();
}

fn add_default_requests(objects: &Store, namespace: &str, spec: &mut Value) {
    let ranges = objects.within("LimitRange", namespace).filter_map(|json| tenon_api::builtin::limit_range(json).ok());
    for range in ranges {
        let defaults = json!(range.default_requests);
        for list in ["containers", "initContainers"] {
            for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
                let is_stated =
                    |name: &str| ["requests", "limits"].iter().any(|it| !container["resources"][it][name].is_null());
                let lacking: Value = defaults
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|(name, _)| !is_stated(name))
                    .map(|(name, amount)| (name.clone(), amount.clone()))
                    .collect();
                json_patch::merge(container, &json!({"resources": {"requests": lacking}}));
            }
        }
    }
}

fn add_priority(objects: &Store, spec: &mut Value) {
    let class = match text(&spec["priorityClassName"]) {
        _ if !spec["priority"].is_null() => None,
        "system-cluster-critical" => Some(json!({"value": 2_000_000_000})),
        "system-node-critical" => Some(json!({"value": 2_000_001_000})),
        "" => objects.all("PriorityClass").map(parse).find(|class| class["globalDefault"] == true),
        name => objects.get("PriorityClass", ("", name)),
    };
    if let Some(class) = class {
        spec["priority"] = class["value"].clone();
    }
}

/// As kube-scheduler and the kubelet would leave it, were there no room on any node but the one that it names.
fn first_status(spec: &Value, now: jiff::Timestamp) -> Value {
    if !text(&spec["nodeName"]).is_empty() {
        return json!({"phase": "Running", "startTime": now, "conditions": [{"type": "Ready", "status": "True"}]});
    }
    let reason = if items(&spec["schedulingGates"]).is_empty() { "Unschedulable" } else { "SchedulingGated" };
    json!({"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]})
}

impl Edit<'_> {
    pub fn create_pod(&mut self, mut pod: Value) -> Result<()> {
        admit(self.objects, &mut pod);
        self.create_admitted(pod)
    }

    /// With the claims of its ephemeral volumes.
    pub fn create_admitted(&mut self, mut pod: Value) -> Result<()> {
        ensure!(self.made.len() < MOST_NEW_PODS, "the input is over the limit of {MOST_NEW_PODS} new pods");
        if pod["status"].as_object().is_none_or(|status| status.is_empty()) {
            pod["status"] = first_status(&pod["spec"], self.now);
        }
        let (namespace, name) = name_of(&pod);
        for volume in items(&pod["spec"]["volumes"]).iter().filter(|volume| volume["ephemeral"].is_object()) {
            let claim = format!("{name}-{}", text(&volume["name"]));
            self.ensure_claim((namespace, &claim), &volume["ephemeral"]["volumeClaimTemplate"])?;
        }
        self.made.insert((namespace.to_owned(), name.to_owned()));
        self.stirred.entry(namespace.to_owned()).or_default().insert(labels_of(&pod));
        self.objects.create("Pod", pod, self.now)
    }

    pub fn delete_pod(&mut self, name: (&str, &str)) {
        if let Some(pod) = self.objects.remove("Pod", name) {
            self.stirred.entry(name.0.to_owned()).or_default().insert(labels_of(&parse(&pod)));
        }
    }

    pub fn ensure_claim(&mut self, (namespace, name): (&str, &str), template: &Value) -> Result<()> {
        if self.objects.get("PersistentVolumeClaim", (namespace, name)).is_some() {
            return Ok(());
        }
        let metadata =
            json!({"namespace": namespace, "name": name, "annotations": template["metadata"]["annotations"]});
        self.create_claim(json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template["spec"],
        }))
    }

    /// Of several default classes, the newest counts.
    pub fn create_claim(&mut self, mut claim: Value) -> Result<()> {
        let classes = self.objects.all("StorageClass").map(parse);
        let defaults = classes.filter(|class| class["metadata"]["annotations"][DEFAULT_CLASS] == "true");
        let newest = defaults.max_by_key(|class| text(&class["metadata"]["creationTimestamp"]).to_owned());
        if let Some(class) = newest.filter(|_| claim["spec"]["storageClassName"].is_null()) {
            json_patch::merge(&mut claim, &json!({"spec": {"storageClassName": name_of(&class).1}}));
        }
        self.objects.create("PersistentVolumeClaim", claim, self.now)
    }
}
