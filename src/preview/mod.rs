//! What `explain`, `plan` and `snapshot` share: from the flags to a preview, and from an answer to the terminal.

mod output;
mod prices;

use std::io;
use std::num::NonZeroU32;

use clap::Args;
use tenon_actors::Config;
use tenon_actors::ports::Json;
use tenon_actors::preview::{Objects, Preview, Scene};
use tenon_api::{EC2NodeClass, NodeClass};

pub use self::output::{Output, Page, dollars, gibibytes, moment, printable, signed_dollars, write_all};
pub use self::prices::PriceOptions;
use crate::settings::Policies;
use crate::source::{self, Input, progress};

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
    #[command(flatten, next_help_heading = "Settings, to be given as the controller has them")]
    policies: Policies,
}

/// Warnings of the libraries, such as that an object is unreadable.
fn log_to_standard_error() {
    let subscriber = tracing_subscriber::fmt().with_writer(io::stderr).with_env_filter("error,tenon=warn");
    subscriber.with_ansi(false).without_time().with_target(false).log_internal_errors(false).init();
}

fn scene_of(input: Input, classes_before: Vec<Json>, config: &Config) -> Scene {
    let (read_at, kubernetes_version) = (input.read_at, input.kubernetes_version.clone());
    Scene::read(Objects { read_at, by_kind: input.into_kinds(), classes_before, kubernetes_version }, config)
}

impl Options {
    /// With the namespace that the flags or the kubeconfig name.
    pub fn prepare(&self, changes: Option<&source::Changes>) -> anyhow::Result<(Preview, String)> {
        log_to_standard_error();
        let mut config = Config::new("");
        self.policies.apply(&mut config);
        let changes = changes.filter(|changes| !changes.is_empty());
        let (mut input, mut classes_before) = (self.source.load(changes.is_some())?, Vec::new());
        if let Some(changes) = changes {
            classes_before = input.objects.all(EC2NodeClass::KIND).cloned().collect();
            input = changes.apply(input)?;
        }
        input.warnings.iter().for_each(|warning| output::warn(warning));
        let (namespace, recorded) = (input.namespace.clone(), input.cloud.take());
        let scene = working("Reading the objects", || scene_of(input, classes_before, &config));
        let mut preview = self.prices.preview(scene, recorded.as_deref(), config)?;
        preview.rounds = self.rounds.map(NonZeroU32::get);
        Ok((preview, namespace))
    }
}

/// Has a snapshot hold AWS's prices, if they can be had. The built-in ones need no record.
pub fn with_prices(mut input: Input, prices: &PriceOptions) -> anyhow::Result<Input> {
    if input.cloud.is_none() && prices.asks_aws() {
        let config = Config::new("");
        input.cloud = prices.record(&scene_of(input.clone(), Vec::new(), &config), &config)?;
    }
    input.warnings.iter().for_each(|warning| output::warn(warning));
    Ok(input)
}

/// Shows progress meanwhile, on a terminal.
pub fn working<T>(message: &'static str, work: impl FnOnce() -> T) -> T {
    let spinner = progress::spinner(message);
    let done = work();
    spinner.finish_and_clear();
    done
}
