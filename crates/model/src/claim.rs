use std::time::Duration;

use jiff::Timestamp;

use crate::{ClassRef, Conditions, Labels, Meta, MinValues, Requirements, Resources, Symbol, Taint, keys};

/// A NodeClaim: the request for one instance, and the record of what became of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub meta: Meta,
    pub labels: Labels,
    /// All but Tenon's own and kubectl's last applied configuration.
    pub annotations: Labels,
    pub class: ClassRef,
    /// Empty once the claim is launched: its labels then say everything, in far less memory.
    pub requirements: Requirements,
    /// Empty once the claim is launched.
    pub min_values: MinValues,
    pub requests: Resources,
    pub taints: Vec<Taint>,
    pub startup_taints: Vec<Taint>,
    /// `None` is never.
    pub expire_after: Option<Duration>,
    /// How long a drain may take. `None` is for ever.
    pub termination_grace_period: Option<Duration>,
    /// The time in the [`keys::TERMINATION_DEADLINE`] annotation.
    pub termination_deadline: Option<Timestamp>,
    pub provider_id: Option<Symbol>,
    pub node_name: Option<Symbol>,
    pub image_id: Option<Symbol>,
    /// Predicted at launch.
    pub capacity: Resources,
    pub allocatable: Resources,
    pub last_pod_event: Option<Timestamp>,
    pub conditions: Conditions,
    /// The text of the [`keys::LAUNCH_RECORD`] annotation.
    pub launch_record: Option<String>,
    /// It has the [`keys::REPLACES`] annotation.
    pub is_replacement: bool,
    /// A field that the claim sets and Tenon does not honour. Such a claim is not launched.
    pub unsupported_field: Option<String>,
}

impl Claim {
    /// A claim made by hand may have none.
    pub fn pool(&self) -> Option<&Symbol> {
        self.labels.get(keys::NODE_POOL)
    }
}
