//! The hardware that an instance goes on: its tenancy, placement group and partition.

use serde::{Deserialize, Serialize};
use tenon_model::{Labels, Requirements, Symbol, keys};

pub(crate) const DEDICATED: &str = "dedicated";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GroupSelector {
    Id(String),
    Name(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PlacementGroup {
    pub id: String,
    /// Such as `cluster`, `partition` or `spread`.
    pub strategy: Symbol,
    /// They are numbered from 1. Only the strategy `partition` has any.
    pub partitions: u8,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Placement {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dedicated: bool,
    /// The id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<Symbol>,
    /// With `None`, EC2 evens out a group's partitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<u8>,
}

impl Placement {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Of an offering.
    pub fn of(labels: &Labels) -> Self {
        Self {
            dedicated: labels.get(keys::TENANCY).is_some_and(|tenancy| tenancy == DEDICATED),
            group: labels.get(keys::PLACEMENT_GROUP).cloned(),
            partition: labels.get(keys::PARTITION).and_then(|number| number.parse().ok()),
        }
    }

    /// Default tenancy is a label of the instance type.
    pub fn labels(&self) -> Labels {
        let labels = [
            (keys::TENANCY, self.dedicated.then(|| DEDICATED.into())),
            (keys::PLACEMENT_GROUP, self.group.clone()),
            (keys::PARTITION, self.partition.map(|number| number.to_string().into())),
        ];
        labels.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}

/// Dedicated instances carry a fee for the whole region, so they are launched only where nothing else is allowed.
pub fn demands_dedicated(requirements: &Requirements) -> bool {
    requirements.get(keys::TENANCY).is_some_and(|allowed| !allowed.allows(Some(&"default".into())))
}
