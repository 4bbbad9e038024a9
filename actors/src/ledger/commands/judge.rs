//! One round of a command: what its consistent reads allow.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Pin, Pod, PodBudget, Symbol, Uid, Version, after, whole_seconds};
use tenon_planner::{HostId, Plan, Snapshot, still_saves};

use super::eligibility::{Inbound, outwaits_pods, unprotected};
use super::grant::{Moving, still_there};
use super::{Blocker, Command, Grant, Target, VERDICT_LIFETIME};
use crate::command_record::{CommandRecord, Phase};
use crate::guard::guard;
use crate::ledger::{Intent, Ledger};
use crate::waves::next_round;

/// What consistent reads found. The Nodes, claims and pools that were read have been observed already.
#[derive(Debug, Default)]
pub struct Findings {
    pub began: Timestamp,
    /// By claim: the version of its Node, and the pods that are bound there or that kube-scheduler says it will bind
    /// there.
    pub nodes: BTreeMap<Symbol, (Version, Vec<Arc<Pod>>)>,
    pub pod_budgets: Vec<PodBudget>,
}

#[derive(Debug)]
pub struct Rehearsal {
    pub snapshot: Snapshot,
    pub routed: BTreeMap<Uid, HostId>,
}

#[derive(Debug)]
pub enum Verdict {
    /// The ledger has acted, or waits. There is nothing to do in this round.
    Pass,
    /// Ask again with the same findings, and a plan for this.
    Rehearse(Box<Rehearsal>),
    /// Exactly these versions of the pods, until the findings are stale.
    Evict(Vec<Arc<Pod>>),
}

/// One node of the command, as it was read.
struct Sighting<'a> {
    target: Target,
    version: Version,
    pods: &'a [Arc<Pod>],
}

impl Sighting<'_> {
    fn moving(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.iter().filter(|pod| pod.node.is_some() && pod.must_move())
    }

    fn pins(&self, budgets: &[PodBudget]) -> impl Iterator<Item = (&Arc<Pod>, Pin)> {
        self.moving().filter_map(move |pod| Some((pod, Pin::of(pod, budgets)?)))
    }

    /// Whether the claim's `terminationGracePeriod` now needs the powers of the forced path.
    fn is_overdue(&self, command: &Command, budgets: &[PodBudget], now: Timestamp) -> bool {
        let Some(period) = self.target.claim.termination_grace_period else { return false };
        let is_blocked = self.pods.iter().any(|pod| pod.is_protected(now))
            || self.pins(budgets).any(|(_, pin)| pin.is_lasting())
            || (command.was_refused && !command.has_begun());
        let refused = self.moving().filter(|_| command.was_refused);
        let stops_by = after(now, Duration::from_secs(refused.map(|pod| pod.grace_seconds).max().unwrap_or(0).into()));
        let is_late =
            command.has_begun() && command.record.draining_since.is_some_and(|since| stops_by >= after(since, period));
        is_late || (is_blocked && outwaits_pods(&self.target.claim, command.record.reason))
    }
}

impl Ledger {
    /// Aborts the command, waits, begins the drain, names pods to evict, or has the lifecycle commit the versions that
    /// were read.
    pub fn judge(&mut self, grant: &Grant, found: &Findings, rehearsed: Option<&Plan>, now: Timestamp) -> Verdict {
        self.drop_departed(grant.command(), now);
        self.decide(grant, found, rehearsed, now).unwrap_or_else(|cause| {
            self.abort(grant.command(), cause, now);
            Verdict::Pass
        })
    }

    fn decide(
        &mut self,
        grant: &Grant,
        found: &Findings,
        rehearsed: Option<&Plan>,
        now: Timestamp,
    ) -> Result<Verdict, Blocker> {
        let id = grant.command();
        let Some(command) = self.term.commands.open.get(id).filter(|_| !self.term.is_deposed) else {
            return Ok(Verdict::Pass);
        };
        let inbound = self.inbound();
        self.check_command(command, &inbound, now)?;
        let sighting = |claim| {
            let (version, pods) = found.nodes.get(claim)?;
            Some(Sighting { target: self.target(claim)?, version: *version, pods })
        };
        let Some(nodes) = command.claims.iter().map(sighting).collect::<Option<Vec<_>>>() else {
            return Ok(Verdict::Pass);
        };
        for node in &nodes {
            for pod in node.pods {
                if !outwaits_pods(&node.target.claim, command.record.reason) && guard("protected-pod-aborts") {
                    unprotected(pod, now)?;
                }
                command.check_planned(pod, now)?;
            }
        }
        if !self.is_recorded(command) || (!self.are_destinations_ready(command, now) && guard("await-destinations")) {
            return Ok(Verdict::Pass);
        }
        if !command.has_begun() && !self.may_begin(command, &nodes, found, now)? {
            return Ok(Verdict::Pass);
        }
        if !command.has_begun() && guard("rehearse") {
            let needs_room = command.record.reason != DisruptionReason::Empty;
            let moving: Vec<_> = nodes.iter().flat_map(Sighting::moving).filter(|_| needs_room).cloned().collect();
            let unmoved = Plan::default();
            let Some(plan) = rehearsed.or(moving.is_empty().then_some(&unmoved)) else {
                return Ok(Verdict::Rehearse(Box::new(self.rehearsal(command, &moving, now)?)));
            };
            if !self.reroute(grant, plan, &moving, now)? {
                return Ok(Verdict::Pass);
            }
        }
        Ok(self.proceed(id, &nodes, found, &inbound, now))
    }

    /// `false` while a PodDisruptionBudget may yet recover, or a budget slot come free for a replacement that is paid
    /// for.
    fn may_begin(
        &self,
        command: &Command,
        nodes: &[Sighting],
        found: &Findings,
        now: Timestamp,
    ) -> Result<bool, Blocker> {
        self.check_saving(command)?;
        // Those behind it in line do not count, or two that wait for one slot would each wait for the other.
        let behind = self.term.commands.open.values().filter(|other| {
            let is_fenced = |claim| matches!(self.term.commands.holds.get(claim), Some(Intent::Fence(record)) if record.phase == Phase::Fenced);
            other.place_in_line() > command.place_in_line() && other.claims.iter().all(is_fenced)
        });
        let except = behind.chain([command]).flat_map(|command| &command.claims).cloned().collect();
        let (reason, mut counts) = (command.record.reason, self.headcounts(&except));
        let mut may_begin = true;
        for node in nodes {
            let pool = node.target.claim.pool().and_then(|name| self.pools.get(name)).ok_or(Blocker::NotEligible)?;
            if !counts.entry(pool.meta.name.clone()).or_default().take_slot(pool, reason, now) && guard("budget-holds")
            {
                if command.record.replacements.is_empty() {
                    return Err(Blocker::Budget);
                }
                may_begin = false;
            }
            let pins = node.pins(&found.pod_budgets).filter(|_| !outwaits_pods(&node.target.claim, reason));
            for (pod, pin) in pins.filter(|_| guard("pinned-pod-aborts")) {
                if pin.is_lasting() {
                    return Err(Blocker::Pinned(pod.path(), pin));
                }
                may_begin = false;
            }
        }
        Ok(may_begin)
    }

    /// By what EC2 really launched, at today's prices. A command that has given up a node already is past judging.
    fn check_saving(&self, command: &Command) -> Result<(), Blocker> {
        let CommandRecord { reason, nodes, replacements, .. } = &command.record;
        let price = |claim: &Symbol| Some(self.purchase(&self.member(&HostId::Claim(claim.clone()))?)?.price);
        let prices = command.claims.iter().map(price).sum::<Option<_>>().zip(replacements.iter().map(price).sum());
        match prices.filter(|_| *reason == DisruptionReason::Underutilized && nodes.len() == command.claims.len()) {
            Some((removed, launched)) if !still_saves(removed, launched) => Err(Blocker::NoSaving(launched, removed)),
            _ => Ok(()),
        }
    }

    /// Every other command's pods keep their room in it.
    fn rehearsal(&self, command: &Command, moving: &[Arc<Pod>], now: Timestamp) -> Result<Rehearsal, Blocker> {
        let pending =
            moving.iter().map(|pod| self.volumes.constrain(pod).map_err(|cause| Blocker::Stranded(pod.path(), cause)));
        let mut snapshot = self.snapshot_for_moves(pending.collect::<Result<_, _>>()?, now);
        for host in snapshot.hosts.iter_mut().filter(|host| command.destinations.contains(&host.id)) {
            host.nominated.retain(|pod| !command.routes.contains_key(&pod.uid));
            host.open = self.member(&host.id).is_some_and(|member| self.takes_evicted_pods(&member));
        }
        Ok(Rehearsal {
            snapshot,
            routed: command.routes.iter().map(|(pod, (host, _))| (pod.clone(), host.clone())).collect(),
        })
    }

    /// Keeps room where the rehearsal found it. `false` if that needs another round, to read a new destination.
    fn reroute(&mut self, grant: &Grant, plan: &Plan, moving: &[Arc<Pod>], now: Timestamp) -> Result<bool, Blocker> {
        if let Some((pod, cause)) = plan.unplaced.iter().find_map(|left| Some((left.pods.first()?, &left.reason))) {
            return Err(Blocker::Stranded(format!("{}/{}", pod.namespace, pod.name), cause.clone()));
        }
        let Some(command) = self.term.commands.open.get(grant.command()) else { return Ok(false) };
        let moving: Moving = moving.iter().map(|pod| (pod.uid.clone(), pod.clone())).collect();
        let placed: Vec<_> =
            plan.placements.iter().map(|placed| (&placed.host, still_there(&placed.pods, &moving))).collect();
        // The snapshot is a moment old, and a new destination may have been promised since.
        let known = command.needed_hosts();
        if placed.iter().any(|(host, pods)| !known.contains(host) && self.check_room(host, pods, now).is_err()) {
            return Ok(false);
        }
        let Some(command) = self.term.commands.open.get_mut(grant.command()) else { return Ok(false) };
        let read: BTreeSet<_> = grant.destinations().iter().map(|holding| &holding.host).collect();
        let is_verified = placed.iter().all(|(host, _)| read.contains(host));
        for (host, pods) in placed {
            pods.into_iter().for_each(|pod| command.route(pod, host));
        }
        command.is_routed = true;
        Ok(is_verified)
    }

    fn proceed(
        &mut self,
        id: &Symbol,
        nodes: &[Sighting],
        found: &Findings,
        inbound: &Inbound,
        now: Timestamp,
    ) -> Verdict {
        let Some(mut command) = self.term.commands.open.remove(id) else { return Verdict::Pass };
        let (mut evict, mut finished) = (Vec::<Arc<Pod>>::new(), Vec::new());
        for node in nodes {
            let bound = node.pods.iter().filter(|pod| pod.node.is_some() && pod.is_workload()).map(|pod| &**pod);
            let last_wave = command.last_waves.entry(node.target.claim.meta.name.clone()).or_default();
            let round = next_round(bound, last_wave, now);
            // A stale sign of a binding must not hold a drained node for ever.
            let awaits_binding = now < command.record.deadline
                && (inbound.contains_key(&node.target.node.meta.name)
                    || node.pods.iter().any(|pod| pod.node.is_none() && pod.must_move()));
            let is_overdue = node.is_overdue(&command, &found.pod_budgets, now);
            if is_overdue || (round.remaining.is_empty() && !awaits_binding) {
                let returned = node.moving().filter(|_| !is_overdue).map(|pod| pod.uid.clone());
                finished.push((node, returned.collect()));
            } else {
                evict.extend(round.evict.into_iter().filter(|pod| command.is_in_turn(pod)).cloned().map(Arc::new));
            }
        }
        if command.record.phase == Phase::Fenced && finished.len() < nodes.len() {
            (command.record.phase, command.record.draining_since) = (Phase::Draining, Some(whole_seconds(now)));
            // The next round finds the tolerant pods again, and follows as soon as the phase is stored.
            command.last_waves.clear();
            (command.idle_rounds, command.drains_by) = (0, Some(after(found.began, VERDICT_LIFETIME)));
            self.open(command);
            return Verdict::Pass;
        }
        for (node, returned) in finished {
            let claim = node.target.claim.meta.name.clone();
            let record = CommandRecord { phase: Phase::Committed, returned, ..command.record.clone() };
            let intent =
                Intent::Commit { record, version: node.version, deadline: after(found.began, VERDICT_LIFETIME) };
            self.term.commands.holds.insert(claim.clone(), intent);
            self.tell_lifecycle(HostId::Claim(claim));
        }
        if command.record.reason == DisruptionReason::Underutilized {
            evict.iter().for_each(|pod| self.term.commands.rebounds.note_eviction(pod, now));
        }
        command.effective_rounds += u32::from(!evict.is_empty());
        self.term.commands.open.insert(id.clone(), command);
        if evict.is_empty() { Verdict::Pass } else { Verdict::Evict(evict) }
    }
}
