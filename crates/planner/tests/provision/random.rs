//! Seeded random clusters.

use fastrand::Rng;
use tenon_model::Operator::{DoesNotExist, Gt, Lt, NotIn};
use tenon_model::{Effect, Pool, Preference, Requirements, Taint, keys};
use tenon_planner::{Host, Plan, Snapshot, provision};

use crate::checker::{check, could_launch_for};
use crate::fixtures::*;

const SEEDS: u64 = 150;
const APPS: [&str; 4] = ["w", "x", "y", "z"];

pub fn one_in(random: &mut Rng, odds: u32) -> bool {
    random.u32(..odds) == 0
}

pub fn pick<T, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    random.choice(choices).unwrap()
}

fn any_term(random: &mut Rng) -> Requirements {
    let zone = pick(random, ZONES);
    let terms = [
        one_of(keys::ZONE, &[zone]),
        term(keys::ZONE, NotIn, &[zone]),
        one_of(keys::ARCH, &[pick(random, ["amd64", "arm64"])]),
        one_of(keys::CAPACITY_TYPE, &[pick(random, ["spot", "on-demand"])]),
        term(CPUS, pick(random, [Gt, Lt]), &["5"]),
        term(GPU_NAME, DoesNotExist, &[]),
        term(GPU_NAME, NotIn, &["a100"]),
        one_of("rack", &[pick(random, ["1", "2"])]),
        one_of("late/label", &["true"]),
    ];
    pick(random, terms)
}

fn any_key(random: &mut Rng) -> &'static str {
    pick(
        random,
        [keys::ZONE, keys::ZONE, keys::ZONE, keys::HOSTNAME, keys::HOSTNAME, keys::CAPACITY_TYPE, keys::ARCH, "rack"],
    )
}

fn any_daemon(random: &mut Rng, name: &str) -> App {
    let mut app = app(name, pick(random, [100, 400, 900]));
    while one_in(random, 3) {
        app = app.on(any_term(random));
    }
    if one_in(random, 2) {
        app = app.tolerating("own");
    }
    if one_in(random, 8) { app.on_port(80) } else { app }
}

fn any_app(random: &mut Rng, name: &str) -> App {
    let mut app = any_daemon(random, name).asking("cpu", pick(random, [100, 700, 1500, 3500]));
    app = app.asking("memory", GIB * pick(random, [1, 1, 2, 9]));
    if one_in(random, 6) {
        app = app.asking(pick(random, [GPU, "late/device"]), 1);
    }
    if one_in(random, 10) {
        app.needs.volume_terms = vec![any_term(random), any_term(random)];
    }
    let whom = |random: &mut Rng| if one_in(random, 3) { pick(random, APPS) } else { name }.to_owned();
    while one_in(random, 3) {
        let mut rule = spread(&whom(random), any_key(random));
        (rule.max_skew, rule.min_domains) = (pick(random, [1, 1, 2]), pick(random, [1, 1, 3]));
        (rule.honours_node_affinity, rule.honours_taints) = (!one_in(random, 4), one_in(random, 4));
        app.needs.spread.push(rule);
    }
    while one_in(random, 7) {
        app = app.near(&whom(random), any_key(random));
    }
    while one_in(random, 5) {
        app = app.apart_from(&whom(random), any_key(random));
    }
    while one_in(random, 4) {
        let (whom, key) = (whom(random), any_key(random));
        let (near, apart) = (Preference::Affinity(pods_of(&whom, key)), Preference::AntiAffinity(pods_of(&whom, key)));
        let choices = [near, apart, Preference::Node(any_term(random)), Preference::Spread(spread(&whom, key))];
        app = app.preferring(pick(random, choices));
    }
    app
}

fn any_pool(random: &mut Rng, name: &str) -> Pool {
    let choices = [
        any_capacity(),
        one_of(keys::ZONE, &["a", "b"]),
        one_of(FAMILY, &["c", "arm", "g"]),
        one_of("rack", &["1", "2"]),
    ];
    let requirements: Vec<_> = choices.into_iter().filter(|_| one_in(random, 2)).collect();
    let mut pool = Pool { weight: pick(random, [0, 0, 10]), ..pool(name, &requirements) };
    if one_in(random, 4) {
        pool = tainted(pool, "own", pick(random, [Effect::NoSchedule, Effect::PreferNoSchedule]));
    }
    match random.u32(..6) {
        0 => limited(pool, keys::NODES, random.i64(0..4)),
        1 => limited(pool, "cpu", random.i64(1..20) * 1000),
        _ => pool,
    }
}

fn any_host(random: &mut Rng, name: &str, apps: &[App]) -> Host {
    let mut host = host(name, pick(random, ZONES), pick(random, [2000, 4000, 8000]));
    host.leaving = one_in(random, 8);
    (host.open, host.starting) = (!host.leaving && !one_in(random, 8), one_in(random, 3));
    host.taints.extend(one_in(random, 5).then(|| Taint::new("own", Effect::NoSchedule)));
    if one_in(random, 2) {
        host.labels = host.labels.with("rack", "1").with(keys::CAPACITY_TYPE, "spot");
    }
    let residents = (0..random.u32(..3)).map(|index| apps[random.usize(..apps.len())].pod(&format!("{name}-{index}")));
    running(host, residents.collect::<Vec<_>>())
}

pub fn any_world(seed: u64) -> World {
    let random = &mut Rng::with_seed(seed);
    let mut world = World::new(["p", "q", "r"][..random.usize(1..=3)].iter().map(|name| any_pool(random, name)));
    let (short_zone, short_type) = (pick(random, ["a", "b", "", ""]), random.usize(..8));
    world = world.short_of(|offering| offering.zone == short_zone || offering.instance_type == short_type);
    world.0.late_items.resources = "late/*".parse().unwrap();
    let apps: Vec<App> = (0..random.usize(1..=4))
        .map(|_| pick(random, APPS))
        .collect::<Vec<_>>()
        .into_iter()
        .map(|name| any_app(random, name))
        .collect();
    for app in &apps {
        world = world.pending(random.usize(1..=4), app.clone());
    }
    for name in &["d", "e"][..random.usize(..=2)] {
        world = world.daemon(any_daemon(random, name));
    }
    for name in &["h", "i", "j"][..random.usize(..=3)] {
        world = world.host(any_host(random, name, &apps));
    }
    world
}

/// The plan, once it has passed the checker and is seen to leave out no pod that could plainly have a node.
pub fn checked_plan(snapshot: &Snapshot, seed: u64) -> Plan {
    let plan = provision(snapshot);
    assert_eq!(check(snapshot, &plan), Ok(()), "seed {seed}");
    let mut everyone = snapshot.hosts.iter().flat_map(|host| host.pods.values()).chain(&snapshot.pending);
    let has_anti_affinity = everyone.any(|pod| !pod.needs.anti_affinity.is_empty());
    for named in plan.unplaced.iter().flat_map(|group| &group.pods) {
        let pod = snapshot.pending.iter().find(|pod| pod.uid == named.uid).unwrap();
        let is_tied = has_anti_affinity || !pod.needs.spread.is_empty() || !pod.needs.affinity.is_empty();
        assert!(is_tied || !could_launch_for(snapshot, pod), "seed {seed}: {} could have a node", pod.name);
    }
    plan
}

#[test]
fn random_plans_pass_the_checker_and_leave_no_easy_pod_behind() {
    let (mut claims, mut placements, mut refusals) = (0, 0, 0);
    for seed in 0..SEEDS {
        let plan = checked_plan(&any_world(seed).0, seed);
        claims += plan.claims.len();
        placements += plan.placements.len();
        refusals += plan.unplaced.len();
    }
    assert!(claims.min(placements).min(refusals) > SEEDS as usize / 4, "{claims} {placements} {refusals}");
}

#[test]
fn the_checker_finds_a_fault_of_each_kind() {
    let fault = |planned_as: App, really: App| {
        let world = |app| {
            World::new([pool("default", &[one_of(keys::ZONE, &["a"])])]).host(host("old", "b", 0)).pending(2, app)
        };
        check(&world(really).0, &world(planned_as).plan()).unwrap_err()
    };
    let web = || app("web", 100);
    assert!(fault(web(), app("web", 1000)).contains("short of cpu"));
    assert!(fault(web(), web().on(one_of(keys::ARCH, &["amd64"]))).contains("wants other labels"));
    assert!(fault(web(), web().on_port(80)).contains("port in use"));
    for tied in [web().spread_by(keys::ZONE), web().apart_from("web", keys::HOSTNAME), web().near("db", keys::ZONE)] {
        assert!(fault(web(), tied).contains("topology"));
    }
}

#[test]
fn the_order_of_a_snapshots_lists_changes_nothing() {
    for seed in 0..SEEDS / 3 {
        let World(mut snapshot) = any_world(seed);
        let first = format!("{:?}", provision(&snapshot));
        snapshot.pending.reverse();
        snapshot.hosts.reverse();
        snapshot.supplies.reverse();
        assert_eq!(format!("{:?}", provision(&snapshot)), first, "seed {seed}");
    }
}

/// For each state that the plan's claims pass through, the claims of the next plan.
fn replans(world: &World, plan: &Plan, random: &mut Rng) -> Vec<(bool, bool, usize)> {
    let mut again = |nominated, launched: bool| {
        let next = world.after(plan, nominated, |offerings| launched.then(|| random.usize(..offerings)));
        (nominated, launched, provision(&next.0).claims.len())
    };
    vec![again(false, false), again(false, true), again(true, false), again(true, true)]
}

#[test]
fn planning_again_launches_nothing_more() {
    for seed in 0..SEEDS {
        let world = any_world(seed);
        let plan = provision(&world.0);
        for (nominated, launched, claims) in replans(&world, &plan, &mut Rng::with_seed(seed)) {
            // A launch frees what the claim reserved for larger alternatives, and may settle a domain.
            let has_news = nominated && launched && !plan.unplaced.is_empty();
            assert!(claims == 0 || has_news, "seed {seed}, nominated {nominated}, launched {launched}");
        }
    }
}

/// Services of mixed shape, a third of them spread and some one to a node, on about 8,000 offerings.
pub fn fleet(services: usize) -> World {
    let random = &mut Rng::with_seed(3);
    let mut priced = Vec::new();
    for family in 0..100 {
        let (gib, premium) = (pick(random, [2, 4, 8]), 1.0 + random.f64() / 2.0);
        let usd = (0.034 + 0.004 * gib as f64) * premium;
        let sized = |cpus| (instance_type(&format!("f{family}"), cpus, gib, 0), usd * cpus as f64);
        priced.extend([2, 4, 8, 16, 32, 48, 64, 96].map(sized));
    }
    let catalog = catalog_of(priced, &["a", "b", "c", "d", "e"]);
    let mut world = World::selling(&catalog, [pool("default", &[any_capacity()])]).daemon(app("agent", 200));
    for index in 0..services {
        let (name, millicores) = (format!("s{index}"), pick(random, [100, 250, 500, 1000, 2000, 4000]));
        let service =
            app(&name, millicores).asking("memory", (millicores * pick(random, [1, 2, 4, 8]) + index as i64) << 20);
        world = match index % 12 {
            0 => world.pending(random.usize(2..=6), service.apart_from(&name, keys::HOSTNAME)),
            1 | 4 | 7 | 10 => world.pending(random.usize(2..=34), service.spread_by(keys::ZONE)),
            _ => world.pending(random.usize(2..=34), service),
        };
    }
    world
}

#[test]
fn five_thousand_pods_are_all_placed_with_little_idle_cpu() {
    let world = fleet(300);
    let plan = provision(&world.0);
    let catalog = &world.0.supplies[0].catalog;
    let bought: i64 =
        plan.claims.iter().map(|claim| catalog.type_named(&claim.instance_type).unwrap().capacity.cpu).sum();
    let asked: i64 = world.0.pending.iter().map(|pod| pod.needs.requests.cpu).sum();
    assert!(world.0.pending.len() > 4900 && plan.unplaced.is_empty());
    assert!(bought < asked * 11 / 10, "{bought} bought for {asked}");
}

#[test]
fn a_close_packing_is_found_again_when_its_nominations_are_lost() {
    let world = fleet(25);
    let plan = provision(&world.0);
    for launch in [None, Some(0)] {
        let next = world.after(&plan, false, |_| launch);
        let again = provision(&next.0);
        assert_eq!((again.claims.len(), on_hosts(&again)), (0, world.0.pending.len()));
    }
    let World(mut as_old_nodes) = world.after(&plan, false, |_| None);
    as_old_nodes.hosts.iter_mut().for_each(|host| host.starting = false);
    assert!(!provision(&as_old_nodes).claims.is_empty(), "the packing is too loose to show anything");
}
