//! What tells an instance to join the cluster, in the form that its AMI family reads.

mod al2;
mod bottlerocket;
mod flags;
mod mime;
mod nodeadm;
#[cfg(test)]
mod tests;
mod windows;

use std::net::IpAddr;

use serde_json::{Map, Value, json};
use tenon_api::ec2::AmiFamily;
use tenon_model::{CapacityType, Catalog, Claim, Labels, Taint, keys};

use crate::labels::is_label_value;
use crate::settings::{Invalid, Settings, invalid};

/// EC2's limit, before base64.
const MOST_BYTES: usize = 16 * 1024;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// What a node must know of its cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterFacts {
    pub name: String,
    pub endpoint: String,
    /// In base64.
    pub ca_bundle: String,
    /// IPv4 or IPv6. Empty if EKS was not asked.
    pub service_cidr: String,
    /// Such as `1.34`.
    pub version: String,
    /// That of the kube-dns Service. Without it, a node derives one from the service range.
    pub dns_address: Option<IpAddr>,
}

impl ClusterFacts {
    pub fn is_ipv6(&self) -> bool {
        self.service_cidr.contains(':') || self.dns_address.is_some_and(|address| address.is_ipv6())
    }
}

/// A class's `userData`, ready to be merged with Tenon's.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum UserText {
    Al2023(nodeadm::Parts),
    Al2(Vec<mime::Part>),
    Bottlerocket(toml::Table),
    Windows(windows::Script),
    Custom(String),
}

impl UserText {
    /// `notes` gains a sentence for each thing that a node ignores, or may not know.
    pub fn read(family: AmiFamily, written: &str, notes: &mut Vec<String>) -> Result<Self, Invalid> {
        // `#!/bin/bash\r` names no interpreter.
        let text = written.trim_start_matches(BYTE_ORDER_MARK).replace('\r', "");
        let mut remarks = Vec::new();
        let read = match family {
            // Its comments are dropped, so it may shrink by any amount.
            AmiFamily::Bottlerocket => bottlerocket::read(&text, &mut remarks).map(Self::Bottlerocket),
            _ if text.trim().len() > 2 * MOST_BYTES => return Err(too_large(text.len())),
            AmiFamily::AL2023 => nodeadm::read(&text, &mut remarks).map(Self::Al2023),
            AmiFamily::AL2 => al2::read(&text, &mut remarks).map(Self::Al2),
            AmiFamily::Windows2019 | AmiFamily::Windows2022 | AmiFamily::Windows2025 => {
                windows::read(&text).map(Self::Windows)
            }
            AmiFamily::Custom => {
                if text.starts_with("#!") && text != written {
                    remarks.push("is a script with CRLF or a byte-order mark, which amiFamily Custom leaves in".into());
                }
                Ok(Self::Custom(written.to_owned()))
            }
        };
        remarks.dedup();
        notes.extend(remarks.iter().map(|remark| format!("spec.userData {remark}")));
        read.map_err(|problem| invalid("userData", problem))
    }
}

/// What every family tells its node.
struct Joining<'a> {
    cluster: &'a ClusterFacts,
    /// In the form of a KubeletConfiguration.
    kubelet: Map<String, Value>,
    labels: Labels,
    taints: Vec<Taint>,
    raid0: bool,
}

impl Joining<'_> {
    /// For the families that take one address.
    fn dns_address(&self) -> Option<&str> {
        self.kubelet.get("clusterDNS")?.get(0)?.as_str()
    }
}

fn too_large(bytes: usize) -> Invalid {
    let message = format!("spec.userData makes {bytes} bytes of user data, and EC2 allows {MOST_BYTES}");
    Invalid { reason: "UserDataSizeLimitExceeded", message }
}

/// Labels that vary by type or zone would need a launch template each, and a kubelet may not give itself most of
/// Kubernetes' own. The Node gets all that are left out here when it registers.
fn is_set_at_boot(key: &str, value: &str) -> bool {
    let domain = format!(".{}", key.split_once('/').map_or("", |(domain, _)| domain));
    let reserved = domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io");
    let is_valid = flags::is_plain(key) && is_label_value(value);
    is_valid && !reserved && !Catalog::decides(key) && key != keys::NODE_CLAIM
}

fn boot_labels(claim: &Claim, capacity_type: CapacityType) -> Labels {
    let labels = claim.labels.iter().filter(|(key, value)| is_set_at_boot(key, value));
    let labels: Labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
    labels.with(keys::CAPACITY_TYPE, capacity_type.as_str()).with(keys::DO_NOT_SYNC_TAINTS, "true")
}

/// The API server refuses a Node that has two taints in one slot.
fn one_in_each_slot<'a>(wanted: impl Iterator<Item = &'a Taint>) -> Vec<Taint> {
    let mut taints: Vec<Taint> = Vec::new();
    for taint in wanted {
        if !taints.iter().any(|known| known.same_slot(taint)) {
            taints.push(Taint { time_added: None, ..taint.clone() });
        }
    }
    taints
}

pub(crate) fn user_data(
    settings: &Settings,
    cluster: &ClusterFacts,
    claim: &Claim,
    capacity_type: CapacityType,
    max_pods: i64,
    image_name: &str,
) -> Result<String, Invalid> {
    let mut kubelet = settings.kubelet.clone();
    kubelet.insert("maxPods".into(), max_pods.into());
    if let Some(address) = cluster.dns_address {
        kubelet.entry("clusterDNS").or_insert_with(|| json!([address]));
    }
    let joining = Joining {
        cluster,
        kubelet,
        labels: boot_labels(claim, capacity_type),
        taints: one_in_each_slot(claim.taints.iter().chain(&claim.startup_taints).chain([&Taint::unregistered()])),
        raid0: settings.sizing.raid0,
    };
    let written = match &settings.user_text {
        UserText::Al2023(parts) => nodeadm::write(parts, &joining),
        UserText::Al2(parts) => al2::write(parts, &joining),
        UserText::Bottlerocket(table) => {
            bottlerocket::write(table, &joining, settings.images.release.as_deref(), image_name)
        }
        UserText::Windows(script) => windows::write(script, &joining),
        UserText::Custom(text) => Ok(text.clone()),
    };
    let text = written.map_err(|problem| Invalid {
        reason: "InvalidField",
        message: format!("cannot write {} user data: {problem}", settings.sizing.family.name()),
    })?;
    if text.len() > MOST_BYTES { Err(too_large(text.len())) } else { Ok(text) }
}
