//! YAML, and so JSON, as kubectl reads it.

use serde_json::Value;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::{DuplicateKeyPolicy, Error, Options};

use super::limits::{DEEPEST_NESTING, LARGEST_OBJECT, MOST_VALUES_FROM_ALIASES, too_deep, too_large};
use super::pieces::Piece;

pub const UNRENDERED: &str = "this looks like a Helm template: render it first, with `helm template`";

/// The documents that are not empty.
pub fn documents(piece: &Piece) -> Result<Vec<Value>, String> {
    serde_saphyr::from_str_multiple_with_options(&piece.text, options()).map_err(|error| explain(&error, piece))
}

fn explain(error: &Error, piece: &Piece) -> String {
    let in_piece = error.location().and_then(|place| usize::try_from(place.line()).ok()).unwrap_or_default();
    let line = piece.lines_before + in_piece;
    // The parser may only stumble on the line after a template's action.
    let near_action = piece.text.lines().take(in_piece).skip(in_piece.saturating_sub(2)).any(|it| it.contains("{{"));
    match passed_limit(error) {
        Some(limit) => format!("line {line}: {limit}"),
        None if near_action => format!("line {line}: {UNRENDERED}"),
        None => error.to_string().replacen(&format!("line {in_piece}"), &format!("line {line}"), 1),
    }
}

fn passed_limit(error: &Error) -> Option<String> {
    match error {
        Error::AliasError { error, .. } => passed_limit(error),
        Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => Some(too_deep()),
        Error::Budget {
            breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. }, ..
        } => Some(format!("{} with its aliases expanded", too_large())),
        Error::Budget { breach: BudgetBreach::RecordedAnchorEvents { .. }, .. }
        | Error::AliasReplayLimitExceeded { .. } => {
            Some(format!("a document is over the limit of {MOST_VALUES_FROM_ALIASES} values in anchors and aliases"))
        }
        _ => None,
    }
}

fn options() -> Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST_NESTING,
            max_total_scalar_bytes: LARGEST_OBJECT,
            max_recorded_anchor_bytes: LARGEST_OBJECT,
            max_recorded_anchor_events: MOST_VALUES_FROM_ALIASES,
            // The limits above, and the size of a piece, bound all of these.
            max_nodes: usize::MAX,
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
pub fn make_whole_numbers_integers(value: &mut Value) {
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
