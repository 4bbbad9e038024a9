//! Gives each pod a host or, failing that, the position that its new node must have.
//!
//! Topology is decided here, a pod at a time, before any node is chosen. The packer can then put a zone's whole share
//! of a spread on one node, which it could not if it had to keep the skew as it went.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use tenon_model::{OfferingSet, Price};

use crate::classes::Class;
use crate::draft::Draft;
use crate::feasibility::{Offers, Template};
use crate::problem::Problem;
use crate::progress::Progress;
use crate::room::Room;
use crate::topology::{Census, Place, Reach, Rule, Ties};
use crate::variety::worth_packing;

/// What comes before price. Less is better.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Standing {
    avoided: bool,
    weight: Reverse<i32>,
    exotic: bool,
}

impl Standing {
    /// Of a node for a class, and then its price.
    pub fn of(class: &Class, template: &Template, offering: usize) -> (Self, Price) {
        let (pool, exotic) = (template.shelf.pool, template.shelf.exotic.contains(offering));
        (Self { avoided: class.avoids(&pool.taints), weight: Reverse(pool.weight), exotic }, template.price(offering))
    }
}

/// A position in which a node can be launched for a class.
pub struct Cell {
    pub position: Vec<Place>,
    offers: Offers,
    best: (Standing, Price),
}

/// What can be launched for one class now.
#[derive(Default)]
pub struct Outlook {
    pub cells: Vec<Cell>,
    pub reach: Reach,
}

impl Outlook {
    /// `launchable` has a set for each pool.
    pub fn new(problem: &Problem, drafts: &[Draft], index: usize, launchable: &[OfferingSet]) -> Self {
        let ties = &problem.ties[index];
        let own = cells(problem, index, ties, launchable);
        // A preference for some nodes takes no domain out of a spread.
        let required = problem.last_level(index);
        let all = (required != index && ties.is_spread()).then(|| cells(problem, required, ties, launchable));
        let cells = all.as_ref().unwrap_or(&own);

        // A domain that only a last resort can supply is no reason to resort to it: kube-scheduler never sees it.
        let resort = |cell: &Cell| (cell.best.0.avoided, cell.best.0.exotic);
        let mildest = cells.iter().map(resort).min();
        let supplied = cells.iter().filter(|cell| Some(resort(cell)) == mildest).map(|cell| cell.position.clone());
        let planned = drafts.iter().map(|draft| problem.templates[draft.template].position(ties, draft.offering));
        let mut reach = vec![BTreeSet::new(); ties.axes.len()];
        for position in supplied.chain(planned) {
            for (domains, place) in reach.iter_mut().zip(position) {
                if let Place::In(domain) = place {
                    domains.insert(domain);
                }
            }
        }
        Self { cells: own, reach }
    }
}

fn cells(problem: &Problem, index: usize, ties: &Ties, launchable: &[OfferingSet]) -> Vec<Cell> {
    let (class, mut cells) = (&problem.classes[index], BTreeMap::<Vec<Place>, Cell>::new());
    for (id, suited) in &problem.offers[index] {
        let template = &problem.templates[*id];
        for (position, set) in template.by_position(ties, &**suited & &launchable[template.pool]) {
            let set = worth_packing(problem, template, set, &class.needs.requests);
            let Some(cheapest) = template.shortlist(&set, &class.needs.requests).first().copied() else { continue };
            let best = Standing::of(class, template, cheapest);
            let cell = cells.entry(position.clone()).or_insert(Cell { position, offers: Offers::new(), best });
            cell.best = cell.best.min(best);
            cell.offers.insert(*id, if set == **suited { suited.clone() } else { Rc::new(set) });
        }
    }
    cells.into_values().collect()
}

/// Pods of one class that need new nodes, from among the same offerings.
pub struct Lot<'a> {
    pub class: usize,
    pub offers: &'a Offers,
    pub pods: u32,
    /// Its pods must share a node with others like them, of which there are none yet.
    pub founds_node: bool,
}

pub enum Target {
    Berth(usize),
    Lot(usize),
}

#[derive(Default)]
pub struct Assignment<'a> {
    /// A class and a target for each pod, in an order in which kube-scheduler could bind them.
    pub steps: Vec<(usize, Target)>,
    pub lots: Vec<Lot<'a>>,
}

struct Assigner<'a> {
    problem: &'a Problem<'a>,
    outlooks: &'a [Outlook],
    census: Census<'a>,
    rooms: Vec<Room>,
    waiting: Vec<u32>,
    quotas: Vec<u32>,
    lot_of_cell: BTreeMap<(usize, usize), usize>,
    assignment: Assignment<'a>,
}

/// `quotas` has, for each class, the most pods that may be given new nodes.
pub fn assign<'a>(
    problem: &'a Problem,
    progress: &Progress<'a>,
    outlooks: &'a [Outlook],
    quotas: &[u32],
) -> Assignment<'a> {
    let mut assigner = Assigner {
        problem,
        outlooks,
        census: progress.census.clone(),
        rooms: progress.rooms.clone(),
        waiting: progress.waiting.clone(),
        quotas: quotas.to_vec(),
        lot_of_cell: BTreeMap::new(),
        assignment: Assignment::default(),
    };
    let mut classes: Vec<usize> = (0..problem.classes.len()).filter(|class| progress.waiting[*class] > 0).collect();
    loop {
        let before = assigner.assignment.steps.len();
        classes.iter().for_each(|class| assigner.assign_class(*class));
        classes.retain(|class| assigner.waiting[*class] > 0 && problem.ties[*class].depends_on_others());
        if assigner.assignment.steps.len() == before {
            return assigner.assignment;
        }
    }
}

type BerthsByPosition = BTreeMap<Vec<Place>, VecDeque<usize>>;

impl Assigner<'_> {
    fn assign_class(&mut self, index: usize) {
        let (class, ties) = (&self.problem.classes[index], &self.problem.ties[index]);
        let mut berths = BerthsByPosition::new();
        for (id, (berth, room)) in self.problem.berths.iter().zip(&self.rooms).enumerate() {
            if class.needs.requests.fits_in(&room.free) && berth.welcomes(class) {
                berths.entry(berth.position(ties)).or_default().push_back(id);
            }
        }
        while self.waiting[index] > 0
            && let Some(target) = self.take_berth(index, &mut berths).or_else(|| self.join_lot(index))
        {
            self.waiting[index] -= 1;
            self.assignment.steps.push((index, target));
        }
    }

    fn take_berth(&mut self, class: usize, berths: &mut BerthsByPosition) -> Option<Target> {
        let (needs, ties) = (&self.problem.classes[class].needs, &self.problem.ties[class]);
        let gate = self.census.gate(ties, &self.outlooks[class].reach);
        let candidates =
            berths.iter_mut().filter(|(position, _)| gate.admits(position)).filter_map(|(position, queue)| {
                while self.rooms[*queue.front()?].capacity(needs, ties, gate.is_founder) == 0 {
                    queue.pop_front();
                }
                Some((gate.crowding(position), *queue.front()?, position))
            });
        let (_, berth, position) = candidates.min()?;
        self.census.count_pending(ties, position);
        self.rooms[berth].add(needs, ties, 1);
        Some(Target::Berth(berth))
    }

    fn join_lot(&mut self, class: usize) -> Option<Target> {
        let (ties, outlook) = (&self.problem.ties[class], &self.outlooks[class]);
        let quota = self.quotas[class].checked_sub(1)?;
        let gate = self.census.gate(ties, &outlook.reach);
        let admitted = outlook.cells.iter().enumerate().filter(|(_, cell)| gate.admits(&cell.position));
        let (id, cell) = admitted.min_by_key(|(_, cell)| (cell.best.0, gate.crowding(&cell.position), cell.best.1))?;
        let founds_node = gate.is_founder
            && ties.checks.iter().any(|check| check.rule == Rule::Affinity && check.probe.slot.is_none());
        self.census.count_pending(ties, &cell.position);
        self.quotas[class] = quota;

        let lots = &mut self.assignment.lots;
        let lot = *self.lot_of_cell.entry((class, id)).or_insert_with(|| {
            lots.push(Lot { class, offers: &cell.offers, pods: 0, founds_node });
            lots.len() - 1
        });
        lots[lot].pods += 1;
        Some(Target::Lot(lot))
    }
}
