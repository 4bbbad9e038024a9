//! How a simulation ended. Its JSON is an interface: fields may be added, and none may change.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use tenon_actors::ports::Kind;
use tenon_ec2::catalogue;
use tenon_model::{CapacityType, Price, Resources, Symbol, keys};
use tenon_sim::kinds::NODE_CLASS;
use tenon_sim::{Object, Simulation, workload_of};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub settled: bool,
    pub nodes: Vec<Node>,
    pub pending_pods: Vec<PendingPod>,
    pub not_ready: Vec<NotReady>,
    pub skipped: BTreeMap<String, usize>,
    pub usd_per_hour: Price,
    pub prices: Prices,
    pub timeline: Vec<Moment>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub name: Symbol,
    pub instance_type: Symbol,
    pub zone: Symbol,
    pub capacity_type: CapacityType,
    pub node_pool: String,
    pub usd_per_hour: Price,
    pub pods: i64,
    pub requested: Resources,
    pub allocatable: Resources,
}

#[derive(Serialize)]
pub struct PendingPod {
    pub namespace: Symbol,
    pub name: Symbol,
    pub workload: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct NotReady {
    pub kind: &'static str,
    pub name: Symbol,
    pub message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Prices {
    pub region: &'static str,
    pub date: &'static str,
    pub spot_is_synthetic: bool,
}

#[derive(Serialize)]
pub struct Moment {
    pub seconds: f64,
    pub subject: String,
    pub message: String,
}

impl Moment {
    pub fn of(entry: &tenon_sim::Entry) -> Self {
        Self { seconds: entry.at.as_millis() as f64 / 1000.0, subject: entry.subject.clone(), message: entry.message() }
    }
}

impl Report {
    pub fn of(sim: &Simulation, settled: bool, skipped: BTreeMap<String, usize>) -> Self {
        let nodes = nodes(sim);
        let moments = sim.timeline().iter().map(Moment::of);
        Self {
            settled,
            usd_per_hour: nodes.iter().map(|node| node.usd_per_hour).sum(),
            nodes,
            pending_pods: pending_pods(sim),
            not_ready: [NODE_CLASS, Kind::NODE_POOL].into_iter().flat_map(|kind| not_ready(sim, kind)).collect(),
            skipped,
            prices: Prices { region: catalogue::REGION, date: catalogue::PRICES_DATE, spot_is_synthetic: true },
            timeline: moments.collect(),
        }
    }
}

/// Every instance that is billed, whether or not it has joined.
fn nodes(sim: &Simulation) -> Vec<Node> {
    let mut allocatable: BTreeMap<_, _> =
        sim.nodes().into_iter().map(|node| (node.meta.name, node.allocatable)).collect();
    let mut requested: BTreeMap<Symbol, Resources> = BTreeMap::new();
    for pod in sim.pods() {
        if let Some(node) = pod.node {
            *requested.entry(node).or_default() += &pod.needs.requests;
        }
    }
    let alive = sim.instances().into_iter().filter(|instance| instance.is_alive());
    let nodes = alive.map(|instance| {
        let requested = requested.remove(&instance.node_name).unwrap_or_default();
        Node {
            usd_per_hour: instance.price(),
            node_pool: instance.tags.get(keys::NODE_POOL).cloned().unwrap_or_default(),
            pods: requested.pods,
            requested,
            allocatable: allocatable.remove(&instance.node_name).unwrap_or_default(),
            name: instance.node_name,
            instance_type: instance.instance_type,
            zone: instance.zone,
            capacity_type: instance.capacity_type,
        }
    });
    let mut nodes: Vec<_> = nodes.collect();
    nodes.sort_by_cached_key(|node| (node.node_pool.clone(), node.instance_type.clone(), node.zone.clone()));
    nodes
}

fn condition<'a>(object: &'a Object, kind: &str) -> &'a Value {
    let mut conditions = object.value["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

fn pending_pods(sim: &Simulation) -> Vec<PendingPod> {
    let (mut pods, mut events) = (sim.api().list(Kind::POD), sim.api().list(Kind::EVENT));
    pods.retain(|pod| pod.value["status"]["phase"] == "Pending");
    events.retain(|event| event.value["reason"] == "FailedScheduling");
    events.sort_by_key(|event| event.version);
    let said =
        events.iter().map(|event| (event.value["involvedObject"]["uid"].as_str(), event.value["message"].as_str()));
    let latest: BTreeMap<_, _> = said.filter_map(|(pod, message)| pod.zip(message)).collect();
    // The controller drops events in a flood, and a pod without one is most likely stuck as its replicas are.
    let by_workload: BTreeMap<_, _> =
        pods.iter().filter_map(|pod| Some((workload_of(&pod.value), *latest.get(&*pod.uid)?))).collect();
    let describe = |pod: &Object| {
        let workload = workload_of(&pod.value);
        let tenons = latest.get(&*pod.uid).or(by_workload.get(&workload));
        PendingPod {
            namespace: pod.key.namespace.clone().unwrap_or_default(),
            name: pod.key.name.clone(),
            reason: tenons.map_or_else(|| other_reason(pod), |reason| (*reason).to_owned()),
            workload,
        }
    };
    pods.iter().map(|pod| describe(pod)).collect()
}

/// For a pod that Tenon has said nothing about.
fn other_reason(pod: &Object) -> String {
    let spec = &pod.value["spec"];
    match (spec["nodeName"].as_str(), condition(pod, "PodScheduled")["message"].as_str()) {
        (Some(node), _) => format!("it is bound to the node {node}, which is not running"),
        (None, Some(message)) => format!("the scheduler says: {message}"),
        _ if !spec["schedulingGates"][0].is_null() => "it has scheduling gates, which nothing here lifts".into(),
        _ => tenon_api::builtin::pod(pod.json())
            .map_or_else(|error| format!("it cannot be read: {error}"), |_| "it has only just been created".into()),
    }
}

fn not_ready(sim: &Simulation, kind: Kind) -> impl Iterator<Item = NotReady> {
    let objects = sim.api().list(kind).into_iter().filter(|object| condition(object, "Ready")["status"] != "True");
    objects.map(move |object| {
        let message = condition(&object, "Ready")["message"].as_str();
        let message = message.unwrap_or("Tenon leaves it alone: it names another provider's class, or cannot be read");
        NotReady { kind: kind.name, name: object.key.name.clone(), message: message.to_owned() }
    })
}
