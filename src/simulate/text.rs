//! The report for a person.

use std::collections::BTreeMap;
use std::io::{self, Write};

use comfy_table::Table;
use comfy_table::presets::NOTHING;
use tenon_actors::preview::HOURS_A_MONTH;
use tenon_actors::preview::words::count;
use tenon_model::CapacityType;

use super::report::{Node, Prices, Report};

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let moments = report.timeline.iter().map(|it| vec![clock(it.seconds), it.subject.clone(), it.message.clone()]);
    section(out, "Timeline", &[], moments)?;
    let columns = ["NAME", "POOL", "TYPE", "ZONE", "CAPACITY", "PODS", "CPU", "MEMORY GiB", "USD/HOUR"];
    section(out, "Nodes (CPU and memory: requested/allocatable)", &columns, report.nodes.iter().map(node_row))?;

    let mut pending: BTreeMap<_, usize> = BTreeMap::new();
    for pod in &report.pending_pods {
        *pending.entry((&pod.workload, &pod.reason)).or_default() += 1;
    }
    let pending =
        pending.into_iter().map(|((workload, why), pods)| vec![workload.clone(), count(pods, "pod"), why.clone()]);
    section(out, "Pending pods", &[], pending)?;
    let not_ready = report.not_ready.iter().map(|it| vec![format!("{} {}", it.kind, it.name), it.message.clone()]);
    section(out, "Not Ready", &[], not_ready)?;
    let skipped = report.skipped.iter().map(|(kind, objects)| vec![kind.clone(), count(*objects, "object")]);
    section(out, "Skipped", &[], skipped)?;
    if !report.settled {
        writeln!(out, "The cluster did not settle, so this is how it stood when the simulation gave up.\n")?;
    }
    bill(report, out)
}

/// A section with no rows is left out.
pub fn section(
    out: &mut dyn Write,
    title: &str,
    columns: &[&str],
    rows: impl Iterator<Item = Vec<String>>,
) -> io::Result<()> {
    let mut table = Table::new();
    table.load_style(NOTHING).add_rows(rows);
    if table.is_empty() {
        return Ok(());
    }
    if !columns.is_empty() {
        table.set_header(columns);
    }
    writeln!(out, "{title}\n{}\n", table.trim_fmt())
}

fn clock(seconds: f64) -> String {
    let seconds = seconds as u64;
    format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn node_row(node: &Node) -> Vec<String> {
    let usage = |used: i64, all: i64, unit: f64| format!("{:.1}/{:.1}", used as f64 / unit, all as f64 / unit);
    vec![
        node.name.to_string(),
        node.node_pool.clone(),
        node.instance_type.to_string(),
        node.zone.to_string(),
        node.capacity_type.as_str().to_owned(),
        node.pods.to_string(),
        usage(node.requested.cpu, node.allocatable.cpu, 1000.0),
        usage(node.requested.memory, node.allocatable.memory, f64::from(1 << 30)),
        format!("{:.4}", node.usd_per_hour.usd_per_hour()),
    ]
}

fn bill(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let (hourly, Prices { region, date, .. }) = (report.usd_per_hour.usd_per_hour(), &report.prices);
    let spot = report.nodes.iter().filter(|node| node.capacity_type == CapacityType::Spot).count();
    let (nodes, pending) = (count(report.nodes.len(), "node"), count(report.pending_pods.len(), "pod"));
    let monthly = hourly * HOURS_A_MONTH;
    writeln!(
        out,
        "Bill: ${hourly:.4} an hour, ${monthly:.2} a month, for {nodes} ({spot} spot), with {pending} pending"
    )?;
    writeln!(out, "Instances only, at {region} prices of {date}. Spot prices are synthetic.")
}
