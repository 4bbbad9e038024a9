//! The labels that follow from an instance type.

use tenon_api::ec2::AmiFamily;
use tenon_model::{Labels, keys};

use crate::catalogue;
use crate::family::windows_release;
use crate::wire::{Device, InstanceShape};

pub(crate) const GPU_COUNT: &str = "karpenter.k8s.aws/instance-gpu-count";
pub(crate) const ACCELERATOR_COUNT: &str = "karpenter.k8s.aws/instance-accelerator-count";

/// Kubernetes' name for one of EC2's architectures, if nodes can run on it.
pub(crate) fn architecture(ec2_name: &str) -> Option<&'static str> {
    match ec2_name {
        "x86_64" => Some("amd64"),
        "arm64" => Some("arm64"),
        _ => None,
    }
}

/// `m7i-flex` is category `m`, generation 7. In `u-6tb1` the memory size comes between the two.
fn category_and_generation(family: &str) -> Option<(&str, &str)> {
    let split = |text, class: fn(&char) -> bool| str::split_at(text, text.chars().take_while(class).count());
    let (category, rest) = split(family, char::is_ascii_lowercase);
    let after_size = rest.strip_prefix('-').and_then(|rest| split(rest, char::is_ascii_digit).1.strip_prefix("tb"));
    let (generation, _) = split(after_size.unwrap_or(rest), char::is_ascii_digit);
    (!category.is_empty() && !generation.is_empty()).then_some((category, generation))
}

fn vendor_name(name: &str) -> String {
    name.to_lowercase().replace(' ', "-")
}

fn sole(devices: &[Device]) -> Option<&Device> {
    devices.first().filter(|_| devices.len() == 1)
}

/// As a Linux node has them.
pub(crate) fn instance_labels(shape: &InstanceShape, region: &str) -> Labels {
    let name = shape.name.split_once('.');
    let family = name.map(|(family, _)| family);
    let series = family.and_then(category_and_generation);
    let gpu = sole(&shape.gpus);
    let neuron = sole(&shape.neuron_devices);
    let accelerator = neuron.or_else(|| sole(&shape.inference_accelerators));
    let maker = neuron.map(|_| "aws").or(accelerator.map(|device| device.manufacturer.as_str()));
    let thousands = |amount: f64| format!("{:.0}", amount * 1000.0);
    let megabits = match catalogue::stated_bandwidth(&shape.name) {
        Some(stated) => stated.map(|megabits| megabits.to_string()),
        None => shape.network_gbps.map(thousands),
    };
    let own = [
        ("family", family.map(str::to_owned)),
        ("size", name.map(|(_, size)| size.to_owned())),
        ("category", series.map(|(category, _)| category.to_owned())),
        ("generation", series.map(|(_, generation)| generation.to_owned())),
        ("capability-flex", family.map(|family| family.contains("-flex").to_string())),
        ("cpu", Some(shape.vcpus.to_string())),
        ("memory", Some(shape.memory_mib.to_string())),
        ("cpu-manufacturer", Some(vendor_name(shape.cpu_manufacturer.as_deref().unwrap_or_default()))),
        ("cpu-sustained-clock-speed-mhz", Some(thousands(shape.clock_ghz.unwrap_or_default()))),
        ("hypervisor", Some(shape.hypervisor.as_deref().unwrap_or_default().to_owned())),
        ("encryption-in-transit-supported", Some(shape.encryption_in_transit.to_string())),
        ("local-nvme", shape.instance_store_gb.filter(|_| shape.instance_store_is_nvme).map(|gb| gb.to_string())),
        ("ebs-bandwidth", shape.ebs_mbps.map(|mbps| mbps.to_string())),
        ("network-bandwidth", megabits),
        ("gpu-name", gpu.map(|gpu| vendor_name(&gpu.name))),
        ("gpu-manufacturer", gpu.map(|gpu| vendor_name(&gpu.manufacturer))),
        ("gpu-count", gpu.map(|gpu| gpu.count.to_string())),
        ("gpu-memory", gpu.map(|gpu| gpu.memory_mib.to_string())),
        ("accelerator-name", accelerator.map(|device| vendor_name(&device.name))),
        ("accelerator-manufacturer", maker.map(vendor_name)),
        ("accelerator-count", accelerator.map(|device| device.count.to_string())),
        ("tenancy", Some("default".to_owned())),
    ];
    let standard = [
        (keys::INSTANCE_TYPE, Some(shape.name.as_str())),
        (keys::ARCH, architecture(&shape.architecture)),
        (keys::OS, Some("linux")),
        (keys::REGION, Some(region)),
    ];
    let own = own.into_iter().filter_map(|(key, value)| Some((format!("karpenter.k8s.aws/instance-{key}"), value?)));
    own.chain(standard.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned()))))
        // One value that the API server refuses would keep all the others from the claim.
        .filter(|(_, value)| is_label_value(value))
        .collect()
}

pub(crate) fn for_family(labels: Labels, family: AmiFamily) -> Labels {
    match windows_release(family) {
        Some(release) => labels.with(keys::OS, "windows").with(keys::WINDOWS_BUILD, release.build),
        None => labels,
    }
}

pub(crate) fn is_label_value(text: &str) -> bool {
    let punctuation = ['-', '_', '.'];
    text.len() <= 63
        && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(&c))
        && text.trim_matches(punctuation) == text
}

#[cfg(test)]
mod tests {
    use tenon_model::Catalog;

    use super::*;
    use crate::fixtures::shape;

    fn own<const N: usize>(name: &str, suffixes: [&str; N]) -> [Option<String>; N] {
        let labels = instance_labels(&shape(name), "us-east-1");
        suffixes.map(|key| labels.get(&format!("karpenter.k8s.aws/instance-{key}")).map(ToString::to_string))
    }

    #[test]
    fn a_plain_type_has_the_labels_that_karpenter_gives_it() {
        let labels = instance_labels(&shape("c6a.large"), "us-east-1");
        let short = |key: &str| key.trim_start_matches("karpenter.k8s.aws/instance-").to_owned();
        let found: Vec<_> = labels.iter().map(|(key, value)| format!("{}={value}", short(key))).collect();
        let expected = "capability-flex=false category=c cpu=2 cpu-manufacturer=amd \
            cpu-sustained-clock-speed-mhz=3600 ebs-bandwidth=10000 encryption-in-transit-supported=true family=c6a \
            generation=6 hypervisor=nitro memory=4096 network-bandwidth=781 size=large tenancy=default \
            kubernetes.io/arch=amd64 kubernetes.io/os=linux node.kubernetes.io/instance-type=c6a.large \
            topology.kubernetes.io/region=us-east-1";
        assert_eq!(found.join(" "), expected);
    }

    #[test]
    fn odd_family_names_are_split() {
        assert_eq!(category_and_generation("m7i-flex"), Some(("m", "7")));
        assert_eq!(category_and_generation("u-6tb1"), Some(("u", "1")));
        assert_eq!(category_and_generation("u7in-16tb"), Some(("u", "7")));
        assert_eq!(category_and_generation("hpc6id"), Some(("hpc", "6")));
        assert_eq!(category_and_generation("mac-m4"), None);
        assert_eq!(category_and_generation("é"), None);
    }

    #[test]
    fn devices_and_metal_are_described() {
        let some = |text: &str| Some(text.to_owned());
        let gpu = own("g5.xlarge", ["gpu-name", "gpu-manufacturer", "gpu-count", "local-nvme", "accelerator-count"]);
        assert_eq!(gpu, [some("a10g"), some("nvidia"), some("1"), some("250"), None]);
        let neuron = own("inf2.xlarge", ["accelerator-manufacturer", "accelerator-count", "gpu-count"]);
        assert_eq!(neuron, [some("aws"), some("1"), None]);
        assert_eq!(own("m5.metal", ["hypervisor"]), [some("")]);
    }

    #[test]
    fn bandwidth_and_clock_speed_are_karpenters_where_ec2_says_otherwise_or_nothing() {
        let megabits =
            ["c6in.32xlarge", "m4.large", "r9g.large"].map(|name| own(name, ["network-bandwidth"])[0].clone());
        let newer = shape("r9g.large").network_gbps.map(|gbps| (gbps * 1000.0).round().to_string());
        assert_eq!(megabits, [Some("200000".into()), None, newer]);
        assert_eq!(own("c1.medium", ["cpu-sustained-clock-speed-mhz"]), [Some("0".into())]);
    }

    #[test]
    fn every_label_is_one_that_the_planner_expects_a_catalogue_to_decide() {
        for shape in crate::catalogue::shapes() {
            for (key, _) in instance_labels(&shape, "us-east-1").iter() {
                assert!(Catalog::decides(key), "{key} of {}", shape.name);
            }
        }
    }
}
