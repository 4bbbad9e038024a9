use crate::{Requirements, Symbol};

/// A PersistentVolumeClaim.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VolumeClaim {
    pub volume: Option<Symbol>,
    pub storage_class: Option<Symbol>,
    /// The node that kube-scheduler has chosen while it waits for the volume to be made.
    pub selected_node: Option<Symbol>,
    /// Being deleted, or it has lost its volume.
    pub unusable: bool,
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    /// Any one term will do; with none, any node does.
    pub node_terms: Vec<Requirements>,
    /// The `namespace/name` of the PersistentVolumeClaim that it is bound to.
    pub claim: Option<Symbol>,
}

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
}
