//! CapacityBuffers: spare room, described as pods that are never created.

use crate::{Conditions, Limits, Meta, Pod, Symbol};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    pub meta: Meta,
    pub namespace: Symbol,
    /// `None` only with a `problem`.
    pub source: Option<BufferSource>,
    pub replicas: Option<u32>,
    /// Of the replicas of its source.
    pub percentage: Option<u32>,
    /// On what its pods request together.
    pub limits: Limits,
    pub strategy: Symbol,
    /// Why no pods can be made for it, naming the field.
    pub problem: Option<String>,
    pub conditions: Conditions,
    pub reported: BufferReport,
}

/// The object, in the buffer's own namespace, that says what its pods are like.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BufferSource {
    pub kind: SourceKind,
    pub name: Symbol,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceKind {
    PodTemplate,
    Deployment,
    StatefulSet,
    ReplicaSet,
}

/// A buffer's status as stored, but for its conditions.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BufferReport {
    pub replicas: Option<u32>,
    pub pod_template: Option<Symbol>,
    pub pod_template_generation: Option<i64>,
    pub strategy: Option<Symbol>,
}

/// A buffer's source.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Blueprint {
    pub meta: Meta,
    pub namespace: Symbol,
    /// `None` for a PodTemplate.
    pub replicas: Option<u32>,
    /// Pending, with no name and no volume claims.
    pub pod: Pod,
}

impl Buffer {
    /// The larger of `replicas` and `percentage`, as far as the limits allow. With neither, the limits alone decide.
    pub fn count(&self, source: &Blueprint) -> u32 {
        let share = self.percentage.zip(source.replicas);
        let share = share.map(|(percent, replicas)| (u64::from(percent) * u64::from(replicas)).div_ceil(100));
        let wanted = self.replicas.map(u64::from).max(share);
        let held = |(name, limit): (&Symbol, &i64)| limit.max(&0).checked_div(source.pod.needs.requests.get(name));
        let most = self.limits.0.iter().filter_map(held).min().map(i64::unsigned_abs);
        // The status holds the count in 32 bits with a sign.
        wanted.into_iter().chain(most).min().unwrap_or(0).min(i32::MAX as u64) as u32
    }

    /// The same pod each time, so that the room that was promised to it stays its own.
    pub fn pod(&self, source: &Blueprint, index: u32) -> Pod {
        Pod {
            name: format!("capacity-buffer-{}-{index}", self.meta.name).into(),
            uid: format!("{}-{index}", self.meta.uid).into(),
            ..source.pod.clone()
        }
    }
}
