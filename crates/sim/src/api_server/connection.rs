//! The Cluster port onto the simulated API server.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use jiff::Timestamp;
use serde_json::Value;
use tenon_actors::ports::{
    Cluster, ClusterError, Json, Kind, ListQuery, ObjectKey, Page, Part, Preconditions, WatchEvent,
};
use tenon_model::{Version, after};
use tokio::time::{Instant, timeout_at};

use super::store::{HISTORY, Record};
use super::{ApiServer, Manager, Object, Reply};
use crate::dozing::Dozing;
use crate::faults::{Call, Faults, Replica, Verb};
use crate::json::text;
use crate::sync::lock;
use crate::{CERTIFICATE_AUTHORITY, KUBERNETES_VERSION};

const ONE_WAY: Duration = Duration::from_millis(2);
const PAGE_SIZE: usize = 500;
const WATCH_LIFETIME: Duration = Duration::from_secs(290);

/// The rest of a list, as it was when the first page was read.
#[derive(Clone)]
struct Listing {
    started: Timestamp,
    version: Version,
    objects: Vec<Arc<Object>>,
}

pub(crate) struct ClusterConnection {
    api: ApiServer,
    faults: Faults,
    /// `None` for the kubelets, whose calls no interceptor sees.
    replica: Option<Replica>,
    /// By the token that continues them.
    listings: Mutex<BTreeMap<String, Listing>>,
}

impl ClusterConnection {
    pub fn new(api: ApiServer, faults: Faults, replica: Option<Replica>) -> Self {
        Self { api, faults, replica, listings: Mutex::default() }
    }

    async fn call<T>(
        &self,
        verb: Verb,
        kind: Kind,
        name: &str,
        body: &Value,
        effect: impl FnOnce() -> Reply<T>,
    ) -> Reply<T> {
        let call = self.replica.map(|replica| Call { replica, verb, kind: Some(kind), name, body });
        self.faults.carry(call, ONE_WAY, effect).await
    }

    async fn write<T: Send + 'static>(
        &self,
        verb: Verb,
        key: &ObjectKey,
        body: &Value,
        effect: impl FnOnce(&ApiServer, &ObjectKey) -> Reply<T> + Send + 'static,
    ) -> Reply<T> {
        let call = self.replica.map(|replica| Call { replica, verb, kind: Some(key.kind), name: &key.name, body });
        let (api, key) = (self.api.clone(), key.clone());
        self.faults.carry_write(call, ONE_WAY, move || effect(&api, &key)).await
    }

    fn page(&self, kind: Kind, query: &ListQuery) -> Reply<Page> {
        let now = self.api.time.now();
        let mut listings = lock(&self.listings);
        listings.retain(|_, listing| now <= after(listing.started, HISTORY));
        let mut listing = match &query.resume {
            Some(token) => listings.get(token).cloned().ok_or(ClusterError::Expired)?,
            None => {
                let store = lock(&self.api.store);
                let lacks_label = |object: &Object| {
                    query.without_label.is_none_or(|key| object.value["metadata"]["labels"][key].is_null())
                };
                let objects = store
                    .all(kind)
                    .filter(|object| has_fields(object, query) && lacks_label(object))
                    .cloned()
                    .collect();
                Listing { started: now, version: store.version(), objects }
            }
        };
        let items = listing.objects.drain(..PAGE_SIZE.min(listing.objects.len())).map(sent).collect();
        let version = listing.version;
        let next = listing.objects.first().map(|first| format!("{version}/{}/{:?}", first.uid, query.fields));
        listings.extend(next.clone().map(|token| (token, listing)));
        Ok(Page { items, version, next })
    }

    fn events(&self, kind: Kind, since: Version) -> Reply<BoxStream<'static, Reply<WatchEvent>>> {
        let (past, future) = lock(&self.api.store).watch(kind, since)?;
        let (api, end) = (self.api.clone(), Instant::now() + WATCH_LIFETIME);
        // A timeout yields to a record that is waiting, so the closing bookmark never passes one.
        let future = stream::unfold(Some((future, api)), move |open| async move {
            let (mut records, api) = open?;
            match timeout_at(end, records.next()).await {
                Ok(record) => Some((event(record?), Some((records, api)))),
                Err(_) => {
                    let version = lock(&api.store).version();
                    Some(((api.time.now(), version, WatchEvent::Bookmark(version)), None))
                }
            }
        });
        let events = stream::iter(past).map(event).chain(future).boxed();
        let open = (events, self.faults.clone(), self.faults.watches().open(kind, self.api.time.clock()));
        let replica = self.replica;
        let held = stream::unfold(Some(open), move |open| async move {
            let (mut events, faults, watch) = open?;
            let next = async {
                let (at, version, event) = events.next().await?;
                watch.hold(at).await;
                Some((version, event))
            };
            let next = tokio::select! {
                biased;
                () = watch.expired() => return Some((Err(ClusterError::Expired), None)),
                next = next => next,
            };
            let (version, event) = next?;
            faults.told(replica, kind, version);
            Some((Ok(event), Some((events, faults, watch))))
        });
        Ok(Dozing::new(held.boxed()).boxed())
    }
}

fn has_fields(object: &Object, query: &ListQuery) -> bool {
    query.fields.iter().all(|(path, wanted)| text(path.split('.').fold(&object.value, |at, step| &at[step])) == wanted)
}

fn sent(object: Arc<Object>) -> Json {
    (*object.json).to_owned()
}

fn event(Record { at, version, json, removed }: Record) -> (Timestamp, Version, WatchEvent) {
    let json = (*json).to_owned();
    (at, version, if removed { WatchEvent::Deleted(json) } else { WatchEvent::Applied(json) })
}

#[async_trait]
impl Cluster for ClusterConnection {
    async fn kubernetes_version(&self) -> Reply<String> {
        let verb = Verb::KubernetesVersion;
        let call = self.replica.map(|replica| Call { replica, verb, kind: None, name: "", body: &Value::Null });
        self.faults.carry(call, ONE_WAY, || Ok(KUBERNETES_VERSION.to_owned())).await
    }

    fn certificate_authority(&self) -> Option<String> {
        Some(CERTIFICATE_AUTHORITY.to_owned())
    }

    async fn get(&self, key: &ObjectKey) -> Reply<Json> {
        let read = || self.api.get(key).map(sent).ok_or(ClusterError::NotFound);
        self.call(Verb::Get, key.kind, &key.name, &Value::Null, read).await
    }

    async fn list(&self, kind: Kind, query: &ListQuery) -> Reply<Page> {
        let fields: Value = query.fields.iter().cloned().collect();
        let page = self.call(Verb::List, kind, "", &fields, || self.page(kind, query)).await?;
        if query.fields.is_empty() && query.without_label.is_none() {
            self.faults.told(self.replica, kind, page.version);
        }
        Ok(page)
    }

    async fn watch(&self, kind: Kind, since: Version) -> Reply<BoxStream<'static, Reply<WatchEvent>>> {
        self.call(Verb::Watch, kind, "", &Value::Null, || self.events(kind, since)).await
    }

    async fn create(&self, key: &ObjectKey, object: &Value) -> Reply<Json> {
        let owned = object.clone();
        self.write(Verb::Create, key, object, move |api, key| api.create(key, owned).map(sent)).await
    }

    async fn patch(&self, key: &ObjectKey, part: Part, patch: &Value) -> Reply<Json> {
        let (verb, owned) = (if part == Part::Status { Verb::PatchStatus } else { Verb::Patch }, patch.clone());
        let manager = if self.replica.is_some() { Manager::Tenon } else { Manager::Other };
        self.write(verb, key, patch, move |api, key| api.patch_as(manager, key, part, &owned).map(sent)).await
    }

    async fn delete(&self, key: &ObjectKey, preconditions: &Preconditions) -> Reply<()> {
        let given = preconditions.clone();
        self.write(Verb::Delete, key, &Value::Null, move |api, key| api.delete_object(&api.checked(key, &given)?, None))
            .await
    }

    async fn delete_pod(&self, pod: &ObjectKey, preconditions: &Preconditions, grace: u32) -> Reply<()> {
        let given = preconditions.clone();
        self.write(Verb::Delete, pod, &Value::Null, move |api, pod| {
            api.delete_object(&api.checked(pod, &given)?, Some(grace.into()))
        })
        .await
    }

    async fn evict(&self, pod: &ObjectKey, preconditions: &Preconditions) -> Reply<()> {
        let given = preconditions.clone();
        self.write(Verb::Evict, pod, &Value::Null, move |api, pod| api.evict(pod, &given)).await
    }
}
