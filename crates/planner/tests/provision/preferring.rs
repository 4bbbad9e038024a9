//! What pods prefer, and when it is given up.

use tenon_model::{AffinityTerm, Preference, keys};

use crate::fixtures::*;

const ZONE: &str = keys::ZONE;
const HOST: &str = keys::HOSTNAME;

fn of_family(name: &str) -> Preference {
    Preference::Node(one_of(FAMILY, &[name]))
}

#[test]
fn a_preferred_node_wins_over_a_cheaper_one_unless_preferences_are_ignored() {
    let mut world = World::open().pending(1, app("web", 1000).preferring(of_family("r")));
    assert_eq!(types(&world.plan()), ["r.2"]);
    world.0.ignores_preferences = true;
    assert_eq!(types(&world.plan()), ["c.2"]);
}

#[test]
fn node_preferences_that_exclude_each_other_are_tried_from_the_heaviest_down() {
    let web = app("web", 1000).preferring(of_family("m")).preferring(of_family("arm")).preferring(of_family("r"));
    for (offered, expected) in [(4, "r.2"), (3, "arm.2"), (2, "m.2"), (1, "c.2")] {
        let world = World::new([pool("default", &[one_of(FAMILY, &["c", "m", "arm", "r"][..offered])])]);
        assert_eq!(types(&world.pending(1, web.clone()).plan()), [expected]);
    }
}

#[test]
fn only_the_pods_that_cannot_have_a_preference_give_it_up() {
    let web = app("web", 100).preferring(Preference::AntiAffinity(pods_of("web", ZONE)));
    let plan = World::open().pending(5, web).plan();
    assert_eq!((launched_by(&plan, "web", ZONE).len(), plan.claims.len(), unplaced(&plan)), (3, 3, 0));

    let web = app("web", 100).preferring(Preference::Spread(spread("web", HOST)));
    let plan = World::new([limited(pool("default", &[]), keys::NODES, 2)]).pending(5, web).plan();
    assert_eq!((plan.claims.len(), unplaced(&plan)), (2, 0));
}

#[test]
fn a_preference_for_pods_that_run_nowhere_is_given_up_before_one_for_nodes() {
    let web = app("web", 100).preferring(Preference::Affinity(pods_of("db", ZONE))).preferring(of_family("r"));
    assert_eq!(types(&World::open().pending(1, web).plan()), ["r.2"]);
}

#[test]
fn a_running_pods_preference_keeps_no_other_pod_away() {
    let loner = app("loner", 100).preferring(Preference::AntiAffinity(pods_of("web", HOST)));
    let world = World::open().host(running(host("old", "a", 4000), [loner.pod("x")]));
    assert_eq!(on_hosts(&world.pending(1, app("web", 100)).plan()), 1);
}

#[test]
fn a_preferred_zone_takes_no_domain_out_of_a_required_spread() {
    let web = app("web", 100).spread_by(ZONE).preferring(Preference::Node(one_of(ZONE, &["a"])));
    assert_eq!(launched_by(&World::open().pending(6, web).plan(), "web", ZONE), counts([("a", 2), ("b", 2), ("c", 2)]));
}

#[test]
fn a_preferred_spread_over_a_label_that_nodes_lack_hides_none_of_their_pods_from_a_required_one() {
    let web = app("web", 100).spread_by(ZONE).preferring(Preference::Spread(spread("web", FAMILY)));
    let full = |zone| running(host(zone, zone, 100), [web.pod(zone)]);
    let plan = World::open().host(full("a")).host(full("b")).pending(1, web.clone()).plan();
    assert_eq!(launched_by(&plan, "web", ZONE), counts([("c", 1)]));
}

#[test]
fn a_pod_that_nothing_can_hold_is_told_what_it_requires_and_not_what_it_prefers() {
    let mut web = app("web", 90_000);
    for index in 0..100 {
        web = web.preferring(of_family(&index.to_string()));
    }
    assert!(World::open().pending(1, web).refusal().contains("the pod needs 90 CPUs"));
}

#[test]
fn a_preferred_affinity_founds_no_group_where_a_required_one_forbids_it() {
    let web = app("web", 100).on(one_of(ZONE, &["a"])).preferring(Preference::Affinity(pods_of("web", HOST)));
    let either = AffinityTerm { selector: Some(one_of("app", &["web", "cache"])), ..pods_of("", ZONE) };
    let world = World::open().host(running(host("old", "b", 100), [app("cache", 100).pod("x")]));
    assert!(world.pending(1, web.with(|needs| needs.affinity.push(either))).refusal().contains("affinity needs"));
}
