//! An EC2NodeClass's spec, checked once and put in the forms that lookups and launches need.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tenon_api::ec2::{self, AmiFamily, AmiSelectorTerm, BlockDeviceMapping, EC2NodeClassSpec};
use tenon_model::{CapacityType, Claim, Quantity, Resources, keys};

use crate::images::{ImageSearch, ImageSelector};
use crate::mime::{self, Part};
use crate::selectors::{self, Term, tag_filters};
use crate::sizing::{GIB, Sizing, Threshold};
use crate::tags;
use crate::user_data::{self, ClusterFacts};
use crate::wire::{BlockDevice, Filter, MetadataOptions, Tags};

const ROOT_DEVICE: &str = "/dev/xvda";

/// Why a class cannot be launched from, as its `ValidationSucceeded` condition puts it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invalid {
    pub reason: &'static str,
    pub message: String,
}

fn unsupported(what: &str) -> Invalid {
    Invalid { reason: "UnsupportedField", message: format!("{what} is not supported by this release of Tenon") }
}

fn invalid(field: &str, problem: impl std::fmt::Display) -> Invalid {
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
    /// In the form of a KubeletConfiguration.
    pub(crate) kubelet: Map<String, Value>,
    pub(crate) user_parts: Vec<Part>,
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
        let user_text = spec.user_data.as_deref().unwrap_or_default();
        // Twice the limit, since CRLF shrinks. The exact check needs the cluster's certificate.
        if user_text.len() > 2 * user_data::MOST_BYTES {
            return Err(user_data::too_large(user_text.len()));
        }
        let term = |id: &Option<String>, name: &Option<String>, tags: &Option<Tags>| Term {
            id: given(id),
            name: given(name),
            tags: tags.clone().unwrap_or_default(),
        };
        let subnets = spec.subnet_selector_terms.iter().map(|one| term(&one.id, &None, &one.tags));
        let groups = spec.security_group_selector_terms.iter().map(|one| term(&one.id, &one.name, &one.tags));
        let disks = spec.block_device_mappings.as_deref().unwrap_or_default();
        let kubelet = spec.kubelet.clone().unwrap_or_default();
        let options = &spec.metadata_options;
        Ok(Self {
            subnets: selectors::calls("subnet", subnets).ok_or_else(|| empty_term("subnetSelectorTerms"))?,
            security_groups: selectors::calls("group", groups)
                .ok_or_else(|| empty_term("securityGroupSelectorTerms"))?,
            images: image_selector(spec)?,
            identity: identity(spec)?,
            tags,
            sizing: sizing(&kubelet, disks, spec.instance_store_policy.is_some())?,
            kubelet: kubelet_configuration(&kubelet),
            user_parts: mime::split(user_text).map_err(|problem| invalid("userData", problem))?,
            block_devices: block_devices(disks)?,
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

    /// The checks that depend on the cluster. A pool's labels and taints may still make the user data too large.
    pub fn check_for(&self, cluster: &ClusterFacts) -> Result<(), Invalid> {
        if cluster.is_ipv6() {
            return Err(unsupported("an IPv6 cluster (kubernetesNetworkConfig.ipFamily)"));
        }
        user_data::user_data(self, cluster, &Claim::default(), CapacityType::OnDemand, 110).map(drop)
    }
}

/// Templated manifests leave empty strings where they mean nothing.
fn given(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}

fn empty_term(field: &str) -> Invalid {
    invalid(field, "has a term with nothing to select by")
}

fn narrow(field: &str, number: i64) -> Result<i32, Invalid> {
    number.try_into().map_err(|_| invalid(field, format_args!("is out of range: {number}")))
}

fn refuse_unsupported(spec: &EC2NodeClassSpec, unknown_field: Option<&str>) -> Result<(), Invalid> {
    if let Some(field) = unknown_field {
        return Err(unsupported(field));
    }
    if let Some(alias) = spec.ami_selector_terms.iter().find_map(|term| term.alias.as_ref())
        && spec.alias().is_none_or(|(family, _)| family != AmiFamily::AL2023)
    {
        return Err(unsupported(&format!("spec.amiSelectorTerms alias {alias} (an amiFamily other than AL2023)")));
    }
    if spec.family() != AmiFamily::AL2023 {
        return Err(unsupported(&format!("spec.amiFamily {}", spec.family().name())));
    }
    let fields = [
        ("capacityReservationSelectorTerms", spec.capacity_reservation_selector_terms.iter().flatten().count() > 0),
        ("placementGroupSelector", spec.placement_group_selector.is_some()),
        ("networkInterfaces", spec.network_interfaces.iter().flatten().count() > 0),
        ("connectionTracking", spec.connection_tracking.is_some()),
        ("cpuOptions", spec.cpu_options.is_some()),
        ("ipPrefixCount", spec.ip_prefix_count.is_some()),
        ("instanceStorePolicy", spec.instance_store_policy.as_ref().is_some_and(|policy| policy != "RAID0")),
    ];
    fields.iter().find(|(_, is_set)| *is_set).map_or(Ok(()), |(name, _)| Err(unsupported(&format!("spec.{name}"))))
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
    let release = spec.alias().map(|(_, release)| release.to_owned());
    let mut selector = ImageSelector { release, ..ImageSelector::default() };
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
            if filters.is_empty() {
                return Err(empty_term("amiSelectorTerms"));
            }
            selector.searches.push(ImageSearch { owners, filters });
        }
    }
    if !ids.is_empty() {
        selector.searches.push(ImageSearch { owners: Vec::new(), filters: vec![Filter::new("image-id", ids)] });
    }
    Ok(selector)
}

fn quantity(field: &str, text: &str) -> Result<Quantity, Invalid> {
    let amount = text.parse::<Quantity>().ok().filter(|amount| amount.millis() >= 0);
    amount.ok_or_else(|| invalid(field, format_args!("is {text:?}, which is not a quantity such as 500m or 20Gi")))
}

fn volume_bytes(disk: &BlockDeviceMapping) -> Result<Option<i64>, Invalid> {
    let size = disk.ebs.as_ref().and_then(|ebs| ebs.volume_size.as_ref());
    size.map(|text| quantity("blockDeviceMappings.ebs.volumeSize", text).map(Quantity::units)).transpose()
}

fn block_devices(disks: &[BlockDeviceMapping]) -> Result<Vec<BlockDevice>, Invalid> {
    if disks.is_empty() {
        return Ok(vec![BlockDevice {
            device_name: Some(ROOT_DEVICE.into()),
            encrypted: Some(true),
            size_gib: Some(20),
            volume_type: Some("gp3".into()),
            ..BlockDevice::default()
        }]);
    }
    let number = |name: &str, value: Option<i64>| {
        value.map(|value| narrow(&format!("blockDeviceMappings.ebs.{name}"), value)).transpose()
    };
    let convert = |disk: &BlockDeviceMapping| {
        let ebs = disk.ebs.clone().unwrap_or_default();
        Ok(BlockDevice {
            device_name: disk.device_name.clone(),
            delete_on_termination: ebs.delete_on_termination,
            encrypted: ebs.encrypted,
            iops: number("iops", ebs.iops)?,
            kms_key_id: given(&ebs.kms_key_id),
            snapshot_id: given(&ebs.snapshot_id),
            throughput: number("throughput", ebs.throughput)?,
            initialization_rate: ebs.volume_initialization_rate,
            size_gib: number("volumeSize", volume_bytes(disk)?.map(|bytes| bytes.saturating_add(GIB - 1) / GIB))?,
            volume_type: ebs.volume_type,
        })
    };
    disks.iter().map(convert).collect()
}

/// The fields are named as the kubelet names them.
fn kubelet_configuration(kubelet: &ec2::Kubelet) -> Map<String, Value> {
    let Ok(Value::Object(fields)) = serde_json::to_value(kubelet) else { return Map::new() };
    fields
        .into_iter()
        .filter(|(_, value)| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()))
        .collect()
}

fn sizing(kubelet: &ec2::Kubelet, disks: &[BlockDeviceMapping], raid0: bool) -> Result<Sizing, Invalid> {
    let reserved = |field: &str, amounts: &Option<BTreeMap<String, String>>| {
        let counted = [keys::CPU, keys::MEMORY, keys::EPHEMERAL_STORAGE];
        let read = |(name, text): (&String, &String)| {
            Ok((name.clone(), Resources::amount_of(name, quantity(&format!("kubelet.{field}.{name}"), text)?)))
        };
        amounts
            .iter()
            .flatten()
            .filter(|(name, _)| counted.contains(&name.as_str()))
            .map(read)
            .collect::<Result<Vec<_>, _>>()
    };
    let threshold = |signal: &str| {
        let field = format!("kubelet.evictionHard.{signal}");
        let read = |text: &String| match text.strip_suffix('%').map(str::parse::<f64>) {
            None => quantity(&field, text).map(|amount| Threshold::Bytes(amount.units())),
            Some(Ok(percent @ 0.0..=100.0)) => Ok(Threshold::Percent(percent)),
            Some(_) => Err(invalid(&field, format_args!("is {text:?}, which is not a percentage"))),
        };
        kubelet.eviction_hard.as_ref().and_then(|signals| signals.get(signal)).map(read).transpose()
    };
    let root = disks.iter().find(|disk| disk.root_volume);
    let root = root.or_else(|| disks.iter().find(|disk| disk.device_name.as_deref() == Some(ROOT_DEVICE)));
    let system_reserved = reserved("systemReserved", &kubelet.system_reserved)?;
    let default = Sizing::default();
    Ok(Sizing {
        max_pods: kubelet.max_pods.map(i64::from),
        pods_per_core: kubelet.pods_per_core.map(i64::from),
        kube_reserved: reserved("kubeReserved", &kubelet.kube_reserved)?,
        system_reserved: system_reserved.iter().map(|(name, amount)| (name.as_str(), *amount)).collect(),
        memory_eviction: threshold("memory.available")?.unwrap_or(default.memory_eviction),
        storage_eviction: threshold("nodefs.available")?.unwrap_or(default.storage_eviction),
        root_volume_bytes: root.map(volume_bytes).transpose()?.flatten().unwrap_or(default.root_volume_bytes),
        boot_volumes: 1 + disks.iter().filter(|disk| disk.device_name.as_deref() != Some(ROOT_DEVICE)).count() as i64,
        raid0,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{claim, cluster, read, resolved, settings};

    #[test]
    fn a_field_that_is_not_honoured_is_refused_by_name() {
        let interface = json!({"networkCardIndex": 0, "deviceIndex": 0, "interfaceType": "interface"});
        for (field, spec) in [
            ("amiFamily Custom", json!({"amiFamily": "Custom"})),
            ("alias bottlerocket@latest", json!({"amiSelectorTerms": [{"alias": "bottlerocket@latest"}]})),
            ("amiFamily AL2 ", json!({"amiFamily": "AL2", "amiSelectorTerms": [{"id": "ami-1"}]})),
            ("capacityReservationSelectorTerms", json!({"capacityReservationSelectorTerms": [{"id": "cr-1"}]})),
            ("placementGroupSelector", json!({"placementGroupSelector": {"name": "a"}})),
            ("networkInterfaces", json!({"networkInterfaces": [interface]})),
            ("connectionTracking", json!({"connectionTracking": {"udpTimeout": 30}})),
            ("cpuOptions", json!({"cpuOptions": {"nestedVirtualization": "enabled"}})),
            ("ipPrefixCount", json!({"ipPrefixCount": 1})),
            ("spec.kubelet.newKnob", json!({"kubelet": {"newKnob": 1}})),
        ] {
            let Invalid { reason, message } = read(spec).unwrap_err();
            assert!(reason == "UnsupportedField" && message.contains(field), "{field}: {message}");
        }
        let ipv6 = ClusterFacts { service_cidr: "fd00::/108".into(), ..cluster() };
        assert!(settings(json!({})).check_for(&ipv6).unwrap_err().message.contains("IPv6"));
        assert_eq!(settings(json!({})).check_for(&cluster()), Ok(()));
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
            ("subnetSelectorTerms", json!({"subnetSelectorTerms": [{"tags": {}}]})),
            ("amiSelectorTerms", json!({"amiFamily": "AL2023", "amiSelectorTerms": [{"owner": "amazon"}]})),
            ("role", json!({"instanceProfile": "both"})),
        ] {
            let Invalid { reason, message } = read(spec).unwrap_err();
            assert!(reason == "InvalidField" && message.starts_with(&format!("spec.{field} ")), "{field}: {message}");
        }
    }

    #[test]
    fn a_template_has_safe_defaults_and_takes_the_users_values() {
        let template = |spec| {
            let class = resolved(spec);
            let boot = class.boot(class.catalog.type_named("m5.large").unwrap()).unwrap();
            class.template(&claim(), CapacityType::OnDemand, boot).unwrap().contents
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
