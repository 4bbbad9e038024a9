//! The provisioner promises a node to a pod while disruption asks to remove it.

use tenon_planner::{Placement, Plan};

use crate::explore::{Mailbox, explore};
use crate::fixture::{NOW, host, is_held, pod_ref, proposal, remove_a_and_abort, request_removal, two_empty_nodes};

fn nominate(ledger: &Mailbox) -> bool {
    let plan = Plan { placements: vec![Placement { host: host("a"), pods: vec![pod_ref("p")] }], ..Plan::default() };
    ledger.ask(move |ledger| {
        let granted = ledger.propose(&proposal(plan), NOW).is_ok();
        assert!(!(granted && is_held(ledger, "a")), "a pod was promised a node that is being removed");
        granted
    })
}

#[test]
fn nomination_against_removal() {
    let remove = |ledger: &Mailbox| ledger.ask(|ledger| request_removal(ledger, "a")).is_some();
    let outcomes = explore(two_empty_nodes, [nominate, remove], |_| {});
    assert_eq!(outcomes, [[true, false], [false, true]].into());
}

#[test]
fn nomination_against_a_removal_that_aborts() {
    let outcomes = explore(two_empty_nodes, [nominate, remove_a_and_abort], |_| {});
    assert_eq!(outcomes, [[true, false], [false, true], [true, true]].into());
}
