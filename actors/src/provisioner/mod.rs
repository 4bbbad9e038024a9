//! Batches pending pods, plans capacity for them, and proposes the plan to the ledger.

mod machine;

use std::sync::Arc;

use tenon_planner::{HostId, Plan, PodRef, Snapshot, Unplaced};
use tracing::{debug, info};

use self::machine::{Effect, Event, Pass, Provisioner};
use crate::ledger::{ClaimOrder, Outlook, Proposal};
use crate::ports::Kind;
use crate::recorder::About;
use crate::services::Services;
use crate::{ActorName, Planning};

pub(crate) async fn run(services: &Services) {
    let perform = async |effect| {
        Some(match effect {
            Effect::AwaitDemand => Event::Demand(services.ledger.demand().await),
            Effect::Provision => Event::Finished(provision(services).await),
        })
    };
    let machine = Provisioner::new(services.config.batch_idle, services.config.batch_max);
    services.actor(ActorName::Provisioner).run(machine, perform).await;
}

async fn provision(services: &Services) -> Pass {
    let Some(Outlook { mut snapshot, set_aside }) = services.ledger.outlook().await else { return Pass::Complete };
    for supply in &mut snapshot.supplies {
        supply.available = services.shortages.available(&supply.catalog, services.clock.now());
        if supply.catalog.matching(&supply.pool.requirements).is_clear() {
            let about = About::object(Kind::NODE_POOL, &supply.pool.meta);
            services.recorder.warning(about, "NoCompatibleInstanceTypes", "No instance type meets its requirements");
        }
    }
    let pools = snapshot.supplies.iter().map(|supply| supply.pool.clone()).collect();
    let mut plan = plan(snapshot, services.config.planning).await;
    plan.unplaced.extend(set_aside);
    let proposal = Arc::new(Proposal { plan, pools });
    match services.ledger.propose(proposal.clone()).await {
        Ok(orders) => {
            announce(services, &proposal.plan, &orders);
            if proposal.plan.unplaced.is_empty() { Pass::Complete } else { Pass::PodsLeft }
        }
        Err(refusal) => {
            debug!(%refusal, "the cluster changed under the plan");
            Pass::Refused
        }
    }
}

async fn plan(snapshot: Snapshot, planning: Planning) -> Plan {
    let work = move || tenon_planner::provision(&snapshot);
    match planning {
        Planning::Inline => work(),
        Planning::OffThread => match tokio::task::spawn_blocking(work).await.map_err(|error| error.try_into_panic()) {
            Ok(plan) => plan,
            Err(Ok(panic)) => std::panic::resume_unwind(panic),
            // The runtime is shutting down.
            Err(Err(_)) => std::future::pending().await,
        },
    }
}

fn announce(services: &Services, plan: &Plan, orders: &[Arc<ClaimOrder>]) {
    let nominate = |pods: &[PodRef], host: &HostId| {
        for pod in pods {
            services.recorder.normal(About::pod(pod), "Nominated", format!("Pod should schedule on: {host}"));
        }
    };
    for order in orders {
        let planned = &order.planned;
        info!(
            claim = %order.name,
            pool = %planned.pool,
            pods = planned.pods.len(),
            requests = %planned.requests,
            cheapest = %planned.instance_type,
            usd_per_hour = planned.price.usd_per_hour(),
            "planned a node"
        );
        nominate(&planned.pods, &HostId::Claim(order.name.clone()));
    }
    for placement in &plan.placements {
        nominate(&placement.pods, &placement.host);
    }
    for Unplaced { pods, reason } in &plan.unplaced {
        debug!(pods = pods.len(), reason, "pods get no node");
        for pod in pods {
            services.recorder.warning(About::pod(pod), "FailedScheduling", format!("No node for this pod: {reason}"));
        }
    }
}
