//! New nodes open in groups, once the pods of all of them have their hints.
//!
//! A node that opens makes kube-scheduler try every waiting pod, and in 1.33 and 1.34 so does each hinted pod that
//! binds. A pod whose node is still closed then loses its hint, and takes any room that is not reserved.

use std::time::Duration;

use tenon_planner::HostId;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{debug, info};

use super::hints::hint;
use crate::services::Services;

/// From a group's first node: until it stops waiting for the others of its plans, and until it starts to open.
const GATHER_FOR: Duration = Duration::from_secs(10);
const HINT_FOR: Duration = Duration::from_secs(30);
/// For one node, whatever becomes of its group.
const LONGEST_HOLD: Duration = Duration::from_secs(40);
/// Between questions to the ledger.
const PAUSE: Duration = Duration::from_millis(100);
/// For the watch to show what became of the hints. It is longer than a watch ever rests.
const ECHO_WITHIN: Duration = Duration::from_millis(700);
/// In this time the default rate limit earns a request, so that the group's Nodes can be written at once.
const REST_PER_NODE: Duration = Duration::from_millis(5);

/// A host has one step in flight at most, so it is in the queue once.
struct Arrival {
    host: HostId,
    has_holes: bool,
    /// Dropped to let it through.
    _held: oneshot::Sender<()>,
}

pub(super) struct Gate(UnboundedSender<Arrival>);

pub(super) struct Keeper(UnboundedReceiver<Arrival>);

impl Gate {
    pub fn new() -> (Self, Keeper) {
        let (sender, receiver) = unbounded_channel();
        (Self(sender), Keeper(receiver))
    }

    /// Returns when the host may open, which is at once if there is no keeper.
    pub async fn pass(&self, host: HostId, has_holes: bool) {
        let (held, released) = oneshot::channel();
        drop(self.0.send(Arrival { host, has_holes, _held: held }));
        if timeout(LONGEST_HOLD, released).await.is_err() {
            info!("the node opens before all its pods have their hints");
        }
    }
}

fn hosts(group: &[Arrival]) -> impl Iterator<Item = HostId> {
    group.iter().map(|arrival| arrival.host.clone())
}

impl Keeper {
    pub async fn run(mut self, services: &Services) {
        while let Some(first) = self.0.recv().await {
            let (began, mut group) = (Instant::now(), vec![first]);
            while began.elapsed() < GATHER_FOR && services.ledger.awaits_siblings(hosts(&group).collect()).await {
                sleep(PAUSE).await;
                self.admit(&mut group);
            }
            let in_time = timeout_at(began + HINT_FOR, self.hint_all(services, &mut group)).await.is_ok();
            debug!(nodes = group.len(), in_time, held_for = ?began.elapsed(), "opening nodes");
            // Holes come last, or the pods of the other nodes would flood them.
            group.sort_by_key(|arrival| arrival.has_holes);
            // If kube-scheduler has been clearing hints meanwhile, this opens each node straight after its own.
            for arrival in group {
                hint(services, [arrival.host.clone()]).await;
                drop(arrival);
            }
        }
    }

    fn admit(&mut self, group: &mut Vec<Arrival>) {
        group.extend(std::iter::from_fn(|| self.0.try_recv().ok()));
    }

    /// Nodes that appear meanwhile join the group.
    async fn hint_all(&mut self, services: &Services, group: &mut Vec<Arrival>) {
        let mut done = 0;
        while done < group.len() {
            hint(services, hosts(group).skip(done)).await;
            done = group.len();
            self.admit(group);
        }
        let written = Instant::now();
        sleep(PAUSE + REST_PER_NODE.saturating_mul(u32::try_from(done).unwrap_or(u32::MAX))).await;
        while written.elapsed() < ECHO_WITHIN && services.ledger.awaits_hints(hosts(group).collect()).await {
            sleep(PAUSE).await;
        }
    }
}
