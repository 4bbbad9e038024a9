//! Judges a history by the raw objects and instances in it. It shares no code with the controller, and spells every
//! label and annotation itself.

mod budgets;
mod commands;
mod launches;
mod liveness;
mod past;
mod raw;
mod removals;
mod sight;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_model::{Symbol, Uid};

pub(crate) use self::liveness::loose_ends;
use self::past::Past;
use self::sight::Sight;
use crate::Simulation;
use crate::api_server::{Change, Object};
use crate::cloud::Instance;
use crate::journal::{Fact, Journal, Moment, Request};
use crate::json::text;
use crate::simulation::START;

/// How long a status check must have failed before the instance is given up.
const IMPAIRED_FOR: Duration = Duration::from_secs(120);
/// Objects record whole seconds.
const ROUNDING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Rule {
    ProtectedPodLost,
    PodKilledUndrained,
    VolumeStillAttached,
    EvictionOutsideDrain,
    EvictionBehindLoadBalancer,
    DeletionWithoutCause,
    CommittedUndrained,
    ProtectionIgnored,
    PauseIgnored,
    ReplacementUnfit,
    BudgetExceeded,
    LimitExceeded,
    SecondInstance,
    UnrecordedLaunch,
    PodNotRunning,
    StrayMark,
    Leak,
    NodeOverstays,
    QueueNotEmpty,
    EndlessChurn,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Since the simulation began.
    pub at: Duration,
    pub rule: Rule,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:9.3} {:?}: {}", self.at.as_secs_f64(), self.rule, self.detail)
    }
}

/// How often each thing worth exercising has happened.
pub type Tally = BTreeMap<String, u64>;

/// What one fact comes to.
#[derive(Default)]
struct Findings {
    broken: Vec<(Rule, String)>,
    counted: Vec<String>,
}

impl Findings {
    fn broke(&mut self, rule: Rule, detail: String) {
        self.broken.push((rule, detail));
    }

    fn count(&mut self, what: impl Into<String>) {
        self.counted.push(what.into());
    }
}

struct Machine {
    instance: Instance,
    /// The claim that recorded its client token.
    claim: Option<ObjectKey>,
    /// EC2 has said that it will take the instance.
    warned: bool,
    impaired_since: Option<Timestamp>,
}

impl Machine {
    /// Whether a status check has failed for long enough, give or take the rounding of its time.
    fn is_broken(&self, now: Moment) -> bool {
        self.impaired_since.is_some_and(|since| raw::plus(since, IMPAIRED_FOR) <= raw::plus(now.at, ROUNDING))
    }

    fn is_given_up(&self, now: Moment) -> bool {
        self.warned || self.is_broken(now)
    }
}

/// Each check runs before its fact is taken in, so the present that it sees is the moment just before.
#[derive(Default)]
pub(crate) struct Observer {
    past: Past,
    sight: Sight,
    /// By the name of their Node.
    machines: BTreeMap<Symbol, Machine>,
    /// By client token.
    tokens: BTreeMap<String, ObjectKey>,
    orders: BTreeMap<ObjectKey, launches::Order>,
    /// By command id.
    drains: BTreeMap<String, commands::Drain>,
    /// By command id: the pods that it may have been planned for.
    planned: BTreeMap<String, Vec<Arc<Object>>>,
    evicted: BTreeSet<Uid>,
    pub violations: Vec<Violation>,
    pub tally: Tally,
}

impl Observer {
    /// Judges all that has happened since the simulation began to keep a journal.
    pub fn of(sim: &Simulation) -> Self {
        let mut observer = Self::default();
        for (moment, fact) in sim.faults.journal(Journal::take).unwrap_or_default() {
            observer.see(moment, fact);
        }
        observer
    }

    fn see(&mut self, now: Moment, fact: Fact) {
        let mut findings = Findings::default();
        match fact {
            Fact::Started(replica) => self.sight.start(replica, now),
            Fact::Read { request, served } => self.sight.read(request, served, now),
            Fact::Told { replica, kind, version } => self.sight.tell(replica, kind, version, now),
            Fact::Warned(node) => self.machines.get_mut(&node).into_iter().for_each(|machine| machine.warned = true),
            Fact::Impaired(node) => {
                if let Some(machine) = self.machines.get_mut(&node) {
                    machine.impaired_since.get_or_insert(now.at);
                }
            }
            Fact::Mended(node) => {
                if let Some(machine) = self.machines.get_mut(&node).filter(|machine| !machine.is_broken(now)) {
                    machine.impaired_since = None;
                }
            }
            Fact::DoubtfulEviction(request) => self.note_doubtful_eviction(&request),
            Fact::Wrote(change, cause) => {
                if let Some(request) = cause {
                    self.judge_write(&change, &request, now, &mut findings);
                }
                self.take_in(&change, now);
            }
            Fact::Instance(instance, cause) => self.see_instance(*instance, cause, now, &mut findings),
        }
        let (broken, at) = (findings.broken.into_iter(), now.at.duration_since(START).unsigned_abs());
        self.violations.extend(broken.map(|(rule, detail)| Violation { at, rule, detail }));
        for what in findings.counted {
            *self.tally.entry(what).or_default() += 1;
        }
    }

    fn judge_write(&mut self, change: &Change, request: &Request, now: Moment, findings: &mut Findings) {
        let (key, new) = (&change.object.key, &change.object.value);
        let deletes = change.object.is_deleting() && change.before.as_ref().is_some_and(|old| !old.is_deleting());
        match (key.kind, &change.before) {
            (Kind::POD, Some(pod)) if deletes => self.judge_pod_removal(pod, request, now, findings),
            (Kind::NODE | Kind::NODE_CLAIM, _) if deletes => self.judge_deletion(key, request, now, findings),
            (Kind::NODE, Some(_)) => self.judge_command(key, new, request, now, findings),
            (Kind::NODE_CLAIM, None) => self.note_order(key, request, now),
            (Kind::LEASE, Some(old)) if old.value["spec"]["acquireTime"] != new["spec"]["acquireTime"] => {
                findings.count("new terms of a leader");
            }
            _ => {}
        }
    }

    fn take_in(&mut self, change: &Change, now: Moment) {
        let object = &change.object;
        if let Some(token) = raw::launch_record(&object.value).as_ref().map(|record| text(&record["token"])) {
            self.tokens.insert(token.to_owned(), object.key.clone());
        }
        self.sight.write(object.key.kind, object.version, now);
        self.past.push(change, now);
    }

    fn see_instance(&mut self, instance: Instance, cause: Option<Request>, now: Moment, findings: &mut Findings) {
        let name = instance.node_name.clone();
        if instance.is_alive() {
            let claim = self.tokens.get(&instance.client_token).cloned();
            self.machines.insert(name.clone(), Machine { instance, claim, warned: false, impaired_since: None });
            if cause.is_some() {
                self.judge_launch(&name, now, findings);
            }
            return;
        }
        if let Some(request) = cause {
            self.judge_termination(&name, &request, now, findings);
        }
        if let Some(machine) = self.machines.get_mut(&name) {
            machine.instance = instance;
        }
    }

    fn claim_of(&self, node: &str) -> Option<&ObjectKey> {
        self.machines.get(node)?.claim.as_ref()
    }

    fn machine_of(&self, claim: &ObjectKey) -> Option<&Machine> {
        self.machines.values().find(|machine| machine.claim.as_ref() == Some(claim))
    }

    /// Whether the Node or its claim is being deleted, which nothing can undo.
    fn is_doomed(&self, node: &str) -> bool {
        raw::is_deleting(self.past.now(&raw::node_key(node)))
            || self.claim_of(node).is_some_and(|claim| raw::is_going(self.past.now(claim)))
    }
}
