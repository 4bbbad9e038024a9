//! The built-in catalogue: real instance shapes and on-demand prices, as `scripts/catalogue.py` wrote them.
//!
//! Each call for shapes or prices parses the embedded text afresh, so that a controller with live data holds no second copy.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;
use sha2::{Digest, Sha256};
use tenon_model::{Price, Symbol};

use crate::wire::{Device, InstanceShape, ZoneOffering};

pub const REGION: &str = "us-east-1";

/// Names and ids. The pairing differs between AWS accounts.
pub const ZONES: [(&str, &str); 3] =
    [("us-east-1a", "use1-az1"), ("us-east-1b", "use1-az2"), ("us-east-1c", "use1-az4")];

/// When the on-demand prices were collected, as `YYYY-MM-DD to YYYY-MM-DD`: they have several sources.
pub const PRICES_DATE: &str = include_str!("../data/prices-date.txt").trim_ascii_end();

const SHAPES: &str = include_str!("../data/shapes.csv");
const PRICES: &str = include_str!("../data/prices.csv");
const BRANCH_INTERFACES: &str = include_str!("../data/branch-interfaces.csv");
const BANDWIDTHS: &str = include_str!("../data/bandwidths.csv");

/// Sixteen real spot prices in us-east-1 lay between these percentages of on-demand.
const LEAST_SPOT_PERCENT: u64 = 31;
const MOST_SPOT_PERCENT: u64 = 49;

/// Every HVM type for x86_64 and arm64, in order of name. The newest families have no built-in price.
pub fn shapes() -> Vec<InstanceShape> {
    shape_rows().map(ShapeRow::into_shape).collect()
}

/// What is sold in [`ZONES`].
pub fn offerings() -> Vec<ZoneOffering> {
    let mut offerings = Vec::new();
    for row in shape_rows() {
        let zones = ZONES.iter().filter(|(zone, _)| zone.ends_with(|letter| row.zones.contains(letter)));
        offerings.extend(zones.map(|&(zone, _)| ZoneOffering { instance_type: row.name.clone(), zone: zone.into() }));
    }
    offerings
}

/// Linux prices by instance type. A region that the catalogue lacks gets those of [`REGION`].
///
/// A price does not mean that the type is sold there: those marked `~` are estimated from another region's.
pub fn on_demand_prices(region: &str) -> Vec<(Symbol, Price)> {
    let mut table = csv::Reader::from_reader(PRICES.as_bytes());
    let column = table.headers().ok().and_then(|headers| {
        let column_of = |region| headers.iter().position(|header| header == region);
        column_of(region).or_else(|| column_of(REGION))
    });
    let priced = |row: csv::StringRecord| {
        let usd = row.get(column?)?.trim_start_matches('~').parse().ok()?;
        Some((row.get(0)?.into(), Price::from_usd_per_hour(usd)))
    };
    table.records().flatten().filter_map(priced).collect()
}

pub fn has_prices_for(region: &str) -> bool {
    PRICES.lines().take(1).flat_map(|regions| regions.split(',').skip(2)).any(|known| known == region)
}

/// A made-up price for the simulator: 31 to 49% of on-demand, always the same for one type in one zone.
pub fn synthetic_spot_price(on_demand: Price, instance_type: &str, zone: &str) -> Price {
    let [draw, ..]: [u8; 32] = Sha256::digest(format!("{instance_type}/{zone}")).into();
    let percent = LEAST_SPOT_PERCENT + u64::from(draw) % (MOST_SPOT_PERCENT - LEAST_SPOT_PERCENT + 1);
    Price(on_demand.0 / 100 * percent)
}

type Figures = LazyLock<BTreeMap<&'static str, Option<i64>>>;

fn figures(table: &'static str) -> BTreeMap<&'static str, Option<i64>> {
    let rows = table.lines().skip(1).filter_map(|row| row.split_once(','));
    rows.map(|(name, figure)| (name, figure.parse().ok())).collect()
}

/// How many pods with security groups of their own a type can hold. No API tells.
pub fn branch_interfaces(instance_type: &str) -> i64 {
    static COUNTS: Figures = LazyLock::new(|| figures(BRANCH_INTERFACES));
    COUNTS.get(instance_type).copied().flatten().unwrap_or_default()
}

/// For a type whose bandwidth label under Karpenter is not EC2's baseline: its Mbit/s, or that it has no such label.
pub(crate) fn stated_bandwidth(instance_type: &str) -> Option<Option<i64>> {
    static MEGABITS: Figures = LazyLock::new(|| figures(BANDWIDTHS));
    MEGABITS.get(instance_type).copied()
}

/// A test shows that every row is readable.
fn shape_rows() -> impl Iterator<Item = ShapeRow> {
    csv::Reader::from_reader(SHAPES.as_bytes()).into_deserialize().flatten()
}

#[derive(Deserialize)]
struct ShapeRow {
    name: Symbol,
    /// The last letter of each zone that sells the type.
    zones: String,
    architecture: Symbol,
    vcpus: i64,
    memory_mib: i64,
    bare_metal: bool,
    hypervisor: Option<Symbol>,
    cpu_manufacturer: Option<Symbol>,
    clock_ghz: Option<f64>,
    nested_virtualization: bool,
    supports_spot: bool,
    supports_on_demand: bool,
    /// This list and the next are separated by spaces.
    placement_strategies: String,
    network_cards: String,
    network_interfaces: i64,
    supports_ena: bool,
    efa_interfaces: i64,
    ipv4_addresses_per_interface: i64,
    network_gbps: Option<f64>,
    encryption_in_transit: bool,
    ebs_mbps: Option<i64>,
    ebs_attachments: Option<i64>,
    ebs_attachments_are_dedicated: bool,
    instance_store_gb: Option<i64>,
    instance_store_is_nvme: bool,
    gpu_name: Option<Symbol>,
    gpu_manufacturer: Option<Symbol>,
    gpu_count: Option<i64>,
    gpu_memory_mib: Option<i64>,
    inference_name: Option<Symbol>,
    inference_manufacturer: Option<Symbol>,
    inference_count: Option<i64>,
    inference_memory_mib: Option<i64>,
    neuron_name: Option<Symbol>,
    neuron_manufacturer: Option<Symbol>,
    neuron_count: Option<i64>,
    neuron_memory_mib: Option<i64>,
    neuron_cores: Option<i64>,
}

impl ShapeRow {
    fn into_shape(self) -> InstanceShape {
        InstanceShape {
            name: self.name,
            architecture: self.architecture,
            vcpus: self.vcpus,
            memory_mib: self.memory_mib,
            bare_metal: self.bare_metal,
            hypervisor: self.hypervisor,
            cpu_manufacturer: self.cpu_manufacturer,
            clock_ghz: self.clock_ghz,
            nested_virtualization: self.nested_virtualization,
            supports_spot: self.supports_spot,
            supports_on_demand: self.supports_on_demand,
            placement_strategies: self.placement_strategies.split_whitespace().map(Symbol::from).collect(),
            network_interfaces: self.network_interfaces,
            network_cards: self.network_cards.split_whitespace().flat_map(str::parse).collect(),
            supports_ena: self.supports_ena,
            efa_interfaces: self.efa_interfaces,
            ipv4_addresses_per_interface: self.ipv4_addresses_per_interface,
            network_gbps: self.network_gbps,
            encryption_in_transit: self.encryption_in_transit,
            ebs_mbps: self.ebs_mbps,
            ebs_attachments: self.ebs_attachments,
            ebs_attachments_are_dedicated: self.ebs_attachments_are_dedicated,
            instance_store_gb: self.instance_store_gb,
            instance_store_is_nvme: self.instance_store_is_nvme,
            gpus: devices(self.gpu_name, self.gpu_manufacturer, self.gpu_count, self.gpu_memory_mib, None),
            neuron_devices: devices(
                self.neuron_name,
                self.neuron_manufacturer,
                self.neuron_count,
                self.neuron_memory_mib,
                self.neuron_cores,
            ),
            inference_accelerators: devices(
                self.inference_name,
                self.inference_manufacturer,
                self.inference_count,
                self.inference_memory_mib,
                None,
            ),
        }
    }
}

fn devices(
    name: Option<Symbol>,
    manufacturer: Option<Symbol>,
    count: Option<i64>,
    memory_mib: Option<i64>,
    cores: Option<i64>,
) -> Vec<Device> {
    Vec::from_iter(name.map(|name| Device {
        name,
        manufacturer: manufacturer.unwrap_or_default(),
        count: count.unwrap_or_default(),
        memory_mib: memory_mib.unwrap_or_default(),
        cores: cores.unwrap_or_default(),
    }))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn device(name: &str, manufacturer: &str, count: i64, memory_mib: i64, cores: i64) -> Device {
        Device { name: name.into(), manufacturer: manufacturer.into(), count, memory_mib, cores }
    }

    fn prices(region: &str) -> BTreeMap<Symbol, Price> {
        on_demand_prices(region).into_iter().collect()
    }

    #[test]
    fn every_row_is_readable_and_a_priced_type_has_a_price_in_every_region() {
        assert_eq!(shapes().len(), SHAPES.lines().count() - 1);
        let mut lines = PRICES.lines().map(|line| line.split(',').skip(2));
        let regions = lines.next().unwrap();
        let cells = lines.flatten().count();
        let all: Vec<_> = regions.flat_map(on_demand_prices).collect();
        assert_eq!(all.len(), cells);
        assert!(all.iter().all(|(_, price)| price.0 > 0));
        let (first, last) = PRICES_DATE.split_once(" to ").unwrap();
        assert!(first.parse::<jiff::civil::Date>().unwrap() < last.parse().unwrap());
    }

    #[test]
    fn shapes_have_their_published_figures() {
        let shapes: BTreeMap<_, _> = shapes().into_iter().map(|shape| (shape.name.clone(), shape)).collect();
        let m5_large = InstanceShape {
            name: "m5.large".into(),
            architecture: "x86_64".into(),
            vcpus: 2,
            memory_mib: 8192,
            hypervisor: Some("nitro".into()),
            cpu_manufacturer: Some("Intel".into()),
            clock_ghz: Some(3.1),
            supports_spot: true,
            supports_on_demand: true,
            placement_strategies: ["cluster", "partition", "spread"].map(Symbol::from).into(),
            network_interfaces: 3,
            network_cards: vec![3],
            supports_ena: true,
            ipv4_addresses_per_interface: 10,
            network_gbps: Some(0.75),
            ebs_mbps: Some(4750),
            ebs_attachments: Some(27),
            ..InstanceShape::default()
        };
        assert_eq!(shapes["m5.large"], m5_large);
        assert_eq!(shapes["c6g.xlarge"].architecture, "arm64");
        assert!(shapes["m5.metal"].bare_metal && shapes["m5.metal"].hypervisor.is_none());

        let g5 = &shapes["g5.xlarge"];
        assert_eq!(g5.gpus, [device("A10G", "NVIDIA", 1, 22888, 0)]);
        assert_eq!((g5.instance_store_gb, g5.instance_store_is_nvme), (Some(250), true));
        assert_eq!(shapes["inf2.xlarge"].neuron_devices, [device("Inferentia2", "AWS", 1, 32768, 2)]);

        // It has 32 network cards.
        let p5 = &shapes["p5.48xlarge"];
        assert_eq!((p5.network_interfaces, p5.network_gbps), (2, Some(3200.0)));
        assert_eq!((p5.network_cards.len(), p5.efa_interfaces), (32, 32));
        assert!(!shapes.contains_key("mac2.metal"));
    }

    #[test]
    fn common_types_are_sold_in_every_zone_and_some_in_fewer() {
        let mut zones: BTreeMap<Symbol, Vec<Symbol>> = BTreeMap::new();
        for offering in offerings() {
            zones.entry(offering.instance_type).or_default().push(offering.zone);
        }
        assert_eq!(zones["m5.large"], ZONES.map(|(name, _)| name));
        assert!(zones.values().any(|zones| zones.len() < ZONES.len()));
    }

    #[test]
    fn prices_are_repaired_and_gpu_prices_overridden() {
        let prices = prices(REGION);
        // The source has these right, 6% high, zero and 79% high.
        for (name, usd) in [("m5.large", 0.096), ("c6g.xlarge", 0.136), ("t3.medium", 0.0416), ("p5.48xlarge", 55.04)] {
            assert_eq!(prices[name], Price::from_usd_per_hour(usd), "{name}");
        }
    }

    #[test]
    fn a_region_has_its_own_prices_and_an_unknown_one_borrows_the_default() {
        assert_eq!(prices("eu-west-1")["m5.large"], Price::from_usd_per_hour(0.107));
        assert_eq!(prices("cn-north-1"), prices(REGION));
    }

    #[test]
    fn a_price_that_the_source_lacks_comes_from_a_like_region() {
        assert_eq!(prices("us-west-2")["g5.xlarge"], Price::from_usd_per_hour(1.006));
        assert_eq!(prices(REGION)["g5.4xlarge"], Price::from_usd_per_hour(1.624));
    }

    #[test]
    fn newer_families_have_prices_in_every_size_and_govcloud_has_its_own() {
        let (usual, gov) = (prices(REGION), prices("us-gov-west-1"));
        let newer = ["m8i.", "c8i.", "r8i.", "m8a.", "c8a.", "m8i-flex.", "c8gn.", "i7i.", "m9g.", "g6f.", "p6-b200."];
        for family in newer {
            let sizes: Vec<_> = SHAPES.lines().filter(|row| row.starts_with(family)).collect();
            let is_priced = |row: &&str| usual.contains_key(row.split(',').next().unwrap());
            assert!(!sizes.is_empty() && sizes.iter().all(is_priced), "{family}");
        }
        assert_eq!([usual["m8i.large"], gov["m8i.large"]], [0.10584, 0.1334].map(Price::from_usd_per_hour));
    }

    #[test]
    fn synthetic_spot_prices_vary_within_the_observed_range() {
        let spot =
            |offering: &ZoneOffering| synthetic_spot_price(Price(100), &offering.instance_type, &offering.zone).0;
        assert_eq!(offerings().iter().map(spot).collect::<BTreeSet<_>>(), (31..=49).collect());
    }
}
