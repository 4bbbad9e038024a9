//! Room for the pods of capacity buffers, which are never created.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tenon_model::{Pod, Uid, keys};

use crate::rehearsal::open_only;
use crate::{Host, HostId, Placement, Plan, Snapshot, provision};

type Seated<'a> = BTreeMap<&'a HostId, Vec<Arc<Pod>>>;

/// Plans the snapshot's pending pods, and keeps to the hosts of their last `seats` while those have the room. A fresh
/// plan could miss the packing that a node was launched for, and launch another.
pub fn keep_headroom(mut snapshot: Snapshot, seats: &BTreeMap<Uid, HostId>) -> Plan {
    let supplies = std::mem::take(&mut snapshot.supplies);
    let hosts: BTreeSet<&HostId> = seats.values().collect();
    let on_same_hosts = provision(&open_only(&snapshot, |host| hosts.contains(host)));
    if on_same_hosts.unplaced.is_empty() {
        return on_same_hosts;
    }
    let mut seated = Seated::new();
    for (host, pod) in snapshot.pending.iter().filter_map(|pod| Some((seats.get(&pod.uid)?, pod))) {
        seated.entry(host).or_default().push(pod.clone());
    }
    let likely = snapshot.hosts.iter().filter(|host| seated.get(&host.id).is_some_and(|pods| may_hold(host, pods)));
    let kept = still_seated(&snapshot, &seated, &likely.map(|host| &host.id).collect::<Vec<_>>());
    let seated: BTreeSet<&Uid> = kept.iter().flat_map(|placed| &placed.pods).map(|pod| &pod.uid).collect();
    let staying: Vec<_> = snapshot.pending.extract_if(.., |pod| seated.contains(&pod.uid)).collect();
    snapshot.promise(&kept, &staying);
    let mut plan = provision(&Snapshot { supplies, ..snapshot });
    plan.placements.extend(kept);
    plan
}

/// Rules out, with no plan, the hosts whose room real pods have taken.
fn may_hold(host: &Host, seated: &[Arc<Pod>]) -> bool {
    let mut room = host.allocatable.clone();
    host.pods.values().chain(&host.nominated).chain(seated).for_each(|pod| room -= &pod.needs.requests);
    let asks_for = |name| seated.iter().any(|pod| pod.needs.requests.get(name) > 0);
    host.open && [keys::CPU, keys::MEMORY].into_iter().all(|name| room.get(name) >= 0 || !asks_for(name))
}

/// The placements on those of `hosts` that still hold their pods, with every other pod taken to be in its seat. Halving
/// finds the few that do not in a few plans.
fn still_seated(snapshot: &Snapshot, seated: &Seated<'_>, hosts: &[&HostId]) -> Vec<Placement> {
    let tried: BTreeSet<&HostId> = hosts.iter().copied().collect();
    let mut trial = open_only(snapshot, |host| tried.contains(host));
    trial.pending.clear();
    for host in &mut trial.hosts {
        let place = if tried.contains(&host.id) { &mut trial.pending } else { &mut host.nominated };
        place.extend(seated.get(&host.id).into_iter().flatten().cloned());
    }
    let plan = provision(&trial);
    drop(trial);
    match hosts.split_at(hosts.len() / 2) {
        _ if plan.unplaced.is_empty() => plan.placements,
        ([], _) => Vec::new(),
        (some, others) => [some, others].into_iter().flat_map(|half| still_seated(snapshot, seated, half)).collect(),
    }
}
