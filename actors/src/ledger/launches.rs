//! Granting a plan: its claims, its share of the limits and its nominations appear together, or not at all.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Pod, Pool, Resources, Symbol};
use tenon_planner::{HostId, Plan, PlannedClaim, PodRef};

use super::Ledger;
use crate::guard::guard;

type Checked<'a> = (Arc<Pool>, &'a PlannedClaim, Vec<Arc<Pod>>);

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
    /// The reason of the command that it is a replacement for.
    pub replaces: Option<DisruptionReason>,
}

/// Stands in for a claim in the limits until it is launched.
pub(super) struct Reservation {
    pub order: Arc<ClaimOrder>,
    /// When the lifecycle was told to create it. A replacement waits for its command's records to be stored.
    pub released: Option<Timestamp>,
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
    #[error("{0} no longer has the room")]
    HostFull(HostId),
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
            let pods = self.still_waiting(&placement.pods)?;
            if self.term.commands.is_destination(&placement.host) {
                self.check_room(&placement.host, &pods, now)?;
            }
            placements.push((&placement.host, pods));
        }
        let usage = if proposal.plan.claims.is_empty() { BTreeMap::new() } else { self.usage() };
        let planned = proposal.plan.claims.iter().map(|planned| Ok((planned, self.still_waiting(&planned.pods)?)));
        let claims = self.check_claims(planned.collect::<Result<_, Refusal>>()?, &proposal.pools, usage)?;

        self.term.nominations.begin_cohort(now);
        for (host, pods) in placements {
            self.term.nominations.add(pods, host, false);
        }
        self.stir();
        let launch = |(pool, planned, pods): Checked<'_>| {
            let order = self.reserve(pool, planned, None);
            let host = HostId::Claim(order.name.clone());
            pods.iter().for_each(|pod| self.term.commands.rebounds.note_launch(pod, now));
            self.term.nominations.add(pods, &host, true);
            self.release_order(&order.name, now);
            order
        };
        Ok(claims.into_iter().map(launch).collect())
    }

    /// The claims that still have pods, if the limits allow all of them.
    pub(super) fn check_claims<'a>(
        &self,
        mut claims: Vec<(&'a PlannedClaim, Vec<Arc<Pod>>)>,
        planned_with: &[Arc<Pool>],
        mut usage: BTreeMap<Symbol, Resources>,
    ) -> Result<Vec<Checked<'a>>, Refusal> {
        let is_static =
            |planned: &PlannedClaim| self.pools.get(&planned.pool).is_some_and(|pool| pool.replicas.is_some());
        claims.retain(|(planned, pods)| !pods.is_empty() || is_static(planned));
        let check = |(planned, pods): (&'a PlannedClaim, _)| {
            let pool = self.pool_as_planned(&planned.pool, planned_with)?;
            let in_use = usage.entry(planned.pool.clone()).or_default();
            if let Some(resource) = pool.limits.exceeded_by(in_use, &planned.reserved) {
                return Err(Refusal::Limit { pool: planned.pool.clone(), resource: resource.clone() });
            }
            if pool.replicas.is_some() && self.room_in_static_pool(&pool) == 0 {
                return Err(Refusal::Limit { pool: planned.pool.clone(), resource: tenon_model::keys::NODES.into() });
            }
            *in_use += &planned.reserved;
            Ok((pool, planned, pods))
        };
        claims.into_iter().map(check).collect()
    }

    /// Whether the host can hold these pods beside all that it has and has been promised.
    pub(super) fn check_room(&self, id: &HostId, pods: &[Arc<Pod>], now: Timestamp) -> Result<(), Refusal> {
        let member =
            self.member(id).filter(|member| self.is_open(member)).ok_or_else(|| Refusal::HostClosed(id.clone()))?;
        let host = self.host(&member, now);
        let promised = host.nominated.iter().chain(self.term.commands.arrivals_at(id));
        let all: BTreeMap<_, _> = host.pods.values().chain(promised).chain(pods).map(|pod| (&pod.uid, pod)).collect();
        let mut room = host.allocatable.clone();
        all.values().for_each(|pod| room -= &pod.needs.requests);
        let is_short =
            |(name, _): (&str, i64)| room.get(name) < 0 && !(host.starting && self.late_items.is_late_resource(name));
        let is_full = pods.iter().flat_map(|pod| pod.needs.requests.iter()).any(is_short);
        if is_full && guard("room-rechecked") { Err(Refusal::HostFull(id.clone())) } else { Ok(()) }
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

    pub(super) fn pool_as_planned(&self, name: &Symbol, planned_with: &[Arc<Pool>]) -> Result<Arc<Pool>, Refusal> {
        let same = |a: &Pool, b: &Pool| a.meta.uid == b.meta.uid && a.meta.generation == b.meta.generation;
        let current = self.pools.get(name).filter(|pool| self.catalog_for(pool).is_some());
        let unchanged = current.filter(|pool| planned_with.iter().any(|then| same(then, pool)));
        unchanged.cloned().ok_or_else(|| Refusal::PoolChanged(name.clone()))
    }

    pub(super) fn reserve(
        &mut self,
        pool: Arc<Pool>,
        planned: &PlannedClaim,
        replaces: Option<DisruptionReason>,
    ) -> Arc<ClaimOrder> {
        let name = loop {
            let name = Symbol::from(format!("{}-{}", pool.meta.name, self.random_suffix(5)));
            if self.member(&HostId::Claim(name.clone())).is_none() {
                break name;
            }
        };
        let order = Arc::new(ClaimOrder { name: name.clone(), pool, planned: planned.clone(), replaces });
        self.term.reservations.insert(name, Reservation { order: order.clone(), released: None, created: false });
        order
    }

    pub(super) fn release_order(&mut self, name: &Symbol, now: Timestamp) {
        if let Some(reservation) = self.term.reservations.get_mut(name) {
            reservation.released.get_or_insert(now);
            self.tell_lifecycle(HostId::Claim(name.clone()));
        }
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
            self.stir();
        }
        self.release_nominations(&HostId::Claim(name.clone()));
    }
}
