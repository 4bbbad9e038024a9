//! Evictions, and the PodDisruptionBudgets that refuse them.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tenon_actors::ports::{ClusterError, Kind};

use super::{ApiServer, Object, Reply};
use crate::json::{controller, is_true, selects, text};
use crate::kinds::{self, DISRUPTION_BUDGET};

impl ApiServer {
    pub(super) fn evict(&self, pod: &Arc<Object>) -> Reply<()> {
        if pod.value["status"]["phase"] == "Running" && !pod.is_deleting() {
            let mut budgets = self.list(DISRUPTION_BUDGET);
            budgets.retain(|budget| covers(budget, pod));
            match budgets.as_slice() {
                [] => {}
                [budget] if self.allows(budget, pod) => {}
                [budget] => {
                    let message = format!("the eviction would break the disruption budget {}", budget.key.name);
                    return Err(ClusterError::Refused { code: 429, message });
                }
                _ => return Err(ClusterError::Unavailable("the pod has more than one disruption budget".into())),
            }
        }
        self.delete_object(pod, None)
    }

    fn allows(&self, budget: &Object, pod: &Object) -> bool {
        let spec = &budget.value["spec"];
        let mut pods = self.list(Kind::POD);
        pods.retain(|pod| covers(budget, pod));
        let healthy = pods.iter().filter(|pod| is_true(&pod.value, "Ready") && !pod.is_deleting()).count() as u64;
        let expected = self.expected(&pods);
        let required = match (&spec["maxUnavailable"], &spec["minAvailable"]) {
            (Value::Null, minimum) => share(minimum, expected),
            (maximum, _) => expected.saturating_sub(share(maximum, expected)),
        };
        if is_true(&pod.value, "Ready") {
            healthy > required
        } else {
            healthy >= required || spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
        }
    }

    /// The replicas that the pods' controllers ask for. A pod whose controller has no such number counts as itself.
    fn expected(&self, pods: &[Arc<Object>]) -> u64 {
        let wanted = |pod: &Arc<Object>| {
            let reference = controller(&pod.value);
            let key = kinds::locate(reference, text(&pod.value["metadata"]["namespace"]), text(&reference["name"]));
            let owner = key.and_then(|key| self.get(&key));
            let scale = owner.and_then(|owner| Some((owner.uid.clone(), owner.value["spec"]["replicas"].as_u64()?)));
            scale.unwrap_or_else(|| (pod.uid.clone(), 1))
        };
        pods.iter().map(wanted).collect::<BTreeMap<_, _>>().into_values().fold(0, u64::saturating_add)
    }
}

fn covers(budget: &Object, pod: &Object) -> bool {
    budget.key.namespace == pod.key.namespace
        && selects(&budget.value["spec"]["selector"], &pod.value["metadata"]["labels"])
}

/// A count, or a percentage of `total` rounded up.
fn share(amount: &Value, total: u64) -> u64 {
    let percent = text(amount).strip_suffix('%').and_then(|digits| digits.parse::<u64>().ok());
    percent.map_or(amount.as_u64().unwrap_or_default(), |percent| total.saturating_mul(percent).div_ceil(100))
}
