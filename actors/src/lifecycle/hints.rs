//! Telling kube-scheduler the plan, in pods' `status.nominatedNodeName`. A write that fails loses only its hint.

use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use serde_json::json;
use tenon_model::{Pod, Symbol};
use tenon_planner::HostId;
use tracing::{debug, warn};

use crate::ports::{ClusterError, Kind, ObjectKey, Part};
use crate::services::Services;

/// For nodes that are to open, and as many again for corrections. The client's rate limit is first come, first served,
/// so no other call queues behind more than these.
const MOST_IN_FLIGHT: usize = 8;
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// Points the hosts' nominees at their Nodes, unless they are already. A host's pods are looked up only when its turn
/// comes, since kube-scheduler keeps writing to them.
pub(super) async fn hint(services: &Services, hosts: impl IntoIterator<Item = HostId>) {
    let taken = stream::iter(hosts).filter_map(|host| services.ledger.take_hints(host));
    write_all(services, taken.flat_map(|(node, pods)| stream::iter(pods).map(move |pod| (pod, Some(node.clone())))))
        .await;
}

/// Withdraws stale hints and writes lost ones again, for ever.
pub(super) async fn correct(services: &Services) {
    loop {
        let corrections = services.ledger.hint_corrections().await;
        write_all(services, stream::iter(corrections.stale).map(|pod| (pod, None))).await;
        hint(services, corrections.lacking).await;
    }
}

async fn write_all(services: &Services, hints: impl Stream<Item = (Arc<Pod>, Option<Symbol>)>) {
    let writes = hints.map(|(pod, node)| write(services, pod, node));
    let outcomes: Vec<_> = writes.buffer_unordered(MOST_IN_FLIGHT).collect().await;
    let errors = || outcomes.iter().filter_map(|outcome| outcome.as_ref().err());
    let (pods, failed) = (outcomes.len(), errors().count());
    if let Some(error) = errors().find(|error| !matches!(error, ClusterError::Conflict | ClusterError::NotFound)) {
        warn!(pods, failed, %error, "cannot write hints for kube-scheduler");
    } else if pods > 0 {
        debug!(pods, failed, "wrote hints for kube-scheduler");
    }
}

/// Only over the version that was judged, so that a preemption's nomination is never overwritten. The watch brings the
/// result, so the reply is not read.
async fn write(services: &Services, pod: Arc<Pod>, node: Option<Symbol>) -> Result<(), ClusterError> {
    let key = ObjectKey::namespaced(Kind::POD, pod.needs.namespace.clone(), &*pod.name);
    let patch = json!({ "metadata": { "resourceVersion": pod.version }, "status": { "nominatedNodeName": node } });
    let reply = tokio::time::timeout(WRITE_TIMEOUT, services.cluster.patch(&key, Part::Status, &patch)).await;
    reply.map_err(|_| ClusterError::Unavailable(format!("no answer in {WRITE_TIMEOUT:?}")))?.map(drop)
}
