use std::time::Duration;

use crate::problem::Problem;

pub const PATTERN: &str = "^([0-9]+[hms])+$";
pub const PATTERN_OR_NEVER: &str = "^(Never|([0-9]+[hms])+)$";

/// Reads a duration as Go writes it, such as `1h30m`. Go's limit of 292 years applies.
pub fn nanoseconds(text: &str) -> Option<i64> {
    let parsed: kube::core::Duration = text.parse().ok()?;
    let length = i64::try_from(Duration::from(parsed).as_nanos()).ok()?;
    Some(if parsed.is_negative() { -length } else { length })
}

/// `None` is never.
pub fn read_duration(field: &str, text: &str) -> Result<Option<Duration>, Problem> {
    match nanoseconds(text).map(u64::try_from) {
        Some(Ok(length)) => Ok(Some(Duration::from_nanos(length))),
        _ if text == "Never" => Ok(None),
        _ => Err(Problem::new(field, format!("{text:?} is not a duration such as 1h30m, of at most 292 years"))),
    }
}
