//! The NodeClaim resource. The comments on its types and fields become the descriptions in its CRD.

mod create;
mod read;
mod spec;

pub use create::{new_claim, set_min_values};
pub use read::read_claim;
pub use spec::NodeClaim;
