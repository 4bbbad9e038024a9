use super::*;
use crate::kinds::{DEPLOYMENT, JOB, STATEFUL_SET};

fn names(sim: &Simulation, kind: Kind) -> Vec<String> {
    sim.api().list(kind).iter().map(|object| object.key.name.to_string()).collect()
}

#[test]
fn a_deployment_replaces_pods_sheds_pending_ones_first_and_takes_all_with_it() {
    let (mut sim, ..) = world();
    let quick = json!({"terminationGracePeriodSeconds": 0});
    given(&mut sim, [node("a", "a", 2), workload(DEPLOYMENT, "web", 3, quick)]);
    let victim = sim.pods().into_iter().find(|pod| pod.node.is_some()).unwrap();
    sim.api().delete(&in_default(Kind::POD, &victim.name)).unwrap();
    sim.run_for(SECOND);
    assert_eq!(placement(&sim, "web"), "a=2 none=1");
    assert!(sim.pods().iter().all(|pod| pod.uid != victim.uid));

    let bound: Vec<_> = sim.pods().into_iter().filter(|pod| pod.node.is_some()).collect();
    sim.scale(DEPLOYMENT, "web", 2).unwrap();
    sim.run_for(SECOND);
    assert_eq!(sim.pods(), bound);
    sim.api().delete(&in_default(DEPLOYMENT, "web")).unwrap();
    sim.run_for(SECOND);
    assert!(sim.pods().is_empty());
}

#[test]
fn a_new_template_replaces_the_pods() {
    let (mut sim, ..) = world();
    given(&mut sim, [workload(DEPLOYMENT, "web", 2, json!({}))]);
    given(&mut sim, [workload(DEPLOYMENT, "web", 2, json!({"nodeSelector": {"new": "yes"}}))]);
    assert_eq!(sim.pods().iter().map(|pod| pod.needs.node_terms.len()).collect::<Vec<_>>(), [1, 1]);
}

#[test]
fn a_stateful_set_starts_in_order_and_keeps_its_claims() {
    let (mut sim, ..) = world();
    let claims = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {"storageClassName": "ebs"}}]}});
    let set = merged(workload(STATEFUL_SET, "db", 2, json!({"terminationGracePeriodSeconds": 0})), &claims);
    let class = object(Kind::STORAGE_CLASS, "ebs", json!({"provisioner": "ebs.csi.aws.com"}));
    given(&mut sim, [node("a", "a", 2), node("b", "b", 2), node("c", "c", 2), class, set]);
    assert_eq!(names(&sim, Kind::POD), ["db-0"]);
    start_pods(&mut sim);
    assert_eq!(names(&sim, Kind::POD), ["db-0", "db-1"]);
    assert!(sim.pods().iter().all(|pod| pod.node.is_some()));
    sim.scale(STATEFUL_SET, "db", 1).unwrap();
    sim.run_for(SECOND);
    assert_eq!(names(&sim, Kind::POD), ["db-0"]);
    assert_eq!(names(&sim, Kind::VOLUME_CLAIM), ["data-db-0", "data-db-1"]);
}

#[test]
fn a_job_runs_no_more_pods_than_it_has_completions_left() {
    let (mut sim, ..) = world();
    let spec = json!({"parallelism": 2, "completions": 3, "template": template("job", json!({}))});
    given(&mut sim, [object(JOB, "job", json!({"spec": spec}))]);
    for expected in [2, 1, 0] {
        let active: Vec<_> = sim.pods().into_iter().filter(|pod| !pod.finished).collect();
        assert_eq!(active.len(), expected);
        for pod in active {
            let done = json!({"status": {"phase": "Succeeded"}});
            sim.api().patch(&in_default(Kind::POD, &pod.name), Part::Status, &done).unwrap();
        }
        sim.run_for(SECOND);
    }
}

#[test]
fn daemon_pods_take_their_room_first_on_the_nodes_that_suit_them_and_go_with_them() {
    let (mut sim, ..) = world();
    let in_a = json!({"nodeSelector": {keys::ZONE: "us-east-1a"}});
    given(&mut sim, [workload(DEPLOYMENT, "web", 4, json!({})), workload(Kind::DAEMON_SET, "agent", 0, in_a)]);
    given(&mut sim, [node("a", "a", 2), node("b", "b", 2)]);
    assert_eq!([placement(&sim, "agent"), placement(&sim, "web")], ["a=1", "a=1 b=2 none=1"]);
    sim.api().delete(&ObjectKey::global(Kind::NODE, "a")).unwrap();
    sim.run_for(60 * SECOND);
    assert_eq!([placement(&sim, "agent"), placement(&sim, "web")], ["", "b=2 none=2"]);
}
