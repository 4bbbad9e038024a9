//! Which nodes are launched, and what their claims allow.

use tenon_model::Operator::{DoesNotExist, Exists, Gt, Lt, NotIn};
use tenon_model::{CapacityType, Effect, LateItems, Pool, Resources, Unsupported, keys};

use crate::fixtures::*;

#[test]
fn a_pod_gets_the_cheapest_type_of_its_shape() {
    assert_eq!(types(&World::open().pending(1, app("web", 3000)).plan()), ["c.4"]);
    assert_eq!(types(&World::open().pending(1, app("db", 1000).asking("memory", 15 * GIB)).plan()), ["r.2"]);
}

#[test]
fn two_small_machines_beat_half_of_a_large_one() {
    assert_eq!(types(&World::open().pending(2, app("train", 2000).asking(GPU, 1)).plan()), ["g.4", "g.4"]);
}

#[test]
fn at_equal_cost_fewer_nodes_win() {
    assert_eq!(types(&World::open().pending(4, app("web", 1900)).plan()), ["c.8"]);
    assert_eq!(types(&World::open().daemon(app("agent", 200)).pending(6, app("web", 1000)).plan()), ["c.8"]);
}

#[test]
fn among_pools_of_equal_weight_price_decides() {
    let of_type = |name, kind| pool(name, &[one_of(keys::INSTANCE_TYPE, &[kind])]);
    for pools in [[of_type("a", "c.2"), of_type("b", "c.16")], [of_type("b", "c.2"), of_type("a", "c.16")]] {
        let plan = World::new(pools).daemon(app("agent", 1000)).pending(42, app("web", 700)).plan();
        assert_eq!(types(&plan), ["c.16", "c.16"]);
    }
}

#[test]
fn weight_outranks_price_until_a_limit_is_reached() {
    let dear = Pool { weight: 10, ..limited(pool("dear", &[one_of(FAMILY, &["r"])]), "cpu", 4000) };
    let world = World::new([pool("cheap", &[]), dear]);
    assert_eq!(types(&world.clone().pending(1, app("web", 3000)).plan()), ["r.4"]);
    assert_eq!(types(&world.pending(2, app("web", 3000)).plan()), ["c.4", "r.4"]);
}

#[test]
fn a_taint_keeps_pods_out_and_a_soft_one_makes_a_last_resort() {
    let hard = World::new([tainted(pool("ml", &[]), "ml", Effect::NoSchedule)]);
    assert_eq!(
        hard.clone().pending(1, app("web", 1)).refusal(),
        "NodePool \"ml\": the pod does not tolerate its taint ml:NoSchedule"
    );
    assert_eq!(hard.pending(1, app("web", 1).tolerating("ml")).plan().claims.len(), 1);

    let soft = Pool { weight: 10, ..tainted(pool("soft", &[]), "spare", Effect::PreferNoSchedule) };
    let world = World::new([soft, pool("small", &[one_of(CPUS, &["2"])])]);
    let pool_for = |app| world.clone().pending(1, app).plan().claims[0].pool.clone();
    assert_eq!(pool_for(app("web", 1000)), "small");
    assert_eq!(pool_for(app("web", 3000)), "soft");
    assert_eq!(pool_for(app("web", 1000).tolerating("spare")), "soft");
}

#[test]
fn any_node_term_will_do_together_with_any_volume_term() {
    let zones =
        |db: App| db.with(|needs| needs.volume_terms = vec![one_of(keys::ZONE, &["a"]), one_of(keys::ZONE, &["b"])]);
    let db = zones(app("db", 500).on(one_of(FAMILY, &["none"])).on(one_of(keys::ARCH, &["arm64"])));
    let plan = World::new([pool("default", &[one_of(keys::ZONE, &["b", "c"])])]).pending(1, db).plan();
    assert_eq!((types(&plan), listed(&plan.claims[0], keys::ZONE)), (vec!["arm.2"], vec!["b"]));
}

#[test]
fn only_the_daemons_that_run_on_a_type_count_against_it() {
    let light = app("light", 200).on(term(CPUS, Lt, &["8"]));
    let heavy = app("heavy", 7000).on(term(CPUS, Gt, &["7"]));
    let priced = [(2, 1.0), (8, 1.1), (16, 1.2)].map(|(cpus, usd)| (instance_type("c", cpus, 2, 0), usd));
    let world = World::selling(&catalog_of(priced.into(), &ZONES), [pool("default", &[])]);
    let plan = world.daemon(light).daemon(heavy).daemon(app("all", 100)).pending(1, app("web", 1000)).plan();
    let claim = &plan.claims[0];
    assert_eq!((types(&plan), claim.requests.cpu, claim.requests.pods), (vec!["c.2"], 1100, 2));
    assert_eq!(listed(claim, keys::INSTANCE_TYPE), ["c.16", "c.2"]);
}

#[test]
fn daemons_count_by_the_labels_and_taints_of_a_started_node() {
    let mut world = World::new([tainted(pool("default", &[]), "own", Effect::NoSchedule)])
        .daemon(app("registered", 1300).tolerating("own").on(term(keys::REGISTERED, Exists, &[])))
        .daemon(app("initialized", 1300).tolerating("own").on(one_of(keys::INITIALIZED, &["true"])))
        .daemon(app("late", 1300).tolerating("own").on(one_of("late/label", &["true"])))
        .daemon(app("repelled", 9000))
        .pending(1, app("web", 100).tolerating("own"));
    world.0.late_items.labels = "late/*".parse().unwrap();
    assert_eq!(types(&world.plan()), ["c.8"]);
}

#[test]
fn a_daemon_that_wants_an_unknown_device_blocks_no_launch() {
    let plan =
        World::open().daemon(app("agent", 100).asking("example.com/dongle", 1)).pending(1, app("web", 100)).plan();
    assert_eq!(plan.claims[0].requests.extended().count(), 0);
}

#[test]
fn a_host_port_is_used_once_on_a_node_and_daemons_come_first() {
    assert_eq!(World::open().pending(3, app("web", 100).on_port(80)).plan().claims.len(), 3);
    let proxy = |family: &[&str]| app("proxy", 100).on_port(80).on(one_of(FAMILY, family));
    let web = app("web", 100).on_port(80).on(one_of(FAMILY, &["c", "m"]));
    assert_eq!(types(&World::open().daemon(proxy(&["c"])).pending(1, web.clone()).plan()), ["m.2"]);
    assert!(World::open().daemon(proxy(&["c", "m"])).pending(1, web).refusal().contains("DaemonSet default/proxy"));
}

#[test]
fn a_custom_label_must_be_defined_by_the_pool_and_gets_one_value() {
    let world = World::new([pool("default", &[one_of("team", &["a", "b"]), term("cell", Exists, &[])])]);
    let wanting = |key, value| app(value, 100).on(one_of(key, &[value]));
    let plan = world.clone().pending(1, wanting("team", "a")).pending(1, wanting("team", "b")).plan();
    assert_eq!(launched_by(&plan, "b", "team"), counts([("b", 1)]));
    assert!(plan.claims.len() == 2 && plan.claims.iter().all(|claim| claim.labels.contains("cell")));
    assert_eq!(launched_by(&world.clone().pending(1, wanting("cell", "x")).plan(), "x", "cell"), counts([("x", 1)]));
    assert_eq!(world.clone().pending(1, app("web", 1).on(term("other", NotIn, &["x"]))).plan().claims.len(), 1);

    let refusal = |key, value| world.clone().pending(1, wanting(key, value)).refusal();
    assert!(refusal("team", "c").ends_with("the pod needs team In [c], and the pool offers In [a, b]"));
    assert!(refusal("other", "x").ends_with("the pod needs other In [x], and the pool's nodes do not have that label"));
}

#[test]
fn a_claim_keeps_the_alternatives_up_to_half_as_dear_again_but_no_exotic_one() {
    let plan = World::new([pool("default", &[any_capacity()])]).pending(1, app("web", 7000)).plan();
    let claim = &plan.claims[0];
    assert_eq!(listed(claim, keys::INSTANCE_TYPE), ["arm.8", "c.8", "m.8"]);
    assert_eq!(
        (listed(claim, keys::ZONE), listed(claim, keys::CAPACITY_TYPE)),
        (ZONES.into(), vec!["on-demand", "spot"])
    );
    assert_eq!(types(&World::open().pending(1, app("huge", 20_000)).plan()), ["metal.32"]);
    assert_eq!(types(&World::open().pending(30, app("web", 1000)).plan()), ["c.16", "c.16"]);
}

#[test]
fn a_claim_lists_the_sixty_cheapest_types() {
    let priced = (2..100).map(|cpus| (instance_type("c", cpus, 2, 0), 200.0 + cpus as f64)).collect();
    let plan = World::selling(&catalog_of(priced, &["a"]), [pool("default", &[])]).pending(1, app("web", 100)).plan();
    assert_eq!((listed(&plan.claims[0], keys::INSTANCE_TYPE).len(), plan.claims[0].reserved.cpu), (60, 61_000));
}

#[test]
fn a_zone_with_an_extra_daemon_is_offered_only_where_the_pods_still_fit() {
    let plan =
        World::open().daemon(app("agent", 1000).on(one_of(keys::ZONE, &["b"]))).pending(1, app("web", 1500)).plan();
    assert_eq!((types(&plan), listed(&plan.claims[0], keys::ZONE)), (vec!["c.2"], vec!["a", "c"]));
}

#[test]
fn a_shortage_moves_the_claim_and_a_total_one_is_the_reason() {
    let world = World::new([pool("default", &[any_capacity()])]).pending(1, app("web", 1000));
    let plan = world.clone().short_of(|found| found.capacity_type == CapacityType::Spot || found.zone == "a").plan();
    let claim = &plan.claims[0];
    assert_eq!((listed(claim, keys::ZONE), listed(claim, keys::CAPACITY_TYPE)), (vec!["b", "c"], vec!["on-demand"]));
    assert!(world.short_of(|_| true).refusal().contains("out of capacity"));
}

#[test]
fn a_node_limit_caps_the_claims() {
    let world = World::new([limited(pool("default", &[]), keys::NODES, 3)]);
    let plan = world.pending(10, app("web", 1000).apart_from("web", keys::HOSTNAME)).plan();
    assert_eq!((types(&plan), unplaced(&plan)), (vec!["c.2"; 3], 7));
    assert!(plan.unplaced[0].reason.contains("its limit of nodes=3 is reached (3 in use or planned"));
}

#[test]
fn under_a_node_limit_nodes_are_large_enough_for_all() {
    let priced = vec![(instance_type("c", 2, 2, 0), 1.0), (instance_type("c", 16, 2, 0), 100.0)];
    let first = Pool { weight: 1, ..limited(pool("first", &[]), keys::NODES, 2) };
    let plan =
        World::selling(&catalog_of(priced, &ZONES), [first, pool("second", &[])]).pending(12, app("web", 1000)).plan();
    assert!(unplaced(&plan) == 0 && plan.claims.iter().all(|claim| claim.pool == "first"), "{plan:#?}");
}

#[test]
fn a_cpu_limit_is_filled_and_counts_what_is_in_use() {
    let mut world =
        World::new([limited(pool("small", &[]), "cpu", 8000)]).daemon(app("agent", 300)).pending(12, app("web", 1000));
    let plan = world.plan();
    assert_eq!((types(&plan), unplaced(&plan)), (vec!["c.8"], 5));
    world.0.supplies[0].in_use = Resources::from_iter([("cpu", 7000)]);
    assert!(world.refusal().ends_with("its limit of cpu=8 is reached (7 in use or planned, and a node would add 2)"));
}

#[test]
fn alternatives_get_only_the_part_of_a_limit_that_no_claim_needs() {
    let catalog = catalog_of(vec![(instance_type("c", 2, 2, 0), 1.0), (instance_type("c", 4, 2, 0), 1.2)], &ZONES);
    let world = World::selling(&catalog, [limited(pool("default", &[]), "cpu", 18_000)]);
    let plan = world.pending(8, app("web", 1000).apart_from("web", keys::HOSTNAME)).plan();
    let reserved: Vec<_> = plan.claims.iter().map(|claim| claim.reserved.cpu / 1000).collect();
    assert_eq!(reserved, [4, 2, 2, 2, 2, 2, 2, 2]);
}

#[test]
fn late_items_are_assumed_on_new_nodes_and_never_written() {
    let vm = app("vm", 500).asking("devices/kvm", 1).on(one_of("tsc/2999", &["true"]));
    let mut world = World::open().pending(3, vm);
    assert!(world.refusal().contains("tsc/2999"));
    world.0.late_items.labels = "tsc/*".parse().unwrap();
    assert!(world.refusal().contains("needs 1 devices/kvm; no allowed type has any"));
    world.0.late_items.resources = "devices/kvm".parse().unwrap();
    let plan = world.plan();
    assert_eq!((types(&plan), unplaced(&plan)), (vec!["c.2"], 0));
    let written = format!("{:?}", plan.claims[0]);
    assert!(!written.contains("tsc/") && !written.contains("devices/"), "{written}");
}

#[test]
fn an_instance_type_that_has_a_late_resource_is_believed() {
    let mut world = World::new([pool("gpu", &[one_of(keys::INSTANCE_TYPE, &["g.4"])])])
        .pending(2, app("train", 100).asking(GPU, 1));
    world.0.late_items = LateItems { resources: GPU.parse().unwrap(), ..LateItems::default() };
    assert_eq!(types(&world.plan()), ["g.4", "g.4"]);
}

#[test]
fn each_pool_says_what_rules_it_out() {
    let pools = [
        pool("arm", &[one_of(keys::ARCH, &["arm64"])]),
        pool("c", &[one_of(FAMILY, &["c"])]),
        pool("none", &[one_of(FAMILY, &["z"])]),
    ];
    let world =
        World::new(pools).daemon(app("agent", 100)).pending(2, app("web", 40_000).on(one_of(keys::ARCH, &["amd64"])));
    let expected = [
        "NodePool \"arm\": the pod needs kubernetes.io/arch In [amd64], and the pool offers In [arm64]",
        "NodePool \"c\": the pod needs 40 CPUs; the largest allowed type has 15.8 (c.16, after DaemonSet pods)",
        "NodePool \"none\": its requirements match no instance type that its node class can launch",
    ];
    assert_eq!(world.refusal(), expected.join("; "));
}

#[test]
fn pods_that_no_pool_is_asked_about_say_why() {
    let refusal = |app| World::open().pending(1, app).refusal();
    assert!(
        refusal(app("dra", 1).with(|needs| needs.unsupported = Some(Unsupported::ResourceClaims)))
            .contains("resourceClaims")
    );
    assert!(
        refusal(app("own", 1).on(term(keys::NODE_POOL, DoesNotExist, &[])))
            .contains("without the label karpenter.sh/nodepool")
    );
    assert!(World::default().pending(1, app("web", 1)).refusal().contains("no NodePool is ready"));
}

#[test]
fn absurd_requests_are_refused_without_overflow() {
    let world = World::open().daemon(app("agent", 100)).host(host("old", "a", 1000));
    assert!(
        world
            .pending(3, app("web", i64::MAX).asking("memory", i64::MAX))
            .refusal()
            .contains("CPUs; the largest allowed type has")
    );
}
