#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod checker;
mod choosing;
mod consolidating;
mod fixtures;
mod hosts;
mod random;
mod topology;
