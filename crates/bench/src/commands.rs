//! The time and memory of a `tenon` binary's commands, on dumps and on a snapshot of a generated cluster.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_actors::ports::Kind;
use tenon_model::Version;

use crate::memory::mebibytes_of;
use crate::memory::objects::{Objects, PODS_ON_A_NODE, REPLICAS};
use crate::{grouped, print_heading};

/// Of the pods of each node.
const SLOTS_LEFT_OUT: Range<usize> = 1..6;
const PODS_KEPT: usize = PODS_ON_A_NODE - (SLOTS_LEFT_OUT.end - SLOTS_LEFT_OUT.start);
const KINDS: [Kind; 10] = [
    Kind::NODE,
    Kind::NODE_CLAIM,
    Kind::CSI_NODE,
    Kind::POD,
    Kind::DAEMON_SET,
    Kind::NAMESPACE,
    Kind::DISRUPTION_BUDGET,
    Kind::VOLUME,
    Kind::VOLUME_CLAIM,
    Kind::VOLUME_ATTACHMENT,
];

/// The smaller cluster has a tenth of `nodes`.
pub fn table(tenon: &Path, nodes: usize) -> Result<()> {
    ensure!(nodes > 0 && nodes.is_multiple_of(10 * REPLICAS), "the nodes must be a multiple of {}", 10 * REPLICAS);
    let folder = tempfile::tempdir()?;
    let [yaml, json, snapshot] = ["dump.yaml", "dump.json", "snapshot.json"].map(|name| folder.path().join(name));
    print_heading("Commands", &["Nodes", "Pods", "Input", "Size", "Command", "Time", "Peak memory"]);
    for nodes in [nodes / 10, nodes] {
        write_dumps(nodes, &yaml, &json)?;
        let measure = |form: &str, input: &Path, command: &[&str], argument: Option<&Path>| {
            let mut run = Command::new(tenon);
            run.env_clear().args(command).args(argument).args(["--offline", "-f"]).arg(input);
            let (time, peak) = run_to_its_end(&mut run)?;
            let (size, pods) = (input.metadata()?.len().div_ceil(1 << 20), grouped(nodes * PODS_KEPT));
            let (command, time) = (command[..command.len().min(2)].join(" "), time.as_secs_f64());
            println!("| {} | {pods} | {form} | {size} MiB | `{command}` | {time:.2} s | {peak} MiB |", grouped(nodes));
            anyhow::Ok(())
        };
        for (form, dump) in [("YAML dump", &yaml), ("JSON dump", &json)] {
            measure(form, dump, &["snapshot"], Some(&snapshot))?;
            measure(form, dump, &["plan"], None)?;
        }
        measure("Snapshot", &snapshot, &["snapshot"], Some(&folder.path().join(format!("again-{nodes}.json"))))?;
        for command in [
            &["plan"][..],
            &["explain", "nodes"],
            &["explain", "node", "default-00001"],
            &["explain", "pod", "storefront-service-0-1", "-n", "team-0"],
        ] {
            measure("Snapshot", &snapshot, command, None)?;
        }
    }
    Ok(())
}

/// The peak, in MiB, is the last that was seen before the end.
fn run_to_its_end(command: &mut Command) -> Result<(Duration, u64)> {
    let errors = tempfile::NamedTempFile::new()?;
    let (start, mut peak) = (Instant::now(), 0);
    let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.reopen()?).spawn();
    let mut child = child.with_context(|| format!("cannot run {}", command.get_program().display()))?;
    loop {
        if let Some(status) = child.try_wait()? {
            ensure!(status.success(), "{command:?} ended with {status}: {}", std::fs::read_to_string(errors.path())?);
            return Ok((start.elapsed(), peak));
        }
        peak = mebibytes_of(child.id(), "VmHWM").unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// As `kubectl get -o yaml` and `-o json` lay them out.
fn write_dumps(nodes: usize, yaml: &Path, json: &Path) -> Result<()> {
    let objects = Objects::new(nodes, Timestamp::now())?;
    let (mut yaml, mut json) = (BufWriter::new(File::create(yaml)?), BufWriter::new(File::create(json)?));
    write!(yaml, "apiVersion: v1\nitems:\n")?;
    write!(json, "{{\n    \"apiVersion\": \"v1\",\n    \"items\": [")?;
    let mut comma = "";
    let mut add = |kind: Kind, mut object: Value| {
        let stored = json!({"apiVersion": kind.api_version(), "kind": kind.name, "metadata": {"resourceVersion": "1"}});
        json_patch::merge(&mut object, &stored);
        writeln!(yaml, "- {}", serde_saphyr::to_string(&object)?.trim_end().replace('\n', "\n  "))?;
        let lines = format!("{object:#}");
        write!(json, "{}", std::mem::replace(&mut comma, ","))?;
        lines
            .lines()
            .try_for_each(|line| write!(json, "\n{:1$}{line}", "", 8 + line.len() - line.trim_start().len()))?;
        anyhow::Ok(())
    };
    objects.singletons.iter().try_for_each(|(kind, object)| add(*kind, object.clone()))?;
    for kind in KINDS {
        let is_kept = |index: &usize| kind != Kind::POD || !SLOTS_LEFT_OUT.contains(&(index % PODS_ON_A_NODE));
        for index in (0..objects.count(kind)).filter(is_kept) {
            let mut object = serde_json::from_str(&objects.json(kind, index, Version(1)))?;
            if kind == Kind::POD {
                add_what_tenon_skips(&mut object);
            }
            add(kind, object)?;
        }
    }
    write!(yaml, "kind: List\nmetadata:\n  resourceVersion: \"\"\n")?;
    write!(json, "\n    ],\n    \"kind\": \"List\",\n    \"metadata\": {{}}\n}}\n")?;
    Ok(yaml.flush().and_then(|()| json.flush())?)
}

/// Most of a real pod.
fn add_what_tenon_skips(pod: &mut Value) {
    let (image, time) = ("111122223333.dkr.ecr.us-east-1.amazonaws.com/storefront:1.42.0", "2026-01-01T00:00:00Z");
    let variable = |n| json!({"name": format!("SETTING_{n}"), "value": format!("https://service-{n}.internal:8443")});
    let probe = json!({
        "httpGet": {"path": "/healthz", "port": 8080, "scheme": "HTTP"},
        "failureThreshold": 3, "periodSeconds": 10, "successThreshold": 1, "timeoutSeconds": 1,
    });
    let mounts = json!([{"name": "kube-api-access", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}]);
    let container = &mut pod["spec"]["containers"][0];
    let more = json!({
        "image": image, "imagePullPolicy": "IfNotPresent", "args": ["serve", "--port=8080", "--log-format=json"],
        "env": (0..12).map(variable).collect::<Value>(), "livenessProbe": probe, "readinessProbe": probe,
        "ports": [{"name": "http", "containerPort": 8080, "protocol": "TCP"}], "volumeMounts": mounts,
        "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
    });
    json_patch::merge(container, &more);
    let running = json!({
        "name": "main", "image": image, "imageID": format!("{image}@sha256:{:064x}", 1), "ready": true, "started": true,
        "containerID": format!("containerd://{:064x}", 2), "restartCount": 0, "state": {"running": {"startedAt": time}},
        "resources": container["resources"], "allocatedResources": container["resources"]["requests"], "volumeMounts": mounts,
    });
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"]
        .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": time}));
    let more = json!({
        "metadata": {"creationTimestamp": time, "annotations": {"checksum/config": format!("{:064x}", 3)}},
        "spec": {
            "dnsPolicy": "ClusterFirst", "enableServiceLinks": true, "preemptionPolicy": "PreemptLowerPriority",
            "priority": 0, "restartPolicy": "Always", "schedulerName": "default-scheduler",
            "serviceAccountName": "storefront", "terminationGracePeriodSeconds": 30,
        },
        "status": {
            "conditions": conditions, "containerStatuses": [running], "hostIP": "10.0.0.1", "podIP": "10.0.0.2",
            "qosClass": "Burstable", "startTime": time,
        },
    });
    json_patch::merge(pod, &more);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_dumps_hold_the_same_objects_and_the_stated_pods() {
        let folder = tempfile::tempdir().unwrap();
        let [yaml, json] = ["a.yaml", "a.json"].map(|name| folder.path().join(name));
        write_dumps(REPLICAS, &yaml, &json).unwrap();
        let [yaml, json] = [yaml, json].map(|path| {
            let loaded = tenon_api::manifests::load_essentials(&[path], "default", || ()).unwrap();
            loaded.objects.into_iter().map(|object| object.json.into_string()).collect::<Vec<_>>()
        });
        assert!(yaml == json);
        assert_eq!(json.iter().filter(|object| object.contains(r#""kind":"Pod""#)).count(), REPLICAS * PODS_KEPT);
    }
}
