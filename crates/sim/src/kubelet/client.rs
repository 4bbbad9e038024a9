//! Calls that outlast an API server's bad moments.

use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use tenon_actors::ports::{Cluster, ClusterError, Json, Kind, ListQuery, WatchEvent};
use tenon_model::Version;
use tokio::time::sleep;

const RETRY_WAIT: Duration = Duration::from_secs(2);

/// Repeats a call until the API server gives an answer that would not change.
pub(super) async fn persist<T, F: Future<Output = Result<T, ClusterError>>>(
    call: impl Fn() -> F,
) -> Result<T, ClusterError> {
    loop {
        match call().await {
            Err(ClusterError::Unavailable(_) | ClusterError::Refused { code: 429, .. }) => sleep(RETRY_WAIT).await,
            Err(error @ ClusterError::Refused { .. }) => {
                tracing::warn!(%error, "the API server refused a simulated kubelet");
                return Err(error);
            }
            answer => return answer,
        }
    }
}

/// Shows `see` every object that the query selects, and gives the version of the list.
pub(super) async fn list(cluster: &dyn Cluster, kind: Kind, mut query: ListQuery, see: impl Fn(&Json)) -> Version {
    loop {
        match persist(|| cluster.list(kind, &query)).await {
            Ok(page) => {
                page.items.iter().for_each(&see);
                query.resume = page.next;
                if query.resume.is_none() {
                    return page.version;
                }
            }
            Err(_) => {
                query.resume = None;
                sleep(RETRY_WAIT).await;
            }
        }
    }
}

#[derive(Deserialize)]
struct Versioned {
    metadata: VersionedMeta,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct VersionedMeta {
    resource_version: Version,
}

/// Shows `see` each change after `since` and whether it is a removal. It never returns.
pub(super) async fn follow(cluster: &dyn Cluster, kind: Kind, mut since: Version, see: impl Fn(&Json, bool)) {
    loop {
        match watch(cluster, kind, since, &see).await {
            Ok(reached) => since = reached,
            Err(_) => {
                sleep(RETRY_WAIT).await;
                since = list(cluster, kind, ListQuery::default(), |object| see(object, false)).await;
            }
        }
    }
}

async fn watch(
    cluster: &dyn Cluster,
    kind: Kind,
    since: Version,
    see: impl Fn(&Json, bool),
) -> Result<Version, ClusterError> {
    let mut events = persist(|| cluster.watch(kind, since)).await?;
    let mut last = None;
    while let Some(event) = events.next().await {
        match last.insert(event?) {
            WatchEvent::Applied(object) => see(object, false),
            WatchEvent::Deleted(object) => see(object, true),
            WatchEvent::Bookmark(_) => {}
        }
    }
    match last {
        None => Ok(since),
        Some(WatchEvent::Bookmark(version)) => Ok(version),
        Some(WatchEvent::Applied(object) | WatchEvent::Deleted(object)) => {
            let read = serde_json::from_str::<Versioned>(object.get());
            read.map(|object| object.metadata.resource_version).map_err(|_| ClusterError::Expired)
        }
    }
}
