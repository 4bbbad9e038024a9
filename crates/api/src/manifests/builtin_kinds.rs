use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tenon_model::Quantity;

use super::kinds::{Verdict, unknown_field, verdict};
use crate::problem::Problem;
use crate::spec_reader::join;

/// The fields, of any checked kind, that map resource names to quantities.
const RESOURCE_LISTS: [&str; 10] = [
    "requests",
    "limits",
    "overhead",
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
pub fn admit<K: DeserializeOwned + Serialize>(object: &mut Value) -> Verdict {
    let typed: K = serde_path_to_error::deserialize(&*object).map_err(|error| vec![Problem::from(error)])?;
    let kept = serde_json::to_value(typed).map_err(|error| vec![Problem::new("", error)])?;
    let mut problems = Vec::new();
    note_dropped(object, &kept, "", &mut problems);
    // Nobody types a status, and one dumped from a newer cluster has more fields.
    problems.retain(|problem| !problem.field.starts_with("status."));
    admit_quantities(object, "", "", &mut problems);
    verdict(problems)
}

fn note_dropped(written: &Value, kept: &Value, path: &str, problems: &mut Vec<Problem>) {
    for (key, field) in written.as_object().into_iter().flatten() {
        match kept.get(key) {
            Some(kept) if field.is_object() || field.is_array() => {
                note_dropped(field, kept, &join(path, key), problems)
            }
            Some(_) => {}
            None => problems.push(unknown_field(join(path, key))),
        }
    }
    for (index, item) in written.as_array().into_iter().flatten().enumerate() {
        note_dropped(item, &kept[index], &format!("{path}[{index}]"), problems);
    }
}

/// k8s-openapi takes any text as a quantity. `name` is the last part of `path`.
fn admit_quantities(value: &mut Value, path: &str, name: &str, problems: &mut Vec<Problem>) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields {
                let is_quantity = RESOURCE_LISTS.contains(&name)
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

    use crate::manifests::kinds::admit;

    #[test]
    fn a_limit_ranges_quantities_are_checked() {
        let range = |amount| {
            let limits = json!([{"type": "Container", "max": {"cpu": 2}, "defaultRequest": {"cpu": amount}}]);
            json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}, "spec": {"limits": limits}})
        };
        assert!(admit(&mut range("100m")).is_ok());
        assert_eq!(admit(&mut range("lots")).unwrap_err()[0].field, "spec.limits[0].defaultRequest.cpu");
    }
}
