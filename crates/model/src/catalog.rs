use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Labels, Requirements, Resources, Symbol, keys};

/// Billionths of a dollar an hour, so that sums and comparisons are exact. Serialises as dollars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Price(pub u64);

impl Price {
    pub fn from_usd_per_hour(usd: f64) -> Self {
        Self((usd * 1e9).round() as u64)
    }

    pub fn usd_per_hour(self) -> f64 {
        self.0 as f64 / 1e9
    }
}

impl std::iter::Sum for Price {
    fn sum<I: Iterator<Item = Self>>(prices: I) -> Self {
        Self(prices.fold(0, |sum, price| sum.saturating_add(price.0)))
    }
}

impl fmt::Display for Price {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.4}/h", self.usd_per_hour())
    }
}

impl Serialize for Price {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.usd_per_hour())
    }
}

/// In the order that a launch prefers them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CapacityType {
    Reserved,
    Spot,
    OnDemand,
}

impl CapacityType {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Reserved => "reserved",
            Self::Spot => "spot",
            Self::OnDemand => "on-demand",
        }
    }
}

/// An instance type as one node class would launch it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InstanceType {
    pub name: Symbol,
    /// The [`keys::OFFERING_LABELS`] that are the same in every zone and capacity type.
    pub labels: Labels,
    pub capacity: Resources,
    pub allocatable: Resources,
    /// Bare metal or accelerated, so used only when nothing else will do.
    pub exotic: bool,
}

/// One instance type in one zone, bought one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offering {
    /// An index into [`Catalog::types`].
    pub instance_type: usize,
    pub zone: Symbol,
    pub capacity_type: CapacityType,
    pub price: Price,
    /// The zone, its id and the capacity type, and any reservation, placement group and partition. These outrank the
    /// type's own, as dedicated tenancy does.
    pub labels: Labels,
    /// How many more instances its reservation has room for. Offerings with one [`keys::RESERVATION_ID`] share that
    /// room, in every catalogue. `None` is no limit.
    pub stock: Option<u32>,
}

/// Indexes into [`Catalog::offerings`]. Its first member is its cheapest.
pub type OfferingSet = fixedbitset::FixedBitSet;

/// Everything that one node class can launch.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Catalog {
    types: Vec<InstanceType>,
    /// This and the indexes are shared with the catalogues that differ only in the sizes of their types.
    offerings: Arc<[Offering]>,
    by_name: Arc<BTreeMap<Symbol, usize>>,
    /// For each type, the indexes of its offerings.
    of_type: Arc<[Vec<usize>]>,
    /// The labels that some offering has itself.
    varying: BTreeSet<Symbol>,
    zones: BTreeSet<Symbol>,
    /// The ids of the images that its types boot.
    images: BTreeSet<Symbol>,
}

impl Catalog {
    /// Offerings of a type that is not in `types` are dropped.
    pub fn new(types: Vec<InstanceType>, mut offerings: Vec<Offering>) -> Self {
        offerings.retain(|offering| offering.instance_type < types.len());
        offerings
            .sort_by_cached_key(|o| (o.price, types[o.instance_type].name.clone(), o.zone.clone(), o.capacity_type));
        let by_name = Arc::new(types.iter().enumerate().map(|(index, kind)| (kind.name.clone(), index)).collect());
        let mut of_type = vec![Vec::new(); types.len()];
        offerings.iter().enumerate().for_each(|(index, offering)| of_type[offering.instance_type].push(index));
        // Thousands of offerings have a handful of label sets.
        let label_sets: HashSet<_> = offerings.iter().map(|one| &one.labels).collect();
        let varying = label_sets.into_iter().flat_map(Labels::iter).map(|(key, _)| key.clone()).collect();
        let zones = offerings.iter().map(|one| &one.zone).collect::<HashSet<_>>().into_iter().cloned().collect();
        let (offerings, of_type) = (offerings.into(), of_type.into());
        Self { types, offerings, by_name, of_type, varying, zones, images: BTreeSet::new() }
    }

    pub fn booting(self, images: impl IntoIterator<Item = Symbol>) -> Self {
        Self { images: images.into_iter().collect(), ..self }
    }

    /// One that names no image may boot any.
    pub fn boots(&self, image: &str) -> bool {
        self.images.is_empty() || self.images.contains(image)
    }

    /// Other goods of the same class.
    pub fn restocked(&self, types: Vec<InstanceType>, offerings: Vec<Offering>) -> Self {
        Self::new(types, offerings).booting(self.images.iter().cloned())
    }

    /// `types` are its own, in their order, with other resources. Far cheaper than a new catalogue.
    pub fn resized(&self, types: Vec<InstanceType>) -> Self {
        debug_assert!(types.iter().map(|kind| &kind.name).eq(self.types.iter().map(|kind| &kind.name)));
        Self {
            types,
            offerings: self.offerings.clone(),
            by_name: self.by_name.clone(),
            of_type: self.of_type.clone(),
            varying: self.varying.clone(),
            zones: self.zones.clone(),
            images: self.images.clone(),
        }
    }

    /// Whether the choice of offering settles this label. One that it settles and does not have is absent.
    pub fn decides(key: &str) -> bool {
        keys::OFFERING_LABELS.contains(&key)
    }

    pub fn types(&self) -> &[InstanceType] {
        &self.types
    }

    /// Cheapest first.
    pub fn offerings(&self) -> &[Offering] {
        &self.offerings
    }

    /// Those that have an offering.
    pub fn zones(&self) -> &BTreeSet<Symbol> {
        &self.zones
    }

    pub fn type_named(&self, name: &str) -> Option<&InstanceType> {
        self.by_name.get(name).map(|index| &self.types[*index])
    }

    /// Of several that differ in reservation, partition or tenancy alone, any: they cost the same.
    pub fn offering(&self, instance_type: &str, zone: &str, capacity_type: &str) -> Option<&Offering> {
        let mut of_type = self.of_type[*self.by_name.get(instance_type)?].iter().map(|index| &self.offerings[*index]);
        of_type.find(|offering| offering.zone == zone && offering.capacity_type.as_str() == capacity_type)
    }

    pub fn type_of(&self, offering: &Offering) -> &InstanceType {
        &self.types[offering.instance_type]
    }

    pub fn label<'a>(&'a self, offering: &'a Offering, key: &str) -> Option<&'a Symbol> {
        offering.labels.get(key).or_else(|| self.type_of(offering).labels.get(key))
    }

    pub fn members<'a>(&'a self, set: &'a OfferingSet) -> impl Iterator<Item = &'a Offering> {
        set.ones().filter_map(|index| self.offerings.get(index))
    }

    pub fn select(&self, mut keep: impl FnMut(&Offering) -> bool) -> OfferingSet {
        let mut set = OfferingSet::with_capacity(self.offerings.len());
        set.extend(self.offerings.iter().enumerate().filter(|(_, offering)| keep(offering)).map(|(index, _)| index));
        set
    }

    /// The offerings that meet every requirement on a label that the catalogue [decides](Self::decides).
    pub fn matching(&self, requirements: &Requirements) -> OfferingSet {
        let (of_offering, of_type): (Vec<_>, Vec<_>) =
            requirements.iter().filter(|(key, _)| Self::decides(key)).partition(|(key, _)| self.varying.contains(*key));
        let suits = |kind: &InstanceType| of_type.iter().all(|(key, values)| values.allows(kind.labels.get(key)));
        let types: Vec<bool> = self.types.iter().map(suits).collect();
        self.select(|offering| {
            types[offering.instance_type]
                && of_offering.iter().all(|(key, values)| values.allows(self.label(offering, key)))
        })
    }

    /// For each resource, the most capacity that any of these offerings has.
    pub fn largest_capacity(&self, set: &OfferingSet) -> Resources {
        let mut largest = Resources::default();
        for offering in self.members(set) {
            largest.raise_to(&self.type_of(offering).capacity);
        }
        largest
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Operator, ValueSet};

    #[test]
    fn an_offering_is_matched_by_its_own_labels_and_then_by_its_types() {
        let kind = InstanceType { labels: [(keys::TENANCY, "default")].into_iter().collect(), ..Default::default() };
        let own = [(keys::ZONE, "a"), (keys::TENANCY, "dedicated"), (keys::RESERVATION_ID, "cr-1")];
        let offerings = own.iter().zip(1..).map(|(label, price)| Offering {
            instance_type: 0,
            zone: "a".into(),
            capacity_type: CapacityType::OnDemand,
            price: Price(price),
            labels: [*label].into_iter().collect(),
            stock: None,
        });
        let catalog = Catalog::new(vec![kind], offerings.collect());
        let matching = |key, operator, values: &[&str]| {
            let wanted = ValueSet::new(operator, values.iter().copied()).unwrap();
            catalog.matching(&[(key, wanted)].into_iter().collect()).ones().collect::<Vec<_>>()
        };
        assert_eq!(matching(keys::TENANCY, Operator::In, &["default"]), [0, 2]);
        assert_eq!(matching(keys::TENANCY, Operator::In, &["dedicated"]), [1]);
        assert_eq!(matching(keys::RESERVATION_ID, Operator::Exists, &[]), [2]);
        assert_eq!(matching(keys::RESERVATION_ID, Operator::NotIn, &["cr-1"]), [0, 1]);
        assert_eq!(matching(keys::PARTITION, Operator::Exists, &[]), [0; 0]);
    }
}
