//! A candidate, in the planner's terms.

use std::cmp::Reverse;
use std::collections::HashMap;

use tenon_model::{CapacityType, Pod, Price};

use super::board::Board;
use super::{Candidate, disruption_cost, eviction_tier};

/// Pods, each with the class that it is planned as.
pub type Party<'a> = Vec<(usize, &'a Pod)>;

pub struct Mover<'a> {
    pub candidate: &'a Candidate,
    pub berth: usize,
    /// With all of their preferences.
    pub wishing: Party<'a>,
    /// With the preferences that are met where they are.
    pub pods: Party<'a>,
}

impl<'a> Mover<'a> {
    /// Leaves out a candidate that the snapshot does not have.
    pub fn all(board: &Board<'a>, candidates: &'a [Candidate]) -> Vec<Self> {
        let problem = board.problem;
        let berths: HashMap<_, _> = problem.berths.iter().enumerate().map(|(at, berth)| (&berth.host.id, at)).collect();
        let first_levels = problem.classes.iter().enumerate().filter(|(_, class)| class.level == 0);
        let classes: HashMap<*const Pod, usize> =
            first_levels.flat_map(|(at, class)| class.pods.iter().map(move |pod| (&raw const **pod, at))).collect();
        let mover = |candidate: &'a Candidate| {
            let berth = *berths.get(&candidate.host)?;
            let classed = candidate.pods.iter().map(|pod| Some((*classes.get(&&raw const **pod)?, &**pod)));
            let wishing: Party = classed.collect::<Option<_>>()?;
            Some(Self { candidate, berth, pods: as_satisfied(board, berth, &wishing), wishing })
        };
        candidates.iter().filter_map(mover).collect()
    }

    pub fn price(&self) -> Price {
        self.candidate.purchase.as_ref().map_or(Price(0), |purchase| purchase.price)
    }

    pub fn is_bought_as(&self, capacity_type: CapacityType) -> bool {
        self.candidate.purchase.as_ref().is_some_and(|purchase| purchase.capacity_type == capacity_type)
    }

    /// What its removal costs its pods.
    pub fn upset(&self) -> f64 {
        disruption_cost(&self.candidate.pods)
    }

    /// With none of their preferences.
    pub fn requiring(&self, board: &Board) -> Party<'a> {
        self.pods.iter().map(|(class, pod)| (board.problem.last_level(*class), *pod)).collect()
    }
}

/// In the order in which they would be evicted, and largest first within that.
pub fn in_turn<'a>(pods: impl Iterator<Item = (usize, &'a Pod)>) -> Party<'a> {
    let mut party: Party = pods.collect();
    party.sort_by_key(|(class, pod)| (Reverse(eviction_tier(&pod.needs)), *class));
    party
}

/// Takes the pods that have preferences off their node, and puts each back at the first level that the node meets.
fn as_satisfied<'a>(board: &Board, at: usize, wishing: &Party<'a>) -> Party<'a> {
    let (problem, mut party) = (board.problem, wishing.clone());
    let berth = &problem.berths[at];
    let mut choosy: Vec<_> = party.iter_mut().filter(|(class, _)| problem.classes[*class].fallback.is_some()).collect();
    if !choosy.is_empty() {
        let (mut census, mut neighbours) = (problem.census.clone(), problem.rooms[at].neighbours.clone());
        for ties in choosy.iter().map(|(class, _)| &problem.ties[*class]) {
            census.uncount(ties, &berth.position(ties));
            neighbours.remove(ties);
        }
        for (class, _) in &mut choosy {
            while let Some(fallback) = problem.classes[*class].fallback {
                let (ties, gate) = (&problem.ties[*class], board.gate(&census, *class));
                if berth.labels.meets_any(&problem.classes[*class].terms)
                    && gate.admits(&berth.position(ties))
                    && neighbours.capacity(ties, gate.is_founder) > 0
                {
                    break;
                }
                *class = fallback;
            }
            let ties = &problem.ties[*class];
            census.count_pending(ties, &berth.position(ties));
            neighbours.add(ties, 1);
        }
    }
    party
}
