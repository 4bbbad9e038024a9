//! A snapshot, worked into the form that planning needs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use tenon_model::{OfferingSet, Pod, SharedNeeds, Symbol};

use crate::classes::{Class, Levels, classify};
use crate::feasibility::{Berth, Offers, Shelf, Stock, Template};
use crate::interner::Interner;
use crate::room::Room;
use crate::topology::{Census, Place, Rules, Selectors, Ties};
use crate::{Host, HostId, Snapshot, preferences};

/// The parts that a [`Problem`] borrows.
pub struct Groundwork<'a> {
    snapshot: &'a Snapshot,
    selectors: Selectors<'a>,
    rules: Rules,
    classes: Vec<Class<'a>>,
    ties: Vec<Ties>,
    shelves: Vec<Shelf<'a>>,
    berths: Vec<Berth<'a>>,
    /// Pending pods that already have room promised, and so need no planning.
    pub promised: BTreeMap<&'a HostId, Vec<&'a Pod>>,
}

/// Everything that stays the same while a plan is made. Other modules refer to its items by index.
pub struct Problem<'a> {
    pub snapshot: &'a Snapshot,
    pub classes: &'a [Class<'a>],
    /// For each class.
    pub ties: &'a [Ties],
    /// For each class: what suits it in all but size, availability, limits and topology.
    pub offers: Vec<Offers>,
    /// Heaviest pool first.
    pub shelves: &'a [Shelf<'a>],
    pub templates: Vec<Template<'a>>,
    /// Those that are ready soonest come first.
    pub berths: &'a [Berth<'a>],
    /// For each berth, before any pending pod is placed.
    pub rooms: Vec<Room>,
    pub census: Census<'a>,
}

impl Problem<'_> {
    /// The class that has the same pods, and keeps none of their preferences.
    pub fn last_level(&self, class: usize) -> usize {
        std::iter::successors(Some(class), |level| self.classes[*level].fallback).last().unwrap_or(class)
    }
}

impl<'a> Groundwork<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let (promised, pending) = split_promised(snapshot);
        let moving = pending.iter().map(|pod| &*pod.uid).collect();
        Self { promised, ..Self::for_pods(snapshot, &pending, &moving) }
    }

    /// For pods that may be asked to move, and that all count where they are until then.
    pub fn for_residents(snapshot: &'a Snapshot, pods: &[&'a Pod]) -> Self {
        Self::for_pods(snapshot, pods, &HashSet::new())
    }

    fn for_pods(snapshot: &'a Snapshot, pods: &[&'a Pod], moving: &HashSet<&str>) -> Self {
        let mut hosts: Vec<&Host> = snapshot.hosts.iter().collect();
        hosts.sort_by_key(|host| (!host.undecided.is_empty(), host.starting, &host.id));
        let residents: Vec<Vec<&Pod>> = hosts.iter().map(|host| residents(host, moving)).collect();

        let stated = distinct(pods.iter().map(|pod| &pod.needs));
        let levels_of = |needs: &SharedNeeds| match snapshot.ignores_preferences {
            true => vec![needs.clone()],
            false => preferences::levels(needs),
        };
        let levels: Levels = stated.iter().map(|needs| (*needs, levels_of(needs))).collect();
        let pending_needs: Vec<_> = stated.iter().flat_map(|needs| &levels[needs]).collect();
        let daemon_needs = snapshot.daemon_sets.iter().map(|daemon| &daemon.needs);
        let other_needs = residents.iter().flatten().map(|pod| &pod.needs).chain(daemon_needs);
        let other_needs = distinct(other_needs.filter(|needs| !needs.anti_affinity.is_empty()));
        let selectors = Selectors::new(&pending_needs, &other_needs, &snapshot.namespaces);
        let classes = classify(snapshot, pods, &levels, &selectors);
        let (rules, ties) = Rules::new(&classes, &other_needs, &selectors);

        let stock = Stock::new(snapshot);
        let mut shelves: Vec<_> =
            snapshot.supplies.iter().map(|supply| Shelf::new(supply, &snapshot.late_items, &stock)).collect();
        shelves.sort_by_key(|shelf| (std::cmp::Reverse(shelf.pool.weight), &shelf.pool.meta.name));
        let berths =
            hosts.into_iter().zip(residents).map(|(host, pods)| Berth::new(host, pods, rules.axes(), snapshot));
        let berths = berths.collect();
        Self { snapshot, berths, selectors, rules, classes, ties, shelves, promised: BTreeMap::new() }
    }

    pub fn problem(&'a self) -> Problem<'a> {
        let wanted: BTreeSet<&str> =
            self.classes.iter().flat_map(|class| class.needs.requests.extended()).map(|(name, _)| name).collect();
        let late = wanted.iter().copied().filter(|name| self.snapshot.late_items.is_late_resource(name)).collect();
        let mut rooms: Vec<Room> = self.berths.iter().map(|berth| berth.room(self.snapshot, &late)).collect();
        let census = self.take_census(&mut rooms);
        let templates = self.templates(&wanted);
        let Self { snapshot, classes, ties, shelves, berths, .. } = self;
        Problem {
            snapshot,
            offers: offers(classes, &templates),
            classes,
            ties,
            shelves,
            templates,
            berths,
            rooms,
            census,
        }
    }

    fn templates(&'a self, wanted: &BTreeSet<&str>) -> Vec<Template<'a>> {
        let axes = self.rules.axes();
        let topology_keys: BTreeSet<&Symbol> = axes.iter().map(|axis| &axis.key).collect();
        let terms: BTreeSet<_> = self.classes.iter().flat_map(|class| &class.terms).collect();
        let mut templates = Vec::new();
        for (pool, shelf) in self.shelves.iter().enumerate().filter(|(_, shelf)| shelf.pool.replicas.is_none()) {
            let labellings: BTreeSet<_> =
                terms.iter().flat_map(|term| shelf.labellings(term, &topology_keys)).collect();
            templates.extend(
                labellings.into_iter().map(|labels| Template::new((pool, shelf), labels, axes, wanted, self.snapshot)),
            );
        }
        templates
    }

    fn take_census(&self, rooms: &mut [Room]) -> Census<'_> {
        let mut domains = vec![BTreeSet::new(); self.rules.axes().len()];
        for berth in self.berths.iter().filter(|berth| !berth.host.leaving) {
            for (known, place) in domains.iter_mut().zip(&berth.places) {
                if let Place::In(domain) = place {
                    known.insert(domain.clone());
                }
            }
        }
        let mut census = Census::new(&self.rules, &domains);
        if self.rules.tallies().is_empty() {
            return census;
        }
        let mut counting = HashMap::new();
        for (berth, room) in self.berths.iter().zip(rooms) {
            for pod in &berth.residents {
                let selected_by = self.selectors.selecting(&pod.needs.namespace, &pod.labels);
                let tallies = counting.entry((&pod.needs, selected_by)).or_insert_with_key(|(needs, selected_by)| {
                    self.rules.counting(needs, selected_by, &self.selectors)
                });
                let terminating = pod.deleted_at.is_some() || berth.host.leaving;
                for tally in tallies.iter() {
                    census.count_resident(*tally, terminating, &berth.places, &mut room.neighbours);
                }
            }
        }
        census
    }
}

fn split_promised(snapshot: &Snapshot) -> (BTreeMap<&HostId, Vec<&Pod>>, Vec<&Pod>) {
    let open = snapshot.hosts.iter().filter(|host| host.open);
    let nominations: HashMap<&str, &HostId> =
        open.flat_map(|host| host.nominated.iter().map(|pod| (&*pod.uid, &host.id))).collect();
    let (mut promised, mut rest) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for pod in &snapshot.pending {
        match nominations.get(&*pod.uid) {
            Some(host) => promised.entry(*host).or_default().push(&**pod),
            None => rest.push(&**pod),
        }
    }
    (promised, rest)
}

fn residents<'a>(host: &'a Host, moving: &HashSet<&str>) -> Vec<&'a Pod> {
    let goes = |pod: &Pod| (host.leaving && pod.is_workload()) || (!host.open && moving.contains(&*pod.uid));
    host.pods.values().chain(&host.nominated).map(|pod| &**pod).filter(|pod| !goes(pod)).collect()
}

fn distinct<'a>(all: impl Iterator<Item = &'a SharedNeeds>) -> Vec<&'a SharedNeeds> {
    let mut seen = HashSet::new();
    all.filter(|needs| seen.insert(*needs)).collect()
}

/// Most classes are suited by the same few sets, which they share.
fn offers(classes: &[Class], templates: &[Template]) -> Vec<Offers> {
    let mut sets: Interner<Rc<OfferingSet>> = Interner::default();
    let mut of_class = |class: &Class| {
        let suiting = templates.iter().map(|template| template.suiting(class)).enumerate();
        let shared = suiting.filter(|(_, set)| !set.is_clear()).map(|(template, set)| {
            let id = sets.intern(Rc::new(set));
            (template, sets.values()[id].clone())
        });
        shared.collect()
    };
    classes.iter().map(|class| if class.may_launch() { of_class(class) } else { Offers::new() }).collect()
}
