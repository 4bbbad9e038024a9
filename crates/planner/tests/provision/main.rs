#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod checker;
mod choosing;
mod consolidating;
mod explaining;
mod fixtures;
mod hosts;
mod min_values;
mod packing;
mod preferring;
mod random;
mod random_moves;
mod random_supply;
mod reserving;
mod spot_to_spot;
mod static_pools;
mod topology;
