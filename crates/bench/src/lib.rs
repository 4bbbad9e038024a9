//! Workloads and fleets on the full built-in catalogue, and a lower bound on what they cost.

mod bound;
pub mod fleet;
pub mod supply;
pub mod workloads;

pub use bound::lower_bound;
