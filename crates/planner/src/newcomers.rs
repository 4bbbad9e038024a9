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
        let mut new_domains = Vec::new();
        for (axis, known) in &relied_on {
            for (place, members) in template.domains(*axis) {
                if let Place::In(domain) = place
                    && !known.contains(&domain)
                    && !members.is_clear()
                {
                    draft.barred.union_with(members);
                    new_domains.extend(members.contains(draft.offering).then(|| (*axis, domain.clone())));
                }
            }
        }
        if !new_domains.is_empty() {
            let usage = &mut progress.usage[template.pool];
            usage.refund(template.shelf.charge(draft.offering));
            draft.economise(problem, &usage.launchable());
            usage.charge(template.shelf.charge(draft.offering));
            if draft.barred.contains(draft.offering) {
                draft.barred.clear();
                brought.extend(new_domains);
            }
        }
    }
    brought
}
