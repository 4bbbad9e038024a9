//! The EBS volumes that an instance is launched with.

use tenon_api::ec2::{BlockDeviceMapping, EC2NodeClassSpec};
use tenon_model::Quantity;

use crate::family::image_disks;
use crate::settings::{Invalid, given, narrow, quantity};
use crate::sizing::GIB;
use crate::wire::BlockDevice;

/// EC2 attaches every image's root volume as one of these.
const ROOT_DEVICES: [&str; 2] = ["/dev/xvda", "/dev/sda1"];

/// What a Custom image is taken to have.
const UNKNOWN_DISK_GIB: i32 = 20;

fn mappings(spec: &EC2NodeClassSpec) -> &[BlockDeviceMapping] {
    spec.block_device_mappings.as_deref().unwrap_or_default()
}

fn volume_bytes(disk: &BlockDeviceMapping) -> Result<Option<i64>, Invalid> {
    let size = disk.ebs.as_ref().and_then(|ebs| ebs.volume_size.as_ref());
    size.map(|text| quantity("blockDeviceMappings.ebs.volumeSize", text).map(Quantity::units)).transpose()
}

pub(crate) fn block_devices(spec: &EC2NodeClassSpec) -> Result<Vec<BlockDevice>, Invalid> {
    let usual = |&(device, gib): &(&str, i32)| BlockDevice {
        device_name: Some(device.into()),
        encrypted: Some(true),
        size_gib: Some(gib),
        volume_type: Some("gp3".into()),
        ..BlockDevice::default()
    };
    if mappings(spec).is_empty() {
        return Ok(image_disks(spec.family()).iter().map(usual).collect());
    }
    let number = |name: &str, value: Option<i64>| {
        value.map(|value| narrow(&format!("blockDeviceMappings.ebs.{name}"), value)).transpose()
    };
    // Templated manifests write 0 for the volume type's own rate, and EC2 would refuse it.
    let rate = |name: &str, value: Option<i64>| number(name, value.filter(|value| *value != 0));
    let convert = |disk: &BlockDeviceMapping| {
        let ebs = disk.ebs.clone().unwrap_or_default();
        Ok(BlockDevice {
            device_name: disk.device_name.clone(),
            delete_on_termination: ebs.delete_on_termination,
            encrypted: ebs.encrypted,
            iops: rate("iops", ebs.iops)?,
            kms_key_id: given(&ebs.kms_key_id),
            snapshot_id: given(&ebs.snapshot_id),
            throughput: rate("throughput", ebs.throughput)?,
            initialization_rate: ebs.volume_initialization_rate,
            size_gib: number("volumeSize", volume_bytes(disk)?.map(|bytes| bytes.saturating_add(GIB - 1) / GIB))?,
            volume_type: ebs.volume_type,
        })
    };
    mappings(spec).iter().map(convert).collect()
}

/// The size of the volume that holds the pods' data.
pub(crate) fn pod_volume_bytes(spec: &EC2NodeClassSpec) -> Result<i64, Invalid> {
    let (disks, usual) = (mappings(spec), image_disks(spec.family()).last());
    let by_place = match usual {
        Some((device, _)) => disks.iter().find(|disk| disk.device_name.as_deref() == Some(device)),
        None => disks.last(),
    };
    let candidates = disks.iter().find(|disk| disk.root_volume).into_iter().chain(by_place);
    let stated = candidates.filter_map(|disk| volume_bytes(disk).transpose()).next();
    stated.unwrap_or(Ok(i64::from(usual.map_or(UNKNOWN_DISK_GIB, |(_, gib)| *gib)) * GIB))
}

/// The image's own volumes are attached whether or not a mapping names them.
pub(crate) fn boot_volumes(spec: &EC2NodeClassSpec) -> i64 {
    let image_family = spec.alias().map_or(spec.family(), |(family, _)| family);
    let own = image_disks(image_family);
    let is_own = |name: &str| ROOT_DEVICES.contains(&name) || own.iter().any(|(device, _)| *device == name);
    let further = mappings(spec).iter().filter(|disk| !disk.device_name.as_deref().is_some_and(is_own));
    (own.len().max(1) + further.count()) as i64
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{of_family, settings};

    fn disk(device: &str, size: &str) -> Value {
        json!({"deviceName": device, "ebs": {"volumeSize": size}})
    }

    /// The GiB that hold the pods' data, and the count of volumes.
    fn figures(family: &str, disks: Value) -> (i64, i64) {
        let sizing = settings(of_family(family, json!({"blockDeviceMappings": disks}))).sizing;
        (sizing.pod_volume_bytes / GIB, sizing.boot_volumes)
    }

    #[test]
    fn each_family_has_its_own_encrypted_disks() {
        for (family, expected, pod_gib, volumes) in [
            ("AL2023", "/dev/xvda=20", 20, 1),
            ("AL2", "/dev/xvda=20", 20, 1),
            ("Bottlerocket", "/dev/xvda=4 /dev/xvdb=20", 20, 2),
            ("Windows2022", "/dev/sda1=50", 50, 1),
            ("Custom", "", 20, 1),
        ] {
            let devices = settings(of_family(family, json!({}))).block_devices;
            let name = |one: &BlockDevice| format!("{}={}", one.device_name.as_ref().unwrap(), one.size_gib.unwrap());
            assert_eq!(devices.iter().map(name).collect::<Vec<_>>().join(" "), expected);
            assert!(devices.iter().all(|one| one.encrypted == Some(true) && one.volume_type == Some("gp3".into())));
            assert_eq!(figures(family, json!([])), (pod_gib, volumes), "{family}");
        }
    }

    #[test]
    fn pods_use_the_root_volume_or_else_the_familys_device() {
        let three = json!([disk("/dev/xvda", "30Gi"), disk("/dev/xvdb", "40Gi"), disk("/dev/xvdc", "60Gi")]);
        let families = ["AL2023", "Bottlerocket", "Windows2019", "Custom"];
        assert_eq!(families.map(|family| figures(family, three.clone())), [(30, 3), (40, 3), (50, 3), (60, 3)]);
        assert_eq!(figures("Bottlerocket", json!([disk("/dev/xvda", "30Gi")])), (20, 2));

        let with_root = |ebs: Value| json!([{"deviceName": "/dev/xvdf", "rootVolume": true, "ebs": ebs}, disk("/dev/xvda", "30Gi")]);
        assert_eq!(figures("AL2023", with_root(json!({"volumeSize": "100Gi"}))), (100, 2));
        assert_eq!(figures("AL2023", with_root(json!({"snapshotID": "snap-1"}))), (30, 2));
    }

    #[test]
    fn a_custom_class_has_the_volumes_of_its_aliass_images() {
        let class = settings(json!({"amiFamily": "Custom", "amiSelectorTerms": [{"alias": "bottlerocket@latest"}]}));
        assert_eq!((class.block_devices, class.sizing.boot_volumes), (Vec::new(), 2));
    }
}
