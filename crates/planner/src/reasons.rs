//! Finds what rules each pool out for a class, in terms of what a user can change.

use std::sync::Arc;

use serde::Serialize;
use tenon_model::{Catalog, OfferingSet, Pod, Requirements, Resources, Shortfall, Symbol, ValueSet, keys};

use crate::assign::Outlook;
use crate::classes::Class;
use crate::diagnosis::{Diagnosis, LabelMiss, Obstacle, PoolVerdict, Quote, TopologyRule};
use crate::draft::Draft;
use crate::feasibility::{Excess, Shelf, Template};
use crate::node_labels::Label;
use crate::problem::{Groundwork, Problem};
use crate::progress::Progress;
use crate::provision::diagnosed_plan;
use crate::recovery::recover;
use crate::room::Room;
use crate::topology::{Check, Rule};
use crate::variety::{Variety, Ways};
use crate::{Plan, Snapshot};

#[derive(Clone, Debug, Serialize)]
pub struct PodExplanation {
    /// For all of the snapshot's pending pods, as [`provision`](crate::provision) makes it.
    pub plan: Plan,
    pub diagnosis: Diagnosis,
}

/// A pod that the plan leaves out is judged beside the nodes of that plan. Any other is judged as if it were the only
/// pending pod, and by what it requires alone.
pub fn explain_pod(snapshot: &Snapshot, pod: &Arc<Pod>) -> PodExplanation {
    let (first, mut diagnoses) = diagnosed_plan(snapshot);
    let plan = recover(snapshot, &first).unwrap_or(first);
    let left = plan.unplaced.iter().find(|group| group.pods.iter().any(|named| named.uid == pod.uid));
    let diagnosis = left.and_then(|group| diagnoses.remove(&group.reason));
    PodExplanation { diagnosis: diagnosis.unwrap_or_else(|| diagnose_alone(snapshot, pod)), plan }
}

fn diagnose_alone(snapshot: &Snapshot, pod: &Arc<Pod>) -> Diagnosis {
    let mut alone = Snapshot { pending: vec![pod.clone()], ignores_preferences: true, ..snapshot.clone() };
    for host in &mut alone.hosts {
        host.nominated.retain(|other| other.uid != pod.uid);
        if host.pods.contains_key(&pod.uid) {
            Arc::make_mut(&mut host.pods).remove(&pod.uid);
        }
    }
    let groundwork = Groundwork::new(&alone);
    let problem = groundwork.problem();
    let progress = Progress::new(&problem);
    let outlook = Outlook::new(&problem, &[], 0, &progress.usage.all_launchable());
    Inquiry { problem: &problem, progress: &progress, index: 0, outlook: &outlook, is_left_out: false }.diagnosis()
}

/// For a class that has pods with no place.
pub fn explain(problem: &Problem, progress: &Progress, index: usize, outlook: &Outlook) -> Diagnosis {
    Inquiry { problem, progress, index, outlook, is_left_out: true }.diagnosis()
}

/// The tests that a template must pass, in order. A pool's verdict is that of its template which gets furthest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Daemons,
    Size,
    Capacity,
    Topology,
    Limit,
    MinValues,
    Company,
    Passed,
}

struct Inquiry<'a> {
    problem: &'a Problem<'a>,
    progress: &'a Progress<'a>,
    /// Of the class.
    index: usize,
    outlook: &'a Outlook,
    /// Planning has tried, so no pool can pass.
    is_left_out: bool,
}

impl Inquiry<'_> {
    fn class(&self) -> &Class<'_> {
        &self.problem.classes[self.index]
    }

    fn diagnosis(&self) -> Diagnosis {
        if let Some(refusal) = self.refusal() {
            return Diagnosis { refusal: Some(refusal), pools: Vec::new() };
        }
        let verdict = |(index, Shelf { pool, .. }): (usize, &Shelf)| {
            let found = self.pool(index);
            let (pool, weight) = (pool.meta.name.clone(), pool.weight);
            PoolVerdict { pool, weight, cheapest: found.as_ref().ok().cloned(), obstacle: found.err() }
        };
        Diagnosis { refusal: None, pools: self.problem.shelves.iter().enumerate().map(verdict).collect() }
    }

    fn refusal(&self) -> Option<String> {
        let class = self.class();
        let shuns_pools = |term: &Requirements| term.get(keys::NODE_POOL) == Some(&ValueSet::absent());
        let no_host = |words: &'static str| if self.is_left_out { words } else { "" };
        if let Some(unsupported) = class.needs.unsupported {
            Some(format!("no node is launched for this pod: {unsupported}"))
        } else if class.no_launch.is_some() {
            class.no_launch.map(str::to_owned)
        } else if class.terms.iter().all(shuns_pools) {
            let and = no_host(", and no such node can take it");
            Some(format!("the pod requires a node without the label {}{and}", keys::NODE_POOL))
        } else {
            let and = no_host("no existing node can take the pod, and ");
            self.problem.shelves.is_empty().then(|| format!("{and}no NodePool is ready"))
        }
    }

    fn pool(&self, pool: usize) -> Result<Quote, Obstacle> {
        let shelf = &self.problem.shelves[pool];
        if shelf.pool.replicas.is_some() {
            return Err(Obstacle::Static);
        } else if let Some(taint) = self.class().needs.repelled_by(&shelf.pool.taints) {
            return Err(Obstacle::Taint { taint: taint.clone() });
        } else if shelf.permitted.is_clear() {
            return Err(Obstacle::NoInstanceType);
        }
        let templates = || self.problem.templates.iter().enumerate().filter(|(_, template)| template.pool == pool);
        let outcomes = templates().filter_map(|(id, template)| {
            let labelled = template.meeting_any(&self.class().terms);
            (!labelled.is_clear()).then(|| self.template(id, &labelled))
        });
        match outcomes.max_by_key(|outcome| outcome.as_ref().err().map_or(Stage::Passed, |(stage, _)| *stage)) {
            Some(outcome) => outcome.map_err(|(_, obstacle)| obstacle),
            None => {
                let any = templates().next().map(|(_, template)| template);
                let mut misses: Vec<_> = self.class().terms.iter().map(|term| unmet(term, shelf, any)).collect();
                misses.dedup();
                Err(Obstacle::Labels { misses })
            }
        }
    }

    /// `labelled` has the offerings whose labels suit the pod.
    fn template(&self, id: usize, labelled: &OfferingSet) -> Result<Quote, (Stage, Obstacle)> {
        let (template, needs) = (&self.problem.templates[id], &self.class().needs);
        let suited = template.suiting(self.class());
        if suited.is_clear() {
            let rival = self.class().rivals.iter().find(|rival| !template.daemons[**rival].is_disjoint(labelled));
            let rival = rival.map(|rival| &self.problem.snapshot.daemon_sets[*rival]);
            let path = rival.map(|daemon| format!("{}/{}", daemon.needs.namespace, daemon.name));
            let obstacle = path.map_or(Obstacle::DaemonOverhead, |daemon_set| Obstacle::DaemonSet { daemon_set });
            return Err((Stage::Daemons, obstacle));
        }
        let holding = template.holding(&suited, &needs.requests);
        if holding.is_clear() {
            return Err((
                Stage::Size,
                too_large(&needs.requests, template, &suited).unwrap_or(Obstacle::NoInstanceType),
            ));
        }

        let ties = &self.problem.ties[self.index];
        let gate = self.progress.census.gate(ties, &self.outlook.reach);
        let (mut positions, mut objection) = (Vec::new(), None);
        for (position, set) in template.by_position(ties, holding) {
            match gate.objection(&position) {
                Some(check) => objection = objection.or(Some(check)),
                None => positions.push(set),
            }
        }
        if let Some(check) = objection.filter(|_| positions.is_empty()) {
            return Err((Stage::Topology, broken(check)));
        }
        let offering = self.cheapest(id, &positions, objection.is_some())?;

        let is_seeking = ties.checks.iter().any(|check| check.rule == Rule::Affinity && check.probe.slot.is_none());
        if self.is_left_out || Room::default().capacity_at_any_size(needs, ties, gate.is_founder) == 0 {
            return Err((Stage::Company, if is_seeking { Obstacle::Companions } else { Obstacle::OtherPods }));
        }
        let found = &template.shelf.catalog.offerings()[offering];
        let instance_type = template.shelf.catalog.type_of(found).name.clone();
        Ok(Quote { instance_type, zone: found.zone.clone(), capacity_type: found.capacity_type, price: found.price })
    }

    /// Of what can be launched now. `positions` has the offerings of each position that topology allows.
    fn cheapest(&self, id: usize, positions: &[OfferingSet], is_narrowed: bool) -> Result<usize, (Stage, Obstacle)> {
        let (template, usage) = (&self.problem.templates[id], &self.progress.usage);
        let Template { pool, shelf, .. } = *template;
        let admitted = positions.iter().fold(shelf.nothing(), |all, set| &all | set);
        let in_stock = &admitted & &usage.in_stock(pool);
        let Some(smallest) = in_stock.ones().map(|offering| shelf.charge(offering)).min() else {
            let short = Obstacle::Capacity { is_within_topology: is_narrowed };
            return Err((
                Stage::Capacity,
                if admitted.is_subset(&shelf.reserved) { Obstacle::ReservationsFull } else { short },
            ));
        };
        let (launchable, requests) = (usage.launchable(pool), &self.class().needs.requests);
        let firsts =
            positions.iter().filter_map(|set| template.shortlist(&(set & &launchable), requests).first().copied());
        let mut firsts: Vec<usize> = firsts.collect();
        firsts.sort_by_key(|offering| (shelf.exotic.contains(*offering), *offering));
        let mut nearest = None;
        for offering in firsts {
            match self.shortfall(id, offering) {
                None => return Ok(offering),
                short => nearest = std::cmp::max_by_key(short, nearest, |short| short.as_ref().map(|one| one.found)),
            }
        }
        Err(match (nearest, usage.excess(pool, smallest)) {
            (Some(shortfall), _) => (Stage::MinValues, Obstacle::MinValues(shortfall)),
            (None, Some(Excess { resource, limit, used })) => {
                let added = smallest.get(resource);
                (Stage::Limit, Obstacle::Limit { resource: resource.clone(), limit, in_use: used, added })
            }
            (None, None) => (Stage::Company, Obstacle::OtherPods),
        })
    }

    /// Of a node that is planned as this offering, with one pod of the class.
    fn shortfall(&self, id: usize, offering: usize) -> Option<Shortfall> {
        let mut draft = Draft::new(self.problem, id, offering);
        let wanted = draft.min_values(self.problem).filter(|_| !self.problem.snapshot.relaxes_min_values)?;
        draft.add(self.problem, self.index, 1);
        let variety = Variety::find(self.problem, &draft, &self.progress.usage, wanted, Ways::Any);
        variety.shortfall(self.problem.templates[id].shelf, wanted)
    }
}

/// The first requirement of a term that a pool cannot meet together with those before it.
fn unmet(term: &Requirements, shelf: &Shelf, template: Option<&Template>) -> LabelMiss {
    let mut left = shelf.permitted.clone();
    for (key, wanted) in term.iter() {
        if wanted.is_empty() {
            return LabelMiss::Contradiction { key: key.clone() };
        }
        let offered = if Catalog::decides(key) {
            let offered = values_among(shelf, key, &left);
            left.intersect_with(&shelf.with_label(key, wanted));
            left.is_clear().then_some(offered)
        } else if let Some(allowed) = shelf.requirements.get(key) {
            allowed.intersection(wanted).is_empty().then(|| allowed.clone())
        } else {
            let labels = template.map(Template::node_labels).filter(|labels| !labels.guarantees(key, wanted));
            labels.map(|labels| match labels.get(key) {
                Label::Is(value) => ValueSet::one_of([value.clone()]),
                Label::Absent | Label::Open(_) => ValueSet::absent(),
            })
        };
        if let Some(offered) = offered {
            let offered = (offered != ValueSet::absent()).then(|| offered.to_string());
            return LabelMiss::Mismatch { key: key.clone(), wanted: wanted.to_string(), offered };
        }
    }
    LabelMiss::CustomLabels
}

fn values_among(shelf: &Shelf, key: &Symbol, among: &OfferingSet) -> ValueSet {
    let by_value = shelf.by_value(key);
    let values: Vec<_> =
        by_value.iter().filter(|(_, set)| !set.is_disjoint(among)).filter_map(|(v, _)| v.clone()).collect();
    if values.is_empty() { ValueSet::absent() } else { ValueSet::one_of(values) }
}

/// The resource that no type has enough of, with the type that has most. Else the type that misses by least.
fn too_large(requests: &Resources, template: &Template, suited: &OfferingSet) -> Option<Obstacle> {
    // Every type that has the most of something is on the frontier.
    let frontier = template.frontier(suited.clone());
    let offerings = || frontier.iter().rev().copied();
    let free = |offering: usize, name: &str| template.room(offering).get(name);
    let lacking = requests.iter().find_map(|(name, wanted)| {
        let largest = offerings().max_by_key(|offering| free(*offering, name))?;
        (free(largest, name) < wanted).then_some((largest, name))
    });
    let share = |(offering, name): &(usize, &str)| free(*offering, name) as f64 / requests.get(name) as f64;
    let by_share = |a: &(usize, &str), b: &(usize, &str)| share(a).total_cmp(&share(b));
    let scarcest = |offering| requests.iter().map(|(name, _)| (offering, name)).min_by(by_share);
    let (offering, name) = lacking.or_else(|| offerings().filter_map(scarcest).max_by(by_share))?;
    let catalog = template.shelf.catalog;
    Some(Obstacle::Size {
        resource: name.into(),
        wanted: requests.get(name),
        free: free(offering, name),
        instance_type: catalog.type_of(&catalog.offerings()[offering]).name.clone(),
        is_shape: lacking.is_none(),
    })
}

fn broken(check: &Check) -> Obstacle {
    let rule = match check.rule {
        Rule::Spread { max_skew, min_domains } => TopologyRule::Spread { max_skew, min_domains },
        Rule::Affinity => TopologyRule::Affinity,
        Rule::AntiAffinity => TopologyRule::AntiAffinity,
        Rule::OthersAntiAffinity => TopologyRule::OthersAntiAffinity,
    };
    Obstacle::Topology { key: check.key.clone(), rule }
}
