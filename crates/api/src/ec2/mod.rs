//! The EC2NodeClass resource. The comments on its types and fields become the descriptions in its CRD.

mod devices;
mod hash;
mod kubelet;
mod read;
mod selectors;
mod spec;
mod status;

pub use devices::{BlockDevice, BlockDeviceMapping, ConnectionTracking, CpuOptions, MetadataOptions, NetworkInterface};
pub use hash::CLASS_HASH_VERSION;
pub use kubelet::Kubelet;
pub use read::read_class;
pub use selectors::{
    AmiSelectorTerm, CapacityReservationSelectorTerm, PlacementGroupSelector, SecurityGroupSelectorTerm,
    SubnetSelectorTerm,
};
pub use spec::{AmiFamily, EC2NodeClass, EC2NodeClassSpec};
pub use status::{Ami, AmiRequirement, CapacityReservation, EC2NodeClassStatus, SecurityGroup, Subnet};
