//! What a region sells, from AWS or from the built-in catalogue. A snapshot stores it, so its form must last.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenon_ec2::wire::{InstanceShape, SpotPrice, ZoneOffering};
use tenon_ec2::{Market, Overheads, catalogue};
use tenon_model::{Price, Symbol, keys};

use super::{PriceSource, Prices, Scene};
use crate::Config;
use crate::ports::{Cloud, CloudError, CloudFailure};

/// The maps are by instance type, and prices are in billionths of a dollar an hour.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    region: Symbol,
    /// When AWS was asked. `None` for the built-in catalogue.
    read_at: Option<Timestamp>,
    shapes: Vec<InstanceShape>,
    zones: BTreeMap<Symbol, BTreeSet<Symbol>>,
    /// Empty if the built-in prices stand in.
    on_demand: BTreeMap<Symbol, u64>,
    /// By zone too. Empty if on-demand prices stand in.
    spot: BTreeMap<Symbol, BTreeMap<Symbol, u64>>,
}

fn by_type(offerings: impl IntoIterator<Item = ZoneOffering>) -> BTreeMap<Symbol, BTreeSet<Symbol>> {
    let mut zones = BTreeMap::<_, BTreeSet<_>>::new();
    for ZoneOffering { instance_type, zone } in offerings {
        zones.entry(instance_type).or_default().insert(zone);
    }
    zones
}

impl Listing {
    /// Only the types and their zones must be had. As in the controller, prices have stand-ins.
    pub async fn from_aws(cloud: &dyn Cloud, config: &Config, now: Timestamp) -> Result<Self, CloudError> {
        let on_demand = async { if config.isolated_vpc { Ok(Vec::new()) } else { cloud.on_demand_prices().await } };
        let prices = async { Ok(futures::join!(on_demand, cloud.spot_prices())) };
        let (shapes, offerings, (on_demand, spot_prices)) =
            futures::try_join!(cloud.describe_instance_types(), cloud.describe_offerings(), prices)?;
        if shapes.is_empty() || offerings.is_empty() {
            return Err(CloudError::new(CloudFailure::Unavailable, "EmptyListing", "EC2 listed nothing"));
        }
        let (mut spot_prices, mut spot) = (spot_prices.unwrap_or_default(), BTreeMap::<_, BTreeMap<_, _>>::new());
        spot_prices.sort_by_key(|one| (one.since, one.price));
        for SpotPrice { instance_type, zone, price, .. } in spot_prices.into_iter().filter(|one| one.price.0 > 0) {
            spot.entry(instance_type).or_default().insert(zone, price.0);
        }
        let on_demand = on_demand.unwrap_or_default().into_iter().map(|(name, price)| (name, price.0)).collect();
        Ok(Self {
            region: cloud.region().into(),
            read_at: Some(now),
            shapes,
            zones: by_type(offerings),
            on_demand,
            spot,
        })
    }

    /// The catalogue knows what three zones sell. Any other is taken to sell everything.
    pub fn built_in(region: &str, scene: &Scene) -> Self {
        let shapes = catalogue::shapes();
        let mut offerings = catalogue::offerings();
        for zone in scene.zones(region).into_keys().filter(|zone| catalogue::ZONES.iter().all(|known| zone != known.0))
        {
            let sold = |shape: &InstanceShape| ZoneOffering { instance_type: shape.name.clone(), zone: zone.clone() };
            offerings.extend(shapes.iter().map(sold));
        }
        offerings.extend(scene.machine_labels().filter_map(|labels| {
            let (instance_type, zone) = (labels.get(keys::INSTANCE_TYPE)?.clone(), labels.get(keys::ZONE)?.clone());
            Some(ZoneOffering { instance_type, zone })
        }));
        let zones = by_type(offerings);
        let spot = catalogue::on_demand_prices(region).into_iter().filter_map(|(name, on_demand)| {
            let price = |zone: &Symbol| (zone.clone(), catalogue::synthetic_spot_price(on_demand, &name, zone).0);
            let prices = zones.get(&name)?.iter().map(price).collect();
            Some((name, prices))
        });
        let spot = spot.collect();
        Self { region: region.into(), read_at: None, shapes, zones, on_demand: BTreeMap::new(), spot }
    }

    pub fn region(&self) -> &Symbol {
        &self.region
    }

    pub(super) fn market(&self, config: &Config) -> Market {
        let overheads = Overheads { vm_memory: config.vm_memory_overhead, reserved_enis: config.reserved_enis };
        let mut market = Market::new(&self.region, overheads);
        market.set_shapes(self.shapes.clone());
        let offerings = self.zones.iter().flat_map(|(name, zones)| {
            zones.iter().map(|zone| ZoneOffering { instance_type: name.clone(), zone: zone.clone() })
        });
        market.set_offerings(offerings.collect());
        market
            .merge_on_demand_prices(self.on_demand.iter().map(|(name, price)| (name.clone(), Price(*price))).collect());
        let spot = self.spot.iter().flat_map(|(name, prices)| {
            prices.iter().map(|(zone, price)| SpotPrice {
                instance_type: name.clone(),
                zone: zone.clone(),
                price: Price(*price),
                since: Timestamp::UNIX_EPOCH,
            })
        });
        market.merge_spot_prices(spot.collect());
        market
    }

    pub(super) fn prices(&self) -> Prices {
        let (region, built) = (self.region.clone(), catalogue::PRICES_DATE);
        let priced_in = if catalogue::has_prices_for(&region) { &region } else { catalogue::REGION };
        let Some(read_at) = self.read_at else {
            let borrowed = if priced_in == &*region { String::new() } else { format!(", as it has none for {region}") };
            let summary = format!(
                "Instances only, from the built-in catalogue: {priced_in} prices of {built}{borrowed}. Spot prices are \
                 synthetic, and AWS may not sell every type in your zones."
            );
            return Prices { source: PriceSource::BuiltIn, region: priced_in.into(), date: built.to_owned(), summary };
        };
        let date = read_at.strftime("%F").to_string();
        let mut summary = format!("Instances only, at AWS's list prices in {region} of {date}.");
        if self.on_demand.is_empty() {
            summary += &format!(" The Pricing API gave nothing, so on-demand prices are {priced_in}'s of {built}.");
        }
        if self.spot.is_empty() {
            summary += " EC2 gave no spot prices, so spot counts at on-demand prices.";
        }
        Prices { source: PriceSource::Aws, region, date, summary }
    }
}
