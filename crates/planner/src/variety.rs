//! `minValues`: the alternatives that a planned node must keep, at any price.
//!
//! The packer is offered only nodes that have enough others at least as large. Whatever it proposes, a pod joins a node
//! only if the node's [`Variety`] holds that pod too.

use std::collections::BTreeMap;

use tenon_model::{MinValues, Offering, OfferingSet, Price, Resources, Shortfall};

use crate::alternatives::{Alternatives, Anchor, MOST_TYPES};
use crate::draft::Draft;
use crate::feasibility::{Shelf, Template, Usage};
use crate::problem::Problem;

/// The cheapest few alternatives that give a node its minimums, or come closest.
#[derive(Clone)]
pub struct Variety {
    pub alternatives: Alternatives,
    /// All that the alternatives allow. Each holds the node's pods.
    pub offerings: OfferingSet,
    /// As much of each minimum as they meet.
    pub met: MinValues,
}

/// How a node may be bought.
#[derive(Clone, Copy, PartialEq)]
pub enum Ways {
    Any,
    AsPlanned,
}

impl Variety {
    /// `usage` must not count the draft.
    pub fn find(problem: &Problem, draft: &Draft, usage: &Usage, wanted: &MinValues, ways: Ways) -> Self {
        let anchor = draft.anchor(problem);
        let good = anchor.up_to(f64::MAX, &draft.suitable(problem, &anchor.shelf.permitted).0, ways == Ways::Any);
        let in_frame = |frame| Self::in_frame(anchor, frame, &good, usage, wanted);
        let total = |found: &Self| found.met.iter().map(|(_, values)| values).sum::<usize>();

        // Dearer zones may have the values that are missing. A type that is bad in some zones may be good in this one.
        let others: [&dyn Fn() -> OfferingSet; 2] = [&|| anchor.frame(&good), &|| anchor.narrowest_frame()];
        let mut best = in_frame(anchor.frame(&anchor.up_to(anchor.band(), &good, true)));
        for frame in others {
            if best.met != *wanted {
                best = std::cmp::max_by_key(in_frame(frame()), best, total);
            }
        }
        best
    }

    fn in_frame(anchor: Anchor, frame: OfferingSet, good: &OfferingSet, usage: &Usage, wanted: &MinValues) -> Self {
        let (shelf, catalog, planned) = (anchor.shelf, anchor.shelf.catalog, anchor.offering());
        // EC2 may launch a type in any of its zones, so the dearest counts.
        let mut dearest = vec![None; catalog.types().len()];
        for offering in catalog.members(&frame).filter(|other| other.capacity_type == planned.capacity_type) {
            dearest[offering.instance_type] = Some(offering.price);
        }
        let is_ordinary = !shelf.exotic.contains(anchor.offering);
        let mut candidates: Vec<_> = anchor.candidates(&frame, good, usage).collect();
        candidates.sort_by_key(|Offering { instance_type: kind, .. }| {
            let is_last_resort = is_ordinary && catalog.types()[*kind].exotic;
            (*kind != planned.instance_type, is_last_resort, dearest[*kind].unwrap_or(Price(u64::MAX)))
        });

        let mut alternatives = Alternatives::new(anchor, frame);
        alternatives.extend(shelf, wanted.spanning(catalog, candidates), MOST_TYPES);
        let offerings = alternatives.offerings(shelf);
        let met = wanted.lowered_to(catalog, catalog.members(&(&offerings & &shelf.available)));
        Self { alternatives, offerings, met }
    }

    pub fn shortfall(&self, shelf: &Shelf, wanted: &MinValues) -> Option<Shortfall> {
        wanted.shortfall(shelf.catalog, shelf.catalog.members(&(&self.offerings & &shelf.available)))
    }
}

/// The members of `set` to offer the packer for a pod. There are none if the pool's minimums rule the pod out.
pub fn worth_packing(problem: &Problem, template: &Template, set: OfferingSet, requests: &Resources) -> OfferingSet {
    let (shelf, wanted) = (template.shelf, &template.shelf.pool.min_values);
    if wanted.is_empty() {
        return set;
    }
    let (mut found, mut open) = (&set & &shelf.reserved, set);
    open.difference_with(&shelf.reserved);
    let holding = template.holding(&open, requests);
    let attainable = wanted.lowered_to(shelf.catalog, shelf.catalog.members(&holding));
    if attainable == *wanted || problem.snapshot.relaxes_min_values {
        let backed = template.backed(open, attainable);
        found.union_with(&backed);
        // Types of unlike shapes back none of each other, and can still share a small load.
        if backed.is_disjoint(&holding) {
            found.extend(template.shortlist(&holding, requests).first().copied());
        }
    }
    found
}

/// The members of `set` for which those that have at least as much room meet the minimums.
pub fn backed(template: &Template, set: &OfferingSet, wanted: &MinValues) -> OfferingSet {
    let shelf = template.shelf;
    let mut sizes = BTreeMap::<_, Vec<usize>>::new();
    set.ones().for_each(|at| sizes.entry((template.room(at), shelf.exotic.contains(at))).or_default().push(at));
    let sizes: Vec<_> = sizes.into_iter().collect();
    let mut backed = shelf.nothing();
    for ((room, is_exotic), members) in &sizes {
        let larger = sizes.iter().filter(|((other, exotic), _)| room.fits_in(other) && (*is_exotic || !exotic));
        let larger = larger.flat_map(|(_, members)| members).map(|at| &shelf.catalog.offerings()[*at]);
        if wanted.shortfall(shelf.catalog, larger).is_none() {
            backed.extend(members.iter().copied());
        }
    }
    backed
}
