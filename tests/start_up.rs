//! The controller as a process, with no cluster: its kubeconfig names a port of the test's that never answers.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

struct SilentCluster {
    listener: TcpListener,
    kubeconfig: NamedTempFile,
}

impl SilentCluster {
    fn new() -> Self {
        let (listener, mut kubeconfig) = (TcpListener::bind("127.0.0.1:0").unwrap(), NamedTempFile::new().unwrap());
        listener.set_nonblocking(true).unwrap();
        let content = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        write!(kubeconfig, "{content}").unwrap();
        Self { listener, kubeconfig }
    }

    fn tenon(&self, variables: &[(&str, &str)], flags: &[&str]) -> Process {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tenon"));
        command.env_clear().env("KUBECONFIG", self.kubeconfig.path()).args(flags);
        command.envs([("CLUSTER_NAME", "demo"), ("TENON_CLOUD", "simulated"), ("TENON_BIND_ADDRESS", "127.0.0.1")]);
        command.envs([("METRICS_PORT", "0"), ("HEALTH_PROBE_PORT", "0")]).envs(variables.iter().copied());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Process { output: BufReader::new(child.stdout.take().unwrap()), child, log: Vec::new() }
    }

    fn was_contacted(&self) -> bool {
        !self.listener.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

struct Process {
    child: Child,
    output: BufReader<ChildStdout>,
    log: Vec<Value>,
}

impl Process {
    /// Reads the log until the controller is put together or exits, and says which.
    fn starts(&mut self) -> bool {
        while let Some(line) = (&mut self.output).lines().next() {
            self.log.push(serde_json::from_str(&line.unwrap()).unwrap());
            if self.logged("WARN", "the cloud is simulated") {
                return true;
            }
        }
        false
    }

    fn logged(&self, level: &str, start: &str) -> bool {
        self.log.iter().any(|line| line["level"] == level && line["message"].as_str().unwrap().starts_with(start))
    }

    fn refusal(mut self) -> String {
        assert!(!self.starts(), "it started");
        let mut text = String::new();
        self.child.stderr.take().unwrap().read_to_string(&mut text).unwrap();
        assert!(!self.child.wait().unwrap().success());
        text.extend(self.log.iter().filter(|line| line["level"] == "ERROR").map(Value::to_string));
        text
    }

    fn get(&self, port: &str, path: &str) -> String {
        let address = self.log.iter().find_map(|line| line[port].as_str()).unwrap();
        let mut connection = TcpStream::connect(address).unwrap();
        connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        std::io::read_to_string(connection).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[test]
fn a_wrong_setting_stops_start_up_with_its_name_and_what_is_allowed() {
    let cluster = SilentCluster::new();
    for (variable, value, allowed) in [
        ("CLUSTER_NAME", "", "required"),
        ("CLUSTER_ENDPOINT", "api.example.com", "https://"),
        ("CLUSTER_CA_BUNDLE", "-----BEGIN", "base64"),
        ("TENON_CLOUD", "azure", "simulated"),
        ("BATCH_MAX_DURATION", "10", "such as 500ms"),
        ("TENON_SETTLE_TIME", "-5s", "from 0s"),
        ("TENON_PLANNING_DEADLINE", "soon", "such as 500ms"),
        ("TENON_SCHEDULER_HINTS", "off", "true or false"),
        ("PREFERENCE_POLICY", "Require", "Respect, Ignore"),
        ("AMI_REFRESH_INTERVAL", "59s", "from 1m"),
        ("VM_MEMORY_OVERHEAD_PERCENT", "7.5", "below 1"),
        ("KUBE_CLIENT_QPS", "1.5", "whole number"),
        ("METRICS_PORT", "65536", "to 65535"),
        ("ISOLATED_VPC", "yes", "true or false"),
        ("LOG_LEVEL", "loud", "debug, info, warn, error"),
        ("LOG_OUTPUT_PATHS", "stdout,/", "stderr or files"),
        ("LEADER_ELECTION_NAMESPACE", "a/b", "lower-case"),
        ("IGNORED_RESOURCE_REQUESTS", "a[", "names with *"),
        ("TENON_LEDGER_MAILBOX_CAPACITY", "0", "from 1 to"),
        ("TENON_LEDGR_MAILBOX_CAPACITY", "1", "TENON_LEDGER_MAILBOX_CAPACITY"),
        ("FEATURE_GATES", "NodeRepair", "Name=true"),
        ("TENON_SHADOW", "on", "true or false"),
        ("IGNORE_DRA_REQUESTS", "false", "only true"),
        ("MIN_VALUES_POLICY", "Lax", "Strict, BestEffort"),
        ("KUBECONFIG", "/", "kubeconfig"),
    ] {
        let refusal = cluster.tenon(&[(variable, value)], &[]).refusal();
        assert!(refusal.contains(variable) && refusal.contains(allowed), "{variable}={value}: {refusal}");
    }
    assert!(!cluster.was_contacted());
}

#[test]
fn a_port_that_is_taken_is_named() {
    let cluster = SilentCluster::new();
    let port = cluster.listener.local_addr().unwrap().port().to_string();
    assert!(cluster.tenon(&[("HEALTH_PROBE_PORT", &port)], &[]).refusal().contains("HEALTH_PROBE_PORT"));
}

#[cfg(not(feature = "aws"))]
#[test]
fn a_build_without_the_sdk_says_that_it_has_only_the_simulated_cloud() {
    for cloud in ["", "aws"] {
        let refusal = SilentCluster::new().tenon(&[("TENON_CLOUD", cloud)], &[]).refusal();
        assert!(refusal.contains("TENON_CLOUD") && refusal.contains("only simulated"), "{refusal}");
    }
}

#[test]
fn a_flag_beats_its_variable_and_an_empty_variable_is_unset() {
    let cluster = SilentCluster::new();
    let variables = [
        ("TENON_LEDGER_MAILBOX_CAPACITY", "2"),
        ("TENON_POOLS_MAILBOX_CAPACITY", "3"),
        ("TENON_PRICES_MAILBOX_CAPACITY", ""),
        ("ISOLATED_VPC", ""),
    ];
    let mut tenon = cluster.tenon(&variables, &["--ledger-mailbox-capacity=5"]);
    assert!(tenon.starts());
    let metrics = tenon.get("metrics", "/metrics");
    for (actor, capacity) in [("ledger", 5), ("pools", 3), ("prices", 64)] {
        assert!(metrics.contains(&format!("tenon_mailbox_capacity{{actor=\"{actor}\"}} {capacity}\n")), "{metrics}");
    }
}

#[test]
fn settings_with_no_effect_are_named_in_the_log() {
    let cluster = SilentCluster::new();
    let variables = [("FEATURE_GATES", "Drift=true"), ("MEMORY_LIMIT", "1Gi"), ("ENABLE_PROFILING", "true")];
    let mut tenon = cluster.tenon(&variables, &[]);
    assert!(tenon.starts());
    for (variable, level) in
        [("FEATURE_GATES Drift", "WARN"), ("MEMORY_LIMIT", "INFO"), ("ENABLE_PROFILING=true", "WARN")]
    {
        assert!(tenon.logged(level, &format!("{variable} has no effect")), "{variable}");
    }
}

#[test]
fn it_starts_with_every_feature_of_karpenters_but_dra_turned_on() {
    let gates = "CapacityBuffer=true,NodeOverlay=true,NodeRepair=true,SpotToSpotConsolidation=true,StaticCapacity=true";
    let variables = [
        ("FEATURE_GATES", gates),
        ("MIN_VALUES_POLICY", "BestEffort"),
        ("ENABLE_ZONAL_SHIFT", "true"),
        ("KUBE_CLIENT_QPS", "-1"),
        // What Karpenter's chart sets, and what its older releases read.
        ("KUBERNETES_MIN_VERSION", "1.19.0-0"),
        ("SYSTEM_NAMESPACE", "kube-system"),
        ("DISABLE_WEBHOOK", "true"),
    ];
    let cluster = SilentCluster::new();
    let mut tenon = cluster.tenon(&variables, &[]);
    assert!(tenon.starts());
    assert!(!tenon.logged("WARN", "FEATURE_GATES"));
}

#[test]
fn with_no_cluster_it_is_alive_but_not_ready_and_a_signal_stops_it_cleanly() {
    for signal in ["TERM", "INT"] {
        let cluster = SilentCluster::new();
        let mut tenon = cluster.tenon(&[], &[]);
        assert!(tenon.starts());
        assert!(tenon.get("health", "/healthz").starts_with("HTTP/1.0 200"));
        assert!(tenon.get("health", "/readyz").starts_with("HTTP/1.0 503"));
        let kill = format!("kill -{signal} {}", tenon.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(tenon.child.wait().unwrap().success(), "{signal}");
    }
}
