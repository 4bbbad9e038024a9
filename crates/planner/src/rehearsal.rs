//! Whether the pods of a command that is about to drain still have somewhere to go.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::Uid;

use crate::{HostId, Placement, Plan, Snapshot, provision};

/// Places the snapshot's pending pods on its hosts, and launches nothing. The hosts that they were `routed` to come
/// first, since those have just been verified.
pub fn rehearse(mut snapshot: Snapshot, routed: &BTreeMap<Uid, HostId>) -> Plan {
    snapshot.supplies.clear();
    snapshot.ignores_preferences = true;
    let destinations: BTreeSet<&HostId> = routed.values().collect();
    let on_destinations = provision(&open_only(&snapshot, |host| destinations.contains(host)));
    if on_destinations.unplaced.is_empty() {
        return on_destinations;
    }
    // A greedy pass can miss a tight packing that still holds.
    let as_routed: Option<Vec<_>> = destinations.iter().map(|host| as_routed(&snapshot, routed, host)).collect();
    match as_routed.filter(|_| snapshot.pending.iter().all(|pod| routed.contains_key(&pod.uid))) {
        Some(placements) => Plan { placements: placements.into_iter().flatten().collect(), ..Plan::default() },
        None => provision(&snapshot),
    }
}

pub(crate) fn open_only(snapshot: &Snapshot, is_wanted: impl Fn(&HostId) -> bool) -> Snapshot {
    let mut narrowed = snapshot.clone();
    narrowed.hosts.iter_mut().for_each(|host| host.open &= is_wanted(&host.id));
    narrowed
}

/// One destination's share, with every other pod taken to be where it was routed.
pub(crate) fn as_routed(
    snapshot: &Snapshot,
    routed: &BTreeMap<Uid, HostId>,
    destination: &HostId,
) -> Option<Vec<Placement>> {
    let mut narrowed = open_only(snapshot, |host| host == destination);
    let others: Vec<_> = narrowed.pending.extract_if(.., |pod| routed.get(&pod.uid) != Some(destination)).collect();
    for host in &mut narrowed.hosts {
        host.nominated.extend(others.iter().filter(|pod| routed.get(&pod.uid) == Some(&host.id)).cloned());
    }
    let plan = provision(&narrowed);
    plan.unplaced.is_empty().then_some(plan.placements)
}
