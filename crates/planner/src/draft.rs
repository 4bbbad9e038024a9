use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Catalog, OfferingSet, Resources, Symbol};

use crate::problem::Problem;
use crate::room::Room;

/// A node of the plan. Its offering may still change for another in which every pod has the same position.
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
        }
    }

    pub fn add(&mut self, problem: &Problem, class: usize) {
        let needs = &problem.classes[class].needs;
        *self.pods.entry(class).or_default() += 1;
        self.requests += &needs.requests;
        self.room.add(needs, &problem.ties[class], 1);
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
            if let Some(alike) = template.shelf.by_value(key).get(&template.shelf.label(self.offering, key).cloned()) {
                options.intersect_with(alike);
            }
        }
        template.holding(&options, &self.requests)
    }

    /// Switches to the cheapest offering that holds its pods, and to an exotic one only if no other does.
    pub fn economise(&mut self, problem: &Problem, launchable: &OfferingSet) {
        let options = self.options(problem, launchable);
        let exotic = &problem.templates[self.template].shelf.exotic;
        if let Some(cheapest) = options.difference(exotic).next().or(options.minimum()) {
            self.switch_to(problem, cheapest);
        }
    }
}
