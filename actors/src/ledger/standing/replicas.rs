//! Holding each static pool to its `replicas`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Pod, Pool, Symbol, Uid, after, keys};
use tenon_planner::disruption_cost;

use crate::decisions::Cause;
use crate::ledger::hosts::Member;
use crate::ledger::{ClaimOrder, Doom, Ledger, Proposal, Refusal};

const SURPLUS: Doom = Doom { cause: Cause::SCALED_DOWN, at_once: false };
/// So that a slip of the finger can be seen and undone, and no plan grows with `replicas`.
const MOST_LAUNCHING: usize = 1000;
/// How long pending pods wait to see what a static pool's new nodes turn out to be.
const LAUNCH_WAIT: Duration = Duration::from_secs(15);

impl Ledger {
    pub(in crate::ledger) fn check_gates(&self, pool: &mut Pool) {
        if pool.replicas.is_some() && !self.gates.static_capacity {
            pool.problem.get_or_insert_with(|| "spec.replicas: it needs the feature gate StaticCapacity".to_owned());
        }
    }

    /// Those that can be acted on, with their replicas.
    fn static_pools(&self) -> impl Iterator<Item = (&Arc<Pool>, usize)> {
        let valid = self.pools.values().filter(|pool| pool.problem.is_none() && !pool.meta.is_deleting());
        valid.filter_map(|pool| Some((pool, usize::try_from(pool.replicas?).unwrap_or(usize::MAX))))
    }

    fn members_of<'a>(&'a self, pool: &'a Pool) -> impl Iterator<Item = Member<'a>> {
        self.own_members().filter(|member| member.pool() == Some(&pool.meta.name))
    }

    /// A node that a command is replacing is not one, since its successor is.
    fn is_replica(&self, member: &Member<'_>) -> bool {
        !member.is_leaving() && !self.term.commands.is_candidate(&member.id)
    }

    /// How many more nodes `limits.nodes` allows. Those that are leaving count, as they hold what the limit is for.
    pub(in crate::ledger) fn room_in_static_pool(&self, pool: &Pool) -> usize {
        let limit = pool.limits.0.get(keys::NODES).map_or(usize::MAX, |limit| usize::try_from(*limit).unwrap_or(0));
        limit.saturating_sub(self.members_of(pool).count())
    }

    pub(super) fn shortfalls(&self) -> BTreeMap<Symbol, usize> {
        let shortfall = |(pool, replicas): (&Arc<Pool>, usize)| {
            self.catalog_for(pool)?;
            let lacking = replicas.saturating_sub(self.members_of(pool).filter(|one| self.is_replica(one)).count());
            let launching = self.members_of(pool).filter(|member| member.node.is_none()).count();
            let count = lacking.min(self.room_in_static_pool(pool)).min(MOST_LAUNCHING.saturating_sub(launching));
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

    /// Condemns the nodes that each pool has beyond its replicas: first those that are not launched, then the empty, then
    /// the cheapest to disrupt, and the protected last.
    pub fn trim_static_pools(&mut self, now: Timestamp) {
        let mut surplus = Vec::new();
        for (pool, replicas) in self.static_pools() {
            let mut members: Vec<_> = self.members_of(pool).filter(|member| self.is_replica(member)).collect();
            let count = members.len().saturating_sub(replicas);
            if count == 0 {
                continue;
            }
            // An abort means that the old node is to stay, so it is the successor that is left over.
            let was_kept = |member: &Member<'_>| self.term.commands.is_backing_off(&member.id, now);
            let follows_abort = members.iter().any(was_kept);
            members.sort_by_cached_key(|member| {
                let is_protected = member.node.is_some_and(|node| node.do_not_disrupt)
                    || self.pods_on(member).any(|pod| pod.is_protected(now));
                let is_pinned = self.pods_on(member).any(|pod| pod.must_move() && self.pin(pod).is_some());
                let is_launched = member.claim.is_some_and(|claim| claim.provider_id.is_some());
                let successor = member.claim.filter(|claim| claim.is_replacement && follows_abort && !was_kept(member));
                let newest_first = Reverse(successor.map(|claim| claim.meta.created));
                let cost = disruption_cost(self.pods_on(member).filter(|pod| pod.must_move())) * 1000.0;
                let holds_on = was_kept(member) || is_pinned;
                (is_protected, is_launched, newest_first, holds_on, cost as u64, member.is_initialized())
            });
            // One whose claim is still being created is condemned when that is seen.
            surplus.extend(members.iter().take(count).filter_map(|one| Some((one.id.clone(), one.uid()?.clone()))));
        }
        for (host, uid) in surplus {
            self.condemn(&host, &uid, SURPLUS);
        }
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
