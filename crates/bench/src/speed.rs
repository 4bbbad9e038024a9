//! How long the planner takes on one core.

use std::time::Instant;

use anyhow::Result;
use tenon_bench::{fleet, supply, workloads};
use tenon_model::Price;
use tenon_planner::{provision, review};

use crate::cost::over_bound;
use crate::{grouped, print_heading};

const SEED: u64 = 1;
const RUNS: usize = 5;

/// The median time in seconds, and the first run's result.
fn timed<I: Clone, O>(input: &I, work: impl Fn(I) -> O) -> (f64, O) {
    let run = || {
        let input = input.clone();
        let began = Instant::now();
        let output = work(input);
        (began.elapsed().as_secs_f64(), output)
    };
    let (first, output) = run();
    let mut seconds: Vec<_> = (1..RUNS).map(|_| run().0).chain([first]).collect();
    seconds.sort_by(f64::total_cmp);
    (seconds[RUNS / 2], output)
}

pub fn planning() -> Result<()> {
    print_heading("Planning", &["Pods, in 500 classes", "Pool", "Median time", "Nodes", "Cost over the bound"]);
    for pods in [10_000, 100_000] {
        for supply in [supply::general_purpose(), supply::wide_open()] {
            let pool = supply.pool.meta.name.clone();
            let snapshot = workloads::on(supply, workloads::many_classes(SEED, pods));
            let (seconds, plan) = timed(&&snapshot, provision);
            let (nodes, cost) = (grouped(plan.claims.len()), over_bound(&snapshot, &plan)?);
            println!("| {} | {pool} | {seconds:.2} s | {nodes} | {cost:.3} |", grouped(pods));
        }
    }
    Ok(())
}

pub fn consolidation() -> Result<()> {
    let columns = ["Fleet of 2,000 nodes", "Budget", "Median time", "Nodes removed", "Evictions", "Bill saved"];
    print_heading("One round of consolidation", &columns);
    let full = fleet::full(SEED)?;
    let thinned = fleet::thinned(full.clone(), SEED, 1.0 / 3.0);
    let (is_full, is_thinned) = ("Full, with 50,000 pods", "A third of those pods gone");
    for (name, fleet, percent) in [(is_full, &full, 10), (is_thinned, &thinned, 10), (is_thinned, &thinned, 100)] {
        let prospects = fleet::prospects(fleet.clone(), f64::from(percent) / 100.0)?;
        let (seconds, found) = timed(&prospects, review);
        let is_removed = |host| found.moves.iter().any(|taken| taken.hosts.contains(host));
        let removed: Vec<_> = prospects.candidates.iter().filter(|node| is_removed(&node.host)).collect();
        let (nodes, evictions) = (grouped(removed.len()), grouped(removed.iter().map(|node| node.pods.len()).sum()));
        let saving: Price = found.moves.iter().map(|taken| taken.saving).sum();
        let bill: Price = prospects.totals.values().map(|total| total.price).sum();
        let saved = 100.0 * saving.usd_per_hour() / bill.usd_per_hour();
        println!("| {name} | {percent}% | {seconds:.2} s | {nodes} | {evictions} | {saved:.1}% |");
    }
    Ok(())
}
