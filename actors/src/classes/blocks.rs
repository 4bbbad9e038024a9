//! Drains the nodes of a capacity block before EC2 takes them. It goes by the claims' labels, since their class may
//! be broken, or may no longer select the block.

use std::collections::BTreeMap;
use std::time::Duration;

use tenon_ec2::wire::{ReservationKind, ReservationQuery, ReservationTarget};
use tracing::{info, warn};

use crate::decisions::Cause;
use crate::ledger::Doom;
use crate::services::Services;

const LOOK_EVERY: Duration = Duration::from_secs(60);
const BLOCK_ENDS: Doom = Doom { cause: Cause::BLOCK_ENDS, at_once: false };

pub(super) async fn drain_in_time(services: &Services) {
    if !services.config.gates.reserved_capacity {
        return;
    }
    loop {
        let wait = look(services).await;
        tokio::time::sleep(wait).await;
    }
}

/// Says when to look again. A block can be extended, so its end is read each time.
async fn look(services: &Services) -> Duration {
    let mut by_block = BTreeMap::<_, Vec<_>>::new();
    for holding in services.ledger.inventory().await {
        let Some(claim) = holding.claim.filter(|claim| !claim.meta.is_deleting()) else { continue };
        if let Some(block) = ReservationTarget::of(&claim.labels).filter(|one| one.kind == ReservationKind::Block) {
            by_block.entry(block.id).or_default().push((holding.host, claim.meta.uid.clone()));
        }
    }
    let mut wait = LOOK_EVERY;
    for (block, hosts) in by_block {
        let found = services.cloud.describe_reservations(&ReservationQuery::Id(block.clone())).await;
        let found = found.inspect_err(|error| warn!(block, %error, "cannot tell when a capacity block ends"));
        let Some(closes_at) = found.ok().and_then(|found| found.first()?.closes_at()) else { continue };
        if services.clock.now() < closes_at {
            wait = wait.min(services.clock.until(closes_at));
            continue;
        }
        for (host, uid) in hosts {
            if services.ledger.condemn(host.clone(), uid, BLOCK_ENDS).await {
                info!(%host, block, "draining a node whose capacity block is about to end");
            }
        }
    }
    wait
}
