use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use tenon_model::{Catalog, Labels, LateItems, OfferingSet, Pool, Requirements, Resources, Symbol, ValueSet, keys};

use super::reservations::{Reservation, Stock};
use crate::Supply;

/// The offerings that have each value of one label, and those that lack it.
pub type ByValue = BTreeMap<Option<Symbol>, OfferingSet>;

/// One pool's offerings, indexed by label.
pub struct Shelf<'a> {
    pub pool: &'a Pool,
    pub catalog: &'a Catalog,
    pub in_use: &'a Resources,
    /// The pool's requirements, and its labels where they too narrow the choice.
    pub requirements: Requirements,
    /// What `requirements` allow.
    pub permitted: OfferingSet,
    /// Permitted, and neither out of capacity nor of a reservation that is full.
    pub available: OfferingSet,
    /// Used only when nothing else will do. A reservation is paid for anyway, so it never is.
    pub exotic: OfferingSet,
    pub reservations: Vec<Reservation<'a>>,
    /// The offerings of all the reservations.
    pub reserved: OfferingSet,
    /// What a node of each instance type counts against the limits.
    pub charges: Vec<Resources>,
    pub largest_charge: Resources,
    late: &'a LateItems,
    by_label: RefCell<HashMap<Symbol, Rc<ByValue>>>,
}

impl<'a> Shelf<'a> {
    /// Bounds the work for a pool that has several custom topology labels, each with many values.
    const MOST_LABELLINGS: usize = 256;

    pub fn new(supply: &'a Supply, late: &'a LateItems, stock: &Stock<'a>) -> Self {
        let (pool, catalog) = (&*supply.pool, &*supply.catalog);
        let narrowing = pool.labels.filtered(|key| Catalog::decides(key) || pool.requirements.get(key).is_some());
        let requirements = pool.requirements.intersection(&Requirements::exactly(&narrowing));
        let permitted = catalog.matching(&requirements);
        let mut available = permitted.clone();
        available.intersect_with(&supply.available);
        let reservations = stock.in_catalog(catalog);
        let mut reserved = OfferingSet::with_capacity(catalog.offerings().len());
        for reservation in &reservations {
            reserved.union_with(&reservation.offerings);
            if reservation.stock <= 0 {
                available.difference_with(&reservation.offerings);
            }
        }
        let mut exotic = catalog.select(|offering| catalog.type_of(offering).exotic);
        exotic.difference_with(&reserved);
        let mut charges: Vec<Resources> = catalog.types().iter().map(|kind| kind.capacity.clone()).collect();
        let mut largest_charge = Resources::default();
        for charge in &mut charges {
            charge.set(keys::NODES, 1);
            largest_charge.raise_to(charge);
        }
        Self {
            pool,
            catalog,
            in_use: &supply.in_use,
            requirements,
            permitted,
            available,
            exotic,
            reservations,
            reserved,
            charges,
            largest_charge,
            late,
            by_label: RefCell::default(),
        }
    }

    pub fn nothing(&self) -> OfferingSet {
        OfferingSet::with_capacity(self.catalog.offerings().len())
    }

    pub fn charge(&self, offering: usize) -> &Resources {
        &self.charges[self.catalog.offerings()[offering].instance_type]
    }

    pub fn reservation(&self, offering: usize) -> Option<&Reservation<'a>> {
        self.reservations.iter().find(|reservation| reservation.offerings.contains(offering))
    }

    pub fn has_free_reservation(&self) -> bool {
        self.pool.replicas.is_none() && !self.reserved.is_disjoint(&self.available)
    }

    pub fn label(&self, offering: usize, key: &str) -> Option<&'a Symbol> {
        self.catalog.label(&self.catalog.offerings()[offering], key)
    }

    /// Of the permitted offerings, for a label that the catalogue decides.
    pub fn by_value(&self, key: &Symbol) -> Rc<ByValue> {
        let index = || {
            let mut sets = BTreeMap::new();
            for offering in self.permitted.ones() {
                sets.entry(self.label(offering, key)).or_insert_with(|| self.nothing()).insert(offering);
            }
            Rc::new(sets.into_iter().map(|(value, set)| (value.cloned(), set)).collect())
        };
        self.by_label.borrow_mut().entry(key.clone()).or_insert_with(index).clone()
    }

    /// Narrows `set` to the offerings that have the same value of a label as this one.
    pub fn keep_alike(&self, set: &mut OfferingSet, key: &Symbol, offering: usize) {
        if let Some(alike) = self.by_value(key).get(&self.label(offering, key).cloned()) {
            set.intersect_with(alike);
        }
    }

    /// The permitted offerings whose label is as wanted, or is late and missing.
    pub fn with_label(&self, key: &Symbol, wanted: &ValueSet) -> OfferingSet {
        let mut found = self.nothing();
        for (value, set) in self.by_value(key).iter() {
            if wanted.allows(value.as_ref()) || (value.is_none() && self.late.is_late_label(key)) {
                found.union_with(set);
            }
        }
        found
    }

    /// The ways to settle the pool's custom labels for a pod with this term: with every listed value of a label that
    /// topology turns on, and with one value of any other.
    pub fn labellings(&self, term: &Requirements, topology_keys: &BTreeSet<&Symbol>) -> Vec<Labels> {
        let mut labellings = vec![self.pool.labels.clone()];
        for (key, allowed) in self.requirements.iter().filter(|(key, _)| !Catalog::decides(key)) {
            let both = term.get(key).map_or_else(|| allowed.clone(), |wanted| wanted.intersection(allowed));
            let values: Vec<Symbol> = match both.listed() {
                Some(values) if topology_keys.contains(key) => values.iter().cloned().collect(),
                _ => both.example().into_iter().collect(),
            };
            if !values.is_empty() || !both.allows(None) {
                let each =
                    labellings.iter().flat_map(|labels| values.iter().map(|v| labels.with(key.clone(), v.clone())));
                labellings = each.take(Self::MOST_LABELLINGS).collect();
            }
        }
        labellings
    }
}
