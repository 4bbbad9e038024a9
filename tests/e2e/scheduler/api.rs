//! Blocking calls on the real Cluster port. Starting kubectl for each object would take minutes.

use std::num::NonZeroU32;

use futures::future::join_all;
use kube::config::Kubeconfig;
use serde_json::Value;
use tenon_actors::ports::{Cluster, ClusterError, Json, Kind, ListQuery, ObjectKey, Part, Preconditions};
use tenon_cluster::{KubeCluster, RateLimit};
use tokio::runtime::{Builder, Runtime};

use crate::control_plane::ControlPlane;
use crate::tools::name;

pub struct Api {
    cluster: KubeCluster,
    runtime: Runtime,
}

fn key(kind: Kind, object: &Value) -> ObjectKey {
    ObjectKey { kind, namespace: object["metadata"]["namespace"].as_str().map(Into::into), name: name(object).into() }
}

fn parsed(json: &Json) -> Value {
    serde_json::from_str(json.get()).unwrap()
}

impl Api {
    pub fn new(plane: &ControlPlane) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let kubeconfig = Kubeconfig::read_from(plane.folder().join("kubeconfig")).unwrap();
        let plenty = NonZeroU32::new(10_000).unwrap();
        let connecting = KubeCluster::from_kubeconfig(kubeconfig, RateLimit { per_second: plenty, burst: plenty });
        Self { cluster: runtime.block_on(connecting).unwrap(), runtime }
    }

    pub fn try_create(&self, kind: Kind, object: &Value) -> Result<Value, ClusterError> {
        self.runtime.block_on(self.cluster.create(&key(kind, object), object)).map(|reply| parsed(&reply))
    }

    pub fn create(&self, kind: Kind, object: &Value) -> Value {
        self.try_create(kind, object).unwrap_or_else(|error| panic!("{error}: {object}"))
    }

    pub fn get(&self, kind: Kind, object: &Value) -> Value {
        parsed(&self.runtime.block_on(self.cluster.get(&key(kind, object))).unwrap())
    }

    pub fn patch(&self, kind: Kind, object: &Value, patch: &Value) {
        self.runtime.block_on(self.cluster.patch(&key(kind, object), Part::Main, patch)).unwrap();
    }

    pub fn list(&self, kind: Kind) -> Vec<Value> {
        self.read(kind, Vec::new(), |json| serde_json::from_str(json))
    }

    pub fn read<T>(
        &self,
        kind: Kind,
        fields: Vec<(&'static str, String)>,
        read: fn(&str) -> serde_json::Result<T>,
    ) -> Vec<T> {
        let page =
            self.runtime.block_on(self.cluster.list(kind, &ListQuery { fields, ..ListQuery::default() })).unwrap();
        assert!(page.next.is_none());
        page.items.iter().map(|json| read(json.get()).unwrap()).collect()
    }

    /// At once, since no kubelet would end a pod's grace period.
    pub fn delete<'a>(&self, kind: Kind, objects: impl IntoIterator<Item = &'a Value>) {
        let delete = async |object: &Value| {
            let only = Preconditions { uid: object["metadata"]["uid"].as_str().unwrap().into(), version: None };
            match kind {
                Kind::POD => self.cluster.delete_pod(&key(kind, object), &only, 0).await,
                _ => self.cluster.delete(&key(kind, object), &only).await,
            }
        };
        for outcome in self.runtime.block_on(join_all(objects.into_iter().map(delete))) {
            assert!(matches!(outcome, Ok(()) | Err(ClusterError::NotFound)), "{outcome:?}");
        }
    }
}
