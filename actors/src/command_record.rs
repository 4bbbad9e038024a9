use serde::{Deserialize, Serialize};
use tenon_model::{DisruptionReason, Node, Symbol, keys};

/// The durable record of a voluntary disruption: the JSON in a Node's `tenon/command` annotation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandRecord {
    #[serde(rename = "v")]
    format: u32,
    pub id: Symbol,
    pub reason: DisruptionReason,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    /// Tainted, and still free to return to service.
    Fenced,
    /// Verified. Whoever reads this deletes the claim.
    Committed,
}

impl CommandRecord {
    const FORMAT: u32 = 1;

    pub fn new(id: Symbol, reason: DisruptionReason, phase: Phase) -> Self {
        Self { format: Self::FORMAT, id, reason, phase }
    }

    /// A record is void once someone lifts the taint. So is one that this release cannot read: aborting is safe.
    pub fn of(node: &Node) -> Option<Self> {
        let record: Self = serde_json::from_str(node.command_record.as_ref()?).ok()?;
        (record.format == Self::FORMAT && node.has_taint(keys::DISRUPTED_TAINT)).then_some(record)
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

    const STORED: &str = r#"{"v":1,"id":"k3x9","reason":"Empty","phase":"committed"}"#;

    fn node(record: &str, taints: Vec<Taint>) -> Node {
        Node { command_record: Some(record.to_owned()), taints, ..Node::default() }
    }

    #[test]
    fn the_stored_format_is_stable() {
        let record = CommandRecord::new("k3x9".into(), DisruptionReason::Empty, Phase::Committed);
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
