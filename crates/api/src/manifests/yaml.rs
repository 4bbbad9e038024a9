//! YAML, and so JSON, as kubectl reads it.

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, Options};

use super::files::LARGEST_FILE;

const DEEPEST_NESTING: usize = 100;
const MOST_VALUES: usize = 10_000_000;
const MOST_VALUES_FROM_ALIASES: usize = 1_000_000;

pub const UNRENDERED: &str = "this looks like a Helm template: render it first, with `helm template`";

/// The documents that are not empty.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    let mut documents: Vec<Value> =
        serde_saphyr::from_str_multiple_with_options(text, options()).map_err(|error| explain(&error, text))?;
    documents.iter_mut().for_each(make_whole_numbers_integers);
    Ok(documents)
}

fn explain(error: &Error, text: &str) -> String {
    let line = error.location().and_then(|place| usize::try_from(place.line()).ok()).unwrap_or_default();
    // The parser may only stumble on the line after a template's action.
    let near_action = text.lines().take(line).skip(line.saturating_sub(2)).any(|line| line.contains("{{"));
    match passed_limit(error) {
        Some(limit) => format!("line {line}: the file is over the limit of {limit}"),
        None if near_action => format!("line {line}: {UNRENDERED}"),
        None => error.to_string(),
    }
}

fn passed_limit(error: &Error) -> Option<String> {
    match error {
        Error::AliasError { error, .. } => passed_limit(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => {
            Some(format!("{DEEPEST_NESTING} levels of nesting"))
        }
        Error::Budget { breach: BudgetBreach::Nodes { .. }, .. } => Some(format!("{MOST_VALUES} values")),
        Error::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. }, ..
        } => Some(format!("{} MiB with its aliases expanded", LARGEST_FILE >> 20)),
        Error::Budget { breach: BudgetBreach::RecordedAnchorEvents { .. }, .. }
        | Error::AliasReplayLimitExceeded { .. } => {
            Some(format!("{MOST_VALUES_FROM_ALIASES} values in anchors and aliases"))
        }
        _ => None,
    }
}

fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST_NESTING,
            max_nodes: MOST_VALUES,
            max_total_scalar_bytes: LARGEST_FILE,
            max_recorded_anchor_bytes: LARGEST_FILE,
            max_recorded_anchor_events: MOST_VALUES_FROM_ALIASES,
            // The limits above bound all of these.
            max_events: usize::MAX,
            max_documents: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MOST_VALUES_FROM_ALIASES },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        emit_comments: false,
        with_snippet: false,
    }
}

/// kubectl sends `2.0` and `1e3` as integers.
fn make_whole_numbers_integers(value: &mut Value) {
    const EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Object(fields) => fields.values_mut().for_each(make_whole_numbers_integers),
        Value::Array(items) => items.iter_mut().for_each(make_whole_numbers_integers),
        _ => {
            if let Some(whole) = value.as_f64().filter(|number| number.fract() == 0.0 && number.abs() < EXACT) {
                *value = (whole as i64).into();
            }
        }
    }
}
