use std::sync::Arc;

use crate::launcher::Shortages;
use crate::ledger::LedgerHandle;
use crate::metrics::Metrics;
use crate::metrics::runtime::ActorMeter;
use crate::ports::{Cloud, Cluster};
use crate::recorder::Recorder;
use crate::shell::{Machine, Unstarted};
use crate::warm::Warm;
use crate::{ActorName, Clock, Config};

/// What an actor's effects may reach. Its state machine sees none of it.
pub(crate) struct Services {
    pub cluster: Arc<dyn Cluster>,
    pub cloud: Arc<dyn Cloud>,
    pub config: Config,
    pub clock: Clock,
    pub ledger: LedgerHandle,
    pub recorder: Recorder,
    pub shortages: Shortages,
    pub metrics: Metrics,
    pub warm: Warm,
}

impl Services {
    /// An actor with the mailbox that is configured for `name`.
    pub fn actor<M: Machine>(&self, name: ActorName) -> Unstarted<M> {
        Unstarted::new(ActorMeter::new(&self.metrics, name, &self.config), self.clock)
    }
}
