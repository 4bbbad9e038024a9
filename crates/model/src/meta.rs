use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Symbol;

pub type Uid = Arc<str>;

/// A `resourceVersion`. Those of one kind of object can be compared (KEP-5504).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(try_from = "String")]
pub struct Version(pub u64);

impl TryFrom<String> for Version {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The identity of a cluster-wide object. The lists are whole, because a patch replaces them whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    pub name: Symbol,
    pub uid: Uid,
    pub version: Version,
    pub generation: i64,
    pub created: Timestamp,
    pub deleted_at: Option<Timestamp>,
    pub finalizers: Vec<Symbol>,
    pub owners: Vec<OwnerReference>,
}

impl Meta {
    pub fn is_deleting(&self) -> bool {
        self.deleted_at.is_some()
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    pub fn finalizers_with(&self, name: &str) -> Vec<Symbol> {
        let added = (!self.has_finalizer(name)).then(|| name.into());
        self.finalizers.iter().cloned().chain(added).collect()
    }

    pub fn finalizers_without(&self, name: &str) -> Vec<Symbol> {
        self.finalizers.iter().filter(|finalizer| *finalizer != name).cloned().collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: Symbol,
    pub kind: Symbol,
    pub name: Symbol,
    pub uid: Uid,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

/// `time + wait`, or the end of time for a wait as long as a user may type.
pub fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}

/// The precision that the API server keeps.
pub fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}
