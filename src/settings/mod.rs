//! Settings. Each is a flag and an environment variable, and the flag wins.

mod controller;
mod feature_gates;
mod policies;
mod tuning;
mod values;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{Command, Parser};

pub use controller::{CloudChoice, Settings};
pub use policies::GivenPolicies;
use policies::Policies;
pub use tuning::Tuning;
pub use values::duration;

pub const SETTINGS_HEADING: &str = "Settings, to be given as the controller has them";

/// A setting that is accepted although Tenon does not do what it asks.
#[derive(Debug, PartialEq, Eq)]
pub struct Unused {
    setting: String,
    because: &'static str,
    /// Whoever set it is likely to rely on it.
    matters: bool,
}

impl Unused {
    fn harmless(setting: impl Into<String>, because: &'static str) -> Self {
        Self { setting: setting.into(), because, matters: false }
    }

    fn important(setting: impl Into<String>, because: &'static str) -> Self {
        Self { setting: setting.into(), because, matters: true }
    }

    pub fn log(&self) {
        let Self { setting, because, matters } = self;
        if *matters {
            tracing::warn!("{setting} has no effect: {because}");
        } else {
            tracing::info!("{setting} has no effect: {because}");
        }
    }
}

/// Reads the command line and the environment.
pub fn parse<P: Parser>() -> Result<P, clap::Error> {
    let mut command = with_variable_rules(P::command());
    let words = with_subject_first(&command, std::env::args_os().collect());
    let matches = command.try_get_matches_from_mut(words)?;
    let is_set = |(name, value): (OsString, OsString)| name.into_string().ok().filter(|_| !value.is_empty());
    tuning::refuse_unknown_actors(std::env::vars_os().filter_map(is_set))
        .map_err(|message| clap::Error::raw(ErrorKind::UnknownArgument, format!("{message}\n")))?;
    P::from_arg_matches(&matches)
}

/// clap neither joins nor compares the flags on the two sides of a subcommand: of `explain -f a nodes -f b` it would
/// drop the first file.
fn with_subject_first(command: &Command, mut words: Vec<OsString>) -> Vec<OsString> {
    let Some(verb) = words.get(1).and_then(|word| command.find_subcommand(word)) else { return words };
    // A flag's value may be spelt like a subject.
    let lacks_subject = |start: &[OsString]| {
        let kind = command.clone().try_get_matches_from(start).err().map(|error| error.kind());
        matches!(kind, Some(ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand))
    };
    let is_subject = |at: &usize| verb.find_subcommand(&words[*at]).is_some() && lacks_subject(&words[..*at]);
    if let Some(at) = (2..words.len()).find(is_subject) {
        words[2..=at].rotate_right(1);
    }
    words
}

/// An empty variable is unset, and a flag's value is named after its variable, so that an error shows both.
fn with_variable_rules(command: Command) -> Command {
    command.mut_subcommands(with_variable_rules).mut_args(|arg| {
        let Some(variable) = arg.get_env().map(OsString::from) else { return arg };
        let arg = arg.value_name(variable.to_string_lossy().into_owned()).hide_env(true);
        if std::env::var_os(variable).is_some_and(|value| value.is_empty()) { arg.env(None) } else { arg }
    })
}
