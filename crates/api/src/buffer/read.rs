use serde::Deserialize;
use serde_json::Value;
use tenon_model::{Buffer, BufferReport, BufferSource, Limits, SourceKind, Symbol};

use super::spec::{CapacityBufferSpec, CapacityBufferStatus, ScalableRef};
use crate::meta::{read_meta, read_namespace};
use crate::parts::{Stored, read_by_name};
use crate::problem::Problem;
use crate::spec_reader::read_noting_unknown;

/// Fails only if the metadata cannot be read. Any other fault is the buffer's `problem`.
pub fn read_buffer(json: &str) -> serde_json::Result<Buffer> {
    let Stored { metadata, spec, status } = serde_json::from_str(json)?;
    let status = CapacityBufferStatus::deserialize(status).unwrap_or_default();
    let mut buffer = Buffer {
        meta: read_meta(&metadata),
        namespace: read_namespace(&metadata),
        conditions: status.conditions,
        reported: BufferReport {
            replicas: count(status.replicas),
            pod_template: status.pod_template_ref.map(|template| template.name.into()),
            pod_template_generation: status.pod_template_generation,
            strategy: status.provisioning_strategy.map(Symbol::from),
        },
        ..Buffer::default()
    };
    buffer.problem = read_spec(&spec, &mut buffer).err().map(|problem| problem.within("spec").to_string());
    Ok(buffer)
}

fn count(written: Option<i32>) -> Option<u32> {
    written.map(|count| count.max(0).unsigned_abs())
}

fn read_spec(stored: &Value, buffer: &mut Buffer) -> Result<(), Problem> {
    let (spec, unknown) = read_noting_unknown::<CapacityBufferSpec, _>(stored)?;
    buffer.strategy = spec.provisioning_strategy.into();
    (buffer.replicas, buffer.percentage) = (count(spec.replicas), count(spec.percentage));
    buffer.limits = Limits(read_by_name("limits", &spec.limits)?);
    if let Some(field) = unknown.first() {
        return Err(Problem::unsupported(field));
    }
    buffer.source = Some(match (spec.pod_template_ref, spec.scalable_ref) {
        (Some(template), _) => BufferSource { kind: SourceKind::PodTemplate, name: template.name.into() },
        (None, Some(workload)) => read_scalable(workload)?,
        (None, None) => return Err(Problem::new("", "it needs a podTemplateRef or a scalableRef")),
    });
    Ok(())
}

fn read_scalable(ScalableRef { api_group, kind, name }: ScalableRef) -> Result<BufferSource, Problem> {
    if let Some(group) = api_group.filter(|group| !group.is_empty() && group != "apps") {
        return Err(Problem::new("scalableRef.apiGroup", format!("{group:?} is not apps")));
    }
    let kind = match kind.as_str() {
        "Deployment" => SourceKind::Deployment,
        "StatefulSet" => SourceKind::StatefulSet,
        "ReplicaSet" => SourceKind::ReplicaSet,
        _ => {
            let reason = format!("{kind:?} is not Deployment, StatefulSet or ReplicaSet");
            return Err(Problem::new("scalableRef.kind", reason));
        }
    };
    Ok(BufferSource { kind, name: name.into() })
}
