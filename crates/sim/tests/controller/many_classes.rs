//! Dozens of classes and pools, over the whole catalogue.

use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_actors::{Config, Gates};
use tenon_model::keys;

use crate::world::*;

fn named(mut object: Value, name: String) -> Value {
    object["metadata"]["name"] = json!(name);
    object
}

#[test]
fn many_classes_and_pools_are_ready_at_once_and_each_keeps_its_own_sizes_and_prices() {
    let class = |n| named(node_class(json!({"kubelet": {"maxPods": 20 + n % 5}})), format!("class-{n}"));
    let pool = |n: u32| {
        let labels = json!({"team": format!("team-{n}"), "tier": if n == 66 { "discounted" } else { "usual" }});
        let spec = json!({"nodeClassRef": {"name": format!("class-{}", n % 65)}});
        named(pool(json!({"template": {"metadata": {"labels": labels}, "spec": spec}})), format!("pool-{n}"))
    };
    let requirements = json!([
        {"key": "tier", "operator": "In", "values": ["discounted"]},
        {"key": keys::INSTANCE_TYPE, "operator": "In", "values": ["m5.xlarge"]},
    ]);
    let overlay = json!({
        "apiVersion": "karpenter.sh/v1alpha1", "kind": "NodeOverlay", "metadata": {"name": "discount"},
        "spec": {"requirements": requirements, "price": "0.001"},
    });
    let config = Config { gates: Gates { node_overlay: true, ..Gates::default() }, ..config() };
    let mut world = World::with_config(config, (0..65).map(class).chain((0..88).map(pool)).chain([overlay]));
    world.run_for(seconds(10));
    let pools = world.api().list(Kind::NODE_POOL);
    assert!(pools.iter().all(|pool| tenon_api::read_pool(pool.json()).unwrap().conditions.is_true("Ready")));

    // The first two have one class.
    let teams = ["team-1", "team-66", "team-2"];
    world.apply(teams.map(|team| deployment(team, 1, json!({"nodeSelector": {"team": team}})))).unwrap();
    world.await_running(3);
    let node_of = |team: &str| {
        let node = world.nodes().into_iter().find(|node| node.labels.get("team").unwrap() == team).unwrap();
        (node.labels.get(keys::INSTANCE_TYPE).unwrap() == "m5.xlarge", node.capacity.pods)
    };
    assert_eq!(teams.map(node_of), [(false, 21), (true, 21), (false, 22)]);
}
