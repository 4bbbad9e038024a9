//! Pending pods that nothing tells apart are planned together, as one class.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::rc::Rc;

use tenon_model::{DaemonSet, Effect, Labels, Needs, Pod, Requirements, SharedNeeds, Taint, keys};

use crate::Snapshot;
use crate::interner::Interner;
use crate::topology::Selectors;

pub struct Class<'a> {
    /// With the preferences that this class keeps, as requirements.
    pub needs: SharedNeeds,
    /// As the pods have them. Only these bind other pods.
    pub stated: &'a Needs,
    pub pods: Rc<[&'a Pod]>,
    /// The classes of one kind have the same pods, and keep fewer of their preferences at each level.
    pub kind: usize,
    pub level: usize,
    /// The class of the next level.
    pub fallback: Option<usize>,
    /// The pod selectors in play that select these pods.
    pub selected_by: Rc<[usize]>,
    pub no_launch: Option<&'a str>,
    /// Node terms and volume terms multiplied out. Any one will do, and there is at least one.
    pub terms: Vec<Requirements>,
    /// The DaemonSets that it cannot share a node with, by a host port or by anti-affinity.
    pub rivals: Vec<usize>,
    pub role: Role,
}

/// Pods that must share a node are packed before the others, and those that are sought before those that seek them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Sought,
    SoughtAndSeeking,
    Seeking,
    Independent,
}

impl Class<'_> {
    pub fn may_launch(&self) -> bool {
        self.no_launch.is_none() && self.needs.unsupported.is_none()
    }

    /// Whether a taint asks it to stay away, without forbidding it.
    pub fn avoids(&self, taints: &[Taint]) -> bool {
        taints.iter().any(|taint| taint.effect == Effect::PreferNoSchedule && !self.needs.tolerates(taint))
    }
}

/// For each of the pods' needs, what to plan them as.
pub type Levels<'a> = HashMap<&'a SharedNeeds, Vec<SharedNeeds>>;

/// Largest first, within each role.
pub fn classify<'a>(
    snapshot: &'a Snapshot,
    pods: &[&'a Pod],
    levels: &Levels,
    selectors: &Selectors,
) -> Vec<Class<'a>> {
    let mut classes: Vec<Class> = Vec::new();
    for (kind, pods) in kinds(snapshot, pods, selectors).into_iter().enumerate() {
        let pod = pods[0];
        for (level, needs) in levels.get(&pod.needs).into_iter().flatten().enumerate() {
            let daemons = snapshot.daemon_sets.iter().enumerate();
            let rivals = daemons.filter(|(_, daemon)| are_rivals(needs, &pod.labels, daemon, selectors));
            classes.push(Class {
                needs: needs.clone(),
                stated: &pod.needs,
                pods: pods.clone(),
                kind,
                level,
                fallback: None,
                selected_by: selectors.selecting(&needs.namespace, &pod.labels),
                no_launch: snapshot.no_launch.get(&pod.uid).map(String::as_str),
                terms: all_terms(needs),
                rivals: rivals.map(|(index, _)| index).collect(),
                role: Role::Independent,
            });
        }
    }
    assign_roles(&mut classes, selectors);
    classes.sort_by_key(|class| (class.role, Reverse((class.needs.requests.cpu, class.needs.requests.memory))));
    let index: HashMap<_, _> = classes.iter().enumerate().map(|(at, class)| ((class.kind, class.level), at)).collect();
    classes.iter_mut().for_each(|class| class.fallback = index.get(&(class.kind, class.level + 1)).copied());
    classes
}

/// None is empty, and their order is that of their first pods.
fn kinds<'a>(snapshot: &Snapshot, pods: &[&'a Pod], selectors: &Selectors) -> Vec<Rc<[&'a Pod]>> {
    let (mut ids, mut kinds) = (Interner::default(), Vec::<Vec<&Pod>>::new());
    for pod in pods {
        let selected_by = selectors.selecting(&pod.needs.namespace, &pod.labels);
        let id = ids.intern((&pod.needs, selected_by, snapshot.no_launch.get(&pod.uid)));
        kinds.resize_with(ids.values().len(), Vec::new);
        kinds[id].push(pod);
    }
    let identity = |pod: &&'a Pod| (&pod.needs.namespace, &pod.name, &pod.uid);
    kinds.iter_mut().for_each(|kind| kind.sort_unstable_by_key(identity));
    kinds.sort_unstable_by_key(|kind| kind.first().map(identity));
    kinds.iter().map(|kind| interleave(kind)).collect()
}

/// Nodes get runs of a class's pods, so each workload in it is dealt out evenly. Replicas differ in their names' ends.
fn interleave<'a>(sorted: &[&'a Pod]) -> Rc<[&'a Pod]> {
    let stem = |pod: &&'a Pod| pod.name.rsplit_once('-').map(|(stem, _)| stem);
    let workloads = sorted.chunk_by(|a, b| stem(a) == stem(b));
    let placed =
        workloads.flat_map(|pods| (0..).zip(pods).map(|(at, pod)| ((f64::from(at) + 0.5) / pods.len() as f64, *pod)));
    let mut placed: Vec<_> = placed.collect();
    placed.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    placed.into_iter().map(|(_, pod)| pod).collect()
}

fn all_terms(needs: &Needs) -> Vec<Requirements> {
    let any_node = [Requirements::default()];
    let [of_node, of_volumes] =
        [&needs.node_terms, &needs.volume_terms].map(|terms| if terms.is_empty() { &any_node[..] } else { terms });
    of_node.iter().flat_map(|term| of_volumes.iter().map(|other| term.intersection(other))).collect()
}

fn are_rivals(needs: &Needs, labels: &Labels, daemon: &DaemonSet, selectors: &Selectors) -> bool {
    let repels = |from: &Needs, needs: &Needs, labels| {
        from.anti_affinity.iter().any(|term| selectors.term_selects(term, &needs.namespace, labels))
    };
    needs.host_ports.iter().any(|port| daemon.needs.host_ports.iter().any(|other| port.clashes_with(other)))
        || repels(needs, &daemon.needs, &daemon.labels)
        || repels(&daemon.needs, needs, labels)
}

fn assign_roles(classes: &mut [Class], selectors: &Selectors) {
    let seeks = |class: &Class| {
        let terms = class.needs.affinity.iter().filter(|term| term.topology_key == keys::HOSTNAME);
        terms.filter_map(|term| selectors.of_term(term)).collect::<Vec<_>>()
    };
    let sought: Vec<usize> = classes.iter().flat_map(seeks).collect();
    for class in classes {
        let is_sought = class.selected_by.iter().any(|selector| sought.contains(selector));
        class.role = match (is_sought, !seeks(class).is_empty()) {
            (true, false) => Role::Sought,
            (true, true) => Role::SoughtAndSeeking,
            (false, true) => Role::Seeking,
            (false, false) => Role::Independent,
        };
    }
}
