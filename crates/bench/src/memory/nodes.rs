//! A pool, its class, and Nodes and claims that are just as the controller would have left them.

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::CLASS_HASH_VERSION;
use tenon_bench::supply::catalog;
use tenon_ec2::catalogue::ZONES;
use tenon_model::condition_types::{CONSISTENT_STATE_FOUND, CONSOLIDATABLE, INITIALIZED, LAUNCHED, REGISTERED};
use tenon_model::{Conditions, Labels, Pool, Requirements, Resources, keys};

use super::CLUSTER_NAME;
use super::objects::{Template, metadata};

const TYPES: [&str; 3] = ["m6a.4xlarge", "m6i.4xlarge", "r6a.4xlarge"];
const PROVIDER_ID: &str = "aws:///$zone$/i-$instance$";

pub struct Machine {
    pub node: Template,
    pub claim: Template,
}

pub fn class() -> Value {
    let by_tag = json!([{"tags": {"karpenter.sh/discovery": CLUSTER_NAME}}]);
    json!({
        "apiVersion": "karpenter.k8s.aws/v1", "kind": "EC2NodeClass",
        "metadata": {"name": "default", "uid": "class", "generation": 1},
        "spec": {
            "role": "node", "amiSelectorTerms": [{"alias": "al2023@latest"}],
            "subnetSelectorTerms": by_tag, "securityGroupSelectorTerms": by_tag,
        },
    })
}

/// It allows the whole catalogue.
pub fn pool() -> Value {
    json!({
        "apiVersion": "karpenter.sh/v1", "kind": "NodePool",
        "metadata": {"name": "default", "uid": "pool", "generation": 1},
        "spec": {
            "template": {"spec": {
                "nodeClassRef": {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"},
                "requirements": [{"key": keys::CAPACITY_TYPE, "operator": "In", "values": ["spot", "on-demand"]}],
            }},
            "disruption": {"consolidateAfter": "1m", "budgets": [{"nodes": "10%"}]},
        },
    })
}

pub fn csi_node() -> Template {
    let drivers = json!([{"name": "ebs.csi.aws.com", "allocatable": {"count": 26}}]);
    json!({"metadata": metadata("$node$", None), "spec": {"drivers": drivers}}).into()
}

/// One for each type and zone, with the zones in turn.
pub fn machines(pool: &Pool, created: Timestamp) -> Result<Vec<Machine>> {
    let catalog = catalog();
    let machine = |(name, zone)| {
        let offering = catalog.offering(name, zone, "on-demand").with_context(|| format!("{zone} has no {name}"))?;
        let kind = catalog.type_of(offering);
        let labels = pool.labels.merged(&kind.labels).merged(&offering.labels);
        let (mut node, mut claim) = (node(&labels, name, created), claim(pool, &labels, created));
        for object in [&mut node, &mut claim] {
            object["status"]["capacity"] = json!(kind.capacity);
            object["status"]["allocatable"] = json!(kind.allocatable);
        }
        Ok(Machine { node: node.into(), claim: claim.into() })
    };
    TYPES.into_iter().flat_map(|name| ZONES.map(|(zone, _)| (name, zone))).map(machine).collect()
}

fn claim(pool: &Pool, labels: &Labels, created: Timestamp) -> Value {
    let mut conditions = Conditions::default();
    for kind in [LAUNCHED, REGISTERED, INITIALIZED, CONSISTENT_STATE_FOUND, CONSOLIDATABLE] {
        conditions.set_true(kind, 1, created);
    }
    conditions.summarize(&[LAUNCHED, REGISTERED, INITIALIZED], 1, created);
    let requests = Resources::from_iter([(keys::CPU, 12_000), (keys::PODS, 30)]);
    let mut claim = tenon_api::new_claim(pool, "$claim$", labels, &Requirements::default(), &requests);
    let mut launched = json!({
        "metadata": metadata("$claim$", None),
        "status": {"providerID": PROVIDER_ID, "nodeName": "$node$", "conditions": conditions},
    });
    launched["metadata"]["creationTimestamp"] = json!(created);
    launched["metadata"]["annotations"] =
        json!({keys::TAGGED: "true", keys::CLUSTER_NAME_TAGGED: "true", keys::CLASS_HASH_VERSION: CLASS_HASH_VERSION});
    json_patch::merge(&mut claim, &launched);
    claim
}

fn node(labels: &Labels, instance_type: &str, created: Timestamp) -> Value {
    let own = [
        (keys::HOSTNAME, "$node$"),
        (keys::REGISTERED, "true"),
        (keys::INITIALIZED, "true"),
        ("beta.kubernetes.io/arch", "amd64"),
        ("beta.kubernetes.io/os", "linux"),
        ("beta.kubernetes.io/instance-type", instance_type),
        ("failure-domain.beta.kubernetes.io/region", "us-east-1"),
        ("failure-domain.beta.kubernetes.io/zone", "$zone$"),
        ("topology.ebs.csi.aws.com/zone", "$zone$"),
    ];
    let instance = json!({
        "v": 1, "instanceType": instance_type, "zone": "$zone$", "capacityType": "on-demand", "imageId": "ami-1",
        "clientToken": "", "launchedAt": created,
        "tags": {"eks:eks-cluster-name": CLUSTER_NAME, keys::NODE_CLASS: "default", keys::NODE_POOL: "default"},
    });
    let owner = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": "$claim$", "uid": "$uid$"});
    let condition =
        |kind, status| json!({"type": kind, "status": status, "reason": kind, "lastTransitionTime": created});
    let pressures = ["MemoryPressure", "DiskPressure", "PIDPressure"].map(|kind| condition(kind, "False"));
    let conditions = [&pressures[..], &[condition("Ready", "True")]].concat();
    let mut node = json!({
        "metadata": {
            "creationTimestamp": created,
            "labels": labels.merged(&own.into_iter().collect()),
            "annotations": {"tenon/simulated-instance": instance.to_string()},
            "finalizers": [keys::TERMINATION_FINALIZER],
            "ownerReferences": [owner],
        },
        "spec": {"providerID": PROVIDER_ID},
        "status": {"conditions": conditions},
    });
    json_patch::merge(&mut node["metadata"], &metadata("$node$", None));
    node
}
