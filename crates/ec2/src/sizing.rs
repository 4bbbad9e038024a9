//! What a kubelet will report as its capacity, and how much of that pods may use.

use std::collections::BTreeMap;

use tenon_api::ec2::{AmiFamily, EC2NodeClassSpec};
use tenon_model::{Resources, keys};

use crate::family::is_windows;
use crate::hardware::{Hardware, runs_on};
use crate::settings::{Invalid, invalid, quantity};
use crate::wire::InstanceShape;
use crate::{catalogue, disks};

pub(crate) const MIB: i64 = 1 << 20;
pub(crate) const GIB: i64 = 1 << 30;

/// What the EBS CSI driver allows any Xen instance, and a Nitro one that it knows nothing of.
const XEN_ATTACHMENTS: i64 = 39;
const NITRO_ATTACHMENTS: i64 = 27;

/// The kubelet's own default. Windows pods get their addresses in another way.
const WINDOWS_PODS: i64 = 110;

/// The controller's settings that bear on the size of every node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overheads {
    /// The share of an instance's memory that its kernel and hypervisor keep.
    pub vm_memory: f64,
    pub reserved_enis: u32,
}

/// A hard eviction threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Threshold {
    Bytes(i64),
    Percent(f64),
}

impl Threshold {
    fn of(self, capacity: i64) -> i64 {
        match self {
            Self::Bytes(bytes) => bytes,
            // This is how a kubelet is told to ignore a signal.
            Self::Percent(100.0) => 0,
            Self::Percent(percent) => (capacity as f64 / 100.0 * percent).ceil() as i64,
        }
    }
}

/// The part of a node class that bears on which instance types it can use, and on their size.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizing {
    pub(crate) family: AmiFamily,
    hardware: Hardware,
    max_pods: Option<i64>,
    pods_per_core: Option<i64>,
    /// Each replaces the default for its resource, so a zero counts.
    kube_reserved: Vec<(String, i64)>,
    system_reserved: Resources,
    memory_eviction: Threshold,
    storage_eviction: Threshold,
    pub(crate) pod_volume_bytes: i64,
    /// The EBS volumes that an instance is launched with.
    pub(crate) boot_volumes: i64,
    /// The instance's own disks, where it has any, hold the pods' data.
    pub(crate) raid0: bool,
}

impl Default for Sizing {
    fn default() -> Self {
        Self {
            family: AmiFamily::AL2023,
            hardware: Hardware::default(),
            max_pods: None,
            pods_per_core: None,
            kube_reserved: Vec::new(),
            system_reserved: Resources::default(),
            memory_eviction: Threshold::Bytes(100 * MIB),
            storage_eviction: Threshold::Percent(10.0),
            pod_volume_bytes: 20 * GIB,
            boot_volumes: 1,
            raid0: false,
        }
    }
}

fn secondary_addresses(shape: &InstanceShape) -> i64 {
    shape.ipv4_addresses_per_interface.max(1) - 1
}

fn reserved_millicores(vcpus: i64) -> i64 {
    let cores_between = |low: i64, high: i64| vcpus.clamp(low, high) - low;
    60 * cores_between(0, 1) + 10 * cores_between(1, 2) + 5 * cores_between(2, 4) + 5 * cores_between(4, 1 << 20) / 2
}

impl Sizing {
    pub(crate) fn read(spec: &EC2NodeClassSpec) -> Result<Self, Invalid> {
        let (family, kubelet) = (spec.family(), spec.kubelet.clone().unwrap_or_default());
        let reserved = |field: &str, amounts: &Option<BTreeMap<String, String>>| {
            let counted = [keys::CPU, keys::MEMORY, keys::EPHEMERAL_STORAGE];
            let read = |(name, text): (&String, &String)| {
                Ok((name.clone(), Resources::amount_of(name, quantity(&format!("kubelet.{field}.{name}"), text)?)))
            };
            amounts
                .iter()
                .flatten()
                .filter(|(name, _)| counted.contains(&name.as_str()))
                .map(read)
                .collect::<Result<Vec<_>, _>>()
        };
        let threshold = |signal: &str| {
            let field = format!("kubelet.evictionHard.{signal}");
            let read = |text: &String| match text.strip_suffix('%').map(str::parse::<f64>) {
                None => quantity(&field, text).map(|amount| Threshold::Bytes(amount.units())),
                Some(Ok(percent @ 0.0..=100.0)) => Ok(Threshold::Percent(percent)),
                Some(_) => Err(invalid(&field, format_args!("is {text:?}, which is not a percentage"))),
            };
            kubelet.eviction_hard.as_ref().and_then(|signals| signals.get(signal)).map(read).transpose()
        };
        let system_reserved = reserved("systemReserved", &kubelet.system_reserved)?;
        let default = Self::default();
        Ok(Self {
            family,
            hardware: Hardware::read(spec),
            max_pods: kubelet.max_pods.map(i64::from),
            pods_per_core: kubelet.pods_per_core.map(i64::from).filter(|_| family != AmiFamily::Bottlerocket),
            kube_reserved: reserved("kubeReserved", &kubelet.kube_reserved)?,
            system_reserved: system_reserved.iter().map(|(name, amount)| (name.as_str(), *amount)).collect(),
            memory_eviction: threshold("memory.available")?.unwrap_or(default.memory_eviction),
            storage_eviction: threshold("nodefs.available")?.unwrap_or(default.storage_eviction),
            pod_volume_bytes: disks::pod_volume_bytes(spec)?,
            boot_volumes: disks::boot_volumes(spec),
            raid0: spec.instance_store_policy.is_some() && !is_windows(family),
        })
    }

    pub(crate) fn suits(&self, shape: &InstanceShape) -> bool {
        runs_on(self.family, shape) && self.hardware.is_in(shape)
    }

    /// Each interface keeps one address for itself, and two system pods use the host's network.
    fn pods_with_addresses(&self, shape: &InstanceShape, reserved_enis: u32) -> i64 {
        match self.hardware.interfaces_for_pods(shape).saturating_sub(reserved_enis.into()) {
            ..=0 => 0,
            usable => usable.saturating_mul(secondary_addresses(shape)).saturating_add(2),
        }
    }

    pub(crate) fn capacity(&self, shape: &InstanceShape, overheads: Overheads) -> Resources {
        // Graviton sets 64 MiB aside for its contiguous memory allocator.
        let mib = shape.memory_mib.saturating_sub(if shape.architecture == "arm64" { 64 } else { 0 });
        let mib = mib.saturating_sub((mib as f64 * overheads.vm_memory).ceil() as i64).max(0);
        let is_windows = is_windows(self.family);
        let pods = self.max_pods.or(is_windows.then_some(WINDOWS_PODS));
        let pods = pods.unwrap_or_else(|| self.pods_with_addresses(shape, overheads.reserved_enis));
        let by_cores = self.pods_per_core.filter(|pods| *pods > 0).map(|pods| pods.saturating_mul(shape.vcpus));
        // Amazon Linux and Bottlerocket mount only NVMe disks.
        let is_mounted = shape.instance_store_is_nvme || self.family == AmiFamily::Custom;
        let local_gb = shape.instance_store_gb.filter(|_| self.raid0 && is_mounted);
        let gpus = |maker: &str| {
            let made = shape.gpus.iter().filter(|gpu| gpu.manufacturer.eq_ignore_ascii_case(maker));
            made.map(|gpu| gpu.count).fold(0, i64::saturating_add)
        };
        let neuron = shape.neuron_devices.iter();
        Resources::from_iter([
            (keys::CPU, shape.vcpus.saturating_mul(1000)),
            (keys::MEMORY, mib.saturating_mul(MIB)),
            (keys::PODS, pods.min(by_cores.unwrap_or(pods))),
            (keys::EPHEMERAL_STORAGE, local_gb.map_or(self.pod_volume_bytes, |gb| gb.saturating_mul(1_000_000_000))),
            ("nvidia.com/gpu", gpus("nvidia")),
            ("amd.com/gpu", gpus("amd")),
            ("habana.ai/gaudi", gpus("habana")),
            ("aws.amazon.com/neuron", neuron.clone().map(|device| device.count).fold(0, i64::saturating_add)),
            (
                "aws.amazon.com/neuroncore",
                neuron.map(|device| device.count.saturating_mul(device.cores)).fold(0, i64::saturating_add),
            ),
            ("vpc.amazonaws.com/efa", self.hardware.efa_interfaces(shape)),
            ("vpc.amazonaws.com/pod-eni", catalogue::branch_interfaces(&shape.name)),
            ("vpc.amazonaws.com/PrivateIPv4Address", if is_windows { secondary_addresses(shape) } else { 0 }),
        ])
    }

    pub(crate) fn allocatable(&self, shape: &InstanceShape, capacity: &Resources) -> Resources {
        let reserved_for = match self.family {
            // Amazon Linux reserves memory for the pods that the network could hold, whatever the limit on pods is.
            AmiFamily::AL2 | AmiFamily::AL2023 | AmiFamily::Custom => self.pods_with_addresses(shape, 0),
            _ => capacity.pods,
        };
        let memory_mib = reserved_for.saturating_mul(11).saturating_add(255);
        let defaults = [
            (keys::CPU, reserved_millicores(shape.vcpus)),
            (keys::MEMORY, memory_mib.saturating_mul(MIB)),
            (keys::EPHEMERAL_STORAGE, GIB),
        ];
        let chosen = self.kube_reserved.iter().map(|(name, amount)| (name.as_str(), *amount));
        let mut left = capacity.clone();
        left -= &defaults.into_iter().chain(chosen).collect();
        left -= &self.system_reserved;
        left -= &Resources::from_iter([
            (keys::MEMORY, self.memory_eviction.of(capacity.memory)),
            (keys::EPHEMERAL_STORAGE, self.storage_eviction.of(capacity.ephemeral_storage)),
        ]);
        left.set(keys::EBS_SLOTS, self.ebs_slots(shape));
        left.iter().filter(|(_, amount)| *amount > 0).collect()
    }

    /// The count that the EBS CSI driver will put in the node's CSINode.
    fn ebs_slots(&self, shape: &InstanceShape) -> i64 {
        let attachments = match shape.ebs_attachments.unwrap_or(NITRO_ATTACHMENTS) {
            _ if shape.hypervisor.as_deref() == Some("xen") => XEN_ATTACHMENTS,
            dedicated if shape.ebs_attachments_are_dedicated => dedicated,
            // By the time that the driver starts, the VPC CNI has attached a spare interface.
            shared => shared.saturating_sub((shape.network_interfaces > 1).into()),
        };
        attachments.saturating_sub(self.boot_volumes).max(1)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{OVERHEADS, of_family, settings, shape};
    use crate::wire::Device;

    /// Pods, millicores, MiB of capacity, MiB allocatable, and bytes of storage allocatable.
    fn figures(name: &str, spec: Value) -> (i64, i64, i64, i64, i64) {
        let (sizing, shape) = (settings(spec).sizing, shape(name));
        let capacity = sizing.capacity(&shape, OVERHEADS);
        let left = sizing.allocatable(&shape, &capacity);
        (left.pods, left.cpu, capacity.memory / MIB, left.memory / MIB, left.ephemeral_storage)
    }

    #[test]
    fn the_figures_are_karpenters() {
        assert_eq!(figures("m5.large", json!({})), (29, 1930, 7577, 6903, 17 * GIB));
        assert_eq!(figures("t3.medium", json!({"kubelet": {"maxPods": 110}})), (110, 1930, 3788, 3246, 17 * GIB));
        let raid = json!({"instanceStorePolicy": "RAID0"});
        assert_eq!(figures("g5.xlarge", raid.clone()), (58, 3920, 15155, 14162, 223_926_258_176));
        assert_eq!(figures("m5.large", raid).4, 17 * GIB, "it has no disk of its own");
        assert_eq!(figures("c6g.xlarge", json!({})).2, 7518);
        let tuned = json!({
            "kubelet": {
                "maxPods": 58,
                "systemReserved": {"cpu": "100m", "memory": "100Mi"},
                "evictionSoft": {"memory.available": "500Mi"},
            },
            "blockDeviceMappings": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": "80Gi"}}],
        });
        assert_eq!(figures("c6a.large", tuned), (58, 1830, 3788, 3014, 71 * GIB));
    }

    #[test]
    fn raid0_counts_only_nvme_disks() {
        let sizing = settings(json!({"instanceStorePolicy": "RAID0"})).sizing;
        let with_disks = crate::catalogue::shapes().into_iter().filter(|shape| shape.instance_store_gb.is_some());
        let (nvme, older): (Vec<_>, Vec<_>) = with_disks.partition(|shape| shape.instance_store_is_nvme);
        let storage = |shape: &InstanceShape| sizing.capacity(shape, OVERHEADS).ephemeral_storage;
        assert!(!nvme.is_empty() && !older.is_empty());
        assert!(nvme.iter().all(|shape| Some(storage(shape) / 1_000_000_000) == shape.instance_store_gb));
        assert!(older.iter().all(|shape| storage(shape) == 20 * GIB));
    }

    #[test]
    fn the_users_values_replace_the_defaults_one_by_one() {
        let kubelet = json!({
            "podsPerCore": 4,
            "kubeReserved": {"cpu": "0", "pid": "100"},
            "evictionHard": {"memory.available": "1Gi", "nodefs.available": "100%"},
        });
        assert_eq!(figures("m5.large", json!({"kubelet": kubelet})), (8, 2000, 7577, 7577 - 574 - 1024, 19 * GIB));
    }

    #[test]
    fn each_family_counts_pods_and_reserves_memory_in_its_own_way() {
        let of = |family, kubelet: Value| {
            let (pods, _, capacity, left, _) = figures("c6g.xlarge", of_family(family, json!({"kubelet": kubelet})));
            (pods, (capacity - left - 100 - 255) / 11)
        };
        let families = ["AL2023", "AL2", "Custom", "Bottlerocket", "Windows2022"];
        let all = |kubelet: Value| families.map(|family| of(family, kubelet.clone()));
        assert_eq!(all(json!({})), [(58, 58), (58, 58), (58, 58), (58, 58), (110, 110)]);
        assert_eq!(all(json!({"maxPods": 200})), [(200, 58), (200, 58), (200, 58), (200, 200), (200, 200)]);
        assert_eq!(all(json!({"podsPerCore": 2})), [(8, 58), (8, 58), (8, 58), (58, 58), (8, 8)]);
    }

    #[test]
    fn raid0_counts_the_disks_that_the_family_mounts() {
        let gigabytes = |name, family| {
            let sizing = settings(of_family(family, json!({"instanceStorePolicy": "RAID0"}))).sizing;
            sizing.capacity(&shape(name), OVERHEADS).ephemeral_storage / 1_000_000_000
        };
        let families = ["AL2", "Bottlerocket", "Windows2022", "Custom"];
        assert_eq!(families.map(|family| gigabytes("m5d.large", family)), [75, 75, 53, 75]);
        assert_eq!(families.map(|family| gigabytes("d2.xlarge", family) > 6000), [false, false, false, true]);
    }

    #[test]
    fn reserving_more_than_there_is_leaves_nothing() {
        assert_eq!(figures("m5.large", json!({"kubelet": {"systemReserved": {"memory": "8Ei"}}})).3, 0);
        let pods = |reserved_enis| {
            Sizing::default().capacity(&shape("m5.large"), Overheads { reserved_enis, ..OVERHEADS }).pods
        };
        assert_eq!([pods(1), pods(3)], [20, 0]);
    }

    #[test]
    fn ebs_slots_are_what_the_types_limit_leaves() {
        let slots = |shape: InstanceShape, spec: Value| {
            let sizing = settings(spec).sizing;
            let capacity = sizing.capacity(&shape, OVERHEADS);
            assert_eq!(capacity.get(keys::EBS_SLOTS), 0, "a pool's limits and status count capacity");
            sizing.allocatable(&shape, &capacity).get(keys::EBS_SLOTS)
        };
        let types = ["m5.large", "m5d.24xlarge", "m7i.large", "m7i.48xlarge", "m4.large", "d3.8xlarge"];
        assert_eq!(types.map(|name| slots(shape(name), json!({}))), [25, 21, 31, 127, 38, 1]);
        assert_eq!(slots(InstanceShape { ebs_attachments: None, ..shape("m5d.large") }, json!({})), 25);

        let mapping = |devices: &[&str]| {
            let disk = |name| json!({"deviceName": name, "ebs": {"volumeSize": "50Gi"}});
            json!({"blockDeviceMappings": devices.iter().map(disk).collect::<Vec<_>>()})
        };
        assert_eq!(slots(shape("m5.large"), mapping(&["/dev/xvda"])), 25);
        assert_eq!(slots(shape("m5.large"), mapping(&["/dev/xvdb", "/dev/xvdc"])), 23);
        assert_eq!(slots(shape("d3.8xlarge"), mapping(&["/dev/xvdb", "/dev/xvdc"])), 1);
    }

    #[test]
    fn devices_and_addresses_are_resources() {
        let extended = |family, shape: &InstanceShape| {
            let capacity = settings(of_family(family, json!({}))).sizing.capacity(shape, OVERHEADS);
            let short = |name: &str| name.trim_start_matches("vpc.amazonaws.com/").to_owned();
            capacity.extended().map(|(name, count)| format!("{}={count}", short(name))).collect::<Vec<_>>().join(" ")
        };
        for (family, name, expected) in [
            ("AL2023", "t3.medium", ""),
            ("AL2023", "m5.large", "pod-eni=9"),
            ("Windows2019", "m5.large", "PrivateIPv4Address=9 pod-eni=9"),
            ("AL2023", "g5.xlarge", "nvidia.com/gpu=1 pod-eni=4"),
            ("AL2023", "p5.48xlarge", "nvidia.com/gpu=8 efa=32 pod-eni=120"),
            ("AL2023", "inf2.xlarge", "aws.amazon.com/neuron=1 aws.amazon.com/neuroncore=2 pod-eni=18"),
        ] {
            assert_eq!(extended(family, &shape(name)), expected, "{name}");
        }
        for (maker, expected) in [("AMD", "amd.com/gpu=2"), ("Habana", "habana.ai/gaudi=2")] {
            let gpus = vec![Device { manufacturer: maker.into(), count: 2, ..Device::default() }];
            assert_eq!(extended("AL2", &InstanceShape { gpus, ..shape("t3.medium") }), expected);
        }
    }
}
