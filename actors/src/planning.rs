//! What the provisioner and the disruption actor both do around the planner.

use std::time::Instant;

use tenon_planner::{Effort, Snapshot};

use crate::services::Services;
use crate::{Config, Planning};

impl Services {
    /// Adds what is not the ledger's to know: the offerings that are out of capacity, and how to plan.
    pub fn prepare(&self, snapshot: &mut Snapshot) {
        follow_settings(&self.config, snapshot);
        if self.config.planning == Planning::OffThread {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let deadline = Instant::now().checked_add(self.config.planning_deadline);
            snapshot.effort = Effort { extra_threads: cores - 1, deadline };
        }
        for supply in &mut snapshot.supplies {
            supply.available = self.shortages.available(&supply.pool.class.name, &supply.catalog, self.clock.now());
        }
    }

    pub async fn plan<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        run(self.config.planning, work).await
    }
}

pub(crate) fn follow_settings(config: &Config, snapshot: &mut Snapshot) {
    snapshot.ignores_preferences = config.ignores_preferences;
    snapshot.relaxes_min_values = config.relaxes_min_values;
    snapshot.replaces_spot = config.gates.spot_to_spot;
}

pub(crate) async fn run<T: Send + 'static>(planning: Planning, work: impl FnOnce() -> T + Send + 'static) -> T {
    match planning {
        Planning::Inline => work(),
        Planning::OffThread => {
            match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
                Ok(plan) => plan,
                Err(Ok(panic)) => std::panic::resume_unwind(panic),
                // The runtime is shutting down.
                Err(Err(_)) => std::future::pending().await,
            }
        }
    }
}
