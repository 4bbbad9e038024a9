//! `tenon simulate`: the real controller on a user's manifests, with no cluster and no AWS account.

mod faults;
mod input;
mod report;
mod text;

use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use serde::Serialize;
use tenon_actors::Config;
use tenon_actors::ports::Kind;
use tenon_model::condition_types::INITIALIZED;
use tenon_model::{Catalog, Labels, LateItems, Pod, Resources, keys};
use tenon_sim::{Machines, Simulation};

use self::input::Input;
use self::report::Report;
use crate::settings::Tuning;

const SEED: u64 = 1;
/// Longer than the controller waits before it tries anything again.
const QUIET: Duration = Duration::from_secs(6 * 60);
/// How long a cluster may go on changing with no more pods placed.
const PATIENCE: Duration = Duration::from_secs(20 * 60);
const LONGEST_RUN: Duration = Duration::from_secs(24 * 60 * 60);
/// A node gains enough of a late resource for this many of the pods that ask for most.
const LATE_SHARES: i64 = 1000;

#[derive(Args)]
pub struct Options {
    /// Manifests: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "PATH", required_unless_present = "faults", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// In place of manifests and settings, make up a cluster and faults from a seed, and check what the controller does
    #[arg(long, conflicts_with = "paths", conflicts_with_all = Tuning::ids())]
    faults: bool,
    /// The seed, or the first of several
    #[arg(long, value_name = "N", default_value_t = 1, conflicts_with = "paths")]
    seed: u64,
    /// How many seeds to run. With more than one, a summary takes the place of the timeline
    #[arg(long, value_name = "COUNT", default_value_t = 1, conflicts_with = "paths")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    seeds: u64,
    /// The form of the report
    #[arg(short, long, value_enum, default_value_t = Format::Text)]
    output: Format,
    #[command(flatten)]
    tuning: Tuning,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(options: Options) -> anyhow::Result<ExitCode> {
    if options.faults {
        return faults::run(options.seed, options.seeds, options.output);
    }
    let input = Input::load(&options.paths)?;
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(tracing::Level::WARN)
        .with_ansi(false)
        .without_time()
        .init();
    let mut config = Config::new(Simulation::CLUSTER);
    options.tuning.apply(&mut config);

    let mut sim = Simulation::new(SEED)?;
    for manifest in input.manifests {
        sim.apply([manifest.object]).with_context(|| manifest.source)?;
    }
    // The workloads make their pods, which tell what the nodes must gain.
    sim.run_for(Duration::from_millis(100));
    sim.set_machines(gaining(&config.late_items, &sim.pods()));
    let quiet = QUIET + config.settle;
    sim.start(config);
    let settled = settle(&mut sim, quiet) && outlast_empty_nodes(&mut sim, quiet);

    print(&Report::of(&sim, settled, input.skipped), options.output, text::write)?;
    Ok(ExitCode::SUCCESS)
}

/// Machines whose nodes gain the late items that these pods depend on.
fn gaining(late: &LateItems, pods: &[Pod]) -> Machines {
    let mut most = Resources::default();
    let mut labels = Vec::new();
    for pod in pods {
        most.raise_to(&pod.needs.requests);
        let wanted = pod.needs.node_terms.iter().flat_map(|term| term.iter());
        let wanted =
            wanted.filter(|(key, values)| late.is_late_label(key) && !Catalog::decides(key) && !values.allows(None));
        labels.extend(wanted.filter_map(|(key, values)| Some((key.clone(), values.example()?))));
    }
    let resources: Resources = most.extended().filter(|(name, _)| late.is_late_resource(name)).collect();
    Machines {
        late_resources: resources.iter().map(|(name, amount)| (name, amount.saturating_mul(LATE_SHARES))).collect(),
        late_labels: Labels::from_iter(labels),
        ..Machines::default()
    }
}

/// Gives up on a cluster that keeps changing and places no more pods, as one does whose nodes are of no use.
fn settle(sim: &mut Simulation, quiet: Duration) -> bool {
    let mut most_placed = 0;
    loop {
        let limit = (quiet + PATIENCE).min(LONGEST_RUN.saturating_sub(sim.elapsed()));
        if sim.settle(quiet, limit) && sim.claims().iter().all(|claim| claim.conditions.is_true(INITIALIZED)) {
            return true;
        }
        let placed = sim.pods().iter().filter(|pod| pod.is_workload() && pod.node.is_some()).count();
        if placed <= most_placed {
            return false;
        }
        most_placed = placed;
    }
}

/// An empty node is quiet for its pool's `consolidateAfter`, and the bill that counts is the one after that.
fn outlast_empty_nodes(sim: &mut Simulation, quiet: Duration) -> bool {
    let pods = sim.pods();
    let mut empty = sim.nodes();
    empty.retain(|node| !pods.iter().any(|pod| pod.is_workload() && pod.node.as_ref() == Some(&node.meta.name)));
    let pools = sim.api().list(Kind::NODE_POOL).into_iter();
    let pools = pools.filter(|pool| empty.iter().any(|node| node.labels.get(keys::NODE_POOL) == Some(&pool.key.name)));
    let waits = pools.filter_map(|pool| tenon_api::read_pool(pool.json()).ok()?.consolidate_after);
    let left = LONGEST_RUN.saturating_sub(sim.elapsed());
    waits.max().is_none_or(|wait| sim.settle(wait.saturating_add(quiet), left))
}

fn print<R: Serialize>(
    report: &R,
    format: Format,
    text: fn(&R, &mut dyn Write) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    let written = match format {
        Format::Text => text(report, &mut out),
        Format::Json => serde_json::to_writer_pretty(&mut out, report).map_err(Into::into).and_then(|()| writeln!(out)),
    };
    match written.and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write the report"),
    }
}
