use serde::Deserialize;
use serde::de::IgnoredAny;
use tenon_model::{
    StorageClass, Symbol, ValueSet, Volume, VolumeAttachment, VolumeClaim, VolumeLimits, VolumeSlot, keys,
};

use super::json::{List, OrZero, Text};
use super::selector::{Expression, NodeSelector, any_of};

/// The EBS CSI driver serves the volumes of this plugin, which Kubernetes used to have built in.
const IN_TREE_EBS: &str = "kubernetes.io/aws-ebs";

fn slot_resource(driver: &str) -> Symbol {
    if driver == IN_TREE_EBS { keys::EBS_SLOTS.into() } else { format!("{}{driver}", keys::VOLUME_SLOTS_PREFIX).into() }
}

#[derive(Deserialize)]
struct VolumeObject {
    metadata: OrZero<VolumeMetadata>,
    spec: OrZero<VolumeSpec>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumeMetadata {
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumeSpec {
    csi: Option<CsiSource>,
    aws_elastic_block_store: Option<EbsSource>,
    local: Option<IgnoredAny>,
    host_path: Option<IgnoredAny>,
    node_affinity: OrZero<VolumeAffinity>,
    claim_ref: Option<ClaimReference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CsiSource {
    driver: Text,
    volume_handle: Text,
}

#[derive(Deserialize)]
struct EbsSource {
    /// The id, alone or as `aws://<zone>/<id>`.
    #[serde(rename = "volumeID")]
    volume_id: Text,
}

impl VolumeSpec {
    fn slot(&self) -> Option<VolumeSlot> {
        let (driver, handle) = match &self.csi {
            Some(csi) => (csi.driver.as_str(), csi.volume_handle.as_str()),
            None => (IN_TREE_EBS, self.aws_elastic_block_store.as_ref()?.volume_id.rsplit('/').next()?),
        };
        Some(VolumeSlot { resource: slot_resource(driver), handle: handle.into() })
    }
}

#[derive(Deserialize)]
struct ClaimReference {
    namespace: Text,
    name: Text,
}

#[derive(Default, Deserialize)]
struct VolumeAffinity {
    required: Option<NodeSelector>,
}

pub fn volume(json: &str) -> serde_json::Result<Volume> {
    let VolumeObject { metadata, spec } = serde_json::from_str(json)?;
    // A node's own disk goes with the node, and its pod then needs another node like it.
    let is_on_node = spec.local.is_some() || spec.host_path.is_some();
    let applies = |(key, _): &(&str, ValueSet)| !(is_on_node && *key == keys::HOSTNAME);
    let terms =
        |selector: &NodeSelector| any_of(selector.terms().map(|term| term.on_labels().filter(applies).collect()));
    Ok(Volume {
        node_terms: spec.node_affinity.required.as_ref().map(terms).unwrap_or_default(),
        claim: spec.claim_ref.as_ref().map(|claim| format!("{}/{}", *claim.namespace, *claim.name).into()),
        slot: spec.slot(),
        is_deleting: metadata.deletion_timestamp.is_some(),
    })
}

#[derive(Deserialize)]
struct CsiNodeObject {
    spec: OrZero<CsiNodeSpec>,
}

#[derive(Default, Deserialize)]
struct CsiNodeSpec {
    drivers: List<CsiNodeDriver>,
}

#[derive(Deserialize)]
struct CsiNodeDriver {
    name: Text,
    allocatable: OrZero<DriverAllocatable>,
}

#[derive(Default, Deserialize)]
struct DriverAllocatable {
    count: Option<i32>,
}

pub fn csi_node(json: &str) -> serde_json::Result<VolumeLimits> {
    let CsiNodeObject { spec } = serde_json::from_str(json)?;
    let limit = |driver: &CsiNodeDriver| Some((slot_resource(&driver.name), driver.allocatable.count?.max(0).into()));
    Ok(VolumeLimits(spec.drivers.iter().filter_map(limit).collect()))
}

#[derive(Deserialize)]
struct AttachmentObject {
    spec: OrZero<AttachmentSpec>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: Text,
    source: OrZero<AttachmentSource>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Text,
}

pub fn volume_attachment(json: &str) -> serde_json::Result<VolumeAttachment> {
    let AttachmentObject { spec } = serde_json::from_str(json)?;
    Ok(VolumeAttachment { node: spec.node_name.symbol(), volume: spec.source.persistent_volume_name.unless_empty() })
}

#[derive(Deserialize)]
struct ClaimObject {
    metadata: OrZero<ClaimMetadata>,
    spec: OrZero<ClaimSpec>,
    status: OrZero<ClaimStatus>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimMetadata {
    deletion_timestamp: Option<IgnoredAny>,
    annotations: OrZero<ClaimAnnotations>,
}

#[derive(Default, Deserialize)]
struct ClaimAnnotations {
    #[serde(rename = "volume.kubernetes.io/selected-node")]
    selected_node: Text,
    #[serde(rename = "pv.kubernetes.io/bind-completed")]
    bind_completed: Option<IgnoredAny>,
    /// Older than `spec.storageClassName`, and still preferred to it.
    #[serde(rename = "volume.beta.kubernetes.io/storage-class")]
    storage_class: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSpec {
    volume_name: Text,
    storage_class_name: Text,
}

#[derive(Default, Deserialize)]
struct ClaimStatus {
    phase: Text,
}

pub fn volume_claim(json: &str) -> serde_json::Result<VolumeClaim> {
    let ClaimObject { metadata, spec, status } = serde_json::from_str(json)?;
    // kube-scheduler waits for a claim that names its volume to be bound, whatever nodes there are.
    let awaits_binding = metadata.annotations.bind_completed.is_none() && !spec.volume_name.is_empty();
    Ok(VolumeClaim {
        volume: spec.volume_name.unless_empty(),
        storage_class: metadata.annotations.storage_class.as_ref().unwrap_or(&spec.storage_class_name).unless_empty(),
        selected_node: metadata.annotations.selected_node.unless_empty(),
        unusable: metadata.deletion_timestamp.is_some() || status.phase.is("Lost") || awaits_binding,
    })
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClassObject {
    provisioner: Text,
    volume_binding_mode: Text,
    allowed_topologies: List<TopologyTerm>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TopologyTerm {
    match_label_expressions: List<Expression>,
}

pub fn storage_class(json: &str) -> serde_json::Result<StorageClass> {
    let ClassObject { provisioner, volume_binding_mode, allowed_topologies } = serde_json::from_str(json)?;
    let terms = allowed_topologies.iter().map(|term| &term.match_label_expressions).filter(|term| !term.is_empty());
    let terms = terms.map(|term| {
        term.iter().map(|found| (keys::stable_name(&found.key), ValueSet::one_of(found.values.iter()))).collect()
    });
    Ok(StorageClass {
        waits_for_first_consumer: volume_binding_mode.is("WaitForFirstConsumer"),
        node_terms: if allowed_topologies.is_empty() { Vec::new() } else { any_of(terms) },
        slot_resource: (!provisioner.is_empty()).then(|| slot_resource(&provisioner)),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn an_in_tree_ebs_volume_takes_the_same_slot_as_its_csi_twin() {
        let slot = |spec: Value| volume(&json!({"spec": spec}).to_string()).unwrap().slot;
        let ebs = Some(VolumeSlot { resource: keys::EBS_SLOTS.into(), handle: "vol-1".into() });
        assert_eq!(slot(json!({"csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-1"}})), ebs);
        assert_eq!(slot(json!({"awsElasticBlockStore": {"volumeID": "aws://us-east-1a/vol-1"}})), ebs);
        assert_eq!(slot(json!({"nfs": {}})), None);
        for provisioner in ["ebs.csi.aws.com", "kubernetes.io/aws-ebs"] {
            let class = storage_class(&json!({"provisioner": provisioner}).to_string()).unwrap();
            assert_eq!(class.slot_resource.as_deref(), Some(keys::EBS_SLOTS));
        }
    }

    #[test]
    fn a_driver_with_no_count_has_no_limit_and_a_count_of_zero_is_one() {
        let drivers = json!([
            {"name": "ebs.csi.aws.com", "allocatable": {"count": 25}},
            {"name": "efs.csi.aws.com"},
            {"name": "empty", "allocatable": {}},
            {"name": "full", "allocatable": {"count": 0}},
        ]);
        let limits = csi_node(&json!({"spec": {"drivers": drivers}}).to_string()).unwrap();
        assert_eq!(limits.0, [(keys::EBS_SLOTS.into(), 25), ("attachable-volumes-full".into(), 0)].into());
        assert_eq!(csi_node(r#"{"spec": {"drivers": null}}"#).unwrap(), VolumeLimits::default());
    }
}
