//! What the provisioner and the disruption actor both do around the planner.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use tenon_planner::{Effort, Snapshot, Supply};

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
        // Many pools have one catalogue, and only a class that is out of addresses sees it differently.
        let (now, mut known) = (self.clock.now(), HashMap::new());
        for Supply { pool, catalog, available, .. } in &mut snapshot.supplies {
            let class = &pool.class.name;
            let key = (Arc::as_ptr(catalog), self.shortages.has_full_zones(class).then(|| class.clone()));
            available.clone_from(known.entry(key).or_insert_with(|| self.shortages.available(class, catalog, now)));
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
