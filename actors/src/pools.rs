//! Keeps each NodePool's status and hash annotations true.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_model::condition_types::{NODE_CLASS_READY, NODE_REGISTRATION_HEALTHY, READY, VALIDATION_SUCCEEDED};
use tenon_model::{Pool, Resources, Truth, after, keys};
use tracing::warn;

use crate::ActorName;
use crate::clock::Backoff;
use crate::ledger::PoolReport;
use crate::ports::{ClusterError, Kind, Part};
use crate::recorder::About;
use crate::services::Services;
use crate::shell::Machine;

/// A pool that is scaling changes many times a second, and its status need not.
const PAUSE: Duration = Duration::from_secs(1);
const RETRY: Backoff = Backoff::seconds(1, 60);

type Write = (Arc<Pool>, Part, Value);

enum Event {
    Reported(Vec<PoolReport>),
    Written { failed: Vec<Write> },
}

enum Effect {
    AwaitReports,
    Write(Vec<Write>),
}

#[derive(Default)]
struct Pools {
    /// `None` while reports are awaited.
    listen_at: Option<Timestamp>,
    due: Vec<Write>,
    write_at: Timestamp,
    writing: bool,
    failures: u32,
}

pub(crate) async fn run(services: &Services) {
    let perform = async |effect| {
        Some(match effect {
            Effect::AwaitReports => Event::Reported(services.ledger.changed_pool_reports().await),
            Effect::Write(writes) => {
                let failed = futures::future::join_all(writes.into_iter().map(|one| write(services, one))).await;
                Event::Written { failed: failed.into_iter().flatten().collect() }
            }
        })
    };
    services.actor(ActorName::Pools).run(Pools { listen_at: Some(Timestamp::MIN), ..Pools::default() }, perform).await;
}

/// Gives the write back if it is worth another try. After a conflict, a new report is on its way.
async fn write(services: &Services, (pool, part, patch): Write) -> Option<Write> {
    match services.patch(&*pool, part, patch.clone()).await {
        Ok(written) => {
            for condition in written.conditions.iter() {
                if pool.conditions.get(&condition.kind).is_some_and(|before| before.status != condition.status) {
                    services.recorder.transition(About::object(Kind::NODE_POOL, &pool.meta), condition);
                }
            }
            None
        }
        Err(ClusterError::Conflict | ClusterError::NotFound) => None,
        Err(error) => {
            warn!(pool = %pool.meta.name, %error, "cannot write a pool");
            Some((pool, part, patch))
        }
    }
}

impl Machine for Pools {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Reported(reports) => {
                self.due = reports.iter().filter_map(|report| next_write(report, now)).collect();
                self.listen_at = Some(after(now, PAUSE));
            }
            Event::Written { failed } if failed.is_empty() => (self.writing, self.failures) = (false, 0),
            Event::Written { failed } => {
                self.write_at = after(now, RETRY.wait(self.failures));
                (self.writing, self.failures) = (false, self.failures.saturating_add(1));
                if self.due.is_empty() {
                    self.due = failed;
                }
            }
        }
    }

    fn tells_of_failure(event: &Event) -> bool {
        matches!(event, Event::Written { failed } if !failed.is_empty())
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        if self.listen_at.take_if(|time| *time <= now).is_some() {
            effects.push(Effect::AwaitReports);
        }
        let mut write_at = (!self.writing && !self.due.is_empty()).then_some(self.write_at);
        if write_at.take_if(|time| *time <= now).is_some() {
            self.writing = true;
            effects.push(Effect::Write(std::mem::take(&mut self.due)));
        }
        self.listen_at.into_iter().chain(write_at).min()
    }
}

/// One at a time, since each is conditional. Its reply brings the next report. The hash goes first, so that a status
/// which is up to date vouches for it.
fn next_write(report: &PoolReport, now: Timestamp) -> Option<Write> {
    let pool = report.pool.clone();
    if report.is_restamped && pool.problem.is_none() && pool.hash() != pool.reported_hash {
        let patch = json!({ "metadata": { "annotations": pool.hash() } });
        return Some((pool, Part::Main, patch));
    }
    Some((pool, Part::Status, status(report, now)?))
}

/// Why the pool's class cannot be launched from.
fn class_problem(report: &PoolReport) -> Option<(&str, String)> {
    let name = format!("{} {}", report.pool.class.kind, report.pool.class.name);
    let Some((class, conditions)) = report.class.as_deref() else {
        return Some(("NodeClassNotFound", format!("there is no {name}")));
    };
    match conditions.get(READY).filter(|ready| ready.observed_generation == class.generation) {
        _ if class.is_deleting() => Some(("NodeClassTerminating", format!("the {name} is being deleted"))),
        Some(ready) if ready.status == Truth::True => None,
        Some(ready) if ready.status == Truth::False => Some((&ready.reason, format!("{name}: {}", ready.message))),
        _ => Some(("NodeClassReadinessUnknown", format!("the {name} is still being resolved"))),
    }
}

/// The patch for a status that is out of date.
fn status(report: &PoolReport, now: Timestamp) -> Option<Value> {
    let PoolReport { pool, class, in_use, .. } = report;
    let (mut conditions, generation) = (pool.conditions.clone(), pool.meta.generation);
    let invalid = pool.problem.clone().map(|problem| ("NodePoolValidationFailed", problem));
    for (kind, problem) in [(VALIDATION_SUCCEEDED, invalid), (NODE_CLASS_READY, class_problem(report))] {
        match problem {
            Some((reason, message)) => conditions.set(kind, Truth::False, reason, &message, generation, now),
            None => conditions.set_true(kind, generation, now),
        }
    }
    let (status, reason, message) = match &report.registration_health {
        Some(Ok(())) => (Truth::True, NODE_REGISTRATION_HEALTHY, ""),
        Some(Err((reason, message))) => (Truth::False, reason.as_str(), message.as_str()),
        None => {
            (Truth::Unknown, "AwaitingReconciliation", "no node has registered since the pool or its class changed")
        }
    };
    conditions.set(NODE_REGISTRATION_HEALTHY, status, reason, message, generation, now);
    conditions.summarize(&[VALIDATION_SUCCEEDED, NODE_CLASS_READY], generation, now);
    let class_generation = class.as_ref().map_or(0, |class| class.0.generation);
    if conditions == pool.conditions
        && *in_use == pool.reported_resources
        && class_generation == pool.reported_class_generation
    {
        return None;
    }
    let always = [keys::CPU, keys::MEMORY, keys::PODS, keys::EPHEMERAL_STORAGE, keys::NODES];
    let names = always.into_iter().chain(in_use.iter().chain(pool.reported_resources.iter()).map(|(name, _)| name));
    let resources: BTreeMap<_, _> =
        names.map(|name| (name, Resources::format_amount(name, in_use.get(name)))).collect();
    Some(json!({
        "status": {
            "conditions": conditions,
            "resources": resources,
            "nodes": in_use.get(keys::NODES),
            "nodeClassObservedGeneration": class_generation,
        },
    }))
}
