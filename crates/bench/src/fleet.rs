//! Running nodes, and what consolidation is told about them.

use std::sync::Arc;

use anyhow::{Context, Result};
use fastrand::Rng;
use tenon_ec2::catalogue::ZONES;
use tenon_model::{DisruptionReason, Labels, Offering, Owner, Pod, Price, Requirements, Resources, Symbol, keys};
use tenon_planner::{Candidate, Host, HostId, Plan, PodRef, PodsByUid, Prospects, Purchase, Snapshot, disruption_cost};

use crate::supply::{CATEGORY, general_purpose};
use crate::workloads::{MIB, Service, cluster};

const GROUPS: usize = 100;
const NODES_IN_A_GROUP: usize = 20;
const PODS_ON_A_NODE: usize = 25;

pub(crate) fn daemon_requests(snapshot: &Snapshot) -> Resources {
    let mut requests = Resources::default();
    snapshot.daemon_sets.iter().for_each(|daemon| requests += &daemon.needs.requests);
    requests
}

/// What a plan costs if each claim gets its cheapest offering.
pub fn plan_price(plan: &Plan) -> Price {
    plan.claims.iter().map(|claim| claim.price).sum()
}

/// The cluster once each claim has become its cheapest offering, and every planned pod runs where it was planned.
pub fn launched(snapshot: &Snapshot, plan: &Plan) -> Result<Snapshot> {
    let mut next = snapshot.clone();
    let mut waiting: PodsByUid = next.pending.drain(..).map(|pod| (pod.uid.clone(), pod)).collect();
    let mut take = |pods: &[PodRef]| pods.iter().filter_map(|pod| waiting.remove(&pod.uid)).collect::<Vec<_>>();
    for placement in &plan.placements {
        let host = next.hosts.iter_mut().find(|host| host.id == placement.host).context("a host is unknown")?;
        bind(host, take(&placement.pods));
    }
    for claim in &plan.claims {
        let pool = snapshot.supplies.iter().position(|supply| supply.pool.meta.name == claim.pool);
        let pool = pool.context("a claim's pool is unknown")?;
        let supply = &snapshot.supplies[pool];
        let allowed = &supply.catalog.matching(&claim.requirements) & &supply.available;
        let cheapest = supply.catalog.members(&allowed).next().context("a claim allows no offering")?;
        add_host(&mut next, pool, cheapest, &claim.labels, take(&claim.pods));
    }
    next.pending = waiting.into_values().collect();
    Ok(next)
}

fn add_host(snapshot: &mut Snapshot, pool: usize, offering: &Offering, labels: &Labels, mut pods: Vec<Arc<Pod>>) {
    // The first pod tells it from a node that had the same number and has gone.
    let first_pod = pods.first().map_or("", |pod| &*pod.name);
    let name = Symbol::from(format!("node-{}-{first_pod}", snapshot.hosts.len()));
    let supply = &mut snapshot.supplies[pool];
    let kind = supply.catalog.type_of(offering);
    supply.in_use += &footprint(&kind.capacity);
    let started = [(keys::HOSTNAME, name.as_str()), (keys::REGISTERED, "true"), (keys::INITIALIZED, "true")];
    let mut host = Host {
        id: HostId::Claim(name.clone()),
        labels: labels.merged(&kind.labels).merged(&offering.labels).merged(&started.into_iter().collect()),
        undecided: Requirements::default(),
        taints: supply.pool.taints.clone(),
        allocatable: kind.allocatable.clone(),
        pods: Arc::default(),
        nominated: Vec::new(),
        open: true,
        leaving: false,
        starting: false,
    };
    pods.extend(snapshot.daemon_sets.iter().map(|daemon| {
        let name = format!("{}-{name}", daemon.name);
        let (labels, needs, owner) =
            (daemon.labels.clone(), daemon.needs.clone(), Owner::DaemonSet(daemon.name.clone()));
        Arc::new(Pod { uid: name.as_str().into(), name: name.into(), labels, needs, owner, ..Pod::default() })
    }));
    bind(&mut host, pods);
    snapshot.hosts.push(host);
}

fn bind(host: &mut Host, pods: Vec<Arc<Pod>>) {
    let node = host.labels.get(keys::HOSTNAME);
    let running = |pod: &Pod| Arc::new(Pod { node: node.cloned(), unschedulable: false, ready: true, ..pod.clone() });
    Arc::make_mut(&mut host.pods).extend(pods.iter().map(|pod| (pod.uid.clone(), running(pod))));
}

fn footprint(capacity: &Resources) -> Resources {
    capacity.iter().chain([(keys::NODES, 1)]).collect()
}

/// 2,000 nodes with 50,000 workload pods and nothing to gain. It is made without the planner, so it is the same for
/// every version of it.
///
/// Each 20 nodes share 25 services, with one replica of each to a node. They are of the cheapest general-purpose type
/// with 16, 32 or 48 CPUs, and the services' requests are scaled to fill 99% of it.
pub fn full(seed: u64) -> Result<Snapshot> {
    let (mut dice, mut snapshot, supply) = (Rng::with_seed(seed), cluster(Vec::new()), general_purpose());
    let (catalog, allowed) = (&supply.catalog, supply.catalog.matching(&supply.pool.requirements));
    for group in 0..GROUPS {
        let millicores = 16_000 * dice.i64(1..=3);
        let suits = |offering: &&Offering| {
            catalog.type_of(offering).capacity.cpu == millicores
                && catalog.label(offering, CATEGORY).is_some_and(|category| category == "m")
        };
        let kind = catalog.type_of(catalog.members(&allowed).find(suits).context("no type has that size")?);
        let mut room = kind.allocatable.clone();
        room -= &daemon_requests(&snapshot);
        let indexes = group * PODS_ON_A_NODE..(group + 1) * PODS_ON_A_NODE;
        let mut services: Vec<_> = indexes.map(|index| Service::random(index, 3, &mut dice)).collect();
        scale_to_fill(&mut services, &room);
        let replicas: Vec<_> = services.iter().map(|service| service.replicas(NODES_IN_A_GROUP)).collect();
        for (node, (zone, _)) in ZONES.iter().cycle().skip(group).take(NODES_IN_A_GROUP).enumerate() {
            let offering = catalog.offering(&kind.name, zone, "on-demand").context("a zone does not sell the type")?;
            let pods = replicas.iter().map(|pods| pods[node].clone()).collect();
            add_host(&mut snapshot, 0, offering, &supply.pool.labels, pods);
        }
    }
    Ok(snapshot)
}

fn scale_to_fill(services: &mut [Service], room: &Resources) {
    let mut total = Resources::default();
    services.iter().for_each(|service| total += &service.needs.requests);
    for requests in services.iter_mut().map(|service| &mut service.needs.requests) {
        requests.cpu = requests.cpu * room.cpu * 99 / 100 / total.cpu;
        requests.memory = (requests.memory / MIB) * (room.memory / MIB) * 99 / 100 / (total.memory / MIB) * MIB;
    }
}

/// The fleet once each workload pod has gone with this probability.
pub fn thinned(mut fleet: Snapshot, seed: u64, gone: f64) -> Snapshot {
    let mut dice = Rng::with_seed(seed);
    for host in &mut fleet.hosts {
        Arc::make_mut(&mut host.pods).retain(|_, pod| !pod.is_workload() || dice.f64() >= gone);
    }
    fleet
}

/// Every node is a candidate, and each pool's budget lets this share of its nodes go.
pub fn prospects(fleet: Snapshot, budget: f64) -> Result<Prospects> {
    let mut prospects = Prospects::default();
    for host in &fleet.hosts {
        let candidate = candidate(&fleet, host).with_context(|| format!("{} is of no pool's offering", host.id))?;
        let total = prospects.totals.entry(candidate.pool.meta.name.clone()).or_default();
        total.price.0 += candidate.purchase.as_ref().map_or(0, |purchase| purchase.price.0);
        total.disruption += disruption_cost(&candidate.pods);
        prospects.candidates.push(candidate);
    }
    for supply in &fleet.supplies {
        let slots = (supply.in_use.get(keys::NODES) as f64 * budget).ceil() as usize;
        let reasons = [DisruptionReason::Empty, DisruptionReason::Drifted, DisruptionReason::Underutilized];
        prospects.slots.extend(reasons.map(|reason| ((supply.pool.meta.name.clone(), reason), slots)));
    }
    Ok(Prospects { snapshot: fleet, ..prospects })
}

fn candidate(fleet: &Snapshot, host: &Host) -> Option<Candidate> {
    let label = |key| host.labels.get(key);
    let supply = fleet.supplies.iter().find(|supply| Some(&supply.pool.meta.name) == label(keys::NODE_POOL))?;
    let offering =
        supply.catalog.offering(label(keys::INSTANCE_TYPE)?, label(keys::ZONE)?, label(keys::CAPACITY_TYPE)?)?;
    let kind = supply.catalog.type_of(offering);
    Some(Candidate {
        host: host.id.clone(),
        pool: supply.pool.clone(),
        pods: host.pods.values().filter(|pod| pod.must_move()).cloned().collect(),
        recently_moved: 0,
        footprint: footprint(&kind.capacity),
        drifted_since: None,
        purchase: Some(Purchase { capacity_type: offering.capacity_type, price: offering.price }),
    })
}

#[cfg(test)]
mod tests {
    use tenon_planner::provision;

    use super::*;
    use crate::lower_bound;
    use crate::workloads::services;

    fn price_and_pods(fleet: &Snapshot) -> (Price, usize) {
        for host in &fleet.hosts {
            let mut requests = Resources::default();
            host.pods.values().for_each(|pod| requests += &pod.needs.requests);
            assert!(requests.fits_in(&host.allocatable), "{} is overfull", host.id);
        }
        let Prospects { totals, candidates, .. } = prospects(fleet.clone(), 0.1).unwrap();
        (totals.values().map(|total| total.price).sum(), candidates.iter().map(|node| node.pods.len()).sum())
    }

    #[test]
    fn a_launched_plan_runs_every_pod_at_the_planned_price() {
        let snapshot = services(1, 6, 5);
        let plan = provision(&snapshot);
        let fleet = launched(&snapshot, &plan).unwrap();
        assert_eq!(price_and_pods(&fleet), (plan_price(&plan), snapshot.pending.len()));
        assert!(fleet.pending.is_empty() && lower_bound(&fleet).unwrap() <= plan_price(&plan));
    }

    #[test]
    fn the_full_fleet_has_next_to_nothing_to_gain() {
        let fleet = full(1).unwrap();
        let (price, pods) = price_and_pods(&fleet);
        assert_eq!((fleet.hosts.len(), pods), (2000, 50_000));
        let over_bound = price.usd_per_hour() / lower_bound(&fleet).unwrap().usd_per_hour();
        assert!((1.0..1.04).contains(&over_bound), "{over_bound}");
    }
}
