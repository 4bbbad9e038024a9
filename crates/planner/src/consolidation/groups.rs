//! Which nodes to try replacing together. There are too many subsets to try all.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::keys;

use super::mover::Mover;
use crate::problem::Problem;

/// Every node of a command is read in each of its rounds, and all of them stay if one must.
const RUN_LENGTHS: [usize; 6] = [2, 3, 4, 6, 8, 10];
/// Every two of this many first nodes are tried, and every three of that many.
const PAIRED: usize = 10;
const TRIPLED: usize = 6;

/// Positions in `ranked`, which has the most wasteful nodes first. Runs of neighbours in rank come from the whole
/// cluster, from each pool, and from each zone of a pool, since pods are often tied to those.
pub fn groups(problem: &Problem, ranked: &[&Mover]) -> BTreeSet<Vec<usize>> {
    let mut lists = BTreeMap::<_, Vec<usize>>::new();
    for (at, node) in ranked.iter().enumerate() {
        let (pool, zone) = (&node.candidate.pool.meta.name, problem.berths[node.berth].host.labels.get(keys::ZONE));
        for key in [(None, None), (Some(pool), None), (Some(pool), zone)].into_iter().collect::<BTreeSet<_>>() {
            lists.entry(key).or_default().push(at);
        }
    }
    let mut groups: BTreeSet<Vec<usize>> = (0..ranked.len()).map(|at| vec![at]).collect();
    for (list, length) in lists.values().flat_map(|list| RUN_LENGTHS.map(|length| (list, length))) {
        groups.extend(list.chunks(length).map(<[usize]>::to_vec));
    }
    for (second, first) in (0..ranked.len().min(PAIRED)).flat_map(|last| (0..last).map(move |first| (last, first))) {
        groups.insert(vec![first, second]);
        groups.extend((second + 1..ranked.len().min(TRIPLED)).map(|third| vec![first, second, third]));
    }
    groups
}
