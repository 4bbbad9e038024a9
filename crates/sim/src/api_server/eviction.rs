//! Evictions, and the PodDisruptionBudgets that refuse them.

use serde_json::json;
use tenon_actors::ports::{ClusterError, Kind, ObjectKey, Part, Preconditions};

use super::{ApiServer, Object, Reply};
use crate::json::{is_true, selects};

impl ApiServer {
    /// The budget is charged before the preconditions are tested, so a conflict can hold a slot for a while.
    pub(super) fn evict(&self, key: &ObjectKey, preconditions: &Preconditions) -> Reply<()> {
        let pod = self.get(key).ok_or(ClusterError::NotFound)?;
        if pod.value["status"]["phase"] == "Running" && !pod.is_deleting() {
            let mut budgets = self.list(Kind::DISRUPTION_BUDGET);
            budgets.retain(|budget| covers(budget, &pod));
            match budgets.as_slice() {
                [] => {}
                [budget] => self.charge(budget, &pod)?,
                _ => return Err(ClusterError::Unavailable("the pod has more than one PodDisruptionBudget".into())),
            }
        }
        self.delete_object(&self.checked(key, preconditions)?, None)
    }

    /// Only the status decides, however far behind it is.
    fn charge(&self, budget: &Object, pod: &Object) -> Reply<()> {
        let (spec, status) = (&budget.value["spec"], &budget.value["status"]);
        let count = |field: &str| status[field].as_u64().unwrap_or_default();
        let is_met = count("desiredHealthy") > 0 && count("currentHealthy") >= count("desiredHealthy");
        if !is_true(&pod.value, "Ready") && (is_met || spec["unhealthyPodEvictionPolicy"] == "AlwaysAllow") {
            return Ok(());
        }
        let is_current = status["observedGeneration"] == budget.value["metadata"]["generation"];
        let Some(left) = count("disruptionsAllowed").checked_sub(1).filter(|_| is_current) else {
            let message = format!("the eviction would break the disruption budget {}", budget.key.name);
            return Err(ClusterError::Refused { code: 429, message });
        };
        let charged = json!({"disruptionsAllowed": left, "disruptedPods": {pod.key.name.as_str(): self.time.stamp()}});
        self.patch(&budget.key, Part::Status, &json!({"status": charged})).map(drop)
    }
}

pub(crate) fn covers(budget: &Object, pod: &Object) -> bool {
    budget.key.namespace == pod.key.namespace
        && selects(&budget.value["spec"]["selector"], &pod.value["metadata"]["labels"])
}
