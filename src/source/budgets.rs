//! The status of the PodDisruptionBudgets that are new or changed, or whose pods are.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};
use tenon_api::builtin;
use tenon_model::Pod;

use super::apply::{Applied, Edit};
use super::store::{name_of, parse, text};

const KIND: &str = "PodDisruptionBudget";

/// New pods count as healthy, since a plan is about when they run.
pub fn update(edit: &mut Edit<'_>, applied: &[Applied]) -> Result<()> {
    let is_changed =
        |it: &&Applied| it.kind == KIND && it.before.as_ref().is_none_or(|old| old["spec"] != it.after["spec"]);
    let changed: BTreeSet<_> = applied.iter().filter(is_changed).map(|it| name_of(&it.after)).collect();
    let namespaces: BTreeSet<_> =
        changed.iter().map(|(namespace, _)| *namespace).chain(edit.stirred.keys().map(String::as_str)).collect();
    for namespace in namespaces {
        let mut pods: Option<Vec<Pod>> = None;
        for json in edit.objects.within(KIND, namespace).map(str::to_owned).collect::<Vec<_>>() {
            let Some(selector) = builtin::pod_budget(&json).ok().and_then(|it| it.selector) else { continue };
            let mut budget = parse(&json);
            let is_stirred = edit.stirred.get(namespace).into_iter().flatten().any(|labels| selector.matches(labels));
            if !is_stirred && !changed.contains(&name_of(&budget)) {
                continue;
            }
            let read = || edit.objects.within("Pod", namespace).filter_map(|it| builtin::pod(it).ok()).collect();
            let counts = |pod: &&Pod| !pod.finished && pod.deleted_at.is_none() && selector.matches(&pod.labels);
            let selected = pods.get_or_insert_with(read).iter().filter(counts);
            let is_new = |pod: &Pod| edit.made.contains(&(namespace.to_owned(), pod.name.to_string()));
            let healthy = selected.clone().filter(|pod| pod.ready || is_new(pod)).count();
            budget["status"] = status(&budget["spec"], selected.count() as u64, healthy as u64);
            edit.objects.put(KIND, &budget)?;
        }
    }
    Ok(())
}

fn status(spec: &Value, expected: u64, healthy: u64) -> Value {
    // Percentages round up.
    let count = |amount: &Value| match text(amount).strip_suffix('%').and_then(|digits| digits.parse().ok()) {
        Some(percent) => expected.saturating_mul(percent).div_ceil(100),
        None => amount.as_u64().unwrap_or_default(),
    };
    let desired = match &spec["maxUnavailable"] {
        Value::Null => count(&spec["minAvailable"]),
        most => expected.saturating_sub(count(most)),
    };
    json!({"expectedPods": expected, "currentHealthy": healthy, "disruptionsAllowed": healthy.saturating_sub(desired)})
}
