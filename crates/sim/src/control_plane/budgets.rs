//! The disruption controller, which keeps the status of PodDisruptionBudgets.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_model::after;

use super::Reply;
use crate::api_server::{ApiServer, Change, Object, covers};
use crate::json::{controller, entries, is_true, text, time};
use crate::kinds;

/// How long an eviction that was charged and never happened holds its slot.
const UNCONFIRMED: Duration = Duration::from_secs(120);

pub(super) fn concerned_by(api: &ApiServer, Change { before, object, .. }: &Change) -> Vec<ObjectKey> {
    let budgets = api.list(Kind::DISRUPTION_BUDGET).into_iter();
    let concerned = budgets.filter(|budget| before.iter().chain([object]).any(|pod| covers(budget, pod)));
    concerned.map(|budget| budget.key.clone()).collect()
}

/// The pods that the budget has been charged for, and when each charge lapses.
pub(super) fn charges(budget: &Object) -> impl Iterator<Item = (&str, Timestamp)> {
    let charged = entries(&budget.value["status"]["disruptedPods"]);
    charged.filter_map(|(pod, at)| Some((pod.as_str(), after(time(at)?, UNCONFIRMED))))
}

pub(super) fn update_status(api: &ApiServer, budget: &Object) -> Reply {
    let spec = &budget.value["spec"];
    let mut pods = api.list(Kind::POD);
    pods.retain(|pod| covers(budget, pod));
    let (expected, desired) = match (&spec["maxUnavailable"], &spec["minAvailable"]) {
        (Value::Null, Value::Number(minimum)) => (pods.len() as u64, minimum.as_u64().unwrap_or_default()),
        (maximum, minimum) => {
            let all = scale_of(api, &pods);
            (all, if maximum.is_null() { share(minimum, all) } else { all.saturating_sub(share(maximum, all)) })
        }
    };
    pods.retain(|pod| !pod.is_deleting());
    let (held, lapsed): (Vec<_>, Vec<_>) = charges(budget)
        .partition(|(name, until)| api.time.now() < *until && pods.iter().any(|pod| pod.key.name == *name));
    pods.retain(|pod| is_true(&pod.value, "Ready") && !held.iter().any(|(name, _)| pod.key.name == *name));
    let healthy = pods.len() as u64;
    let dropped: BTreeMap<_, _> = lapsed.iter().map(|(name, _)| (*name, Value::Null)).collect();
    let status = json!({
        "observedGeneration": budget.value["metadata"]["generation"],
        "expectedPods": expected, "desiredHealthy": desired, "currentHealthy": healthy,
        "disruptionsAllowed": if expected == 0 { 0 } else { healthy.saturating_sub(desired) },
        "disruptedPods": (!held.is_empty()).then_some(dropped),
    });
    api.patch(&budget.key, Part::Status, &json!({"status": status})).map(drop)
}

/// The replicas that the pods' controllers ask for. A pod whose controller has no such number counts as itself.
fn scale_of(api: &ApiServer, pods: &[Arc<Object>]) -> u64 {
    let wanted = |pod: &Arc<Object>| {
        let reference = controller(&pod.value);
        let key = kinds::locate(reference, text(&pod.value["metadata"]["namespace"]), text(&reference["name"]));
        let owner = key.and_then(|key| api.get(&key));
        let scale = owner.and_then(|owner| Some((owner.uid.clone(), owner.value["spec"]["replicas"].as_u64()?)));
        scale.unwrap_or_else(|| (pod.uid.clone(), 1))
    };
    pods.iter().map(wanted).collect::<BTreeMap<_, _>>().into_values().fold(0, u64::saturating_add)
}

/// A count, or a percentage of `total` rounded up.
fn share(amount: &Value, total: u64) -> u64 {
    let percent = text(amount).strip_suffix('%').and_then(|digits| digits.parse::<u64>().ok());
    percent.map_or(amount.as_u64().unwrap_or_default(), |percent| total.saturating_mul(percent).div_ceil(100))
}
