//! Consolidation and capacity reservations.

use serde_json::json;
use tenon_ec2::catalogue::ZONES;
use tenon_ec2::wire::{Reservation, Tags};
use tenon_model::keys;

use crate::world::*;

#[test]
fn nodes_move_onto_a_new_reservation_as_far_as_it_goes_and_then_stay() {
    let class = node_class(json!({"capacityReservationSelectorTerms": [{"tags": {"use": "nodes"}}]}));
    let ways = json!([{"key": keys::CAPACITY_TYPE, "operator": "In", "values": ["reserved", "on-demand"]}]);
    let mut world = World::serving([class, pool(json!({"template": {"spec": {"requirements": ways}}})), web(3)], 3);
    for (id, instance_type) in [("cr-1", "m5.xlarge"), ("cr-2", "c5.4xlarge")] {
        let reservation = Reservation {
            id: id.to_owned(),
            instance_type: instance_type.into(),
            zone: ZONES[0].0.into(),
            match_criteria: "targeted".to_owned(),
            free: 1,
            ..Reservation::default()
        };
        world.reserve(reservation, Tags::from([("use".to_owned(), "nodes".to_owned())]));
    }
    let reserved =
        |world: &World| world.nodes().iter().filter(|node| node.labels.contains(keys::RESERVATION_ID)).count();
    world.until(900, "both reservations to be used", |world| reserved(world) == 2 && world.alive().len() == 3);
    world.run_for(seconds(900));
    assert_eq!((reserved(&world), world.instances().len(), world.evictions()), (2, 5, 2), "{}", world.history());
    assert_eq!(world.events("InsufficientCapacityError"), [""; 0]);
}
