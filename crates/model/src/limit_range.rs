//! A namespace's default requests, and what they make of a DaemonSet's pods.

use std::collections::{BTreeMap, BTreeSet};

use crate::{DaemonSet, Resources, Symbol};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LimitRange {
    /// What a container requests of each resource that it neither requests nor limits.
    pub default_requests: Resources,
}

/// A container's requests, or else its limits. Zeros too, as they keep a default out.
pub type StatedRequests = BTreeMap<Symbol, i64>;

/// A DaemonSet, with as much of its containers as defaults bear on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DaemonTemplate {
    pub daemon_set: DaemonSet,
    /// Each set of containers that run at the same time.
    pub stages: Vec<Vec<StatedRequests>>,
    /// The resources that the pod states for all its containers together, which no default changes.
    pub pod_level: BTreeSet<Symbol>,
    pub overhead: Resources,
}

impl DaemonTemplate {
    /// What its pod requests once admission has filled in these [`LimitRange::default_requests`].
    pub fn requests(&self, defaults: &Resources) -> Resources {
        let mut requests = self.daemon_set.needs.requests.clone();
        for stage in &self.stages {
            let mut sum = self.overhead.clone();
            for stated in stage {
                sum += &defaults.iter().chain(stated.iter().map(|(name, amount)| (name.as_str(), *amount))).collect();
            }
            requests.raise_to(&sum.iter().filter(|(name, _)| !self.pod_level.contains(*name)).collect());
        }
        requests
    }
}
