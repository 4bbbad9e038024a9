//! The pool has room for one more node, and several plans have seen that.

use tenon_actors::ledger::Ledger;

use crate::explore::{Mailbox, Race};
use crate::fixture::*;

fn room_for_one_more() -> Ledger {
    cluster(pool(1, 2), &[("a", Some("w"))], &["p", "q"])
}

fn launch_for_p(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| propose(ledger, onto_a_new_node("p"))).is_some()
}

#[test]
fn r13_two_plans_for_the_last_node_under_a_limit() {
    let launch_for_q = |ledger: &Mailbox| ledger.ask(|ledger| propose(ledger, onto_a_new_node("q"))).is_some();
    assert_eq!(
        Race::new(room_for_one_more, [launch_for_p, launch_for_q]).explore(),
        [[true, false], [false, true]].into()
    );
}

/// A node does not count against its own replacement, so a full pool can still be replaced. It does against any other.
#[test]
fn r13_a_replacement_leaves_no_room_for_another_launch() {
    let replace_a = |ledger: &Mailbox| ledger.ask(|ledger| request(ledger, "a", onto_a_new_node("w"))).is_some();
    assert_eq!(Race::new(room_for_one_more, [launch_for_p, replace_a]).explore(), [[true, true], [false, true]].into());
}
