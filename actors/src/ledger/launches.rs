//! Granting a plan: its claims, its share of the limits and its nominations appear together, or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Pod, Pool, Symbol};
use tenon_planner::{HostId, Plan, PlannedClaim, PodRef};

use super::Ledger;

#[derive(Clone, Debug)]
pub struct Proposal {
    pub plan: Plan,
    /// The pools as the planner saw them.
    pub pools: Vec<Arc<Pool>>,
}

/// A claim that has been granted, for the lifecycle to create.
#[derive(Debug)]
pub struct ClaimOrder {
    pub name: Symbol,
    pub pool: Arc<Pool>,
    pub planned: PlannedClaim,
    pub granted: Timestamp,
}

/// Stands in for a claim in the limits until it is launched.
pub(super) struct Reservation {
    pub order: Arc<ClaimOrder>,
    pub created: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the pool {0} has changed or is not ready")]
    PoolChanged(Symbol),
    #[error("the pool {pool} would pass its limit on {resource}")]
    Limit { pool: Symbol, resource: Symbol },
    #[error("{0} no longer takes pods")]
    HostClosed(HostId),
    #[error("the pod {0} has been given room already")]
    AlreadyNominated(String),
}

impl Ledger {
    /// Checks a plan against the present. Pods that have since bound or gone drop out, and so do claims left empty.
    pub fn propose(&mut self, proposal: &Proposal, now: Timestamp) -> Result<Vec<Arc<ClaimOrder>>, Refusal> {
        let mut placements = Vec::new();
        for placement in &proposal.plan.placements {
            if !self.member(&placement.host).is_some_and(|member| self.is_open(&member)) {
                return Err(Refusal::HostClosed(placement.host.clone()));
            }
            placements.push((&placement.host, self.still_waiting(&placement.pods)?));
        }
        let mut in_use = if proposal.plan.claims.is_empty() { BTreeMap::new() } else { self.usage() };
        let mut claims = Vec::new();
        for planned in &proposal.plan.claims {
            let pods = self.still_waiting(&planned.pods)?;
            if pods.is_empty() {
                continue;
            }
            let pool = self.pool_as_planned(&planned.pool, &proposal.pools)?;
            let in_use = in_use.entry(planned.pool.clone()).or_default();
            if let Some(resource) = pool.limits.exceeded_by(in_use, &planned.reserved) {
                return Err(Refusal::Limit { pool: planned.pool.clone(), resource: resource.clone() });
            }
            *in_use += &planned.reserved;
            claims.push((pool, planned, pods));
        }

        for (host, pods) in placements {
            pods.into_iter().for_each(|pod| self.term.nominations.add(pod, host, false));
        }
        self.term.news.disruption = true;
        Ok(claims.into_iter().map(|(pool, planned, pods)| self.reserve(pool, planned, pods, now)).collect())
    }

    fn still_waiting(&self, pods: &[PodRef]) -> Result<Vec<Arc<Pod>>, Refusal> {
        let current = pods.iter().filter_map(|planned| {
            let pod = self.pods.get(&format!("{}/{}", planned.namespace, planned.name))?;
            (pod.uid == planned.uid && self.needs_room(pod)).then_some(pod)
        });
        let unclaimed = |pod: &Arc<Pod>| match self.term.nominations.contains(&pod.uid) {
            true => Err(Refusal::AlreadyNominated(pod.path())),
            false => Ok(pod.clone()),
        };
        current.map(unclaimed).collect()
    }

    fn pool_as_planned(&self, name: &Symbol, planned_with: &[Arc<Pool>]) -> Result<Arc<Pool>, Refusal> {
        let same = |a: &Pool, b: &Pool| a.meta.uid == b.meta.uid && a.meta.generation == b.meta.generation;
        let current = self.pools.get(name).filter(|pool| self.catalog_for(pool).is_some());
        let unchanged = current.filter(|pool| planned_with.iter().any(|then| same(then, pool)));
        unchanged.cloned().ok_or_else(|| Refusal::PoolChanged(name.clone()))
    }

    fn reserve(
        &mut self,
        pool: Arc<Pool>,
        planned: &PlannedClaim,
        pods: Vec<Arc<Pod>>,
        now: Timestamp,
    ) -> Arc<ClaimOrder> {
        let name = loop {
            let name = Symbol::from(format!("{}-{}", pool.meta.name, self.random_suffix(5)));
            if self.member(&HostId::Claim(name.clone())).is_none() {
                break name;
            }
        };
        let host = HostId::Claim(name.clone());
        pods.into_iter().for_each(|pod| self.term.nominations.add(pod, &host, true));
        let order = Arc::new(ClaimOrder { name: name.clone(), pool, planned: planned.clone(), granted: now });
        self.term.reservations.insert(name, Reservation { order: order.clone(), created: false });
        self.tell_lifecycle(host);
        order
    }

    pub(super) fn confirm_reservation(&mut self, name: &Symbol) {
        if let Some(reservation) = self.term.reservations.get_mut(name) {
            reservation.created = true;
        }
    }

    /// The claim is going, or was never made. Its pods are planned again.
    pub(super) fn cancel_reservation(&mut self, name: &Symbol) {
        if self.term.reservations.remove(name).is_some() {
            self.supply_changed();
        }
        self.release_nominations(&HostId::Claim(name.clone()));
    }
}
