//! When to work on which host. Each has one step in flight at most, and none waits for another.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;
use tenon_planner::HostId;

use super::agenda::{Agenda, Progress, Step};
use crate::ledger::Case;
use crate::shell::Machine;

pub(super) struct Job {
    pub host: HostId,
    pub case: Case,
    pub step: Step,
    pub progress: Progress,
}

pub(super) enum Event {
    Changed(BTreeSet<HostId>),
    Looked(HostId, Option<Box<Case>>),
    Performed(Box<Job>, Outcome),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Done,
    /// It got further, so if it is due again that is no repeat.
    Advanced,
    /// Another write came first, which is no fault.
    Overtaken,
    Failed,
}

pub(super) enum Effect {
    AwaitChanges,
    Look(HostId),
    Perform(Box<Job>),
}

#[derive(Default)]
struct Task {
    busy: bool,
    changed_meanwhile: bool,
    wake: Option<Timestamp>,
    progress: Progress,
    /// Steps that have run and are still due: how often, and when each may run again. Counting successes too keeps a
    /// write that something else undoes from spinning.
    repeats: BTreeMap<&'static str, (u32, Timestamp)>,
}

pub(super) struct Lifecycle {
    settle: Duration,
    tasks: BTreeMap<HostId, Task>,
    timers: BTreeSet<(Timestamp, HostId)>,
    effects: Vec<Effect>,
}

impl Lifecycle {
    pub fn new(settle: Duration) -> Self {
        Self { settle, tasks: BTreeMap::new(), timers: BTreeSet::new(), effects: vec![Effect::AwaitChanges] }
    }

    fn look(&mut self, host: HostId) {
        let task = self.tasks.entry(host.clone()).or_default();
        task.changed_meanwhile = task.busy;
        if let Some(wake) = task.wake.take() {
            self.timers.remove(&(wake, host.clone()));
        }
        if !std::mem::replace(&mut task.busy, true) {
            self.effects.push(Effect::Look(host));
        }
    }

    fn decide(&mut self, host: HostId, case: Option<Case>, now: Timestamp) {
        let Some(mut task) = self.tasks.remove(&host) else { return };
        let look_again = task.changed_meanwhile;
        task.busy = false;
        if let Some(case) = case {
            let Agenda { steps, wake } = Agenda::new(&case, &mut task.progress, self.settle, now);
            task.repeats.retain(|name, _| steps.iter().any(|step| step.name == *name));
            let is_ready = |step: &Step| task.repeats.get(step.name).is_none_or(|(_, not_before)| *not_before <= now);
            if let Some(step) = steps.into_iter().find(is_ready) {
                task.busy = true;
                let progress = task.progress.clone();
                self.effects.push(Effect::Perform(Box::new(Job { host: host.clone(), case, step, progress })));
                self.tasks.insert(host, task);
                return;
            }
            task.wake = task.repeats.values().map(|(_, not_before)| *not_before).chain(wake).min();
            self.timers.extend(task.wake.map(|wake| (wake, host.clone())));
            self.tasks.insert(host.clone(), task);
        }
        if look_again {
            self.look(host);
        }
    }

    fn finish(&mut self, job: Job, outcome: Outcome, now: Timestamp) {
        let task = self.tasks.entry(job.host.clone()).or_default();
        let earlier =
            task.repeats.get(job.step.name).filter(|_| outcome != Outcome::Advanced).map_or(0, |(count, _)| *count);
        let wait = job.step.backoff(matches!(outcome, Outcome::Overtaken | Outcome::Failed)).wait(earlier);
        task.repeats.insert(job.step.name, (earlier.saturating_add(1), after(now, wait)));
        task.progress = job.progress;
        task.busy = false;
        self.look(job.host);
    }
}

impl Machine for Lifecycle {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Changed(hosts) => {
                hosts.into_iter().for_each(|host| self.look(host));
                self.effects.push(Effect::AwaitChanges);
            }
            Event::Looked(host, case) => self.decide(host, case.map(|case| *case), now),
            Event::Performed(job, outcome) => self.finish(*job, outcome, now),
        }
    }

    fn tells_of_failure(event: &Event) -> bool {
        matches!(event, Event::Performed(_, Outcome::Failed))
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        while let Some((_, host)) = self.timers.first().filter(|(wake, _)| *wake <= now) {
            self.look(host.clone());
        }
        effects.append(&mut self.effects);
        self.timers.first().map(|(wake, _)| *wake)
    }
}
