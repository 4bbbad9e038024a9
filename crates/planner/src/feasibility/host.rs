use std::collections::BTreeSet;

use tenon_model::{DaemonSet, Owner, Pod};

use crate::classes::Class;
use crate::node_labels::NodeLabels;
use crate::room::{Room, assume_late};
use crate::topology::{Axis, Place, Ties};
use crate::{Host, Snapshot};

/// A host, with what the planner has worked out about it.
pub struct Berth<'a> {
    pub host: &'a Host,
    pub labels: NodeLabels<'a>,
    /// The pods that stay, bound or nominated.
    pub residents: Vec<&'a Pod>,
    /// On every axis.
    pub places: Vec<Place>,
    /// The DaemonSets whose pods have yet to arrive.
    awaited: Vec<usize>,
}

impl<'a> Berth<'a> {
    pub fn new(host: &'a Host, residents: Vec<&'a Pod>, axes: &[Axis], snapshot: &'a Snapshot) -> Self {
        let labels = NodeLabels::of_host(host, &snapshot.late_items);
        let daemon_pods: Vec<&Pod> = residents.iter().copied().filter(|pod| !pod.is_workload()).collect();
        let is_awaited = |daemon: &DaemonSet| {
            let owner = Owner::DaemonSet(daemon.name.clone());
            !daemon_pods.iter().any(|pod| pod.owner == owner && pod.needs.namespace == daemon.needs.namespace)
                && daemon.needs.repelled_by(&host.taints).is_none()
                && labels.meets_any(&daemon.needs.node_terms)
        };
        let awaited = snapshot.daemon_sets.iter().enumerate().filter(|(_, daemon)| is_awaited(daemon));
        let places = axes.iter().map(|axis| axis.place(labels, &host.taints)).collect();
        Self { host, labels, residents, places, awaited: awaited.map(|(index, _)| index).collect() }
    }

    /// Its free resources and its ports. Its neighbours are left for the census to count.
    pub fn room(&self, snapshot: &Snapshot, late_resources: &BTreeSet<&str>) -> Room {
        let mut room = Room::with_free(self.host.allocatable.clone());
        for pod in &self.residents {
            room.free -= &pod.needs.requests;
            room.ports.extend_from_slice(&pod.needs.host_ports);
        }
        for daemon in &self.awaited {
            room.free -= &snapshot.daemon_sets[*daemon].needs.requests;
        }
        if self.host.starting {
            assume_late(&mut room.free, &self.host.allocatable, late_resources);
        }
        room
    }

    /// Whether it would take the class, given room and the right neighbours.
    pub fn welcomes(&self, class: &Class) -> bool {
        self.host.open
            && class.needs.unsupported.is_none()
            && class.needs.repelled_by(&self.host.taints).is_none()
            && self.labels.meets_any(&class.terms)
            && !class.rivals.iter().any(|daemon| self.awaited.contains(daemon))
    }

    pub fn position(&self, ties: &Ties) -> Vec<Place> {
        ties.axes.iter().map(|axis| self.places[*axis].clone()).collect()
    }
}
