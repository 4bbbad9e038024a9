//! A simulation with one controller and one node class, and the manifests and questions that the tests share.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::Config;
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_model::{Node, Pod, keys};
use tenon_sim::{ApiServer, Call, Instance, Replica, Simulation};

pub const DEPLOYMENT: Kind = Kind::v1("apps", "Deployment", "deployments");
pub const NODE_CLASS: Kind = Kind::v1("karpenter.k8s.aws", "EC2NodeClass", "ec2nodeclasses");

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub fn config() -> Config {
    Config { interruption_queue: Some("notices".into()), ..Config::new(Simulation::CLUSTER) }
}

fn merged(mut object: Value, at: &str, extra: &Value) -> Value {
    json_patch::merge(object.pointer_mut(at).unwrap(), extra);
    object
}

pub fn node_class(spec: Value) -> Value {
    let class = json!({
        "apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass", "metadata": {"name": "default"},
        "spec": {
            "role": "node",
            "amiSelectorTerms": [{"alias": "al2023@latest"}],
            "subnetSelectorTerms": [{"tags": {"network": "private"}}],
            "securityGroupSelectorTerms": [{"tags": {"firewall": "nodes"}}],
        },
    });
    merged(class, "/spec", &spec)
}

/// Two families, whose empty nodes all go after 30 s.
pub fn pool(spec: Value) -> Value {
    let pool = json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "default"},
        "spec": {
            "template": {"spec": {
                "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
                "requirements": [{"key": "karpenter.k8s.aws/instance-family", "operator": "In", "values": ["m5", "c5"]}],
            }},
            "disruption": {"consolidateAfter": "30s", "budgets": [{"nodes": "100%"}]},
        },
    });
    merged(pool, "/spec", &spec)
}

fn pod_spec(extra: &Value) -> Value {
    merged(
        json!({"containers": [{"name": "main", "image": "pause", "resources": {"requests": {"cpu": "500m"}}}]}),
        "",
        extra,
    )
}

pub fn deployment(app: &str, replicas: u32, spec: Value) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app, "namespace": "default"},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": app}},
            "template": {"metadata": {"labels": {"app": app}}, "spec": pod_spec(&spec)},
        },
    })
}

/// The Deployment `web`, whose pods each need a node of their own.
pub fn web(replicas: u32) -> Value {
    let apart = json!([{"topologyKey": keys::HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}}]);
    deployment(
        "web",
        replicas,
        json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}}),
    )
}

pub fn pod(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": pod_spec(&spec)})
}

/// The pod `job`, bound whatever the node's taints are, as by a binding that was already under way.
pub fn protected_job(node: &str) -> Value {
    merged(pod("job", json!({"nodeName": node})), "", &protection())
}

pub fn protection() -> Value {
    json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: "true"}}})
}

pub fn pod_budget(app: &str, most_unavailable: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app, "namespace": "default"},
        "spec": {"maxUnavailable": most_unavailable, "selector": {"matchLabels": {"app": app}}},
    })
}

/// The StatefulSet `db`, whose pods each have a volume, and its storage class.
pub fn database(replicas: u32) -> [Value; 2] {
    let mut set = merged(deployment("db", replicas, json!({})), "", &json!({"kind": "StatefulSet"}));
    set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": {"storageClassName": "ebs"}}]);
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "ebs"},
        "provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer",
    });
    [class, set]
}

/// Whether the call takes a Node's command to this phase.
pub fn writes_node(call: &Call<'_>, phase: &str) -> bool {
    let record = call.body["metadata"]["annotations"][keys::COMMAND_RECORD].as_str();
    call.kind == Some(Kind::NODE) && record.is_some_and(|record| record.contains(&format!(r#""phase":"{phase}""#)))
}

pub fn pod_key(name: &str) -> ObjectKey {
    ObjectKey::namespaced(Kind::POD, "default", name)
}

pub fn patch(api: &ApiServer, key: &ObjectKey, patch: &Value) {
    api.patch(key, Part::Main, patch).unwrap();
}

pub struct World {
    sim: Simulation,
    pub replica: Replica,
}

impl World {
    pub fn with_config(config: Config, objects: impl IntoIterator<Item = Value>) -> Self {
        Self::in_simulation(Simulation::new(1).unwrap(), config, objects)
    }

    /// With a few instance types only, which is several times faster.
    pub fn small(config: Config, objects: impl IntoIterator<Item = Value>) -> Self {
        let sim = Simulation::new(1).unwrap();
        sim.narrow_catalogue(&["c5.large", "c5.xlarge", "c5.4xlarge", "m5.large", "m5.xlarge"]);
        Self::in_simulation(sim, config, objects)
    }

    /// Until its workload pods run, and its nodes are initialized.
    pub fn serving(objects: impl IntoIterator<Item = Value>, pods: usize) -> Self {
        let mut world = Self::small(config(), objects);
        world.await_running(pods);
        world.run_for(seconds(15));
        world
    }

    fn in_simulation(mut sim: Simulation, config: Config, objects: impl IntoIterator<Item = Value>) -> Self {
        sim.apply([node_class(json!({}))].into_iter().chain(objects)).unwrap();
        let replica = sim.start(config);
        Self { sim, replica }
    }

    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        Self::with_config(config(), objects)
    }

    /// `count` nodes in service, each under one pod of `web`.
    pub fn with_nodes(count: u32, pool_spec: Value) -> Self {
        Self::serving([pool(pool_spec), web(count)], count as usize)
    }

    /// Steps by a tenth of a second, for up to `limit` seconds.
    #[track_caller]
    pub fn until(&mut self, limit: u64, what: &str, holds: impl Fn(&Self) -> bool) {
        let end = self.elapsed() + seconds(limit);
        while !holds(self) {
            assert!(self.elapsed() < end, "waited {limit} s for {what}\n{}", self.history());
            self.run_for(Duration::from_millis(100));
        }
    }

    #[track_caller]
    pub fn await_running(&mut self, count: usize) {
        self.until(400, "the pods to run", |world| world.running().len() == count);
    }

    #[track_caller]
    pub fn await_nothing_left(&mut self) {
        self.until(900, "everything to go", |world| {
            world.alive().is_empty() && world.nodes().is_empty() && world.claims().is_empty()
        });
    }

    pub fn history(&self) -> String {
        self.timeline().iter().map(|entry| format!("{:?} {} {}\n", entry.at, entry.subject, entry.message())).collect()
    }

    pub fn edit_pool(&self, spec: Value) {
        patch(self.api(), &ObjectKey::global(Kind::NODE_POOL, "default"), &json!({"spec": spec}));
    }

    /// Gives the pool a label that its nodes lack.
    pub fn drift(&self) {
        self.edit_pool(json!({"template": {"metadata": {"labels": {"release": "2"}}}}));
    }

    pub fn pause(&self, value: Option<&str>) {
        let system = ObjectKey::global(Kind::NAMESPACE, "kube-system");
        patch(self.api(), &system, &json!({"metadata": {"annotations": {keys::PAUSE: value}}}));
    }

    pub fn restart_leader(&mut self) {
        let replica = self.replica;
        self.restart(replica);
    }

    /// The Node of the first instance that was launched, while there is one.
    pub fn first_node(&self) -> Option<Node> {
        let name = self.instances()[0].node_name.clone();
        self.nodes().into_iter().find(|node| node.meta.name == name.as_str())
    }

    pub fn first_node_key(&self) -> ObjectKey {
        ObjectKey::global(Kind::NODE, self.instances()[0].node_name.as_str())
    }

    pub fn evictions(&self) -> usize {
        self.events("Evicted").len()
    }

    #[track_caller]
    pub fn assert_first_node_in_service(&self) {
        let is_clear = |node: Node| {
            !node.has_taint(keys::DISRUPTED_TAINT)
                && node.command_record.is_none()
                && !node.labels.contains(keys::EXCLUDE_FROM_LOAD_BALANCERS)
                && !node.meta.is_deleting()
        };
        assert!(self.first_node().is_some_and(is_clear), "{}", self.history());
    }

    pub fn scale_web(&self, replicas: u32) {
        self.scale(DEPLOYMENT, "web", replicas).unwrap();
    }

    pub fn running(&self) -> Vec<Pod> {
        self.pods()
            .into_iter()
            .filter(|pod| pod.is_workload() && pod.node.is_some() && pod.deleted_at.is_none())
            .collect()
    }

    pub fn alive(&self) -> Vec<Instance> {
        self.instances().into_iter().filter(Instance::is_alive).collect()
    }

    #[track_caller]
    pub fn only_node(&self) -> Node {
        let [node] = self.nodes().try_into().unwrap();
        node
    }

    pub fn node_key(&self) -> ObjectKey {
        ObjectKey::global(Kind::NODE, self.only_node().meta.name)
    }

    pub fn tainted(&self) -> usize {
        self.nodes().iter().filter(|node| node.has_taint(keys::DISRUPTED_TAINT)).count()
    }

    #[track_caller]
    pub fn assert_in_service(&self) {
        let node = self.only_node();
        assert!(self.tainted() == 0 && node.command_record.is_none() && !node.meta.is_deleting(), "{}", self.history());
        assert!(self.claims().iter().all(|claim| !claim.meta.is_deleting()) && self.alive().len() == 1);
    }

    /// The messages of the events with this reason.
    pub fn events(&self, reason: &str) -> Vec<String> {
        let events =
            self.api().list(Kind::EVENT).into_iter().map(|event| serde_json::from_str::<Value>(event.json()).unwrap());
        events
            .filter(|event| event["reason"] == reason)
            .map(|event| event["message"].as_str().unwrap().to_owned())
            .collect()
    }

    /// The status and message of a condition of the object named `default`.
    pub fn condition(&self, kind: Kind, condition: &str) -> Option<(bool, String)> {
        let object: Value = serde_json::from_str(self.api().get(&ObjectKey::global(kind, "default"))?.json()).unwrap();
        let found = object["status"]["conditions"].as_array()?.iter().find(|found| found["type"] == condition)?;
        Some((found["status"] == "True", found["message"].as_str()?.to_owned()))
    }
}

impl Deref for World {
    type Target = Simulation;

    fn deref(&self) -> &Simulation {
        &self.sim
    }
}

impl DerefMut for World {
    fn deref_mut(&mut self) -> &mut Simulation {
        &mut self.sim
    }
}
