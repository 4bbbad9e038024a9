//! A world that sells two instance types, so that hours of it are cheap.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_sim::Verb;

use crate::world::*;

pub fn minutes(count: u64) -> std::time::Duration {
    seconds(60 * count)
}

/// Its nodes are never disrupted voluntarily.
pub fn frozen_pool() -> Value {
    pool(json!({"disruption": {"budgets": [{"nodes": "0"}]}}))
}

/// Its nodes can be swapped for cheaper ones, as spot cannot.
pub fn on_demand_pool() -> Value {
    let on_demand = json!([{"key": tenon_model::keys::CAPACITY_TYPE, "operator": "In", "values": ["on-demand"]}]);
    pool(json!({"template": {"spec": {"requirements": on_demand}}}))
}

pub fn small_world(config: Config, objects: impl IntoIterator<Item = Value>) -> World {
    let world = World::with_config(config, objects);
    world.narrow_catalogue(&["m5.large", "c5.large"]);
    world
}

/// One node of the frozen pool in service, under the pod of `web`.
pub fn one_node(config: Config) -> World {
    let mut world = small_world(config, [frozen_pool(), web(1)]);
    world.await_running(1);
    world.run_for(seconds(15));
    world
}

pub fn class_key() -> ObjectKey {
    ObjectKey::global(NODE_CLASS, "default")
}

pub fn first_claim_key(world: &World) -> ObjectKey {
    ObjectKey::global(Kind::NODE_CLAIM, world.claims()[0].meta.name.clone())
}

/// Runs for `duration`, and returns the calls that were made.
pub fn calls_during(world: &mut World, duration: std::time::Duration) -> Vec<(Verb, Option<Kind>)> {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = calls.clone();
    world.intercept(move |call| {
        seen.lock().unwrap().push((call.verb, call.kind));
        None
    });
    world.run_for(duration);
    world.intercept(|_| None);
    std::mem::take(&mut calls.lock().unwrap())
}
