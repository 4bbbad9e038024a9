//! Commands in numbers, for the metrics and the decision log.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Pod, Price, Protection, Symbol};
use tenon_planner::HostId;

use super::Command;
use super::eligibility::Pins;
use super::survey::REASONS;
use crate::ledger::Ledger;
use crate::ledger::hosts::Member;
use crate::metrics::{own, reason_label};

pub(crate) struct DisruptionCensus {
    pub reasons: [ReasonCount; 3],
    pub budgets: Vec<BudgetCount>,
    pub is_paused: bool,
}

pub(crate) struct ReasonCount {
    pub reason: DisruptionReason,
    pub eligible: usize,
    pub open: usize,
}

pub(crate) struct BudgetCount {
    pub pool: Symbol,
    pub reason: DisruptionReason,
    pub allowed: usize,
    pub used: usize,
}

/// What removing some nodes comes to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stake {
    /// `None` if any of them has no known price.
    pub price: Option<Price>,
    /// Those that would have to move.
    pub pods: usize,
}

impl Ledger {
    /// `None` until it is launched, and if its offering has no price.
    pub(in crate::ledger) fn price(&self, member: &Member<'_>) -> Option<Price> {
        member.claim?.provider_id.as_ref()?;
        self.purchase(member).map(|purchase| purchase.price)
    }

    pub(in crate::ledger) fn stake(&self, hosts: &[HostId]) -> Stake {
        let members = || hosts.iter().filter_map(|host| self.member(host));
        let is_unlaunched = |member: &Member<'_>| member.claim.is_some_and(|claim| claim.provider_id.is_none());
        Stake {
            price: members().filter(|member| !is_unlaunched(member)).map(|member| self.price(&member)).sum(),
            pods: members().map(|member| self.pods_on(&member).filter(|pod| pod.must_move()).count()).sum(),
        }
    }

    pub(super) fn price_of_claims<'a>(&self, claims: impl IntoIterator<Item = &'a Symbol>) -> Option<Price> {
        self.stake(&claims.into_iter().cloned().map(HostId::Claim).collect::<Vec<_>>()).price
    }

    /// Its last node has gone.
    pub(super) fn meter_completion(&self, command: &Command) {
        let reason = [reason_label(command.record.reason)];
        self.metrics.of(&own::COMMANDS_COMPLETED, reason).inc();
        let prices = command.price.zip(self.price_of_claims(&command.record.replacements));
        if let Some((removed, launched)) = prices.filter(|_| command.record.reason != DisruptionReason::Drifted) {
            self.metrics.of(&own::SAVINGS, reason).add(Price(removed.0.saturating_sub(launched.0)).usd_per_hour());
        }
    }

    /// The open command that this is a replacement for.
    pub(in crate::ledger) fn launched_for(&self, member: &Member<'_>) -> Option<Symbol> {
        let HostId::Claim(name) = &member.id else { return None };
        member.claim.is_none_or(|claim| claim.is_replacement).then_some(())?;
        let mut records = self.term.commands.open.values().map(|command| &command.record);
        records.find(|record| record.replacements.contains(name)).map(|record| record.id.clone())
    }

    pub(in crate::ledger) fn disruption_census(&self, now: Timestamp) -> DisruptionCensus {
        let (inbound, mut pins) = (LazyCell::new(|| self.inbound()), Pins::new());
        let count = |reason| {
            let is_eligible = |member: &Member<'_>| {
                self.check_candidate(member, reason, &inbound, now).is_ok()
                    && self.has_reason(member, reason, now)
                    && self.check_known_pins(member, reason, &mut pins).is_ok()
            };
            let open = self.term.commands.open.values().filter(|command| command.record.reason == reason).count();
            ReasonCount { reason, eligible: self.own_members().filter(is_eligible).count(), open }
        };
        let headcounts = self.headcounts(&BTreeSet::new());
        let budgets = self.pools.values().flat_map(|pool| {
            let count = headcounts.get(&pool.meta.name).copied().unwrap_or_default();
            REASONS.map(|reason| BudgetCount {
                pool: pool.meta.name.clone(),
                reason,
                allowed: pool.allowed_disruptions(reason, count.nodes, now),
                used: count.unavailable,
            })
        });
        DisruptionCensus { reasons: REASONS.map(count), budgets: budgets.collect(), is_paused: self.is_paused() }
    }

    /// Pods on Tenon's nodes whose do-not-disrupt annotation is a duration, or is unreadable.
    pub(in crate::ledger) fn pods_with_unusual_protection(&self) -> Vec<Arc<Pod>> {
        let is_unusual =
            |pod: &&Arc<Pod>| matches!(pod.protection, Protection::Until(_)) || pod.profile.has_invalid_protection;
        let mut found = Vec::new();
        self.own_members().for_each(|member| found.extend(self.pods_on(&member).filter(is_unusual).cloned()));
        found
    }
}
