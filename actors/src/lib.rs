//! Tenon's actors, and the two ports through which they reach Kubernetes and AWS.

mod clock;
mod config;
mod mailbox;
pub mod ports;
mod shell;

pub use clock::Clock;
pub use config::{ActorName, Config, LeaseConfig, Planning};
