//! What EC2 was lately unable to supply. A stale entry costs one failed or one dearer launch, and no more.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use jiff::Timestamp;
use tenon_ec2::Shortage;
use tenon_ec2::wire::Placement;
use tenon_model::{CapacityType, Catalog, Offering, OfferingSet, Symbol, after, keys};

use crate::shifts::Shifts;

const AVOIDED_FOR: Duration = Duration::from_secs(3 * 60);
/// By then EC2 has counted its room again.
const RESERVATION_AVOIDED_FOR: Duration = Duration::from_secs(60);

#[derive(Clone, Default)]
pub(crate) struct Shortages {
    /// Until when each is avoided.
    marks: Arc<DashMap<Shortage, Timestamp>>,
    /// By class: the zones in which all its subnets are out of addresses, and until when.
    full_zones: Arc<DashMap<Symbol, Vec<(Symbol, Timestamp)>>>,
    pub shifts: Shifts,
}

/// The shortages that keep an offering from being launched: its own, and those of each wider place that it is in.
fn shortages_of(catalog: &Catalog, offering: &Offering) -> Vec<Shortage> {
    let (own, zone) = (Placement::of(&offering.labels), &offering.zone);
    let mut found = Vec::new();
    found.extend(offering.labels.get(keys::RESERVATION_ID).cloned().map(Shortage::Reservation));
    found.extend(own.group.clone().map(|group| Shortage::FullGroup { group, zone: zone.clone() }));
    found.extend((offering.capacity_type == CapacityType::Spot).then_some(Shortage::AllSpot));
    // A dedicated twin is never left on its own: a plan would take it for a claim that then launches shared.
    let shared = Placement { dedicated: false, ..own.clone() };
    let whole_groups = [&shared, &own].map(|place| Placement { partition: None, ..place.clone() });
    let mut places = [vec![Placement::default(), shared, own], whole_groups.into()].concat();
    places.dedup();
    found.extend(places.into_iter().map(|placement| Shortage::Offering {
        instance_type: catalog.type_of(offering).name.clone(),
        zone: zone.clone(),
        capacity_type: offering.capacity_type,
        placement,
    }));
    found
}

impl Shortages {
    /// The offerings of a class that are worth asking for.
    pub fn available(&self, class: &str, catalog: &Catalog, now: Timestamp) -> OfferingSet {
        let mut full = self.full_zones.get(class).map(|zones| zones.clone()).unwrap_or_default();
        full.retain(|(_, until)| now < *until);
        let shifted = self.shifts.zone_ids(now);
        let any_marks = self.marks.iter().any(|mark| now < *mark.value());
        let is_marked = |shortage: &Shortage| self.short_until(shortage, now).is_some();
        catalog.select(|offering| {
            !(offering.stock == Some(0)
                || full.iter().any(|(zone, _)| *zone == offering.zone)
                || shifted.iter().any(|id| offering.labels.get(keys::ZONE_ID) == Some(id))
                || (any_marks && shortages_of(catalog, offering).iter().any(is_marked)))
        })
    }

    pub fn has_full_zones(&self, class: &str) -> bool {
        self.full_zones.contains_key(class)
    }

    pub fn mark(&self, shortages: impl IntoIterator<Item = Shortage>, now: Timestamp) {
        self.marks.retain(|_, until| now < *until);
        for shortage in shortages {
            let time = if matches!(shortage, Shortage::Reservation(_)) { RESERVATION_AVOIDED_FOR } else { AVOIDED_FOR };
            self.marks.insert(shortage, after(now, time));
        }
    }

    pub(super) fn short_until(&self, shortage: &Shortage, now: Timestamp) -> Option<Timestamp> {
        self.marks.get(shortage).map(|until| *until).filter(|until| now < *until)
    }

    /// Closes, for this class, each zone whose subnets are all marked, until the first of those marks ends.
    pub(super) fn close_full_zones(&self, class: &Symbol, subnets: &[tenon_ec2::wire::Subnet], now: Timestamp) {
        let reopens = |zone: &Symbol| {
            let marks = subnets.iter().filter(|subnet| subnet.zone == *zone);
            // `None` is the least, so one usable subnet keeps the zone open.
            marks.map(|subnet| self.short_until(&Shortage::Subnet(subnet.id.clone()), now)).min().flatten()
        };
        let until: Vec<_> = subnets.iter().filter_map(|net| Some((net.zone.clone(), reopens(&net.zone)?))).collect();
        if until.is_empty() {
            self.full_zones.remove(class);
        } else {
            self.full_zones.insert(class.clone(), until);
        }
    }
}

#[cfg(test)]
mod tests {
    use tenon_ec2::wire::Subnet;
    use tenon_model::{InstanceType, Labels, Offering, Price};

    use super::*;

    fn catalog() -> Arc<Catalog> {
        let offering = |zone: &str, capacity_type| Offering {
            instance_type: 0,
            zone: zone.into(),
            capacity_type,
            price: Price(1),
            labels: Labels::default(),
            stock: None,
        };
        let offerings = ["a", "b"].map(|zone| [CapacityType::Spot, CapacityType::OnDemand].map(|c| offering(zone, c)));
        let types = vec![InstanceType { name: "m5.large".into(), ..InstanceType::default() }];
        Arc::new(Catalog::new(types, offerings.concat()))
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn left(shortages: &Shortages, class: &str, second: i64) -> Vec<String> {
        let catalog = catalog();
        let available = shortages.available(class, &catalog, at(second));
        catalog.members(&available).map(|one| format!("{} {}", one.zone, one.capacity_type.as_str())).collect()
    }

    #[test]
    fn an_offering_is_avoided_for_three_minutes_from_its_last_failure() {
        let shortages = Shortages::default();
        let short = Shortage::Offering {
            instance_type: "m5.large".into(),
            zone: "a".into(),
            capacity_type: CapacityType::Spot,
            placement: Placement::default(),
        };
        shortages.mark([short.clone()], at(0));
        shortages.mark([short], at(100));
        assert_eq!(left(&shortages, "ours", 279), ["a on-demand", "b spot", "b on-demand"]);
        assert_eq!(left(&shortages, "ours", 280).len(), 4);
    }

    #[test]
    fn without_the_spot_role_only_on_demand_is_left() {
        let shortages = Shortages::default();
        shortages.mark([Shortage::AllSpot], at(0));
        assert_eq!(left(&shortages, "ours", 1), ["a on-demand", "b on-demand"]);
    }

    #[test]
    fn a_zone_closes_for_one_class_once_all_its_subnets_are_full() {
        let shortages = Shortages::default();
        let subnets = [("a1", "a"), ("a2", "a"), ("b1", "b")].map(|(id, zone)| Subnet {
            id: id.into(),
            zone: zone.into(),
            ..Subnet::default()
        });
        let fill = |id: &str, second| {
            shortages.mark([Shortage::Subnet(id.into())], at(second));
            shortages.close_full_zones(&"ours".into(), &subnets, at(second));
        };
        fill("a1", 0);
        assert_eq!(left(&shortages, "ours", 1).len(), 4);
        fill("a2", 10);
        assert_eq!(left(&shortages, "ours", 11), ["b spot", "b on-demand"]);
        assert_eq!(left(&shortages, "theirs", 11).len(), 4);
        assert_eq!(left(&shortages, "ours", 180).len(), 4);
    }
}
