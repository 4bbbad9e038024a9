//! Reads Kubernetes' own objects into model values.
//!
//! Each reader parses only the fields that Tenon uses. A pod that could not be read would leave its node looking
//! empty, so a value that a later Kubernetes adds is given its most cautious meaning rather than refused.

mod blueprint;
mod json;
mod limit_range;
mod needs;
mod node;
mod pod;
mod pod_budget;
mod requests;
mod selector;
mod storage;
#[cfg(test)]
mod tests;

pub use blueprint::{pod_template, scalable};
pub use limit_range::{daemon_template, limit_range};
pub use node::{namespace, node};
pub use pod::{daemon_set, pod};
pub use pod_budget::pod_budget;
pub use storage::{csi_node, storage_class, volume, volume_attachment, volume_claim};
