use serde::Deserialize;
use serde::de::IgnoredAny;
use tenon_model::{StorageClass, ValueSet, Volume, VolumeAttachment, VolumeClaim, keys};

use super::json::{List, OrZero, Text};
use super::selector::{Expression, NodeSelector, any_of};

#[derive(Deserialize)]
struct VolumeObject {
    spec: OrZero<VolumeSpec>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct VolumeSpec {
    local: Option<IgnoredAny>,
    host_path: Option<IgnoredAny>,
    node_affinity: OrZero<VolumeAffinity>,
    claim_ref: Option<ClaimReference>,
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
    let VolumeObject { spec } = serde_json::from_str(json)?;
    // A node's own disk goes with the node, and its pod then needs another node like it.
    let is_on_node = spec.local.is_some() || spec.host_path.is_some();
    let applies = |(key, _): &(&str, ValueSet)| !(is_on_node && *key == keys::HOSTNAME);
    let terms =
        |selector: &NodeSelector| any_of(selector.terms().map(|term| term.on_labels().filter(applies).collect()));
    Ok(Volume {
        node_terms: spec.node_affinity.required.as_ref().map(terms).unwrap_or_default(),
        claim: spec.claim_ref.as_ref().map(|claim| format!("{}/{}", *claim.namespace, *claim.name).into()),
    })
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
    let awaits_binding = status.phase.is("Pending") && !spec.volume_name.is_empty();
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
    volume_binding_mode: Text,
    allowed_topologies: List<TopologyTerm>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TopologyTerm {
    match_label_expressions: List<Expression>,
}

pub fn storage_class(json: &str) -> serde_json::Result<StorageClass> {
    let ClassObject { volume_binding_mode, allowed_topologies } = serde_json::from_str(json)?;
    let terms = allowed_topologies.iter().map(|term| &term.match_label_expressions).filter(|term| !term.is_empty());
    let terms = terms.map(|term| {
        term.iter().map(|found| (keys::stable_name(&found.key), ValueSet::one_of(found.values.iter()))).collect()
    });
    Ok(StorageClass {
        waits_for_first_consumer: volume_binding_mode.is("WaitForFirstConsumer"),
        node_terms: if allowed_topologies.is_empty() { Vec::new() } else { any_of(terms) },
    })
}
