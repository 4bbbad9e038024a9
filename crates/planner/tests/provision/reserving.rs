//! Capacity reservations, and other offerings that share a type, a zone and a capacity type.

use std::sync::Arc;

use tenon_model::CapacityType::{OnDemand, Reserved, Spot};
use tenon_model::{Catalog, Offering, Pool, keys};
use tenon_planner::{Plan, Review, provision, review};

use crate::consolidating::{bought_as, names, prospects};
use crate::fixtures::*;

fn reserving(name: &str) -> Pool {
    pool(name, &[one_of(keys::CAPACITY_TYPE, &["reserved", "on-demand"])])
}

fn world(reservations: &[(&str, &str, &str, u32)]) -> World {
    World::selling(&with_reservations(&catalog(), reservations), [reserving("default")])
}

/// The reservation of each claim, or a dash.
fn taken(plan: &Plan) -> Vec<&str> {
    let id = |claim| listed(claim, keys::RESERVATION_ID).first().copied().unwrap_or("-");
    let mut ids: Vec<_> = plan.claims.iter().map(id).collect();
    ids.sort();
    ids
}

#[test]
fn reservations_are_filled_first_and_the_rest_falls_back() {
    let world = world(&[("one", "r.4", "a", 2), ("two", "r.4", "a", 1), ("full", "r.16", "b", 0)]);
    assert_eq!(taken(&world.clone().pending(1, app("web", 100)).plan()).len(), 1);
    let plan = world.pending(16, app("web", 1000)).plan();
    assert_eq!((taken(&plan), types(&plan)), (vec!["-", "one", "one", "two"], vec!["c.8", "r.4", "r.4", "r.4"]));
}

#[test]
fn pools_share_a_reservations_stock() {
    let catalog = with_reservations(&catalog(), &[("one", "c.2", "a", 3)]);
    let of = |pool| app(pool, 1500).on(one_of(keys::NODE_POOL, &[pool])).on_port(80);
    let plan = World::selling(&catalog, ["p", "q"].map(reserving)).pending(2, of("p")).pending(2, of("q")).plan();
    assert_eq!(taken(&plan), ["-", "one", "one", "one"]);
}

#[test]
fn a_claim_that_is_not_launched_holds_its_place() {
    let web = || app("web", 1500).on_port(80);
    let world = world(&[("one", "c.2", "a", 3)]).pending(2, web());
    let mut next = world.after(&world.plan(), true, |_| None);
    next.0.pending = ["x", "y"].map(|suffix| Arc::new(web().pod(suffix))).into();
    assert_eq!(taken(&provision(&next.0)), ["-", "one"]);
}

#[test]
fn a_pod_that_can_only_run_on_a_reservation_gets_it_first() {
    let tied = app("tied", 1000).on(one_of(keys::CAPACITY_TYPE, &["reserved"]));
    let world = world(&[("one", "c.2", "a", 1)]).pending(3, app("web", 1800));
    assert_eq!(unplaced(&world.clone().pending(1, tied.clone()).plan()), 0);
    let plan = world.pending(2, tied).plan();
    assert!(unplaced(&plan) == 1 && plan.unplaced[0].reason.contains("only capacity reservations would do"));
}

#[test]
fn weight_outranks_a_reservation_which_needs_no_min_values() {
    let catalog = with_reservations(&catalog(), &[("one", "c.2", "a", 1)]);
    let plan = |pools: Vec<Pool>| World::selling(&catalog, pools).pending(1, app("web", 100)).plan();
    assert_eq!(taken(&plan(vec![reserving("light"), Pool { weight: 1, ..pool("heavy", &[]) }])), ["-"]);
    let exempt = plan(vec![varied(reserving("default"), &[(FAMILY, 3)])]);
    assert!(taken(&exempt) == ["one"] && exempt.claims[0].min_values.is_empty());
}

#[test]
fn paid_nodes_move_onto_a_free_reservation_as_far_as_its_stock_goes() {
    let nodes: [(&str, f64, &[i64]); 3] = [("a", 0.16, &[3000]), ("b", 0.01, &[3000]), ("c", 0.001, &[3000])];
    let cluster = prospects(world(&[("one", "r.4", "a", 2)]), &nodes);
    let Review { moves, .. } = review(bought_as(cluster, &[OnDemand, Spot, OnDemand]));
    let mut gone: Vec<_> = moves.iter().flat_map(names).collect();
    gone.sort();
    assert_eq!(gone, ["a", "b"]);
    assert_eq!(moves.iter().flat_map(|found| taken(&found.plan)).collect::<Vec<_>>(), ["one", "one"]);
}

#[test]
fn a_reserved_node_goes_only_if_other_reserved_nodes_hold_its_pods() {
    let reviewed = |ways: &[_]| {
        let nodes: [(&str, f64, &[i64]); 2] = [("large", 26e-9, &[100]), ("busy", 8e-9, &[3000])];
        let mut cluster = bought_as(prospects(world(&[("small", "c.2", "a", 5)]), &nodes), ways);
        cluster.candidates.truncate(1);
        review(cluster)
    };
    let Review { moves, kept, .. } = reviewed(&[Reserved, OnDemand]);
    assert!(moves.is_empty() && kept[0].cause.contains("reservation"), "{moves:?}");
    let Review { moves, .. } = reviewed(&[Reserved, Reserved]);
    assert_eq!((names(&moves[0]), moves[0].plan.claims.len()), (vec!["large".to_owned()], 0));
}

/// Each offering once for each value of a label.
fn multiplied(key: &str, values: &[&str]) -> World {
    let plain = catalog();
    let twins = |offering: &Offering| -> Vec<_> {
        values.iter().map(|value| Offering { labels: offering.labels.with(key, *value), ..offering.clone() }).collect()
    };
    let catalog = Catalog::new(plain.types().to_vec(), plain.offerings().iter().flat_map(twins).collect());
    World::selling(&Arc::new(catalog), [pool("default", &[])])
}

#[test]
fn a_claim_lists_the_partitions_and_tenancies_that_suit_its_pods() {
    for (key, values @ [first, second]) in [(keys::PARTITION, ["1", "2"]), (keys::TENANCY, ["dedicated", "default"])] {
        let listing = |world: World| {
            let plan = world.plan();
            assert!(plan.claims.iter().all(|claim| listed(claim, keys::ZONE) == ZONES));
            plan.claims.iter().map(|claim| listed(claim, key).join(" ")).collect::<Vec<_>>()
        };
        let (world, web) = (multiplied(key, &values), app("web", 1500));
        assert_eq!(listing(world.clone().pending(1, web.clone())), [values.join(" ")]);
        assert_eq!(listing(world.clone().pending(1, web.clone().on(one_of(key, &[second])))), [second]);
        let crowded = world.clone().daemon(app("agent", 1000).on(one_of(key, &[first])));
        assert_eq!(listing(crowded.pending(1, web.clone())), [second]);
        assert_eq!(
            launched_by(&world.pending(2, web.spread_by(key)).plan(), "web", key),
            counts([(first, 1), (second, 1)])
        );
    }
}
