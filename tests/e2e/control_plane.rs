use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use crate::tools::{SCRIPT, items, json_lines, run, tool};

/// It stops when its input closes, so it does not outlive even a test that is killed.
pub struct ControlPlane {
    script: Child,
    folder: TempDir,
}

impl ControlPlane {
    pub fn start() -> Self {
        let folder = TempDir::with_prefix("tenon-e2e-").unwrap();
        let mut command = Command::new(SCRIPT);
        let script =
            command.arg("run").arg(folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut plane = Self { script, folder };
        let mut line = String::new();
        BufReader::new(plane.script.stdout.take().unwrap()).read_line(&mut line).unwrap();
        assert_eq!(line, "ready\n");
        plane
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// `words` are split at spaces.
    pub fn try_kubectl(&self, words: &str, input: &str) -> Result<String, String> {
        run(tool("kubectl", self.folder()).args(words.split_whitespace()), input)
    }

    pub fn kubectl(&self, words: &str) -> String {
        self.try_kubectl(words, "").unwrap()
    }

    pub fn try_apply(&self, object: &Value) -> Result<String, String> {
        self.try_kubectl("apply --filename=-", &object.to_string())
    }

    pub fn apply(&self, object: &Value) {
        self.try_apply(object).unwrap();
    }

    pub fn patch(&self, what: &str, patch: &Value) {
        self.try_kubectl(&format!("patch {what} --type=merge --patch-file=/dev/stdin"), &patch.to_string()).unwrap();
    }

    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get {what} --output=json"))).unwrap()
    }

    pub fn list(&self, what: &str) -> Vec<Value> {
        items(&self.get(what)["items"]).to_vec()
    }

    pub fn requests_of(&self, user: &str) -> Vec<Value> {
        let mut requests = json_lines(&self.folder().join("audit.log"));
        requests.retain(|request| request["user"]["username"] == user);
        requests
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        // `wait` closes the script's input first.
        let _ = self.script.wait();
        if std::thread::panicking() {
            self.folder.disable_cleanup(true);
            eprintln!("the logs are in {}", self.folder().display());
        }
    }
}
