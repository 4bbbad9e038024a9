use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tenon_model::{DisruptionReason, Node, Symbol, Uid, keys};

/// The durable record of a voluntary disruption: the JSON in the `tenon/command` annotation of each of its Nodes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandRecord {
    #[serde(rename = "v")]
    pub(crate) format: u32,
    pub id: Symbol,
    pub reason: DisruptionReason,
    pub phase: Phase,
    /// Of the leader that last wrote it. Each leader's is higher than those before.
    pub epoch: u64,
    /// Every Node of the command.
    pub nodes: Vec<Uid>,
    /// The claims that are launched for their pods.
    pub replacements: Vec<Symbol>,
    /// The drain begins by then, or never.
    pub deadline: Timestamp,
    /// A claim's `terminationGracePeriod` runs from here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draining_since: Option<Timestamp>,
    /// Once committed: pods that tolerate the taint and came back after an eviction. They get no second one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub returned: Vec<Uid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Tainted, and still free to return to service.
    Fenced,
    /// Out of load balancers, and its pods are being evicted. It can still return to service.
    Draining,
    /// Verified. Whoever reads this deletes the claim.
    Committed,
}

impl CommandRecord {
    pub(crate) const FORMAT: u32 = 1;

    /// A record is void once someone lifts the taint. So is one that this release cannot read: aborting is safe.
    pub fn of(node: &Node) -> Option<Self> {
        Self::stored(node).filter(|_| node.has_taint(keys::DISRUPTED_TAINT))
    }

    /// Even one whose taint has been lifted.
    pub(crate) fn stored(node: &Node) -> Option<Self> {
        let record: Self = serde_json::from_str(node.command_record.as_ref()?).ok()?;
        (record.format == Self::FORMAT).then_some(record)
    }

    pub fn is_committed(node: &Node) -> bool {
        Self::of(node).is_some_and(|record| record.phase == Phase::Committed)
    }

    pub fn encode(&self) -> String {
        // Plain fields always serialise.
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::Taint;

    use super::*;

    const STORED: &str = concat!(
        r#"{"v":1,"id":"k3x9","reason":"Drifted","phase":"draining","epoch":7,"nodes":["u1"],"replacements":["pool-b2"],"#,
        r#""deadline":"1970-01-01T00:15:00Z","drainingSince":"1970-01-01T00:01:00Z","returned":["u2"]}"#,
    );

    fn node(record: &str, taints: Vec<Taint>) -> Node {
        Node { command_record: Some(record.to_owned()), taints, ..Node::default() }
    }

    #[test]
    fn the_stored_format_is_stable() {
        let record = CommandRecord {
            format: CommandRecord::FORMAT,
            id: "k3x9".into(),
            reason: DisruptionReason::Drifted,
            phase: Phase::Draining,
            epoch: 7,
            nodes: vec!["u1".into()],
            replacements: vec!["pool-b2".into()],
            deadline: Timestamp::constant(900, 0),
            draining_since: Some(Timestamp::constant(60, 0)),
            returned: vec!["u2".into()],
        };
        assert_eq!(record.encode(), STORED);
        assert_eq!(CommandRecord::of(&node(STORED, vec![Taint::disrupted()])), Some(record));
    }

    #[test]
    fn a_record_without_its_taint_or_in_another_format_is_void() {
        assert_eq!(CommandRecord::of(&node(STORED, Vec::new())), None);
        for text in [&STORED.replace(":1,", ":2,"), "", "{}"] {
            assert_eq!(CommandRecord::of(&node(text, vec![Taint::disrupted()])), None, "{text}");
        }
    }
}
