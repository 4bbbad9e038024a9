//! The `tenon` command. With no subcommand it is the controller.

mod controller;
mod explain;
mod logging;
mod plan;
mod preview;
mod report;
mod settings;
mod simulate;
mod snapshot;
mod source;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

/// A Kubernetes node autoscaler for AWS that takes Karpenter's manifests. With no command, it runs the controller.
#[derive(Parser)]
#[command(version, args_conflicts_with_subcommands = true)]
#[command(after_help = "The name after each flag is the environment variable that it overrides.")]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    settings: settings::Settings,
}

#[derive(Subcommand)]
enum Command {
    /// Say why a pod waits, why a node is there, or what keeps the bill up
    #[command(mut_args = |arg| arg.global(true))]
    Explain(Box<explain::Options>),
    /// Show what Tenon would do now, or after a change
    Plan(Box<plan::Options>),
    /// Save what the planner needs of a cluster to one file, with no secret or user data in it
    Snapshot(Box<snapshot::Options>),
    /// Run the controller on manifests, against a simulated cluster and cloud
    Simulate(Box<simulate::Options>),
    /// Print a script that completes commands and flags
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    exit_on_panic();
    let cli: Cli = match settings::parse() {
        Ok(cli) => cli,
        // clap's own status for a mistake is the one that would mean changes.
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--detailed-exitcode") => {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    run(cli).unwrap_or_else(|error| {
        let message = format!("error: {error:#}");
        // Nobody may be reading.
        let _ = message.lines().try_for_each(|line| writeln!(std::io::stderr(), "{}", preview::printable(line)));
        ExitCode::FAILURE
    })
}

fn run(cli: Cli) -> anyhow::Result<ExitCode> {
    match cli.command {
        None => controller::run(cli.settings),
        Some(Command::Explain(options)) => explain::run(&options),
        Some(Command::Plan(options)) => plan::run(&options),
        Some(Command::Snapshot(options)) => snapshot::run(&options).map(|()| ExitCode::SUCCESS),
        Some(Command::Simulate(options)) => simulate::run(*options),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tenon", &mut script);
            preview::write_all(&script).map(|()| ExitCode::SUCCESS)
        }
    }
}

/// tokio would contain a panic in its task or thread, and a controller with a part missing would keep the Lease.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
}
