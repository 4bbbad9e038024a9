//! Resources and labels that nodes gain after they boot.

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_model::{Labels, LateItems, Resources};
use tenon_sim::Machines;

use crate::world::*;

const KVM: &str = "devices.kubevirt.io/kvm";
const TSC: &str = "scheduling.node.kubevirt.io/tsc-frequency-2999";

fn needs_kvm() -> Value {
    json!({"containers": [{"name": "main", "image": "pause", "resources": {"limits": {KVM: "1", "cpu": "100m"}}}]})
}

fn needs_tsc() -> Value {
    json!({"nodeSelector": {TSC: "true"}})
}

/// Both patterns are in the list of resources, as in older configurations.
fn world(replicas: u32, spec: Value) -> World {
    let resources = format!("{KVM},scheduling.node.kubevirt.io/tsc-frequency-*").parse().unwrap();
    let config = Config { late_items: LateItems { resources, ..LateItems::default() }, ..config() };
    World::with_config(
        config,
        [pool(json!({"disruption": {"consolidateAfter": "0s"}})), deployment("vm", replicas, spec)],
    )
}

fn gaining_both(after: u64, devices: i64) -> Machines {
    Machines {
        agent_time: seconds(after),
        late_resources: Resources::from_iter([(KVM, devices)]),
        late_labels: Labels::default().with(TSC, "true"),
        ..Machines::default()
    }
}

#[test]
fn one_node_is_launched_and_kept_while_it_may_still_gain_the_item() {
    for spec in [needs_kvm(), needs_tsc()] {
        let mut world = world(2, spec);
        world.set_machines(gaining_both(280, 100));
        world.await_running(2);
        assert_eq!(world.instances().len(), 1);
    }
}

#[test]
fn a_new_leader_keeps_the_node_that_a_pod_is_waiting_on() {
    let mut world = world(1, needs_kvm());
    world.set_machines(gaining_both(200, 100));
    world.run_for(seconds(120));
    let replica = world.replica;
    world.restart(replica);
    world.await_running(1);
    assert_eq!(world.instances().len(), 1);
}

#[test]
fn a_node_that_has_the_item_is_believed_about_how_many() {
    let mut world = world(3, needs_kvm());
    world.set_machines(gaining_both(10, 2));
    world.until(120, "the pods to run", |world| world.running().len() == 3);
    assert_eq!(world.instances().len(), 2);
}

#[test]
fn launching_stops_with_an_event_when_the_item_never_comes_and_resumes_after_an_edit() {
    for (spec, item) in [(needs_kvm(), KVM), (needs_tsc(), TSC)] {
        let mut world = world(2, spec);
        world.run_for(seconds(3600));
        assert_eq!((world.instances().len(), world.alive().len()), (1, 0), "{}", world.history());
        assert!(
            world.events("FailedScheduling").iter().any(|message| message.contains(&format!("did not gain {item}")))
        );
        world.set_machines(gaining_both(10, 100));
        world.apply([pool(json!({"weight": 1}))]).unwrap();
        world.await_running(2);
    }
}

#[test]
fn an_item_that_comes_in_a_form_that_the_pod_cannot_use_stops_launches_too() {
    let four = json!({"containers": [{"name": "main", "image": "pause", "resources": {"limits": {KVM: "4"}}}]});
    for spec in [four, json!({"nodeSelector": {TSC: "other"}})] {
        let mut world = world(1, spec);
        world.set_machines(gaining_both(10, 2));
        world.run_for(seconds(1200));
        assert_eq!((world.instances().len(), world.alive().len()), (1, 0), "{}", world.history());
        assert!(world.events("FailedScheduling").iter().any(|message| message.contains("did not gain")));
    }
}

#[test]
fn pods_that_share_each_others_failed_nodes_cost_one_node_each() {
    let mut world = world(1, needs_kvm());
    world.run_for(seconds(60));
    world.scale(DEPLOYMENT, "vm", 2).unwrap();
    world.run_for(seconds(1800));
    assert_eq!((world.instances().len(), world.alive().len()), (2, 0), "{}", world.history());
}
