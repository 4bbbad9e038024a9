use serde::Deserialize;
use serde_json::value::RawValue;
use tenon_model::{Claim, keys};

use super::spec::{NodeClaimSpec, NodeClaimStatus};
use crate::duration::read_duration;
use crate::meta::LeanMeta;
use crate::parts::{ClassOnly, non_empty, read_amounts, read_reported};
use crate::problem::Problem;
use crate::requirements::{check_attainable, read_min_values, read_requirements};
use crate::spec_reader::read_noting_unknown;

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Deserialize)]
struct Stored<'a> {
    metadata: LeanMeta,
    #[serde(borrow)]
    spec: &'a RawValue,
    status: Option<NodeClaimStatus>,
}

/// Reads a claim of any provider. A status that cannot be read is an error, since it may record a launch.
pub fn read_claim(json: &str) -> serde_json::Result<Claim> {
    let Stored { metadata, spec, status } = serde_json::from_str(json)?;
    let class = serde_json::from_str::<ClassOnly>(spec.get())?.node_class_ref;
    let status = status.unwrap_or_default();
    let (meta, labels, annotations) = metadata.read();
    let mut claim = Claim {
        meta,
        labels: labels.into_iter().collect(),
        annotations: annotations
            .iter()
            .filter(|(key, _)| !key.starts_with(keys::OWN_PREFIX) && *key != LAST_APPLIED)
            .collect(),
        launch_record: annotations.get(keys::LAUNCH_RECORD).cloned(),
        termination_deadline: annotations.get(keys::TERMINATION_DEADLINE).and_then(|time| time.parse().ok()),
        is_replacement: annotations.contains_key(keys::REPLACES),
        class: (&class).into(),
        provider_id: non_empty(status.provider_id),
        image_id: non_empty(status.image_id),
        node_name: non_empty(status.node_name),
        capacity: read_reported(&status.capacity),
        allocatable: read_reported(&status.allocatable),
        last_pod_event: status.last_pod_event_time,
        conditions: status.conditions,
        ..Claim::default()
    };
    claim.unsupported_field = read_spec(spec, &mut claim).err().map(|problem| problem.within("spec").field);
    Ok(claim)
}

fn read_spec(stored: &RawValue, claim: &mut Claim) -> Result<(), Problem> {
    let (spec, unknown) = read_noting_unknown::<NodeClaimSpec, _>(stored)?;
    claim.taints = spec.taints;
    claim.startup_taints = spec.startup_taints;
    claim.expire_after = read_duration("expireAfter", &spec.expire_after)?;
    if let Some(period) = &spec.termination_grace_period {
        claim.termination_grace_period = read_duration("terminationGracePeriod", period)?;
    }
    claim.requests = read_amounts("resources.requests", &spec.resources.requests).collect::<Result<_, _>>()?;
    if claim.provider_id.is_none() {
        claim.requirements = read_requirements(&spec.requirements)?;
        claim.min_values = read_min_values(&spec.requirements);
        for (index, one) in spec.requirements.iter().enumerate() {
            let key = keys::stable_name(&one.key);
            let on_key = claim.requirements.get(key).map(|values| (key, values.clone()));
            check_attainable(&format!("requirements[{index}]"), &on_key.into_iter().collect())?;
        }
    }
    unknown.first().map_or(Ok(()), |field| Err(Problem::unsupported(field)))
}
