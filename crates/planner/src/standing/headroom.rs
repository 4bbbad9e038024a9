//! Room for the pods of capacity buffers, which are never created.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::Uid;

use crate::rehearsal::{as_routed, open_only};
use crate::{HostId, Plan, Snapshot, provision};

/// Plans the snapshot's pending pods, and keeps to the hosts of their last `seats` while those have the room. A fresh
/// plan could miss the packing that a node was launched for, and launch another.
pub fn keep_headroom(mut snapshot: Snapshot, seats: &BTreeMap<Uid, HostId>) -> Plan {
    let supplies = std::mem::take(&mut snapshot.supplies);
    let hosts: BTreeSet<&HostId> = seats.values().collect();
    let on_same_hosts = provision(&open_only(&snapshot, |host| hosts.contains(host)));
    if on_same_hosts.unplaced.is_empty() {
        return on_same_hosts;
    }
    let mut only_seated = open_only(&snapshot, |host| hosts.contains(host));
    only_seated.pending.retain(|pod| seats.contains_key(&pod.uid));
    // Going host by host costs a plan for each.
    let kept = match provision(&only_seated) {
        together if together.unplaced.is_empty() => together.placements,
        _ => hosts.iter().filter_map(|host| as_routed(&snapshot, seats, host)).flatten().collect(),
    };
    let seated: BTreeSet<&Uid> = kept.iter().flat_map(|placed| &placed.pods).map(|pod| &pod.uid).collect();
    let staying: Vec<_> = snapshot.pending.extract_if(.., |pod| seated.contains(&pod.uid)).collect();
    snapshot.promise(&kept, &staying);
    let mut plan = provision(&Snapshot { supplies, ..snapshot });
    plan.placements.extend(kept);
    plan
}
