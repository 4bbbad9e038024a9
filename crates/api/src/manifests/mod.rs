//! Reads manifests from files, and checks them as kubectl and an API server would.

mod builtin_kinds;
mod custom_kinds;
mod files;
mod kinds;
mod yaml;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;

use serde_json::Value;

use crate::problem::Problem;

#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// The file that it came from.
    pub source: String,
    pub object: Value,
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
    let mut loader = Loader::default();
    for input in paths.iter().flat_map(|path| files::expand(path)) {
        match input.and_then(|path| files::read(&path)) {
            Ok((source, text)) => loader.add_file(&source, &text),
            Err(fault) => loader.faults.push(fault),
        }
    }
    if loader.faults.is_empty() { Ok(loader.manifests) } else { Err(ManifestError(loader.faults)) }
}

#[derive(Default)]
struct Loader {
    manifests: Vec<Manifest>,
    /// By group, kind, namespace and name.
    positions: BTreeMap<[String; 4], usize>,
    faults: Vec<String>,
}

impl Loader {
    fn add_file(&mut self, source: &str, text: &str) {
        match yaml::documents(text) {
            Ok(documents) => {
                for (document, number) in documents.into_iter().zip(1..) {
                    self.add(source, &format!("document {number}"), document);
                }
            }
            Err(fault) => self.faults.push(format!("{source}: {fault}")),
        }
    }

    fn add(&mut self, source: &str, place: &str, mut object: Value) {
        if let Some(items) = take_items(&mut object) {
            for (index, item) in items.into_iter().enumerate() {
                self.add(source, &format!("{place}, items[{index}]"), item);
            }
            return;
        }
        let title = title(&object, place);
        match kinds::admit(&mut object) {
            Ok(()) => self.keep(Manifest { source: source.to_owned(), object }),
            Err(mut problems) => {
                if problems.iter().any(|problem| problem.to_string().contains("{{")) {
                    problems.push(Problem::new("", yaml::UNRENDERED));
                }
                self.faults.extend(problems.iter().map(|problem| format!("{source}: {title}: {problem}")));
            }
        }
    }

    fn keep(&mut self, manifest: Manifest) {
        match identity(&manifest.object).map(|identity| self.positions.entry(identity)) {
            Some(Entry::Occupied(earlier)) => self.manifests[*earlier.get()] = manifest,
            Some(Entry::Vacant(first)) => {
                first.insert(self.manifests.len());
                self.manifests.push(manifest);
            }
            None => self.manifests.push(manifest),
        }
    }
}

/// The items of a list. Those of a typed list, such as a PodList, need not repeat their kind.
fn take_items(list: &mut Value) -> Option<Vec<Value>> {
    let kind = list["kind"].as_str()?.strip_suffix("List")?.to_owned();
    let mut items = match list.get_mut("items")? {
        Value::Array(items) => std::mem::take(items),
        Value::Null => Vec::new(),
        _ => return None,
    };
    for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !kind.is_empty()) {
        item.entry("kind").or_insert_with(|| kind.as_str().into());
        item.entry("apiVersion").or_insert_with(|| list["apiVersion"].clone());
    }
    Some(items)
}

fn title(object: &Value, place: &str) -> String {
    let metadata = &object["metadata"];
    match (object["kind"].as_str(), metadata["namespace"].as_str(), metadata["name"].as_str()) {
        (Some(kind), Some(namespace), Some(name)) => format!("{kind} {namespace}/{name}"),
        (Some(kind), None, Some(name)) => format!("{kind} {name}"),
        (Some(kind), _, None) => format!("{kind} in {place}"),
        (None, ..) => place.to_owned(),
    }
}

fn identity(object: &Value) -> Option<[String; 4]> {
    let metadata = &object["metadata"];
    let group = kinds::group(object["apiVersion"].as_str()?);
    let namespace = metadata["namespace"].as_str().unwrap_or(kinds::DEFAULT_NAMESPACE);
    Some([group, object["kind"].as_str()?, namespace, metadata["name"].as_str()?].map(str::to_owned))
}
