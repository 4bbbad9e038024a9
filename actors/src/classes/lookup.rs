//! Work that is repeated and retried, one run at a time.

use std::time::Duration;

use jiff::Timestamp;
use tenon_model::after;

use crate::clock::Backoff;
use crate::ports::CloudError;

/// It is due at once to begin with.
#[derive(Debug)]
pub(crate) struct Schedule {
    /// `None` during a run.
    due: Option<Timestamp>,
    failures: u32,
}

impl Default for Schedule {
    fn default() -> Self {
        Self::at(Timestamp::MIN)
    }
}

impl Schedule {
    pub fn at(first_run: Timestamp) -> Self {
        Self { due: Some(first_run), failures: 0 }
    }

    /// Whether a run starts now. If one is due later, `deadline` is brought forward to then.
    pub fn start(&mut self, now: Timestamp, deadline: &mut Option<Timestamp>) -> bool {
        let starts = self.due.take_if(|due| *due <= now).is_some();
        *deadline = deadline.iter().copied().chain(self.due).min();
        starts
    }

    pub fn is_running(&self) -> bool {
        self.due.is_none()
    }

    pub fn repeat_after(&mut self, wait: Duration, now: Timestamp) {
        *self = Self { due: Some(after(now, wait)), failures: 0 };
    }

    pub fn retry(&mut self, backoff: Backoff, now: Timestamp) {
        *self = Self { due: Some(after(now, backoff.wait(self.failures))), failures: self.failures.saturating_add(1) };
    }
}

/// The last answer to a question. A failure is noted beside it and never replaces it.
pub(super) struct Lookup<T> {
    pub schedule: Schedule,
    pub value: Option<T>,
    pub error: Option<CloudError>,
    /// The question has changed since the current run began.
    outdated: bool,
    /// The last run succeeded.
    is_fresh: bool,
}

impl<T> Default for Lookup<T> {
    fn default() -> Self {
        Self { schedule: Schedule::default(), value: None, error: None, outdated: false, is_fresh: false }
    }
}

impl<T> Lookup<T> {
    const RETRY: Backoff = Backoff::seconds(1, 60);

    /// Forgets the answer, because the question has changed.
    pub fn restart(&mut self) {
        self.ask_again();
        (self.value, self.error) = (None, None);
    }

    /// The question has changed, but the old answer may stand in until there is a new one.
    pub fn ask_again(&mut self) {
        (self.outdated, self.is_fresh) = (self.schedule.is_running(), false);
        if !self.outdated {
            self.schedule = Schedule::default();
        }
    }

    /// Starts with an answer from before this term, which stands in until the first run gives one.
    pub fn inheriting(value: Option<T>) -> Self {
        Self { value, ..Self::default() }
    }

    pub fn is_fresh(&self) -> bool {
        self.is_fresh
    }

    /// Whether its answer is a stand-in, and the run that would replace it has not ended.
    pub fn is_unconfirmed(&self) -> bool {
        self.value.is_some() && self.error.is_none() && !self.is_fresh
    }

    pub fn finish(&mut self, result: Result<T, CloudError>, good_for: Duration, now: Timestamp) {
        self.is_fresh = result.is_ok() && !self.outdated;
        match result {
            _ if self.outdated => (self.schedule, self.outdated) = (Schedule::default(), false),
            Ok(value) => {
                (self.value, self.error) = (Some(value), None);
                self.schedule.repeat_after(good_for, now);
            }
            Err(error) => {
                self.error = Some(error);
                self.schedule.retry(Self::RETRY, now);
            }
        }
    }
}
