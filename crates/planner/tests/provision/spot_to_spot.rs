//! Replacing spot nodes.

use tenon_model::CapacityType::Spot;
use tenon_model::keys;
use tenon_planner::{Prospects, Review, review};

use crate::checker::admitted;
use crate::consolidating::{bought_as, prospects};
use crate::fixtures::*;

/// Spot nodes, where `families` types of four CPUs cost 0.100, 0.101 and so on as spot.
fn cluster(families: u32, least_types: usize, nodes: &[(&str, f64, &[i64])]) -> Prospects {
    let priced = (0..families).map(|n| (instance_type(&format!("f{n}"), 4, 4, 0), 0.25 + 0.0025 * f64::from(n)));
    let pool = varied(pool("default", &[any_capacity()]), &[(keys::INSTANCE_TYPE, least_types)]);
    let mut world = World::selling(&catalog_of(priced.collect(), &ZONES), [pool]);
    world.0.replaces_spot = true;
    bought_as(prospects(world, nodes), &[Spot; 2])
}

fn cause(prospects: Prospects) -> String {
    let Review { moves, kept, .. } = review(prospects);
    assert!(moves.is_empty(), "{moves:?}");
    kept[0].cause.clone()
}

#[test]
fn with_the_gate_off_the_reason_names_it() {
    let mut prospects = cluster(40, 0, &[("old", 1.0, &[1000])]);
    prospects.snapshot.replaces_spot = false;
    assert!(cause(prospects).contains("SpotToSpotConsolidation"));
}

#[test]
fn one_node_needs_fifteen_types_that_all_save() {
    assert!(
        cause(cluster(14, 0, &[("old", 1.0, &[1000])]))
            .ends_with("15 cheaper instance types, and only 14 would hold its pods")
    );
    // The fifteenth costs 0.114, and must save 5%.
    assert!(
        cause(cluster(40, 0, &[("old", 0.119, &[1000])]))
            .ends_with("15 cheaper instance types, and fewer would save enough")
    );
    assert_eq!(review(cluster(40, 0, &[("old", 0.121, &[1000])])).moves.len(), 1);
}

#[test]
fn the_cheapest_fifteen_are_offered_and_none_of_them_is_replaced_again() {
    for (least_types, expected) in [(0, 15), (10, 15), (20, 20)] {
        let before = cluster(40, least_types, &[("old", 1.0, &[1000])]);
        let catalog = before.snapshot.supplies[0].catalog.clone();
        let claim = review(before).moves.remove(0).plan.claims.remove(0);
        assert_eq!(
            (listed(&claim, keys::INSTANCE_TYPE).len(), listed(&claim, keys::CAPACITY_TYPE)),
            (expected, vec!["spot"])
        );
        assert_eq!(claim.min_values.iter().map(|(_, least)| least).sum::<usize>(), least_types);
        for launched in admitted(&catalog, &claim) {
            let after = cluster(40, least_types, &[("new", launched.price.usd_per_hour(), &[1000])]);
            assert!(review(after).moves.is_empty());
        }
    }
}

#[test]
fn a_merger_needs_no_fifteen_but_swapping_two_for_two_does() {
    let two = |families, sizes| {
        let mut prospects = cluster(families, 0, &[("a", 1.0, sizes), ("b", 1.0, sizes)]);
        prospects.snapshot.hosts.iter_mut().for_each(|host| host.open = false);
        review(prospects).moves
    };
    for (families, expected) in [(3, 3), (40, 15)] {
        let [merger] = two(families, &[1500]).try_into().unwrap();
        let [claim] = merger.plan.claims.try_into().unwrap();
        assert_eq!((merger.hosts.len(), listed(&claim, keys::INSTANCE_TYPE).len()), (2, expected));
    }
    assert!(two(3, &[3000]).is_empty());
}
