use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use tenon_model::{AffinityTerm, Labels, Requirements, SharedNeeds, SpreadRule, Symbol};

use crate::interner::Interner;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Selector {
    labels: Option<Requirements>,
    namespaces: BTreeSet<Symbol>,
    namespace_labels: Option<Requirements>,
}

impl Selector {
    fn of_term(term: &AffinityTerm) -> Self {
        let (labels, namespace_labels) = (term.selector.clone(), term.namespace_selector.clone());
        Self { labels, namespaces: term.namespaces.clone(), namespace_labels }
    }

    fn of_spread(rule: &SpreadRule, namespace: &Symbol) -> Self {
        Self { labels: rule.selector.clone(), namespaces: [namespace.clone()].into(), namespace_labels: None }
    }
}

type Answers = HashMap<(Symbol, Labels), Rc<[usize]>>;

/// The pod selectors that can bear on where a pending pod goes, numbered.
pub struct Selectors<'a> {
    all: Interner<Selector>,
    /// Most selectors demand some label's value, so a pod is tested only against those that demand one of its own.
    by_label: HashMap<(Symbol, Symbol), Vec<usize>>,
    unindexed: Vec<usize>,
    namespaces: &'a BTreeMap<Symbol, Labels>,
    answers: RefCell<Answers>,
}

impl<'a> Selectors<'a> {
    /// Of pods that are not pending, only anti-affinity matters.
    pub fn new(pending: &[&SharedNeeds], others: &[&SharedNeeds], namespaces: &'a BTreeMap<Symbol, Labels>) -> Self {
        let mut all = Interner::default();
        let spread = pending
            .iter()
            .flat_map(|needs| needs.spread.iter().map(|rule| Selector::of_spread(rule, &needs.namespace)));
        let affinity = pending.iter().flat_map(|needs| &needs.affinity);
        let anti_affinity = pending.iter().chain(others).flat_map(|needs| &needs.anti_affinity);
        for selector in spread.chain(affinity.chain(anti_affinity).map(Selector::of_term)) {
            all.intern(selector);
        }

        let (mut by_label, mut unindexed) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (id, selector) in all.values().iter().enumerate() {
            let Some(labels) = &selector.labels else { continue };
            match labels.iter().find_map(|(key, values)| Some((key, values.listed().filter(|_| !values.allows(None))?)))
            {
                Some((key, values)) => {
                    values.iter().for_each(|value| by_label.entry((key.clone(), value.clone())).or_default().push(id));
                }
                None => unindexed.push(id),
            }
        }
        Self { all, by_label, unindexed, namespaces, answers: RefCell::default() }
    }

    pub fn of_term(&self, term: &AffinityTerm) -> Option<usize> {
        self.all.find(&Selector::of_term(term))
    }

    pub fn of_spread(&self, rule: &SpreadRule, namespace: &Symbol) -> Option<usize> {
        self.all.find(&Selector::of_spread(rule, namespace))
    }

    pub fn term_selects(&self, term: &AffinityTerm, namespace: &Symbol, labels: &Labels) -> bool {
        self.of_term(term).is_some_and(|id| self.selects(id, namespace, labels))
    }

    /// The selectors that select such a pod, in order.
    pub fn selecting(&self, namespace: &Symbol, labels: &Labels) -> Rc<[usize]> {
        let work_out = || {
            let indexed = labels.iter().filter_map(|(key, value)| self.by_label.get(&(key.clone(), value.clone())));
            let candidates = indexed.flatten().chain(&self.unindexed).copied();
            let found: BTreeSet<usize> = candidates.filter(|id| self.selects(*id, namespace, labels)).collect();
            found.into_iter().collect()
        };
        self.answers.borrow_mut().entry((namespace.clone(), labels.clone())).or_insert_with(work_out).clone()
    }

    fn selects(&self, id: usize, namespace: &Symbol, labels: &Labels) -> bool {
        let selector = &self.all.values()[id];
        let namespace_matches =
            |wanted: &Requirements| wanted.matches(&self.namespaces.get(namespace).cloned().unwrap_or_default());
        selector.labels.as_ref().is_some_and(|wanted| wanted.matches(labels))
            && (selector.namespaces.contains(namespace)
                || selector.namespace_labels.as_ref().is_some_and(namespace_matches))
    }
}
