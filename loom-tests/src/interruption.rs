//! A notice from EC2 against a launch, a nomination and a removal.

use tenon_actors::ledger::Ledger;
use tenon_ec2::NoticeKind;
use tenon_model::Claim;

use crate::explore::{Mailbox, explore};
use crate::fixture::{NOW, claim, host, nominate_a, provider_id, request_removal, two_empty_nodes};

/// Whether the instance was known.
fn warn(ledger: &mut Ledger, instance: &str) -> bool {
    let impact = ledger.interrupt(&[(instance.to_owned(), NoticeKind::SpotInterruption)]);
    assert!(!impact.affected.is_empty() || !impact.launching.is_empty(), "the notice would have been deleted unheeded");
    !impact.affected.is_empty()
}

#[test]
fn a_notice_against_the_answer_to_its_launch() {
    let launching = || {
        let mut ledger = two_empty_nodes();
        ledger.observe(Claim { launch_record: Some(String::new()), ..claim("new", 2) }.into(), NOW);
        ledger
    };
    let answer = |ledger: &Mailbox| {
        ledger.tell(|ledger| ledger.observe(Claim { provider_id: provider_id("new"), ..claim("new", 3) }.into(), NOW));
        true
    };
    let notice = |ledger: &Mailbox| ledger.ask(|ledger| warn(ledger, "new"));
    assert_eq!(explore(launching, [answer, notice], |_| {}), [[true, true], [true, false]].into());
}

#[test]
fn a_notice_against_a_nomination_and_a_removal_is_final() {
    let notice = |ledger: &Mailbox| {
        ledger.tell(|ledger| assert!(warn(ledger, "a")));
        let is_doomed = ledger.ask(|ledger| ledger.case(&host("a")).is_some_and(|case| case.doom.is_some()));
        is_doomed && !nominate_a(ledger)
    };
    let remove = |ledger: &Mailbox| ledger.ask(|ledger| request_removal(ledger, "a")).is_some();
    assert_eq!(explore(two_empty_nodes, [notice, remove], |_| {}), [[true, true], [true, false]].into());
}
