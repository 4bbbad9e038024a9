use async_trait::async_trait;
use futures::stream::BoxStream;
use serde_json::Value;
use serde_json::value::RawValue;
use tenon_model::{Symbol, Uid, Version};

use super::Kind;

/// One object as the API server sent it. It is decoded above the port, alone, so a bad one spoils no other.
pub type Json = Box<RawValue>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ObjectKey {
    pub kind: Kind,
    pub namespace: Option<Symbol>,
    pub name: Symbol,
}

impl ObjectKey {
    pub fn global(kind: Kind, name: impl Into<Symbol>) -> Self {
        Self { kind, namespace: None, name: name.into() }
    }

    pub fn namespaced(kind: Kind, namespace: impl Into<Symbol>, name: impl Into<Symbol>) -> Self {
        Self { kind, namespace: Some(namespace.into()), name: name.into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct ListQuery {
    /// Pairs of a field's path and the value that it must have.
    pub fields: Vec<(&'static str, String)>,
    /// A label that the objects must not have.
    pub without_label: Option<&'static str>,
    /// The `next` of the page before.
    pub resume: Option<String>,
}

#[derive(Debug)]
pub struct Page {
    pub items: Vec<Json>,
    pub version: Version,
    pub next: Option<String>,
}

#[derive(Debug)]
pub enum WatchEvent {
    Applied(Json),
    Deleted(Json),
    Bookmark(Version),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

#[derive(Clone, Debug)]
pub struct Preconditions {
    pub uid: Uid,
    pub version: Option<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClusterError {
    #[error("not found")]
    NotFound,
    /// 409: a precondition failed, or the name is taken.
    #[error("the object has changed or already exists")]
    Conflict,
    /// 410: the version is too old to watch or to page from.
    #[error("the resource version has expired")]
    Expired,
    /// Any other 4xx, so nothing was written.
    #[error("refused with status {code}: {message}")]
    Refused { code: u16, message: String },
    /// A timeout, a broken connection or a 5xx. A write may have happened, or may yet.
    #[error("{0}")]
    Unavailable(String),
}

/// The API server. Reads are consistent: they reflect every write that finished before them. Nothing is retried.
#[async_trait]
pub trait Cluster: Send + Sync {
    /// Such as `1.34`.
    async fn kubernetes_version(&self) -> Result<String, ClusterError>;

    /// The PEM file that this client trusts the API server by, in base64.
    fn certificate_authority(&self) -> Option<String>;

    async fn get(&self, key: &ObjectKey) -> Result<Json, ClusterError>;

    /// One page, over all namespaces.
    async fn list(&self, kind: Kind, query: &ListQuery) -> Result<Page, ClusterError>;

    /// Changes after `since`, in order, over all namespaces. The stream ends by itself within minutes.
    async fn watch(
        &self,
        kind: Kind,
        since: Version,
    ) -> Result<BoxStream<'static, Result<WatchEvent, ClusterError>>, ClusterError>;

    /// `object` names itself as `key` does.
    async fn create(&self, key: &ObjectKey, object: &Value) -> Result<Json, ClusterError>;

    /// A JSON merge patch. One that holds `metadata.resourceVersion` applies to that version only.
    async fn patch(&self, key: &ObjectKey, part: Part, patch: &Value) -> Result<Json, ClusterError>;

    async fn delete(&self, key: &ObjectKey, preconditions: &Preconditions) -> Result<(), ClusterError>;

    /// As `delete`, with `gracePeriodSeconds`. It can shorten a terminating pod's time, and 0 removes the pod at once.
    async fn delete_pod(&self, pod: &ObjectKey, preconditions: &Preconditions, grace: u32) -> Result<(), ClusterError>;

    /// A PodDisruptionBudget refuses with status 429.
    async fn evict(&self, pod: &ObjectKey, preconditions: &Preconditions) -> Result<(), ClusterError>;
}
