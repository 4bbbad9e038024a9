use crate::{Labels, Meta};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub meta: Meta,
    pub labels: Labels,
    /// It has the [`crate::keys::PAUSE`] annotation, which counts on [`Self::SYSTEM`] only.
    pub pauses_disruption: bool,
}

impl Namespace {
    /// Every cluster has it, and no Helm release owns it.
    pub const SYSTEM: &str = "kube-system";
}
