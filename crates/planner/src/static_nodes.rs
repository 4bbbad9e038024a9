//! The nodes of a static pool, which are launched for no pod.

use std::sync::Arc;

use tenon_model::{HostPort, Needs, Pod, Pool, Resources, Toleration, keys};

use crate::provision::diagnosed_plan;
use crate::{Host, PlannedClaim, Snapshot, Supply};

/// Bounds the work of one call.
const MOST_NODES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct StaticNodes {
    /// They have no pods, and request what their daemon pods do.
    pub claims: Vec<PlannedClaim>,
    /// What stands in the way of the rest.
    pub obstacle: Option<String>,
}

/// Up to `count` more nodes for one pool, within its limits and the stock of its reservations.
pub fn plan_static(snapshot: &Snapshot, supply: &Supply, count: usize) -> StaticNodes {
    // Each node is planned for a placeholder that fits anywhere, and whose port no other pod can have or share.
    let needs = Needs {
        requests: Resources::from_iter([(keys::PODS, 1)]),
        tolerations: vec![Toleration::default()],
        host_ports: vec![HostPort { address: None, port: 0, protocol: "TCP".into() }],
        ..Needs::default()
    };
    let placeholder = Pod { needs: needs.clone().into(), ..Pod::default() };
    let numbered = |number: usize| Arc::new(Pod { uid: number.to_string().into(), ..placeholder.clone() });
    // These count against the stock of reservations.
    let unlaunched = snapshot.hosts.iter().filter(|host| !host.undecided.is_empty());
    let alone = Snapshot {
        supplies: vec![Supply {
            pool: Arc::new(Pool { replicas: None, ..Pool::clone(&supply.pool) }),
            ..supply.clone()
        }],
        hosts: unlaunched.map(|host| Host { open: false, nominated: Vec::new(), ..host.clone() }).collect(),
        pending: (0..count.min(MOST_NODES)).map(numbered).collect(),
        daemon_sets: snapshot.daemon_sets.clone(),
        late_items: snapshot.late_items.clone(),
        relaxes_min_values: snapshot.relaxes_min_values,
        effort: snapshot.effort,
        ..Snapshot::default()
    };
    let (mut plan, diagnoses) = diagnosed_plan(&alone);
    for claim in &mut plan.claims {
        claim.pods.clear();
        claim.requests -= &needs.requests;
    }
    let obstacle = diagnoses.into_values().flat_map(|diagnosis| diagnosis.pools).find_map(|pool| pool.obstacle);
    StaticNodes { claims: plan.claims, obstacle: obstacle.map(|obstacle| obstacle.to_string()) }
}
