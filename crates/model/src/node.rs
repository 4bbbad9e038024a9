use crate::{Conditions, Labels, Meta, Resources, Symbol, Taint, keys};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub meta: Meta,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub provider_id: Option<Symbol>,
    pub ready: bool,
    /// Without their messages.
    pub conditions: Conditions,
    /// `spec.unschedulable`.
    pub cordoned: bool,
    pub capacity: Resources,
    pub allocatable: Resources,
    pub do_not_disrupt: bool,
    /// The text of the [`keys::COMMAND_RECORD`] annotation.
    pub command_record: Option<String>,
}

impl Node {
    pub fn has_taint(&self, key: &str) -> bool {
        self.taints.iter().any(|taint| taint.key == key)
    }

    pub fn is_registered(&self) -> bool {
        self.labels.is_true(keys::REGISTERED)
    }

    pub fn is_initialized(&self) -> bool {
        self.labels.is_true(keys::INITIALIZED)
    }
}
