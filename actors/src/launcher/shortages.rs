//! What EC2 was lately unable to supply. A stale entry costs one failed or one dearer launch, and no more.

use std::sync::{Arc, Weak};
use std::time::Duration;

use dashmap::DashMap;
use jiff::Timestamp;
use tenon_ec2::Shortage;
use tenon_model::{CapacityType, Catalog, OfferingSet, Symbol, after};

const AVOIDED_FOR: Duration = Duration::from_secs(3 * 60);

#[derive(Clone, Default)]
pub(crate) struct Shortages {
    /// Until when each is avoided.
    marks: Arc<DashMap<Shortage, Timestamp>>,
    /// By class. Other classes may have other subnets there, so these hold for one catalogue only.
    full_zones: Arc<DashMap<Symbol, FullZones>>,
}

/// The zones in which every subnet of a class is out of addresses, and until when.
struct FullZones {
    catalog: Weak<Catalog>,
    until: Vec<(Symbol, Timestamp)>,
}

impl Shortages {
    /// The offerings that are worth asking for.
    pub fn available(&self, catalog: &Catalog, now: Timestamp) -> OfferingSet {
        let mut full = Vec::new();
        for zones in self.full_zones.iter().filter(|zones| std::ptr::eq(zones.catalog.as_ptr(), catalog)) {
            full.extend(zones.until.iter().filter(|(_, until)| now < *until).map(|(zone, _)| zone.clone()));
        }
        let any_marks = !self.marks.is_empty();
        let no_spot = self.short_until(&Shortage::AllSpot, now).is_some();
        catalog.select(|offering| {
            let shortage = || Shortage::Offering {
                instance_type: catalog.type_of(offering).name.clone(),
                zone: offering.zone.clone(),
                capacity_type: offering.capacity_type,
            };
            !(full.contains(&offering.zone)
                || (no_spot && offering.capacity_type == CapacityType::Spot)
                || (any_marks && self.short_until(&shortage(), now).is_some()))
        })
    }

    pub fn mark(&self, shortages: impl IntoIterator<Item = Shortage>, now: Timestamp) {
        self.marks.retain(|_, until| now < *until);
        for shortage in shortages {
            self.marks.insert(shortage, after(now, AVOIDED_FOR));
        }
    }

    pub(super) fn short_until(&self, shortage: &Shortage, now: Timestamp) -> Option<Timestamp> {
        self.marks.get(shortage).map(|until| *until).filter(|until| now < *until)
    }

    /// Closes, for this class, each zone whose subnets are all marked, until the first of those marks ends.
    pub(super) fn close_full_zones(
        &self,
        class: &Symbol,
        catalog: &Arc<Catalog>,
        subnets: &[tenon_ec2::wire::Subnet],
        now: Timestamp,
    ) {
        let reopens = |zone: &Symbol| {
            let marks = subnets.iter().filter(|subnet| subnet.zone == *zone);
            // `None` is the least, so one usable subnet keeps the zone open.
            marks.map(|subnet| self.short_until(&Shortage::Subnet(subnet.id.clone()), now)).min().flatten()
        };
        let until: Vec<_> = subnets.iter().filter_map(|net| Some((net.zone.clone(), reopens(&net.zone)?))).collect();
        if until.is_empty() {
            self.full_zones.remove(class);
        } else {
            self.full_zones.insert(class.clone(), FullZones { catalog: Arc::downgrade(catalog), until });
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

    fn left(shortages: &Shortages, catalog: &Catalog, second: i64) -> Vec<String> {
        let available = shortages.available(catalog, at(second));
        catalog.members(&available).map(|one| format!("{} {}", one.zone, one.capacity_type.as_str())).collect()
    }

    #[test]
    fn an_offering_is_avoided_for_three_minutes_from_its_last_failure() {
        let (shortages, catalog) = (Shortages::default(), catalog());
        let short = Shortage::Offering {
            instance_type: "m5.large".into(),
            zone: "a".into(),
            capacity_type: CapacityType::Spot,
        };
        shortages.mark([short.clone()], at(0));
        shortages.mark([short], at(100));
        assert_eq!(left(&shortages, &catalog, 279), ["a on-demand", "b spot", "b on-demand"]);
        assert_eq!(left(&shortages, &catalog, 280).len(), 4);
    }

    #[test]
    fn without_the_spot_role_only_on_demand_is_left() {
        let shortages = Shortages::default();
        shortages.mark([Shortage::AllSpot], at(0));
        assert_eq!(left(&shortages, &catalog(), 1), ["a on-demand", "b on-demand"]);
    }

    #[test]
    fn a_zone_closes_for_one_class_once_all_its_subnets_are_full() {
        let (shortages, ours, theirs) = (Shortages::default(), catalog(), catalog());
        let subnets = [("a1", "a"), ("a2", "a"), ("b1", "b")].map(|(id, zone)| Subnet {
            id: id.into(),
            zone: zone.into(),
            ..Subnet::default()
        });
        let fill = |id: &str, second| {
            shortages.mark([Shortage::Subnet(id.into())], at(second));
            shortages.close_full_zones(&"default".into(), &ours, &subnets, at(second));
        };
        fill("a1", 0);
        assert_eq!(left(&shortages, &ours, 1).len(), 4);
        fill("a2", 10);
        assert_eq!(left(&shortages, &ours, 11), ["b spot", "b on-demand"]);
        assert_eq!(left(&shortages, &theirs, 11).len(), 4);
        assert_eq!(left(&shortages, &ours, 180).len(), 4);
    }
}
