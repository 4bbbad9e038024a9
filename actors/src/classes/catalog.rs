//! A class's catalogue, built again only when what it follows from has changed, and once for all classes that are alike.

use std::sync::{Arc, Weak};

use tenon_ec2::wire::{PlacementGroup, Reservation};
use tenon_ec2::{Ami, Market, Sizing, Zones, in_group, with_reservations};
use tenon_model::{Catalog, Symbol};

/// All that the spot and on-demand offerings follow from. The market is last, as it is by far the longest to compare.
#[derive(PartialEq)]
pub(super) struct Recipe {
    pub sizing: Sizing,
    pub images: Vec<Ami>,
    pub zones: Zones,
    pub market: Arc<Market>,
}

/// These change with every launch into a reservation, and are far cheaper to apply.
#[derive(Default, PartialEq)]
pub(super) struct Additions {
    pub reservations: Vec<Reservation>,
    pub group: Option<PlacementGroup>,
}

struct Plain {
    recipe: Recipe,
    catalog: Arc<Catalog>,
}

/// The plain catalogues that some class is using.
#[derive(Default)]
pub(super) struct Shelf(Vec<Weak<Plain>>);

impl Shelf {
    fn get(&mut self, recipe: Recipe) -> Arc<Plain> {
        self.0.retain(|plain| plain.strong_count() > 0);
        self.0.iter().filter_map(Weak::upgrade).find(|plain| plain.recipe == recipe).unwrap_or_else(|| {
            let catalog = Arc::new(recipe.market.catalog(&recipe.sizing, &recipe.images, &recipe.zones));
            let plain = Arc::new(Plain { recipe, catalog });
            self.0.push(Arc::downgrade(&plain));
            plain
        })
    }
}

#[derive(Default)]
pub(super) struct Catalogs {
    plain: Option<Arc<Plain>>,
    additions: Additions,
    whole: Option<Arc<Catalog>>,
}

impl Catalogs {
    /// An equal catalogue is the same `Arc` as the last, so that it is not offered again.
    pub fn get(&mut self, recipe: Recipe, additions: Additions, shelf: &mut Shelf) -> Arc<Catalog> {
        let known = self.plain.take().filter(|plain| plain.recipe == recipe);
        let current = self.whole.clone().filter(|_| known.is_some() && self.additions == additions);
        let plain = known.unwrap_or_else(|| shelf.get(recipe));
        let whole = current.unwrap_or_else(|| {
            let (Recipe { market, sizing, images, zones }, mut built) = (&plain.recipe, plain.catalog.clone());
            if !additions.reservations.is_empty() {
                let unpriced = |name: &Symbol| market.launchable(name, sizing, images);
                built = Arc::new(with_reservations(&built, &additions.reservations, zones, unpriced));
            }
            if let Some(group) = &additions.group {
                built = Arc::new(in_group(&built, group, market));
            }
            self.whole.take().filter(|old| *old == built).unwrap_or(built)
        });
        *self = Self { plain: Some(plain), additions, whole: Some(whole.clone()) };
        whole
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::classes::tests::market;

    #[test]
    fn classes_that_are_alike_share_a_catalogue_for_as_long_as_one_uses_it() {
        let (market, mut shelf) = (market(), Shelf::default());
        let mut get = |class: &mut Catalogs, zone: &str| {
            let zones = [(zone.into(), None)].into();
            let recipe = Recipe { sizing: Sizing::default(), images: Vec::new(), zones, market: market.clone() };
            Arc::downgrade(&class.get(recipe, Additions::default(), &mut shelf))
        };
        let [mut first, mut second, mut third] = [(); 3].map(|()| Catalogs::default());
        let shared = get(&mut first, "us-east-1a");
        assert!(shared.ptr_eq(&get(&mut second, "us-east-1a")) && !shared.ptr_eq(&get(&mut third, "us-east-1b")));
        drop((first, second));
        assert_eq!(shared.strong_count(), 0);
    }
}
