//! Whether an instance still is what its class would launch.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_api::CLASS_HASH_VERSION;
use tenon_model::condition_types::DRIFTED;
use tenon_model::{Claim, Labels, after, keys};

use crate::images::{Ami, image_for};
use crate::wire::Network;
use crate::{Market, ResolvedClass};

pub const INSTANCE_TYPE_NOT_FOUND: &str = "InstanceTypeNotFound";

/// A type can be launched before EC2 lists it.
const LISTING_GRACE: Duration = Duration::from_secs(60 * 60);

/// The part of a resolved class that its instances are held to.
#[derive(Clone, Debug, PartialEq)]
pub struct Standard {
    pub hash: String,
    images: Vec<Ami>,
    is_by_alias: bool,
    security_group_ids: BTreeSet<String>,
    subnet_ids: BTreeSet<String>,
    market: Arc<Market>,
}

/// The annotations that make a claim's hash comparable with `hash`, if it is of another version. A claim that has
/// drifted keeps its old hash, and so stays drifted.
pub fn restamp(claim: &Claim, hash: &str) -> Labels {
    if claim.annotations.get(keys::CLASS_HASH_VERSION).is_some_and(|version| version == CLASS_HASH_VERSION) {
        return Labels::default();
    }
    let hash = claim.conditions.get(DRIFTED).is_none().then_some((keys::CLASS_HASH, hash));
    hash.into_iter().chain([(keys::CLASS_HASH_VERSION, CLASS_HASH_VERSION)]).collect()
}

impl Standard {
    pub fn new(class: &ResolvedClass, market: Arc<Market>) -> Self {
        Self {
            hash: class.hash.clone(),
            images: class.images.clone(),
            is_by_alias: class.settings.images.release.is_some(),
            security_group_ids: class.security_group_ids.iter().cloned().collect(),
            subnet_ids: class.subnets.iter().map(|subnet| subnet.id.clone()).collect(),
            market,
        }
    }

    /// The type and zone of an old claim, if they were missing when EC2 last listed what it sells.
    pub fn unlisted<'a>(&self, claim: &'a Claim, now: Timestamp) -> Option<(&'a str, &'a str)> {
        let (name, zone) = (claim.labels.get(keys::INSTANCE_TYPE)?, claim.labels.get(keys::ZONE)?);
        let is_old = now >= after(claim.meta.created, LISTING_GRACE);
        (is_old && !self.market.lists(name, zone)).then_some((name.as_str(), zone.as_str()))
    }

    /// The first of the reasons that the claim alone can show, judged as if it had been [restamped](restamp).
    pub fn drift_of_claim(&self, claim: &Claim) -> Option<&'static str> {
        let restamped = restamp(claim, &self.hash);
        let hash = restamped.get(keys::CLASS_HASH).or(claim.annotations.get(keys::CLASS_HASH));
        if hash.is_some_and(|hash| hash.as_str() != self.hash) {
            return Some("NodeClassDrift");
        }
        // Without its type's labels, nothing says which of the images is the claim's.
        let booted = claim.image_id.as_ref().filter(|_| claim.labels.contains(keys::ARCH))?;
        // An alias has a build for every type that it has ever launched, so a missing one is a gap in EC2's answer.
        let wanted = image_for(&self.images, &claim.labels);
        wanted.map_or(!self.is_by_alias, |image| image.id != booted.as_str()).then_some("AMIDrift")
    }

    /// What EC2 leaves out is no drift.
    pub fn drift_of_network(&self, network: &Network) -> Option<&'static str> {
        if !network.security_group_ids.is_empty() && network.security_group_ids != self.security_group_ids {
            return Some("SecurityGroupDrift");
        }
        network.subnet_id.as_ref().is_some_and(|id| !self.subnet_ids.contains(id)).then_some("SubnetDrift")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{OVERHEADS, images, shape};
    use crate::labels::{GPU_COUNT, instance_labels};
    use crate::wire::ZoneOffering;

    fn standard() -> Standard {
        let mut market = Market::new("us-east-1", OVERHEADS);
        market.set_shapes(vec![shape("m5.large")]);
        market.set_offerings(vec![ZoneOffering { instance_type: "m5.large".into(), zone: "a".into() }]);
        Standard {
            hash: "42".into(),
            images: images(),
            is_by_alias: false,
            security_group_ids: ["sg-1".into(), "sg-2".into()].into(),
            subnet_ids: ["subnet-a".into()].into(),
            market: Arc::new(market),
        }
    }

    fn launched(hash: &str, version: &str) -> Claim {
        let labels = instance_labels(&shape("m5.large"), "us-east-1").with(keys::ZONE, "a");
        Claim {
            image_id: Some(image_for(&images(), &labels).unwrap().id.as_str().into()),
            annotations: Labels::from_iter([(keys::CLASS_HASH, hash), (keys::CLASS_HASH_VERSION, version)]),
            labels: labels.with(keys::INSTANCE_TYPE, "m5.large"),
            ..Claim::default()
        }
    }

    #[test]
    fn the_hash_comes_before_the_image_and_the_image_is_the_one_for_the_claims_type() {
        let drift = |claim: Claim| standard().drift_of_claim(&claim);
        let (sound, image_id) = (launched("42", "v5"), Some("ami-old".into()));
        assert_eq!(drift(sound.clone()), None);
        assert_eq!(drift(Claim { image_id: image_id.clone(), ..launched("7", "v5") }), Some("NodeClassDrift"));
        assert_eq!(drift(Claim { image_id, ..sound.clone() }), Some("AMIDrift"));
        assert_eq!(drift(Claim { labels: sound.labels.with(GPU_COUNT, "1"), ..sound.clone() }), Some("AMIDrift"));
        assert_eq!(drift(Claim { labels: Labels::default(), annotations: Labels::default(), ..sound }), None);
    }

    #[test]
    fn having_no_image_for_a_type_is_drift_unless_an_alias_lacks_one() {
        let drift = |is_by_alias| {
            Standard { images: Vec::new(), is_by_alias, ..standard() }.drift_of_claim(&launched("42", "v5"))
        };
        assert_eq!([false, true].map(drift), [Some("AMIDrift"), None]);
    }

    #[test]
    fn a_hash_of_another_version_is_replaced_unless_the_claim_has_drifted() {
        let mut claim = launched("7", "v4");
        assert_eq!(
            (restamp(&claim, "42"), standard().drift_of_claim(&claim)),
            (launched("42", "v5").annotations, None)
        );
        claim.conditions.set_true(DRIFTED, 1, Timestamp::UNIX_EPOCH);
        assert_eq!(restamp(&claim, "42"), Labels::from_iter([(keys::CLASS_HASH_VERSION, "v5")]));
        assert_eq!(standard().drift_of_claim(&claim), Some("NodeClassDrift"));
        assert!(restamp(&launched("7", "v5"), "42").is_empty());
    }

    #[test]
    fn the_groups_must_be_exactly_the_classs_and_the_subnet_one_of_its_own() {
        let drift = |groups: &[&str], subnet: Option<&str>| {
            let security_group_ids = groups.iter().map(ToString::to_string).collect();
            standard().drift_of_network(&Network { subnet_id: subnet.map(Into::into), security_group_ids })
        };
        assert_eq!((drift(&["sg-2", "sg-1"], Some("subnet-a")), drift(&[], None)), (None, None));
        assert_eq!(drift(&["sg-1"], Some("subnet-b")), Some("SecurityGroupDrift"));
        assert_eq!(drift(&["sg-1", "sg-2", "sg-3"], Some("subnet-a")), Some("SecurityGroupDrift"));
        assert_eq!(drift(&["sg-1", "sg-2"], Some("subnet-b")), Some("SubnetDrift"));
    }

    #[test]
    fn a_type_or_zone_that_is_not_listed_counts_after_an_hour() {
        let (sound, at) = (launched("42", "v5"), |second| Timestamp::from_second(second).unwrap());
        assert_eq!(standard().unlisted(&sound, at(3600)), None);
        for (key, value) in [(keys::ZONE, "b"), (keys::INSTANCE_TYPE, "m1.small")] {
            let claim = Claim { labels: sound.labels.with(key, value), ..sound.clone() };
            assert!(standard().unlisted(&claim, at(3599)).is_none() && standard().unlisted(&claim, at(3600)).is_some());
        }
    }
}
