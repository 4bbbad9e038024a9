//! What keeps each node, and what that costs.
//!
//! First the nodes that nothing holds are consolidated, since that saving needs no one's help. Then every blocker is
//! lifted, and what is saved from there on is put down to the nodes that were held.

use std::collections::BTreeMap;
use std::time::Duration;

use tenon_model::{ConsolidationPolicy, DisruptionReason, Node, Pod, Pool, Protection, Symbol};
use tenon_planner::HostId;

use super::holds::{self, Holds};
use super::report::cents;
use super::stage::{Deed, Stage};
use super::words::some_of;
use super::{BlockerKind, Hold, NodeStanding, Preview, Prospect, RankedBlocker, Reason, ranking, usd_per_month};
use crate::ledger::{Observation, Resident, Standing};
use crate::watch::Change;

pub(super) const CUT_SHORT: &str = "The search for the blockers' savings was cut short, so they are rough, and $0 may \
    mean that a node has had no turn. Raise --rounds to go on, or ask `tenon explain node` about one.";
const CUT_SHORT_FOR_ONE: &str =
    "The search was cut short, so the saving is rough, and other nodes may go first. Raise --rounds to go on.";

pub(super) struct Study {
    pub nodes: BTreeMap<HostId, NodeStanding>,
    pub blockers: Vec<RankedBlocker>,
    pub notes: Vec<String>,
}

/// With `focus`, only that node's blockers are lifted, and it is examined even if the work is cut short.
pub(super) fn study(preview: &Preview, rounds: u32, focus: Option<&HostId>) -> Study {
    let mut stage = Stage::new(preview);
    let mut notes = stage.notes();
    let standing = |resident: Resident| {
        let machine = stage.machines.get(&resident.id)?.clone();
        let (requested, unblocked) = (stage.requested(&resident), Prospect::Unexamined);
        Some((resident.id, NodeStanding { machine, requested, drift: resident.drift, blockers: Vec::new(), unblocked }))
    };
    let mut nodes: BTreeMap<_, _> = stage.own_residents().into_iter().filter_map(standing).collect();
    // Until buffers have their room, the ledger keeps every node for them.
    stage.keep(Standing::Headroom);
    let mut holds = stage.holds();
    let mut held: Vec<HostId> = holds.iter().filter(|(_, all)| !all.is_empty()).map(|(id, _)| id.clone()).collect();

    stage.protect(&held);
    let is_settled = rounds > 1 && stage.play(rounds / 2);
    let (unaided, causes) = (stage.deeds.len(), stage.causes.clone());
    let slots = stage.slots();
    stage.lift_blockers();
    held.retain(|id| focus.is_some_and(|focus| focus != id));
    stage.protect(&held);
    let is_complete = stage.play(rounds.div_ceil(2)) && is_settled;
    if is_settled {
        hold_large_groups(&stage, &stage.deeds[unaided..], &slots, &mut holds);
    }
    if !is_complete {
        notes.push(focus.map_or(CUT_SHORT, |_| CUT_SHORT_FOR_ONE).to_owned());
    }
    if let Some(id) = focus.filter(|id| !stage.causes.contains_key(*id) && stage.ledger.resident(id).is_some()) {
        stage.search(true, Some(id));
    }

    for (id, node) in &mut nodes {
        node.blockers = holds.remove(id).unwrap_or_default();
        let cause = causes.get(id).filter(|_| node.blockers.is_empty()).or(stage.causes.get(id)).cloned();
        let unpriced = || node.machine.usd_per_hour.is_none().then(|| "it has no price to save on".to_owned());
        let other = node.blockers.iter().find(|hold| hold.kind == BlockerKind::Other).map(|hold| hold.message.clone());
        node.unblocked =
            cause.or_else(unpriced).or(other).map_or(Prospect::Unexamined, |cause| Prospect::Stays { cause });
    }
    let (own, lifted) = stage.deeds.split_at(unaided);
    share_out(&stage, own, false, &mut nodes);
    share_out(&stage, lifted, is_settled, &mut nodes);
    let blockers = ranking::rank(nodes.values(), stage.was_paused);
    nodes.values_mut().filter(|_| stage.was_paused).for_each(|node| node.blockers.push(holds::pause()));
    Study { nodes, blockers, notes }
}

impl Stage<'_> {
    /// A timer may end meanwhile, and these must not go until the blockers are lifted.
    fn protect(&mut self, held: &[HostId]) {
        for node in held.iter().filter_map(|id| self.ledger.resident(id)?.node).collect::<Vec<_>>() {
            self.put(Observation::Node, &node.meta.name, Some(Node { do_not_disrupt: true, ..Node::clone(&node) }));
        }
    }

    fn lift_blockers(&mut self) {
        for node in self.own_residents().into_iter().filter_map(|it| it.node).filter(|node| node.do_not_disrupt) {
            self.put(Observation::Node, &node.meta.name, Some(Node { do_not_disrupt: false, ..Node::clone(&node) }));
        }
        let protected = self.ledger.all_pods().filter(|pod| pod.protection != Protection::None).cloned();
        for pod in protected.collect::<Vec<_>>() {
            self.put(Observation::Pod, &pod.path(), Some(Pod { protection: Protection::None, ..Pod::clone(&pod) }));
        }
        let none = Change::Listed { version: self.next_version(), objects: Vec::new() };
        self.ledger.observe(Observation::PodBudget(none), self.now);
        for pool in self.pools.values_mut().map(std::sync::Arc::make_mut) {
            (pool.budgets, pool.budget_problem, pool.consolidate_after) = (Vec::new(), None, Some(Duration::ZERO));
            if pool.policy == ConsolidationPolicy::WhenEmpty {
                pool.policy = ConsolidationPolicy::WhenEmptyOrUnderutilized;
            }
        }
        self.show_pools(self.pools.values().map(|pool| Pool::clone(pool)).collect());
        self.has_demand |= self.own_residents().iter().any(|resident| resident.is_leaving);
    }

    /// How many nodes each pool lets consolidation take at once.
    fn slots(&self) -> BTreeMap<Symbol, usize> {
        let timetable = self.timetable();
        let free = |pool| timetable.free_slots(pool, DisruptionReason::Underutilized, self.now);
        self.pools.keys().map(|pool| (pool.clone(), free(pool))).collect()
    }
}

/// A budget of one node holds no node, and yet keeps two from ever becoming one.
fn hold_large_groups(stage: &Stage<'_>, deeds: &[Deed], slots: &BTreeMap<Symbol, usize>, holds: &mut Holds) {
    for deed in deeds.iter().filter(|deed| deed.reason == Reason::Underutilized) {
        if deed.removes.iter().filter_map(|id| holds.get(id)).any(|all| !all.is_empty()) {
            continue;
        }
        let by_pool = stage.booking(DisruptionReason::Underutilized, &deed.removes, false).nodes;
        let mut sizes = by_pool.into_iter().map(|(pool, nodes)| (slots.get(&pool).copied().unwrap_or(0), nodes, pool));
        let Some((free, nodes, pool)) = sizes.find(|(free, nodes, _)| free < nodes) else { continue };
        let message = format!("the saving needs {nodes} nodes to go together, and its pool's budget lets {free} go");
        let hold = Hold { kind: BlockerKind::Budget, subject: pool.to_string(), message, until: None };
        for id in &deed.removes {
            holds.entry(id.clone()).and_modify(|all| all.push(hold.clone()));
        }
    }
}

/// A deed's saving goes to its nodes by price. A node that was launched on the way passes its share on to those that
/// it replaced. With `held_only`, the others would have stayed, so they get none.
fn share_out(stage: &Stage<'_>, deeds: &[Deed], held_only: bool, nodes: &mut BTreeMap<HostId, NodeStanding>) {
    let price = |id: &HostId| stage.machines.get(id).and_then(|it| it.usd_per_hour).map_or(0.0, usd_per_month);
    let mut origins = BTreeMap::<&HostId, Vec<&HostId>>::new();
    for Deed { reason, removes, launches, .. } in deeds {
        let mut owners: Vec<_> = removes.iter().flat_map(|id| origins.remove(id).unwrap_or_else(|| vec![id])).collect();
        owners.sort();
        owners.dedup();
        owners.retain(|id| nodes.get(*id).is_some_and(|node| !held_only || !node.blockers.is_empty()));
        for id in removes {
            let Some(node) = nodes.get_mut(id) else { continue };
            if owners.contains(&id) {
                let with = removes.iter().filter(|other| *other != id).map(|other| stage.name_of(other)).collect();
                let replacements = launches.iter().filter_map(|id| stage.machines.get(id)).cloned().collect();
                node.unblocked = Prospect::Goes { reason: *reason, with, replacements, saving_usd_per_month: 0.0 };
            } else if !owners.is_empty() {
                let held = some_of(owners.iter().map(|id| stage.name_of(id)));
                node.unblocked =
                    Prospect::Stays { cause: format!("it would go only together with {held}, which is held") };
            }
        }
        let saving = removes.iter().map(price).sum::<f64>() - launches.iter().map(price).sum::<f64>();
        let total = owners.iter().map(|id| price(id)).sum::<f64>().max(f64::MIN_POSITIVE);
        for id in &owners {
            if let Some(Prospect::Goes { saving_usd_per_month, .. }) = nodes.get_mut(*id).map(|it| &mut it.unblocked) {
                *saving_usd_per_month = cents(*saving_usd_per_month + saving * (price(id) / total));
            }
        }
        origins.extend(launches.iter().map(|id| (id, owners.clone())));
    }
}
