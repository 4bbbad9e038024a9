//! Where the commands get their objects, and what a snapshot holds, as seen through the binary.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod flags;
mod live;
mod partial;
mod replays;
mod snapshots;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const DUMP: &str = "tests/data/dump.yaml";
const CLUSTER: &str = "examples/running-cluster";

/// The output of a run that succeeds, or the errors of one that fails. `words` are split at spaces.
fn run(words: &str, environment: &[(&str, &str)], input: &str) -> Result<String, String> {
    let mut child = Command::new(env!("CARGO_BIN_EXE_tenon"))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env_clear()
        .envs([("HOME", env!("CARGO_TARGET_TMPDIR")), ("AWS_EC2_METADATA_DISABLED", "true")])
        .envs(environment.iter().copied())
        .args(words.split(' '))
        .arg("--offline")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // It may refuse the input before it has read it all.
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// The JSON answer of a run that succeeds.
fn answer(words: &str, input: &str) -> Value {
    serde_json::from_str(&run(&format!("{words} -o json"), &[], input).unwrap()).unwrap()
}

fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    folder
}

fn lines(snapshot: &str) -> Vec<Value> {
    snapshot.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn saved_dump() -> String {
    run(&format!("snapshot - -f {DUMP}"), &[], "").unwrap()
}

/// With every field.
fn dumped_objects() -> Vec<Value> {
    let mut list: Value = serde_saphyr::from_str(include_str!("../data/dump.yaml")).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}
