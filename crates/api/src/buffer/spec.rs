#![allow(clippy::duplicated_attributes, reason = "printer columns share types")]

use kube::CustomResource;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use tenon_model::Conditions;

use crate::parts::Quantities;
use crate::schema::{self, rule};

/// What the spare room is for, and how much of it to keep.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "autoscaling.x-k8s.io", version = "v1beta1", kind = "CapacityBuffer", status = "CapacityBufferStatus")]
#[kube(namespaced, category = "autoscaling", shortname = "cb")]
#[kube(doc = "Spare room in the cluster, described as pods that are planned for and never created.")]
#[kube(printcolumn(name = "Strategy", type_ = "string", json_path = ".spec.provisioningStrategy"))]
#[kube(printcolumn(name = "PodTemplate", type_ = "string", json_path = ".status.podTemplateRef.name"))]
#[kube(printcolumn(name = "Replicas", type_ = "integer", json_path = ".status.replicas"))]
#[kube(printcolumn(name = "ConditionsType", type_ = "string", json_path = ".status.conditions[*].type"))]
#[kube(printcolumn(name = "ConditionsStatus", type_ = "string", json_path = ".status.conditions[*].status"))]
#[kube(printcolumn(name = "ConditionsReason", type_ = "string", json_path = ".status.conditions[*].reason"))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[serde(rename_all = "camelCase")]
#[schemars(transform = source_rules)]
pub struct CapacityBufferSpec {
    /// How the room is kept.
    #[serde(default = "default_strategy")]
    pub provisioning_strategy: String,
    /// The PodTemplate that the pods are made from.
    pub pod_template_ref: Option<TemplateRef>,
    /// The workload whose template the pods are made from.
    pub scalable_ref: Option<ScalableRef>,
    /// How many pods to keep room for. With a percentage too, the larger count holds.
    #[schemars(range(min = 0))]
    pub replicas: Option<i32>,
    /// How many pods to keep room for, as a share of the workload's replicas that is rounded up.
    #[schemars(range(min = 0))]
    pub percentage: Option<i32>,
    /// The most that the pods may request together. With no replicas or percentage, there are as many as this allows.
    #[serde(default)]
    #[schemars(schema_with = "schema::quantities")]
    pub limits: Quantities,
}

fn source_rules(schema: &mut Schema) {
    rule(
        "!(has(self.scalableRef) && has(self.podTemplateRef))",
        "podTemplateRef and scalableRef cannot be set together",
    )(schema);
    rule(
        "has(self.replicas) || has(self.limits) || !has(self.podTemplateRef)",
        "podTemplateRef needs replicas or limits",
    )(schema);
}

fn default_strategy() -> String {
    "buffer.x-k8s.io/active-capacity".to_owned()
}

/// A PodTemplate in the buffer's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TemplateRef {
    #[schemars(length(min = 1))]
    pub name: String,
}

/// A Deployment, StatefulSet or ReplicaSet in the buffer's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScalableRef {
    /// Unset means apps.
    pub api_group: Option<String>,
    #[schemars(length(min = 1))]
    pub kind: String,
    #[schemars(length(min = 1))]
    pub name: String,
}

/// What the buffer comes to, and whether the room is there.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CapacityBufferStatus {
    /// How many pods it keeps room for.
    pub replicas: Option<i32>,
    /// The PodTemplate that was read.
    pub pod_template_ref: Option<TemplateRef>,
    /// The generation of that PodTemplate.
    pub pod_template_generation: Option<i64>,
    /// The strategy in the spec, when that was last read.
    pub provisioning_strategy: Option<String>,
    #[schemars(schema_with = "schema::explained_conditions", transform = schema::keyed_by_type)]
    pub conditions: Conditions,
}
