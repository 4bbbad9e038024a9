//! Has the ledger look after static pools, and writes the status of overlays and buffers.

use std::time::Duration;

use serde_json::json;
use tracing::warn;

use crate::Gates;
use crate::ledger::StatusPatch;
use crate::ports::{ClusterError, Part};
use crate::services::Services;

const EVERY: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(10);

pub(crate) async fn run(services: &Services) {
    let Gates { node_overlay, static_capacity, capacity_buffer, .. } = services.config.gates;
    if !(node_overlay || static_capacity || capacity_buffer) {
        return;
    }
    loop {
        let mut pause = EVERY;
        for StatusPatch { object, version, status } in services.ledger.upkeep().await {
            let patch = json!({ "metadata": { "resourceVersion": version }, "status": status });
            match services.cluster.patch(&object, Part::Status, &patch).await {
                Ok(_) | Err(ClusterError::Conflict | ClusterError::NotFound) => {}
                Err(error) => {
                    warn!(kind = object.kind.name, name = %object.name, %error, "cannot write a status");
                    pause = AFTER_FAILURE;
                }
            }
        }
        tokio::time::sleep(pause).await;
    }
}
