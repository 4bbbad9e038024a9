//! A node that is launched for other pods can bring a new, empty domain into a spread. kube-scheduler then binds no
//! more than `maxSkew` of the spread's pods in any other domain, so a plan that put more there would not come true.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::Symbol;

use crate::problem::Problem;
use crate::progress::Progress;
use crate::topology::Place;

/// Keeps each planned node out of such domains. Returns the axes and domains that one of them must be in all the same.
pub fn keep_out(problem: &Problem, progress: &mut Progress) -> BTreeSet<(usize, Symbol)> {
    let on_drafts = progress.drafts.iter().map(|draft| &draft.pods);
    let placed: BTreeSet<usize> =
        on_drafts.chain(progress.on_berths.values()).flat_map(BTreeMap::keys).copied().collect();
    let relied_on: BTreeSet<(usize, Vec<&Symbol>)> =
        placed.iter().flat_map(|class| progress.census.domains_relied_on(&problem.ties[*class])).collect();

    let mut brought = BTreeSet::new();
    for draft in &mut progress.drafts {
        let template = &problem.templates[draft.template];
        let (mut barred, mut new_domains) = (draft.barred.clone(), Vec::new());
        for (axis, known) in &relied_on {
            for (place, members) in template.domains(*axis) {
                if let Place::In(domain) = place
                    && !known.contains(&domain)
                    && !members.is_clear()
                {
                    barred.union_with(members);
                    new_domains.push(((*axis, domain.clone()), members));
                }
            }
        }
        if new_domains.is_empty() {
            continue;
        }
        let mut unavoidable = template.shelf.nothing();
        let keeps_variety = draft.rework(problem, &mut progress.usage, |draft, usage| {
            let offering = draft.offering;
            draft.barred = barred;
            if draft.barred.contains(offering) {
                draft.economise(problem, &usage.launchable(template.pool));
            }
            if draft.barred.contains(draft.offering) {
                draft.barred.clear();
                unavoidable.insert(offering);
            }
        });
        if !keeps_variety {
            unavoidable.insert(draft.offering);
            draft.variety.iter().for_each(|variety| unavoidable.union_with(&variety.offerings));
        }
        let entered = new_domains.into_iter().filter(|(_, members)| !members.is_disjoint(&unavoidable));
        brought.extend(entered.map(|(domain, _)| domain));
    }
    brought
}
