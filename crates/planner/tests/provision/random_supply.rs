//! The seeded random clusters again, with `minValues`, reservations and spot nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use tenon_model::{CapacityType, Catalog, DisruptionReason, Pool, Price, ValueSet, keys};
use tenon_planner::{Move, Prospects, provision, review};

use crate::checker::{admitted, check};
use crate::fixtures::*;
use crate::random::{any_world, checked_plan, one_in, pick};
use crate::random_moves::{any_prospects, made};

const SEEDS: u64 = 150;

/// Has enough types of each size for spot to be replaced.
fn any_catalog(random: &mut Rng) -> Arc<Catalog> {
    let plain = catalog();
    let price = |name: &str| plain.offering(name, "a", "on-demand").unwrap().price.usd_per_hour();
    let mut priced: Vec<_> = plain.types().iter().map(|kind| (kind.clone(), price(&kind.name))).collect();
    for family in 0..pick(random, [0, 0, 8]) {
        let (gib, usd) = (pick(random, [2, 4, 8]), 0.04 + random.f64() / 25.0);
        priced.extend([2, 4, 8].map(|cpus| (instance_type(&format!("f{family}"), cpus, gib, 0), usd * cpus as f64)));
    }
    let reservations = ["one", "two", "three"]
        .map(|id| (id, pick(random, ["c.2", "m.4", "m.4", "arm.8", "g.4"]), pick(random, ZONES), random.u32(..3)));
    with_reservations(&catalog_of(priced, &ZONES), &reservations[..random.usize(..=3)])
}

fn any_varied_world(seed: u64) -> World {
    let (World(mut snapshot), random) = (any_world(seed), &mut Rng::with_seed(!seed));
    let catalog = any_catalog(random);
    for supply in &mut snapshot.supplies {
        let minimums = [
            (keys::INSTANCE_TYPE, pick(random, [0, 0, 2, 5, 9])),
            (FAMILY, pick(random, [0, 0, 2, 4])),
            (pick(random, [keys::ZONE, keys::CAPACITY_TYPE, CPUS]), pick(random, [0, 0, 0, 2])),
        ];
        let mut pool = varied(Pool::clone(&supply.pool), &minimums);
        let ways = pool.requirements.get(keys::CAPACITY_TYPE).and_then(ValueSet::listed).unwrap().clone();
        let ways = ValueSet::one_of(ways.into_iter().chain((!one_in(random, 4)).then(|| "reserved".into())));
        let others = pool.requirements.iter().filter(|(key, _)| *key != keys::CAPACITY_TYPE);
        let others = others.map(|(key, values)| (key.clone(), values.clone()));
        pool.requirements = others.chain([(keys::CAPACITY_TYPE.into(), ways)]).collect();
        (supply.pool, supply.catalog) = (Arc::new(pool), catalog.clone());
    }
    snapshot.relaxes_min_values = one_in(random, 3);
    let (short_zone, short_type) = (pick(random, ["a", "b", "", ""]), random.usize(..8));
    World(snapshot).short_of(|offering| offering.zone == short_zone || offering.instance_type == short_type)
}

#[test]
fn random_plans_keep_to_min_values_and_stock() {
    let (mut kept, mut relaxed, mut refused, mut reserved) = (0, 0, 0, 0);
    for seed in 0..SEEDS {
        let world = any_varied_world(seed);
        let plan = checked_plan(&world.0, seed);
        if plan.unplaced.is_empty() {
            let again = provision(&world.after(&plan, false, |_| None).0);
            assert!(again.claims.is_empty(), "seed {seed}: planning again launches more");
        }
        for claim in &plan.claims {
            kept += usize::from(!claim.min_values.is_empty() && !claim.relaxes_min_values);
            relaxed += usize::from(claim.relaxes_min_values);
            reserved += usize::from(listed(claim, keys::CAPACITY_TYPE) == ["reserved"]);
        }
        refused += plan.unplaced.iter().filter(|group| group.reason.contains("minValues")).count();
    }
    let counts = [kept, relaxed, refused, reserved];
    assert!(counts.iter().all(|count| *count > SEEDS as usize / 10), "{counts:?}");
}

fn any_mixed_prospects(seed: u64) -> Prospects {
    let (mut prospects, random) = (any_prospects(any_varied_world(seed), seed), &mut Rng::with_seed(seed));
    prospects.snapshot.replaces_spot = !one_in(random, 4);
    for node in &mut prospects.candidates {
        let purchase = node.purchase.as_mut().unwrap();
        purchase.capacity_type = pick(random, [CapacityType::OnDemand, CapacityType::Spot, CapacityType::Spot]);
        if one_in(random, 6) {
            (purchase.capacity_type, purchase.price) = (CapacityType::Reserved, Price(random.u64(1..50)));
        }
        let host = prospects.snapshot.hosts.iter_mut().find(|host| host.id == node.host).unwrap();
        host.labels = host.labels.with(keys::CAPACITY_TYPE, purchase.capacity_type.as_str());
    }
    prospects
}

#[test]
fn random_moves_keep_the_rules_of_spot_and_of_reservations_and_save_at_any_launch() {
    let (mut spot_swaps, mut onto_reservations, mut with_min_values) = (0, 0, 0);
    for seed in 0..SEEDS {
        let prospects = any_mixed_prospects(seed);
        let moves = review(prospects.clone()).moves;
        let (snapshot, plan) = made(&prospects, &moves);
        assert_eq!(check(&snapshot, &plan), Ok(()), "seed {seed}");

        for Move { hosts, plan, .. } in moves.iter().filter(|found| found.reason == DisruptionReason::Underutilized) {
            let removed = prospects.candidates.iter().filter(|node| hosts.contains(&node.host));
            let removed: Vec<_> = removed.flat_map(|node| &node.purchase).collect();
            let removes = |way| removed.iter().any(|purchase| purchase.capacity_type == way);
            let launches: Vec<_> =
                plan.claims.iter().map(|claim| admitted(&snapshot.supplies[0].catalog, claim)).collect();
            let dearest: Price = launches.iter().map(|offerings| offerings.last().unwrap().price).sum();
            assert!(dearest.0 * 20 <= removed.iter().map(|purchase| purchase.price.0 * 19 + 20).sum(), "seed {seed}");

            if removes(CapacityType::Reserved) {
                let destinations =
                    snapshot.hosts.iter().filter(|host| plan.placements.iter().any(|to| to.host == host.id));
                let mut ways = destinations.map(|host| host.labels.get(keys::CAPACITY_TYPE));
                assert!(launches.is_empty() && ways.all(|way| way == Some(&"reserved".into())), "seed {seed}");
            }
            for offerings in &launches {
                let way = offerings[0].capacity_type;
                assert!(offerings.iter().all(|offering| offering.capacity_type == way), "seed {seed}");
                if way == CapacityType::Spot && removes(CapacityType::Spot) {
                    let types = offerings.iter().map(|offering| offering.instance_type).collect::<BTreeSet<_>>().len();
                    assert!(snapshot.replaces_spot && (launches.len() < hosts.len() || types >= 15), "seed {seed}");
                    spot_swaps += 1;
                }
                onto_reservations += usize::from(way == CapacityType::Reserved);
            }
            with_min_values += plan.claims.iter().filter(|claim| !claim.min_values.is_empty()).count();
        }
    }
    let counts = [spot_swaps, onto_reservations, with_min_values];
    assert!(counts.iter().all(|count| *count > SEEDS as usize / 20), "{counts:?}");
}

#[test]
fn the_checker_finds_too_few_values_and_an_overbooked_reservation() {
    let strict = |least| World::new([varied(pool("default", &[]), &[(FAMILY, least)])]).pending(1, app("web", 100));
    let mut plan = strict(2).plan();
    assert!(check(&strict(3).0, &plan).unwrap_err().contains("lacks the minValues"));
    plan.claims[0].min_values = [(FAMILY, 4)].into_iter().collect();
    assert!(check(&strict(4).0, &plan).unwrap_err().contains("and not 4"));

    let stocked = |stock| {
        let catalog = with_reservations(&catalog(), &[("one", "c.2", "a", stock)]);
        World::selling(&catalog, [pool("default", &[one_of(keys::CAPACITY_TYPE, &["reserved"])])])
            .pending(2, app("web", 1500))
    };
    assert!(check(&stocked(1).0, &stocked(2).plan()).unwrap_err().contains("overbooked"));
}
