//! Tenon's own kinds are judged by their CRDs, so that files and clusters have one set of rules.

use std::sync::LazyLock;

use jsonschema::error::ValidationErrorKind;
use jsonschema::paths::LocationSegment;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{JSONSchemaProps, JSONSchemaPropsOrBool};
use kube::CustomResourceExt;
use kube::core::cel;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::checks::{Review, Verdict, verdict};
use super::suggest::Guess;
use crate::problem::Problem;
use crate::spec_reader::join;
use crate::{CapacityBuffer, EC2NodeClass, NodeClaim, NodeOverlay, NodePool, crds};

/// The API server's limit on a request.
const LARGEST_OBJECT: usize = 3 << 20;

type LazyRules = LazyLock<Result<Rules, String>>;

pub fn admit_pool(object: &mut Value, review: &mut Review) -> Verdict {
    static RULES: LazyRules = LazyLock::new(Rules::of::<NodePool>);
    admit::<NodePool>(&RULES, object, review)
}

pub fn admit_claim(object: &mut Value, review: &mut Review) -> Verdict {
    static RULES: LazyRules = LazyLock::new(Rules::of::<NodeClaim>);
    admit::<NodeClaim>(&RULES, object, review)
}

pub fn admit_class(object: &mut Value, review: &mut Review) -> Verdict {
    static RULES: LazyRules = LazyLock::new(Rules::of::<EC2NodeClass>);
    admit::<EC2NodeClass>(&RULES, object, review)
}

pub fn admit_overlay(object: &mut Value, review: &mut Review) -> Verdict {
    static RULES: LazyRules = LazyLock::new(Rules::of::<NodeOverlay>);
    admit::<NodeOverlay>(&RULES, object, review)
}

pub fn admit_buffer(object: &mut Value, review: &mut Review) -> Verdict {
    static RULES: LazyRules = LazyLock::new(Rules::of::<CapacityBuffer>);
    admit::<CapacityBuffer>(&RULES, object, review)
}

/// A stored status may be a newer Karpenter's, and is not what anyone edits.
fn admit<K: DeserializeOwned>(rules: &LazyRules, object: &mut Value, review: &Review) -> Verdict {
    let status = object.as_object_mut().filter(|_| review.is_stored).and_then(|fields| fields.remove("status"));
    let verdict = check::<K>(rules, object);
    if let Some(status) = status {
        object["status"] = status;
    }
    verdict
}

fn check<K: DeserializeOwned>(rules: &LazyRules, object: &mut Value) -> Verdict {
    let rules = rules.as_ref().map_err(|error| vec![Problem::new("", format!("the CRD is faulty: {error}"))])?;
    if object.to_string().len() > LARGEST_OBJECT {
        return Err(vec![Problem::new("", format!("the object is over the limit of {} MiB", LARGEST_OBJECT >> 20))]);
    }
    *object = cel::apply_defaults(&rules.schema, object);
    verdict(rules.shape.iter_errors(object).flat_map(|error| explain(&rules.schema, &error)).collect())?;
    // CEL rules assume the right shape, and their cost is bounded by its limits.
    cel::Validator::new().validate_compiled(&rules.cel, object, None).map_err(|errors| {
        errors
            .iter()
            .map(|error| Problem::new(&error.field_path, broken_rule(&rules.schema, error)))
            .collect::<Vec<_>>()
    })?;
    // Only the types know the widths of their integers. The metadata has been checked on its own.
    let mut body = object.clone();
    body["metadata"] = json!({});
    serde_path_to_error::deserialize::<_, K>(&body).map(drop).map_err(|error| vec![error.into()])
}

struct Rules {
    schema: Value,
    shape: jsonschema::Validator,
    cel: cel::CompiledSchema,
}

impl Rules {
    fn of<K: CustomResourceExt>() -> Result<Self, String> {
        let mut definition = crds::definition::<K>();
        let root = crds::schemas(&mut definition).next().ok_or("it has no schema")?;
        crds::visit(root, &close);
        let mut schema = serde_json::to_value(root).map_err(|error| error.to_string())?;
        spell_out_extensions(&mut schema);
        for implied in ["apiVersion", "kind", "metadata"] {
            schema["properties"][implied] = json!({});
        }
        let options = jsonschema::draft4::options().should_validate_formats(true);
        let shape = options.build(&schema).map_err(|error| error.to_string())?;
        Ok(Self { shape, cel: cel::compile_schema(&schema), schema })
    }
}

/// Refuses unknown fields, as kubectl asks the API server to.
fn close(schema: &mut JSONSchemaProps) {
    if schema.properties.is_some() {
        schema.additional_properties = Some(JSONSchemaPropsOrBool::Bool(false));
    }
}

/// Says in plain JSON Schema what Kubernetes' own keywords mean.
fn spell_out_extensions(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    keywords.values_mut().for_each(spell_out_extensions);
    if keywords.contains_key("x-kubernetes-int-or-string") {
        keywords.insert("type".to_owned(), json!(["integer", "string"]));
    }
    if keywords.get("x-kubernetes-list-type").is_some_and(|kind| kind == "set") {
        keywords.insert("uniqueItems".to_owned(), true.into());
    }
}

fn explain(schema: &Value, error: &jsonschema::ValidationError<'_>) -> Vec<Problem> {
    const LONGEST_SHOWN: usize = 100;
    let path = error.instance_path().iter().fold(String::new(), |path, segment| match segment {
        LocationSegment::Property(name) => join(&path, &name),
        LocationSegment::Index(index) => format!("{path}[{index}]"),
    });
    let found = error.instance();
    let reason = match error.kind() {
        ValidationErrorKind::AdditionalProperties { unexpected } => {
            return unexpected.iter().map(|name| Guess::of(schema, &path, name).problem(&path, name)).collect();
        }
        ValidationErrorKind::Required { property } => {
            return vec![Problem::new(join(&path, property.as_str().unwrap_or_default()), "the field is required")];
        }
        _ if found.to_string().len() > LONGEST_SHOWN => error.masked_with("the value").to_string(),
        ValidationErrorKind::Enum { options } => format!("{found} is not one of {options}"),
        ValidationErrorKind::Type { .. } if !found.is_string() && error.to_string().ends_with("\"string\"") => {
            format!("{error}: a number, or a word such as yes, is only text inside quotes")
        }
        _ => error.to_string(),
    };
    vec![Problem::new(path, reason)]
}

/// A rule that cannot be evaluated, such as a comparison with a word, is best explained by its own message.
fn broken_rule(schema: &Value, error: &cel::ValidationError) -> String {
    fn message_of<'a>(schema: &'a Value, rule: &str) -> Option<&'a str> {
        match schema {
            Value::Object(entry) if schema["rule"] == rule => entry.get("message")?.as_str(),
            Value::Object(keywords) => keywords.values().find_map(|inner| message_of(inner, rule)),
            Value::Array(entries) => entries.iter().find_map(|inner| message_of(inner, rule)),
            _ => None,
        }
    }
    let own = (error.kind == cel::ErrorKind::EvaluationError).then(|| message_of(schema, &error.rule));
    own.flatten().unwrap_or(&error.message).to_owned()
}
