//! What Tenon would do with a cluster, and why, with no effect on it.
//!
//! A `scene` is the cluster at one moment. Each question builds a real ledger from it on a `stage`, where `demand` and
//! `rounds` make the calls to that ledger and to the planner that the controller's actors make. Nothing here decides: it only plays
//! the parts of EC2, the kubelets and kube-scheduler, and keeps the `timetable`.

mod demand;
mod forecast;
mod holds;
mod listing;
mod not_found;
mod notes;
pub(crate) mod origin;
mod pod;
mod ranking;
mod report;
mod rounds;
pub(crate) mod scene;
mod stage;
mod study;
mod timetable;
pub mod words;

use std::sync::Arc;
use std::thread::ScopedJoinHandle;
use std::time::Duration;

use tenon_ec2::Market;
use tenon_model::{CapacityType, Claim, Labels, Node, Pool, Price, after, keys};
use tenon_planner::HostId;

pub use self::listing::Listing;
pub use self::not_found::NotFound;
pub use self::report::*;
pub use self::scene::{Objects, Scene};
use crate::Config;
use crate::classes::{Foreseen, Surroundings};
use crate::ledger::{Ledger, Resident};
use crate::ports::Cloud;

const FORMAT_VERSION: u32 = 1;

/// How long the steps that Tenon waits for are taken to last.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// From a launch until the node is initialized.
    pub boot: Duration,
    pub drain: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { boot: Duration::from_secs(60), drain: Duration::from_secs(60) }
    }
}

pub struct Preview {
    pub pace: Pace,
    /// The most searches for one answer. `None` goes by the number of pods.
    pub rounds: Option<u32>,
    /// The caller's, for every answer.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    config: Config,
    scene: Scene,
    market: Arc<Market>,
    prices: Prices,
    classes: Vec<Foreseen>,
}

fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Preview {
    /// `cloud` is asked only for what a class's status does not say, and only to read.
    pub async fn new(scene: Scene, listing: &Listing, cloud: Option<&dyn Cloud>, config: Config) -> Self {
        let market = Arc::new(listing.market(&config));
        let surroundings = Surroundings {
            cloud,
            market: &market,
            zones: scene.zones(listing.region()),
            kubernetes_version: scene.kubernetes_version.as_deref(),
            uses_reservations: config.gates.reserved_capacity,
            now: scene.read_at,
        };
        let classes = surroundings.foresee_all(&scene.classes, &scene.classes_before).await;
        let (mut prices, notes, warnings) = (listing.prices(), Vec::new(), Vec::new());
        if scene.overlays().any(|overlay| overlay.price.is_some()) {
            prices.summary += " Where a NodeOverlay sets a price, that counts.";
        }
        Self { pace: Pace::default(), rounds: None, notes, warnings, config, scene, market, prices, classes }
    }

    /// A search takes longer with more pods, though less than in proportion. A deadline would make answers differ.
    fn affordable_rounds(&self) -> u32 {
        (480 / self.scene.pods().count().max(1).isqrt()).clamp(2, 100) as u32
    }

    fn study(&self, focus: Option<&HostId>) -> study::Study {
        study::study(self, self.rounds.unwrap_or_else(|| self.affordable_rounds().div_ceil(2).max(1)), focus)
    }

    pub fn plan(&self) -> Forecast {
        std::thread::scope(|scope| {
            let study = scope.spawn(|| self.study(None));
            self.plan_with(|| joined(study))
        })
    }

    /// The same plan with one stage in memory at a time, for when nobody is waiting.
    pub fn plan_in_turn(&self) -> Forecast {
        self.plan_with(|| self.study(None))
    }

    fn plan_with(&self, study: impl FnOnce() -> study::Study) -> Forecast {
        let mut forecast = forecast::forecast(self, self.rounds.unwrap_or_else(|| self.affordable_rounds()));
        let study::Study { blockers, notes, .. } = study();
        let doubts = notes.into_iter().filter(|note| note == study::CUT_SHORT && !blockers.is_empty());
        forecast.basis.notes.extend(doubts);
        Forecast { blockers, ..forecast }
    }

    pub fn explain_nodes(&self) -> FleetExplanation {
        let study::Study { nodes, blockers, notes } = self.study(None);
        let bill = Bill::of(nodes.values().map(|node| &node.machine));
        FleetExplanation { basis: self.basis(notes), bill, blockers, nodes: nodes.into_values().collect() }
    }

    /// By the name of a Node or of its claim.
    pub fn explain_node(&self, name: &str) -> Result<NodeExplanation, NotFound> {
        let node = self.scene.nodes().find(|node| node.meta.name == name);
        let runs = |claim: &&Claim| {
            node.is_some_and(|node| node.provider_id.is_some() && node.provider_id == claim.provider_id)
        };
        let claim =
            self.scene.claims().find(runs).or_else(|| self.scene.claims().find(|claim| claim.meta.name == name));
        let not_found = || {
            let names = self.scene.nodes().map(|it| &it.meta).chain(self.scene.claims().map(|it| &it.meta));
            NotFound::among("Node or NodeClaim", name, names.map(|meta| meta.name.as_str()))
        };
        let Some(claim) = claim else { return node.map(|node| self.explain_stranger(node)).ok_or_else(not_found) };
        let id = HostId::Claim(claim.meta.name.clone());
        let mut study = self.study(Some(&id));
        Ok(NodeExplanation {
            node: study.nodes.remove(&id).ok_or_else(not_found)?,
            basis: self.basis(study.notes),
            created_at: claim.meta.created,
            expires_at: claim.expire_after.map(|life| after(claim.meta.created, life)),
            launch: self.scene.origin_of(claim),
        })
    }

    fn explain_stranger(&self, node: &Node) -> NodeExplanation {
        let stage = stage::Stage::new(self);
        let resident = stage.ledger.resident(&HostId::Node(node.meta.name.clone()));
        NodeExplanation {
            basis: self.basis(stage.notes()),
            node: NodeStanding {
                machine: self.describe(None, Some(node)),
                requested: resident.map(|resident| stage.requested(&resident)).unwrap_or_default(),
                drift: None,
                blockers: Vec::new(),
                unblocked: Prospect::Stays { cause: "Tenon removes only the nodes of its NodeClaims".to_owned() },
            },
            created_at: node.meta.created,
            expires_at: None,
            launch: "It has no NodeClaim with an EC2NodeClass, so something else launched it.".to_owned(),
        }
    }

    pub fn explain_pod(&self, namespace: &str, name: &str) -> Result<PodExplanation, NotFound> {
        pod::explain(self, namespace, name)
    }

    fn basis(&self, mut notes: Vec<String>) -> Basis {
        notes.extend_from_slice(&self.notes);
        let (prices, warnings) = (self.prices.clone(), self.warnings.clone());
        Basis { format_version: FORMAT_VERSION, read_at: self.scene.read_at, prices, notes, warnings }
    }

    fn why_not_ready(&self, pool: &Pool) -> Option<String> {
        let name = &pool.class.name;
        let of_class = || match self.classes.iter().find(|class| class.reference == pool.class) {
            Some(class) => class.problem().map(|cause| format!("its EC2NodeClass {name} is not ready: {cause}")),
            None => Some(format!("there is no EC2NodeClass {name}")),
        };
        let deleted = || pool.meta.is_deleting().then(|| "it is being deleted".to_owned());
        pool.problem.clone().or_else(deleted).or_else(of_class)
    }

    /// At the price that the ledger decides by, which may be an overlay's.
    fn machine(&self, resident: &Resident, ledger: &Ledger) -> Machine {
        let machine = self.describe(resident.claim.as_deref(), resident.node.as_deref());
        let may_be_overlaid = self.config.gates.node_overlay && machine.capacity_type != "reserved";
        let catalog = resident.claim.as_ref().filter(|_| may_be_overlaid).and_then(|claim| ledger.catalog_of(claim));
        let offering =
            catalog.and_then(|it| it.offering(&machine.instance_type, &machine.zone, &machine.capacity_type));
        Machine { usd_per_hour: offering.map(|it| it.price).or(machine.usd_per_hour), ..machine }
    }

    fn describe(&self, claim: Option<&Claim>, node: Option<&Node>) -> Machine {
        let all: Vec<&Labels> = claim.map(|it| &it.labels).into_iter().chain(node.map(|it| &it.labels)).collect();
        let label = |key| all.iter().find_map(|labels| labels.get(key)).cloned().unwrap_or_default();
        let [instance_type, zone, capacity_type] = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE].map(label);
        // A reservation is paid for whether it is used or not.
        let usd_per_hour = match capacity_type.as_str() {
            "reserved" => Some(Price(0)),
            "spot" => self.market.price_of(&instance_type, &zone, CapacityType::Spot),
            _ => self.market.price_of(&instance_type, &zone, CapacityType::OnDemand),
        };
        let allocatable = node.map(|it| &it.allocatable).or(claim.map(|it| &it.allocatable));
        Machine {
            name: node.map(|it| &it.meta).or(claim.map(|it| &it.meta)).map(|it| it.name.clone()).unwrap_or_default(),
            node_claim: claim.map(|claim| claim.meta.name.clone()),
            node_pool: claim.and_then(Claim::pool).cloned().unwrap_or_default(),
            instance_type,
            zone,
            capacity_type,
            usd_per_hour,
            allocatable: allocatable.map(Amounts::from).unwrap_or_default(),
        }
    }
}
