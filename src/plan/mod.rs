//! `tenon plan`: what Tenon would do now, or after a change.

mod text;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::Args;
use tenon_actors::preview::Pace;

use crate::preview::{self, working};
use crate::{report, settings, source};

/// Terraform's.
const HAS_CHANGES: u8 = 2;

#[derive(Args)]
#[group(id = "plan")]
pub struct Options {
    #[command(flatten)]
    changes: source::Changes,
    /// Exit with 0 if nothing would change, 1 on an error, and 2 if a node would be launched, drifted or removed
    #[arg(long)]
    detailed_exitcode: bool,
    /// Also write the plan as one self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// How long a node is taken to need from its launch until it is initialized
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = settings::duration)]
    boot_time: Duration,
    /// How long a node's drain is taken to last
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = settings::duration)]
    drain_time: Duration,
    #[command(flatten)]
    preview: preview::Options,
}

pub fn run(options: &Options) -> anyhow::Result<ExitCode> {
    let (preview, _) = options.preview.prepare(Some(&options.changes), None)?;
    preview.pace = Pace { boot: options.boot_time, drain: options.drain_time };
    let forecast = working("Planning", || preview.plan());
    if let Some(path) = &options.html {
        report::write(&forecast, path)?;
    }
    options.preview.output.print(&forecast, text::plan)?;
    Ok(if options.detailed_exitcode && forecast.has_changes { HAS_CHANGES.into() } else { ExitCode::SUCCESS })
}
