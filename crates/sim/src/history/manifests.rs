//! The small cluster that a seed starts from. With no limits, each of its pods can run in any of its pools.

use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_model::keys;

use super::dice::Dice;
use crate::json::merged;
use crate::kinds::{DEPLOYMENT, NODE_CLASS, STATEFUL_SET};

pub(super) const TYPES: [&str; 5] = ["m5.large", "m5.xlarge", "m5.2xlarge", "c5.large", "c5.xlarge"];

fn object(kind: Kind, name: &str, rest: Value) -> Value {
    merged(json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": {"name": name}}), &rest)
}

pub(super) fn cluster(dice: &mut Dice) -> Vec<Value> {
    let terms = json!([{"tags": {"network": "private"}}]);
    let class = json!({
        "role": "node", "amiSelectorTerms": [{"alias": "al2023@latest"}],
        "subnetSelectorTerms": terms, "securityGroupSelectorTerms": terms,
    });
    let mut objects = vec![object(NODE_CLASS, "default", json!({"spec": class})), pool(dice, "main")];
    objects.extend(dice.percent(30).then(|| merged(pool(dice, "first"), &json!({"spec": {"weight": 10}}))));

    let apart = json!([{"topologyKey": keys::HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}}]);
    let apart = json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}});
    objects.push(workload(dice, DEPLOYMENT, "web", json!({"spec": apart})));
    objects.push(workload(dice, DEPLOYMENT, "api", json!({})));
    if dice.percent(35) {
        let annotations = json!({keys::DO_NOT_DISRUPT: protection(dice)});
        objects.push(workload(dice, DEPLOYMENT, "batch", json!({"metadata": {"annotations": annotations}})));
    }
    if dice.percent(25) {
        let tolerations = tolerations(dice);
        objects.push(workload(dice, DEPLOYMENT, "tolerant", json!({"spec": {"tolerations": tolerations}})));
    }
    if dice.percent(45) {
        let claims = json!([{"metadata": {"name": "data"}, "spec": {"storageClassName": "disk"}}]);
        let set = workload(dice, STATEFUL_SET, "db", json!({}));
        objects.push(merged(set, &json!({"spec": {"volumeClaimTemplates": claims}})));
        let class = json!({"provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer"});
        objects.push(object(Kind::STORAGE_CLASS, "disk", class));
    }
    for (name, tolerations) in [("network", json!([{"operator": "Exists"}])), ("logs", json!([]))] {
        let template = merged(template(name, "50m", 5), &json!({"spec": {"tolerations": tolerations}}));
        objects
            .extend(dice.percent(40).then(|| object(Kind::DAEMON_SET, name, json!({"spec": {"template": template}}))));
    }
    for app in ["web", "api", "db"] {
        objects.extend(dice.percent(30).then(|| pod_budget(dice, app, app)));
    }
    objects.extend(dice.percent(5).then(|| pod_budget(dice, "second", "api")));
    objects
}

fn pool(dice: &mut Dice, name: &str) -> Value {
    let limits = match dice.number(0..=5) {
        0 => json!({"cpu": dice.one_of(["8", "12", "16"])}),
        1 => json!({"nodes": dice.one_of(["2", "3", "4"])}),
        _ => Value::Null,
    };
    let spec = json!({
        "template": {"spec": {
            "nodeClassRef": {"group": NODE_CLASS.group, "kind": NODE_CLASS.name, "name": "default"},
            "requirements": requirements(dice),
            "terminationGracePeriod": dice.percent(30).then(|| dice.one_of(["45s", "2m", "5m"])),
            "expireAfter": if dice.percent(15) { dice.one_of(["150s", "4m"]) } else { "Never" },
        }},
        "disruption": {
            "consolidationPolicy": if dice.percent(20) { "WhenEmpty" } else { "WhenEmptyOrUnderutilized" },
            "consolidateAfter": dice.one_of(["0s", "0s", "0s", "10s", "10s", "30s", "1m", "Never"]),
            "budgets": budgets(dice),
        },
        "limits": limits,
    });
    object(Kind::NODE_POOL, name, json!({"spec": spec}))
}

pub(super) fn requirements(dice: &mut Dice) -> Value {
    let types: Vec<_> = TYPES.into_iter().filter(|name| *name == "m5.xlarge" || dice.percent(75)).collect();
    let bought = dice.one_of([&["on-demand"][..], &["on-demand"], &["spot", "on-demand"]]);
    json!([
        {"key": keys::INSTANCE_TYPE, "operator": "In", "values": types},
        {"key": keys::CAPACITY_TYPE, "operator": "In", "values": bought},
    ])
}

pub(super) fn budgets(dice: &mut Dice) -> Value {
    let mut budgets = vec![json!({"nodes": dice.one_of(["1", "1", "2", "10%", "50%", "100%"])})];
    if dice.percent(25) {
        let reason = dice.one_of(["Empty", "Underutilized", "Drifted"]);
        budgets.push(json!({"nodes": dice.one_of(["0", "1"]), "reasons": [reason]}));
    }
    if dice.percent(25) {
        budgets.push(json!({"nodes": "0", "schedule": dice.one_of(["*/2 * * * *", "*/3 * * * *"]), "duration": "1m"}));
    }
    budgets.into()
}

/// A value of do-not-disrupt.
pub(super) fn protection(dice: &mut Dice) -> &'static str {
    dice.one_of(["true", "true", "true", "90s", "4m"])
}

pub(super) fn tolerations(dice: &mut Dice) -> Value {
    let key = dice.percent(70).then_some(keys::DISRUPTED_TAINT);
    json!([merged(json!({"operator": "Exists"}), &json!({"key": key}))])
}

fn template(app: &str, cpu: &str, grace: u64) -> Value {
    let containers = json!([{"name": "main", "resources": {"requests": {"cpu": cpu}}}]);
    json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": containers, "terminationGracePeriodSeconds": grace}})
}

fn workload(dice: &mut Dice, kind: Kind, app: &str, extra: Value) -> Value {
    let template = template(app, dice.one_of(["300m", "700m", "1200m", "1500m"]), dice.one_of([5, 30]));
    object(kind, app, json!({"spec": {"replicas": dice.one_of([1, 1, 2, 2, 3]), "template": merged(template, &extra)}}))
}

pub(super) fn bare_pod(name: &str, extra: &Value) -> Value {
    object(Kind::POD, name, merged(template("late", "10m", 30), extra))
}

fn pod_budget(dice: &mut Dice, name: &str, app: &str) -> Value {
    let (field, amount) =
        dice.one_of([("maxUnavailable", 1), ("maxUnavailable", 1), ("maxUnavailable", 0), ("minAvailable", 1)]);
    let policy = dice.percent(30).then_some("AlwaysAllow");
    let spec = json!({"selector": {"matchLabels": {"app": app}}, field: amount, "unhealthyPodEvictionPolicy": policy});
    object(Kind::DISRUPTION_BUDGET, name, json!({"spec": spec}))
}
