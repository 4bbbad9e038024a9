//! The plan as it is being made. Every pod enters it through a check of all its constraints, so the heuristics that
//! propose places can cost money but cannot make a plan wrong.

use std::collections::{BTreeMap, VecDeque};

use tenon_model::{OfferingSet, Resources, keys};

use crate::assign::{Assignment, Outlook, Target};
use crate::classes::Class;
use crate::draft::Draft;
use crate::feasibility::{Template, Usage};
use crate::packing::Proposal;
use crate::problem::Problem;
use crate::room::Room;
use crate::topology::{Census, Reach};

pub struct Progress<'a> {
    problem: &'a Problem<'a>,
    /// For each class, how many pods have no place yet.
    pub waiting: Vec<u32>,
    pub census: Census<'a>,
    /// For each berth.
    pub rooms: Vec<Room>,
    /// How many pods each berth has been given, of each class.
    pub on_berths: BTreeMap<usize, BTreeMap<usize, u32>>,
    pub drafts: Vec<Draft>,
    /// For each pool. A draft counts as its present offering, so that no alternative takes what another node needs.
    pub usage: Vec<Usage<'a>>,
}

#[derive(Clone, Copy)]
enum Seat {
    Berth(usize),
    Draft(usize),
}

impl<'a> Progress<'a> {
    /// With every pod waiting, and keeping all of its preferences.
    pub fn new(problem: &'a Problem<'a>) -> Self {
        let pods =
            |class: &Class| if class.level == 0 { u32::try_from(class.pods.len()).unwrap_or(u32::MAX) } else { 0 };
        let (waiting, usage) = (problem.classes.iter().map(pods).collect(), problem.shelves.iter().map(Usage::new));
        Self {
            rooms: problem.rooms.clone(),
            ..Self::launching(problem, waiting, problem.census.clone(), usage.collect())
        }
    }

    /// For pods that are to have new nodes, whatever room the berths have.
    pub fn launching(problem: &'a Problem<'a>, waiting: Vec<u32>, census: Census<'a>, usage: Vec<Usage<'a>>) -> Self {
        Self { problem, waiting, census, rooms: Vec::new(), on_berths: BTreeMap::new(), drafts: Vec::new(), usage }
    }

    /// Has each waiting pod give up a preference. `false` if none has any left.
    pub fn relax(&mut self) -> bool {
        let classes = self.problem.classes.iter().zip(&self.waiting).enumerate().filter(|(_, (_, pods))| **pods > 0);
        let steps: Vec<_> = classes.filter_map(|(from, (class, pods))| Some((from, class.fallback?, *pods))).collect();
        for (from, to, pods) in &steps {
            self.waiting[*from] -= pods;
            self.waiting[*to] += pods;
        }
        !steps.is_empty()
    }

    pub fn pods_waiting(&self) -> u64 {
        self.waiting.iter().copied().map(u64::from).sum()
    }

    /// Places the pods one at a time, as kube-scheduler would. Those that the check refuses keep waiting.
    pub fn commit(&mut self, assignment: &Assignment, proposals: &[Proposal], outlooks: &[Outlook]) {
        let first = self.drafts.len();
        let mut seats = vec![VecDeque::new(); assignment.lots.len()];
        for proposal in proposals {
            for (lot, pods) in &proposal.pods {
                seats[*lot].extend((0..*pods).map(|_| Seat::Draft(self.drafts.len())));
            }
            let template = &self.problem.templates[proposal.template];
            self.usage[template.pool].charge(template.shelf.charge(proposal.offering));
            self.drafts.push(Draft::new(self.problem, proposal.template, proposal.offering));
        }
        let seat = |(class, target): &(usize, Target)| match target {
            Target::Berth(berth) => Some((*class, Seat::Berth(*berth))),
            Target::Lot(lot) => Some((*class, seats[*lot].pop_front()?)),
        };
        let mut unseated: Vec<_> = assignment.steps.iter().filter_map(seat).collect();
        loop {
            let before = unseated.len();
            unseated.retain(|(class, seat)| !self.try_seat(*class, *seat, &outlooks[*class].reach));
            if unseated.len() == before {
                break;
            }
        }

        for mut draft in self.drafts.split_off(first) {
            let template = &self.problem.templates[draft.template];
            let usage = &mut self.usage[template.pool];
            usage.refund(template.shelf.charge(draft.offering));
            if !draft.pods.is_empty() {
                draft.economise(self.problem, &usage.launchable());
                usage.charge(template.shelf.charge(draft.offering));
                self.drafts.push(draft);
            }
        }
    }

    fn try_seat(&mut self, class: usize, seat: Seat, reach: &Reach) -> bool {
        let (needs, ties) = (&self.problem.classes[class].needs, &self.problem.ties[class]);
        let (room, position, is_suited) = match seat {
            Seat::Berth(index) => {
                let berth = &self.problem.berths[index];
                (&self.rooms[index], berth.position(ties), berth.welcomes(&self.problem.classes[class]))
            }
            Seat::Draft(index) => {
                let Draft { room, template, offering, .. } = &self.drafts[index];
                let is_suited = self.problem.offers[class].get(template).is_some_and(|set| set.contains(*offering));
                (room, self.problem.templates[*template].position(ties, *offering), is_suited)
            }
        };
        let gate = self.census.gate(ties, reach);
        if !is_suited || !gate.admits(&position) || room.capacity(needs, ties, gate.is_founder) == 0 {
            return false;
        }
        self.census.count_pending(ties, &position);
        self.waiting[class] -= 1;
        match seat {
            Seat::Berth(index) => {
                self.rooms[index].add(needs, ties, 1);
                *self.on_berths.entry(index).or_default().entry(class).or_default() += 1;
            }
            Seat::Draft(index) => self.drafts[index].add(self.problem, class),
        }
        true
    }

    /// Gives waiting pods the room that planned nodes have to spare.
    pub fn top_up(&mut self, outlooks: &[Outlook]) {
        for (class, outlook) in outlooks.iter().enumerate() {
            for index in 0..if self.waiting[class] > 0 { self.drafts.len() } else { 0 } {
                let taints = &self.problem.templates[self.drafts[index].template].shelf.pool.taints;
                let is_willing = !self.problem.classes[class].avoids(taints);
                while is_willing && self.waiting[class] > 0 && self.try_seat(class, Seat::Draft(index), &outlook.reach)
                {
                }
            }
        }
    }

    /// Makes the cheapest planned node larger, if it can be, by a share of the CPU and memory that all of them hold.
    pub fn add_spare_room(&mut self, share: f64) {
        let spare = |amount: fn(&Resources) -> i64| {
            (self.drafts.iter().map(|draft| amount(&draft.requests) as f64).sum::<f64>() * share) as i64
        };
        let spare = Resources::from_iter([(keys::CPU, spare(|all| all.cpu)), (keys::MEMORY, spare(|all| all.memory))]);
        let templates = &self.problem.templates;
        let Some(draft) = self.drafts.iter_mut().min_by_key(|draft| templates[draft.template].price(draft.offering))
        else {
            return;
        };
        let Template { pool, shelf, .. } = templates[draft.template];
        let usage = &mut self.usage[pool];
        usage.refund(shelf.charge(draft.offering));
        let mut launchable = usage.launchable();
        if !shelf.exotic.contains(draft.offering) {
            launchable.difference_with(&shelf.exotic);
        }
        draft.requests += &spare;
        if draft.options(self.problem, &launchable).is_clear() {
            draft.requests -= &spare;
        }
        draft.economise(self.problem, &launchable);
        usage.charge(shelf.charge(draft.offering));
    }

    /// Makes a planned node larger to take pods that can have no node of their own: because of a limit, or because
    /// they must be beside its pods.
    pub fn enlarge(&mut self, index: usize, outlooks: &[Outlook]) {
        let template = &self.problem.templates[self.drafts[index].template];
        self.usage[template.pool].refund(template.shelf.charge(self.drafts[index].offering));
        let launchable = self.usage[template.pool].launchable();
        let mut options = self.drafts[index].options(self.problem, &launchable);
        for (class, outlook) in outlooks.iter().enumerate() {
            while let Some(offering) = self.enlargement(index, class, &options, &outlook.reach) {
                let previous = self.drafts[index].offering;
                self.drafts[index].switch_to(self.problem, offering);
                if !self.try_seat(class, Seat::Draft(index), &outlook.reach) {
                    self.drafts[index].switch_to(self.problem, previous);
                    break;
                }
                options = self.drafts[index].options(self.problem, &options);
            }
        }
        self.usage[template.pool].charge(template.shelf.charge(self.drafts[index].offering));
    }

    /// The cheapest of `options` that would let a draft take one more pod of a class.
    fn enlargement(&self, index: usize, class: usize, options: &OfferingSet, reach: &Reach) -> Option<usize> {
        let (draft, needs, ties) = (&self.drafts[index], &self.problem.classes[class].needs, &self.problem.ties[class]);
        let template = &self.problem.templates[draft.template];
        let offers = self.problem.offers[class].get(&draft.template).filter(|_| self.waiting[class] > 0)?;
        let gate = self.census.gate(ties, reach);
        if draft.room.capacity_at_any_size(needs, ties, gate.is_founder) == 0 {
            return None;
        }
        let mut candidates = options & offers;
        // A limit is no reason to run ordinary pods on ever larger exotic machines.
        if template.shortlist(offers, &needs.requests).iter().any(|found| !template.shelf.exotic.contains(*found)) {
            let could_stay = candidates.contains(draft.offering);
            candidates.difference_with(&template.shelf.exotic);
            candidates.set(draft.offering, could_stay);
        }
        let mut requests = draft.requests.clone();
        requests += &needs.requests;
        let admitted = template.by_position(ties, candidates).into_iter().filter(|(position, _)| gate.admits(position));
        let cheapest = admitted.filter_map(|(position, set)| {
            Some((gate.crowding(&position), set.ones().find(|offering| requests.fits_in(template.room(*offering)))?))
        });
        cheapest.min().map(|(_, offering)| offering)
    }
}
