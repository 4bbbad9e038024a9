//! HorizontalPodAutoscalers, which say how many pods a workload has when its manifest does not.

use serde::Deserialize;

#[derive(Clone, Debug)]
pub struct Scaler {
    pub namespace: String,
    /// Of the workload.
    pub kind: String,
    pub name: String,
    pub least: u32,
    pub most: u32,
    /// What a dumped one last asked for.
    pub desired: Option<u32>,
}

// Every version of the kind has these fields.
#[derive(Deserialize)]
struct Written {
    metadata: Metadata,
    spec: Spec,
    status: Option<Status>,
}

#[derive(Deserialize)]
struct Metadata {
    namespace: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Target,
    min_replicas: Option<u32>,
    max_replicas: u32,
}

#[derive(Deserialize)]
struct Target {
    kind: String,
    name: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    desired_replicas: Option<u32>,
}

impl Scaler {
    pub(super) const KIND: &str = "HorizontalPodAutoscaler";

    pub(super) fn read(json: &str, default_namespace: &str) -> serde_json::Result<Self> {
        let Written { metadata, spec, status } = serde_json::from_str(json)?;
        Ok(Self {
            namespace: metadata.namespace.filter(|name| !name.is_empty()).unwrap_or_else(|| default_namespace.into()),
            kind: spec.scale_target_ref.kind,
            name: spec.scale_target_ref.name,
            least: spec.min_replicas.unwrap_or(1),
            most: spec.max_replicas,
            desired: status.and_then(|status| status.desired_replicas).filter(|count| *count > 0),
        })
    }
}
