//! Nodes that exist or are on their way.

use std::sync::Arc;

use tenon_model::Operator::{DoesNotExist, NotIn};
use tenon_model::{Effect, Taint, keys};
use tenon_planner::{Host, HostId, provision};

use crate::fixtures::*;

#[test]
fn hosts_are_filled_before_anything_is_launched() {
    let mut old = running(host("old", "a", 4000), [app("bound", 1000).pod("0")]);
    old.nominated.push(Arc::new(app("promised", 1000).pod("0")));
    let plan = World::open().host(old).pending(3, app("web", 1000)).plan();
    assert_eq!((on_hosts(&plan), types(&plan)), (2, vec!["c.2"]));
}

#[test]
fn a_closed_tainted_or_mislabelled_host_takes_nothing() {
    let old = || host("old", "a", 4000);
    let taints = vec![Taint::new("own", Effect::NoExecute)];
    for unfit in [Host { open: false, ..old() }, Host { taints, ..old() }, host("old", "b", 4000)] {
        let plan = World::open().host(unfit).pending(1, app("web", 100).on(one_of(keys::ZONE, &["a"]))).plan();
        assert_eq!((on_hosts(&plan), plan.claims.len()), (0, 1));
    }
}

#[test]
fn a_host_keeps_room_and_ports_for_daemons_until_they_arrive() {
    let agent = app("agent", 1000).on_port(80);
    let taken = |host, web| on_hosts(&World::open().daemon(agent.clone()).host(host).pending(4, web).plan());
    let with = |daemon: &App| running(host("old", "a", 4000), [daemon_pod(daemon, "0")]);
    assert_eq!(taken(host("old", "a", 4000), app("web", 1000)), 3);
    assert_eq!(taken(with(&agent), app("web", 1000)), 3);
    assert_eq!(taken(with(&agent.clone().with(|needs| needs.namespace = "other".into())), app("web", 1000)), 2);
    assert_eq!(taken(host("old", "a", 4000), app("web", 1).on_port(80)), 0);
    assert_eq!(taken(with(&agent), app("web", 1).on_port(80)), 0);
}

#[test]
fn pods_that_may_launch_nothing_still_go_on_hosts() {
    let own = app("own", 1000).on(term(keys::NODE_POOL, DoesNotExist, &[]));
    let plan = World::open().host(host("old", "a", 1000)).pending(2, own).plan();
    assert_eq!((on_hosts(&plan), plan.claims.len(), unplaced(&plan)), (1, 0, 1));

    let mut world = World::open().host(host("old", "a", 1000)).pending(2, app("vm", 1000));
    world.0.no_launch = world.0.pending.iter().map(|pod| (pod.uid.clone(), "it was let down".to_owned())).collect();
    assert_eq!((on_hosts(&world.plan()), world.refusal().as_str()), (1, "it was let down"));
}

#[test]
fn a_late_item_is_assumed_only_while_a_starting_host_lacks_it() {
    let taken = |starting, kvm, tsc: Option<&str>| {
        let mut new = Host { starting, ..host("new", "a", 4000) };
        new.allocatable.set("late/kvm", kvm);
        new.labels = tsc.map_or(new.labels.clone(), |value| new.labels.with("late/tsc", value));
        let mut world =
            World::open().host(new).pending(3, app("vm", 100).asking("late/kvm", 1).on(one_of("late/tsc", &["1"])));
        world.0.late_items.resources = "late/*".parse().unwrap();
        on_hosts(&world.plan())
    };
    assert_eq!([taken(true, 0, None), taken(true, 2, None), taken(true, 0, Some("2"))], [3, 2, 0]);
    assert_eq!([taken(false, 0, Some("1")), taken(false, 2, None), taken(false, 2, Some("1"))], [0, 0, 2]);
}

#[test]
fn an_unlaunched_host_meets_only_what_it_is_sure_to_have() {
    let unlaunched = Host {
        id: HostId::Claim("new".into()),
        labels: labels(&[(keys::HOSTNAME, "new")]),
        undecided: one_of(keys::ZONE, &["a", "b"]),
        ..host("new", "", 4000)
    };
    let takes = |web| on_hosts(&provision(&World::open().host(unlaunched.clone()).pending(1, web).0)) == 1;
    let on = |term| app("web", 100).on(term);
    assert!(takes(on(one_of(keys::ZONE, &ZONES))) && takes(on(term("custom", DoesNotExist, &[]))));
    assert!(!takes(on(one_of(keys::ZONE, &["a"]))) && !takes(on(term(keys::ARCH, NotIn, &["arm64"]))));
    assert!(!takes(app("web", 100).spread_by(keys::ZONE)));

    let occupied = Host { nominated: vec![Arc::new(app("db", 100).pod("0"))], ..unlaunched };
    let plan = provision(&World::open().host(occupied).pending(1, app("web", 100).apart_from("db", keys::ZONE)).0);
    assert_eq!(launched_by(&plan, "web", keys::ZONE), counts([("c", 1)]));
}

#[test]
fn a_pod_about_to_be_evicted_does_not_keep_its_successor_away() {
    let mut world =
        World::open().pending(1, app("db", 100).apart_from("db", keys::ZONE).on(one_of(keys::ZONE, &["a"])));
    world =
        world.clone().host(running(Host { open: false, ..host("old", "a", 4000) }, [(*world.0.pending[0]).clone()]));
    assert_eq!(launched_by(&world.plan(), "db", keys::ZONE), counts([("a", 1)]));
}

#[test]
fn a_pending_pod_that_is_already_promised_room_keeps_it() {
    let world = World::open().pending(1, app("web", 1000));
    let promised = Host { nominated: world.0.pending.clone(), ..host("old", "a", 1000) };
    let plan = world.host(promised).plan();
    assert_eq!((on_hosts(&plan), plan.claims.len()), (1, 0));
}
