//! Evicting exactly the version of a pod that was judged: one that has been protected or replaced since is left alone.

use futures::StreamExt;
use jiff::Timestamp;
use tenon_model::{Node, Pod, keys};
use tenon_planner::PodRef;
use tracing::info;

use crate::command_record::CommandRecord;
use crate::guard::guard;
use crate::metrics::{karpenter, label, own, reason_label};
use crate::ports::{ClusterError, Kind, ObjectKey, Preconditions};
use crate::recorder::About;
use crate::services::Services;

const AT_ONCE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    Done,
    /// The pod has changed or gone, or there was no time left to ask.
    Skipped,
    /// By a PodDisruptionBudget or by admission.
    Refused,
    Unknown,
}

pub(crate) fn as_judged(pod: &Pod) -> (ObjectKey, Preconditions) {
    let key = ObjectKey::namespaced(Kind::POD, pod.needs.namespace.clone(), &*pod.name);
    (key, Preconditions { uid: pod.uid.clone(), version: guard("conditional-eviction").then_some(pod.version) })
}

/// One outcome for each pod. Nothing is sent after `deadline`.
pub(crate) async fn evict_all<'a>(
    services: &Services,
    nodes: &[&Node],
    pods: impl IntoIterator<Item = &'a Pod>,
    deadline: Timestamp,
) -> Vec<Eviction> {
    let evict_in_time = async |pod: &Pod| {
        let time_left = services.clock.until(deadline);
        match nodes.iter().find(|node| pod.node.as_ref() == Some(&node.meta.name)).filter(|_| !time_left.is_zero()) {
            Some(node) => {
                tokio::time::timeout(time_left, evict(services, node, pod)).await.unwrap_or(Eviction::Unknown)
            }
            None => Eviction::Skipped,
        }
    };
    futures::stream::iter(pods).map(evict_in_time).buffered(AT_ONCE).collect().await
}

fn meter(Services { metrics, .. }: &Services, node: &Node, answer: &Result<(), ClusterError>) {
    let (code, outcome) = match answer {
        Ok(()) => (200, "evicted"),
        Err(ClusterError::NotFound) => (404, "skipped"),
        Err(ClusterError::Conflict) => (409, "skipped"),
        Err(ClusterError::Refused { code, .. }) => (*code, "refused"),
        Err(ClusterError::Expired | ClusterError::Unavailable(_)) => (500, "failed"),
    };
    let reason = CommandRecord::of(node).map(|record| record.reason);
    metrics.of(&karpenter::EVICTION_REQUESTS, [&code.to_string()]).inc();
    metrics
        .of(&own::EVICTIONS, [label(&node.labels, keys::NODE_POOL), reason.map_or("forced", reason_label), outcome])
        .inc();
    if answer.is_ok() {
        let reason = reason.map_or("Forceful Termination".to_owned(), |reason| format!("{reason:?}"));
        metrics.of(&karpenter::PODS_DRAINED, [&reason]).inc();
    }
}

async fn evict(services: &Services, node: &Node, pod: &Pod) -> Eviction {
    let (key, judged) = as_judged(pod);
    let answer = services.cluster.evict(&key, &judged).await;
    meter(services, node, &answer);
    match answer {
        Ok(()) => {
            info!(pod = pod.path(), node = %node.meta.name, "evicted a pod");
            let message = format!("Evicted from {}, which is being removed", node.meta.name);
            services.recorder.normal(About::pod(&PodRef::from(pod)), "Evicted", message);
            Eviction::Done
        }
        Err(ClusterError::NotFound | ClusterError::Conflict) => Eviction::Skipped,
        Err(error) => {
            let message = format!("Cannot evict the pod {}: {error}", pod.path());
            services.recorder.warning(About::object(Kind::NODE, &node.meta), "FailedDraining", message);
            // The API server refuses a pod under two budgets with a 500.
            if matches!(error, ClusterError::Refused { .. })
                || error.to_string().contains("more than one PodDisruptionBudget")
            {
                Eviction::Refused
            } else {
                Eviction::Unknown
            }
        }
    }
}
