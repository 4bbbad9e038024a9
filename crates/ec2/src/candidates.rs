//! The offerings that one launch asks EC2 for.

use std::cmp::Reverse;

use tenon_model::{CapacityType, Catalog, Claim, LateItems, Offering, Resources, keys};

use crate::fleet::Supply;
use crate::placement::demands_dedicated;
use crate::template::Order;
use crate::wire::{Placement, ReservationTarget};

const MOST_TYPES: usize = 60;

pub(crate) struct Candidates<'a> {
    pub order: Order,
    /// One for each type and zone, cheapest first.
    pub offerings: Vec<&'a Offering>,
}

/// The error says why there are none.
pub(crate) fn choose<'a>(
    catalog: &'a Catalog,
    claim: &Claim,
    late: &LateItems,
    supply: &Supply,
) -> Result<Candidates<'a>, String> {
    let matching = catalog.matching(&claim.requirements);
    let holds_requests = |offering: &&Offering| {
        let room = &catalog.type_of(offering).allocatable;
        let now = claim.requests.iter().filter(|(name, _)| !late.is_late_resource(name) || room.get(name) > 0);
        now.collect::<Resources>().fits_in(room)
    };
    let mut usable = matching.clone();
    usable.intersect_with(&supply.offerings);
    let usable = usable.ones().filter_map(|index| catalog.offerings().get(index));
    let mut left: Vec<_> = usable.filter(|one| supply.subnets.contains_key(&one.zone)).filter(holds_requests).collect();
    let mut varied = Vec::new();
    if let Some(reserved) = best_reservation(&left) {
        left.retain(|one| one.labels.get(keys::RESERVATION_ID) == reserved.labels.get(keys::RESERVATION_ID));
    } else {
        let is_dedicated = demands_dedicated(&claim.requirements);
        left.retain(|one| Placement::of(&one.labels).dedicated == is_dedicated);
        if claim.min_values.is_empty() {
            drop_poor_buys(catalog, &mut left);
        }
        // As in Karpenter, the minimums count what is on sale in any way, before one way is chosen.
        varied = claim.min_values.spanning(catalog, left.iter().copied());
        varied.truncate(MOST_TYPES);
        let kept = left.iter().copied().filter(|one| varied.contains(&one.instance_type));
        if let Some(shortfall) = claim.min_values.shortfall(catalog, kept).filter(|_| !supply.relaxes_min_values) {
            return Err(shortfall.to_string());
        }
    }
    let Some(&first) = left.iter().min_by_key(|offering| offering.capacity_type) else {
        return Err(match catalog.members(&matching).any(|offering| holds_requests(&offering)) {
            true => "every offering that suits the claim is out of capacity or of addresses".into(),
            false => format!("no instance type meets the claim's requirements and holds {}", claim.requests),
        });
    };
    let mut placement = Placement::of(&first.labels);
    placement.partition = placement.partition.filter(|_| rules_out_a_partition(catalog, claim));
    let is_placed = |one: &Offering| Placement::of(&one.labels).partition == placement.partition;
    left.retain(|one| one.capacity_type == first.capacity_type && (placement.partition.is_none() || is_placed(one)));
    // Those that differ only in partition lie side by side.
    left.dedup_by_key(|one| (one.instance_type, one.zone.clone()));
    keep_cheapest_types(&mut left, varied);
    let order =
        Order { capacity_type: first.capacity_type, reservation: ReservationTarget::of(&first.labels), placement };
    Ok(Candidates { order, offerings: left })
}

/// If it does not, the choice is left to EC2, which knows how full each one is.
fn rules_out_a_partition(catalog: &Catalog, claim: &Claim) -> bool {
    let Some(allowed) = claim.requirements.get(keys::PARTITION) else { return false };
    catalog.offerings().iter().any(|offering| !allowed.allows(offering.labels.get(keys::PARTITION)))
}

/// A launch takes one, so that it is known whose room it uses before EC2 answers.
fn best_reservation<'a>(offerings: &[&'a Offering]) -> Option<&'a Offering> {
    let kind = |one: &Offering| ReservationTarget::of(&one.labels).map(|target| target.kind);
    let reserved = offerings.iter().copied().filter(|one| one.capacity_type == CapacityType::Reserved);
    reserved.min_by_key(|one| (one.price, kind(one), Reverse(one.stock)))
}

/// Metal and accelerators go if anything else is left, and so does spot that is dearer than on-demand.
fn drop_poor_buys(catalog: &Catalog, left: &mut Vec<&Offering>) {
    if left.iter().any(|offering| !catalog.type_of(offering).exotic) {
        left.retain(|offering| !catalog.type_of(offering).exotic);
    }
    if let Some(cheapest) = left.iter().find(|one| one.capacity_type == CapacityType::OnDemand).map(|one| one.price) {
        left.retain(|offering| offering.capacity_type == CapacityType::OnDemand || offering.price <= cheapest);
    }
}

/// The types in `kept` stay whatever they cost.
fn keep_cheapest_types(left: &mut Vec<&Offering>, mut kept: Vec<usize>) {
    for Offering { instance_type, .. } in left.iter() {
        if kept.len() < MOST_TYPES && !kept.contains(instance_type) {
            kept.push(*instance_type);
        }
    }
    left.retain(|offering| kept.contains(&offering.instance_type));
}
