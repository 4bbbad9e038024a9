use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::schema::{each_value, keys_among, rule, unsigned_quantity};

const SIGNALS: &[&str] = &[
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
    "pid.available",
];

/// Settings for the kubelet. Several also change how much of a node is planned as free for pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = kubelet_rules)]
pub struct Kubelet {
    /// The addresses of the DNS servers that pods use.
    #[serde(rename = "clusterDNS")]
    pub cluster_dns: Option<Vec<String>>,
    /// The most pods on a node, in place of the number that its network interfaces allow.
    #[schemars(range(min = 0))]
    pub max_pods: Option<i32>,
    /// The most pods for each vCPU. Zero is no limit.
    #[schemars(range(min = 0))]
    pub pods_per_core: Option<i32>,
    /// Resources kept back for the operating system.
    #[schemars(transform = reservation)]
    pub system_reserved: Option<BTreeMap<String, String>>,
    /// Resources kept back for the kubelet and the container runtime.
    #[schemars(transform = reservation)]
    pub kube_reserved: Option<BTreeMap<String, String>>,
    /// For each signal, the quantity or percentage below which pods are evicted at once.
    #[schemars(transform = thresholds)]
    pub eviction_hard: Option<BTreeMap<String, String>>,
    /// For each signal, the quantity or percentage below which pods are evicted after a grace period.
    #[schemars(transform = thresholds)]
    pub eviction_soft: Option<BTreeMap<String, String>>,
    /// For each signal of evictionSoft, how long it may stay below its threshold.
    #[schemars(transform = keys_among(SIGNALS))]
    pub eviction_soft_grace_period: Option<BTreeMap<String, String>>,
    /// The most seconds that a pod gets to stop in a soft eviction.
    pub eviction_max_pod_grace_period: Option<i32>,
    /// The disk usage at which unused images start to be removed.
    #[serde(rename = "imageGCHighThresholdPercent")]
    #[schemars(range(min = 0, max = 100))]
    pub image_gc_high_threshold_percent: Option<i32>,
    /// The disk usage at which their removal stops.
    #[serde(rename = "imageGCLowThresholdPercent")]
    #[schemars(range(min = 0, max = 100))]
    pub image_gc_low_threshold_percent: Option<i32>,
    /// Whether containers are throttled at their CPU limits.
    #[serde(rename = "cpuCFSQuota")]
    pub cpu_cfs_quota: Option<bool>,
}

fn kubelet_rules(schema: &mut Schema) {
    rule(
        "!has(self.imageGCHighThresholdPercent) || !has(self.imageGCLowThresholdPercent) \
         || self.imageGCLowThresholdPercent < self.imageGCHighThresholdPercent",
        "imageGCLowThresholdPercent must be below imageGCHighThresholdPercent",
    )(schema);
    for (one, other) in [("evictionSoft", "evictionSoftGracePeriod"), ("evictionSoftGracePeriod", "evictionSoft")] {
        rule(
            format!("!has(self.{one}) || self.{one}.all(signal, has(self.{other}) && signal in self.{other})"),
            format!("every signal in {one} must also be in {other}"),
        )(schema);
    }
}

fn reservation(schema: &mut Schema) {
    keys_among(&["cpu", "memory", "ephemeral-storage", "pid"])(schema);
    each_value("pattern", format!(r"^\+?{}$", unsigned_quantity()))(schema);
}

fn thresholds(schema: &mut Schema) {
    keys_among(SIGNALS)(schema);
    let percentage = r"([0-9]{1,2}(\.[0-9]{1,2})?|100(\.00?)?)%";
    each_value("pattern", format!("^({percentage}|[+-]?{})?$", unsigned_quantity()))(schema);
}
