//! A plan as log lines and metrics.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tenon_model::Symbol;
use tracing::info;

use crate::metrics::{Family, Metrics};
use crate::preview::{Action, Forecast, HOURS_A_MONTH, PriceSource, Reason};

/// Of actions, for one plan. The rest get their turn with the next.
const MOST_LINES: usize = 100;

const COST: Family<2> = Family::gauge(
    "tenon_shadow_cost_usd_per_hour",
    "What a pool's instances cost, as they are and as Tenon would leave them.",
    ["fleet", "nodepool"],
);
const NODES: Family<2> = Family::gauge(
    "tenon_shadow_nodes",
    "A pool's nodes, as they are and as Tenon would leave them.",
    ["fleet", "nodepool"],
);
const ACTIONS: Family<1> = Family::gauge("tenon_shadow_actions", "What Tenon would do, by reason.", ["reason"]);
const EVICTIONS: Family<0> = Family::gauge("tenon_shadow_evictions", "The evictions that the plan takes.", []);
const UNPLACED: Family<0> = Family::gauge("tenon_shadow_unplaced_pods", "Pods that Tenon would find no node for.", []);
const BLOCKED: Family<1> =
    Family::gauge("tenon_shadow_blocked_usd_per_hour", "What lifting blockers of one kind could save.", ["blocker"]);
const AT_REST: Family<0> = Family::gauge("tenon_shadow_plan_at_rest", "1 unless the plan was cut short.", []);
const BUILT_IN: Family<0> =
    Family::gauge("tenon_shadow_built_in_prices", "1 while AWS has not said what it sells.", []);
const MADE_AT: Family<0> = Family::gauge("tenon_shadow_plan_timestamp_seconds", "When the last plan was begun.", []);
const TOOK: Family<0> = Family::gauge("tenon_shadow_plan_duration_seconds", "How long it took to make.", []);

pub(super) fn export(plan: &Forecast, effort: Duration, metrics: &Metrics) {
    [&COST, &NODES].into_iter().for_each(|family| metrics.clear(family));
    for pool in &plan.pools {
        for (fleet, bill) in [("actual", pool.before), ("planned", pool.after)] {
            metrics.of(&COST, [fleet, &pool.name]).set(bill.usd_per_hour.usd_per_hour());
            metrics.of(&NODES, [fleet, &pool.name]).set(bill.nodes as f64);
        }
    }
    [&ACTIONS, &BLOCKED].into_iter().for_each(|family| metrics.clear(family));
    plan.actions.iter().for_each(|action| metrics.of(&ACTIONS, [&format!("{:?}", action.reason)]).add(1.0));
    for blocker in &plan.blockers {
        metrics.of(&BLOCKED, [&format!("{:?}", blocker.kind)]).add(blocker.saving_usd_per_month / HOURS_A_MONTH);
    }
    for (family, value) in [
        (&EVICTIONS, plan.evictions as f64),
        (&UNPLACED, plan.unplaced.iter().map(|left| left.pods.len()).sum::<usize>() as f64),
        (&AT_REST, f64::from(plan.is_at_rest)),
        (&BUILT_IN, f64::from(plan.basis.prices.source == PriceSource::BuiltIn)),
        (&MADE_AT, plan.basis.read_at.as_second() as f64),
        (&TOOK, effort.as_secs_f64()),
    ] {
        metrics.of(family, []).set(value);
    }
}

/// Nobody acts on a plan, so the next is much the same. Only what is new is logged.
#[derive(Default)]
pub(super) struct Teller {
    /// With the nodes that each removes, and the types that it launches.
    actions: BTreeSet<(Reason, String, String)>,
    notes: Vec<String>,
    /// Before and after.
    bills: Option<[f64; 2]>,
}

impl Teller {
    pub fn log(&mut self, plan: &Forecast) {
        let notes: Vec<_> = plan.basis.notes.iter().chain([&plan.basis.prices.summary]).cloned().collect();
        notes.iter().filter(|note| !self.notes.contains(note)).for_each(|note| info!(note, "plans rest on this"));
        self.notes = notes;

        let machines: BTreeMap<_, _> = plan.nodes.iter().map(|node| (&node.machine.name, &node.machine)).collect();
        let launched: BTreeSet<_> = plan.actions.iter().flat_map(|action| &action.launches).collect();
        let kind = |name: &Symbol| machines.get(name).map_or("", |machine| machine.instance_type.as_str());
        let (known, mut lines) = (std::mem::take(&mut self.actions), 0);
        for Action { reason, removes, launches, evictions, usd_per_month, .. } in &plan.actions {
            // The name of a node that the plan itself launches means nothing to a reader.
            let removes = removes.iter().map(|name| if launched.contains(name) { kind(name) } else { name });
            let launches = launches.iter().map(kind).collect::<Vec<_>>().join(",");
            let action = (*reason, removes.collect::<Vec<_>>().join(","), launches);
            if !known.contains(&action) {
                if lines == MOST_LINES {
                    continue;
                }
                lines += 1;
                info!(?reason, removes = action.1, launches = action.2, evictions, usd_per_month, "would act");
            }
            self.actions.insert(action);
        }

        let bills = [plan.before.usd_per_month, plan.after.usd_per_month];
        if self.bills.replace(bills) != Some(bills) {
            info!(
                actual_usd_per_month = bills[0],
                planned_usd_per_month = bills[1],
                actual_nodes = plan.before.nodes,
                planned_nodes = plan.after.nodes,
                evictions = plan.evictions,
                at_rest = plan.is_at_rest,
                "would reach this bill"
            );
        }
    }
}
