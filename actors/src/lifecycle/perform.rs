//! Carrying out one step.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_ec2::wire::{Filter, Instance, instance_id};
use tenon_model::{Claim, Labels, Symbol, keys};
use tracing::{Instrument, debug, info, info_span, warn};

use super::agenda::{Action, Ending};
use super::gate::Gate;
use super::machine::{Job, Outcome};
use super::{drain, launch, patches, reporting, termination};
use crate::command_record::CommandRecord;
use crate::launcher::Launcher;
use crate::ledger::{Intent, Target};
use crate::metrics::CloudMethod;
use crate::ports::{CloudError, ClusterError, Kind, Part};
use crate::services::Services;

#[derive(Debug, thiserror::Error)]
pub(super) enum StepError {
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error("{0}")]
    Other(String),
}

/// A step that fails is still due, so the machine tries it again.
pub(super) async fn perform(services: &Services, launcher: &Launcher, gate: &Gate, job: &mut Job) -> Outcome {
    let decision = reporting::decision_span(job);
    let logged = async {
        let span = info_span!("lifecycle", host = %job.host);
        reporting::note_deletion_by_others(services, job).await;
        let outcome = act(services, launcher, gate, job).instrument(span).await;
        let is_overtaken = matches!(outcome, Err(StepError::Cluster(ClusterError::Conflict | ClusterError::NotFound)));
        // A deletion that seems to have failed may have been stored.
        job.progress.is_removal_logged |=
            matches!(job.step.action, Action::DeleteClaim(..) | Action::DeleteNode(_)) && !is_overtaken;
        let (host, step) = (&job.host, job.step.name);
        match outcome {
            Ok(outcome) => {
                debug!(%host, step, "step done");
                outcome
            }
            Err(_) if is_overtaken => {
                debug!(%host, step, "step overtaken by another write");
                Outcome::Overtaken
            }
            Err(error) => {
                warn!(%host, step, %error, "step failed");
                Outcome::Failed
            }
        }
    };
    logged.instrument(decision).await
}

async fn act(services: &Services, launcher: &Launcher, gate: &Gate, job: &mut Job) -> Result<Outcome, StepError> {
    let Job { host, case, step, progress } = job;
    match &step.action {
        Action::Create(order) => {
            let planned = &order.planned;
            let mut claim = tenon_api::new_claim(
                &order.pool,
                &order.name,
                &planned.labels,
                &planned.requirements,
                &planned.requests,
            );
            tenon_api::set_min_values(&mut claim, &planned.min_values, planned.relaxes_min_values);
            claim["metadata"]["annotations"][keys::ORIGIN] = json!(crate::preview::origin::record(planned));
            if let Some(reason) = order.replaces {
                claim["metadata"]["annotations"][keys::REPLACES] = json!(reason);
            }
            let created = services.create::<Claim>(&order.name, &claim).await?;
            reporting::created(services, order, &created);
        }
        // A create that seemed to fail may have been stored.
        Action::CancelOrder(name) => match services.get::<Claim>(name).await {
            Err(ClusterError::NotFound) => services.ledger.cancel_order(name.clone()).await,
            found => drop(found?),
        },
        Action::Launch(claim) => {
            let launched = launch::launch(services, launcher, claim, case).await;
            progress.launch_tried_at.get_or_insert(services.clock.now());
            launched?;
        }
        Action::Tag(claim) => tag(services, claim).await?,
        Action::Hint => {
            gate.pass(host.clone(), case.has_holes).await;
            progress.may_open = true;
        }
        Action::PatchClaim(claim, patch) => {
            services.patch(&**claim, Part::Main, patch.clone()).await?;
            reporting::finalized(services, Kind::NODE_CLAIM, &claim.meta, patch);
        }
        Action::PatchStatus(claim, patch) => write_status(services, claim, patch.clone()).await?,
        Action::PatchNode(node, patch) => {
            let written = services.patch(&**node, Part::Main, patch.clone()).await?;
            reporting::wrote_node(services, case.claim.as_deref(), node, &written);
            reporting::finalized(services, Kind::NODE, &node.meta, patch);
            info!(node = %node.meta.name, step = step.name, "wrote the Node");
        }
        Action::Conclude(target, intent) => {
            let patch = patches::conclusion(&target.node, intent);
            let written = match intent {
                Intent::Commit { record, deadline, .. } => commit(services, target, record, patch, *deadline).await,
                // An abort is tried until it is stored.
                _ => services.patch(&*target.node, Part::Main, patch).await.map(|_| Ok(()))?,
            };
            services.ledger.end_write(target.claim.meta.name.clone(), intent.clone()).await;
            written?;
        }
        Action::DeleteClaim(claim, cause) => reporting::delete_claim(services, claim, *cause).await?,
        Action::DeleteNode(node) => {
            let cause = case.doom.filter(|_| case.claim.is_none()).map(|doom| doom.cause);
            reporting::delete_node(services, node, cause).await?;
        }
        Action::FindInstance(claim) => termination::find_instance(services, launcher, claim, progress).await?,
        Action::Drain(provider_id) => return drain::drain(services, case, provider_id, progress).await,
        Action::AwaitTermination(provider_id) => {
            termination::check(services, provider_id, progress).await?;
            if let Some(claim) = case.claim.as_ref().filter(|_| progress.ending == Some(Ending::Gone)) {
                launcher.note_termination(claim).await;
            }
        }
    }
    Ok(Outcome::Done)
}

pub(super) async fn write_status(services: &Services, claim: &Claim, patch: Value) -> Result<(), ClusterError> {
    let written = services.patch(claim, Part::Status, patch).await?;
    reporting::wrote_status(services, claim, &written);
    Ok(())
}

/// One try, which may not queue past the deadline. If it fails, the command needs a new verdict.
async fn commit(
    services: &Services,
    target: &Target,
    record: &CommandRecord,
    patch: Value,
    deadline: Timestamp,
) -> Result<(), StepError> {
    let time_left = services.clock.until(deadline);
    let too_old = || StepError::Other("the verdict is too old to commit".to_owned());
    if time_left.is_zero() {
        return Err(too_old());
    }
    let write = services.patch(&*target.node, Part::Main, patch);
    tokio::time::timeout(time_left, write).await.map_err(|_| too_old())??;
    info!(node = %target.node.meta.name, "committed a command");
    services.recorder.normal_on_both(
        target,
        "DisruptionTerminating",
        &format!("Removing the node: {:?}", record.reason),
    );
    Ok(())
}

pub(super) fn instance_of(provider_id: &Symbol) -> Result<&str, StepError> {
    instance_id(provider_id)
        .ok_or_else(|| StepError::Other(format!("the provider id {provider_id} names no EC2 instance")))
}

/// An instance in a shifted zone is left alone until the shift ends.
pub(super) async fn check_zone(services: &Services, labels: &Labels) -> Result<(), StepError> {
    match services.is_shifted(labels.get(keys::ZONE_ID)).await {
        true => Err(StepError::Other("the cluster is shifted away from its zone".to_owned())),
        false => Ok(()),
    }
}

/// `None` does not prove that the instance is gone: EC2 may not list a new one yet.
pub(super) async fn describe(services: &Services, id: &str) -> Result<Option<Instance>, CloudError> {
    let listed = services
        .metrics
        .cloud(CloudMethod::Get, services.cloud.describe_instances(&[Filter::new("instance-id", [id])]))
        .await?;
    Ok(listed.into_iter().find(|instance| instance.id == id))
}

async fn tag(services: &Services, claim: &Claim) -> Result<(), StepError> {
    let (Some(provider_id), Some(node)) = (&claim.provider_id, &claim.node_name) else { return Ok(()) };
    check_zone(services, &claim.labels).await?;
    let id = instance_of(provider_id)?;
    let instance = describe(services, id).await?.ok_or_else(|| StepError::Other(format!("EC2 does not list {id}")))?;
    let wanted = [
        ("Name", node.as_str()),
        (keys::NODE_CLAIM, &claim.meta.name),
        ("eks:eks-cluster-name", &services.config.cluster_name),
    ];
    let missing: tenon_ec2::wire::Tags = wanted
        .iter()
        .filter(|(key, _)| !instance.tags.contains_key(*key))
        .map(|(key, value)| (key.to_string(), value.to_string()))
        .collect();
    if !missing.is_empty() {
        services.cloud.create_tags(id, &missing).await?;
    }
    services.patch(claim, Part::Main, patches::tagged()).await?;
    Ok(())
}
