#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod checker;
mod choosing;
mod consolidating;
mod fixtures;
mod hosts;
mod packing;
mod preferring;
mod random;
mod random_moves;
mod topology;
