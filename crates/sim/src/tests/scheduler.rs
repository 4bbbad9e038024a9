use super::*;
use crate::kinds::{DEPLOYMENT, PRIORITY_CLASS};

fn term(app: &str, key: &str) -> Value {
    json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}})
}

fn affinity(kind: &str, app: &str, key: &str) -> Value {
    json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": [term(app, key)]}}})
}

fn spread(options: Value) -> Value {
    let rule = merged(term("web", keys::ZONE), &json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}));
    json!({"topologySpreadConstraints": [merged(rule, &options)]})
}

/// Where the pods go among `a1` and `a2`, of eight cores in one zone, and `b`, of two cores in another.
fn place(replicas: u32, spec: Value) -> String {
    let (mut sim, ..) = world();
    given(&mut sim, [node("a1", "a", 8), node("a2", "a", 8), node("b", "b", 2)]);
    given(&mut sim, [workload(DEPLOYMENT, "web", replicas, spec)]);
    placement(&sim, "web")
}

#[test]
fn pods_go_to_the_emptiest_node_until_none_has_room() {
    assert_eq!(place(6, json!({})), "a1=3 a2=3");
    assert_eq!(place(20, json!({})), "a1=8 a2=8 b=2 none=2");
}

#[test]
fn a_limit_stands_for_a_missing_request() {
    assert_eq!(place(3, json!({"containers": [{"resources": {"limits": {"cpu": "5"}}}]})), "a1=1 a2=1 none=1");
}

#[test]
fn selectors_and_host_ports_rule_nodes_out() {
    assert_eq!(place(3, json!({"nodeSelector": {keys::ZONE: "us-east-1b"}})), "b=2 none=1");
    assert_eq!(place(4, json!({"containers": [{"ports": [{"hostPort": 80}]}]})), "a1=1 a2=1 b=1 none=1");
}

#[test]
fn a_spread_stops_at_its_skew_from_the_fullest_zone() {
    assert_eq!(place(8, spread(json!({}))), "a1=2 a2=1 b=2 none=3");
    assert_eq!(place(8, spread(json!({"minDomains": 3}))), "a1=1 b=1 none=6");
    let only_in_a = json!({"nodeSelector": {keys::ZONE: "us-east-1a"}});
    assert_eq!(place(4, merged(spread(json!({})), &only_in_a)), "a1=2 a2=2");
    assert_eq!(place(4, merged(spread(json!({"nodeAffinityPolicy": "Ignore"})), &only_in_a)), "a1=1 none=3");
}

#[test]
fn affinity_gathers_and_anti_affinity_parts() {
    assert_eq!(place(9, affinity("podAffinity", "web", keys::HOSTNAME)), "a1=8 none=1");
    assert_eq!(place(1, affinity("podAffinity", "absent", keys::ZONE)), "none=1");
    assert_eq!(place(3, affinity("podAntiAffinity", "web", keys::ZONE)), "a1=1 b=1 none=1");
}

#[test]
fn a_resident_pods_anti_affinity_keeps_newcomers_out_until_it_goes() {
    let (mut sim, ..) = world();
    let hermit = merged(affinity("podAntiAffinity", "web", keys::ZONE), &json!({"terminationGracePeriodSeconds": 0}));
    given(&mut sim, [node("a", "a", 8), pod("hermit", hermit)]);
    given(&mut sim, [pod("web", json!({}))]);
    assert_eq!(placement(&sim, "web"), "none=1");
    sim.api().delete(&in_default(Kind::POD, "hermit")).unwrap();
    sim.run_for(SECOND);
    assert_eq!(placement(&sim, "web"), "a=1");
}

#[test]
fn a_taint_holds_pods_back_until_it_is_lifted() {
    let (mut sim, ..) = world();
    let tainted = merged(node("a", "a", 8), &json!({"spec": {"taints": [{"key": "x", "effect": "NoSchedule"}]}}));
    given(&mut sim, [tainted, pod("web", json!({})), pod("hardy", json!({"tolerations": [{"operator": "Exists"}]}))]);
    assert_eq!([placement(&sim, "web"), placement(&sim, "hardy")], ["none=1", "a=1"]);
    given(&mut sim, [node("a", "a", 8)]);
    assert_eq!(placement(&sim, "web"), "a=1");
}

#[test]
fn priority_decides_who_gets_the_last_core() {
    let (mut sim, ..) = world();
    let class = object(PRIORITY_CLASS, "high", json!({"value": 10}));
    given(&mut sim, [class, pod("early", json!({})), pod("urgent", json!({"priorityClassName": "high"}))]);
    given(&mut sim, [node("a", "a", 1)]);
    assert_eq!([placement(&sim, "early"), placement(&sim, "urgent")], ["none=1", "a=1"]);
}

#[test]
fn a_nominated_node_is_tried_first() {
    let (mut sim, ..) = world();
    given(&mut sim, [pod("web", json!({}))]);
    let nomination = json!({"status": {"nominatedNodeName": "small"}});
    sim.api().patch(&in_default(Kind::POD, "web"), Part::Status, &nomination).unwrap();
    given(&mut sim, [node("large", "a", 8), node("small", "a", 1)]);
    assert_eq!(placement(&sim, "web"), "small=1");
}

#[test]
fn a_volume_is_made_where_its_class_allows_and_then_holds_its_pods_there() {
    let (mut sim, ..) = world();
    let zones = json!([{"matchLabelExpressions": [{"key": keys::ZONE, "values": ["us-east-1b", "us-east-1c"]}]}]);
    let class = json!({
        "metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
        "provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": zones,
    });
    let mount = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    given(&mut sim, [node("a", "a", 8), node("b", "b", 2), pod("first", mount.clone())]);
    assert_eq!(placement(&sim, "first"), "none=1");

    given(&mut sim, [object(Kind::STORAGE_CLASS, "ebs", class), object(Kind::VOLUME_CLAIM, "data", json!({}))]);
    let claim = sim.api().get(&in_default(Kind::VOLUME_CLAIM, "data")).unwrap();
    assert_eq!(claim.value["metadata"]["annotations"]["volume.kubernetes.io/selected-node"], "b");
    assert_eq!(sim.pods()[0].node, None);
    sim.run_for(3 * SECOND);
    given(&mut sim, [node("c", "c", 8), pod("second", mount)]);
    assert_eq!([placement(&sim, "first"), placement(&sim, "second")], ["b=1", "b=1"]);
}

#[test]
fn a_late_binding_ignores_a_new_taint() {
    for announced in [false, true] {
        let (mut sim, ..) = world();
        sim.delay_bindings(move |_| Some(crate::LateBinding { delay: 5 * SECOND, announced }));
        given(&mut sim, [node("a", "a", 4), pod("web", json!({}))]);
        let taint = json!({"spec": {"taints": [{"key": keys::DISRUPTED_TAINT, "effect": "NoSchedule"}]}});
        sim.api().patch(&ObjectKey::global(Kind::NODE, "a"), Part::Main, &taint).unwrap();
        let waiting = sim.pods().remove(0);
        assert_eq!((waiting.node, waiting.heading_to.is_some()), (None, announced));
        sim.run_for(5 * SECOND);
        assert_eq!(placement(&sim, "web"), "a=1");
    }
}

#[test]
fn a_volume_stays_attached_for_a_while_after_its_pod() {
    let (mut sim, cluster, _) = world();
    let class = object(Kind::STORAGE_CLASS, "disk", json!({"volumeBindingMode": "WaitForFirstConsumer"}));
    let claim = object(Kind::VOLUME_CLAIM, "data", json!({"spec": {"storageClassName": "disk"}}));
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    given(&mut sim, [node("a", "a", 4), class, claim, pod("db", volumes)]);
    sim.run_for(60 * SECOND);
    let [volume, attachment, db] =
        [Kind::VOLUME, Kind::VOLUME_ATTACHMENT, Kind::POD].map(|kind| sim.api().list(kind).remove(0));
    assert_eq!(attachment.value["spec"]["nodeName"], "a");
    assert_eq!(attachment.value["spec"]["source"]["persistentVolumeName"], volume.key.name.as_str());
    assert_eq!(volume.value["spec"]["claimRef"]["name"], "data");

    let preconditions = tenon_actors::ports::Preconditions { uid: db.uid.clone(), version: None };
    sim.block_on(cluster.delete_pod(&db.key, &preconditions, 0)).unwrap();
    for remaining in [1, 0] {
        sim.run_for(4 * SECOND);
        assert_eq!(sim.api().list(Kind::VOLUME_ATTACHMENT).len(), remaining);
    }
}
