//! Amazon Linux 2023. Its nodeadm stops at the first part that it cannot read, and Tenon's comes last.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mailparse::{MailHeaderMap, ParsedMail};
use serde_json::{Value, json};
use serde_saphyr::DuplicateKeyPolicy;
use tenon_model::Taint;

use super::mime::{self, Part};
use super::{Joining, flags, one_in_each_slot};

pub(super) const NODE_CONFIG: &str = "application/node.eks.aws";

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const TAINTS_FLAG: &str = "--register-with-taints";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Parts {
    parts: Vec<Part>,
    /// Those of the user's last `--register-with-taints`, which would replace Tenon's.
    flag_taints: Option<Vec<Taint>>,
}

pub(super) fn read(text: &str, remarks: &mut Vec<String>) -> Result<Parts, String> {
    let mut configs = Vec::new();
    let parts = if mime::is_mime(text) {
        mime::split(text, remarks, |part| node_config_in(part).map(|config| configs.extend(config)))?
    } else {
        match first_document(text.as_bytes()) {
            Ok(config) if is_node_config(&config) => {
                configs.push(config);
                vec![Part::new(NODE_CONFIG, text)]
            }
            _ if mime::is_marked(text) => mime::bare(text, remarks),
            Ok(Value::Object(_)) => {
                return Err("is ambiguous: start a script with #! and a cloud-config with #cloud-config, \
                    or give a NodeConfig `kind: NodeConfig`"
                    .into());
            }
            _ if text.lines().any(|line| line.trim() == "kind: NodeConfig") => {
                return Err("looks like a NodeConfig but is not a YAML mapping".into());
            }
            _ => mime::bare(text, remarks),
        }
    };
    let lists = configs.iter().filter_map(|config| config.pointer("/spec/kubelet/flags")?.as_array());
    let command_line = lists.flatten().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
    if last_value(&command_line, "--max-pods").is_some() {
        remarks.push("sets --max-pods, which nodes obey and plans do not: use spec.kubelet.maxPods".into());
    }
    let taints = |list: String| list.split(',').filter(|text| !text.is_empty()).map(taint).collect();
    Ok(Parts { parts, flag_taints: last_value(&command_line, TAINTS_FLAG).map(taints).transpose()? })
}

/// nodeadm reads no further, and lets a repeated key win.
fn first_document(mut yaml: &[u8]) -> Result<Value, serde_saphyr::Error> {
    let options = serde_saphyr::options! { duplicate_keys: DuplicateKeyPolicy::LastWins };
    serde_saphyr::read_with_options(&mut yaml, options).next().unwrap_or(Ok(Value::Null))
}

fn is_node_config(document: &Value) -> bool {
    document.get("kind").is_some_and(|kind| kind == "NodeConfig")
}

/// nodeadm also takes a body in base64, and a compressed one, which is not looked into.
fn node_config_in(part: &ParsedMail<'_>) -> Result<Option<Value>, String> {
    let content_type = part.headers.get_first_value("Content-Type");
    if let Some(given) = content_type.filter(|given| !given.is_empty() && !mime::is_media_type(given)) {
        return Err(format!("has a MIME part with a malformed Content-Type: {given:.80}"));
    }
    if part.ctype.mimetype != NODE_CONFIG {
        return Ok(None);
    }
    let body = part.get_body_raw().map_err(|error| format!("is not valid MIME: {error}"))?;
    let packed: Vec<u8> = body.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let body = STANDARD.decode(packed).unwrap_or(body);
    if body.starts_with(&GZIP_MAGIC) {
        return Ok(None);
    }
    let config = first_document(&body).map_err(|error| {
        format!("has a NodeConfig that is not YAML: {}", error.to_string().lines().next().unwrap_or_default())
    })?;
    if !is_node_config(&config) {
        return Err("has a NodeConfig part whose body lacks `kind: NodeConfig`".into());
    }
    Ok(Some(config))
}

fn last_value(command_line: &str, flag: &str) -> Option<String> {
    let (mut words, mut last) = (shlex::Shlex::new(command_line), None);
    while let Some(word) = words.next() {
        let (name, attached) = word.split_once('=').map_or((word.as_str(), None), |(name, value)| (name, Some(value)));
        // The kubelet reads an underscore in a flag's name as a hyphen.
        if name.replace('_', "-") == flag {
            last = attached.map(str::to_owned).or_else(|| words.next());
        }
    }
    last
}

fn taint(text: &str) -> Result<Taint, String> {
    let (pair, effect) = text.split_once(':').unwrap_or((text, ""));
    let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
    let taint = serde_json::from_value(json!({"key": key, "value": value, "effect": effect})).ok();
    taint.ok_or_else(|| format!("gives {TAINTS_FLAG} {text:.80}, which is not key=value:Effect"))
}

/// The user's parts come first, since nodeadm lets the last NodeConfig win.
pub(super) fn write(given: &Parts, joining: &Joining<'_>) -> Result<String, String> {
    let (cluster, mut kubelet) = (joining.cluster, joining.kubelet.clone());
    let mut flags = vec![format!("--node-labels={}", flags::label_list(&joining.labels))];
    match &given.flag_taints {
        None => drop(kubelet.insert("registerWithTaints".into(), json!(joining.taints))),
        // Flags outrank the configuration, and of two such flags the last counts.
        Some(theirs) => {
            let both = one_in_each_slot(theirs.iter().chain(&joining.taints));
            flags.push(format!("{TAINTS_FLAG}={}", flags::taint_list(&both)?));
        }
    }
    let mut spec = json!({
        "cluster": {
            "name": cluster.name,
            "apiServerEndpoint": cluster.endpoint,
            "certificateAuthority": cluster.ca_bundle,
            "cidr": cluster.service_cidr,
        },
        "kubelet": {"config": kubelet, "flags": flags},
    });
    if let (true, Value::Object(spec)) = (joining.raid0, &mut spec) {
        spec.insert("instance".into(), json!({"localStorage": {"strategy": "RAID0"}}));
    }
    // JSON is YAML in which every string is quoted, so a value such as `on` or `010` stays text.
    let mut config = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec});
    // The text decides the template's name, which must not vary with serde_json's features.
    config.sort_all_objects();
    Ok(mime::join(given.parts.iter().chain([&Part::new(NODE_CONFIG, &config.to_string())])))
}
