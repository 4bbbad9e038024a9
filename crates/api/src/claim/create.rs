use kube::Resource;
use serde_json::{Value, json};
use tenon_model::{Labels, MinValues, Operator, OwnerReference, Pool, Requirements, Resources, Symbol, keys};

use crate::names::is_claim_key;
use crate::parts::MOST_REQUIREMENTS;
use crate::prune::prune_nulls;
use crate::{NodeClaim, NodePool};

/// The whole NodeClaim to create. `labels` and `requirements` are added to the pool's own.
pub fn new_claim(pool: &Pool, name: &str, labels: &Labels, requirements: &Requirements, requests: &Resources) -> Value {
    let owner = OwnerReference {
        api_version: NodePool::api_version(&()).as_ref().into(),
        kind: NodePool::kind(&()).as_ref().into(),
        name: pool.meta.name.clone(),
        uid: pool.meta.uid.clone(),
        controller: None,
        block_owner_deletion: Some(true),
    };
    let requirements = requirements.intersection(&pool.requirements).intersection(&Requirements::exactly(&pool.labels));
    let mut claim = json!({
        "apiVersion": NodeClaim::api_version(&()),
        "kind": NodeClaim::kind(&()),
        "metadata": {
            "name": name,
            "labels": labels.merged(&pool.labels),
            "annotations": pool.annotations,
            "finalizers": [keys::TERMINATION_FINALIZER],
            "ownerReferences": [owner],
        },
        "spec": {
            "nodeClassRef": pool.class,
            "requirements": within_schema(&requirements),
            "resources": {"requests": requests.without_volume_slots()},
            "taints": (!pool.taints.is_empty()).then_some(&pool.taints),
            "startupTaints": (!pool.startup_taints.is_empty()).then_some(&pool.startup_taints),
            "expireAfter": pool.expire_after,
            "terminationGracePeriod": pool.termination_grace_period,
        },
    });
    prune_nulls(&mut claim);
    claim
}

/// Adds to a new claim the minimums that its alternatives were planned to meet, and whether those are below its pool's.
pub fn set_min_values(claim: &mut Value, min_values: &MinValues, are_relaxed: bool) {
    claim["metadata"]["annotations"][keys::MIN_VALUES_RELAXED] = json!(are_relaxed.to_string());
    for (key, least) in min_values.iter() {
        let mut written = claim["spec"]["requirements"].as_array_mut().into_iter().flatten();
        if let Some(requirement) = written.find(|one| one["key"] == key.as_str()) {
            requirement["minValues"] = json!(least);
        }
    }
}

/// Pods may require more than a claim's schema can hold. What is left out has no bearing on the launch.
fn within_schema(requirements: &Requirements) -> Vec<Value> {
    let write = |keep: fn(&str) -> bool| {
        let kept = requirements.iter().filter(|(key, _)| keep(key));
        kept.flat_map(|(key, set)| set.expressions().into_iter().map(move |one| expression(key, one))).collect()
    };
    let all: Vec<Value> = write(is_claim_key);
    if all.len() <= MOST_REQUIREMENTS { all } else { write(|key| keys::OFFERING_LABELS.contains(&key)) }
}

fn expression(key: &str, (operator, values): (Operator, Vec<Symbol>)) -> Value {
    match (operator, &values[..]) {
        (_, []) => json!({"key": key, "operator": operator}),
        // The schema refuses a negative bound, and no label's value is negative.
        (Operator::Gte, [bound]) if bound.starts_with('-') => {
            json!({"key": key, "operator": operator, "values": ["0"]})
        }
        _ => json!({"key": key, "operator": operator, "values": values}),
    }
}
