//! Telling kube-scheduler the plan, and waiting for it to follow.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::ports::{Kind, Part};
use tenon_model::{Pod, keys};
use tenon_sim::{Call, Fault, Machines, Verb};

use crate::world::*;

#[derive(Clone, Debug, PartialEq)]
enum Write {
    Hint { pod: String, node: String },
    Withdrawal(String),
    Opening(String),
}

fn write_of(call: &Call<'_>) -> Option<Write> {
    let name = call.name.to_owned();
    match (call.verb, call.kind?) {
        (Verb::PatchStatus, Kind::POD) => Some(match call.body["status"]["nominatedNodeName"].as_str() {
            Some(node) => Write::Hint { pod: name, node: node.to_owned() },
            None => Write::Withdrawal(name),
        }),
        (Verb::Patch, Kind::NODE) if call.body["metadata"]["labels"][keys::REGISTERED] == "true" => {
            Some(Write::Opening(name))
        }
        _ => None,
    }
}

/// Gives the writes so far, and lets `meddle` choose a fault for each.
fn spy<F>(world: &World, mut meddle: F) -> impl Fn() -> Vec<Write> + use<F>
where
    F: FnMut(&Write) -> Option<Fault> + Send + 'static,
{
    let writes = Arc::new(Mutex::new(Vec::new()));
    let seen = writes.clone();
    world.intercept(move |call| {
        let write = write_of(call)?;
        seen.lock().unwrap().push(write.clone());
        meddle(&write)
    });
    move || writes.lock().unwrap().clone()
}

fn cpu(amount: &str) -> Value {
    json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": amount}}}]})
}

/// Each node has 1930m for pods.
fn small_nodes() -> Value {
    let requirements = json!([{"key": keys::INSTANCE_TYPE, "operator": "In", "values": ["m5.large"]}]);
    pool(json!({"template": {"spec": {"requirements": requirements}}}))
}

fn spread_pods(replicas: u32, size: &str) -> Value {
    let mut spec = cpu(size);
    spec["topologySpreadConstraints"] = json!([{
        "topologyKey": keys::ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "spread"}},
    }]);
    deployment("spread", replicas, spec)
}

/// Pods that look unschedulable, and that the scheduler leaves to the test.
fn with_gated_pods(names: &[&str], amount: &str) -> World {
    let mut spec = cpu(amount);
    spec["schedulingGates"] = json!([{"name": "example.com/never"}]);
    let world = World::small(config(), names.iter().map(|name| pod(name, spec.clone())).chain([small_nodes()]));
    let refused = json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]);
    for name in names {
        world.api().patch(&pod_key(name), Part::Status, &json!({"status": {"conditions": refused}})).unwrap();
    }
    world
}

fn nomination(node: Option<&str>) -> Value {
    json!({"status": {"nominatedNodeName": node}})
}

fn named(world: &World, name: &str) -> Pod {
    world.pods().into_iter().find(|pod| &*pod.name == name).unwrap()
}

fn open_nodes(world: &World) -> usize {
    world.nodes().iter().filter(|node| node.is_registered()).count()
}

#[test]
fn every_pod_is_hinted_before_any_node_opens_and_runs_where_it_was_planned() {
    // Left alone, the scheduler would spread the small pods, and leave no node with room for a large one.
    let mut world = World::small(config(), [small_nodes(), deployment("small", 6, cpu("600m"))]);
    world.run_for(seconds(1) / 2);
    world.apply([deployment("large", 2, cpu("1800m"))]).unwrap();
    let writes = spy(&world, |_| None);
    world.await_running(8);
    let writes = writes();
    assert_eq!((writes.len(), world.instances().len()), (12, 4), "{writes:?}");
    for pod in world.running() {
        let hint = Write::Hint { pod: pod.name.to_string(), node: pod.node.unwrap().to_string() };
        assert!(writes[..8].contains(&hint), "{hint:?} in {writes:?}");
    }
}

#[test]
fn with_hints_off_no_pod_is_written() {
    let mut world = World::small(Config { scheduler_hints: false, ..config() }, [pool(json!({})), web(2)]);
    let writes = spy(&world, |_| None);
    world.await_running(2);
    assert!(matches!(writes()[..], [Write::Opening(_), Write::Opening(_)]), "{:?}", writes());
}

#[test]
fn a_preemptions_nomination_is_not_overwritten() {
    let mut world = with_gated_pods(&["job"], "1");
    let api = world.api().clone();
    let writes = spy(&world, move |_| {
        api.patch(&pod_key("job"), Part::Status, &nomination(Some("victims"))).unwrap();
        None
    });
    world.run_for(seconds(60));
    let job = named(&world, "job");
    assert_eq!((job.heading_to.as_deref(), job.is_hinted), (Some("victims"), false));
    assert!(matches!(writes()[..], [Write::Hint { .. }, Write::Opening(_)]), "{:?}", writes());
}

#[test]
fn a_hint_that_conflicts_is_tried_again_before_the_node_opens() {
    for lag in [seconds(0), seconds(1) / 2] {
        let mut world = World::small(config(), [small_nodes(), pod("job", json!({}))]);
        world.lag_watches(Kind::POD, lag);
        let api = world.api().clone();
        let writes = spy(&world, move |_| {
            patch(&api, &pod_key("job"), &json!({"metadata": {"annotations": {"touched": "once"}}}));
            None
        });
        world.await_running(1);
        assert!(matches!(writes()[..], [Write::Hint { .. }, Write::Hint { .. }, Write::Opening(_)]), "{:?}", writes());
    }
}

#[test]
fn a_hint_that_is_refused_lost_or_never_answered_costs_no_node_and_little_time() {
    for fault in [Fault::Deny, Fault::Fail, Fault::LoseReply, Fault::Delay(seconds(3600))] {
        let mut world = World::small(config(), [small_nodes(), deployment("web", 50, cpu("70m"))]);
        let writes = spy(&world, move |write| matches!(write, Write::Hint { .. }).then_some(fault));
        world.until(60, "the Nodes", |world| !world.nodes().is_empty());
        let planned = world.claims().len();
        world.until(41, "the nodes to open", |world| open_nodes(world) == planned);
        world.await_running(50);
        assert!(world.instances().len() == planned && writes().len() <= 50 + planned, "{fault:?}");
    }
}

#[test]
fn a_hint_that_the_scheduler_clears_is_written_again_a_few_times() {
    let mut world = with_gated_pods(&["job"], "1");
    let writes = spy(&world, |_| None);
    world.until(60, "the node to open", |world| open_nodes(world) == 1);
    for _ in 0..8 {
        world.api().patch(&pod_key("job"), Part::Status, &nomination(None)).unwrap();
        world.run_for(seconds(2));
    }
    assert_eq!(writes().iter().filter(|write| matches!(write, Write::Hint { .. })).count(), 5);
}

#[test]
fn a_new_leader_provides_for_a_hinted_pod_and_withdraws_its_hint() {
    let mut world = with_gated_pods(&["job"], "1");
    world.until(60, "the hint", |world| named(world, "job").is_hinted && open_nodes(world) == 1);
    patch(world.api(), &world.node_key(), &json!({"spec": {"unschedulable": true}}));
    world.restart_leader();
    world.until(10, "another node and no hint", |world| {
        world.claims().len() == 2 && named(world, "job").heading_to.is_none()
    });
}

#[test]
fn a_hint_stays_when_its_pod_is_planned_onto_the_same_node() {
    let mut world = with_gated_pods(&["job"], "1");
    world.until(60, "the hint", |world| named(world, "job").is_hinted && open_nodes(world) == 1);
    let writes = spy(&world, |_| None);
    world.restart_leader();
    world.run_for(seconds(60));
    assert_eq!((writes(), world.claims().len()), (vec![], 1));
}

#[test]
fn nodes_of_one_plan_open_together_and_the_one_with_holes_last() {
    let mut world =
        World::small(config(), [small_nodes(), spread_pods(1, "1800m"), deployment("web", 3, cpu("1800m"))]);
    let mut launches = 0;
    let writes = Arc::new(Mutex::new(Vec::new()));
    let seen = writes.clone();
    world.intercept(move |call| {
        seen.lock().unwrap().extend(write_of(call));
        launches += u64::from(call.verb == Verb::CreateFleet);
        (call.verb == Verb::CreateFleet).then_some(Fault::Delay(seconds(2 * launches)))
    });
    world.until(60, "a node to open", |world| open_nodes(world) > 0);
    assert_eq!(world.nodes().len(), 4);
    world.await_running(4);
    let spread = world.running().into_iter().find(|pod| pod.name.starts_with("spread")).unwrap();
    let writes = writes.lock().unwrap();
    assert_eq!(writes.len(), 4 + 4, "{writes:?}");
    assert_eq!(writes.last(), Some(&Write::Opening(spread.node.unwrap().to_string())));
}

#[test]
fn of_a_spreads_pods_on_a_node_only_one_gets_a_hint_and_only_if_it_is_large() {
    let only = |key, value| json!({"key": key, "operator": "In", "values": [value]});
    let requirements = [only(keys::INSTANCE_TYPE, "m5.xlarge"), only(keys::ZONE, "us-east-1a")];
    for (size, hints) in [("1", 1), ("900m", 0)] {
        let pool = pool(json!({"template": {"spec": {"requirements": requirements}}}));
        let mut world = World::small(config(), [pool, spread_pods(3, size)]);
        let writes = spy(&world, |_| None);
        world.await_running(3);
        assert_eq!(writes().len(), hints + 1, "{:?}", writes());
    }
}

#[test]
fn a_node_waits_ten_seconds_for_a_sibling_that_never_appears_and_not_at_all_if_it_has_none() {
    for (replicas, wait) in [(1, 0), (2, 10)] {
        let mut world = World::small(config(), [small_nodes(), web(replicas)]);
        let mut delay = None;
        world.intercept(move |call| {
            (call.verb == Verb::CreateFleet).then(|| delay.replace(Fault::Delay(seconds(5))))?
        });
        world.until(30, "a launch", |world| world.instances().len() == 1);
        world.set_machines(Machines { joins: false, ..Machines::default() });
        world.until(60, "a Node", |world| world.nodes().len() == 1);
        let appeared = world.elapsed();
        world.until(60, "it to open", |world| open_nodes(world) == 1);
        assert_eq!((world.elapsed() - appeared).as_secs(), wait);
    }
}

#[test]
fn nothing_is_planned_again_while_a_slow_scheduler_shuffles_the_pods_and_what_it_leaves_soon_is() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p"];
    let mut world = with_gated_pods(&names, "1800m");
    world.until(90, "the nodes", |world| world.nodes().iter().filter(|node| node.is_initialized()).count() == 16);
    let planned = names.map(|name| named(&world, name).heading_to.unwrap());
    let writes = spy(&world, |_| None);
    // Each takes the room of the next, and the last is left with the room of the first.
    for (name, node) in names.iter().zip(&planned[1..]) {
        world.api().bind(&pod_key(name), node).unwrap();
        world.run_for(seconds(2));
    }
    assert_eq!((writes(), world.events("Nominated").len()), (vec![], 16));
    world.until(5, "the last pod to be planned again", |world| world.events("Nominated").len() == 17);
    assert_eq!(world.instances().len(), 16);
}
