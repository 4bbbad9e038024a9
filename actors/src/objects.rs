//! Consistent reads and conditional writes of single objects. Every reply goes to the ledger, ahead of the watch.

use serde_json::{Value, json};
use tenon_model::{Claim, Meta, Namespace, Node, Pod, PodBudget, Pool, Symbol, keys};

use crate::guard::guard;
use crate::ledger::Observation;
use crate::ports::{ClusterError, Json, Kind, ListQuery, ObjectKey, Part, Preconditions};
use crate::services::Services;
use crate::watch::list_each;

/// A cluster-wide object that Tenon reads or writes by name.
pub(crate) trait Stored: Clone + Into<Observation> {
    const KIND: Kind;

    fn read(json: &str) -> serde_json::Result<Self>;
    fn meta(&self) -> &Meta;

    /// What to tell the ledger when this object turns out to be gone, if waiting for the watch will not do.
    fn missing(&self) -> Option<Observation>;

    fn key(&self) -> ObjectKey {
        ObjectKey::global(Self::KIND, self.meta().name.clone())
    }
}

impl Stored for Node {
    const KIND: Kind = Kind::NODE;

    fn read(json: &str) -> serde_json::Result<Self> {
        tenon_api::builtin::node(json)
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn missing(&self) -> Option<Observation> {
        Some(Observation::NodeMissing(self.meta.name.clone(), self.meta.version))
    }
}

impl Stored for Claim {
    const KIND: Kind = Kind::NODE_CLAIM;

    fn read(json: &str) -> serde_json::Result<Self> {
        tenon_api::read_claim(json)
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn missing(&self) -> Option<Observation> {
        Some(Observation::ClaimMissing(self.meta.name.clone(), self.meta.version))
    }
}

impl Stored for Pool {
    const KIND: Kind = Kind::NODE_POOL;

    fn read(json: &str) -> serde_json::Result<Self> {
        tenon_api::read_pool(json)
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn missing(&self) -> Option<Observation> {
        None
    }
}

impl Stored for Namespace {
    const KIND: Kind = Kind::NAMESPACE;

    fn read(json: &str) -> serde_json::Result<Self> {
        tenon_api::builtin::namespace(json)
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn missing(&self) -> Option<Observation> {
        None
    }
}

fn unreadable(kind: Kind, error: &serde_json::Error) -> ClusterError {
    ClusterError::Unavailable(format!("a {} is unreadable: {error}", kind.name))
}

impl Services {
    async fn take_in<T: Stored>(&self, reply: Result<Json, ClusterError>) -> Result<T, ClusterError> {
        let object = T::read(reply?.get()).map_err(|error| unreadable(T::KIND, &error))?;
        self.ledger.observe(object.clone()).await;
        Ok(object)
    }

    pub async fn get<T: Stored>(&self, name: &Symbol) -> Result<T, ClusterError> {
        self.take_in(self.cluster.get(&ObjectKey::global(T::KIND, name.clone())).await).await
    }

    pub async fn create<T: Stored>(&self, name: &Symbol, object: &Value) -> Result<T, ClusterError> {
        match self.cluster.create(&ObjectKey::global(T::KIND, name.clone()), object).await {
            // An earlier try got through.
            Err(ClusterError::Conflict) => self.get(name).await,
            reply => self.take_in(reply).await,
        }
    }

    /// Brings the ledger up to date with an object that may have changed. `None` if it is gone.
    pub async fn refresh<T: Stored>(&self, stale: &T) -> Result<Option<T>, ClusterError> {
        match self.get::<T>(&stale.meta().name).await {
            Err(ClusterError::NotFound) => {
                if let Some(missing) = stale.missing() {
                    self.ledger.observe(missing).await;
                }
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    /// Applies to this version of the object only, unless the patch names a version itself.
    pub async fn patch<T: Stored>(&self, object: &T, part: Part, mut patch: Value) -> Result<T, ClusterError> {
        if patch["metadata"]["resourceVersion"].is_null() && guard("conditional-writes") {
            patch["metadata"]["resourceVersion"] = json!(object.meta().version);
        }
        let written = self.take_in(self.cluster.patch(&object.key(), part, &patch).await).await;
        if matches!(written, Err(ClusterError::Conflict | ClusterError::NotFound)) {
            self.refresh(object).await.ok();
        }
        written
    }

    /// Deletes this version of the object only, so that the reason for deleting it still holds.
    pub async fn delete<T: Stored>(&self, object: &T) -> Result<(), ClusterError> {
        let judged = Preconditions { uid: object.meta().uid.clone(), version: Some(object.meta().version) };
        let deleted = self.cluster.delete(&object.key(), &judged).await;
        self.refresh(object).await.ok();
        deleted
    }

    /// Fails if any of them is unreadable, since that one might protect a pod.
    async fn list_where<T>(
        &self,
        kind: Kind,
        fields: Vec<(&'static str, String)>,
        read: fn(&str) -> serde_json::Result<T>,
    ) -> Result<Vec<T>, ClusterError> {
        let mut objects = Vec::new();
        list_each(&*self.cluster, kind, ListQuery { fields, ..ListQuery::default() }, |json| {
            objects.push(read(json.get()))
        })
        .await?;
        objects.into_iter().map(|object| object.map_err(|error| unreadable(kind, &error))).collect()
    }

    /// Those that kube-scheduler says it will bind there.
    pub async fn pods_heading_to(&self, node: &str) -> Result<Vec<Pod>, ClusterError> {
        let fields = vec![("spec.nodeName", String::new()), ("status.nominatedNodeName", node.to_owned())];
        let pods = self.list_where(Kind::POD, fields, tenon_api::builtin::pod).await?;
        Ok(pods.into_iter().filter(Pod::must_move).collect())
    }

    /// The API server cannot select by provider id. Only a Node that is that instance's is read, and told to the
    /// ledger.
    pub async fn unregistered_node(&self, provider_id: &str) -> Result<Option<Node>, ClusterError> {
        let (query, mut found) = (ListQuery { without_label: Some(keys::REGISTERED), ..ListQuery::default() }, None);
        let take = |json: &Json| {
            if serde_json::from_str::<Value>(json.get()).is_ok_and(|node| node["spec"]["providerID"] == provider_id) {
                found = Some(json.clone());
            }
        };
        list_each(&*self.cluster, Kind::NODE, query, take).await?;
        match found {
            Some(json) => self.take_in(Ok(json)).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn pod_budgets_in(&self, namespace: &str) -> Result<Vec<PodBudget>, ClusterError> {
        let fields = vec![("metadata.namespace", namespace.to_owned())];
        self.list_where(Kind::DISRUPTION_BUDGET, fields, tenon_api::builtin::pod_budget).await
    }

    pub async fn pods_on(&self, node: &str) -> Result<Vec<Pod>, ClusterError> {
        self.list_where(Kind::POD, vec![("spec.nodeName", node.to_owned())], tenon_api::builtin::pod).await
    }
}
