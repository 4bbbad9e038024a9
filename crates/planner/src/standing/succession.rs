//! Replacing the drifted nodes of static pools, one for one.

use std::sync::Arc;

use tenon_model::DisruptionReason::Drifted;
use tenon_model::{Labels, Needs, Pod, Pool, Price, Requirements, Resources, Symbol, Toleration, keys};

use crate::{Candidate, Host, HostId, Kept, Move, Plan, PlannedClaim, PodRef, Prospects, Review, Snapshot, provision};

/// The pool's cheapest node with this room and these labels: what one pod that asked for them would get.
fn one_node(snapshot: &Snapshot, pool: &Symbol, room: Resources, term: Requirements) -> Result<PlannedClaim, String> {
    let needs =
        Needs { requests: room, node_terms: vec![term], tolerations: vec![Toleration::default()], ..Needs::default() };
    let mut alone = snapshot.clone();
    // Those that are not launched count against the stock of reservations.
    alone.hosts.retain(|host| !host.undecided.is_empty());
    alone.hosts.iter_mut().for_each(|host| (host.open, host.nominated) = (false, Vec::new()));
    alone.pending = vec![Arc::new(Pod { needs: needs.into(), ..Pod::default() })];
    alone.supplies.retain(|supply| supply.pool.meta.name == *pool);
    for supply in &mut alone.supplies {
        // The ledger holds a static pool to its limit.
        supply.pool = Arc::new(Pool { replicas: None, limits: Default::default(), ..(*supply.pool).clone() });
    }
    let Plan { mut claims, mut unplaced, .. } = provision(&alone);
    let claim = claims.pop().ok_or_else(|| unplaced.pop().map(|left| left.reason).unwrap_or_default())?;
    Ok(PlannedClaim { pods: Vec::new(), ..claim })
}

/// Gives each drifted node of a static pool one successor, as far as the budgets go. The snapshot then shows those moves.
pub fn replace_static(prospects: &mut Prospects) -> Review {
    let Prospects { snapshot, candidates, slots, .. } = prospects;
    let mut drifted: Vec<_> = candidates.extract_if(.., |node| node.pool.replicas.is_some()).collect();
    drifted.sort_by_key(|node| (!node.pods.is_empty(), node.drifted_since));
    let mut review = Review::default();
    for node in drifted {
        let is_destination = |host: &HostId| {
            review.moves.iter().flat_map(|earlier| &earlier.plan.placements).any(|placed| placed.host == *host)
        };
        let slot = slots.get_mut(&(node.pool.meta.name.clone(), Drifted));
        let Some(free) = slot.filter(|free| **free > 0 && !is_destination(&node.host)) else { continue };
        match succession(snapshot, &node) {
            Ok(plan) => {
                *free -= 1;
                snapshot.hosts.iter_mut().filter(|host| host.id == node.host).for_each(Host::close);
                snapshot.promise(&plan.placements, &node.pods);
                snapshot.expect_launches(&plan.claims, &node.pods);
                candidates.retain(|other| plan.placements.iter().all(|placed| placed.host != other.host));
                review.moves.push(Move { reason: Drifted, hosts: vec![node.host], plan, saving: Price(0) });
            }
            Err(cause) => review.kept.push(Kept { host: node.host, reason: Drifted, cause }),
        }
    }
    review
}

/// Its pods go to its successor. Those that an edit of the pool has ruled out there go wherever other pods would.
fn succession(snapshot: &Snapshot, node: &Candidate) -> Result<Plan, String> {
    let old = snapshot.hosts.iter().find(|host| host.id == node.host).map(|host| host.labels.clone());
    let mut successor = successor(snapshot, node, &old.unwrap_or_default())?;
    let newcomer = as_host(snapshot, &successor);
    let mut trial = Snapshot { pending: node.pods.clone(), supplies: Vec::new(), ..snapshot.clone() };
    trial.hosts.iter_mut().for_each(|host| if host.id == node.host { host.close() } else { host.open = false });
    trial.hosts.extend(newcomer);
    let on_successor = provision(&trial).placements;
    trial.promise(&on_successor, &node.pods);
    successor.pods = on_successor.into_iter().flat_map(|placed| placed.pods).collect();

    trial.pending.retain(|pod| !successor.pods.contains(&PodRef::from(&**pod)));
    trial.supplies = snapshot.supplies.clone();
    trial.hosts.iter_mut().for_each(|host| host.open = false);
    trial.hosts.iter_mut().zip(&snapshot.hosts).for_each(|(host, real)| host.open = real.open && !host.leaving);
    if let Some(newcomer) = trial.hosts.get_mut(snapshot.hosts.len()) {
        // It holds its place in a reservation against the nodes that are launched for the other pods.
        newcomer.undecided = successor.requirements.clone();
    }
    let mut plan = provision(&trial);
    if let Some((pod, reason)) = plan.unplaced.iter().find_map(|left| Some((left.pods.first()?, &left.reason))) {
        return Err(format!("the pod {}/{} would get no node: {reason}", pod.namespace, pod.name));
    }
    plan.claims.insert(0, successor);
    Ok(plan)
}

/// As like the old node as the pool allows: in its zone, with the labels that its pods chose it by, and room for them.
fn successor(snapshot: &Snapshot, node: &Candidate, old: &Labels) -> Result<PlannedClaim, String> {
    let (mut room, mut chosen_by) = (Resources::default(), Requirements::default());
    for Pod { needs, .. } in node.pods.iter().map(|pod| &**pod) {
        room += &needs.requests;
        for terms in [&needs.node_terms, &needs.volume_terms] {
            if let Some(term) = terms.iter().find(|term| term.matches(old)) {
                chosen_by = chosen_by.intersection(term);
            }
        }
    }
    let in_zone = chosen_by.intersection(&Requirements::exactly(&old.filtered(|key| key == keys::ZONE)));
    let launch = |room: &Resources, term| one_node(snapshot, &node.pool.meta.name, room.clone(), term);
    launch(&room, in_zone)
        .or_else(|_| launch(&room, chosen_by))
        .or_else(|_| launch(&room, Requirements::default()))
        .or_else(|_| launch(&Resources::default(), Requirements::default()))
        .map_err(|reason| format!("its static pool can launch no successor: {reason}"))
}

/// The claim as its cheapest alternative, with no more room than every alternative has.
fn as_host(snapshot: &Snapshot, claim: &PlannedClaim) -> Option<Host> {
    let supply = snapshot.supplies.iter().find(|supply| supply.pool.meta.name == claim.pool)?;
    let alternatives = supply.catalog.matching(&claim.requirements);
    let cheapest = supply.catalog.members(&alternatives).next()?;
    let kind = supply.catalog.type_of(cheapest);
    let mut allocatable = kind.allocatable.clone();
    for other in supply.catalog.members(&alternatives).map(|other| &supply.catalog.type_of(other).allocatable) {
        allocatable = allocatable.iter().map(|(name, amount)| (name, amount.min(other.get(name)))).collect();
    }
    let id = HostId::Claim(claim.pool.clone());
    let labels = kind.labels.merged(&cheapest.labels).merged(&claim.labels).with(keys::HOSTNAME, id.to_string());
    Some(Host {
        id,
        labels: labels.with(keys::REGISTERED, "true").with(keys::INITIALIZED, "true"),
        undecided: Requirements::default(),
        taints: supply.pool.taints.clone(),
        allocatable,
        pods: Arc::default(),
        nominated: Vec::new(),
        open: true,
        leaving: false,
        starting: true,
    })
}
