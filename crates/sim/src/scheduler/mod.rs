//! kube-scheduler's required rules and its least-allocated score. It shares no code with the planner that it tests.

mod hosts;
mod storage;
mod topology;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_actors::ports::{ClusterError, Kind, Part};
use tenon_api::builtin;
use tenon_model::{Labels, Owner, Pod, Requirements, Symbol, Uid, after};

use self::hosts::Hosts;
use self::storage::Storage;
use crate::api_server::{ApiServer, Change, Object};
use crate::json::{is_finished, items};
use crate::sync::lock;

/// From choosing a node until the pod's new volumes exist, and it is bound whatever has become of the node.
const PROVISIONING_TIME: Duration = Duration::from_secs(3);

/// A binding that lands some time after its node was chosen, whatever taints the node has by then.
#[derive(Clone, Copy, Debug)]
pub struct LateBinding {
    pub delay: Duration,
    /// The pod's `nominatedNodeName` names the node meanwhile.
    pub announced: bool,
}

type ChooseDelay = Box<dyn FnMut(&Object) -> Option<LateBinding> + Send>;
pub(crate) type BindingDelays = Arc<Mutex<Option<ChooseDelay>>>;

/// Whether labels meet one of the terms, if there are any.
pub(crate) fn meets(terms: &[Requirements], labels: &Labels) -> bool {
    terms.is_empty() || terms.iter().any(|term| term.matches(labels))
}

/// The node that a pod's affinity names, as that of a daemon pod does.
pub(crate) fn pinned_node(pod: &Value) -> Option<&str> {
    let required = &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let field = &required["nodeSelectorTerms"][0]["matchFields"][0];
    field["values"][0].as_str().filter(|_| field["operator"] == "In")
}

/// Daemon pods, which would preempt; then by priority; then oldest first.
type Rank = (Reverse<bool>, Reverse<i64>, Uid);

struct Waiting {
    pod: Pod,
    object: Arc<Object>,
    pinned: Option<Symbol>,
    /// The highest there is for a daemon pod.
    priority: i64,
}

struct Binding {
    due: Timestamp,
    waiting: Waiting,
    node: Symbol,
    storage: Storage,
    announced: bool,
}

pub(crate) struct Scheduler {
    api: ApiServer,
    delays: BindingDelays,
    hosts: Hosts,
    queue: BTreeMap<Rank, Waiting>,
    bindings: VecDeque<Binding>,
    /// Something has changed since the queue was last tried.
    stale: bool,
}

fn rank(object: &Object, is_daemon: bool) -> Rank {
    (Reverse(is_daemon), Reverse(object.value["spec"]["priority"].as_i64().unwrap_or_default()), object.uid.clone())
}

fn matters(before: &Object, now: &Object) -> bool {
    let (old, new) = (&before.value, &now.value);
    before.is_deleting() != now.is_deleting()
        || is_finished(old) != is_finished(new)
        || old["status"]["nominatedNodeName"] != new["status"]["nominatedNodeName"]
        || old["metadata"]["labels"] != new["metadata"]["labels"]
        || old["spec"] != new["spec"]
}

impl Scheduler {
    pub fn new(api: ApiServer, delays: BindingDelays) -> Self {
        Self { api, delays, hosts: Hosts::default(), queue: BTreeMap::new(), bindings: VecDeque::new(), stale: false }
    }

    pub fn deadline(&self) -> Option<Timestamp> {
        if self.stale { Some(Timestamp::MIN) } else { self.bindings.front().map(|binding| binding.due) }
    }

    pub fn see(&mut self, Change { before, object, removed, .. }: &Change) {
        let name = &object.key.name;
        match object.key.kind {
            Kind::POD if *removed || before.as_ref().is_none_or(|before| matters(before, object)) => {
                self.see_pod(object, *removed);
            }
            Kind::NODE => self.hosts.set_node(name, builtin::node(object.json()).ok().filter(|_| !removed)),
            Kind::NAMESPACE => {
                self.hosts
                    .namespaces
                    .insert(name.clone(), builtin::namespace(object.json()).unwrap_or_default().labels);
            }
            Kind::VOLUME | Kind::VOLUME_CLAIM | Kind::STORAGE_CLASS | Kind::VOLUME_ATTACHMENT | Kind::CSI_NODE => {}
            _ => return,
        }
        self.stale = true;
    }

    fn see_pod(&mut self, object: &Arc<Object>, removed: bool) {
        for is_daemon in [false, true] {
            self.queue.remove(&rank(object, is_daemon));
        }
        self.hosts.unseat(&object.uid);
        if removed || is_finished(&object.value) {
            return;
        }
        let Ok(pod) = builtin::pod(object.json()) else { return };
        let chosen = self.bindings.iter().find(|binding| binding.waiting.pod.uid == pod.uid);
        match pod.node.clone().or(chosen.map(|binding| binding.node.clone())) {
            Some(node) => self.hosts.seat(&pod, node),
            None if object.is_deleting() || !items(&object.value["spec"]["schedulingGates"]).is_empty() => {}
            None => {
                let rank @ (Reverse(is_daemon), Reverse(priority), _) =
                    rank(object, matches!(pod.owner, Owner::DaemonSet(_)));
                let priority = if is_daemon { i64::MAX } else { priority };
                let pinned = pinned_node(&object.value).map(Symbol::from);
                self.hosts.nominate(&pod, priority);
                self.queue.insert(rank, Waiting { pod, object: object.clone(), pinned, priority });
            }
        }
    }

    /// It must have seen every change so far.
    pub fn run(&mut self) {
        let now = self.api.time.now();
        if std::mem::take(&mut self.stale) {
            self.try_queue(now);
        }
        while let Some(binding) = self.bindings.pop_front_if(|binding| binding.due <= now) {
            self.bind(binding);
        }
    }

    fn try_queue(&mut self, now: Timestamp) {
        // Where one pod has found no node, its replicas need not look.
        let mut hopeless = HashSet::new();
        for (rank, mut waiting) in std::mem::take(&mut self.queue) {
            let pod = &waiting.pod;
            let class = (pod.needs.clone(), pod.labels.clone(), pod.volume_claims.clone(), waiting.pinned.clone());
            let choice = Storage::of(&self.api, &waiting.object.key, pod).and_then(|storage| {
                let choose = |only| self.hosts.choose(pod, waiting.priority, only, &storage);
                let nominated = pod.heading_to.as_ref().filter(|_| waiting.pinned.is_none());
                let node = nominated
                    .and_then(|node| choose(Some(node)))
                    .or_else(|| if hopeless.contains(&class) { None } else { choose(waiting.pinned.as_ref()) });
                node.map(|node| (node, storage)).ok_or_else(|| "no node fits the pod".to_owned())
            });
            match choice {
                Ok((node, storage)) => self.assume(waiting, node, storage, now),
                Err(cause) => {
                    hopeless.insert(class);
                    if self.loses_hint(&waiting.pod) {
                        self.announce(&waiting.object, None);
                    }
                    if !std::mem::replace(&mut waiting.pod.unschedulable, true) {
                        self.mark_unschedulable(&waiting.object, &cause);
                    }
                    self.queue.insert(rank, waiting);
                }
            }
        }
    }

    /// kube-scheduler clears the field at every failed attempt, but makes far fewer. It surely makes one when the node
    /// opens. Any other nomination stays, and stands for a preemption.
    fn loses_hint(&self, pod: &Pod) -> bool {
        let node = pod.heading_to.as_ref().filter(|_| pod.is_hinted).and_then(|name| self.hosts.node(name));
        node.is_some_and(|node| pod.needs.repelled_by(&node.taints).is_none())
    }

    fn mark_unschedulable(&self, pod: &Object, cause: &str) {
        let condition = json!({
            "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": cause,
            "lastTransitionTime": self.api.time.stamp(),
        });
        // The pod exists, since every change has been seen.
        let _ = self.api.patch(&pod.key, Part::Status, &json!({"status": {"conditions": [condition]}}));
    }

    fn assume(&mut self, waiting: Waiting, node: Symbol, storage: Storage, now: Timestamp) {
        self.hosts.seat(&waiting.pod, node.clone());
        let late = lock(&self.delays).as_mut().and_then(|choose| choose(&waiting.object));
        let provisioning = if storage.is_ready() { Duration::ZERO } else { PROVISIONING_TIME };
        let due = after(now, late.map_or(provisioning, |late| late.delay.max(provisioning)));
        let announced = late.is_some_and(|late| late.announced);
        storage.select_node(&self.api, &node);
        if announced {
            self.announce(&waiting.object, Some(&node));
        }
        let binding = Binding { due, waiting, node, storage, announced };
        if due == now {
            self.bind(binding);
        } else {
            self.bindings.insert(self.bindings.partition_point(|other| other.due <= due), binding);
        }
    }

    fn announce(&self, pod: &Object, node: Option<&Symbol>) {
        // The pod was seen a moment ago, and nothing else has run since.
        let _ = self.api.patch(&pod.key, Part::Status, &json!({"status": {"nominatedNodeName": node}}));
    }

    fn bind(&mut self, Binding { waiting, node, storage, announced, .. }: Binding) {
        let Some(current) = self.api.get(&waiting.object.key).filter(|pod| pod.uid == waiting.pod.uid) else {
            return storage.provision(&self.api, None);
        };
        let zone = self.hosts.zone_of(&node);
        storage.provision(&self.api, zone.as_deref());
        let exists = self.hosts.node(&node).ok_or(ClusterError::NotFound);
        if exists.and_then(|_| self.api.bind(&current.key, &node)).is_err() {
            if announced {
                self.announce(&current, None);
            }
            self.see_pod(&current, false);
            self.stale = true;
        }
    }
}
