//! The packaged chart, installed with `--wait`. This code is the kubelet of its pod: it runs the built binary with the
//! pod's environment and service account, and calls the pod ready once the readiness probe passes.

use std::fs::File;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus};

use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::tools::{CHART, eventually, items, json_lines, name, run, tool};

/// Karpenter's own installation command, with another chart.
const INSTALL: &str = concat!(
    "upgrade --install karpenter tenon-",
    env!("CARGO_PKG_VERSION"),
    ".tgz --namespace kube-system --create-namespace --set settings.clusterName=demo \
     --set settings.interruptionQueue=demo --set controller.resources.requests.cpu=1 \
     --set controller.resources.requests.memory=1Gi --set controller.resources.limits.cpu=1 \
     --set controller.resources.limits.memory=1Gi --wait"
);

pub const SYSTEM_NODE: &str = "system";

pub struct Replica {
    process: Child,
    log: PathBuf,
}

pub fn install(plane: &ControlPlane, values: &Value) -> Replica {
    install_with(plane, INSTALL, values)
}

/// `words` are Helm's.
pub fn install_with(plane: &ControlPlane, words: &str, values: &Value) -> Replica {
    add_system_node(plane);
    run(tool("helm", plane.folder()).args(["package", CHART]), "").unwrap();
    let mut helm = tool("helm", plane.folder());
    helm.args(words.split_whitespace()).arg("--values=-");
    std::thread::scope(|scope| {
        let installing = scope.spawn(|| run(&mut helm, &values.to_string()).unwrap());
        let pod = eventually("the controller's pod to be scheduled", || {
            assert!(!installing.is_finished(), "helm did not wait for the pod");
            plane.list("pods --namespace=kube-system --field-selector=spec.nodeName=system").pop()
        });
        let replica = Replica::start(plane, &pod);
        let probe = |kind: &str| replica.get("health", pod["spec"]["containers"][0][kind]["httpGet"]["path"].as_str()?);
        eventually("the probes to pass", || probe("readinessProbe").and(probe("livenessProbe")));
        let ready = json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}});
        plane.patch(&format!("pod/{} --namespace=kube-system --subresource=status", name(&pod)), &ready);
        replica
    })
}

/// Its taint keeps every pod off but the controller's.
fn add_system_node(plane: &ControlPlane) {
    let labels = json!({"kubernetes.io/os": "linux", "topology.kubernetes.io/zone": "system"});
    plane.apply(&json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": SYSTEM_NODE, "labels": labels},
        "spec": {"taints": [{"key": "CriticalAddonsOnly", "effect": "NoSchedule"}]},
        "status": {
            "capacity": {"cpu": "2", "memory": "4Gi", "pods": "10"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }));
}

/// For a service account of kube-system.
pub fn kubeconfig_of(plane: &ControlPlane, account: &str) -> PathBuf {
    let token = plane.kubectl(&format!("create token {account} --namespace=kube-system"));
    let mut kubeconfig: Value = serde_json::from_str(&plane.kubectl("config view --raw --output=json")).unwrap();
    kubeconfig["users"][0]["user"] = json!({"token": token.trim()});
    kubeconfig["contexts"][0]["context"]["namespace"] = json!("kube-system");
    let path = plane.folder().join(format!("{account}.kubeconfig"));
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    path
}

impl Replica {
    fn start(plane: &ControlPlane, pod: &Value) -> Self {
        let kubeconfig_path = kubeconfig_of(plane, pod["spec"]["serviceAccountName"].as_str().unwrap());
        let log = plane.folder().join("tenon.log");
        let variables = items(&pod["spec"]["containers"][0]["env"]).iter();
        let process = Command::new(env!("CARGO_BIN_EXE_tenon"))
            .env_clear()
            .envs(variables.map(|it| (it["name"].as_str().unwrap(), it["value"].as_str().unwrap())))
            .env("KUBECONFIG", kubeconfig_path)
            .envs([("TENON_BIND_ADDRESS", "127.0.0.1"), ("METRICS_PORT", "0"), ("HEALTH_PROBE_PORT", "0")])
            .stdout(File::create(&log).unwrap())
            .spawn()
            .unwrap();
        Self { process, log }
    }

    pub fn log(&self) -> Vec<Value> {
        json_lines(&self.log)
    }

    /// The body of a successful answer from the `health` or the `metrics` port.
    pub fn get(&self, port: &str, path: &str) -> Option<String> {
        let listening = self.log().into_iter().find(|line| line["message"] == "listening")?;
        let mut connection = TcpStream::connect(listening[port].as_str().unwrap()).unwrap();
        connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        head.starts_with("HTTP/1.0 200").then(|| body.to_owned())
    }

    pub fn terminate(&mut self) -> ExitStatus {
        run(Command::new("sh").args(["-c", &format!("kill -TERM {}", self.process.id())]), "").unwrap();
        eventually("the controller to exit", || self.process.try_wait().unwrap())
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            eprintln!("{}", std::fs::read_to_string(&self.log).unwrap_or_default());
        }
    }
}
