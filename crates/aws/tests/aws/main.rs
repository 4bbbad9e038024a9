//! The AWS cloud against canned replies from a server on loopback.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod capacity;
mod environment;
mod failures;
mod iam;
mod instance_types;
mod launch_options;
mod launches;
mod listings;
mod prices;
mod queue;
mod scenario;
mod server;
mod status_checks;
mod trust;
