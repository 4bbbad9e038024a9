#![allow(clippy::duplicated_attributes, reason = "printer columns share types and priorities")]

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema};
use serde::{Deserialize, Serialize};
use tenon_model::{Conditions, Meta, keys};

use super::{
    AmiSelectorTerm, BlockDeviceMapping, CapacityReservationSelectorTerm, ConnectionTracking, CpuOptions,
    EC2NodeClassStatus, Kubelet, MetadataOptions, NetworkInterface, PlacementGroupSelector, SecurityGroupSelectorTerm,
    SubnetSelectorTerm, devices, selectors,
};
use crate::schema::{cel_list, rule};
use crate::{NodeClass, read_meta};

/// How instances are launched: their network, image, identity, disks and kubelet settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "karpenter.k8s.aws", version = "v1", kind = "EC2NodeClass", plural = "ec2nodeclasses")]
#[kube(category = "karpenter", shortname = "ec2nc", shortname = "ec2ncs", status = "EC2NodeClassStatus")]
#[kube(derive = "PartialEq", derive = "Default", doc = "The AWS side of the nodes that pools launch.")]
#[kube(printcolumn(name = "Ready", type_ = "string", json_path = r#".status.conditions[?(@.type=="Ready")].status"#))]
#[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
#[kube(printcolumn(name = "Role", type_ = "string", json_path = ".spec.role", priority = 1))]
#[serde(rename_all = "camelCase")]
#[schemars(transform = spec_rules)]
pub struct EC2NodeClassSpec {
    /// The subnets to launch in: all that match any term.
    #[serde(default)]
    #[schemars(!default, length(min = 1, max = 30), transform = selectors::subnet_rules)]
    pub subnet_selector_terms: Vec<SubnetSelectorTerm>,
    /// The security groups that every instance joins: all that match any term.
    #[serde(default)]
    #[schemars(!default, length(min = 1, max = 30), transform = selectors::security_group_rules)]
    pub security_group_selector_terms: Vec<SecurityGroupSelectorTerm>,
    /// The images to choose from. An instance gets the newest one that suits its type.
    #[serde(default)]
    #[schemars(!default, length(min = 1, max = 30), transform = selectors::ami_rules)]
    pub ami_selector_terms: Vec<AmiSelectorTerm>,
    /// Decides the form of the user data and the default disks. An alias implies it.
    pub ami_family: Option<AmiFamily>,
    /// The capacity reservations that instances may use.
    #[schemars(length(min = 1, max = 30), transform = selectors::reservation_rules)]
    pub capacity_reservation_selector_terms: Option<Vec<CapacityReservationSelectorTerm>>,
    /// How many address prefixes the primary network interface starts with.
    #[schemars(range(min = 0))]
    pub ip_prefix_count: Option<i32>,
    pub placement_group_selector: Option<PlacementGroupSelector>,
    /// Whether instances get a public address. When unset, the subnet decides.
    #[serde(rename = "associatePublicIPAddress")]
    pub associate_public_ip_address: Option<bool>,
    /// Merged with the generated bootstrap data. The Custom family uses it as it is.
    pub user_data: Option<String>,
    /// The IAM role of the nodes, for which the controller keeps an instance profile.
    #[schemars(length(min = 1))]
    pub role: Option<String>,
    /// An instance profile that you manage, in place of a role.
    #[schemars(length(min = 1))]
    pub instance_profile: Option<String>,
    /// Put on instances and on the AWS resources made for them.
    #[schemars(transform = tag_rules)]
    pub tags: Option<BTreeMap<String, String>>,
    pub kubelet: Option<Kubelet>,
    /// The instance's disks, in place of the family's defaults.
    #[schemars(length(max = 50), transform = devices::mapping_rules)]
    pub block_device_mappings: Option<Vec<BlockDeviceMapping>>,
    /// RAID0 joins the instance's local disks into the node's ephemeral storage.
    #[schemars(extend("enum" = ["RAID0"]))]
    pub instance_store_policy: Option<String>,
    /// The interfaces that an instance starts with.
    #[schemars(length(max = 150), transform = devices::interface_rules)]
    pub network_interfaces: Option<Vec<NetworkInterface>>,
    /// Whether CloudWatch samples the instance every minute.
    pub detailed_monitoring: Option<bool>,
    #[serde(default)]
    pub metadata_options: MetadataOptions,
    pub connection_tracking: Option<ConnectionTracking>,
    /// Handed to CreateFleet unchanged.
    pub context: Option<String>,
    pub cpu_options: Option<CpuOptions>,
}

fn spec_rules(schema: &mut Schema) {
    rule("has(self.role) != has(self.instanceProfile)", "set exactly one of role and instanceProfile")(schema);
    rule(
        "has(self.amiFamily) || self.amiSelectorTerms.exists(term, has(term.alias))",
        "amiFamily is required unless amiSelectorTerms has an alias",
    )(schema);
    rule(
        "!has(self.amiFamily) || self.amiFamily == 'Custom' || self.amiSelectorTerms.all(term, \
         !has(term.alias) || term.alias.startsWith(self.amiFamily.lowerAscii() + '@'))",
        "amiFamily must be Custom or the family of the alias in amiSelectorTerms",
    )(schema);
}

fn tag_rules(schema: &mut Schema) {
    let reserved = ["eks:eks-cluster-name", keys::NODE_POOL, keys::NODE_CLAIM, keys::NODE_CLASS];
    rule("!('' in self)", "a tag's key cannot be empty")(schema);
    rule(
        format!("{}.all(key, !(key in self))", cel_list(&reserved)),
        format!("the controller sets these tags itself: {}", reserved.join(", ")),
    )(schema);
    rule(
        "!self.exists(key, key.startsWith('kubernetes.io/cluster'))",
        "the controller sets the kubernetes.io/cluster tag itself",
    )(schema);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AmiFamily {
    AL2,
    AL2023,
    Bottlerocket,
    Custom,
    Windows2019,
    Windows2022,
    Windows2025,
}

impl AmiFamily {
    const ALIASED: [Self; 6] =
        [Self::AL2, Self::AL2023, Self::Bottlerocket, Self::Windows2019, Self::Windows2022, Self::Windows2025];

    /// As `spec.amiFamily` spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::AL2 => "AL2",
            Self::AL2023 => "AL2023",
            Self::Bottlerocket => "Bottlerocket",
            Self::Custom => "Custom",
            Self::Windows2019 => "Windows2019",
            Self::Windows2022 => "Windows2022",
            Self::Windows2025 => "Windows2025",
        }
    }
}

impl EC2NodeClassSpec {
    /// The family and version that the alias names, if there is an alias and its family is known.
    pub fn alias(&self) -> Option<(AmiFamily, &str)> {
        let (name, version) = self.ami_selector_terms.iter().find_map(|term| term.alias.as_ref())?.split_once('@')?;
        let family = AmiFamily::ALIASED.into_iter().find(|family| family.name().eq_ignore_ascii_case(name))?;
        Some((family, version))
    }

    /// The family in effect: the stated one, else the alias's.
    pub fn family(&self) -> AmiFamily {
        self.ami_family.or(self.alias().map(|(family, _)| family)).unwrap_or(AmiFamily::Custom)
    }
}

impl NodeClass for EC2NodeClass {
    const GROUP: &'static str = "karpenter.k8s.aws";
    const VERSION: &'static str = "v1";
    const KIND: &'static str = "EC2NodeClass";
    const PLURAL: &'static str = "ec2nodeclasses";

    fn identity(&self) -> Meta {
        read_meta(&self.metadata)
    }

    fn conditions(&self) -> Conditions {
        self.status.as_ref().map(|status| status.conditions.clone()).unwrap_or_default()
    }
}
