use std::collections::BTreeMap;

use crate::{Requirements, Resources, Symbol, keys};

impl Resources {
    /// What is left for an object in the API server to say.
    pub fn without_volume_slots(&self) -> Self {
        self.iter().filter(|(name, _)| !name.starts_with(keys::VOLUME_SLOTS_PREFIX)).collect()
    }
}

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VolumeClaim {
    pub volume: Option<Symbol>,
    pub storage_class: Option<Symbol>,
    /// The node that kube-scheduler has chosen while it waits for the volume to be made.
    pub selected_node: Option<Symbol>,
    /// Being deleted, or it has lost its volume, or it names one and is not bound to it yet.
    pub unusable: bool,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// Any one term will do; with none, any node does.
    pub node_terms: Vec<Requirements>,
    /// The `namespace/name` of the PersistentVolumeClaim that it is bound to.
    pub claim: Option<Symbol>,
    /// `None` unless a CSI driver serves it.
    pub slot: Option<VolumeSlot>,
    pub is_deleting: bool,
}

/// What a volume takes of a node, however many pods there use it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VolumeSlot {
    /// [`keys::VOLUME_SLOTS_PREFIX`] and the driver.
    pub resource: Symbol,
    /// Tells the driver's volumes apart.
    pub handle: Symbol,
}

/// A CSINode: the counts of the drivers that state one, by [`VolumeSlot::resource`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VolumeLimits(pub BTreeMap<Symbol, i64>);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VolumeAttachment {
    pub node: Symbol,
    /// `None` for a volume that a pod's spec holds inline.
    pub volume: Option<Symbol>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StorageClass {
    pub waits_for_first_consumer: bool,
    /// `allowedTopologies`, in the form of [`Volume::node_terms`].
    pub node_terms: Vec<Requirements>,
    /// The [`VolumeSlot::resource`] of the volumes that it makes.
    pub slot_resource: Option<Symbol>,
}
