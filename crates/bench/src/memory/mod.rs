//! The real controller's resident memory, on a cluster at Kubernetes' limits that is itself stored nowhere.

mod cluster;
mod nodes;
pub mod objects;
mod pods;

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use tenon_actors::metrics::{Metrics, Scrape};
use tenon_actors::ports::{Cloud, Kind};
use tenon_actors::{Clock, Config, Controller};

use self::cluster::GeneratedCluster;
use self::objects::Objects;
use crate::{grouped, print_heading};

const CLUSTER_NAME: &str = "large";
const NODES: usize = 5000;
/// The heap that one leaves behind is not all of use to the next.
const LEAST_RELISTINGS: usize = 3;
/// It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(30 * 60);

pub fn table() -> Result<()> {
    let pods = grouped(NODES * objects::PODS_ON_A_NODE);
    print_heading(&format!("Memory with {} nodes and {pods} pods", grouped(NODES)), &["After", "Resident", "Peak"]);
    run(NODES, |stage| {
        println!("| {stage} | {} MiB | {} MiB |", mebibytes("VmRSS")?, mebibytes("VmHWM")?);
        Ok(())
    })
}

fn mebibytes(field: &str) -> Result<u64> {
    mebibytes_of(std::process::id(), field)
}

pub fn mebibytes_of(process: u32, field: &str) -> Result<u64> {
    let path = format!("/proc/{process}/status");
    let status = std::fs::read_to_string(&path).context("memory can be measured only on Linux")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    let kibibytes = line.and_then(|line| line.split_whitespace().nth(1)?.parse::<u64>().ok());
    Ok(kibibytes.with_context(|| format!("{path} has no {field}"))?.div_ceil(1024))
}

/// On one thread, with plans made on others, as the binary runs it.
fn run(nodes: usize, report: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
    let outcome = runtime.block_on(async { tokio::time::timeout(PATIENCE, stages(nodes, report)).await });
    runtime.shutdown_background();
    outcome.context("the controller did not get through every stage")?
}

async fn stages(nodes: usize, mut report: impl FnMut(&str) -> Result<()>) -> Result<()> {
    let clock = Clock::starting_at(Timestamp::now());
    let objects = Arc::new(Objects::new(nodes, clock.now())?);
    let cloud = cloud_with_the_instances(objects.clone(), clock).await?;
    let cluster = Arc::new(GeneratedCluster::new(objects, None));
    report("Setting up the simulated EC2, which the rows below include")?;

    let config = Config::new(CLUSTER_NAME);
    let controller = Controller::new(config, cluster.clone(), cloud, clock, Metrics::default());
    let (readiness, exporter) = (controller.readiness(), controller.exporter());
    let steps = async {
        while !readiness.is_ready() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        report("The first listing")?;
        // A relisting holds a second copy of each object, and a search may come at any moment of it.
        // So may a scrape, which keeps the versions that it began with.
        let (mut relistings, mut scraped) = (0, 0);
        while !cluster.has_seen_a_search()? || relistings < LEAST_RELISTINGS {
            let scrape = render(exporter.scrape().await);
            scraped = futures::try_join!(scrape, cluster.relist())?.0.lines;
            relistings += 1;
        }
        ensure!(scraped > nodes * objects::PODS_ON_A_NODE, "a scrape had only {scraped} lines");
        report("Relistings of every kind, during scrapes and a consolidation search")?;
        let began = Instant::now();
        let (taken, pause) = (exporter.scrape().await, began.elapsed());
        let Counted { lines, bytes } = render(taken).await?;
        let (lines, size, took) = (grouped(lines), bytes >> 20, began.elapsed());
        report(&format!("A scrape of {lines} lines and {size} MiB in {took:.1?}, {pause:.0?} of it in the ledger"))
    };
    tokio::select! {
        outcome = steps => outcome,
        () = controller.run(std::future::pending()) => bail!("the controller stopped"),
    }
}

#[derive(Default)]
struct Counted {
    lines: usize,
    bytes: usize,
}

impl Write for Counted {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.lines += usize::from(text.ends_with(b"\n"));
        self.bytes += text.len();
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// On another thread, as the endpoint does it.
async fn render(scrape: Scrape) -> Result<Counted> {
    let mut counted = Counted::default();
    Ok(tokio::task::spawn_blocking(move || scrape.write(&mut counted).map(|()| counted)).await??)
}

/// The simulated cloud learns its instances from their Nodes. Its kubelets have no other work here.
async fn cloud_with_the_instances(objects: Arc<Objects>, clock: Clock) -> Result<Arc<dyn Cloud>> {
    let only_nodes = Arc::new(GeneratedCluster::new(objects, Some(Kind::NODE)));
    let (cloud, kubelets) = tenon_sim::attach(only_nodes, clock, CLUSTER_NAME);
    tokio::select! {
        first_answer = cloud.describe_cluster(CLUSTER_NAME) => drop(first_answer?),
        () = kubelets => bail!("the simulated kubelets stopped"),
    }
    Ok(cloud)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_controller_finds_a_generated_cluster_in_order_and_searches_it() {
        let mut peaks = Vec::new();
        run(objects::REPLICAS, |_| mebibytes("VmHWM").map(|peak| peaks.push(peak))).unwrap();
        assert!(peaks.len() == 4 && peaks[0] > 0, "{peaks:?}");
    }
}
