//! News of a new claim arrives out of order.

use tenon_actors::ledger::{Change, Ledger, Observation};
use tenon_model::{Symbol, Version};

use crate::explore::{Mailbox, Race};
use crate::fixture::*;

fn room_for_one_node() -> Ledger {
    cluster(pool(1, 1), &[], &["p"])
}

fn launch(ledger: &mut Ledger) -> Option<Symbol> {
    propose(ledger, onto_a_new_node("p"))?.pop()
}

fn launching() -> Ledger {
    let mut ledger = room_for_one_node();
    launch(&mut ledger);
    ledger
}

/// The ledger is seeded, so its first claim always has this name.
fn first_claim() -> Symbol {
    launch(&mut room_for_one_node()).unwrap()
}

fn create_reply(ledger: &Mailbox) -> bool {
    ledger.ask(|ledger| {
        let name = first_claim();
        ledger.observe(claim(&name, 2).into(), NOW);
        ledger.case(&host(&name)).is_some()
    })
}

fn relist_without_it(ledger: &Mailbox, version: u64) -> bool {
    ledger.tell(move |ledger| {
        ledger.observe(Observation::Claim(Change::Listed { version: Version(version), objects: Vec::new() }), NOW)
    });
    true
}

/// A phantom claim would hold both the pod's nomination and the last node under the limit.
fn no_phantom(ledger: &mut Ledger) {
    assert!(launch(ledger).is_some(), "a deleted claim still counts");
}

#[test]
fn r12_a_late_create_reply_against_the_deletion_of_its_claim() {
    let watch = |ledger: &Mailbox| {
        let name = first_claim();
        for event in [seen(&name, 2, Some(claim(&name, 2))), seen(&name, 3, None)] {
            ledger.tell(|ledger| ledger.observe(Observation::Claim(Change::Watched(event)), NOW));
        }
        true
    };
    let race = Race { at_the_end: no_phantom, ..Race::new(launching, [create_reply, watch]) };
    assert_eq!(race.explore(), [[true, true], [false, true]].into());
}

#[test]
fn r12_a_late_create_reply_against_a_relist_that_hides_the_deletion() {
    let race =
        Race { at_the_end: no_phantom, ..Race::new(launching, [create_reply, |ledger| relist_without_it(ledger, 3)]) };
    assert_eq!(race.explore(), [[true, true], [false, true]].into());
}

#[test]
fn r12_an_older_relist_spares_a_newer_write() {
    let is_kept =
        |ledger: &mut Ledger| assert!(ledger.case(&host(&first_claim())).is_some_and(|case| case.claim.is_some()));
    let race =
        Race { at_the_end: is_kept, ..Race::new(launching, [create_reply, |ledger| relist_without_it(ledger, 1)]) };
    assert_eq!(race.explore(), [[true, true]].into());
}
