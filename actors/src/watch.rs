//! Lists and watches, with each object converted at the door and alone.

use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use tenon_model::{Symbol, Version};
use tracing::{debug, warn};

use crate::clock::Backoff;
use crate::ports::{Cluster, ClusterError, Json, Kind, ListQuery, WatchEvent};

const RETRY: Backoff = Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(30) };

/// One version of one object.
#[derive(Clone, Debug)]
pub struct Seen<T> {
    /// `name`, or `namespace/name`.
    pub key: Symbol,
    pub version: Version,
    /// `None` if the object is gone, unreadable or another provider's.
    pub value: Option<T>,
}

#[derive(Clone, Debug)]
pub enum Change<T> {
    /// Every object, as of `version`. One that is not here is gone.
    Listed { version: Version, objects: Vec<Seen<T>> },
    /// The next event of a watch.
    Watched(Seen<T>),
    /// The reply to a read or a write, which may be ahead of the watch or behind it.
    Replied(Seen<T>),
}

impl<T> Change<T> {
    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        let objects = match self {
            Self::Listed { objects, .. } => objects.as_mut_slice(),
            Self::Watched(seen) | Self::Replied(seen) => std::slice::from_mut(seen),
        };
        objects.iter_mut().filter_map(|seen| seen.value.as_mut())
    }
}

pub(crate) trait Reader<T> {
    /// `None` if the object is of no concern.
    fn read(&self, json: &str) -> serde_json::Result<Option<T>>;

    /// The key and the version, if the value has them. That saves reading the JSON a second time.
    fn identify(&self, _value: &T) -> Option<(Symbol, Version)> {
        None
    }
}

impl<T, F: Fn(&str) -> serde_json::Result<Option<T>>> Reader<T> for F {
    fn read(&self, json: &str) -> serde_json::Result<Option<T>> {
        self(json)
    }
}

pub(crate) fn see<T>(kind: Kind, json: &str, reader: &impl Reader<T>) -> Option<Seen<T>> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Identity,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Identity {
        namespace: Option<String>,
        name: String,
        resource_version: Version,
    }

    let value = reader.read(json);
    if let Some((key, version)) = value.as_ref().ok().and_then(|value| reader.identify(value.as_ref()?)) {
        return Some(Seen { key, version, value: value.ok()? });
    }
    let Object { metadata } = serde_json::from_str(json)
        .inspect_err(|error| warn!(kind = kind.name, %error, "skipping an object with no readable identity"))
        .ok()?;
    let key = match metadata.namespace {
        Some(namespace) => format!("{namespace}/{}", metadata.name),
        None => metadata.name,
    };
    let value = value.unwrap_or_else(|error| {
        warn!(kind = kind.name, object = key, %error, "skipping an unreadable object");
        None
    });
    Some(Seen { key: key.into(), version: metadata.resource_version, value })
}

/// Hands over every object that the query selects, as of one moment, which it returns.
pub(crate) async fn list_each(
    cluster: &dyn Cluster,
    kind: Kind,
    mut query: ListQuery,
    mut take: impl FnMut(&Json),
) -> Result<Version, ClusterError> {
    loop {
        let page = cluster.list(kind, &query).await?;
        page.items.iter().for_each(&mut take);
        match page.next {
            Some(next) => query.resume = Some(next),
            None => return Ok(page.version),
        }
    }
}

/// Lists until a listing is whole.
pub(crate) async fn list<T>(cluster: &dyn Cluster, kind: Kind, read: &impl Reader<T>) -> (Version, Vec<Seen<T>>) {
    let mut failures = 0;
    loop {
        let mut objects = Vec::new();
        match list_each(cluster, kind, ListQuery::default(), |json| objects.extend(see(kind, json.get(), read))).await {
            Ok(version) => return (version, objects),
            Err(error) => warn!(kind = kind.name, %error, "cannot list"),
        }
        tokio::time::sleep(RETRY.wait(failures)).await;
        failures = failures.saturating_add(1);
    }
}

/// Delivers a listing and then every change, for ever. It lists again when the watch can no longer be resumed.
pub(crate) async fn follow<T>(
    cluster: &dyn Cluster,
    kind: Kind,
    read: impl Reader<T>,
    deliver: impl AsyncFn(Change<T>),
) {
    loop {
        let (mut since, objects) = list(cluster, kind, &read).await;
        deliver(Change::Listed { version: since, objects }).await;
        let mut failures = 0;
        loop {
            let began = since;
            let end = watch(cluster, kind, &mut since, &read, &deliver).await;
            failures = if end.is_ok() || since > began { 0 } else { u32::saturating_add(failures, 1) };
            tokio::time::sleep(RETRY.wait(failures)).await;
            match end {
                Ok(()) => {}
                Err(ClusterError::Expired) => break debug!(kind = kind.name, "the watch has expired"),
                Err(error) => warn!(kind = kind.name, %error, "cannot watch"),
            }
        }
    }
}

async fn watch<T>(
    cluster: &dyn Cluster,
    kind: Kind,
    since: &mut Version,
    read: &impl Reader<T>,
    deliver: &impl AsyncFn(Change<T>),
) -> Result<(), ClusterError> {
    let mut events = cluster.watch(kind, *since).await?;
    while let Some(event) = events.next().await {
        let seen = match event? {
            WatchEvent::Applied(json) => see(kind, json.get(), read),
            WatchEvent::Deleted(json) => see(kind, json.get(), &|_: &str| Ok(None)),
            WatchEvent::Bookmark(version) => {
                *since = version;
                None
            }
        };
        if let Some(seen) = seen {
            *since = seen.version;
            deliver(Change::Watched(seen)).await;
        }
    }
    Ok(())
}
