use serde::de::DeserializeOwned;
use tenon_api::NodeClass;
use tenon_model::{ClassRef, Conditions, Meta};

/// A kind of object in the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const POD: Self = Self::v1("", "Pod", "pods");
    pub const NODE: Self = Self::v1("", "Node", "nodes");
    pub const NAMESPACE: Self = Self::v1("", "Namespace", "namespaces");
    pub const SERVICE: Self = Self::v1("", "Service", "services");
    pub const EVENT: Self = Self::v1("", "Event", "events");
    pub const LIMIT_RANGE: Self = Self::v1("", "LimitRange", "limitranges");
    pub const VOLUME: Self = Self::v1("", "PersistentVolume", "persistentvolumes");
    pub const VOLUME_CLAIM: Self = Self::v1("", "PersistentVolumeClaim", "persistentvolumeclaims");
    pub const STORAGE_CLASS: Self = Self::v1("storage.k8s.io", "StorageClass", "storageclasses");
    pub const VOLUME_ATTACHMENT: Self = Self::v1("storage.k8s.io", "VolumeAttachment", "volumeattachments");
    pub const CSI_NODE: Self = Self::v1("storage.k8s.io", "CSINode", "csinodes");
    pub const DISRUPTION_BUDGET: Self = Self::v1("policy", "PodDisruptionBudget", "poddisruptionbudgets");
    pub const DAEMON_SET: Self = Self::v1("apps", "DaemonSet", "daemonsets");
    pub const LEASE: Self = Self::v1("coordination.k8s.io", "Lease", "leases");
    pub const NODE_POOL: Self = Self::v1("karpenter.sh", "NodePool", "nodepools");
    pub const NODE_CLAIM: Self = Self::v1("karpenter.sh", "NodeClaim", "nodeclaims");
    pub const NODE_OVERLAY: Self =
        Self { version: "v1alpha1", ..Self::v1("karpenter.sh", "NodeOverlay", "nodeoverlays") };
    pub const CAPACITY_BUFFER: Self =
        Self { version: "v1beta1", ..Self::v1("autoscaling.x-k8s.io", "CapacityBuffer", "capacitybuffers") };
    pub const POD_TEMPLATE: Self = Self::v1("", "PodTemplate", "podtemplates");
    pub const DEPLOYMENT: Self = Self::v1("apps", "Deployment", "deployments");
    pub const REPLICA_SET: Self = Self::v1("apps", "ReplicaSet", "replicasets");
    pub const STATEFUL_SET: Self = Self::v1("apps", "StatefulSet", "statefulsets");

    pub const fn v1(group: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { group, version: "v1", name, plural }
    }

    pub const fn of_class<C: NodeClass>() -> Self {
        Self { group: C::GROUP, version: C::VERSION, name: C::KIND, plural: C::PLURAL }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() { self.version.to_owned() } else { format!("{}/{}", self.group, self.version) }
    }
}

/// A type of node class that a cloud can launch from. Only a type that carries status conditions can be named.
#[derive(Clone, Copy, Debug)]
pub struct NodeClassKind {
    pub kind: Kind,
    pub(crate) read: fn(&str) -> serde_json::Result<(Meta, Conditions)>,
}

impl NodeClassKind {
    pub fn of<C: NodeClass + DeserializeOwned>() -> Self {
        let read = |json: &str| serde_json::from_str::<C>(json).map(|class| (class.identity(), class.conditions()));
        Self { kind: Kind::of_class::<C>(), read }
    }

    /// The label that names a node's class.
    pub(crate) fn label(&self) -> String {
        format!("{}/{}", self.kind.group, self.kind.name.to_lowercase())
    }

    pub(crate) fn covers(&self, class: &ClassRef) -> bool {
        class.group == self.kind.group && class.kind == self.kind.name
    }
}
