#![allow(clippy::duplicated_attributes, reason = "printer columns share types and priorities")]

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use tenon_model::{Conditions, DisruptionReason, Taint, keys};

use crate::duration;
use crate::names::claim_key_test;
use crate::parts::{self, MOST_REQUIREMENTS, NodeClassRef, Quantities, RESTRICTED_KEY, Requirement};
use crate::schema::{self, each_value, rule};

/// Which nodes may be launched, how many, and when they may be taken away.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "karpenter.sh", version = "v1", kind = "NodePool", category = "karpenter", status = "NodePoolStatus")]
#[kube(doc = "A set of nodes that grows for pending pods and shrinks when they go.")]
#[kube(scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.nodes"))]
#[kube(printcolumn(name = "NodeClass", type_ = "string", json_path = ".spec.template.spec.nodeClassRef.name"))]
#[kube(printcolumn(name = "Nodes", type_ = "string", json_path = ".status.nodes"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Weight", type_ = "integer", json_path = ".spec.weight", priority = 1))]
#[kube(printcolumn(name = "CPU", type_ = "string", json_path = ".status.resources.cpu", priority = 1))]
#[kube(printcolumn(name = "Memory", type_ = "string", json_path = ".status.resources.memory", priority = 1))]
#[schemars(transform = replica_rules)]
pub struct NodePoolSpec {
    pub template: Template,
    #[serde(default)]
    pub disruption: Disruption,
    /// The most capacity that the pool's nodes may have together. The key nodes limits their number.
    #[serde(default)]
    #[schemars(schema_with = "schema::quantities")]
    pub limits: Quantities,
    /// Pools with a higher weight are tried first. Unset ranks lowest.
    #[schemars(range(min = 1, max = 100))]
    pub weight: Option<i32>,
    /// Makes the pool static: it keeps this many nodes whatever pods there are.
    #[schemars(range(min = 0))]
    pub replicas: Option<i64>,
}

fn replica_rules(schema: &mut Schema) {
    rule("has(oldSelf.replicas) == has(self.replicas)", "replicas cannot be added to or removed from a pool")(schema);
    rule("!(has(self.replicas) && has(self.weight))", "a pool with replicas cannot have a weight")(schema);
    rule(
        "!(has(self.replicas) && has(self.limits)) || self.limits.all(name, name == 'nodes')",
        "a pool with replicas can have no limits but nodes",
    )(schema);
}

/// What each NodeClaim of the pool is made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Template {
    #[serde(default)]
    pub metadata: TemplateMetadata,
    pub spec: TemplateSpec,
}

/// Copied to claims and their nodes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateMetadata {
    #[schemars(extend("maxProperties" = 100, "x-kubernetes-map-type" = "atomic"), transform = label_rules)]
    pub labels: Option<BTreeMap<String, String>>,
    pub annotations: Option<BTreeMap<String, String>>,
}

const OWN_LABEL: &str = "the label karpenter.sh/nodepool is restricted: it always holds the pool's name";

fn label_rules(schema: &mut Schema) {
    each_value("maxLength", 63)(schema);
    each_value("pattern", "^([A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?)?$")(schema);
    rule(format!("self.all(key, {})", claim_key_test("key")), RESTRICTED_KEY)(schema);
    rule(format!("!('{}' in self)", keys::NODE_POOL), OWN_LABEL)(schema);
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateSpec {
    #[schemars(transform = rule(
        "oldSelf.group == self.group && oldSelf.kind == self.kind",
        "the group and kind of a pool's node class cannot change",
    ))]
    pub node_class_ref: NodeClassRef,
    /// Conditions that every node meets. Pods narrow them further.
    #[schemars(length(max = MOST_REQUIREMENTS))]
    #[schemars(transform = rule(format!("self.all(one, one.key != '{}')", keys::NODE_POOL), OWN_LABEL))]
    pub requirements: Vec<Requirement>,
    /// Only pods that tolerate these get nodes from the pool.
    #[serde(default)]
    #[schemars(schema_with = "parts::taints")]
    pub taints: Option<Vec<Taint>>,
    /// Taints that something else removes once a node is prepared. Pods need not tolerate them.
    #[serde(default)]
    #[schemars(schema_with = "parts::taints")]
    pub startup_taints: Option<Vec<Taint>>,
    /// The age at which a node is replaced, or Never.
    #[serde(default = "parts::default_expiry")]
    #[schemars(pattern(duration::PATTERN_OR_NEVER))]
    pub expire_after: String,
    /// How long a drain may take before the remaining pods are deleted. Unset is no limit.
    #[schemars(pattern(duration::PATTERN))]
    pub termination_grace_period: Option<String>,
}

/// When nodes may be taken away by choice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Disruption {
    /// How long a node's pods must stay unchanged before it may be consolidated, or Never.
    #[schemars(pattern(duration::PATTERN_OR_NEVER))]
    pub consolidate_after: String,
    /// Which nodes consolidation may take.
    #[serde(default = "default_policy")]
    #[schemars(extend("enum" = ["WhenEmpty", "WhenEmptyOrUnderutilized", "Balanced"]))]
    pub consolidation_policy: String,
    /// Caps on how many nodes are disrupted at once. The smallest that applies wins.
    #[serde(default = "default_budgets")]
    #[schemars(length(max = 50))]
    pub budgets: Vec<Budget>,
}

impl Default for Disruption {
    fn default() -> Self {
        Self { consolidate_after: "0s".to_owned(), consolidation_policy: default_policy(), budgets: default_budgets() }
    }
}

fn default_policy() -> String {
    "WhenEmptyOrUnderutilized".to_owned()
}

fn default_budgets() -> Vec<Budget> {
    vec![Budget { nodes: default_allowance(), reasons: None, schedule: None, duration: None }]
}

fn default_allowance() -> String {
    "10%".to_owned()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.duration) == has(self.schedule)", "schedule and duration must be set together"))]
pub struct Budget {
    /// A count, or a percentage of the pool's nodes that is rounded up.
    #[serde(default = "default_allowance")]
    #[schemars(pattern("^([0-9]+|[0-9]{1,2}%|100%)$"))]
    pub nodes: String,
    /// The kinds of disruption that the budget applies to. Unset is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Vec<String>", length(max = 50), extend("x-kubernetes-list-type" = "set"))]
    #[schemars(extend("items" = {"type": "string", "enum": ["Underutilized", "Empty", "Drifted"]}))]
    pub reasons: Option<Vec<DisruptionReason>>,
    /// When the budget starts to apply: five cron fields in UTC, or a shorthand such as @daily.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern(r"^@(annually|yearly|monthly|weekly|daily|midnight|hourly)|.(\s.+){4}$"))]
    pub schedule: Option<String>,
    /// How long it applies from each start, in hours and minutes.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(pattern("^([0-9]+h|[0-9]+m|[0-9]+h[0-9]+m)(0s)?$"))]
    pub duration: Option<String>,
}

/// What the pool holds, and whether it can launch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodePoolStatus {
    /// The capacity of the pool's nodes, added up.
    #[schemars(schema_with = "schema::quantities")]
    pub resources: Quantities,
    /// How many nodes the pool has.
    pub nodes: i64,
    /// The generation of the node class that the conditions describe.
    pub node_class_observed_generation: Option<i64>,
    #[schemars(schema_with = "schema::explained_conditions", transform = schema::keyed_by_type)]
    pub conditions: Conditions,
}
