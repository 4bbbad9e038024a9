//! Which pools can launch, and how much of their limits they use.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_model::condition_types::READY;
use tenon_model::{Catalog, ClassRef, Conditions, Meta, Pool, Resources, Symbol, keys};

use super::Ledger;
use super::drift::pool_restamp;
use super::hosts::Member;
use super::starts::Start;
use super::tenancy::largest_capacity;
use crate::guard::guard;

/// What a pool's status should say.
#[derive(Debug)]
pub(crate) struct PoolReport {
    pub pool: Arc<Pool>,
    pub class: Option<Arc<(Meta, Conditions)>>,
    pub in_use: Resources,
    pub registration_health: Option<Start>,
    /// Every claim's hash is of the current version, so the pool's own may say so too.
    pub is_restamped: bool,
}

impl Ledger {
    pub(super) fn class(&self, class: &ClassRef) -> Option<&Arc<(Meta, Conditions)>> {
        self.classes.get(&(class.group.clone(), class.kind.clone()))?.get(&class.name)
    }

    /// As it now stands.
    pub(super) fn has_ready_class(&self, pool: &Pool) -> bool {
        self.class(&pool.class).map(|class| &**class).is_some_and(|(class, conditions)| {
            let is_current = conditions.get(READY).is_some_and(|ready| ready.observed_generation == class.generation);
            is_current && conditions.is_true(READY) && !class.is_deleting()
        })
    }

    /// `None` unless the pool may launch: it is valid, and its class is ready.
    pub(super) fn catalog_for(&self, pool: &Pool) -> Option<&Arc<Catalog>> {
        let (generation, _) = self.term.catalogs.get(&pool.class)?;
        let is_current = *generation == self.class(&pool.class)?.0.generation;
        let is_usable = pool.problem.is_none() && !pool.meta.is_deleting() && self.has_ready_class(pool);
        self.overlaid_catalog(Some(&pool.meta.name), &pool.class).filter(|_| is_current && is_usable)
    }

    /// By pool. Nodes that are leaving do not count, so that they can be replaced.
    pub(super) fn usage(&self) -> BTreeMap<Symbol, Resources> {
        let mut usage = BTreeMap::<Symbol, Resources>::new();
        let counts = |member: &Member<'_>| member.reservation.is_none() || guard("limits-count-reservations");
        for member in self.own_members().filter(|member| !member.is_leaving() && counts(member)) {
            if let Some(pool) = member.pool() {
                *usage.entry(pool.clone()).or_default() += &self.footprint(&member);
            }
        }
        usage
    }

    /// Until a claim is launched, it counts as the largest node that it could become.
    pub(super) fn footprint(&self, member: &Member<'_>) -> Resources {
        let mut footprint = match (member.reservation, member.claim) {
            (Some(reservation), _) => reservation.order.planned.reserved.clone(),
            (None, Some(claim)) if claim.provider_id.is_none() => self
                .overlaid_catalog(claim.pool(), &claim.class)
                .map(|catalog| largest_capacity(catalog, &claim.requirements))
                .unwrap_or_default(),
            _ => member.resources(|claim| &claim.capacity, |node| &node.capacity),
        };
        footprint.set(keys::NODES, 1);
        footprint
    }

    pub(super) fn pool_reports(&self) -> Vec<PoolReport> {
        let mut usage = self.usage();
        let report = |pool: &Arc<Pool>| PoolReport {
            pool: pool.clone(),
            class: self.class(&pool.class).cloned(),
            in_use: usage.remove(&pool.meta.name).unwrap_or_default(),
            registration_health: self.registration_health(pool),
            is_restamped: pool.reported_hash.get(keys::POOL_HASH_VERSION)
                == pool.annotations.get(keys::POOL_HASH_VERSION)
                || !self
                    .claims
                    .values()
                    .any(|claim| claim.pool() == Some(&pool.meta.name) && pool_restamp(claim, pool).is_some()),
        };
        self.pools.values().map(report).collect()
    }

    pub(super) fn claims_of_class(&self, class: &ClassRef) -> Vec<Symbol> {
        self.claims.values().filter(|claim| claim.class == *class).map(|claim| claim.meta.name.clone()).collect()
    }
}
