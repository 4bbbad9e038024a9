//! Preferences are planned as requirements, and given up one at a time for the pods that then get no node.

use tenon_model::{Needs, Preference, Requirements, SharedNeeds};

/// Each level is a class of its own. A pod with more gives up its first few preferences together.
const MOST_LEVELS: usize = 16;

/// What to plan a pod as, from all that it wishes down to what it requires.
pub fn levels(needs: &SharedNeeds) -> Vec<SharedNeeds> {
    let all = &needs.preferences[..];
    let is_node = |preference: &Preference| matches!(preference, Preference::Node(_));
    let mut levels = Vec::new();
    for first in (0..all.len()).filter(|first| *first == 0 || first + MOST_LEVELS / 2 >= all.len()) {
        let kept = &all[first..];
        levels.push(harden(needs, kept));
        // Node terms often rank choices that exclude each other, so the lighter ones get a turn after the heaviest.
        if let [last, rest @ ..] = kept
            && is_node(last)
            && !rest.iter().any(is_node)
        {
            let lighter = all[..first].iter().rev().filter(|other| is_node(other));
            levels.extend(lighter.map(|other| harden(needs, [other].into_iter().chain(rest))));
        }
    }
    levels.truncate(MOST_LEVELS - 1);
    levels.push(needs.clone());
    levels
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
