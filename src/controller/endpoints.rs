//! `/metrics`, `/healthz` and `/readyz`.

use std::future::IntoFuture;
use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::registry::Registry;
use tenon_actors::Readiness;
use tokio::net::TcpListener;

use crate::settings::Settings;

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
    pub fn serve(self, registry: Registry, readiness: Readiness) {
        let metrics = Router::new().route("/metrics", get(metrics)).with_state(Arc::new(registry));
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

async fn metrics(State(registry): State<Arc<Registry>>) -> Result<impl IntoResponse, StatusCode> {
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

async fn ready(State(readiness): State<Readiness>) -> (StatusCode, &'static str) {
    if readiness.is_ready() {
        (StatusCode::OK, "ok\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the cluster has not been listed yet\n")
    }
}
