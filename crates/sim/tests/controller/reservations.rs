//! Capacity reservations, from a class's status to the end of their nodes.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_actors::{Config, Gates};
use tenon_ec2::wire::{Reservation, ReservationKind, ReservationUse, Tags};
use tenon_model::{CapacityType, Labels, after, keys};
use tenon_sim::{Fault, Verb};

use crate::class_drift::{assert_never_drifts, await_drift};
use crate::small_world::*;
use crate::static_pools::{await_nodes, gated};
use crate::world::*;

fn reservation(id: &str, free: u32) -> Reservation {
    Reservation {
        id: id.into(),
        instance_type: "m5.large".into(),
        zone: "us-east-1b".into(),
        owner_id: "123456789012".into(),
        match_criteria: "targeted".into(),
        free,
        ..Reservation::default()
    }
}

fn ours() -> Tags {
    [("team".into(), "ours".into())].into()
}

fn selecting() -> Value {
    node_class(json!({"capacityReservationSelectorTerms": [{"tags": {"team": "ours"}}]}))
}

fn world_with(config: Config, pool: Value, reservations: impl IntoIterator<Item = Reservation>) -> World {
    let world = small_world(config, [selecting(), pool]);
    reservations.into_iter().for_each(|one| world.reserve(one, ours()));
    world
}

fn run(world: &mut World, pods: u32) {
    world.apply([web(pods)]).unwrap();
    world.await_running(pods as usize);
    world.run_for(seconds(15));
}

fn one_reserved_node() -> World {
    let mut world = world_with(config(), frozen_pool(), [reservation("cr-1", 1)]);
    run(&mut world, 1);
    assert_eq!(bought(&world), [CapacityType::Reserved]);
    world
}

fn bought(world: &World) -> Vec<CapacityType> {
    let mut all: Vec<_> = world.alive().iter().map(|instance| instance.capacity_type).collect();
    all.sort();
    all
}

/// The capacity type, and then the reservation's id, type and interruptibility.
fn purchase(labels: &Labels) -> String {
    let named = [keys::CAPACITY_TYPE, keys::RESERVATION_ID, keys::RESERVATION_TYPE, keys::RESERVATION_INTERRUPTIBLE];
    named.iter().filter_map(|key| Some(labels.get(key)?.as_str())).collect::<Vec<_>>().join(" ")
}

fn listed(world: &World) -> Value {
    let class: Value = serde_json::from_str(world.api().get(&class_key()).unwrap().json()).unwrap();
    class["status"]["capacityReservations"].clone()
}

#[test]
fn a_reservation_is_filled_first_and_never_asked_for_more_than_it_has() {
    let mut world = world_with(config(), frozen_pool(), [reservation("cr-1", 3)]);
    world.reserve(reservation("cr-theirs", 5), Tags::new());
    run(&mut world, 2);
    // Only Tenon's own count can show what these two took.
    world.intercept(|call| (call.verb == Verb::DescribeReservations).then_some(Fault::Throttle));
    run(&mut world, 5);
    use CapacityType::{Reserved, Spot};
    assert_eq!(bought(&world), [Reserved, Reserved, Reserved, Spot, Spot]);
    assert_eq!(world.events("InsufficientCapacityError"), [""; 0]);
    let expected = json!([{
        "id": "cr-1", "availabilityZone": "us-east-1b", "instanceType": "m5.large", "ownerID": "123456789012",
        "instanceMatchCriteria": "targeted", "interruptible": false, "reservationType": "default", "state": "active",
    }]);
    assert_eq!(without_nulls(listed(&world)), expected);
    let spot = world.alive().into_iter().find(|instance| instance.capacity_type == Spot).unwrap();
    assert_eq!(spot.template.unwrap().reservation, ReservationUse::Never);
}

fn without_nulls(mut list: Value) -> Value {
    list[0].as_object_mut().unwrap().retain(|_, value| !value.is_null());
    list
}

#[test]
fn each_kind_of_reservation_labels_its_claim_and_node_and_drifts_nothing_after_a_restart() {
    for (kind, expected) in [
        (ReservationKind::Ordinary, "reserved cr-1 default false"),
        (ReservationKind::Block, "reserved cr-1 capacity-block false"),
        (ReservationKind::Interruptible, "reserved cr-1 default true"),
    ] {
        let mut world = world_with(config(), frozen_pool(), [Reservation { kind, ..reservation("cr-1", 1) }]);
        run(&mut world, 1);
        world.restart_leader();
        assert_never_drifts(&mut world, minutes(3));
        assert_eq!([&world.claims()[0].labels, &world.only_node().labels].map(purchase), [expected; 2]);
    }
}

#[test]
fn a_launch_into_a_reservation_is_replayed_as_it_was_sent() {
    let mut world = world_with(config(), frozen_pool(), [reservation("cr-1", 1)]);
    world.intercept(|call| (call.verb == Verb::CreateFleet).then_some(Fault::LoseReply));
    world.apply([web(1)]).unwrap();
    world.until(30, "the launch", |world| world.instances().len() == 1);
    world.restart_leader();
    world.intercept(|_| None);
    world.await_running(1);
    assert_eq!(
        (world.instances().len(), purchase(&world.only_node().labels)),
        (1, "reserved cr-1 default false".into())
    );
}

#[test]
fn a_reservation_that_someone_else_has_filled_costs_one_failed_launch() {
    let mut world = world_with(config(), frozen_pool(), [reservation("cr-1", 1)]);
    world.run_for(seconds(5));
    world.reserve(reservation("cr-1", 0), ours());
    run(&mut world, 1);
    assert_eq!((bought(&world), world.events("InsufficientCapacityError").len()), (vec![CapacityType::Spot], 1));
}

#[test]
fn the_place_of_a_terminated_instance_is_used_again_before_ec2_is_asked() {
    let mut world = world_with(config(), pool(json!({})), [reservation("cr-1", 1)]);
    run(&mut world, 1);
    world.run_for(minutes(2));
    world.intercept(|call| (call.verb == Verb::DescribeReservations).then_some(Fault::Throttle));
    world.scale_web(0);
    world.await_nothing_left();
    run(&mut world, 1);
    assert_eq!(bought(&world), [CapacityType::Reserved]);
}

#[test]
fn a_node_outlives_its_reservation_on_demand_and_does_not_drift() {
    for is_cancelled in [true, false] {
        let mut world = one_reserved_node();
        match is_cancelled {
            true => world.cancel_reservation("cr-1"),
            false => world.reserve(Reservation { ends_at: Some(world.now()), ..reservation("cr-1", 1) }, ours()),
        }
        assert_never_drifts(&mut world, minutes(3));
        assert_eq!([&world.claims()[0].labels, &world.only_node().labels].map(purchase), ["on-demand"; 2]);
        assert_eq!((listed(&world), world.instances().len()), (json!([]), 1));
    }
}

#[test]
fn a_node_drifts_while_its_class_does_not_select_its_reservation() {
    let mut world = one_reserved_node();
    world.reserve(reservation("cr-1", 1), Tags::new());
    await_drift(&mut world, 65, Some("CapacityReservationDrift"));
    world.reserve(reservation("cr-1", 1), ours());
    await_drift(&mut world, 65, None);
}

#[test]
fn a_failing_listing_of_reservations_drifts_nothing() {
    let mut world = one_reserved_node();
    world.intercept(|call| (call.verb == Verb::DescribeReservations).then_some(Fault::Throttle));
    world.restart_leader();
    assert_never_drifts(&mut world, minutes(3));
    assert_eq!(listed(&world)[0]["id"], "cr-1");
}

#[test]
fn a_block_is_drained_forty_minutes_before_its_end_whatever_the_budgets_and_is_not_refilled() {
    let mut world = world_with(config(), frozen_pool(), []);
    let ends_at = Some(after(world.now(), minutes(45)));
    world.reserve(Reservation { kind: ReservationKind::Block, ends_at, ..reservation("cr-1", 2) }, ours());
    run(&mut world, 1);
    let until_nearly = seconds(298) - world.elapsed();
    world.run_for(until_nearly);
    world.assert_in_service();
    world.until(4, "the drain", |world| world.claims().iter().any(|claim| claim.meta.is_deleting()));
    world.run_for(minutes(2));
    assert_eq!((bought(&world), world.running().len()), (vec![CapacityType::Spot], 1));
    assert_eq!(listed(&world)[0]["state"], "expiring");
}

#[test]
fn the_pods_of_an_interrupted_reservation_go_elsewhere() {
    let lent = Reservation { kind: ReservationKind::Interruptible, ..reservation("cr-1", 2) };
    let mut world = world_with(config(), frozen_pool(), [lent]);
    run(&mut world, 1);
    let notice = json!({
        "version": "0", "source": "aws.ec2", "detail-type": "EC2 Capacity Reservation Instance Interruption Warning",
        "detail": {"instance-id": world.instances()[0].id},
    });
    world.send_message(notice.to_string());
    world.run_for(minutes(2));
    assert_eq!((bought(&world), world.running().len()), (vec![CapacityType::Spot], 1));
    assert!(!world.events("CapacityReservationInstanceInterrupted").is_empty());
}

#[test]
fn with_the_gate_off_reservations_are_left_to_ec2_and_the_class_says_so() {
    let config = Config { gates: Gates { reserved_capacity: false, ..Gates::default() }, ..config() };
    let mut world = world_with(config, frozen_pool(), [reservation("cr-1", 1)]);
    world.intercept(|call| {
        assert_ne!(call.verb, Verb::DescribeReservations);
        None
    });
    run(&mut world, 1);
    assert_eq!(world.alive()[0].template.as_ref().unwrap().reservation, ReservationUse::Open);
    let (is_true, message) = world.condition(NODE_CLASS, "CapacityReservationsReady").unwrap();
    assert!(is_true && message.contains("ReservedCapacity is off"), "{message}");
}

/// In the zone of the reservations.
fn static_pool(name: &str, replicas: u32) -> Value {
    let in_zone = json!([{"key": keys::ZONE, "operator": "In", "values": ["us-east-1b"]}]);
    let mut pool = pool(json!({"replicas": replicas, "template": {"spec": {"requirements": in_zone}}}));
    pool["metadata"]["name"] = json!(name);
    pool
}

/// Counts the claims that are created for `cr-1` from here on.
fn count_takers(world: &World) -> Arc<Mutex<usize>> {
    let count = Arc::new(Mutex::new(0));
    let shared = count.clone();
    world.intercept(move |call| {
        let is_new_claim = call.verb == Verb::Create && call.kind == Some(Kind::NODE_CLAIM);
        *shared.lock().unwrap() += usize::from(is_new_claim && call.body["spec"].to_string().contains("\"cr-1\""));
        None
    });
    count
}

#[test]
fn the_successors_of_static_nodes_share_a_reservations_places() {
    let mut world = world_with(gated(), static_pool("default", 3), []);
    await_nodes(&mut world, 3);
    world.reserve(reservation("cr-1", 1), ours());
    world.run_for(seconds(70));
    let takers = count_takers(&world);
    world.drift();
    world.until(300, "the successors", |world| world.nodes().iter().all(|node| node.labels.contains("release")));
    await_nodes(&mut world, 3);
    use CapacityType::{Reserved, Spot};
    assert_eq!((*takers.lock().unwrap(), bought(&world)), (1, vec![Reserved, Spot, Spot]), "{}", world.history());
}

#[test]
fn static_pools_that_grow_together_share_a_reservations_places() {
    let mut world = world_with(gated(), static_pool("default", 0), [reservation("cr-1", 1)]);
    world.run_for(seconds(20));
    let takers = count_takers(&world);
    world.apply([static_pool("one", 1), static_pool("other", 1)]).unwrap();
    await_nodes(&mut world, 2);
    assert_eq!((*takers.lock().unwrap(), bought(&world)), (1, vec![CapacityType::Reserved, CapacityType::Spot]));
}
