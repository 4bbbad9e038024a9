//! One round of a command. It asks the API server itself, since any watch may be stalled.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::try_join_all;
use tenon_model::{Namespace, Pod, Pool, Symbol, Version, after};
use tracing::{Instrument, warn};

use crate::decisions;
use crate::eviction::evict_all;
use crate::guard::guard;
use crate::ledger::{Findings, Grant, Holding, RoundOutcome, Target, VERDICT_LIFETIME, Verdict};
use crate::metrics::Planner;
use crate::ports::ClusterError;
use crate::services::Services;

/// Roughly how many requests a round makes.
pub(super) fn reads_of(grant: &Grant) -> usize {
    4 * grant.targets().len() + 2 * grant.destinations().len() + 2
}

/// Says whether it failed.
pub(super) async fn take(services: &Services, grant: Grant) -> bool {
    let span = decisions::span(grant.command());
    let round = async {
        let (grant, outcome) = read_and_act(services, grant).await;
        let has_failed = matches!(outcome, RoundOutcome::Failed(_));
        if let RoundOutcome::Failed(error) = &outcome {
            warn!(error, "cannot verify a command");
        }
        services.ledger.end_round(grant, outcome).await;
        has_failed
    };
    round.instrument(span).await
}

async fn read_and_act(services: &Services, mut grant: Grant) -> (Grant, RoundOutcome) {
    let too_slow = || RoundOutcome::Failed(format!("it took over {}s", VERDICT_LIFETIME.as_secs()));
    let lifetime = if guard("verdict-expires") { VERDICT_LIFETIME } else { 100 * VERDICT_LIFETIME };
    let found = match tokio::time::timeout(lifetime, read(services, &grant)).await {
        Ok(Ok(found)) => Arc::new(found),
        Ok(Err(error)) => return (grant, RoundOutcome::Failed(error.to_string())),
        Err(_) => return (grant, too_slow()),
    };
    let (deadline, mut rehearsed) = (after(found.began, lifetime), None);
    while services.clock.now() < deadline {
        let verdict;
        (grant, verdict) = services.ledger.judge(grant, found.clone(), rehearsed.take()).await;
        match verdict {
            Verdict::Pass => return (grant, RoundOutcome::Passed),
            Verdict::Rehearse(rehearsal) => {
                let plan = services.plan(move || tenon_planner::rehearse(rehearsal.snapshot, &rehearsal.routed));
                rehearsed = Some(services.metrics.time_plan(Planner::Rehearsal, plan).await.0);
            }
            Verdict::Evict(pods) => {
                let nodes: Vec<_> = grant.targets().iter().map(|target| &*target.node).collect();
                let outcomes = evict_all(services, &nodes, pods.iter().map(|pod| &**pod), deadline).await;
                return (grant, RoundOutcome::Evicted(outcomes));
            }
        }
    }
    (grant, too_slow())
}

async fn read(services: &Services, grant: &Grant) -> Result<Findings, ClusterError> {
    let began = services.clock.now();
    let destinations = grant.destinations().iter().filter(|_| guard("read-destinations"));
    let (nodes, ..) = futures::try_join!(
        try_join_all(grant.targets().iter().map(|target| read_target(services, target))),
        try_join_all(destinations.map(|holding| read_destination(services, holding))),
        read_rules(services, grant),
    )?;
    // Once the drain has begun, the API server enforces them.
    let moving = nodes.iter().flat_map(|(_, (_, pods))| pods).filter(|pod| pod.must_move() && !grant.has_begun());
    let namespaces: BTreeSet<_> = moving.map(|pod| &pod.needs.namespace).collect();
    let budgets = try_join_all(namespaces.into_iter().map(|namespace| services.pod_budgets_in(namespace))).await?;
    Ok(Findings { began, nodes: nodes.into_iter().collect(), pod_budgets: budgets.into_iter().flatten().collect() })
}

/// Bound pods come last, so that a pod that moves from heading there to bound meanwhile is in one of the two lists.
async fn read_target(services: &Services, target: &Target) -> Result<(Symbol, (Version, Vec<Arc<Pod>>)), ClusterError> {
    let name = &target.node.meta.name;
    let (node, _, mut pods) = futures::try_join!(
        async {
            if guard("read-node") { services.refresh(&*target.node).await } else { Ok(Some((*target.node).clone())) }
        },
        services.refresh(&*target.claim),
        services.pods_heading_to(name),
    )?;
    pods.retain(|_| guard("read-heading-pods"));
    pods.extend(services.pods_on(name).await?.into_iter().filter(|_| guard("read-bound-pods")));
    let version = node.ok_or(ClusterError::NotFound)?.meta.version;
    Ok((target.claim.meta.name.clone(), (version, pods.into_iter().map(Arc::new).collect())))
}

async fn read_destination(services: &Services, Holding { claim, node, .. }: &Holding) -> Result<(), ClusterError> {
    futures::try_join!(
        try_join_all(claim.iter().map(|claim| services.refresh(&**claim))),
        try_join_all(node.iter().map(|node| services.refresh(&**node))),
    )?;
    Ok(())
}

/// The budgets, the reasons and the pause.
async fn read_rules(services: &Services, grant: &Grant) -> Result<(), ClusterError> {
    if grant.has_begun() || !guard("read-rules") {
        return Ok(());
    }
    let pools: BTreeSet<_> = grant.targets().iter().filter_map(|target| target.claim.pool()).collect();
    let system = Symbol::from(Namespace::SYSTEM);
    futures::try_join!(
        try_join_all(pools.into_iter().map(|name| services.get::<Pool>(name))),
        services.get::<Namespace>(&system)
    )?;
    Ok(())
}
