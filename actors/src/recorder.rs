//! Kubernetes events. They are advice to people, so they never delay a decision, and a flood is dropped.

use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use tenon_model::{Condition, Meta, Uid, after, whole_seconds};
use tenon_planner::PodRef;
use tokio::sync::mpsc;
use tracing::debug;

use crate::Clock;
use crate::ledger::Target;
use crate::metrics::{Metrics, own};
use crate::ports::{Cluster, Kind, ObjectKey};

const QUEUE: usize = 1000;
const LONGEST_MESSAGE: usize = 4096;
/// Events that have queued up are written together, which takes less CPU time than waking for each.
const MOST_AT_ONCE: usize = 8;
const PAUSE_PER_EVENT: Duration = Duration::from_millis(25);
const SWEEP_EVERY: Duration = Duration::from_secs(600);

/// The object that an event is about.
#[derive(Clone, Debug)]
pub(crate) struct About {
    key: ObjectKey,
    uid: Uid,
}

impl About {
    pub fn object(kind: Kind, meta: &Meta) -> Self {
        Self { key: ObjectKey::global(kind, meta.name.clone()), uid: meta.uid.clone() }
    }

    pub fn pod(pod: &PodRef) -> Self {
        Self { key: ObjectKey::namespaced(Kind::POD, pod.namespace.clone(), &*pod.name), uid: pod.uid.clone() }
    }
}

struct Notice {
    about: About,
    severity: &'static str,
    reason: String,
    message: String,
    at: Timestamp,
}

#[derive(Clone)]
pub(crate) struct Recorder {
    queue: mpsc::Sender<Notice>,
    muted_until: Arc<DashMap<(Uid, String, String), Timestamp>>,
    clock: Clock,
    metrics: Metrics,
}

pub(crate) struct EventWriter {
    queue: mpsc::Receiver<Notice>,
    recorder: Recorder,
}

impl Recorder {
    pub fn new(clock: Clock, metrics: Metrics) -> (Self, EventWriter) {
        let (sender, queue) = mpsc::channel(QUEUE);
        let recorder = Self { queue: sender, muted_until: Arc::default(), clock, metrics };
        (recorder.clone(), EventWriter { queue, recorder })
    }

    pub fn normal(&self, about: About, reason: &str, message: impl Into<String>) {
        self.publish(about, "Normal", reason, message.into());
    }

    pub fn warning(&self, about: About, reason: &str, message: impl Into<String>) {
        self.publish(about, "Warning", reason, message.into());
    }

    /// The condition has just come to its status.
    pub fn transition(&self, about: About, Condition { kind, status, reason, message, .. }: &Condition) {
        let detail = if message.is_empty() || message == reason.as_str() { reason.as_str() } else { message };
        let detail = if kind == detail { String::new() } else { format!(": {detail}") };
        self.normal(about, kind, format!("The condition {kind} is now {status:?}{detail}"));
    }

    /// On both the Node and its claim.
    pub fn normal_on_both(&self, Target { claim, node }: &Target, reason: &str, message: &str) {
        self.normal(About::object(Kind::NODE, &node.meta), reason, message);
        self.normal(About::object(Kind::NODE_CLAIM, &claim.meta), reason, message);
    }

    fn publish(&self, about: About, severity: &'static str, reason: &str, mut message: String) {
        message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
        // Thousands of pods must not crowd out the few events about nodes.
        let (share_of_queue, mute_seconds) = match reason {
            "Nominated" => (QUEUE / 50, 120),
            "FailedScheduling" => (QUEUE / 4, 300),
            "Unconsolidatable" => (QUEUE / 4, 900),
            "DoNotDisruptUntil" | "DoNotDisruptGracePeriodElapsed" | "InvalidDoNotDisruptAnnotation" => {
                (QUEUE / 10, 1800)
            }
            "ConsolidationCandidate" | "ConsolidationRejected" | "Finalized" => (QUEUE / 4, 120),
            "DisruptionBlocked" => (QUEUE / 2, 120),
            "NodeRepairBlocked" => (QUEUE, 900),
            _ => (QUEUE, 120),
        };
        let (now, repeat) = (self.clock.now(), (about.uid.clone(), reason.to_owned(), message.clone()));
        if self.muted_until.get(&repeat).is_some_and(|end| now < *end) {
            return;
        }
        let has_room = QUEUE - self.queue.capacity() < share_of_queue;
        if has_room
            && self.queue.try_send(Notice { about, severity, reason: reason.to_owned(), message, at: now }).is_ok()
        {
            self.muted_until.insert(repeat, after(now, Duration::from_secs(mute_seconds)));
        } else {
            self.metrics.of(&own::EVENTS_DROPPED, [reason]).inc();
        }
    }
}

impl EventWriter {
    pub async fn run(mut self, cluster: &dyn Cluster) {
        let clock = self.recorder.clock;
        let (mut next_sweep, mut notices) = (clock.now(), Vec::new());
        while self.queue.recv_many(&mut notices, MOST_AT_ONCE).await > 0 {
            let now = clock.now();
            if now >= next_sweep {
                self.recorder.muted_until.retain(|_, end| now < *end);
                next_sweep = after(now, SWEEP_EVERY);
            }
            let serials = notices.drain(..).zip(now.as_nanosecond()..);
            let written = join_all(serials.map(|(notice, serial)| write(cluster, notice, serial))).await;
            tokio::time::sleep(PAUSE_PER_EVENT * written.len() as u32).await;
        }
    }
}

async fn write(cluster: &dyn Cluster, notice: Notice, serial: i128) {
    let Notice { about: About { key, uid }, severity, reason, message, at } = notice;
    let namespace = key.namespace.clone().unwrap_or_else(|| "default".into());
    let (name, at) = (format!("{uid}.{serial:x}"), whole_seconds(at));
    let mut object =
        json!({ "apiVersion": key.kind.api_version(), "kind": key.kind.name, "name": key.name, "uid": uid });
    if let Some(namespace) = &key.namespace {
        object["namespace"] = json!(namespace);
    }
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": { "name": name, "namespace": namespace },
        "involvedObject": object,
        "type": severity,
        "reason": reason,
        "message": message,
        // Alerts and `kubectl` habits select on Karpenter's name.
        "source": { "component": "karpenter" },
        "reportingComponent": "karpenter",
        "firstTimestamp": at,
        "lastTimestamp": at,
        "count": 1,
    });
    if let Err(error) = cluster.create(&ObjectKey::namespaced(Kind::EVENT, namespace, name), &event).await {
        debug!(%error, reason, object = %key.name, "cannot record an event");
    }
}
