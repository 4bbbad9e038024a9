//! `managedFields`, for the one field whose writer matters: a pod's `nominatedNodeName`.

use serde_json::{Value, json};
use tenon_model::keys::FIELD_MANAGER;

use crate::json::merged;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manager {
    Tenon,
    Other,
}

impl Manager {
    /// A write that changes the field takes it over, and one that repeats its value does not.
    pub fn credited(self, old: &Value, new: Value) -> Value {
        let nominated = &new["status"]["nominatedNodeName"];
        if *nominated == old["status"]["nominatedNodeName"] {
            return new;
        }
        let entries = (self == Self::Tenon && !nominated.is_null()).then(|| {
            json!([{
                "manager": FIELD_MANAGER, "operation": "Update", "subresource": "status",
                "fieldsType": "FieldsV1", "fieldsV1": {"f:status": {"f:nominatedNodeName": {}}},
            }])
        });
        merged(new, &json!({"metadata": {"managedFields": entries}}))
    }
}
