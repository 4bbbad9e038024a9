//! An EC2NodeClass's spec, checked once and put in the forms that lookups and launches need.

use serde_json::{Map, Value, json};
use tenon_api::ec2::{self, AmiFamily, AmiSelectorTerm, EC2NodeClassSpec};
use tenon_model::{CapacityType, Claim, Quantity};

use crate::disks::block_devices;
use crate::family::is_windows;
use crate::images::{ImageSearch, ImageSelector};
use crate::selectors::{self, Term, tag_filters};
use crate::sizing::Sizing;
use crate::tags;
use crate::user_data::{ClusterFacts, UserText, user_data};
use crate::wire::{BlockDevice, Filter, MetadataOptions, Tags};

/// Why a class cannot be launched from, as its `ValidationSucceeded` condition puts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub reason: &'static str,
    pub message: String,
}

fn unsupported(what: &str) -> Invalid {
    Invalid { reason: "UnsupportedField", message: format!("{what} is not supported by this release of Tenon") }
}

pub(crate) fn invalid(field: &str, problem: impl std::fmt::Display) -> Invalid {
    Invalid { reason: "InvalidField", message: format!("spec.{field} {problem}") }
}

/// Where the nodes' IAM identity comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Identity {
    /// A bare name, for which Tenon keeps an instance profile.
    Role(String),
    Profile(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    /// The filters of each DescribeSubnets.
    pub subnets: Vec<Vec<Filter>>,
    pub security_groups: Vec<Vec<Filter>>,
    pub images: ImageSelector,
    pub identity: Identity,
    pub tags: Tags,
    pub sizing: Sizing,
    pub launch: crate::LaunchOptions,
    /// A sentence for each part of the spec that nodes boot with, but that does not do what it seems to.
    pub notes: Vec<String>,
    /// In the form of a KubeletConfiguration.
    pub(crate) kubelet: Map<String, Value>,
    pub(crate) user_text: UserText,
    pub(crate) block_devices: Vec<BlockDevice>,
    pub(crate) metadata: MetadataOptions,
    pub(crate) detailed_monitoring: bool,
    pub(crate) associate_public_ip: Option<bool>,
    pub(crate) context: Option<String>,
}

impl Settings {
    /// `unknown_field` is what [`tenon_api::read_class`] reports.
    pub fn read(spec: &EC2NodeClassSpec, unknown_field: Option<&str>) -> Result<Self, Invalid> {
        refuse_unsupported(spec, unknown_field)?;
        let tags = spec.tags.clone().unwrap_or_default();
        tags::check(&tags)?;
        let mut notes = notes_on_family(spec);
        let user_text = UserText::read(spec.family(), spec.user_data.as_deref().unwrap_or_default(), &mut notes)?;
        let term = |id: &Option<String>, name: &Option<String>, tags: &Option<Tags>| Term {
            id: given(id),
            name: given(name),
            tags: tags.clone().unwrap_or_default(),
        };
        let subnets = spec.subnet_selector_terms.iter().map(|one| term(&one.id, &None, &one.tags));
        let groups = spec.security_group_selector_terms.iter().map(|one| term(&one.id, &one.name, &one.tags));
        let (subnets, security_groups) = (selectors::calls("subnet", subnets), selectors::calls("group", groups));
        for (field, calls) in [("subnetSelectorTerms", &subnets), ("securityGroupSelectorTerms", &security_groups)] {
            if calls.iter().any(Vec::is_empty) {
                notes.push(format!("spec.{field} has an empty term, which selects all that the account has"));
            }
        }
        let options = &spec.metadata_options;
        Ok(Self {
            subnets,
            security_groups,
            images: image_selector(spec)?,
            identity: identity(spec)?,
            tags,
            sizing: Sizing::read(spec)?,
            launch: crate::LaunchOptions::read(spec)?,
            notes,
            kubelet: spec.kubelet.as_ref().map(kubelet_configuration).unwrap_or_default(),
            user_text,
            block_devices: block_devices(spec)?,
            metadata: MetadataOptions {
                endpoint_enabled: options.http_endpoint == "enabled",
                ipv6_enabled: options.http_protocol_ipv6 == "enabled",
                hop_limit: narrow("metadataOptions.httpPutResponseHopLimit", options.http_put_response_hop_limit)?,
                tokens_required: options.http_tokens != "optional",
            },
            detailed_monitoring: spec.detailed_monitoring.unwrap_or_default(),
            associate_public_ip: spec.associate_public_ip_address,
            context: given(&spec.context),
        })
    }

    /// Whether its nodes cannot join by these facts alone. Only nodeadm must be told the range of Services.
    pub fn lacks_service_cidr(&self, cluster: &ClusterFacts) -> bool {
        matches!(self.user_text, UserText::Al2023(_)) && cluster.service_cidr.is_empty()
    }

    /// The checks that depend on the cluster. A pool's labels and taints may still make the user data too large.
    pub fn check_for(&self, cluster: &ClusterFacts) -> Result<(), Invalid> {
        user_data(self, cluster, &Claim::default(), CapacityType::OnDemand, 110, "").map(drop)
    }
}

/// Templated manifests leave empty strings where they mean nothing.
pub(crate) fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

pub(crate) fn narrow(field: &str, number: i64) -> Result<i32, Invalid> {
    number.try_into().map_err(|_| invalid(field, format_args!("is out of range: {number}")))
}

fn refuse_unsupported(spec: &EC2NodeClassSpec, unknown_field: Option<&str>) -> Result<(), Invalid> {
    if let Some(field) = unknown_field {
        return Err(unsupported(field));
    }
    if let Some(alias) = spec.ami_selector_terms.iter().find_map(|term| term.alias.as_ref())
        && spec.alias().is_none()
    {
        return Err(unsupported(&format!("spec.amiSelectorTerms alias {alias}")));
    }
    match &spec.instance_store_policy {
        Some(policy) if policy != "RAID0" => Err(unsupported(&format!("spec.instanceStorePolicy {policy}"))),
        _ => Ok(()),
    }
}

/// Karpenter accepts these fields for families that have no use for them.
fn notes_on_family(spec: &EC2NodeClassSpec) -> Vec<String> {
    let family = spec.family();
    let pods_per_core = spec.kubelet.as_ref().and_then(|kubelet| kubelet.pods_per_core).unwrap_or_default();
    let fields = [
        ("kubelet.podsPerCore", family == AmiFamily::Bottlerocket && pods_per_core > 0),
        ("instanceStorePolicy", is_windows(family) && spec.instance_store_policy.is_some()),
    ];
    let unused = fields.into_iter().filter(|(_, is_unused)| *is_unused);
    unused.map(|(field, _)| format!("spec.{field} has no effect on {}", family.name())).collect()
}

fn identity(spec: &EC2NodeClassSpec) -> Result<Identity, Invalid> {
    match (given(&spec.role), given(&spec.instance_profile)) {
        // IAM takes the name alone, even of a role that has a path.
        (Some(role), None) => Ok(Identity::Role(role.rsplit('/').next().unwrap_or_default().to_owned())),
        (None, Some(profile)) => Ok(Identity::Profile(profile)),
        _ => Err(invalid("role", "or spec.instanceProfile must be set, and not both")),
    }
}

fn image_selector(spec: &EC2NodeClassSpec) -> Result<ImageSelector, Invalid> {
    let (family, release) = spec.alias().map(|(family, release)| (family, release.to_owned())).unzip();
    let mut selector = ImageSelector { family, release, ..ImageSelector::default() };
    let mut ids = Vec::new();
    for AmiSelectorTerm { alias, tags, id, name, owner, ssm_parameter } in &spec.ami_selector_terms {
        if let Some(id) = given(id) {
            ids.push(id);
        } else if let Some(parameter) = given(ssm_parameter) {
            selector.parameters.push(parameter);
        } else if alias.is_none() {
            let owners = match (given(owner), given(name)) {
                (Some(owner), _) => vec![owner],
                // Anyone can publish an image under any name.
                (None, Some(_)) => vec!["self".into(), "amazon".into()],
                (None, None) => Vec::new(),
            };
            let by_name = given(name).map(|name| Filter::new("name", [name]));
            let filters: Vec<_> = by_name.into_iter().chain(tags.iter().flat_map(tag_filters)).collect();
            // It would boot the newest image that anyone has published.
            if filters.is_empty() && owners.is_empty() {
                return Err(invalid("amiSelectorTerms", "has a term with nothing to select by"));
            }
            selector.searches.push(ImageSearch { owners, filters });
        }
    }
    if !ids.is_empty() {
        selector.searches.push(ImageSearch { owners: Vec::new(), filters: vec![Filter::new("image-id", ids)] });
    }
    Ok(selector)
}

pub(crate) fn quantity(field: &str, text: &str) -> Result<Quantity, Invalid> {
    let amount = text.parse::<Quantity>().ok().filter(|amount| amount.millis() >= 0);
    amount.ok_or_else(|| invalid(field, format_args!("is {text:?}, which is not a quantity such as 500m or 20Gi")))
}

/// The fields are named as the kubelet names them.
fn kubelet_configuration(kubelet: &ec2::Kubelet) -> Map<String, Value> {
    let mut configuration = serde_json::to_value(kubelet).unwrap_or_default();
    // The order of a map reaches the template's name, which must not vary with serde_json's features.
    configuration.sort_all_objects();
    let Value::Object(mut fields) = configuration else { return Map::new() };
    fields.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    fields
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{claim, of_family, read, resolved, settings};

    #[test]
    fn a_field_that_is_not_honoured_is_refused_by_name() {
        for (field, spec) in [
            ("alias ubuntu@latest", json!({"amiSelectorTerms": [{"alias": "ubuntu@latest"}]})),
            ("instanceStorePolicy RAID10", json!({"instanceStorePolicy": "RAID10"})),
            ("spec.kubelet.newKnob", json!({"kubelet": {"newKnob": 1}})),
        ] {
            let Invalid { reason, message } = read(spec).unwrap_err();
            assert!(reason == "UnsupportedField" && message.contains(field), "{field}: {message}");
        }
    }

    #[test]
    fn a_field_that_its_family_has_no_use_for_is_noted() {
        let notes = |family| {
            settings(of_family(family, json!({"kubelet": {"podsPerCore": 2}, "instanceStorePolicy": "RAID0"}))).notes
        };
        assert_eq!(notes("Bottlerocket"), ["spec.kubelet.podsPerCore has no effect on Bottlerocket"]);
        assert_eq!(notes("Windows2025"), ["spec.instanceStorePolicy has no effect on Windows2025"]);
        assert!(["AL2", "AL2023", "Custom"].into_iter().all(|family| notes(family).is_empty()));
    }

    #[test]
    fn a_value_that_cannot_work_is_refused_by_name() {
        for (field, spec) in [
            (
                "kubelet.evictionHard.memory.available",
                json!({"kubelet": {"evictionHard": {"memory.available": "NaN%"}}}),
            ),
            ("kubelet.kubeReserved.cpu", json!({"kubelet": {"kubeReserved": {"cpu": "-1"}}})),
            ("blockDeviceMappings.ebs.iops", json!({"blockDeviceMappings": [{"ebs": {"iops": 1i64 << 40}}]})),
            ("amiSelectorTerms", json!({"amiFamily": "AL2023", "amiSelectorTerms": [{"tags": {}}]})),
            ("role", json!({"instanceProfile": "both"})),
        ] {
            let Invalid { reason, message } = read(spec).unwrap_err();
            assert!(reason == "InvalidField" && message.starts_with(&format!("spec.{field} ")), "{field}: {message}");
        }
    }

    #[test]
    fn empty_tags_narrow_nothing_and_a_rate_of_zero_is_none() {
        let read = settings(json!({
            "subnetSelectorTerms": [{"tags": {}}],
            "securityGroupSelectorTerms": [{"tags": {}}],
            "amiFamily": "AL2023",
            "amiSelectorTerms": [{"tags": {}, "owner": "self"}],
            "capacityReservationSelectorTerms": [{"tags": {}, "ownerID": "123456789012"}],
            "blockDeviceMappings": [{"ebs": {"volumeSize": "20Gi", "iops": 0, "throughput": 0}}],
        }));
        assert_eq!([read.subnets, read.security_groups], [[Vec::<Filter>::new()], [Vec::new()]]);
        assert_eq!(read.notes[0], "spec.subnetSelectorTerms has an empty term, which selects all that the account has");
        assert_eq!(read.images.searches, [ImageSearch { owners: vec!["self".into()], filters: Vec::new() }]);
        assert!(read.launch.reservations.is_empty());
        assert_eq!((read.block_devices[0].iops, read.block_devices[0].throughput), (None, None));
    }

    #[test]
    fn a_template_has_safe_defaults_and_takes_the_users_values() {
        let template = |spec| {
            let class = resolved(spec);
            let boot = class.boot(&claim(), class.catalog.type_named("m5.large").unwrap()).unwrap();
            class.template(&claim(), &crate::template::Order::ON_DEMAND, boot).unwrap().contents
        };
        let plain = template(json!({}));
        assert_eq!((plain.block_devices[0].encrypted, plain.block_devices[0].size_gib), (Some(true), Some(20)));
        let locked =
            MetadataOptions { endpoint_enabled: true, ipv6_enabled: false, hop_limit: 1, tokens_required: true };
        assert_eq!((plain.metadata, plain.detailed_monitoring, plain.associate_public_ip), (locked, false, None));

        let tuned = template(json!({
            "blockDeviceMappings": [{"deviceName": "/dev/xvdb", "ebs": {"volumeSize": "100G", "iops": 4000}}],
            "metadataOptions": {"httpPutResponseHopLimit": 2, "httpTokens": "optional"},
            "detailedMonitoring": true,
            "associatePublicIPAddress": false,
        }));
        let device_name = Some("/dev/xvdb".into());
        let disk = BlockDevice { device_name, size_gib: Some(94), iops: Some(4000), ..BlockDevice::default() };
        assert_eq!(tuned.block_devices, [disk]);
        assert_eq!((tuned.metadata.hop_limit, tuned.metadata.tokens_required), (2, false));
        assert_eq!((tuned.detailed_monitoring, tuned.associate_public_ip), (true, Some(false)));
    }

    #[test]
    fn a_role_loses_its_path() {
        assert_eq!(settings(json!({"role": "team/nodes"})).identity, Identity::Role("nodes".into()));
    }
}
