//! Two commands want the last slot of a disruption budget.

use tenon_actors::ledger::Ledger;
use tenon_model::Node;
use tenon_planner::Plan;

use crate::explore::{Mailbox, Race};
use crate::fixture::*;

fn one_slot() -> Ledger {
    cluster(pool(1, 9), &[("a", None), ("b", Some("w"))], &[])
}

fn one_node_at_most(ledger: &mut Ledger) {
    assert!(intent(ledger, "a").is_none() || intent(ledger, "b").is_none(), "the budget was spent twice");
}

fn replace_b(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| request(ledger, "b", onto_a_new_node("w"))).is_some()
}

#[test]
fn r07_emptiness_and_consolidation_want_the_last_slot() {
    let remove_a = |ledger: &Mailbox| ledger.ask(|ledger| request(ledger, "a", Plan::default())).is_some();
    let race = Race { always: one_node_at_most, ..Race::new(one_slot, [remove_a, replace_b]) };
    assert_eq!(race.explore(), [[true, false], [false, true]].into());
}

#[test]
fn r07_an_abort_gives_the_slot_back_once_its_taint_is_lifted() {
    let remove_a_and_abort = |ledger: &Mailbox| {
        let is_granted = ledger.ask(|ledger| request(ledger, "a", Plan::default())).is_some();
        ledger.tell(|ledger| {
            ledger.observe(Node { meta: meta("a", 2), do_not_disrupt: true, ..node("a") }.into(), NOW);
            ledger.review_commands(NOW);
        });
        ledger.tell(|ledger| {
            intent(ledger, "a").into_iter().for_each(|abort| ledger.end_write(&"a".into(), &abort, NOW))
        });
        is_granted
    };
    let race = Race { always: one_node_at_most, ..Race::new(one_slot, [remove_a_and_abort, replace_b]) };
    assert_eq!(race.explore(), [[true, false], [false, true], [true, true]].into());
}

#[test]
fn r07_an_interrupted_node_takes_the_slot() {
    let notice = |ledger: &Mailbox| ledger.ask(|ledger| warn(ledger, "a") && intent(ledger, "b").is_none());
    assert_eq!(Race::new(one_slot, [notice, replace_b]).explore(), [[true, false], [false, true]].into());
}
