use tenon_actors::Clock;
use tenon_ec2::wire::InstanceState;
use tenon_model::{Labels, Resources};
use tokio::time::timeout;

use super::*;
use crate::api_server::ClusterConnection;
use crate::faults::Faults;
use crate::json::condition;
use crate::time::Time;
use crate::{ApiServer, Machines, attach};

fn phase(sim: &Simulation, pod: &str) -> Option<String> {
    Some(sim.api().get(&in_default(Kind::POD, pod))?.value["status"]["phase"].as_str()?.to_owned())
}

#[test]
fn a_node_is_what_its_user_data_and_its_shape_make_it() {
    let (mut sim, _, cloud) = world();
    let users =
        json!({"kubelet": {"config": {"maxPods": 5, "systemReserved": {"cpu": "1"}}, "flags": ["--node-labels=a=1"]}});
    let config = json!({"maxPods": 50, "registerWithTaints": [{"key": "x", "effect": "NoExecute"}]});
    let ours = json!({"kubelet": {"config": config, "flags": ["--node-labels=\"b=2,c=3\""]}});
    sim.block_on(launch(&*cloud, "t", "g5.xlarge", &[users, ours]));
    sim.run_for(29 * SECOND);
    assert!(sim.nodes().is_empty());
    sim.run_for(2 * SECOND);
    let node = sim.nodes().remove(0);
    assert_eq!(node.labels.filtered(|key| key.len() == 1), Labels::from_iter([("a", "1"), ("b", "2"), ("c", "3")]));
    assert_eq!(node.taints.iter().map(ToString::to_string).collect::<Vec<_>>(), ["x:NoExecute"]);
    assert_eq!(
        node.allocatable.to_string(),
        "cpu=2920m, memory=14244Mi, pods=50, ephemeral-storage=17Gi, nvidia.com/gpu=1, vpc.amazonaws.com/pod-eni=4"
    );
}

#[test]
fn raid0_mounts_only_nvme_disks() {
    for (instance_type, bytes) in [("m5d.large", 75_000_000_000), ("d2.xlarge", 20 << 30), ("m5.large", 20 << 30)] {
        let (mut sim, _, cloud) = world();
        let raid = json!({"instance": {"localStorage": {"strategy": "RAID0"}}});
        sim.block_on(launch(&*cloud, "t", instance_type, &[raid]));
        sim.run_for(31 * SECOND);
        assert_eq!(sim.nodes()[0].allocatable.ephemeral_storage, bytes / 10 * 9 - (1 << 30), "{instance_type}");
    }
}

#[test]
fn an_instance_that_a_real_kubelet_would_refuse_never_joins() {
    let (mut sim, _, cloud) = world();
    let forbidden = json!({"kubelet": {"flags": ["--node-labels=node-role.kubernetes.io/worker=true"]}});
    sim.block_on(launch(&*cloud, "label", "m5.large", &[forbidden]));
    sim.block_on(launch(&*cloud, "cluster", "m5.large", &[json!({"cluster": {"name": "another"}})]));
    sim.set_machines(Machines { joins: false, ..Machines::default() });
    sim.block_on(launch(&*cloud, "broken", "m5.large", &[]));
    sim.run_for(600 * SECOND);
    assert_eq!((sim.instances().len(), sim.nodes().len()), (3, 0));
}

#[test]
fn agents_add_late_items_and_lift_startup_taints() {
    let (mut sim, _, cloud) = world();
    let [startup, lasting] = ["startup", "lasting"].map(|key| json!({"key": key, "effect": "NoSchedule"}));
    let pool = json!({"spec": {"template": {"spec": {"startupTaints": [startup]}}}});
    given(&mut sim, [object(Kind::NODE_POOL, "t", pool)]);
    let late_labels = Labels::from_iter([("late", "yes"), (keys::ARCH, "wrong")]);
    sim.set_machines(Machines {
        late_resources: Resources::from_iter([("x/kvm", 7)]),
        late_labels,
        ..Machines::default()
    });
    sim.block_on(launch(
        &*cloud,
        "t",
        "m5.large",
        &[json!({"kubelet": {"config": {"registerWithTaints": [startup, lasting]}}})],
    ));
    for (wait, expected) in [(35, (0, false, 2)), (10, (7, true, 1))] {
        sim.run_for(wait * SECOND);
        let node = sim.nodes().remove(0);
        assert_eq!((node.allocatable.get("x/kvm"), node.labels.contains("late"), node.taints.len()), expected);
        assert_eq!(node.labels.get(keys::ARCH).unwrap(), "amd64");
    }
}

#[test]
fn pods_start_and_stop_and_the_node_goes_after_its_instance() {
    let (mut sim, _, cloud) = world();
    let id = sim.block_on(launch(&*cloud, "t", "m5.large", &[]));
    given(&mut sim, [pod("web", json!({}))]);
    assert!(sim.run_until(60 * SECOND, |sim| phase(sim, "web").as_deref() == Some("Running")));
    sim.api().delete(&in_default(Kind::POD, "web")).unwrap();
    assert!(sim.run_until(2 * SECOND, |sim| sim.pods().is_empty()));
    assert!(sim.terminate(&id));
    sim.run_for(11 * SECOND);
    assert!(!sim.nodes()[0].ready && sim.nodes()[0].has_taint("node.kubernetes.io/unreachable"));
    assert!(sim.run_until(10 * SECOND, |sim| sim.nodes().is_empty()));
}

#[tokio::test(start_paused = true)]
async fn attached_kubelets_recover_their_nodes_keep_them_alive_and_leave_others_alone() {
    let clock = Clock::starting_at(jiff::Timestamp::UNIX_EPOCH);
    let api = ApiServer::new(Time::new(clock), 1);
    let cluster = Arc::new(ClusterConnection::new(api.clone(), Faults::default(), None));
    let foreign = [node("real", "a", 8), pod("theirs", json!({"nodeName": "real"}))].map(|it| api.apply(it).unwrap());

    let (cloud, kubelets) = attach(cluster.clone(), clock, Simulation::CLUSTER);
    let (id, _) = futures::join!(launch(&*cloud, "t", "m5.large", &[]), timeout(5 * SECOND, kubelets));
    let own = api.list(Kind::NODE).remove(0);
    let waiting = api.apply(pod("ours", json!({"nodeName": own.key.name}))).unwrap();

    let (cloud, kubelets) = attach(cluster, clock, Simulation::CLUSTER);
    let (found, _) = futures::join!(cloud.describe_instances(&[]), timeout(60 * SECOND, kubelets));
    let found = found.unwrap().remove(0);
    assert_eq!((found.id, found.state, &*found.tags[keys::NODE_POOL]), (id, InstanceState::Alive, "t"));
    let node = api.get(&own.key).unwrap();
    let beat = condition(&node.value, "Ready")["lastHeartbeatTime"].as_str().unwrap().parse().unwrap();
    assert!(clock.now().duration_since(beat).as_secs() <= 11);
    assert_eq!(api.get(&waiting.key).unwrap().value["status"]["phase"], "Running");
    assert!(foreign.iter().all(|object| api.get(&object.key).unwrap().version == object.version));
}
