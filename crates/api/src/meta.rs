use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{self, ObjectMeta, Time};
use serde::Deserialize;
use tenon_model::{Meta, OwnerReference, Symbol, Version};

/// For the kinds that come by the thousand. Most of the time that `ObjectMeta` takes goes to `managedFields`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LeanMeta {
    name: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<v1::OwnerReference>>,
    labels: Option<BTreeMap<Symbol, Symbol>>,
    annotations: Option<BTreeMap<String, String>>,
}

impl LeanMeta {
    /// With the labels and the annotations.
    pub fn read(self) -> (Meta, BTreeMap<Symbol, Symbol>, BTreeMap<String, String>) {
        let meta = read_meta(&ObjectMeta {
            name: self.name,
            uid: self.uid,
            resource_version: self.resource_version,
            generation: self.generation,
            creation_timestamp: self.creation_timestamp,
            deletion_timestamp: self.deletion_timestamp,
            finalizers: self.finalizers,
            owner_references: self.owner_references,
            ..ObjectMeta::default()
        });
        (meta, self.labels.unwrap_or_default(), self.annotations.unwrap_or_default())
    }
}

/// Fields that only the API server fills in are zero in an object that comes from a file.
pub fn read_meta(meta: &ObjectMeta) -> Meta {
    let owners = meta.owner_references.iter().flatten().map(|owner| OwnerReference {
        api_version: (&owner.api_version).into(),
        kind: (&owner.kind).into(),
        name: (&owner.name).into(),
        uid: owner.uid.as_str().into(),
        controller: owner.controller,
        block_owner_deletion: owner.block_owner_deletion,
    });
    Meta {
        name: meta.name.as_deref().unwrap_or_default().into(),
        uid: meta.uid.as_deref().unwrap_or_default().into(),
        version: meta.resource_version.clone().and_then(|text| Version::try_from(text).ok()).unwrap_or_default(),
        generation: meta.generation.unwrap_or_default(),
        created: meta.creation_timestamp.as_ref().map(|time| time.0).unwrap_or_default(),
        deleted_at: meta.deletion_timestamp.as_ref().map(|time| time.0),
        finalizers: meta.finalizers.iter().flatten().map(Symbol::from).collect(),
        owners: owners.collect(),
    }
}

pub fn read_namespace(meta: &ObjectMeta) -> Symbol {
    meta.namespace.as_deref().filter(|name| !name.is_empty()).unwrap_or("default").into()
}
