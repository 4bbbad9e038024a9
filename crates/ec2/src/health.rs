//! What EC2's status checks and scheduled events mean for an instance.

use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;

use crate::wire::{Filter, InstanceStatus, ScheduledEvent};

/// A check also fails for a moment during a reboot.
const FAILURE_TOLERATED: Duration = Duration::from_secs(2 * 60);
const DISRUPTIVE_EVENTS: [&str; 5] =
    ["instance-reboot", "system-reboot", "system-maintenance", "instance-retirement", "instance-stop"];
/// An event stays listed for days after it is over, with one of these before its description.
const OVER: [&str; 2] = ["[Completed]", "[Canceled]"];

/// The graver is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ailment {
    ScheduledEvent,
    FailedCheck,
}

impl Ailment {
    /// Each is for a DescribeInstanceStatus of its own, because the filters of one call must all hold.
    pub fn filters() -> [Filter; 3] {
        [
            Filter::new("instance-status.status", ["impaired"]),
            Filter::new("system-status.status", ["impaired"]),
            Filter::new("event.code", DISRUPTIVE_EVENTS),
        ]
    }

    pub fn of(status: &InstanceStatus, now: Timestamp) -> Option<Self> {
        let is_coming = |event: &ScheduledEvent| {
            DISRUPTIVE_EVENTS.contains(&event.code.as_str())
                && !OVER.iter().any(|mark| event.description.starts_with(mark))
        };
        match status.impaired_since {
            Some(since) if now >= after(since, FAILURE_TOLERATED) => Some(Self::FailedCheck),
            _ => status.events.iter().any(is_coming).then_some(Self::ScheduledEvent),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ailment(seconds_impaired: Option<i64>, events: &[(&str, &str)]) -> Option<Ailment> {
        let event = |&(code, text): &(&str, &str)| ScheduledEvent { code: code.into(), description: text.into() };
        let status = InstanceStatus {
            id: "i-1".into(),
            impaired_since: seconds_impaired.map(|seconds| Timestamp::from_second(-seconds).unwrap()),
            events: events.iter().map(event).collect(),
        };
        Ailment::of(&status, Timestamp::UNIX_EPOCH)
    }

    #[test]
    fn a_check_counts_after_two_minutes_and_then_outranks_an_event() {
        assert_eq!((ailment(Some(119), &[]), ailment(Some(120), &[])), (None, Some(Ailment::FailedCheck)));
        assert_eq!(ailment(Some(119), &[("instance-stop", "")]), Some(Ailment::ScheduledEvent));
        assert_eq!(ailment(Some(120), &[("instance-stop", "")]), Some(Ailment::FailedCheck));
    }

    #[test]
    fn only_a_disruptive_event_that_is_still_to_come_counts() {
        let harmless = [("instance-stop", "[Completed] x"), ("system-reboot", "[Canceled] x"), ("instance-nap", "x")];
        assert_eq!(ailment(None, &harmless), None);
        assert_eq!(ailment(None, &[harmless[0], ("system-reboot", "x")]), Some(Ailment::ScheduledEvent));
    }
}
