//! `tenon simulate --faults`: seeded histories, and what the observer finds in them.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use serde::Serialize;
use tenon_actors::preview::words::count;
use tenon_sim::history::{self, Rule, Summary, Tally, Violation};

use super::report::Moment;
use super::text::section;
use super::{Format, print};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    first_seed: u64,
    seeds: u64,
    /// Only for a single seed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    timeline: Vec<Moment>,
    exercised: Tally,
    failures: Vec<Failure>,
}

#[derive(Serialize)]
struct Failure {
    seed: u64,
    replay: String,
    violations: Vec<Finding>,
}

#[derive(Serialize)]
struct Finding {
    seconds: f64,
    rule: Rule,
    message: String,
}

pub fn run(first_seed: u64, seeds: u64, format: Format) -> anyhow::Result<ExitCode> {
    let end = first_seed.checked_add(seeds).context("--seed and --seeds go past the largest seed")?;
    let (timeline, Summary { tally, failures }) = if seeds == 1 {
        let history = history::run(first_seed)?;
        let failures = [(first_seed, history.violations)].into_iter().filter(|(_, found)| !found.is_empty());
        (
            history.timeline.iter().map(Moment::of).collect(),
            Summary { tally: history.tally, failures: failures.collect() },
        )
    } else {
        (Vec::new(), history::run_all(first_seed..end)?)
    };
    let failures = failures.into_iter().map(|(seed, violations)| Failure::of(seed, violations)).collect();
    let report = Report { first_seed, seeds, timeline, exercised: tally, failures };
    print(&report, format, write)?;
    Ok(if report.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

impl Failure {
    fn of(seed: u64, violations: Vec<Violation>) -> Self {
        let finding =
            |Violation { at, rule, detail }| Finding { seconds: at.as_millis() as f64 / 1000.0, rule, message: detail };
        let replay = format!("tenon simulate --faults --seed {seed}");
        Self { seed, replay, violations: violations.into_iter().map(finding).collect() }
    }
}

fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    let moments =
        report.timeline.iter().map(|it| vec![format!("{:.3}", it.seconds), it.subject.clone(), it.message.clone()]);
    section(out, "Timeline (in seconds)", &[], moments)?;
    let counts = report.exercised.iter().map(|(what, times)| vec![times.to_string(), what.clone()]);
    section(out, "Exercised", &[], counts)?;
    for Failure { seed, replay, violations } in &report.failures {
        let rows = violations
            .iter()
            .map(|it| vec![format!("{:.3}", it.seconds), format!("{:?}", it.rule), it.message.clone()]);
        section(out, &format!("Violations in seed {seed}. To replay it: {replay}"), &[], rows)?;
    }
    let seeds = count(report.seeds as usize, "seed");
    writeln!(out, "{seeds} from {}, {} with violations", report.first_seed, report.failures.len())
}
