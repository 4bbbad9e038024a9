//! Tenon's actors, and the two ports through which they reach Kubernetes and AWS.

mod classes;
mod clock;
mod collector;
mod command_record;
mod config;
mod controller;
mod decisions;
mod disruption;
mod eviction;
mod feeds;
mod guard;
mod interruption;
mod launcher;
mod lease;
#[doc(hidden)]
pub mod ledger;
#[doc(hidden)]
pub mod lifecycle;
mod mailbox;
pub mod metrics;
mod objects;
mod planning;
mod pools;
pub mod ports;
pub mod preview;
mod prices;
mod provisioner;
mod recorder;
mod repair;
mod scale_down;
mod services;
mod shadow;
mod shell;
mod shifts;
mod upkeep;
mod warm;
mod watch;
mod waves;

pub use clock::Clock;
pub use config::{ActorName, Config, Gates, LeaseConfig, Planning};
pub use controller::{Controller, Readiness};
pub use shadow::Shadow;
