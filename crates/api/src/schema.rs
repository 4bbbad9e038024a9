//! Pieces of OpenAPI schema that the resource types attach to their fields.

use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};

/// A label or taint key: a name, after an optional DNS domain and a slash.
pub const QUALIFIED_NAME: &str =
    r"^([a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*/)?[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$";

const DECIMAL: &str = r"([0-9]+\.?[0-9]*|\.[0-9]+)";

/// The pattern of a quantity with no sign, not anchored.
pub fn unsigned_quantity() -> String {
    format!("{DECIMAL}([KMGTPE]i|[numkMGTPE]|[eE][+-]?{DECIMAL})?")
}

/// Adds a CEL rule, with the message that refuses an object which breaks it.
pub fn rule(rule: impl Into<String>, message: impl Into<String>) -> impl FnMut(&mut Schema) {
    let entry = json!({"rule": rule.into(), "message": message.into()});
    move |schema| {
        if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([])) {
            rules.push(entry.clone());
        }
    }
}

/// Constrains every value of a map of strings.
pub fn each_value(keyword: &'static str, limit: impl Into<Value>) -> impl FnMut(&mut Schema) {
    let limit = limit.into();
    move |schema| {
        if let Some(Value::Object(values)) = schema.get_mut("additionalProperties") {
            values.insert(keyword.to_owned(), limit.clone());
        }
    }
}

/// Limits a map's keys to a list.
pub fn keys_among(keys: &[&str]) -> impl FnMut(&mut Schema) + use<> {
    rule(format!("self.all(key, key in {})", cel_list(keys)), format!("the keys may be {}", keys.join(", ")))
}

pub fn cel_list(items: &[&str]) -> String {
    format!("['{}']", items.join("', '"))
}

/// A map from resource names to quantities.
pub fn quantities(_: &mut SchemaGenerator) -> Schema {
    let pattern = format!("^[+-]?{}$", unsigned_quantity());
    json_schema!({"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": true, "pattern": pattern}})
}

pub fn time(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "string", "format": "date-time"})
}

const REASON: &str = "[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?";

fn conditions(required: &[&str], reason_pattern: &str) -> Schema {
    json_schema!({
        "type": "array",
        "items": {
            "type": "object",
            "required": required,
            "properties": {
                "type": {"type": "string", "maxLength": 316, "pattern": QUALIFIED_NAME},
                "status": {"type": "string", "enum": ["True", "False", "Unknown"]},
                "reason": {"type": "string", "maxLength": 1024, "pattern": reason_pattern},
                "message": {"type": "string", "maxLength": 32768},
                "observedGeneration": {"type": "integer", "format": "int64", "minimum": 0},
                "lastTransitionTime": {"type": "string", "format": "date-time"},
            },
        },
    })
}

/// Conditions that must each give a reason and a message.
pub fn explained_conditions(_: &mut SchemaGenerator) -> Schema {
    conditions(&["lastTransitionTime", "message", "reason", "status", "type"], &format!("^{REASON}$"))
}

pub fn terse_conditions(_: &mut SchemaGenerator) -> Schema {
    conditions(&["lastTransitionTime", "status", "type"], &format!("^({REASON})?$"))
}

pub fn keyed_by_type(schema: &mut Schema) {
    schema.insert("x-kubernetes-list-type".to_owned(), json!("map"));
    schema.insert("x-kubernetes-list-map-keys".to_owned(), json!(["type"]));
}
