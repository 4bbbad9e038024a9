//! Seeded histories with faults, each judged by the observer.

use tenon_sim::history::{Summary, run, run_all};

const SEEDS: u64 = 200;

/// Seeds that once found a fault. What a seed does can change with the simulator and the controller.
const KEPT: &[u64] = &[
    // Pods were evicted from a node that joined after its claim was deleted, and was never closed.
    141, 146,
    // Consolidation went on for ever, because kube-scheduler kept leaving an evicted pod with no room.
    307, 1891, // A node left load balancers on a verdict that had run out.
    1765, // An instance was terminated under a protected pod, on a Node that a stalled watch had not shown.
    2928,
    // Pods that tolerate the taint followed dying nodes for ever, as the node launched for them was removed as empty.
    9052, // Such a pod landed on each node that consolidation gave up, and needed a launch each time.
    3889,
    // The observer knew nothing of a replacement that other pods fill, or of removing a node that is dead already.
    3431, 6356, 8143,
];

/// A batch that never did one of these would prove nothing about it.
const EXERCISED: &[&str] = &[
    "nodes committed as Empty",
    "nodes committed as Underutilized",
    "nodes committed as Drifted",
    "voluntary evictions",
    "steps toward a replacement",
    "replacements lost",
    "drains beside other nodes that are down",
    "commands taken over by a new leader",
    "claims deleted on expiry",
    "excused: a pod was removed at its node's deadline",
    "aborts of a drain",
    "aborts before the drain",
    "evictions from a deleted node",
    "claims deleted after a commit",
    "claims deleted on EC2's word",
    "launches up to a limit",
    "new terms of a leader",
    "acts aimed at a step",
    "crashes",
    "SIGTERMs",
    "wakes without the Lease",
    "watches stalled",
    "watches lagging",
    "relists",
    "outages",
    "calls failed",
    "calls throttled",
    "calls delayed",
    "calls that seemed to fail",
    "replies lost",
    "replies delayed",
    "shortages",
    "spot notices",
    "harmless messages",
    "instances lost",
    "instances leaked",
    "status checks failed",
    "status checks recovered",
    "pods protected",
    "nodes protected",
    "pauses",
    "budgets changed",
    "pools and classes edited",
    "claims and Nodes deleted by a user",
    "pods bound whatever the taints",
    "histories with two replicas",
    "histories with mailboxes of 1",
    "histories with late bindings",
    "histories with EC2 listing late",
];

fn assert_clean(summary: &Summary) {
    let report = summary.failures.iter().map(|(seed, violations)| {
        let lines: Vec<_> = violations.iter().map(ToString::to_string).collect();
        format!("tenon simulate --faults --seed {seed}\n{}\n", lines.join("\n"))
    });
    assert!(summary.failures.is_empty(), "{}", report.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_batch_of_seeds_meets_every_fault_and_breaks_no_rule() {
    let summary = run_all(1..1 + SEEDS).unwrap();
    assert_clean(&summary);
    let missing: Vec<_> = EXERCISED.iter().filter(|what| !summary.tally.contains_key(**what)).collect();
    assert!(missing.is_empty(), "never exercised: {missing:?}");
}

#[test]
fn seeds_that_once_found_a_fault_break_no_rule() {
    for &seed in KEPT {
        assert_clean(&run_all(seed..seed + 1).unwrap());
    }
}

#[test]
fn a_seed_replays_exactly() {
    let histories = [1, 2, 3, 4].map(|seed| run(seed).unwrap());
    for history in &histories {
        let seed = history.seed;
        assert_eq!(*history, std::thread::spawn(move || run(seed).unwrap()).join().unwrap());
    }
    assert_ne!(histories[0].timeline, histories[1].timeline);
}
