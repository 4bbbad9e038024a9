//! A Node remembers its instance, because the simulated cloud forgets everything when its process ends.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tenon_ec2::wire::{Tags, instance_id};
use tenon_model::{CapacityType, Symbol};

use crate::cloud::Instance;
use crate::json::text;
use crate::machines::Machines;

pub(super) const ANNOTATION: &str = "tenon/simulated-instance";
const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    v: u32,
    instance_type: Symbol,
    zone: Symbol,
    capacity_type: CapacityType,
    image_id: String,
    client_token: String,
    tags: Tags,
    launched_at: Timestamp,
}

pub(super) fn record(instance: &Instance) -> String {
    let record = json!({
        "v": FORMAT,
        "instanceType": instance.instance_type,
        "zone": instance.zone,
        "capacityType": instance.capacity_type,
        "imageId": instance.image_id,
        "clientToken": instance.client_token,
        "tags": instance.tags,
        "launchedAt": instance.launched_at,
    });
    record.to_string()
}

/// `None` for a Node that is not a simulated one.
pub(super) fn instance(node: &Value, machines: &Machines) -> Option<Instance> {
    let record: Record = serde_json::from_str(node["metadata"]["annotations"][ANNOTATION].as_str()?).ok()?;
    let Record { v: FORMAT, instance_type, zone, capacity_type, image_id, client_token, tags, launched_at } = record
    else {
        return None;
    };
    Some(Instance {
        id: instance_id(text(&node["spec"]["providerID"]))?.to_owned(),
        instance_type,
        zone,
        capacity_type,
        image_id,
        client_token,
        tags,
        node_name: text(&node["metadata"]["name"]).into(),
        launched_at,
        stopped_at: None,
        template: None,
        machines: machines.clone(),
    })
}
