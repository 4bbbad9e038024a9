//! Launch permissions, tried in advance.

use serde_json::json;
use tenon_actors::Config;
use tenon_model::keys;
use tenon_sim::{Fault, Verb};

use crate::small_world::*;
use crate::world::*;

fn is_dry_run(verb: Verb) -> bool {
    matches!(verb, Verb::DryRunFleet | Verb::DryRunInstance)
}

fn validation(world: &World) -> (bool, String) {
    world.condition(NODE_CLASS, "ValidationSucceeded").unwrap_or_default()
}

/// From now to the launch of one more instance, in milliseconds.
fn time_to_launch(world: &mut World) -> u128 {
    let (start, before) = (world.elapsed(), world.instances().len());
    world.until(30, "a launch", |world| world.instances().len() > before);
    (world.elapsed() - start).as_millis()
}

#[test]
fn a_class_that_is_denied_a_call_is_never_ready_until_the_policy_is_mended() {
    for (verb, call) in [
        (Verb::CreateLaunchTemplate, "CreateLaunchTemplate"),
        (Verb::DryRunFleet, "CreateFleet"),
        (Verb::DryRunInstance, "RunInstances"),
    ] {
        let mut world = small_world(config(), [frozen_pool(), web(1)]);
        world.intercept(move |call| (call.verb == verb).then_some(Fault::Deny));
        for _ in 0..2 {
            assert!(!world.run_until(seconds(30), |sim| !sim.claims().is_empty()));
            let class = world.api().get(&class_key()).unwrap();
            assert!(class.json().contains(&format!("\"{call}AuthCheckFailed\"")), "{}", class.json());
            assert!(!world.condition(NODE_CLASS, "Ready").unwrap().0);
            world.restart_leader();
        }
        world.run_for(seconds(5));
        world.intercept(|_| None);
        world.until(65, "the class to pass", |world| validation(world).0);
        world.await_running(1);
    }
}

#[test]
fn an_error_that_is_no_denial_is_only_noted() {
    let mut world = small_world(config(), [frozen_pool(), web(1)]);
    world.intercept(|call| is_dry_run(call.verb).then_some(Fault::Throttle));
    world.await_running(1);
    let (is_true, message) = validation(&world);
    assert!(is_true && message.contains("RequestLimitExceeded"), "{message}");
    world.intercept(|_| None);
    world.until(65, "the note to go", |world| validation(world) == (true, String::new()));
}

#[test]
fn a_slow_dry_run_delays_a_new_class_by_two_seconds_and_a_new_leader_or_an_edit_not_at_all() {
    let [plain, slowed] = [false, true].map(|dry_run| {
        let mut world = small_world(Config { dry_run, ..config() }, [frozen_pool(), web(1)]);
        world.intercept(move |call| {
            assert!(dry_run || !is_dry_run(call.verb));
            is_dry_run(call.verb).then_some(Fault::Delay(minutes(10)))
        });
        let first = time_to_launch(&mut world);
        world.await_running(1);
        world.restart_leader();
        world.scale_web(2);
        let after_restart = time_to_launch(&mut world);
        world.await_running(2);
        patch(world.api(), &class_key(), &json!({"spec": {"tags": {"team": "payments"}}}));
        world.scale_web(3);
        [first, after_restart, time_to_launch(&mut world)]
    });
    // A status write follows the wait, and time is measured in steps of 100 ms.
    assert!(slowed[0] <= plain[0] + 2300 && slowed[1..] == plain[1..], "{plain:?} {slowed:?}");
}

#[test]
fn a_policy_that_allows_the_types_of_one_pool_stops_no_class() {
    let of_type = |name: &str, instance_type: &str| {
        let requirements = json!([{"key": keys::INSTANCE_TYPE, "operator": "In", "values": [instance_type]}]);
        let mut pool = pool(json!({"template": {"spec": {"requirements": requirements}}}));
        pool["metadata"]["name"] = json!(name);
        pool
    };
    let mut world = small_world(config(), [of_type("a", "m5.large"), of_type("b", "c5.large")]);
    world.intercept(|call| (call.verb == Verb::DryRunInstance && call.name != "c5.large").then_some(Fault::Deny));
    world.run_for(seconds(10));
    assert_eq!(validation(&world), (true, String::new()));
}

#[test]
fn a_class_is_tried_again_after_an_edit_and_every_half_hour() {
    let mut world = one_node(config());
    let tries = |world: &mut World, time| {
        calls_during(world, time).iter().filter(|(verb, _)| *verb == Verb::DryRunFleet).count()
    };
    assert_eq!([tries(&mut world, minutes(25)), tries(&mut world, minutes(10))], [0, 1]);
    patch(world.api(), &class_key(), &json!({"spec": {"tags": {"team": "payments"}}}));
    assert_eq!((tries(&mut world, seconds(5)), world.instances().len()), (1, 1));
}
