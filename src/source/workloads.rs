//! The pods that the built-in controllers would make and delete. A rollout is taken as done at once.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use serde_json::{Value, json};
use tenon_api::builtin;
use tenon_model::{Labels, Pod};

use super::admission::{MOST_NEW_PODS, admit, labels_of};
use super::apply::{Applied, Edit};
use super::store::{digest, items, name_of, text};
use super::{Store, daemons};

pub const KINDS: [&str; 7] =
    ["Deployment", "ReplicaSet", "StatefulSet", "ReplicationController", "Job", "CronJob", "DaemonSet"];

/// Gives a workload its pods, unless it has some.
pub fn populate(edit: &mut Edit<'_>, applied: &Applied) -> Result<()> {
    let Some(workload) = Workload::active(edit.objects, applied) else { return Ok(()) };
    // A dump shows what a CronJob runs, by its Jobs.
    let is_idle = applied.kind == "CronJob" && applied.is_stored;
    // What it replaced has had its turn.
    if is_idle
        || applied.before.is_some()
        || !edit.members.of(edit.objects, applied.kind, name_of(&applied.after)).is_empty()
    {
        return Ok(());
    }
    let pod = workload.pod(edit.objects, &[]);
    match applied.kind {
        "DaemonSet" => daemons::place(edit, workload.object, &pod, &[]),
        _ => workload.scale(edit, &pod, workload.wanted(1)?, Vec::new()),
    }
}

/// Scales a workload's pods, and replaces them if they would differ in anything that bears on a plan.
pub fn reconcile(edit: &mut Edit<'_>, applied: &Applied) -> Result<()> {
    let Some(workload) = Workload::active(edit.objects, applied) else { return Ok(()) };
    let (namespace, name) = name_of(&applied.after);
    let names = edit.members.of(edit.objects, applied.kind, (namespace, name));
    let mut pods: Vec<_> = names.iter().filter_map(|name| edit.objects.get("Pod", (namespace, name))).collect();
    pods.retain(|pod| !["Succeeded", "Failed"].contains(&text(&pod["status"]["phase"])));
    let before = applied.before.as_ref().map(|object| Workload { object, ..workload });
    let is_same = match (before, pods.first()) {
        (Some(before), _) => shape(&before.bare_pod(edit.objects)) == shape(&workload.bare_pod(edit.objects)),
        (None, Some(running)) => workload.could_have_made(edit.objects, running),
        (None, None) => false,
    };
    let wanted = workload.wanted(pods.len().max(1))?;
    if is_same && before.is_some_and(|before| before.wanted(pods.len().max(1)).ok() == Some(wanted)) {
        return Ok(());
    }
    let injected = before.zip(pods.first()).map(|(before, running)| before.injected(running)).unwrap_or_default();
    let mut pod = workload.pod(edit.objects, &injected);
    // New replicas belong with the old, whose template's hash is Kubernetes' own.
    if let Some(running) = pods.first().filter(|_| is_same && applied.kind == "Deployment") {
        for field in ["labels", "ownerReferences"] {
            pod["metadata"][field] = running["metadata"][field].clone();
        }
    }
    if applied.kind == "DaemonSet" {
        return if is_same { Ok(()) } else { daemons::place(edit, workload.object, &pod, &pods) };
    }
    if !is_same {
        pods.drain(..).for_each(|old| edit.delete_pod(name_of(&old)));
    }
    workload.scale(edit, &pod, wanted, pods)
}

fn read(pod: &Value) -> Option<Pod> {
    builtin::pod(&pod.to_string()).ok()
}

/// All that Tenon reads of a pod that has no name and no status yet.
fn shape(pod: &Value) -> impl PartialEq + use<> {
    read(pod)
        .map(|pod| (pod.needs, pod.labels, pod.protection, pod.eviction_cost, pod.grace_seconds, pod.volume_claims))
}

#[derive(Clone, Copy)]
struct Workload<'a> {
    kind: &'static str,
    object: &'a Value,
}

impl<'a> Workload<'a> {
    /// `None` if it is no workload, is being deleted, or is a ReplicaSet whose Deployment speaks for it.
    fn active(objects: &Store, Applied { kind, after: object, .. }: &'a Applied) -> Option<Self> {
        let is_present = |owner: &Value| objects.get("Deployment", (name_of(object).0, text(&owner["name"]))).is_some();
        let owners = items(&object["metadata"]["ownerReferences"]);
        let is_owned = || owners.iter().any(|owner| owner["kind"] == "Deployment" && is_present(owner));
        let is_deleting = !object["metadata"]["deletionTimestamp"].is_null();
        (KINDS.contains(kind) && !is_deleting && !is_owned()).then_some(Self { kind, object })
    }

    /// The one that holds the template.
    fn spec(&self) -> &'a Value {
        let spec = &self.object["spec"];
        if self.kind == "CronJob" { &spec["jobTemplate"]["spec"] } else { spec }
    }

    /// `unstated` stands in for absent replicas. A CronJob counts as one run.
    fn wanted(&self, unstated: usize) -> Result<usize> {
        let count = |field: &str| match self.spec()[field].as_i64() {
            Some(count @ ..0) => bail!("spec.{field}: {count} is negative"),
            count => Ok(count.map(|count| usize::try_from(count).unwrap_or(usize::MAX))),
        };
        if !self.kind.ends_with("Job") {
            return Ok(count("replicas")?.unwrap_or(unstated));
        }
        let status = &self.object["status"];
        let ends = |it: &Value| it["status"] == "True" && ["Complete", "Failed"].contains(&text(&it["type"]));
        let is_suspended = self.object["spec"]["suspend"] == true || self.spec()["suspend"] == true;
        let succeeded = status["succeeded"].as_u64().map_or(0, |count| usize::try_from(count).unwrap_or(usize::MAX));
        let left = match count("completions")? {
            _ if is_suspended || items(&status["conditions"]).iter().any(ends) => 0,
            Some(completions) => completions.saturating_sub(succeeded),
            None if succeeded > 0 => 0,
            None => usize::MAX,
        };
        Ok(count("parallelism")?.unwrap_or(1).min(left))
    }

    /// The template, as admission leaves it.
    fn bare_pod(&self, objects: &Store) -> Value {
        self.admitted(objects, &[])
    }

    fn admitted(&self, objects: &Store, injected: &[(&str, Value)]) -> Value {
        let template = &self.spec()["template"];
        let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": name_of(self.object).0}});
        let metadata =
            json!({"labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"]});
        json_patch::merge(&mut pod, &json!({"metadata": metadata, "spec": template["spec"]}));
        admit(objects, &mut pod);
        for (list, container) in injected {
            let mut all = items(&pod["spec"][list]).to_vec();
            if all.iter().all(|own| own["name"] != container["name"]) {
                all.push(container.clone());
                pod["spec"][list] = all.into();
            }
        }
        pod
    }

    /// The containers that a webhook has added to a pod, each with the name of its list. It will add them again.
    fn injected(&self, running: &Value) -> Vec<(&'static str, Value)> {
        let added = |list: &'static str| {
            let own = items(&self.spec()["template"]["spec"][list]);
            let others =
                items(&running["spec"][list]).iter().filter(|it| own.iter().all(|own| own["name"] != it["name"]));
            others.map(|container| (list, container.clone())).collect::<Vec<_>>()
        };
        ["containers", "initContainers"].into_iter().flat_map(added).collect()
    }

    /// For when the workload's earlier form is not known.
    fn could_have_made(&self, objects: &Store, running: &Value) -> bool {
        let mut own = self.bare_pod(objects);
        let labels: Labels = labels_of(running).merged(&labels_of(&own));
        own["metadata"]["labels"] = json!(labels);
        own["metadata"]["ownerReferences"] = running["metadata"]["ownerReferences"].clone();
        let mut running = running.clone();
        admit(objects, &mut running);
        let shape = |pod: Pod| {
            // A DaemonSet's controller adds tolerations to its pods.
            let mut needs = tenon_model::Needs::clone(&pod.needs);
            needs.tolerations.retain(|it| it.key.as_ref().is_none_or(|key| !key.starts_with("node.kubernetes.io/")));
            (needs, pod.labels)
        };
        let protection = |pod: &Value| pod["metadata"]["annotations"][tenon_model::keys::DO_NOT_DISRUPT].clone();
        read(&own).map(shape) == read(&running).map(shape) && protection(&own) == protection(&running)
    }

    /// A pod with no name yet, with the owner and labels that its controller gives it.
    fn pod(&self, objects: &Store, injected: &[(&str, Value)]) -> Value {
        let mut pod = self.admitted(objects, injected);
        let (name, hash) = (name_of(self.object).1, digest(&self.spec()["template"].to_string()));
        let (api_version, kind, owner, labels) = match self.kind {
            "Deployment" => {
                let hash = &hash[..10];
                ("apps/v1", "ReplicaSet", format!("{name}-{hash}"), json!({"pod-template-hash": hash}))
            }
            "Job" | "CronJob" => {
                let job = if self.kind == "Job" { name.to_owned() } else { format!("{name}-next") };
                ("batch/v1", "Job", job.clone(), json!({"job-name": job, "batch.kubernetes.io/job-name": job}))
            }
            kind => (text(&self.object["apiVersion"]), kind, name.to_owned(), json!({})),
        };
        let uid = &self.object["metadata"]["uid"];
        let owner = json!({"apiVersion": api_version, "kind": kind, "name": owner, "uid": uid, "controller": true});
        json_patch::merge(&mut pod, &json!({"metadata": {"labels": labels, "ownerReferences": [owner]}}));
        pod
    }

    fn scale(&self, edit: &mut Edit<'_>, pod: &Value, wanted: usize, mut present: Vec<Value>) -> Result<()> {
        let is_allowed = wanted.saturating_sub(present.len()) <= MOST_NEW_PODS.saturating_sub(edit.made.len());
        ensure!(is_allowed, "with its {wanted} pods, the input is over the limit of {MOST_NEW_PODS} new pods");
        if self.kind == "StatefulSet" {
            return self.scale_in_order(edit, pod, wanted, &present);
        }
        let (namespace, owner) = (name_of(pod).0, text(&pod["metadata"]["ownerReferences"][0]["name"]));
        let mut number = 0;
        for _ in present.len()..wanted {
            let name = loop {
                number += 1;
                let name = format!("{owner}-{number:05}");
                if edit.objects.get("Pod", (namespace, &name)).is_none() {
                    break name;
                }
            };
            let mut pod = pod.clone();
            pod["metadata"]["name"] = name.into();
            edit.create_admitted(pod)?;
        }
        sort_most_wanted_first(&mut present);
        present.iter().skip(wanted).for_each(|surplus| edit.delete_pod(name_of(surplus)));
        Ok(())
    }

    /// A member keeps its name, and so its volumes and their zones.
    fn scale_in_order(&self, edit: &mut Edit<'_>, pod: &Value, wanted: usize, present: &[Value]) -> Result<()> {
        let (namespace, set) = name_of(self.object);
        let mut surplus: BTreeSet<_> = present.iter().map(|pod| name_of(pod).1).collect();
        for ordinal in (self.spec()["ordinals"]["start"].as_i64().unwrap_or_default()..).take(wanted) {
            let name = format!("{set}-{ordinal}");
            if surplus.remove(name.as_str()) {
                continue;
            }
            let mut volumes = items(&pod["spec"]["volumes"]).to_vec();
            for template in items(&self.spec()["volumeClaimTemplates"]) {
                let volume = name_of(template).1;
                let claim = format!("{volume}-{name}");
                edit.ensure_claim((namespace, &claim), template)?;
                volumes.retain(|other| other["name"] != volume);
                volumes.push(json!({"name": volume, "persistentVolumeClaim": {"claimName": claim}}));
            }
            let labels = json!({"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": ordinal.to_string()});
            let mut member = pod.clone();
            json_patch::merge(
                &mut member,
                &json!({"metadata": {"name": name, "labels": labels}, "spec": {"volumes": volumes}}),
            );
            edit.create_admitted(member)?;
        }
        surplus.into_iter().for_each(|name| edit.delete_pod((namespace, name)));
        Ok(())
    }
}

/// A ReplicaSet gives up first the pods that have no node, are not ready, cost least to delete, share their node with
/// most replicas, or are newest.
fn sort_most_wanted_first(pods: &mut [Value]) {
    let mut crowds = BTreeMap::<String, usize>::new();
    pods.iter().for_each(|pod| *crowds.entry(text(&pod["spec"]["nodeName"]).to_owned()).or_default() += 1);
    pods.sort_by_cached_key(|pod| {
        let node = text(&pod["spec"]["nodeName"]);
        let cost =
            text(&pod["metadata"]["annotations"]["controller.kubernetes.io/pod-deletion-cost"]).parse().unwrap_or(0);
        let is_ready = read(pod).is_some_and(|pod| pod.ready);
        let created = text(&pod["metadata"]["creationTimestamp"]).to_owned();
        (node.is_empty(), !is_ready, Reverse::<i32>(cost), crowds.get(node).copied(), created)
    });
}
