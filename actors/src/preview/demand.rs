//! The provisioner's part in a preview, and the end of the nodes that must go.

use std::collections::BTreeMap;

use tenon_model::after;
use tenon_planner::{HostId, Plan, Unplaced};

use super::Reason;
use super::stage::{Deed, Stage};
use crate::ledger::{Outlook, Proposal, Standing};

/// Each launches up to a thousand nodes of a static pool.
const MOST_REPLICA_PASSES: usize = 10;

impl Stage<'_> {
    /// Makes up static pools, finds room for pods and then for buffers, and removes the leaving nodes that no pod holds.
    pub fn provision(&mut self) {
        let (starts, earlier) = (self.now, self.deeds.len());
        self.has_demand |= (0..MOST_REPLICA_PASSES).take_while(|_| self.keep(Standing::Replicas)).count() > 0;
        let mut leaving = Vec::new();
        if std::mem::take(&mut self.has_demand) {
            leaving = self.own_residents();
            leaving.retain(|resident| {
                resident.is_leaving && resident.pods.values().all(|pod| !pod.must_move() || self.ledger.seeks_room(pod))
            });
            self.restock();
            self.unplaced = self.ledger.outlook(starts).map(|outlook| self.place(outlook)).unwrap_or_default();
        }
        self.keep(Standing::Headroom);
        if self.deeds.len() > earlier {
            self.now = after(starts, self.preview.pace.boot);
        }
        let ends = after(self.now, self.preview.pace.drain);
        for resident in &leaving {
            let reason = self.dooms.get(&resident.id).copied().unwrap_or(Reason::Leaving);
            let evictions = resident.pods.values().filter(|pod| pod.must_move()).count();
            self.remove(&resident.id);
            let removes = vec![resident.id.clone()];
            self.deeds.push(Deed { reason, starts, ends, removes, launches: Vec::new(), evictions });
        }
        self.ledger.end_nominations();
        // The limits that those nodes held are free now.
        if !leaving.is_empty() {
            self.provision();
        }
    }

    /// Says whether it launched a node.
    pub fn keep(&mut self, kind: Standing) -> bool {
        let Some(mut order) = self.ledger.standing_order(kind, self.now) else { return false };
        self.prepare(&mut order.snapshot);
        let (proposal, short) = order.plan();
        self.short_pools.extend(short.into_iter().map(|(pool, obstacle)| (pool.meta.name.clone(), obstacle)));
        let reason = if kind == Standing::Replicas { Reason::Replicas } else { Reason::Headroom };
        let orders = self.ledger.fill(kind, &proposal, self.now).unwrap_or_default();
        let (starts, ends) = (self.now, after(self.now, self.preview.pace.boot));
        for order in &orders {
            let launches = vec![self.launch(order, ends)];
            self.deeds.push(Deed { reason, starts, ends, removes: Vec::new(), launches, evictions: 0 });
        }
        self.restock();
        !orders.is_empty()
    }

    /// Condemns the nodes that are due for repair, and those that static pools have beyond their replicas.
    pub fn condemn_by_gates(&mut self) {
        let due = self.ledger.repairs(self.now).into_iter().filter(|repair| repair.epidemic.is_none());
        let (mut verified, mut unhealthy) = (BTreeMap::new(), Vec::new());
        for target in due.map(|repair| repair.target) {
            verified.insert(target.node.meta.name.clone(), target.node.meta.version);
            unhealthy.push((HostId::Claim(target.claim.meta.name.clone()), Reason::Unhealthy));
        }
        self.ledger.repair(&verified, self.now);
        self.dooms.extend(unhealthy);
        if self.pools.values().any(|pool| pool.replicas.is_some()) {
            let staying = self.own_residents().into_iter().filter(|resident| !resident.is_leaving);
            self.ledger.trim_static_pools(self.now);
            let surplus = staying.filter(|one| self.ledger.resident(&one.id).is_some_and(|now| now.is_leaving));
            self.dooms.extend(surplus.map(|resident| (resident.id, Reason::Replicas)));
        }
    }

    fn place(&mut self, Outlook { mut snapshot, mut set_aside }: Outlook) -> Vec<Unplaced> {
        self.prepare(&mut snapshot);
        let pools = snapshot.supplies.iter().map(|supply| supply.pool.clone()).collect();
        let proposal = Proposal { plan: tenon_planner::provision(&snapshot), pools };
        // While it shares the ledger's pods, each binding would copy them.
        drop(snapshot);
        let orders = self.ledger.propose(&proposal, self.now);
        let Plan { claims, placements, unplaced } = proposal.plan;
        set_aside.extend(unplaced);
        let orders = match orders {
            Ok(orders) => orders,
            Err(refusal) => {
                let pods =
                    claims.into_iter().flat_map(|it| it.pods).chain(placements.into_iter().flat_map(|it| it.pods));
                set_aside.push(Unplaced { pods: pods.collect(), reason: refusal.to_string() });
                return set_aside;
            }
        };
        let (starts, ends) = (self.now, after(self.now, self.preview.pace.boot));
        for order in orders {
            let source = order.planned.pods.iter().find_map(|pod| {
                self.ledger.host_named(self.ledger.pod_at(&format!("{}/{}", pod.namespace, pod.name))?.node.as_ref()?)
            });
            let reason = source.map_or(Reason::Pending, |id| self.dooms.get(&id).copied().unwrap_or(Reason::Leaving));
            let launches = vec![self.launch(&order, ends)];
            self.deeds.push(Deed { reason, starts, ends, removes: Vec::new(), launches, evictions: 0 });
        }
        for placement in placements {
            self.bind(&placement.pods, &placement.host, starts);
        }
        set_aside
    }
}
