use jiff::Timestamp;
use tenon_actors::Clock;
use tenon_model::whole_seconds;
use tokio::runtime::Handle;

/// A clock that keeps to its runtime's time even when it is read from outside, as a test does between two runs.
#[derive(Clone)]
pub(crate) struct Time {
    clock: Clock,
    runtime: Option<Handle>,
}

impl Time {
    pub fn new(clock: Clock) -> Self {
        Self { clock, runtime: Handle::try_current().ok() }
    }

    pub fn clock(&self) -> Clock {
        self.clock
    }

    pub fn now(&self) -> Timestamp {
        let _inside = self.runtime.as_ref().map(Handle::enter);
        self.clock.now()
    }

    /// The present, as an object records it.
    pub fn stamp(&self) -> Timestamp {
        whole_seconds(self.now())
    }
}
