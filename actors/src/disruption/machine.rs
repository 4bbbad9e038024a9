//! When to survey and to search, and which commands may read now.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;

use super::round::reads_of;
use crate::ledger::Grant;
use crate::shell::Machine;

/// A survey reads every node, and a busy cluster changes all the time.
const SURVEY_PAUSE: RangeInclusive<Duration> = Duration::from_millis(500)..=Duration::from_secs(3);
const PAUSE_PER_NODE: Duration = Duration::from_millis(15);
/// Searches that find nothing rest for this many times as long as they took.
const REST_PER_EFFORT: u32 = 9;
const LONGEST_REST: Duration = Duration::from_secs(60);
/// Nodes come of age one by one after a scale-down. A search waits this long at most for more to choose from.
const GATHERING: Duration = Duration::from_secs(15);
/// A verdict is good for seconds only, so its reads must not queue behind those of many other rounds.
const MOST_READS: usize = 60;

pub(super) enum Event {
    Surveyed { nodes: u32, is_worth_a_search: bool, drifted: usize, ripening: Vec<Timestamp> },
    Searched { found_any: bool },
    Due(Vec<Grant>),
    RoundEnded { reads: usize, has_failed: bool },
}

pub(super) enum Effect {
    Survey,
    Search,
    AwaitRounds,
    Round(Grant, usize),
}

pub(super) struct Disruption {
    /// `None` while a survey is awaited.
    next_survey: Option<Timestamp>,
    /// Since when a search has been wanted, and until when it waits for more nodes.
    wanted: Option<(Timestamp, Timestamp)>,
    drifted: usize,
    /// It waits for no rest.
    has_new_drift: bool,
    searching_since: Option<Timestamp>,
    next_search: Timestamp,
    is_listening: bool,
    due: VecDeque<Grant>,
    reads_in_flight: usize,
}

impl Default for Disruption {
    fn default() -> Self {
        Self {
            next_survey: Some(Timestamp::MIN),
            wanted: None,
            drifted: 0,
            has_new_drift: false,
            searching_since: None,
            next_search: Timestamp::MIN,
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
            Event::Surveyed { nodes, is_worth_a_search, drifted, ripening } => {
                self.has_new_drift |= drifted > std::mem::replace(&mut self.drifted, drifted);
                let since = self.wanted.map_or(now, |(since, _)| since);
                let awaited = ripening.into_iter().filter(|time| drifted == 0 && *time <= after(since, GATHERING));
                self.wanted = is_worth_a_search.then(|| (since, awaited.max().unwrap_or(now)));
                let pause = PAUSE_PER_NODE.saturating_mul(nodes).clamp(*SURVEY_PAUSE.start(), *SURVEY_PAUSE.end());
                self.next_survey = Some(after(now, pause));
            }
            Event::Searched { found_any } => {
                let effort = now.duration_since(self.searching_since.take().unwrap_or(now)).unsigned_abs();
                self.next_search = after(
                    now,
                    if found_any { effort } else { effort.saturating_mul(REST_PER_EFFORT).min(LONGEST_REST) },
                );
            }
            Event::Due(grants) => {
                self.is_listening = false;
                self.due.extend(grants);
            }
            Event::RoundEnded { reads, .. } => self.reads_in_flight -= reads,
        }
    }

    fn tells_of_failure(event: &Event) -> bool {
        matches!(event, Event::RoundEnded { has_failed: true, .. })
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
            self.next_search = now;
        }
        let wanted = self.wanted.filter(|_| self.searching_since.is_none());
        let mut next_search = wanted.map(|(_, gathered)| gathered.max(self.next_search));
        if next_search.take_if(|time| *time <= now).is_some() {
            (self.wanted, self.searching_since) = (None, Some(now));
            effects.push(Effect::Search);
        }
        self.next_survey.into_iter().chain(next_search).min()
    }
}
