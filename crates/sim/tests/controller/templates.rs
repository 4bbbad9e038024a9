//! What a class's rarer fields, a pod's requests and the cluster put in a launch template.

use std::sync::Arc;

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_ec2::wire::{ConnectionTracking, LaunchTemplate};
use tenon_sim::Verb;

use crate::small_world::*;
use crate::world::*;

const EFA: &str = "vpc.amazonaws.com/efa";

fn any_family() -> Value {
    pool(json!({"template": {"spec": {"requirements": []}}}))
}

fn selling(instance_type: &str, class: Value, pod: Value) -> World {
    let world = World::new([node_class(class), any_family(), pod]);
    world.narrow_catalogue(&[instance_type]);
    world
}

fn launched(world: &mut World) -> Arc<LaunchTemplate> {
    world.await_running(1);
    world.instances()[0].template.clone().unwrap()
}

fn interfaces(template: &LaunchTemplate) -> Vec<(i32, i32, &str)> {
    template.interfaces.iter().map(|one| (one.card, one.device, one.kind.as_str())).collect()
}

#[test]
fn a_classs_network_and_processor_settings_reach_its_template() {
    let class = json!({
        "ipPrefixCount": 2,
        "connectionTracking": {"tcpEstablishedTimeout": 600},
        "cpuOptions": {"nestedVirtualization": "disabled"},
    });
    let template = launched(&mut selling("m5.large", class, web(1)));
    let timeouts = ConnectionTracking { tcp_established: Some(600), ..ConnectionTracking::default() };
    assert_eq!((template.prefix_count, template.connection_tracking), (Some(2), Some(timeouts)));
    assert_eq!((template.nested_virtualization, template.ipv6), (Some(false), false));
}

#[test]
fn a_node_has_efa_interfaces_only_if_its_pods_ask_for_them_or_its_class_lists_them() {
    let asking = pod("mpi", json!({"containers": [{"name": "main", "resources": {"requests": {EFA: "1"}}}]}));
    let listed = json!({"networkInterfaces": [
        {"networkCardIndex": 0, "deviceIndex": 0, "interfaceType": "interface"},
        {"networkCardIndex": 1, "deviceIndex": 1, "interfaceType": "efa-only"},
    ]});
    for (class, pod, expected, count) in [
        (json!({}), web(1), vec![], 0),
        (json!({}), asking, vec![(0, 0, "efa"), (1, 1, "efa"), (2, 1, "efa"), (3, 1, "efa")], 4),
        (listed, web(1), vec![(0, 0, "interface"), (1, 1, "efa-only")], 1),
    ] {
        let mut world = selling("p4d.24xlarge", class, pod);
        assert_eq!(interfaces(&launched(&mut world)), expected);
        let claim = &world.claims()[0];
        assert_eq!([&claim.capacity, &claim.allocatable].map(|amounts| amounts.get(EFA)), [count; 2]);
    }
}

#[test]
fn a_node_of_an_ipv6_cluster_gets_an_address_and_the_service_range_of_that_family() {
    let mut world = selling("m5.large", json!({}), web(1));
    world.use_ipv6();
    let template = launched(&mut world);
    assert!(template.ipv6 && template.user_data.contains("fd00:10:100::/108"), "{}", template.user_data);
}

#[test]
fn an_isolated_vpc_is_served_without_pricing_or_iam() {
    let mut world = small_world(Config { isolated_vpc: true, ..config() }, [frozen_pool(), web(1)]);
    patch(world.api(), &class_key(), &json!({"spec": {"role": null, "instanceProfile": "given"}}));
    let calls = calls_during(&mut world, minutes(35));
    let is_unreachable = |verb: Verb| verb == Verb::OnDemandPrices || format!("{verb:?}").contains("InstanceProfile");
    assert_eq!(calls.iter().find(|(verb, _)| is_unreachable(*verb)), None);
    assert!(calls.iter().any(|(verb, _)| *verb == Verb::SpotPrices) && world.running().len() == 1);
}
