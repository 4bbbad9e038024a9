//! The counts behind the tallies, and the checks on them.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use tenon_model::Symbol;

use super::rules::{Check, Counted, Place, Probe, Rule, Rules, Tally, Ties};

/// On each of a class's axes, the domains that have no node yet or may have none, but that a launch can supply.
pub type Reach = Vec<BTreeSet<Symbol>>;

#[derive(Clone, Default)]
struct Counts {
    /// Of a spread, with a zero for each domain that has a node.
    by_domain: BTreeMap<Symbol, u32>,
    /// Pods that anti-affinity must take to be in every domain, because their node is not launched yet.
    everywhere: u32,
    total: u32,
}

impl Counts {
    fn get(&self, domain: &Symbol) -> u32 {
        self.by_domain.get(domain).map_or(self.everywhere, |count| count + self.everywhere)
    }
}

/// The tallies of the whole cluster.
#[derive(Clone)]
pub struct Census<'a> {
    tallies: &'a [Tally],
    /// Shared until they change, since every trial copies the census.
    counts: Vec<Rc<Counts>>,
}

/// One node's part of the tallies over hostnames.
#[derive(Clone, Default)]
pub struct Neighbours(BTreeMap<usize, u32>);

/// What the census allows the next pod of one class.
pub struct Gate<'a> {
    census: &'a Census<'a>,
    ties: &'a Ties,
    /// For each check that is a spread, the count of its emptiest domain.
    floors: Vec<u32>,
    /// The first of a group of pods with affinity for each other may go anywhere.
    pub is_founder: bool,
}

impl<'a> Census<'a> {
    /// `domains` has, for each axis, the domains that have a node.
    pub fn new(rules: &'a Rules, domains: &[BTreeSet<Symbol>]) -> Self {
        let start = |tally: &Tally| match (&tally.counted, tally.axis) {
            (Counted::Spread(_), Some(axis)) => Counts {
                by_domain: domains[axis].iter().map(|domain| (domain.clone(), 0)).collect(),
                ..Counts::default()
            },
            _ => Counts::default(),
        };
        Self { tallies: rules.tallies(), counts: rules.tallies().iter().map(start).map(Rc::new).collect() }
    }

    /// Counts a pod that a host has. One that is terminating still keeps others away, and does nothing else.
    pub fn count_resident(&mut self, tally: usize, terminating: bool, places: &[Place], neighbours: &mut Neighbours) {
        let axis = self.tallies[tally].axis;
        if !terminating || self.repels(tally) {
            self.count(tally, axis.map(|axis| &places[axis]));
            if axis.is_none() {
                *neighbours.0.entry(tally).or_default() += 1;
            }
        }
    }

    pub fn count_pending(&mut self, ties: &Ties, position: &[Place]) {
        for probe in &ties.counted_in {
            self.count(probe.tally, probe.slot.map(|slot| &position[slot]));
        }
    }

    /// Takes back a pod that was counted in a settled position. Its domain remains one.
    pub fn uncount(&mut self, ties: &Ties, position: &[Place]) {
        for probe in &ties.counted_in {
            let counts = Rc::make_mut(&mut self.counts[probe.tally]);
            match probe.slot.map(|slot| &position[slot]) {
                Some(Place::Outside | Place::Unsettled(_)) => continue,
                Some(Place::In(domain)) => counts.by_domain.get_mut(domain).into_iter().for_each(lower),
                None => {}
            }
            lower(&mut counts.total);
        }
    }

    /// For each of a class's spreads that an empty domain would break: its axis, and the domains that it has.
    pub fn domains_relied_on<'b>(&'b self, ties: &'b Ties) -> impl Iterator<Item = (usize, Vec<&'b Symbol>)> {
        ties.checks.iter().filter_map(|check| {
            let Rule::Spread { max_skew, .. } = check.rule else { return None };
            let (axis, counts) = (ties.axes[check.probe.slot?], &self.counts[check.probe.tally].by_domain);
            counts.values().any(|count| *count > max_skew).then(|| (axis, counts.keys().collect()))
        })
    }

    /// A node will be there.
    pub fn add_domain(&mut self, axis: usize, domain: &Symbol) {
        for (tally, counts) in self.tallies.iter().zip(&mut self.counts) {
            if matches!(tally.counted, Counted::Spread(_)) && tally.axis == Some(axis) {
                Rc::make_mut(counts).by_domain.entry(domain.clone()).or_default();
            }
        }
    }

    fn repels(&self, tally: usize) -> bool {
        matches!(self.tallies[tally].counted, Counted::Shunned(_) | Counted::Shunning(_))
    }

    fn count(&mut self, tally: usize, place: Option<&Place>) {
        let repels = self.repels(tally);
        let counts = Rc::make_mut(&mut self.counts[tally]);
        let mut add = |domain: &Symbol| *counts.by_domain.entry(domain.clone()).or_default() += 1;
        match place {
            Some(Place::Outside) => return,
            Some(Place::In(domain)) => add(domain),
            Some(Place::Unsettled(Some(domains))) if repels => domains.iter().for_each(add),
            Some(Place::Unsettled(None)) if repels => counts.everywhere += 1,
            Some(Place::Unsettled(_)) | None => {}
        }
        counts.total += 1;
    }

    pub fn gate<'b>(&'b self, ties: &'b Ties, reach: &Reach) -> Gate<'b> {
        let floor = |check: &Check| match (check.rule, check.probe.slot) {
            (Rule::Spread { min_domains, .. }, Some(slot)) => {
                let known = &self.counts[check.probe.tally].by_domain;
                let has_gap = known.len() < min_domains as usize || reach[slot].iter().any(|d| !known.contains_key(d));
                if has_gap { 0 } else { known.values().copied().min().unwrap_or(0) }
            }
            _ => 0,
        };
        let mut affinity = ties.checks.iter().filter(|check| check.rule == Rule::Affinity);
        let is_founder = affinity.all(|check| check.counts_itself && self.counts[check.probe.tally].total == 0);
        Gate { census: self, ties, floors: ties.checks.iter().map(floor).collect(), is_founder }
    }
}

fn lower(count: &mut u32) {
    *count = count.saturating_sub(1);
}

impl<'a> Gate<'a> {
    /// Whether a node in this position may take the pod, as far as can be said without knowing its [`Neighbours`].
    pub fn admits(&self, position: &[Place]) -> bool {
        !position.iter().any(|place| matches!(place, Place::Unsettled(_))) && self.objection(position).is_none()
    }

    pub fn objection(&self, position: &[Place]) -> Option<&'a Check> {
        let passes = |check: &Check, floor: u32| {
            let counts = &self.census.counts[check.probe.tally];
            match (check.rule, check.probe.slot.map(|slot| &position[slot])) {
                (Rule::Affinity, None) => self.is_founder || counts.total > 0,
                (_, None) => true,
                (_, Some(Place::In(domain))) => check.capacity(counts.get(domain), floor, self.is_founder) > 0,
                (Rule::AntiAffinity | Rule::OthersAntiAffinity, Some(Place::Outside)) => true,
                (_, Some(_)) => false,
            }
        };
        self.ties.checks.iter().zip(&self.floors).find(|(check, floor)| !passes(check, **floor)).map(|(check, _)| check)
    }

    /// How many pods the spreads that count this one already have in this position.
    pub fn crowding(&self, position: &[Place]) -> u32 {
        let count = |probe: &Probe| match (&self.census.tallies[probe.tally].counted, &position[probe.slot?]) {
            (Counted::Spread(_), Place::In(domain)) => Some(self.census.counts[probe.tally].get(domain)),
            _ => None,
        };
        self.ties.counted_in.iter().filter_map(count).fold(0, u32::saturating_add)
    }
}

impl Check {
    /// How many more of the pods a domain with this count can take.
    fn capacity(&self, count: u32, floor: u32, is_founder: bool) -> u32 {
        let all_if = |allowed| if allowed { u32::MAX } else { 0 };
        match self.rule {
            Rule::Spread { max_skew, .. } if self.counts_itself => max_skew.saturating_add(floor).saturating_sub(count),
            Rule::Spread { max_skew, .. } => all_if(count <= max_skew.saturating_add(floor)),
            Rule::Affinity => all_if(count > 0 || is_founder),
            Rule::AntiAffinity | Rule::OthersAntiAffinity if self.counts_itself => u32::from(count == 0),
            Rule::AntiAffinity | Rule::OthersAntiAffinity => all_if(count == 0),
        }
    }
}

impl Neighbours {
    /// How many more pods of a class the node can take. Another node can always come, so a spread's floor is zero.
    pub fn capacity(&self, ties: &Ties, is_founder: bool) -> u32 {
        let count = |check: &Check| self.0.get(&check.probe.tally).copied().unwrap_or(0);
        let local = ties.checks.iter().filter(|check| check.probe.slot.is_none());
        local.map(|check| check.capacity(count(check), 0, is_founder)).min().unwrap_or(u32::MAX)
    }

    pub fn add(&mut self, ties: &Ties, pods: u32) {
        for probe in ties.counted_in.iter().filter(|probe| probe.slot.is_none()) {
            *self.0.entry(probe.tally).or_default() += pods;
        }
    }

    pub fn remove(&mut self, ties: &Ties) {
        for probe in ties.counted_in.iter().filter(|probe| probe.slot.is_none()) {
            // Trials put thousands of pods on a node and take them off, and their zeros would slow every lookup.
            match self.0.get_mut(&probe.tally) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.0.remove(&probe.tally)),
            }
        }
    }
}
