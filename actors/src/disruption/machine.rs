//! When to survey and to search, and which commands may read now.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;
use tenon_planner::HostId;

use super::round::reads_of;
use crate::ledger::Grant;
use crate::shell::Machine;

/// A survey reads every node, and a busy cluster changes all the time.
const SURVEY_PAUSE: Duration = Duration::from_millis(500);
/// Searches that find nothing rest for this many times as long as they took.
const REST_PER_EFFORT: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(60);
/// A verdict is good for seconds only, so its reads must not queue behind those of many other rounds.
const MOST_READS: usize = 60;

pub(super) enum Event {
    Surveyed {
        is_worth_a_search: bool,
        drifted: usize,
    },
    /// With the hosts that the next search skips, so that every node gets its turn.
    Searched {
        skip: BTreeSet<HostId>,
        found_any: bool,
    },
    Due(Vec<Grant>),
    RoundEnded(usize),
}

pub(super) enum Effect {
    Survey,
    Search(BTreeSet<HostId>),
    AwaitRounds,
    Round(Grant, usize),
}

pub(super) struct Disruption {
    /// `None` while a survey is awaited.
    next_survey: Option<Timestamp>,
    wants_search: bool,
    drifted: usize,
    /// It waits for no rest, and for no sweep over the other nodes.
    has_new_drift: bool,
    searching_since: Option<Timestamp>,
    next_search: Timestamp,
    skip: BTreeSet<HostId>,
    is_listening: bool,
    due: VecDeque<Grant>,
    reads_in_flight: usize,
}

impl Default for Disruption {
    fn default() -> Self {
        Self {
            next_survey: Some(Timestamp::MIN),
            wants_search: false,
            drifted: 0,
            has_new_drift: false,
            searching_since: None,
            next_search: Timestamp::MIN,
            skip: BTreeSet::new(),
            is_listening: false,
            due: VecDeque::new(),
            reads_in_flight: 0,
        }
    }
}

impl Machine for Disruption {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Surveyed { is_worth_a_search, drifted } => {
                self.has_new_drift |= drifted > std::mem::replace(&mut self.drifted, drifted);
                (self.wants_search, self.next_survey) = (is_worth_a_search, Some(after(now, SURVEY_PAUSE)));
            }
            Event::Searched { skip, found_any } => {
                let effort = now.duration_since(self.searching_since.take().unwrap_or(now)).unsigned_abs();
                self.next_search = after(
                    now,
                    if found_any { effort } else { effort.saturating_mul(REST_PER_EFFORT).min(LONGEST_REST) },
                );
                self.wants_search |= !skip.is_empty();
                self.skip = skip;
            }
            Event::Due(grants) => {
                self.is_listening = false;
                self.due.extend(grants);
            }
            Event::RoundEnded(reads) => self.reads_in_flight -= reads,
        }
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        if !std::mem::replace(&mut self.is_listening, true) {
            effects.push(Effect::AwaitRounds);
        }
        while let Some(grant) = self
            .due
            .pop_front_if(|next| self.reads_in_flight == 0 || self.reads_in_flight + reads_of(next) <= MOST_READS)
        {
            let reads = reads_of(&grant);
            self.reads_in_flight += reads;
            effects.push(Effect::Round(grant, reads));
        }
        if self.next_survey.take_if(|time| *time <= now).is_some() {
            effects.push(Effect::Survey);
        }
        if self.searching_since.is_none() && std::mem::take(&mut self.has_new_drift) {
            (self.next_search, self.skip) = (now, BTreeSet::new());
        }
        let mut next_search = (self.wants_search && self.searching_since.is_none()).then_some(self.next_search);
        if next_search.take_if(|time| *time <= now).is_some() {
            (self.wants_search, self.searching_since) = (false, Some(now));
            effects.push(Effect::Search(std::mem::take(&mut self.skip)));
        }
        self.next_survey.into_iter().chain(next_search).min()
    }
}
