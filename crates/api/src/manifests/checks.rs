//! The checks that all kinds share.

use std::hash::{DefaultHasher, Hash, Hasher};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use super::builtin_kinds::schema;
use super::kinds::{KnownKind, recognise};
use super::suggest::Guess;
use crate::names::{check_key, check_value, is_dns_name};
use crate::problem::Problem;
use crate::prune::prune_nulls;
use crate::spec_reader::read_noting_unknown;

pub type Verdict = Result<(), Vec<Problem>>;

/// The check of one object.
#[derive(Debug)]
pub struct Review {
    pub kind: &'static str,
    /// An API server has stored it, though it may have been edited since.
    pub is_stored: bool,
    pub warnings: Vec<Problem>,
}

/// Checks an object and fills in its defaults. `None` if Tenon has no use for its kind.
pub fn admit(object: &mut Value, namespace: &str) -> Result<Option<(&'static KnownKind, Review)>, Vec<Problem>> {
    let Some(kind) = kind_of(object).map_err(|problem| vec![problem])? else { return Ok(None) };
    prune_nulls(object);
    let has = |field: &str| object["metadata"][field].as_str().is_some_and(|text| !text.is_empty());
    let mut review = Review { kind: kind.name, is_stored: has("uid") && has("resourceVersion"), warnings: Vec::new() };
    let namespace = kind.namespaced.then_some(namespace);
    let mut problems = admit_metadata(object, namespace, review.is_stored).err().unwrap_or_default();
    // A built-in kind's type reads the metadata again.
    let others = (kind.admit)(object, &mut review).err().unwrap_or_default();
    problems.extend(others.into_iter().filter(|problem| !problem.field.starts_with("metadata.")));
    verdict(problems).map(|()| Some((kind, review)))
}

pub fn verdict(problems: Vec<Problem>) -> Verdict {
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

fn kind_of(object: &Value) -> Result<Option<&'static KnownKind>, Problem> {
    if !object.is_object() {
        return Err(Problem::new("", "this is not a Kubernetes object with an apiVersion and a kind"));
    }
    let text = |field: &str| {
        let text = object[field].as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| Problem::new(field, "every object needs this field, as text"))
    };
    recognise(text("apiVersion")?, text("kind")?)
}

/// `namespace` is the default one, if the kind has namespaces.
fn admit_metadata(object: &mut Value, namespace: Option<&str>, is_stored: bool) -> Verdict {
    if let (Some(prefix), None) = (object["metadata"]["generateName"].as_str(), object["metadata"].get("name")) {
        let mut hasher = DefaultHasher::new();
        object.hash(&mut hasher);
        object["metadata"]["name"] = format!("{prefix}{:05x}", hasher.finish() >> 44).into();
    }
    let Some(written) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return Err(vec![Problem::new("metadata.name", "every object needs a name")]);
    };
    match namespace {
        None => drop(written.remove("namespace")),
        Some(default) if written.get("namespace").is_none_or(|namespace| namespace == "") => {
            written.insert("namespace".to_owned(), default.into());
        }
        Some(_) => {}
    }
    let unknown_field = |path: String| {
        let (parent, name) = path.rsplit_once('.').filter(|_| path.contains('[')).unwrap_or(("", &path));
        Guess::of(&schema::<ObjectMeta>(), parent, name).problem(parent, name)
    };
    let problems = match read_noting_unknown::<ObjectMeta, _>(&*written) {
        Ok((metadata, unknown)) => {
            let unknown = unknown.into_iter().filter(|_| !is_stored).map(unknown_field);
            unknown.chain(check_names(&metadata).err().filter(|_| !is_stored || metadata.name.is_none())).collect()
        }
        Err(error) => vec![Problem::from(error)],
    };
    verdict(problems.into_iter().map(|problem| problem.within("metadata")).collect())
}

fn check_names(metadata: &ObjectMeta) -> Result<(), Problem> {
    if metadata.name.is_none() {
        return Err(Problem::new("name", "every object needs a name"));
    }
    for (field, name) in [("name", &metadata.name), ("namespace", &metadata.namespace)] {
        if let Some(name) = name.as_ref().filter(|name| !is_dns_name(name)) {
            let form = "at most 253 lower-case letters, digits, dashes and dots";
            return Err(Problem::new(field, format!("{name:?} is not a DNS name: {form}")));
        }
    }
    metadata.labels.iter().flatten().try_for_each(|(key, value)| {
        check_key("labels", key)?;
        check_value(&format!("labels.{key}"), value)
    })
}
