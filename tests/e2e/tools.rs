use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde_json::Value;

pub const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/charts/tenon");
pub const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/control-plane");

static PROGRAMS: LazyLock<PathBuf> =
    LazyLock::new(|| run(Command::new(SCRIPT).arg("fetch"), "").unwrap().trim().into());

/// `helm` or `kubectl`, which see no cluster and no settings but those in `home`.
pub fn tool(name: &str, home: &Path) -> Command {
    let mut command = Command::new(PROGRAMS.join(name));
    command.env_clear().env("HOME", home).env("KUBECONFIG", home.join("kubeconfig")).current_dir(home);
    command
}

/// The output of a command that succeeds, or the errors of one that fails.
pub fn run(command: &mut Command, input: &str) -> Result<String, String> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The limit only turns a hang into a failure: it is far above what any step needs.
pub fn eventually<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let (deadline, mut pause) = (Instant::now() + Duration::from_secs(180), Duration::from_millis(20));
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = (2 * pause).min(Duration::from_millis(500));
    }
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap()
}

pub fn json_lines(path: &Path) -> Vec<Value> {
    let text = std::fs::read_to_string(path).unwrap();
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"))).collect()
}
