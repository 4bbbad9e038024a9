//! Consolidation that kube-scheduler undoes. It places evicted pods its own way, which can leave one with no room. The
//! node that is launched for that pod then makes the next consolidation look good, and so on for ever.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Pod, SharedNeeds, Taint, after};

use crate::clock::Backoff;

/// From the end of an evicted pod's grace period, how long a launch for a pod like it is blamed on the eviction.
const BLAMED_FOR: Duration = Duration::from_secs(60);
const AFTER_REBOUND: Backoff = Backoff::seconds(120, 6 * 60 * 60);

#[derive(Default)]
struct Entry {
    /// `None` once a launch has been blamed.
    watched_until: Option<Timestamp>,
    /// In a row.
    count: u32,
    retry_at: Timestamp,
}

/// By the needs of the pods that consolidation has evicted.
#[derive(Default)]
pub(in crate::ledger) struct Rebounds(BTreeMap<SharedNeeds, Entry>);

impl Rebounds {
    pub fn note_eviction(&mut self, pod: &Pod, now: Timestamp) {
        let until = after(now, BLAMED_FOR.saturating_add(Duration::from_secs(pod.grace_seconds.into())));
        self.0.entry(pod.needs.clone()).or_default().watched_until = Some(until);
    }

    /// A pod that tolerates the taint can be bound to the very node that was given up, so it counts against every
    /// eviction.
    pub fn note_launch(&mut self, pod: &Pod, now: Timestamp) {
        let is_on_a_dying_node = pod.node.is_some() && pod.needs.tolerates(&Taint::disrupted());
        let blame = |entry: &mut Entry| {
            if entry.watched_until.is_some_and(|end| now < end) {
                let retry_at = after(now, AFTER_REBOUND.wait(entry.count));
                *entry = Entry { watched_until: None, count: entry.count.saturating_add(1), retry_at };
            }
        };
        match is_on_a_dying_node {
            true => self.0.values_mut().for_each(blame),
            false => self.0.get_mut(&pod.needs).into_iter().for_each(blame),
        }
    }

    /// An eviction that needed no launch clears the count, and so does a long enough time with no eviction.
    pub fn forget_old(&mut self, now: Timestamp) {
        self.0.retain(|_, entry| now < entry.watched_until.unwrap_or(after(entry.retry_at, AFTER_REBOUND.longest)));
    }

    /// Until when pods like this one are not moved to save money.
    pub fn rests_until(&self, pod: &Pod, now: Timestamp) -> Option<Timestamp> {
        self.0.get(&pod.needs).map(|entry| entry.retry_at).filter(|time| now < *time)
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::{Needs, Toleration};

    use super::*;

    #[test]
    fn a_launch_for_another_kind_of_pod_counts_only_if_it_came_through_a_taint() {
        let (evicted, now) = (Pod::default(), Timestamp::UNIX_EPOCH);
        let needs = SharedNeeds::new(Needs { tolerations: vec![Toleration::default()], ..Needs::default() });
        for node in [None, Some("dying".into())] {
            let mut rebounds = Rebounds::default();
            rebounds.note_eviction(&evicted, now);
            rebounds.note_launch(&Pod { needs: needs.clone(), node: node.clone(), ..Pod::default() }, now);
            assert_eq!(rebounds.rests_until(&evicted, now).is_some(), node.is_some());
        }
    }

    #[test]
    fn the_rest_doubles_while_evictions_are_followed_by_launches() {
        let (mut rebounds, pod, mut now) = (Rebounds::default(), Pod::default(), Timestamp::UNIX_EPOCH);
        let rests = [10, 59, 10, 60, 10].map(|launched_after| {
            rebounds.forget_old(now);
            rebounds.note_eviction(&pod, now);
            now = after(now, Duration::from_secs(launched_after));
            rebounds.note_launch(&pod, now);
            rebounds.note_launch(&pod, now);
            let rest = rebounds.rests_until(&pod, now).unwrap_or(now);
            rest.duration_since(std::mem::replace(&mut now, rest)).as_secs()
        });
        assert_eq!(rests, [120, 240, 480, 0, 120]);
    }
}
