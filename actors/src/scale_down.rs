//! Removes the surplus of static pools. That cannot be undone, so all that it rests on is read from the API server
//! itself first.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use tenon_model::{Pool, Symbol};
use tracing::warn;

use crate::feeds;
use crate::guard::guard;
use crate::ledger::VERDICT_LIFETIME;
use crate::services::Services;

const EVERY: Duration = Duration::from_secs(1);
/// Each try lists every claim and Node.
const BETWEEN_TRIES: Duration = Duration::from_secs(5);

pub(crate) async fn run(services: &Services) {
    if !services.config.gates.static_capacity {
        return;
    }
    loop {
        let pools = services.ledger.overfull_pools().await;
        if !pools.is_empty() {
            trim(services, &pools).await;
        }
        tokio::time::sleep(if pools.is_empty() { EVERY } else { BETWEEN_TRIES }).await;
    }
}

async fn trim(services: &Services, pools: &[Symbol]) {
    // One that has been deleted behind a lagging watch may be all the surplus there was.
    if guard("surplus-recounted") {
        feeds::catch_up(services).await;
    }
    let read = async |name: &Symbol| {
        let read = tokio::time::timeout(VERDICT_LIFETIME, services.get::<Pool>(name)).await;
        let read = read.map_err(|late| late.to_string()).and_then(|read| read.map_err(|error| error.to_string()));
        let pool = read.inspect_err(|error| warn!(pool = %name, error, "cannot verify a static pool's replicas"));
        pool.ok().map(|pool| (pool.meta.name, pool.meta.version))
    };
    let verified: BTreeMap<_, _> =
        join_all(pools.iter().filter(|_| guard("replicas-verified")).map(read)).await.into_iter().flatten().collect();
    services.ledger.trim(verified).await;
}
