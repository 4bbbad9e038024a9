use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Symbol, whole_seconds};

/// The types of the conditions on pools, claims, overlays and buffers.
pub mod condition_types {
    pub const READY: &str = "Ready";
    pub const VALIDATION_SUCCEEDED: &str = "ValidationSucceeded";
    pub const NODE_CLASS_READY: &str = "NodeClassReady";
    pub const NODE_REGISTRATION_HEALTHY: &str = "NodeRegistrationHealthy";
    pub const LAUNCHED: &str = "Launched";
    pub const REGISTERED: &str = "Registered";
    pub const INITIALIZED: &str = "Initialized";
    pub const CONSISTENT_STATE_FOUND: &str = "ConsistentStateFound";
    pub const CONSOLIDATABLE: &str = "Consolidatable";
    pub const DRIFTED: &str = "Drifted";
    pub const DISRUPTION_REASON: &str = "DisruptionReason";
    pub const DRAINED: &str = "Drained";
    pub const VOLUMES_DETACHED: &str = "VolumesDetached";
    pub const INSTANCE_TERMINATING: &str = "InstanceTerminating";
    pub const READY_FOR_PROVISIONING: &str = "ReadyForProvisioning";
    pub const PROVISIONING: &str = "Provisioning";
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Truth {
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: Symbol,
    pub status: Truth,
    #[serde(default)]
    pub reason: Symbol,
    #[serde(default)]
    pub message: String,
    #[serde(default)]
    pub observed_generation: i64,
    pub last_transition_time: Timestamp,
}

/// An object's `status.conditions`. Setting a condition to what it already is changes nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Conditions(Vec<Condition>);

impl From<Vec<Condition>> for Conditions {
    fn from(conditions: Vec<Condition>) -> Self {
        Self(conditions)
    }
}

impl Conditions {
    /// The schema allows 32,768 bytes, and a longer message would fail the whole write.
    const LONGEST_MESSAGE: usize = 4096;

    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.0.iter().find(|condition| condition.kind == kind)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Condition> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// When the condition became true, if it is.
    pub fn true_since(&self, kind: &str) -> Option<Timestamp> {
        self.get(kind).filter(|found| found.status == Truth::True).map(|found| found.last_transition_time)
    }

    pub fn is_true(&self, kind: &str) -> bool {
        self.true_since(kind).is_some()
    }

    pub fn set(&mut self, kind: &str, status: Truth, reason: &str, message: &str, generation: i64, now: Timestamp) {
        let unchanged = self.get(kind).filter(|old| old.status == status);
        let condition = Condition {
            kind: kind.into(),
            status,
            reason: reason.into(),
            message: message[..message.floor_char_boundary(Self::LONGEST_MESSAGE)].to_owned(),
            observed_generation: generation,
            last_transition_time: unchanged.map_or(whole_seconds(now), |old| old.last_transition_time),
        };
        match self.0.iter_mut().find(|old| old.kind == kind) {
            Some(old) => *old = condition,
            None => self.0.push(condition),
        }
    }

    pub fn set_true(&mut self, kind: &str, generation: i64, now: Timestamp) {
        self.set(kind, Truth::True, kind, "", generation, now);
    }

    pub fn remove(&mut self, kind: &str) {
        self.0.retain(|condition| condition.kind != kind);
    }

    /// Sets `Ready` from the conditions that it depends on, adding those that are missing as unknown.
    pub fn summarize(&mut self, dependencies: &[&str], generation: i64, now: Timestamp) {
        for kind in dependencies {
            if self.get(kind).is_none() {
                let message = "object is awaiting reconciliation";
                self.set(kind, Truth::Unknown, "AwaitingReconciliation", message, generation, now);
            }
        }
        let unmet: Vec<_> =
            dependencies.iter().filter_map(|kind| self.get(kind)).filter(|one| one.status != Truth::True).collect();
        let (status, reason) = match &unmet[..] {
            [] => (Truth::True, condition_types::READY),
            _ if unmet.iter().any(|one| one.status == Truth::False) => (Truth::False, "UnhealthyDependents"),
            _ => (Truth::Unknown, "ReconcilingDependents"),
        };
        let describe = |one: &&Condition| match one.status {
            Truth::False => format!("{}=False ({})", one.kind, one.message),
            status => format!("{}={status:?}", one.kind),
        };
        let message = unmet.iter().map(describe).collect::<Vec<_>>().join(", ");
        self.set(condition_types::READY, status, reason, &message, generation, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn the_transition_time_moves_only_with_the_status() {
        let mut conditions = Conditions::default();
        conditions.set_true("A", 1, at(10));
        conditions.set_true("A", 2, at(20));
        assert_eq!(conditions.true_since("A"), Some(at(10)));
        conditions.set("A", Truth::False, "Broken", "", 2, at(30));
        conditions.set_true("A", 2, at(40));
        assert_eq!(conditions.true_since("A"), Some(at(40)));
    }

    #[test]
    fn ready_follows_its_worst_dependency_and_repeats_the_cause() {
        let mut conditions = Conditions::default();
        let mut ready_after = |change: &dyn Fn(&mut Conditions)| {
            change(&mut conditions);
            conditions.summarize(&["A", "B"], 1, at(0));
            conditions.get("Ready").map(|ready| (ready.status, ready.message.clone())).unwrap()
        };
        assert_eq!(ready_after(&|c| c.set_true("A", 1, at(0))), (Truth::Unknown, "B=Unknown".into()));
        let broken = ready_after(&|c| c.set("B", Truth::False, "Broken", "no subnet", 1, at(0)));
        assert_eq!(broken, (Truth::False, "B=False (no subnet)".into()));
        assert_eq!(ready_after(&|c| c.set_true("B", 1, at(0))), (Truth::True, String::new()));
    }
}
