//! The `tenon` command. With no subcommand it is the controller.

mod controller;
mod logging;
mod settings;
mod simulate;
mod snapshot;
#[allow(dead_code, reason = "explain and plan use the rest")]
mod source;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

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
    /// Run the controller on manifests, against a simulated cluster and cloud
    Simulate(simulate::Options),
    /// Save what the planner needs of a cluster to one file, with no secret or user data in it
    Snapshot {
        #[command(flatten)]
        options: snapshot::Options,
        #[command(flatten)]
        source: Box<source::Args>,
    },
}

fn main() -> ExitCode {
    exit_on_panic();
    let cli: Cli = settings::parse().unwrap_or_else(|error| error.exit());
    let outcome = match cli.command {
        None => controller::run(&cli.settings),
        Some(Command::Simulate(options)) => simulate::run(options),
        Some(Command::Snapshot { options, source }) => {
            source.load(true).and_then(|input| snapshot::save(input, &options)).map(|()| ExitCode::SUCCESS)
        }
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

/// tokio would contain a panic in its task or thread, and a controller with a part missing would keep the Lease.
fn exit_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
}
