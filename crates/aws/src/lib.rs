//! The Cloud port on the AWS SDK, within Karpenter's stock IAM policy.

mod cloud;
mod error;
mod launch;
mod listing;
mod pricing;
mod records;
mod shapes;
mod transport;

pub use cloud::{AwsCloud, MissingRegion};
