//! What can go wrong with a controller's watches.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use tenon_actors::Clock;
use tenon_actors::ports::Kind;
use tenon_model::after;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::sync::{lock, wait_until};

#[derive(Clone, Copy, Default)]
pub(crate) struct Trouble {
    pub stalled: bool,
    pub lag: Duration,
    /// Each rise ends the open watches with 410 Gone.
    pub expiries: u64,
}

/// The watches of one kind.
#[derive(Default)]
struct Line {
    trouble: Mutex<Trouble>,
    changed: Notify,
}

#[derive(Default)]
pub(crate) struct WatchFaults(Mutex<BTreeMap<Kind, Arc<Line>>>);

impl WatchFaults {
    fn line(&self, kind: Kind) -> Arc<Line> {
        lock(&self.0).entry(kind).or_default().clone()
    }

    pub fn change(&self, kind: Kind, change: impl FnOnce(&mut Trouble)) {
        let line = self.line(kind);
        change(&mut lock(&line.trouble));
        line.changed.notify_waiters();
    }

    pub fn open(&self, kind: Kind, clock: Clock) -> OpenWatch {
        let line = self.line(kind);
        let expiries = lock(&line.trouble).expiries;
        OpenWatch { line, clock, expiries }
    }
}

pub(crate) struct OpenWatch {
    line: Arc<Line>,
    clock: Clock,
    expiries: u64,
}

impl OpenWatch {
    fn trouble(&self) -> Trouble {
        *lock(&self.line.trouble)
    }

    /// Every event waits here before a controller gets it.
    pub async fn hold(&self, happened: Timestamp) {
        let wait = self.clock.until(after(happened, self.trouble().lag));
        if !wait.is_zero() {
            sleep(wait).await;
        }
        wait_until(&self.line.changed, || !self.trouble().stalled).await;
    }

    pub async fn expired(&self) {
        wait_until(&self.line.changed, || self.trouble().expiries > self.expiries).await;
    }
}
