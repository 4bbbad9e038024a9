use std::collections::BTreeMap;

use super::{
    BlockDevice, BlockDeviceMapping, ConnectionTracking, CpuOptions, EC2NodeClass, EC2NodeClassSpec, Kubelet,
    MetadataOptions, NetworkInterface, PlacementGroupSelector,
};
use crate::duration::nanoseconds;
use crate::hash::{Digest, Record};

pub const CLASS_HASH_VERSION: &str = "v5";

impl EC2NodeClass {
    /// Covers the settings that are fixed once an instance is launched. `ca_bundle` is the cluster's certificate
    /// authority in base64.
    pub fn hash(&self, ca_bundle: &str) -> String {
        (self.spec.digest() ^ self.spec.family().name().digest() ^ ca_bundle.digest()).to_string()
    }
}

impl Digest for EC2NodeClassSpec {
    fn digest(&self) -> u64 {
        Record::new("EC2NodeClassSpec")
            .optional("PlacementGroupSelector", &self.placement_group_selector)
            .optional("AssociatePublicIPAddress", &self.associate_public_ip_address)
            .optional("UserData", &self.user_data)
            .optional("Role", &self.role)
            .optional("InstanceProfile", &self.instance_profile)
            .optional("Tags", &self.tags)
            .optional("Kubelet", &self.kubelet)
            .optional("BlockDeviceMappings", &self.block_device_mappings)
            .optional("InstanceStorePolicy", &self.instance_store_policy)
            .optional("NetworkInterfaces", &self.network_interfaces)
            .optional("DetailedMonitoring", &self.detailed_monitoring)
            .field("MetadataOptions", &self.metadata_options)
            .optional("ConnectionTracking", &self.connection_tracking)
            .optional("Context", &self.context)
            .optional("CPUOptions", &self.cpu_options)
            .digest()
    }
}

impl Digest for PlacementGroupSelector {
    fn digest(&self) -> u64 {
        Record::new("PlacementGroupSelector").optional("Name", &self.name).optional("ID", &self.id).digest()
    }
}

impl Digest for Kubelet {
    fn digest(&self) -> u64 {
        // Karpenter cannot read a class with a malformed period, so there is no hash of one to match.
        let period = |text: &str| Record::duration(nanoseconds(text).unwrap_or_default());
        let grace_periods = self.eviction_soft_grace_period.as_ref().map(|periods| {
            periods.iter().map(|(signal, text)| (signal.clone(), period(text))).collect::<BTreeMap<_, _>>()
        });
        Record::new("KubeletConfiguration")
            .optional("ClusterDNS", &self.cluster_dns)
            .optional("MaxPods", &self.max_pods)
            .optional("PodsPerCore", &self.pods_per_core)
            .optional("SystemReserved", &self.system_reserved)
            .optional("KubeReserved", &self.kube_reserved)
            .optional("EvictionHard", &self.eviction_hard)
            .optional("EvictionSoft", &self.eviction_soft)
            .optional("EvictionSoftGracePeriod", &grace_periods)
            .optional("EvictionMaxPodGracePeriod", &self.eviction_max_pod_grace_period)
            .optional("ImageGCHighThresholdPercent", &self.image_gc_high_threshold_percent)
            .optional("ImageGCLowThresholdPercent", &self.image_gc_low_threshold_percent)
            .optional("CPUCFSQuota", &self.cpu_cfs_quota)
            .digest()
    }
}

impl Digest for BlockDeviceMapping {
    fn digest(&self) -> u64 {
        Record::new("BlockDeviceMapping")
            .optional("DeviceName", &self.device_name)
            .optional("EBS", &self.ebs)
            .unless_zero("RootVolume", &self.root_volume)
            .digest()
    }
}

impl Digest for BlockDevice {
    fn digest(&self) -> u64 {
        Record::new("BlockDevice")
            .optional("DeleteOnTermination", &self.delete_on_termination)
            .optional("Encrypted", &self.encrypted)
            .optional("IOPS", &self.iops)
            .optional("KMSKeyID", &self.kms_key_id)
            .optional("SnapshotID", &self.snapshot_id)
            .optional("Throughput", &self.throughput)
            .optional("VolumeInitializationRate", &self.volume_initialization_rate)
            .optional("VolumeSize", &self.volume_size.as_deref().map(canonical_size))
            .optional("VolumeType", &self.volume_type)
            .digest()
    }
}

/// Kubernetes writes a quantity with the largest suffix that keeps it whole.
fn canonical_size(size: &str) -> String {
    let in_larger_unit = |(unit, step, larger): (&str, u64, &str)| {
        let count: u64 = size.strip_suffix(unit)?.parse().ok()?;
        count.is_multiple_of(step).then(|| format!("{}{larger}", count / step))
    };
    [("Gi", 1024, "Ti"), ("G", 1000, "T")].into_iter().find_map(in_larger_unit).unwrap_or_else(|| size.to_owned())
}

impl Digest for NetworkInterface {
    fn digest(&self) -> u64 {
        Record::new("NetworkInterface")
            .unless_zero("NetworkCardIndex", &self.network_card_index)
            .unless_zero("DeviceIndex", &self.device_index)
            .field("InterfaceType", &self.interface_type)
            .digest()
    }
}

impl Digest for MetadataOptions {
    fn digest(&self) -> u64 {
        Record::new("MetadataOptions")
            .field("HTTPEndpoint", &self.http_endpoint)
            .field("HTTPProtocolIPv6", &self.http_protocol_ipv6)
            .field("HTTPPutResponseHopLimit", &self.http_put_response_hop_limit)
            .field("HTTPTokens", &self.http_tokens)
            .digest()
    }
}

impl Digest for ConnectionTracking {
    fn digest(&self) -> u64 {
        Record::new("ConnectionTracking")
            .optional("TCPEstablishedTimeout", &self.tcp_established_timeout)
            .optional("UDPStreamTimeout", &self.udp_stream_timeout)
            .optional("UDPTimeout", &self.udp_timeout)
            .digest()
    }
}

impl Digest for CpuOptions {
    fn digest(&self) -> u64 {
        Record::new("CPUOptions").optional("NestedVirtualization", &self.nested_virtualization).digest()
    }
}
