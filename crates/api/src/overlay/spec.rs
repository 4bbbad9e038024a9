#![allow(clippy::duplicated_attributes, reason = "printer columns share types")]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenon_model::{Conditions, Operator, keys};

use crate::names::key_test;
use crate::parts::{MOST_REQUIREMENTS, OPERATORS, Quantities, operator_rules};
use crate::schema::{self, QUALIFIED_NAME, rule};

/// Which offerings the overlay selects, and what it says about them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "karpenter.sh", version = "v1alpha1", kind = "NodeOverlay", status = "NodeOverlayStatus")]
#[kube(category = "karpenter", shortname = "overlays")]
#[kube(doc = "Other prices or extra resources for some instance types, which plans then count on.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Weight", type_ = "integer", json_path = ".spec.weight", priority = 1))]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "!(has(self.price) && has(self.priceAdjustment))",
    "price and priceAdjustment cannot be set together",
))]
pub struct NodeOverlaySpec {
    /// Conditions on the labels of an offering, and on the labels in its pool's template. An empty list selects all.
    #[schemars(length(max = MOST_REQUIREMENTS), extend("x-kubernetes-list-type" = "atomic"))]
    pub requirements: Vec<OverlayRequirement>,
    /// Dollars an hour, in place of the offering's own price.
    #[schemars(pattern(r"^[0-9]+(\.[0-9]+)?$"))]
    pub price: Option<String>,
    /// A change to the price, with its sign: dollars an hour such as -0.5, or a percentage such as +10%.
    #[schemars(pattern(r"^([+-][0-9]*\.?[0-9]+|\+[0-9]*\.?[0-9]+%|-[0-9]{1,2}(\.[0-9]+)?%|-100%)$"))]
    pub price_adjustment: Option<String>,
    /// Extended resources that the nodes have.
    #[serde(default)]
    #[schemars(schema_with = "schema::quantities", transform = rule(
        "!['cpu', 'memory', 'ephemeral-storage', 'pods'].exists(name, name in self)",
        "an overlay cannot set cpu, memory, ephemeral-storage or pods",
    ))]
    pub capacity: Quantities,
    /// Where overlays set the same thing, the highest weight wins. Unset ranks lowest.
    #[schemars(range(min = 1, max = 10000))]
    pub weight: Option<i32>,
}

/// A condition on one label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = operator_rules)]
#[schemars(transform = rule(
    "self.operator != 'NotIn' || has(self.values) && self.values.size() > 0",
    "NotIn needs at least one value",
))]
pub struct OverlayRequirement {
    #[schemars(length(max = 316), pattern(QUALIFIED_NAME))]
    #[schemars(transform = rule(key_test("self", is_selectable), RESTRICTED_KEY))]
    pub key: String,
    #[schemars(with = "String", extend("enum" = OPERATORS))]
    pub operator: Operator,
    /// A list for In and NotIn, and one whole number for a comparison.
    #[serde(default)]
    #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
    pub values: Vec<String>,
}

const RESTRICTED_KEY: &str = "the label is restricted: an overlay cannot select by hostname, tenancy, reservation or \
                              placement group, and under karpenter.sh and karpenter.k8s.aws only by well-known labels";

fn is_selectable(key: &str) -> bool {
    key != keys::TENANCY && !key.contains("/capacity-reservation-") && !key.contains("/placement-group-")
}

/// Whether the overlay is applied.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct NodeOverlayStatus {
    #[schemars(schema_with = "schema::explained_conditions", transform = schema::keyed_by_type)]
    pub conditions: Conditions,
}
