//! The planner's view of the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{OfferingSet, Owner, Pod, Protection};
use tenon_planner::{Host, PodRef, Snapshot, Supply, Unplaced};

use super::Ledger;
use super::hosts::Member;
use super::tenancy::offer_dedicated;
use crate::guard::guard;

pub struct Outlook {
    /// Every offering counts as available: shortages are not the ledger's to know.
    pub snapshot: Snapshot,
    /// Pods that wait for something other than a node.
    pub set_aside: Vec<Unplaced>,
}

impl Ledger {
    /// Whether the pod has no node, or is about to lose the one that it has.
    pub(super) fn needs_room(&self, pod: &Pod) -> bool {
        let Some(node) = &pod.node else { return pod.awaits_capacity() };
        // A StatefulSet makes the successor only when this one is gone. Any other is pending already.
        let comes_back =
            pod.is_workload() && !pod.finished && (pod.deleted_at.is_none() || pod.owner == Owner::StatefulSet);
        let member = || self.nodes.get(node).and_then(|node| self.member(&self.host_of(node)));
        let loses_node = |member: Member<'_>| {
            let is_bounded = member.doom.is_some_and(|doom| doom.cause != super::Cause::SCALED_DOWN)
                || member.claim.is_some_and(|claim| claim.termination_grace_period.is_some());
            // It would hold an empty replacement for as long as it holds its own node.
            let holds_on = || pod.protection == Protection::Always || self.pin(pod).is_some_and(|pin| pin.is_lasting());
            member.claim.is_some() && member.is_leaving() && (is_bounded || !holds_on())
        };
        comes_back && member().is_some_and(loses_node)
    }

    /// `None` when no pod needs room.
    pub fn outlook(&self, now: Timestamp) -> Option<Outlook> {
        let leaving: Vec<_> = self.own_members().filter(|member| member.is_leaving()).collect();
        let waiting = self.unbound.values().chain(leaving.iter().flat_map(|member| self.pods_on(member)));
        let (mut pending, mut set_aside) = (Vec::new(), BTreeMap::<String, Vec<PodRef>>::new());
        for pod in waiting.filter(|pod| self.needs_room(pod) && !self.term.nominations.contains(&pod.uid)) {
            match self.volumes.constrain(pod) {
                Ok(pod) => pending.push(pod),
                Err(reason) => set_aside.entry(reason).or_default().push(PodRef::from(&**pod)),
            }
        }
        if pending.is_empty() && set_aside.is_empty() {
            return None;
        }
        let set_aside = set_aside.into_iter().map(|(reason, pods)| Unplaced { pods, reason }).collect();
        let mut snapshot = self.snapshot(pending, now);
        snapshot.no_launch.extend(self.awaiting_replicas(&snapshot.pending, now));
        Some(Outlook { snapshot, set_aside })
    }

    /// For pods that are still running: only a node that is ready for them now is open.
    pub(super) fn snapshot_for_moves(&self, pending: Vec<Arc<Pod>>, now: Timestamp) -> Snapshot {
        let mut snapshot = Snapshot { no_launch: BTreeMap::new(), ..self.snapshot(pending, now) };
        for host in &mut snapshot.hosts {
            host.open &= self.member(&host.id).is_some_and(|member| self.takes_evicted_pods(&member));
            host.starting = false;
        }
        snapshot
    }

    /// As they will be when every open command has finished.
    fn hosts(&self, now: Timestamp) -> Vec<Host> {
        let (arrivals, spoken_for) = (self.term.commands.arrivals(), self.term.commands.spoken_for());
        let host = |member: Member<'_>| {
            let mut host = self.host(&member, now);
            let arriving = arrivals.get(&host.id).into_iter().flatten().filter(|_| guard("room-kept"));
            host.nominated.extend(arriving.copied().cloned());
            self.count_volume_slots(&member, &mut host, now);
            host.open &= !spoken_for.contains(&host.id);
            host.leaving |= self.term.commands.is_candidate(&host.id);
            host
        };
        let is_shown = |member: &Member<'_>| {
            member.reservation.is_none_or(|held| held.order.replaces.is_none()) || guard("replacement-in-snapshots")
        };
        self.members().filter(is_shown).map(host).collect()
    }

    pub(super) fn snapshot(&self, pending: Vec<Arc<Pod>>, now: Timestamp) -> Snapshot {
        let mut usage = self.usage();
        let supplies = self.pools.values().filter_map(|pool| {
            let catalog = self.catalog_for(pool)?.clone();
            let mut available = OfferingSet::with_capacity(catalog.offerings().len());
            available.insert_range(..);
            Some(Supply {
                pool: pool.clone(),
                catalog,
                available,
                in_use: usage.remove(&pool.meta.name).unwrap_or_default(),
            })
        });
        offer_dedicated(Snapshot {
            supplies: supplies.collect(),
            hosts: self.hosts(now),
            daemon_sets: self.daemons.as_admitted(),
            namespaces: self.namespaces.iter().map(|(name, found)| (name.clone(), found.labels.clone())).collect(),
            pending,
            no_launch: self.term.letdowns.reasons(now),
            late_items: self.late_items.clone(),
            ..Snapshot::default()
        })
    }
}
