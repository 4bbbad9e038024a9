//! What happened, in the words of someone watching the cluster and the account.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tenon_actors::ports::Kind;
use tenon_model::{after, keys};

use crate::api_server::Change;
use crate::cloud::Instance;
use crate::json::{condition, controller, is_true, items, text};
use crate::kinds::NODE_CLASS;

/// Pods of one workload that do the same within this time share an entry.
const TOGETHER: Duration = Duration::from_secs(5);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Since the simulation began.
    pub at: Duration,
    /// Such as `NodeClaim default-x7k2p` or `Deployment shop/web`.
    pub subject: String,
    what: String,
    pods: usize,
}

impl Entry {
    pub fn message(&self) -> String {
        match self.pods {
            0 => self.what.clone(),
            1 => format!("1 pod {}", self.what),
            pods => format!("{pods} pods {}", self.what),
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:9.3} {}: {}", self.at.as_secs_f64(), self.subject, self.message())
    }
}

/// `Deployment shop/web` for its pods, and `Pod shop/web` for a pod that nothing controls.
pub fn workload_of(pod: &Value) -> String {
    let (metadata, owner) = (&pod["metadata"], controller(pod));
    let (namespace, name) = (text(&metadata["namespace"]), text(&owner["name"]));
    let hash = metadata["labels"]["pod-template-hash"].as_str();
    match (owner["kind"].as_str(), hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'))) {
        (Some(_), Some(deployment)) => format!("Deployment {namespace}/{deployment}"),
        (Some(kind), None) => format!("{kind} {namespace}/{name}"),
        (None, _) => format!("Pod {namespace}/{}", text(&metadata["name"])),
    }
}

pub(crate) struct Timeline {
    start: Timestamp,
    pub entries: Vec<Entry>,
    /// The time and index of the latest entry about pods, by its subject and what they did.
    open: BTreeMap<(String, &'static str), (Timestamp, usize)>,
    /// When anything but a Lease or an Event last changed.
    pub last_activity: Timestamp,
}

impl Timeline {
    pub fn new(start: Timestamp) -> Self {
        Self { start, entries: Vec::new(), open: BTreeMap::new(), last_activity: start }
    }

    pub fn entry(&self, at: Timestamp, subject: String, what: String, pods: usize) -> Entry {
        Entry { at: at.duration_since(self.start).unsigned_abs(), subject, what, pods }
    }

    fn push(&mut self, at: Timestamp, subject: String, what: String, pods: usize) {
        self.entries.push(self.entry(at, subject, what, pods));
    }

    pub fn see_instance(&mut self, instance: &Instance) {
        let Instance { id, instance_type, zone, capacity_type, launched_at, stopped_at, .. } = instance;
        let what = match stopped_at {
            None => format!("launched: {instance_type}, {}, {zone}, {}", capacity_type.as_str(), instance.price()),
            Some(_) => "terminating".to_owned(),
        };
        self.last_activity = stopped_at.unwrap_or(*launched_at);
        self.push(self.last_activity, format!("Instance {id}"), what, 0);
    }

    pub fn see_change(&mut self, change: &Change) {
        let (key, new) = (&change.object.key, &change.object.value);
        let old = change.before.as_ref().map_or(&Value::Null, |before| &before.value);
        let news = match key.kind {
            Kind::LEASE => return,
            Kind::EVENT => return self.see_event(change.at, new),
            Kind::POD => {
                self.see_pod(change, old, new);
                None
            }
            Kind::NODE | Kind::NODE_CLAIM | Kind::NODE_POOL | NODE_CLASS if change.removed => Some("removed".into()),
            Kind::NODE => node_news(old, new),
            Kind::NODE_CLAIM => claim_news(old, new),
            Kind::NODE_POOL | NODE_CLASS => readiness_news(old, new),
            _ => None,
        };
        self.last_activity = change.at;
        if let Some(what) = news {
            self.push(change.at, format!("{} {}", key.kind.name, key.name), what, 0);
        }
    }

    /// Warnings about pods are left out, as there may be thousands.
    fn see_event(&mut self, at: Timestamp, event: &Value) {
        let about = &event["involvedObject"];
        if event["type"] == "Warning" && about["kind"] != "Pod" {
            let subject = format!("{} {}", text(&about["kind"]), text(&about["name"]));
            self.push(at, subject, format!("{}: {}", text(&event["reason"]), text(&event["message"])), 0);
        }
    }

    fn see_pod(&mut self, change: &Change, old: &Value, new: &Value) {
        let state = |pod: &Value| match text(&pod["status"]["phase"]) {
            _ if !pod["metadata"]["deletionTimestamp"].is_null() => "deleted",
            "Running" => "running",
            _ if condition(pod, "PodScheduled")["reason"] == "Unschedulable" => "unschedulable",
            _ => "",
        };
        let what = state(new);
        if what.is_empty() || what == state(old) {
            return;
        }
        let key = (workload_of(new), what);
        let recent = self.open.get(&key).filter(|(at, _)| change.at <= after(*at, TOGETHER));
        match recent.and_then(|(_, index)| self.entries.get_mut(*index)) {
            Some(entry) => entry.pods += 1,
            None => {
                self.open.insert(key.clone(), (change.at, self.entries.len()));
                self.push(change.at, key.0, what.to_owned(), 1);
            }
        }
    }
}

fn node_news(old: &Value, new: &Value) -> Option<String> {
    let is_fenced = |node: &Value| items(&node["spec"]["taints"]).iter().any(|t| t["key"] == keys::DISRUPTED_TAINT);
    match (is_fenced(old), is_fenced(new)) {
        _ if old.is_null() => Some(format!("joined from {}", text(&new["spec"]["providerID"]).rsplit('/').next()?)),
        (false, true) => Some(format!("tainted for removal{}", purpose(&command(new)))),
        (true, false) => Some("no longer tainted for removal".into()),
        _ => {
            let (was, is) = (command(old), command(new));
            is["phase"].as_str().filter(|phase| was["phase"] != *phase).map(str::to_owned)
        }
    }
}

fn command(node: &Value) -> Value {
    text(&node["metadata"]["annotations"][keys::COMMAND_RECORD]).parse().unwrap_or_default()
}

fn purpose(command: &Value) -> String {
    let replacements: Vec<_> = items(&command["replacements"]).iter().map(text).collect();
    match command["reason"].as_str() {
        None => String::new(),
        Some(reason) if replacements.is_empty() => format!(": {reason}"),
        Some(reason) => format!(": {reason}, to be replaced by {}", replacements.join(", ")),
    }
}

fn claim_news(old: &Value, new: &Value) -> Option<String> {
    let is_deleting = |claim: &Value| !claim["metadata"]["deletionTimestamp"].is_null();
    if old.is_null() {
        let requests = &new["spec"]["resources"]["requests"];
        let amounts =
            [keys::CPU, keys::MEMORY, keys::PODS].map(|name| Some(format!("{name}={}", requests[name].as_str()?)));
        Some(format!("created for {}", amounts.into_iter().flatten().collect::<Vec<_>>().join(", ")))
    } else if is_deleting(new) {
        (!is_deleting(old)).then(|| "deleting".into())
    } else {
        (is_true(new, "Initialized") && !is_true(old, "Initialized"))
            .then(|| format!("initialized as {}", text(&new["status"]["nodeName"])))
    }
}

fn readiness_news(old: &Value, new: &Value) -> Option<String> {
    let (before, now) = (condition(old, "Ready"), condition(new, "Ready"));
    match text(&now["status"]) {
        _ if before["status"] == now["status"] => None,
        "True" => Some("Ready".into()),
        "False" => Some(format!("not Ready: {}", text(&now["message"]))),
        _ => None,
    }
}
