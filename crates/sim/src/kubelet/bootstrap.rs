//! The Node that a kubelet creates from its setup. None of it comes from the code that predicts it.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_ec2::catalogue::{REGION, ZONES, branch_interfaces};
use tenon_ec2::wire::{InstanceShape, LaunchTemplate, provider_id};
use tenon_model::{Labels, Quantity, Resources, keys};

use super::recovery;
use super::setup::{CannotJoin, Setup, System};
use crate::KUBERNETES_VERSION;
use crate::cloud::Instance;
use crate::json::{entries, items, text};

const MIB: i64 = 1 << 20;
const GIB: i64 = 1 << 30;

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
    setup: &Setup,
    now: Timestamp,
) -> Result<Value, CannotJoin> {
    if template.security_group_ids.is_empty() {
        return Err(CannotJoin::NoSecurityGroup);
    }
    let own: Labels = setup.labels.iter().cloned().collect();
    if let Some((key, _)) = own.iter().find(|(key, _)| !may_self_label(key)) {
        return Err(CannotJoin::Label(key.to_string()));
    }
    let architecture = if shape.architecture == "arm64" { "arm64" } else { "amd64" };
    let os = if setup.system == System::Windows { "windows" } else { "linux" };
    let zone_id = ZONES.iter().find(|(zone, _)| instance.zone == *zone).map_or("", |(_, id)| id);
    let discovered = Labels::from_iter([
        (keys::HOSTNAME, instance.node_name.as_str()),
        (keys::OS, os),
        (keys::ARCH, architecture),
        (keys::INSTANCE_TYPE, &instance.instance_type),
        (keys::REGION, REGION),
        (keys::ZONE, &instance.zone),
        (keys::ZONE_ID, zone_id),
        ("beta.kubernetes.io/os", os),
        ("beta.kubernetes.io/arch", architecture),
        ("beta.kubernetes.io/instance-type", &instance.instance_type),
        ("failure-domain.beta.kubernetes.io/region", REGION),
        ("failure-domain.beta.kubernetes.io/zone", &instance.zone),
        ("topology.ebs.csi.aws.com/zone", &instance.zone),
    ]);
    let taints = items(&setup.config["registerWithTaints"]);
    let capacity = capacity(shape, template, setup);
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": instance.node_name,
            "labels": own.merged(&discovered),
            "annotations": {recovery::ANNOTATION: recovery::record(instance)},
        },
        "spec": {"providerID": provider_id(&instance.zone, &instance.id), "taints": taints},
        "status": {
            "capacity": capacity,
            "allocatable": allocatable(shape, &capacity, setup),
            "conditions": ready_condition("True", now, now),
            "nodeInfo": {
                "kubeletVersion": format!("v{KUBERNETES_VERSION}.0"),
                "architecture": architecture,
                "operatingSystem": os,
            },
        },
    }))
}

/// One pod for each secondary address, and two that use the host's network.
fn addressable_pods(shape: &InstanceShape) -> i64 {
    shape.network_interfaces * (shape.ipv4_addresses_per_interface - 1) + 2
}

fn capacity(shape: &InstanceShape, template: &LaunchTemplate, setup: &Setup) -> Resources {
    let config = &setup.config;
    let per_core = config["podsPerCore"].as_i64().filter(|pods| *pods > 0);
    let most_pods = config["maxPods"].as_i64().unwrap_or(addressable_pods(shape));
    let volume = template.block_devices.iter().filter_map(|device| device.size_gib).max().unwrap_or(20);
    let local_disks = shape.instance_store_gb.filter(|_| setup.raid0 && shape.instance_store_is_nvme);
    let mut capacity = Resources::from_iter([
        (keys::CPU, shape.vcpus * 1000),
        // The kernel and the hypervisor keep the rest.
        (keys::MEMORY, shape.memory_mib * 93 / 100 * MIB),
        (keys::PODS, per_core.map_or(most_pods, |pods| most_pods.min(pods.saturating_mul(shape.vcpus)))),
        (keys::EPHEMERAL_STORAGE, local_disks.map_or(i64::from(volume) * GIB, |gb| gb * 1_000_000_000)),
    ]);
    let mut add = |name, count| capacity.set(name, capacity.get(name) + count);
    add("vpc.amazonaws.com/pod-eni", branch_interfaces(&shape.name));
    add("vpc.amazonaws.com/efa", template.interfaces.iter().filter(|one| one.kind.starts_with("efa")).count() as i64);
    if setup.system == System::Windows {
        add("vpc.amazonaws.com/PrivateIPv4Address", shape.ipv4_addresses_per_interface - 1);
    }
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

fn allocatable(shape: &InstanceShape, capacity: &Resources, setup: &Setup) -> Resources {
    let config = &setup.config;
    let pods = match setup.system {
        System::Nodeadm | System::BootstrapScript => addressable_pods(shape),
        System::Bottlerocket | System::Windows => capacity.pods,
    };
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
        (keys::MEMORY, pods.saturating_mul(11 * MIB).saturating_add(255 * MIB), "memory.available", 100 * MIB),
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
