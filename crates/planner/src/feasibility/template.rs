use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use tenon_model::{
    Catalog, DaemonSet, Labels, LateItems, MinValues, OfferingSet, Price, Requirements, Resources, keys,
};

use super::Shelf;
use crate::classes::Class;
use crate::node_labels::{Label, NodeLabels};
use crate::room::assume_late;
use crate::topology::{Axis, Place, Ties};
use crate::{Snapshot, variety};

/// For each template that has any, a set of its offerings.
pub type Offers = BTreeMap<usize, Rc<OfferingSet>>;

/// A pool with its custom labels settled, so that the choice of an offering settles everything else about a node.
pub struct Template<'a> {
    /// The index of the pool among the shelves.
    pub pool: usize,
    pub shelf: &'a Shelf<'a>,
    /// The claim's.
    pub labels: Labels,
    /// For each DaemonSet, the offerings that it runs on.
    pub daemons: Vec<OfferingSet>,
    /// The permitted offerings that can hold their own daemon pods.
    pub usable: OfferingSet,
    started_labels: Labels,
    late: &'a LateItems,
    /// What daemon pods leave of the resources that pending pods ask for. Many offerings share one.
    rooms: Vec<Resources>,
    room_of: Vec<usize>,
    axes: &'a [Axis],
    domains: Vec<OnceCell<Vec<(Place, OfferingSet)>>>,
    frontiers: RefCell<HashMap<OfferingSet, Rc<[usize]>>>,
    backed: RefCell<HashMap<(OfferingSet, MinValues), Rc<OfferingSet>>>,
}

impl<'a> Template<'a> {
    /// `wanted` names the extended resources that pending pods ask for.
    pub fn new(
        (pool, shelf): (usize, &'a Shelf<'a>),
        labels: Labels,
        axes: &'a [Axis],
        wanted: &BTreeSet<&str>,
        snapshot: &'a Snapshot,
    ) -> Self {
        // No selector can name this hostname, as it is not a valid label value.
        let gained = [(keys::REGISTERED, "true"), (keys::INITIALIZED, "true"), (keys::HOSTNAME, "(not known yet)")];
        let mut template = Self {
            pool,
            shelf,
            started_labels: labels.merged(&gained.into_iter().collect()),
            labels,
            daemons: Vec::new(),
            usable: shelf.nothing(),
            late: &snapshot.late_items,
            rooms: Vec::new(),
            room_of: vec![0; shelf.catalog.offerings().len()],
            axes,
            domains: vec![OnceCell::new(); axes.len()],
            frontiers: RefCell::default(),
            backed: RefCell::default(),
        };
        template.daemons = snapshot.daemon_sets.iter().map(|daemon| template.running(daemon)).collect();
        template.measure_rooms(wanted, snapshot);
        template
    }

    fn running(&self, daemon: &DaemonSet) -> OfferingSet {
        match daemon.needs.repelled_by(&self.shelf.pool.taints) {
            Some(_) => self.shelf.nothing(),
            None => self.meeting_any(&daemon.needs.node_terms),
        }
    }

    fn measure_rooms(&mut self, wanted: &BTreeSet<&str>, snapshot: &Snapshot) {
        let mut overheads = vec![(self.shelf.permitted.clone(), Resources::default())];
        for (daemon, runs_on) in snapshot.daemon_sets.iter().zip(&self.daemons) {
            let split = |(mut without, overhead): (OfferingSet, Resources)| {
                let (with, mut raised) = (&without & runs_on, overhead.clone());
                without.difference_with(runs_on);
                raised += &daemon.needs.requests;
                [(with, raised), (without, overhead)]
            };
            overheads = overheads.into_iter().flat_map(split).filter(|(set, _)| !set.is_clear()).collect();
        }

        let catalog = self.shelf.catalog;
        let late = wanted.iter().copied().filter(|name| self.late.is_late_resource(name)).collect();
        for (set, overhead) in overheads {
            let mut room_of_type = vec![None; catalog.types().len()];
            for offering in set.ones() {
                let kind = catalog.offerings()[offering].instance_type;
                let room = *room_of_type[kind].get_or_insert_with(|| {
                    self.rooms.push(room_beside(&overhead, &catalog.types()[kind].allocatable, wanted, &late));
                    self.rooms.len() - 1
                });
                let free = &self.rooms[room];
                self.usable.set(offering, free.cpu.min(free.memory).min(free.pods).min(free.ephemeral_storage) >= 0);
                self.room_of[offering] = room;
            }
        }
    }

    /// Of a permitted offering.
    pub fn room(&self, offering: usize) -> &Resources {
        &self.rooms[self.room_of[offering]]
    }

    pub fn price(&self, offering: usize) -> Price {
        self.shelf.catalog.offerings()[offering].price
    }

    /// The labels that its nodes have whichever offering they are.
    pub fn node_labels(&self) -> NodeLabels<'_> {
        NodeLabels::planned(&self.started_labels, self.late)
    }

    pub fn meeting(&self, term: &Requirements) -> OfferingSet {
        let (of_offering, of_pool): (Vec<_>, Vec<_>) = term.iter().partition(|(key, _)| Catalog::decides(key));
        if !of_pool.iter().all(|(key, wanted)| self.node_labels().guarantees(key, wanted)) {
            return self.shelf.nothing();
        }
        let mut set = self.shelf.permitted.clone();
        for (key, wanted) in of_offering {
            set.intersect_with(&self.shelf.with_label(key, wanted));
        }
        set
    }

    pub fn meeting_any(&self, terms: &[Requirements]) -> OfferingSet {
        let union = terms.iter().map(|term| self.meeting(term)).reduce(|all, set| &all | &set);
        union.unwrap_or_else(|| self.shelf.permitted.clone())
    }

    /// The offerings that suit a class in all but size, availability, limits and topology.
    pub fn suiting(&self, class: &Class) -> OfferingSet {
        if class.needs.repelled_by(&self.shelf.pool.taints).is_some() {
            return self.shelf.nothing();
        }
        let mut set = self.meeting_any(&class.terms);
        set.intersect_with(&self.usable);
        for rival in &class.rivals {
            set.difference_with(&self.daemons[*rival]);
        }
        set
    }

    /// The members of `set` that have room for `requests`.
    pub fn holding(&self, set: &OfferingSet, requests: &Resources) -> OfferingSet {
        let mut answers = vec![None; self.rooms.len()];
        let mut holding = self.shelf.nothing();
        holding.extend(set.ones().filter(|offering| {
            *answers[self.room_of[*offering]].get_or_insert_with(|| requests.fits_in(self.room(*offering)))
        }));
        holding
    }

    /// The members of `set` worth trying for a node that must hold `requests`, cheapest first. They are exotic only if
    /// nothing else has room.
    pub fn shortlist(&self, set: &OfferingSet, requests: &Resources) -> Vec<usize> {
        let holding = |set: OfferingSet| -> Vec<usize> {
            self.frontier(set).iter().copied().filter(|offering| requests.fits_in(self.room(*offering))).collect()
        };
        let mut ordinary = set.clone();
        ordinary.difference_with(&self.shelf.exotic);
        let found = holding(ordinary);
        if found.is_empty() { holding(set & &self.shelf.exotic) } else { found }
    }

    /// The members that have more of something than each cheaper one.
    pub fn frontier(&self, set: OfferingSet) -> Rc<[usize]> {
        let work_out = |set: &OfferingSet| {
            let mut seen = vec![false; self.rooms.len()];
            let mut kept: Vec<usize> = Vec::new();
            for offering in set.ones() {
                let is_new = !std::mem::replace(&mut seen[self.room_of[offering]], true);
                if is_new && !kept.iter().rev().any(|cheaper| self.room(offering).fits_in(self.room(*cheaper))) {
                    kept.push(offering);
                }
            }
            kept.into()
        };
        self.frontiers.borrow_mut().entry(set).or_insert_with_key(work_out).clone()
    }

    /// Remembers [`variety::backed`].
    pub fn backed(&self, set: OfferingSet, wanted: MinValues) -> Rc<OfferingSet> {
        let work_out = |(set, wanted): &(OfferingSet, MinValues)| Rc::new(variety::backed(self, set, wanted));
        self.backed.borrow_mut().entry((set, wanted)).or_insert_with_key(work_out).clone()
    }

    /// Divides `set` by the position that a node would have for a class.
    pub fn by_position(&self, ties: &Ties, set: OfferingSet) -> Vec<(Vec<Place>, OfferingSet)> {
        let mut parts = vec![(Vec::new(), set)];
        for axis in &ties.axes {
            let divide = |(position, set): (Vec<Place>, OfferingSet)| {
                let touched = self.domains(*axis).iter().filter(|(_, members)| !members.is_disjoint(&set));
                let part = |(place, members): &(Place, OfferingSet)| {
                    (position.iter().chain([place]).cloned().collect(), &set & members)
                };
                touched.map(part).collect::<Vec<_>>()
            };
            parts = parts.into_iter().flat_map(divide).collect();
        }
        parts
    }

    pub fn position(&self, ties: &Ties, offering: usize) -> Vec<Place> {
        let place = |axis: &usize| self.domains(*axis).iter().find(|(_, members)| members.contains(offering));
        ties.axes.iter().map(|axis| place(axis).map_or(Place::Outside, |(place, _)| place.clone())).collect()
    }

    /// The permitted offerings, divided by their place on an axis.
    pub fn domains(&self, index: usize) -> &[(Place, OfferingSet)] {
        self.domains[index].get_or_init(|| {
            let axis = &self.axes[index];
            let counted = if axis.tolerates(&self.shelf.pool.taints) {
                self.meeting_any(&axis.terms)
            } else {
                self.shelf.nothing()
            };
            let mut domains = Vec::new();
            if Catalog::decides(&axis.key) {
                let by_value = self.shelf.by_value(&axis.key);
                domains.extend(
                    by_value.iter().filter_map(|(value, set)| Some((Place::In(value.clone()?), set & &counted))),
                );
            } else if let Label::Is(value) = self.node_labels().get(&axis.key) {
                domains.push((Place::In(value.clone()), counted));
            }
            let mut outside = self.shelf.permitted.clone();
            domains.iter().for_each(|(_, members)| outside.difference_with(members));
            domains.push((Place::Outside, outside));
            domains
        })
    }
}

/// A daemon's extended resources rule out no instance type: where one is short, it is only not free for other pods.
fn room_beside(
    daemons: &Resources,
    allocatable: &Resources,
    wanted: &BTreeSet<&str>,
    late: &BTreeSet<&str>,
) -> Resources {
    let left = |name: &str| allocatable.get(name).saturating_sub(daemons.get(name));
    let standard = [keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE].map(|name| (name, left(name)));
    let mut room = standard.into_iter().chain(wanted.iter().map(|name| (*name, left(name).max(0)))).collect();
    assume_late(&mut room, allocatable, late);
    room
}
