//! Carries out what the node class actor decides.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenon_model::{Symbol, keys};
use tracing::warn;

use super::machine::{Done, Effect, Event, Job};
use super::object::{ClassObject, KIND, class_ref};
use super::{discovery, dry_run, judging, profiles};
use crate::launcher::Templates;
use crate::ports::{CloudError, ClusterError, Json, ObjectKey, Part};
use crate::recorder::About;
use crate::services::Services;

pub(super) async fn perform(services: &Services, templates: &Templates, effect: Effect) -> Event {
    match effect {
        Effect::DescribeCluster => {
            let facts = discovery::cluster_facts(&*services.cloud, &*services.cluster, &services.config).await;
            Event::Cluster(facts.inspect_err(|error| warn!(%error, "cannot describe the cluster")))
        }
        Effect::FindServiceCidr => {
            let found = discovery::service_cidr(&*services.cloud, &services.config).await;
            Event::ServiceCidr(found.inspect_err(|error| warn!(%error, "cannot find the cluster's service CIDR")))
        }
        Effect::Offer(offers) => {
            for (name, offer) in offers {
                services.ledger.offer_catalog(class_ref(name), offer).await;
            }
            Event::Offered
        }
        Effect::Judge(inquiry) => Event::Judged(judging::judge(services, inquiry).await),
        Effect::Job(class, job) => {
            let done = run(services, templates, &class, job).await;
            Event::Done(class, done)
        }
    }
}

async fn run(services: &Services, templates: &Templates, class: &ClassObject, job: Job) -> Done {
    let (cloud, now) = (&*services.cloud, services.clock.now());
    let log = |error: &CloudError| warn!(class = %class.meta.name, %error, "cannot resolve a node class");
    match job {
        Job::FindSubnets(spec) => Done::Subnets(discovery::subnets(cloud, &spec.subnets, now).await.inspect_err(log)),
        Job::FindSecurityGroups(spec) => {
            Done::SecurityGroups(discovery::security_groups(cloud, &spec.security_groups).await.inspect_err(log))
        }
        Job::FindImages { settings, version, known } => {
            Done::Images(discovery::images(cloud, &settings.images, &version, &known, now).await.inspect_err(log))
        }
        Job::FindReservations(spec) => {
            Done::Reservations(discovery::reservations(cloud, &spec.launch.reservations, now).await.inspect_err(log))
        }
        Job::FindPlacementGroup(selector) => {
            Done::PlacementGroup(cloud.describe_placement_group(&selector).await.inspect_err(log))
        }
        Job::DryRun(resolved) => {
            let log = |error: &CloudError| warn!(class = %class.meta.name, %error, "cannot try a launch");
            Done::DryRun(dry_run::run(services, templates, class, &resolved).await.inspect_err(log))
        }
        Job::EnsureProfile { role, recorded } => {
            Done::Profile(profiles::ensure(cloud, &services.config, class, &role, recorded).await.inspect_err(log))
        }
        Job::AddFinalizer => set_finalizers(services, class, class.meta.finalizers_with(keys::CLASS_FINALIZER)).await,
        Job::WriteStatus(status) => {
            let patch = json!({"metadata": {"resourceVersion": class.meta.version}, "status": status});
            write(services, class, Part::Status, &patch).await
        }
        Job::Finalize { spared } => finalize(services, templates, class, &spared).await,
    }
}

async fn set_finalizers(services: &Services, class: &ClassObject, finalizers: Vec<Symbol>) -> Done {
    let patch = json!({"metadata": {"resourceVersion": class.meta.version, "finalizers": finalizers}});
    write(services, class, Part::Main, &patch).await
}

async fn write(services: &Services, class: &ClassObject, part: Part, patch: &Value) -> Done {
    let key = ObjectKey::global(KIND, class.meta.name.clone());
    let read = |json: Json| ClassObject::read(json.get()).ok();
    match services.cluster.patch(&key, part, patch).await {
        Ok(json) => read(json).map_or(Done::WriteFailed(None), Done::Wrote),
        // The watch may be far behind.
        Err(ClusterError::Conflict) => Done::WriteFailed(services.cluster.get(&key).await.ok().and_then(read)),
        Err(ClusterError::NotFound) => Done::WriteFailed(None),
        Err(error) => {
            warn!(class = %class.meta.name, %error, "cannot write a node class");
            Done::WriteFailed(None)
        }
    }
}

async fn finalize(services: &Services, templates: &Templates, class: &ClassObject, spared: &BTreeSet<String>) -> Done {
    const NAMED: usize = 5;
    let about = About::object(KIND, &class.meta);
    let claims = services.ledger.claims_of_class(class_ref(class.meta.name.clone())).await;
    if !claims.is_empty() {
        let names = claims.iter().take(NAMED).map(Symbol::as_str).collect::<Vec<_>>().join(", ");
        let more = if claims.len() > NAMED { " and others" } else { "" };
        let message = format!("Waiting on NodeClaim termination for {names}{more}");
        services.recorder.normal(about, "WaitingOnNodeClaimTermination", message);
        return Done::ClaimsRemain;
    }
    let profiles = profiles::delete_all(&*services.cloud, &services.config, class, spared);
    if let Err(error) = futures::try_join!(profiles, templates.delete_of_class(&class.meta.name)) {
        warn!(class = %class.meta.name, %error, "cannot clean up after a node class");
        services.recorder.warning(about, "FailedCleanup", format!("Cannot delete what the class owns: {}", error.code));
        return Done::WriteFailed(None);
    }
    set_finalizers(services, class, class.meta.finalizers_without(keys::CLASS_FINALIZER)).await
}
