//! `tenon simulate`, run as a user runs it.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::io::Write;
use std::process::{Child, Command, Output, Stdio};

use serde_json::{Value, json};

const NODES: &str = "examples/quickstart/nodes.yaml";

fn spawn(arguments: &[&str], environment: &[(&str, &str)], input: &str) -> Child {
    let mut child = Command::new(env!("CARGO_BIN_EXE_tenon"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env_clear()
        .envs(environment.iter().copied())
        .arg("simulate")
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    child
}

fn printed(child: Child) -> String {
    let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

/// The report on the files, with `objects` on standard input.
fn report(files: &[&str], environment: &[(&str, &str)], objects: &[Value]) -> Value {
    let stdin: &[&str] = if objects.is_empty() { &[] } else { &["-"] };
    let input = if objects.is_empty() { String::new() } else { list(objects) };
    serde_json::from_str(&printed(spawn(&[&["-o", "json", "-f"], files, stdin].concat(), environment, &input))).unwrap()
}

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

fn refusal(path: &str, input: &str) -> String {
    let Output { status, stdout, stderr } = spawn(&["-f", path], &[], input).wait_with_output().unwrap();
    assert_eq!((status.code(), stdout.len()), (Some(1), 0));
    String::from_utf8(stderr).unwrap()
}

fn deployment(replicas: i64, limits: Value, node_selector: Value) -> Value {
    let container = json!({"name": "main", "image": "pause", "resources": {"limits": limits}});
    let labels = json!({"app": "web"});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {
        "replicas": replicas, "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container], "nodeSelector": node_selector}},
    }})
}

fn web(replicas: i64) -> Value {
    deployment(replicas, json!({"cpu": "1"}), json!({}))
}

fn column<'a>(rows: &'a Value, field: &str) -> Vec<&'a str> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap()).collect()
}

fn sum(rows: &Value, field: &str) -> f64 {
    rows.as_array().unwrap().iter().map(|row| row[field].as_f64().unwrap()).sum()
}

#[test]
fn the_quickstart_runs_every_pod_in_three_zones_and_adds_up_its_bill() {
    let report = report(&["examples/quickstart"], &[], &[]);
    let nodes = &report["nodes"];
    assert_eq!(
        (&report["pendingPods"], &report["notReady"], &report["settled"]),
        (&json!([]), &json!([]), &json!(true))
    );
    assert_eq!(sum(nodes, "pods"), (9 + 4 + nodes.as_array().unwrap().len()) as f64);
    assert!(["us-east-1a", "us-east-1b", "us-east-1c"].iter().all(|zone| column(nodes, "zone").contains(zone)));
    assert!(column(nodes, "capacityType").iter().all(|bought| *bought == "on-demand"));
    assert!(column(nodes, "instanceType").iter().all(|name| name.starts_with(['c', 'm', 'r'])));
    let bill = report["usdPerHour"].as_f64().unwrap();
    assert!((0.3..1.5).contains(&bill) && (bill - sum(nodes, "usdPerHour")).abs() < 1e-6, "{bill}");
}

#[test]
fn the_mixed_fleet_gets_spot_and_gpus_with_every_mailbox_at_one() {
    let actors = ["LEDGER", "PROVISIONER", "DISRUPTION", "LIFECYCLE", "POOLS", "CLASSES", "PRICES"];
    let variables = actors.map(|actor| format!("TENON_{actor}_MAILBOX_CAPACITY"));
    let report = report(&["examples/mixed-fleet"], &variables.each_ref().map(|name| (name.as_str(), "1")), &[]);
    assert_eq!(report["pendingPods"], json!([]));
    assert_eq!(sum(&report["nodes"], "pods"), 25.0);
    assert!(column(&report["nodes"], "capacityType").contains(&"spot"));
    assert!(column(&report["nodes"], "nodePool").contains(&"gpu"));
}

#[test]
fn the_text_is_the_same_in_every_run_and_for_any_order_of_files() {
    let text = printed(spawn(&["-f", "examples/quickstart"], &[], ""));
    assert_eq!(text, printed(spawn(&["-f", "examples/quickstart/workloads.yaml", "-f", NODES], &[], "")));
    for part in ["Timeline", "launched", "Deployment default/web", "Bill: $", "us-east-1 prices of 20", "synthetic"] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn late_items_hold_a_pod_back_unless_the_settings_name_them() {
    let machine =
        [deployment(2, json!({"cpu": "500m", "devices.kubevirt.io/kvm": 1}), json!({"tsc.io/mhz-2999": "true"}))];
    let without = report(&[NODES], &[], &machine);
    assert_eq!(
        (column(&without["pendingPods"], "workload"), &without["nodes"]),
        (vec!["Deployment default/web"; 2], &json!([]))
    );
    let settings = [
        ("IGNORED_RESOURCE_REQUESTS", "devices.kubevirt.io/*"),
        ("IGNORED_NODE_SELECTOR_REQUIREMENTS", "tsc.io/mhz-*"),
    ];
    let with = report(&[NODES], &settings, &machine);
    assert_eq!((&with["pendingPods"], column(&with["nodes"], "nodePool")), (&json!([]), vec!["default"]));
}

#[test]
fn without_a_pool_pods_stay_pending_and_the_reason_says_so() {
    let report = report(&[], &[], &[web(1)]);
    assert!(column(&report["pendingPods"], "reason")[0].contains("NodePool"), "{report}");
    assert_eq!(report["usdPerHour"], 0.0);
}

#[test]
fn without_its_class_a_pool_is_not_ready() {
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "absent"});
    let pool = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "lonely"},
        "spec": {"template": {"spec": {"nodeClassRef": class, "requirements": []}}},
    });
    let report = report(&[], &[], &[pool, web(1)]);
    assert_eq!(
        (column(&report["notReady"], "name"), column(&report["pendingPods"], "namespace")),
        (vec!["lonely"], vec!["default"])
    );
    assert!(column(&report["notReady"], "message")[0].contains("absent"), "{report}");
}

#[test]
fn nodes_that_never_join_end_the_run_unsettled() {
    let flags = "{kubelet: {flags: [--node-labels=node-role.kubernetes.io/worker=true]}}";
    let user_data = format!("{{apiVersion: node.eks.aws/v1alpha1, kind: NodeConfig, spec: {flags}}}");
    let nodes = include_str!("../examples/quickstart/nodes.yaml")
        .replace("  role:", &format!("  userData: '{user_data}'\n  role:"));
    let Output { stdout, stderr, .. } =
        spawn(&["-f", "-"], &[], &format!("{nodes}---\n{}", web(1))).wait_with_output().unwrap();
    assert!(String::from_utf8(stdout).unwrap().contains("did not settle"));
    assert!(
        String::from_utf8(stderr).unwrap().contains("may not give itself the label node-role.kubernetes.io/worker")
    );
}

#[test]
fn other_kinds_and_what_a_controller_would_make_again_are_counted_as_skipped() {
    let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}});
    let mut dumped = web(2);
    dumped["kind"] = "ReplicaSet".into();
    dumped["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": "1", "controller": true}]);
    let report = report(&[NODES], &[], &[settings, dumped, web(2)]);
    assert_eq!((&report["skipped"], sum(&report["nodes"], "pods")), (&json!({"ConfigMap": 1, "ReplicaSet": 1}), 2.0));
}

#[test]
fn bad_input_is_refused_with_its_place() {
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "only"}});
    for (object, expected) in [
        (web(2_000_000_000), "Deployment default/web: spec.replicas: 2000000000 is too many"),
        (web(-1), "Deployment default/web: spec.replicas: -1 is negative"),
        (deployment(1, json!({"cpu": "lots"}), json!({})), "resources.limits.cpu"),
        (secret, "no NodePool, EC2NodeClass or workload"),
    ] {
        let message = refusal("-", &list(&[object]));
        assert!(message.contains(expected), "{message}");
    }
    assert!(refusal("examples/absent.yaml", "").contains("examples/absent.yaml"));
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let mut child = spawn(&["-f", "examples/quickstart"], &[], "");
    drop(child.stdout.take());
    let Output { status, stderr, .. } = child.wait_with_output().unwrap();
    assert_eq!((status.code(), String::from_utf8_lossy(&stderr).as_ref()), (Some(0), ""));
}

#[test]
fn one_seed_of_faults_has_a_timeline_and_several_have_a_summary() {
    let run = |more: &[&str]| printed(spawn(&[&["--faults", "--seed", "2"], more].concat(), &[], ""));
    let text = run(&[]);
    assert!(text.contains("the faults stop") && text.ends_with("1 seed from 2, 0 with violations\n"), "{text}");
    let report: Value = serde_json::from_str(&run(&["--seeds", "2", "-o", "json"])).unwrap();
    assert_eq!((&report["exercised"]["histories"], &report["failures"]), (&json!(2), &json!([])));
    assert!(report["timeline"].is_null());
}

#[test]
fn faults_take_no_manifests_and_seeds_need_faults() {
    let too_far = ["--faults", "--seed", "18446744073709551615", "--seeds", "2"];
    for (arguments, status) in [
        (&["--faults", "-f", NODES][..], 2),
        (&["--seed", "3", "-f", NODES], 2),
        (&["--seed", "3"], 2),
        (&["--faults", "--settle-time", "1s"], 2),
        (&["--faults", "--seeds", "0"], 2),
        (&too_far, 1),
    ] {
        assert_eq!(spawn(arguments, &[], "").wait_with_output().unwrap().status.code(), Some(status), "{arguments:?}");
    }
}
