//! The bill, its pools, and what keeps it from being lower.

use maud::{Markup, html};
use tenon_actors::preview::words::span;
use tenon_actors::preview::{Amounts, Fate, Forecast, PlannedNode, PoolBill};

use super::figures::{bar, change, dollars, legend, percent, share, whole};

/// The rest are behind a fold.
const BLOCKERS_SHOWN: usize = 10;
const WARNINGS_SHOWN: usize = 4;
const NAMES_SHOWN: usize = 20;

pub fn pool_name(name: &str) -> &str {
    if name.is_empty() { "(no pool)" } else { name }
}

pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", whole(number), if number == 1 { "" } else { "s" })
}

pub fn headline(plan: &Forecast) -> Markup {
    let (before, after) = (plan.before.usd_per_month, plan.after.usd_per_month);
    let nodes = |fate| plan.nodes.iter().filter(|node| node.fate == fate || node.fate == Fate::Interim).count();
    let unplaced: usize = plan.unplaced.iter().map(|left| left.pods.len()).sum();
    let (warnings, folded) = plan.basis.warnings.split_at(WARNINGS_SHOWN.min(plan.basis.warnings.len()));
    html! {
        h1 {
            @if (after - before).abs() < 0.005 { "The bill stays at " (dollars(before)) " a month" }
            @else {
                "The bill " (if after < before { "falls" } else { "rises" })
                " from " (dollars(before)) " to " (dollars(after)) " a month"
            }
        }
        dl.tiles {
            div { dt { "Now" } dd #before { (dollars(before)) } dd.quiet { "a month, for " (counted(plan.before.nodes, "node")) } }
            div { dt { "After the plan" } dd #after { (dollars(after)) } dd.quiet { "a month, for " (counted(plan.after.nodes, "node")) } }
            div {
                dt { "Change" }
                dd { (change(after - before)) }
                dd.quiet {
                    (dollars((after - before) * 12.0)) " a year"
                    @if before > 0.0 { ", " (percent((after - before).abs() / before)) " of the bill" }
                }
            }
            div {
                dt { "It takes" @if !plan.is_at_rest { " at least" } }
                dd { @if plan.has_changes { (span(plan.seconds)) } @else { "no action" } }
                dd.quiet {
                    (whole(nodes(Fate::Launched))) " launched, " (whole(nodes(Fate::Removed))) " removed, "
                    (counted(plan.evictions, "pod")) " moved"
                }
            }
        }
        @if !warnings.is_empty() {
            div.notice {
                @for warning in warnings { p { "Warning: " (warning) } }
                @if !folded.is_empty() {
                    details { summary { (counted(folded.len(), "more warning")) } @for warning in folded { p { (warning) } } }
                }
            }
        }
        @if plan.is_paused { p.notice { "Disruption is paused. This is what follows once the pause is lifted." } }
        @if !plan.is_at_rest { p.notice { "The search stopped early, so more may be saved than this page shows." } }
        @if unplaced > 0 { p.notice { a href="#unplaced" { (counted(unplaced, "pod")) " would get no node." } } }
    }
}

/// How much of a resource the pool's nodes have requested, now and after.
fn use_of(nodes: &[&PlannedNode], amount: fn(&Amounts) -> i64) -> Markup {
    let at = |requested: fn(&PlannedNode) -> Option<Amounts>| {
        let pairs =
            nodes.iter().filter_map(|node| Some((amount(&requested(node)?), amount(&node.machine.allocatable))));
        let (used, all) = pairs.fold((0.0, 0.0), |sums, one| (sums.0 + one.0 as f64, sums.1 + one.1 as f64));
        if all > 0.0 { percent(share(used, all)) } else { "–".to_owned() }
    };
    html! { span.quiet { (at(|node| node.requested_before)) " → " } (at(|node| node.requested_after)) }
}

pub fn pools(plan: &Forecast) -> Markup {
    let dearer = |pool: &PoolBill| pool.before.usd_per_month.max(pool.after.usd_per_month);
    let mut pools: Vec<_> = plan.pools.iter().collect();
    pools.sort_by(|one, other| dearer(other).total_cmp(&dearer(one)));
    let most = pools.first().map_or(0.0, |pool| dearer(pool));
    html! {
        section #pools {
            div.heading { h2 { "Cost by pool" } (legend("Now", "After the plan", None)) }
            @if pools.is_empty() { p.quiet { "The cluster has no NodePool." } } @else {
                div.scroll { table {
                    thead { tr {
                        th.name { "Pool" } th { "A month" } th.figure { "Change" } th.figure { "Nodes" }
                        th.figure { "CPU requested" } th.figure { "Memory requested" }
                    } }
                    tbody { @for pool in pools {
                        @let nodes: Vec<_> = plan.nodes.iter().filter(|node| node.machine.node_pool == pool.name).collect();
                        tr {
                            th scope="row" { (pool_name(&pool.name)) }
                            td { @for (class, bill) in [("now", &pool.before), ("after", &pool.after)] {
                                div.amount title=(class) { (bar(class, share(bill.usd_per_month, most))) (dollars(bill.usd_per_month)) }
                            } }
                            td.figure { (change(pool.after.usd_per_month - pool.before.usd_per_month)) }
                            td.figure { span.quiet { (whole(pool.before.nodes)) " → " } (whole(pool.after.nodes)) }
                            td.figure { (use_of(&nodes, |it| it.cpu_millis)) }
                            td.figure { (use_of(&nodes, |it| it.memory_bytes)) }
                        }
                    } }
                } }
            }
        }
    }
}

fn names<N: AsRef<str>>(all: &[N], noun: &str) -> Markup {
    if let [only] = all {
        return html! { div.names { (only.as_ref()) } };
    }
    html! {
        details.names {
            summary { (counted(all.len(), noun)) }
            @for name in all.iter().take(NAMES_SHOWN) { div { (name.as_ref()) } }
            @if all.len() > NAMES_SHOWN { div { "and " (whole(all.len() - NAMES_SHOWN)) " more" } }
        }
    }
}

pub fn blockers(plan: &Forecast) -> Markup {
    let most = plan.blockers.iter().map(|blocker| blocker.saving_usd_per_month).fold(0.0, f64::max);
    let (first, rest) = plan.blockers.split_at(plan.blockers.len().min(BLOCKERS_SHOWN));
    let table = |blockers: &[tenon_actors::preview::RankedBlocker]| {
        html! { div.scroll { table {
            thead { tr {
                th.wide { "Blocker" } th { "Saving it holds back, a month" } th.figure { "On nodes with no other blocker" }
                th.figure { "Its nodes cost" }
            } }
            tbody { @for blocker in blockers { tr {
                th scope="row" {
                    (blocker.title)
                    @if let Some(until) = blocker.until { span.quiet { ", until " (until.strftime("%F %R UTC").to_string()) } }
                    (names(&blocker.nodes.iter().map(|name| name.as_str()).collect::<Vec<_>>(), "node"))
                }
                td { div.amount { (bar("held", share(blocker.saving_usd_per_month, most))) (dollars(blocker.saving_usd_per_month)) } }
                td.figure { (dollars(blocker.sole_saving_usd_per_month)) }
                td.figure { (dollars(blocker.cost_usd_per_month)) }
            } } }
        } } }
    };
    html! {
        section #blockers {
            div.heading {
                h2 { "What keeps nodes running" }
                @if !first.is_empty() { p.legend { "A node with several blockers counts under each." } }
            }
            @if first.is_empty() { p.quiet { "No annotation, budget or timer holds a node." } } @else { (table(first)) }
            @if !rest.is_empty() { details.more { summary { (counted(rest.len(), "more blocker")) } (table(rest)) } }
        }
    }
}

pub fn unplaced(plan: &Forecast) -> Markup {
    html! {
        @if !plan.unplaced.is_empty() {
            section #unplaced {
                div.heading { h2 { "Pods that get no node" } }
                div.scroll { table {
                    thead { tr { th.wide { "Pods" } th { "Why" } } }
                    tbody { @for left in &plan.unplaced { tr { td { (names(&left.pods, "pod")) } td { (left.reason) } } } }
                } }
            }
        }
    }
}
