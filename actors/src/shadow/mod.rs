//! Tenon beside another autoscaler: it watches, plans, and says what it would have done.
//!
//! None of the controller's actors runs, and both ports are wrapped in [`ReadOnly`] before anything else sees them.

mod mirror;
mod telling;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use tenon_model::after;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::warn;

use self::mirror::Mirror;
use self::telling::Teller;
use crate::metrics::{Exporter, Metrics};
use crate::ports::{Cloud, Cluster, ReadOnly};
use crate::preview::{Listing, Preview};
use crate::{Clock, Config, Readiness, planning};

const LEAST_REST: Duration = Duration::from_secs(30);
/// So that planning takes a tenth of the time at most.
const REST_PER_EFFORT: u32 = 9;
const LISTING_POLL: Duration = Duration::from_millis(500);
const PRICES_GOOD_FOR: Duration = Duration::from_secs(60 * 60);
const PRICES_RETRY: Duration = Duration::from_secs(5 * 60);

pub struct Shadow {
    config: Config,
    cluster: ReadOnly<dyn Cluster>,
    cloud: ReadOnly<dyn Cloud>,
    clock: Clock,
    metrics: Metrics,
    unlisted: watch::Sender<Option<usize>>,
}

impl Shadow {
    pub fn new(
        config: Config,
        cluster: Arc<dyn Cluster>,
        cloud: Arc<dyn Cloud>,
        clock: Clock,
        metrics: Metrics,
    ) -> Self {
        let (cluster, cloud) = (ReadOnly::new(cluster), ReadOnly::new(cloud));
        metrics.note_build();
        Self { config, cluster, cloud, clock, metrics, unlisted: watch::Sender::new(None) }
    }

    pub fn readiness(&self) -> Readiness {
        Readiness(self.unlisted.subscribe())
    }

    pub fn exporter(&self) -> Exporter {
        Exporter::from(self.metrics.clone())
    }

    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let (mirror, mut parts) = Mirror::new(&self.cluster, &self.config, &self.cloud.supported_node_classes());
        parts.push(self.keep_planning(mirror).boxed_local());
        tokio::select! {
            biased;
            () = shutdown => {}
            _ = FuturesUnordered::from_iter(parts).into_future() => {}
        }
    }

    async fn keep_planning(&self, mirror: Mirror) {
        while !mirror.is_listed() {
            sleep(LISTING_POLL).await;
        }
        self.unlisted.send_replace(Some(0));
        let (mut teller, mut listing, mut next_listing) = (Teller::default(), None, Timestamp::MIN);
        loop {
            if self.clock.now() >= next_listing {
                let fresh = Listing::from_aws(&self.cloud, &self.config, self.clock.now()).await;
                let fresh = fresh.inspect_err(|error| warn!(%error, "cannot read what EC2 sells")).ok();
                next_listing = after(self.clock.now(), if fresh.is_some() { PRICES_GOOD_FOR } else { PRICES_RETRY });
                listing = fresh.or(listing);
            }
            let began = self.clock.now();
            let mut scene = mirror.scene(began);
            scene.kubernetes_version = self.cluster.kubernetes_version().await.ok();
            let cloud = listing.is_some().then_some(&self.cloud as &dyn Cloud);
            let built_in = || Cow::Owned(Listing::built_in(self.cloud.region(), &scene));
            let on_sale = listing.as_ref().map_or_else(built_in, Cow::Borrowed);
            let preview = Preview::new(scene, &on_sale, cloud, self.config.clone()).await;
            let forecast = planning::run(self.config.planning, move || preview.plan_in_turn()).await;
            let effort = self.clock.now().duration_since(began).unsigned_abs();
            teller.log(&forecast);
            telling::export(&forecast, effort, &self.metrics);
            sleep(effort.saturating_mul(REST_PER_EFFORT).max(LEAST_REST)).await;
        }
    }
}
