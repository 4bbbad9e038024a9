//! The names of labels, annotations, taints, finalizers and resources. Those outside `tenon/` are a contract with
//! Kubernetes or with manifests written for Karpenter.

pub const NODE_POOL: &str = "karpenter.sh/nodepool";
pub const NODE_CLAIM: &str = "karpenter.sh/nodeclaim";
pub const NODE_CLASS: &str = "karpenter.k8s.aws/ec2nodeclass";
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
pub const REGISTERED: &str = "karpenter.sh/registered";
pub const INITIALIZED: &str = "karpenter.sh/initialized";
pub const DO_NOT_SYNC_TAINTS: &str = "karpenter.sh/do-not-sync-taints";
pub const ARCH: &str = "kubernetes.io/arch";
pub const OS: &str = "kubernetes.io/os";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
pub const WINDOWS_BUILD: &str = "node.kubernetes.io/windows-build";
pub const EXCLUDE_FROM_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const ZONE_ID: &str = "topology.k8s.aws/zone-id";
pub const TENANCY: &str = "karpenter.k8s.aws/instance-tenancy";
pub const RESERVATION_ID: &str = "karpenter.k8s.aws/capacity-reservation-id";
pub const RESERVATION_TYPE: &str = "karpenter.k8s.aws/capacity-reservation-type";
pub const RESERVATION_INTERRUPTIBLE: &str = "karpenter.k8s.aws/capacity-reservation-interruptible";
pub const PLACEMENT_GROUP: &str = "karpenter.k8s.aws/placement-group-id";
pub const PARTITION: &str = "karpenter.k8s.aws/placement-group-partition";

pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
pub const TERMINATION_DEADLINE: &str = "karpenter.sh/nodeclaim-termination-timestamp";
pub const MIN_VALUES_RELAXED: &str = "karpenter.sh/nodeclaim-min-values-relaxed";
pub const PRICE_OVERLAY_APPLIED: &str = "karpenter.sh/price-overlay-applied";
pub const CAPACITY_OVERLAY_APPLIED: &str = "karpenter.sh/capacity-overlay-applied";
pub const POOL_HASH: &str = "karpenter.sh/nodepool-hash";
pub const POOL_HASH_VERSION: &str = "karpenter.sh/nodepool-hash-version";
pub const CLASS_HASH: &str = "karpenter.k8s.aws/ec2nodeclass-hash";
pub const CLASS_HASH_VERSION: &str = "karpenter.k8s.aws/ec2nodeclass-hash-version";
pub const INSTANCE_PROFILE_NAME: &str = "karpenter.k8s.aws/instance-profile-name";
pub const TAGGED: &str = "karpenter.k8s.aws/tagged";
pub const CLUSTER_NAME_TAGGED: &str = "compatibility.karpenter.k8s.aws/cluster-name-tagged";

/// Tenon tells its own hints on pods by this name in `managedFields`, also those of earlier releases.
pub const FIELD_MANAGER: &str = "tenon";
/// Annotations under this prefix are Tenon's own, and are never copied from a claim to its Node.
pub const OWN_PREFIX: &str = "tenon/";
/// On a NodeClaim: the launch request that EC2 may have received.
pub const LAUNCH_RECORD: &str = "tenon/launch";
/// On a NodeClaim: the reason of the command that it was launched for.
pub const REPLACES: &str = "tenon/replaces";
/// On a NodeClaim: the pods that it was made for.
pub const ORIGIN: &str = "tenon/origin";
/// On a Node: the voluntary disruption that holds it.
pub const COMMAND_RECORD: &str = "tenon/command";
/// On a Node: the last command that was aborted before its record was seen there.
pub const ABORTED_COMMAND: &str = "tenon/aborted";
/// On the Namespace kube-system: no voluntary disruption begins.
pub const PAUSE: &str = "tenon/pause-disruption";

pub const UNREGISTERED_TAINT: &str = "karpenter.sh/unregistered";
pub const DISRUPTED_TAINT: &str = "karpenter.sh/disrupted";

pub const TERMINATION_FINALIZER: &str = "karpenter.sh/termination";
pub const CLASS_FINALIZER: &str = "karpenter.k8s.aws/termination";

pub const CPU: &str = "cpu";
pub const MEMORY: &str = "memory";
pub const PODS: &str = "pods";
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
/// Not a resource of a node, but a pool's limits and status count nodes as one.
pub const NODES: &str = "nodes";
/// Followed by a CSI driver's name: how many of its volumes can be attached. Plans count it, and nothing stores it.
pub const VOLUME_SLOTS_PREFIX: &str = "attachable-volumes-";
pub const EBS_SLOTS: &str = "attachable-volumes-ebs.csi.aws.com";

/// Labels that the choice of instance type, zone and capacity type settles.
pub const OFFERING_LABELS: &[&str] = &[
    CAPACITY_TYPE,
    ARCH,
    OS,
    INSTANCE_TYPE,
    WINDOWS_BUILD,
    ZONE,
    REGION,
    ZONE_ID,
    RESERVATION_ID,
    RESERVATION_INTERRUPTIBLE,
    RESERVATION_TYPE,
    "karpenter.k8s.aws/instance-accelerator-count",
    "karpenter.k8s.aws/instance-accelerator-manufacturer",
    "karpenter.k8s.aws/instance-accelerator-name",
    "karpenter.k8s.aws/instance-capability-flex",
    "karpenter.k8s.aws/instance-category",
    "karpenter.k8s.aws/instance-cpu",
    "karpenter.k8s.aws/instance-cpu-manufacturer",
    "karpenter.k8s.aws/instance-cpu-sustained-clock-speed-mhz",
    "karpenter.k8s.aws/instance-ebs-bandwidth",
    "karpenter.k8s.aws/instance-encryption-in-transit-supported",
    "karpenter.k8s.aws/instance-family",
    "karpenter.k8s.aws/instance-generation",
    "karpenter.k8s.aws/instance-gpu-count",
    "karpenter.k8s.aws/instance-gpu-manufacturer",
    "karpenter.k8s.aws/instance-gpu-memory",
    "karpenter.k8s.aws/instance-gpu-name",
    "karpenter.k8s.aws/instance-hypervisor",
    "karpenter.k8s.aws/instance-local-nvme",
    "karpenter.k8s.aws/instance-memory",
    "karpenter.k8s.aws/instance-network-bandwidth",
    "karpenter.k8s.aws/instance-size",
    TENANCY,
    PLACEMENT_GROUP,
    PARTITION,
];

/// The stable name of a node label that has an older or vendor's spelling.
pub fn stable_name(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/arch" => ARCH,
        "beta.kubernetes.io/os" => OS,
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        "failure-domain.beta.kubernetes.io/zone" | "topology.ebs.csi.aws.com/zone" => ZONE,
        "failure-domain.beta.kubernetes.io/region" => REGION,
        _ => key,
    }
}
