//! What a kubelet will report as its capacity, and how much of that pods may use.

use tenon_model::{Resources, keys};

use crate::wire::InstanceShape;

pub(crate) const MIB: i64 = 1 << 20;
pub(crate) const GIB: i64 = 1 << 30;

/// What the EBS CSI driver allows any Xen instance, and a Nitro one that it knows nothing of.
const XEN_ATTACHMENTS: i64 = 39;
const NITRO_ATTACHMENTS: i64 = 27;

/// The controller's settings that bear on the size of every node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Overheads {
    /// The share of an instance's memory that its kernel and hypervisor keep.
    pub vm_memory: f64,
    pub reserved_enis: u32,
}

/// A hard eviction threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Threshold {
    Bytes(i64),
    Percent(f64),
}

impl Threshold {
    fn of(self, capacity: i64) -> i64 {
        match self {
            Self::Bytes(bytes) => bytes,
            // This is how a kubelet is told to ignore a signal.
            Self::Percent(100.0) => 0,
            Self::Percent(percent) => (capacity as f64 * percent / 100.0).ceil() as i64,
        }
    }
}

/// The part of a node class that bears on the size of its nodes.
#[derive(Clone, Debug, PartialEq)]
pub struct Sizing {
    pub(crate) max_pods: Option<i64>,
    pub(crate) pods_per_core: Option<i64>,
    /// Each replaces the default for its resource, so a zero counts.
    pub(crate) kube_reserved: Vec<(String, i64)>,
    pub(crate) system_reserved: Resources,
    pub(crate) memory_eviction: Threshold,
    pub(crate) storage_eviction: Threshold,
    pub(crate) root_volume_bytes: i64,
    /// The EBS volumes that an instance is launched with.
    pub(crate) boot_volumes: i64,
    /// The instance's own NVMe disks, where it has any, hold the pods' data. AL2023 mounts no other kind.
    pub(crate) raid0: bool,
}

impl Default for Sizing {
    fn default() -> Self {
        Self {
            max_pods: None,
            pods_per_core: None,
            kube_reserved: Vec::new(),
            system_reserved: Resources::default(),
            memory_eviction: Threshold::Bytes(100 * MIB),
            storage_eviction: Threshold::Percent(10.0),
            root_volume_bytes: 20 * GIB,
            boot_volumes: 1,
            raid0: false,
        }
    }
}

/// Each interface keeps one address for itself, and two system pods use the host's network.
fn pods_with_addresses(shape: &InstanceShape, reserved_enis: u32) -> i64 {
    match shape.network_interfaces.saturating_sub(reserved_enis.into()) {
        ..=0 => 0,
        usable => usable.saturating_mul(shape.ipv4_addresses_per_interface.max(1) - 1).saturating_add(2),
    }
}

fn reserved_millicores(vcpus: i64) -> i64 {
    let cores_between = |low: i64, high: i64| vcpus.clamp(low, high) - low;
    60 * cores_between(0, 1) + 10 * cores_between(1, 2) + 5 * cores_between(2, 4) + 5 * cores_between(4, 1 << 20) / 2
}

impl Sizing {
    pub(crate) fn capacity(&self, shape: &InstanceShape, overheads: Overheads) -> Resources {
        // Graviton sets 64 MiB aside for its contiguous memory allocator.
        let mib = shape.memory_mib.saturating_sub(if shape.architecture == "arm64" { 64 } else { 0 });
        let mib = mib.saturating_sub((mib as f64 * overheads.vm_memory).ceil() as i64).max(0);
        let pods = self.max_pods.unwrap_or_else(|| pods_with_addresses(shape, overheads.reserved_enis));
        let by_cores = self.pods_per_core.filter(|pods| *pods > 0).map(|pods| pods.saturating_mul(shape.vcpus));
        let local_gb = shape.instance_store_gb.filter(|_| self.raid0 && shape.instance_store_is_nvme);
        let gpus = |maker: &str| {
            let made = shape.gpus.iter().filter(|gpu| gpu.manufacturer.eq_ignore_ascii_case(maker));
            made.map(|gpu| gpu.count).fold(0, i64::saturating_add)
        };
        let neuron = shape.neuron_devices.iter();
        Resources::from_iter([
            (keys::CPU, shape.vcpus.saturating_mul(1000)),
            (keys::MEMORY, mib.saturating_mul(MIB)),
            (keys::PODS, pods.min(by_cores.unwrap_or(pods))),
            (keys::EPHEMERAL_STORAGE, local_gb.map_or(self.root_volume_bytes, |gb| gb.saturating_mul(1_000_000_000))),
            ("nvidia.com/gpu", gpus("nvidia")),
            ("amd.com/gpu", gpus("amd")),
            ("habana.ai/gaudi", gpus("habana")),
            ("aws.amazon.com/neuron", neuron.clone().map(|device| device.count).fold(0, i64::saturating_add)),
            (
                "aws.amazon.com/neuroncore",
                neuron.map(|device| device.count.saturating_mul(device.cores)).fold(0, i64::saturating_add),
            ),
        ])
    }

    pub(crate) fn allocatable(&self, shape: &InstanceShape, capacity: &Resources) -> Resources {
        // nodeadm reserves memory for the pods that the network could hold, whatever the limit on pods is.
        let memory_mib = pods_with_addresses(shape, 0).saturating_mul(11).saturating_add(255);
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
    use crate::fixtures::{OVERHEADS, settings, shape};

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
    fn the_root_volume_outranks_the_default_device() {
        let disks = json!([
            {"deviceName": "/dev/xvda", "ebs": {"volumeSize": "50Gi"}},
            {"deviceName": "/dev/xvdb", "ebs": {"volumeSize": "100Gi"}, "rootVolume": true},
        ]);
        assert_eq!(figures("m5.large", json!({"blockDeviceMappings": disks})).4, 89 * GIB);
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
    fn devices_are_resources() {
        let devices = |name| {
            let capacity = Sizing::default().capacity(&shape(name), OVERHEADS);
            capacity.extended().map(|(name, count)| format!("{name}={count}")).collect::<Vec<_>>()
        };
        assert_eq!(devices("g5.12xlarge"), ["nvidia.com/gpu=4"]);
        assert_eq!(devices("inf2.xlarge"), ["aws.amazon.com/neuron=1", "aws.amazon.com/neuroncore=2"]);
    }
}
