//! Moves are planned one after another, but may run at once. A later one can then take away the companion, or lower
//! the count of the emptiest zone, that an earlier one relied on.

use std::collections::BTreeMap;

use super::board::Board;
use crate::topology::{Census, Place, Ties};

/// In the unit of a replay's.
const WORK_OF_A_POD: usize = 100;

/// Pods that leave or enter domains, each with its class and its position.
#[derive(Clone, Default)]
pub struct Traffic {
    pub departures: Vec<(usize, Vec<Place>)>,
    pub arrivals: Vec<(usize, Vec<Place>)>,
}

impl Traffic {
    fn join(&mut self, other: &Self) {
        self.departures.extend_from_slice(&other.departures);
        self.arrivals.extend_from_slice(&other.arrivals);
    }

    /// How many could not be bound where they are planned, after all have been evicted.
    fn stuck(&self, board: &Board, census: &Census, work: &mut usize) -> usize {
        let (ties, mut census) = (board.problem.ties, census.clone());
        self.departures.iter().for_each(|(class, position)| census.uncount(&ties[*class], position));
        let (mut queue, mut waiting) = (self.arrivals.iter().collect::<Vec<_>>(), usize::MAX);
        while (1..waiting).contains(&queue.len()) {
            waiting = queue.len();
            *work += waiting * WORK_OF_A_POD;
            queue.retain(|(class, position)| {
                let is_admitted = board.gate(&census, *class).admits(position);
                if is_admitted {
                    census.count_pending(&ties[*class], position);
                }
                !is_admitted
            });
        }
        queue.len()
    }
}

/// The traffic of the moves so far, by circle. Classes of different circles have no tally over domains in common.
pub struct Crossings {
    /// For each class.
    circles: Vec<Option<usize>>,
    so_far: BTreeMap<usize, Traffic>,
}

impl Crossings {
    pub fn new(ties: &[Ties]) -> Self {
        // Each tally leads, through lower ones, to the lowest of its circle.
        let mut links = BTreeMap::new();
        let lowest = |links: &BTreeMap<usize, usize>, tally| {
            std::iter::successors(Some(tally), |at| links.get(at).copied()).last()
        };
        for class in ties {
            let circles: Vec<usize> = tallies(class).filter_map(|tally| lowest(&links, tally)).collect();
            let Some(least) = circles.iter().copied().min() else { continue };
            links.extend(
                circles.into_iter().chain(tallies(class)).filter(|tally| *tally != least).map(|tally| (tally, least)),
            );
        }
        let circles = ties.iter().map(|class| lowest(&links, tallies(class).next()?)).collect();
        Self { circles, so_far: BTreeMap::new() }
    }

    fn by_circle(&self, Traffic { departures, arrivals }: Traffic) -> BTreeMap<usize, Traffic> {
        let mut parts = BTreeMap::<usize, Traffic>::new();
        let placed = |pod: (usize, _)| Some((self.circles[pod.0]?, pod));
        for (circle, pod) in departures.into_iter().filter_map(placed) {
            parts.entry(circle).or_default().departures.push(pod);
        }
        for (circle, pod) in arrivals.into_iter().filter_map(placed) {
            parts.entry(circle).or_default().arrivals.push(pod);
        }
        parts
    }

    /// Whether running it at once with the moves so far holds up no pod that running it after them, on `census`, would not.
    pub fn admit(&self, traffic: Traffic, board: &Board, census: &Census, work: &mut usize) -> bool {
        self.by_circle(traffic).into_iter().all(|(circle, own)| {
            let Some(earlier) = self.so_far.get(&circle) else { return true };
            let (mut together, start) = (earlier.clone(), &board.problem.census);
            together.join(&own);
            let stuck = together.stuck(board, start, work);
            stuck == 0 || stuck <= earlier.stuck(board, start, work) + own.stuck(board, census, work)
        })
    }

    pub fn add(&mut self, traffic: Traffic) {
        for (circle, part) in self.by_circle(traffic) {
            self.so_far.entry(circle).or_default().join(&part);
        }
    }
}

/// Those over domains, which count the class or which it is checked against.
fn tallies(ties: &Ties) -> impl Iterator<Item = usize> {
    let probes = ties.checks.iter().map(|check| &check.probe).chain(&ties.counted_in);
    probes.filter(|probe| probe.slot.is_some()).map(|probe| probe.tally)
}
