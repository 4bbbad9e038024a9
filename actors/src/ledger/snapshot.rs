//! The planner's view of the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{OfferingSet, Owner, Pod, Protection, Symbol, Taint};
use tenon_planner::{PodRef, Snapshot, Supply, Unplaced};

use super::Ledger;

pub(crate) struct Outlook {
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
        comes_back
            && pod.protection != Protection::Always
            && !pod.needs.tolerates(&Taint::disrupted())
            && member().is_some_and(|member| member.claim.is_some() && member.is_leaving())
    }

    /// `None` when no pod needs room.
    pub(super) fn outlook(&self, now: Timestamp) -> Option<Outlook> {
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
        Some(Outlook { snapshot: self.snapshot(pending, now), set_aside })
    }

    fn snapshot(&self, pending: Vec<Arc<Pod>>, now: Timestamp) -> Snapshot {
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
        let no_launch = self.term.nominations.letdowns.iter().map(|(pod, letdown)| {
            let items = letdown.items.iter().map(Symbol::as_str).collect::<Vec<_>>().join(", ");
            let (node, seconds) = (&letdown.node, self.late_item_timeout.as_secs());
            let reason = format!(
                "the node {node} was launched for it but did not gain {items} within {seconds}s of registering, \
                 so no more nodes are launched for it until a node gains that or a NodePool is edited"
            );
            (pod.clone(), reason)
        });
        Snapshot {
            supplies: supplies.collect(),
            hosts: self.members().map(|member| self.host(&member, now)).collect(),
            daemon_sets: self.daemon_sets.values().cloned().collect(),
            namespaces: self.namespaces.iter().map(|(name, labels)| (name.clone(), (**labels).clone())).collect(),
            pending,
            no_launch: no_launch.collect(),
            late_items: self.late_items.clone(),
        }
    }
}
