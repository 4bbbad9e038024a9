//! The one owner of node state. It does no I/O and never waits: each method checks and reserves in a single step.
//!
//! [`Ledger`] is public so that the loom models can drive it. It is not a stable interface.

mod actor;
mod case;
mod drift;
mod forced;
mod handle;
mod hosts;
mod interruptions;
mod launches;
mod letdowns;
mod nominations;
mod observe;
mod pools;
mod removals;
mod snapshot;
mod store;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{
    Catalog, Claim, ClassRef, Conditions, DaemonSet, Labels, LateItems, Meta, Node, Pod, Pool, Symbol, Uid,
};
use tenon_planner::{HostId, PodsByUid};

pub(crate) use self::actor::LedgerActor;
pub use self::case::{Case, Intent};
pub use self::drift::ClassVerdict;
pub use self::forced::{Doom, Holding};
pub(crate) use self::handle::LedgerHandle;
pub use self::interruptions::{Affected, Impact};
pub use self::launches::{ClaimOrder, Proposal, Refusal};
pub use self::observe::Observation;
pub(crate) use self::pools::PoolReport;
pub use self::removals::{Blocker, Grant, Verification};
pub(crate) use self::removals::{EmptyNode, Stage};
pub(crate) use self::snapshot::Outlook;
use self::store::Store;
use crate::Config;
pub use crate::command_record::{CommandRecord, Phase};
pub use crate::watch::{Change, Seen};

pub struct Ledger {
    late_items: LateItems,
    late_item_timeout: Duration,
    /// The labels that mark a Node as launched from a supported class.
    class_labels: Vec<Symbol>,
    random: fastrand::Rng,

    nodes: Store<Node>,
    claims: Store<Claim>,
    pods: Store<Pod>,
    pools: Store<Pool>,
    /// By group and kind.
    classes: BTreeMap<(Symbol, Symbol), Store<(Meta, Conditions)>>,
    daemon_sets: Store<DaemonSet>,
    namespaces: Store<Labels>,
    volumes: volumes::Volumes,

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
    /// With the generation of the class that each was built from.
    catalogs: BTreeMap<ClassRef, (i64, Arc<Catalog>)>,
    reservations: BTreeMap<Symbol, launches::Reservation>,
    nominations: nominations::Nominations,
    letdowns: letdowns::Letdowns,
    /// The ledger's side of each grant, by claim.
    holds: BTreeMap<Symbol, Intent>,
    /// Machines that must go, until they are gone.
    doomed: BTreeMap<HostId, (Uid, Doom)>,
    class_verdicts: BTreeMap<Symbol, ClassVerdict>,
    news: News,
}

/// What each actor has yet to collect. Repeats merge, so a slow actor costs no memory and never holds the ledger up.
#[derive(Default)]
struct News {
    lifecycle: BTreeSet<HostId>,
    provisioner: Demand,
    disruption: bool,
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
            late_items: config.late_items.clone(),
            late_item_timeout: config.late_item_timeout,
            class_labels,
            random: fastrand::Rng::with_seed(config.seed),
            nodes: Store::default(),
            claims: Store::default(),
            pods: Store::default(),
            pools: Store::default(),
            classes: BTreeMap::new(),
            daemon_sets: Store::default(),
            namespaces: Store::default(),
            volumes: volumes::Volumes::default(),
            nodes_by_provider: BTreeMap::new(),
            claims_by_provider: BTreeMap::new(),
            bound: BTreeMap::new(),
            unbound: PodsByUid::new(),
            last_pod_event: BTreeMap::new(),
            term: Term::default(),
        }
    }

    /// Everything is news to a new leader: the lifecycle takes up what is stored on each claim and Node.
    pub fn begin_term(&mut self) {
        let news = News {
            lifecycle: self.members().map(|member| member.id).collect(),
            provisioner: Demand { new_pods: true, ..Demand::default() },
            disruption: true,
            pools: true,
        };
        self.term = Term { leading: true, news, ..Term::default() };
        // The last leader's nominations are lost, and the provisioner needs a moment to make them again.
        for (name, _) in self.claims.iter() {
            self.term.nominations.linger(HostId::Claim(name.clone()));
        }
    }

    pub(crate) fn end_term(&mut self) {
        self.term = Term::default();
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
