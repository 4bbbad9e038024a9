//! The one owner of node state. It does no I/O and never waits: each method checks and reserves in a single step.
//!
//! [`Ledger`] is public so that the loom models can drive it. It is not a stable interface.

mod actor;
mod case;
mod census;
mod commands;
mod corrections;
mod daemons;
mod drift;
#[cfg(test)]
mod fixture;
mod forced;
mod handle;
mod hosts;
mod interruptions;
mod launches;
mod letdowns;
mod metering;
mod nominations;
mod observe;
mod overlays;
mod pools;
mod repairs;
mod shifts;
mod snapshot;
mod standing;
mod starts;
mod store;
mod tenancy;
mod upkeep;
mod volume_limits;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{
    Catalog, Claim, ClassRef, Conditions, LateItems, MeasuredMemory, Meta, Namespace, Node, Pod, PodBudget, Pool,
    Symbol, Uid, Version,
};
use tenon_planner::{HostId, PodsByUid};

pub(crate) use self::actor::LedgerActor;
pub use self::case::{Case, Intent};
pub(crate) use self::census::{Census, CountedNode, CountedPool, Objects, Tally};
pub use self::commands::{
    Blocker, Bulletin, Findings, Grant, Granted, Rehearsal, Request, RoundOutcome, Target, VERDICT_LIFETIME, Verdict,
};
pub(crate) use self::commands::{Headcounts, MOST_COMMANDS, Resident};
pub(crate) use self::commands::{Search, Stake, Survey};
pub use self::drift::ClassVerdict;
pub use self::forced::{Doom, Holding};
pub use self::handle::LedgerHandle;
pub use self::interruptions::{Affected, Impact};
pub use self::launches::{ClaimOrder, Proposal, Refusal};
pub(crate) use self::metering::PodTimes;
pub use self::observe::Observation;
pub(crate) use self::pools::PoolReport;
pub use self::repairs::Repair;
pub(crate) use self::shifts::Exposure;
pub use self::snapshot::Outlook;
pub use self::standing::{Standing, StandingOrder};
use self::store::Store;
pub(crate) use self::upkeep::StatusPatch;
pub use crate::command_record::{CommandRecord, Phase};
pub use crate::decisions::Cause;
use crate::metrics::Metrics;
pub use crate::watch::{Change, Seen};
use crate::{Config, Gates};

pub struct Ledger {
    gates: Gates,
    late_items: LateItems,
    late_item_timeout: Duration,
    settle: Duration,
    /// The labels that mark a Node as launched from a supported class.
    class_labels: Vec<Symbol>,
    random: fastrand::Rng,
    metrics: Metrics,
    observes_cluster_state: bool,

    nodes: Store<Node>,
    claims: Store<Claim>,
    pods: Store<Pod>,
    pools: Store<Pool>,
    /// By group and kind.
    classes: BTreeMap<(Symbol, Symbol), Store<(Meta, Conditions)>>,
    overlays: Store<tenon_model::Overlay>,
    buffers: standing::Buffers,
    daemons: daemons::Daemons,
    namespaces: Store<Namespace>,
    pod_budgets: Store<PodBudget>,
    volumes: volumes::Volumes,
    first_reports: volume_limits::FirstReports,
    memory: Arc<MeasuredMemory>,

    nodes_by_provider: BTreeMap<Symbol, BTreeSet<Symbol>>,
    claims_by_provider: BTreeMap<Symbol, Symbol>,
    /// By node name, since a pod may be seen before its node.
    bound: BTreeMap<Symbol, Arc<PodsByUid>>,
    unbound: PodsByUid,
    last_pod_event: BTreeMap<Symbol, Timestamp>,

    term: Term,
}

/// What a leader holds in memory only. Each term starts with none of it.
#[derive(Default)]
struct Term {
    leading: bool,
    epoch: u64,
    /// A later leader has written a record.
    is_deposed: bool,
    /// With the generation of the class that each was built from.
    catalogs: BTreeMap<ClassRef, (i64, Arc<Catalog>)>,
    /// The same as they were offered, before any node corrected them.
    predictions: BTreeMap<ClassRef, corrections::Prediction>,
    overlaid: overlays::Overlaid,
    /// The nodes that each static pool lacked when the provisioner was last told.
    shortfalls: BTreeMap<Symbol, usize>,
    /// Since when each has had nodes to launch, without a break.
    short_since: BTreeMap<Symbol, Timestamp>,
    headroom: standing::Headroom,
    reservations: BTreeMap<Symbol, launches::Reservation>,
    nominations: nominations::Nominations,
    letdowns: letdowns::Letdowns,
    commands: commands::Commands,
    /// Machines that must go, until they are gone.
    doomed: BTreeMap<HostId, (Uid, Doom)>,
    class_verdicts: BTreeMap<Symbol, ClassVerdict>,
    shifted_zone_ids: BTreeSet<Symbol>,
    starts: starts::Starts,
    pod_times: BTreeMap<Uid, PodTimes>,
    news: News,
}

/// What each actor has yet to collect. Repeats merge, so a slow actor costs no memory and never holds the ledger up.
#[derive(Default)]
struct News {
    lifecycle: BTreeSet<HostId>,
    provisioner: Demand,
    /// Another node may now be worth disrupting.
    disruption: bool,
    /// An open command may now have to move on, or end.
    commands: bool,
    pools: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    /// Pods need a node that did not before.
    pub new_pods: bool,
    /// Pods that could get no node might now.
    pub new_supply: bool,
    /// Pods are about to lose their node, and cannot wait for a batch.
    pub urgent: bool,
}

impl Ledger {
    pub fn new(config: &Config, class_labels: Vec<Symbol>) -> Self {
        Self {
            gates: config.gates,
            late_items: config.late_items.clone(),
            late_item_timeout: config.late_item_timeout,
            settle: config.settle,
            class_labels,
            random: fastrand::Rng::with_seed(config.seed),
            metrics: Metrics::default(),
            observes_cluster_state: config.observes_cluster_state,
            nodes: Store::default(),
            claims: Store::default(),
            pods: Store::default(),
            pools: Store::default(),
            classes: BTreeMap::new(),
            overlays: Store::default(),
            buffers: standing::Buffers::default(),
            daemons: daemons::Daemons::default(),
            namespaces: Store::default(),
            pod_budgets: Store::default(),
            volumes: volumes::Volumes::default(),
            first_reports: volume_limits::FirstReports::default(),
            memory: Arc::default(),
            nodes_by_provider: BTreeMap::new(),
            claims_by_provider: BTreeMap::new(),
            bound: BTreeMap::new(),
            unbound: PodsByUid::new(),
            last_pod_event: BTreeMap::new(),
            term: Term::default(),
        }
    }

    /// Everything is news to a new leader: the lifecycle takes up what is stored on each claim and Node.
    /// `lease` is the version at which it took the Lease, which is higher than any earlier leader's.
    pub fn begin_term(&mut self, lease: Version, now: Timestamp) {
        let news = News {
            lifecycle: self.members().map(|member| member.id).collect(),
            provisioner: Demand { new_pods: true, ..Demand::default() },
            disruption: true,
            commands: true,
            pools: true,
        };
        // Versions start again when a cluster is restored from a backup.
        let epoch = lease.0.max(self.highest_stored_epoch().saturating_add(1));
        self.term = Term { leading: true, epoch, news, ..Term::default() };
        // The last leader's nominations are lost, and the provisioner needs a moment to make them again.
        for (name, _) in self.claims.iter() {
            self.term.nominations.linger(HostId::Claim(name.clone()));
        }
        self.apply_overlays();
        self.adopt_commands(now);
    }

    pub(crate) fn end_term(&mut self) {
        self.term = Term::default();
    }

    fn stir(&mut self) {
        self.term.news.disruption = true;
        self.stir_commands();
    }

    fn stir_commands(&mut self) {
        self.term.news.commands = true;
    }

    fn tell_lifecycle(&mut self, host: HostId) {
        if self.term.leading {
            self.term.news.lifecycle.insert(host);
        }
    }

    /// Letters that Kubernetes uses in generated names: they spell no words.
    fn random_suffix(&mut self, length: usize) -> String {
        (0..length)
            .filter_map(|_| self.random.choice(b"bcdfghjklmnpqrstvwxz2456789"))
            .map(|byte| char::from(*byte))
            .collect()
    }
}
