//! Histories forged by a controller that breaks one rule at a time, each beside the nearest one that is allowed.

mod commands;
mod liveness;
mod safety;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use serde_json::{Value, json};
use tenon_actors::ports::{Cloud, Cluster, ListQuery, Part, Preconditions};

use super::Rule::*;
use super::*;
use crate::json::merged;
use crate::tests::{SECOND, fleet, in_default, launch_template, object, pod};
use crate::{Fault, Replica, Verb};

const PROTECT: &str = "karpenter.sh/do-not-disrupt";
const NO_TRAFFIC: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

struct Rogue {
    sim: Simulation,
    cluster: Arc<dyn Cluster>,
    cloud: Arc<dyn Cloud>,
}

impl Deref for Rogue {
    type Target = Simulation;

    fn deref(&self) -> &Simulation {
        &self.sim
    }
}

impl DerefMut for Rogue {
    fn deref_mut(&mut self) -> &mut Simulation {
        &mut self.sim
    }
}

fn claim(name: &str) -> ObjectKey {
    ObjectKey::global(Kind::NODE_CLAIM, name)
}

fn pool() -> ObjectKey {
    ObjectKey::global(Kind::NODE_POOL, "pool")
}

fn annotated(key: &str, value: &str) -> Value {
    json!({"metadata": {"annotations": {key: value}}})
}

impl Rogue {
    /// The claims `a` and `b`, each with a node of 2 cores. `a` has the pod `web`.
    fn new(claim_spec: Value) -> Self {
        let sim = Simulation::new(1).unwrap();
        let (cluster, cloud) = sim.ports(Replica(0));
        sim.keep_journal();
        let disruption = json!({"consolidateAfter": "Never", "budgets": [{"nodes": "100%"}]});
        sim.apply([object(Kind::NODE_POOL, "pool", json!({"spec": {"disruption": disruption}}))]).unwrap();
        let mut rogue = Self { sim, cluster, cloud };
        rogue.add_node("a", &claim_spec);
        rogue.add_node("b", &claim_spec);
        rogue.bind("web", json!({}));
        rogue
    }

    fn launch(&mut self, token: &str) -> Instance {
        let request = tenon_ec2::wire::FleetRequest {
            tags: [(raw::POOL.into(), "pool".into())].into(),
            ..fleet(token, &["m5.large"])
        };
        self.sim.block_on(self.cloud.create_launch_template(token, &launch_template(&[]))).unwrap();
        self.sim.block_on(self.cloud.create_fleet(&request)).unwrap();
        self.instances().pop().unwrap()
    }

    fn add_node(&mut self, name: &str, spec: &Value) {
        let labels = json!({raw::POOL: "pool", "karpenter.sh/registered": "true", "karpenter.sh/initialized": "true"});
        let record = json!({"tenon/launch": json!({"token": name}).to_string()});
        let manifest =
            json!({"metadata": {"labels": labels, "annotations": record, "finalizers": ["x"]}, "spec": spec});
        self.sim.block_on(self.cluster.create(&claim(name), &manifest)).unwrap();
        let instance = self.launch(name);
        self.run_for(31 * SECOND);
        self.edit(&raw::node_key(&instance.node_name), json!({"metadata": {"labels": labels}}));
        self.edit(&claim(name), json!({"metadata": {"annotations": null}}));
        let status = json!({"status": {"providerID": instance.id, "nodeName": instance.node_name}});
        self.api().patch(&claim(name), Part::Status, &status).unwrap();
    }

    fn instance(&self, claim: &str) -> Instance {
        self.instances().into_iter().find(|instance| instance.client_token == claim).unwrap()
    }

    fn node(&self, claim: &str) -> ObjectKey {
        raw::node_key(&self.instance(claim).node_name)
    }

    /// To `a`.
    fn bind(&mut self, name: &str, extra: Value) {
        self.apply([merged(pod(name, json!({"nodeName": self.node("a").name})), &extra)]).unwrap();
        self.run_for(2 * SECOND);
    }

    /// As a user.
    fn edit(&self, key: &ObjectKey, patch: Value) {
        self.api().patch(key, Part::Main, &patch).unwrap();
    }

    fn protect_web(&self, value: &str) {
        self.edit(&in_default(Kind::POD, "web"), annotated(PROTECT, value));
    }

    fn set_budgets(&self, budgets: Value) {
        self.edit(&pool(), json!({"spec": {"disruption": {"budgets": budgets}}}));
    }

    /// All that a verdict on `a` reads.
    fn read(&mut self) {
        for kind in [Kind::NODE, Kind::NODE_CLAIM, Kind::NODE_POOL, Kind::NAMESPACE] {
            self.sim.block_on(self.cluster.list(kind, &ListQuery::default())).unwrap();
        }
        let query =
            ListQuery { fields: vec![("spec.nodeName", self.node("a").name.to_string())], ..ListQuery::default() };
        self.sim.block_on(self.cluster.list(Kind::POD, &query)).unwrap();
    }

    fn mark(&mut self, claim: &str, record: Value) {
        let record = merged(json!({"id": claim, "reason": "Drifted", "phase": "draining"}), &record);
        let label = raw::has_begun(&record).then_some("x");
        let patch = json!({
            "metadata": {"annotations": {raw::COMMAND: record.to_string()}, "labels": {NO_TRAFFIC: label}},
            "spec": {"taints": [{"key": raw::DISRUPTED, "effect": "NoSchedule"}]},
        });
        let node = self.node(claim);
        self.sim.block_on(self.cluster.patch(&node, Part::Main, &patch)).unwrap();
    }

    fn drain(&mut self) {
        self.mark("a", json!({}));
    }

    fn any_version(&self, key: &ObjectKey) -> Preconditions {
        Preconditions { uid: self.api().get(key).unwrap().uid.clone(), version: None }
    }

    fn evict_web(&mut self) {
        let key = in_default(Kind::POD, "web");
        let preconditions = self.any_version(&key);
        self.sim.block_on(self.cluster.evict(&key, &preconditions)).unwrap();
    }

    fn delete(&mut self, key: &ObjectKey) {
        let preconditions = self.any_version(key);
        self.sim.block_on(self.cluster.delete(key, &preconditions)).unwrap();
    }

    /// Drains `a`, and waits for `web` to go.
    fn empty(&mut self) {
        self.drain();
        self.evict_web();
        self.run_for(10 * SECOND);
    }

    fn terminate_a(&mut self) {
        let id = self.instance("a").id;
        self.sim.block_on(self.cloud.terminate_instance(&id)).unwrap();
    }

    fn tell(&self, fact: fn(Symbol) -> Fact) {
        let node = self.node("a").name;
        self.faults.journal(|journal| journal.record(fact(node)));
    }
}

fn broken_with(claim_spec: Value, forge: impl FnOnce(&mut Rogue)) -> Vec<Rule> {
    let mut rogue = Rogue::new(claim_spec);
    forge(&mut rogue);
    Observer::of(&rogue).violations.iter().map(|violation| violation.rule).collect()
}

fn broken(forge: impl FnOnce(&mut Rogue)) -> Vec<Rule> {
    broken_with(json!({}), forge)
}
