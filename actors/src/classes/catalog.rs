//! A class's catalogue, built again only when what it follows from has changed.

use std::sync::Arc;

use tenon_ec2::wire::{PlacementGroup, Reservation};
use tenon_ec2::{Ami, Market, Sizing, Zones, in_group, with_reservations};
use tenon_model::{Catalog, Symbol};

/// All that the spot and on-demand offerings follow from.
#[derive(PartialEq)]
pub(super) struct Recipe {
    pub market: Arc<Market>,
    pub sizing: Sizing,
    pub images: Vec<Ami>,
    pub zones: Zones,
}

/// These change with every launch into a reservation, and are far cheaper to apply.
#[derive(Default, PartialEq)]
pub(super) struct Additions {
    pub reservations: Vec<Reservation>,
    pub group: Option<PlacementGroup>,
}

#[derive(Default)]
pub(super) struct Catalogs {
    plain: Option<(Recipe, Arc<Catalog>)>,
    additions: Additions,
    whole: Option<Arc<Catalog>>,
}

impl Catalogs {
    /// An equal catalogue is the same `Arc` as the last, so that it is not offered again.
    pub fn get(&mut self, recipe: Recipe, additions: Additions) -> Arc<Catalog> {
        let known = self.plain.take().filter(|(used, _)| *used == recipe).map(|(_, plain)| plain);
        let current = self.whole.clone().filter(|_| known.is_some() && self.additions == additions);
        let Recipe { market, sizing, images, zones } = &recipe;
        let plain = known.unwrap_or_else(|| Arc::new(market.catalog(sizing, images, zones)));
        let whole = current.unwrap_or_else(|| {
            let mut built = plain.clone();
            if !additions.reservations.is_empty() {
                let unpriced = |name: &Symbol| market.launchable(name, sizing, images);
                built = Arc::new(with_reservations(&built, &additions.reservations, zones, unpriced));
            }
            if let Some(group) = &additions.group {
                built = Arc::new(in_group(&built, group, market));
            }
            self.whole.take().filter(|old| *old == built).unwrap_or(built)
        });
        *self = Self { plain: Some((recipe, plain)), additions, whole: Some(whole.clone()) };
        whole
    }
}
