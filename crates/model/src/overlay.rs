//! NodeOverlays: the user's word on what instance types cost, and on the extra resources that their nodes have.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::{
    Catalog, Conditions, InstanceType, Labels, Meta, OfferingSet, Price, Requirements, Resources, Symbol, keys,
};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overlay {
    pub meta: Meta,
    /// On the labels of an offering, and on those of its pool.
    pub requirements: Requirements,
    pub price: Option<PriceChange>,
    /// In the units of [`Resources`]. Zero takes a resource away.
    pub capacity: BTreeMap<Symbol, i64>,
    pub weight: i32,
    /// Why the overlay is not applied, naming the field.
    pub problem: Option<String>,
    pub conditions: Conditions,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PriceChange {
    To(Price),
    /// In the unit of [`Price`].
    By(i64),
    /// In billionths of the price.
    ByShare(i64),
}

impl PriceChange {
    /// A million dollars an hour. The planner adds prices up and weighs them against each other.
    const DEAREST: i128 = 10i128.pow(15);

    fn applied_to(self, price: Price) -> Price {
        let before = i128::from(price.0);
        let after = match self {
            Self::To(price) => price.0.into(),
            Self::By(amount) => before + i128::from(amount),
            Self::ByShare(share) => before + before * i128::from(share) / 1_000_000_000,
        };
        Price(after.clamp(0, Self::DEAREST) as u64)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OverlayVerdict {
    Valid,
    RuntimeValidation(String),
    Conflict(String),
}

impl OverlayVerdict {
    /// The reason and the message of a `ValidationSucceeded` that is false.
    pub fn fault(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Valid => None,
            Self::RuntimeValidation(message) => Some(("RuntimeValidation", message)),
            Self::Conflict(message) => Some(("Conflict", message)),
        }
    }
}

/// A cluster's overlays, judged against each other.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overlays {
    /// Those that are valid. An earlier one outranks a later.
    in_force: Vec<Arc<Overlay>>,
    verdicts: BTreeMap<Symbol, OverlayVerdict>,
}

/// A catalogue as one pool sees it.
#[derive(Clone, Debug)]
pub struct Overlaid {
    /// Its offerings are in the order of their new prices, so a set over the plain catalogue means nothing here.
    pub catalog: Arc<Catalog>,
    repriced: OfferingSet,
    resized: OfferingSet,
}

impl Overlays {
    /// `pools` has the labels of each pool, with the plain catalogue of its class. Overlays conflict only there.
    pub fn new(overlays: impl IntoIterator<Item = Arc<Overlay>>, pools: &[(&Labels, &Catalog)]) -> Self {
        let mut ranked: Vec<_> = overlays.into_iter().collect();
        ranked.sort_by_key(|overlay| Reverse((overlay.weight, overlay.meta.name.clone())));
        let (mut judged, mut reaches) = (Self::default(), Vec::<Vec<OfferingSet>>::new());
        for overlay in ranked {
            let reach: Vec<_> = pools.iter().map(|(labels, catalog)| overlay.reach(labels, catalog)).collect();
            let conflict_in = |(pool, (_, catalog)): (usize, &(&Labels, &Catalog))| {
                let earlier = judged.in_force.iter().zip(&reaches).map(|(other, reach)| (&**other, &reach[pool]));
                overlay.conflict(&reach[pool], earlier.filter(|(other, _)| other.weight == overlay.weight), catalog)
            };
            let verdict = match &overlay.problem {
                Some(problem) => OverlayVerdict::RuntimeValidation(problem.clone()),
                None => {
                    let conflict = pools.iter().enumerate().find_map(conflict_in);
                    conflict.map_or(OverlayVerdict::Valid, OverlayVerdict::Conflict)
                }
            };
            if verdict == OverlayVerdict::Valid {
                judged.in_force.push(overlay.clone());
                reaches.push(reach);
            }
            judged.verdicts.insert(overlay.meta.name.clone(), verdict);
        }
        judged
    }

    pub fn verdict(&self, name: &str) -> Option<&OverlayVerdict> {
        self.verdicts.get(name)
    }

    pub fn has_verdicts_of(&self, other: &Self) -> bool {
        self.verdicts == other.verdicts
    }

    /// For the pool with these labels, or for a claim that has no pool. It is the same catalogue if no overlay applies.
    pub fn apply(&self, labels: &Labels, catalog: &Arc<Catalog>) -> Overlaid {
        let changed = |catalog: &Catalog, changes: fn(&Overlay) -> bool| {
            let changing = self.in_force.iter().filter(|overlay| changes(overlay));
            changing.fold(OfferingSet::new(), |all, overlay| &all | &overlay.reach(labels, catalog))
        };
        let sets_price = |overlay: &Overlay| overlay.price.is_some();
        let sets_capacity = |overlay: &Overlay| !overlay.capacity.is_empty();
        if changed(catalog, sets_price).is_clear() && changed(catalog, sets_capacity).is_clear() {
            return Overlaid { catalog: catalog.clone(), repriced: OfferingSet::new(), resized: OfferingSet::new() };
        }

        let (mut types, mut offerings) = (catalog.types().to_vec(), catalog.offerings().to_vec());
        // The highest ranking has the last word.
        for overlay in self.in_force.iter().rev() {
            let reach = overlay.reach(labels, catalog);
            if let Some(change) = overlay.price {
                reach.ones().for_each(|at| offerings[at].price = change.applied_to(catalog.offerings()[at].price));
            }
            for kind in types_of(catalog, &reach) {
                overlay.capacity.iter().for_each(|(name, amount)| types[kind].capacity.set(name, *amount));
            }
        }
        types.iter_mut().zip(catalog.types()).for_each(|(kind, plain)| follow_capacity(kind, plain));
        let overlaid = catalog.restocked(types, offerings);
        let resized = types_of(&overlaid, &changed(&overlaid, sets_capacity));
        Overlaid {
            repriced: changed(&overlaid, sets_price),
            resized: overlaid.select(|offering| resized.contains(&offering.instance_type)),
            catalog: Arc::new(overlaid),
        }
    }
}

impl Overlay {
    /// The offerings that it selects in a pool. A custom label that the pool only requires does not count.
    fn reach(&self, labels: &Labels, catalog: &Catalog) -> OfferingSet {
        let suits_pool = self.requirements.iter().all(|(key, wanted)| match labels.get(key) {
            None if Catalog::decides(key) => true,
            value => wanted.allows(value),
        });
        if suits_pool { catalog.matching(&self.requirements) } else { OfferingSet::new() }
    }

    /// With the overlays of its own weight that are in force, each with its reach.
    fn conflict<'a>(
        &self,
        reach: &OfferingSet,
        peers: impl DoubleEndedIterator<Item = (&'a Self, &'a OfferingSet)>,
        catalog: &Catalog,
    ) -> Option<String> {
        // As in Karpenter, a type's resources are compared only with those of the last overlay that gave it any.
        let mut uncompared = types_of(catalog, reach);
        for (peer, theirs) in peers.rev() {
            let mut contested = None;
            if self.price.is_some() && peer.price.is_some() {
                contested =
                    reach.intersection(theirs).next().map(|at| ("price", catalog.offerings()[at].instance_type));
            }
            if !peer.capacity.is_empty() {
                let shared = self.capacity.keys().find(|name| peer.capacity.contains_key(*name));
                let theirs = types_of(catalog, theirs);
                contested =
                    contested.or(shared.map(Symbol::as_str).zip(uncompared.intersection(&theirs).next().copied()));
                uncompared = &uncompared - &theirs;
            }
            if let Some((what, kind)) = contested {
                let (peer, kind) = (&peer.meta.name, &catalog.types()[kind].name);
                return Some(format!("NodeOverlay {peer:?} has the same weight, and also sets the {what} of {kind}"));
            }
        }
        None
    }
}

fn types_of(catalog: &Catalog, offerings: &OfferingSet) -> BTreeSet<usize> {
    catalog.members(offerings).map(|offering| offering.instance_type).collect()
}

/// Pods can use all that an overlay adds. Huge pages are carved out of the memory.
fn follow_capacity(kind: &mut InstanceType, plain: &InstanceType) {
    let mut added: Resources = kind.capacity.clone();
    added -= &plain.capacity;
    kind.allocatable += &added;
    for (_, bytes) in added.extended().filter(|(name, _)| name.starts_with("hugepages-")) {
        kind.allocatable.memory = kind.allocatable.memory.saturating_sub(bytes).max(0);
    }
}

impl Overlaid {
    /// Whether an overlay prices any offering that a claim with these requirements may become.
    pub fn changes_price(&self, requirements: &Requirements) -> bool {
        self.touches(&self.repriced, requirements)
    }

    pub fn changes_capacity(&self, requirements: &Requirements) -> bool {
        self.touches(&self.resized, requirements)
    }

    /// For a new claim with these requirements.
    pub fn annotations(&self, requirements: &Requirements) -> Labels {
        let applied = [
            (keys::PRICE_OVERLAY_APPLIED, self.changes_price(requirements)),
            (keys::CAPACITY_OVERLAY_APPLIED, self.changes_capacity(requirements)),
        ];
        applied.into_iter().filter(|(_, is_applied)| *is_applied).map(|(key, _)| (key, "true")).collect()
    }

    fn touches(&self, changed: &OfferingSet, requirements: &Requirements) -> bool {
        !changed.is_clear() && !changed.is_disjoint(&self.catalog.matching(requirements))
    }
}
