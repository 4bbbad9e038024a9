//! A pass for the replicas of static pools, or for the headroom of buffers.

use tracing::debug;

use super::machine::Pass;
use crate::ledger::Standing;
use crate::ports::Kind;
use crate::recorder::About;
use crate::services::Services;

/// It is never complete, since what stands now may be used up or lost.
pub(super) async fn keep(services: &Services, kind: Standing) -> Pass {
    let gates = services.config.gates;
    let is_on = if kind == Standing::Replicas { gates.static_capacity } else { gates.capacity_buffer };
    let order = if is_on { services.ledger.standing_order(kind).await } else { None };
    let Some(mut order) = order else { return Pass::Complete };
    services.prepare(&mut order.snapshot);
    let (proposal, short) = services.plan(move || order.plan()).await;
    for (pool, obstacle) in short {
        let about = About::object(Kind::NODE_POOL, &pool.meta);
        services.recorder.warning(about, "FailedScheduling", format!("No node for a replica: {obstacle}"));
    }
    match services.ledger.fill(kind, proposal).await {
        Ok(_) => Pass::PodsLeft,
        Err(refusal) => {
            debug!(%refusal, "the cluster changed under the plan");
            Pass::Refused
        }
    }
}
