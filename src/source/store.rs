//! Objects by kind and name, each as the JSON of its essentials.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tenon_actors::ports::Kind;
use tenon_api::manifests::{KINDS, KnownKind, Object};

/// The namespace, which is empty for a cluster-wide object, and the name.
type Name = (String, String);

/// By the name of the kind.
#[derive(Clone, Default)]
pub struct Store(BTreeMap<&'static str, BTreeMap<Name, Box<str>>>);

pub fn port_kind(kind: &KnownKind) -> Kind {
    let (group, version) = kind.api_version.split_once('/').unwrap_or(("", kind.api_version));
    Kind { group, version, name: kind.name, plural: kind.plural }
}

pub fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The namespace and the name.
pub fn name_of(object: &Value) -> (&str, &str) {
    (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

/// In hexadecimal.
pub fn digest(text: &str) -> String {
    Sha256::digest(text).iter().map(|byte| format!("{byte:02x}")).collect()
}

impl FromIterator<Object> for Store {
    fn from_iter<I: IntoIterator<Item = Object>>(objects: I) -> Self {
        // A snapshot is in order, and a map is built far quicker from that at once than by insertion.
        let mut by_kind = BTreeMap::<_, Vec<_>>::new();
        for Object { kind, namespace, name, json, .. } in objects {
            by_kind.entry(kind.name).or_default().push(((namespace, name), json));
        }
        Self(by_kind.into_iter().map(|(kind, all)| (kind, all.into_iter().collect())).collect())
    }
}

impl Store {
    pub fn insert(&mut self, Object { kind, namespace, name, json, .. }: Object) {
        self.0.entry(kind.name).or_default().insert((namespace, name), json);
    }

    pub fn get(&self, kind: &str, (namespace, name): (&str, &str)) -> Option<Value> {
        self.0.get(kind)?.get(&(namespace.to_owned(), name.to_owned())).map(|json| parse(json))
    }

    pub fn remove(&mut self, kind: &str, (namespace, name): (&str, &str)) -> Option<Box<str>> {
        self.0.get_mut(kind)?.remove(&(namespace.to_owned(), name.to_owned()))
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.0.get(kind).into_iter().flat_map(BTreeMap::values).map(|json| &**json)
    }

    pub fn within(&self, kind: &str, namespace: &str) -> impl Iterator<Item = &str> {
        let onwards = self.0.get(kind).into_iter().flat_map(|all| all.range((namespace.to_owned(), String::new())..));
        onwards.take_while(move |((own, _), _)| own == namespace).map(|(_, json)| &**json)
    }

    pub fn put(&mut self, kind: &'static str, object: &Value) -> Result<()> {
        let (namespace, name) = name_of(object);
        self.0
            .entry(kind)
            .or_default()
            .insert((namespace.to_owned(), name.to_owned()), serde_json::to_string(object)?.into());
        Ok(())
    }

    /// Stores it with what the API server gives a new object. The uid follows from the object, so a run repeats.
    pub fn create(&mut self, kind: &'static str, mut object: Value, now: Timestamp) -> Result<()> {
        let hex = digest(&object.to_string());
        let uid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-");
        let mut given = json!({"uid": uid, "resourceVersion": "1", "generation": 1});
        if object["metadata"]["creationTimestamp"].is_null() {
            given["creationTimestamp"] = json!(now);
        }
        // Other objects of the input may refer to it by a uid of its own.
        if let Some(uid) = object["metadata"].get("uid").filter(|uid| *uid != "") {
            given["uid"] = uid.clone();
        }
        json_patch::merge(&mut object["metadata"], &given);
        self.put(kind, &object)
    }

    pub fn into_kinds(mut self) -> BTreeMap<Kind, Vec<Box<str>>> {
        let mut of = |kind: &KnownKind| self.0.remove(kind.name).unwrap_or_default().into_values().collect();
        KINDS.iter().map(|kind| (port_kind(kind), of(kind))).collect()
    }
}
