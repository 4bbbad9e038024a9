use std::collections::BTreeSet;
use std::str::FromStr;

use glob::{MatchOptions, Pattern};

use crate::{Labels, Needs, Resources, Symbol};

/// Comma-separated globs, in which no wildcard matches `/`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patterns(Vec<Pattern>);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{pattern:?} is not a glob ({cause}); use names with *, ? or [a-z], separated by commas")]
pub struct PatternError {
    pattern: String,
    cause: &'static str,
}

impl Patterns {
    pub fn matches(&self, name: &str) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.0.iter().any(|pattern| pattern.matches_with(name, options))
    }
}

impl FromStr for Patterns {
    type Err = PatternError;

    fn from_str(list: &str) -> Result<Self, PatternError> {
        let parse = |text: &str| {
            let refuse = |cause| PatternError { pattern: text.to_owned(), cause };
            match text {
                _ if text.contains("**") => Err(refuse("** would match /")),
                _ if text.contains(char::is_whitespace) => Err(refuse("no name has a space")),
                _ => Pattern::new(text).map_err(|error| refuse(error.msg)),
            }
        };
        list.split(',').map(str::trim).filter(|text| !text.is_empty()).map(parse).collect::<Result<_, _>>().map(Self)
    }
}

/// Resources and labels that nodes gain some time after they boot, so that no catalogue can promise them.
///
/// A planned or starting node that lacks one is assumed to gain it. A node that has it is believed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LateItems {
    pub resources: Patterns,
    pub labels: Patterns,
}

impl LateItems {
    /// CPU, memory, pods, ephemeral storage and volume slots are never late, whatever the patterns say.
    pub fn is_late_resource(&self, name: &str) -> bool {
        use crate::keys::{CPU, EPHEMERAL_STORAGE, MEMORY, PODS, VOLUME_SLOTS_PREFIX};
        ![CPU, MEMORY, PODS, EPHEMERAL_STORAGE].contains(&name)
            && !name.starts_with(VOLUME_SLOTS_PREFIX)
            && self.resources.matches(name)
    }

    /// Older configurations list label keys among the resources.
    pub fn is_late_label(&self, key: &str) -> bool {
        self.labels.matches(key) || self.resources.matches(key)
    }

    /// The late items that a node lacks, or has with another value or in a smaller amount than the pod needs.
    pub fn unmet(&self, needs: &Needs, labels: &Labels, allocatable: &Resources) -> BTreeSet<Symbol> {
        let short = needs.requests.extended().filter(|(name, wanted)| allocatable.get(name) < *wanted);
        let resources = short.map(|(name, _)| name).filter(|name| self.is_late_resource(name)).map(Symbol::from);
        let terms = if needs.node_terms.iter().any(|term| term.matches(labels)) { &[] } else { &needs.node_terms[..] };
        let failing = terms.iter().flat_map(|term| term.iter()).filter(|(key, values)| !values.allows(labels.get(key)));
        resources.chain(failing.map(|(key, _)| key).filter(|key| self.is_late_label(key)).cloned()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_stays_on_its_side_of_the_slash() {
        let patterns: Patterns = " devices.kubevirt.io/kvm, ,tsc.io/frequency-*,vendor*,".parse().unwrap();
        for name in ["devices.kubevirt.io/kvm", "tsc.io/frequency-2999", "vendor.io"] {
            assert!(patterns.matches(name), "{name}");
        }
        for name in ["devices.kubevirt.io/kvm2", "tsc.io/frequency-1/x", "vendor.io/gpu", ""] {
            assert!(!patterns.matches(name), "{name}");
        }
    }

    #[test]
    fn a_malformed_pattern_is_named() {
        for list in ["ok,a[", "ok,a/**", "ok,a b"] {
            assert_eq!(list.parse::<Patterns>().unwrap_err().pattern, list[3..]);
        }
    }

    #[test]
    fn resource_patterns_cover_labels_but_not_the_other_way_round() {
        let late = LateItems { resources: "a/*,*".parse().unwrap(), labels: "b/*".parse().unwrap() };
        assert!(late.is_late_label("a/x") && late.is_late_label("b/x") && late.is_late_resource("a/x"));
        assert!(!late.is_late_resource("b/x") && !late.is_late_resource("cpu"));
        assert!(!late.is_late_resource(crate::keys::EBS_SLOTS));
    }
}
