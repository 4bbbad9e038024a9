//! docs/compatibility.md against the CRDs, the binary's help and the charts: each name has a row, and no row is stale.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// Values that hold whatever the user writes. Their defaults' keys are not values of the chart's.
const FREE_FORM: [&str; 5] = ["affinity", "grafanaDashboard.labels", "nodeSelector", "podSecurityContext", "strategy"];

struct Row {
    of: String,
    names: Vec<String>,
    verdict: String,
    note: String,
}

fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

fn yaml(file: PathBuf) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(file).unwrap()).unwrap()
}

fn rows() -> Vec<Row> {
    let page = fs::read_to_string(path("docs/compatibility.md")).unwrap();
    let row = |line: &str| match line.split('|').map(str::trim).collect::<Vec<_>>()[..] {
        ["", of, names, verdict, note, ""] => {
            let names = names.split('`').skip(1).step_by(2).flat_map(expand).collect();
            Row { of: of.into(), names, verdict: verdict.into(), note: note.into() }
        }
        _ => panic!("not a row of four cells: {line}"),
    };
    page.lines().filter(|line| line.starts_with('|')).skip(2).map(row).collect()
}

/// `a.{b,c}` is `a.b` and `a.c`.
fn expand(name: &str) -> Vec<String> {
    let Some((before, rest)) = name.split_once('{') else { return vec![name.into()] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices.split(',').flat_map(|choice| expand(&format!("{before}{}{after}", choice.trim()))).collect()
}

#[track_caller]
fn assert_listed(of: &[&str], real: BTreeSet<String>) {
    let mut listed = BTreeSet::new();
    for name in rows().into_iter().filter(|row| of.contains(&row.of.as_str())).flat_map(|row| row.names) {
        assert!(listed.insert(name.clone()), "{name} has two rows");
    }
    let (missing, stale) = (&real - &listed, &listed - &real);
    assert!(missing.is_empty() && stale.is_empty(), "{of:?}: no row for {missing:?}; no such thing as {stale:?}");
}

/// The items of a list share its path. Conditions are one field, as their shape is Kubernetes's own.
fn fields(schema: &Value, path: &str) -> BTreeSet<String> {
    match schema.get("items").unwrap_or(schema)["properties"].as_object() {
        Some(properties) if path != "status.conditions" => {
            properties.iter().flat_map(|(name, inner)| fields(inner, &format!("{path}.{name}"))).collect()
        }
        _ => [path.into()].into(),
    }
}

fn values(value: &Value, path: &str) -> BTreeSet<String> {
    let path = path.trim_start_matches('.');
    match value.as_object().filter(|map| !map.is_empty() && !FREE_FORM.contains(&path)) {
        Some(map) => map.iter().flat_map(|(key, inner)| values(inner, &format!("{path}.{key}"))).collect(),
        None => [path.into()].into(),
    }
}

#[test]
fn every_field_of_the_five_resources_has_a_row() {
    let files: Vec<_> = fs::read_dir(path("charts/tenon/crds")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 5);
    for definition in files.into_iter().map(yaml) {
        let parts = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"];
        let real = &fields(&parts["spec"], "spec") | &fields(&parts["status"], "status");
        assert_listed(&[definition["spec"]["names"]["kind"].as_str().unwrap()], real);
    }
}

#[test]
fn every_setting_gate_and_chart_value_has_a_row() {
    let help = Command::new(env!("CARGO_BIN_EXE_tenon")).env_clear().arg("--help").output().unwrap().stdout;
    let help = String::from_utf8(help).unwrap();
    let flags = help.lines().filter(|line| line.trim_start().starts_with("--"));
    let variables = flags.filter_map(|line| Some(line.split_once('<')?.1.split_once('>')?.0));
    let gates = help.split_once("<FEATURE_GATES>").unwrap().1.split_once("[default: ").unwrap().1;
    let gates = gates.split_once(']').unwrap().0.split(',').map(|pair| pair.split_once('=').unwrap().0);

    let mut real: BTreeSet<_> = variables.chain(gates).map(String::from).collect();
    for chart in fs::read_dir(path("charts")).unwrap() {
        real.extend(values(&yaml(chart.unwrap().path().join("values.yaml")), ""));
    }
    assert_listed(&["Setting", "Gate", "Helm value"], real);
}

#[test]
fn whatever_is_not_the_same_says_how() {
    for Row { of, names, verdict, note } in rows() {
        let is_sound =
            verdict == "Same" || (["Different", "Unsupported"].contains(&verdict.as_str()) && !note.is_empty());
        assert!(is_sound, "{of} {names:?}: {verdict} {note}");
    }
}

#[test]
fn every_link_leads_to_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        kept.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    for row in rows() {
        for link in row.note.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let page = fs::read_to_string(path("docs").join(file)).unwrap_or_else(|error| panic!("{link}: {error}"));
            let mut anchors = page.lines().filter(|line| line.starts_with('#')).map(anchor);
            assert!(wanted.is_empty() || anchors.any(|it| it == wanted), "{link}");
        }
    }
}
