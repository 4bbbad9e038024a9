//! Matching node selectors against a node whose labels may not all be there yet.

use tenon_model::{Catalog, Labels, LateItems, Requirements, Symbol, ValueSet};

use crate::Host;

#[derive(Clone, Copy)]
pub struct NodeLabels<'a> {
    labels: &'a Labels,
    /// Of a node that is not launched yet.
    undecided: Option<&'a Requirements>,
    /// Of a node that is planned or starting.
    late: Option<&'a LateItems>,
}

pub enum Label<'a> {
    Absent,
    Is(&'a Symbol),
    /// The launch will settle it, within these values if any are known.
    Open(Option<&'a ValueSet>),
}

impl<'a> NodeLabels<'a> {
    pub fn of_host(host: &'a Host, late: &'a LateItems) -> Self {
        let undecided = Some(&host.undecided).filter(|undecided| !undecided.is_empty());
        Self { labels: &host.labels, undecided, late: host.starting.then_some(late) }
    }

    pub fn planned(labels: &'a Labels, late: &'a LateItems) -> Self {
        Self { labels, undecided: None, late: Some(late) }
    }

    pub fn get(&self, key: &str) -> Label<'a> {
        match (self.labels.get(key), self.undecided.map(|undecided| undecided.get(key))) {
            (Some(value), _) => Label::Is(value),
            (None, Some(Some(values))) if *values == ValueSet::absent() => Label::Absent,
            (None, Some(Some(values))) => values.sole_value().map_or(Label::Open(Some(values)), Label::Is),
            (None, Some(None)) if Catalog::decides(key) => Label::Open(None),
            (None, _) => Label::Absent,
        }
    }

    /// Whether the label is sure to be as wanted, or is one that the node is assumed to gain.
    pub fn guarantees(&self, key: &str, wanted: &ValueSet) -> bool {
        let is_late = || self.late.is_some_and(|late| late.is_late_label(key));
        match self.get(key) {
            Label::Is(value) => wanted.allows(Some(value)),
            Label::Absent => wanted.allows(None) || is_late(),
            Label::Open(Some(possible)) => possible.is_within(wanted) || (possible.allows(None) && is_late()),
            Label::Open(None) => is_late(),
        }
    }

    pub fn meets(&self, term: &Requirements) -> bool {
        term.iter().all(|(key, wanted)| self.guarantees(key, wanted))
    }

    /// With no terms, every node does.
    pub fn meets_any(&self, terms: &[Requirements]) -> bool {
        terms.is_empty() || terms.iter().any(|term| self.meets(term))
    }
}
