//! Holding each static pool to its `replicas`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Pod, Pool, Symbol, Uid, after, keys};
use tenon_planner::HostId;

use crate::ledger::hosts::Member;
use crate::ledger::{ClaimOrder, Ledger, Proposal, Refusal};

/// So that a slip of the finger can be seen and undone, and no plan grows with `replicas`.
const MOST_LAUNCHING: usize = 1000;
/// How long pending pods wait to see what a static pool's new nodes turn out to be.
const LAUNCH_WAIT: Duration = Duration::from_secs(15);

pub(super) struct StaticPool<'a> {
    pub pool: &'a Arc<Pool>,
    pub replicas: usize,
    pub members: Vec<Member<'a>>,
}

fn node_limit(pool: &Pool) -> Option<usize> {
    pool.limits.0.get(keys::NODES).map(|limit| usize::try_from(*limit).unwrap_or(0))
}

impl Ledger {
    pub(in crate::ledger) fn check_gates(&self, pool: &mut Pool) {
        if pool.replicas.is_some() && !self.gates.static_capacity {
            pool.problem.get_or_insert_with(|| "spec.replicas: it needs the feature gate StaticCapacity".to_owned());
        }
    }

    /// Those that can be acted on. One pass over the claims serves them all.
    pub(super) fn static_pools(&self) -> impl Iterator<Item = StaticPool<'_>> {
        let valid = self.pools.iter().filter(|(_, pool)| pool.problem.is_none() && !pool.meta.is_deleting());
        let wanted = valid.filter_map(|(name, pool)| {
            let replicas = usize::try_from(pool.replicas?).unwrap_or(usize::MAX);
            Some((name, StaticPool { pool, replicas, members: Vec::new() }))
        });
        let mut pools: BTreeMap<_, _> = wanted.collect();
        let members: Vec<_> = self.members_of(|pool| pools.contains_key(pool)).collect();
        for member in members {
            if let Some(found) = member.pool().and_then(|name| pools.get_mut(name)) {
                found.members.push(member);
            }
        }
        pools.into_values()
    }

    /// No other claim's Node is looked up.
    fn members_of(&self, is_wanted: impl Fn(&Symbol) -> bool) -> impl Iterator<Item = Member<'_>> {
        let stored = self.claims.iter().filter_map(|(name, claim)| Some((name, claim.pool()?)));
        let reserved = self.term.reservations.iter().filter(|(name, _)| self.claims.get(name).is_none());
        let all = stored.chain(reserved.map(|(name, held)| (name, &held.order.pool.meta.name)));
        all.filter(move |(_, pool)| is_wanted(pool)).filter_map(|(name, _)| self.member(&HostId::Claim(name.clone())))
    }

    /// A node that a command is replacing is not one, since its successor is.
    pub(super) fn is_replica(&self, member: &Member<'_>) -> bool {
        !member.is_leaving() && !self.term.commands.is_candidate(&member.id)
    }

    /// How many more nodes `limits.nodes` allows. Those that are leaving count, as they hold what the limit is for.
    pub(in crate::ledger) fn room_in_static_pool(&self, pool: &Pool) -> usize {
        let count = || self.members_of(|name| *name == pool.meta.name).count();
        node_limit(pool).map_or(usize::MAX, |limit| limit.saturating_sub(count()))
    }

    pub(super) fn shortfalls(&self) -> BTreeMap<Symbol, usize> {
        let shortfall = |StaticPool { pool, replicas, members }: StaticPool<'_>| {
            self.catalog_for(pool)?;
            let lacking = replicas.saturating_sub(members.iter().filter(|one| self.is_replica(one)).count());
            let launching = members.iter().filter(|member| member.node.is_none()).count();
            let room = node_limit(pool).unwrap_or(usize::MAX).saturating_sub(members.len());
            let count = lacking.min(room).min(MOST_LAUNCHING.saturating_sub(launching));
            (count > 0).then(|| (pool.meta.name.clone(), count))
        };
        self.static_pools().filter_map(shortfall).collect()
    }

    pub(super) fn add_replicas(
        &mut self,
        proposal: &Proposal,
        now: Timestamp,
    ) -> Result<Vec<Arc<ClaimOrder>>, Refusal> {
        let (mut shortfalls, mut granted) = (self.shortfalls(), Vec::new());
        for planned in &proposal.plan.claims {
            if let Some(left) = shortfalls.get_mut(&planned.pool).filter(|left| **left > 0) {
                *left -= 1;
                granted.push((self.pool_as_planned(&planned.pool, &proposal.pools)?, planned));
            }
        }
        for (pool, _) in &granted {
            self.term.short_since.entry(pool.meta.name.clone()).or_insert(now);
        }
        Ok(granted.into_iter().map(|(pool, planned)| self.reserve(pool, planned, None)).collect())
    }

    fn launching_static_pools(&self) -> BTreeMap<&Symbol, &Arc<Pool>> {
        let orders = self.term.reservations.values().map(|held| &held.order).filter(|order| order.replaces.is_none());
        orders.filter(|order| order.pool.replicas.is_some()).map(|order| (&order.pool.meta.name, &order.pool)).collect()
    }

    /// Tells the provisioner of a new shortfall. It tries a lasting one again by itself.
    pub(in crate::ledger) fn note_shortfalls(&mut self) {
        let shortfalls = self.shortfalls();
        let launching: Vec<Symbol> = self.launching_static_pools().into_keys().cloned().collect();
        self.term.short_since.retain(|pool, _| shortfalls.contains_key(pool) || launching.contains(pool));
        self.term.news.provisioner.new_pods |= !shortfalls.is_empty() && shortfalls != self.term.shortfalls;
        self.term.shortfalls = shortfalls;
    }

    /// Those of `pending` that may fit on a static pool's new nodes, whose size is known only once they are launched.
    pub(in crate::ledger) fn awaiting_replicas(&self, pending: &[Arc<Pod>], now: Timestamp) -> BTreeMap<Uid, String> {
        let is_fresh = |since: &Timestamp| now < after(*since, LAUNCH_WAIT);
        let mut pools = self.launching_static_pools();
        pools.retain(|name, _| self.term.short_since.get(*name).is_some_and(is_fresh));
        let reason = |pod: &Arc<Pod>| {
            let (name, _) = pools.iter().find(|(_, pool)| pod.needs.repelled_by(&pool.taints).is_none())?;
            Some((pod.uid.clone(), format!("it may fit on the nodes that the static pool {name:?} is launching")))
        };
        pending.iter().filter_map(reason).collect()
    }
}
