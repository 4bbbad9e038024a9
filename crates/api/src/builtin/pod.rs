use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tenon_model::keys::FIELD_MANAGER;
use tenon_model::{
    DaemonSet, Effect, EvictionCost, Owner, Pod, PodPhase, PodProfile, Protection, Symbol, Toleration, Version, after,
};

use super::json::{Condition, List, OrZero, Text, TextMap};
use super::needs::{PodSpec, Role};
use super::requests::{self, ContainerStatus};

#[derive(Default, Deserialize)]
struct PodObject {
    metadata: OrZero<Metadata>,
    spec: OrZero<PodSpec>,
    status: OrZero<PodStatus>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: Text,
    namespace: Text,
    uid: Text,
    resource_version: Text,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    labels: TextMap,
    annotations: OrZero<Annotations>,
    owner_references: List<OwnerReference>,
}

impl Metadata {
    fn namespace(&self) -> Symbol {
        self.namespace.unless_empty().unwrap_or_else(|| "default".into())
    }

    fn owner_path(&self) -> Option<String> {
        let OwnerReference { api_version, kind, name } = self.owner_references.first()?;
        let kind = kind.to_lowercase();
        Some(["/apis/", api_version, "/namespaces/", &self.namespace, "/", &kind, "s/", name].concat())
    }

    fn owner(&self) -> Owner {
        let known = |owner: &OwnerReference| match (owner.api_version.as_str(), owner.kind.as_str()) {
            ("apps/v1", "DaemonSet") => Some(Owner::DaemonSet(owner.name.symbol())),
            ("apps/v1", "StatefulSet") => Some(Owner::StatefulSet),
            ("v1", "Node") => Some(Owner::Node),
            _ => None,
        };
        self.owner_references.iter().find_map(known).unwrap_or_default()
    }
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "karpenter.sh/do-not-disrupt")]
    do_not_disrupt: Text,
    #[serde(rename = "controller.kubernetes.io/pod-deletion-cost")]
    deletion_cost: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OwnerReference {
    api_version: Text,
    kind: Text,
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodStatus {
    phase: Text,
    nominated_node_name: Text,
    start_time: Option<Timestamp>,
    conditions: List<Condition>,
    pub container_statuses: List<ContainerStatus>,
    pub init_container_statuses: List<ContainerStatus>,
}

impl PodStatus {
    pub fn has_condition(&self, kind: &str, reason: &str) -> bool {
        self.conditions.iter().any(|condition| condition.kind.is(kind) && condition.reason.is(reason))
    }
}

#[derive(Deserialize)]
struct Managed {
    metadata: OrZero<Managers>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Managers {
    managed_fields: List<Manager>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manager {
    manager: Text,
    fields_v1: OrZero<OwnedFields>,
}

#[derive(Default, Deserialize)]
struct OwnedFields {
    #[serde(rename = "f:status")]
    status: OrZero<OwnedStatus>,
}

#[derive(Default, Deserialize)]
struct OwnedStatus {
    #[serde(rename = "f:nominatedNodeName")]
    nominated_node_name: Option<IgnoredAny>,
}

/// Whoever changes a field becomes its only manager. This is a second pass over the text, which few pods need.
fn is_nominated_by_tenon(json: &str) -> bool {
    let is_hint =
        |entry: &Manager| entry.manager.is(FIELD_MANAGER) && entry.fields_v1.status.nominated_node_name.is_some();
    serde_json::from_str::<Managed>(json).is_ok_and(|pod| pod.metadata.managed_fields.iter().any(is_hint))
}

pub fn pod(json: &str) -> serde_json::Result<Pod> {
    let PodObject { metadata, spec, status } = serde_json::from_str(json)?;
    let labels = metadata.labels.labels();
    let owner = metadata.owner();
    let role = if matches!(owner, Owner::DaemonSet(_)) { Role::DaemonPod } else { Role::Workload };
    let annotation = &metadata.annotations.do_not_disrupt;
    let protection = protection(annotation, status.start_time);
    let profile = PodProfile {
        owner_path: metadata.owner_path().unwrap_or_default(),
        limits: requests::limits(&spec),
        has_invalid_protection: protection == Protection::None && !annotation.is_empty(),
    };
    Ok(Pod {
        name: metadata.name.as_str().into(),
        uid: metadata.uid.as_str().into(),
        version: metadata.resource_version.parse().map(Version).unwrap_or_default(),
        needs: spec.needs(role, metadata.namespace(), &labels, &status).into(),
        labels,
        owner,
        node: spec.node_name.unless_empty(),
        heading_to: status.nominated_node_name.unless_empty(),
        is_hinted: spec.node_name.is_empty() && !status.nominated_node_name.is_empty() && is_nominated_by_tenon(json),
        unschedulable: status.has_condition("PodScheduled", "Unschedulable"),
        finished: status.phase.is("Succeeded") || status.phase.is("Failed"),
        deleted_at: metadata.deletion_timestamp,
        grace_seconds: spec.termination_grace_period_seconds.map_or(30, |given| given.clamp(0, u32::MAX.into()) as u32),
        ready: status.conditions.iter().any(|condition| condition.kind.is("Ready") && condition.status.is("True")),
        eviction_cost: EvictionCost::new(metadata.annotations.deletion_cost.parse().unwrap_or(0), *spec.priority),
        protection,
        critical: matches!(spec.priority_class_name.as_str(), "system-cluster-critical" | "system-node-critical"),
        volume_claims: spec.volumes.iter().filter_map(|volume| volume.claim_name(&metadata.name)).collect(),
        phase: PodPhase::ALL.into_iter().find(|phase| status.phase.is(phase.as_str())).unwrap_or_default(),
        created_second: metadata.creation_timestamp.and_then(|time| time.as_second().try_into().ok()).unwrap_or(0),
        profile: profile.into(),
    })
}

fn protection(annotation: &str, started: Option<Timestamp>) -> Protection {
    match annotation {
        "" => Protection::None,
        "true" => Protection::Always,
        text => match text.parse::<kube::core::Duration>().ok().filter(|span| !span.is_negative()).map(Into::into) {
            None | Some(std::time::Duration::ZERO) => Protection::None,
            Some(span) => started.map_or(Protection::Always, |start| Protection::Until(after(start, span))),
        },
    }
}

#[derive(Deserialize)]
struct DaemonSetObject {
    metadata: OrZero<Metadata>,
    spec: OrZero<DaemonSetSpec>,
}

#[derive(Default, Deserialize)]
struct DaemonSetSpec {
    template: OrZero<PodObject>,
}

pub fn daemon_set(json: &str) -> serde_json::Result<DaemonSet> {
    let DaemonSetObject { metadata, spec } = serde_json::from_str(json)?;
    let template = &spec.template;
    let labels = template.metadata.labels.labels();
    let mut needs = template.spec.needs(Role::DaemonTemplate, metadata.namespace(), &labels, &PodStatus::default());
    needs.tolerations.extend(daemon_tolerations(*template.spec.host_network));
    Ok(DaemonSet { name: metadata.name.symbol(), labels, needs: needs.into() })
}

/// What the DaemonSet controller adds to each of its pods.
fn daemon_tolerations(host_network: bool) -> impl Iterator<Item = Toleration> {
    let conditions = [
        ("not-ready", Effect::NoExecute),
        ("unreachable", Effect::NoExecute),
        ("disk-pressure", Effect::NoSchedule),
        ("memory-pressure", Effect::NoSchedule),
        ("pid-pressure", Effect::NoSchedule),
        ("unschedulable", Effect::NoSchedule),
    ];
    let network = host_network.then_some(("network-unavailable", Effect::NoSchedule));
    conditions.into_iter().chain(network).map(|(condition, effect)| Toleration {
        key: Some(format!("node.kubernetes.io/{condition}").into()),
        value: None,
        effect: Some(effect),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    fn is_hinted(node: &str, managers: Value) -> bool {
        let object = json!({
            "metadata": {"managedFields": managers}, "spec": {"nodeName": node}, "status": {"nominatedNodeName": "new"},
        });
        super::pod(&object.to_string()).unwrap().is_hinted
    }

    #[test]
    fn a_nomination_is_a_hint_only_while_tenon_manages_it_and_the_pod_is_unbound() {
        let entry = |manager, field: &str| json!({"manager": manager, "fieldsV1": {"f:status": {field: {}}}});
        let own = json!([{"manager": "kubectl"}, entry("tenon", "f:nominatedNodeName")]);
        assert!(is_hinted("", own.clone()) && !is_hinted("new", own));
        let preempting = json!([entry("tenon", "f:phase"), entry("kube-scheduler", "f:nominatedNodeName")]);
        for managers in [preempting, Value::Null, json!("unreadable")] {
            assert!(!is_hinted("", managers));
        }
    }
}
