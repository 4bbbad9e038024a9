use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use tenon_model::{Meta, OwnerReference, Symbol, Version};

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
