use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Symbol, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

/// Serialises as Kubernetes does, because a Node's list of taints is written back whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Taint {
    pub key: Symbol,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub value: Symbol,
    pub effect: Effect,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_added: Option<Timestamp>,
}

impl Taint {
    pub fn new(key: &str, effect: Effect) -> Self {
        Self { key: key.into(), value: Symbol::default(), effect, time_added: None }
    }

    pub fn disrupted() -> Self {
        Self::new(keys::DISRUPTED_TAINT, Effect::NoSchedule)
    }

    pub fn unregistered() -> Self {
        Self::new(keys::UNREGISTERED_TAINT, Effect::NoExecute)
    }

    /// A node holds at most one taint for each key and effect.
    pub fn same_slot(&self, other: &Self) -> bool {
        self.key == other.key && self.effect == other.effect
    }

    /// Whether a healthy node sheds this taint by itself as it starts.
    pub fn is_transient(&self) -> bool {
        match self.key.as_str() {
            "node.kubernetes.io/not-ready" | keys::UNREGISTERED_TAINT => true,
            "node.kubernetes.io/unreachable" | "node.cloudprovider.kubernetes.io/uninitialized" => {
                self.effect == Effect::NoSchedule
            }
            key => key.starts_with("readiness.k8s.io/"),
        }
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{:?}", self.key, self.value, self.effect)
    }
}

/// A field that is `None` matches anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Toleration {
    pub key: Option<Symbol>,
    pub value: Option<Symbol>,
    pub effect: Option<Effect>,
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.key.as_ref().is_none_or(|key| *key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}
