//! A Cluster port that makes each page as it is asked for. It stores only the pool and the class, and refuses other
//! writes, so the cluster stays as large as it began.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::{BoxStream, unfold};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tenon_actors::ports::{
    Cluster, ClusterError, Json, Kind, ListQuery, ObjectKey, Page, Part, Preconditions, WatchEvent,
};
use tenon_model::{Version, keys};
use tokio::sync::watch;

use super::objects::Objects;

/// As the real port asks for.
const PAGE_SIZE: usize = 500;
/// One object in so many has changed by each relisting.
const CHANGED_EVERY: usize = 10;
const FIRST: Version = Version(1);

type Reply<T> = Result<T, ClusterError>;

#[derive(Default)]
struct State {
    latest: Version,
    /// A watch from before this has expired.
    oldest: Version,
    stored: BTreeMap<Kind, (Version, Value)>,
    /// Where each kind's last watch began.
    watched_since: BTreeMap<Kind, Version>,
    has_seen_a_search: bool,
    /// A write that shows that the controller does not take the cluster for a healthy one.
    surprise: Option<String>,
}

impl State {
    fn advance(&mut self) -> Version {
        self.latest.0 += 1;
        self.latest
    }

    fn store(&mut self, kind: Kind, mut object: Value) {
        let version = self.advance();
        object["metadata"]["resourceVersion"] = json!(version);
        self.stored.insert(kind, (version, object));
    }

    fn next_event(&self, kind: Kind, since: Version) -> Option<(Reply<WatchEvent>, Version)> {
        if since < self.oldest {
            return Some((Err(ClusterError::Expired), since));
        }
        let (version, object) = self.stored.get(&kind).filter(|(version, _)| *version > since)?;
        Some((raw(object).map(WatchEvent::Applied), *version))
    }
}

pub struct GeneratedCluster {
    objects: Arc<Objects>,
    /// The other generated kinds have no objects.
    only: Option<Kind>,
    state: watch::Sender<State>,
}

fn unavailable(cause: impl ToString) -> ClusterError {
    ClusterError::Unavailable(cause.to_string())
}

fn raw(object: &Value) -> Reply<Json> {
    to_raw_value(object).map_err(unavailable)
}

impl GeneratedCluster {
    pub fn new(objects: Arc<Objects>, only: Option<Kind>) -> Self {
        let mut state = State { latest: FIRST, oldest: FIRST, ..State::default() };
        objects.singletons.iter().for_each(|(kind, object)| state.store(*kind, object.clone()));
        Self { objects, only, state: watch::Sender::new(state) }
    }

    /// Lets every watch expire, and waits until each kind has been listed and is watched again.
    pub async fn relist(&self) -> Result<()> {
        self.state.send_modify(|state| state.oldest = state.advance());
        let is_over = |state: &State| state.watched_since.values().all(|since| *since >= state.oldest);
        self.state.subscribe().wait_for(is_over).await?;
        Ok(())
    }

    /// Whether the controller has acted on a search's outcome, by beginning a command or by saying why a node stays.
    pub fn has_seen_a_search(&self) -> Result<bool> {
        let state = self.state.borrow();
        match &state.surprise {
            Some(write) => bail!("the controller tried to {write}"),
            None => Ok(state.has_seen_a_search),
        }
    }

    fn refuse<T>(&self, is_of_a_search: bool, write: impl FnOnce() -> String) -> Reply<T> {
        self.state.send_modify(|state| {
            state.has_seen_a_search |= is_of_a_search;
            if !state.has_seen_a_search {
                state.surprise.get_or_insert_with(write);
            }
        });
        Err(unavailable("this cluster takes no such write"))
    }
}

#[async_trait]
impl Cluster for GeneratedCluster {
    async fn kubernetes_version(&self) -> Reply<String> {
        Ok("1.34".into())
    }

    fn certificate_authority(&self) -> Option<String> {
        Some("Q0E=".into())
    }

    async fn get(&self, key: &ObjectKey) -> Reply<Json> {
        match self.state.borrow().stored.get(&key.kind) {
            Some((_, object)) => raw(object),
            None => Err(unavailable("a generated object can only be listed")),
        }
    }

    async fn list(&self, kind: Kind, query: &ListQuery) -> Reply<Page> {
        // The listings of different kinds overlap, as they do over a network.
        tokio::task::yield_now().await;
        let state = self.state.borrow();
        if let Some((_, object)) = state.stored.get(&kind) {
            return Ok(Page { items: vec![raw(object)?], version: state.latest, next: None });
        }
        let count = if self.only.is_none_or(|only| only == kind) { self.objects.count(kind) } else { 0 };
        let first = query.resume.as_deref().map_or(Ok(0), str::parse).map_err(unavailable)?;
        let end = count.min(first + PAGE_SIZE);
        let generate = |index: usize| {
            let version = if index.is_multiple_of(CHANGED_EVERY) { state.oldest } else { FIRST };
            RawValue::from_string(self.objects.json(kind, index, version)).map_err(unavailable)
        };
        let items = (first..end).map(generate).collect::<Reply<_>>()?;
        Ok(Page { items, version: state.latest, next: (end < count).then(|| end.to_string()) })
    }

    async fn watch(&self, kind: Kind, since: Version) -> Reply<BoxStream<'static, Reply<WatchEvent>>> {
        self.state.send_modify(|state| _ = state.watched_since.insert(kind, since));
        let events = unfold((self.state.subscribe(), since), move |(mut changes, since)| async move {
            let state = changes.wait_for(|state| state.next_event(kind, since).is_some()).await;
            let (event, reached) = state.ok()?.next_event(kind, since)?;
            Some((event, (changes, reached)))
        });
        Ok(events.boxed())
    }

    async fn create(&self, key: &ObjectKey, object: &Value) -> Reply<Json> {
        if key.kind != Kind::EVENT {
            let is_replacement = object["metadata"]["annotations"][keys::REPLACES].is_string();
            return self.refuse(is_replacement, || format!("create {object}"));
        }
        self.state.send_modify(|state| state.has_seen_a_search |= object["reason"] == "Unconsolidatable");
        raw(object)
    }

    async fn patch(&self, key: &ObjectKey, _: Part, patch: &Value) -> Reply<Json> {
        let stored = self.state.borrow().stored.get(&key.kind).cloned();
        let Some((_, mut object)) = stored else {
            let record = patch["metadata"]["annotations"][keys::COMMAND_RECORD].as_str();
            let consolidates = record.is_some_and(|record| record.contains("Underutilized"));
            return self.refuse(consolidates, || format!("patch {} with {patch}", key.name));
        };
        json_patch::merge(&mut object, patch);
        self.state.send_modify(|state| state.store(key.kind, object));
        self.get(key).await
    }

    async fn delete(&self, key: &ObjectKey, _: &Preconditions) -> Reply<()> {
        self.refuse(false, || format!("delete {}", key.name))
    }

    async fn delete_pod(&self, pod: &ObjectKey, preconditions: &Preconditions, _: u32) -> Reply<()> {
        self.delete(pod, preconditions).await
    }

    async fn evict(&self, pod: &ObjectKey, _: &Preconditions) -> Reply<()> {
        self.refuse(false, || format!("evict {}", pod.name))
    }
}
