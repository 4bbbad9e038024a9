use std::collections::BTreeMap;

use tenon_model::{OfferingSet, Resources, Symbol};

use super::Shelf;

/// What counts against each pool's limits and each reservation's stock, planned nodes included.
#[derive(Clone, Default)]
pub struct Usage<'a> {
    shelves: &'a [Shelf<'a>],
    /// For each pool.
    used: Vec<Resources>,
    /// Pools share it.
    stock: BTreeMap<&'a Symbol, i64>,
}

/// A limit that one more node would pass.
pub struct Excess<'a> {
    pub resource: &'a Symbol,
    pub limit: i64,
    pub used: i64,
}

impl<'a> Usage<'a> {
    pub fn new(shelves: &'a [Shelf<'a>]) -> Self {
        let reservations = shelves.iter().flat_map(|shelf| &shelf.reservations);
        Self {
            shelves,
            used: shelves.iter().map(|shelf| shelf.in_use.clone()).collect(),
            stock: reservations.map(|reservation| (reservation.id, reservation.stock)).collect(),
        }
    }

    /// Counts a node that is planned as this offering, and takes `amount` of its pool's limits.
    pub fn charge(&mut self, pool: usize, offering: usize, amount: &Resources) {
        self.used[pool] += amount;
        self.restock(pool, offering, -1);
    }

    pub fn refund(&mut self, pool: usize, offering: usize, amount: &Resources) {
        self.used[pool] -= amount;
        self.restock(pool, offering, 1);
    }

    /// Leaves out a node that is to go. Its place in a reservation is not free until it has gone.
    pub fn discount(&mut self, pool: usize, footprint: &Resources) {
        self.used[pool] -= footprint;
    }

    fn restock(&mut self, pool: usize, offering: usize, change: i64) {
        if let Some(left) = self.shelves[pool].reservation(offering).and_then(|found| self.stock.get_mut(found.id)) {
            *left += change;
        }
    }

    pub fn affords(&self, pool: usize, amount: &Resources) -> bool {
        self.shelves[pool].pool.limits.exceeded_by(&self.used[pool], amount).is_none()
    }

    /// The offerings that are available, but for those of the reservations that planned nodes have filled.
    pub fn in_stock(&self, pool: usize) -> OfferingSet {
        let mut in_stock = self.shelves[pool].available.clone();
        let reservations = self.shelves[pool].reservations.iter();
        for full in reservations.filter(|reservation| self.stock.get(reservation.id).is_none_or(|left| *left <= 0)) {
            in_stock.difference_with(&full.offerings);
        }
        in_stock
    }

    /// The offerings that are in stock, and of which one more would stay within the limits.
    pub fn launchable(&self, pool: usize) -> OfferingSet {
        let (shelf, in_stock) = (&self.shelves[pool], self.in_stock(pool));
        if self.affords(pool, &shelf.largest_charge) {
            return in_stock;
        }
        let affordable: Vec<bool> = shelf.charges.iter().map(|charge| self.affords(pool, charge)).collect();
        let mut launchable = shelf.nothing();
        if affordable.contains(&true) {
            launchable.extend(in_stock.ones().filter(|at| affordable[shelf.catalog.offerings()[*at].instance_type]));
        }
        launchable
    }

    /// For each pool.
    pub fn all_launchable(&self) -> Vec<OfferingSet> {
        self.pools().map(|pool| self.launchable(pool)).collect()
    }

    pub fn pools(&self) -> std::ops::Range<usize> {
        0..self.shelves.len()
    }

    /// Of each limit, by name.
    pub fn left(&self, pool: usize) -> impl Iterator<Item = (&str, i64)> {
        let limits = self.shelves[pool].pool.limits.0.iter();
        limits.map(move |(name, limit)| (name.as_str(), limit.saturating_sub(self.used[pool].get(name))))
    }

    /// What is left of each reservation, by id.
    pub fn stock(&self) -> impl Iterator<Item = (&Symbol, i64)> {
        self.stock.iter().map(|(id, left)| (*id, *left))
    }

    pub fn excess(&self, pool: usize, amount: &Resources) -> Option<Excess<'a>> {
        let limits = &self.shelves[pool].pool.limits;
        let resource = limits.exceeded_by(&self.used[pool], amount)?;
        Some(Excess { resource, limit: *limits.0.get(resource)?, used: self.used[pool].get(resource) })
    }
}
