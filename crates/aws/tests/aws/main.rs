//! The AWS cloud against canned replies from a server on loopback.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod environment;
mod failures;
mod iam;
mod instance_types;
mod launches;
mod listings;
mod prices;
mod queue;
mod scenario;
mod server;
mod status_checks;
