//! Dedicated instances, which a plan is offered only while something demands them.

use std::sync::Arc;

use tenon_ec2::wire::Placement;
use tenon_ec2::{demands_dedicated, with_dedicated};
use tenon_model::{Catalog, Pod, Requirements, Resources, keys};
use tenon_planner::{Host, Snapshot};

pub(super) fn offer_dedicated(mut snapshot: Snapshot) -> Snapshot {
    // The pods of a dedicated host may be planned anew, and are too many to ask.
    let is_dedicated = |host: &Host| Placement::of(&host.labels).dedicated || demands_dedicated(&host.undecided);
    let demands = |pod: &Arc<Pod>| pod.needs.node_terms.iter().any(demands_dedicated);
    let is_wanted = snapshot.hosts.iter().any(is_dedicated) || snapshot.pending.iter().any(demands);
    let mut doubled = Vec::<(Arc<Catalog>, Arc<Catalog>)>::new();
    for supply in &mut snapshot.supplies {
        if is_wanted || demands_dedicated(&supply.pool.requirements) || Placement::of(&supply.pool.labels).dedicated {
            let known = doubled.iter().find(|(plain, _)| Arc::ptr_eq(plain, &supply.catalog));
            let catalog = known.map_or_else(|| Arc::new(with_dedicated(&supply.catalog)), |(_, made)| made.clone());
            doubled.push((std::mem::replace(&mut supply.catalog, catalog.clone()), catalog));
            supply.available = supply.catalog.select(|_| true);
        }
    }
    snapshot
}

/// Of all that a claim may become. A dedicated instance is as large as a shared one.
pub(super) fn largest_capacity(catalog: &Catalog, requirements: &Requirements) -> Resources {
    let others = requirements.iter().filter(|(key, _)| *key != keys::TENANCY);
    let in_any_tenancy = demands_dedicated(requirements).then(|| others.map(|(k, v)| (k.clone(), v.clone())).collect());
    catalog.largest_capacity(&catalog.matching(in_any_tenancy.as_ref().unwrap_or(requirements)))
}
