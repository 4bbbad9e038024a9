//! Tenon's actors, and the two ports through which they reach Kubernetes and AWS.

mod classes;
mod clock;
mod command_record;
mod config;
mod controller;
mod disruption;
mod feeds;
mod guard;
mod interruption;
mod launcher;
mod lease;
pub mod ledger;
mod lifecycle;
mod mailbox;
mod objects;
mod pools;
pub mod ports;
mod prices;
mod provisioner;
mod recorder;
mod services;
mod shell;
mod watch;

pub use clock::Clock;
pub use config::{ActorName, Config, LeaseConfig, Planning};
pub use controller::{Controller, Readiness};
