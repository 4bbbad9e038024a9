//! Putting objects before the real controllers and scheduler, and knowing when they have had their say.

use std::cell::Cell;
use std::sync::Arc;

use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_api::builtin;
use tenon_model::{Effect, Node, Pod, Requirements};
use tenon_planner::{Host, HostId, Snapshot};

use super::api::Api;
use super::workloads::{NAMESPACES, RUNTIME_CLASS, pod};
use crate::control_plane::ControlPlane;
use crate::tools::{eventually, items, name};

/// The namespace, the taint and the label of what [`Stage::let_the_scheduler_catch_up`] makes.
const PROBE: &str = "probe";

pub struct Stage {
    api: Api,
    /// For names and values that must differ from all before them.
    serial: Cell<u32>,
}

pub struct Refusal {
    pub pod: String,
    pub message: String,
}

fn refusal(pod: &Value) -> Option<Refusal> {
    let condition = items(&pod["status"]["conditions"]).iter().find(|found| found["reason"] == "Unschedulable")?;
    Some(Refusal { pod: name(pod).to_owned(), message: condition["message"].to_string() })
}

impl Stage {
    pub fn new(plane: &ControlPlane) -> Self {
        let api = Api::new(plane);
        let overhead = json!({"podFixed": {"cpu": "300m", "memory": "400Mi"}});
        let class = json!({"metadata": {"name": RUNTIME_CLASS}, "handler": "sandbox", "overhead": overhead});
        api.create(Kind::v1("node.k8s.io", "RuntimeClass", "runtimeclasses"), &class);
        for (namespace, team) in NAMESPACES.into_iter().chain([(PROBE, "none")]) {
            api.create(Kind::NAMESPACE, &json!({"metadata": {"name": namespace, "labels": {"team": team}}}));
            let mut first = pod(namespace, "first", json!({"runtimeClassName": RUNTIME_CLASS}));
            first["spec"]["schedulerName"] = json!("nobody");
            eventually("the namespace to admit pods", || api.try_create(Kind::POD, &first).ok());
        }
        Self { api, serial: Cell::new(0) }
    }

    fn next_serial(&self) -> u32 {
        self.serial.replace(self.serial.get() + 1) + 1
    }

    /// The pod as the API server stores it, with its defaults and its overhead. No scheduler sees it.
    pub fn admit(&self, manifest: &Value) -> Value {
        let mut manifest = manifest.clone();
        manifest["spec"]["schedulerName"] = json!("nobody");
        self.api.create(Kind::POD, &manifest)
    }

    pub fn run_on(&self, node: &str, mut manifest: Value) {
        manifest["spec"]["nodeName"] = json!(node);
        self.api.create(Kind::POD, &manifest);
    }

    /// With no kubelet, such a pod is terminating from then on: it keeps its room, and no spread counts it.
    pub fn await_evictions_by_taint(&self) {
        let is_settled = |host: &Host| {
            let evicting = || host.taints.iter().filter(|taint| taint.effect == Effect::NoExecute);
            host.pods.values().all(|pod| pod.deleted_at.is_some() || evicting().all(|taint| pod.needs.tolerates(taint)))
        };
        eventually("taints to evict pods", || self.snapshot().hosts.iter().all(is_settled).then_some(()));
    }

    pub fn add_daemon_sets(&self, manifests: &[Value]) {
        manifests.iter().for_each(|manifest| drop(self.api.create(Kind::DAEMON_SET, manifest)));
    }

    /// Returns when they are open, and run the daemon pods that the real controller gives them.
    pub fn add_nodes(&self, manifests: &[Value]) {
        manifests.iter().for_each(|manifest| drop(self.api.create(Kind::NODE, manifest)));
        let is_open = |node: &Node| !node.has_taint("node.kubernetes.io/not-ready");
        eventually("the nodes to open", || self.nodes().iter().all(is_open).then_some(()));
        // Its status speaks of these nodes only once it speaks of a later generation.
        for set in self.api.list(Kind::DAEMON_SET) {
            self.api.patch(Kind::DAEMON_SET, &set, &json!({"spec": {"revisionHistoryLimit": self.next_serial() + 10}}));
        }
        let wanted = |set: &Value| {
            let is_current = set["status"]["observedGeneration"] == set["metadata"]["generation"];
            set["status"]["desiredNumberScheduled"].as_u64().filter(|_| is_current)
        };
        eventually("every daemon pod to be bound", || {
            let wanted = self.api.list(Kind::DAEMON_SET).iter().map(wanted).sum::<Option<u64>>()?;
            let bound = self.pods().iter().filter(|pod| !pod.is_workload() && pod.node.is_some()).count();
            (bound as u64 == wanted).then_some(())
        });
    }

    fn nodes(&self) -> Vec<Node> {
        let mut nodes = self.api.read(Kind::NODE, Vec::new(), builtin::node);
        nodes.retain(|node| !node.has_taint(PROBE));
        nodes
    }

    fn pods(&self) -> Vec<Pod> {
        self.api.read(Kind::POD, Vec::new(), builtin::pod)
    }

    /// The cluster as Tenon's readers see it, with no pool and no pending pod.
    pub fn snapshot(&self) -> Snapshot {
        let pods: Vec<_> = self.pods().into_iter().map(Arc::new).collect();
        let host = |node: Node| {
            let own = pods.iter().filter(|pod| pod.node.as_ref() == Some(&node.meta.name));
            Host {
                pods: Arc::new(own.map(|pod| (pod.uid.clone(), pod.clone())).collect()),
                id: HostId::Node(node.meta.name),
                labels: node.labels,
                undecided: Requirements::default(),
                taints: node.taints,
                allocatable: node.allocatable,
                nominated: Vec::new(),
                open: !node.cordoned,
                leaving: false,
                starting: false,
            }
        };
        let daemon_sets = self.api.read(Kind::DAEMON_SET, Vec::new(), builtin::daemon_set);
        let namespaces = self.api.read(Kind::NAMESPACE, Vec::new(), builtin::namespace);
        Snapshot {
            hosts: self.nodes().into_iter().map(host).collect(),
            daemon_sets: daemon_sets.into_iter().map(Arc::new).collect(),
            namespaces: namespaces.into_iter().map(|found| (found.meta.name, found.labels)).collect(),
            ..Snapshot::default()
        }
    }

    /// It learns of nodes and of bound pods each in order. So once it has bound a pod that needs a newer node and a
    /// newer bound pod, it knows all that came before. That node has no label that a workload's rule counts.
    fn let_the_scheduler_catch_up(&self) {
        let node = format!("{PROBE}-{}", self.next_serial());
        let manifest = json!({
            "metadata": {"name": node, "labels": {PROBE: node}},
            "spec": {"taints": [{"key": PROBE, "effect": "NoSchedule"}]},
            "status": {"capacity": {"pods": "2"}},
        });
        self.api.create(Kind::NODE, &manifest);
        let mut anchor = pod(PROBE, &format!("{node}-anchor"), json!({}));
        anchor["metadata"]["labels"] = json!({PROBE: node});
        self.run_on(&node, anchor);
        let beside = json!([{"topologyKey": PROBE, "labelSelector": {"matchLabels": {PROBE: node}}}]);
        let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": beside}});
        let probe = pod(PROBE, &node, json!({"affinity": affinity, "tolerations": [{"operator": "Exists"}]}));
        self.api.create(Kind::POD, &probe);
        eventually("the probe to be bound", || self.api.get(Kind::POD, &probe)["spec"]["nodeName"].as_str().map(drop));
    }

    /// Creates the pods in this order, which is the one in which kube-scheduler first tries them. Those that it refuses
    /// are deleted and offered again for as long as any binds, so the outcome does not depend on when it would retry.
    pub fn offer(&self, mut manifests: Vec<Value>) -> Vec<Refusal> {
        while !manifests.is_empty() {
            self.let_the_scheduler_catch_up();
            manifests.iter().for_each(|manifest| drop(self.api.create(Kind::POD, manifest)));
            let refused = eventually("a verdict on every pod", || {
                let unbound = vec![("spec.nodeName", String::new())];
                let mut pods = self.api.read(Kind::POD, unbound, |json| serde_json::from_str::<Value>(json));
                pods.retain(|pod| manifests.iter().any(|offered| name(offered) == name(pod)));
                pods.iter().all(|pod| refusal(pod).is_some()).then_some(pods)
            });
            self.api.delete(Kind::POD, &refused);
            if refused.len() == manifests.len() {
                return refused.iter().filter_map(refusal).collect();
            }
            manifests.retain(|offered| refused.iter().any(|pod| name(pod) == name(offered)));
        }
        Vec::new()
    }

    pub fn delete_pods(&self, is_named: impl Fn(&str) -> bool) {
        self.api.delete(Kind::POD, self.api.list(Kind::POD).iter().filter(|pod| is_named(name(pod))));
    }

    pub fn clear(&self) {
        for kind in [Kind::DAEMON_SET, Kind::NODE, Kind::POD] {
            self.api.delete(kind, &self.api.list(kind));
        }
    }
}
