//! Which names Kubernetes allows, and which labels users may set.

use tenon_model::keys;

use crate::problem::Problem;

/// Labels in these domains are the controller's, apart from the well-known ones.
pub const RESERVED_DOMAINS: [&str; 2] = ["karpenter.sh", "karpenter.k8s.aws"];

fn is_word(text: &str, is_edge: fn(char) -> bool, inner: &str) -> bool {
    text.starts_with(is_edge) && text.ends_with(is_edge) && text.chars().all(|c| is_edge(c) || inner.contains(c))
}

pub fn is_dns_name(text: &str) -> bool {
    let is_part = |part| is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-");
    text.len() <= 253 && text.split('.').all(is_part)
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

pub fn check_value(field: &str, value: &str) -> Result<(), Problem> {
    if is_label_value(value) {
        return Ok(());
    }
    let form = "at most 63 letters, digits, dashes, underscores and dots, with a letter or digit at each end";
    Err(Problem::new(field, format!("{value:?} is not a label value: {form}")))
}

/// Checks the key of a label or taint.
pub fn check_key(field: &str, key: &str) -> Result<(), Problem> {
    let (domain, name) = key.split_once('/').map_or((None, key), |(domain, name)| (Some(domain), name));
    if domain.is_none_or(is_dns_name) && !name.is_empty() && is_label_value(name) {
        return Ok(());
    }
    let form = "a name of at most 63 letters, digits, dashes, underscores and dots, after an optional domain and slash";
    Err(Problem::new(field, format!("{key:?} is not a valid key: {form}")))
}

/// Checks the key of a label that a pool sets or requires.
pub fn check_settable(field: &str, key: &str) -> Result<(), Problem> {
    check_key(field, key)?;
    if is_restricted(key) { Err(Problem::new(field, format!("the label {key} is restricted"))) } else { Ok(()) }
}

fn is_restricted(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    let is_within = |parent: &&str| domain.strip_suffix(parent).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    key == keys::HOSTNAME || RESERVED_DOMAINS.iter().any(is_within) && !keys::OFFERING_LABELS.contains(&key)
}

/// Whether a claim's schema lets its requirements use this key. [`claim_key_test`] says the same in CEL.
pub fn is_claim_key(key: &str) -> bool {
    key != keys::HOSTNAME && (!looks_reserved(key) || open_keys().any(|open| open == key))
}

/// Wider than [`is_restricted`], as Karpenter's schema is.
fn looks_reserved(key: &str) -> bool {
    let domain = key.split_once('/').map_or(key, |(domain, _)| domain);
    RESERVED_DOMAINS.iter().any(|reserved| domain.ends_with(reserved))
}

fn open_keys() -> impl Iterator<Item = &'static str> {
    let well_known = keys::OFFERING_LABELS.iter().copied().filter(|key| looks_reserved(key));
    [keys::NODE_POOL, keys::NODE_CLASS].into_iter().chain(well_known)
}

/// A CEL expression on the string `variable`.
pub fn claim_key_test(variable: &str) -> String {
    key_test(variable, |_| true)
}

/// As [`claim_key_test`], but of the well-known labels in the reserved domains it lets only some through.
pub fn key_test(variable: &str, is_allowed: impl Fn(&str) -> bool) -> String {
    let domains = RESERVED_DOMAINS.join("|").replace('.', "[.]");
    let open = crate::schema::cel_list(&open_keys().filter(|key| is_allowed(key)).collect::<Vec<_>>());
    format!(
        "{variable} != '{}' && (!{variable}.matches('^[^/]*({domains})(/|$)') || {variable} in {open})",
        keys::HOSTNAME
    )
}
