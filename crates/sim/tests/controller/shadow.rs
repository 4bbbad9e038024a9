//! Shadow mode beside a controller that acts.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tenon_actors::Config;
use tenon_actors::ports::{Cloud, Cluster, Kind, ObjectKey, Part, ReadOnly};
use tenon_sim::{Fault, Replica, Verb};

use crate::forecasts::{oversized, shrink};
use crate::small_world::{calls_during, minutes};
use crate::world::*;

fn value(world: &mut World, shadow: Replica, series: &str) -> f64 {
    let text = world.metrics(shadow).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix("tenon_shadow_")?.strip_prefix(series));
    line.unwrap_or_else(|| panic!("no {series} in {text}")).trim().parse().unwrap()
}

fn bills(world: &mut World, shadow: Replica) -> [f64; 2] {
    ["actual", "planned"]
        .map(|it| value(world, shadow, &format!(r#"cost_usd_per_hour{{fleet="{it}",nodepool="default"}}"#)))
}

#[test]
fn it_only_reads_and_shows_the_bill_that_the_controller_then_reaches() {
    let mut world = oversized(json!({}));
    world.pause(Some("true"));
    let shadow = world.start(Config { shadow: true, ..config() });
    let verbs = Arc::new(Mutex::new(Vec::new()));
    let seen = verbs.clone();
    world.intercept(move |call| {
        seen.lock().unwrap().extend((call.replica == shadow).then(|| format!("{:?}", call.verb)));
        None
    });
    shrink(&mut world);
    world.run_for(minutes(1));
    assert_eq!(bills(&mut world, shadow), [0.68, 0.085]);
    assert_eq!(value(&mut world, shadow, r#"actions{reason="Underutilized"}"#), 1.0);

    world.pause(None);
    world.run_for(minutes(4));
    assert_eq!(bills(&mut world, shadow), [0.085, 0.085]);
    assert!(!world.metrics(shadow).unwrap().contains("karpenter_"));
    let reads = ["List", "Watch", "KubernetesVersion", "Describe", "OnDemandPrices", "SpotPrices"];
    let verbs = verbs.lock().unwrap();
    assert!(verbs.iter().any(|verb| verb == "Watch"));
    assert_eq!(verbs.iter().find(|verb| !reads.iter().any(|read| verb.starts_with(read))), None);
}

#[test]
fn without_aws_it_plans_on_the_built_in_catalogue_until_aws_answers() {
    let mut world = oversized(json!({}));
    world.intercept(|call| (call.verb == Verb::DescribeInstanceTypes).then_some(Fault::Deny));
    let shadow = world.start(Config { shadow: true, ..config() });
    world.run_for(seconds(5));
    assert_eq!((value(&mut world, shadow, "built_in_prices"), bills(&mut world, shadow)[0]), (1.0, 0.68));
    calls_during(&mut world, minutes(6));
    assert_eq!(value(&mut world, shadow, "built_in_prices"), 0.0);
}

#[test]
fn a_read_only_port_refuses_a_write_that_the_port_itself_would_make() {
    let mut world = World::with_nodes(1, json!({}));
    let (cluster, cloud) = world.ports(world.replica);
    let (pool, instance) = (ObjectKey::global(Kind::NODE_POOL, "default"), world.instances()[0].id.clone());
    let write = async |cluster: &dyn Cluster, cloud: &dyn Cloud| {
        let patched = cluster.patch(&pool, Part::Main, &json!({"spec": {"weight": 7}})).await;
        [cluster.get(&pool).await.is_ok(), patched.is_ok(), cloud.terminate_instance(&instance).await.is_ok()]
    };
    assert_eq!(
        world.block_on(write(&ReadOnly::new(cluster.clone()), &ReadOnly::new(cloud.clone()))),
        [true, false, false]
    );
    assert_eq!(world.alive().len(), 1);
    assert_eq!(world.block_on(write(&*cluster, &*cloud)), [true; 3]);
}
