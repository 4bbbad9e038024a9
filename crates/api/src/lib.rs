//! The custom resources as the API server stores them, and the conversion of API objects to model values.

mod buffer;
pub mod builtin;
mod claim;
pub mod crds;
mod duration;
pub mod ec2;
mod hash;
pub mod manifests;
mod meta;
mod names;
mod node_class;
mod overlay;
mod parts;
mod pool;
mod problem;
mod prune;
mod requirements;
mod schema;
mod spec_reader;

pub use buffer::{CapacityBuffer, read_buffer};
pub use claim::{NodeClaim, new_claim, read_claim, set_min_values};
pub use ec2::{CLASS_HASH_VERSION, EC2NodeClass, read_class};
pub use meta::read_meta;
pub use node_class::NodeClass;
pub use overlay::{NodeOverlay, read_overlay};
pub use pool::{NodePool, read_pool};
