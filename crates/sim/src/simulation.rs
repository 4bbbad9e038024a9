//! The real controller and everything around it, on one thread in virtual time.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::channel::mpsc::UnboundedReceiver;
use futures::channel::oneshot;
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_actors::metrics::{Exporter, Metrics};
use tenon_actors::ports::{Cloud, Cluster, ClusterError, Kind, ObjectKey, Part};
use tenon_actors::{Clock, Config, Controller, Planning, Shadow};
use tenon_api::builtin;
use tenon_model::{Claim, Node, Pod, after};
use tokio::runtime::{Builder, Runtime};
use tokio::time::sleep;

use crate::api_server::{ApiServer, Change, ClusterConnection, Object};
use crate::cloud::{Account, CloudConnection, Instance, Shortage};
use crate::control_plane::ControlPlane;
use crate::dozing::Dozing;
use crate::faults::{Call, Fault, Faults, Replica};
use crate::journal::{Fact, Journal};
use crate::kubelet;
use crate::machines::Machines;
use crate::scheduler::{BindingDelays, LateBinding};
use crate::sync::lock;
use crate::time::Time;
use crate::timeline::{Entry, Timeline};

/// Thursday 1 January 2026, 00:00 UTC.
pub(crate) const START: Timestamp = Timestamp::constant(1_767_225_600, 0);

type Task = Dozing<LocalBoxFuture<'static, ()>>;

fn task(future: impl Future<Output = ()> + 'static) -> Task {
    Dozing::new(future.boxed_local())
}

struct Process {
    config: Config,
    /// `None` once it has returned or crashed.
    running: Option<Task>,
    frozen: bool,
    shutdown: Option<oneshot::Sender<()>>,
    exporter: Exporter,
}

/// Everything that runs, and so everything that time passes for.
struct Tasks {
    surroundings: Vec<Task>,
    processes: Vec<Process>,
    changes: UnboundedReceiver<Change>,
    instances: UnboundedReceiver<Instance>,
    timeline: Timeline,
}

impl Tasks {
    /// A panic in any task is the caller's, and the order of polling never varies.
    fn poll(&mut self, context: &mut Context<'_>) {
        self.surroundings.retain_mut(|task| task.poll_unpin(context).is_pending());
        for process in self.processes.iter_mut().filter(|process| !process.frozen) {
            process.running.take_if(|running| running.poll_unpin(context).is_ready());
        }
        while let Poll::Ready(Some(change)) = self.changes.poll_next_unpin(context) {
            self.timeline.see_change(&change);
        }
        while let Poll::Ready(Some(instance)) = self.instances.poll_next_unpin(context) {
            self.timeline.see_instance(&instance);
        }
    }
}

/// A cluster and an AWS account, with any number of controllers. Time passes only inside the methods that run it,
/// and the same seed and the same calls give the same history.
///
/// ```
/// # use std::time::Duration;
/// # use tenon_actors::Config;
/// # use tenon_sim::Simulation;
/// let mut sim = Simulation::new(7)?;
/// let replica = sim.start(Config::new(Simulation::CLUSTER));
/// sim.run_for(Duration::from_secs(60));
/// sim.restart(replica);
/// assert!(sim.settle(Duration::from_secs(60), Duration::from_secs(3600)));
/// assert!(sim.instances().is_empty());
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct Simulation {
    tasks: Tasks,
    api: ApiServer,
    pub(crate) account: Account,
    pub(crate) faults: Faults,
    binding_delays: BindingDelays,
    random: fastrand::Rng,
    runtime: Runtime,
}

impl Simulation {
    /// The name that a controller's configuration must give the cluster, or no node joins.
    pub const CLUSTER: &'static str = "simulated";

    /// An empty cluster with no controller yet.
    pub fn new(seed: u64) -> std::io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_time().start_paused(true).build()?;
        let time = runtime.block_on(async { Time::new(Clock::starting_at(START)) });
        let mut random = fastrand::Rng::with_seed(seed);
        let api = ApiServer::new(time.clone(), random.u64(..));
        let account = Account::new(Self::CLUSTER, time, Machines::default(), random.u64(..));
        let kubelets = Arc::new(ClusterConnection::new(api.clone(), Faults::default(), None));
        let ((faults, network), binding_delays) = (Faults::with_network(), BindingDelays::default());
        let tasks = Tasks {
            surroundings: vec![
                task(network),
                task(ControlPlane::new(api.clone(), binding_delays.clone()).run()),
                task(kubelet::run(kubelets, account.clone())),
            ],
            processes: Vec::new(),
            changes: api.changes(),
            instances: account.state().instances.changes.subscribe(),
            timeline: Timeline::new(START),
        };
        let dns = json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"namespace": "kube-system", "name": "kube-dns"},
            "spec": {"clusterIP": "10.100.0.10"},
        });
        api.apply(dns).map_err(std::io::Error::other)?;
        Ok(Self { tasks, api, account, faults, binding_delays, random, runtime })
    }

    /// Starts one more controller. Its seed, its planning and its identity in the Lease are the simulation's to set.
    pub fn start(&mut self, config: Config) -> Replica {
        let replica = Replica(self.tasks.processes.len());
        let exporter = Metrics::default().into();
        self.tasks.processes.push(Process { config, running: None, frozen: false, shutdown: None, exporter });
        self.restart(replica);
        replica
    }

    /// Crashes the replica if it runs, and starts it again with no memory.
    pub fn restart(&mut self, replica: Replica) {
        let (cluster, cloud) = self.ports(replica);
        let Some(process) = self.tasks.processes.get_mut(replica.0) else { return };
        let mut config = Config { planning: Planning::Inline, seed: self.random.u64(..), ..process.config.clone() };
        if let Some(lease) = &mut config.lease {
            lease.identity = format!("replica-{}_{:x}", replica.0, config.seed);
        }
        let _inside = self.runtime.enter();
        let (shutdown, requested) = oneshot::channel();
        let (clock, requested) = (self.api.time.clock(), requested.map(drop));
        (process.exporter, process.running) = if config.shadow {
            let shadow = Shadow::new(config, cluster, cloud, clock, Metrics::default());
            (shadow.exporter(), Some(task(shadow.run(requested))))
        } else {
            let controller = Controller::new(config, cluster, cloud, clock, Metrics::default());
            (controller.exporter(), Some(task(controller.run(requested))))
        };
        (process.shutdown, process.frozen) = (Some(shutdown), false);
        self.faults.journal(|journal| journal.record(Fact::Started(replica)));
    }

    /// As `kill -9`: calls that have not arrived yet are lost, unless they [linger](Fault::Linger).
    pub fn crash(&mut self, replica: Replica) {
        if let Some(process) = self.tasks.processes.get_mut(replica.0) {
            process.running = None;
        }
    }

    /// As SIGTERM: the replica ends when the simulation next runs.
    pub fn stop(&mut self, replica: Replica) {
        if let Some(process) = self.tasks.processes.get_mut(replica.0) {
            process.shutdown = None;
        }
    }

    /// As SIGSTOP and SIGCONT: time passes for a frozen replica, and it takes no step.
    pub fn set_frozen(&mut self, replica: Replica, frozen: bool) {
        if let Some(process) = self.tasks.processes.get_mut(replica.0) {
            process.frozen = frozen;
        }
    }

    pub fn is_running(&self, replica: Replica) -> bool {
        self.tasks.processes.get(replica.0).is_some_and(|process| process.running.is_some())
    }

    /// What `/metrics` would give. `None` if the replica takes no step.
    pub fn metrics(&mut self, replica: Replica) -> Option<String> {
        let process = self.tasks.processes.get(replica.0).filter(|it| it.running.is_some() && !it.frozen)?;
        let (exporter, mut text) = (process.exporter.clone(), Vec::new());
        self.block_on(exporter.scrape()).write(&mut text).ok()?;
        String::from_utf8(text).ok()
    }

    /// Both ports as that replica has them, faults included.
    pub fn ports(&self, replica: Replica) -> (Arc<dyn Cluster>, Arc<dyn Cloud>) {
        let cluster = ClusterConnection::new(self.api.clone(), self.faults.clone(), Some(replica));
        let cloud = CloudConnection::new(self.account.clone(), self.faults.clone(), Some(replica));
        (Arc::new(cluster), Arc::new(cloud))
    }

    /// Runs everything until `future` is done.
    pub fn block_on<T>(&mut self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        self.runtime.block_on(poll_fn(|context| {
            self.tasks.poll(context);
            future.as_mut().poll(context)
        }))
    }

    pub fn run_for(&mut self, duration: Duration) {
        self.block_on(async { sleep(duration).await });
    }

    /// Asks `condition` whenever anything has happened, and stops at that instant. `false` if `limit` passes first.
    #[must_use]
    pub fn run_until(&mut self, limit: Duration, mut condition: impl FnMut(&Self) -> bool) -> bool {
        let (clock, end) = (self.api.time.clock(), after(self.now(), limit));
        while !condition(self) {
            if self.now() >= end {
                return false;
            }
            self.block_on(async {
                let (mut timer, mut woken) = (pin!(sleep(clock.until(end))), false);
                let next_wake = poll_fn(|context| match std::mem::replace(&mut woken, true) {
                    true => Poll::Ready(()),
                    false => timer.as_mut().poll(context),
                });
                next_wake.await;
            });
        }
        true
    }

    /// Runs until nothing but Leases and Events has changed for `quiet`. `false` if `limit` passes first.
    #[must_use]
    pub fn settle(&mut self, quiet: Duration, limit: Duration) -> bool {
        let (began, end) = (self.now(), after(self.now(), limit));
        loop {
            let settled = after(self.tasks.timeline.last_activity.max(began), quiet);
            if self.now() >= settled.min(end) {
                return self.now() >= settled;
            }
            self.run_for(settled.min(end).duration_since(self.now()).unsigned_abs());
        }
    }

    pub fn now(&self) -> Timestamp {
        self.api.time.now()
    }

    pub fn elapsed(&self) -> Duration {
        self.now().duration_since(START).unsigned_abs()
    }

    /// For reading and writing any object. An interceptor can keep a clone, and so act in the middle of a race.
    pub fn api(&self) -> &ApiServer {
        &self.api
    }

    pub fn apply(&self, objects: impl IntoIterator<Item = Value>) -> Result<(), ClusterError> {
        objects.into_iter().try_for_each(|object| self.api.apply(object).map(drop))
    }

    /// Sets the replicas of a workload in the namespace `default`.
    pub fn scale(&self, kind: Kind, name: &str, replicas: u32) -> Result<(), ClusterError> {
        let key = ObjectKey::namespaced(kind, "default", name);
        self.api.patch(&key, Part::Main, &json!({"spec": {"replicas": replicas}})).map(drop)
    }

    pub fn pods(&self) -> Vec<Pod> {
        self.readable(Kind::POD, builtin::pod)
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.readable(Kind::NODE, builtin::node)
    }

    pub fn claims(&self) -> Vec<Claim> {
        self.readable(Kind::NODE_CLAIM, tenon_api::read_claim)
    }

    fn readable<T>(&self, kind: Kind, read: fn(&str) -> serde_json::Result<T>) -> Vec<T> {
        self.api.list(kind).iter().filter_map(|object| read(object.json()).ok()).collect()
    }

    /// Every instance that was ever launched, oldest first.
    pub fn instances(&self) -> Vec<Instance> {
        let mut instances: Vec<_> = self.account.state().instances.all.values().cloned().collect();
        instances.sort_by_key(|instance| instance.launched_at);
        instances
    }

    pub fn launch_templates(&self) -> Vec<String> {
        self.account.state().instances.templates.keys().cloned().collect()
    }

    pub fn instance_profiles(&self) -> Vec<String> {
        self.account.state().profiles.all().map(|profile| profile.name.clone()).collect()
    }

    pub fn timeline(&self) -> &[Entry] {
        &self.tasks.timeline.entries
    }

    /// An entry that would take its place in the timeline.
    pub(crate) fn entry(&self, at: Timestamp, subject: &str, what: String) -> Entry {
        self.tasks.timeline.entry(at, subject.to_owned(), what, 0)
    }

    /// For the observer, which knows only of the objects that are written from now on.
    pub(crate) fn keep_journal(&self) {
        let instances = self.account.state().instances.changes.subscribe();
        self.faults.keep(Journal::new(self.api.time.clone(), self.api.changes(), instances));
    }

    /// Terminates an instance behind the controller's back. `false` if there is none with this id.
    pub fn terminate(&self, instance_id: &str) -> bool {
        self.account.state().instances.terminate(instance_id, self.now()).is_ok()
    }

    /// Into the interruption queue.
    pub fn send_message(&self, body: String) {
        self.account.send_message(body);
    }

    pub fn queued_messages(&self) -> usize {
        self.account.state().queue.len()
    }

    /// For the instances that are launched from now on.
    pub fn set_machines(&self, machines: Machines) {
        self.account.state().machines = machines;
    }

    pub fn set_shortages(&self, shortages: impl IntoIterator<Item = Shortage>) {
        self.account.state().instances.shortages = shortages.into_iter().collect();
    }

    /// A node class finds nothing by these ids, names, tag values and SSM parameters. It finds all others.
    pub fn set_missing(&self, values: &[&str]) {
        self.account.state().discovery.missing = values.iter().map(|value| (*value).to_owned()).collect();
    }

    /// Shows `interceptor` every call that a controller makes from now on, in place of any earlier one.
    pub fn intercept(&self, interceptor: impl FnMut(&Call<'_>) -> Option<Fault> + Send + 'static) {
        self.faults.intercept(Box::new(interceptor));
    }

    /// Controllers' watches of this kind stay open and say nothing. Their reads and writes go on.
    pub fn stall_watches(&self, kind: Kind) {
        self.faults.watches().change(kind, |trouble| trouble.stalled = true);
    }

    /// Delivers all that was held back.
    pub fn resume_watches(&self, kind: Kind) {
        self.faults.watches().change(kind, |trouble| trouble.stalled = false);
    }

    /// Controllers hear of each change to this kind this long after it.
    pub fn lag_watches(&self, kind: Kind, lag: Duration) {
        self.faults.watches().change(kind, |trouble| trouble.lag = lag);
    }

    /// Ends controllers' open watches of this kind with 410 Gone. What they held back is lost.
    pub fn expire_watches(&self, kind: Kind) {
        self.faults.watches().change(kind, |trouble| trouble.expiries += 1);
    }

    /// Shows `choose` each pod that the scheduler has found a node for, in place of any earlier one.
    pub fn delay_bindings(&self, choose: impl FnMut(&Object) -> Option<LateBinding> + Send + 'static) {
        *lock(&self.binding_delays) = Some(Box::new(choose));
    }
}
