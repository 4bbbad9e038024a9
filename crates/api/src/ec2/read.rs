use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;
use serde_json::{Map, Value};
use serde_path_to_error::Segment;

use super::{EC2NodeClass, EC2NodeClassSpec, EC2NodeClassStatus};
use crate::spec_reader::{join, read_noting_unknown};

#[derive(Deserialize)]
struct Stored {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Map<String, Value>,
    status: Option<EC2NodeClassStatus>,
}

/// Reads a class, with the path of the first field whose name or form Tenon does not know. Such a class lacks that
/// part of its spec, and must not be launched from.
pub fn read_class(json: &str) -> serde_json::Result<(EC2NodeClass, Option<String>)> {
    let Stored { metadata, mut spec, status } = serde_json::from_str(json)?;
    let mut unreadable = None;
    loop {
        match read_noting_unknown::<EC2NodeClassSpec, _>(&spec) {
            Ok((spec, unknown)) => {
                let field = unreadable.or(unknown.into_iter().next()).map(|field| join("spec", &field));
                return Ok((EC2NodeClass { metadata, spec, status }, field));
            }
            // The other fields are still needed to clean up after the class.
            Err(error) => match error.path().iter().next() {
                Some(Segment::Map { key }) if spec.remove(key).is_some() => {
                    unreadable.get_or_insert_with(|| error.path().to_string());
                }
                _ => return Err(error.into_inner()),
            },
        }
    }
}
