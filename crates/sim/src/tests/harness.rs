use std::sync::atomic::{AtomicUsize, Ordering};

use tenon_actors::{Config, LeaseConfig};

use super::*;
use crate::kinds::{DEPLOYMENT, NODE_CLASS};

const MINUTE: Duration = Duration::from_secs(60);

fn cluster_with_pods(seed: u64) -> Simulation {
    let sim = Simulation::new(seed).unwrap();
    let terms = json!([{"tags": {"team": "any"}}]);
    let class = json!({
        "role": "nodes", "amiSelectorTerms": [{"alias": "al2023@latest"}],
        "subnetSelectorTerms": terms, "securityGroupSelectorTerms": terms,
    });
    let claim = json!({
        "nodeClassRef": {"group": NODE_CLASS.group, "kind": NODE_CLASS.name, "name": "default"},
        "requirements": [{"key": keys::INSTANCE_TYPE, "operator": "In", "values": ["m5.xlarge"]}],
    });
    sim.apply([
        object(NODE_CLASS, "default", json!({"spec": class})),
        object(Kind::NODE_POOL, "default", json!({"spec": {"template": {"spec": claim}}})),
        workload(DEPLOYMENT, "web", 9, json!({})),
    ])
    .unwrap();
    sim
}

#[test]
fn a_seed_gives_one_history_through_a_restart() {
    let history = |seed| {
        let mut sim = cluster_with_pods(seed);
        let replica = sim.start(Config::new(Simulation::CLUSTER));
        assert!(sim.run_until(MINUTE, |sim| !sim.instances().is_empty()));
        sim.restart(replica);
        assert!(sim.settle(MINUTE, 30 * MINUTE));
        assert_eq!((sim.nodes().len(), sim.pods().iter().filter(|pod| pod.node.is_some()).count()), (3, 9));
        sim.scale(DEPLOYMENT, "web", 0).unwrap();
        assert!(sim.settle(MINUTE, 30 * MINUTE));
        assert!(sim.nodes().is_empty() && sim.claims().is_empty() && !sim.instances().iter().any(|it| it.is_alive()));
        sim.timeline().to_vec()
    };
    let first = history(1);
    assert_eq!(first, history(1));
    assert_ne!(first, history(2));
}

#[test]
fn a_crashed_replica_makes_no_call_and_a_stopped_one_returns() {
    let mut sim = cluster_with_pods(1);
    let lease = LeaseConfig { namespace: "kube-system".into(), name: "leader".into(), identity: String::new() };
    let config = Config { lease: Some(lease), ..Config::new(Simulation::CLUSTER) };
    let [crashed, stopped] = [sim.start(config.clone()), sim.start(config)];
    sim.run_for(SECOND);
    sim.crash(crashed);
    let calls = Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]);
    let counted = calls.clone();
    sim.intercept(move |call| {
        counted[call.replica.0].fetch_add(1, Ordering::Relaxed);
        None
    });
    assert!(sim.run_until(5 * MINUTE, |sim| sim.nodes().len() == 3));
    assert_eq!(calls.each_ref().map(|count| count.load(Ordering::Relaxed) > 0), [false, true]);
    sim.stop(stopped);
    assert!(sim.run_until(MINUTE, |sim| !sim.is_running(stopped)));
}

#[test]
fn a_run_that_reaches_its_limit_says_so() {
    let mut sim = cluster_with_pods(1);
    assert!(!sim.run_until(MINUTE, |sim| !sim.nodes().is_empty()));
    assert_eq!(sim.elapsed(), MINUTE);
    assert!(!sim.settle(2 * MINUTE, MINUTE));
    assert!(sim.settle(MINUTE, 2 * MINUTE));
}
