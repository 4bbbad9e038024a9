//! Reads manifests, dumps and snapshots from files, and checks them as kubectl and an API server would.

mod builtin_kinds;
mod checks;
mod custom_kinds;
mod essentials;
mod files;
mod kinds;
mod limits;
mod objects;
mod outline;
mod parallel;
mod patches;
mod pieces;
mod reading;
mod scalers;
mod snapshot;
mod suggest;
mod yaml;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

use serde_json::Value;

pub use self::essentials::essentials;
pub use self::files::name as source_name;
pub use self::kinds::{KINDS, KnownKind};
pub use self::objects::Object;
use self::objects::{Finder, Found, Keep};
pub use self::patches::PATCH_ADVICE;
pub use self::scalers::Scaler;
use self::snapshot::Marker;
pub use self::snapshot::SnapshotHeader;

pub const DEFAULT_NAMESPACE: &str = "default";

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// The file that it came from.
    pub source: String,
    pub object: Value,
    pub warnings: Vec<String>,
}

/// Everything that is wrong with the input, a line each: the file, the object, the field and the fault.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct ManifestError(Vec<String>);

/// Reads files, folders and `-` for standard input, in order. An object given twice keeps its last form.
///
/// Pools, claims and classes come back with their defaults, and the built-in kinds that Tenon looks at with their
/// namespace and with quantities as text. Any other kind comes back as it was written.
pub fn load(paths: &[PathBuf]) -> Result<Vec<Manifest>, ManifestError> {
    let (mut manifests, mut positions, mut warnings) = (Vec::new(), BTreeMap::new(), Vec::new());
    let mut patches = Vec::new();
    reading::read(paths, Finder { keep: Keep::Whole, namespace: DEFAULT_NAMESPACE }, |source: &str, found| {
        let (object, gap) = match found {
            Found::Known(object) => (serde_json::from_str(&object.json).unwrap_or_default(), object.gap),
            Found::Other(object) => (object, None),
            Found::Warning(warning) => return warnings.push(format!("{source}: {warning}")),
            Found::Scaler(_) | Found::Marker(_) | Found::Fault(_) => return,
        };
        let manifest = Manifest { source: source.to_owned(), object, warnings: std::mem::take(&mut warnings) };
        match identity(&manifest.object).map(|identity| positions.entry(identity)) {
            Some(Entry::Occupied(mut earlier)) => {
                let (position, earlier_gap): &mut (usize, Option<String>) = earlier.get_mut();
                patches.extend(gap.or(earlier_gap.take()).map(|gap| format!("{gap}: {PATCH_ADVICE}")));
                manifests[*position] = manifest;
            }
            Some(Entry::Vacant(first)) => {
                first.insert((manifests.len(), gap));
                manifests.push(manifest);
            }
            None => manifests.push(manifest),
        }
    })?;
    if patches.is_empty() { Ok(manifests) } else { Err(ManifestError(patches)) }
}

/// By group, kind, namespace and name.
fn identity(object: &Value) -> Option<[String; 4]> {
    let metadata = &object["metadata"];
    let group = kinds::group(object["apiVersion"].as_str()?);
    let namespace = metadata["namespace"].as_str().unwrap_or(DEFAULT_NAMESPACE);
    Some([group, object["kind"].as_str()?, namespace, metadata["name"].as_str()?].map(str::to_owned))
}

/// The objects that bear on a plan, cut down to their [`essentials`], in the order of the input.
#[derive(Debug, Default)]
pub struct Essentials {
    pub snapshots: Vec<(SnapshotHeader, Vec<Object>)>,
    /// Those that are in no snapshot.
    pub objects: Vec<Object>,
    pub scalers: Vec<Scaler>,
    pub warnings: Vec<String>,
}

/// As [`load`], for input of any size. `namespace` is for the objects that name none. `progress` hears of each object.
pub fn load_essentials(paths: &[PathBuf], namespace: &str, progress: impl Fn()) -> Result<Essentials, ManifestError> {
    let (mut loaded, mut open) = (Essentials::default(), None::<(SnapshotHeader, Vec<Object>)>);
    reading::read(paths, Finder { keep: Keep::Essentials, namespace }, |source: &str, found| {
        progress();
        match (found, &mut open) {
            (Found::Known(object), Some((_, objects))) if object.is_stored => objects.push(object),
            (Found::Known(object), _) => loaded.objects.push(object),
            (Found::Scaler(scaler), _) => loaded.scalers.push(scaler),
            (Found::Warning(warning), _) => loaded.warnings.push(format!("{source}: {warning}")),
            (Found::Marker(json), _) => match Marker::read(&json) {
                Ok(Marker::Snapshot(header)) => open = Some((header, Vec::new())),
                _ => loaded.snapshots.extend(open.take()),
            },
            (Found::Other(_) | Found::Fault(_), _) => {}
        }
    })?;
    Ok(loaded)
}
