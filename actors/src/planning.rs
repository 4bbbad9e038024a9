//! What the provisioner and the disruption actor both do around the planner.

use tenon_planner::Snapshot;

use crate::Planning;
use crate::services::Services;

impl Services {
    /// Takes the offerings that are out of capacity out of a snapshot.
    pub fn note_shortages(&self, snapshot: &mut Snapshot) {
        for supply in &mut snapshot.supplies {
            supply.available = self.shortages.available(&supply.catalog, self.clock.now());
        }
    }

    pub async fn plan<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        match self.config.planning {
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
}
