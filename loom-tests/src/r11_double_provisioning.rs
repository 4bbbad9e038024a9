//! A command launches for the pod `w`, while a notice has the provisioner plan for it too.

use tenon_actors::ledger::Ledger;
use tenon_model::keys;

use crate::explore::{Mailbox, Race};
use crate::fixture::*;

fn one_busy_node() -> Ledger {
    cluster(pool(1, 9), &[("a", Some("w"))], &["watcher"])
}

fn replace_a(ledger: &Mailbox) -> bool {
    let Some(granted) = ledger.ask(|ledger| request(ledger, "a", onto_a_new_node("w"))) else { return false };
    let replacement = granted.replacements[0].name.clone();
    ledger.ask(move |ledger| {
        let is_ordered = |ledger: &Ledger| ledger.case(&host(&replacement)).is_some_and(|case| case.order.is_some());
        assert!(!is_ordered(ledger), "a replacement was ordered before its command was recorded");
        store_fence(ledger, "a");
        is_ordered(ledger)
    })
}

/// Plans for `w` with the real planner. The other pending pod is there so that there always is a snapshot.
fn interrupt_and_provision(ledger: &Mailbox) -> bool {
    ledger.tell(|ledger| assert!(warn(ledger, "a")));
    let mut snapshot = ledger.ask(|ledger| ledger.outlook(NOW)).unwrap().snapshot;
    snapshot.pending.retain(|pod| &*pod.name == "w");
    let plan = tenon_planner::provision(&snapshot);
    ledger.ask(|ledger| propose(ledger, plan)).is_some_and(|claims| !claims.is_empty())
}

#[test]
fn r11_a_command_and_the_provisioner_launch_one_node_between_them() {
    let one_new_node_at_most = |ledger: &mut Ledger| {
        let nodes = ledger.outlook(NOW).unwrap().snapshot.supplies[0].in_use.get(keys::NODES);
        let is_leaving = ledger.case(&host("a")).unwrap().doom.is_some();
        assert!(nodes + i64::from(is_leaving) <= 2, "two nodes were reserved for one pod");
    };
    let race = Race { always: one_new_node_at_most, ..Race::new(one_busy_node, [replace_a, interrupt_and_provision]) };
    // When neither launches, the pod's room went with an aborted command, and the provisioner is asked again.
    assert_eq!(race.explore(), [[true, false], [false, true], [false, false]].into());
}
