//! The planner on one core, with the full catalogue: `cargo bench -p tenon-bench`.

use anyhow::Result;
use criterion::{BatchSize, Criterion, SamplingMode};
use tenon_bench::{fleet, workloads};
use tenon_planner::{provision, review};

const SEED: u64 = 1;

fn main() -> Result<()> {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    let mut group = criterion.benchmark_group("planner");
    group.sampling_mode(SamplingMode::Flat);
    for pods in [10_000, 100_000] {
        let snapshot = workloads::many_classes(SEED, pods);
        group.bench_function(format!("provision/{pods}"), |bencher| bencher.iter(|| provision(&snapshot)));
    }
    let full = fleet::full(SEED)?;
    for (name, fleet) in [("full", full.clone()), ("thinned", fleet::thinned(full, SEED, 1.0 / 3.0))] {
        let prospects = fleet::prospects(fleet, 0.1)?;
        group.bench_function(format!("review/{name}"), |bencher| {
            bencher.iter_batched(|| prospects.clone(), review, BatchSize::PerIteration);
        });
    }
    group.finish();
    criterion.final_summary();
    Ok(())
}
