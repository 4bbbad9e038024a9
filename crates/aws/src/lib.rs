//! The Cloud port on the AWS SDK, within Karpenter's stock IAM policy.

mod capacity;
mod cloud;
mod error;
mod launch;
mod listing;
mod meter;
mod pricing;
mod records;
mod shapes;
mod template;
mod transport;

pub use cloud::{AwsCloud, MissingRegion};
