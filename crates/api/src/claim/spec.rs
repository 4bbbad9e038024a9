#![allow(clippy::duplicated_attributes, reason = "printer columns share types and priorities")]

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenon_model::{Conditions, Taint};

use crate::duration;
use crate::parts::{self, MOST_REQUIREMENTS, NodeClassRef, Quantities, Requirement};
use crate::schema::{self, rule};

/// What the node must be. It cannot change after the claim is created.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "karpenter.sh", version = "v1", kind = "NodeClaim", category = "karpenter", status = "NodeClaimStatus")]
#[kube(doc = "The request for one node, and the record of what became of it.")]
#[kube(printcolumn(
    name = "Type",
    type_ = "string",
    json_path = r".metadata.labels.node\.kubernetes\.io/instance-type"
))]
#[kube(printcolumn(name = "Capacity", type_ = "string", json_path = r".metadata.labels.karpenter\.sh/capacity-type"))]
#[kube(printcolumn(name = "Zone", type_ = "string", json_path = r".metadata.labels.topology\.kubernetes\.io/zone"))]
#[kube(printcolumn(name = "Node", type_ = "string", json_path = ".status.nodeName"))]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "ImageID", type_ = "string", json_path = ".status.imageID", priority = 1))]
#[kube(printcolumn(name = "ID", type_ = "string", json_path = ".status.providerID", priority = 1))]
#[kube(printcolumn(
    name = "NodePool",
    type_ = "string",
    json_path = r".metadata.labels.karpenter\.sh/nodepool",
    priority = 1
))]
#[kube(printcolumn(name = "NodeClass", type_ = "string", json_path = ".spec.nodeClassRef.name", priority = 1))]
#[kube(printcolumn(
    name = "Drifted",
    type_ = "string",
    json_path = r#".status.conditions[?(@.type=="Drifted")].status"#,
    priority = 1
))]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule("oldSelf == self", "a claim's spec cannot change"))]
pub struct NodeClaimSpec {
    pub node_class_ref: NodeClassRef,
    /// Conditions that the node meets. The launch chooses among the instance types and zones that they leave.
    #[schemars(length(max = MOST_REQUIREMENTS))]
    pub requirements: Vec<Requirement>,
    #[serde(default)]
    pub resources: ClaimResources,
    /// Put on the node.
    #[serde(default)]
    #[schemars(schema_with = "parts::taints")]
    pub taints: Vec<Taint>,
    /// Put on the node, which is not initialized until something else has removed them.
    #[serde(default)]
    #[schemars(schema_with = "parts::taints")]
    pub startup_taints: Vec<Taint>,
    /// The age at which the node is replaced, or Never.
    #[serde(default = "parts::default_expiry")]
    #[schemars(pattern(duration::PATTERN_OR_NEVER))]
    pub expire_after: String,
    /// How long a drain may take before the remaining pods are deleted. Unset is no limit.
    #[schemars(pattern(duration::PATTERN))]
    pub termination_grace_period: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClaimResources {
    /// The room that the node must have, for the pods planned for it and for DaemonSets.
    #[serde(default)]
    #[schemars(schema_with = "schema::quantities")]
    pub requests: Quantities,
}

/// The instance and node that the claim got, and how far they have come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeClaimStatus {
    /// Identifies the instance, as the Node's field of this name does.
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub node_name: Option<String>,
    /// The image that the instance was launched from.
    #[serde(rename = "imageID")]
    pub image_id: Option<String>,
    /// The node's resources, as predicted at launch.
    #[schemars(schema_with = "schema::quantities")]
    pub capacity: Quantities,
    /// The part of them that pods can use, as predicted at launch.
    #[schemars(schema_with = "schema::quantities")]
    pub allocatable: Quantities,
    /// When a pod last came to the node or left it.
    #[schemars(schema_with = "schema::time")]
    pub last_pod_event_time: Option<Timestamp>,
    #[schemars(schema_with = "schema::terse_conditions", transform = schema::keyed_by_type)]
    pub conditions: Conditions,
}
