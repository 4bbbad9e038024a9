//! The offerings that a class has besides spot and on-demand: its reservations, partitions and dedicated instances.

use tenon_model::{CapacityType, Catalog, InstanceType, Labels, Offering, Price, Symbol};

use crate::market::{Market, Zones, offering_labels};
use crate::wire::{Placement, PlacementGroup, Reservation};

/// A reservation is paid for already. Its price is this part of on-demand, which keeps reservations in order.
const RESERVED_DIVISOR: u64 = 10_000_000;

/// A full reservation stays in the catalogue, since its offering also prices the nodes that fill it.
///
/// `unpriced` gives a type that `plain` lacks, as it does one that is sold in capacity blocks only.
pub fn with_reservations(
    plain: &Catalog,
    reservations: &[Reservation],
    zones: &Zones,
    unpriced: impl Fn(&Symbol) -> Option<InstanceType>,
) -> Catalog {
    let (mut types, mut offerings) = (plain.types().to_vec(), plain.offerings().to_vec());
    for reservation in reservations {
        let Reservation { instance_type: name, zone, .. } = reservation;
        let Some(zone_id) = zones.get(zone) else { continue };
        let index = types.iter().position(|kind| kind.name == *name).unwrap_or(types.len());
        if index == types.len() {
            let Some(kind) = unpriced(name) else { continue };
            types.push(kind);
        }
        let on_demand = plain.offering(name, zone, CapacityType::OnDemand.as_str()).map_or(1, |one| one.price.0);
        let tenancy = Placement { dedicated: reservation.dedicated, ..Placement::default() };
        let labels = offering_labels(zone, zone_id.as_deref(), CapacityType::Reserved);
        offerings.push(Offering {
            instance_type: index,
            zone: zone.clone(),
            capacity_type: CapacityType::Reserved,
            price: Price(on_demand.div_ceil(RESERVED_DIVISOR)),
            labels: labels.merged(&reservation.target().labels()).merged(&tenancy.labels()),
            stock: Some(reservation.free),
        });
    }
    plain.restocked(types, offerings)
}

/// Gives each offering once for each set of further labels.
fn multiplied<'a>(offerings: impl Iterator<Item = &'a Offering>, variants: &[Labels]) -> Vec<Offering> {
    // Thousands of offerings have a handful of label sets.
    let mut merged = std::collections::HashMap::<Labels, Vec<Labels>>::new();
    let mut all = Vec::new();
    for offering in offerings {
        let merge = || variants.iter().map(|variant| offering.labels.merged(variant)).collect();
        let sets = merged.entry(offering.labels.clone()).or_insert_with(merge);
        all.extend(sets.iter().map(|labels| Offering { labels: labels.clone(), ..offering.clone() }));
    }
    all
}

/// Only the types that can go in the group, with an offering for each of its partitions.
pub fn in_group(catalog: &Catalog, group: &PlacementGroup, market: &Market) -> Catalog {
    let partitions: Vec<_> = (1..=group.partitions).map(Some).chain((group.partitions == 0).then_some(None)).collect();
    let place = |partition| Placement { dedicated: false, group: Some(group.id.as_str().into()), partition }.labels();
    let fits = |offering: &&Offering| {
        let shape = market.shape(&catalog.type_of(offering).name);
        shape.is_some_and(|shape| shape.placement_strategies.contains(&group.strategy))
    };
    let variants: Vec<_> = partitions.into_iter().map(place).collect();
    catalog.restocked(catalog.types().to_vec(), multiplied(catalog.offerings().iter().filter(fits), &variants))
}

/// With a dedicated twin of each spot and on-demand offering, at the same price. That doubles the planner's work, so a
/// catalogue has them only while something [demands](crate::demands_dedicated) them.
pub fn with_dedicated(catalog: &Catalog) -> Catalog {
    let dedicated = Placement { dedicated: true, ..Placement::default() }.labels();
    let shared = catalog.offerings().iter().filter(|one| one.capacity_type != CapacityType::Reserved);
    catalog.restocked(catalog.types().to_vec(), [catalog.offerings(), &multiplied(shared, &[dedicated])].concat())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenon_model::keys;

    use super::*;
    use crate::fixtures::resolved;
    use crate::wire::ReservationKind;
    use crate::zones_of;

    #[test]
    fn a_reservation_is_offered_if_its_zone_has_a_subnet_even_when_it_is_full_or_its_type_has_no_price() {
        let class = resolved(json!({}));
        let reservation = |id: &str, instance_type: &str, zone: &str, free| Reservation {
            id: id.into(),
            instance_type: instance_type.into(),
            zone: zone.into(),
            free,
            ..Reservation::default()
        };
        let reservations = [
            reservation("cr-full", "m5.large", "us-east-1a", 0),
            reservation("cr-far", "m5.large", "us-east-1z", 1),
            reservation("cr-unsuited", "zz1.large", "us-east-1a", 1),
            Reservation { kind: ReservationKind::Block, ..reservation("cr-block", "p99.large", "us-east-1b", 3) },
        ];
        let unpriced =
            |name: &Symbol| (name == "p99.large").then(|| InstanceType { name: name.clone(), ..Default::default() });
        let catalog = with_reservations(&class.catalog, &reservations, &zones_of(&class.subnets), unpriced);
        let reserved = catalog.offerings().iter().filter(|one| one.capacity_type == CapacityType::Reserved);
        let found: Vec<_> = reserved
            .map(|one| {
                let label = |key| one.labels.get(key).unwrap().as_str();
                (label(keys::RESERVATION_ID), label(keys::RESERVATION_TYPE), one.price.0, one.stock)
            })
            .collect();
        assert_eq!(found, [("cr-block", "capacity-block", 1, Some(3)), ("cr-full", "default", 10, Some(0))]);
    }
}
