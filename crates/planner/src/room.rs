use std::collections::BTreeSet;

use tenon_model::{HostPort, Needs, Resources};

use crate::topology::{Neighbours, Ties};

/// What one node, real or planned, can still take.
#[derive(Clone, Default)]
pub struct Room {
    pub free: Resources,
    pub ports: Vec<HostPort>,
    pub neighbours: Neighbours,
}

impl Room {
    pub fn with_free(free: Resources) -> Self {
        Self { free, ..Self::default() }
    }

    /// How many more such pods it has room for.
    pub fn capacity(&self, needs: &Needs, ties: &Ties, is_founder: bool) -> u32 {
        if !needs.requests.fits_in(&self.free) {
            return 0;
        }
        let fitting = u32::try_from(needs.requests.count_in(&self.free)).unwrap_or(u32::MAX);
        fitting.min(self.capacity_at_any_size(needs, ties, is_founder))
    }

    /// How many more such pods its host ports and its other pods allow.
    pub fn capacity_at_any_size(&self, needs: &Needs, ties: &Ties, is_founder: bool) -> u32 {
        let clashes = needs.host_ports.iter().any(|port| self.ports.iter().any(|taken| port.clashes_with(taken)));
        let by_ports = if needs.host_ports.is_empty() { u32::MAX } else { u32::from(!clashes) };
        by_ports.min(self.neighbours.capacity(ties, is_founder))
    }

    pub fn add(&mut self, needs: &Needs, ties: &Ties, pods: u32) {
        self.free.add_times(&needs.requests, -i64::from(pods));
        self.ports.extend_from_slice(&needs.host_ports);
        self.neighbours.add(ties, pods);
    }

    /// Takes back the pod that was added last.
    pub fn remove(&mut self, needs: &Needs, ties: &Ties) {
        self.free += &needs.requests;
        self.ports.truncate(self.ports.len().saturating_sub(needs.host_ports.len()));
        self.neighbours.remove(ties);
    }
}

/// Gives a planned or starting node plenty of each late resource that it does not have yet.
pub fn assume_late(free: &mut Resources, allocatable: &Resources, late: &BTreeSet<&str>) {
    for name in late.iter().filter(|name| allocatable.get(name) == 0) {
        free.set(name, i64::MAX);
    }
}
