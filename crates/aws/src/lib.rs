//! The Cloud port on the AWS SDK, within Karpenter's stock IAM policy.

mod capacity;
mod cloud;
mod error;
mod launch;
mod listing;
mod meter;
mod no_proxy;
mod pricing;
mod records;
mod shapes;
mod template;
mod transport;
mod trust;

pub use cloud::{AwsCloud, SetupError};
