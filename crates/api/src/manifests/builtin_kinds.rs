use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tenon_model::Quantity;

use super::checks::{Review, Verdict, verdict};
use super::essentials::is_essential;
use super::suggest::Guess;
use crate::problem::Problem;
use crate::spec_reader::join;

const UNHEARD: &str = "Kubernetes 1.33 has no such field, so it is ignored";

/// The fields, of any checked kind, that map resource names to quantities.
const RESOURCE_LISTS: [&str; 11] = [
    "requests",
    "limits",
    "overhead",
    "podFixed",
    "capacity",
    "allocatable",
    "min",
    "max",
    "default",
    "defaultRequest",
    "maxLimitRequestRatio",
];

/// What does not survive a round trip is unknown. `serde_ignored` would say the same, and take minutes to compile for
/// types of this size.
pub fn admit<K: DeserializeOwned + Serialize + JsonSchema>(object: &mut Value, review: &mut Review) -> Verdict {
    let typed: K = serde_path_to_error::deserialize(&*object).map_err(|error| vec![Problem::from(error)])?;
    let kept = serde_json::to_value(typed).map_err(|error| vec![Problem::new("", error)])?;
    let mut unknown = Vec::new();
    note_dropped(object, &kept, "", &mut unknown);
    let mut problems = judge_unknown(unknown, schema::<K>, review);
    admit_quantities(object, "", "", &mut problems);
    verdict(problems)
}

pub fn schema<K: JsonSchema>() -> Value {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<K>().to_value()
}

/// A field may be unknown only because it is from a later Kubernetes. It is an error if it looks like a slip, and in
/// an object that an API server has stored it is at most a warning.
fn judge_unknown(mut unknown: Vec<(String, String)>, schema: fn() -> Value, review: &mut Review) -> Vec<Problem> {
    static SCHEMAS: Mutex<BTreeMap<&str, Arc<Value>>> = Mutex::new(BTreeMap::new());
    // Nobody types a status, and the metadata has been checked on its own.
    unknown.retain(|(parent, _)| !matches!(parent.split('.').next(), Some("status" | "metadata")));
    if unknown.is_empty() {
        return Vec::new();
    }
    let mut schemas = SCHEMAS.lock().unwrap_or_else(PoisonError::into_inner);
    let schema = schemas.entry(review.kind).or_insert_with(|| Arc::new(schema())).clone();
    drop(schemas);
    let mut errors = Vec::new();
    for (parent, name) in unknown {
        let guess = Guess::of(&schema, &parent, &name);
        let is_slip = match guess {
            Guess::Misspelt(_) => true,
            Guess::Misplaced(_) => is_essential(review.kind, &name),
            Guess::Unheard(_) => false,
        };
        match (is_slip, review.is_stored) {
            (true, false) => errors.push(guess.problem(&parent, &name)),
            (true, true) => review.warnings.push(guess.problem(&parent, &name)),
            (false, false) => review.warnings.push(Problem::new(join(&parent, &name), UNHEARD)),
            (false, true) => {}
        }
    }
    errors
}

/// Notes each by the path of its parent and its name.
fn note_dropped(written: &Value, kept: &Value, path: &str, unknown: &mut Vec<(String, String)>) {
    for (key, field) in written.as_object().into_iter().flatten() {
        match kept.get(key) {
            Some(kept) if field.is_object() || field.is_array() => note_dropped(field, kept, &join(path, key), unknown),
            Some(_) => {}
            None => unknown.push((path.to_owned(), key.clone())),
        }
    }
    for (index, item) in written.as_array().into_iter().flatten().enumerate() {
        note_dropped(item, &kept[index], &format!("{path}[{index}]"), unknown);
    }
}

/// k8s-openapi takes any text as a quantity. `name` is the last part of `path`.
fn admit_quantities(value: &mut Value, path: &str, name: &str, problems: &mut Vec<Problem>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let is_quantity = (RESOURCE_LISTS.contains(&name) && key != "podFixed")
                    || matches!((name, key.as_str()), ("emptyDir", "sizeLimit") | ("resourceFieldRef", "divisor"));
                if is_quantity {
                    problems.extend(admit_quantity(field).err().map(|reason| Problem::new(join(path, key), reason)));
                } else if field.is_object() || field.is_array() {
                    admit_quantities(field, &join(path, key), key, problems);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                admit_quantities(item, &format!("{path}[{index}]"), "", problems);
            }
        }
        _ => {}
    }
}

/// Leaves the quantity as text, which is how the API server stores it.
fn admit_quantity(value: &mut Value) -> Result<(), String> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    if text.parse::<Quantity>().map_err(|error| error.to_string())?.millis() < 0 {
        return Err(format!("{text} is negative"));
    }
    *value = text.into();
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::manifests::checks::admit;

    #[test]
    fn a_limit_ranges_quantities_are_checked() {
        let range = |amount| {
            let limits = json!([{"type": "Container", "max": {"cpu": 2}, "defaultRequest": {"cpu": amount}}]);
            json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}, "spec": {"limits": limits}})
        };
        assert!(admit(&mut range("100m"), "default").is_ok());
        assert_eq!(admit(&mut range("lots"), "default").unwrap_err()[0].field, "spec.limits[0].defaultRequest.cpu");
    }
}
