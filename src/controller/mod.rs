//! The controller as a process: the real ports, the endpoints and the signals around the actors.

mod endpoints;

use std::pin::pin;
use std::process::ExitCode;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_actors::metrics::Metrics;
use tenon_actors::ports::{Cloud, Cluster};
use tenon_actors::{Clock, Controller, Shadow};
use tenon_cluster::KubeCluster;
use tokio::runtime::{Builder, LocalOptions};
use tokio::signal::unix::{SignalKind, signal};

use crate::logging;
use crate::settings::{CloudChoice, Settings};
use endpoints::Endpoints;

/// An error is returned only while there is no log to put it in.
pub fn run(settings: Settings) -> anyhow::Result<ExitCode> {
    settings.cluster_name()?;
    let cloud = settings.cloud()?;
    let runtime = Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
    logging::start(&settings)?;
    // tokio polls the sockets after each wake of the future that it blocks on, which would be after each message.
    let task = runtime.spawn_local(async move { run_until_signalled(&settings, cloud).await });
    let outcome = runtime.block_on(task)?;
    // A plan that is still being computed has nobody left to act on it.
    runtime.shutdown_background();
    if let Err(error) = outcome {
        tracing::error!("{error:#}");
        return Ok(ExitCode::FAILURE);
    }
    tracing::info!("stopped");
    Ok(ExitCode::SUCCESS)
}

async fn run_until_signalled(settings: &Settings, cloud: CloudChoice) -> anyhow::Result<()> {
    let mut shutdown = pin!(shutdown_signal()?);
    tracing::info!(version = env!("CARGO_PKG_VERSION"), cluster = settings.cluster_name()?, "starting");
    settings.unused().for_each(|unused| unused.log());
    let replica = tokio::select! {
        replica = assemble(settings, cloud) => replica?,
        () = &mut shutdown => return Ok(()),
    };
    match replica {
        Replica::Shadow(shadow) => shadow.run(shutdown).await,
        Replica::Acting(controller, kubelets) => tokio::select! {
            () = controller.run(shutdown) => {}
            () = kubelets => anyhow::bail!("the simulated kubelets have stopped"),
        },
    }
    Ok(())
}

enum Replica {
    Acting(Box<Controller>, Kubelets),
    Shadow(Box<Shadow>),
}

type Kubelets = futures::future::LocalBoxFuture<'static, ()>;

async fn assemble(settings: &Settings, cloud: CloudChoice) -> anyhow::Result<Replica> {
    let endpoints = Endpoints::bind(settings).await?;
    let metrics = Metrics::default();
    let cluster = KubeCluster::from_environment(settings.rate_limit()).await?.with_metrics(&metrics);
    let config = settings.config(cluster.default_namespace(), lease_identity())?;
    let cluster: Arc<dyn Cluster> = Arc::new(cluster);
    let clock = Clock::starting_at(Timestamp::now());
    let (cloud, kubelets): (Arc<dyn Cloud>, Kubelets) = match cloud {
        #[cfg(feature = "aws")]
        CloudChoice::Aws => (
            Arc::new(tenon_aws::AwsCloud::from_environment().await?.with_metrics(&metrics)),
            Box::pin(std::future::pending()),
        ),
        CloudChoice::Simulated if config.shadow => {
            tracing::warn!("the cloud is simulated: its prices are not AWS's");
            (tenon_sim::unattached(clock, settings.cluster_name()?), Box::pin(std::future::pending()))
        }
        CloudChoice::Simulated => {
            tracing::warn!("the cloud is simulated: its nodes run no containers");
            let (cloud, kubelets) = tenon_sim::attach(cluster.clone(), clock, settings.cluster_name()?);
            (cloud, Box::pin(kubelets))
        }
    };
    if config.shadow {
        tracing::info!("in shadow mode, so nothing is written");
        let shadow = Shadow::new(config, cluster, cloud, clock, metrics);
        endpoints.serve(shadow.exporter(), shadow.readiness());
        return Ok(Replica::Shadow(Box::new(shadow)));
    }
    let controller = Controller::new(config, cluster, cloud, clock, metrics);
    endpoints.serve(controller.exporter(), controller.readiness());
    Ok(Replica::Acting(Box::new(controller), kubelets))
}

/// The handlers are in place once this returns, which matters to process 1: it ignores signals that have none.
fn shutdown_signal() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("shutting down");
    })
}

/// The suffix tells a restarted container from the one before it, which had the same host name.
fn lease_identity() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "tenon".into());
    format!("{}_{:016x}", host.trim(), fastrand::u64(..))
}
