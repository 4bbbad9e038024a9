//! What EC2 nodes are, with no SDK: labels, allocatable, user data, launch requests and the built-in catalogue.

mod attempt;
mod candidates;
pub mod catalogue;
mod disks;
mod drift;
mod family;
#[cfg(test)]
mod fixtures;
mod fleet;
mod hardware;
mod health;
mod images;
mod labels;
mod market;
mod notice;
mod offerings;
mod options;
mod outcome;
mod placement;
mod profile;
mod reservation;
mod selectors;
mod settings;
mod shape;
mod sizing;
mod subnets;
pub mod tags;
mod template;
mod trial;
mod user_data;
pub mod wire;

pub use attempt::{Attempt, AttemptError};
pub use drift::{INSTANCE_TYPE_NOT_FOUND, Standard};
pub use fleet::{LaunchPlan, Supply, Unlaunchable};
pub use health::Ailment;
pub use images::{Ami, ImageParameter, ImageSearch, ImageSelector, Variant, choose_images};
pub use market::{Market, Zones, offering_labels, zones_of};
pub use notice::{Notice, NoticeKind};
pub use offerings::{in_group, with_dedicated, with_reservations};
pub use options::LaunchOptions;
pub use outcome::{Outcome, Shortage, TEMPLATE_NOT_FOUND, failure_reason, outcome, shortages};
pub use placement::demands_dedicated;
pub use profile::ProfileHome;
pub use reservation::{Movement, Tally};
pub use settings::{Identity, Invalid, Settings};
pub use sizing::{Overheads, Sizing};
pub use subnets::AddressHolds;
pub use template::{NamedTemplate, ResolvedClass, TEMPLATE_PREFIX};
pub use trial::Trial;
pub use user_data::ClusterFacts;

/// The first half of a SHA-256, for names that must be the same in every process.
fn digest(bytes: &[u8]) -> u128 {
    use sha2::{Digest, Sha256};
    Sha256::digest(bytes).iter().take(16).fold(0, |sum, byte| sum << 8 | u128::from(*byte))
}
