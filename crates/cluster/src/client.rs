use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use http::HeaderValue;
use http::header::USER_AGENT;
use kube::Client;
use kube::api::{DeleteParams, EvictParams, GetParams, ListParams, Patch, PatchParams, PostParams, WatchParams};
use kube::config::Kubeconfig;
use kube::core::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tenon_actors::metrics::{ApiRequest, Metrics};
use tenon_actors::ports::{
    Cluster, ClusterError, Json, Kind, ListQuery, ObjectKey, Page, Part, Preconditions, WatchEvent,
};
use tenon_model::Version;
use tenon_model::keys::FIELD_MANAGER;
use tokio::time::Instant;

use crate::aside::Aside;
use crate::connection::{ConnectError, Connection};
use crate::rate_limit::{Limiter, RateLimit};
use crate::{Selection, error, watch};

const PAGE_SIZE: u32 = 500;
/// The API server's own limit, which a page of a large cluster or a slow webhook may need.
const TIMEOUT: Duration = Duration::from_secs(60);
/// Short enough that a renewal lost on a dead connection can be tried again before the renew deadline.
const LEASE_TIMEOUT: Duration = Duration::from_secs(5);

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// A request's verb, kind and subresource, for the metrics.
type Purpose = (&'static str, Option<Kind>, &'static str);

pub struct KubeCluster {
    client: Client,
    aside: Aside,
    authority: Option<String>,
    limiter: Limiter,
    timeout: Duration,
    metrics: Metrics,
}

impl KubeCluster {
    /// Takes `KUBECONFIG`, else the pod's service account, else `~/.kube/config`. It sends no request.
    pub async fn from_environment(limit: RateLimit) -> Result<Self, ConnectError> {
        Self::new(Connection::from_environment().await?, limit)
    }

    pub async fn from_kubeconfig(kubeconfig: Kubeconfig, limit: RateLimit) -> Result<Self, ConnectError> {
        Self::new(Connection::from_kubeconfig(kubeconfig).await?, limit)
    }

    /// Finds the cluster as kubectl does, and says which it is, as in `context prod`. It sends no request.
    pub async fn select(selection: &Selection, limit: RateLimit) -> Result<(Self, String), ConnectError> {
        let (connection, title) = selection.connect().await?;
        Ok((Self { timeout: selection.timeout.unwrap_or(TIMEOUT), ..Self::new(connection, limit)? }, title))
    }

    fn new(Connection { mut config, authority }: Connection, limit: RateLimit) -> Result<Self, ConnectError> {
        // kube would repeat an eviction that a budget refuses, for minutes.
        config.default_retry = false;
        config.headers.push((USER_AGENT, HeaderValue::from_static(concat!("tenon/", env!("CARGO_PKG_VERSION")))));
        let client = Client::try_from(config.clone()).map_err(|error| ConnectError::Client(error.into()))?;
        let aside = Aside::start(config).map_err(ConnectError::Thread)?;
        Ok(Self {
            client,
            aside,
            authority,
            limiter: Limiter::new(limit),
            timeout: TIMEOUT,
            metrics: Metrics::default(),
        })
    }

    /// Reports each request from here on.
    pub fn with_metrics(self, metrics: &Metrics) -> Self {
        Self { metrics: metrics.clone(), ..self }
    }

    /// The pod's namespace, or that of the kubeconfig's context.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// Lease calls skip the queue, or a leader would lose the Lease just when it is busiest.
    async fn send<T>(
        &self,
        (verb, kind, subresource): Purpose,
        request: impl Future<Output = kube::Result<T>>,
    ) -> Result<T, ClusterError> {
        let began = Instant::now();
        let timeout = if kind == Some(Kind::LEASE) {
            LEASE_TIMEOUT
        } else {
            self.limiter.admit().await;
            self.timeout
        };
        let late = |_| ClusterError::Unavailable(format!("no answer from the API server in {timeout:?}"));
        let answer = tokio::time::timeout(timeout, request).await;
        let status = match &answer {
            Ok(Ok(_)) => Some(if verb == "CREATE" { 201 } else { 200 }),
            Ok(Err(kube::Error::Api(status))) => Some(status.code),
            _ => None,
        };
        self.metrics.note_api_request(ApiRequest { verb, kind, subresource, status, took: began.elapsed() });
        answer.map_err(late)?.map_err(error::from_kube)
    }

    async fn call<T: DeserializeOwned>(&self, purpose: Purpose, request: Built) -> Result<T, ClusterError> {
        let text = self.send(purpose, self.client.request_text(request.map_err(error::malformed)?)).await?;
        serde_json::from_str(&text).map_err(error::unreadable)
    }
}

#[async_trait]
impl Cluster for KubeCluster {
    async fn kubernetes_version(&self) -> Result<String, ClusterError> {
        let version = self.send(("GET", None, ""), self.client.apiserver_version()).await?;
        // EKS reports a minor version such as `34+`.
        Ok(format!("{}.{}", version.major, version.minor.trim_end_matches('+')))
    }

    fn certificate_authority(&self) -> Option<String> {
        self.authority.clone()
    }

    async fn get(&self, key: &ObjectKey) -> Result<Json, ClusterError> {
        self.call(("GET", Some(key.kind), ""), collection_of(key).get(&key.name, &GetParams::default())).await
    }

    async fn list(&self, kind: Kind, query: &ListQuery) -> Result<Page, ClusterError> {
        let params = ListParams {
            field_selector: field_selector(&query.fields),
            label_selector: query.without_label.map(|key| format!("!{key}")),
            limit: Some(PAGE_SIZE),
            continue_token: query.resume.clone(),
            ..ListParams::default()
        };
        let List { metadata, items } =
            self.call(("LIST", Some(kind), ""), collection(kind, None).list(&params)).await?;
        let next = metadata.r#continue.filter(|token| !token.is_empty());
        Ok(Page { items: items.unwrap_or_default(), version: metadata.resource_version, next })
    }

    async fn watch(
        &self,
        kind: Kind,
        since: Version,
    ) -> Result<BoxStream<'static, Result<WatchEvent, ClusterError>>, ClusterError> {
        let params = WatchParams { bookmarks: true, timeout: Some(watch::SERVER_SECONDS), ..WatchParams::default() };
        let request = collection(kind, None).watch(&params, &since.to_string()).map_err(error::malformed)?;
        let open = async {
            match kind {
                Kind::POD => self.aside.watch(request).await,
                _ => Ok(watch::batches(self.client.request_stream(request).await?, tokio::time::sleep)),
            }
        };
        Ok(self.send(("WATCH", Some(kind), ""), open).await?.flat_map(stream::iter).boxed())
    }

    async fn create(&self, key: &ObjectKey, object: &Value) -> Result<Json, ClusterError> {
        let request = collection_of(key).create(&PostParams::default(), object.to_string().into());
        self.call(("CREATE", Some(key.kind), ""), request).await
    }

    async fn patch(&self, key: &ObjectKey, part: Part, patch: &Value) -> Result<Json, ClusterError> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let (collection, patch) = (collection_of(key), Patch::Merge(patch));
        let request = match part {
            Part::Main => collection.patch(&key.name, &params, &patch),
            Part::Status => collection.patch_subresource("status", &key.name, &params, &patch),
        };
        self.call(("PATCH", Some(key.kind), if part == Part::Status { "status" } else { "" }), request).await
    }

    async fn delete(&self, key: &ObjectKey, preconditions: &Preconditions) -> Result<(), ClusterError> {
        let request = collection_of(key).delete(&key.name, &delete_options(preconditions));
        self.call::<Json>(("DELETE", Some(key.kind), ""), request).await.map(drop)
    }

    async fn delete_pod(&self, pod: &ObjectKey, preconditions: &Preconditions, grace: u32) -> Result<(), ClusterError> {
        let request = collection_of(pod).delete(&pod.name, &delete_options(preconditions).grace_period(grace));
        self.call::<Json>(("DELETE", Some(pod.kind), ""), request).await.map(drop)
    }

    async fn evict(&self, pod: &ObjectKey, preconditions: &Preconditions) -> Result<(), ClusterError> {
        let params = EvictParams { delete_options: Some(delete_options(preconditions)), ..EvictParams::default() };
        let request = collection_of(pod).evict(&pod.name, &params);
        self.call::<Json>(("CREATE", Some(pod.kind), "eviction"), request).await.map(drop)
    }
}

#[derive(Deserialize)]
struct List {
    metadata: ListMeta,
    items: Option<Vec<Json>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListMeta {
    resource_version: Version,
    r#continue: Option<String>,
}

fn collection(kind: Kind, namespace: Option<&str>) -> Request {
    let root = if kind.group.is_empty() { "api" } else { "apis" };
    let scope = namespace.map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
    Request::new(format!("/{root}/{}/{scope}{}", kind.api_version(), kind.plural))
}

fn collection_of(key: &ObjectKey) -> Request {
    collection(key.kind, key.namespace.as_deref())
}

fn field_selector(fields: &[(&str, String)]) -> Option<String> {
    let escape = |value: &str| value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let terms: Vec<_> = fields.iter().map(|(path, value)| format!("{path}={}", escape(value))).collect();
    (!terms.is_empty()).then(|| terms.join(","))
}

fn delete_options(preconditions: &Preconditions) -> DeleteParams {
    DeleteParams::default().preconditions(kube::api::Preconditions {
        uid: Some(preconditions.uid.to_string()),
        resource_version: preconditions.version.map(|version| version.to_string()),
    })
}
