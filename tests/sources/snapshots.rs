use serde_json::{Value, json};
use tenon_api::builtin;

use crate::{DUMP, dumped_objects, lines, run, saved_dump};

/// Written by release 0.1.0. Never write it again: every later release must open it.
const VERSION_1: &str = include_str!("../data/snapshot-v1.json");

fn plan(path: &str, input: &str) -> Value {
    serde_json::from_str(&run(&format!("plan -o json -f {path}"), &[], input).unwrap()).unwrap()
}

#[test]
fn a_snapshot_holds_no_canary() {
    assert!(Value::from(dumped_objects()).to_string().matches("canary").count() > 40);
    let snapshot = saved_dump();
    assert!(!snapshot.contains("canary"), "{snapshot}");
    assert_eq!(lines(&snapshot).len(), 2 + 11);
}

#[test]
fn no_condition_or_launch_record_carries_a_classs_secrets_into_a_snapshot() {
    let stored = |api_version: &str, kind: &str, spec: Value| {
        let metadata = json!({"name": "a", "uid": "u", "resourceVersion": "1"});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
    };
    let mut objects = dumped_objects();
    objects.retain(|object| object["apiVersion"].as_str().unwrap().starts_with("karpenter"));
    objects.push(stored("karpenter.sh/v1alpha1", "NodeOverlay", json!({"requirements": []})));
    let source = json!({"podTemplateRef": {"name": "a"}, "replicas": 1});
    objects.push(stored("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", source));
    for object in &mut objects {
        object["status"]["conditions"] = json!([{
            "type": "Ready", "status": "False", "reason": "Broken", "message": "cannot parse PASSWORD=canary",
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        }]);
        object["metadata"]["annotations"]["tenon/launch"] = r#"{"tags":{"token":"canary"}}"#.into();
    }
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let snapshot = run("snapshot - -f -", &[], &dump.to_string()).unwrap();
    assert!(!snapshot.contains("canary") && snapshot.matches("Broken").count() == 5, "{snapshot}");
    assert!(plan("-", &snapshot)["notes"].to_string().contains("is not ready: Broken."));
}

#[test]
fn the_readers_make_the_same_of_a_saved_object_as_of_the_whole() {
    let read = |object: &Value| {
        let json = &object.to_string();
        Some(match object["kind"].as_str().unwrap() {
            "Pod" => format!("{:?}", builtin::pod(json).unwrap()),
            "Node" => format!("{:?}", builtin::node(json).unwrap()),
            "Namespace" => format!("{:?}", builtin::namespace(json).unwrap()),
            "NodeClaim" => format!("{:?}", tenon_api::read_claim(json).unwrap()),
            "NodePool" => format!("{:?}", tenon_api::read_pool(json).unwrap()),
            _ => return None,
        })
    };
    let [whole, saved] = [dumped_objects(), lines(&saved_dump())]
        .map(|objects| objects.iter().filter_map(read).collect::<std::collections::BTreeSet<_>>());
    assert!(whole.iter().any(|pod| pod.contains("is_hinted: true")));
    assert_eq!(whole, saved);
}

#[test]
fn a_snapshot_replays_to_the_answer_of_its_source_with_no_drift() {
    let (snapshot, mut direct) = (saved_dump(), plan(DUMP, ""));
    let replayed = plan("-", &snapshot);
    assert_eq!(replayed["readAt"], lines(&snapshot)[0]["readAt"]);
    direct["readAt"] = replayed["readAt"].clone();
    assert_eq!(direct, replayed);
    assert!(replayed["hasChanges"] == true && replayed["nodes"][0]["drift"].is_null(), "{replayed}");
    assert_eq!(run("snapshot - -f -", &[], &snapshot).unwrap(), snapshot);
}

#[test]
fn version_1_opens_however_it_has_been_saved_since() {
    let indented: String = lines(VERSION_1).iter().map(|line| format!("{line:#}\n")).collect();
    for text in [VERSION_1.to_owned(), format!("\u{feff}{}", indented.replace('\n', "\r\n"))] {
        let plan = plan("-", &text);
        assert_eq!(plan["readAt"], "2026-01-05T12:00:00Z");
        let types: Vec<_> = plan["nodes"].as_array().unwrap().iter().map(|node| &node["instanceType"]).collect();
        assert_eq!(types, ["m5.4xlarge", "m5.large"]);
        let saved = run("snapshot - -f -", &[], &text).unwrap();
        assert_eq!(lines(&saved)[1..], lines(VERSION_1)[1..]);
    }
}

#[test]
fn a_workload_in_a_snapshot_makes_no_pods() {
    let without_pods: String =
        VERSION_1.split_inclusive('\n').filter(|line| !line.contains(r#""kind":"Pod""#)).collect();
    let saved = run("snapshot - -f -", &[], &without_pods).unwrap();
    assert!(saved.contains(r#""kind":"Deployment""#) && !saved.contains(r#""kind":"Pod""#));
}

#[test]
fn a_snapshot_that_is_not_whole_or_is_of_a_later_format_is_refused() {
    let last_line = VERSION_1.trim_end().rfind('\n').unwrap();
    let later = json!({"apiVersion": "tenon/v2", "kind": "Snapshot", "writtenBy": "tenon 3.0.0"});
    for (text, cause) in [
        (&VERSION_1[..40], "cut short"),
        (&VERSION_1[..last_line - 40], "cut short"),
        (&VERSION_1[..last_line], "cut short"),
        (VERSION_1.split_once('\n').unwrap().1, "lacks its first line"),
        (&VERSION_1.repeat(2), "give one snapshot, not 2"),
        (&format!("{later}\n[1]\n"), "format is tenon/v2, and this release reads tenon/v1: use tenon 3.0.0"),
    ] {
        let error = run("plan -f -", &[], text).unwrap_err();
        assert!(error.contains(cause) && error.lines().count() == 1, "{cause}: {error}");
    }
}
