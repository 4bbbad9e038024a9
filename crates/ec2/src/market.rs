//! What a region sells and at what price, and the part of that which one node class can launch.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{CapacityType, Catalog, InstanceType, Labels, Offering, Price, Symbol, keys};

use crate::images::{Ami, image_for};
use crate::labels::{for_family, instance_labels};
use crate::sizing::{Overheads, Sizing};
use crate::wire::{InstanceShape, SpotPrice, Subnet, ZoneOffering};

/// Zones, each with its id if that is known.
pub type Zones = BTreeMap<Symbol, Option<Symbol>>;

pub fn zones_of(subnets: &[Subnet]) -> Zones {
    subnets.iter().map(|subnet| (subnet.zone.clone(), subnet.zone_id.clone())).collect()
}

/// The labels that follow from where and how an instance is bought.
pub fn offering_labels(zone: &str, zone_id: Option<&str>, capacity_type: CapacityType) -> Labels {
    let known = [(keys::ZONE, zone), (keys::CAPACITY_TYPE, capacity_type.as_str())];
    known.into_iter().chain(zone_id.map(|id| (keys::ZONE_ID, id))).collect()
}

/// The maps are by instance type.
#[derive(Clone, Debug)]
pub struct Market {
    region: Symbol,
    overheads: Overheads,
    shapes: BTreeMap<Symbol, InstanceShape>,
    /// As a Linux node has them. They are most of the work of a catalogue, and the same for every class.
    labels: BTreeMap<Symbol, Labels>,
    sold_in: BTreeMap<Symbol, BTreeSet<Symbol>>,
    on_demand: BTreeMap<Symbol, Price>,
    /// By type and zone. Empty until spot prices have been read.
    spot: BTreeMap<(Symbol, Symbol), Price>,
    /// The user's, which count only where AWS has none.
    stated: BTreeMap<Symbol, Price>,
}

/// Every review of a class asks whether its market has changed, and nearly always has the very same one.
impl PartialEq for Market {
    fn eq(&self, other: &Self) -> bool {
        let Self { region, overheads, shapes, labels: _, sold_in, on_demand, spot, stated } = other;
        std::ptr::eq(self, other)
            || (&self.region, &self.overheads, &self.stated, &self.spot, &self.on_demand, &self.sold_in, &self.shapes)
                == (region, overheads, stated, spot, on_demand, sold_in, shapes)
    }
}

impl Market {
    /// It starts with the built-in prices, and sells nothing until it has shapes and offerings.
    pub fn new(region: &str, overheads: Overheads) -> Self {
        Self {
            region: region.into(),
            overheads,
            shapes: BTreeMap::new(),
            labels: BTreeMap::new(),
            sold_in: BTreeMap::new(),
            on_demand: crate::catalogue::on_demand_prices(region).into_iter().collect(),
            spot: BTreeMap::new(),
            stated: BTreeMap::new(),
        }
    }

    pub fn set_shapes(&mut self, shapes: Vec<InstanceShape>) {
        self.labels = shapes.iter().map(|shape| (shape.name.clone(), instance_labels(shape, &self.region))).collect();
        self.shapes = shapes.into_iter().map(|shape| (shape.name.clone(), shape)).collect();
    }

    pub fn set_offerings(&mut self, offerings: Vec<ZoneOffering>) {
        self.sold_in.clear();
        for ZoneOffering { instance_type, zone } in offerings {
            self.sold_in.entry(instance_type).or_default().insert(zone);
        }
    }

    pub fn merge_on_demand_prices(&mut self, prices: Vec<(Symbol, Price)>) {
        self.on_demand.extend(prices.into_iter().filter(|(_, price)| price.0 > 0));
    }

    pub fn merge_spot_prices(&mut self, mut prices: Vec<SpotPrice>) {
        prices.retain(|spot| spot.price.0 > 0);
        prices.sort_by_key(|spot| (spot.since, spot.price));
        self.spot.extend(prices.into_iter().map(|spot| ((spot.instance_type, spot.zone), spot.price)));
    }

    pub fn set_stated_prices(&mut self, prices: BTreeMap<Symbol, Price>) {
        self.stated = prices;
    }

    fn price(&self, shape: &InstanceShape, zone: &Symbol, capacity_type: CapacityType) -> Option<Price> {
        let published = match capacity_type {
            CapacityType::OnDemand if !shape.supports_on_demand => return None,
            CapacityType::Spot if !shape.supports_spot => return None,
            CapacityType::Spot if !self.spot.is_empty() => self.spot.get(&(shape.name.clone(), zone.clone())).copied(),
            _ => self.on_demand.get(&shape.name).copied(),
        };
        published.or_else(|| self.stated.get(&shape.name).copied())
    }

    pub fn price_of(&self, instance_type: &str, zone: &Symbol, capacity_type: CapacityType) -> Option<Price> {
        self.price(self.shapes.get(instance_type)?, zone, capacity_type)
    }

    /// Whether EC2 listed the type, and the zone. That it sells the one in the other is a matter of supply.
    pub(crate) fn lists(&self, instance_type: &str, zone: &str) -> bool {
        self.shapes.contains_key(instance_type) && self.sold_in.values().any(|all| all.contains(zone))
    }

    pub fn shape(&self, instance_type: &str) -> Option<&InstanceShape> {
        self.shapes.get(instance_type)
    }

    /// One type as a class would launch it, whether or not it still can.
    pub fn instance_type(&self, name: &str, sizing: &Sizing) -> Option<InstanceType> {
        self.shapes.get(name).map(|shape| self.sized(shape, sizing))
    }

    /// One type, if it suits the class and has an image, whatever its price.
    pub fn launchable(&self, name: &str, sizing: &Sizing, images: &[Ami]) -> Option<InstanceType> {
        let kind = self.sized(self.shapes.get(name).filter(|shape| sizing.suits(shape))?, sizing);
        image_for(images, &kind.labels).map(|_| kind)
    }

    fn sized(&self, shape: &InstanceShape, sizing: &Sizing) -> InstanceType {
        let capacity = sizing.capacity(shape, self.overheads);
        let devices = [&shape.gpus, &shape.neuron_devices, &shape.inference_accelerators];
        InstanceType {
            name: shape.name.clone(),
            labels: for_family(self.labels.get(&shape.name).cloned().unwrap_or_default(), sizing.family),
            allocatable: sizing.allocatable(shape, &capacity),
            capacity,
            exotic: shape.bare_metal || devices.iter().any(|devices| !devices.is_empty()),
        }
    }

    /// The types that suit the class and have an image, a price and one of these zones.
    pub fn catalog(&self, sizing: &Sizing, images: &[Ami], zones: &Zones) -> Catalog {
        let ways = zones.iter().flat_map(|(zone, id)| {
            [CapacityType::Spot, CapacityType::OnDemand]
                .map(|how| (zone, how, offering_labels(zone, id.as_deref(), how)))
        });
        let ways: Vec<_> = ways.collect();
        let (mut types, mut offerings) = (Vec::new(), Vec::new());
        for shape in self.shapes.values() {
            let Some(sold_in) = self.sold_in.get(&shape.name) else { continue };
            let Some(kind) = self.launchable(&shape.name, sizing, images) else { continue };
            let before = offerings.len();
            for (zone, capacity_type, labels) in ways.iter().filter(|(zone, ..)| sold_in.contains(*zone)) {
                offerings.extend(self.price(shape, zone, *capacity_type).map(|price| Offering {
                    instance_type: types.len(),
                    zone: (*zone).clone(),
                    capacity_type: *capacity_type,
                    price,
                    labels: labels.clone(),
                    stock: None,
                }));
            }
            if offerings.len() > before {
                types.push(kind);
            }
        }
        Catalog::new(types, offerings).booting(images.iter().map(|image| Symbol::from(&image.id)))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::fixtures::{OVERHEADS, images, shape};

    fn market(names: &[&str]) -> Market {
        let mut market = Market::new("us-east-1", OVERHEADS);
        market.set_shapes(names.iter().map(|name| shape(name)).collect());
        let sold =
            |name: &&str| ["a", "b"].map(|zone| ZoneOffering { instance_type: (*name).into(), zone: zone.into() });
        market.set_offerings(names.iter().flat_map(sold).collect());
        market
    }

    fn listed(market: &Market, images: &[Ami]) -> Vec<String> {
        let zones = [("a".into(), Some("az1".into())), ("c".into(), None)].into();
        let catalog = market.catalog(&Sizing::default(), images, &zones);
        let describe = |one: &Offering| {
            let zone_id = catalog.label(one, keys::ZONE_ID).unwrap();
            format!("{} {zone_id} {} {}", catalog.type_of(one).name, one.capacity_type.as_str(), one.price)
        };
        catalog.offerings().iter().map(describe).collect()
    }

    #[test]
    fn spot_costs_as_much_as_on_demand_until_its_prices_are_known() {
        let mut market = market(&["m5.large"]);
        assert_eq!(listed(&market, &images()), ["m5.large az1 spot $0.0960/h", "m5.large az1 on-demand $0.0960/h"]);
        let spot = |usd, second| SpotPrice {
            instance_type: "m5.large".into(),
            zone: "a".into(),
            price: Price::from_usd_per_hour(usd),
            since: Timestamp::from_second(second).unwrap(),
        };
        market.merge_spot_prices(vec![spot(0.03, 20), spot(0.04, 10)]);
        market.merge_on_demand_prices(vec![("m5.large".into(), Price::from_usd_per_hour(0.1))]);
        market.merge_on_demand_prices(vec![("m5.large".into(), Price(0))]);
        assert_eq!(listed(&market, &images()), ["m5.large az1 spot $0.0300/h", "m5.large az1 on-demand $0.1000/h"]);
    }

    #[test]
    fn a_type_needs_a_price_and_an_image_that_runs_on_it() {
        let mut market = market(&["m5.large", "c5.large", "c6g.large", "g5.xlarge"]);
        let first_graviton = Symbol::from("a1.large");
        let added = InstanceShape { name: first_graviton.clone(), ..shape("c6g.large") };
        market.set_shapes(market.shapes.values().cloned().chain([added]).collect());
        market.sold_in.insert(first_graviton.clone(), ["a".into()].into());
        market.on_demand.insert(first_graviton, Price(1));
        market.on_demand.remove("c5.large");
        let names = |images: &[Ami]| {
            let catalog = market.catalog(&Sizing::default(), images, &[("a".into(), None)].into());
            catalog.types().iter().map(|kind| (kind.name.to_string(), kind.exotic)).collect::<Vec<_>>()
        };
        let all = [("c6g.large".into(), false), ("g5.xlarge".into(), true), ("m5.large".into(), false)];
        assert_eq!(names(&images()), all);
        let plain: Vec<_> = images().into_iter().filter(|image| image.id.ends_with("x86_64-standard")).collect();
        assert_eq!(names(&plain), [("m5.large".into(), false)]);
    }
}
