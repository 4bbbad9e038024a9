use std::sync::Arc;

use tenon_api::ec2::EC2NodeClassStatus;
use tenon_api::{EC2NodeClass, NodeClass};
use tenon_ec2::{Invalid, Settings};
use tenon_model::{ClassRef, Meta, Symbol};

use crate::ports::Kind;

pub(super) const KIND: Kind = Kind::of_class::<EC2NodeClass>();

pub(super) fn class_ref(name: Symbol) -> ClassRef {
    ClassRef { group: KIND.group.into(), kind: KIND.name.into(), name }
}

/// One version of an EC2NodeClass.
#[derive(Debug)]
pub(super) struct ClassObject {
    pub meta: Meta,
    /// Without its status.
    pub stored: EC2NodeClass,
    pub status: EC2NodeClassStatus,
    pub settings: Result<Arc<Settings>, Invalid>,
}

impl ClassObject {
    pub fn read(json: &str) -> serde_json::Result<Arc<Self>> {
        let (mut stored, unknown_field) = tenon_api::read_class(json)?;
        let settings = Settings::read(&stored.spec, unknown_field.as_deref()).map(Arc::new);
        let status = stored.status.take().unwrap_or_default();
        Ok(Arc::new(Self { meta: stored.identity(), stored, status, settings }))
    }
}
