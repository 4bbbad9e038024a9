//! What plans cost, as multiples of the lower bound.

use anyhow::{Result, bail};
use tenon_bench::fleet::plan_price;
use tenon_bench::workloads::{on, services, two_shapes};
use tenon_bench::{lower_bound, supply};
use tenon_planner::{Plan, Snapshot, provision};

use crate::{grouped, print_heading};

const SEEDS: u64 = 10;

pub fn over_bound(snapshot: &Snapshot, plan: &Plan) -> Result<f64> {
    if let Some(left) = plan.unplaced.first() {
        bail!("a plan that leaves pods out has no fair price: {}", left.reason);
    }
    Ok(plan_price(plan).usd_per_hour() / lower_bound(snapshot)?.usd_per_hour())
}

pub fn table() -> Result<()> {
    let columns = ["Workload", "Pool", "Seeds", "Mean pods", "Mean nodes", "Mean cost", "Worst cost"];
    print_heading("Cost over the lower bound", &columns);
    print_rows("Two shapes", &[two_shapes()])?;
    for (count, most_replicas) in [(12, 10), (60, 30), (300, 34)] {
        let snapshots: Vec<_> = (1..=SEEDS).map(|seed| services(seed, count, most_replicas)).collect();
        print_rows(&format!("{count} services"), &snapshots)?;
    }
    Ok(())
}

fn print_rows(workload: &str, snapshots: &[Snapshot]) -> Result<()> {
    for supply in [supply::general_purpose(), supply::wide_open()] {
        let (mut pods, mut nodes, mut sum, mut worst) = (0, 0, 0.0, 0.0_f64);
        for snapshot in snapshots {
            let snapshot = on(supply.clone(), snapshot.clone());
            let plan = provision(&snapshot);
            let cost = over_bound(&snapshot, &plan)?;
            (pods, nodes) = (pods + snapshot.pending.len(), nodes + plan.claims.len());
            (sum, worst) = (sum + cost, worst.max(cost));
        }
        let (pool, seeds) = (&supply.pool.meta.name, snapshots.len());
        let (pods, nodes, mean) = (grouped(pods / seeds), nodes as f64 / seeds as f64, sum / seeds as f64);
        println!("| {workload} | {pool} | {seeds} | {pods} | {nodes:.0} | {mean:.3} | {worst:.3} |");
    }
    Ok(())
}
