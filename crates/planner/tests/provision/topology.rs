//! Spread, affinity and anti-affinity.

use tenon_model::Operator::Exists;
use tenon_model::{Effect, Pod, Pool, Requirements, Taint, keys};
use tenon_planner::Host;

use crate::fixtures::*;

const ZONE: &str = keys::ZONE;
const HOST: &str = keys::HOSTNAME;

#[test]
fn a_spread_gets_one_node_for_each_zones_share() {
    let plan = World::open().pending(9, app("web", 1000).spread_by(ZONE)).plan();
    assert_eq!(
        (launched_by(&plan, "web", ZONE), types(&plan)),
        (counts([("a", 3), ("b", 3), ("c", 3)]), vec!["c.4"; 3])
    );
}

#[test]
fn a_spread_counts_running_pods_but_not_those_that_are_going() {
    let web = app("web", 1000).spread_by(ZONE);
    let launched = |host| launched_by(&World::open().host(host).pending(3, web.clone()).plan(), "web", ZONE);
    let full = |pods: [Pod; 2]| running(host("old", "a", 2000), pods);
    let terminating = |suffix| Pod { deleted_at: Some(Default::default()), ..web.pod(suffix) };
    let even = counts([("a", 1), ("b", 1), ("c", 1)]);
    assert_eq!(launched(full([web.pod("x"), web.pod("y")])), counts([("b", 2), ("c", 1)]));
    assert_eq!(launched(full([terminating("x"), terminating("y")])), even);
    assert_eq!(launched(Host { leaving: true, open: false, ..full([web.pod("x"), web.pod("y")]) }), even);
}

#[test]
fn a_host_takes_its_zones_whole_share_of_a_spread() {
    let plan = World::open().host(host("old", "b", 16_000)).pending(9, app("web", 1000).spread_by(ZONE)).plan();
    assert_eq!((on_hosts(&plan), launched_by(&plan, "web", ZONE)), (3, counts([("a", 3), ("c", 3)])));
}

#[test]
fn a_zone_that_the_pod_can_never_use_is_no_domain() {
    let world =
        World::new([pool("two", &[one_of(ZONE, &["a", "b"])]), pool("general", &[])]).host(host("old", "c", 8000));
    let plan = world.pending(4, app("web", 1500).spread_by(ZONE).on(one_of(keys::NODE_POOL, &["two"]))).plan();
    assert_eq!(launched_by(&plan, "web", ZONE), counts([("a", 2), ("b", 2)]));

    let plan =
        World::open().short_of(|offering| offering.zone == "a").pending(4, app("web", 100).spread_by(ZONE)).plan();
    assert_eq!(launched_by(&plan, "web", ZONE), counts([("b", 2), ("c", 2)]));
}

#[test]
fn the_node_policies_decide_whether_an_unusable_node_makes_a_domain() {
    let left = |old: Host, honours_node_affinity, honours_taints| {
        let web = app("web", 100).on(one_of(keys::ARCH, &["amd64"])).spread_by(ZONE).with(|needs| {
            needs.spread[0].honours_node_affinity = honours_node_affinity;
            needs.spread[0].honours_taints = honours_taints;
        });
        unplaced(&World::new([pool("two", &[one_of(ZONE, &["a", "b"])])]).host(old).pending(4, web).plan())
    };
    let old = host("old", "c", 8000);
    let arm = Host { labels: old.labels.with(keys::ARCH, "arm64"), ..old.clone() };
    let repelling = Host { taints: vec![Taint::new("own", Effect::NoSchedule)], ..old };
    assert_eq!([left(arm.clone(), true, false), left(arm, false, false)], [0, 2]);
    assert_eq!([left(repelling.clone(), true, true), left(repelling, true, false)], [0, 2]);
}

#[test]
fn min_domains_can_be_met_by_a_pool_with_no_node_yet() {
    let web = app("web", 500).spread_by(ZONE).with(|needs| needs.spread[0].min_domains = 3);
    assert_eq!(types(&World::open().pending(3, web.clone()).plan()), ["c.2"; 3]);
    let plan = World::new([pool("two", &[one_of(ZONE, &["a", "b"])])]).pending(3, web).plan();
    assert_eq!(unplaced(&plan), 1);
    assert!(plan.unplaced[0].reason.contains("topology spread (maxSkew 1, minDomains 3)"));
}

#[test]
fn a_spread_may_be_over_any_label_that_a_claim_can_settle() {
    let two_types = one_of(keys::INSTANCE_TYPE, &["c.2", "arm.2"]);
    let world = World::new([pool("default", &[any_capacity(), two_types, one_of("rack", &["1", "2"])])]);
    for key in [keys::CAPACITY_TYPE, keys::ARCH, keys::INSTANCE_TYPE, "rack"] {
        let plan = world.clone().pending(4, app("web", 100).spread_by(key)).plan();
        assert_eq!(launched_by(&plan, "web", key).iter().map(|(_, pods)| *pods).collect::<Vec<_>>(), [2, 2], "{key}");
    }
    assert_eq!(world.clone().pending(4, app("web", 100).spread_by(HOST)).plan().claims.len(), 4);
    assert!(world.pending(1, app("web", 100).spread_by("row")).refusal().contains("it has no row"));
}

#[test]
fn two_spreads_hold_at_once_across_pools_of_different_weight() {
    let spot = Pool { weight: 5, ..pool("spot", &[one_of(keys::CAPACITY_TYPE, &["spot"])]) };
    let web = app("web", 100).spread_by(ZONE).spread_by(keys::CAPACITY_TYPE);
    let plan = World::new([spot, pool("steady", &[])]).pending(6, web).plan();
    assert_eq!(launched_by(&plan, "web", ZONE), counts([("a", 2), ("b", 2), ("c", 2)]));
    assert_eq!(launched_by(&plan, "web", keys::CAPACITY_TYPE), counts([("on-demand", 3), ("spot", 3)]));
}

#[test]
fn a_limit_is_shared_evenly_among_the_zones_of_a_spread() {
    let web = app("web", 1000).spread_by(ZONE);
    let plan = World::new([limited(pool("default", &[]), "cpu", 24_000)]).pending(90, web.clone()).plan();
    assert!(90 - unplaced(&plan) >= 19, "{:?}", launched_by(&plan, "web", ZONE));
    assert!(plan.unplaced[0].reason.contains("limit of cpu=24"), "{}", plan.unplaced[0].reason);

    let plan = World::new([limited(pool("default", &[]), keys::NODES, 2)]).pending(6, web).plan();
    assert_eq!(launched_by(&plan, "web", ZONE), counts([("a", 3), ("b", 3)]));
}

#[test]
fn anti_affinity_gives_each_pod_its_own_domain() {
    assert_eq!(World::open().pending(4, app("web", 100).apart_from("web", HOST)).plan().claims.len(), 4);
    let plan = World::open().pending(4, app("web", 100).apart_from("web", ZONE)).plan();
    assert_eq!(launched_by(&plan, "web", ZONE), counts([("a", 1), ("b", 1), ("c", 1)]));
    assert!(plan.unplaced[0].reason.contains("anti-affinity"));
}

#[test]
fn anti_affinity_holds_in_both_directions() {
    let (loner, web) = (app("loner", 100).apart_from("web", ZONE), app("web", 100));
    let beside = |resident: &App, pending: &App| {
        let plan =
            World::open().host(running(host("old", "a", 8000), [resident.pod("x")])).pending(1, pending.clone()).plan();
        launched_by(&plan, &pending.name, ZONE)
    };
    assert_eq!([beside(&loner, &web), beside(&web, &loner)], [counts([("b", 1)]), counts([("b", 1)])]);
    let plan = World::open().pending(2, web.clone()).pending(2, loner).plan();
    assert_eq!(
        [launched_by(&plan, "web", ZONE), launched_by(&plan, "loner", ZONE)],
        [counts([("b", 2)]), counts([("a", 2)])]
    );
    assert!(
        World::open().daemon(app("agent", 1)).pending(1, web.apart_from("agent", HOST)).refusal().contains("DaemonSet")
    );
}

#[test]
fn a_term_sees_only_its_namespaces() {
    let taken = |namespace_selector: Option<Requirements>| {
        let db = app("db", 100).with(|needs| needs.namespace = "data".into());
        let web = app("web", 100)
            .apart_from("db", HOST)
            .with(|needs| needs.anti_affinity[0].namespace_selector = namespace_selector);
        let mut world = World::open().host(running(host("old", "a", 8000), [db.pod("x")])).pending(1, web);
        world.0.namespaces.insert("data".into(), labels(&[("tier", "1")]));
        on_hosts(&world.plan())
    };
    assert_eq!([taken(None), taken(Some(one_of("tier", &["2"]))), taken(Some(term("tier", Exists, &[])))], [1, 1, 0]);
}

#[test]
fn affinity_follows_a_running_or_a_planned_pod() {
    let web = app("web", 3000).near("db", ZONE);
    let world = World::open().pending(1, web);
    assert!(world.refusal().contains("affinity needs"));
    let plan = world.clone().host(running(host("old", "c", 100), [app("db", 100).pod("x")])).plan();
    assert_eq!(launched_by(&plan, "web", ZONE), counts([("c", 1)]));
    let plan = world.pending(1, app("db", 100).on(one_of(ZONE, &["b"]))).plan();
    assert_eq!((launched_by(&plan, "web", ZONE), plan.claims.len()), (counts([("b", 1)]), 1));
}

#[test]
fn the_first_of_a_group_that_seeks_itself_may_go_anywhere() {
    let plan = World::open().pending(20, app("mpi", 1000).near("mpi", ZONE)).plan();
    assert_eq!(launched_by(&plan, "mpi", ZONE), counts([("a", 20)]));
    let plan = World::open().pending(5, app("mpi", 1900).near("mpi", HOST)).plan();
    assert_eq!((types(&plan), unplaced(&plan)), (vec!["c.16"], 0));
}

#[test]
fn a_node_is_sized_for_the_pods_that_must_join_its_own() {
    let cache = app("cache", 1900).apart_from("cache", HOST);
    let web = app("web", 2500).apart_from("web", HOST).near("cache", HOST).on(one_of(keys::ARCH, &["arm64"]));
    let plan = World::open().pending(3, web).pending(3, cache).plan();
    assert_eq!((types(&plan), unplaced(&plan)), (vec!["arm.8"; 3], 0));
}

#[test]
fn a_node_for_other_pods_brings_no_empty_domain_into_a_spread_unawares() {
    let web = app("web", 1000).on(one_of(ZONE, &["a"])).spread_by(ZONE);
    let world = World::open().pending(5, web.with(|needs| needs.spread[0].honours_node_affinity = false));
    let arm = || app("arm", 100).on(one_of(keys::ARCH, &["arm64"])).apart_from("web", HOST);
    let plan = world.clone().pending(1, arm()).plan();
    assert_eq!((launched_by(&plan, "arm", ZONE), unplaced(&plan)), (counts([("a", 1)]), 0));

    let plan = world.pending(1, app("far", 100).on(one_of(ZONE, &["b"]))).plan();
    assert_eq!((launched_by(&plan, "web", ZONE), unplaced(&plan)), (counts([("a", 1)]), 4));
}
