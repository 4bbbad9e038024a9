//! Long lists are cut into pieces as they are read, and must give what they would whole.

use serde_json::{Value, json};

use super::{names, namespace};
use crate::load;

const ITEMS: usize = 40;

/// Together they are several pieces long, and full of what a cutter could take for structure.
fn items() -> Vec<Value> {
    let awkward = "\"items\": [ }, \\\" ] \\\\\n- kind: x\nitems:\n--- é\n";
    let item = |index| {
        let data = json!({"text": awkward, "items": [[1, 2], {"a": "\\"}], "long": "x".repeat(60_000)});
        json!({"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": format!("t{index}")}, "data": data})
    };
    (0..ITEMS).map(item).collect()
}

/// In kubectl's order, with the kind last.
fn as_yaml(items: &[Value], indent: &str) -> String {
    let item = |item: &Value| {
        let text = item["data"]["text"].as_str().unwrap().lines().map(|line| format!("      {line}\n"));
        let (text, data) = (text.collect::<String>(), &item["data"]);
        let start = format!("- apiVersion: example.com/v1\n  kind: Thing\n  metadata: {}\n", item["metadata"]);
        let lines =
            format!("{start}  data:\n    items: {}\n    long: {}\n    text: |\n{text}", data["items"], data["long"]);
        lines.lines().map(|line| format!("{indent}{line}\n")).collect::<String>() + "# a comment\n\n"
    };
    format!("apiVersion: v1\nitems:\n{}kind: List\nmetadata: {{}}\n", items.iter().map(item).collect::<String>())
}

fn as_json(items: &[Value]) -> String {
    format!("{:#}\n", json!({"apiVersion": "v1", "items": items, "kind": "List", "metadata": {}}))
}

#[test]
fn a_long_list_gives_the_same_objects_in_every_form() {
    let items = items();
    let lines: String = items.iter().map(|item| format!("{item}\n")).collect();
    let (first, second) = items.split_at(ITEMS / 2);
    for (form, text) in [
        ("YAML", as_yaml(&items, "")),
        ("indented YAML with CRLF", as_yaml(&items, "  ").replace('\n', "\r\n")),
        ("YAML lists with no marker between", as_yaml(first, "") + &as_yaml(second, "")),
        ("JSON", as_json(&items)),
        ("JSON lists one after the other", as_json(first) + &as_json(second)),
        ("JSON lines", lines),
    ] {
        assert!(load(text).unwrap() == items, "{form}");
    }
}

#[test]
fn every_item_of_a_long_typed_list_gets_its_kind() {
    let item = |index| json!({"metadata": {"name": format!("n{index}"), "annotations": {"a": "x".repeat(60_000)}}});
    let items: Value = (0..ITEMS).map(item).collect();
    let loaded = load(format!(r#"{{"kind":"NodeList","apiVersion":"v1","metadata":{{}},"items":{items}}}"#)).unwrap();
    assert!(loaded.len() == ITEMS && loaded.iter().all(|node| node["kind"] == "Node"));
}

#[test]
fn a_fault_far_into_a_list_has_its_own_line_or_index() {
    for text in [as_yaml(&items(), ""), as_json(&items())] {
        let broken = text.replace("\"t37\"", "\"t37\" \"more\"");
        let line = broken.lines().position(|line| line.contains("more")).unwrap() + 1;
        let error = load(format!("{}---\n{broken}", namespace("a"))).unwrap_err();
        assert!(error.contains(&format!("line {}", line + 5)), "{line}: {error}");
    }
    let mut items = items();
    items[37] = json!({"name": "lost"});
    assert!(load(as_json(&items)).unwrap_err().starts_with("in.yaml: document 1, items[37]: apiVersion"));
}

#[test]
fn a_dump_that_is_cut_short_is_refused() {
    for items in [&items()[..2], &items()] {
        let (yaml, json) = (as_yaml(items, ""), as_json(items));
        for text in [&yaml[..yaml.rfind("- apiVersion").unwrap()], &json[..json.len() - 100]] {
            assert!(load(text).unwrap_err().contains("cut short"));
        }
    }
}

#[test]
fn files_joined_with_no_marker_lose_no_object() {
    assert_eq!(names(&load(namespace("a") + &namespace("b")).unwrap()), ["a", "b"]);
    let error = load(namespace("a") + "kind: Node\nmetadata: {name: b}\n").unwrap_err();
    assert_eq!(error, "in.yaml: line 5: the document has a second kind: put --- between objects");
}

#[test]
fn json_may_be_typed_loosely_and_stand_among_yaml() {
    let loose = r#"{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": b,},}"#;
    let text = format!("%YAML 1.1\n---\n{}---\n  {loose} # so\n--- {}\n", namespace("a"), loose.replace(" b", " c"));
    assert_eq!(names(&load(text).unwrap()), ["a", "b", "c"]);
}
