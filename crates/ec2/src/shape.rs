//! What EC2 says of an instance type.

use serde::{Deserialize, Serialize};
use tenon_model::Symbol;

/// One record of DescribeInstanceTypes. Text is spelt as EC2 spells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InstanceShape {
    pub name: Symbol,
    /// `x86_64` or `arm64`.
    pub architecture: Symbol,
    pub vcpus: i64,
    pub memory_mib: i64,
    pub bare_metal: bool,
    pub hypervisor: Option<Symbol>,
    pub cpu_manufacturer: Option<Symbol>,
    pub clock_ghz: Option<f64>,
    pub nested_virtualization: bool,
    pub supports_spot: bool,
    pub supports_on_demand: bool,
    /// Those of `cluster`, `partition` and `spread` that it can be launched with.
    pub placement_strategies: Vec<Symbol>,
    /// Of the default network card.
    pub network_interfaces: i64,
    /// The most interfaces on each card, by the card's index.
    pub network_cards: Vec<i64>,
    pub supports_ena: bool,
    pub efa_interfaces: i64,
    pub ipv4_addresses_per_interface: i64,
    /// The baseline, summed over the network cards.
    pub network_gbps: Option<f64>,
    pub encryption_in_transit: bool,
    /// The maximum, where EBS optimisation is the default.
    pub ebs_mbps: Option<i64>,
    /// The root volume included. EC2 has taken off the first network interface, local disks and accelerators.
    pub ebs_attachments: Option<i64>,
    /// Further network interfaces take none of them.
    pub ebs_attachments_are_dedicated: bool,
    pub instance_store_gb: Option<i64>,
    pub instance_store_is_nvme: bool,
    pub gpus: Vec<Device>,
    pub neuron_devices: Vec<Device>,
    pub inference_accelerators: Vec<Device>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Device {
    pub name: Symbol,
    pub manufacturer: Symbol,
    pub count: i64,
    /// Of each device; 0 where EC2 does not say.
    pub memory_mib: i64,
    pub cores: i64,
}
