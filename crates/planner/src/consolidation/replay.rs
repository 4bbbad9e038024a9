//! Whether evicted pods all find a node when kube-scheduler places them its own way.
//!
//! It prefers empty nodes, and also weighs much that Tenon does not know. So a drain is played through several times,
//! with its scores blurred, and must end well each time.

use std::cmp::Reverse;

use fastrand::Rng;
use tenon_model::Resources;

use super::board::{Board, Seating};
use super::eviction_tier;
use crate::room::Room;
use crate::topology::{Place, Ties};

/// kube-scheduler too stops looking when it has found enough nodes.
const NODES_SCORED: usize = 24;
const MOST_REPLAYS: usize = 8;
/// Larger drains are played fewer times: chance evens out in them.
const PODS_REPLAYED: usize = 600;
/// On the scale of the scores, which is 0 to 2.
const BLUR: f64 = 0.6;

/// Moves whose pods are evicted together.
#[derive(Clone, Default)]
pub struct Convoy {
    /// The class of each pod, and the berth that it leaves.
    pub pods: Vec<(usize, usize)>,
    /// Templates and offerings.
    pub launches: Vec<(usize, usize)>,
}

impl Convoy {
    pub fn replays(&self) -> usize {
        (PODS_REPLAYED / self.pods.len().max(1)).clamp(1, MOST_REPLAYS)
    }
}

pub struct Replay<'a> {
    pub board: &'a Board<'a>,
    /// Before any of the pods has moved.
    pub start: &'a Seating<'a>,
    /// For each berth.
    pub leaving: &'a [bool],
    pub convoy: &'a Convoy,
}

impl Replay<'_> {
    /// Adds to `work` about one for each node that it looks at.
    pub fn ends_well(&self, work: &mut usize) -> bool {
        (0..self.convoy.replays()).all(|seed| self.play(&mut Rng::with_seed(seed as u64), work))
    }

    fn play(&self, random: &mut Rng, work: &mut usize) -> bool {
        let problem = self.board.problem;
        let mut seating = self.start.clone();
        let launched = self.convoy.launches.iter().map(|(id, offering)| problem.templates[*id].room(*offering));
        seating.rooms.extend(launched.cloned().map(Room::with_free));
        for (class, berth) in &self.convoy.pods {
            let ties = &problem.ties[*class];
            seating.census.uncount(ties, &problem.berths[*berth].position(ties));
        }
        let mut queue: Vec<usize> = self.convoy.pods.iter().map(|(class, _)| *class).collect();
        random.shuffle(&mut queue);
        queue.sort_by_cached_key(|class| Reverse(eviction_tier(problem.classes[*class].stated)));
        // A pod that a spread or an affinity holds back is tried again once others are bound.
        loop {
            let before = queue.len();
            queue.retain(|class| !self.bind(&mut seating, *class, random, work));
            if queue.is_empty() || queue.len() == before {
                return queue.is_empty();
            }
        }
    }

    fn bind(&self, seating: &mut Seating, class: usize, random: &mut Rng, work: &mut usize) -> bool {
        let problem = self.board.problem;
        let (needs, ties) = (&problem.classes[class].needs, &problem.ties[class]);
        let (welcomes, gate) = (self.board.welcomes(class), self.board.gate(&seating.census, class));
        let is_welcome = |site: usize| match self.launch(site) {
            Some((id, offering)) => problem.offers[class].get(&id).is_some_and(|set| set.contains(offering)),
            None => welcomes[site] && !self.leaving[site],
        };
        let first = random.usize(..seating.rooms.len().max(1));
        let sites = (first..seating.rooms.len()).chain(0..first).inspect(|_| *work += 1);
        let feasible = sites.filter(|site| {
            let room = &seating.rooms[*site];
            needs.requests.fits_in(&room.free)
                && is_welcome(*site)
                && room.capacity_at_any_size(needs, ties, gate.is_founder) > 0
                && gate.admits(&self.position(*site, ties))
        });
        let scored = feasible.take(NODES_SCORED).map(|site| {
            (score(&needs.requests, &seating.rooms[site].free, self.size(site)) + BLUR * random.f64(), site)
        });
        let Some((_, site)) = scored.max_by(|(a, _), (b, _)| a.total_cmp(b)) else { return false };
        *work += 8 * NODES_SCORED;
        seating.census.count_pending(ties, &self.position(site, ties));
        seating.rooms[site].add(needs, ties, 1);
        true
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

    fn size(&self, site: usize) -> &Resources {
        match self.launch(site) {
            Some((id, offering)) => self.board.problem.templates[id].room(offering),
            None => &self.board.problem.berths[site].host.allocatable,
        }
    }
}

/// How empty the node would be, and how evenly it would use its CPU and memory.
fn score(requests: &Resources, free: &Resources, size: &Resources) -> f64 {
    let share = |free: i64, wanted: i64, size: i64| (free as f64 - wanted as f64) / size.max(1) as f64;
    let (cpu, memory) = (share(free.cpu, requests.cpu, size.cpu), share(free.memory, requests.memory, size.memory));
    (cpu + memory) / 2.0 + 1.0 - (cpu - memory).abs() / 2.0
}
