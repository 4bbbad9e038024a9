//! Voluntary removal: which nodes are empty, the grant that takes a budget slot, and the commit that spends it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::condition_types::{INITIALIZED, INSTANCE_TERMINATING};
use tenon_model::{Claim, DisruptionReason, Node, Pod, Pool, Symbol, after, keys};
use tenon_planner::HostId;

use super::hosts::Member;
use super::{Intent, Ledger};
use crate::command_record::{CommandRecord, Phase};

/// A verdict older than this says too little about the node to commit on.
const VERDICT_LIFETIME: Duration = Duration::from_secs(5);

/// The right to remove one node. Only the ledger makes one, it cannot be copied, and committing or aborting uses it up.
#[derive(Debug)]
#[must_use = "a grant holds a budget slot until it is committed or aborted"]
pub struct Grant {
    claim: Symbol,
    command: Symbol,
}

impl Grant {
    pub fn claim(&self) -> &Symbol {
        &self.claim
    }

    pub fn command(&self) -> &Symbol {
        &self.command
    }
}

/// What consistent reads found, all begun after the taint had settled.
#[derive(Debug)]
pub struct Verification {
    pub began: Timestamp,
    pub node: Node,
    pub claim: Claim,
    pub pool: Pool,
    /// Those bound to the node, and those that kube-scheduler says it will bind there.
    pub pods: Vec<Pod>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Blocker {
    #[error("it is not an initialized node of a valid pool")]
    NotEligible,
    #[error("it is being removed already")]
    Leaving,
    #[error("it has the annotation {}", keys::DO_NOT_DISRUPT)]
    Protected,
    #[error("the pod {0} has the annotation {key}", key = keys::DO_NOT_DISRUPT)]
    ProtectedPod(String),
    #[error("the pod {0} is on it or on its way there")]
    Occupied(String),
    #[error("a pending pod is expected on it")]
    Nominated,
    #[error("its pool's consolidateAfter is Never")]
    Never,
    #[error("its pool's consolidateAfter lasts until {0}")]
    TooSoon(Timestamp),
    #[error("its pool's disruption budget is used up")]
    Budget,
    #[error("its taint or its record was changed by someone else")]
    FenceLost,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Free,
    /// The API server has acknowledged this command's taint.
    Fenced(Symbol),
    /// A taint is about to be written, committed or lifted.
    Busy,
}

/// A node that nothing but time and the budget keeps.
#[derive(Clone, Debug)]
pub(crate) struct EmptyNode {
    pub claim: Arc<Claim>,
    pub node: Arc<Node>,
    pub pool: Arc<Pool>,
    pub removable_at: Timestamp,
    pub stage: Stage,
}

fn occupant(pod: &Pod, now: Timestamp) -> Result<(), Blocker> {
    match pod.occupies_node(now) {
        true if pod.is_protected(now) => Err(Blocker::ProtectedPod(pod.path())),
        true => Err(Blocker::Occupied(pod.path())),
        false => Ok(()),
    }
}

impl Ledger {
    /// The last time that a workload pod came to the node or left it.
    pub(super) fn last_pod_event(&self, member: &Member<'_>) -> Option<Timestamp> {
        let seen = member.node.and_then(|node| self.last_pod_event.get(&node.meta.name)).copied();
        seen.max(member.claim.and_then(|claim| claim.last_pod_event))
    }

    /// When its pool's `consolidateAfter` will have passed, if ever.
    pub(super) fn consolidatable_at(&self, member: &Member<'_>) -> Option<Timestamp> {
        let initialized = member.claim?.conditions.true_since(INITIALIZED)?;
        let wait = self.pools.get(member.pool()?)?.consolidate_after?;
        Some(after(self.last_pod_event(member).unwrap_or(initialized).max(initialized), wait))
    }

    /// Nodes that kube-scheduler has chosen for a pod that it has not bound yet.
    fn awaited_nodes(&self) -> BTreeSet<&Symbol> {
        let pods = self.unbound.values().filter(|pod| pod.deleted_at.is_none() && pod.is_workload());
        pods.flat_map(|pod| pod.heading_to.iter().chain(self.volumes.selected_nodes(pod))).collect()
    }

    fn as_empty(&self, member: &Member<'_>, awaited: &BTreeSet<&Symbol>, now: Timestamp) -> Result<EmptyNode, Blocker> {
        let (claim, node) = member.claim.zip(member.node).ok_or(Blocker::NotEligible)?;
        self.pods_on(member).try_for_each(|pod| occupant(pod, now))?;
        let pool = claim.pool().and_then(|name| self.pools.get(name)).filter(|pool| pool.problem.is_none());
        let pool = pool.filter(|_| claim.conditions.is_true(INITIALIZED)).ok_or(Blocker::NotEligible)?;
        if member.is_leaving() {
            return Err(Blocker::Leaving);
        }
        if node.do_not_disrupt {
            return Err(Blocker::Protected);
        }
        if self.term.nominations.expects_pod_on(&member.id) || awaited.contains(&node.meta.name) {
            return Err(Blocker::Nominated);
        }
        let removable_at = self.consolidatable_at(member).ok_or(Blocker::Never)?;
        let stage = match (self.term.holds.get(&claim.meta.name), CommandRecord::of(node)) {
            (Some(Intent::Fence(wanted)), Some(stored)) if *wanted == stored => Stage::Fenced(stored.id),
            (None, _) if !member.is_marked() => Stage::Free,
            _ => Stage::Busy,
        };
        Ok(EmptyNode { claim: claim.clone(), node: node.clone(), pool: pool.clone(), removable_at, stage })
    }

    fn as_removable(&self, claim: &Symbol, awaited: &BTreeSet<&Symbol>, now: Timestamp) -> Result<EmptyNode, Blocker> {
        let member = self.member(&HostId::Claim(claim.clone())).ok_or(Blocker::NotEligible)?;
        let empty = self.as_empty(&member, awaited, now)?;
        if now < empty.removable_at { Err(Blocker::TooSoon(empty.removable_at)) } else { Ok(empty) }
    }

    pub(super) fn empty_nodes(&self, now: Timestamp) -> Vec<EmptyNode> {
        let awaited = self.awaited_nodes();
        self.own_members().filter_map(|member| self.as_empty(&member, &awaited, now).ok()).collect()
    }

    /// How many more of a pool's nodes may go, if those in `except` are not counted as going.
    fn free_slots(&self, pool: &Pool, reason: DisruptionReason, except: impl Fn(&Member<'_>) -> bool) -> usize {
        let (mut nodes, mut unavailable) = (0, 0);
        for member in self.own_members().filter(|member| member.pool() == Some(&pool.meta.name)) {
            let Some(claim) = member.claim.filter(|_| member.is_initialized()) else { continue };
            if claim.conditions.is_true(INSTANCE_TERMINATING) {
                continue;
            }
            let going = member.is_leaving() || member.is_marked() || self.term.holds.contains_key(&claim.meta.name);
            nodes += 1;
            unavailable += usize::from((going || member.node.is_some_and(|node| !node.ready)) && !except(&member));
        }
        pool.allowed_disruptions(reason, nodes).saturating_sub(unavailable)
    }

    /// Answers for each claim in turn, until `most` are granted. From here on a granted node takes no nomination, and
    /// the lifecycle taints it.
    pub fn request_removals(
        &mut self,
        claims: &[Symbol],
        mut most: usize,
        now: Timestamp,
    ) -> Vec<Result<Grant, Blocker>> {
        let (awaited, reason) = (self.awaited_nodes(), DisruptionReason::Empty);
        let checked: Vec<_> = claims.iter().map(|claim| self.as_removable(claim, &awaited, now)).collect();
        let mut slots = BTreeMap::new();
        let mut grant = |empty: EmptyNode| {
            let claim = empty.claim.meta.name.clone();
            if empty.stage != Stage::Free || self.term.holds.contains_key(&claim) {
                return Err(Blocker::Leaving);
            }
            let pool = &empty.pool;
            let free = slots.entry(pool.meta.name.clone()).or_insert_with(|| self.free_slots(pool, reason, |_| false));
            *free = free.checked_sub(1).ok_or(Blocker::Budget)?;
            let command = Symbol::from(self.random_suffix(12));
            self.term
                .holds
                .insert(claim.clone(), Intent::Fence(CommandRecord::new(command.clone(), reason, Phase::Fenced)));
            self.tell_lifecycle(HostId::Claim(claim.clone()));
            Ok(Grant { claim, command })
        };
        let answer = |empty: Result<_, _>| (most > 0).then(|| empty.and_then(&mut grant).inspect(|_| most -= 1));
        checked.into_iter().map_while(answer).collect()
    }

    /// Judges the node again on what was just read. If it may still go, the lifecycle is told to commit that exact
    /// version of it; if not, the command is aborted.
    pub fn commit(&mut self, grant: Grant, found: Verification, now: Timestamp) -> Result<(), Blocker> {
        let (version, deadline) = (found.node.meta.version, after(found.began, VERDICT_LIFETIME));
        let verdict = self.verify(&grant, found, now);
        let record = CommandRecord::new(grant.command.clone(), DisruptionReason::Empty, Phase::Committed);
        let intent = match verdict {
            Ok(()) => Intent::Commit { record, version, deadline },
            Err(_) => Intent::Abort(record.id),
        };
        self.spend(grant, intent);
        verdict
    }

    fn verify(&mut self, grant: &Grant, found: Verification, now: Timestamp) -> Result<(), Blocker> {
        let fence = CommandRecord::of(&found.node).filter(|record| record.phase == Phase::Fenced);
        for observation in [found.node.into(), found.claim.into(), found.pool.into()] {
            self.observe(observation, now);
        }
        found.pods.iter().try_for_each(|pod| occupant(pod, now))?;
        let empty = self.as_removable(&grant.claim, &self.awaited_nodes(), now)?;
        if fence.is_none_or(|record| record.id != grant.command) || empty.stage != Stage::Fenced(grant.command.clone())
        {
            return Err(Blocker::FenceLost);
        }
        let own = HostId::Claim(grant.claim.clone());
        match self.free_slots(&empty.pool, DisruptionReason::Empty, |member| member.id == own) {
            0 => Err(Blocker::Budget),
            _ => Ok(()),
        }
    }

    /// The lifecycle lifts the taint, and the slot stays taken until it has.
    pub fn abort(&mut self, grant: Grant) {
        let intent = Intent::Abort(grant.command.clone());
        self.spend(grant, intent);
    }

    fn spend(&mut self, grant: Grant, intent: Intent) {
        if let Some(held) = self.term.holds.get_mut(&grant.claim).filter(|held| *held.command() == grant.command) {
            *held = intent;
            self.term.news.disruption = true;
            self.tell_lifecycle(HostId::Claim(grant.claim));
        }
    }

    /// The lifecycle has made the command's last write. From here on, what is on the Node decides.
    pub fn end_command(&mut self, claim: &Symbol, command: &Symbol) {
        if self.term.holds.get(claim).is_some_and(|held| held.command() == command) {
            self.term.holds.remove(claim);
            self.term.news.disruption = true;
            self.tell_lifecycle(HostId::Claim(claim.clone()));
        }
    }
}
