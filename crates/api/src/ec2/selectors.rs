use std::collections::BTreeMap;

use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};

use crate::schema::{each_value, rule};

pub(super) const RESERVATION_ID: &str = "^cr-[0-9a-z]+$";
pub(super) const ACCOUNT_ID: &str = "^[0-9]{12}$";

/// Matches the subnets that have all its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.tags) || has(self.id)", "a term needs tags or id"))]
pub struct SubnetSelectorTerm {
    #[schemars(transform = selector_tags)]
    pub tags: Option<BTreeMap<String, String>>,
    #[schemars(pattern("subnet-[0-9a-z]+"))]
    pub id: Option<String>,
}

/// Matches the security groups that have all its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.tags) || has(self.id) || has(self.name)", "a term needs tags, id or name"))]
pub struct SecurityGroupSelectorTerm {
    #[schemars(transform = selector_tags)]
    pub tags: Option<BTreeMap<String, String>>,
    #[schemars(pattern("sg-[0-9a-z]+"))]
    pub id: Option<String>,
    /// The group's own name, which may differ from its Name tag.
    pub name: Option<String>,
}

/// Matches the images that have all its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = ami_term_rules)]
pub struct AmiSelectorTerm {
    /// A family of EKS images and a release, such as al2023@v20260801 or al2023@latest.
    #[schemars(length(max = 30), transform = alias_rules)]
    pub alias: Option<String>,
    #[schemars(transform = selector_tags)]
    pub tags: Option<BTreeMap<String, String>>,
    #[schemars(pattern("ami-[0-9a-z]+"))]
    pub id: Option<String>,
    /// The image's name, in which * matches anything.
    pub name: Option<String>,
    /// An account's id, self or amazon. A term with a name and no owner searches self and amazon.
    pub owner: Option<String>,
    /// An SSM parameter whose value is an image's id.
    pub ssm_parameter: Option<String>,
}

/// Matches the capacity reservations that have all its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = rule(
    "has(self.tags) || has(self.id) || has(self.instanceMatchCriteria)",
    "a term needs tags, id or instanceMatchCriteria",
))]
pub struct CapacityReservationSelectorTerm {
    #[schemars(transform = selector_tags)]
    pub tags: Option<BTreeMap<String, String>>,
    #[schemars(pattern(RESERVATION_ID))]
    pub id: Option<String>,
    /// The account that holds the reservation.
    #[serde(rename = "ownerID")]
    #[schemars(pattern(ACCOUNT_ID))]
    pub owner_id: Option<String>,
    #[schemars(extend("enum" = ["open", "targeted"]))]
    pub instance_match_criteria: Option<String>,
}

/// The placement group to launch in.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(transform = rule("has(self.name) != has(self.id)", "set exactly one of name and id"))]
pub struct PlacementGroupSelector {
    #[schemars(length(min = 1))]
    pub name: Option<String>,
    #[schemars(pattern("^pg-[0-9a-z]+$"))]
    pub id: Option<String>,
}

fn selector_tags(schema: &mut Schema) {
    schema.insert("description".to_owned(), "Tags that must all be present. The value * matches any.".into());
    schema.insert("maxProperties".to_owned(), 20.into());
    each_value("minLength", 1)(schema);
    rule("!('' in self)", "a tag's key cannot be empty")(schema);
}

/// Refuses a list only when every term mixes the fields. Manifests in use rely on that leniency.
fn stands_alone(field: &str, others: &[&str], schema: &mut Schema) {
    let mixed = others.iter().map(|other| format!("has(term.{other})")).collect::<Vec<_>>().join(" || ");
    rule(
        format!("self.size() == 0 || self.exists(term, !has(term.{field}) || !({mixed}))"),
        format!("a term with {field} cannot also have {}", others.join(" or ")),
    )(schema);
}

pub(super) fn subnet_rules(schema: &mut Schema) {
    stands_alone("id", &["tags"], schema);
}

pub(super) fn security_group_rules(schema: &mut Schema) {
    stands_alone("id", &["tags", "name"], schema);
    stands_alone("name", &["tags", "id"], schema);
}

pub(super) fn reservation_rules(schema: &mut Schema) {
    stands_alone("id", &["tags", "ownerID", "instanceMatchCriteria"], schema);
}

pub(super) fn ami_rules(schema: &mut Schema) {
    rule("self.size() == 1 || self.all(term, !has(term.alias))", "a term with an alias must be the only term")(schema);
}

fn ami_term_rules(schema: &mut Schema) {
    rule(
        "has(self.alias) || has(self.id) || has(self.name) || has(self.tags) || has(self.ssmParameter)",
        "a term needs alias, id, name, tags or ssmParameter",
    )(schema);
    rule("!has(self.alias) || !has(self.id)", "a term cannot have both alias and id")(schema);
    rule(
        "!(has(self.alias) || has(self.id)) || !(has(self.name) || has(self.owner) || has(self.tags))",
        "a term with alias or id cannot also have name, owner or tags",
    )(schema);
}

fn alias_rules(schema: &mut Schema) {
    rule(
        "self.matches('^(al2|al2023|bottlerocket|windows20(19|22|25))@.+$')",
        "an alias is al2, al2023, bottlerocket, windows2019, windows2022 or windows2025, \
         then @ and a version or latest",
    )(schema);
    rule(
        "!self.startsWith('windows') || self.matches('^[^@]*@latest(@|$)')",
        "the version of a Windows alias must be latest",
    )(schema);
}
