//! Notices in the interruption queue.

use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_sim::{Fault, Verb};

use crate::small_world::*;
use crate::world::*;

fn event(kind: &str, detail: Value) -> String {
    json!({"version": "0", "source": "aws.ec2", "detail-type": kind, "detail": detail}).to_string()
}

pub fn spot_warning(instance: &str) -> String {
    event("EC2 Spot Instance Interruption Warning", json!({"instance-id": instance}))
}

#[test]
fn a_spot_warning_gets_a_replacement_at_once_whatever_the_budget_and_annotations_say() {
    let mut world = World::with_nodes(1, json!({"disruption": {"budgets": [{"nodes": "0"}]}}));
    patch(world.api(), &world.node_key(), &protection());
    let doomed = world.instances().remove(0);
    for body in ["not json".into(), spot_warning("i-theirs"), spot_warning(&doomed.id), spot_warning(&doomed.id)] {
        world.send_message(body);
    }
    world.until(1, "a replacement", |world| world.instances().len() == 2);
    world.run_for(seconds(60));
    let [replacement] = world.alive().try_into().unwrap();
    assert_ne!((replacement.instance_type, replacement.zone), (doomed.instance_type, doomed.zone));
    assert_eq!((world.instances().len(), world.running().len(), world.queued_messages()), (2, 1, 0));
    assert_eq!((world.events("SpotInterrupted").len(), world.events("Evicted").len()), (2, 1));
}

#[test]
fn advice_and_harmless_state_changes_remove_nothing() {
    let mut world = World::with_nodes(1, json!({}));
    let id = world.instances().remove(0).id;
    world.send_message(event("EC2 Instance Rebalance Recommendation", json!({"instance-id": id})));
    world.send_message(event("EC2 Instance State-change Notification", json!({"instance-id": id, "state": "running"})));
    world.run_for(seconds(60));
    world.assert_in_service();
    assert_eq!((world.events("SpotRebalanceRecommendation").len(), world.queued_messages()), (2, 0));
}

#[test]
fn r19_a_notice_stays_in_the_queue_until_the_claim_is_deleted_even_across_a_crash() {
    let mut world = World::with_nodes(1, json!({}));
    world.intercept(|call| (call.verb == Verb::Delete && call.kind == Some(Kind::NODE_CLAIM)).then_some(Fault::Fail));
    world.send_message(spot_warning(&world.instances()[0].id));
    world.run_for(seconds(25));
    assert_eq!(world.queued_messages(), 1);
    let replica = world.replica;
    world.intercept(|_| None);
    world.restart(replica);
    world.until(45, "the instance to go", |world| !world.instances()[0].is_alive());
    world.await_running(1);
    assert_eq!((world.instances().len(), world.queued_messages()), (2, 0), "{}", world.history());
}

#[test]
fn r19_a_notice_that_overtakes_its_launch_is_kept_until_the_launch_has_an_answer() {
    let mut world = World::new([pool(json!({})), web(1)]);
    let mut first = true;
    world.intercept(move |call| {
        (call.verb == Verb::CreateFleet && std::mem::take(&mut first)).then_some(Fault::DelayReply(seconds(25)))
    });
    world.until(30, "a launch", |world| !world.instances().is_empty());
    world.send_message(spot_warning(&world.instances()[0].id));
    world.send_message(spot_warning("i-theirs"));
    world.run_for(seconds(24));
    assert_eq!(world.queued_messages(), 2);
    world.run_for(seconds(3));
    assert_eq!((world.queued_messages(), world.instances()[0].is_alive()), (0, false));
    world.await_running(1);
}

#[test]
fn an_interruption_takes_over_a_node_that_a_command_has_tainted() {
    let mut world = World::with_nodes(1, json!({}));
    world.scale_web(0);
    world.until(60, "the taint", |world| world.tainted() == 1);
    world.intercept(|call| {
        assert!(call.body["spec"]["taints"].as_array().is_none_or(|taints| !taints.is_empty()), "{call:?}");
        None
    });
    world.send_message(spot_warning(&world.instances()[0].id));
    world.await_nothing_left();
}

#[test]
fn a_queue_that_cannot_be_read_stops_nothing_else_and_is_read_once_it_can_be() {
    let mut world = World::new([pool(json!({})), web(1)]);
    world.intercept(|call| (call.verb == Verb::QueueUrl).then_some(Fault::Deny));
    world.await_running(1);
    world.send_message(spot_warning(&world.instances()[0].id));
    world.intercept(|_| None);
    world.until(20, "a replacement", |world| world.instances().len() == 2);
}

#[test]
fn every_notice_that_takes_an_instance_drains_it_and_is_announced_by_its_own_reason() {
    let state = |state: &'static str| {
        move |id: &str| event("EC2 Instance State-change Notification", json!({"instance-id": id, "state": state}))
    };
    let reservation =
        |id: &str| event("EC2 Capacity Reservation Instance Interruption Warning", json!({"instance-id": id}));
    let health = |id: &str| {
        let entities = json!([{"entityValue": "i-theirs"}, {"entityValue": id}]);
        let detail = json!({"service": "EC2", "eventTypeCategory": "scheduledChange", "affectedEntities": entities});
        json!({"version": "0", "source": "aws.health", "detail-type": "AWS Health Event", "detail": detail}).to_string()
    };
    type Body<'a> = &'a dyn Fn(&str) -> String;
    let kinds: [(&str, Body<'_>); 4] = [
        ("InstanceStopping", &state("stopping")),
        ("InstanceTerminating", &state("shutting-down")),
        ("CapacityReservationInstanceInterrupted", &reservation),
        ("InstanceUnhealthy", &health),
    ];
    for (reason, notice) in kinds {
        let mut world = one_node(config());
        world.send_message(notice(&world.instances()[0].id));
        world.run_for(seconds(2));
        assert_eq!(
            (world.instances().len(), world.events(reason).len(), world.queued_messages()),
            (2, 2, 0),
            "{reason}"
        );
        world.run_for(seconds(60));
        assert_eq!((world.alive().len(), world.running().len(), world.events("Evicted").len()), (1, 1, 1), "{reason}");
    }
}

#[test]
fn a_notice_that_cannot_be_deleted_comes_again_and_costs_no_second_replacement() {
    let mut world = one_node(config());
    world.intercept(|call| (call.verb == Verb::DeleteMessage).then_some(Fault::Fail));
    world.send_message(spot_warning(&world.instances()[0].id));
    world.run_for(minutes(3));
    assert_eq!((world.instances().len(), world.running().len(), world.queued_messages()), (2, 1, 1));
    world.intercept(|_| None);
    world.until(45, "an empty queue", |world| world.queued_messages() == 0);
    assert_eq!(world.events("SpotInterrupted").len(), 2);
}

#[test]
fn a_warning_for_a_node_that_is_already_leaving_still_closes_its_offering() {
    let mut world = one_node(config());
    let doomed = world.instances().remove(0);
    world.narrow_catalogue(&[&doomed.instance_type]);
    world.scale_web(0);
    world.api().delete(&first_claim_key(&world)).unwrap();
    world.run_for(seconds(1));
    world.send_message(spot_warning(&doomed.id));
    world.run_for(seconds(1));
    world.scale_web(1);
    world.await_running(1);
    let next = world.instances().remove(1);
    assert_ne!((next.zone, next.capacity_type), (doomed.zone, doomed.capacity_type));
}
