//! What may be launched: the built-in catalogue, and two pools on it.

use std::sync::{Arc, LazyLock};

use tenon_ec2::wire::{Image, SpotPrice};
use tenon_ec2::{Market, Overheads, Sizing, Variant, catalogue, choose_images};
use tenon_model::{Catalog, Operator, Pool, Requirements, Resources, ValueSet, keys};
use tenon_planner::Supply;

pub(crate) const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const GENERATION: &str = "karpenter.k8s.aws/instance-generation";

/// The controller's defaults.
const OVERHEADS: Overheads = Overheads { vm_memory: 0.075, reserved_enis: 0 };

static CATALOG: LazyLock<Arc<Catalog>> = LazyLock::new(|| {
    use Variant::{Neuron, Nvidia, Standard};
    let builds = [("x86_64", Standard), ("x86_64", Nvidia), ("x86_64", Neuron), ("arm64", Standard), ("arm64", Nvidia)];
    let image = |(arch, variant): (&str, _)| (Image { architecture: arch.into(), ..Image::default() }, Some(variant));
    let images = choose_images(builds.map(image).into(), Default::default());
    let zones = catalogue::ZONES.map(|(zone, id)| (zone.into(), Some(id.into()))).into();
    Arc::new(market().catalog(&Sizing::default(), &images, &zones))
});

fn market() -> Market {
    let mut market = Market::new(catalogue::REGION, OVERHEADS);
    market.set_shapes(catalogue::shapes());
    market.set_offerings(catalogue::offerings());
    let spot = catalogue::on_demand_prices(catalogue::REGION).into_iter().flat_map(|(name, on_demand)| {
        catalogue::ZONES.map(|(zone, _)| SpotPrice {
            instance_type: name.clone(),
            zone: zone.into(),
            price: catalogue::synthetic_spot_price(on_demand, &name, zone),
            since: Default::default(),
        })
    });
    market.merge_spot_prices(spot.collect());
    market
}

/// Everything that a default AL2023 class can launch in three zones of us-east-1, with the simulator's spot prices.
pub fn catalog() -> Arc<Catalog> {
    CATALOG.clone()
}

/// On-demand amd64 types of the categories c, m and r, newer than the second generation.
pub fn general_purpose() -> Supply {
    let listed = [
        (keys::ARCH, ValueSet::one_of(["amd64"])),
        (keys::CAPACITY_TYPE, ValueSet::one_of(["on-demand"])),
        (CATEGORY, ValueSet::one_of(["c", "m", "r"])),
    ];
    let recent = ValueSet::new(Operator::Gt, ["2"]).map(|values| (GENERATION, values));
    supply("general-purpose", listed.into_iter().chain(recent).collect())
}

/// Every type, on spot and on demand.
pub fn wide_open() -> Supply {
    supply("wide-open", Requirements::from_iter([(keys::CAPACITY_TYPE, ValueSet::one_of(["spot", "on-demand"]))]))
}

fn supply(name: &str, requirements: Requirements) -> Supply {
    let labels = [(keys::NODE_POOL, name), (keys::NODE_CLASS, "default")].into_iter().collect();
    let mut pool = Pool { labels, requirements, ..Pool::default() };
    pool.meta.name = name.into();
    Supply {
        pool: Arc::new(pool),
        catalog: catalog(),
        available: CATALOG.select(|_| true),
        in_use: Resources::default(),
    }
}
