//! A small cluster for this crate's tests, on the built-in catalogue.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_model::{Claim, ClassRef, Meta, Price, Version, keys};

use crate::wire::{Image, InstanceShape, SpotPrice, Subnet};
use crate::{
    Ami, ClusterFacts, Invalid, Market, Overheads, ResolvedClass, Settings, catalogue, choose_images, zones_of,
};

pub const OVERHEADS: Overheads = Overheads { vm_memory: 0.075, reserved_enis: 0 };

static SHAPES: LazyLock<Vec<InstanceShape>> = LazyLock::new(catalogue::shapes);

/// Spot costs 40% of on-demand.
static MARKET: LazyLock<Market> = LazyLock::new(|| {
    let mut market = Market::new(catalogue::REGION, OVERHEADS);
    market.set_shapes(SHAPES.clone());
    market.set_offerings(catalogue::offerings());
    let spot = catalogue::on_demand_prices(catalogue::REGION).into_iter().flat_map(|(name, price)| {
        catalogue::ZONES.map(|(zone, _)| SpotPrice {
            instance_type: name.clone(),
            zone: zone.into(),
            price: Price(price.0 * 2 / 5),
            since: Timestamp::UNIX_EPOCH,
        })
    });
    market.merge_spot_prices(spot.collect());
    market
});

pub fn shape(name: &str) -> InstanceShape {
    SHAPES.iter().find(|shape| shape.name == name).unwrap().clone()
}

/// A usual class, with these fields of its spec replaced.
pub fn read(mut spec: Value) -> Result<Settings, Invalid> {
    let terms = json!([{"tags": {"karpenter.sh/discovery": "demo"}}]);
    for (field, usual) in [
        ("role", json!("nodes")),
        ("amiSelectorTerms", json!([{"alias": "al2023@latest"}])),
        ("subnetSelectorTerms", terms.clone()),
        ("securityGroupSelectorTerms", terms),
    ] {
        spec.as_object_mut().unwrap().entry(field).or_insert(usual);
    }
    let object = json!({"metadata": {"name": "default"}, "spec": spec});
    let (class, unknown_field) = tenon_api::read_class(&object.to_string()).unwrap();
    Settings::read(&class.spec, unknown_field.as_deref())
}

/// These fields of a spec, for an image of that family.
pub fn of_family(family: &str, mut spec: Value) -> Value {
    spec["amiFamily"] = json!(family);
    spec["amiSelectorTerms"] = json!([{"id": "ami-1"}]);
    spec
}

pub fn settings(spec: Value) -> Settings {
    read(spec).unwrap()
}

/// One for each build of an alias, with ids such as `ami-arm64-nvidia`.
pub fn images() -> Vec<Ami> {
    let found = settings(json!({})).images.parameters("1.34").into_iter().map(|parameter| {
        let path: Vec<_> = parameter.name.rsplit('/').collect();
        let image =
            Image { id: format!("ami-{}-{}", path[3], path[2]), architecture: path[3].into(), ..Image::default() };
        (image, parameter.variant)
    });
    choose_images(found.collect(), Timestamp::UNIX_EPOCH)
}

pub fn cluster() -> ClusterFacts {
    ClusterFacts {
        name: "demo".into(),
        endpoint: "https://demo.example".into(),
        ca_bundle: "Q0E=".into(),
        service_cidr: "172.20.0.0/16".into(),
        version: "1.34".into(),
        dns_address: "172.20.0.10".parse().ok(),
    }
}

pub fn claim() -> Claim {
    Claim {
        meta: Meta { uid: "0b6a2f0e-7c1d-4a55-9d3e-5f1c2b8a9e47".into(), version: Version(1234), ..Meta::default() },
        labels: [(keys::NODE_POOL, "default"), (keys::NODE_CLASS, "default")].into_iter().collect(),
        class: ClassRef { name: "default".into(), ..ClassRef::default() },
        ..Claim::default()
    }
}

pub fn resolved(spec: Value) -> ResolvedClass {
    let subnets = catalogue::ZONES.map(|(zone, id)| Subnet {
        id: format!("subnet-{id:0>17}"),
        zone: zone.into(),
        zone_id: Some(id.into()),
        free_addresses: 1000,
    });
    let (settings, images) = (settings(spec), images());
    ResolvedClass {
        catalog: Arc::new(MARKET.catalog(&settings.sizing, &images, &zones_of(&subnets))),
        settings: Arc::new(settings),
        cluster: cluster(),
        hash: "42".into(),
        hash_version: "v5",
        reservation_ids: Some(Default::default()),
        placement_group: None,
        subnets: subnets.into(),
        subnets_read_at: Timestamp::UNIX_EPOCH,
        security_group_ids: vec!["sg-1".into()],
        images,
        instance_profile: "demo_1".into(),
    }
}
