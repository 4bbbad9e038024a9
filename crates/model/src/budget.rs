//! How many of a pool's nodes may be disrupted at once.

use std::fmt;
use std::time::Duration;

use croner::Cron;
use croner::errors::CronError;
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum DisruptionReason {
    Empty,
    Underutilized,
    Drifted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Allowance {
    Nodes(usize),
    Percent(usize),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    pub allowance: Allowance,
    /// Empty means every reason.
    pub reasons: Vec<DisruptionReason>,
    /// `None` means at all times.
    pub window: Option<Window>,
}

impl Budget {
    /// How many of `nodes` it lets go, if it applies. Percentages round up.
    pub fn allows(&self, reason: DisruptionReason, nodes: usize, now: Timestamp) -> Option<usize> {
        let applies = (self.reasons.is_empty() || self.reasons.contains(&reason))
            && self.window.as_ref().is_none_or(|window| window.is_open(now));
        applies.then(|| match self.allowance {
            Allowance::Nodes(count) => count,
            Allowance::Percent(percent) => nodes.saturating_mul(percent).div_ceil(100),
        })
    }
}

/// A stretch of time after each hit of a cron schedule, in UTC.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Window {
    starts: Cron,
    length: Duration,
}

impl Window {
    pub fn new(schedule: &str, length: Duration) -> Result<Self, CronError> {
        let five_fields = CronParser::builder().seconds(Seconds::Disallowed).year(Year::Disallowed);
        Ok(Self { starts: five_fields.sloppy_ranges(true).build().parse(schedule)?, length })
    }

    fn is_open(&self, now: Timestamp) -> bool {
        let time = chrono::DateTime::from_timestamp_secs(now.as_second());
        let start = time.and_then(|time| self.starts.find_previous_occurrence(&time, true).ok());
        start.is_some_and(|start| now.as_second().abs_diff(start.timestamp()) < self.length.as_secs())
    }

    /// The next time at which it may open or close.
    pub fn next_change(&self, now: Timestamp) -> Option<Timestamp> {
        let time = chrono::DateTime::from_timestamp_secs(now.as_second())?;
        let start = self.starts.find_previous_occurrence(&time, true).ok();
        let end = start.and_then(|start| start.timestamp().checked_add_unsigned(self.length.as_secs()));
        let next = self.starts.find_next_occurrence(&time, false).ok().map(|start| start.timestamp());
        Timestamp::from_second(end.into_iter().chain(next).filter(|second| *second > now.as_second()).min()?).ok()
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let length = jiff::SignedDuration::try_from(self.length).unwrap_or(jiff::SignedDuration::MAX);
        write!(f, "schedule: {}, duration: {length:#}", self.starts.as_str())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_opens_at_each_hit_and_closes_after_its_length() {
        // 5 January 2026 is a Monday.
        for (schedule, minutes, time, open) in [
            ("0 9 * * mon-fri", 480, "2026-01-05T08:59:59Z", false),
            ("0 9 * * mon-fri", 480, "2026-01-05T09:00:00Z", true),
            ("0 9 * * MON-FRI", 480, "2026-01-05T16:59:59.9Z", true),
            ("0 9 * * 1-5", 480, "2026-01-05T17:00:00Z", false),
            ("0 9 * * 1-5", 480, "2026-01-04T10:00:00Z", false),
            ("0 22 * * fri", 3600, "2026-01-05T09:59:00Z", true),
            ("0 0 * * 0", 60, "2026-01-04T00:30:00Z", true),
            ("5/15 * * * ?", 1, "2026-01-05T10:20:30Z", true),
            ("5/15 * * * ?", 1, "2026-01-05T10:15:30Z", false),
            ("0 0 1 * mon", 60, "2026-01-05T00:30:00Z", true),
            ("0 0 30 feb *", 60, "2026-03-02T00:30:00Z", false),
            ("@daily", 10, "2026-01-05T00:09:00Z", true),
            ("@midnight", 10, "2026-01-05T00:10:00Z", false),
            ("@weekly", 10, "2026-01-04T00:05:00Z", true),
            ("@hourly", 0, "2026-01-05T10:00:00Z", false),
        ] {
            let window = Window::new(schedule, Duration::from_secs(minutes * 60)).unwrap();
            assert_eq!(window.is_open(time.parse().unwrap()), open, "{schedule} at {time}");
        }
    }

    #[test]
    fn a_schedule_has_five_fields_that_are_in_range() {
        for schedule in ["", "* * * *", "0 0 9 * * *", "60 * * * *", "0 24 * * *", "a b c d e", "*/0 * * * *"] {
            assert!(Window::new(schedule, Duration::ZERO).is_err(), "{schedule}");
        }
    }
}
