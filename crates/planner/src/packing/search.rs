//! Improves on the greedy packing: it empties a few nodes, packs their pods again with some randomness, and keeps the
//! cheapest result. The seeds are fixed, so equal problems get equal answers.

use fastrand::Rng;

use super::greedy::Builder;
use super::guide::Guide;
use super::headroom::Headroom;
use super::yard::Yard;
use super::{Care, Load, Node, pod_count};
use crate::Effort;
use crate::classes::Role;

/// Of a larger plan, only the most wasteful nodes are searched, in parts of this size.
const NODES_PER_SEARCH: usize = 16;
const STEPS_PER_POD: usize = 12;
/// A plan that is too large to be searched whole has little to gain.
const STEPS_OF_A_PART: usize = 200;
const MOST_EMPTIED: usize = 4;
/// At first a step may make its nodes this much dearer, to get out of a dead end.
const LENIENCE: f64 = 0.03;

struct Search<'a> {
    yard: &'a Yard<'a>,
    guide: &'a Guide,
    most_steps: usize,
    effort: Effort,
}

/// `headroom` is what the nodes leave.
pub fn improve(
    yard: &Yard,
    guide: &Guide,
    nodes: Vec<Node>,
    headroom: &Headroom,
    care: Care,
    effort: Effort,
) -> Vec<Node> {
    // Pods that seek each other stay as they are.
    let is_free = |node: &Node| node.pods.iter().all(|(item, _)| yard.items[*item].role == Role::Independent);
    let (mut free, mut settled): (Vec<_>, Vec<_>) = nodes.into_iter().partition(is_free);
    let waste = |node: &Node| 1.0 - guide.total(&node.pods) / guide.cost(yard, node);
    free.sort_by(|a, b| waste(b).total_cmp(&waste(a)));
    let Care { searches, most_steps } = care;
    let most_steps = if free.len() > NODES_PER_SEARCH { most_steps.min(STEPS_OF_A_PART) } else { most_steps };
    settled.extend(free.drain(free.len().min(searches * NODES_PER_SEARCH)..));

    let search = Search { yard, guide, most_steps, effort };
    if free.len() > NODES_PER_SEARCH {
        let parts: Vec<_> = free.chunks(NODES_PER_SEARCH).collect();
        let found = effort.map(&parts, |part| search.run(part, headroom.part(parts.len()), 0));
        settled.extend(found.into_iter().flatten());
    } else {
        let seeds: Vec<_> = (0..searches as u64).collect();
        let found = effort.map(&seeds, |seed| search.run(&free, headroom.clone(), *seed));
        settled.extend(found.into_iter().min_by(|a, b| search.cost(a).total_cmp(&search.cost(b))).unwrap_or(free));
    }
    settled
}

impl Search<'_> {
    fn cost(&self, nodes: &[Node]) -> f64 {
        nodes.iter().map(|node| self.guide.cost(self.yard, node)).sum()
    }

    fn run(&self, start: &[Node], mut headroom: Headroom, seed: u64) -> Vec<Node> {
        let steps = (pod_count(start).saturating_sub(1) * STEPS_PER_POD).min(self.most_steps);
        let (mut nodes, mut best, random) = (start.to_vec(), start.to_vec(), &mut Rng::with_seed(seed));
        let (mut cost, mut least) = (self.cost(start), self.cost(start));
        for step in (0..steps).take_while(|_| !self.effort.is_spent()) {
            random.shuffle(&mut nodes);
            let kept = nodes.len().saturating_sub(random.usize(2..=MOST_EMPTIED));
            let (emptied, mut freed) = (&nodes[kept..], headroom.clone());
            emptied.iter().for_each(|node| freed.refund(&self.yard.bins[node.bin]));
            let (stock, whim) = (self.jumble(emptied, random), random.f64().powi(2) * 0.3);
            let packed = Builder::whimsical(self.yard, self.guide, random, whim).build(stock, &mut freed);

            let (before, after) = (self.cost(emptied), self.cost(&packed));
            let lenience = LENIENCE * random.f64() * (1.0 - step as f64 / steps as f64);
            if after <= before * (1.0 + lenience) && pod_count(&packed) == pod_count(emptied) {
                nodes.splice(kept.., packed);
                (headroom, cost) = (freed, cost + after - before);
                // A billionth of a dollar is more than rounding explains.
                if cost < least - 1.0 {
                    (best, least) = (nodes.clone(), cost);
                }
            }
        }
        best
    }

    /// The pods of some nodes, in their turns but only roughly by size.
    fn jumble(&self, nodes: &[Node], random: &mut Rng) -> Load {
        let mut stock: Load = nodes.iter().flat_map(|node| &node.pods).copied().collect();
        stock.sort_unstable();
        let merged = stock.chunk_by(|a, b| a.0 == b.0).map(|same| (same[0].0, same.iter().map(|(_, pods)| pods).sum()));
        let mut keyed: Vec<_> = merged.map(|entry| (self.guide.worth[entry.0] * (0.3 + random.f64()), entry)).collect();
        keyed.sort_by(|(a, (x, _)), (b, (y, _))| self.yard.turn(*x).cmp(&self.yard.turn(*y)).then(b.total_cmp(a)));
        keyed.into_iter().map(|(_, entry)| entry).collect()
    }
}
