#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod buffers;
mod claims;
mod classes;
mod crds;
mod loading;
mod overlays;
mod pools;
mod rules;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenon_api::manifests::{self, Manifest};

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// The valid object of a kind, with a merge patch applied at a dotted path.
fn patched(kind: &str, at: &str, patch: Value) -> Value {
    let mut valid: BTreeMap<String, Value> = serde_saphyr::from_str(include_str!("valid.yaml")).unwrap();
    let mut object = valid.remove(kind).unwrap();
    let nested = at.rsplit('.').filter(|name| !name.is_empty()).fold(patch, |inner, name| json!({name: inner}));
    json_patch::merge(&mut object, &nested);
    object
}

/// Loads one file, whose name in errors is `in.yaml`.
fn load(contents: impl AsRef<[u8]>) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("in.yaml");
    std::fs::write(&path, contents).unwrap();
    match manifests::load(&[path]) {
        Ok(loaded) => Ok(loaded.into_iter().map(|Manifest { object, .. }| object).collect()),
        Err(error) => Err(error.to_string().replace(&format!("{}/", folder.path().display()), "")),
    }
}
