//! A zone that Application Recovery Controller has shifted the cluster away from.

use serde_json::json;
use tenon_actors::Config;
use tenon_ec2::catalogue::ZONES;
use tenon_ec2::wire::ZonalShift;
use tenon_model::{after, keys};
use tenon_sim::{Fault, Verb};

use crate::interruptions::spot_warning;
use crate::small_world::*;
use crate::world::*;

fn heeding() -> Config {
    Config { zonal_shift: true, ..config() }
}

fn shift(world: &World, zones: &[&str], lasting_minutes: u64) {
    let until = Some(after(world.now(), minutes(lasting_minutes)));
    let shifted = ZONES.iter().filter(|(zone, _)| zones.contains(zone));
    world.set_zonal_shifts(shifted.map(|(_, id)| ZonalShift { zone_id: (*id).into(), until }));
}

fn shift_first_instance(world: &mut World) {
    shift(world, &[&world.instances()[0].zone], 60);
    world.run_for(seconds(31));
}

#[test]
fn nothing_is_launched_in_a_shifted_zone_from_the_first_launch_until_the_shift_expires() {
    let pinned = pod("pinned", json!({"nodeSelector": {keys::ZONE: "us-east-1a"}}));
    let mut world = small_world(heeding(), [frozen_pool(), web(3), pinned]);
    shift(&world, &["us-east-1a", "us-east-1b"], 5);
    world.await_running(3);
    // The last answer stands, but not past its expiry.
    world.intercept(|call| (call.verb == Verb::ZonalShifts).then_some(Fault::Throttle));
    world.run_for(minutes(3));
    assert!(world.instances().iter().all(|instance| instance.zone == "us-east-1c"));
    assert_eq!((world.events("ZonalShiftActive").len(), world.events("ZonalShiftCleared").len()), (2, 0));
    world.await_running(4);
    world.run_for(seconds(30));
    assert_eq!((world.events("ZonalShiftActive").len(), world.events("ZonalShiftCleared").len()), (2, 2));
}

#[test]
fn a_pool_that_cannot_launch_in_the_zone_gets_no_event() {
    let requirements = json!([{"key": keys::ZONE, "operator": "NotIn", "values": ["us-east-1a"]}]);
    let mut world = small_world(heeding(), [pool(json!({"template": {"spec": {"requirements": requirements}}}))]);
    shift(&world, &["us-east-1a", "us-east-1b"], 5);
    world.run_for(minutes(2));
    let [event] = world.events("ZonalShiftActive").try_into().unwrap();
    assert!(event.contains("us-east-1b"), "{event}");
}

#[test]
fn an_empty_node_in_a_shifted_zone_stays_until_the_shift_ends() {
    let mut world = small_world(heeding(), [pool(json!({})), web(1)]);
    world.await_running(1);
    shift_first_instance(&mut world);
    world.scale_web(0);
    world.run_for(minutes(5));
    world.assert_in_service();
    world.set_zonal_shifts([]);
    world.await_nothing_left();
}

#[test]
fn a_node_that_must_go_is_drained_and_terminated_only_once_the_shift_ends() {
    let mut world = one_node(heeding());
    shift_first_instance(&mut world);
    let stray = world.leak_instance(false);
    world.send_message(spot_warning(&world.instances().iter().find(|one| one.id != stray.id).unwrap().id));
    let calls = calls_during(&mut world, minutes(6));
    assert!(!calls.iter().any(|(verb, _)| *verb == Verb::TerminateInstance));
    assert_eq!((world.evictions(), world.running().len(), world.alive().len()), (1, 1, 3));
    world.set_zonal_shifts([]);
    world.until(200, "both to go", |world| world.alive().len() == 1);
}

#[test]
fn an_instance_in_a_shifted_zone_is_tagged_later() {
    let mut world = small_world(heeding(), [frozen_pool(), web(1)]);
    world.intercept(|call| (call.verb == Verb::CreateTags).then_some(Fault::Fail));
    world.await_running(1);
    shift_first_instance(&mut world);
    assert!(!calls_during(&mut world, minutes(3)).iter().any(|(verb, _)| *verb == Verb::CreateTags));
    world.set_zonal_shifts([]);
    world.until(640, "the tags", |world| world.instances()[0].tags.contains_key("Name"));
}

#[test]
fn without_the_setting_shifts_are_not_read() {
    let mut world = small_world(config(), [frozen_pool(), web(1)]);
    assert!(!calls_during(&mut world, minutes(2)).iter().any(|(verb, _)| *verb == Verb::ZonalShifts));
}
