//! The plan as it is being made. Every pod enters it through a check of all its constraints, so the heuristics that
//! propose places can cost money but cannot make a plan wrong.

use std::collections::{BTreeMap, VecDeque};

use tenon_model::{OfferingSet, Resources, keys};

use crate::assign::{Assignment, Outlook, Standing, Target};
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
    /// A draft counts as its present offering and its variety, so that no other alternative takes what a node needs.
    pub usage: Usage<'a>,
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
        let (waiting, usage) = (problem.classes.iter().map(pods).collect(), Usage::new(problem.shelves));
        Self { rooms: problem.rooms.clone(), ..Self::launching(problem, waiting, problem.census.clone(), usage) }
    }

    /// For pods that are to have new nodes, whatever room the berths have.
    pub fn launching(problem: &'a Problem<'a>, waiting: Vec<u32>, census: Census<'a>, usage: Usage<'a>) -> Self {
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
            self.open(proposal.template, proposal.offering);
        }
        for (draft, proposal) in self.drafts[first..].iter_mut().zip(proposals) {
            let pods = proposal.pods.iter().map(|(lot, pods)| (assignment.lots[*lot].class, *pods));
            draft.prepare_for(self.problem, &mut self.usage, pods);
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

        self.close_from(first);
    }

    fn open(&mut self, template: usize, offering: usize) {
        let draft = Draft::new(self.problem, template, offering);
        draft.charge(self.problem, &mut self.usage);
        self.drafts.push(draft);
    }

    /// Drops the latest drafts that got no pod, and makes the others no dearer than their pods need.
    fn close_from(&mut self, first: usize) {
        let problem = self.problem;
        for mut draft in self.drafts.split_off(first) {
            let pool = problem.templates[draft.template].pool;
            if draft.pods.is_empty() {
                draft.refund(problem, &mut self.usage);
            } else {
                draft
                    .rework(problem, &mut self.usage, |draft, usage| draft.economise(problem, &usage.launchable(pool)));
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
        match seat {
            Seat::Berth(index) => {
                self.rooms[index].add(needs, ties, 1);
                *self.on_berths.entry(index).or_default().entry(class).or_default() += 1;
            }
            Seat::Draft(index) => {
                if !self.drafts[index].try_add(self.problem, &mut self.usage, class) {
                    return false;
                }
            }
        }
        self.census.count_pending(ties, &position);
        self.waiting[class] -= 1;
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
        draft.rework(self.problem, &mut self.usage, |draft, usage| {
            let mut launchable = usage.launchable(pool);
            if !shelf.exotic.contains(draft.offering) {
                launchable.difference_with(&shelf.exotic);
            }
            draft.requests += &spare;
            if draft.options(self.problem, &launchable).is_clear() {
                draft.requests -= &spare;
            }
            draft.economise(self.problem, &launchable);
        });
    }

    /// Opens a node at a time, with no packing, for pods whose proposed nodes all fell short of their `minValues`.
    pub fn launch_singly(&mut self, outlooks: &[Outlook]) {
        for (class, outlook) in outlooks.iter().enumerate().filter(|(_, outlook)| !outlook.cells.is_empty()) {
            while self.waiting[class] > 0 && self.launch_one(class, &outlook.reach) {}
        }
    }

    fn launch_one(&mut self, class: usize, reach: &Reach) -> bool {
        let (problem, first) = (self.problem, self.drafts.len());
        let (Class { needs, terms, .. }, mut starts) = (&problem.classes[class], Vec::new());
        for (id, suited) in &problem.offers[class] {
            let template = &problem.templates[*id];
            let mut untried = &**suited & &self.usage.launchable(template.pool);
            for term in terms {
                let meeting = &untried & &template.meeting(term);
                untried.difference_with(&meeting);
                for (_, set) in template.by_position(&problem.ties[class], meeting) {
                    starts.extend(template.shortlist(&set, &needs.requests).first().map(|offering| (*id, *offering)));
                }
            }
        }
        starts.sort_by_key(|(id, offering)| Standing::of(&problem.classes[class], &problem.templates[*id], *offering));
        starts.into_iter().any(|(template, offering)| {
            self.open(template, offering);
            while self.waiting[class] > 0 && self.try_seat(class, Seat::Draft(first), reach) {}
            self.close_from(first);
            self.drafts.len() > first
        })
    }

    /// Makes a planned node larger to take pods that can have no node of their own: because of a limit, or because
    /// they must be beside its pods.
    pub fn enlarge(&mut self, index: usize, outlooks: &[Outlook]) {
        self.drafts[index].refund(self.problem, &mut self.usage);
        let launchable = self.usage.launchable(self.problem.templates[self.drafts[index].template].pool);
        self.drafts[index].charge(self.problem, &mut self.usage);
        let mut options = self.drafts[index].options(self.problem, &launchable);
        for (class, outlook) in outlooks.iter().enumerate() {
            while let Some(offering) = self.enlargement(index, class, &options, &outlook.reach) {
                let previous = self.drafts[index].offering;
                self.switch(index, offering);
                if !self.try_seat(class, Seat::Draft(index), &outlook.reach) {
                    self.switch(index, previous);
                    break;
                }
                options = self.drafts[index].options(self.problem, &options);
            }
        }
    }

    fn switch(&mut self, index: usize, offering: usize) {
        let draft = &mut self.drafts[index];
        draft.refund(self.problem, &mut self.usage);
        draft.switch_to(self.problem, offering);
        draft.charge(self.problem, &mut self.usage);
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
