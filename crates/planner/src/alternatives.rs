//! What a claim may become instead of the offering that it was planned as.
//!
//! A claim can only list the values of each label on its own, so every combination of those that it lists must be good,
//! even one that is out of capacity now.

use tenon_model::{Offering, OfferingSet, Resources, Symbol, keys};

use crate::feasibility::{Shelf, Usage};

/// The most that one launch request offers to EC2.
pub const MOST_TYPES: usize = 60;
/// A type that costs more than this many times the planned one is no alternative: planning again does better.
pub const DEAREST_ALTERNATIVE: f64 = 1.5;
/// What tells the offerings of one instance type apart. An earlier label gets its values first.
const AXES: [&str; 5] = [keys::CAPACITY_TYPE, keys::ZONE, keys::TENANCY, keys::PARTITION, keys::RESERVATION_ID];

/// The offering that a claim is planned as, in its pool.
#[derive(Clone, Copy)]
pub struct Anchor<'a> {
    pub pool: usize,
    pub shelf: &'a Shelf<'a>,
    pub offering: usize,
}

/// Some instance types, in the zones and capacity types of a frame.
#[derive(Clone)]
pub struct Alternatives {
    /// The permitted offerings, of any type, that have listed values.
    pub frame: OfferingSet,
    /// The anchor's comes first.
    pub types: Vec<usize>,
    /// What they count against the limits: the largest of them, and one node.
    pub reserved: Resources,
}

impl<'a> Anchor<'a> {
    pub fn offering(self) -> &'a Offering {
        &self.shelf.catalog.offerings()[self.offering]
    }

    /// The members of `set` that cost no more than `ceiling`, or are bought another way if that is allowed.
    pub fn up_to(self, ceiling: f64, set: &OfferingSet, allows_other_ways: bool) -> OfferingSet {
        let (offerings, planned) = (self.shelf.catalog.offerings(), self.offering().capacity_type);
        let mut near = self.shelf.nothing();
        near.extend(set.ones().filter(|at| match offerings[*at].capacity_type == planned {
            true => offerings[*at].price.0 as f64 <= ceiling,
            false => allows_other_ways,
        }));
        near
    }

    /// The most that an alternative costs, unless `minValues` calls for it.
    pub fn band(self) -> f64 {
        self.offering().price.0 as f64 * DEAREST_ALTERNATIVE
    }

    /// The labels, beside the instance type, whose values a claim must list to keep to its frame.
    pub fn axes(self) -> Vec<Symbol> {
        let is_needed = |key: &Symbol| match key.as_str() {
            keys::CAPACITY_TYPE | keys::ZONE => true,
            keys::RESERVATION_ID => self.shelf.reserved.contains(self.offering),
            _ => self.shelf.by_value(key).len() > 1,
        };
        AXES.into_iter().map(Symbol::from).filter(is_needed).collect()
    }

    /// Lists each value that some `good` offering on sale has, unless that lets in a bad one of the anchor's type.
    pub fn frame(self, good: &OfferingSet) -> OfferingSet {
        let (shelf, axes) = (self.shelf, self.axes());
        let on_sale = good & &shelf.available;
        let mut flaws = shelf.nothing();
        let is_of_type = |at: &usize| shelf.catalog.offerings()[*at].instance_type == self.offering().instance_type;
        flaws.extend(shelf.permitted.difference(good).filter(is_of_type));

        let mut frame = shelf.permitted.clone();
        for (at, key) in axes.iter().enumerate() {
            let mut flaws = &flaws & &frame;
            axes[at + 1..].iter().for_each(|later| shelf.keep_alike(&mut flaws, later, self.offering));
            for with_value in shelf.by_value(key).values() {
                if with_value.is_disjoint(&on_sale) || !with_value.is_disjoint(&flaws) {
                    frame.difference_with(with_value);
                }
            }
        }
        frame
    }

    /// The frame with the anchor's own values only, in which no type can have both good and bad offerings.
    pub fn narrowest_frame(self) -> OfferingSet {
        let mut frame = self.shelf.permitted.clone();
        self.axes().iter().for_each(|key| self.shelf.keep_alike(&mut frame, key, self.offering));
        frame
    }

    /// Cheapest first: those on sale in a frame, of the types that the limits afford and that are `good` all over it.
    pub fn candidates(
        self,
        frame: &OfferingSet,
        good: &OfferingSet,
        usage: &Usage,
    ) -> impl Iterator<Item = &'a Offering> {
        let Shelf { catalog, available, charges, .. } = self.shelf;
        let mut is_fit = vec![None; catalog.types().len()];
        frame.difference(good).for_each(|flaw| is_fit[catalog.offerings()[flaw].instance_type] = Some(false));
        // Limits hold for each resource on its own, so types that are affordable one by one are affordable together.
        let is_kept = move |offering: &&Offering| {
            let kind = offering.instance_type;
            *is_fit[kind].get_or_insert_with(|| usage.affords(self.pool, &charges[kind]))
        };
        (frame & available).into_ones().map(|at| &catalog.offerings()[at]).filter(is_kept)
    }
}

impl Alternatives {
    /// With the anchor's type only.
    pub fn new(anchor: Anchor, frame: OfferingSet) -> Self {
        let reserved = anchor.shelf.charge(anchor.offering).clone();
        Self { frame, types: vec![anchor.offering().instance_type], reserved }
    }

    /// Adds types until there are `most` in all.
    pub fn extend(&mut self, shelf: &Shelf, types: impl IntoIterator<Item = usize>, most: usize) {
        for kind in types {
            if self.types.len() >= most {
                break;
            } else if !self.types.contains(&kind) {
                self.types.push(kind);
                self.reserved.raise_to(&shelf.charges[kind]);
            }
        }
    }

    pub fn offerings(&self, shelf: &Shelf) -> OfferingSet {
        let mut is_chosen = vec![false; shelf.catalog.types().len()];
        self.types.iter().for_each(|kind| is_chosen[*kind] = true);
        let mut offerings = shelf.nothing();
        offerings.extend(self.frame.ones().filter(|at| is_chosen[shelf.catalog.offerings()[*at].instance_type]));
        offerings
    }
}
