//! Turns a planned node into a claim with alternatives.
//!
//! A claim can only list instance types, zones and capacity types, so every combination of those that it lists must
//! be good, even one that is out of capacity now.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{Catalog, Offering, OfferingSet, Requirements, Resources, Symbol, ValueSet, keys};

use crate::PlannedClaim;
use crate::draft::Draft;
use crate::feasibility::{Template, Usage};
use crate::problem::Problem;

/// The most that one launch request offers to EC2.
const MOST_TYPES: usize = 60;
/// A type that costs more than this many times the planned one is no alternative: planning again does better.
const DEAREST_ALTERNATIVE: f64 = 1.5;

/// One for each draft, without its pods. Alternatives get whatever the drafts themselves leave of the limits. With a
/// `markup`, nothing that a claim may become costs more than so many times its draft, or is bought another way.
pub fn claims(problem: &Problem, drafts: &[Draft], mut usage: Vec<Usage>, markup: Option<f64>) -> Vec<PlannedClaim> {
    let mut made: BTreeMap<_, PlannedClaim> = BTreeMap::new();
    let mut claims = Vec::new();
    for draft in drafts {
        let Draft { template: id, offering, pods, .. } = draft;
        let template = &problem.templates[*id];
        let usage = &mut usage[template.pool];
        usage.refund(template.shelf.charge(*offering));
        let twin =
            made.get(&(id, offering, pods, &draft.requests)).filter(|twin| usage.affords(&twin.reserved)).cloned();
        let claim = twin.unwrap_or_else(|| claim(problem, draft, usage, markup));
        usage.charge(&claim.reserved);
        made.insert((id, offering, pods, &draft.requests), claim.clone());
        claims.push(claim);
    }
    claims
}

fn claim(problem: &Problem, draft: &Draft, usage: &Usage, markup: Option<f64>) -> PlannedClaim {
    let template = &problem.templates[draft.template];
    let (shelf, catalog) = (template.shelf, template.shelf.catalog);

    // Requirements cannot say "this or that", so each class keeps to one of its terms.
    let mut good = draft.options(problem, &shelf.permitted);
    let mut terms = Vec::new();
    for class in draft.pods.keys() {
        let mut each = problem.classes[*class].terms.iter().map(|term| (term, template.meeting(term)));
        if let Some((term, meeting)) = each.find(|(_, meeting)| meeting.contains(draft.offering)) {
            good.intersect_with(&meeting);
            terms.push(term);
        }
    }
    if !shelf.exotic.contains(draft.offering) {
        good.difference_with(&shelf.exotic);
    }
    let planned = &catalog.offerings()[draft.offering];
    let ceiling = planned.price.0 as f64 * markup.unwrap_or(f64::MAX).clamp(1.0, DEAREST_ALTERNATIVE);
    good &= catalog.select(|other| match other.capacity_type == planned.capacity_type {
        true => other.price.0 as f64 <= ceiling,
        false => markup.is_none(),
    });
    let (admitted, reserved) = alternatives(template, draft.offering, &good, usage);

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
    PlannedClaim {
        pool: shelf.pool.meta.name.clone(),
        labels: template.labels.clone(),
        requirements: requirements(problem, draft, &terms, &admitted),
        requests: asked,
        reserved,
        instance_type: catalog.type_of(cheapest).name.clone(),
        price: cheapest.price,
        pods: Vec::new(),
    }
}

/// All permitted combinations of some types, zones and capacity types, chosen so that each is `good` and `anchor` is
/// among them. Also what they reserve.
fn alternatives(template: &Template, anchor: usize, good: &OfferingSet, usage: &Usage) -> (OfferingSet, Resources) {
    let (shelf, catalog) = (template.shelf, template.shelf.catalog);
    let first = &catalog.offerings()[anchor];
    let on_sale = good & &shelf.available;
    let mut bad = shelf.permitted.clone();
    bad.difference_with(good);

    let mut zones: Vec<&Symbol> = Vec::new();
    let mut capacity_types = Vec::new();
    for offering in catalog.members(&on_sale) {
        if !zones.contains(&&offering.zone) {
            zones.push(&offering.zone);
        }
        if !capacity_types.contains(&offering.capacity_type) {
            capacity_types.push(offering.capacity_type);
        }
    }
    let flaws: Vec<&Offering> =
        catalog.members(&bad).filter(|other| other.instance_type == first.instance_type).collect();
    capacity_types.retain(|kind| !flaws.iter().any(|flaw| flaw.zone == first.zone && flaw.capacity_type == *kind));
    zones.retain(|zone| !flaws.iter().any(|flaw| flaw.zone == **zone && capacity_types.contains(&flaw.capacity_type)));
    let is_listed =
        |offering: &Offering| capacity_types.contains(&offering.capacity_type) && zones.contains(&&offering.zone);

    let mut is_decided = vec![false; catalog.types().len()];
    catalog.members(&bad).filter(|offering| is_listed(offering)).for_each(|flaw| is_decided[flaw.instance_type] = true);
    let mut is_chosen = vec![false; catalog.types().len()];
    let mut reserved = Resources::default();
    let is_near = |other: &&Offering| other.price.0 as f64 <= first.price.0 as f64 * DEAREST_ALTERNATIVE;
    let others = catalog.members(&on_sale).take_while(is_near).filter(|offering| is_listed(offering));
    let offered = [first].into_iter().chain(others);
    let types =
        offered.map(|offering| offering.instance_type).filter(|kind| !std::mem::replace(&mut is_decided[*kind], true));
    // Limits hold for each resource on its own, so types that are affordable one by one are affordable together.
    for kind in types.filter(|kind| usage.affords(&shelf.charges[*kind])).take(MOST_TYPES) {
        reserved.raise_to(&shelf.charges[kind]);
        is_chosen[kind] = true;
    }
    let mut admitted = catalog.select(|offering| is_chosen[offering.instance_type] && is_listed(offering));
    admitted.intersect_with(&shelf.permitted);
    (admitted, reserved)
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
    let choices = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE].map(Symbol::from);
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
