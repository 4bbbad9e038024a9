//! `KubeCluster` against a server on loopback that records requests and gives canned answers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::convert::Infallible;
use std::future::IntoFuture;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use futures::{StreamExt, stream};
use kube::config::Kubeconfig;
use serde_json::{Value, json};
use tenon_actors::metrics::{Exporter, Metrics};
use tenon_actors::ports::{Cluster, ClusterError, Kind, ListQuery, ObjectKey, Part, Preconditions, WatchEvent};
use tenon_cluster::{KubeCluster, RateLimit};
use tenon_model::Version;
use tokio::net::TcpListener;
use tokio::time::Instant;

const UNLIMITED: RateLimit = RateLimit { per_second: NonZeroU32::MAX, burst: NonZeroU32::MAX };

struct Received {
    line: String,
    headers: HeaderMap,
    body: Value,
}

struct Server {
    cluster: KubeCluster,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Server {
    async fn start(limit: RateLimit, answer: impl Fn() -> Response + Clone + Send + Sync + 'static) -> Self {
        let received = Arc::new(Mutex::new(Vec::new()));
        let record = received.clone();
        let handler = move |method: Method, uri: Uri, headers: HeaderMap, body: String| async move {
            let line = format!("{method} {uri}").trim_end_matches('?').replace("?&", "?");
            record.lock().unwrap().push(Received {
                line,
                headers,
                body: serde_json::from_str(&body).unwrap_or_default(),
            });
            answer()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cluster = connect(json!({"server": format!("http://{}", listener.local_addr().unwrap())}), limit).await;
        tokio::spawn(axum::serve(listener, Router::new().fallback(handler)).into_future());
        Self { cluster, received }
    }

    async fn answering(code: u16, body: impl ToString) -> Self {
        let (code, body) = (StatusCode::from_u16(code).unwrap(), body.to_string());
        Self::start(UNLIMITED, move || (code, body.clone()).into_response()).await
    }

    /// Sends `start` and then nothing more, with the connection open.
    async fn stalling(start: &'static str) -> Self {
        let body = move || Body::from_stream(stream::iter([Ok::<_, Infallible>(start)]).chain(stream::pending()));
        Self::start(UNLIMITED, move || body().into_response()).await
    }

    fn only_request(&self) -> Received {
        let mut received = self.received.lock().unwrap();
        assert_eq!(received.len(), 1);
        received.remove(0)
    }
}

async fn connect(cluster: Value, limit: RateLimit) -> KubeCluster {
    let kubeconfig = json!({
        "current-context": "used",
        "contexts": [
            {"name": "other", "context": {"cluster": "other", "user": "me"}},
            {"name": "used", "context": {"cluster": "used", "user": "me", "namespace": "home"}},
        ],
        "clusters": [
            {"name": "other", "cluster": {"server": "https://127.0.0.1:1", "certificate-authority-data": "b3RoZXI="}},
            {"name": "used", "cluster": cluster},
        ],
        "users": [{"name": "me", "user": {"token": "secret"}}],
    });
    KubeCluster::from_kubeconfig(serde_json::from_value::<Kubeconfig>(kubeconfig).unwrap(), limit).await.unwrap()
}

fn pod() -> ObjectKey {
    ObjectKey::namespaced(Kind::POD, "shop", "web")
}

fn lease() -> ObjectKey {
    ObjectKey::namespaced(Kind::LEASE, "home", "leader")
}

fn exactly(version: Option<u64>) -> Preconditions {
    Preconditions { uid: "u1".into(), version: version.map(Version) }
}

/// Pods are watched on a thread of their own.
const WATCHED_KINDS: [Kind; 2] = [Kind::NODE, Kind::POD];

async fn watched(server: &Server, kind: Kind) -> Vec<Result<String, ClusterError>> {
    let describe = |event| match event {
        WatchEvent::Applied(object) => format!("applied {object}"),
        WatchEvent::Deleted(object) => format!("deleted {object}"),
        WatchEvent::Bookmark(version) => format!("bookmark {version}"),
    };
    server.cluster.watch(kind, Version(7)).await.unwrap().map(|event| event.map(describe)).collect().await
}

#[tokio::test]
async fn a_read_names_no_version_and_returns_the_object_untouched() {
    let server = Server::answering(200, r#"{"spec": 1e999}"#).await;
    assert_eq!(server.cluster.get(&pod()).await.unwrap().get(), r#"{"spec": 1e999}"#);
    let request = server.only_request();
    assert_eq!(request.line, "GET /api/v1/namespaces/shop/pods/web");
    assert_eq!(request.headers["authorization"], "Bearer secret");
    assert!(request.headers["user-agent"].to_str().unwrap().starts_with("tenon/"));
}

#[tokio::test]
async fn a_list_is_paged_and_its_selector_escaped() {
    let page = json!({"metadata": {"resourceVersion": "42", "continue": "more"}, "items": [{"a": 1}, "junk"]});
    let server = Server::answering(200, page).await;
    let query = ListQuery {
        fields: vec![("spec.nodeName", "a,b=c".into()), ("x", "y".into())],
        without_label: Some("done"),
        resume: Some("t+".into()),
    };
    let page = server.cluster.list(Kind::POD, &query).await.unwrap();
    assert_eq!(page.items.iter().map(|item| item.get()).collect::<Vec<_>>(), [r#"{"a":1}"#, r#""junk""#]);
    assert_eq!((page.version, page.next.as_deref()), (Version(42), Some("more")));
    assert_eq!(
        server.only_request().line,
        "GET /api/v1/pods?fieldSelector=spec.nodeName%3Da%5C%2Cb%5C%3Dc%2Cx%3Dy&labelSelector=%21done&limit=500&continue=t%2B"
    );
}

#[tokio::test]
async fn an_empty_token_marks_the_last_page() {
    let server =
        Server::answering(200, json!({"metadata": {"resourceVersion": "1", "continue": ""}, "items": null})).await;
    let page = server.cluster.list(Kind::NODE_POOL, &ListQuery::default()).await.unwrap();
    assert_eq!((page.items.len(), page.next), (0, None));
    assert_eq!(server.only_request().line, "GET /apis/karpenter.sh/v1/nodepools?limit=500");
}

#[tokio::test]
async fn writes_go_to_their_paths_with_their_bodies() {
    let server = Server::answering(200, "{}").await;
    let (claim, body) =
        (ObjectKey::global(Kind::NODE_CLAIM, "c"), json!({"metadata": {"resourceVersion": "3"}, "a": null}));

    server.cluster.create(&claim, &body).await.unwrap();
    let request = server.only_request();
    assert_eq!((request.line.as_str(), &request.body), ("POST /apis/karpenter.sh/v1/nodeclaims", &body));

    for (part, suffix) in [(Part::Main, ""), (Part::Status, "/status")] {
        server.cluster.patch(&claim, part, &body).await.unwrap();
        let request = server.only_request();
        assert_eq!(request.line, format!("PATCH /apis/karpenter.sh/v1/nodeclaims/c{suffix}?fieldManager=tenon"));
        assert_eq!(request.headers["content-type"], "application/merge-patch+json");
        assert_eq!(request.body, body);
    }
}

#[tokio::test]
async fn deletions_and_evictions_carry_their_preconditions() {
    let server = Server::answering(200, "{}").await;
    server.cluster.delete(&ObjectKey::global(Kind::NODE, "n"), &exactly(None)).await.unwrap();
    let request = server.only_request();
    assert_eq!(request.line, "DELETE /api/v1/nodes/n");
    assert_eq!(request.body, json!({"preconditions": {"uid": "u1"}}));

    server.cluster.delete_pod(&pod(), &exactly(None), 0).await.unwrap();
    assert_eq!(server.only_request().body, json!({"gracePeriodSeconds": 0, "preconditions": {"uid": "u1"}}));

    server.cluster.evict(&pod(), &exactly(Some(9))).await.unwrap();
    let request = server.only_request();
    assert_eq!(request.line, "POST /api/v1/namespaces/shop/pods/web/eviction");
    assert_eq!(request.body["deleteOptions"], json!({"preconditions": {"uid": "u1", "resourceVersion": "9"}}));
}

#[tokio::test]
async fn each_status_has_its_error_and_none_is_retried() {
    let refused = |code| ClusterError::Refused { code, message: "why".into() };
    let unavailable = |code| ClusterError::Unavailable(format!("the API server answered with status {code}: why"));
    let cases = [
        (404, ClusterError::NotFound),
        (409, ClusterError::Conflict),
        (410, ClusterError::Expired),
        (403, refused(403)),
        (429, refused(429)),
        (500, unavailable(500)),
        (503, unavailable(503)),
        (504, unavailable(504)),
    ];
    for (code, expected) in cases {
        for body in [json!({"kind": "Status", "code": code, "message": "why"}).to_string(), "why".into()] {
            let server = Server::answering(code, body).await;
            assert_eq!(server.cluster.evict(&pod(), &exactly(None)).await, Err(expected.clone()));
            server.only_request();
        }
    }
}

#[tokio::test]
async fn a_success_that_is_not_json_or_a_dropped_connection_leaves_the_outcome_open() {
    let server = Server::answering(200, "<html>").await;
    assert!(matches!(server.cluster.evict(&pod(), &exactly(None)).await, Err(ClusterError::Unavailable(_))));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let cluster = connect(json!({"server": format!("http://{}", listener.local_addr().unwrap())}), UNLIMITED).await;
    let (key, hang_up) = (pod(), async { drop(listener.accept().await) });
    assert!(matches!(futures::join!(cluster.get(&key), hang_up).0, Err(ClusterError::Unavailable(_))));
}

#[tokio::test(start_paused = true)]
async fn a_request_times_out_and_a_lease_call_sooner() {
    let server = Server::stalling("{").await;
    for (key, limit) in [(pod(), "60s"), (lease(), "5s")] {
        let error = server.cluster.get(&key).await.unwrap_err();
        assert_eq!(error, ClusterError::Unavailable(format!("no answer from the API server in {limit}")));
    }
}

#[tokio::test]
async fn lease_calls_do_not_queue_behind_the_rate_limit() {
    let server =
        Server::start(RateLimit { per_second: NonZeroU32::MIN, burst: NonZeroU32::MIN }, || "{}".into_response()).await;
    let (pod, lease) = (pod(), lease());
    let queue = futures::future::join_all((0..30).map(|_| server.cluster.get(&pod)));
    tokio::select! {
        biased;
        _ = queue => panic!("the Lease waited for the queue, or nothing was limited"),
        answer = server.cluster.get(&lease) => answer.unwrap(),
    };
    assert!(server.received.lock().unwrap().len() < 30);
}

#[tokio::test]
async fn a_watch_gives_changes_and_bookmarks_until_the_server_ends_it() {
    let lines = [
        json!({"type": "ADDED", "object": {"n": 1}}),
        json!({"type": "MODIFIED", "object": {"n": 2}}),
        json!({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "11"}}}),
        json!({"type": "DELETED", "object": {"n": 3}}),
    ];
    let server = Server::answering(200, lines.map(|line| format!("{line}\n")).concat()).await;
    let expected = [r#"applied {"n":1}"#, r#"applied {"n":2}"#, "bookmark 11", r#"deleted {"n":3}"#];
    for kind in WATCHED_KINDS {
        assert_eq!(watched(&server, kind).await, expected.map(|event| Ok(event.to_owned())));
        let Received { line, headers, .. } = server.only_request();
        let query = "watch=true&timeoutSeconds=120&allowWatchBookmarks=true&resourceVersion=7";
        assert_eq!(line, format!("GET /api/v1/{}?{query}", kind.plural));
        assert_eq!(headers["authorization"], "Bearer secret");
        assert!(headers["user-agent"].to_str().unwrap().starts_with("tenon/"));
    }
}

#[tokio::test]
async fn a_long_backlog_comes_whole_and_in_order() {
    let lines = (0..1000).map(|number| format!("{}\n", json!({"type": "ADDED", "object": number})));
    let server = Server::answering(200, lines.collect::<String>()).await;
    for kind in WATCHED_KINDS {
        assert!(watched(&server, kind).await.into_iter().eq((0..1000).map(|number| Ok(format!("applied {number}")))));
    }
}

#[tokio::test]
async fn a_watch_that_is_refused_says_why() {
    let server = Server::answering(410, json!({"kind": "Status", "code": 410})).await;
    for kind in WATCHED_KINDS {
        assert_eq!(server.cluster.watch(kind, Version(7)).await.err(), Some(ClusterError::Expired));
    }
}

#[tokio::test]
async fn a_watch_that_is_dropped_hangs_up() {
    for kind in WATCHED_KINDS {
        let (open, mut bodies) = tokio::sync::mpsc::unbounded_channel();
        let answer = move || {
            let (sender, body) = futures::channel::oneshot::channel::<&str>();
            open.send(sender).unwrap();
            Body::from_stream(stream::once(body)).into_response()
        };
        let server = Server::start(UNLIMITED, answer).await;
        let events = server.cluster.watch(kind, Version(7)).await.unwrap();
        let mut body = bodies.recv().await.unwrap();
        assert!(!body.is_canceled());
        drop(events);
        tokio::time::timeout(Duration::from_secs(60), body.cancellation()).await.expect("the watch is still open");
    }
}

#[tokio::test]
async fn nothing_follows_an_error_event_or_a_broken_line() {
    let added = json!({"type": "ADDED", "object": {}});
    let expired = json!({"type": "ERROR", "object": {"kind": "Status", "code": 410}});
    for kind in WATCHED_KINDS {
        let server = Server::answering(200, format!("{expired}\n{added}\n")).await;
        assert_eq!(watched(&server, kind).await, [Err(ClusterError::Expired)]);

        let server = Server::answering(200, format!("{{\"type\":\n{added}\n")).await;
        assert!(matches!(watched(&server, kind).await[..], [Err(ClusterError::Unavailable(_))]));
    }
}

#[tokio::test]
async fn a_watch_that_the_server_never_ends_is_given_up() {
    let server = Server::stalling("{\"type\": \"ADDED\", \"object\": {}}\n").await;
    let mut events = server.cluster.watch(Kind::NODE, Version(7)).await.unwrap();
    events.next().await.unwrap().unwrap();
    tokio::time::pause();
    let paused = Instant::now();
    assert!(matches!(events.next().await, Some(Err(ClusterError::Unavailable(_)))));
    assert!(paused.elapsed() > Duration::from_secs(120), "the server's own timeout comes first");
    assert!(events.next().await.is_none());
}

#[tokio::test]
async fn the_version_loses_its_vendors_suffix() {
    let server = Server::answering(200, json!({"major": "1", "minor": "34+", "gitVersion": "v1.34.1-eks-1"})).await;
    assert_eq!(server.cluster.kubernetes_version().await.unwrap(), "1.34");
}

#[tokio::test]
async fn the_authority_is_the_current_contexts_file_byte_for_byte() {
    let pem = format!("# Text outside the markers counts too.\n{}", include_str!("authority.pem"));
    let (file, encoded) = (tempfile::NamedTempFile::new().unwrap(), BASE64_STANDARD.encode(&pem));
    std::fs::write(&file, pem).unwrap();
    for (field, value) in
        [("certificate-authority", json!(file.path())), ("certificate-authority-data", json!(encoded))]
    {
        let cluster = connect(json!({"server": "https://127.0.0.1:1", field: value}), UNLIMITED).await;
        assert_eq!(cluster.certificate_authority().as_ref(), Some(&encoded));
        assert_eq!(cluster.default_namespace(), "home");
    }
}

#[tokio::test]
async fn the_metrics_have_each_requests_status_and_kind() {
    let (metrics, mut text) = (Metrics::default(), Vec::new());
    let failing = Server::answering(503, json!({"kind": "Status", "status": "Failure", "code": 503})).await;
    failing.cluster.with_metrics(&metrics).get(&lease()).await.unwrap_err();
    let working = Server::answering(201, json!({})).await;
    working.cluster.with_metrics(&metrics).evict(&pod(), &exactly(None)).await.unwrap();
    Exporter::from(metrics).scrape().await.write(&mut text).unwrap();
    let text = String::from_utf8(text).unwrap();
    for series in [
        r#"total{code="503",method="GET"}"#,
        r#"total{code="201",method="POST"}"#,
        r#"duration_seconds_count{verb="GET",group="coordination.k8s.io",version="v1",kind="leases"}"#,
        r#"duration_seconds_count{verb="CREATE",version="v1",kind="pods",subresource="eviction"}"#,
    ] {
        assert!(text.contains(&format!("client_go_request_{series} 1\n")), "{series} is not in {text}");
    }
}
