//! The cluster as the moves so far would leave it, and what it would do without some of its nodes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tenon_model::{DisruptionReason, Pod, Price, keys};

use super::{Candidate, Move, Prospects, bargain};
use crate::{Host, HostId, Plan, PodRef, Snapshot, provision};

pub(super) struct Trial {
    prospects: Prospects,
    /// Taken by a move, as a candidate or as a destination.
    engaged: BTreeSet<HostId>,
}

impl Trial {
    pub fn new(prospects: Prospects) -> Self {
        Self { prospects, engaged: BTreeSet::new() }
    }

    pub fn may_take(&self, group: &[&Candidate], reason: DisruptionReason) -> bool {
        group.iter().all(|node| {
            let pool = &node.pool.meta.name;
            let slots = self.prospects.slots.get(&(pool.clone(), reason)).copied().unwrap_or(0);
            !self.engaged.contains(&node.host)
                && group.iter().filter(|other| other.pool.meta.name == *pool).count() <= slots
        })
    }

    /// A node does not count against the limits that its own replacement must keep.
    fn without(&self, group: &[&Candidate], shunned: &[&BTreeSet<HostId>]) -> Snapshot {
        let mut snapshot = self.prospects.snapshot.clone();
        snapshot.pending = group.iter().flat_map(|node| node.pods.iter().cloned()).collect();
        for host in &mut snapshot.hosts {
            host.leaving |= group.iter().any(|node| node.host == host.id);
            host.open &= !host.leaving && !shunned.iter().any(|hosts| hosts.contains(&host.id));
        }
        for supply in &mut snapshot.supplies {
            let own = group.iter().filter(|node| node.pool.meta.name == supply.pool.meta.name);
            own.for_each(|node| supply.in_use -= &node.footprint);
        }
        snapshot
    }

    /// With any number of nodes at any price. Other drifted nodes take its pods only if nothing else can.
    pub fn replace(&self, node: &Candidate) -> Result<Move, String> {
        let attempt = |shunned| complete(provision(&self.without(&[node], shunned)));
        let shunning_drift = [&self.prospects.drifted];
        let plan = attempt(&shunning_drift).or_else(|_| attempt(&[]))?;
        Ok(Move { reason: DisruptionReason::Drifted, hosts: vec![node.host.clone()], plan, saving: Price(0) })
    }

    pub fn consolidate(&self, group: &[&Candidate]) -> Result<Move, String> {
        let mut snapshot = self.without(group, &[&self.prospects.settling, &self.prospects.drifted]);
        let mut plan = complete(provision(&snapshot))?;
        if plan.claims.len() > 1 {
            allow_one_more_node(&mut snapshot);
            let single = complete(provision(&snapshot)).ok().filter(|plan| plan.claims.len() == 1);
            plan = single.ok_or("its pods would need more than one new node")?;
        }
        let saving = bargain::strike(group, plan.claims.first_mut(), &snapshot.supplies)?;
        bargain::weigh(group, saving, &self.prospects.totals)?;
        let hosts = group.iter().map(|node| node.host.clone()).collect();
        Ok(Move { reason: DisruptionReason::Underutilized, hosts, plan, saving })
    }

    /// Later moves are planned as if this one had happened.
    pub fn adopt(&mut self, group: &[&Candidate], found: Move) -> Move {
        let Prospects { snapshot, slots, .. } = &mut self.prospects;
        let moving: BTreeMap<_, _> = group.iter().flat_map(|node| &node.pods).map(|pod| (&pod.uid, pod)).collect();
        let pods = |named: &[PodRef]| -> Vec<Arc<Pod>> {
            named.iter().filter_map(|pod| moving.get(&pod.uid).copied().cloned()).collect()
        };
        for node in group {
            let of_pool = slots.iter_mut().filter(|((pool, _), _)| *pool == node.pool.meta.name);
            of_pool.for_each(|(_, free)| *free = free.saturating_sub(1));
        }
        self.engaged.extend(found.hosts.iter().chain(found.plan.placements.iter().map(|placed| &placed.host)).cloned());
        for host in &mut snapshot.hosts {
            host.leaving |= found.hosts.contains(&host.id);
            host.open &= !host.leaving;
            let placed = found.plan.placements.iter().filter(|placed| placed.host == host.id);
            host.nominated.extend(placed.flat_map(|placed| pods(&placed.pods)));
        }
        for claim in &found.plan.claims {
            let of_pool = snapshot.supplies.iter_mut().filter(|supply| supply.pool.meta.name == claim.pool);
            of_pool.for_each(|supply| supply.in_use += &claim.reserved);
            // It takes no other pods, but its own count towards topology.
            let id = HostId::Claim(format!("planned/{}", snapshot.hosts.len()).into());
            snapshot.hosts.push(Host {
                labels: claim.requirements.sole_values().merged(&claim.labels).with(keys::HOSTNAME, id.to_string()),
                id,
                undecided: claim.requirements.clone(),
                taints: Vec::new(),
                allocatable: claim.requests.clone(),
                pods: Arc::default(),
                nominated: pods(&claim.pods),
                open: false,
                leaving: false,
                starting: true,
            });
        }
        found
    }
}

fn complete(plan: Plan) -> Result<Plan, String> {
    match plan.unplaced.iter().find_map(|left| Some((left.pods.first()?, &left.reason))) {
        Some((pod, reason)) => Err(format!("the pod {}/{} would get no node: {reason}", pod.namespace, pod.name)),
        None => Ok(plan),
    }
}

/// Under a limit on nodes, the packer puts as much as it can on each.
fn allow_one_more_node(snapshot: &mut Snapshot) {
    for supply in &mut snapshot.supplies {
        let most = supply.in_use.get(keys::NODES).saturating_add(1);
        let limit = Arc::make_mut(&mut supply.pool).limits.0.entry(keys::NODES.into()).or_insert(most);
        *limit = most.min(*limit);
    }
}
