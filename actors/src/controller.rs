use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tenon_model::Version;
use tokio::sync::watch;
use tracing::warn;

use crate::guard::guard;
use crate::launcher::{self, Shortages};
use crate::lease::Election;
use crate::ledger::{Ledger, LedgerActor, LedgerHandle};
use crate::metrics::runtime::ActorMeter;
use crate::metrics::{Exporter, Metrics, karpenter, own};
use crate::ports::{Cloud, Cluster};
use crate::recorder::{EventWriter, Recorder};
use crate::services::Services;
use crate::shell::Unstarted;
use crate::warm::{self, Warm};
use crate::{ActorName, Clock, Config, collector, disruption, feeds, interruption, lifecycle, pools, provisioner};

/// One replica of Tenon.
pub struct Controller {
    services: Services,
    ledger: Unstarted<LedgerActor>,
    events: EventWriter,
    unlisted: watch::Sender<Option<usize>>,
}

/// Whether a replica has seen the whole cluster. A standby is ready too.
#[derive(Clone)]
pub struct Readiness(pub(crate) watch::Receiver<Option<usize>>);

impl Readiness {
    pub fn is_ready(&self) -> bool {
        *self.0.borrow() == Some(0)
    }
}

impl Controller {
    pub fn new(
        config: Config,
        cluster: Arc<dyn Cluster>,
        cloud: Arc<dyn Cloud>,
        clock: Clock,
        metrics: Metrics,
    ) -> Self {
        metrics.note_controller();
        // A standby reports the capacities of the actors that it would run, too.
        for actor in ActorName::ALL {
            ActorMeter::new(&metrics, actor, &config);
        }
        let ledger = Unstarted::new(ActorMeter::new(&metrics, ActorName::Ledger, &config), clock);
        let (recorder, events) = Recorder::new(clock, metrics.clone());
        let (handle, shortages) = (LedgerHandle::new(ledger.mailbox()), Shortages::default());
        let warm = Warm::default();
        let services = Services { cluster, cloud, config, clock, ledger: handle, recorder, shortages, metrics, warm };
        Self { services, ledger, events, unlisted: watch::Sender::new(None) }
    }

    pub fn readiness(&self) -> Readiness {
        Readiness(self.unlisted.subscribe())
    }

    pub fn exporter(&self) -> Exporter {
        let Services { metrics, ledger, shortages, .. } = &self.services;
        Exporter::new(metrics.clone(), ledger.clone(), shortages.clone())
    }

    /// Runs every actor inside this one future, until `shutdown`. Dropping it is as abrupt as a crash.
    ///
    /// Its parts are kept in `FuturesUnordered`, which polls only those that were woken. A `join!` would poll all of them
    /// for every pod event.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self { services, ledger, events, unlisted } = self;
        let classes = services.cloud.supported_node_classes();
        let class_labels = classes.iter().map(|class| class.label().into()).collect();
        let machine =
            LedgerActor::new(Ledger::new(&services.config, class_labels).with_metrics(services.metrics.clone()));
        let election = services
            .config
            .lease
            .as_ref()
            .map(|lease| Election::new(&*services.cluster, lease, services.clock, &services.metrics));
        let acting = async {
            // The sender is alive, so this cannot fail.
            let _ = unlisted.subscribe().wait_for(|count| *count == Some(0)).await;
            match &election {
                Some(election) => take_turns(&services, election).await,
                None => lead_unelected(&services).await,
            }
        };
        let parts = [
            ledger.run(machine, async |never| match never {}).boxed_local(),
            acting.boxed_local(),
            feeds::run(&services, &unlisted).boxed_local(),
            warm::keep(&services).boxed_local(),
            events.run(&*services.cluster).boxed_local(),
        ];
        tokio::select! {
            biased;
            () = shutdown => {}
            _ = FuturesUnordered::from_iter(parts).into_future() => {}
        }
        if let Some(election) = &election {
            election.release().await;
        }
    }
}

async fn take_turns(services: &Services, election: &Election<'_>) {
    loop {
        let lease = election.acquire().await;
        {
            let mut term = Box::pin(lead(services, lease));
            let mut holding = pin!(election.hold(async || services.ledger.ping().await));
            // No actor takes a step unless the lease is good at that moment.
            poll_fn(|context| match holding.as_mut().poll(context) {
                Poll::Pending if election.is_leader() => term.as_mut().poll(context),
                _ => Poll::Ready(()),
            })
            .await;
        }
        election.resign();
        warn!("lost the lease, so standing by");
        end_term(services).await;
    }
}

/// Two replicas that elect no leader depose each other, so each gives the other time to finish or to be stopped.
async fn lead_unelected(services: &Services) {
    loop {
        lead(services, Version::default()).await;
        warn!("another replica is acting, and leader election is off");
        end_term(services).await;
        tokio::time::sleep(Duration::from_secs(60)).await;
    }
}

/// One term, which ends when a later leader is seen.
async fn lead(services: &Services, lease: Version) {
    let metrics = &services.metrics;
    let (synced, unsynced_time) = (metrics.of(&karpenter::SYNCED, []), metrics.of(&karpenter::UNSYNCED_TIME, []));
    unsynced_time.count_from(tokio::time::Instant::now());
    if guard("catch-up") {
        feeds::catch_up(services).await;
    }
    services.ledger.begin_term(lease).await;
    unsynced_time.set(0.0);
    synced.set(1.0);
    metrics.of(&own::LEADER, []).set(1.0);
    tokio::select! {
        biased;
        () = services.ledger.deposal() => {}
        () = act(services) => {}
    }
}

async fn end_term(services: &Services) {
    services.metrics.of(&own::LEADER, []).set(0.0);
    services.metrics.end_term();
    services.ledger.end_term().await;
}

/// The actors that act. They start afresh from what is stored, and stop the moment that this future is dropped.
async fn act(services: &Services) {
    let (launcher, classes) = launcher::start(services);
    let actors = [
        interruption::run(services).boxed_local(),
        classes.boxed_local(),
        collector::run(services).boxed_local(),
        crate::repair::run(services).boxed_local(),
        crate::scale_down::run(services).boxed_local(),
        crate::upkeep::run(services).boxed_local(),
        pools::run(services).boxed_local(),
        provisioner::run(services).boxed_local(),
        disruption::run(services).boxed_local(),
        lifecycle::run(services, &launcher).boxed_local(),
    ];
    FuturesUnordered::from_iter(actors).collect::<()>().await;
}
