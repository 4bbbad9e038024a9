//! A notice from EC2 against a launch, a nomination and a removal.

use tenon_actors::ledger::Ledger;
use tenon_model::Claim;
use tenon_planner::Plan;

use crate::explore::{Mailbox, Race};
use crate::fixture::*;

fn one_empty_node() -> Ledger {
    cluster(pool(1, 9), &[("a", None)], &["p"])
}

#[test]
fn r19_a_notice_against_the_answer_to_its_launch() {
    let launching = || {
        let mut ledger = one_empty_node();
        ledger.observe(Claim { launch_record: Some(String::new()), ..claim("new", 2) }.into(), NOW);
        ledger
    };
    let answer = |ledger: &Mailbox| {
        ledger.tell(|ledger| ledger.observe(Claim { provider_id: provider_id("new"), ..claim("new", 3) }.into(), NOW));
        true
    };
    let notice = |ledger: &Mailbox| ledger.ask(|ledger| warn(ledger, "new"));
    assert_eq!(Race::new(launching, [answer, notice]).explore(), [[true, true], [true, false]].into());
}

#[test]
fn r19_a_notice_against_a_nomination_and_a_removal_is_final() {
    let notice = |ledger: &Mailbox| {
        ledger.tell(|ledger| assert!(warn(ledger, "a")));
        let is_doomed = ledger.ask(|ledger| ledger.case(&host("a")).is_some_and(|case| case.doom.is_some()));
        is_doomed && ledger.ask(|ledger| propose(ledger, onto("a", "p"))).is_none()
    };
    let remove = |ledger: &Mailbox| ledger.ask(|ledger| request(ledger, "a", Plan::default())).is_some();
    assert_eq!(Race::new(one_empty_node, [notice, remove]).explore(), [[true, true], [true, false]].into());
}
