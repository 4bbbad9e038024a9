//! Starting and stopping pods, whose containers do nothing.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;
use tenon_actors::ports::{Json, Kind, ObjectKey, Part, Preconditions};
use tenon_model::{Symbol, Uid};
use tokio::time::sleep;

use super::client::persist;
use super::{Kubelets, Work};
use crate::sync::lock;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Step {
    Start,
    /// Within this many seconds. A shorter grace period overtakes a longer one.
    Stop(u64),
}

pub(super) struct PodWork {
    key: ObjectKey,
    uid: Uid,
    node: String,
    step: Step,
    takes: Duration,
}

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    namespace: Symbol,
    name: Symbol,
    uid: Uid,
    deletion_grace_period_seconds: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    node_name: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    phase: String,
}

impl Kubelets {
    pub(super) fn see_pod(&self, pod: &Json) {
        let Ok(Pod { metadata, spec: Spec { node_name: Some(node) }, status }) = serde_json::from_str(pod.get()) else {
            return;
        };
        let state = self.account.state();
        let Some(machines) = state.instances.all.get(node.as_str()).map(|instance| &instance.machines) else { return };
        let (step, takes) = match metadata.deletion_grace_period_seconds {
            None if status.phase == "Pending" => (Step::Start, machines.pod_start_time),
            Some(grace @ 1..) => (Step::Stop(grace), machines.pod_stop_time.min(Duration::from_secs(grace))),
            _ => return,
        };
        if lock(&self.underway).insert((metadata.uid.clone(), step)) {
            let key = ObjectKey::namespaced(Kind::POD, metadata.namespace, metadata.name);
            self.enqueue(Work::Pod(PodWork { key, uid: metadata.uid, node, step, takes }));
        }
    }

    pub(super) async fn take_step(&self, PodWork { key, uid, node, step, takes }: PodWork) {
        sleep(takes).await;
        // An error means that the pod has gone, or that its name has passed to another.
        let _ = match step {
            _ if !self.is_running(&node) => Ok(()),
            Step::Start => {
                let now = self.account.time.stamp();
                let conditions = ["PodScheduled", "Initialized", "ContainersReady", "Ready"]
                    .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": now}));
                let status = json!({"phase": "Running", "startTime": now, "conditions": conditions});
                self.write(&key, Part::Status, &json!({"metadata": {"uid": uid}, "status": status})).await
            }
            Step::Stop(_) => {
                let preconditions = Preconditions { uid: uid.clone(), version: None };
                persist(|| self.cluster.delete_pod(&key, &preconditions, 0)).await
            }
        };
        lock(&self.underway).remove(&(uid, step));
    }
}
