use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tenon_model::{Catalog, MinValues, OfferingSet, Price, Requirements, Resources, Symbol};

use crate::alternatives::{Anchor, MOST_TYPES};
use crate::feasibility::Usage;
use crate::problem::Problem;
use crate::room::Room;
use crate::variety::{Variety, Ways};

/// A node of the plan. Its offering may still change for another in which every pod has the same position.
#[derive(Clone)]
pub struct Draft {
    pub template: usize,
    pub offering: usize,
    /// How many of each class.
    pub pods: BTreeMap<usize, u32>,
    /// Of those pods, without the daemons.
    pub requests: Resources,
    pub room: Room,
    /// Offerings that would spoil a spread of other pods.
    pub barred: OfferingSet,
    /// The alternatives that it must keep. They count against the limits from the start.
    pub variety: Option<Rc<Variety>>,
    /// Other alternatives are added while its claim lists fewer types than this.
    pub most_types: usize,
}

impl Draft {
    pub fn new(problem: &Problem, template: usize, offering: usize) -> Self {
        let room = Room::with_free(problem.templates[template].room(offering).clone());
        Self {
            template,
            offering,
            pods: BTreeMap::new(),
            requests: Resources::default(),
            room,
            barred: OfferingSet::new(),
            variety: None,
            most_types: MOST_TYPES,
        }
    }

    pub fn add(&mut self, problem: &Problem, class: usize, pods: u32) {
        let needs = &problem.classes[class].needs;
        *self.pods.entry(class).or_default() += pods;
        self.requests.add_times(&needs.requests, pods.into());
        self.room.add(needs, &problem.ties[class], pods);
    }

    pub fn anchor<'a>(&self, problem: &Problem<'a>) -> Anchor<'a> {
        let template = &problem.templates[self.template];
        Anchor { pool: template.pool, shelf: template.shelf, offering: self.offering }
    }

    /// Of the dearest offering that its claim must allow.
    pub fn price(&self, problem: &Problem) -> Price {
        let dearest = self.variety.as_ref().and_then(|variety| variety.offerings.maximum());
        problem.templates[self.template].price(dearest.unwrap_or(self.offering))
    }

    fn footprint<'a>(&'a self, anchor: Anchor<'a>) -> &'a Resources {
        self.variety.as_ref().map_or(anchor.shelf.charge(self.offering), |variety| &variety.alternatives.reserved)
    }

    pub fn charge(&self, problem: &Problem, usage: &mut Usage) {
        let anchor = self.anchor(problem);
        usage.charge(anchor.pool, self.offering, self.footprint(anchor));
    }

    pub fn refund(&self, problem: &Problem, usage: &mut Usage) {
        let anchor = self.anchor(problem);
        usage.refund(anchor.pool, self.offering, self.footprint(anchor));
    }

    pub fn switch_to(&mut self, problem: &Problem, offering: usize) {
        self.offering = offering;
        self.room.free = problem.templates[self.template].room(offering).clone();
        self.room.free -= &self.requests;
    }

    /// The labels of its offering that topology depends on.
    pub fn pins<'a>(&self, problem: &Problem<'a>) -> BTreeSet<&'a Symbol> {
        self.pods.keys().flat_map(|class| &problem.ties[*class].pins).filter(|key| Catalog::decides(key)).collect()
    }

    /// The members of `among` that it could be instead.
    pub fn options(&self, problem: &Problem, among: &OfferingSet) -> OfferingSet {
        let template = &problem.templates[self.template];
        let mut options = among.clone();
        options.difference_with(&self.barred);
        for suited in self.pods.keys().filter_map(|class| problem.offers[*class].get(&self.template)) {
            options.intersect_with(suited);
        }
        for key in self.pins(problem) {
            template.shelf.keep_alike(&mut options, key, self.offering);
        }
        template.holding(&options, &self.requests)
    }

    /// The options that its claim may list. Requirements cannot say "this or that", so each class keeps to one of its
    /// terms, which are returned too. A claim holds a place in one reservation, or may take none.
    pub fn suitable<'a>(&self, problem: &Problem<'a>, among: &OfferingSet) -> (OfferingSet, Vec<&'a Requirements>) {
        let template = &problem.templates[self.template];
        let (mut good, mut terms) = (self.options(problem, among), Vec::new());
        for class in self.pods.keys() {
            let mut each = problem.classes[*class].terms.iter().map(|term| (term, template.meeting(term)));
            if let Some((term, meeting)) = each.find(|(_, meeting)| meeting.contains(self.offering)) {
                good.intersect_with(&meeting);
                terms.push(term);
            }
        }
        match template.shelf.reservation(self.offering) {
            Some(reservation) => good.intersect_with(&reservation.offerings),
            None => good.difference_with(&template.shelf.reserved),
        }
        (good, terms)
    }

    /// Switches to the cheapest offering that holds its pods, and to an exotic one only if no other does.
    pub fn economise(&mut self, problem: &Problem, launchable: &OfferingSet) {
        let options = self.options(problem, launchable);
        let exotic = &problem.templates[self.template].shelf.exotic;
        if let Some(cheapest) = options.difference(exotic).next().or(options.minimum()) {
            self.switch_to(problem, cheapest);
        }
    }

    /// Its pool's, if there are any. A place in a reservation is certain, so it needs no alternatives.
    pub fn min_values<'a>(&self, problem: &Problem<'a>) -> Option<&'a MinValues> {
        let shelf = problem.templates[self.template].shelf;
        Some(&shelf.pool.min_values).filter(|wanted| !wanted.is_empty() && !shelf.reserved.contains(self.offering))
    }

    /// Makes a change and keeps `usage` true, unless the change would cost it some of its variety. The change sees the
    /// usage of all other nodes.
    pub fn rework(&mut self, problem: &Problem, usage: &mut Usage, change: impl FnOnce(&mut Self, &Usage)) -> bool {
        self.refund(problem, usage);
        let has_min_values = !problem.templates[self.template].shelf.pool.min_values.is_empty();
        let before = has_min_values.then(|| self.clone());
        change(self, usage);
        let undone = before.filter(|_| !self.diversify(problem, usage));
        let holds = undone.map(|before| *self = before).is_none();
        self.charge(problem, usage);
        holds
    }

    /// Adds a pod that it has room for, unless that would cost it some of its variety.
    pub fn try_add(&mut self, problem: &Problem, usage: &mut Usage, class: usize) -> bool {
        if self.variety.is_some() || self.min_values(problem).is_some() {
            let mut fuller = self.clone();
            fuller.add(problem, class, 1);
            let holds = |kept: &Rc<Variety>| {
                kept.offerings.contains(self.offering)
                    && kept.offerings.is_subset(&fuller.suitable(problem, &kept.offerings).0)
            };
            if !self.variety.as_ref().is_some_and(holds) {
                return self.rework(problem, usage, |draft, _| *draft = fuller);
            }
        }
        self.add(problem, class, 1);
        true
    }

    /// Secures the variety for all the pods that are meant for it, if it can, so that each need not search for its own.
    pub fn prepare_for(&mut self, problem: &Problem, usage: &mut Usage, pods: impl Iterator<Item = (usize, u32)>) {
        let Some(wanted) = self.min_values(problem) else { return };
        let mut full = self.clone();
        pods.for_each(|(class, count)| full.add(problem, class, count));
        self.refund(problem, usage);
        let found = Variety::find(problem, &full, usage, wanted, Ways::Any);
        self.variety = (found.met == *wanted).then(|| Rc::new(found));
        self.charge(problem, usage);
    }

    /// Under BestEffort its first pod settles how much variety it has. No later change may lower that.
    fn diversify(&mut self, problem: &Problem, usage: &Usage) -> bool {
        let Some(of_pool) = self.min_values(problem) else {
            self.variety = None;
            return true;
        };
        let wanted = self.variety.as_ref().map_or(of_pool, |kept| &kept.met);
        let found = Variety::find(problem, self, usage, wanted, Ways::Any);
        let holds = found.met == *wanted || (self.variety.is_none() && problem.snapshot.relaxes_min_values);
        self.variety = Some(Rc::new(found));
        holds
    }
}
