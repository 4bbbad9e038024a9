//! What `explain`, `plan` and `snapshot` share: from the flags to a preview, and from an answer to the terminal.

mod assumptions;
mod output;
mod prices;

use std::io;
use std::num::NonZeroU32;

use anyhow::ensure;
use clap::Args;
use tenon_actors::Config;
use tenon_actors::preview::{Objects, Preview, Scene};
use tenon_api::{EC2NodeClass, NodeClass};

pub use self::output::{Output, Page, dollars, gibibytes, moment, printable, signed_dollars, write_all};
pub use self::prices::PriceOptions;
use crate::settings::{GivenPolicies, SETTINGS_HEADING};
use crate::source::{self, Input, Recorded, progress};

#[derive(Args)]
#[group(id = "preview")]
pub struct Options {
    #[command(flatten)]
    pub output: Output,
    /// The most searches for nodes to remove [default: fewer with more pods, from 100 to 2]
    #[arg(long, global = true, value_name = "COUNT")]
    rounds: Option<NonZeroU32>,
    #[command(flatten)]
    source: source::Args,
    #[command(flatten)]
    prices: PriceOptions,
    #[command(flatten, next_help_heading = SETTINGS_HEADING)]
    policies: GivenPolicies,
}

/// Warnings of the libraries, such as that an object is unreadable.
fn log_to_standard_error() {
    let subscriber = tracing_subscriber::fmt().with_writer(io::stderr).with_env_filter("error,tenon=warn");
    subscriber.with_ansi(false).without_time().with_target(false).log_internal_errors(false).init();
}

fn scene_of(input: Input, classes_before: Vec<Box<str>>, config: &Config) -> Scene {
    let (read_at, kubernetes_version) = (input.read_at, input.kubernetes_version.clone());
    Scene::read(Objects { read_at, by_kind: input.into_kinds(), classes_before, kubernetes_version }, config)
}

/// The settings that are given, over those of a snapshot.
fn settings_for(input: &Input, given: &GivenPolicies) -> anyhow::Result<(GivenPolicies, Config)> {
    let all = input.recorded.as_ref().map_or_else(|| given.clone(), |recorded| given.over(&recorded.settings));
    let mut config = Config::new("");
    all.read()?.apply(&mut config);
    Ok((all, config))
}

impl Options {
    /// With the namespace that the flags or the kubeconfig name. `pod` is the one that is asked about, as written.
    pub fn prepare(
        &self,
        changes: Option<&source::Changes>,
        pod: Option<&str>,
    ) -> anyhow::Result<(&'static mut Preview, String)> {
        log_to_standard_error();
        let changes = changes.filter(|changes| !changes.is_empty());
        ensure!(
            pod.is_none() || self.rounds.is_none(),
            "--rounds has no effect on `explain pod`, which removes no node"
        );
        self.source.refuse_idle_namespace(|namespace| {
            changes.is_some() || pod.is_some_and(|pod| pod.split_once('/').is_none_or(|(own, _)| own == namespace))
        })?;
        let (mut input, mut classes_before) = (self.source.load(changes.is_some())?, Vec::new());
        if let Some(changes) = changes {
            classes_before = input.objects.all(EC2NodeClass::KIND).map(Into::into).collect();
            input = changes.apply(input)?;
        }
        input.warnings.iter().for_each(|warning| output::warn(warning));
        let (_, config) = settings_for(&input, &self.policies)?;
        let notes = assumptions::notes(&input, &self.policies, config.gates);
        let (namespace, recorded, warnings) = (input.namespace.clone(), input.recorded.take(), input.warnings.clone());
        let scene = working("Reading the objects", || scene_of(input, classes_before, &config));
        let mut preview = self.prices.preview(scene, recorded.as_ref(), config)?;
        (preview.rounds, preview.notes, preview.warnings) = (self.rounds.map(NonZeroU32::get), notes, warnings);
        // The process ends with the answer, and freeing a large cluster piece by piece would only delay that.
        Ok((Box::leak(Box::new(preview)), namespace))
    }
}

/// Adds what a replay needs beside the objects.
pub fn for_replay(mut input: Input, prices: &PriceOptions, given: &GivenPolicies) -> anyhow::Result<Input> {
    log_to_standard_error();
    input.warnings.iter().for_each(|warning| output::warn(warning));
    let (GivenPolicies(settings), config) = settings_for(&input, given)?;
    let earlier = input.recorded.take();
    let recorded = prices.record(|| scene_of(input.clone(), Vec::new(), &config), earlier, &config)?;
    Ok(Input { recorded: Some(Recorded { settings, ..recorded }), ..input })
}

/// Shows progress meanwhile, on a terminal.
pub fn working<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = progress::spinner(message);
    let done = work();
    spinner.finish_and_clear();
    done
}
