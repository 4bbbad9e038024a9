//! Claims that must leave EC2 a choice.

use tenon_model::{MinValues, Pool, Preference, keys};
use tenon_planner::{Review, provision, review};

use crate::consolidating::prospects;
use crate::fixtures::*;
use crate::random::fleet;

fn wanting(min_values: &[(&str, usize)]) -> World {
    World::new([varied(pool("default", &[]), min_values)])
}

fn best_effort(mut world: World) -> World {
    world.0.relaxes_min_values = true;
    world
}

fn minimums(pairs: &[(&str, usize)]) -> MinValues {
    pairs.iter().copied().collect()
}

#[test]
fn a_claim_goes_past_its_price_band_only_as_far_as_it_must() {
    let listing = |min_values: &[(&str, usize)]| {
        let plan = wanting(min_values).pending(1, app("web", 1000)).plan();
        assert_eq!((&plan.claims[0].min_values, types(&plan)), (&minimums(min_values), vec!["c.2"]));
        listed(&plan.claims[0], keys::INSTANCE_TYPE).join(" ")
    };
    assert_eq!(listing(&[(FAMILY, 2)]), "arm.2 c.2 m.2");
    assert_eq!(listing(&[(FAMILY, 4)]), "arm.2 c.2 m.2 r.2");
    assert_eq!(listing(&[(CPUS, 3)]), "arm.2 c.2 c.4 c.8 m.2");
    assert_eq!(listing(&[(keys::INSTANCE_TYPE, 6)]), "arm.2 c.2 c.4 m.2 m.4 r.2");
    // Exotic types count, but come last.
    assert_eq!(listing(&[(FAMILY, 5)]), "arm.2 c.2 m.2 metal.32 r.2");
}

#[test]
fn nodes_stay_small_enough_to_keep_their_choice_under_either_policy() {
    let world = wanting(&[(keys::INSTANCE_TYPE, 12)]).daemon(app("agent", 500)).pending(30, app("web", 1000));
    for plan in [world.plan(), best_effort(world).plan()] {
        assert_eq!(types(&plan), ["c.4"; 10]);
        assert!(plan.claims.iter().all(|claim| !claim.relaxes_min_values));
    }
}

#[test]
fn strict_rules_the_pool_out_and_best_effort_lowers_the_minimum() {
    let first = Pool { weight: 1, ..varied(pool("first", &[one_of(FAMILY, &["c", "m", "r"])]), &[(FAMILY, 3)]) };
    let db = app("db", 1000).asking("memory", 60 * GIB);
    let reason = format!(
        "NodePool \"first\": its minValues asks for 3 values of {FAMILY}, and the offerings that would do have 2"
    );
    assert_eq!(World::new([first.clone()]).pending(1, db.clone()).refusal(), reason);

    let world = World::new([first, pool("second", &[])]).pending(1, db);
    assert_eq!(world.plan().claims[0].pool, "second");
    let claim = &best_effort(world).plan().claims[0];
    assert_eq!(
        (claim.pool.as_str(), &claim.min_values, claim.relaxes_min_values),
        ("first", &minimums(&[(FAMILY, 2)]), true)
    );
}

#[test]
fn only_offerings_that_are_on_sale_and_that_suit_the_pod_count() {
    let arm = catalog().offering("arm.2", "a", "spot").unwrap().instance_type;
    let world = World::new([varied(pool("default", &[one_of(CPUS, &["2"])]), &[(FAMILY, 4)])]);
    assert_eq!(world.clone().pending(1, app("web", 100)).plan().claims.len(), 1);
    for refused in [
        world.clone().short_of(|offering| offering.instance_type == arm).pending(1, app("web", 100)),
        world.clone().pending(1, app("web", 100).on(one_of(keys::ARCH, &["amd64"]))),
        world.clone().daemon(app("agent", 1900).on(one_of(FAMILY, &["r"]))).pending(1, app("web", 100)),
    ] {
        assert!(refused.refusal().ends_with("have 3"));
    }
    assert!(
        wanting(&[(keys::ZONE, 2)]).pending(2, app("web", 100).spread_by(keys::ZONE)).refusal().contains(keys::ZONE)
    );
}

#[test]
fn a_preference_or_a_term_that_leaves_too_few_values_gives_way() {
    let world = wanting(&[(FAMILY, 2)]);
    let narrow = one_of(FAMILY, &["c"]);
    for web in [
        app("web", 100).preferring(Preference::Node(narrow.clone())),
        app("web", 100).on(narrow).on(one_of(FAMILY, &["m", "r"])),
    ] {
        assert_eq!(unplaced(&world.clone().pending(3, web).plan()), 0);
    }
}

#[test]
fn pods_that_would_leave_too_few_values_together_get_a_node_each() {
    let on = |name, families: &[&str]| app(name, 100).on(one_of(FAMILY, families));
    let plan = wanting(&[(FAMILY, 2)]).pending(1, on("a", &["c", "m"])).pending(1, on("b", &["c", "r"])).plan();
    assert_eq!((plan.claims.len(), unplaced(&plan)), (2, 0));
}

#[test]
fn types_of_unlike_shapes_back_each_other_for_a_load_that_fits_both() {
    let pool = varied(pool("default", &[one_of(keys::INSTANCE_TYPE, &["c.4", "r.2"])]), &[(FAMILY, 2)]);
    let plan = World::new([pool]).pending(6, app("web", 600)).plan();
    assert_eq!((plan.claims.len(), unplaced(&plan)), (2, 0));
}

#[test]
fn the_alternatives_that_a_claim_must_keep_count_against_the_limits() {
    let world = World::new([limited(varied(pool("default", &[]), &[(CPUS, 2)]), "cpu", 10_000)]);
    let plan = world.pending(5, app("web", 1000).apart_from("web", keys::HOSTNAME)).plan();
    assert_eq!(plan.claims.iter().map(|claim| claim.reserved.cpu).collect::<Vec<_>>(), [4000, 4000]);
    assert!(plan.unplaced[0].reason.contains("minValues"));
}

#[test]
fn a_replacement_must_save_with_every_alternative_that_it_must_keep() {
    // c.2, m.2, arm.2 and r.2 cost 0.08, 0.10, 0.12 and 0.13.
    let reviewed = |families| review(prospects(wanting(&[(FAMILY, families)]), &[("old", 0.13, &[1000])]));
    let Review { moves, .. } = reviewed(3);
    assert_eq!(listed(&moves[0].plan.claims[0], keys::INSTANCE_TYPE), ["arm.2", "c.2", "m.2"]);
    assert_eq!(moves[0].saving.usd_per_hour(), 0.01);
    let Review { moves, kept, .. } = reviewed(4);
    assert!(moves.is_empty() && kept[0].cause.contains("minValues"), "{kept:?}");
}

#[test]
fn common_minimums_cost_a_large_plan_next_to_nothing() {
    let World(mut snapshot) = fleet(40);
    let bill = |snapshot: &_| provision(snapshot).claims.iter().map(|claim| claim.price.usd_per_hour()).sum::<f64>();
    let free = bill(&snapshot);
    let supply = &mut snapshot.supplies[0];
    supply.pool = varied(Pool::clone(&supply.pool), &[(FAMILY, 5), (keys::INSTANCE_TYPE, 10)]).into();
    let bound = bill(&snapshot);
    assert!(bound < free * 1.02 && bound > free * 0.98, "{bound} against {free}");
}
