use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{anyhow, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use tenon_actors::Config;
use tenon_model::{LateItems, Patterns};

use super::Unused;
use super::feature_gates::FeatureGates;
use super::values::{self, Switch};

// The settings that shape a plan. Every command that plans takes them, so that it plans as the controller would.
#[derive(Args, Clone, Debug)]
pub struct Policies {
    /// Comma-separated Name=bool pairs; a gate that is left out keeps its default
    #[arg(long, env, default_value = FeatureGates::defaults())]
    feature_gates: FeatureGates,
    /// Whether plans follow pods' preferred affinities and ScheduleAnyway spreads
    #[arg(long, env, default_value = "Respect", value_parser = ["Respect", "Ignore"])]
    preference_policy: String,
    /// Whether a pool whose minValues cannot be met launches nothing, or the most varied choice that it has
    #[arg(long, env, default_value = "Strict", value_parser = ["Strict", "BestEffort"])]
    min_values_policy: String,
    /// Must be true: pods with resource claims get no node
    #[arg(long, env, fixed_switch(true, "DRA simulation"))]
    ignore_dra_requests: bool,
    /// The fraction of an instance's memory that its kernel and hypervisor keep
    #[arg(long, env, default_value = "0.075", value_parser = values::fraction, allow_negative_numbers = true)]
    vm_memory_overhead_percent: f64,
    /// Network interfaces of each node that hold no pods
    #[arg(long, env, default_value = "0", value_parser = values::count, allow_negative_numbers = true)]
    reserved_enis: u32,
    /// Comma-separated globs of resources, and of label keys, that nodes gain after they boot
    #[arg(long, env)]
    ignored_resource_requests: Option<Patterns>,
    /// Comma-separated globs of label keys that nodes gain after they boot
    #[arg(long, env)]
    ignored_node_selector_requirements: Option<Patterns>,
    /// How long after it registers a node may still gain an ignored resource or label
    #[arg(long, env = "TENON_LATE_ITEM_TIMEOUT", default_value = "5m", value_parser = values::duration)]
    late_item_timeout: Duration,
    /// The wait from tainting a node to the check that decides its removal
    #[arg(long, env = "TENON_SETTLE_TIME", default_value = "5s", value_parser = values::duration)]
    settle_time: Duration,
}

impl Policies {
    /// Call it once there is a log: it warns of gates that do not exist.
    pub fn apply(&self, config: &mut Config) {
        for name in &self.feature_gates.unknown {
            Unused::important(format!("FEATURE_GATES {name}"), "there is no such gate").log();
        }
        config.gates = self.feature_gates.gates;
        config.ignores_preferences = self.preference_policy == "Ignore";
        config.relaxes_min_values = self.min_values_policy == "BestEffort";
        config.vm_memory_overhead = self.vm_memory_overhead_percent;
        config.reserved_enis = self.reserved_enis;
        config.late_items = LateItems {
            resources: self.ignored_resource_requests.clone().unwrap_or_default(),
            labels: self.ignored_node_selector_requirements.clone().unwrap_or_default(),
        };
        config.late_item_timeout = self.late_item_timeout;
        config.settle = self.settle_time;
    }
}

/// The [`Policies`] that a flag or a variable gives, as written and by the names of their flags. A snapshot stores them.
#[derive(Clone, Debug)]
pub struct GivenPolicies(pub BTreeMap<String, String>);

fn bare_command() -> Command {
    Policies::augment_args(Command::new("tenon")).no_binary_name(true).mut_args(|arg| arg.env(None))
}

impl GivenPolicies {
    /// With a snapshot's in the place of those that are not given.
    pub fn over(&self, recorded: &BTreeMap<String, String>) -> Self {
        Self(recorded.clone().into_iter().chain(self.0.clone()).collect())
    }

    pub fn flags(&self) -> impl Iterator<Item = String> {
        self.0.iter().map(|(name, value)| format!("--{name}={value}"))
    }

    /// Only a snapshot's can fail, as the others have been read once.
    pub fn read(&self) -> anyhow::Result<Policies> {
        let command = bare_command();
        for name in self.0.keys() {
            let is_known = command.get_arguments().any(|arg| arg.get_long() == Some(name.as_str()));
            ensure!(is_known, "the snapshot has the setting --{name}, which this release lacks");
        }
        let read = command.try_get_matches_from(self.flags()).and_then(|it| Policies::from_arg_matches(&it));
        read.map_err(|error| {
            let cause = error.to_string();
            anyhow!(
                "in the snapshot's settings: {}",
                cause.lines().next().unwrap_or_default().trim_start_matches("error: ")
            )
        })
    }
}

impl Args for GivenPolicies {
    fn augment_args(command: Command) -> Command {
        Policies::augment_args(command)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Policies::augment_args_for_update(command)
    }
}

impl FromArgMatches for GivenPolicies {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |arg: &Arg| {
            let id = arg.get_id().as_str();
            matches.value_source(id).filter(|source| *source != ValueSource::DefaultValue)?;
            Some((arg.get_long()?.to_owned(), matches.get_raw(id)?.next()?.to_string_lossy().into_owned()))
        };
        Ok(Self(bare_command().get_arguments().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}
