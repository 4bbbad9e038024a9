//! Reserving a command: its nodes, their budget slots, its replacements and the room for its pods, together or not at
//! all.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Pod, Pool, Resources, Symbol, Uid, after, whole_seconds};
use tenon_planner::{HostId, Move, PodRef};

use super::eligibility::{Headcount, Inbound};
use super::{Blocker, Command, MOST_COMMANDS, Target};
use crate::command_record::{CommandRecord, Phase};
use crate::guard::guard;
use crate::ledger::{ClaimOrder, Intent, Ledger, Refusal};

const FENCE_TIMEOUT: Duration = Duration::from_secs(60);
pub(super) const DRAIN_BEGINS_WITHIN: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Debug, Default)]
pub struct Request {
    pub moves: Vec<Move>,
    /// The pools as the planner saw them.
    pub pools: Vec<Arc<Pool>>,
    /// Nodes that are not to move while these moves run.
    pub deferred: Arc<BTreeSet<HostId>>,
}

#[derive(Debug)]
pub struct Granted {
    pub command: Symbol,
    pub targets: Vec<Target>,
    pub replacements: Vec<Arc<ClaimOrder>>,
}

/// By pool. Counted once for all the moves of a request.
struct Tallies {
    headcounts: BTreeMap<Symbol, Headcount>,
    usage: BTreeMap<Symbol, Resources>,
}

pub(super) type Moving = BTreeMap<Uid, Arc<Pod>>;

/// Those of the planned pods that are still there to move.
pub(super) fn still_there(planned: &[PodRef], moving: &Moving) -> Vec<Arc<Pod>> {
    planned.iter().filter_map(|pod| moving.get(&pod.uid).cloned()).collect()
}

impl Command {
    pub(super) fn new(record: CommandRecord, claims: BTreeSet<Symbol>, now: Timestamp) -> Self {
        Self {
            destinations: record.replacements.iter().cloned().map(HostId::Claim).collect(),
            record,
            claims,
            price: None,
            routes: BTreeMap::new(),
            awaited: BTreeSet::new(),
            deferred: Arc::default(),
            is_routed: true,
            fence_deadline: after(now, FENCE_TIMEOUT),
            fenced_at: None,
            drains_by: None,
            effective_rounds: 0,
            last_waves: BTreeMap::new(),
            turn: None,
            was_refused: false,
            next_round: Some(now),
            idle_rounds: 0,
            failed_reads: 0,
            failed_commits: 0,
        }
    }
}

impl Ledger {
    /// Checks each move against the present. From here on a granted node takes no nomination, and the lifecycle taints
    /// it.
    pub fn request(&mut self, request: &Request, now: Timestamp) -> Vec<Result<Granted, Blocker>> {
        self.term.commands.rebounds.forget_old(now);
        self.term.commands.procession.forget_old(now);
        let launches = request.moves.iter().any(|wanted| !wanted.plan.claims.is_empty());
        let usage = if launches { self.usage() } else { BTreeMap::new() };
        let mut tallies = Tallies { headcounts: self.headcounts(&BTreeSet::new()), usage };
        let inbound = self.inbound();
        let grant = |wanted| self.grant(wanted, &request.pools, &inbound, &mut tallies, now);
        let answers: Vec<_> = request.moves.iter().map(grant).collect();
        for granted in answers.iter().flatten() {
            if let Some(command) = self.term.commands.open.get_mut(&granted.command) {
                command.deferred = request.deferred.clone();
            }
        }
        answers
    }

    fn grant(
        &mut self,
        wanted: &Move,
        planned_with: &[Arc<Pool>],
        inbound: &Inbound,
        tallies: &mut Tallies,
        now: Timestamp,
    ) -> Result<Granted, Blocker> {
        let mut counts = tallies.headcounts.clone();
        let (targets, moving) = self.check_nodes(wanted, inbound, &mut counts, now)?;
        let placed = wanted.plan.placements.iter();
        let mut routes: Vec<_> =
            placed.map(|placed| (placed.host.clone(), still_there(&placed.pods, &moving))).collect();
        let headroom = |pods: &[PodRef]| self.term.headroom.among(pods, &wanted.hosts);
        let mut seats: Vec<_> =
            wanted.plan.placements.iter().map(|one| (one.host.clone(), headroom(&one.pods))).collect();
        for ((host, pods), (_, arriving)) in routes.iter().zip(&seats) {
            if wanted.hosts.contains(host) {
                return Err(Refusal::HostClosed(host.clone()).into());
            }
            let kept = self.seats_to_keep(host, wanted.reason);
            self.check_room(host, &[pods.as_slice(), arriving.as_slice(), kept].concat(), now)?;
        }
        let planned = wanted
            .plan
            .claims
            .iter()
            .map(|claim| (claim, [still_there(&claim.pods, &moving), headroom(&claim.pods)].concat()));
        let claims =
            self.check_claims(planned.collect(), planned_with, self.usage_without(&tallies.usage, &wanted.hosts))?;

        tallies.headcounts = counts;
        let id = Symbol::from(self.random_suffix(12));
        if wanted.reason == DisruptionReason::Underutilized {
            self.term.commands.consolidated_at = now;
        }
        let mut replacements = Vec::new();
        for (pool, planned, pods) in claims {
            *tallies.usage.entry(planned.pool.clone()).or_default() += &planned.reserved;
            let order = self.reserve(pool, planned, Some(wanted.reason));
            let (real, of_buffers) = pods.into_iter().partition(|pod| moving.contains_key(&pod.uid));
            routes.push((HostId::Claim(order.name.clone()), real));
            seats.push((HostId::Claim(order.name.clone()), of_buffers));
            replacements.push(order);
        }
        let awaited = seats.iter().filter(|(_, pods)| !pods.is_empty()).map(|(host, _)| host.clone()).collect();
        self.term.news.provisioner.new_pods |= self.term.headroom.shift(&wanted.hosts, seats);
        let record = CommandRecord {
            format: CommandRecord::FORMAT,
            id: id.clone(),
            reason: wanted.reason,
            phase: Phase::Fenced,
            epoch: self.term.epoch,
            nodes: targets.iter().map(|target| target.node.meta.uid.clone()).collect(),
            replacements: replacements.iter().map(|order| order.name.clone()).collect(),
            deadline: whole_seconds(after(now, DRAIN_BEGINS_WITHIN)),
            draining_since: None,
            returned: Vec::new(),
        };
        if !guard("record-before-launch") {
            record.replacements.iter().for_each(|name| self.release_order(name, now));
        }
        let mut command =
            Command::new(record, targets.iter().map(|target| target.claim.meta.name.clone()).collect(), now);
        command.awaited = awaited;
        for (host, pods) in routes {
            pods.into_iter().for_each(|pod| command.route(pod, &host));
        }
        self.open(command);
        Ok(Granted { command: id, targets, replacements })
    }

    pub(super) fn open(&mut self, mut command: Command) {
        command.price = command.price.or_else(|| self.price_of_claims(&command.claims));
        let pool = |host: &HostId| self.pools.get(self.member(host)?.pool()?);
        let is_static = |host: &HostId| pool(host).is_some_and(|pool| pool.replicas.is_some());
        let replacements = command.record.replacements.iter().cloned().map(HostId::Claim);
        command.awaited.extend(replacements.filter(|host| command.destinations.contains(host) && is_static(host)));
        command.destinations.extend(command.awaited.iter().cloned());
        command.claims.iter().for_each(|claim| self.term.commands.note_successors(claim, &command.record));
        self.order_fences(&command);
        self.term.commands.open.insert(command.record.id.clone(), command);
        self.stir();
    }

    pub(super) fn order_fences(&mut self, command: &Command) {
        for claim in &command.claims {
            self.term.commands.holds.insert(claim.clone(), Intent::Fence(command.record.clone()));
            self.tell_lifecycle(HostId::Claim(claim.clone()));
        }
    }

    /// A buffer finds other room by itself, and must hold up neither drift nor the removal of an abandoned replacement.
    fn seats_to_keep(&self, host: &HostId, reason: DisruptionReason) -> &[Arc<Pod>] {
        if reason == DisruptionReason::Underutilized { self.term.headroom.on(host) } else { &[] }
    }

    /// A node does not count against the limits that its own replacement must keep.
    fn usage_without(&self, usage: &BTreeMap<Symbol, Resources>, replaced: &[HostId]) -> BTreeMap<Symbol, Resources> {
        let mut usage = usage.clone();
        for member in replaced.iter().filter_map(|host| self.member(host)) {
            if let Some(in_use) = member.pool().and_then(|pool| usage.get_mut(pool)) {
                *in_use -= &self.footprint(&member);
            }
        }
        usage
    }

    /// Takes their slots from `counts`, and returns them with the pods that need room.
    fn check_nodes(
        &self,
        wanted: &Move,
        inbound: &Inbound,
        counts: &mut BTreeMap<Symbol, Headcount>,
        now: Timestamp,
    ) -> Result<(Vec<Target>, Moving), Blocker> {
        if self.is_paused() {
            return Err(Blocker::Paused);
        }
        if self.term.commands.open.len() >= MOST_COMMANDS {
            return Err(Blocker::Busy);
        }
        let (mut targets, mut moving) = (Vec::new(), Moving::new());
        for host in &wanted.hosts {
            let member = self.member(host).ok_or(Blocker::NotEligible)?;
            self.check_candidate(&member, wanted.reason, &inbound, now)?;
            self.check_pins(&member, wanted.reason)?;
            let pool = self.valid_pool(&member)?;
            if !counts.entry(pool.meta.name.clone()).or_default().take_slot(pool, wanted.reason, now) {
                return Err(Blocker::Budget);
            }
            targets.extend(member.claim.and_then(|claim| self.target(&claim.meta.name)));
            let pods = self.pods_on(&member).filter(|pod| pod.must_move() && wanted.reason != DisruptionReason::Empty);
            moving.extend(pods.map(|pod| (pod.uid.clone(), pod.clone())));
        }
        let placed = wanted.plan.placements.iter().flat_map(|placed| &placed.pods);
        let planned: BTreeSet<_> =
            placed.chain(wanted.plan.claims.iter().flat_map(|claim| &claim.pods)).map(|pod| &pod.uid).collect();
        let mut seated = wanted.hosts.iter().flat_map(|host| self.seats_to_keep(host, wanted.reason));
        if let Some(pod) = seated.find(|pod| !planned.contains(&pod.uid)) {
            return Err(Blocker::Headroom(self.buffers.owner(pod).cloned().unwrap_or_default()));
        }
        match moving.values().find(|pod| !planned.contains(&pod.uid)) {
            Some(pod) => Err(Blocker::Occupied(pod.path())),
            None => Ok((targets, moving)),
        }
    }
}
