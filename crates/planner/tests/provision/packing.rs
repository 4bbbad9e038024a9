//! How well pods are packed, and what the search may use.

use std::time::Instant;

use tenon_model::{Pool, Price, keys};
use tenon_planner::{Effort, Plan, provision};

use crate::fixtures::*;
use crate::random::fleet;

fn price(plan: &Plan) -> Price {
    plan.claims.iter().map(|claim| claim.price).sum()
}

#[test]
fn pods_of_opposite_shapes_share_nodes() {
    let (lean, fat) = (app("lean", 2900).asking("memory", GIB), app("fat", 1000).asking("memory", 14 * GIB));
    let plan = World::open().pending(8, lean).pending(8, fat).plan();
    assert_eq!(price(&plan), Price::from_usd_per_hour(32.0 * 0.05), "{:?}", types(&plan));
}

#[test]
fn pods_that_need_a_node_each_ride_with_the_others() {
    let world = World::open().pending(4, app("loner", 900).apart_from("loner", keys::HOSTNAME));
    assert_eq!(types(&world.pending(12, app("web", 1000)).plan()), ["c.4"; 4]);
}

#[test]
fn replicas_are_on_several_nodes_where_that_costs_nothing() {
    let mut world = World::new([pool("default", &[one_of(keys::INSTANCE_TYPE, &["c.16"])])]);
    for name in ["a", "b", "c"] {
        world = world.pending(15, app(name, 1050));
    }
    for claim in world.plan().claims {
        assert_eq!(claim.pods.iter().filter(|pod| pod.name.starts_with("a-")).count(), 5);
    }
}

#[test]
fn of_sizes_that_cost_the_same_for_a_core_the_largest_is_not_taken() {
    let priced = [16, 192].map(|cpus| (instance_type("c", cpus, 2, 0), 0.04 * cpus as f64));
    let world = World::selling(&catalog_of(priced.into(), &ZONES), [pool("default", &[])]);
    assert_eq!(types(&world.pending(48, app("web", 3950)).plan()), ["c.16"; 12]);
}

#[test]
fn threads_change_nothing_and_a_deadline_only_ends_the_search() {
    for services in [8, 60] {
        let World(mut snapshot) = fleet(services);
        let unhurried = provision(&snapshot);
        snapshot.effort = Effort { extra_threads: 2, deadline: None };
        assert_eq!(format!("{:?}", provision(&snapshot)), format!("{unhurried:?}"));
        snapshot.effort.deadline = Some(Instant::now());
        let hurried = provision(&snapshot);
        assert!(hurried.unplaced.is_empty() && types(&hurried) != types(&unhurried), "{services} services");
    }
}

#[test]
fn dearer_nodes_are_taken_where_the_cheapest_would_use_up_a_limit() {
    let priced = vec![(instance_type("t", 2, 2, 0), 0.01), (instance_type("c", 16, 2, 0), 0.64)];
    let world = World::selling(&catalog_of(priced, &ZONES), [limited(pool("default", &[]), "cpu", 64_000)]);
    assert_eq!(unplaced(&world.pending(56, app("web", 1000)).plan()), 0);
}

#[test]
fn a_limit_goes_first_to_the_pods_that_no_other_pool_can_take() {
    let heavy = Pool { weight: 9, ..limited(pool("heavy", &[one_of(keys::INSTANCE_TYPE, &["c.16"])]), "cpu", 16_000) };
    let world = World::new([heavy, pool("light", &[])]).pending(20, app("web", 3000));
    assert_eq!(unplaced(&world.pending(1, app("db", 2000).on(one_of(keys::NODE_POOL, &["heavy"]))).plan()), 0);
}
