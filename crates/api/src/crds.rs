//! The CustomResourceDefinitions that the chart installs.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON, JSONSchemaProps, JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use kube::CustomResourceExt;
use serde_json::Value;

use crate::{CapacityBuffer, EC2NodeClass, NodeClaim, NodeOverlay, NodePool};

/// Use these rather than the derived `crd()`, which treats nulls and empty values differently from Karpenter's.
pub fn definitions() -> [CustomResourceDefinition; 5] {
    let mut class = definition::<EC2NodeClass>();
    // Karpenter's schema stores a class that has no spec.
    schemas(&mut class).for_each(|schema| schema.required = None);
    [
        definition::<NodePool>(),
        definition::<NodeClaim>(),
        class,
        definition::<NodeOverlay>(),
        definition::<CapacityBuffer>(),
    ]
}

pub(crate) fn definition<K: CustomResourceExt>() -> CustomResourceDefinition {
    let mut definition = K::crd();
    schemas(&mut definition).for_each(|schema| visit(schema, &tidy));
    definition
}

pub(crate) fn schemas(definition: &mut CustomResourceDefinition) -> impl Iterator<Item = &mut JSONSchemaProps> {
    definition.spec.versions.iter_mut().filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut())
}

/// Changes a schema and every schema inside it.
pub(crate) fn visit(schema: &mut JSONSchemaProps, change: &impl Fn(&mut JSONSchemaProps)) {
    change(schema);
    schema.properties.iter_mut().flatten().for_each(|(_, property)| visit(property, change));
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        visit(item, change);
    }
    if let Some(JSONSchemaPropsOrBool::Schema(value)) = &mut schema.additional_properties {
        visit(value, change);
    }
}

/// Removes what only reflects how Rust holds an absent field, so that the API server stores neither nulls nor empties.
fn tidy(schema: &mut JSONSchemaProps) {
    schema.nullable = None;
    schema.default.take_if(|JSON(default)| is_blank(default));
    schema.enum_.iter_mut().for_each(|choices| choices.retain(|JSON(choice)| !choice.is_null()));
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(is_blank),
        _ => false,
    }
}
