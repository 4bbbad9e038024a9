//! What Tenon would do with a cluster, and why, with no effect on it.

mod report;

pub use self::report::*;
