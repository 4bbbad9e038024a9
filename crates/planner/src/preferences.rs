//! Preferences are planned as requirements, and given up for the pods that then get no node.

use tenon_model::{Needs, Preference, Requirements, SharedNeeds};

/// Each subset is a class of its own. A pod with more gives up its first few preferences together.
const MOST_CHOICES: usize = 5;

/// What to plan a pod as, from all that it wishes down to what it requires. One preference outweighs all those before
/// it, and none is given up because another cannot be met.
pub fn levels(needs: &SharedNeeds) -> Vec<SharedNeeds> {
    let all = &needs.preferences;
    let together = all.len().saturating_sub(MOST_CHOICES);
    let kept = |subset: usize| {
        all.iter()
            .enumerate()
            .filter(move |(at, _)| subset >> at.saturating_sub(together) & 1 == 1)
            .map(|(_, kept)| kept)
    };
    let is_possible = |term: &Requirements| term.iter().all(|(_, values)| !values.is_empty());
    let hardened = (1..1 << (all.len() - together)).rev().map(|subset| harden(needs, kept(subset)));
    let possible = hardened.filter(|level| level.volume_terms.is_empty() || level.volume_terms.iter().any(is_possible));
    possible.chain([needs.clone()]).collect()
}

fn harden<'a>(needs: &Needs, kept: impl IntoIterator<Item = &'a Preference>) -> SharedNeeds {
    let mut needs = needs.clone();
    for preference in kept {
        match preference {
            Preference::Affinity(term) => needs.affinity.push(term.clone()),
            Preference::AntiAffinity(term) => needs.anti_affinity.push(term.clone()),
            Preference::Spread(rule) => needs.spread.push(rule.clone()),
            // As a node term, it would also narrow the domains of the pod's spreads.
            Preference::Node(wanted) if needs.volume_terms.is_empty() => needs.volume_terms = vec![wanted.clone()],
            Preference::Node(wanted) => {
                needs.volume_terms.iter_mut().for_each(|term: &mut Requirements| *term = term.intersection(wanted));
            }
        }
    }
    needs.into()
}
