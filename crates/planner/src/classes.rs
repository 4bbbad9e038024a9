//! Pending pods that nothing tells apart are planned together, as one class.

use std::cmp::Reverse;
use std::rc::Rc;

use tenon_model::{DaemonSet, Effect, Needs, Pod, Requirements, Taint, keys};

use crate::Snapshot;
use crate::interner::Interner;
use crate::topology::Selectors;

pub struct Class<'a> {
    pub needs: &'a Needs,
    /// In the order of their names.
    pub pods: Vec<&'a Pod>,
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

/// Largest first, within each role.
pub fn classify<'a>(snapshot: &'a Snapshot, mut pods: Vec<&'a Pod>, selectors: &Selectors) -> Vec<Class<'a>> {
    pods.sort_by_key(|pod| (&pod.needs.namespace, &pod.name, &pod.uid));
    let mut kinds = Interner::default();
    let mut classes: Vec<Class> = Vec::new();
    for pod in pods {
        let selected_by = selectors.selecting(&pod.needs.namespace, &pod.labels);
        let no_launch = snapshot.no_launch.get(&pod.uid).map(String::as_str);
        match classes.get_mut(kinds.intern((&pod.needs, selected_by.clone(), no_launch))) {
            Some(class) => class.pods.push(pod),
            None => {
                let daemons = snapshot.daemon_sets.iter().enumerate();
                let rivals = daemons.filter(|(_, daemon)| are_rivals(pod, daemon, selectors)).map(|(index, _)| index);
                classes.push(Class {
                    needs: &pod.needs,
                    pods: vec![pod],
                    selected_by,
                    no_launch,
                    terms: all_terms(&pod.needs),
                    rivals: rivals.collect(),
                    role: Role::Independent,
                });
            }
        }
    }
    assign_roles(&mut classes, selectors);
    classes.sort_by_key(|class| (class.role, Reverse((class.needs.requests.cpu, class.needs.requests.memory))));
    classes
}

fn all_terms(needs: &Needs) -> Vec<Requirements> {
    let any_node = [Requirements::default()];
    let [of_node, of_volumes] =
        [&needs.node_terms, &needs.volume_terms].map(|terms| if terms.is_empty() { &any_node[..] } else { terms });
    of_node.iter().flat_map(|term| of_volumes.iter().map(|other| term.intersection(other))).collect()
}

fn are_rivals(pod: &Pod, daemon: &DaemonSet, selectors: &Selectors) -> bool {
    let repels = |from: &Needs, needs: &Needs, labels| {
        from.anti_affinity.iter().any(|term| selectors.term_selects(term, &needs.namespace, labels))
    };
    pod.needs.host_ports.iter().any(|port| daemon.needs.host_ports.iter().any(|other| port.clashes_with(other)))
        || repels(&pod.needs, &daemon.needs, &daemon.labels)
        || repels(&daemon.needs, &pod.needs, &pod.labels)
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
