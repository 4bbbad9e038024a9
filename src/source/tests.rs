use std::path::Path;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tenon_api::builtin;
use tenon_model::Pod;

use super::*;

const DUMP: &str = include_str!("../../tests/data/dump.yaml");

fn with_file<T>(text: &str, read: impl FnOnce(&Path) -> T) -> T {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(file.path())
}

fn try_load(text: &str) -> Result<Input> {
    let namespace = Some("shop".to_owned());
    with_file(text, |path| Args { paths: vec![path.to_owned()], namespace, ..Args::default() }.load(true))
}

fn load(documents: &[&dyn ToString]) -> Input {
    try_load(&documents.iter().map(|it| it.to_string()).collect::<Vec<_>>().join("\n---\n")).unwrap()
}

fn changed(input: Input, manifest: &Value) -> Input {
    with_file(&manifest.to_string(), |path| Changes { changes: vec![path.to_owned()] }.apply(input).unwrap())
}

fn pods(input: &Input) -> Vec<Pod> {
    input.objects.all("Pod").map(|json| builtin::pod(json).unwrap()).collect()
}

/// Each pod of the app as its millicores, with its node if it has one.
fn sizes(input: &Input, app: &str) -> Vec<String> {
    let of_app = pods(input).into_iter().filter(|pod| pod.labels.get("app").is_some_and(|own| own == app));
    let size =
        |pod: Pod| format!("{}{}", pod.needs.requests.cpu, pod.node.map(|it| format!("@{it}")).unwrap_or_default());
    let mut sizes: Vec<_> = of_app.map(size).collect();
    sizes.sort();
    sizes
}

fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), rest)
}

fn template(app: &str, cpu: &str) -> Value {
    let main = json!({"name": "main", "image": "new", "resources": {"requests": {"cpu": cpu, "memory": "256Mi"}}});
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [main]}})
}

fn workload(kind: &str, app: &str, cpu: &str, spec: Value) -> Value {
    let api_version = match kind {
        "Job" | "CronJob" => "batch/v1",
        "ReplicationController" => "v1",
        _ => "apps/v1",
    };
    let spec = with(json!({"template": template(app, cpu)}), spec);
    let selector = (api_version == "apps/v1").then(|| json!({"matchLabels": {"app": app}}));
    let spec = with(spec, json!({"selector": selector}));
    let spec = if kind == "CronJob" { json!({"schedule": "@daily", "jobTemplate": {"spec": spec}}) } else { spec };
    object(api_version, kind, app, json!({"spec": spec}))
}

fn web(cpu: &str, replicas: Option<u32>) -> Value {
    workload("Deployment", "web", cpu, json!({"replicas": replicas}))
}

fn budget(input: &Input) -> (i32, i32) {
    let budget = builtin::pod_budget(input.objects.all("PodDisruptionBudget").next().unwrap()).unwrap();
    (budget.expected, budget.allowed)
}

#[test]
fn every_kind_of_workload_becomes_pending_pods() {
    for (kind, spec, count) in [
        ("Deployment", json!({"replicas": 3}), 3),
        ("Deployment", json!({}), 1),
        ("Deployment", json!({"replicas": 0}), 0),
        ("ReplicaSet", json!({"replicas": 2}), 2),
        ("ReplicationController", json!({"replicas": 2}), 2),
        ("StatefulSet", json!({"replicas": 2}), 2),
        ("Job", json!({"parallelism": 5, "completions": 3}), 3),
        ("Job", json!({"suspend": true}), 0),
        ("CronJob", json!({"parallelism": 2}), 2),
        ("DaemonSet", json!({}), 0),
    ] {
        let pods = pods(&load(&[&workload(kind, "a", "1", spec.clone())]));
        assert_eq!(pods.len(), count, "{kind} {spec}");
        assert!(pods.iter().all(|pod| pod.unschedulable && pod.needs.namespace == "shop" && pod.version.0 == 1));
        assert!(pods.windows(2).all(|pair| pair[0].uid != pair[1].uid && pair[0].needs == pair[1].needs));
    }
}

#[test]
fn a_dumped_workload_makes_pods_only_if_it_has_none_and_would_run() {
    assert_eq!(sizes(&load(&[&DUMP]), "web"), ["350@node-a"; 2]);
    let stored = |object| with(object, json!({"metadata": {"namespace": "shop", "uid": "u", "resourceVersion": "1"}}));
    let deployment = stored(web("1", Some(2)));
    let owner = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "u"}]);
    let set =
        with(stored(workload("ReplicaSet", "web", "1", json!({}))), json!({"metadata": {"ownerReferences": owner}}));
    let failed = json!({"status": {"conditions": [{"type": "Failed", "status": "True"}]}});
    let job = with(stored(workload("Job", "a", "1", json!({}))), failed);
    assert_eq!(pods(&load(&[&deployment, &set, &job, &stored(workload("CronJob", "b", "1", json!({})))])).len(), 2);
    assert_eq!(pods(&load(&[&set])).len(), 1);
}

#[test]
fn a_bare_pod_waits_for_a_node_unless_it_names_one_or_is_gated() {
    let pod = |name, spec| object("v1", "Pod", name, with(template("a", "1"), json!({"spec": spec})));
    let gated = pod("b", json!({"schedulingGates": [{"name": "quota"}]}));
    let all = pods(&load(&[&pod("a", json!({})), &gated, &pod("c", json!({"nodeName": "n"}))]));
    let states: Vec<_> = all.iter().map(|pod| (pod.unschedulable, pod.ready)).collect();
    assert_eq!(states, [(true, false), (false, false), (false, true)]);
}

#[test]
fn admission_fills_in_requests_priority_and_overhead() {
    let limits = json!({"spec": {"limits": [{"type": "Container", "default": {"cpu": "300m", "memory": "1Gi"}}]}});
    let runtime = json!({"handler": "a", "overhead": {"podFixed": {"cpu": 0.05}}});
    let containers = json!([{"name": "a"}, {"name": "b", "resources": {"limits": {"cpu": 1}}}]);
    let spec = json!({"containers": containers, "runtimeClassName": "vm", "priorityClassName": "high"});
    let input = load(&[
        &workload("Deployment", "a", "1", json!({"template": {"spec": spec}})),
        &object("v1", "LimitRange", "a", limits),
        &object("node.k8s.io/v1", "RuntimeClass", "vm", runtime),
        &object("scheduling.k8s.io/v1", "PriorityClass", "high", json!({"value": 1000})),
    ]);
    let pod = &pods(&input)[0];
    assert_eq!((pod.needs.requests.cpu, pod.needs.requests.memory), (1350, 2 << 30));
    assert_eq!(pod.eviction_cost, tenon_model::EvictionCost::new(0, 1000));
}

#[test]
fn a_stateful_sets_members_get_claims_of_the_default_class_and_keep_them_when_replaced() {
    let set = |cpu, replicas: u32| {
        let claims = json!([{"metadata": {"name": "data"}, "spec": {}}]);
        workload("StatefulSet", "db", cpu, json!({"replicas": replicas, "volumeClaimTemplates": claims}))
    };
    let bound = object("v1", "PersistentVolumeClaim", "data-db-0", json!({"spec": {"volumeName": "old"}}));
    let input = changed(changed(load(&[&DUMP, &bound, &set("1", 3)]), &set("2", 3)), &set("2", 2));
    let members = pods(&input).into_iter().filter(|pod| !pod.volume_claims.is_empty());
    let members: Vec<_> = members.map(|pod| format!("{} {}", pod.name, pod.volume_claims[0])).collect();
    assert_eq!(
        (members, sizes(&input, "db")),
        (vec!["db-0 data-db-0".into(), "db-1 data-db-1".into()], vec!["2000".into(); 2])
    );
    let spec = |name| input.objects.get("PersistentVolumeClaim", ("shop", name)).unwrap()["spec"].take();
    assert_eq!(spec("data-db-0"), json!({"volumeName": "old", "storageClassName": "gp3"}));
    assert_eq!(spec("data-db-1"), json!({"storageClassName": "gp3"}));
}

#[test]
fn a_change_scales_or_replaces_pods_with_their_injected_sidecars_and_recounts_their_budget() {
    for (manifest, expected, allowed) in [
        (web("250m", Some(2)), &["350@node-a", "350@node-a"][..], 1),
        (web("0.25", None), &["350@node-a", "350@node-a"], 1),
        (web("250m", Some(3)), &["350", "350@node-a", "350@node-a"], 2),
        (web("250m", Some(1)), &["350@node-a"], 0),
        (web("1", None), &["1100", "1100"], 1),
    ] {
        let input = changed(load(&[&DUMP]), &manifest);
        assert_eq!(sizes(&input, "web"), expected, "{manifest}");
        assert_eq!(budget(&input), (expected.len() as i32, allowed), "{manifest}");
    }
    let kept = changed(load(&[&DUMP]), &web("250m", Some(1)));
    assert!(kept.objects.get("Pod", ("shop", "web-6c9f7d8b54-aaaaa")).is_some(), "the dearer to delete stays");
}

#[test]
fn without_its_earlier_form_a_workload_is_compared_with_its_pods() {
    let mut input = load(&[&web("1", Some(2))]);
    input.objects.remove("Deployment", ("shop", "web"));
    let uids = |input: &Input| pods(input).into_iter().map(|pod| pod.uid).collect::<Vec<_>>();
    assert_eq!(uids(&changed(input.clone(), &web("1", None))), uids(&input));
    assert_eq!(sizes(&changed(input, &web("2", None)), "web"), ["2000"; 2]);
}

#[test]
fn a_daemon_set_runs_on_the_nodes_that_it_selects() {
    let daemon = |cpu, arch: &str| {
        workload(
            "DaemonSet",
            "agent",
            cpu,
            json!({"template": {"spec": {"nodeSelector": {"kubernetes.io/arch": arch}}}}),
        )
    };
    let input = changed(load(&[&DUMP]), &daemon("50m", "amd64"));
    assert_eq!(sizes(&input, "agent"), ["50@node-a"]);
    assert_eq!(sizes(&changed(input.clone(), &daemon("70m", "amd64")), "agent"), ["70@node-a"]);
    assert!(sizes(&changed(input, &daemon("50m", "arm64")), "agent").is_empty());
}

#[test]
fn a_changed_budget_gets_the_status_that_its_controller_would_give() {
    for (rule, allowed) in
        [(json!({"maxUnavailable": 0}), 0), (json!({"maxUnavailable": "10%"}), 1), (json!({"minAvailable": "51%"}), 0)]
    {
        let spec = with(json!({"selector": {"matchLabels": {"app": "web"}}}), rule);
        let manifest = object("policy/v1", "PodDisruptionBudget", "web", json!({"spec": spec}));
        assert_eq!(budget(&changed(load(&[&DUMP]), &manifest)), (2, allowed), "{manifest}");
    }
}

#[test]
fn a_changed_node_keeps_what_the_manifest_does_not_mention() {
    let patch =
        json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": "true"}}, "spec": {"unschedulable": true}});
    let node = |input: &Input| builtin::node(input.objects.all("Node").next().unwrap()).unwrap();
    let before = load(&[&DUMP]);
    let (old, new) = (node(&before), node(&changed(before, &object("v1", "Node", "node-a", patch))));
    assert!(new.do_not_disrupt && new.cordoned && new.ready);
    assert_eq!((new.labels, new.provider_id, new.meta.uid), (old.labels, old.provider_id, old.meta.uid));
}

#[test]
fn a_class_in_a_snapshot_changes_only_if_its_user_data_does() {
    let mut saved = Vec::new();
    let dump = load(&[&DUMP]);
    let class = |input: &Input| input.objects.get("EC2NodeClass", ("", "default")).unwrap();
    let manifest = object("karpenter.k8s.aws/v1", "EC2NodeClass", "default", json!({"spec": class(&dump)["spec"]}));
    crate::snapshot::write(dump, &mut saved).unwrap();
    let replayed = load(&[&String::from_utf8(saved).unwrap()]);
    assert_eq!(class(&changed(replayed.clone(), &manifest)), class(&replayed));

    let edited = class(&changed(replayed.clone(), &with(manifest, json!({"spec": {"userData": "echo"}}))));
    assert_eq!(edited, with(class(&replayed), json!({"metadata": {"generation": 4}, "spec": {"userData": "echo"}})));
}

#[test]
fn what_cannot_be_applied_is_refused_by_name() {
    for (text, cause) in [
        (web("1", Some(2_000_000_000)), "Deployment shop/web: with its 2000000000 pods, the input is over the limit"),
        (workload("Job", "a", "1", json!({"parallelism": -1})), "Job shop/a: spec.parallelism: -1 is negative"),
        (object("v1", "Secret", "only", json!({})), "there is no NodePool, node, workload"),
    ] {
        let error = format!("{:#}", try_load(&text.to_string()).err().unwrap());
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_timeout_is_written_as_for_kubectl() {
    let seconds = |text| timeout(text).ok().map(|span| span.as_secs());
    assert_eq!(["5", "1m30s", "0", "-1s", "soon"].map(seconds), [Some(5), Some(90), Some(u64::MAX), None, None]);
}
