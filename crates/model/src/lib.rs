//! Compact values for everything that Tenon decides on. Nothing here knows the API server's or AWS's formats.

mod budget;
mod buffer;
mod catalog;
mod claim;
mod condition;
pub mod keys;
mod labels;
mod late_items;
mod limit_range;
mod measured;
mod meta;
mod min_values;
mod namespace;
mod node;
mod overlay;
mod pod;
mod pod_budget;
mod pool;
mod quantity;
mod requirement;
mod resources;
mod symbol;
mod taint;
mod volume;

pub use budget::{Allowance, Budget, DisruptionReason, Window};
pub use buffer::{Blueprint, Buffer, BufferReport, BufferSource, SourceKind};
pub use catalog::{CapacityType, Catalog, InstanceType, Offering, OfferingSet, Price};
pub use claim::Claim;
pub use condition::{Condition, Conditions, Truth, condition_types};
pub use labels::Labels;
pub use late_items::{LateItems, PatternError, Patterns};
pub use limit_range::{DaemonTemplate, LimitRange, StatedRequests};
pub use measured::MeasuredMemory;
pub use meta::{Meta, OwnerReference, Uid, Version, after, whole_seconds};
pub use min_values::{MinValues, Shortfall};
pub use namespace::Namespace;
pub use node::Node;
pub use overlay::{Overlaid, Overlay, OverlayVerdict, Overlays, PriceChange};
pub use pod::{
    AffinityTerm, DaemonSet, EvictionCost, HostPort, Needs, Owner, Pod, PodPhase, PodProfile, Preference, Protection,
    SharedNeeds, SpreadRule, Unsupported,
};
pub use pod_budget::{Pin, PodBudget};
pub use pool::{ClassRef, ConsolidationPolicy, Limits, Pool};
pub use quantity::{Quantity, QuantityError};
pub use requirement::{Operator, RequirementError, Requirements, ValueSet};
pub use resources::Resources;
pub use symbol::Symbol;
pub use taint::{Effect, Taint, Toleration};
pub use volume::{StorageClass, Volume, VolumeAttachment, VolumeClaim, VolumeLimits, VolumeSlot};
