//! Seeded histories: a small cluster under the real controller, some minutes of faults, and then calm.

mod aims;
mod calls;
mod dice;
mod manifests;
mod mishaps;
mod users;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures::StreamExt;
use jiff::Timestamp;
use tenon_actors::ports::{Kind, ObjectKey};
use tenon_actors::{ActorName, Config, LeaseConfig};
use tenon_model::after;

use self::calls::{CallFaults, Injected};
use self::dice::Dice;
use crate::api_server::Object;
use crate::faults::Replica;
use crate::observer::{Observer, loose_ends};
pub use crate::observer::{Rule, Tally, Violation};
use crate::sync::lock;
use crate::timeline::Entry;
use crate::{LateBinding, Machines, Simulation};

/// Longer than any pool's `consolidateAfter` and the settle time together.
const QUIET: Duration = Duration::from_secs(90);
/// Several times the longest back-off.
const PATIENCE: Duration = Duration::from_secs(45 * 60);

#[derive(Debug, PartialEq, Eq)]
pub struct History {
    pub seed: u64,
    /// With the faults that were injected.
    pub timeline: Vec<Entry>,
    pub violations: Vec<Violation>,
    pub tally: Tally,
}

/// The same seed gives the same history, for the same build.
pub fn run(seed: u64) -> io::Result<History> {
    let mut storm = Storm::gather(seed)?;
    storm.rage();
    storm.pass();
    let unsettled = settle(&mut storm.sim);
    let Storm { sim, mut notes, tally, .. } = storm;

    let mut observer = Observer::of(&sim);
    observer.violations.extend(unsettled);
    observer.tally.extend(tally);
    notes.extend_from_slice(sim.timeline());
    notes.sort_by_key(|entry| entry.at);
    Ok(History { seed, timeline: notes, violations: observer.violations, tally: observer.tally })
}

#[derive(Debug, Default)]
pub struct Summary {
    pub tally: Tally,
    /// By seed.
    pub failures: BTreeMap<u64, Vec<Violation>>,
}

/// Runs each seed on a thread that is named after it, so that a panic tells its seed, and one a core at a time.
pub fn run_all(seeds: Range<u64>) -> io::Result<Summary> {
    let (seeds, summary) = (Mutex::new(seeds), Mutex::new(Summary::default()));
    let next = || lock(&seeds).next();
    let work = || {
        while let Some(seed) = next() {
            let thread = std::thread::Builder::new().name(format!("seed {seed}")).spawn(move || run(seed))?;
            let history = thread.join().map_err(|_| io::Error::other(format!("seed {seed} panicked")))??;
            let mut summary = lock(&summary);
            for (what, count) in history.tally {
                *summary.tally.entry(what).or_default() += count;
            }
            summary.failures.extend((!history.violations.is_empty()).then_some((seed, history.violations)));
        }
        io::Result::Ok(())
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().map_err(|_| io::Error::other("a worker panicked"))?)
    })?;
    Ok(std::mem::take(&mut lock(&summary)))
}

/// What is still wrong when the cluster has come to rest, or has had all the time that it could need.
pub(crate) fn settle(sim: &mut Simulation) -> Vec<Violation> {
    let end = sim.elapsed() + PATIENCE;
    loop {
        if !sim.settle(QUIET, end.saturating_sub(sim.elapsed()) + QUIET) {
            let detail = format!("the cluster still changes {} minutes after the faults", PATIENCE.as_secs() / 60);
            return [vec![Violation { at: sim.elapsed(), rule: Rule::EndlessChurn, detail }], loose_ends(sim)].concat();
        }
        let left = loose_ends(sim);
        if left.is_empty() || sim.elapsed() >= end {
            return left;
        }
    }
}

/// The name of the node that an act is aimed at.
type Aim<'a> = Option<&'a str>;
type Step = Box<dyn FnOnce(&mut Storm)>;

struct Storm {
    sim: Simulation,
    dice: Dice,
    /// The chance, in percent, that a step of a command draws an act.
    malice: u64,
    calls: Arc<Mutex<CallFaults>>,
    agenda: BTreeMap<Timestamp, Vec<Step>>,
    /// The replicas that are stopped or frozen.
    down: BTreeSet<Replica>,
    notes: Vec<Entry>,
    tally: Tally,
}

impl Storm {
    fn gather(seed: u64) -> io::Result<Self> {
        let (mut sim, mut dice) = (Simulation::new(seed)?, Dice::new(seed));
        sim.keep_journal();
        sim.narrow_catalogue(&manifests::TYPES);
        sim.set_machines(Machines {
            boot_time: dice.seconds(8..=35),
            pod_start_time: dice.seconds(1..=4),
            pod_stop_time: Duration::from_secs(dice.one_of([1, 1, 8, 25])),
            ..Machines::default()
        });
        sim.apply(manifests::cluster(&mut dice)).map_err(io::Error::other)?;

        let name = "karpenter-leader-election".into();
        let lease = Some(LeaseConfig { namespace: "kube-system".into(), name, identity: String::new() });
        let mut config =
            Config { lease, interruption_queue: Some("notices".into()), ..Config::new(Simulation::CLUSTER) };
        let (replicas, is_cramped) = (dice.one_of([1, 1, 1, 2, 2]), dice.percent(25));
        if is_cramped {
            config.mailbox_capacities = ActorName::ALL.into_iter().map(|actor| (actor, NonZeroU32::MIN)).collect();
        }
        for _ in 0..replicas {
            sim.start(config.clone());
        }
        let (malice, calls) = (dice.one_of([10, 30, 60]), Arc::new(Mutex::new(CallFaults::new(dice.fork()))));
        let (agenda, down, notes, tally) = Default::default();
        let mut storm = Self { sim, dice, malice, calls, agenda, down, notes, tally };
        storm.note(
            if replicas == 1 { "histories with one replica" } else { "histories with two replicas" },
            "Tenon",
            format!("starts with replicas={replicas}"),
        );
        if is_cramped {
            storm.note("histories with mailboxes of 1", "Tenon", "has room for one message in each mailbox".into());
        }
        Ok(storm)
    }

    fn rage(&mut self) {
        self.sim.run_for(Duration::from_secs(self.dice.one_of([0, 50, 50])));
        self.loosen_the_ground();
        let (acts, mut changes) = (aims::repertoire(&mut self.dice), self.sim.api().changes());
        let (end, longest_lull) = (after(self.sim.now(), self.dice.seconds(120..=240)), self.dice.one_of([12, 25, 40]));
        let mut at = self.sim.now();
        while at < end {
            let act = self.dice.any(acts.iter().copied());
            self.agenda.entry(at).or_default().push(Box::new(move |storm| _ = act.and_then(|act| act(storm, None))));
            at = after(at, self.dice.seconds(0..=longest_lull));
        }
        while self.sim.now() < end {
            self.take_steps(self.sim.now());
            let (clock, due) =
                (self.sim.api().time.clock(), self.agenda.keys().next().map_or(end, |due| end.min(*due)));
            let change = self.sim.block_on(async { tokio::time::timeout(clock.until(due), changes.next()).await });
            if let Ok(Some(change)) = change {
                self.react(&change);
            }
        }
    }

    /// The faults that last for the whole storm.
    fn loosen_the_ground(&mut self) {
        let (calls, time) = (self.calls.clone(), self.sim.api().time.clone());
        self.sim.intercept(move |call| lock(&calls).choose(call, time.now()));
        let (mut dice, chance) = (self.dice.fork(), self.dice.one_of([0, 15, 50]));
        self.sim.delay_bindings(move |_| {
            dice.percent(chance).then(|| LateBinding { delay: dice.seconds(0..=20), announced: dice.percent(50) })
        });
        if chance > 0 {
            self.note("histories with late bindings", "Scheduler", format!("binds {chance}% of pods up to 20 s late"));
        }
        if self.dice.percent(40) {
            let lag = self.dice.one_of([2, 20, 90]);
            self.sim.set_listing_lag(Duration::from_secs(lag));
            self.note("histories with EC2 listing late", "EC2", format!("lists new instances {lag} s late"));
        }
    }

    /// Every fault that would have ended later ends now.
    fn pass(&mut self) {
        self.take_steps(Timestamp::MAX);
        self.sim.intercept(|_| None);
        self.sim.delay_bindings(|_| None);
        self.sim.set_listing_lag(Duration::ZERO);
        self.relent();
        let injected = std::mem::take(&mut lock(&self.calls).injected);
        for Injected { at, call, fault } in injected {
            let (counted, what) = calls::describe(fault);
            self.count(counted);
            self.notes.push(self.sim.entry(at, "Fault", format!("{call} {what}")));
        }
    }

    fn take_steps(&mut self, until: Timestamp) {
        while let Some(due) = self.agenda.first_entry().filter(|due| *due.key() <= until) {
            due.remove().into_iter().for_each(|step| step(self));
        }
    }

    fn later(&mut self, wait: Duration, step: impl FnOnce(&mut Self) + 'static) {
        self.agenda.entry(after(self.sim.now(), wait)).or_default().push(Box::new(step));
    }

    fn count(&mut self, what: &str) {
        *self.tally.entry(what.to_owned()).or_default() += 1;
    }

    fn note(&mut self, counted: &str, subject: &str, what: String) {
        self.count(counted);
        self.notes.push(self.sim.entry(self.sim.now(), subject, what));
    }

    fn any(&mut self, kind: Kind) -> Option<Arc<Object>> {
        self.dice.any(self.sim.api().list(kind))
    }

    fn node(&mut self, aim: Aim<'_>) -> Option<Arc<Object>> {
        match aim {
            Some(name) => self.sim.api().get(&ObjectKey::global(Kind::NODE, name)),
            None => self.any(Kind::NODE),
        }
    }
}
