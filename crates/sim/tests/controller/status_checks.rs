//! EC2's status checks and scheduled events, which need no queue.

use serde_json::json;
use tenon_actors::Config;
use tenon_sim::{Fault, Simulation, StatusCheck, Verb};

use crate::small_world::*;
use crate::world::*;

/// One node and its instance's id.
fn without_a_queue() -> (World, String) {
    let world = one_node(Config::new(Simulation::CLUSTER));
    let id = world.instances().remove(0).id;
    (world, id)
}

fn protect_the_pod(world: &World) {
    patch(world.api(), &pod_key(&world.running()[0].name), &protection());
}

#[test]
fn either_check_failing_for_two_minutes_replaces_the_node_without_waiting_for_its_pods() {
    for check in [StatusCheck::Instance, StatusCheck::System] {
        let (mut world, id) = without_a_queue();
        protect_the_pod(&world);
        world.fail_status_check(&id, check);
        world.run_for(seconds(119));
        world.assert_in_service();
        world.until(63, "a replacement", |world| world.instances().len() == 2);
        world.until(30, "the instance to go", |world| !world.instances()[0].is_alive());
        world.run_for(minutes(3));
        assert_eq!((world.instances().len(), world.running().len()), (2, 1));
        assert_eq!((world.events("InstanceUnhealthy").len(), world.events("TerminatingOnInterruption").len()), (2, 2));
    }
}

#[test]
fn a_check_that_recovers_and_an_event_that_is_over_remove_nothing() {
    let (mut world, id) = without_a_queue();
    world.schedule_event(&id, "instance-reboot");
    world.complete_event(&id);
    for _ in 0..3 {
        world.fail_status_check(&id, StatusCheck::System);
        world.run_for(seconds(110));
        world.pass_status_checks(&id);
    }
    world.run_for(minutes(3));
    world.assert_in_service();
}

#[test]
fn a_scheduled_event_is_an_ordinary_drain_that_waits_for_a_protected_pod() {
    let (mut world, id) = without_a_queue();
    protect_the_pod(&world);
    let pod = pod_key(&world.running()[0].name);
    world.schedule_event(&id, "instance-retirement");
    world.until(62, "the claim to be deleted", |world| world.claims().iter().any(|claim| claim.meta.is_deleting()));
    world.run_for(minutes(5));
    assert!(world.instances()[0].is_alive() && world.api().get(&pod).is_some());
    patch(world.api(), &pod, &json!({"metadata": {"annotations": null}}));
    world.until(60, "the instance to go", |world| !world.instances()[0].is_alive());
    assert_eq!((world.events("Evicted").len(), world.events("InstanceUnhealthy").len()), (1, 2));
}

#[test]
fn a_failed_check_ends_a_drain_that_is_stuck() {
    let (mut world, id) = without_a_queue();
    protect_the_pod(&world);
    world.api().delete(&first_claim_key(&world)).unwrap();
    world.run_for(minutes(2));
    assert!(world.instances()[0].is_alive());
    world.fail_status_check(&id, StatusCheck::Instance);
    world.until(220, "the instance to go", |world| !world.instances()[0].is_alive());
}

#[test]
fn checks_that_are_denied_are_skipped_until_they_are_allowed() {
    let (mut world, id) = without_a_queue();
    world.intercept(|call| (call.verb == Verb::DescribeInstanceStatus).then_some(Fault::Deny));
    world.fail_status_check(&id, StatusCheck::Instance);
    world.run_for(minutes(10));
    world.assert_in_service();
    world.intercept(|_| None);
    world.until(63, "a replacement", |world| world.instances().len() == 2);
}

#[test]
fn with_no_queue_the_checks_cost_three_calls_a_minute_and_sqs_is_never_called() {
    let (mut world, _) = without_a_queue();
    let calls = calls_during(&mut world, minutes(10));
    let count = |wanted| calls.iter().filter(|(verb, _)| *verb == wanted).count();
    assert!((27..=30).contains(&count(Verb::DescribeInstanceStatus)));
    assert_eq!(count(Verb::QueueUrl) + count(Verb::ReceiveMessages), 0);
}

#[test]
fn a_check_that_recovers_while_its_report_is_on_the_way_removes_nothing() {
    let (mut world, id) = without_a_queue();
    world.intercept(|call| (call.verb == Verb::DescribeInstanceStatus).then_some(Fault::DelayReply(seconds(100))));
    world.fail_status_check(&id, StatusCheck::Instance);
    world.run_for(seconds(70));
    world.pass_status_checks(&id);
    world.run_for(minutes(10));
    world.assert_in_service();
}
