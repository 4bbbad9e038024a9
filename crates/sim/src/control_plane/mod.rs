//! What kube-controller-manager does, woken only by changes. It also drives the scheduler.

mod attachments;
mod budgets;
mod daemons;
mod limit_ranges;
mod nodes;
pub(crate) mod volumes;
mod workloads;

use std::collections::BTreeSet;
use std::time::Duration;

use futures::StreamExt;
use futures::channel::mpsc::UnboundedReceiver;
use jiff::Timestamp;
use tenon_actors::ports::{ClusterError, Kind, ObjectKey};
use tenon_model::{Symbol, after};
use tokio::time::{sleep, timeout};

use self::attachments::Attachments;
use self::daemons::Daemons;
pub use self::workloads::pods_wanted;
use crate::api_server::{ApiServer, Change};
use crate::json::{controller, is_finished, text};
use crate::kinds::{self, DEPLOYMENT, JOB, REPLICA_SET, STATEFUL_SET};
use crate::scheduler::{BindingDelays, Scheduler};

const REACTION: Duration = Duration::from_millis(20);
/// How long the pods of a deleted Node linger.
const QUARANTINE: Duration = Duration::from_secs(40);

type Reply = Result<(), ClusterError>;

/// These controllers read the present, so a write fails only for an object that can never be written.
fn report(outcome: Reply) {
    if let Err(error) = outcome {
        tracing::warn!(%error, "a write of the simulated control plane failed");
    }
}

/// Only a StatefulSet waits for its pods to be ready. Other controllers act when they lose one.
fn concerns_owner(Change { object, removed, .. }: &Change) -> bool {
    *removed
        || object.is_deleting()
        || is_finished(&object.value)
        || controller(&object.value)["kind"] == STATEFUL_SET.name
}

pub(crate) struct ControlPlane {
    api: ApiServer,
    changes: UnboundedReceiver<Change>,
    /// The objects that may need work.
    stale: BTreeSet<ObjectKey>,
    /// The objects that may need work later.
    timers: BTreeSet<(Timestamp, ObjectKey)>,
    deleted_nodes: BTreeSet<(Timestamp, Symbol)>,
    attachments: Attachments,
    daemons: Daemons,
    scheduler: Scheduler,
}

impl ControlPlane {
    pub fn new(api: ApiServer, delays: BindingDelays) -> Self {
        let (stale, timers, deleted_nodes, attachments, daemons) = Default::default();
        let (changes, scheduler) = (api.changes(), Scheduler::new(api.clone(), delays));
        Self { api, changes, stale, timers, deleted_nodes, attachments, daemons, scheduler }
    }

    pub async fn run(mut self) {
        loop {
            if self.stale.is_empty() {
                self.wait().await;
            }
            sleep(REACTION).await;
            while self.timers.first().is_some_and(|(due, _)| *due <= self.api.time.now()) {
                self.stale.extend(self.timers.pop_first().map(|(_, key)| key));
            }
            // The second round makes the daemon pods for nodes whose taints the first has lifted.
            for _ in 0..2 {
                self.catch_up();
                for key in std::mem::take(&mut self.stale) {
                    report(self.reconcile(&key));
                }
            }
            while let Some((_, node)) = self.deleted_nodes.first().filter(|(due, _)| *due <= self.api.time.now()) {
                report(nodes::collect_pods(&self.api, node));
                self.deleted_nodes.pop_first();
            }
            // Daemon pods made just now must be in the queue before others take their room.
            self.catch_up();
            self.scheduler.run();
        }
    }

    async fn wait(&mut self) {
        let timers = [self.timers.first().map(|(due, _)| *due), self.deleted_nodes.first().map(|(due, _)| *due)];
        let due = timers.into_iter().flatten().chain(self.scheduler.deadline()).min();
        let change = match due {
            Some(due) => timeout(self.api.time.clock().until(due), self.changes.next()).await.ok().flatten(),
            None => self.changes.next().await,
        };
        if let Some(change) = change {
            self.see(&change);
        }
    }

    fn catch_up(&mut self) {
        while let Ok(change) = self.changes.try_recv() {
            self.see(&change);
        }
    }

    fn see(&mut self, change: &Change) {
        let object = &change.object;
        if matches!(object.key.kind, Kind::LEASE | Kind::EVENT) {
            return;
        }
        self.scheduler.see(change);
        self.stale.extend(self.daemons.see(change));
        self.collect_garbage(change);
        if object.key.kind == Kind::POD {
            self.stale.extend(budgets::concerned_by(&self.api, change));
            self.timers.extend(self.attachments.see_pod(&self.api, change));
        }
        match object.key.kind {
            Kind::POD | REPLICA_SET if concerns_owner(change) => {
                let (owner, namespace) = (controller(&object.value), text(&object.value["metadata"]["namespace"]));
                self.stale.extend(kinds::locate(owner, namespace, text(&owner["name"])));
            }
            Kind::NODE if change.removed => {
                self.deleted_nodes.insert((after(change.at, QUARANTINE), object.key.name.clone()));
            }
            Kind::DISRUPTION_BUDGET => {
                self.timers.extend(budgets::charges(object).map(|(_, until)| (until, object.key.clone())));
            }
            Kind::VOLUME | Kind::STORAGE_CLASS => {
                let claims = self.api.list(Kind::VOLUME_CLAIM).into_iter().filter(|claim| !volumes::is_bound(claim));
                self.stale.extend(claims.map(|claim| claim.key.clone()));
            }
            _ => {}
        }
        if object.key.kind != Kind::POD || change.before.is_none() {
            self.stale.insert(object.key.clone());
        }
    }

    /// Deletes, in the background, what has lost all its owners.
    fn collect_garbage(&self, change: &Change) {
        let suspects =
            if change.removed { self.api.dependents(&change.object.uid) } else { vec![change.object.clone()] };
        for suspect in suspects {
            let is_orphan = suspect.owners().next().is_some() && !suspect.owners().any(|uid| self.api.exists(uid));
            if is_orphan && self.api.exists(&suspect.uid) {
                report(self.api.delete(&suspect.key));
            }
        }
    }

    fn reconcile(&mut self, key: &ObjectKey) -> Reply {
        let api = &self.api;
        let Some(object) = api.get(key) else { return Ok(()) };
        match key.kind {
            Kind::NODE => nodes::taint_by_condition(api, &object),
            _ if object.is_deleting() => Ok(()),
            DEPLOYMENT => workloads::roll_out(api, &object),
            REPLICA_SET | JOB => workloads::replicate(api, &object),
            STATEFUL_SET => workloads::replicate_in_order(api, &object),
            Kind::DAEMON_SET => self.daemons.reconcile(api, &object),
            Kind::POD => volumes::create_ephemeral_claims(api, &object),
            Kind::VOLUME_CLAIM => volumes::bind_now(api, &object),
            Kind::VOLUME_ATTACHMENT => self.attachments.detach_if_free(api, &object),
            Kind::DISRUPTION_BUDGET => budgets::update_status(api, &object),
            _ => Ok(()),
        }
    }
}
