use std::io::{self, Write};

use tokio::time::Instant;

use super::text::Text;
use super::{Metrics, conditions, nodes, pods, process, supply};
use crate::launcher::Shortages;
use crate::ledger::{Census, LedgerHandle};

/// Where a replica's metrics are read from.
#[derive(Clone)]
pub struct Exporter {
    metrics: Metrics,
    state: Option<(LedgerHandle, Shortages)>,
}

/// A replica's metrics, not yet rendered. It shares the ledger's values, so it is small and quick to take.
pub struct Scrape {
    metrics: Metrics,
    /// Only a leader has one.
    state: Option<(Census, Shortages)>,
    now: Instant,
}

/// Serves only what has been recorded.
impl From<Metrics> for Exporter {
    fn from(metrics: Metrics) -> Self {
        Self { metrics, state: None }
    }
}

impl Exporter {
    pub(crate) fn new(metrics: Metrics, ledger: LedgerHandle, shortages: Shortages) -> Self {
        Self { metrics, state: Some((ledger, shortages)) }
    }

    /// It waits for the ledger, so the controller must be running.
    pub async fn scrape(&self) -> Scrape {
        let state = match &self.state {
            Some((ledger, shortages)) => ledger.census().await.map(|census| (census, shortages.clone())),
            None => None,
        };
        Scrape { metrics: self.metrics.clone(), state, now: Instant::now() }
    }
}

impl Scrape {
    pub const CONTENT_TYPE: &'static str = "text/plain; version=0.0.4; charset=utf-8";

    /// For a large cluster that is seconds of work and hundreds of megabytes, in small writes. Call it off the actors'
    /// thread.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let out = &mut Text::new(out);
        self.metrics.write(out, self.now)?;
        process::write(out)?;
        let Some((census, shortages)) = &self.state else { return Ok(()) };
        supply::write(out, census, shortages)?;
        pods::write_totals(out, census)?;
        if let Some(objects) = &census.objects {
            conditions::write(out, census, objects)?;
            nodes::write(out, objects, census.now)?;
            pods::write_each(out, census, objects)?;
        }
        Ok(())
    }
}
