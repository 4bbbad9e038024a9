//! The queue of commands. Each holds its grant until it is spent on a verification or an abort.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Symbol, after};

use crate::clock::Backoff;
use crate::ledger::{EmptyNode, Grant, Stage};
use crate::shell::Machine;

/// A survey reads every node, and a busy cluster changes all the time.
const SURVEY_PAUSE: Duration = Duration::from_millis(500);
const FENCE_TIMEOUT: Duration = Duration::from_secs(60);
/// A verdict is good for seconds only, so its reads must not queue behind the requests of thousands of commands.
const MOST_COMMANDS: usize = 100;
const MOST_VERIFICATIONS: usize = 10;
const AFTER_FAILURE: Backoff = Backoff::seconds(30, 600);

pub(super) enum Event {
    Surveyed(Vec<EmptyNode>),
    Granted(Vec<(Grant, EmptyNode)>),
    Verified(Symbol),
}

pub(super) enum Effect {
    Survey,
    /// For at most this many of them.
    Request(Vec<EmptyNode>, usize),
    Verify(Grant, EmptyNode),
    Abort(Grant, EmptyNode, &'static str),
}

struct Command {
    grant: Grant,
    target: EmptyNode,
    fence_deadline: Timestamp,
    /// Set once the taint is known to be stored.
    settled_at: Option<Timestamp>,
}

/// A node that is still here after a command for it has ended.
struct Setback {
    count: u32,
    retry_at: Timestamp,
    /// This moves when a pod comes or goes, which is how the cause is seen to have gone.
    removable_at: Timestamp,
}

pub(super) struct Disruption {
    settle: Duration,
    empty: BTreeMap<Symbol, EmptyNode>,
    commands: BTreeMap<Symbol, Command>,
    verifying: BTreeSet<Symbol>,
    setbacks: BTreeMap<Symbol, Setback>,
    /// Asked for since the last survey. Nothing that the answer depends on changes without another.
    asked: BTreeSet<Symbol>,
    requesting: bool,
    /// `None` while a survey is awaited.
    next_survey: Option<Timestamp>,
}

impl Disruption {
    pub fn new(settle: Duration) -> Self {
        Self {
            settle,
            empty: BTreeMap::new(),
            commands: BTreeMap::new(),
            verifying: BTreeSet::new(),
            setbacks: BTreeMap::new(),
            asked: BTreeSet::new(),
            requesting: false,
            next_survey: Some(Timestamp::MIN),
        }
    }

    fn set_back(&mut self, claim: &Symbol, now: Timestamp) {
        let Some(removable_at) = self.empty.get(claim).map(|empty| empty.removable_at) else { return };
        let earlier = self.setbacks.get(claim).map_or(0, |setback| setback.count);
        let retry_at = after(now, AFTER_FAILURE.wait(earlier));
        self.setbacks.insert(claim.clone(), Setback { count: earlier.saturating_add(1), retry_at, removable_at });
    }

    /// Moves a command on, and returns its next deadline if it is still open.
    fn advance(&mut self, mut command: Command, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        let claim = command.grant.claim().clone();
        let Some(empty) = self.empty.get(&claim).filter(|empty| empty.removable_at <= now) else {
            effects.push(Effect::Abort(command.grant, command.target, "it is in use, protected or leaving"));
            return None;
        };
        let fenced = matches!(&empty.stage, Stage::Fenced(id) if id == command.grant.command());
        command.settled_at = fenced.then(|| command.settled_at.unwrap_or(after(now, self.settle)));
        let deadline = command.settled_at.unwrap_or(command.fence_deadline);
        if now < deadline || (fenced && self.verifying.len() >= MOST_VERIFICATIONS) {
            self.commands.insert(claim, command);
            return (now < deadline).then_some(deadline);
        }
        if fenced {
            self.verifying.insert(claim);
            effects.push(Effect::Verify(command.grant, command.target));
        } else {
            self.set_back(&claim, now);
            effects.push(Effect::Abort(command.grant, command.target, "it could not be tainted"));
        }
        None
    }

    /// Asks for the nodes that are due, and returns when the next one will be.
    fn request(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        let room = MOST_COMMANDS.saturating_sub(self.commands.len() + self.verifying.len());
        if self.requesting || room == 0 {
            return None;
        }
        let idle = self.empty.iter().filter(|(claim, empty)| {
            empty.stage == Stage::Free
                && !self.asked.contains(*claim)
                && !self.commands.contains_key(*claim)
                && !self.verifying.contains(*claim)
        });
        let timed = idle.map(|(claim, empty)| {
            let retry_at = self.setbacks.get(claim).map_or(Timestamp::MIN, |setback| setback.retry_at);
            (empty.removable_at.max(retry_at), empty)
        });
        let (mut due, later): (Vec<_>, Vec<_>) = timed.partition(|(time, _)| *time <= now);
        if !due.is_empty() {
            // Under a tight budget, the largest nodes go first.
            due.sort_by_key(|(_, empty)| std::cmp::Reverse(empty.node.capacity.cpu));
            self.asked.extend(due.iter().map(|(_, empty)| empty.claim.meta.name.clone()));
            self.requesting = true;
            effects.push(Effect::Request(due.into_iter().map(|(_, empty)| empty.clone()).collect(), room));
        }
        later.into_iter().map(|(time, _)| time).min()
    }
}

impl Machine for Disruption {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Surveyed(nodes) => {
                self.empty = nodes.into_iter().map(|empty| (empty.claim.meta.name.clone(), empty)).collect();
                let unchanged = |claim: &Symbol, setback: &mut Setback| {
                    self.empty.get(claim).is_some_and(|empty| empty.removable_at == setback.removable_at)
                };
                self.setbacks.retain(unchanged);
                self.asked.clear();
                self.next_survey = Some(after(now, SURVEY_PAUSE));
            }
            Event::Granted(grants) => {
                self.requesting = false;
                for (grant, target) in grants {
                    let command =
                        Command { grant, target, fence_deadline: after(now, FENCE_TIMEOUT), settled_at: None };
                    self.commands.insert(command.grant.claim().clone(), command);
                }
            }
            // If the commit gets through, the node drops out of the survey and the setback goes with it.
            Event::Verified(claim) => {
                self.verifying.remove(&claim);
                self.set_back(&claim, now);
            }
        }
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        if self.next_survey.take_if(|time| *time <= now).is_some() {
            effects.push(Effect::Survey);
        }
        let commands = std::mem::take(&mut self.commands).into_values();
        let next_command = commands.filter_map(|command| self.advance(command, now, effects)).min();
        let next_request = self.request(now, effects);
        [self.next_survey, next_command, next_request].into_iter().flatten().min()
    }
}
