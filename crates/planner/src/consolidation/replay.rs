//! Whether evicted pods all find a node when kube-scheduler places them its own way.
//!
//! It prefers empty nodes, and also weighs much that Tenon does not know. So a drain is played through several times,
//! with its scores blurred, and must end well each time.

use std::cmp::Reverse;

use fastrand::Rng;

use super::board::Board;
use super::eviction_tier;
use super::seating::{Rooms, Rough, Seating};
use crate::room::Room;
use crate::topology::{Census, Place, Ties};

/// kube-scheduler too stops looking when it has found enough nodes.
const NODES_SCORED: usize = 24;
const MOST_REPLAYS: usize = 8;
/// Larger drains are played fewer times: chance evens out in them.
const PODS_REPLAYED: usize = 600;
/// On the scale of the scores, which is 0 to 2.
const BLUR: f32 = 0.6;
/// Bounds the replays of one review to about half a second.
const MOST_WORK: usize = 100_000_000;
/// Short convoys are played several times, so their work grows more slowly than the square.
const LEAST_WORK_IN_WAVES: usize = 60_000_000;

/// Work grows with the square of a convoy, so waves need less of it to go as far as one convoy would.
pub fn most_work(first_wave: Option<usize>) -> usize {
    first_wave.map_or(MOST_WORK, |work| MOST_WORK.saturating_mul(work).isqrt().max(LEAST_WORK_IN_WAVES))
}

/// Moves whose pods are evicted together.
#[derive(Clone, Default)]
pub struct Convoy {
    /// The class of each pod, and the berth that it leaves.
    pub pods: Vec<(usize, usize)>,
    /// Templates and offerings.
    pub launches: Vec<(usize, usize)>,
    pub moves: usize,
}

impl Convoy {
    pub fn replays(&self) -> usize {
        (PODS_REPLAYED / self.pods.len().max(1)).clamp(1, MOST_REPLAYS)
    }
}

pub struct Replay<'a> {
    pub board: &'a Board<'a>,
    /// For each berth.
    pub leaving: &'a [bool],
    pub convoy: &'a Convoy,
}

impl Replay<'_> {
    /// `start` is from before any of the pods has moved, and is left as it was. Adds to `work` about one for each node
    /// that it looks at.
    pub fn ends_well(&self, start: &mut Seating, work: &mut usize) -> bool {
        let (problem, mut census) = (self.board.problem, start.census.clone());
        for (class, berth) in &self.convoy.pods {
            let ties = &problem.ties[*class];
            census.uncount(ties, &problem.berths[*berth].position(ties));
        }
        let launched = self.convoy.launches.iter().map(|(id, offering)| problem.templates[*id].room(*offering));
        start.rooms.extend(launched.cloned().map(Room::with_free));
        let mut play = |seed| self.play(census.clone(), &mut start.rooms, &mut Rng::with_seed(seed), work);
        let ends_well = (0..self.convoy.replays() as u64).all(&mut play);
        start.rooms.truncate(self.leaving.len());
        ends_well
    }

    fn play(&self, mut census: Census, rooms: &mut Rooms, random: &mut Rng, work: &mut usize) -> bool {
        let problem = self.board.problem;
        let mut queue: Vec<usize> = self.convoy.pods.iter().map(|(class, _)| *class).collect();
        random.shuffle(&mut queue);
        queue.sort_by_cached_key(|class| Reverse(eviction_tier(problem.classes[*class].stated)));
        let (mut bound, mut waiting) = (Vec::new(), usize::MAX);
        // A pod that a spread or an affinity holds back is tried again once others are bound.
        while (1..waiting).contains(&queue.len()) {
            waiting = queue.len();
            queue.retain(|class| {
                let Some(site) = self.choose(&census, rooms, *class, random, work) else { return true };
                let ties = &problem.ties[*class];
                census.count_pending(ties, &self.position(site, ties));
                rooms.add(site, &problem.classes[*class].needs, ties);
                bound.push((*class, site));
                false
            });
        }
        for (class, site) in bound.into_iter().rev() {
            rooms.remove(site, &problem.classes[class].needs, &problem.ties[class]);
        }
        queue.is_empty()
    }

    fn choose(
        &self,
        census: &Census,
        rooms: &Rooms,
        class: usize,
        random: &mut Rng,
        work: &mut usize,
    ) -> Option<usize> {
        let problem = self.board.problem;
        let (requests, ties) = (&problem.classes[class].needs.requests, &problem.ties[class]);
        let (mut usher, wanted, sites) = (self.board.usher(census, class), Rough::of(requests), rooms.count());
        let first = random.usize(..sites.max(1));
        let (mut found, mut count, mut looked_at) = ([0; NODES_SCORED], 0, sites);
        'search: for part in [first..sites, 0..first] {
            for site in rooms.that_may_hold(part, wanted) {
                let is_allowed = match self.launch(site) {
                    Some((id, offering)) => {
                        problem.offers[class].get(&id).is_some_and(|set| set.contains(offering))
                            && usher.gate.admits(&self.position(site, ties))
                    }
                    None => !self.leaving[site] && usher.allows(site),
                };
                if is_allowed && usher.fits(&rooms[site]) {
                    found[count] = site;
                    count += 1;
                    if count == NODES_SCORED {
                        looked_at = (site + sites - first) % sites + 1;
                        break 'search;
                    }
                }
            }
        }
        *work += looked_at + count.min(1) * 8 * NODES_SCORED;
        // Apart from the search, whose mispredicted branches would keep the divisions from overlapping.
        let blurred = |site: &usize| {
            (score(rooms.free(*site).shares_without(wanted, self.size(*site))) + BLUR * random.f64() as f32, *site)
        };
        found[..count].iter().map(blurred).max_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, site)| site)
    }

    /// The sites are the berths, and then the launches.
    fn launch(&self, site: usize) -> Option<(usize, usize)> {
        self.convoy.launches.get(site.checked_sub(self.leaving.len())?).copied()
    }

    fn position(&self, site: usize, ties: &Ties) -> Vec<Place> {
        match self.launch(site) {
            Some((id, offering)) => self.board.problem.templates[id].position(ties, offering),
            None => self.board.problem.berths[site].position(ties),
        }
    }

    fn size(&self, site: usize) -> Rough {
        match self.launch(site) {
            Some((id, offering)) => Rough::of(self.board.problem.templates[id].room(offering)),
            None => self.board.sizes[site],
        }
    }
}

/// How empty the node would be, and how evenly it would use its CPU and memory.
fn score([cpu, memory]: [f32; 2]) -> f32 {
    (cpu + memory) / 2.0 + 1.0 - (cpu - memory).abs() / 2.0
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each move replays those of its wave.
    fn reach(work_for_a_move: usize, wave: usize) -> usize {
        let (mut work, mut first_wave, mut moves) = (0, None, 0);
        while work <= most_work(first_wave) {
            work += (moves % wave + 1) * work_for_a_move;
            moves += 1;
            first_wave = first_wave.or((moves == wave).then_some(work));
        }
        moves
    }

    #[test]
    fn waves_go_at_least_as_far_as_one_convoy_however_many_pods_a_node_has() {
        for work in (500..30_000).step_by(500) {
            assert!(reach(work, 100) >= reach(work, usize::MAX), "{work}");
        }
    }
}
