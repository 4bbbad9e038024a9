mod api_server;
mod cloud;
mod harness;
mod kubelets;
mod scheduler;
mod workloads;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tenon_actors::ports::{Cloud, Cluster, Kind, ObjectKey, Part};
use tenon_ec2::wire::{FleetOverride, FleetRequest, FleetTemplate, LaunchTemplate};
use tenon_model::{CapacityType, keys};

use crate::json::merged;
use crate::{Replica, Simulation};

pub(crate) const SECOND: Duration = Duration::from_secs(1);

/// A simulation with no controller, and the ports that one would have.
fn world() -> (Simulation, Arc<dyn Cluster>, Arc<dyn Cloud>) {
    let sim = Simulation::new(1).unwrap();
    let (cluster, cloud) = sim.ports(Replica(0));
    (sim, cluster, cloud)
}

/// Applies the objects, and lets the control plane act on them.
fn given(sim: &mut Simulation, objects: impl IntoIterator<Item = Value>) {
    sim.apply(objects).unwrap();
    sim.run_for(SECOND);
}

pub(crate) fn object(kind: Kind, name: &str, rest: Value) -> Value {
    merged(json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": {"name": name}}), &rest)
}

/// A ready Node with no kubelet, in the zone `us-east-1<zone>`.
pub(crate) fn node(name: &str, zone: &str, cpu: u32) -> Value {
    let labels = json!({keys::HOSTNAME: name, keys::ZONE: format!("us-east-1{zone}")});
    let status = json!({
        "allocatable": {"cpu": cpu.to_string(), "memory": "64Gi", "pods": "1000"},
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    object(Kind::NODE, name, json!({"metadata": {"labels": labels}, "status": status}))
}

/// It asks for one core.
fn template(app: &str, spec: Value) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": {"cpu": "1"}}}]);
    json!({"metadata": {"labels": {"app": app}}, "spec": merged(json!({"containers": containers}), &spec)})
}

pub(crate) fn pod(name: &str, spec: Value) -> Value {
    object(Kind::POD, name, template(name, spec))
}

fn workload(kind: Kind, app: &str, replicas: u32, spec: Value) -> Value {
    object(kind, app, json!({"spec": {"replicas": replicas, "template": template(app, spec)}}))
}

pub(crate) fn in_default(kind: Kind, name: &str) -> ObjectKey {
    ObjectKey::namespaced(kind, "default", name)
}

/// How many pods of the app each node has, such as `a=2 b=1`. Unschedulable pods are on `none`.
fn placement(sim: &Simulation, app: &str) -> String {
    let mut counts: BTreeMap<String, usize> = BTreeMap::new();
    for pod in sim.pods().iter().filter(|pod| pod.labels.get("app").is_some_and(|name| name == app)) {
        assert_ne!(pod.node.is_some(), pod.unschedulable, "{pod:?}");
        *counts.entry(pod.node.as_deref().unwrap_or("none").to_owned()).or_default() += 1;
    }
    counts.iter().map(|(node, count)| format!("{node}={count}")).collect::<Vec<_>>().join(" ")
}

/// Does a kubelet's part for the pods on nodes that have none.
fn start_pods(sim: &mut Simulation) {
    let running = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
    for pod in sim.pods().iter().filter(|pod| pod.node.is_some()) {
        sim.api().patch(&in_default(Kind::POD, &pod.name), Part::Status, &running).unwrap();
    }
    sim.run_for(SECOND);
}

/// A template whose user data has one NodeConfig part for each of `specs`, after that of the cluster.
pub(crate) fn launch_template(specs: &[Value]) -> LaunchTemplate {
    let cluster = json!({"name": Simulation::CLUSTER, "apiServerEndpoint": "https://x", "certificateAuthority": "eA==", "cidr": "x"});
    let part = |spec: &Value| format!("--//\nContent-Type: application/node.eks.aws\n\n{}\n", json!({"spec": spec}));
    let parts: String = [json!({"cluster": cluster})].iter().chain(specs).map(part).collect();
    let user_data = format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n{parts}--//--\n");
    LaunchTemplate { user_data, security_group_ids: vec!["sg-1".into()], ..LaunchTemplate::default() }
}

/// From the template that is named as the token is.
pub(crate) fn fleet(token: &str, types: &[&str]) -> FleetRequest {
    let offer =
        |name: &&str| FleetOverride { instance_type: (*name).into(), zone: "us-east-1a".into(), ..Default::default() };
    let overrides = types.iter().map(offer).collect();
    FleetRequest {
        client_token: token.into(),
        capacity_type: CapacityType::OnDemand,
        reservation: None,
        templates: vec![FleetTemplate { name: token.into(), image_id: "ami-1".into(), overrides }],
        tags: [(keys::NODE_POOL.to_owned(), token.to_owned())].into(),
        context: None,
    }
}

/// The id of the instance.
async fn launch(cloud: &dyn Cloud, token: &str, instance_type: &str, specs: &[Value]) -> String {
    cloud.create_launch_template(token, &launch_template(specs)).await.unwrap();
    cloud.create_fleet(&fleet(token, &[instance_type])).await.unwrap().instances.remove(0).id
}
