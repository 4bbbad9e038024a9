//! Random pools, DaemonSets and nodes.

use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tenon_bench::supply::catalog;
use tenon_ec2::catalogue::ZONES;
use tenon_model::{Catalog, Labels, Offering, Resources, keys};
use tenon_planner::{PlannedClaim, Supply};

use super::workloads::{NAMESPACES, chance, pod};

pub const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
pub const CPUS: &str = "karpenter.k8s.aws/instance-cpu";
/// A label that one pool gives either of two values.
pub const RACK: &str = "example.com/rack";
/// Both a label and a taint.
pub const DEDICATED: &str = "example.com/dedicated";
pub const LABELS_IN_USE: [&str; 6] =
    [keys::ZONE, keys::CAPACITY_TYPE, keys::ARCH, keys::INSTANCE_TYPE, RACK, DEDICATED];
pub const DAEMON_PORT: u16 = 9100;
/// The `app` label of the DaemonSet that runs on only some nodes.
pub const CHOOSY_DAEMON: &str = "exporter";

pub fn expression(key: &str, operator: &str, values: &[&str]) -> Value {
    json!({"key": key, "operator": operator, "values": values})
}

pub fn zone(dice: &mut Rng) -> &'static str {
    ZONES[dice.usize(..ZONES.len())].0
}

fn dedication(dice: &mut Rng) -> Value {
    let effect = dice.choice(["NoSchedule", "NoSchedule", "NoExecute", "PreferNoSchedule"]);
    json!([{"key": DEDICATED, "value": "batch", "effect": effect}])
}

/// Small types only, so that a few dozen pods need several nodes.
fn pool(name: &str, mut requirements: Vec<Value>, dice: &mut Rng) -> Value {
    let capacity_types: &[&str] = if chance(dice, 70) { &["spot", "on-demand"] } else { &["on-demand"] };
    requirements.extend([
        expression(CATEGORY, "In", &["c", "m", "r"]),
        expression(CPUS, "Lt", &[if dice.bool() { "9" } else { "17" }]),
        expression(keys::CAPACITY_TYPE, "In", capacity_types),
    ]);
    requirements.extend(chance(dice, 20).then(|| expression(keys::ZONE, "NotIn", &[zone(dice)])));
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    let mut spec = json!({"template": {"spec": {"nodeClassRef": class, "requirements": requirements}}});
    if chance(dice, 30) {
        spec["weight"] = json!(10);
    }
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec})
}

pub fn pools(dice: &mut Rng) -> Vec<Supply> {
    let mut manifests = vec![pool("general", Vec::new(), dice)];
    if chance(dice, 70) {
        let mut batch = pool("batch", Vec::new(), dice);
        batch["spec"]["template"]["metadata"] = json!({"labels": {DEDICATED: "batch"}});
        batch["spec"]["template"]["spec"]["taints"] = dedication(dice);
        manifests.push(batch);
    }
    if chance(dice, 50) {
        manifests.push(pool("racked", vec![expression(RACK, "In", &["r1", "r2"])], dice));
    }
    let supply = |manifest: &Value| {
        let (pool, catalog) = (tenon_api::read_pool(&manifest.to_string()).unwrap(), catalog());
        assert_eq!(pool.problem, None);
        Supply { pool: Arc::new(pool), available: catalog.select(|_| true), catalog, in_use: Resources::default() }
    };
    manifests.iter().map(supply).collect()
}

/// Their names differ from seed to seed, so that none adopts the pods of an earlier one.
pub fn daemon_sets(seed: u64, dice: &mut Rng) -> Vec<Value> {
    let daemon_set = |app: &str, spec: Value| {
        let labels = json!({"app": app, "seed": seed.to_string()});
        let template = json!({"metadata": {"labels": labels}, "spec": pod("", "", spec)["spec"]});
        json!({
            "metadata": {"name": format!("{app}-{seed}"), "namespace": NAMESPACES[0].0},
            "spec": {"selector": {"matchLabels": labels}, "template": template},
        })
    };
    let mut agent = daemon_set("agent", json!({"tolerations": [{"key": DEDICATED, "operator": "Exists"}]}));
    agent["spec"]["template"]["spec"]["containers"][0]["resources"] =
        json!({"requests": {"cpu": "200m", "memory": "300Mi"}});

    let selectors =
        [(keys::ZONE, zone(dice)), (keys::ARCH, "arm64"), (keys::CAPACITY_TYPE, "spot"), (CATEGORY, "c"), (RACK, "r1")];
    let (key, value) = dice.choice(selectors).unwrap();
    let mut choosy = daemon_set(CHOOSY_DAEMON, json!({"nodeSelector": {key: value}}));
    let container = &mut choosy["spec"]["template"]["spec"]["containers"][0];
    // The API server makes requests of these limits in the pods, and not in the template.
    container["resources"] = json!({"limits": {"cpu": "500m", "memory": "700Mi"}});
    container["ports"] = json!([{"containerPort": DAEMON_PORT, "hostPort": DAEMON_PORT}]);
    [agent, choosy].into_iter().filter(|_| chance(dice, 80)).collect()
}

/// Only the node of this name has it.
pub fn own_resource(node: &str) -> String {
    format!("example.com/{node}")
}

fn node(name: &str, catalog: &Catalog, offering: &Offering, labels: &Labels) -> Value {
    let kind = catalog.type_of(offering);
    let started = [(keys::HOSTNAME, name), (keys::REGISTERED, "true"), (keys::INITIALIZED, "true")];
    let labels = labels.merged(&kind.labels).merged(&offering.labels).merged(&started.into_iter().collect());
    let ready = json!([{"type": "Ready", "status": "True"}]);
    let mut status = json!({"capacity": kind.capacity, "allocatable": kind.allocatable, "conditions": ready});
    for amounts in ["capacity", "allocatable"] {
        status[amounts][own_resource(name)] = json!("1000");
    }
    json!({"metadata": {"name": name, "labels": labels}, "spec": {}, "status": status})
}

pub fn launched_node(name: &str, supply: &Supply, claim: &PlannedClaim, dice: &mut Rng) -> Value {
    let allowed = supply.catalog.matching(&claim.requirements);
    let alternatives: Vec<_> = supply.catalog.members(&allowed).collect();
    // The cheapest is the likeliest to be a tight fit.
    let offering = if dice.bool() { alternatives[0] } else { dice.choice(alternatives).unwrap() };
    let mut node = node(name, &supply.catalog, offering, &claim.labels);
    node["spec"]["taints"] = json!(supply.pool.taints);
    node
}

/// Of no pool. It may be tainted, be cordoned, or lack the labels that spreads count by.
pub fn existing_node(name: &str, dice: &mut Rng) -> Value {
    let (catalog, instance_type) = (catalog(), dice.choice(["m5.large", "c6g.xlarge", "r5.xlarge", "c5.2xlarge"]));
    let offering = catalog.offering(instance_type.unwrap(), zone(dice), if dice.bool() { "spot" } else { "on-demand" });
    let mut node = node(name, &catalog, offering.unwrap(), &Labels::default());
    let labels = node["metadata"]["labels"].as_object_mut().unwrap();
    match dice.u8(..10) {
        0 | 1 => {
            labels.insert(DEDICATED.into(), json!("batch"));
            node["spec"]["taints"] = dedication(dice);
        }
        2 => node["spec"]["unschedulable"] = json!(true),
        3 => drop(labels.remove(if dice.bool() { keys::ZONE } else { keys::CAPACITY_TYPE })),
        4 => drop(labels.insert(RACK.into(), json!("r1"))),
        _ => {}
    }
    node
}
