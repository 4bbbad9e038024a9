//! The custom resources as the API server stores them, and the conversion of API objects to model values.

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
mod parts;
mod pool;
mod problem;
mod prune;
mod requirements;
mod schema;
mod spec_reader;

pub use claim::{NodeClaim, new_claim, read_claim};
pub use ec2::{CLASS_HASH_VERSION, EC2NodeClass, read_class};
pub use meta::read_meta;
pub use node_class::NodeClass;
pub use pool::{NodePool, read_pool};
