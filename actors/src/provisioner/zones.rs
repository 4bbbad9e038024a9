//! Pending pods by the zone that their node selectors and volumes tie them to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tenon_model::{Needs, Requirements, Symbol, keys};
use tenon_planner::Snapshot;

/// Under the name of the one zone that they can run in, or `flexible`, or `none`.
pub(super) fn pending_by_zone(snapshot: &Snapshot) -> BTreeMap<&str, usize> {
    let zones: BTreeSet<_> = snapshot.supplies.iter().flat_map(|supply| supply.catalog.zones()).collect();
    let (mut known, mut counts) = (HashMap::new(), BTreeMap::new());
    for pod in &snapshot.pending {
        let zone = known.entry(&pod.needs).or_insert_with(|| {
            match zones.iter().filter(|zone| allows(&pod.needs, zone)).collect::<Vec<_>>()[..] {
                [] => "none",
                [zone] => zone.as_str(),
                _ => "flexible",
            }
        });
        *counts.entry(*zone).or_default() += 1;
    }
    counts
}

fn allows(needs: &Needs, zone: &Symbol) -> bool {
    let term_allows = |term: &Requirements| term.get(keys::ZONE).is_none_or(|zones| zones.allows(Some(zone)));
    [&needs.node_terms, &needs.volume_terms].iter().all(|terms| terms.is_empty() || terms.iter().any(term_allows))
}
