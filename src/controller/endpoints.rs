//! `/metrics`, `/healthz` and `/readyz`.

use std::future::IntoFuture;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use futures::StreamExt;
use tenon_actors::Readiness;
use tenon_actors::metrics::{Exporter, Scrape};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};

use crate::settings::Settings;

/// Each holds a thread, and the versions of the objects that it began with.
const MOST_SCRAPES: usize = 4;
const CHUNK: usize = 64 * 1024;
/// For the reader to take one chunk.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Endpoints {
    metrics: TcpListener,
    health: TcpListener,
}

impl Endpoints {
    pub async fn bind(settings: &Settings) -> anyhow::Result<Self> {
        let open = async |setting: &str, port: u16| {
            let address = settings.bind_address.map_or("every address".into(), |it| format!("TENON_BIND_ADDRESS {it}"));
            let listener = listen(settings.bind_address, port).await;
            listener.with_context(|| format!("cannot listen on {setting} {port} of {address}"))
        };
        let metrics = open("METRICS_PORT", settings.metrics_port).await?;
        let health = open("HEALTH_PROBE_PORT", settings.health_probe_port).await?;
        let (metrics_address, health_address) = (metrics.local_addr()?, health.local_addr()?);
        tracing::info!(metrics = %metrics_address, health = %health_address, "listening");
        Ok(Self { metrics, health })
    }

    /// Serves until the runtime ends.
    pub fn serve(self, exporter: Exporter, readiness: Readiness) {
        let metrics = Router::new()
            .route("/metrics", get(metrics))
            .with_state((exporter, Arc::new(Semaphore::new(MOST_SCRAPES))));
        let health = Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).with_state(readiness);
        tokio::spawn(axum::serve(self.metrics, metrics).into_future());
        tokio::spawn(axum::serve(self.health, health).into_future());
    }
}

async fn listen(address: Option<IpAddr>, port: u16) -> io::Result<TcpListener> {
    if let Some(address) = address {
        return TcpListener::bind((address, port)).await;
    }
    // An IPv6 socket takes IPv4 too, but a kernel may have no IPv6.
    match TcpListener::bind((Ipv6Addr::UNSPECIFIED, port)).await {
        Err(error) if error.kind() != ErrorKind::AddrInUse => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
        outcome => outcome,
    }
}

/// A large cluster's answer is never in memory as a whole: it is rendered as fast as it is read.
async fn metrics(State((exporter, places)): State<(Exporter, Arc<Semaphore>)>) -> impl IntoResponse {
    let place = places.acquire_owned().await;
    let scrape = exporter.scrape().await;
    let (sender, mut chunks) = mpsc::channel(2);
    let mut out = BufWriter::with_capacity(CHUNK, Chunks(sender));
    let rendering = tokio::task::spawn_blocking(move || {
        let _held = place;
        let outcome = scrape.write(&mut out).and_then(|()| out.flush());
        // Dropping it whole would wait for a stalled reader once more.
        drop(out.into_parts());
        outcome
    });
    // An error at the end breaks the connection, so that a part is not taken for the whole.
    let end = futures::stream::once(async { rendering.await?.map(|()| Vec::new()) });
    let body = futures::stream::poll_fn(move |context| chunks.poll_recv(context)).map(Ok).chain(end);
    ([(header::CONTENT_TYPE, Scrape::CONTENT_TYPE)], Body::from_stream(body))
}

struct Chunks(mpsc::Sender<Vec<u8>>);

impl Write for Chunks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = Handle::current().block_on(self.0.send_timeout(bytes.to_vec(), PATIENCE));
        sent.map(|()| bytes.len()).map_err(|_| ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

async fn ready(State(readiness): State<Readiness>) -> (StatusCode, &'static str) {
    if readiness.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been listed yet\n")
    }
}
