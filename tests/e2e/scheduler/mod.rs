//! The planner against the real kube-scheduler, on seeded random clusters.
//!
//! `SCHEDULER_SEEDS=100` runs that many seeds, and `SCHEDULER_SEEDS=7..9` those two.

mod api;
mod features;
mod order;
mod stage;
mod supply;
mod workloads;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};
use tenon_model::{Pod, Resources, Symbol, keys};
use tenon_planner::{HostId, Plan, PodRef, Snapshot, provision};

use self::stage::{Refusal, Stage};
use self::workloads::Workload;
use crate::control_plane::ControlPlane;

const USUAL_SEEDS: Range<u64> = 0..24;
const MOST_FILLERS: usize = 40;

fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("SCHEDULER_SEEDS") else { return USUAL_SEEDS };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().unwrap()..end.parse().unwrap()
}

#[derive(Default)]
struct Tally {
    pending: usize,
    bound: usize,
    refused_by_both: usize,
    /// Their plans left a pod unbound in a random order, and none in a chosen one.
    needed_an_order: Vec<u64>,
    exercised: BTreeSet<&'static str>,
    disagreements: Vec<String>,
}

#[test]
#[ignore = "needs a control plane"]
fn kube_scheduler_binds_what_is_planned_and_refuses_what_is_not() {
    let (plane, seeds, mut tally) = (ControlPlane::start(), seeds(), Tally::default());
    let stage = Stage::new(&plane);
    for seed in seeds.clone() {
        let mut round = Round { stage: &stage, seed, dice: Rng::with_seed(seed), tally: &mut tally };
        let workloads = round.set_up();
        round.planned_pods_bind(&workloads);
        round.pods_with_no_room_do_not(&workloads);
        stage.clear();
    }

    let Tally { pending, bound, refused_by_both, needed_an_order, exercised, disagreements } = tally;
    println!("seeds {seeds:?}: of {pending} pending pods, {bound} were planned and bound on their planned nodes");
    println!("{refused_by_both} more pods got no room from either");
    println!("the plans of these seeds bind only in some orders: {needed_an_order:?}");
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n\n"));
    if seeds.clone().count() >= USUAL_SEEDS.count() {
        let missed: Vec<_> = features::all().filter(|feature| !exercised.contains(feature)).collect();
        assert!(missed.is_empty(), "no bound pod had {missed:?}");
        assert!(2 * bound > pending && refused_by_both >= seeds.count(), "too few pods were put to the test");
    }
}

struct Round<'a> {
    stage: &'a Stage,
    seed: u64,
    dice: Rng,
    tally: &'a mut Tally,
}

/// A pending pod with the node that the plan gives it.
#[derive(Clone)]
struct Planned<'a> {
    workload: &'a Workload,
    pod: Arc<Pod>,
    node: Symbol,
}

impl Round<'_> {
    /// Makes the DaemonSets, the existing nodes and their pods.
    fn set_up(&mut self) -> Vec<Workload> {
        let (stage, seed, dice) = (self.stage, self.seed, &mut self.dice);
        stage.add_daemon_sets(&supply::daemon_sets(seed, dice));
        let nodes = (0..dice.usize(..=4)).map(|index| supply::existing_node(&format!("old-{seed}-{index}"), dice));
        stage.add_nodes(&nodes.collect::<Vec<_>>());
        let workloads = workloads::random(dice, |manifest| stage.admit(manifest));
        for host in stage.snapshot().hosts {
            let (mut free, node) = (host.allocatable.clone(), host.labels.get(keys::HOSTNAME).unwrap());
            host.pods.values().for_each(|pod| free -= &pod.needs.requests);
            // They may break their own rules, as pods that have run for a while do.
            for index in 0..dice.usize(..=5) {
                let workload = dice.choice(&workloads).unwrap();
                if workload.pod.needs.requests.fits_in(&free) {
                    free -= &workload.pod.needs.requests;
                    stage.run_on(node, workload.replica(&format!("{node}-{index}")));
                }
            }
        }
        stage.await_evictions_by_taint();
        workloads
    }

    /// Spreads and affinity are judged as each pod binds, so a plan that is right as a whole can have orders in which
    /// some pod is refused. The pods are offered in a random order first. If that fails, they get the order that
    /// [`order::choose`] finds, and the seed is listed. Only a plan that fails in that one too is wrong.
    fn planned_pods_bind(&mut self, workloads: &[Workload]) {
        let pending = workloads.iter().flat_map(|workload| workload.pods(workload.replicas)).collect();
        let snapshot = Snapshot { supplies: supply::pools(&mut self.dice), pending, ..self.stage.snapshot() };
        let plan = provision(&snapshot);
        let mut planned = self.launch(&snapshot, &plan, workloads);
        let launched = self.stage.snapshot();

        let manifests = |planned: &[Planned]| planned.iter().map(Planned::manifest).collect::<Vec<_>>();
        self.dice.shuffle(&mut planned);
        let mut refusals = self.stage.offer(manifests(&planned));
        if !refusals.is_empty() {
            self.stage.delete_pods(|name| planned.iter().any(|one| *one.pod.name == *name));
            planned = order::choose(&launched, &planned, &mut self.dice);
            refusals = self.stage.offer(manifests(&planned));
            self.tally.needed_an_order.extend(refusals.is_empty().then_some(self.seed));
        }

        let (after, mut bound) = (self.stage.snapshot(), 0);
        for Planned { workload, pod, node } in &planned {
            let host = after.hosts.iter().find(|host| host.id == HostId::Node(node.clone())).unwrap();
            if host.pods.values().any(|running| running.name == pod.name) {
                let is_new = snapshot.hosts.iter().all(|old| old.id != host.id);
                self.tally.exercised.extend(features::of(workload, host, is_new));
                bound += 1;
            }
        }
        assert_eq!(bound + refusals.len(), planned.len(), "seed {}: a pod was not held to its node", self.seed);
        self.tally.pending += snapshot.pending.len();
        self.tally.bound += bound;
        if let Some(Refusal { pod, message }) = refusals.first() {
            let Planned { workload, node, .. } = planned.iter().find(|one| *one.pod.name == **pod).unwrap();
            let all: Vec<_> = refusals.iter().map(|refusal| &refusal.pod).collect();
            self.disagree(&format!("{all:?} do not bind. {pod} is planned on {node}: {message}"), workload, &after);
        }
    }

    /// Each claim becomes a random one of its alternatives.
    fn launch<'a>(&mut self, snapshot: &Snapshot, plan: &Plan, workloads: &'a [Workload]) -> Vec<Planned<'a>> {
        let (mut nodes, mut promises) = (Vec::new(), Vec::<(Symbol, &[PodRef])>::new());
        for (index, claim) in plan.claims.iter().enumerate() {
            let name = format!("new-{}-{index}", self.seed);
            let pool = snapshot.supplies.iter().find(|supply| supply.pool.meta.name == claim.pool).unwrap();
            nodes.push(supply::launched_node(&name, pool, claim, &mut self.dice));
            promises.push((name.into(), &claim.pods));
        }
        self.stage.add_nodes(&nodes);
        for placement in &plan.placements {
            let (HostId::Node(name) | HostId::Claim(name)) = &placement.host;
            promises.push((name.clone(), &placement.pods));
        }
        let planned = |node: &Symbol, named: &PodRef| {
            let pod = snapshot.pending.iter().find(|pod| pod.uid == named.uid).unwrap().clone();
            let workload = workloads.iter().find(|workload| workload.owns(&pod)).unwrap();
            Planned { workload, pod, node: node.clone() }
        };
        promises.iter().flat_map(|(node, pods)| pods.iter().map(|pod| planned(node, pod))).collect()
    }

    /// One more pod of each workload, once one of them has all the room that the planner finds for it. The planner is
    /// knowingly stricter than kube-scheduler about spreads and affinity, so pods that require those are left out.
    fn pods_with_no_room_do_not(&mut self, workloads: &[Workload]) {
        let simple: Vec<_> = workloads.iter().filter(|workload| !order::matters_to(&workload.pod)).collect();
        let Some(filler) = self.dice.choice(&simple) else { return };
        let pending = filler.pods(MOST_FILLERS).collect();
        for placement in provision(&Snapshot { pending, ..self.stage.snapshot() }).placements {
            let (HostId::Node(node) | HostId::Claim(node)) = &placement.host;
            for index in 0..placement.pods.len() {
                self.stage.run_on(node, filler.replica(&format!("{node}-filler-{index}")));
            }
        }

        let snapshot = self.stage.snapshot();
        let has_no_room = |workload: &&Workload| {
            let plan = provision(&Snapshot { pending: workload.pods(1).collect(), ..snapshot.clone() });
            !plan.unplaced.is_empty()
        };
        let unplaced: Vec<_> = simple.into_iter().filter(has_no_room).collect();
        let refusals = self.stage.offer(unplaced.iter().map(|workload| workload.replica("extra")).collect());
        self.tally.refused_by_both += refusals.len();
        for workload in unplaced {
            if !refusals.iter().any(|refusal| refusal.pod == workload.replica_name("extra")) {
                let claim = format!("{} binds, though the planner finds no room", workload.replica_name("extra"));
                self.disagree(&claim, workload, &self.stage.snapshot());
            }
        }
    }

    fn disagree(&mut self, what: &str, workload: &Workload, cluster: &Snapshot) {
        let mut lines = vec![format!("seed {}: {what}", self.seed), workload.manifest.to_string()];
        for host in &cluster.hosts {
            let labels = host.labels.filtered(|key| supply::LABELS_IN_USE.contains(&key));
            let taints: Vec<_> = host.taints.iter().map(ToString::to_string).collect();
            let (mut free, mut pods): (Resources, _) = (host.allocatable.clone(), Vec::new());
            for pod in host.pods.values() {
                free -= &pod.needs.requests;
                pods.push(pod.path());
            }
            pods.sort();
            let values: Vec<_> = labels.iter().map(|(_, value)| value.as_str()).collect();
            lines.push(format!("  {} {values:?} {taints:?}, {}m free: {}", host.id, free.cpu, pods.join(" ")));
        }
        self.tally.disagreements.push(lines.join("\n"));
    }
}

impl Planned<'_> {
    /// It asks for a resource that only its node has. A taint or a node affinity would hold it there too, but would
    /// change which nodes its spreads count.
    fn manifest(&self) -> Value {
        let mut manifest = self.workload.manifest.clone();
        manifest["metadata"]["name"] = json!(self.pod.name);
        manifest["spec"]["containers"][0]["resources"]["limits"][supply::own_resource(&self.node)] = json!("1");
        manifest
    }
}
