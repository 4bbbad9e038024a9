//! Objects in which every field that Kubernetes defines is set, before and after they are cut down.

use std::fmt::Debug;

use k8s_openapi::Resource;
use k8s_openapi::api::{apps, batch, core, policy, storage};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use tenon_api::builtin;
use tenon_api::manifests::{KINDS, essentials};

/// Each text is one that a reader acts on. The rest are "1", which is also a quantity.
const MEANINGFUL: [(&str, &[&str]); 9] = [
    ("effect", &["NoExecute"]),
    ("operator", &["Exists", "In"]),
    ("restartPolicy", &["Always", "Never"]),
    ("type", &["Ready", "PodScheduled", "Container"]),
    ("status", &["True"]),
    ("reason", &["Unschedulable"]),
    ("phase", &["Failed", "Lost"]),
    ("unhealthyPodEvictionPolicy", &["AlwaysAllow"]),
    ("volumeBindingMode", &["WaitForFirstConsumer"]),
];

fn filled(schema: &Value, name: &str, variant: usize) -> Value {
    let inner = |schema| filled(schema, name, variant);
    match (schema["type"].as_str(), schema["properties"].as_object()) {
        (_, Some(fields)) => fields.iter().map(|(name, field)| (name.clone(), filled(field, name, variant))).collect(),
        (Some("object"), _) => json!({"cpu": inner(&schema["additionalProperties"])}),
        (Some("array"), _) => json!([inner(&schema["items"])]),
        (Some("integer"), _) => json!(7),
        (Some("boolean"), _) => json!(true),
        _ if schema["format"] == "date-time" => json!("2026-01-01T00:00:00Z"),
        _ => {
            json!(MEANINGFUL.iter().find(|(known, _)| *known == name).map_or("1", |(_, all)| all[variant % all.len()]))
        }
    }
}

/// Whole, and cut down.
fn complete<K: Resource + JsonSchema>(variant: usize) -> [String; 2] {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let mut whole = filled(settings.into_generator().into_root_schema_for::<K>().as_value(), "", variant);
    (whole["apiVersion"], whole["kind"]) = (K::API_VERSION.into(), K::KIND.into());
    let kind = KINDS.iter().find(|kind| kind.name == K::KIND).unwrap();
    [whole.to_string(), essentials(kind, &format!("{whole:#}")).unwrap().into()]
}

fn reads_the_same<K: Resource + JsonSchema, T: Debug>(read: fn(&str) -> serde_json::Result<T>) {
    for variant in 0..3 {
        let [whole, kept] = complete::<K>(variant).map(|json| format!("{:#?}", read(&json).unwrap()));
        assert_eq!(whole, kept, "essentials.yaml lacks a field of {}", K::KIND);
    }
}

/// Nothing looks at those of a buffer's source.
fn without_finalizers(mut blueprint: tenon_model::Blueprint) -> tenon_model::Blueprint {
    blueprint.meta.finalizers.clear();
    blueprint
}

#[test]
fn the_readers_lose_nothing() {
    reads_the_same::<core::v1::Pod, _>(builtin::pod);
    reads_the_same::<core::v1::Node, _>(builtin::node);
    reads_the_same::<core::v1::Namespace, _>(builtin::namespace);
    reads_the_same::<core::v1::LimitRange, _>(builtin::limit_range);
    reads_the_same::<core::v1::PersistentVolume, _>(builtin::volume);
    reads_the_same::<core::v1::PersistentVolumeClaim, _>(builtin::volume_claim);
    reads_the_same::<apps::v1::DaemonSet, _>(builtin::daemon_template);
    reads_the_same::<apps::v1::Deployment, _>(|json| builtin::scalable(json).map(without_finalizers));
    reads_the_same::<core::v1::PodTemplate, _>(|json| builtin::pod_template(json).map(without_finalizers));
    reads_the_same::<policy::v1::PodDisruptionBudget, _>(builtin::pod_budget);
    reads_the_same::<storage::v1::StorageClass, _>(builtin::storage_class);
    reads_the_same::<storage::v1::CSINode, _>(builtin::csi_node);
    reads_the_same::<storage::v1::VolumeAttachment, _>(builtin::volume_attachment);
}

#[test]
fn no_field_that_may_hold_a_secret_is_kept() {
    let all = [
        complete::<core::v1::Pod>(0),
        complete::<core::v1::PodTemplate>(0),
        complete::<core::v1::Node>(0),
        complete::<core::v1::PersistentVolume>(0),
        complete::<core::v1::ReplicationController>(0),
        complete::<apps::v1::Deployment>(0),
        complete::<apps::v1::StatefulSet>(0),
        complete::<apps::v1::DaemonSet>(0),
        complete::<batch::v1::CronJob>(0),
        complete::<batch::v1::Job>(0),
        complete::<storage::v1::StorageClass>(0),
        complete::<storage::v1::VolumeAttachment>(0),
    ];
    let [whole, kept] = [0, 1].map(|form| all.iter().map(|forms| forms[form].as_str()).collect::<String>());
    let names = "\"env \"args \"command \"image ecret \"message \"parameters \"httpHeaders ttributes \"path \"address";
    for name in names.split(' ').chain([r#""annotations":{"cpu""#]) {
        assert!(whole.contains(name) && !kept.contains(name), "{name}");
    }
    assert!(!kept.contains('\n'));
}

#[test]
fn every_known_kind_has_its_list() {
    for kind in KINDS {
        let kept = essentials(kind, r#"{"metadata": {"name": "a", "selfLink": "b"}, "extra": 1}"#).unwrap();
        let expected = json!({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "a"}});
        assert_eq!(serde_json::from_str::<Value>(&kept).unwrap(), expected);
    }
}
