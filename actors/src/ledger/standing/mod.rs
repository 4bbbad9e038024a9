//! Capacity that is kept whether or not pods ask for it.

mod buffers;
mod headroom;
mod replicas;
mod surplus;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Pod, Pool, Symbol, Uid};
use tenon_planner::{HostId, Plan, Snapshot, keep_headroom, plan_static};

pub(super) use self::buffers::Buffers;
pub(super) use self::headroom::Headroom;
use super::{ClaimOrder, Ledger, Proposal, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Of static pools. They are planned before pending pods, which may fit on them.
    Replicas,
    /// Of capacity buffers. It is planned last, since pending pods may take any of it.
    Headroom,
}

/// What the planner needs to make up one kind of standing capacity.
pub struct StandingOrder {
    pub snapshot: Snapshot,
    wanted: Wanted,
}

enum Wanted {
    Shortfalls(BTreeMap<Symbol, usize>),
    Seats(BTreeMap<Uid, HostId>),
}

impl StandingOrder {
    /// Also gives the static pools that cannot have all their nodes, and why.
    pub fn plan(mut self) -> (Proposal, Vec<(Arc<Pool>, String)>) {
        let pools = self.snapshot.supplies.iter().map(|supply| supply.pool.clone()).collect();
        let (mut plan, mut refusals) = (Plan::default(), Vec::new());
        match &self.wanted {
            Wanted::Seats(seats) => plan = keep_headroom(self.snapshot, seats),
            Wanted::Shortfalls(shortfalls) => {
                for supply in self.snapshot.supplies.clone() {
                    let Some(count) = shortfalls.get(&supply.pool.meta.name) else { continue };
                    let nodes = plan_static(&self.snapshot, &supply, *count);
                    self.snapshot.expect_launches(&nodes.claims, &[]);
                    plan.claims.extend(nodes.claims);
                    refusals.extend(nodes.obstacle.map(|obstacle| (supply.pool.clone(), obstacle)));
                }
            }
        }
        (Proposal { plan, pools }, refusals)
    }
}

impl Ledger {
    /// `None` when there is nothing to plan.
    pub fn standing_order(&self, kind: Standing, now: Timestamp) -> Option<StandingOrder> {
        let (pending, wanted) = match kind {
            Standing::Replicas => {
                (Vec::new(), Wanted::Shortfalls(Some(self.shortfalls()).filter(|pools| !pools.is_empty())?))
            }
            Standing::Headroom => {
                (Some(self.buffers.pods()).filter(|pods| !pods.is_empty())?, Wanted::Seats(self.term.headroom.seats()))
            }
        };
        let mut snapshot = self.snapshot(pending, now);
        let held_back = |pod: &Arc<Pod>| Some((pod.uid.clone(), self.term.letdowns.reason_for_room(&pod.needs, now)?));
        snapshot.no_launch.extend(snapshot.pending.iter().filter_map(held_back));
        Some(StandingOrder { snapshot, wanted })
    }

    /// Checks the plan for a standing order against the present, and grants it.
    pub fn fill(&mut self, kind: Standing, plan: &Proposal, now: Timestamp) -> Result<Vec<Arc<ClaimOrder>>, Refusal> {
        let orders = match kind {
            Standing::Replicas => self.add_replicas(plan, now)?,
            Standing::Headroom => self.seat_buffers(plan, now)?,
        };
        orders.iter().for_each(|order| self.release_order(&order.name, now));
        Ok(orders)
    }
}
