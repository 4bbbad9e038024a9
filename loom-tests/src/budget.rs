//! Two commands want the last slot of a disruption budget.

use tenon_actors::ledger::Ledger;

use crate::explore::{Mailbox, explore};
use crate::fixture::{is_held, remove_a_and_abort, request_removal, two_empty_nodes};

fn one_node_at_most(ledger: &mut Ledger) {
    assert!(!(is_held(ledger, "a") && is_held(ledger, "b")), "the budget was spent twice");
}

fn remove_b(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| request_removal(ledger, "b")).is_some()
}

#[test]
fn two_requests_for_the_last_budget_slot() {
    let remove_a = |ledger: &Mailbox| ledger.ask(|ledger| request_removal(ledger, "a")).is_some();
    let outcomes = explore(two_empty_nodes, [remove_a, remove_b], one_node_at_most);
    assert_eq!(outcomes, [[true, false], [false, true]].into());
}

#[test]
fn an_abort_gives_the_slot_back() {
    let outcomes = explore(two_empty_nodes, [remove_a_and_abort, remove_b], one_node_at_most);
    assert_eq!(outcomes, [[true, false], [false, true], [true, true]].into());
}
