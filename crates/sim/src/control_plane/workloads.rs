//! The controllers of Deployments, ReplicaSets, Jobs and StatefulSets.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, Part};

use super::Reply;
use super::limit_ranges::with_default_requests;
use crate::api_server::{ApiServer, Object};
use crate::json::{digest, is_finished, is_true, items, merged, text};
use crate::kinds::{self, DEPLOYMENT, JOB, REPLICA_SET, STATEFUL_SET, beside};

/// How many pods a manifest asks for at once, however many nodes there are.
pub fn pods_wanted(object: &Value) -> u64 {
    kinds::key_of(object).map_or(0, |key| wanted(key.kind, &object["spec"], 0))
}

fn wanted(kind: Kind, spec: &Value, succeeded: u64) -> u64 {
    let count = |field: &str| if spec[field].is_null() { 1 } else { spec[field].as_u64().unwrap_or_default() };
    match (kind, spec["completions"].as_u64()) {
        (Kind::POD, _) => 1,
        (DEPLOYMENT | REPLICA_SET | STATEFUL_SET, _) => count("replicas"),
        (JOB, _) if spec["suspend"] == true => 0,
        (JOB, Some(completions)) => count("parallelism").min(completions.saturating_sub(succeeded)),
        (JOB, None) if succeeded == 0 => count("parallelism"),
        _ => 0,
    }
}

/// The metadata of an object that `owner` controls.
pub(super) fn controlled_by(owner: &Object) -> Value {
    let reference = json!({
        "apiVersion": owner.key.kind.api_version(), "kind": owner.key.kind.name, "name": owner.key.name,
        "uid": owner.uid, "controller": true, "blockOwnerDeletion": true,
    });
    json!({"metadata": {"generateName": format!("{}-", owner.key.name), "ownerReferences": [reference]}})
}

/// A pod from the owner's template, with no name yet.
pub(super) fn pod_of(api: &ApiServer, owner: &Object) -> Value {
    with_default_requests(api, &owner.key, merged(owner.value["spec"]["template"].clone(), &controlled_by(owner)))
}

pub(super) fn pods_of(api: &ApiServer, owner: &Object) -> Vec<Arc<Object>> {
    api.dependents(&owner.uid).into_iter().filter(|object| object.key.kind == Kind::POD).collect()
}

/// One ReplicaSet for each template. A new template replaces all the pods at once.
pub(super) fn roll_out(api: &ApiServer, deployment: &Object) -> Reply {
    let spec = &deployment.value["spec"];
    let hash = format!("{:010x}", digest(&spec["template"].to_string()) >> 24);
    let key = beside(&deployment.key, REPLICA_SET, &format!("{}-{hash}", deployment.key.name));
    let replicas = wanted(DEPLOYMENT, spec, 0);
    if api.get(&key).is_none() {
        let template = merged(spec["template"].clone(), &json!({"metadata": {"labels": {"pod-template-hash": hash}}}));
        api.create(&key, merged(controlled_by(deployment), &json!({"spec": {"template": template}})))?;
    }
    for set in api.dependents(&deployment.uid).iter().filter(|set| set.key.kind == REPLICA_SET) {
        let replicas = if set.key == key { replicas } else { 0 };
        api.patch(&set.key, Part::Main, &json!({"spec": {"replicas": replicas}}))?;
    }
    Ok(())
}

/// A terminating pod is replaced at once.
pub(super) fn replicate(api: &ApiServer, owner: &Object) -> Reply {
    let mut pods = pods_of(api, owner);
    let succeeded = pods.iter().filter(|pod| pod.value["status"]["phase"] == "Succeeded").count();
    pods.retain(|pod| !pod.is_deleting() && !is_finished(&pod.value));
    let wanted = wanted(owner.key.kind, &owner.value["spec"], succeeded as u64);
    let (template, unnamed) = (pod_of(api, owner), beside(&owner.key, Kind::POD, ""));
    for _ in pods.len() as u64..wanted {
        api.create(&unnamed, template.clone())?;
    }
    if pods.len() as u64 > wanted {
        // The sort is stable, so among equals the oldest stay.
        pods.sort_by_cached_key(|pod| {
            Reverse((pod.value["spec"]["nodeName"].is_string(), is_true(&pod.value, "Ready")))
        });
        pods.iter().skip(wanted as usize).try_for_each(|pod| api.delete_object(pod, None))?;
    }
    Ok(())
}

/// A pod is replaced only once it has gone and, unless the set is `Parallel`, once those before it are ready.
pub(super) fn replicate_in_order(api: &ApiServer, set: &Object) -> Reply {
    let spec = &set.value["spec"];
    let ordinal = |pod: Arc<Object>| Some((pod.key.name.rsplit('-').next()?.parse::<u64>().ok()?, pod.clone()));
    let mut pods: BTreeMap<_, _> = pods_of(api, set).into_iter().filter_map(ordinal).collect();
    let first = spec["ordinals"]["start"].as_u64().unwrap_or_default();
    for ordinal in first..first.saturating_add(wanted(STATEFUL_SET, spec, 0)) {
        match pods.remove(&ordinal) {
            None => create_member(api, set, ordinal)?,
            Some(pod) if is_finished(&pod.value) => api.delete_object(&pod, None)?,
            Some(pod) if is_true(&pod.value, "Ready") && !pod.is_deleting() => continue,
            Some(_) => {}
        }
        if spec["podManagementPolicy"] != "Parallel" {
            return Ok(());
        }
    }
    pods.values().rev().try_for_each(|pod| api.delete_object(pod, None))
}

fn create_member(api: &ApiServer, set: &Object, ordinal: u64) -> Reply {
    let name = format!("{}-{ordinal}", set.key.name);
    let pod = pod_of(api, set);
    let mut volumes = items(&pod["spec"]["volumes"]).to_vec();
    for template in items(&set.value["spec"]["volumeClaimTemplates"]) {
        let volume = text(&template["metadata"]["name"]);
        let claim = beside(&set.key, Kind::VOLUME_CLAIM, &format!("{volume}-{name}"));
        if api.get(&claim).is_none() {
            api.create(&claim, template.clone())?;
        }
        volumes.retain(|other| other["name"] != volume);
        volumes.push(json!({"name": volume, "persistentVolumeClaim": {"claimName": claim.name}}));
    }
    let labels =
        json!({"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": ordinal.to_string()});
    let own = json!({"metadata": {"labels": labels}, "spec": {"volumes": volumes}});
    api.create(&beside(&set.key, Kind::POD, &name), merged(pod, &own)).map(drop)
}
