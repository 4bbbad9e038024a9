//! The provisioner promises a node to a pod while disruption asks to remove it.

use crate::explore::{Mailbox, explore};
use crate::fixture::{nominate_a, remove_a_and_abort, request_removal, two_empty_nodes};

#[test]
fn nomination_against_removal() {
    let remove = |ledger: &Mailbox| ledger.ask(|ledger| request_removal(ledger, "a")).is_some();
    let outcomes = explore(two_empty_nodes, [nominate_a, remove], |_| {});
    assert_eq!(outcomes, [[true, false], [false, true]].into());
}

#[test]
fn nomination_against_a_removal_that_aborts() {
    let outcomes = explore(two_empty_nodes, [nominate_a, remove_a_and_abort], |_| {});
    assert_eq!(outcomes, [[true, false], [false, true], [true, true]].into());
}
