//! The NodePool resource. The comments on its types and fields become the descriptions in its CRD.

mod check;
mod hash;
mod read;
mod spec;

pub use read::read_pool;
pub use spec::NodePool;
