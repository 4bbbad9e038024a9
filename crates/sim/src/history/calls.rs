//! Which of the controllers' calls go wrong.

use std::time::Duration;

use jiff::Timestamp;
use tenon_actors::ports::Kind;

use super::dice::Dice;
use crate::faults::{Call, Fault, Verb};

#[derive(Clone, Copy, Debug)]
pub(super) enum Service {
    ApiServer,
    /// Only the calls about this kind.
    Objects(Kind),
    Aws,
}

pub(super) struct Outage {
    pub service: Service,
    /// With `None`, each call meets a fault of its own.
    pub fault: Option<Fault>,
    pub until: Timestamp,
}

pub(super) struct Injected {
    pub at: Timestamp,
    pub call: String,
    pub fault: Fault,
}

pub(super) struct CallFaults {
    dice: Dice,
    /// In percent, of the calls that a race turns on. Others go wrong a quarter as often.
    rate: u64,
    pub outage: Option<Outage>,
    pub injected: Vec<Injected>,
}

impl CallFaults {
    pub fn new(mut dice: Dice) -> Self {
        Self { rate: dice.one_of([0, 4, 4, 12, 25]), dice, outage: None, injected: Vec::new() }
    }

    pub fn choose(&mut self, call: &Call<'_>, now: Timestamp) -> Option<Fault> {
        if call.kind == Some(Kind::EVENT) {
            return None;
        }
        let fault = match self.outage.as_ref().filter(|outage| now < outage.until && outage.service.takes(call)) {
            // The timeline has the outage, and needs no line for each call.
            Some(Outage { fault: Some(fault), .. }) => return Some(*fault),
            Some(_) => self.any_fault(call),
            None if self.dice.percent(if decides_a_race(call) { self.rate } else { self.rate / 4 }) => {
                self.any_fault(call)
            }
            None => return None,
        };
        let name = call.body["spec.nodeName"].as_str().unwrap_or(call.name);
        let verb = format!("{:?}", call.verb);
        let words = [verb.as_str(), call.kind.map_or("", |kind| kind.name), name];
        let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
        self.injected.push(Injected {
            at: now,
            call: format!("{} by replica {}", words.join(" "), call.replica.0),
            fault,
        });
        Some(fault)
    }

    fn any_fault(&mut self, call: &Call<'_>) -> Fault {
        let longest = self.dice.one_of([1, 4, 8, 30]);
        let wait = self.dice.seconds(0..=longest);
        if can_outlive_its_sender(call) && self.dice.percent(35) {
            return self.dice.one_of([Fault::Linger(wait), Fault::FailThenLand(wait)]);
        }
        self.dice.one_of([Fault::Fail, Fault::LoseReply, Fault::Throttle, Fault::Delay(wait), Fault::DelayReply(wait)])
    }
}

fn can_outlive_its_sender(call: &Call<'_>) -> bool {
    use Verb::*;
    matches!(call.verb, Create | Patch | PatchStatus | Delete | Evict | CreateFleet | TerminateInstance)
}

fn decides_a_race(call: &Call<'_>) -> bool {
    match call.verb {
        Verb::Create | Verb::Patch | Verb::Delete => call.kind != Some(Kind::LEASE),
        Verb::Evict | Verb::CreateFleet | Verb::TerminateInstance | Verb::DeleteMessage => true,
        _ => false,
    }
}

impl Service {
    fn takes(self, call: &Call<'_>) -> bool {
        match self {
            Self::ApiServer => call.kind.is_some(),
            Self::Objects(kind) => call.kind == Some(kind),
            Self::Aws => call.kind.is_none(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::ApiServer => "the API server",
            Self::Objects(kind) => kind.plural,
            Self::Aws => "AWS",
        }
    }
}

/// For the tally, and then for the timeline.
pub(super) fn describe(fault: Fault) -> (&'static str, String) {
    let late = |what, wait: Duration| format!("{what} {:.3} s late", wait.as_secs_f64());
    match fault {
        Fault::Fail | Fault::Deny => ("calls failed", "fails".into()),
        Fault::Throttle => ("calls throttled", "is throttled".into()),
        Fault::LoseReply => ("replies lost", "loses its reply".into()),
        Fault::Delay(wait) => ("calls delayed", late("arrives", wait)),
        Fault::Linger(wait) => ("calls delayed", late("arrives, even if its sender has gone,", wait)),
        Fault::FailThenLand(wait) => ("calls that seemed to fail", late("seems to fail, and lands", wait)),
        Fault::DelayReply(wait) => ("replies delayed", late("is answered", wait)),
    }
}
