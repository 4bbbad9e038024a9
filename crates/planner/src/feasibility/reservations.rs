//! Capacity reservations, which hold only so many nodes.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Catalog, Offering, OfferingSet, Symbol, keys};

use crate::Snapshot;

/// One reservation in one catalogue.
pub struct Reservation<'a> {
    pub id: &'a Symbol,
    /// How many nodes may yet be planned on it, by all pools together.
    pub stock: i64,
    pub offerings: OfferingSet,
}

/// By id.
pub struct Stock<'a>(BTreeMap<&'a Symbol, i64>);

impl<'a> Stock<'a> {
    /// A claim that is not launched counts against every reservation that it may take.
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (mut stock, mut takers) = (BTreeMap::new(), BTreeSet::new());
        let unlaunched = snapshot.hosts.iter().filter(|host| !host.undecided.is_empty() && !host.leaving);
        let unlaunched: Vec<_> = unlaunched.collect();
        for catalog in snapshot.supplies.iter().map(|supply| &*supply.catalog) {
            for (_, offering, id, left) in reserved(catalog) {
                // Catalogues are refreshed one by one.
                stock.entry(id).and_modify(|known: &mut i64| *known = left.min(*known)).or_insert(left);
                let takes = unlaunched.iter().filter(|host| {
                    let mut decided = host.undecided.iter().filter(|(key, _)| Catalog::decides(key));
                    decided.all(|(key, values)| values.allows(catalog.label(offering, key)))
                });
                takers.extend(takes.map(|host| (id, &host.id)));
            }
        }
        for (id, _) in takers {
            stock.entry(id).and_modify(|left| *left -= 1);
        }
        Self(stock)
    }

    pub fn in_catalog(&self, catalog: &'a Catalog) -> Vec<Reservation<'a>> {
        let mut by_id = BTreeMap::<_, OfferingSet>::new();
        for (index, _, id, _) in reserved(catalog) {
            by_id.entry(id).or_insert_with(|| OfferingSet::with_capacity(catalog.offerings().len())).insert(index);
        }
        let stock = |id| self.0.get(id).copied().unwrap_or(0);
        by_id.into_iter().map(|(id, offerings)| Reservation { id, stock: stock(id), offerings }).collect()
    }
}

/// Each with its index, the id of its reservation, and its stock.
fn reserved(catalog: &Catalog) -> impl Iterator<Item = (usize, &Offering, &Symbol, i64)> {
    catalog.offerings().iter().enumerate().filter_map(|(index, offering)| {
        let stock = offering.stock?;
        Some((index, offering, offering.labels.get(keys::RESERVATION_ID)?, i64::from(stock)))
    })
}
