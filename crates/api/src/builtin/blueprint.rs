//! The objects that a CapacityBuffer takes its pods from.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use tenon_model::{Blueprint, Pod};

use super::json::{OrZero, TextMap};
use super::needs::{PodSpec, Role};
use super::pod::PodStatus;
use crate::meta::{read_meta, read_namespace};

#[derive(Default, Deserialize)]
struct Template {
    metadata: OrZero<TemplateMetadata>,
    spec: OrZero<PodSpec>,
}

#[derive(Default, Deserialize)]
struct TemplateMetadata {
    labels: TextMap,
}

#[derive(Deserialize)]
struct PodTemplate {
    metadata: ObjectMeta,
    template: OrZero<Template>,
}

#[derive(Deserialize)]
struct Scalable {
    metadata: ObjectMeta,
    spec: OrZero<ScalableSpec>,
}

#[derive(Default, Deserialize)]
struct ScalableSpec {
    replicas: Option<u32>,
    template: OrZero<Template>,
}

pub fn pod_template(json: &str) -> serde_json::Result<Blueprint> {
    let PodTemplate { metadata, template } = serde_json::from_str(json)?;
    Ok(blueprint(&metadata, &template, None))
}

/// A Deployment, StatefulSet or ReplicaSet.
pub fn scalable(json: &str) -> serde_json::Result<Blueprint> {
    let Scalable { metadata, spec } = serde_json::from_str(json)?;
    Ok(blueprint(&metadata, &spec.template, Some(spec.replicas.unwrap_or(1))))
}

/// The pod has no node and no volume claims, whatever the template says: nothing will ever be bound for it.
fn blueprint(metadata: &ObjectMeta, template: &Template, replicas: Option<u32>) -> Blueprint {
    let (namespace, labels) = (read_namespace(metadata), template.metadata.labels.labels());
    let needs = template.spec.needs(Role::Workload, namespace.clone(), &labels, &PodStatus::default());
    let pod = Pod { labels, needs: needs.into(), unschedulable: true, ..Pod::default() };
    Blueprint { meta: read_meta(metadata), namespace, replicas, pod }
}
