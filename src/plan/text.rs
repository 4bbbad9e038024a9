//! The plan for a person.

use std::collections::BTreeMap;

use tenon_actors::preview::words::{count, some_of, span};
use tenon_actors::preview::{Bill, Fate, Forecast, PlannedNode};
use tenon_model::Symbol;

use crate::explain;
use crate::preview::{Page, dollars, signed_dollars};

pub fn plan(plan: &Forecast, page: &mut Page) {
    actions(plan, page);
    let mut drifted = BTreeMap::<_, Vec<_>>::new();
    for node in &plan.nodes {
        let outcome = match (node.fate, &node.kept_by) {
            (Fate::Removed, _) => "removed".to_owned(),
            (_, Some(cause)) => format!("stays: {cause}"),
            (_, None) => "not reached by this plan".to_owned(),
        };
        if let Some(drift) = &node.drift {
            drifted.entry((&node.machine.node_pool, drift, outcome)).or_default().push(&node.machine.name);
        }
    }
    let drifted = drifted.into_iter().map(|((pool, drift, outcome), names)| {
        vec![pool.to_string(), drift.to_string(), names.len().to_string(), outcome]
    });
    page.table("Drifted nodes", &["POOL", "REASON", ">NODES", "OUTCOME"], drifted);
    let unplaced = plan.unplaced.iter().map(|left| vec![some_of(&left.pods), left.reason.clone()]);
    page.table("Pods that get no node", &[], unplaced);
    explain::text::blockers(&plan.blockers, &plan.basis, page);

    let row = |name: &str, before: &Bill, after: &Bill| {
        let change = signed_dollars(((after.usd_per_month - before.usd_per_month) * 100.0).round() / 100.0);
        let nodes = format!("{} → {}", before.nodes, after.nodes);
        vec![name.to_owned(), nodes, dollars(before.usd_per_month), dollars(after.usd_per_month), change]
    };
    let pools = plan
        .pools
        .iter()
        .map(|pool| row(if pool.name.is_empty() { "(none)" } else { &pool.name }, &pool.before, &pool.after));
    let total = (plan.pools.len() > 1).then(|| row("(all)", &plan.before, &plan.after));
    page.table(
        "The bill, a month",
        &["POOL", ">NODES", ">BEFORE", ">AFTER", ">CHANGE"],
        total.into_iter().chain(pools),
    );
    summary(plan, page);
    page.basis(&plan.basis);
}

fn actions(plan: &Forecast, page: &mut Page) {
    let machines: BTreeMap<_, _> = plan.nodes.iter().map(|node| (&node.machine.name, &node.machine)).collect();
    let rows = plan.actions.iter().map(|action| {
        let of = |name: &Symbol| machines.get(name).copied();
        let removed = action.removes.iter().filter_map(of).map(|it| format!("{} ({})", it.name, it.instance_type));
        let launched = action.launches.iter().filter_map(of);
        vec![
            span(action.starts_after_seconds),
            format!("{:?}", action.reason),
            some_of(removed),
            some_of(launched.map(|it| format!("{} {} in {}", it.capacity_type, it.instance_type, it.node_pool))),
            action.evictions.to_string(),
            signed_dollars(action.usd_per_month),
        ]
    });
    page.table("Actions", &[">AFTER", "REASON", "REMOVES", "LAUNCHES", ">EVICTS", ">A MONTH"], rows);
}

fn summary(plan: &Forecast, page: &mut Page) {
    if !plan.has_changes {
        return page.heading("No changes: Tenon would launch and remove no node.");
    }
    let nodes = |is_one: fn(&PlannedNode) -> bool| plan.nodes.iter().filter(|node| is_one(node)).count();
    page.heading(&format!(
        "Plan: {} to launch, {} drifted, {} to remove, {} to move. {} a month becomes {}.",
        count(nodes(|node| matches!(node.fate, Fate::Launched | Fate::Interim)), "node"),
        nodes(|node| node.drift.is_some()),
        nodes(|node| matches!(node.fate, Fate::Removed | Fate::Interim)),
        count(plan.evictions, "pod"),
        dollars(plan.before.usd_per_month),
        dollars(plan.after.usd_per_month),
    ));
    if plan.seconds > 0 {
        page.line(&format!(
            "With the budgets, their windows and the timers it takes {} {}, if a node boots in {} and drains in {}.",
            if plan.is_at_rest { "about" } else { "at least" },
            span(plan.seconds),
            span(plan.boot_seconds),
            span(plan.drain_seconds),
        ));
    }
}
