//! `tenon snapshot`: what the planner needs of a cluster, in one file that `-f` replays.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use serde_json::value::to_raw_value;
use tenon_actors::ports::Kind;
use tenon_api::EC2NodeClass;
use tenon_api::manifests::SnapshotHeader;
use tenon_model::keys;

use crate::preview::{self, PriceOptions, printable};
use crate::settings::{GivenPolicies, SETTINGS_HEADING};
use crate::source::{self, Input, Recorded, digest};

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
/// Their status is kept whole.
const OWN_KINDS: [Kind; 5] = [CLASS, Kind::NODE_POOL, Kind::NODE_CLAIM, Kind::NODE_OVERLAY, Kind::CAPACITY_BUFFER];
const CLASS: Kind = Kind::of_class::<EC2NodeClass>();
/// A comment in every language that user data is written in.
const VEIL: &str = "# sha256:";

#[derive(clap::Args)]
#[group(id = "snapshot")]
pub struct Options {
    /// The file to write, or - for standard output. Only an earlier snapshot is written over
    #[arg(value_name = "FILE", default_value = "tenon-snapshot.json")]
    file: PathBuf,
    #[command(flatten)]
    source: source::Args,
    #[command(flatten)]
    prices: PriceOptions,
    #[command(flatten, next_help_heading = SETTINGS_HEADING)]
    policies: GivenPolicies,
}

pub fn run(Options { file, source, prices, policies }: &Options) -> Result<()> {
    let is_piped = file.as_os_str() == "-";
    // The shell makes `-f dir/*.yaml` into one path to read and one to write.
    ensure!(
        is_piped || may_write_over(file),
        "{} is not a snapshot, so it is not written over: to read it, give it its own -f, or give -f its folder",
        file.display()
    );
    source.refuse_idle_namespace(|_| false)?;
    let input = source.load(true)?;
    ensure!(
        is_piped || input.recorded.is_none() || !has_contents(file),
        "{} is not written over with another snapshot: to read it, give it alone to -f",
        file.display()
    );
    let input = preview::for_replay(input, prices, policies)?;
    if is_piped {
        return match write(input, io::stdout().lock()) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        };
    }
    let origin = input.origin.clone();
    let count =
        if has_contents(file) { replace(input, file) } else { File::create(file).and_then(|out| write(input, out)) };
    let count = count.with_context(|| format!("cannot write {}", file.display()))?;
    // Nobody may be reading.
    let _ =
        writeln!(io::stderr(), "{}", printable(&format!("Saved {count} objects of {origin} to {}", file.display())));
    Ok(())
}

fn has_contents(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0)
}

/// The earlier snapshot stays whole until the new one is.
fn replace(input: Input, path: &Path) -> io::Result<usize> {
    let path = path.canonicalize()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.as_file().set_permissions(path.metadata()?.permissions())?;
    let count = write(input, &mut new)?;
    new.persist(path)?;
    Ok(count)
}

fn may_write_over(path: &Path) -> bool {
    let (mut head, has_contents) = (Vec::new(), has_contents(path));
    let is_read = has_contents && File::open(path).and_then(|file| file.take(256).read_to_end(&mut head)).is_ok();
    let head = String::from_utf8_lossy(&head);
    !has_contents || (is_read && head.contains("\"tenon/v") && head.contains("\"Snapshot\""))
}

/// Returns how many objects there were.
pub fn write(input: Input, out: impl Write) -> io::Result<usize> {
    let Input { read_at, kubernetes_version, recorded, warnings, objects, .. } = input;
    let Recorded { settings, region, mut cloud } = recorded.unwrap_or_default();
    let mut kinds = objects.into_kinds();
    for kind in OWN_KINDS {
        for object in kinds.get_mut(&kind).into_iter().flatten() {
            *object = veiled_object(kind, object)?;
        }
    }
    // A snapshot's objects are read as they stand, and someone may have indented them.
    let on_one_line = |json: &str| to_raw_value(&serde_json::from_str::<Value>(json)?);
    for json in kinds.values_mut().flatten().filter(|json| json.contains('\n')) {
        *json = on_one_line(json)?.into();
    }
    if let Some(json) = cloud.as_mut().filter(|json| json.get().contains('\n')) {
        *json = on_one_line(json.get())?;
    }
    let mut out = BufWriter::new(out);
    SnapshotHeader { read_at, kubernetes_version, warnings, settings, region, cloud }
        .write(kinds.values().flatten(), &mut out)?;
    out.flush().map(|()| kinds.values().map(Vec::len).sum())
}

fn veiled_object(kind: Kind, json: &str) -> serde_json::Result<Box<str>> {
    let mut object: Value = serde_json::from_str(json)?;
    let spec = object.get_mut("spec").filter(|_| kind == CLASS).and_then(Value::as_object_mut).into_iter().flatten();
    spec.filter(|(field, _)| !SHOWN.contains(&field.as_str())).for_each(|(_, value)| *value = veiled(value));
    // It repeats the class's tags and context.
    if let Some(record) = object.pointer_mut("/metadata/annotations").and_then(|all| all.get_mut(keys::LAUNCH_RECORD)) {
        *record = veiled(record);
    }
    // A class's may quote its user data, and a pool's or a claim's may quote the class's, or what EC2 refused.
    let conditions = object.pointer_mut("/status/conditions").and_then(Value::as_array_mut).into_iter().flatten();
    conditions.filter_map(|condition| condition.get_mut("message")).for_each(|message| *message = "".into());
    Ok(object.to_string().into())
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
