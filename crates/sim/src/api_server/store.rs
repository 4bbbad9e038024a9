//! What etcd and the watch cache do: objects under one rising version, and their recent history.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use jiff::Timestamp;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use tenon_actors::ports::{ClusterError, Kind, ObjectKey};
use tenon_model::{Symbol, Uid, Version, after};

use crate::json::{items, merged, text};
use crate::sync::Feed;

/// How far back a watch may start, and how long a paged list may take.
pub(super) const HISTORY: Duration = Duration::from_secs(300);

/// One version of one object.
#[derive(Debug)]
pub struct Object {
    pub key: ObjectKey,
    pub uid: Uid,
    pub version: Version,
    pub value: Value,
    pub(super) json: Arc<RawValue>,
}

impl Object {
    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn is_deleting(&self) -> bool {
        !self.value["metadata"]["deletionTimestamp"].is_null()
    }

    pub(crate) fn owners(&self) -> impl Iterator<Item = &str> {
        items(&self.value["metadata"]["ownerReferences"]).iter().map(|owner| text(&owner["uid"]))
    }
}

/// One write, as it really happened: no fault delays or hides it.
#[derive(Clone, Debug)]
pub struct Change {
    pub at: Timestamp,
    /// `None` when the write created the object.
    pub before: Option<Arc<Object>>,
    /// For a removal, the object's last state.
    pub object: Arc<Object>,
    pub removed: bool,
}

/// A change as a watch reports it, in a tenth of the memory.
#[derive(Clone)]
pub(super) struct Record {
    pub at: Timestamp,
    pub version: Version,
    pub json: Arc<RawValue>,
    pub removed: bool,
}

#[derive(Default)]
struct Table {
    objects: BTreeMap<(Option<Symbol>, Symbol), Arc<Object>>,
    history: VecDeque<Record>,
    /// The newest version that has left the history.
    forgotten: Version,
    watchers: Feed<Record>,
}

#[derive(Default)]
pub(super) struct Store {
    version: Version,
    tables: BTreeMap<Kind, Table>,
    uids: BTreeSet<Uid>,
    /// By the uid of an owner, oldest first.
    dependents: BTreeMap<Uid, BTreeMap<Uid, Arc<Object>>>,
    pub changes: Feed<Change>,
}

impl Store {
    pub fn version(&self) -> Version {
        self.version
    }

    /// Uids sort in the order of creation.
    pub fn next_uid(&self) -> String {
        format!("00000000-0000-4000-8000-{:012x}", self.version.0 + 1)
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Arc<Object>> {
        self.tables.get(&key.kind)?.objects.get(&(key.namespace.clone(), key.name.clone())).cloned()
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Arc<Object>> {
        self.tables.get(&kind).into_iter().flat_map(|table| table.objects.values())
    }

    pub fn exists(&self, uid: &str) -> bool {
        self.uids.contains(uid)
    }

    pub fn dependents(&self, owner: &str) -> Vec<Arc<Object>> {
        self.dependents.get(owner).into_iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// Stores or removes an object, under the next version.
    pub fn write(
        &mut self,
        key: &ObjectKey,
        value: Value,
        removed: bool,
        at: Timestamp,
    ) -> Result<Arc<Object>, ClusterError> {
        let version = Version(self.version.0 + 1);
        let value = merged(value, &json!({"metadata": {"resourceVersion": version}}));
        let json = to_raw_value(&value).map_err(|error| ClusterError::Unavailable(error.to_string()))?.into();
        let uid = text(&value["metadata"]["uid"]).into();
        let object = Arc::new(Object { key: key.clone(), uid, version, value, json });
        self.version = version;

        let table = self.tables.entry(key.kind).or_default();
        let place = (key.namespace.clone(), key.name.clone());
        let before = if removed { table.objects.remove(&place) } else { table.objects.insert(place, object.clone()) };
        let record = Record { at, version, json: object.json.clone(), removed };
        table.watchers.publish(&record);
        table.history.push_back(record);
        while let Some(old) = table.history.pop_front_if(|old| after(old.at, HISTORY) < at) {
            table.forgotten = old.version;
        }

        if let Some(before) = &before {
            self.unindex(before);
        }
        if !removed {
            self.index(&object);
        }
        self.changes.publish(&Change { at, before, object: object.clone(), removed });
        Ok(object)
    }

    fn index(&mut self, object: &Arc<Object>) {
        self.uids.insert(object.uid.clone());
        for owner in object.owners() {
            self.dependents.entry(owner.into()).or_default().insert(object.uid.clone(), object.clone());
        }
    }

    fn unindex(&mut self, object: &Object) {
        self.uids.remove(&object.uid);
        for owner in object.owners() {
            if let Some(siblings) = self.dependents.get_mut(owner) {
                siblings.remove(&object.uid);
            }
        }
    }

    /// What has happened after `since`, and what happens from now on.
    pub fn watch(
        &mut self,
        kind: Kind,
        since: Version,
    ) -> Result<(VecDeque<Record>, UnboundedReceiver<Record>), ClusterError> {
        let table = self.tables.entry(kind).or_default();
        if since < table.forgotten {
            return Err(ClusterError::Expired);
        }
        let seen = table.history.partition_point(|record| record.version <= since);
        Ok((table.history.range(seen..).cloned().collect(), table.watchers.subscribe()))
    }
}
