//! The nodes that a static pool has beyond its `replicas`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use tenon_model::{Symbol, Uid, Version};
use tenon_planner::{HostId, disruption_cost};

use super::replicas::StaticPool;
use crate::decisions::Cause;
use crate::guard::guard;
use crate::ledger::hosts::Member;
use crate::ledger::{Doom, Ledger};

const SURPLUS: Doom = Doom { cause: Cause::SCALED_DOWN, at_once: false };

impl Ledger {
    /// The static pools that have nodes to remove, as far as the watches have shown.
    pub(in crate::ledger) fn overfull_pools(&self, now: Timestamp) -> Vec<Symbol> {
        let overfull = self.static_pools().filter(|found| !self.surplus(found, now).is_empty());
        overfull.map(|found| found.pool.meta.name.clone()).collect()
    }

    /// Condemns the surplus of those pools that are at the version which a consistent read has just found.
    pub(in crate::ledger) fn trim_verified(&mut self, verified: &BTreeMap<Symbol, Version>, now: Timestamp) {
        let is_verified = |StaticPool { pool, .. }: &StaticPool<'_>| {
            verified.get(&pool.meta.name) == Some(&pool.meta.version) || !guard("replicas-verified")
        };
        let surplus: Vec<_> =
            self.static_pools().filter(is_verified).flat_map(|found| self.surplus(&found, now)).collect();
        for (host, uid) in surplus {
            self.condemn(&host, &uid, SURPLUS);
        }
    }

    /// For a ledger that no watch feeds, whose pools are taken as they stand.
    pub fn trim_static_pools(&mut self, now: Timestamp) {
        let versions = self.pools.iter().map(|(name, pool)| (name.clone(), pool.meta.version)).collect();
        self.trim_verified(&versions, now);
    }

    /// The node that this one was to replace, if the command has aborted and so that node is to stay.
    fn kept_predecessor(&self, member: &Member<'_>) -> Option<Member<'_>> {
        let old = self.member(&self.term.commands.predecessor(&member.id)?)?;
        (!old.is_leaving() && self.launched_for(member).is_none() && guard("abort-trims-successor")).then_some(old)
    }

    /// A successor that its pool has come to need is a replica like any other.
    pub(in crate::ledger) fn accept_successors(&mut self) {
        let has_no_surplus =
            |found: &StaticPool<'_>| found.members.iter().filter(|one| self.is_replica(one)).count() <= found.replicas;
        let is_settled = |member: &Member<'_>| {
            self.kept_predecessor(member).is_some_and(|old| !self.is_held(&old.id) && !old.is_marked())
        };
        let settled = self.static_pools().filter(has_no_surplus).flat_map(|found| found.members).filter(is_settled);
        for name in settled.filter_map(|member| Some(member.claim?.meta.name.clone())).collect::<Vec<_>>() {
            self.term.commands.forget_predecessor(&name);
        }
    }

    fn is_protected(&self, member: &Member<'_>, now: Timestamp) -> bool {
        member.node.is_some_and(|node| node.do_not_disrupt) || self.pods_on(member).any(|pod| pod.is_protected(now))
    }

    /// First the successors of aborted commands, then those that are not launched, then the empty, then the cheapest to
    /// disrupt, and the protected last.
    fn surplus(&self, found: &StaticPool<'_>, now: Timestamp) -> Vec<(HostId, Uid)> {
        // No other node goes in its stead. Until the taint is lifted, the old node's commit may yet land.
        let must_wait = |member: &Member<'_>| {
            let old = self.kept_predecessor(member);
            old.is_some_and(|old| self.is_held(&old.id) || old.is_marked() || self.is_protected(member, now))
        };
        let mut members: Vec<_> = found.members.iter().filter(|one| self.is_replica(one) && !must_wait(one)).collect();
        let count = members.len().saturating_sub(found.replicas);
        if count == 0 {
            return Vec::new();
        }
        members.sort_by_cached_key(|member| {
            let is_wanted = self.kept_predecessor(member).is_none();
            let is_launched = member.claim.is_some_and(|claim| claim.provider_id.is_some());
            let is_pinned = self.pods_on(member).any(|pod| pod.must_move() && self.pin(pod).is_some());
            let cost = disruption_cost(self.pods_on(member).filter(|pod| pod.must_move())) * 1000.0;
            (is_wanted, self.is_protected(member, now), is_launched, is_pinned, cost as u64, member.is_initialized())
        });
        // One whose claim is still being created is condemned when that is seen.
        members.iter().take(count).filter_map(|one| Some((one.id.clone(), one.uid()?.clone()))).collect()
    }
}
