//! NodeOverlays, from their manifests to the catalogues that they make.

use std::sync::Arc;

use serde_json::json;
use tenon_api::read_overlay;
use tenon_model::{
    CapacityType, Catalog, InstanceType, Labels, Offering, Overlaid, Overlay, OverlayVerdict, Overlays, Price,
    Requirements, Resources, keys,
};

use crate::{patched, yaml};

const FUSE: &str = "example.com/fuse";

fn overlay(name: &str, spec: &str) -> Arc<Overlay> {
    let object = patched("NodeOverlay", "", json!({"metadata": {"name": name}, "spec": yaml(spec)}));
    Arc::new(read_overlay(&object.to_string()).unwrap())
}

/// `small` costs a dollar on demand and `large` two. Spot costs a quarter of that.
fn catalog() -> Arc<Catalog> {
    let kind = |name: &str| InstanceType {
        name: name.into(),
        labels: Labels::default().with(keys::INSTANCE_TYPE, name),
        capacity: Resources::from_iter([(keys::MEMORY, 8 << 30), ("nvidia.com/gpu", 1)]),
        allocatable: Resources::from_iter([(keys::MEMORY, 7 << 30), ("nvidia.com/gpu", 1)]),
        exotic: false,
    };
    let offerings = [0, 1].into_iter().flat_map(|instance_type| {
        [(CapacityType::OnDemand, 1.0), (CapacityType::Spot, 0.25)].map(|(capacity_type, share)| Offering {
            instance_type,
            zone: "a".into(),
            capacity_type,
            price: Price::from_usd_per_hour(share * (instance_type + 1) as f64),
            labels: Labels::default().with(keys::CAPACITY_TYPE, capacity_type.as_str()),
            stock: None,
        })
    });
    Arc::new(Catalog::new(vec![kind("small"), kind("large")], offerings.collect()))
}

fn pool_labels(name: &str) -> Labels {
    Labels::default().with(keys::NODE_POOL, name).with("team", "a")
}

fn judged(specs: &[(&str, &str)]) -> Overlays {
    Overlays::new(specs.iter().map(|(name, spec)| overlay(name, spec)), &[(&pool_labels("web"), &catalog())])
}

fn overlaid(specs: &[(&str, &str)]) -> Overlaid {
    judged(specs).apply(&pool_labels("web"), &catalog())
}

/// Of `small` and `large` on demand, and then as spot.
fn prices(overlaid: &Overlaid) -> [f64; 4] {
    let all = [("small", "on-demand"), ("large", "on-demand"), ("small", "spot"), ("large", "spot")];
    all.map(|(kind, way)| overlaid.catalog.offering(kind, "a", way).unwrap().price.usd_per_hour())
}

fn only(key: &str, value: &str) -> String {
    format!("requirements: [{{key: {key}, operator: In, values: [{value}]}}]")
}

fn exactly(key: &str, value: &str) -> Requirements {
    Requirements::exactly(&Labels::default().with(key, value))
}

#[test]
fn each_form_of_price_is_applied_and_none_goes_below_zero() {
    for (spec, expected) in [
        ("price: '0.3'", [0.3; 4]),
        ("priceAdjustment: '+1.5'", [2.5, 3.5, 1.75, 2.0]),
        ("priceAdjustment: '-.5'", [0.5, 1.5, 0.0, 0.0]),
        ("priceAdjustment: +10%", [1.1, 2.2, 0.275, 0.55]),
        ("priceAdjustment: -12.5%", [0.875, 1.75, 0.21875, 0.4375]),
        ("priceAdjustment: -100%", [0.0; 4]),
        (&format!("price: '{}'", "9".repeat(400)), [1e6; 4]),
        (&format!("priceAdjustment: +{}%", "9".repeat(400)), [1e6; 4]),
    ] {
        assert_eq!(prices(&overlaid(&[("a", spec)])), expected, "{spec}");
    }
}

#[test]
fn repriced_offerings_are_sorted_again_and_still_known() {
    let found = overlaid(&[("a", &format!("{{price: '0.1', {}}}", only(keys::INSTANCE_TYPE, "large")))]);
    assert_eq!(found.catalog.type_of(&found.catalog.offerings()[0]).name, "large");
    assert!(!found.changes_price(&exactly(keys::INSTANCE_TYPE, "small")));
    let annotations = found.annotations(&exactly(keys::INSTANCE_TYPE, "large"));
    assert_eq!(annotations, Labels::default().with(keys::PRICE_OVERLAY_APPLIED, "true"));
}

#[test]
fn the_highest_weight_wins_each_price_and_each_resource_and_nothing_stacks() {
    let heavy =
        format!("{{weight: 9, priceAdjustment: '+1', capacity: {{{FUSE}: 2}}, {}}}", only(keys::CAPACITY_TYPE, "spot"));
    let light = format!("{{priceAdjustment: -50%, capacity: {{{FUSE}: 1, nvidia.com/gpu: 4}}}}");
    let found = overlaid(&[("z", &light), ("a", &heavy)]);
    assert_eq!(prices(&found), [0.5, 1.0, 1.25, 1.5]);
    // One offering that matches gives its whole type the resource.
    for kind in found.catalog.types() {
        assert_eq!(
            [kind.capacity.get(FUSE), kind.allocatable.get(FUSE), kind.allocatable.get("nvidia.com/gpu")],
            [2, 2, 4]
        );
    }
    assert!(found.changes_capacity(&exactly(keys::CAPACITY_TYPE, "on-demand")));
}

#[test]
fn huge_pages_come_out_of_the_memory_and_zero_takes_a_resource_away() {
    let found = overlaid(&[("a", "capacity: {hugepages-2Mi: 2Gi, nvidia.com/gpu: 0}")]);
    let InstanceType { capacity, allocatable, .. } = &found.catalog.types()[0];
    assert_eq!(*allocatable, Resources::from_iter([(keys::MEMORY, 5 << 30), ("hugepages-2Mi", 2 << 30)]));
    assert_eq!(capacity.memory, 8 << 30);
}

#[test]
fn a_pool_that_no_overlay_selects_keeps_the_very_same_catalogue() {
    let catalog = catalog();
    for (requirements, applies) in [
        (only(keys::NODE_POOL, "web"), true),
        (only(keys::NODE_POOL, "batch"), false),
        (only("team", "a"), true),
        (only("cell", "a"), false),
        ("requirements: [{key: cell, operator: NotIn, values: [a]}]".to_owned(), true),
        (only("beta.kubernetes.io/instance-type", "small"), true),
        (only(keys::INSTANCE_TYPE, "other"), false),
    ] {
        let found = judged(&[("a", &format!("{{price: '7', {requirements}}}"))]).apply(&pool_labels("web"), &catalog);
        assert_eq!(!Arc::ptr_eq(&found.catalog, &catalog), applies, "{requirements}");
        assert_eq!(found.changes_price(&Requirements::default()), applies, "{requirements}");
    }
}

#[test]
fn of_two_that_overlap_at_one_weight_the_earlier_name_is_dropped_whole() {
    let (spot, on_demand) = (only(keys::CAPACITY_TYPE, "spot"), only(keys::CAPACITY_TYPE, "on-demand"));
    let (price, fuse) = ("price: '1'", format!("capacity: {{{FUSE}: 1}}"));
    let elsewhere = only(keys::NODE_POOL, "absent");
    for (a, b, is_conflict) in [
        (format!("{price}, {spot}"), "priceAdjustment: '+1'".to_owned(), true),
        (format!("{price}, {spot}"), format!("{price}, {on_demand}"), false),
        (format!("{fuse}, {spot}"), format!("{fuse}, {on_demand}"), true),
        (format!("{fuse}, {price}"), "capacity: {example.com/other: 1}".to_owned(), false),
        (format!("{fuse}, {price}, weight: 2"), format!("{fuse}, {price}"), false),
        (format!("{price}, {elsewhere}"), format!("{price}, {elsewhere}"), false),
    ] {
        let overlays = judged(&[("a", &format!("{{{a}}}")), ("b", &format!("{{{b}}}"))]);
        let fault = overlays.verdict("a").unwrap().fault();
        assert_eq!(fault.map(|(reason, _)| reason), is_conflict.then_some("Conflict"), "{a} with {b}");
        assert!(fault.is_none_or(|(_, message)| message.starts_with("NodeOverlay \"b\" has the same weight")));
        assert_eq!(overlays.verdict("b"), Some(&OverlayVerdict::Valid));
    }
    let found = overlaid(&[("a", &format!("{{{fuse}, price: '9'}}")), ("b", &format!("{{{price}, {spot}}}"))]);
    assert_eq!((prices(&found), found.catalog.types()[0].capacity.get(FUSE)), ([1.0, 2.0, 1.0, 1.0], 0));
}

#[test]
fn a_faulty_overlay_names_its_field_and_neither_applies_nor_conflicts() {
    for (fault, start) in [
        ("capacity: {vpc.amazonaws.com/efa: 1}".to_owned(), "capacity.vpc.amazonaws.com/efa: "),
        ("capacity: {example.com/fuse: -1}".to_owned(), "capacity.example.com/fuse: "),
        (only(keys::NODE_CLASS, "default"), "requirements[0].key: "),
        (only("team", "two words"), "requirements[0].values: "),
        (only(keys::CAPACITY_TYPE, "ondemand"), "requirements[0].values: "),
        ("future: 1".to_owned(), "future: this version"),
    ] {
        let overlays = judged(&[("a", "price: '1'"), ("b", &format!("{{price: '2', {fault}}}"))]);
        let (reason, message) = overlays.verdict("b").unwrap().fault().unwrap();
        assert!(reason == "RuntimeValidation" && message.starts_with(&format!("spec.{start}")), "{message}");
        assert_eq!(prices(&overlays.apply(&pool_labels("web"), &catalog())), [1.0; 4]);
    }
}
