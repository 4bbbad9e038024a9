//! Turns a planned node into a claim with alternatives.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Catalog, OfferingSet, Requirements, Symbol, ValueSet, keys};

use crate::PlannedClaim;
use crate::alternatives::Alternatives;
use crate::draft::Draft;
use crate::feasibility::Usage;
use crate::problem::Problem;

/// One for each draft, without its pods. Alternatives get whatever the drafts themselves leave of the limits. With a
/// `markup`, nothing that a claim may become costs more than so many times its draft, or is bought another way.
pub fn claims(problem: &Problem, drafts: &[Draft], mut usage: Usage, markup: Option<f64>) -> Vec<PlannedClaim> {
    let mut made: BTreeMap<_, PlannedClaim> = BTreeMap::new();
    let mut claims = Vec::new();
    for draft in drafts {
        let Draft { template: id, offering, pods, .. } = draft;
        let pool = problem.templates[*id].pool;
        draft.refund(problem, &mut usage);
        let twin = made.get(&(id, offering, pods, &draft.requests)).filter(|twin| usage.affords(pool, &twin.reserved));
        let claim = twin.cloned().unwrap_or_else(|| claim(problem, draft, &usage, markup));
        usage.charge(pool, *offering, &claim.reserved);
        made.insert((id, offering, pods, &draft.requests), claim.clone());
        claims.push(claim);
    }
    claims
}

/// Those that its variety needs, and then the cheapest of the `good` ones that are in its price band.
fn alternatives(
    problem: &Problem,
    draft: &Draft,
    mut good: OfferingSet,
    usage: &Usage,
    markup: Option<f64>,
) -> Alternatives {
    let anchor = draft.anchor(problem);
    if !anchor.shelf.exotic.contains(draft.offering) {
        good.difference_with(&anchor.shelf.exotic);
    }
    let ceiling = markup.map_or(f64::MAX, |markup| draft.price(problem).0 as f64 * markup.max(1.0));
    let good = anchor.up_to(ceiling.min(anchor.band()), &good, markup.is_none());
    let mut chosen = match &draft.variety {
        Some(variety) => variety.alternatives.clone(),
        None => Alternatives::new(anchor, anchor.frame(&good)),
    };
    let frame = chosen.frame.clone();
    let candidates = anchor.candidates(&frame, &good, usage);
    let near = candidates.take_while(|other| other.price.0 as f64 <= anchor.band());
    chosen.extend(anchor.shelf, near.map(|offering| offering.instance_type), draft.most_types);
    chosen
}

fn claim(problem: &Problem, draft: &Draft, usage: &Usage, markup: Option<f64>) -> PlannedClaim {
    let template = &problem.templates[draft.template];
    let (shelf, catalog) = (template.shelf, template.shelf.catalog);
    let (good, mut terms) = draft.suitable(problem, &shelf.permitted);
    let chosen = alternatives(problem, draft, good, usage, markup);
    let admitted = chosen.offerings(shelf);

    let late = &problem.snapshot.late_items;
    let mut requests = draft.requests.clone();
    for (daemon, runs_on) in problem.snapshot.daemon_sets.iter().zip(&template.daemons) {
        if admitted.is_subset(runs_on) {
            requests += &daemon.needs.requests;
            terms.extend(daemon.needs.node_terms.iter().find(|term| admitted.is_subset(&template.meeting(term))));
        }
    }
    // Only a daemon can have asked for a resource that an alternative is short of.
    let least = |name: &str| catalog.members(&admitted).map(|found| catalog.type_of(found).allocatable.get(name)).min();
    let mut asked = requests.clone();
    for (name, amount) in requests.extended() {
        asked.set(name, if late.is_late_resource(name) { 0 } else { amount.min(least(name).unwrap_or(0)) });
    }

    let cheapest = &catalog.offerings()[admitted.intersection(&shelf.available).next().unwrap_or(draft.offering)];
    let min_values = draft.variety.as_ref().map(|variety| variety.met.clone()).unwrap_or_default();
    PlannedClaim {
        pool: shelf.pool.meta.name.clone(),
        labels: template.labels.clone(),
        requirements: requirements(problem, draft, &terms, &admitted),
        relaxes_min_values: draft.min_values(problem).is_some_and(|wanted| *wanted != min_values),
        min_values,
        requests: asked,
        reserved: chosen.reserved,
        instance_type: catalog.type_of(cheapest).name.clone(),
        price: cheapest.price,
        pods: Vec::new(),
    }
}

/// They spell out every label that a pod, a daemon or topology depends on, so that the next plan can tell what the
/// claim will hold before it is launched.
fn requirements(problem: &Problem, draft: &Draft, terms: &[&Requirements], admitted: &OfferingSet) -> Requirements {
    let template = &problem.templates[draft.template];
    let shelf = template.shelf;
    let settled = template.labels.filtered(|key| shelf.requirements.get(key).is_some());
    let mut requirements = shelf.requirements.intersection(&Requirements::exactly(&settled));

    let demands = || {
        let all = terms.iter().flat_map(|term| term.iter());
        all.filter(|(key, _)| Catalog::decides(key) && !problem.snapshot.late_items.is_late_label(key))
    };
    let choices = [draft.anchor(problem).axes(), vec![keys::INSTANCE_TYPE.into()]].concat();
    let spelt: BTreeSet<&Symbol> = demands().map(|(key, _)| key).chain(draft.pins(problem)).chain(&choices).collect();
    for key in spelt {
        let values: BTreeSet<Option<&Symbol>> = admitted.ones().map(|offering| shelf.label(offering, key)).collect();
        if !values.contains(&None) {
            requirements.require(key.clone(), ValueSet::one_of(values.into_iter().flatten().cloned()));
        } else if values.len() == 1 {
            requirements.require(key.clone(), ValueSet::absent());
        } else {
            for (_, wanted) in demands().filter(|(demanded, _)| *demanded == key) {
                requirements.require(key.clone(), wanted.clone());
            }
        }
    }
    requirements
}
