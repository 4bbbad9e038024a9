//! The whole controller against the simulator.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod drains;
mod faults;
mod interruptions;
mod late_items;
mod leaders;
mod provisioning;
mod removals;
mod unsuitable_nodes;
mod world;
