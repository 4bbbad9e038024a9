//! What nodeadm needs of the user's parts. It stops at the first that it cannot read, and Tenon's comes last.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Each would replace what Tenon writes in the kubelet's configuration, and a repeated flag does not add up.
const REFUSED_FLAGS: [(&str, &str); 2] =
    [("--register-with-taints", "the NodePool's taints or startupTaints"), ("--max-pods", "spec.kubelet.maxPods")];

/// As RFC 2045 defines it.
fn is_token(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|one| one.is_ascii_graphic() && !r#"()<>@,;:\"/[]?="#.contains(one))
}

/// mailparse takes any line for a header.
pub(crate) fn check_header_lines(part: &str) -> Result<(), String> {
    let is_header = |line: &str| line.split_once(':').is_some_and(|(name, _)| is_token(name));
    for (index, line) in part.lines().take_while(|line| !line.is_empty()).enumerate() {
        let is_continuation = index > 0 && line.starts_with([' ', '\t']);
        if !is_continuation && !is_header(line) {
            return Err(format!("has {line:.80} among MIME headers, which an empty line must end"));
        }
    }
    Ok(())
}

/// mailparse takes any text for a media type.
pub(crate) fn is_media_type(text: &str) -> bool {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let mut fields = text.trim().strip_suffix(';').unwrap_or(text).split(|one| {
        is_quoted ^= one == '"' && !is_escaped;
        is_escaped = is_quoted && one == '\\' && !is_escaped;
        one == ';' && !is_quoted
    });
    let has_name = fields.next().is_some_and(|name| name.trim().splitn(2, '/').all(is_token));
    let mut seen = BTreeMap::new();
    has_name
        && fields.all(|field| {
            let Some((key, value)) = field.split_once('=') else { return false };
            let (key, value) = (key.trim(), value.trim());
            let is_text = is_token(value) || (value.starts_with('"') && serde_json::from_str::<String>(value).is_ok());
            is_token(key) && is_text && *seen.entry(key.to_ascii_lowercase()).or_insert(value) == value
        })
}

/// The body of a NodeConfig part. nodeadm also takes one in base64, and a compressed one, which is not looked into.
pub(crate) fn check_node_config(body: &[u8]) -> Result<(), String> {
    let packed: Vec<u8> = body.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let decoded = STANDARD.decode(packed);
    let body = decoded.as_deref().unwrap_or(body);
    if body.starts_with(&GZIP_MAGIC) {
        return Ok(());
    }
    let documents: Vec<Value> = serde_saphyr::from_slice_multiple(body).map_err(|error| {
        format!("has a NodeConfig that is not YAML: {}", error.to_string().lines().next().unwrap_or_default())
    })?;
    if !documents.first().is_some_and(is_node_config) {
        return Err("has a NodeConfig part whose body lacks `kind: NodeConfig`".into());
    }
    let lists = documents.iter().filter_map(|document| document.pointer("/spec/kubelet/flags")?.as_array());
    for word in lists.flatten().filter_map(Value::as_str).flat_map(str::split_whitespace) {
        // The kubelet reads an underscore in a flag's name as a hyphen.
        let name = word.split('=').next().unwrap_or_default().trim_matches(['"', '\'']).replace('_', "-");
        if let Some((flag, instead)) = REFUSED_FLAGS.iter().find(|(flag, _)| *flag == name) {
            return Err(format!("sets the kubelet flag {flag}, which would override Tenon's setting: use {instead}"));
        }
    }
    Ok(())
}

pub(crate) fn is_node_config(document: &Value) -> bool {
    document.get("kind").is_some_and(|kind| kind == "NodeConfig")
}
