//! Finds what has lost its other half: instances with no claim, claims and Nodes with no instance, and instance
//! profiles that nothing uses.
//!
//! Listings and the ledger only name suspects, so a pass that finds none asks nothing of the API server. Whatever is
//! then done follows from consistent reads, and a read that fails ends the pass.

mod examine;
mod machine;
mod profiles;
mod suspects;

use tenon_ec2::tags;
use tenon_ec2::wire::Instance;
use tracing::warn;

use self::machine::{Collector, Effect, Event};
use self::suspects::Survey;
use crate::ActorName;
use crate::guard::guard;
use crate::metrics::CloudMethod;
use crate::ports::{CloudError, ClusterError};
use crate::services::Services;

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error("an object is unreadable: {0}")]
    Unreadable(#[from] serde_json::Error),
}

pub(crate) async fn run(services: &Services) {
    let complain = |error: &ReadError| warn!(%error, "cannot collect garbage");
    let perform = async |effect| match effect {
        Effect::Survey => Some(Event::Surveyed(survey(services).await.inspect_err(complain).ok())),
        Effect::Examine(suspects) => {
            Some(Event::Examined(examine::examine(services, suspects).await.inspect_err(complain).unwrap_or_default()))
        }
        Effect::FindUnusedProfiles => {
            Some(Event::UnusedProfiles(profiles::unused(services).await.inspect_err(complain).ok()))
        }
        Effect::DeleteProfiles(unused) => {
            profiles::delete(services, &unused).await;
            None
        }
    };
    let class_labels = services.cloud.supported_node_classes().iter().map(|class| class.label()).collect();
    let machine = Collector::new(class_labels, !services.config.isolated_vpc, services.clock.now());
    services.actor(ActorName::Collector).run(machine, perform).await;
}

async fn survey(services: &Services) -> Result<Survey, ReadError> {
    let instances = cluster_instances(services).await?;
    Ok(Survey { instances, holdings: services.ledger.inventory().await })
}

async fn cluster_instances(services: &Services) -> Result<Vec<Instance>, CloudError> {
    let filters = tags::launched_from(&services.config.cluster_name, None);
    services.metrics.cloud(CloudMethod::List, services.cloud.describe_instances(&filters)).await
}

/// A read that fails proves nothing absent.
fn whole<T: Default>(read: Result<T, impl Into<ReadError>>) -> Result<T, ReadError> {
    if guard("collect-on-whole-listings") { read.map_err(Into::into) } else { Ok(read.unwrap_or_default()) }
}
