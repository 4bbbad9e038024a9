//! The API server: Kubernetes' rules for writing objects, over JSON.

mod admission;
mod connection;
mod eviction;
mod managers;
mod store;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use serde_json::{Map, Value, json};
use tenon_actors::ports::{ClusterError, Kind, ObjectKey, Part, Preconditions};
use tenon_model::after;

pub(crate) use self::connection::ClusterConnection;
pub(crate) use self::eviction::covers;
use self::managers::Manager;
use self::store::Store;
pub use self::store::{Change, Object};
use crate::json::{is_finished, items, merged, text, time};
use crate::kinds;
use crate::sync::lock;
use crate::time::Time;

type Reply<T> = Result<T, ClusterError>;

fn invalid(message: impl Into<String>) -> ClusterError {
    ClusterError::Refused { code: 422, message: message.into() }
}

/// The cluster's objects. Each method takes effect at once and meets no fault, so an interceptor may call it.
#[derive(Clone)]
pub struct ApiServer {
    store: Arc<Mutex<Store>>,
    random: Arc<Mutex<fastrand::Rng>>,
    pub(crate) time: Time,
}

impl ApiServer {
    pub(crate) fn new(time: Time, seed: u64) -> Self {
        Self { store: Arc::default(), random: Arc::new(Mutex::new(fastrand::Rng::with_seed(seed))), time }
    }

    /// Every write from now on.
    pub fn changes(&self) -> UnboundedReceiver<Change> {
        lock(&self.store).changes.subscribe()
    }

    pub fn get(&self, key: &ObjectKey) -> Option<Arc<Object>> {
        lock(&self.store).get(key)
    }

    /// By namespace and name.
    pub fn list(&self, kind: Kind) -> Vec<Arc<Object>> {
        lock(&self.store).all(kind).cloned().collect()
    }

    /// The objects that name `owner` as one, oldest first.
    pub(crate) fn dependents(&self, owner: &str) -> Vec<Arc<Object>> {
        lock(&self.store).dependents(owner)
    }

    pub(crate) fn exists(&self, uid: &str) -> bool {
        lock(&self.store).exists(uid)
    }

    /// Creates the object and its namespace. If it exists, its spec is replaced and the rest is merged.
    pub fn apply(&self, object: Value) -> Reply<Arc<Object>> {
        let unserved = || invalid(format!("{} {} is not served", text(&object["apiVersion"]), text(&object["kind"])));
        let key = kinds::key_of(&object).ok_or_else(unserved)?;
        if let Some(namespace) = &key.namespace {
            let namespace = ObjectKey::global(Kind::NAMESPACE, namespace.clone());
            if self.get(&namespace).is_none() {
                self.create(&namespace, json!({}))?;
            }
        }
        match self.get(&key) {
            Some(old) => self.replace(&old, merged(merged(old.value.clone(), &json!({"spec": null})), &object)),
            None => self.create(&key, object),
        }
    }

    /// With an empty name in `key`, the object gets one from its `generateName`.
    pub(crate) fn create(&self, key: &ObjectKey, object: Value) -> Reply<Arc<Object>> {
        let key = match object["metadata"]["generateName"].as_str() {
            _ if !key.name.is_empty() => key.clone(),
            Some(prefix) => self.free_key(key, prefix),
            None => return Err(invalid("metadata.name is required")),
        };
        let object = admission::admit(self, &key, object);
        let (now, stamp) = (self.time.now(), self.time.stamp());
        let mut store = lock(&self.store);
        if store.get(&key).is_some() {
            return Err(ClusterError::Conflict);
        }
        let identity = json!({"apiVersion": key.kind.api_version(), "kind": key.kind.name, "metadata": {
            "name": key.name, "namespace": key.namespace, "uid": store.next_uid(), "generation": 1,
            "creationTimestamp": stamp, "deletionTimestamp": null, "deletionGracePeriodSeconds": null,
        }});
        store.write(&key, without_empties(merged(object, &identity)), false, now)
    }

    fn free_key(&self, key: &ObjectKey, prefix: &str) -> ObjectKey {
        loop {
            let letters = (0..5).filter_map(|_| lock(&self.random).choice(b"bcdfghjklmnpqrstvwxz2456789"));
            let suffix: String = letters.map(|letter| char::from(*letter)).collect();
            let key = kinds::beside(key, key.kind, &format!("{prefix}{suffix}"));
            if self.get(&key).is_none() {
                return key;
            }
        }
    }

    /// A JSON merge patch. A `resourceVersion` or `uid` in it is a precondition.
    pub fn patch(&self, key: &ObjectKey, part: Part, patch: &Value) -> Reply<Arc<Object>> {
        self.patch_as(Manager::Other, key, part, patch)
    }

    fn patch_as(&self, manager: Manager, key: &ObjectKey, part: Part, patch: &Value) -> Reply<Arc<Object>> {
        let old = self.get(key).ok_or(ClusterError::NotFound)?;
        let differs = |field| patch["metadata"].get(field).is_some_and(|given| *given != old.value["metadata"][field]);
        if differs("resourceVersion") || differs("uid") {
            return Err(ClusterError::Conflict);
        }
        match (part, patch.get("status")) {
            (Part::Main, _) => self.replace(&old, merged(old.value.clone(), patch)),
            (Part::Status, Some(status)) => {
                let new = merged(old.value.clone(), &json!({"status": status}));
                self.commit(&old, manager.credited(&old.value, new))
            }
            (Part::Status, None) => Ok(old),
        }
    }

    /// Writes everything but the status and the metadata that the server owns.
    fn replace(&self, old: &Arc<Object>, new: Value) -> Reply<Arc<Object>> {
        let (mut new, was) = (without_empties(new), &old.value["metadata"]);
        let respecified = new["spec"] != old.value["spec"];
        if respecified && old.key.kind == Kind::NODE_CLAIM {
            return Err(invalid("spec is immutable"));
        }
        let is_new = |finalizer| !items(&was["finalizers"]).contains(finalizer);
        if old.is_deleting() && items(&new["metadata"]["finalizers"]).iter().any(is_new) {
            return Err(invalid("an object that is being deleted takes no new finalizer"));
        }
        let fields = new.as_object_mut().ok_or_else(|| invalid("an object is required"))?;
        match old.value.get("status") {
            Some(status) => fields.insert("status".into(), status.clone()),
            None => fields.remove("status"),
        };
        let owned = json!({"metadata": {
            "name": was["name"], "namespace": was["namespace"], "uid": was["uid"],
            "resourceVersion": was["resourceVersion"], "creationTimestamp": was["creationTimestamp"],
            "deletionTimestamp": was["deletionTimestamp"],
            "deletionGracePeriodSeconds": was["deletionGracePeriodSeconds"],
            "generation": generation(old) + u64::from(respecified),
        }});
        self.commit(old, merged(new, &owned))
    }

    /// Removes the object if nothing holds its deletion any longer.
    fn commit(&self, old: &Arc<Object>, new: Value) -> Reply<Arc<Object>> {
        let new = without_empties(new);
        if new == old.value {
            return Ok(old.clone());
        }
        let metadata = &new["metadata"];
        let removed = metadata["deletionGracePeriodSeconds"] == 0 && items(&metadata["finalizers"]).is_empty();
        lock(&self.store).write(&old.key, new, removed, self.time.now())
    }

    /// A running pod gets its grace period, and an object with finalizers waits for them.
    pub fn delete(&self, key: &ObjectKey) -> Reply<()> {
        self.delete_object(&self.get(key).ok_or(ClusterError::NotFound)?, None)
    }

    /// `object` must be the current version.
    pub(crate) fn delete_object(&self, object: &Arc<Object>, grace_seconds: Option<u64>) -> Reply<()> {
        let value = &object.value;
        let runs = object.key.kind == Kind::POD && !text(&value["spec"]["nodeName"]).is_empty() && !is_finished(value);
        let grace = match grace_seconds.or(value["spec"]["terminationGracePeriodSeconds"].as_u64()) {
            _ if !runs => 0,
            given => given.unwrap_or(30),
        };
        let (metadata, now) = (&value["metadata"], self.time.stamp());
        let (end, grace) =
            match metadata["deletionGracePeriodSeconds"].as_u64().zip(time(&metadata["deletionTimestamp"])) {
                None => (after(now, Duration::from_secs(grace)), grace),
                Some((current, _)) if current <= grace => return Ok(()),
                // A shorter period counts from the first deletion, and one that is over already leaves a second.
                Some((current, end)) => match end.checked_sub(Duration::from_secs(current - grace)) {
                    Ok(end) if end >= now => (end, grace),
                    _ => (now, grace.min(1)),
                },
            };
        let marks = json!({"metadata": {
            "deletionTimestamp": end,
            "deletionGracePeriodSeconds": grace,
            "generation": generation(object) + u64::from(!object.is_deleting()),
        }});
        self.commit(object, merged(value.clone(), &marks)).map(drop)
    }

    fn checked(&self, key: &ObjectKey, preconditions: &Preconditions) -> Reply<Arc<Object>> {
        let object = self.get(key).ok_or(ClusterError::NotFound)?;
        let holds =
            preconditions.uid == object.uid && preconditions.version.is_none_or(|given| given == object.version);
        if holds { Ok(object) } else { Err(ClusterError::Conflict) }
    }

    /// Binds a pod as kube-scheduler does: with no look at the node, which may have changed since the decision.
    pub fn bind(&self, pod: &ObjectKey, node: &str) -> Reply<()> {
        let old = self.get(pod).ok_or(ClusterError::NotFound)?;
        if old.is_deleting() || !text(&old.value["spec"]["nodeName"]).is_empty() {
            return Err(ClusterError::Conflict);
        }
        let scheduled = json!({"type": "PodScheduled", "status": "True", "lastTransitionTime": self.time.stamp()});
        let binding =
            json!({"spec": {"nodeName": node}, "status": {"conditions": [scheduled], "nominatedNodeName": null}});
        self.commit(&old, Manager::Other.credited(&old.value, merged(old.value.clone(), &binding))).map(drop)
    }
}

fn generation(object: &Object) -> u64 {
    object.value["metadata"]["generation"].as_u64().unwrap_or_default()
}

/// The server stores no empty list or map in these fields, so a patch that only adds one changes nothing.
fn without_empties(mut object: Value) -> Value {
    let is_empty =
        |value: &Value| value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty);
    let in_spec: &[&str] = if object["kind"] == Kind::NODE.name { &["taints"] } else { &[] };
    for (part, names) in
        [("metadata", &["annotations", "labels", "finalizers", "ownerReferences"][..]), ("spec", in_spec)]
    {
        if let Some(fields) = object.get_mut(part).and_then(Value::as_object_mut) {
            fields.retain(|name, value| !(is_empty(value) && names.contains(&name.as_str())));
        }
    }
    object
}
