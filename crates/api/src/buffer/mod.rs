//! The CapacityBuffer resource. The comments on its types and fields become the descriptions in its CRD.

mod read;
mod spec;

pub use read::read_buffer;
pub use spec::CapacityBuffer;
