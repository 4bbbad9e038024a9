//! `tenon snapshot`: what the planner needs of a cluster, in one file that `-f` replays.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};
use tenon_actors::ports::{Json, Kind};
use tenon_api::EC2NodeClass;
use tenon_api::manifests::SnapshotHeader;

use crate::source::{Input, digest};

/// The fields of a class's spec that are saved as they are. Any other is veiled: `userData`, `tags` and `context`
/// today, and whatever a later Karpenter adds.
const SHOWN: [&str; 18] = [
    "subnetSelectorTerms",
    "securityGroupSelectorTerms",
    "amiSelectorTerms",
    "amiFamily",
    "capacityReservationSelectorTerms",
    "ipPrefixCount",
    "placementGroupSelector",
    "associatePublicIPAddress",
    "role",
    "instanceProfile",
    "kubelet",
    "blockDeviceMappings",
    "instanceStorePolicy",
    "networkInterfaces",
    "detailedMonitoring",
    "metadataOptions",
    "connectionTracking",
    "cpuOptions",
];
/// A comment in every language that user data is written in.
const VEIL: &str = "# sha256:";

#[derive(clap::Args)]
#[group(id = "snapshot")]
pub struct Options {
    /// The file to write, or - for standard output
    #[arg(value_name = "FILE", default_value = "tenon-snapshot.json")]
    file: PathBuf,
}

pub fn save(input: Input, Options { file }: &Options) -> Result<()> {
    if file.as_os_str() == "-" {
        return match write(input, io::stdout().lock()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        };
    }
    let origin = input.origin.clone();
    let count = File::create(file).and_then(|out| write(input, out));
    let count = count.with_context(|| format!("cannot write {}", file.display()))?;
    eprintln!("Saved {count} objects of {origin} to {}", file.display());
    Ok(())
}

/// Returns how many objects there were.
pub fn write(input: Input, out: impl Write) -> io::Result<usize> {
    let Input { read_at, kubernetes_version, mut cloud, warnings, objects, .. } = input;
    let mut kinds = objects.into_kinds();
    for class in kinds.get_mut(&Kind::of_class::<EC2NodeClass>()).into_iter().flatten() {
        *class = veiled_class(class)?;
    }
    // A snapshot's objects are read as they stand, and someone may have indented them.
    for json in kinds.values_mut().flatten().chain(&mut cloud).filter(|json| json.get().contains('\n')) {
        *json = to_raw_value(&serde_json::from_str::<Value>(json.get())?)?;
    }
    let mut out = BufWriter::new(out);
    SnapshotHeader { read_at, kubernetes_version, warnings, cloud }.write(kinds.values().flatten(), &mut out)?;
    out.flush().map(|()| kinds.values().map(Vec::len).sum())
}

fn veiled_class(json: &Json) -> serde_json::Result<Json> {
    let mut class: Value = serde_json::from_str(json.get())?;
    let spec = class.get_mut("spec").and_then(Value::as_object_mut).into_iter().flatten();
    spec.filter(|(field, _)| !SHOWN.contains(&field.as_str())).for_each(|(_, value)| *value = veiled(value));
    // One that says what is wrong with the user data may quote it.
    for condition in class.pointer_mut("/status/conditions").and_then(Value::as_array_mut).into_iter().flatten() {
        json_patch::merge(condition, &json!({"message": ""}));
    }
    to_raw_value(&class)
}

/// Each text becomes its digest, which still tells whether a change touches it.
fn veiled(value: &Value) -> Value {
    match value {
        Value::String(text) if text.len() == VEIL.len() + 64 && text.starts_with(VEIL) => value.clone(),
        Value::String(text) => format!("{VEIL}{}", digest(text)).into(),
        Value::Array(items) => items.iter().map(veiled).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), veiled(value))).collect(),
        _ => value.clone(),
    }
}

/// Where a class's new spec has what its spec in a snapshot veils, it takes the veil, so that no node seems to drift.
pub fn keep_veils(saved: &Value, written: &mut Value) {
    for (field, value) in written.as_object_mut().into_iter().flatten() {
        if saved[field] == veiled(value) {
            *value = saved[field].clone();
        }
    }
}
