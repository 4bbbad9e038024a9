//! Turns the pods' rules into tallies, and checks on them.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{
    AffinityTerm, Effect, Needs, Operator, Requirements, SharedNeeds, SpreadRule, Symbol, Taint, Toleration, ValueSet,
    keys,
};

use super::Selectors;
use crate::classes::Class;
use crate::interner::Interner;
use crate::node_labels::{Label, NodeLabels};

/// A way of dividing nodes into domains, other than by hostname. A spread may leave some nodes out.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Axis {
    pub key: Symbol,
    /// A node must meet one of these, of which there is at least one.
    pub terms: Vec<Requirements>,
    tolerations: Option<Vec<Toleration>>,
}

/// Where a node lies on an axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Place {
    Outside,
    In(Symbol),
    /// Not launched yet: in one of these domains or, if none is listed, in any.
    Unsettled(Option<BTreeSet<Symbol>>),
}

impl Axis {
    fn plain(key: &Symbol) -> Self {
        Self { key: key.clone(), terms: vec![Requirements::default()], tolerations: None }
    }

    /// kube-scheduler also leaves out a node that lacks the key of any of the pod's other required constraints.
    fn of_spread(rule: &SpreadRule, needs: &Needs) -> Self {
        let others = needs.spread.iter().map(|other| &other.topology_key);
        let others = others.filter(|key| **key != rule.topology_key && **key != keys::HOSTNAME);
        let exists = |key: &Symbol| Some((key.clone(), ValueSet::new::<Symbol>(Operator::Exists, []).ok()?));
        let labelled: Requirements = others.filter_map(exists).collect();
        let terms = if rule.honours_node_affinity && !needs.node_terms.is_empty() {
            needs.node_terms.iter().map(|term| term.intersection(&labelled)).collect()
        } else {
            vec![labelled]
        };
        Self {
            key: rule.topology_key.clone(),
            terms,
            tolerations: rule.honours_taints.then(|| needs.tolerations.clone()),
        }
    }

    pub fn tolerates(&self, taints: &[Taint]) -> bool {
        let mut binding = taints.iter().filter(|taint| taint.effect != Effect::PreferNoSchedule);
        self.tolerations.as_ref().is_none_or(|known| binding.all(|taint| known.iter().any(|one| one.tolerates(taint))))
    }

    pub fn place(&self, labels: NodeLabels, taints: &[Taint]) -> Place {
        match labels.get(&self.key) {
            _ if !self.tolerates(taints) || !labels.meets_any(&self.terms) => Place::Outside,
            Label::Absent => Place::Outside,
            Label::Is(value) => Place::In(value.clone()),
            Label::Open(values) => Place::Unsettled(values.and_then(ValueSet::listed).cloned()),
        }
    }
}

/// Whom a tally counts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Counted {
    /// The pods that a spread selects.
    Spread(usize),
    /// The pods that match all of a pod's affinity terms: kube-scheduler counts no others.
    Companions(Vec<usize>),
    /// The pods that an anti-affinity term selects.
    Shunned(usize),
    /// The pods that have an anti-affinity term with this selector.
    Shunning(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Tally {
    pub counted: Counted,
    /// `None` is by hostname.
    pub axis: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Spread {
        max_skew: u32,
        min_domains: u32,
    },
    Affinity,
    AntiAffinity,
    /// Of other pods, toward this one.
    OthersAntiAffinity,
}

/// A tally, and which of [`Ties::axes`] it is on.
#[derive(Clone, Copy)]
pub struct Probe {
    pub tally: usize,
    pub slot: Option<usize>,
}

pub struct Check {
    pub rule: Rule,
    pub key: Symbol,
    pub probe: Probe,
    /// Whether the tally counts the pod that is checked.
    pub counts_itself: bool,
}

/// Everything that topology has to do with one class. A node's *position* is its place on each of `axes`.
#[derive(Default)]
pub struct Ties {
    pub axes: Vec<usize>,
    pub checks: Vec<Check>,
    pub counted_in: Vec<Probe>,
    /// The labels that decide its position, so that a claim for it must settle them.
    pub pins: BTreeSet<Symbol>,
}

impl Ties {
    fn probe(&mut self, tally: usize, axis: Option<usize>) -> Probe {
        let slot = axis.map(|axis| {
            self.axes.iter().position(|known| *known == axis).unwrap_or_else(|| {
                self.axes.push(axis);
                self.axes.len() - 1
            })
        });
        Probe { tally, slot }
    }

    /// Whether it is spread over domains that are larger than a node.
    pub fn is_spread(&self) -> bool {
        self.checks.iter().any(|check| matches!(check.rule, Rule::Spread { .. }) && check.probe.slot.is_some())
    }

    /// Whether placing other pods could let it go where it cannot now.
    pub fn depends_on_others(&self) -> bool {
        self.checks.iter().any(|check| matches!(check.rule, Rule::Spread { .. } | Rule::Affinity))
    }
}

#[derive(Default)]
pub struct Rules {
    axes: Interner<Axis>,
    tallies: Interner<Tally>,
    /// The tallies that may count a pod which this selector selects.
    by_selector: BTreeMap<usize, BTreeSet<usize>>,
}

type Checked = (Rule, Symbol, usize);

impl Rules {
    /// `others` are the needs of pods that are not pending. Also gives each class its ties.
    pub fn new(classes: &[Class], others: &[&SharedNeeds], selectors: &Selectors) -> (Self, Vec<Ties>) {
        let mut shunning: BTreeMap<usize, BTreeSet<&Symbol>> = BTreeMap::new();
        let of_others = others.iter().flat_map(|needs| &needs.anti_affinity);
        for term in classes.iter().flat_map(|class| &class.stated.anti_affinity).chain(of_others) {
            if let Some(selector) = selectors.of_term(term) {
                shunning.entry(selector).or_default().insert(&term.topology_key);
            }
        }
        let mut rules = Self::default();
        let checked: Vec<_> = classes.iter().map(|class| rules.add_checks(class, &shunning, selectors)).collect();
        let ties = classes.iter().zip(checked).map(|(class, checked)| rules.ties(class, checked, selectors)).collect();
        (rules, ties)
    }

    pub fn axes(&self) -> &[Axis] {
        self.axes.values()
    }

    pub fn tallies(&self) -> &[Tally] {
        self.tallies.values()
    }

    /// The tallies that count a pod.
    pub fn counting(&self, needs: &Needs, selected_by: &[usize], selectors: &Selectors) -> BTreeSet<usize> {
        let selects = |tally: &usize| match &self.tallies()[*tally].counted {
            Counted::Companions(all) => all.iter().all(|selector| selected_by.contains(selector)),
            _ => true,
        };
        let shunning = |term: &AffinityTerm| {
            let is_hostname = term.topology_key == keys::HOSTNAME;
            let axis = if is_hostname { None } else { Some(self.axes.find(&Axis::plain(&term.topology_key))?) };
            self.tallies.find(&Tally { counted: Counted::Shunning(selectors.of_term(term)?), axis })
        };
        let candidates = selected_by.iter().filter_map(|selector| self.by_selector.get(selector)).flatten().copied();
        candidates.filter(selects).chain(needs.anti_affinity.iter().filter_map(shunning)).collect()
    }

    fn add_checks(
        &mut self,
        class: &Class,
        shunning: &BTreeMap<usize, BTreeSet<&Symbol>>,
        selectors: &Selectors,
    ) -> Vec<Checked> {
        let needs = &class.needs;
        let spread = needs.spread.iter().filter_map(|rule| {
            let counted = Counted::Spread(selectors.of_spread(rule, &needs.namespace)?);
            Some((
                Rule::Spread { max_skew: rule.max_skew, min_domains: rule.min_domains },
                counted,
                Axis::of_spread(rule, class.stated),
            ))
        });
        let (required, preferred) = needs.affinity.split_at(class.stated.affinity.len());
        let affinity = [required].into_iter().chain(preferred.chunks(1)).flat_map(|terms| {
            let companions = Counted::Companions(terms.iter().filter_map(|term| selectors.of_term(term)).collect());
            terms.iter().map(move |term| (Rule::Affinity, companions.clone(), Axis::plain(&term.topology_key)))
        });
        let own = needs.anti_affinity.iter().filter_map(|term| {
            Some((Rule::AntiAffinity, Counted::Shunned(selectors.of_term(term)?), Axis::plain(&term.topology_key)))
        });
        let others = class.selected_by.iter().flat_map(|selector| {
            let keys = shunning.get(selector).into_iter().flatten();
            keys.map(|key| (Rule::OthersAntiAffinity, Counted::Shunning(*selector), Axis::plain(key)))
        });
        let all = spread.chain(affinity).chain(own).chain(others);
        all.map(|(rule, counted, axis)| (rule, axis.key.clone(), self.add_tally(counted, axis))).collect()
    }

    fn add_tally(&mut self, counted: Counted, axis: Axis) -> usize {
        let selector = match &counted {
            Counted::Spread(selector) | Counted::Shunned(selector) => Some(*selector),
            Counted::Companions(all) => all.first().copied(),
            Counted::Shunning(_) => None,
        };
        let axis = (axis.key != keys::HOSTNAME).then(|| self.axes.intern(axis));
        let tally = self.tallies.intern(Tally { counted, axis });
        if let Some(selector) = selector {
            self.by_selector.entry(selector).or_default().insert(tally);
        }
        tally
    }

    fn ties(&self, class: &Class, checked: Vec<Checked>, selectors: &Selectors) -> Ties {
        let counting = self.counting(class.stated, &class.selected_by, selectors);
        let mut ties = Ties::default();
        for (rule, key, tally) in checked {
            let probe = ties.probe(tally, self.tallies()[tally].axis);
            ties.checks.push(Check { rule, key, probe, counts_itself: counting.contains(&tally) });
        }
        // A pod's own terms already keep it among the nodes that its own spreads count. Not so for other pods' spreads.
        let own_axes = ties.axes.len();
        for tally in counting {
            let probe = ties.probe(tally, self.tallies()[tally].axis);
            ties.counted_in.push(probe);
        }
        let axes = || ties.axes.iter().map(|axis| &self.axes()[*axis]);
        let filters =
            axes().skip(own_axes).flat_map(|axis| &axis.terms).flat_map(|term| term.iter().map(|(key, _)| key));
        ties.pins = axes().map(|axis| &axis.key).chain(filters).cloned().collect();
        ties
    }
}
