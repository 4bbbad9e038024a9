//! The MIME envelope of user data, which cloud-init and nodeadm both read.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use mailparse::ParsedMail;

pub(super) const SHELL_SCRIPT: &str = "text/x-shellscript";

/// Headers, an empty line and a body.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Part(String);

impl Part {
    pub fn new(content_type: &str, body: &str) -> Self {
        Self(format!("Content-Type: {content_type}\n\n{body}"))
    }

    /// cloud-init's mail parser does not keep text outside ASCII unless it is encoded.
    pub fn for_cloud_init(content_type: &str, body: &str) -> Self {
        if body.is_ascii() {
            return Self::new(&format!("{content_type}; charset=\"us-ascii\""), body);
        }
        let headers = format!("{content_type}; charset=\"utf-8\"\nContent-Transfer-Encoding: base64");
        Self::new(&headers, &STANDARD.encode(body))
    }
}

fn opens_with(text: &str, word: &str) -> bool {
    text.trim_start().get(..word.len()).is_some_and(|first| first.eq_ignore_ascii_case(word))
}

pub(super) fn is_mime(text: &str) -> bool {
    opens_with(text, "MIME-Version:") || opens_with(text, "Content-Type:")
}

/// Whether the first line tells cloud-init what the text is.
pub(super) fn is_marked(text: &str) -> bool {
    opens_with(text, "#!") || opens_with(text, "#cloud-config")
}

/// Text with no envelope, as a part for cloud-init.
pub(super) fn bare(text: &str, remarks: &mut Vec<String>) -> Vec<Part> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    if !is_marked(text) {
        remarks.push("does not start with #!, so cloud-init cannot run it".into());
    }
    let content_type = if opens_with(text, "#cloud-config") { "text/cloud-config" } else { SHELL_SCRIPT };
    vec![Part::for_cloud_init(content_type, text.trim_start())]
}

/// The parts that hold no others, byte for byte, since nodeadm does not look inside nested ones. `check` sees each.
pub(super) fn split(
    text: &str,
    remarks: &mut Vec<String>,
    mut check: impl FnMut(&ParsedMail<'_>) -> Result<(), String>,
) -> Result<Vec<Part>, String> {
    let mail =
        mailparse::parse_mail(text.trim_start().as_bytes()).map_err(|error| format!("is not valid MIME: {error}"))?;
    let mut parts = Vec::new();
    for part in mail.parts() {
        let text = String::from_utf8_lossy(part.raw_bytes);
        // An envelope with nothing in it is common in templated manifests.
        if text.trim().is_empty() {
            continue;
        }
        check_header_lines(&text)?;
        if part.ctype.mimetype.starts_with("multipart/") {
            if misses_its_boundary(part) {
                remarks.push("is ignored: no line of it is the MIME boundary that it declares".into());
            }
            continue;
        }
        // The line end that comes before the next boundary may complete the empty line.
        if !format!("\n{text}\n").contains("\n\n") {
            return Err("has a MIME part with no empty line after its headers".into());
        }
        check(part)?;
        parts.push(Part(text.into_owned()));
    }
    Ok(parts)
}

fn misses_its_boundary(envelope: &ParsedMail<'_>) -> bool {
    let end = format!("--{}--", envelope.ctype.params.get("boundary").map_or("", String::as_str));
    let start = mailparse::parse_headers(envelope.raw_bytes).map_or(usize::MAX, |(_, start)| start);
    let body = envelope.raw_bytes.get(start..).unwrap_or_default().trim_ascii();
    envelope.subparts.is_empty() && !body.is_empty() && body != end.as_bytes()
}

/// As RFC 2045 defines it.
fn is_token(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|one| one.is_ascii_graphic() && !r#"()<>@,;:\"/[]?="#.contains(one))
}

/// mailparse takes any line for a header.
fn check_header_lines(part: &str) -> Result<(), String> {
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
pub(super) fn is_media_type(text: &str) -> bool {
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

pub(super) fn join<'a>(parts: impl Iterator<Item = &'a Part> + Clone) -> String {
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
