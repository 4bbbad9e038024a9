use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tenon_model::Conditions;

use super::selectors::{ACCOUNT_ID, RESERVATION_ID};
use crate::schema;

// Empty fields are serialised too, so that as a merge patch this replaces the whole status.
/// What the selectors match in AWS, and whether instances can be launched.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct EC2NodeClassStatus {
    /// Those with the most free addresses come first.
    pub subnets: Vec<Subnet>,
    pub security_groups: Vec<SecurityGroup>,
    pub amis: Vec<Ami>,
    pub capacity_reservations: Vec<CapacityReservation>,
    /// The profile that new instances get.
    pub instance_profile: Option<String>,
    #[schemars(schema_with = "schema::explained_conditions")]
    pub conditions: Conditions,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    #[serde(rename = "zoneID", skip_serializing_if = "Option::is_none")]
    pub zone_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecurityGroup {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Ami {
    pub id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub deprecated: bool,
    /// The instance types that the image suits, as conditions on their labels.
    pub requirements: Vec<AmiRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct AmiRequirement {
    pub key: String,
    pub operator: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CapacityReservation {
    #[schemars(pattern(RESERVATION_ID))]
    pub id: String,
    pub availability_zone: String,
    pub instance_type: String,
    #[serde(rename = "ownerID")]
    #[schemars(pattern(ACCOUNT_ID))]
    pub owner_id: String,
    #[schemars(extend("enum" = ["open", "targeted"]))]
    pub instance_match_criteria: String,
    #[serde(default)]
    #[schemars(schema_with = "schema::time")]
    pub end_time: Option<Timestamp>,
    pub interruptible: Option<bool>,
    #[schemars(extend("enum" = ["default", "capacity-block"], "default" = "default"))]
    pub reservation_type: Option<String>,
    #[schemars(extend("enum" = ["active", "expiring"], "default" = "active"))]
    pub state: Option<String>,
}
