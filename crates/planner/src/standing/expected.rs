//! Claims that one plan has made, as the next plan on the same snapshot must see them.

use std::collections::BTreeSet;
use std::sync::Arc;

use tenon_model::{Pod, keys};

use crate::{Host, HostId, PlannedClaim, Snapshot};

impl Snapshot {
    /// Adds each claim as a closed host that is not launched, with its share of `pods`. It then holds its place in a
    /// capacity reservation.
    pub fn expect_launches(&mut self, claims: &[PlannedClaim], pods: &[Arc<Pod>]) {
        for claim in claims {
            // No stored claim has a slash in its name.
            let id = HostId::Claim(format!("{}/{}", claim.pool, self.hosts.len()).into());
            let supply = self.supplies.iter().find(|supply| supply.pool.meta.name == claim.pool);
            let own: BTreeSet<_> = claim.pods.iter().map(|pod| &pod.uid).collect();
            self.hosts.push(Host {
                labels: claim.requirements.sole_values().merged(&claim.labels).with(keys::HOSTNAME, id.to_string()),
                id,
                undecided: claim.requirements.clone(),
                taints: supply.map(|supply| supply.pool.taints.clone()).unwrap_or_default(),
                allocatable: claim.requests.clone(),
                pods: Arc::default(),
                nominated: pods.iter().filter(|pod| own.contains(&pod.uid)).cloned().collect(),
                open: false,
                leaving: false,
                starting: true,
            });
        }
    }
}
