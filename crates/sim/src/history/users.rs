//! Users who change their minds. Each act takes the node that it is aimed at, or picks its own.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_model::keys;

use super::{Aim, Storm, manifests};
use crate::json::{merged, text};
use crate::kinds::{DEPLOYMENT, NODE_CLASS, STATEFUL_SET};

const PAUSE: &str = "tenon/pause-disruption";

fn annotated(key: &str, value: Option<&str>) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

fn name_of(key: &ObjectKey) -> String {
    format!("{} {}", key.kind.name, key.name)
}

impl Storm {
    /// An object that has gone meanwhile needs no edit.
    fn edit(&self, key: &ObjectKey, patch: &Value) {
        let _ = self.sim.api().patch(key, Part::Main, patch);
    }

    fn annotate_for_a_while(&mut self, object: ObjectKey, key: &'static str, value: &str, counted: &str) {
        self.edit(&object, &annotated(key, Some(value)));
        self.note(counted, "User", format!("sets {key}={value} on {}", name_of(&object)));
        let wait = self.dice.seconds(1..=120);
        self.later(wait, move |storm| {
            storm.edit(&object, &annotated(key, None));
            storm.note("minds changed", "User", format!("removes {key} from {}", name_of(&object)));
        });
    }

    fn pool_of(&mut self, aim: Aim<'_>) -> Option<ObjectKey> {
        let node = aim.and_then(|name| self.sim.api().get(&ObjectKey::global(Kind::NODE, name)));
        match node.as_ref().and_then(|node| node.value["metadata"]["labels"][keys::NODE_POOL].as_str()) {
            Some(pool) => Some(ObjectKey::global(Kind::NODE_POOL, pool)),
            None => self.any(Kind::NODE_POOL).map(|pool| pool.key.clone()),
        }
    }

    pub(super) fn scale(&mut self, _: Aim<'_>) -> Option<()> {
        let workloads = [DEPLOYMENT, STATEFUL_SET].into_iter().flat_map(|kind| self.sim.api().list(kind));
        let (workload, replicas) = (self.dice.any(workloads)?, self.dice.one_of([0, 0, 1, 1, 2, 2, 3]));
        self.edit(&workload.key, &json!({"spec": {"replicas": replicas}}));
        self.note("workloads scaled", "User", format!("scales {} to {replicas}", name_of(&workload.key)));
        Some(())
    }

    pub(super) fn protect_pod(&mut self, aim: Aim<'_>) -> Option<()> {
        let pods = self.sim.api().list(Kind::POD).into_iter();
        let pod = self.dice.any(pods.filter(|pod| aim.is_none_or(|node| pod.value["spec"]["nodeName"] == node)))?;
        let value = manifests::protection(&mut self.dice);
        self.annotate_for_a_while(pod.key.clone(), keys::DO_NOT_DISRUPT, value, "pods protected");
        Some(())
    }

    pub(super) fn protect_node(&mut self, aim: Aim<'_>) -> Option<()> {
        let node = self.node(aim)?;
        self.annotate_for_a_while(node.key.clone(), keys::DO_NOT_DISRUPT, "true", "nodes protected");
        Some(())
    }

    pub(super) fn pause(&mut self, _: Aim<'_>) -> Option<()> {
        let value = self.dice.one_of(["true", "true", "incident", "false"]);
        self.annotate_for_a_while(ObjectKey::global(Kind::NAMESPACE, "kube-system"), PAUSE, value, "pauses");
        Some(())
    }

    /// As by a binding that was under way, unannounced, before the node was tainted.
    pub(super) fn bind_late(&mut self, aim: Aim<'_>) -> Option<()> {
        let node = self.node(aim).filter(|node| node.value["metadata"]["labels"][keys::REGISTERED] == "true")?;
        let protection = self.dice.percent(60).then(|| manifests::protection(&mut self.dice));
        let tolerations = self.dice.percent(25).then(|| manifests::tolerations(&mut self.dice));
        let spec = json!({"spec": {"nodeName": node.key.name, "tolerations": tolerations}});
        let name = format!("late-{}", self.notes.len());
        let pod = manifests::bare_pod(&name, &merged(spec, &annotated(keys::DO_NOT_DISRUPT, protection)));
        let pod = self.sim.api().apply(pod).ok()?;
        let what = format!("binds {name} to {}, do-not-disrupt={}", node.key.name, protection.unwrap_or("false"));
        self.note("pods bound whatever the taints", "Scheduler", what);
        let wait = self.dice.seconds(20..=150);
        self.later(wait, move |storm| drop(storm.sim.api().delete(&pod.key)));
        Some(())
    }

    fn set_budgets(&mut self, pool: &ObjectKey, budgets: Value) {
        self.edit(pool, &json!({"spec": {"disruption": {"budgets": budgets}}}));
        self.note("budgets changed", "User", format!("gives {} the budgets {budgets}", name_of(pool)));
    }

    pub(super) fn change_budgets(&mut self, aim: Aim<'_>) -> Option<()> {
        let (pool, budgets) = (self.pool_of(aim)?, manifests::budgets(&mut self.dice));
        let wait = if self.dice.percent(60) {
            self.set_budgets(&pool, json!([{"nodes": "0"}]));
            self.dice.seconds(5..=60)
        } else {
            Default::default()
        };
        self.later(wait, move |storm| storm.set_budgets(&pool, budgets));
        Some(())
    }

    pub(super) fn cause_drift(&mut self, aim: Aim<'_>) -> Option<()> {
        let revision = json!({"revision": self.dice.one_of([None, Some("a"), Some("b")])});
        let (key, spec) = match self.dice.number(0..=3) {
            0 => (self.any(NODE_CLASS)?.key.clone(), json!({"tags": revision})),
            1 => {
                let requirements = manifests::requirements(&mut self.dice);
                (self.pool_of(aim)?, json!({"template": {"spec": {"requirements": requirements}}}))
            }
            _ => (self.pool_of(aim)?, json!({"template": {"metadata": {"labels": revision}}})),
        };
        self.edit(&key, &json!({"spec": spec}));
        self.note("pools and classes edited", "User", format!("patches {} with {spec}", name_of(&key)));
        Some(())
    }

    pub(super) fn delete_node(&mut self, aim: Aim<'_>) -> Option<()> {
        let claims = self.sim.api().list(Kind::NODE_CLAIM).into_iter();
        let claim = self.dice.any(claims.filter(|it| aim.is_none_or(|node| it.value["status"]["nodeName"] == node)))?;
        let key = match text(&claim.value["status"]["nodeName"]) {
            node if !node.is_empty() && self.dice.percent(50) => ObjectKey::global(Kind::NODE, node),
            _ => claim.key.clone(),
        };
        self.sim.api().delete(&key).ok()?;
        self.note("claims and Nodes deleted by a user", "User", format!("deletes {}", name_of(&key)));
        Some(())
    }

    /// Lifts all that could hold a pod or a node back for ever, and the expiry that would replace nodes for ever.
    pub(super) fn relent(&mut self) {
        let (api, unprotected) = (self.sim.api(), annotated(keys::DO_NOT_DISRUPT, None));
        for deployment in api.list(DEPLOYMENT) {
            if deployment.value["spec"]["template"]["metadata"]["annotations"].is_object() {
                self.edit(&deployment.key, &json!({"spec": {"template": unprotected}}));
            }
        }
        // A pod that tolerates the boot taint too may be on a leaked instance, which is then rightly kept.
        let tolerations = json!([{"key": keys::DISRUPTED_TAINT, "operator": "Exists"}]);
        let tolerant = ObjectKey::namespaced(DEPLOYMENT, "default", "tolerant");
        self.edit(&tolerant, &json!({"spec": {"template": {"spec": {"tolerations": tolerations}}}}));
        for budget in api.list(Kind::DISRUPTION_BUDGET) {
            self.edit(&budget.key, &json!({"spec": {"maxUnavailable": 1, "minAvailable": null}}));
            if budget.value["spec"]["selector"]["matchLabels"]["app"] != *budget.key.name {
                let _ = api.delete(&budget.key);
            }
        }
        for pool in api.list(Kind::NODE_POOL) {
            let disruption = json!({"budgets": [{"nodes": "50%"}]});
            let spec =
                json!({"limits": null, "disruption": disruption, "template": {"spec": {"expireAfter": "Never"}}});
            self.edit(&pool.key, &json!({"spec": spec}));
        }
        self.note("histories", "User", "lifts every protection, limit and expiry, and the faults stop".into());
    }
}
