//! A played-out stage, as `tenon plan` reports it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_model::{DisruptionReason, Symbol, after};
use tenon_planner::{HostId, Unplaced};

use super::holds::Holds;
use super::report::cents;
use super::stage::{Deed, Stage};
use super::words::count;
use super::{Action, Amounts, Bill, Fate, Forecast, PlannedNode, PoolBill, Preview, UnplacedPods};

type Loads = BTreeMap<HostId, (Amounts, Option<Symbol>)>;

/// The blockers are left for the caller to add.
pub(super) fn forecast(preview: &Preview, rounds: u32) -> Forecast {
    let mut stage = Stage::new(preview);
    let (mut notes, before) = (stage.notes(), stage.loads());
    let is_at_rest = stage.play(rounds);
    let (after, holds) = (stage.loads(), stage.holds());
    let mut end = stage.deeds.iter().map(|deed| deed.ends).max().unwrap_or(preview.scene.read_at);
    if !is_at_rest {
        let rounds = count(rounds as usize, "round");
        notes.push(format!("The fleet is not at rest after {rounds}, so more may follow. Raise --rounds to go on."));
        if let Some((nodes, done_at)) = stage.remaining_drift(&after, &holds) {
            end = end.max(done_at);
            notes.push(format!(
                "The plan does not reach {}. The time counts a replacement for each, and the bill and the evictions do not.",
                count(nodes, "drifted node")
            ));
        }
    }
    let short = stage.short_pools.iter();
    notes.extend(
        short.map(|(pool, obstacle)| format!("The static pool {pool} cannot have all its replicas: {obstacle}.")),
    );
    let nodes = stage.planned_nodes(&before, &after, &holds);
    let bill = |pool: Option<&Symbol>, is_there: fn(&PlannedNode) -> bool| {
        let machines = nodes.iter().filter(|node| is_there(node)).map(|node| &node.machine);
        Bill::of(machines.filter(|machine| pool.is_none_or(|pool| machine.node_pool == *pool)))
    };
    let bills = |pool| (bill(pool, |it| it.requested_before.is_some()), bill(pool, |it| it.requested_after.is_some()));
    let names: BTreeSet<_> = stage.pools.keys().chain(nodes.iter().map(|node| &node.machine.node_pool)).collect();
    let pools = names.into_iter().map(|name| {
        let (before, after) = bills(Some(name));
        PoolBill { name: name.clone(), before, after }
    });
    let mut actions: Vec<_> = stage.deeds.iter().map(|deed| stage.action(deed)).collect();
    actions.sort_by_key(|action| action.starts_after_seconds);
    let unplaced = stage.unplaced.iter().map(|Unplaced { pods, reason }| {
        let mut pods: Vec<_> = pods.iter().map(|pod| format!("{}/{}", pod.namespace, pod.name)).collect();
        pods.sort();
        UnplacedPods { pods, reason: reason.clone() }
    });
    let (before, after) = bills(None);
    Forecast {
        basis: preview.basis(notes),
        has_changes: !actions.is_empty() || nodes.iter().any(|node| node.drift.is_some()),
        is_at_rest,
        is_paused: stage.was_paused,
        before,
        after,
        pools: pools.collect(),
        seconds: stage.seconds_until(end),
        boot_seconds: preview.pace.boot.as_secs(),
        drain_seconds: preview.pace.drain.as_secs(),
        evictions: actions.iter().map(|action| action.evictions).sum(),
        actions,
        unplaced: unplaced.collect(),
        nodes,
        blockers: Vec::new(),
    }
}

impl Stage<'_> {
    fn loads(&self) -> Loads {
        let residents = self.own_residents().into_iter();
        residents.map(|resident| (resident.id.clone(), (self.requested(&resident), resident.drift))).collect()
    }

    fn seconds_until(&self, time: Timestamp) -> u64 {
        time.duration_since(self.preview.scene.read_at).as_secs().try_into().unwrap_or(0)
    }

    /// How many drifted nodes have had no turn, and when the last would be gone.
    fn remaining_drift(&self, loads: &Loads, holds: &Holds) -> Option<(usize, Timestamp)> {
        let is_due = |id: &HostId| holds.get(id).into_iter().flatten().all(|hold| hold.until.is_some());
        let left =
            loads.iter().filter(|(id, (_, drift))| drift.is_some() && is_due(id) && !self.causes.contains_key(*id));
        let book = |id| self.booking(DisruptionReason::Drifted, std::slice::from_ref(id), true);
        let bookings: Vec<_> = left.map(|(id, _)| book(id)).collect();
        let starts = self.timetable().starts(&bookings, self.now);
        let end = starts.into_iter().zip(&bookings).filter_map(|(start, it)| Some(after(start?, it.takes))).max()?;
        Some((bookings.len(), end))
    }

    fn action(&self, deed: &Deed) -> Action {
        let names = |ids: &[HostId]| ids.iter().map(|id| self.name_of(id)).collect();
        let cost = |ids: &[HostId]| Bill::of(ids.iter().filter_map(|id| self.machines.get(id))).usd_per_month;
        Action {
            reason: deed.reason,
            starts_after_seconds: self.seconds_until(deed.starts),
            ends_after_seconds: self.seconds_until(deed.ends),
            removes: names(&deed.removes),
            launches: names(&deed.launches),
            evictions: deed.evictions,
            usd_per_month: cents(cost(&deed.launches) - cost(&deed.removes)),
        }
    }

    fn planned_nodes(&self, before: &Loads, after: &Loads, holds: &Holds) -> Vec<PlannedNode> {
        let by_deed =
            self.deeds.iter().flat_map(|deed| deed.launches.iter().chain(&deed.removes).map(|id| (id, deed.reason)));
        let reasons: BTreeMap<_, _> = by_deed.collect();
        let planned = |id: &HostId| {
            let (then, now) = (before.get(id), after.get(id));
            let lasting = holds.get(id).into_iter().flatten().find(|hold| hold.until.is_none());
            let kept_by = lasting.map(|hold| &hold.message).or(self.causes.get(id));
            Some(PlannedNode {
                machine: self.machines.get(id)?.clone(),
                fate: match (then, now) {
                    (Some(_), Some(_)) => Fate::Stays,
                    (Some(_), None) => Fate::Removed,
                    (None, Some(_)) => Fate::Launched,
                    (None, None) => Fate::Interim,
                },
                reason: reasons.get(id).copied(),
                drift: then.and_then(|(_, drift)| drift.clone()),
                requested_before: then.map(|(requested, _)| *requested),
                requested_after: now.map(|(requested, _)| *requested),
                kept_by: kept_by.filter(|_| then.is_some() && now.is_some()).cloned(),
            })
        };
        before.keys().chain(self.deeds.iter().flat_map(|deed| &deed.launches)).filter_map(planned).collect()
    }
}
