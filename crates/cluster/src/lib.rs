//! The Cluster port on kube. Objects stay JSON, and no request is ever repeated.

mod aside;
mod batches;
mod client;
mod connection;
mod error;
mod rate_limit;
mod selection;
mod watch;

pub use client::KubeCluster;
pub use connection::ConnectError;
pub use rate_limit::RateLimit;
pub use selection::Selection;
