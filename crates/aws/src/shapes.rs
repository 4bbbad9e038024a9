//! The records of DescribeInstanceTypes as Tenon's values.

use aws_sdk_ec2::types as sdk;
use tenon_ec2::wire::{Device, InstanceShape};
use tenon_model::Symbol;

use crate::records::{identity, number, text};

/// What EC2 calls the architectures that Tenon can run.
pub(crate) const ARCHITECTURES: [&str; 2] = ["x86_64", "arm64"];

pub(crate) fn shape(info: &sdk::InstanceTypeInfo) -> Option<InstanceShape> {
    let processor = info.processor_info()?;
    let mut architectures = processor.supported_architectures().iter().map(sdk::ArchitectureType::as_str);
    let sold_as = |class| info.supported_usage_classes().iter().any(|offered| offered.as_str() == class);
    let network = info.network_info();
    let mut cards: Vec<_> = network.map(sdk::NetworkInfo::network_cards).unwrap_or_default().iter().collect();
    cards.sort_by_key(|card| card.network_card_index);
    let default_card_index = network.and_then(sdk::NetworkInfo::default_network_card_index).unwrap_or(0);
    let default_card = cards.iter().find(|card| card.network_card_index.unwrap_or(0) == default_card_index);
    let strategies = info.placement_group_info().map(sdk::PlacementGroupInfo::supported_strategies);
    let optimized_ebs = info.ebs_info().filter(|ebs| text(ebs.ebs_optimized_support()) == "default");
    let store = info.instance_storage_info();
    let gpus = info.gpu_info().map(sdk::GpuInfo::gpus).unwrap_or_default();
    let neuron = info.neuron_info().map(sdk::NeuronInfo::neuron_devices).unwrap_or_default();
    let inference = info.inference_accelerator_info().map(sdk::InferenceAcceleratorInfo::accelerators);
    Some(InstanceShape {
        name: identity(info.instance_type())?.into(),
        architecture: architectures.find(|name| ARCHITECTURES.contains(name))?.into(),
        vcpus: number(info.v_cpu_info().and_then(sdk::VCpuInfo::default_v_cpus)),
        memory_mib: info.memory_info().and_then(sdk::MemoryInfo::size_in_mib).unwrap_or(0),
        bare_metal: info.bare_metal.unwrap_or(false),
        hypervisor: identity(info.hypervisor()).map(Symbol::from),
        cpu_manufacturer: processor.manufacturer().map(Symbol::from),
        clock_ghz: processor.sustained_clock_speed_in_ghz,
        nested_virtualization: processor.supported_features().iter().any(|one| one.as_str() == "nested-virtualization"),
        supports_spot: sold_as("spot"),
        supports_on_demand: sold_as("on-demand"),
        placement_strategies: strategies.unwrap_or_default().iter().map(|one| one.as_str().into()).collect(),
        network_interfaces: number(default_card.and_then(|card| card.maximum_network_interfaces)),
        network_cards: cards.iter().map(|card| number(card.maximum_network_interfaces)).collect(),
        supports_ena: !matches!(text(network.and_then(sdk::NetworkInfo::ena_support)), "" | "unsupported"),
        efa_interfaces: number(network.and_then(|network| network.efa_info()?.maximum_efa_interfaces)),
        ipv4_addresses_per_interface: number(network.and_then(sdk::NetworkInfo::ipv4_addresses_per_interface)),
        network_gbps: cards.iter().filter_map(|card| card.baseline_bandwidth_in_gbps).reduce(|sum, gbps| sum + gbps),
        encryption_in_transit: network.and_then(sdk::NetworkInfo::encryption_in_transit_supported).unwrap_or(false),
        ebs_mbps: optimized_ebs.and_then(|ebs| ebs.ebs_optimized_info()?.maximum_bandwidth_in_mbps).map(i64::from),
        ebs_attachments: info.ebs_info().and_then(sdk::EbsInfo::maximum_ebs_attachments).map(i64::from),
        ebs_attachments_are_dedicated: text(info.ebs_info().and_then(sdk::EbsInfo::attachment_limit_type))
            == "dedicated",
        instance_store_gb: store.and_then(sdk::InstanceStorageInfo::total_size_in_gb),
        instance_store_is_nvme: store
            .and_then(sdk::InstanceStorageInfo::nvme_support)
            .is_some_and(|support| support.as_str() != "unsupported"),
        gpus: gpus.iter().map(gpu).collect(),
        neuron_devices: neuron.iter().map(neuron_device).collect(),
        inference_accelerators: inference.unwrap_or_default().iter().map(inference_accelerator).collect(),
    })
}

fn gpu(gpu: &sdk::GpuDeviceInfo) -> Device {
    Device {
        name: text(gpu.name()).into(),
        manufacturer: text(gpu.manufacturer()).into(),
        count: number(gpu.count),
        memory_mib: number(gpu.memory_info().and_then(|memory| memory.size_in_mib)),
        cores: 0,
    }
}

fn neuron_device(device: &sdk::NeuronDeviceInfo) -> Device {
    Device {
        name: text(device.name()).into(),
        manufacturer: "AWS".into(),
        count: number(device.count),
        memory_mib: number(device.memory_info().and_then(|memory| memory.size_in_mib)),
        cores: number(device.core_info().and_then(|cores| cores.count)),
    }
}

fn inference_accelerator(device: &sdk::InferenceDeviceInfo) -> Device {
    Device {
        name: text(device.name()).into(),
        manufacturer: text(device.manufacturer()).into(),
        count: number(device.count),
        memory_mib: number(device.memory_info().and_then(|memory| memory.size_in_mib)),
        cores: 0,
    }
}
