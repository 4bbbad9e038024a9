//! What each pool has to say about one pod, as a value and in words. Amounts are in the units of [`Resources`].

use std::fmt;

use serde::{Serialize, Serializer};
use tenon_model::{CapacityType, Price, Resources, Shortfall, Symbol, Taint, keys};

/// Its text is the reason in a `FailedScheduling` event.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Diagnosis {
    /// Why no pool is asked at all.
    pub refusal: Option<String>,
    /// Heaviest first.
    pub pools: Vec<PoolVerdict>,
}

/// It has either an obstacle or a quote.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PoolVerdict {
    pub pool: Symbol,
    pub weight: i32,
    #[serde(serialize_with = "with_message")]
    pub obstacle: Option<Obstacle>,
    /// The node that the pool would launch for the pod alone.
    pub cheapest: Option<Quote>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quote {
    pub instance_type: Symbol,
    pub zone: Symbol,
    pub capacity_type: CapacityType,
    pub price: Price,
}

/// What rules a pool out, in the order in which that is asked.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Obstacle {
    Static,
    Taint {
        taint: Taint,
    },
    NoInstanceType,
    /// One for each of the pod's alternative terms.
    Labels {
        misses: Vec<LabelMiss>,
    },
    DaemonSet {
        daemon_set: String,
    },
    DaemonOverhead,
    Size {
        resource: Symbol,
        wanted: i64,
        /// What `instance_type` has free beside its daemon pods.
        free: i64,
        instance_type: Symbol,
        /// Some type has enough of this resource, but not of another.
        is_shape: bool,
    },
    Topology {
        key: Symbol,
        rule: TopologyRule,
    },
    Capacity {
        is_within_topology: bool,
    },
    ReservationsFull,
    Limit {
        resource: Symbol,
        limit: i64,
        in_use: i64,
        /// By the smallest node that would do.
        added: i64,
    },
    MinValues(Shortfall),
    /// It must share a node with certain pods.
    Companions,
    /// The topology rules of other pending pods.
    OtherPods,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum LabelMiss {
    /// `offered` is `None` if the pool's nodes lack the label.
    Mismatch {
        key: Symbol,
        wanted: String,
        offered: Option<String>,
    },
    /// The pod's own requirements leave no value.
    Contradiction {
        key: Symbol,
    },
    CustomLabels,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum TopologyRule {
    Spread { max_skew: u32, min_domains: u32 },
    Affinity,
    AntiAffinity,
    OthersAntiAffinity,
}

fn with_message<S: Serializer>(obstacle: &Option<Obstacle>, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Worded<'a> {
        #[serde(flatten)]
        obstacle: &'a Obstacle,
        message: String,
    }
    obstacle.as_ref().map(|obstacle| Worded { obstacle, message: obstacle.to_string() }).serialize(serializer)
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pools = self.pools.iter().map(PoolVerdict::to_string);
        f.write_str(&self.refusal.iter().cloned().chain(pools).collect::<Vec<_>>().join("; "))
    }
}

impl fmt::Display for PoolVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NodePool {:?}: ", self.pool)?;
        self.obstacle.iter().try_for_each(|obstacle| obstacle.fmt(f))?;
        self.cheapest.iter().try_for_each(|Quote { instance_type, zone, capacity_type, price }| {
            write!(f, "it can launch {instance_type} ({}, {zone}) for {price}", capacity_type.as_str())
        })
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Static => write!(f, "it is static, so it launches no node for a pod"),
            Self::Taint { taint } => write!(f, "the pod does not tolerate its taint {taint}"),
            Self::NoInstanceType => write!(f, "its requirements match no instance type that its node class can launch"),
            Self::Labels { misses } => {
                f.write_str(&misses.iter().map(LabelMiss::to_string).collect::<Vec<_>>().join(", or else "))
            }
            Self::DaemonSet { daemon_set } => write!(
                f,
                "its nodes run DaemonSet {daemon_set}, which a host port or anti-affinity keeps apart from the pod"
            ),
            Self::DaemonOverhead => write!(f, "its instance types are too small for their DaemonSet pods"),
            Self::Size { resource, wanted, free, instance_type, is_shape } => {
                let (wanted, has) = (need_in_words(resource, *wanted), figure(resource, *free, f64::floor));
                match resource.starts_with(keys::VOLUME_SLOTS_PREFIX) {
                    _ if *is_shape => write!(
                        f,
                        "the pod needs {wanted} with its other requests; the nearest allowed type has {has} \
                         ({instance_type}, after DaemonSet pods)"
                    ),
                    true => write!(f, "the pod needs {wanted}, and the highest volume limit of its nodes is {has}"),
                    false if *free <= 0 => write!(f, "the pod needs {wanted}; no allowed type has any free"),
                    false => write!(
                        f,
                        "the pod needs {wanted}; the largest allowed type has {has} ({instance_type}, after DaemonSet \
                         pods)"
                    ),
                }
            }
            Self::Topology { key, rule } => write!(f, "it has no {key} {rule}"),
            Self::Capacity { is_within_topology } => {
                let within = if *is_within_topology { " in the domains that its topology rules allow" } else { "" };
                write!(f, "EC2 is out of capacity for every offering that would do{within}")
            }
            Self::ReservationsFull => {
                write!(f, "only capacity reservations would do, and they are full or unavailable")
            }
            Self::Limit { resource, limit, in_use, added } => {
                let [limit, used, added] = [limit, in_use, added].map(|n| Resources::format_amount(resource, *n));
                write!(
                    f,
                    "its limit of {resource}={limit} is reached ({used} in use or planned, and a node would add {added})"
                )
            }
            Self::MinValues(shortfall) => write!(f, "its {shortfall}"),
            Self::Companions => {
                write!(f, "its pod affinity needs it on a node with certain pods, and no such node can take it")
            }
            Self::OtherPods => write!(f, "its topology rules cannot be met together with those of other pending pods"),
        }
    }
}

fn counts_bytes(resource: &str) -> bool {
    [keys::MEMORY, keys::EPHEMERAL_STORAGE].contains(&resource) || resource.starts_with("hugepages-")
}

/// What is needed is rounded up and what is free down, so that a near miss never reads as a fit.
fn figure(resource: &str, amount: i64, round: fn(f64) -> f64) -> String {
    match resource {
        keys::CPU => (amount as f64 / 1000.0).to_string(),
        _ if counts_bytes(resource) => format!("{} GiB", round(amount as f64 * 100.0 / f64::from(1 << 30)) / 100.0),
        _ => amount.to_string(),
    }
}

fn need_in_words(resource: &str, amount: i64) -> String {
    let figure = figure(resource, amount, f64::ceil);
    match resource.strip_prefix(keys::VOLUME_SLOTS_PREFIX) {
        Some(driver) => format!("{figure} volumes of {driver}"),
        None if resource == keys::CPU => format!("{figure} CPU{}", if amount == 1000 { "" } else { "s" }),
        None if resource == keys::PODS => "a place among a node's pods".to_owned(),
        None if counts_bytes(resource) => format!("{figure} of {resource}"),
        None => format!("{figure} {resource}"),
    }
}

impl fmt::Display for LabelMiss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mismatch { key, wanted, offered: Some(offered) } => {
                write!(f, "the pod needs {key} {wanted}, and the pool offers {offered}")
            }
            Self::Mismatch { key, wanted, offered: None } => {
                write!(f, "the pod needs {key} {wanted}, and the pool's nodes do not have that label")
            }
            Self::Contradiction { key } => {
                write!(f, "the pod's node selectors and volumes match no node, whatever its {key}")
            }
            Self::CustomLabels => write!(f, "its custom labels cannot have values that suit both the pool and the pod"),
        }
    }
}

/// As what a domain would have to be like.
impl fmt::Display for TopologyRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Spread { max_skew, min_domains } => {
                let domains = if *min_domains > 1 { format!(", minDomains {min_domains}") } else { String::new() };
                write!(f, "that the pod's topology spread (maxSkew {max_skew}{domains}) allows")
            }
            Self::Affinity => write!(f, "with the pods that the pod's affinity needs"),
            Self::AntiAffinity => write!(f, "without the pods that the pod's anti-affinity avoids"),
            Self::OthersAntiAffinity => write!(f, "without a pod whose anti-affinity keeps this one away"),
        }
    }
}
