use serde::Deserialize;
use tenon_model::PodBudget;

use super::json::{OrZero, Text};
use super::selector::LabelSelector;

#[derive(Deserialize)]
struct BudgetObject {
    metadata: OrZero<Metadata>,
    spec: OrZero<Spec>,
    status: OrZero<Status>,
}

#[derive(Default, Deserialize)]
struct Metadata {
    name: Text,
    namespace: Text,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    selector: Option<LabelSelector>,
    unhealthy_pod_eviction_policy: Text,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    disruptions_allowed: OrZero<i32>,
    current_healthy: OrZero<i32>,
    expected_pods: OrZero<i32>,
    /// Evictions that have been debited, and that the counts may not show yet.
    disrupted_pods: OrZero<std::collections::BTreeMap<String, serde::de::IgnoredAny>>,
}

pub fn pod_budget(json: &str) -> serde_json::Result<PodBudget> {
    let BudgetObject { metadata, spec, status } = serde_json::from_str(json)?;
    let has_lost_a_pod = !status.disrupted_pods.is_empty() && *status.current_healthy >= *status.expected_pods;
    Ok(PodBudget {
        namespace: metadata.namespace.unless_empty().unwrap_or_else(|| "default".into()),
        name: metadata.name.symbol(),
        selector: spec.selector.as_ref().map(LabelSelector::requirements),
        spares_no_unready_pod: spec.unhealthy_pod_eviction_policy.is("AlwaysAllow"),
        allowed: *status.disruptions_allowed,
        healthy: if has_lost_a_pod { status.expected_pods.saturating_sub(1) } else { *status.current_healthy },
        expected: *status.expected_pods,
    })
}
