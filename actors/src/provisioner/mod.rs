//! Batches pending pods, plans capacity for them, and proposes the plan to the ledger.

mod machine;
mod standing;
mod zones;

use std::collections::HashSet;
use std::sync::Arc;

use tenon_model::Pool;
use tenon_planner::{HostId, PodRef, Snapshot, Unplaced};
use tracing::debug;

use self::machine::{Effect, Event, Pass, Provisioner};
use crate::ledger::{ClaimOrder, Outlook, Proposal, Standing};
use crate::metrics::{Planner, karpenter};
use crate::ports::Kind;
use crate::recorder::About;
use crate::services::Services;
use crate::{ActorName, decisions};

/// For each cause. With no pool ready, thousands of like events would only load the API server.
const MOST_TOLD_OF_NO_POOL: usize = 100;

pub(crate) async fn run(services: &Services) {
    let perform = async |effect| {
        Some(match effect {
            Effect::AwaitDemand => Event::Demand(services.ledger.demand().await),
            Effect::Provision => {
                let replicas = standing::keep(services, Standing::Replicas).await;
                let pods = provision(services).await;
                Event::Finished(replicas.max(pods).max(standing::keep(services, Standing::Headroom).await))
            }
        })
    };
    let machine = Provisioner::new(services.config.batch_idle, services.config.batch_max);
    services.actor(ActorName::Provisioner).run(machine, perform).await;
}

async fn provision(services: &Services) -> Pass {
    let (outlook, metrics) = (services.ledger.outlook().await, &services.metrics);
    let unplaced = metrics.of(&karpenter::UNPLACED_PODS, [ActorName::Provisioner.as_str()]);
    meter_demand(services, outlook.as_ref());
    let Some(Outlook { mut snapshot, set_aside }) = outlook else {
        unplaced.set(0.0);
        return Pass::Complete;
    };
    services.prepare(&mut snapshot);
    let pools = snapshot.supplies.iter().map(|supply| supply.pool.clone()).collect();
    let planner = Planner::Provision { pods: snapshot.pending.len() };
    let work = move || (tenon_planner::provision(&snapshot), pools_without_types(&snapshot));
    let ((mut plan, barren), _) = metrics.time_plan(planner, services.plan(work)).await;
    for pool in barren {
        let about = About::object(Kind::NODE_POOL, &pool.meta);
        services.recorder.warning(about, "NoCompatibleInstanceTypes", "No instance type meets its requirements");
    }
    unplaced.set(count(&plan.unplaced));
    plan.unplaced.extend(set_aside);
    let proposal = Arc::new(Proposal { plan, pools });
    match services.ledger.propose(proposal.clone()).await {
        Ok(orders) => {
            announce(services, &proposal, &orders);
            if proposal.plan.unplaced.is_empty() { Pass::Complete } else { Pass::PodsLeft }
        }
        Err(refusal) => {
            debug!(%refusal, "the cluster changed under the plan");
            Pass::Refused
        }
    }
}

/// It reads every pool's whole catalogue, so it runs with the planner.
fn pools_without_types(snapshot: &Snapshot) -> Vec<Arc<Pool>> {
    let barren = snapshot.supplies.iter().filter(|one| one.catalog.matching(&one.pool.requirements).is_clear());
    barren.map(|supply| supply.pool.clone()).collect()
}

fn count(left: &[Unplaced]) -> f64 {
    left.iter().map(|left| left.pods.len()).sum::<usize>() as f64
}

fn meter_demand(Services { metrics, .. }: &Services, outlook: Option<&Outlook>) {
    metrics.of(&karpenter::IGNORED_PODS, []).set(outlook.map_or(0.0, |outlook| count(&outlook.set_aside)));
    metrics.clear(&karpenter::PENDING_BY_ZONE);
    for (zone, pods) in outlook.into_iter().flat_map(|outlook| zones::pending_by_zone(&outlook.snapshot)) {
        metrics.of(&karpenter::PENDING_BY_ZONE, [ActorName::Provisioner.as_str(), zone]).set(pods as f64);
    }
}

fn announce(services: &Services, Proposal { plan, pools }: &Proposal, orders: &[Arc<ClaimOrder>]) {
    let nominate = |pods: &[PodRef], host: &HostId| {
        for pod in pods {
            services.recorder.normal(About::pod(pod), "Nominated", format!("Pod should schedule on: {host}"));
        }
    };
    for order in orders {
        let planned = &order.planned;
        debug!(
            decision = decisions::launch_id(&order.name),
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
        for pod in sample(pods, if pools.is_empty() { MOST_TOLD_OF_NO_POOL } else { pods.len() }) {
            services.recorder.warning(About::pod(pod), "FailedScheduling", format!("No node for this pod: {reason}"));
        }
    }
}

/// The first so many, and one of each other workload. Replicas differ in their names' ends.
fn sample(pods: &[PodRef], first: usize) -> impl Iterator<Item = &PodRef> {
    let mut workloads = HashSet::new();
    pods.iter().enumerate().filter_map(move |(turn, pod)| {
        let stem = pod.name.rsplit_once('-').map_or(&*pod.name, |(stem, _)| stem);
        (workloads.insert((&pod.namespace, stem)) || turn < first).then_some(pod)
    })
}
