//! Capacity that is kept whether or not pods ask for it: the replicas of static pools, and the headroom of buffers.

mod expected;
mod headroom;
mod succession;

pub use self::headroom::keep_headroom;
pub(crate) use self::succession::replace_static;
