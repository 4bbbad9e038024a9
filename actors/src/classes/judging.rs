//! One round of verdicts on launched claims, and the hash annotations of their classes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tenon_ec2::wire::{Filter, Instance, Tags, instance_id};
use tenon_ec2::{INSTANCE_TYPE_NOT_FOUND, Standard, tags};
use tenon_model::{Claim, Labels};
use tracing::{debug, warn};

use super::drift::{Evidence, Findings, Inquiry};
use super::object::{ClassObject, KIND, class_ref};
use super::stamp::PRIVATE_VERSION;
use crate::guard::guard;
use crate::ledger::ClassVerdict;
use crate::ports::{CloudError, ClusterError, ObjectKey, Part};
use crate::recorder::About;
use crate::services::Services;

fn instance_of(claim: &Claim) -> Option<&str> {
    instance_id(claim.provider_id.as_deref()?)
}

pub(super) async fn judge(services: &Services, Inquiry { classes, mut evidence }: Inquiry) -> Findings {
    let mut by_class = BTreeMap::<_, Vec<_>>::new();
    for claim in services.ledger.inventory().await.into_iter().filter_map(|holding| holding.claim) {
        if claim.provider_id.is_some() && !claim.meta.is_deleting() {
            by_class.entry(claim.class.clone()).or_default().push(claim);
        }
    }
    let claims_of =
        |class: &ClassObject| by_class.get(&class_ref(class.meta.name.clone())).map_or(&[][..], Vec::as_slice);
    let cases: Vec<_> =
        classes.iter().flat_map(|(class, standard)| claims_of(class).iter().map(|one| (&**one, &**standard))).collect();
    let now = services.clock.now();
    let gathered = gather(services, &cases, &mut evidence, now).await;
    let mut is_unfinished = gathered.inspect_err(|error| warn!(%error, "cannot check instances for drift")).is_err();
    for (class, standard) in &classes {
        let verdicts = claims_of(class).iter().filter_map(|claim| verdict(claim, standard, &evidence, now)).collect();
        match deliver(services, class, standard, claims_of(class), verdicts).await {
            Ok(is_stamped) => is_unfinished |= !is_stamped,
            Err(error) => {
                match error {
                    ClusterError::Conflict | ClusterError::NotFound => debug!(class = %class.meta.name, "has changed"),
                    error => warn!(class = %class.meta.name, %error, "cannot read or annotate a node class"),
                }
                is_unfinished = true;
            }
        }
    }
    Findings { evidence, is_unfinished }
}

async fn gather(
    services: &Services,
    cases: &[(&Claim, &Standard)],
    evidence: &mut Evidence,
    now: Timestamp,
) -> Result<(), CloudError> {
    let mut wanted = BTreeSet::new();
    for (claim, standard) in cases {
        let Some(id) = instance_of(claim) else { continue };
        let is_watched = standard.watches_labels(claim);
        if let Some(known) = evidence.instances.as_mut().filter(|_| is_watched) {
            known.remove(id);
        }
        let is_unknown = evidence.instances.as_ref().is_none_or(|known| !known.contains_key(id));
        if is_unknown && (is_watched || standard.drift_of_claim(claim).is_none()) {
            wanted.insert(id);
        }
    }
    if !wanted.is_empty() {
        // A page of a listing by tags holds five times the instances that a filter can name.
        let filters = match evidence.instances {
            None => tags::launched_from(&services.config.cluster_name, None),
            Some(_) => vec![Filter::new("instance-id", wanted)],
        };
        let listed = services.cloud.describe_instances(&filters).await?.into_iter();
        let untagged = listed.map(|one| (one.id.clone(), Instance { tags: Tags::new(), ..one }));
        evidence.instances.get_or_insert_default().extend(untagged);
    }
    // The market can be half a day old, and an earlier leader may have launched a type that is newer.
    if evidence.offerings.is_none() && cases.iter().any(|(claim, standard)| standard.unlisted(claim, now).is_some()) {
        let listed = services.cloud.describe_offerings().await?.into_iter();
        evidence.offerings = Some(listed.map(|offering| (offering.instance_type, offering.zone)).unzip());
    }
    Ok(())
}

/// `None` if the evidence for a reason is missing and no earlier reason holds.
fn verdict(claim: &Claim, standard: &Standard, evidence: &Evidence, now: Timestamp) -> Option<ClassVerdict> {
    let is_unsold = match standard.unlisted(claim, now) {
        Some(_) if !guard("drift-lists-offerings-again") => true,
        Some((instance_type, zone)) => {
            let (types, zones) = evidence.offerings.as_ref().filter(|(types, _)| !types.is_empty())?;
            !types.contains(instance_type) || !zones.contains(zone)
        }
        None => false,
    };
    let drift = match is_unsold.then_some(INSTANCE_TYPE_NOT_FOUND).or_else(|| standard.drift_of_claim(claim)) {
        Some(reason) => Some(reason),
        None => standard.drift_of_instance(claim, evidence.instances.as_ref()?.get(instance_of(claim)?)?),
    };
    let instance = instance_of(claim).and_then(|id| evidence.instances.as_ref()?.get(id));
    let relabel = instance.map(|instance| standard.relabel(claim, instance, now)).unwrap_or_default();
    let (name, uid) = (claim.meta.name.clone(), claim.meta.uid.clone());
    Some(ClassVerdict { claim: name, uid, drift, restamp: standard.restamp(claim), relabel })
}

/// Reports the verdicts, and says whether the class now carries its hash.
async fn deliver(
    services: &Services,
    class: &ClassObject,
    standard: &Standard,
    claims: &[Arc<Claim>],
    verdicts: Vec<ClassVerdict>,
) -> Result<bool, ClusterError> {
    let key = ObjectKey::global(KIND, class.meta.name.clone());
    let changes_a_claim = verdicts.iter().any(|verdict| verdict.drift.is_some() || !verdict.restamp.is_empty());
    // The watch may lag behind an edit that has been undone.
    if guard("drift-reads-class-again") && changes_a_claim {
        let stored = ClassObject::read(services.cluster.get(&key).await?.get());
        if !stored.is_ok_and(|now| (&now.meta.uid, now.meta.generation) == (&class.meta.uid, class.meta.generation)) {
            // What was reported of that edit is withdrawn, or commands would go on replacing nodes for it.
            let withdrawn = |verdict| ClassVerdict { drift: None, restamp: Labels::default(), ..verdict };
            services.ledger.report_class_drift(verdicts.into_iter().map(withdrawn).collect()).await;
            return Err(ClusterError::Conflict);
        }
    }
    services.ledger.report_class_drift(verdicts).await;

    let Some(annotations) = class.missing_stamp(standard) else { return Ok(true) };
    let has_version = class.hash_version() == Some(standard.hash_version);
    // Karpenter, should it come back, takes the class's version to mean that its claims have that version too.
    if !has_version && claims.iter().any(|claim| !standard.restamp(claim).is_empty()) {
        return Ok(false);
    }
    let patch = json!({"metadata": {"resourceVersion": class.meta.version, "annotations": annotations}});
    services.cluster.patch(&key, Part::Main, &patch).await?;
    if !has_version && standard.hash_version == PRIVATE_VERSION {
        let message = format!(
            "Karpenter hashed this spec differently, so the class and its NodeClaims now have hashes of version \
             {PRIVATE_VERSION}. No node is replaced for it. Check that CLUSTER_CA_BUNDLE is what Karpenter had"
        );
        warn!(class = %class.meta.name, "{message}");
        services.recorder.warning(About::object(KIND, &class.meta), "HashMismatch", message);
    }
    Ok(true)
}
