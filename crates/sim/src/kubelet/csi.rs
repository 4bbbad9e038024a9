//! The EBS CSI driver on a node, which has one network interface. None of it comes from the code that predicts it.

use serde_json::{Value, json};
use tenon_ec2::wire::{InstanceShape, LaunchTemplate};

use crate::cloud::Instance;

pub(super) fn csi_node(node: &Value, instance: &Instance, shape: &InstanceShape, template: &LaunchTemplate) -> Value {
    let attachments = if shape.hypervisor.as_deref() == Some("xen") { 39 } else { shape.ebs_attachments.unwrap_or(27) };
    let is_root = |name: Option<&str>| matches!(name, Some("/dev/xvda" | "/dev/sda1"));
    let beside_root = template.block_devices.iter().filter(|disk| !is_root(disk.device_name.as_deref()));
    let count = (attachments - 1 - beside_root.count() as i64).max(1);
    let (name, uid) = (&node["metadata"]["name"], &node["metadata"]["uid"]);
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {"name": name, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": uid}]},
        "spec": {"drivers": [{"name": "ebs.csi.aws.com", "nodeID": instance.id, "allocatable": {"count": count}}]},
    })
}
