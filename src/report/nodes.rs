//! Every node, with what is requested of it and what is idle. page.js regroups, sorts and filters these rows.

use std::collections::BTreeMap;

use maud::{Markup, html};
use tenon_actors::preview::{Amounts, Fate, Forecast, PlannedNode, Reason, usd_per_month};

use super::figures::{bar, dollars, legend, share};
use super::summary::{counted, pool_name};

/// With more nodes than this, the groups start folded.
const MOST_UNFOLDED: usize = 100;
const OUTCOMES: [Fate; 4] = [Fate::Stays, Fate::Removed, Fate::Launched, Fate::Interim];

fn cost(node: &PlannedNode) -> f64 {
    node.machine.usd_per_hour.map_or(0.0, usd_per_month)
}

fn outcome(fate: Fate) -> &'static str {
    match fate {
        Fate::Stays => "Stays",
        Fate::Removed => "Removed",
        Fate::Launched => "Launched",
        Fate::Interim => "Temporary",
    }
}

fn cause(node: &PlannedNode) -> String {
    let reason = node.reason.map(|reason| match (reason, node.fate == Fate::Launched) {
        (Reason::Pending, _) => "for pending pods",
        (Reason::Leaving, false) => "already leaving",
        (Reason::Leaving, true) => "replaces a leaving node",
        (Reason::Expired, false) => "expired",
        (Reason::Expired, true) => "replaces an expired node",
        (Reason::Unhealthy, false) => "unhealthy",
        (Reason::Unhealthy, true) => "replaces an unhealthy node",
        (Reason::Replicas, false) => "beyond its pool's replicas",
        (Reason::Replicas, true) => "a replica of its pool",
        (Reason::Headroom, _) => "for a capacity buffer",
        (Reason::Empty, _) => "empty",
        (Reason::Drifted, false) => "drifted",
        (Reason::Drifted, true) => "replaces a drifted node",
        (Reason::Underutilized, false) => "its pods fit elsewhere for less",
        (Reason::Underutilized, true) => "replaces dearer nodes",
    });
    let drift = node.drift.as_ref().map(|drift| drift.as_str());
    [reason, drift, node.kept_by.as_deref()].into_iter().flatten().collect::<Vec<_>>().join(": ")
}

pub fn section(plan: &Forecast) -> Markup {
    let mut nodes: Vec<_> = plan.nodes.iter().collect();
    nodes.sort_by(|one, other| cost(other).total_cmp(&cost(one)));
    let mut pools = BTreeMap::<_, Vec<_>>::new();
    nodes.iter().for_each(|node| pools.entry(pool_name(&node.machine.node_pool)).or_default().push(*node));
    html! {
        section #nodes {
            div.heading { h2 { "Nodes" } (legend("Requested now", "Requested after the plan", Some("Idle"))) }
            @if nodes.is_empty() { p.quiet { "There is no node, now or after the plan." } } @else { (controls()) }
            div #groups data-most-unfolded=(MOST_UNFOLDED) {
                @for (pool, members) in &pools { (group(pool, members, nodes.len() <= MOST_UNFOLDED)) }
            }
        }
    }
}

/// The script shows them.
fn controls() -> Markup {
    let choice = |id: &str, label: &str, options: &[(&str, &str)]| {
        html! { label { (label) select id=(id) { @for (value, text) in options { option value=(value) { (text) } } } } }
    };
    let outcomes: Vec<_> = [("", "All")].into_iter().chain(OUTCOMES.map(|it| (outcome(it), outcome(it)))).collect();
    let groups = [
        ("pool", "Pool"),
        ("type", "Instance type"),
        ("zone", "Zone"),
        ("bought", "Capacity type"),
        ("outcome", "Outcome"),
        ("all", "Nothing"),
    ];
    let orders = [
        ("cost", "Cost"),
        ("waste", "Cost of idle room"),
        ("cpu", "Idle CPU"),
        ("memory", "Idle memory"),
        ("name", "Name"),
    ];
    html! {
        div #controls hidden {
            label.search { "Find" input #find type="search" placeholder="name, type, zone or reason"; }
            (choice("outcome", "Outcome", &outcomes))
            (choice("group", "Group by", &groups))
            (choice("order", "Sort by", &orders))
            output #count {}
        }
    }
}

fn group(name: &str, nodes: &[&PlannedNode], is_open: bool) -> Markup {
    let bill = |fate| nodes.iter().filter(|node| [Fate::Stays, fate].contains(&node.fate)).map(|it| cost(it)).sum();
    html! {
        details.group open[is_open] {
            summary {
                b { (name) }
                span.quiet { (counted(nodes.len(), "node")) }
                span.bill { (dollars(bill(Fate::Removed))) " → " (dollars(bill(Fate::Launched))) " a month" }
            }
            div.scroll { table {
                thead { tr { th.wide { "Node" } th.cost { "A month" } th { "CPU" } th { "Memory" } th { "Outcome" } } }
                tbody { @for node in nodes { (row(node)) } }
            } }
        }
    }
}

/// One resource of one node, in the unit that is shown.
struct Gauge {
    allocatable: f64,
    before: Option<f64>,
    after: Option<f64>,
    unit: &'static str,
}

impl Gauge {
    fn of(node: &PlannedNode, unit: &'static str, amount: fn(Amounts) -> f64) -> Self {
        let [before, after] = [node.requested_before, node.requested_after].map(|requested| requested.map(amount));
        Self { allocatable: amount(node.machine.allocatable), before, after, unit }
    }

    /// Now, or for a node that is not there yet, after the plan.
    fn idle(&self) -> f64 {
        (self.allocatable - self.before.or(self.after).unwrap_or(self.allocatable)).max(0.0)
    }

    fn draw(&self) -> Markup {
        let idle = |requested: f64| format!("{:.1}", (self.allocatable - requested).max(0.0));
        let mut figures: Vec<_> = [self.before, self.after].into_iter().flatten().map(idle).collect();
        figures.dedup();
        html! {
            td.gauge {
                @for (class, requested) in [("now", self.before), ("after", self.after)] {
                    @if let Some(requested) = requested { (bar(class, share(requested, self.allocatable))) }
                }
                small {
                    @if !figures.is_empty() { (figures.join(" → ")) " idle of " }
                    (format!("{:.1} {}", self.allocatable, self.unit))
                }
            }
        }
    }
}

fn row(node: &PlannedNode) -> Markup {
    let machine = &node.machine;
    let cpu = Gauge::of(node, "CPUs", |it| it.cpu_millis as f64 / 1000.0);
    let memory = Gauge::of(node, "GiB", |it| it.memory_bytes as f64 / f64::from(1 << 30));
    // What is left of the fuller resource is all that another pod could use.
    let waste = cost(node) * share(cpu.idle(), cpu.allocatable).min(share(memory.idle(), memory.allocatable));
    html! {
        tr data-name=(machine.name.as_str()) data-pool=(pool_name(&machine.node_pool))
            data-type=(machine.instance_type.as_str()) data-zone=(machine.zone.as_str())
            data-bought=(machine.capacity_type.as_str()) data-outcome=(outcome(node.fate)) data-cost=(cost(node))
            data-waste=(format!("{waste:.2}")) data-cpu=(format!("{:.3}", cpu.idle()))
            data-memory=(format!("{:.3}", memory.idle()))
        {
            th scope="row" {
                (machine.name.as_str())
                small { (machine.instance_type.as_str()) " · " (machine.capacity_type.as_str()) " · " (machine.zone.as_str()) }
            }
            td.cost { @if machine.usd_per_hour.is_some() { (dollars(cost(node))) } @else { span.quiet { "no price" } } }
            (cpu.draw())
            (memory.draw())
            td { span.fate { (outcome(node.fate)) } small { (cause(node)) } }
        }
    }
}
