//! The chart, the binary and the planner on real Helm and a real control plane, which `scripts/control-plane` fetches.
//!
//! Run them with `cargo test --workspace --test e2e -- --ignored`.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod chart;
mod control_plane;
mod read_only;
mod release;
mod report;
mod scheduler;
mod sources;
mod tools;
mod up_and_down;
