//! Plans made from the same snapshot, and news of a claim that arrives out of order.

use tenon_actors::ledger::{Change, Ledger, Observation};
use tenon_model::{Resources, Symbol, keys};
use tenon_planner::{HostId, Plan, PlannedClaim};

use crate::explore::{Mailbox, explore};
use crate::fixture::{NOW, claim, pod_ref, proposal, seen, two_empty_nodes};

fn launch_for(ledger: &mut Ledger, pod: &str) -> Option<Symbol> {
    let reserved = Resources::from_iter([(keys::NODES, 1)]);
    let planned = PlannedClaim { pool: "pool".into(), reserved, pods: vec![pod_ref(pod)], ..PlannedClaim::default() };
    let orders = ledger.propose(&proposal(Plan { claims: vec![planned], ..Plan::default() }), NOW).ok()?;
    Some(orders.first()?.name.clone())
}

#[test]
fn two_plans_for_the_last_node_under_a_limit() {
    let for_p = |ledger: &Mailbox| ledger.ask(|ledger| launch_for(ledger, "p")).is_some();
    let for_q = |ledger: &Mailbox| ledger.ask(|ledger| launch_for(ledger, "q")).is_some();
    assert_eq!(explore(two_empty_nodes, [for_p, for_q], |_| {}), [[true, false], [false, true]].into());
}

/// The ledger is seeded, so its first claim always has this name.
fn first_claim() -> Symbol {
    launch_for(&mut two_empty_nodes(), "p").unwrap()
}

#[test]
fn a_late_create_reply_against_the_deletion_of_its_claim() {
    let start = || {
        let mut ledger = two_empty_nodes();
        launch_for(&mut ledger, "p");
        ledger
    };
    let reply = |ledger: &Mailbox| {
        ledger.ask(|ledger| {
            let name = first_claim();
            ledger.observe(claim(&name, 2).into(), NOW);
            ledger.case(&HostId::Claim(name)).is_some()
        })
    };
    let watch = |ledger: &Mailbox| {
        let name = first_claim();
        for event in [seen(&name, 2, Some(claim(&name, 2))), seen(&name, 3, None)] {
            ledger.tell(|ledger| ledger.observe(Observation::Claim(Change::Watched(event)), NOW));
        }
        // A phantom claim would hold both the pod's nomination and the last node under the limit.
        ledger.ask(|ledger| launch_for(ledger, "p")).is_some()
    };
    assert_eq!(explore(start, [reply, watch], |_| {}), [[true, true], [false, true]].into());
}
