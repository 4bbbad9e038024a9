//! The MIME envelope of user data, which cloud-init and nodeadm both read.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mailparse::{MailHeaderMap, ParsedMail};
use serde_json::Value;

use crate::nodeadm;

pub(crate) const NODE_CONFIG: &str = "application/node.eks.aws";

/// Headers, an empty line and a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part(String);

impl Part {
    pub fn new(content_type: &str, body: &str) -> Self {
        Self(format!("Content-Type: {content_type}\n\n{body}"))
    }

    /// cloud-init's mail parser does not keep text outside ASCII unless it is encoded.
    fn for_cloud_init(content_type: &str, body: &str) -> Self {
        if body.is_ascii() {
            return Self::new(&format!("{content_type}; charset=\"us-ascii\""), body);
        }
        let headers = format!("{content_type}; charset=\"utf-8\"\nContent-Transfer-Encoding: base64");
        Self::new(&headers, &STANDARD.encode(body))
    }
}

/// A class's `userData` as parts. Line ends become LF, since `#!/bin/bash\r` names no interpreter.
pub(crate) fn split(user_data: &str) -> Result<Vec<Part>, String> {
    let text = user_data.replace("\r\n", "\n");
    let start = text.trim_start();
    let opens_with = |word: &str| start.get(..word.len()).is_some_and(|first| first.eq_ignore_ascii_case(word));
    if start.is_empty() {
        Ok(Vec::new())
    } else if opens_with("MIME-Version:") || opens_with("Content-Type:") {
        let mail = mailparse::parse_mail(start.as_bytes()).map_err(|error| format!("is not valid MIME: {error}"))?;
        mail.parts().filter_map(|part| leaf(part).transpose()).collect()
    } else if opens_with("#cloud-config") {
        Ok(vec![Part::for_cloud_init("text/cloud-config", start)])
    } else if opens_with("#!") {
        Ok(vec![Part::for_cloud_init("text/x-shellscript", start)])
    } else {
        unmarked(&text).map(|part| vec![part])
    }
}

/// Text whose first line does not say what it is.
fn unmarked(text: &str) -> Result<Part, String> {
    let first = serde_saphyr::from_multiple::<Value>(text).unwrap_or_default().into_iter().next();
    match first.filter(Value::is_object) {
        Some(mapping) if nodeadm::is_node_config(&mapping) => {
            nodeadm::check_node_config(text.as_bytes()).map(|()| Part::new(NODE_CONFIG, text))
        }
        Some(_) => Err("is ambiguous: start a script with #! and a cloud-config with #cloud-config, \
            or give a NodeConfig `kind: NodeConfig`"
            .into()),
        None if text.lines().any(|line| line.trim() == "kind: NodeConfig") => {
            Err("looks like a NodeConfig but is not a YAML mapping".into())
        }
        None => Ok(Part::for_cloud_init("text/x-shellscript", text.trim_start())),
    }
}

/// A part that holds no others, byte for byte. nodeadm does not look inside nested ones.
fn leaf(part: &ParsedMail<'_>) -> Result<Option<Part>, String> {
    let text = String::from_utf8_lossy(part.raw_bytes);
    // An envelope with nothing in it is common in templated manifests.
    if text.trim().is_empty() {
        return Ok(None);
    }
    nodeadm::check_header_lines(&text)?;
    if part.ctype.mimetype.starts_with("multipart/") {
        let end = format!("--{}--", part.ctype.params.get("boundary").map_or("", String::as_str));
        let body = mailparse::parse_headers(part.raw_bytes).ok().and_then(|(_, start)| part.raw_bytes.get(start..));
        let body = body.unwrap_or_default().trim_ascii();
        if part.subparts.is_empty() && !body.is_empty() && body != end.as_bytes() {
            return Err("is multipart MIME, but no line of it is the boundary that it declares".into());
        }
        return Ok(None);
    }
    // The line end that comes before the next boundary may complete the empty line.
    if !format!("\n{text}\n").contains("\n\n") {
        return Err("has a MIME part with no empty line after its headers".into());
    }
    let content_type = part.headers.get_first_value("Content-Type");
    if let Some(given) = content_type.filter(|given| !given.is_empty() && !nodeadm::is_media_type(given)) {
        return Err(format!("has a MIME part with a malformed Content-Type: {given:.80}"));
    }
    if part.ctype.mimetype == NODE_CONFIG {
        nodeadm::check_node_config(&part.get_body_raw().map_err(|error| format!("is not valid MIME: {error}"))?)?;
    }
    Ok(Some(Part(text.into_owned())))
}

pub(crate) fn join<'a>(parts: impl Iterator<Item = &'a Part> + Clone) -> String {
    let mut boundary = "//".to_owned();
    for serial in 0u32.. {
        let marker = format!("--{boundary}");
        if !parts.clone().any(|part| part.0.contains(&marker)) {
            break;
        }
        boundary = format!("tenon-{serial}-boundary");
    }
    let body: String = parts.map(|part| format!("--{boundary}\n{}\n", part.0)).collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n\n{body}--{boundary}--\n")
}
