//! What the resources have in common. The comments on the types become descriptions in the CRDs.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenon_model::{ClassRef, Operator, Resources, Symbol};

use crate::names::claim_key_test;
use crate::problem::Problem;
use crate::schema::{QUALIFIED_NAME, rule};

pub const MOST_REQUIREMENTS: usize = 100;

pub const RESTRICTED_KEY: &str = "the label is restricted: kubernetes.io/hostname cannot be used, and under \
                                  karpenter.sh and karpenter.k8s.aws only well-known labels can";

pub const OPERATORS: [&str; 8] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt", "Gte", "Lte"];

pub type Quantities = BTreeMap<String, Quantity>;

/// The node class that says how the instance is launched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeClassRef {
    /// The API group with no version, such as karpenter.k8s.aws.
    #[schemars(pattern("^[^/]+$"))]
    pub group: String,
    #[schemars(length(min = 1))]
    pub kind: String,
    #[schemars(length(min = 1))]
    pub name: String,
}

impl From<&NodeClassRef> for ClassRef {
    fn from(class: &NodeClassRef) -> Self {
        Self { group: (&class.group).into(), kind: (&class.kind).into(), name: (&class.name).into() }
    }
}

/// The part of a pool's template or a claim's spec that says whose it is, for when the rest cannot be read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClassOnly {
    pub node_class_ref: NodeClassRef,
}

/// A condition on one label of the node.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = requirement_rules)]
pub struct Requirement {
    #[schemars(length(max = 316), pattern(QUALIFIED_NAME), transform = rule(claim_key_test("self"), RESTRICTED_KEY))]
    pub key: String,
    #[schemars(with = "String", extend("enum" = OPERATORS))]
    pub operator: Operator,
    /// A list for In and NotIn, and one whole number for a comparison.
    #[serde(default)]
    pub values: Vec<String>,
    /// The fewest distinct values that a launch must be able to choose from.
    #[schemars(range(min = 1, max = 50))]
    pub min_values: Option<i64>,
}

pub fn operator_rules(schema: &mut Schema) {
    rule("self.operator != 'In' || has(self.values) && self.values.size() > 0", "In needs at least one value")(schema);
    rule(
        "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) \
         || has(self.values) && self.values.size() == 1 && int(self.values[0]) >= 0",
        "a comparison needs exactly one value: a whole number, zero or more",
    )(schema);
}

fn requirement_rules(schema: &mut Schema) {
    operator_rules(schema);
    rule(
        "self.operator != 'In' || !has(self.minValues) || has(self.values) && self.minValues <= self.values.size()",
        "minValues cannot be more than the number of values",
    )(schema);
}

pub fn taints(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "array",
        "items": {
            "type": "object",
            "required": ["effect", "key"],
            "properties": {
                "key": {"type": "string", "pattern": QUALIFIED_NAME},
                "value": {"type": "string", "pattern": QUALIFIED_NAME},
                "effect": {"type": "string", "enum": ["NoSchedule", "PreferNoSchedule", "NoExecute"]},
                "timeAdded": {"type": "string", "format": "date-time"},
            },
        },
    })
}

pub fn default_expiry() -> String {
    "720h".to_owned()
}

/// Each quantity in the unit that [`Resources`] keeps for its resource.
pub fn read_amounts<'a>(
    field: &'a str,
    quantities: &'a Quantities,
) -> impl Iterator<Item = Result<(&'a str, i64), Problem>> {
    quantities.iter().map(move |(name, Quantity(text))| match text.parse() {
        Ok(quantity) => Ok((name.as_str(), Resources::amount_of(name, quantity))),
        Err(error) => Err(Problem::new(format!("{field}.{name}"), error)),
    })
}

/// Zeros too.
pub fn read_by_name(field: &str, quantities: &Quantities) -> Result<BTreeMap<Symbol, i64>, Problem> {
    read_amounts(field, quantities).map(|amount| amount.map(|(name, amount)| (name.into(), amount))).collect()
}

/// For a status, which is only a report: an amount that cannot be read counts as none.
pub fn read_reported(quantities: &Quantities) -> Resources {
    read_amounts("", quantities).flatten().collect()
}

/// An object whose spec and status are read on their own, so that a fault in either leaves its identity readable.
#[derive(Deserialize)]
pub struct Stored {
    pub metadata: ObjectMeta,
    pub spec: Value,
    #[serde(default)]
    pub status: Value,
}

pub fn non_empty(text: Option<String>) -> Option<Symbol> {
    text.filter(|text| !text.is_empty()).map(Symbol::from)
}
