//! What nodeadm and the kubelet make of an instance's user data. None of it comes from the code that predicts it.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_ec2::catalogue::{REGION, ZONES};
use tenon_ec2::wire::{InstanceShape, LaunchTemplate, provider_id};
use tenon_model::{Labels, Quantity, Resources, keys};

use super::recovery;
use crate::KUBERNETES_VERSION;
use crate::cloud::Instance;
use crate::json::{entries, items, merged, text};

const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;

#[derive(Debug, thiserror::Error)]
pub(super) enum CannotJoin {
    #[error("its user data is not MIME: {0}")]
    Envelope(#[from] mailparse::MailParseError),
    #[error("a NodeConfig in its user data is not YAML: {0}")]
    NodeConfig(String),
    #[error("its user data has a wrong or missing spec.cluster.{0}")]
    Cluster(&'static str),
    #[error("it has no security group")]
    NoSecurityGroup,
    #[error("a kubelet may not give itself the label {0}")]
    Label(String),
}

/// The `spec` of all the NodeConfig parts together. Later settings win, and flags add up.
fn node_config(user_data: &str) -> Result<Value, CannotJoin> {
    let (mut spec, mut flags) = (json!({}), Vec::new());
    let mail = mailparse::parse_mail(user_data.as_bytes())?;
    for part in mail.parts().filter(|part| part.ctype.mimetype == "application/node.eks.aws") {
        let documents: Vec<Value> = serde_saphyr::from_slice_multiple(&part.get_body_raw()?)
            .map_err(|error| CannotJoin::NodeConfig(error.to_string()))?;
        for document in documents.iter().filter(|document| document["spec"].is_object()) {
            flags.extend_from_slice(items(&document["spec"]["kubelet"]["flags"]));
            spec = merged(spec, &document["spec"]);
        }
    }
    Ok(merged(spec, &json!({"kubelet": {"flags": flags}})))
}

/// The comma-separated values of a flag that may be repeated.
fn flag_values<'a>(spec: &'a Value, flag: &'a str) -> impl Iterator<Item = &'a str> {
    let words = items(&spec["kubelet"]["flags"]).iter().flat_map(|line| text(line).split_whitespace());
    let lists = words.filter_map(move |word| word.strip_prefix(flag)?.strip_prefix('='));
    lists.flat_map(|list| list.trim_matches(['"', '\'']).split(',')).filter(|value| !value.is_empty())
}

fn may_self_label(key: &str) -> bool {
    let domain = format!(".{}", key.split_once('/').map_or("", |(domain, _)| domain));
    let is_under = |parents: [&str; 2]| parents.iter().any(|parent| domain.ends_with(parent));
    !is_under([".kubernetes.io", ".k8s.io"])
        || is_under([".kubelet.kubernetes.io", ".node.kubernetes.io"])
        || [keys::HOSTNAME, keys::OS, keys::ARCH, keys::ZONE, keys::REGION].contains(&keys::stable_name(key))
}

pub(super) fn ready_condition(status: &str, since: Timestamp, now: Timestamp) -> Value {
    json!([{"type": "Ready", "status": status, "lastTransitionTime": since, "lastHeartbeatTime": now}])
}

/// The Node that an instance creates.
pub(super) fn node(
    instance: &Instance,
    shape: &InstanceShape,
    template: &LaunchTemplate,
    cluster_name: &str,
    now: Timestamp,
) -> Result<Value, CannotJoin> {
    let spec = node_config(&template.user_data)?;
    let is_wrong = |field: &&str| match text(&spec["cluster"][*field]) {
        given if *field == "name" => given != cluster_name,
        given => given.is_empty(),
    };
    if let Some(field) = ["name", "apiServerEndpoint", "certificateAuthority", "cidr"].into_iter().find(is_wrong) {
        return Err(CannotJoin::Cluster(field));
    }
    if template.security_group_ids.is_empty() {
        return Err(CannotJoin::NoSecurityGroup);
    }
    let own: Labels =
        flag_values(&spec, "--node-labels").map(|pair| pair.split_once('=').unwrap_or((pair, ""))).collect();
    if let Some((key, _)) = own.iter().find(|(key, _)| !may_self_label(key)) {
        return Err(CannotJoin::Label(key.to_string()));
    }
    let architecture = if shape.architecture == "arm64" { "arm64" } else { "amd64" };
    let zone_id = ZONES.iter().find(|(zone, _)| instance.zone == *zone).map_or("", |(_, id)| id);
    let discovered = Labels::from_iter([
        (keys::HOSTNAME, instance.node_name.as_str()),
        (keys::OS, "linux"),
        (keys::ARCH, architecture),
        (keys::INSTANCE_TYPE, &instance.instance_type),
        (keys::REGION, REGION),
        (keys::ZONE, &instance.zone),
        (keys::ZONE_ID, zone_id),
        ("beta.kubernetes.io/os", "linux"),
        ("beta.kubernetes.io/arch", architecture),
        ("beta.kubernetes.io/instance-type", &instance.instance_type),
        ("failure-domain.beta.kubernetes.io/region", REGION),
        ("failure-domain.beta.kubernetes.io/zone", &instance.zone),
        ("topology.ebs.csi.aws.com/zone", &instance.zone),
    ]);
    let config = &spec["kubelet"]["config"];
    let capacity = capacity(shape, template, &spec);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": instance.node_name,
            "labels": own.merged(&discovered),
            "annotations": {recovery::ANNOTATION: recovery::record(instance)},
        },
        "spec": {"providerID": provider_id(&instance.zone, &instance.id), "taints": items(&config["registerWithTaints"])},
        "status": {
            "capacity": capacity,
            "allocatable": allocatable(shape, &capacity, config),
            "conditions": ready_condition("True", now, now),
            "nodeInfo": {
                "kubeletVersion": format!("v{KUBERNETES_VERSION}.0"),
                "architecture": architecture,
                "operatingSystem": "linux",
            },
        },
    }))
}

/// One pod for each secondary address, and two that use the host's network.
fn addressable_pods(shape: &InstanceShape) -> i64 {
    shape.network_interfaces * (shape.ipv4_addresses_per_interface - 1) + 2
}

fn capacity(shape: &InstanceShape, template: &LaunchTemplate, spec: &Value) -> Resources {
    let config = &spec["kubelet"]["config"];
    let per_core = config["podsPerCore"].as_i64().filter(|pods| *pods > 0);
    let most_pods = config["maxPods"].as_i64().unwrap_or(addressable_pods(shape));
    let volume = template.block_devices.iter().filter_map(|device| device.size_gib).max().unwrap_or(20);
    let is_raid = spec["instance"]["localStorage"]["strategy"] == "RAID0";
    let local_disks = shape.instance_store_gb.filter(|_| is_raid && shape.instance_store_is_nvme);
    let mut capacity = Resources::from_iter([
        (keys::CPU, shape.vcpus * 1000),
        // The kernel and the hypervisor keep the rest.
        (keys::MEMORY, shape.memory_mib * 93 / 100 * MIB),
        (keys::PODS, per_core.map_or(most_pods, |pods| most_pods.min(pods.saturating_mul(shape.vcpus)))),
        (keys::EPHEMERAL_STORAGE, local_disks.map_or(i64::from(volume) * GIB, |gb| gb * 1_000_000_000)),
    ]);
    let mut add = |name, count| capacity.set(name, capacity.get(name) + count);
    for gpu in &shape.gpus {
        match gpu.manufacturer.as_str() {
            "NVIDIA" => add("nvidia.com/gpu", gpu.count),
            "AMD" => add("amd.com/gpu", gpu.count),
            "Habana" => add("habana.ai/gaudi", gpu.count),
            _ => {}
        }
    }
    for device in &shape.neuron_devices {
        add("aws.amazon.com/neuron", device.count);
        add("aws.amazon.com/neuroncore", device.count * device.cores);
    }
    capacity
}

fn allocatable(shape: &InstanceShape, capacity: &Resources, config: &Value) -> Resources {
    let amount = |name: &str, given: &Value| {
        let written = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
        written.parse::<Quantity>().ok().map(|quantity| Resources::amount_of(name, quantity))
    };
    let threshold = |name: &str, given: &Value| match text(given).strip_suffix('%').map(str::parse::<f64>) {
        Some(Ok(100.0)) => Some(0),
        Some(Ok(percent)) => Some((capacity.get(name) as f64 * percent / 100.0) as i64),
        _ => amount(name, given),
    };
    let millicores = |from: i64, to: i64| (capacity.cpu.min(to) - from).max(0);
    let cpu = millicores(0, 1000) * 6 / 100
        + millicores(1000, 2000) / 100
        + millicores(2000, 4000) / 200
        + millicores(4000, i64::MAX) / 400;
    let mut left = capacity.clone();
    for (name, for_kubernetes, signal, for_eviction) in [
        (keys::CPU, cpu, "", 0),
        (keys::MEMORY, (255 + 11 * addressable_pods(shape)) * MIB, "memory.available", 100 * MIB),
        (keys::EPHEMERAL_STORAGE, GIB, "nodefs.available", capacity.ephemeral_storage / 10),
    ] {
        let kept = [
            amount(name, &config["kubeReserved"][name]).unwrap_or(for_kubernetes),
            amount(name, &config["systemReserved"][name]).unwrap_or_default(),
            threshold(name, &config["evictionHard"][signal]).unwrap_or(for_eviction),
        ];
        left.set(name, kept.into_iter().fold(capacity.get(name), i64::saturating_sub).max(0));
    }
    left
}

/// The part of `wanted` whose keys `present` lacks.
pub(super) fn lacking(wanted: &Value, present: &Value) -> serde_json::Map<String, Value> {
    entries(wanted)
        .filter(|(key, _)| present[*key].is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}
