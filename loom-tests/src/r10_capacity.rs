//! The empty node `m` has room for one pod. Plans made from the same snapshot all want it.

use tenon_actors::ledger::Ledger;
use tenon_planner::Plan;

use crate::explore::{Mailbox, Race};
use crate::fixture::*;

fn one_free_node() -> Ledger {
    cluster(pool(9, 9), &[("a", Some("v")), ("b", Some("w")), ("m", None)], &["p"])
}

fn remove_m(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| request(ledger, "m", Plan::default())).is_some()
}

fn nominate_m(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| propose(ledger, onto("m", "p"))).is_some()
}

fn drain_a_onto_m(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| request(ledger, "a", onto("m", "v"))).is_some()
}

fn drain_b_onto_m(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| request(ledger, "b", onto("m", "w"))).is_some()
}

#[test]
fn r10_a_nomination_and_a_destination_against_a_removal() {
    let outcomes = Race::new(one_free_node, [nominate_m, drain_a_onto_m, remove_m]).explore();
    assert_eq!(outcomes, [[true, false, false], [false, true, false], [false, false, true]].into());
}

#[test]
fn r10_two_commands_want_the_same_room() {
    assert_eq!(
        Race::new(one_free_node, [drain_a_onto_m, drain_b_onto_m]).explore(),
        [[true, false], [false, true]].into()
    );
}

#[test]
fn r10_the_planner_does_not_see_room_that_a_command_keeps() {
    let is_planned_onto_m = |ledger: &Mailbox| {
        let (outlook, is_kept) = ledger.ask(|ledger| (ledger.outlook(NOW).unwrap(), intent(ledger, "a").is_some()));
        let is_placed = !tenon_planner::provision(&outlook.snapshot).placements.is_empty();
        assert_ne!(is_placed, is_kept);
        is_placed
    };
    assert_eq!(
        Race::new(one_free_node, [is_planned_onto_m, drain_a_onto_m]).explore(),
        [[true, true], [false, true]].into()
    );
}
