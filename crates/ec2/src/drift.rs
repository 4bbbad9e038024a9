//! Whether an instance still is what its class would launch.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::condition_types::{DRIFTED, LAUNCHED};
use tenon_model::{CapacityType, Claim, Labels, Symbol, after, keys};

use crate::images::{Ami, image_for};
use crate::wire::{Instance, InstanceState, Network};
use crate::{Market, ResolvedClass};

pub const INSTANCE_TYPE_NOT_FOUND: &str = "InstanceTypeNotFound";

/// A type can be launched before EC2 lists it.
const LISTING_GRACE: Duration = Duration::from_secs(60 * 60);
/// A relabelling is for good, so the first listings of an instance are not trusted to be complete.
const RELABELLING_GRACE: Duration = Duration::from_secs(60);

/// The part of a resolved class that its instances are held to.
#[derive(Clone, Debug, PartialEq)]
pub struct Standard {
    pub hash: String,
    pub hash_version: &'static str,
    images: Vec<Ami>,
    is_by_alias: bool,
    security_group_ids: BTreeSet<String>,
    subnet_ids: BTreeSet<String>,
    reservation_ids: Option<BTreeSet<String>>,
    placement_group: Option<Symbol>,
    market: Arc<Market>,
}

/// Karpenter launches with an empty label, and fills it in once EC2 says which partition it chose.
fn lacks_partition(claim: &Claim) -> bool {
    claim.labels.get(keys::PARTITION).is_some_and(|number| number.is_empty())
}

impl Standard {
    pub fn new(class: &ResolvedClass, market: Arc<Market>) -> Self {
        Self {
            hash: class.hash.clone(),
            hash_version: class.hash_version,
            images: class.images.clone(),
            is_by_alias: class.settings.images.release.is_some(),
            security_group_ids: class.security_group_ids.iter().cloned().collect(),
            subnet_ids: class.subnets.iter().map(|subnet| subnet.id.clone()).collect(),
            reservation_ids: class.reservation_ids.clone(),
            placement_group: class.placement_group.as_ref().map(|group| group.id.as_str().into()),
            market,
        }
    }

    /// The annotations that make a claim's hash comparable with the class's, if it is of another version. A claim that
    /// has drifted keeps its old hash, and so stays drifted.
    pub fn restamp(&self, claim: &Claim) -> Labels {
        if claim.annotations.get(keys::CLASS_HASH_VERSION).is_some_and(|version| version == self.hash_version) {
            return Labels::default();
        }
        let hash = claim.conditions.get(DRIFTED).is_none().then_some((keys::CLASS_HASH, self.hash.as_str()));
        hash.into_iter().chain([(keys::CLASS_HASH_VERSION, self.hash_version)]).collect()
    }

    /// Whether the claim's labels may have to change, so that its instance must be read afresh in every round.
    pub fn watches_labels(&self, claim: &Claim) -> bool {
        self.is_reserved(claim) || lacks_partition(claim)
    }

    fn is_reserved(&self, claim: &Claim) -> bool {
        let is_reserved = |how: &Symbol| how == CapacityType::Reserved.as_str();
        self.reservation_ids.is_some() && claim.labels.get(keys::CAPACITY_TYPE).is_some_and(is_reserved)
    }

    /// The labels that the claim must now get. An instance outlives its reservation, and then runs on demand.
    pub fn relabel(&self, claim: &Claim, instance: &Instance, now: Timestamp) -> Labels {
        let launched = claim.conditions.true_since(LAUNCHED).unwrap_or(claim.meta.created);
        let has_lapsed = self.is_reserved(claim)
            && (instance.capacity_type, instance.state) == (CapacityType::OnDemand, InstanceState::Alive)
            && now >= after(launched, RELABELLING_GRACE);
        let capacity_type = has_lapsed.then(|| (keys::CAPACITY_TYPE, CapacityType::OnDemand.as_str().to_owned()));
        let partition = instance.partition.filter(|_| lacks_partition(claim));
        capacity_type.into_iter().chain(partition.map(|number| (keys::PARTITION, number.to_string()))).collect()
    }

    /// The type and zone of an old claim, if either was missing when EC2 last listed what it sells.
    pub fn unlisted<'a>(&self, claim: &'a Claim, now: Timestamp) -> Option<(&'a str, &'a str)> {
        let (name, zone) = (claim.labels.get(keys::INSTANCE_TYPE)?, claim.labels.get(keys::ZONE)?);
        let is_old = now >= after(claim.meta.created, LISTING_GRACE);
        (is_old && !self.market.lists(name, zone)).then_some((name.as_str(), zone.as_str()))
    }

    /// The first of the reasons that the claim alone can show, judged as if it had been [restamped](Self::restamp).
    pub fn drift_of_claim(&self, claim: &Claim) -> Option<&'static str> {
        let restamped = self.restamp(claim);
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

    /// The first of the remaining reasons.
    pub fn drift_of_instance(&self, claim: &Claim, instance: &Instance) -> Option<&'static str> {
        let reservation = instance.reservation_id.as_ref().zip(self.reservation_ids.as_ref());
        let is_unselected = reservation.is_some_and(|(id, selected)| !selected.contains(id));
        let is_misplaced = claim.labels.get(keys::PLACEMENT_GROUP) != self.placement_group.as_ref();
        (self.drift_of_network(&instance.network))
            .or(is_unselected.then_some("CapacityReservationDrift"))
            .or(is_misplaced.then_some("PlacementGroupDrift"))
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
        market.set_shapes(vec![shape("m5.large"), shape("c5.large")]);
        let sold = |name: &str, zone: &str| ZoneOffering { instance_type: name.into(), zone: zone.into() };
        market.set_offerings(vec![sold("m5.large", "a"), sold("c5.large", "c")]);
        Standard {
            hash: "42".into(),
            hash_version: "v5",
            reservation_ids: None,
            placement_group: None,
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
            (standard().restamp(&claim), standard().drift_of_claim(&claim)),
            (launched("42", "v5").annotations, None)
        );
        claim.conditions.set_true(DRIFTED, 1, Timestamp::UNIX_EPOCH);
        assert_eq!(standard().restamp(&claim), Labels::from_iter([(keys::CLASS_HASH_VERSION, "v5")]));
        assert_eq!(standard().drift_of_claim(&claim), Some("NodeClassDrift"));
        assert!(standard().restamp(&launched("7", "v5")).is_empty());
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
    fn a_type_that_leaves_one_zone_is_still_listed() {
        let sound = launched("42", "v5");
        let claim = Claim { labels: sound.labels.with(keys::ZONE, "c"), ..sound };
        assert_eq!(standard().unlisted(&claim, Timestamp::from_second(3600).unwrap()), None);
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
