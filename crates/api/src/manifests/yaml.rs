//! YAML, and so JSON, as kubectl reads it.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Options};

use super::files::LARGEST_FILE;

const DEEPEST_NESTING: usize = 100;
const MOST_VALUES: usize = 10_000_000;
const MOST_VALUES_FROM_ALIASES: usize = 1_000_000;

pub const UNRENDERED: &str = "this looks like a Helm template: render it first, with `helm template`";

/// The documents that are not empty.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    let mut documents: Vec<Value> = serde_saphyr::from_str_multiple_with_options(text, options()).map_err(|error| {
        // The parser may only stumble on the line after a template's action.
        let line = error.location().and_then(|place| usize::try_from(place.line()).ok()).unwrap_or_default();
        let near_action = text.lines().take(line).skip(line.saturating_sub(2)).any(|line| line.contains("{{"));
        if near_action { format!("line {line}: {UNRENDERED}") } else { error.to_string() }
    })?;
    documents.iter_mut().for_each(make_whole_numbers_integers);
    Ok(documents)
}

fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST_NESTING,
            max_nodes: MOST_VALUES,
            max_total_scalar_bytes: LARGEST_FILE,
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
