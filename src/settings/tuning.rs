use std::collections::BTreeMap;
use std::num::NonZeroU32;

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, Id};
use tenon_actors::{ActorName, Config};

use super::Policies;
use super::values::{self, Switch};

// The settings that the controller and the simulator share.
#[derive(Args, Clone, Debug)]
pub struct Tuning {
    #[command(flatten)]
    policies: Policies,
    /// Tell kube-scheduler which new node each pod is planned for, in the pod's status.nominatedNodeName
    #[arg(long, env = "TENON_SCHEDULER_HINTS", switch = true)]
    scheduler_hints: bool,
    #[command(flatten)]
    mailboxes: Mailboxes,
}

impl Tuning {
    pub fn ids() -> Vec<Id> {
        Self::augment_args(Command::new("tenon")).get_arguments().map(|arg| arg.get_id().clone()).collect()
    }

    pub fn apply(&self, config: &mut Config) {
        self.policies.apply(config);
        config.scheduler_hints = self.scheduler_hints;
        config.mailbox_capacities = self.mailboxes.capacities.clone();
    }
}

const VARIABLE_PREFIX: &str = "TENON_";
const VARIABLE_SUFFIX: &str = "_MAILBOX_CAPACITY";

fn actor_names() -> impl Iterator<Item = &'static str> {
    ActorName::ALL.into_iter().map(ActorName::as_str)
}

fn variable(actor: &str) -> String {
    format!("{VARIABLE_PREFIX}{}{VARIABLE_SUFFIX}", actor.to_uppercase())
}

fn flag(actor: &str) -> String {
    format!("{actor}-mailbox-capacity")
}

pub(super) fn refuse_unknown_actors(variables: impl Iterator<Item = String>) -> Result<(), String> {
    let sizes = variables.filter(|name| name.starts_with(VARIABLE_PREFIX) && name.ends_with(VARIABLE_SUFFIX));
    match sizes.filter(|name| actor_names().all(|actor| variable(actor) != *name)).min() {
        Some(name) => {
            let allowed = actor_names().map(variable).collect::<Vec<_>>().join(", ");
            Err(format!("{name} names no actor; use one of {allowed}"))
        }
        None => Ok(()),
    }
}

#[derive(Clone, Debug)]
struct Mailboxes {
    capacities: BTreeMap<ActorName, NonZeroU32>,
}

impl Args for Mailboxes {
    fn augment_args(command: Command) -> Command {
        let capacity =
            |actor| Arg::new(flag(actor)).long(flag(actor)).env(variable(actor)).value_parser(values::positive);
        let built = ActorName::ALL.map(|actor| {
            capacity(actor.as_str())
                .default_value(actor.default_mailbox_capacity().to_string())
                .help(format!("Messages that may wait for the {} actor", actor.as_str()))
        });
        command.args(built)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Mailboxes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let capacity = |actor| matches.get_one::<NonZeroU32>(&flag(actor)).copied();
        let capacities = ActorName::ALL.into_iter().filter_map(|actor| Some((actor, capacity(actor.as_str())?)));
        Ok(Self { capacities: capacities.collect() })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|mailboxes| *self = mailboxes)
    }
}
