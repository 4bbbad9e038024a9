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
        Self { due: Some(Timestamp::MIN), failures: 0 }
    }
}

impl Schedule {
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
}

impl<T> Default for Lookup<T> {
    fn default() -> Self {
        Self { schedule: Schedule::default(), value: None, error: None, outdated: false }
    }
}

impl<T> Lookup<T> {
    const RETRY: Backoff = Backoff::seconds(1, 60);

    /// Forgets the answer, because the question has changed.
    pub fn restart(&mut self) {
        let outdated = self.schedule.is_running();
        let schedule = if outdated { std::mem::take(&mut self.schedule) } else { Schedule::default() };
        *self = Self { schedule, value: None, error: None, outdated };
    }

    pub fn finish(&mut self, result: Result<T, CloudError>, good_for: Duration, now: Timestamp) {
        match result {
            _ if self.outdated => *self = Self::default(),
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
