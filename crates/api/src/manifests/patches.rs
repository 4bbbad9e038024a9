//! Tells kustomize's patches from whole manifests. Tenon applies no patch, and must not take one for the object.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::files;

/// Follows the [gap](super::Object::gap) of a manifest that meets another copy of its object.
pub const PATCH_ADVICE: &str =
    "it cannot take the place of the whole object, so give the output of `kustomize build`, or the whole manifest";

/// The keys of a kustomization that change or add objects which bear on a plan.
const TRANSFORMERS: [&str; 14] = [
    "patches",
    "patchesStrategicMerge",
    "patchesJson6902",
    "replicas",
    "replacements",
    "components",
    "transformers",
    "helmCharts",
    "namespace",
    "namePrefix",
    "nameSuffix",
    "labels",
    "commonLabels",
    "commonAnnotations",
];
const LARGEST_KUSTOMIZATION: u64 = 1 << 20;

/// A field that every whole manifest of the kind has, and this one lacks. Tenon's own kinds have CRDs for that.
pub(super) fn missing_field(kind: &str, object: &Value) -> Option<String> {
    let (field, template) = match kind {
        "Deployment" | "ReplicaSet" | "StatefulSet" | "DaemonSet" => (Some("spec.selector"), Some("spec.template")),
        "ReplicationController" | "Job" => (None, Some("spec.template")),
        "CronJob" => (Some("spec.schedule"), Some("spec.jobTemplate.spec.template")),
        "PodTemplate" => (None, Some("template")),
        "PodDisruptionBudget" => (Some("spec.selector"), None),
        "LimitRange" => (Some("spec.limits"), None),
        "StorageClass" => (Some("provisioner"), None),
        "PriorityClass" => (Some("value"), None),
        "RuntimeClass" => (Some("handler"), None),
        _ => return None,
    };
    let at = |path: &str| path.split('.').fold(object, |value, key| &value[key]);
    field.filter(|field| at(field).is_null()).map(str::to_owned).or_else(|| {
        let path = format!("{}.spec.containers", template?);
        let Some(containers) = at(&path).as_array() else { return Some(path) };
        containers.iter().position(|it| it["image"].is_null()).map(|index| format!("{path}[{index}].image"))
    })
}

/// A warning, if the kustomization would make more of its files than they say.
pub(super) fn unapplied(path: &Path) -> Option<String> {
    let mut text = String::new();
    files::open(path).ok()?.take(LARGEST_KUSTOMIZATION).read_to_string(&mut text).ok()?;
    let keys: BTreeMap<String, IgnoredAny> = serde_saphyr::from_str(&text).ok()?;
    let used: Vec<_> = TRANSFORMERS.into_iter().filter(|key| keys.contains_key(*key)).collect();
    let advice = "give the output of `kustomize build` in place of the files";
    (!used.is_empty()).then(|| format!("Tenon does not apply its {}: {advice}", used.join(", ")))
}
