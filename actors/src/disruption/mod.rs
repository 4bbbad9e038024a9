//! Voluntary commands, from choosing candidates to commit or abort: grant, taint, settle, consistent read, commit.

mod machine;

use tenon_model::{Claim, Node, Pool};
use tracing::info;

use self::machine::{Disruption, Effect, Event};
use crate::ActorName;
use crate::ledger::{Blocker, EmptyNode, Grant, Verification};
use crate::ports::{ClusterError, Kind};
use crate::recorder::About;
use crate::services::Services;

pub(crate) async fn run(services: &Services) {
    let perform = async |effect| match effect {
        Effect::Survey => Some(Event::Surveyed(services.ledger.changed_empty_nodes().await)),
        Effect::Request(nodes, most) => Some(Event::Granted(request(services, nodes, most).await)),
        Effect::Verify(grant, empty) => {
            verify(services, grant, &empty).await;
            Some(Event::Verified(empty.claim.meta.name.clone()))
        }
        Effect::Abort(grant, empty, cause) => {
            services.ledger.abort(grant).await;
            report_abort(services, &empty, cause);
            None
        }
    };
    services.actor(ActorName::Disruption).run(Disruption::new(services.config.settle), perform).await;
}

async fn request(services: &Services, nodes: Vec<EmptyNode>, most: usize) -> Vec<(Grant, EmptyNode)> {
    let claims = nodes.iter().map(|empty| empty.claim.meta.name.clone()).collect();
    let answers = services.ledger.request_removals(claims, most).await;
    let mut granted = Vec::new();
    for (answer, empty) in answers.into_iter().zip(nodes) {
        match answer {
            Ok(grant) => {
                info!(command = %grant.command(), node = %empty.node.meta.name, "removing an empty node");
                granted.push((grant, empty));
            }
            Err(Blocker::Budget) => {
                let about = About::object(Kind::NODE_POOL, &empty.pool.meta);
                services.recorder.normal(
                    about,
                    "DisruptionBlocked",
                    "The disruption budget allows no more empty nodes to go",
                );
            }
            Err(_) => {}
        }
    }
    granted
}

async fn verify(services: &Services, grant: Grant, empty: &EmptyNode) {
    let verdict = match read(services, empty).await {
        Ok(found) => services.ledger.commit(grant, found).await.map_err(|blocker| blocker.to_string()),
        Err(error) => {
            services.ledger.abort(grant).await;
            Err(format!("it could not be verified: {error}"))
        }
    };
    if let Err(cause) = verdict {
        report_abort(services, empty, &cause);
    }
}

/// Asks the API server itself, since any watch may be stalled. Bound pods come last, so that a pod that moves from
/// heading there to bound meanwhile is in one of the two lists.
async fn read(services: &Services, empty: &EmptyNode) -> Result<Verification, ClusterError> {
    let (began, name) = (services.clock.now(), &empty.node.meta.name);
    let heading_there = vec![("spec.nodeName", String::new()), ("status.nominatedNodeName", name.to_string())];
    let (node, claim, pool, mut pods) = futures::try_join!(
        services.get::<Node>(name),
        services.get::<Claim>(&empty.claim.meta.name),
        services.get::<Pool>(&empty.pool.meta.name),
        services.pods_where(heading_there),
    )?;
    pods.extend(services.pods_on(name).await?);
    Ok(Verification { began, node, claim, pool, pods })
}

fn report_abort(services: &Services, empty: &EmptyNode, cause: &str) {
    info!(node = %empty.node.meta.name, cause, "keeping the node after all");
    for about in [About::object(Kind::NODE, &empty.node.meta), About::object(Kind::NODE_CLAIM, &empty.claim.meta)] {
        services.recorder.normal(about, "DisruptionBlocked", format!("The node stays: {cause}"));
    }
}
