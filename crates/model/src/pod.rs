use std::collections::BTreeSet;
use std::net::IpAddr;
use std::time::Duration;

use internment::ArcIntern;
use jiff::Timestamp;
use serde::Serialize;

use crate::{Effect, Labels, Requirements, Resources, Symbol, Taint, Toleration, Uid, Version, after};

/// Pods with equal needs share one value, which compares and hashes by address.
pub type SharedNeeds = ArcIntern<Needs>;

/// What a pod demands of a node and of its neighbours. Node label keys have their stable names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Needs {
    pub namespace: Symbol,
    /// What kube-scheduler counts, the pod's own slot included.
    pub requests: Resources,
    /// `nodeSelector` and required node affinity together. Any one term will do; with none, any node does.
    pub node_terms: Vec<Requirements>,
    /// The terms of the pod's volumes, in the same form. Unlike `node_terms`, they do not narrow a spread.
    pub volume_terms: Vec<Requirements>,
    pub tolerations: Vec<Toleration>,
    pub host_ports: Vec<HostPort>,
    /// Only `DoNotSchedule` constraints.
    pub spread: Vec<SpreadRule>,
    /// Only required terms.
    pub affinity: Vec<AffinityTerm>,
    pub anti_affinity: Vec<AffinityTerm>,
    /// In the order in which they are given up.
    pub preferences: Vec<Preference>,
    pub unsupported: Option<Unsupported>,
}

/// A wish that kube-scheduler scores nodes by, in the form of the rule that would guarantee it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Preference {
    Affinity(AffinityTerm),
    AntiAffinity(AffinityTerm),
    Node(Requirements),
    Spread(SpreadRule),
}

impl Needs {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.tolerates(taint))
    }

    /// The first taint that keeps the pod off a node.
    pub fn repelled_by<'a>(&self, taints: &'a [Taint]) -> Option<&'a Taint> {
        taints.iter().find(|taint| taint.effect != Effect::PreferNoSchedule && !self.tolerates(taint))
    }
}

/// A need that no new node can be planned for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, thiserror::Error)]
pub enum Unsupported {
    #[error("it has spec.resourceClaims, and dynamic resource allocation is not simulated")]
    ResourceClaims,
    #[error("its node affinity has matchFields, which only an existing node can meet")]
    MatchFields,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct HostPort {
    /// `None` is every address.
    pub address: Option<IpAddr>,
    pub port: u16,
    pub protocol: Symbol,
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && self.address.zip(other.address).is_none_or(|(ours, theirs)| ours == theirs)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SpreadRule {
    pub topology_key: Symbol,
    pub max_skew: u32,
    pub min_domains: u32,
    /// With `matchLabelKeys` folded in. `None` selects no pod.
    pub selector: Option<Requirements>,
    pub honours_node_affinity: bool,
    pub honours_taints: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AffinityTerm {
    pub topology_key: Symbol,
    /// `None` selects no pod.
    pub selector: Option<Requirements>,
    /// Holds the pod's own namespace when the term names none and has no namespace selector.
    pub namespaces: BTreeSet<Symbol>,
    pub namespace_selector: Option<Requirements>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    /// Any other controller, or none.
    #[default]
    Workload,
    StatefulSet,
    DaemonSet(Symbol),
    /// A static pod.
    Node,
}

/// What the pod's do-not-disrupt annotation asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protection {
    #[default]
    None,
    Until(Timestamp),
    Always,
}

/// How much an eviction is to be avoided: 1 for an ordinary pod, and never beyond ±10.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EvictionCost(i32);

impl EvictionCost {
    const ONE: i32 = 1 << 27;

    /// From the pod's `controller.kubernetes.io/pod-deletion-cost` and its priority.
    pub fn new(deletion_cost: i32, priority: i32) -> Self {
        let cost = i64::from(Self::ONE) + i64::from(deletion_cost) + 4 * i64::from(priority);
        let limit = 10 * i64::from(Self::ONE);
        Self(cost.clamp(-limit, limit) as i32)
    }

    pub fn value(self) -> f64 {
        f64::from(self.0) / f64::from(Self::ONE)
    }
}

impl Default for EvictionCost {
    fn default() -> Self {
        Self(Self::ONE)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodPhase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

impl PodPhase {
    pub const ALL: [Self; 5] = [Self::Pending, Self::Running, Self::Succeeded, Self::Failed, Self::Unknown];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "Pending",
            Self::Running => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::Unknown => "Unknown",
        }
    }
}

/// What only metrics and events need of a pod. The replicas of a workload share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodProfile {
    /// Of its first owner, in the form `/apis/apps/v1/namespaces/default/replicasets/web`.
    pub owner_path: String,
    pub limits: Resources,
    /// Its do-not-disrupt annotation is neither `true` nor a positive duration.
    pub has_invalid_protection: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub name: Box<str>,
    pub uid: Uid,
    pub version: Version,
    pub labels: Labels,
    pub needs: SharedNeeds,
    pub owner: Owner,
    pub node: Option<Symbol>,
    /// `status.nominatedNodeName`: where kube-scheduler means to put it.
    pub heading_to: Option<Symbol>,
    /// Tenon wrote `heading_to`, so it says nothing about whether there is room.
    pub is_hinted: bool,
    /// kube-scheduler has tried, and found no node.
    pub unschedulable: bool,
    /// Succeeded or failed.
    pub finished: bool,
    /// `deletionTimestamp`: the end of its grace period.
    pub deleted_at: Option<Timestamp>,
    pub grace_seconds: u32,
    pub ready: bool,
    pub protection: Protection,
    pub eviction_cost: EvictionCost,
    /// Of a `system-*-critical` priority class, so drained last.
    pub critical: bool,
    /// The names of its PersistentVolumeClaims, ephemeral ones included.
    pub volume_claims: Box<[Symbol]>,
    pub phase: PodPhase,
    /// In Unix time, which takes a quarter of a `Timestamp`'s room.
    pub created_second: u32,
    pub profile: ArcIntern<PodProfile>,
}

impl Pod {
    /// A kubelet that has not confirmed a deletion this long after the grace period never will.
    const STUCK_AFTER: Duration = Duration::from_secs(60);

    pub fn created(&self) -> Timestamp {
        after(Timestamp::UNIX_EPOCH, Duration::from_secs(self.created_second.into()))
    }

    /// `namespace/name`.
    pub fn path(&self) -> String {
        format!("{}/{}", self.needs.namespace, self.name)
    }

    /// Whether it would have to run elsewhere if its node went, as daemon and static pods would not.
    pub fn is_workload(&self) -> bool {
        matches!(self.owner, Owner::Workload | Owner::StatefulSet)
    }

    /// Whether it waits for a node that the cluster does not have.
    pub fn awaits_capacity(&self) -> bool {
        self.unschedulable
            && self.is_workload()
            && self.node.is_none()
            && (self.heading_to.is_none() || self.is_hinted)
            && self.deleted_at.is_none()
            && !self.finished
    }

    /// When a terminating pod stops being waited for.
    pub fn given_up_at(&self) -> Option<Timestamp> {
        self.deleted_at.map(|deadline| after(deadline, Self::STUCK_AFTER))
    }

    /// Whether its containers may be running, or about to.
    pub fn is_live(&self, now: Timestamp) -> bool {
        !self.finished && self.given_up_at().is_none_or(|limit| now < limit)
    }

    pub fn is_protected(&self, now: Timestamp) -> bool {
        self.is_live(now)
            && match self.protection {
                Protection::None => false,
                Protection::Until(end) => now < end,
                Protection::Always => true,
            }
    }

    /// Whether it must be evicted, and will then want another node.
    pub fn must_move(&self) -> bool {
        self.is_workload() && !self.finished && self.deleted_at.is_none()
    }

    /// Whether its node is not empty because of it. A pod that costs nothing to evict keeps no node.
    pub fn occupies_node(&self, now: Timestamp) -> bool {
        self.is_protected(now) || (self.is_workload() && self.is_live(now) && self.eviction_cost.value() > 0.0)
    }
}

/// The pod that a DaemonSet would run, with the tolerations that its controller adds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DaemonSet {
    pub name: Symbol,
    pub labels: Labels,
    pub needs: SharedNeeds,
}
