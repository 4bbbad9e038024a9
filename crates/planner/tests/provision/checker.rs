//! Holds a plan to the rules in the slowest and plainest way: node by node and pod by pod, with no class, bitset or
//! tally.

use std::collections::{BTreeMap, BTreeSet};

use tenon_model::{
    AffinityTerm, CapacityType, Catalog, Labels, Needs, Offering, Owner, Pod, Requirements, Resources, SpreadRule,
    Symbol, Taint, keys,
};
use tenon_planner::{Host, Plan, PlannedClaim, PodRef, Snapshot, Supply};

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($fault:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($fault)*));
        }
    };
}

/// A host, or a claim launched as one offering.
#[derive(Clone)]
struct Node {
    labels: Labels,
    taints: Vec<Taint>,
    allocatable: Resources,
    starting: bool,
    leaving: bool,
    bound: Vec<Pod>,
    daemons_to_come: Vec<Pod>,
    planned: Vec<Pod>,
}

pub fn admitted<'a>(catalog: &'a Catalog, claim: &PlannedClaim) -> Vec<&'a Offering> {
    let admits = |offering: &&Offering| {
        let label = |key| catalog.label(offering, key).or(claim.labels.get(key));
        claim.requirements.iter().all(|(key, values)| values.allows(label(key)))
    };
    catalog.offerings().iter().filter(admits).collect()
}

/// Hosts must be launched, as the checker needs every label.
pub fn check(snapshot: &Snapshot, plan: &Plan) -> Verdict {
    let launched_for = plan.claims.iter().flat_map(|claim| &claim.pods);
    let placed = launched_for.clone().chain(plan.placements.iter().flat_map(|placement| &placement.pods));
    let mut named: Vec<_> =
        placed.chain(plan.unplaced.iter().flat_map(|group| &group.pods)).map(|pod| &pod.uid).collect();
    let mut pending: Vec<_> = snapshot.pending.iter().map(|pod| &pod.uid).collect();
    named.sort();
    pending.sort();
    require!(named == pending, "the plan does not name each pending pod once");
    for pod in launched_for {
        require!(!snapshot.no_launch.contains_key(&pod.uid), "{} may have nothing launched", pod.name);
    }

    let mut hosts = Vec::new();
    for host in &snapshot.hosts {
        let placements = plan.placements.iter().filter(|placement| placement.host == host.id);
        let node = of_host(snapshot, host, pods(snapshot, placements.flat_map(|placement| &placement.pods)));
        require!(host.open || node.planned.is_empty(), "{} is closed", host.id);
        check_node(snapshot, &node).map_err(|fault| format!("{}: {fault}", host.id))?;
        hosts.push(node);
    }

    let mut outcomes: Vec<Vec<Node>> = Vec::new();
    let mut in_use: BTreeMap<_, _> = snapshot.supplies.iter().map(|s| (&s.pool.meta.name, s.in_use.clone())).collect();
    for (index, claim) in plan.claims.iter().enumerate() {
        let supply =
            snapshot.supplies.iter().find(|supply| supply.pool.meta.name == claim.pool).ok_or("no such pool")?;
        let used = in_use.get_mut(&claim.pool).ok_or("no such pool")?;
        *used += &claim.reserved;
        require!(
            supply.pool.limits.0.iter().all(|(name, limit)| used.get(name) <= *limit),
            "{} is over a limit",
            claim.pool
        );
        outcomes.push(check_claim(snapshot, supply, claim, index).map_err(|fault| format!("claim {index}: {fault}"))?);
    }

    check_stock(snapshot, plan)?;

    let mut random = fastrand::Rng::with_seed(0);
    for _ in 0..3 {
        let launched = outcomes.iter().map(|nodes| &nodes[random.usize(..nodes.len())]);
        let mut nodes: Vec<Node> = hosts.iter().chain(launched).cloned().collect();
        require!(
            can_bind_all(snapshot, &mut nodes, &mut BTreeSet::new()),
            "no order of binding keeps the topology rules"
        );
    }
    Ok(())
}

/// Every claim that could take a place in a reservation must have one, whatever the others do.
fn check_stock(snapshot: &Snapshot, plan: &Plan) -> Verdict {
    let mut taken = BTreeMap::new();
    for claim in &plan.claims {
        let supply =
            snapshot.supplies.iter().find(|supply| supply.pool.meta.name == claim.pool).ok_or("no such pool")?;
        let offerings = admitted(&supply.catalog, claim);
        let places: BTreeSet<_> =
            offerings.iter().map(|one| (one.labels.get(keys::RESERVATION_ID), one.stock)).collect();
        require!(places.len() == 1, "a claim may or may not take a reservation: {places:?}");
        if let Some((Some(id), Some(stock))) = places.first() {
            let count = taken.entry(*id).or_insert(0);
            *count += 1;
            require!(*count <= *stock, "the reservation {id} is overbooked");
        }
    }
    Ok(())
}

fn distinct_values(catalog: &Catalog, offerings: &[&Offering], key: &str) -> usize {
    offerings.iter().filter_map(|offering| catalog.label(offering, key)).collect::<BTreeSet<_>>().len()
}

fn check_min_values(snapshot: &Snapshot, supply: &Supply, claim: &PlannedClaim, offerings: &[&Offering]) -> Verdict {
    if offerings.iter().all(|offering| offering.stock.is_some()) {
        return Ok(());
    }
    let on_sale: Vec<_> = supply.catalog.members(&supply.available).filter(|one| offerings.contains(one)).collect();
    for (key, least) in claim.min_values.iter() {
        let found = distinct_values(&supply.catalog, &on_sale, key);
        require!(found >= least, "it has {found} values of {key} and not {least}");
    }
    let is_lower = claim.min_values != supply.pool.min_values;
    require!(!is_lower || snapshot.relaxes_min_values, "it lacks the minValues of its pool");
    require!(is_lower == claim.relaxes_min_values, "it is wrong about relaxing minValues");
    Ok(())
}

/// Whether some pool with no limits could launch a node for this pod, were it alone. A reservation may be full, and
/// `minValues` are only looked for within one zone and capacity type.
pub fn could_launch_for(snapshot: &Snapshot, pod: &Pod) -> bool {
    snapshot.supplies.iter().filter(|supply| supply.pool.limits.0.is_empty()).any(|supply| {
        let mut suited = BTreeMap::<_, Vec<_>>::new();
        for offering in supply.catalog.members(&supply.available).filter(|offering| offering.stock.is_none()) {
            let node = of_offering(snapshot, supply, offering, &supply.pool.labels, vec![pod.clone()]);
            if supply.pool.requirements.matches(&node.labels) && check_node(snapshot, &node).is_ok() {
                let first_met = |terms: &[Requirements]| terms.chunks(1).position(|term| meets(snapshot, &node, term));
                let terms = [first_met(&pod.needs.node_terms), first_met(&pod.needs.volume_terms)];
                suited.entry((&offering.zone, offering.capacity_type, terms)).or_default().push(offering);
            }
        }
        suited.values().any(|offerings| {
            let mut wanted = supply.pool.min_values.iter();
            snapshot.relaxes_min_values
                || wanted.all(|(key, least)| distinct_values(&supply.catalog, offerings, key) >= least)
        })
    })
}

fn pods<'a>(snapshot: &Snapshot, named: impl Iterator<Item = &'a PodRef>) -> Vec<Pod> {
    named
        .flat_map(|named| snapshot.pending.iter().find(|pod| pod.uid == named.uid))
        .map(|pod| (**pod).clone())
        .collect()
}

fn of_host(snapshot: &Snapshot, host: &Host, planned: Vec<Pod>) -> Node {
    let stays =
        |pod: &Pod| !(host.leaving && pod.is_workload()) && snapshot.pending.iter().all(|other| other.uid != pod.uid);
    let node = Node {
        labels: host.labels.clone(),
        taints: host.taints.clone(),
        allocatable: host.allocatable.clone(),
        starting: host.starting,
        leaving: host.leaving,
        bound: host.pods.values().chain(&host.nominated).map(|pod| (**pod).clone()).filter(stays).collect(),
        daemons_to_come: Vec::new(),
        planned,
    };
    with_daemons(snapshot, node)
}

fn of_offering(snapshot: &Snapshot, supply: &Supply, offering: &Offering, labels: &Labels, planned: Vec<Pod>) -> Node {
    let kind = supply.catalog.type_of(offering);
    let labels = labels.merged(&kind.labels).merged(&offering.labels);
    let node = Node {
        labels: labels.with(keys::REGISTERED, "true").with(keys::INITIALIZED, "true"),
        taints: supply.pool.taints.clone(),
        allocatable: kind.allocatable.clone(),
        starting: true,
        leaving: false,
        bound: Vec::new(),
        daemons_to_come: Vec::new(),
        planned,
    };
    with_daemons(snapshot, node)
}

fn with_daemons(snapshot: &Snapshot, mut node: Node) -> Node {
    for daemon in &snapshot.daemon_sets {
        let owner = Owner::DaemonSet(daemon.name.clone());
        let has_come = node.bound.iter().any(|pod| pod.owner == owner && pod.needs.namespace == daemon.needs.namespace);
        if !has_come
            && daemon.needs.repelled_by(&node.taints).is_none()
            && meets(snapshot, &node, &daemon.needs.node_terms)
        {
            node.daemons_to_come.push(Pod {
                labels: daemon.labels.clone(),
                needs: daemon.needs.clone(),
                ..Pod::default()
            });
        }
    }
    node
}

fn meets(snapshot: &Snapshot, node: &Node, terms: &[Requirements]) -> bool {
    let is_awaited = |key: &str| node.starting && !node.labels.contains(key) && snapshot.late_items.is_late_label(key);
    let meets =
        |term: &Requirements| term.iter().all(|(key, values)| values.allows(node.labels.get(key)) || is_awaited(key));
    terms.is_empty() || terms.iter().any(meets)
}

/// Gives the node that each of its offerings would be.
fn check_claim(snapshot: &Snapshot, supply: &Supply, claim: &PlannedClaim, index: usize) -> Result<Vec<Node>, String> {
    let (catalog, late) = (&supply.catalog, &snapshot.late_items);
    let offerings = admitted(catalog, claim);
    let cheapest = catalog.members(&supply.available).find(|offering| offerings.contains(offering));
    let cheapest = cheapest.ok_or("nothing that it allows is available")?;
    require!((cheapest.price, &catalog.type_of(cheapest).name) == (claim.price, &claim.instance_type), "wrong price");
    require!(offerings.iter().map(|found| found.instance_type).collect::<BTreeSet<_>>().len() <= 60, "too many types");
    let is_far_dearer =
        |other: &&Offering| other.capacity_type == cheapest.capacity_type && other.price.0 > claim.price.0 * 3 / 2;
    let far_dearer: BTreeSet<_> =
        offerings.iter().copied().filter(is_far_dearer).map(|one| one.instance_type).collect();
    let for_spot = if snapshot.replaces_spot && cheapest.capacity_type == CapacityType::Spot { 15 } else { 0 };
    let excused = claim.min_values.iter().map(|(_, least)| least).sum::<usize>() + for_spot;
    require!(far_dearer.len() <= excused, "an alternative undoes the saving");
    check_min_values(snapshot, supply, claim, &offerings)?;
    require!(supply.pool.replicas.is_none(), "its pool is static");
    require!(!claim.pods.is_empty(), "it has no pod");
    require!(Requirements::exactly(&supply.pool.labels).matches(&claim.labels), "it lacks a label of its pool");
    for key in claim.labels.iter().map(|(key, _)| key).chain(claim.requirements.iter().map(|(key, _)| key)) {
        let is_defined = supply.pool.labels.contains(key) || supply.pool.requirements.get(key).is_some();
        require!(is_defined || Catalog::decides(key), "its pool does not define {key}");
    }
    require!(!claim.requests.iter().any(|(name, _)| late.is_late_resource(name)), "it asks for a late resource");

    let mut largest = Resources::from_iter([(keys::NODES, 1)]);
    let mut nodes = Vec::new();
    for offering in offerings {
        let labels = claim.labels.with(keys::HOSTNAME, format!("new-{index}"));
        let node = of_offering(snapshot, supply, offering, &labels, pods(snapshot, claim.pods.iter()));
        require!(supply.pool.requirements.matches(&node.labels), "its pool does not allow {:?}", node.labels);
        require!(claim.requests.fits_in(&node.allocatable), "its requests do not fit {:?}", node.labels);
        check_node(snapshot, &node).map_err(|fault| format!("as {:?}: {fault}", node.labels))?;
        largest.raise_to(&catalog.type_of(offering).capacity);
        nodes.push(node);
    }
    require!(claim.reserved == largest, "it reserves {} and not {largest}", claim.reserved);
    Ok(nodes)
}

fn check_node(snapshot: &Snapshot, node: &Node) -> Verdict {
    let everyone = || node.bound.iter().chain(&node.daemons_to_come).chain(&node.planned);
    for pod in &node.planned {
        let (name, needs) = (&pod.name, &pod.needs);
        require!(needs.unsupported.is_none(), "{name} is unsupported");
        require!(needs.repelled_by(&node.taints).is_none(), "{name} does not tolerate a taint");
        require!(meets(snapshot, node, &needs.node_terms), "{name} wants other labels");
        require!(meets(snapshot, node, &needs.volume_terms), "the volumes of {name} want other labels");
        for (resource, _) in needs.requests.iter() {
            let has = node.allocatable.get(resource);
            let is_awaited = node.starting && has == 0 && snapshot.late_items.is_late_resource(resource);
            let total: i64 = everyone().map(|pod| pod.needs.requests.get(resource)).sum();
            require!(is_awaited || total <= has, "{name} is short of {resource}");
        }
        for other in everyone().filter(|other| other.uid != pod.uid) {
            let clash = needs.host_ports.iter().any(|port| other.needs.host_ports.iter().any(|o| port.clashes_with(o)));
            require!(!clash, "{name} has a port in use");
        }
        for daemon in &node.daemons_to_come {
            let repels = |a: &Pod, b: &Pod| {
                a.needs
                    .anti_affinity
                    .iter()
                    .any(|term| node.labels.contains(&term.topology_key) && selects(snapshot, term, b))
            };
            require!(!repels(pod, daemon) && !repels(daemon, pod), "{name} cannot be beside a daemon");
        }
    }
    Ok(())
}

/// Tries every order in which kube-scheduler could bind the planned pods.
fn can_bind_all(snapshot: &Snapshot, nodes: &mut [Node], dead_ends: &mut BTreeSet<Vec<Vec<String>>>) -> bool {
    let unbound = |node: &Node| node.planned.iter().map(|pod| pod.name.to_string()).collect::<Vec<_>>();
    let state: Vec<_> = nodes.iter().map(unbound).collect();
    if state.iter().all(Vec::is_empty) {
        return true;
    }
    if !dead_ends.insert(state) {
        return false;
    }
    for at in 0..nodes.len() {
        for index in 0..nodes[at].planned.len() {
            let pod = nodes[at].planned[index].clone();
            let has_twin =
                nodes[at].planned[..index].iter().any(|other| other.needs == pod.needs && other.labels == pod.labels);
            if !has_twin && topology_allows(snapshot, nodes, &nodes[at], &pod) {
                nodes[at].planned.remove(index);
                nodes[at].bound.push(pod.clone());
                if can_bind_all(snapshot, nodes, dead_ends) {
                    return true;
                }
                nodes[at].bound.pop();
                nodes[at].planned.insert(index, pod);
            }
        }
    }
    false
}

fn selects(snapshot: &Snapshot, term: &AffinityTerm, pod: &Pod) -> bool {
    let namespace = snapshot.namespaces.get(&pod.needs.namespace).cloned().unwrap_or_default();
    let in_scope = term.namespaces.contains(&pod.needs.namespace)
        || term.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&namespace));
    in_scope && term.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
}

fn topology_allows(snapshot: &Snapshot, nodes: &[Node], node: &Node, pod: &Pod) -> bool {
    let all = || nodes.iter().flat_map(|node| node.bound.iter().map(move |pod| (node, pod)));
    let shares = |other: &Node, key: &str| node.labels.contains(key) && node.labels.get(key) == other.labels.get(key);
    let repels = |a: &Pod, b: &Pod, other: &Node| {
        a.needs.anti_affinity.iter().any(|term| shares(other, &term.topology_key) && selects(snapshot, term, b))
    };
    let is_repelled = all().any(|(other, resident)| repels(pod, resident, other) || repels(resident, pod, other));

    let terms = &pod.needs.affinity;
    let is_companion = |other: &Pod| terms.iter().all(|term| selects(snapshot, term, other));
    let companions = || all().filter(|(at, other)| other.deleted_at.is_none() && !at.leaving && is_companion(other));
    let is_near = terms.iter().all(|term| companions().any(|(other, _)| shares(other, &term.topology_key)));
    let is_first = is_companion(pod)
        && terms.iter().all(|term| node.labels.contains(&term.topology_key))
        && !companions().any(|(other, _)| terms.iter().any(|term| other.labels.contains(&term.topology_key)));

    !is_repelled
        && (is_near || is_first)
        && pod.needs.spread.iter().all(|rule| spread_allows(snapshot, nodes, node, pod, rule))
}

fn spread_allows(snapshot: &Snapshot, nodes: &[Node], node: &Node, pod: &Pod, rule: &SpreadRule) -> bool {
    let needs: &Needs = &pod.needs;
    let selects = |other: &Pod| {
        other.needs.namespace == needs.namespace
            && other.deleted_at.is_none()
            && rule.selector.as_ref().is_some_and(|selector| selector.matches(&other.labels))
    };
    let mut counts: BTreeMap<&Symbol, u32> = BTreeMap::new();
    for other in nodes {
        let count = other.bound.iter().filter(|pod| selects(pod)).count() as u32;
        if !other.leaving
            && needs.spread.iter().all(|rule| other.labels.contains(&rule.topology_key))
            && (!rule.honours_node_affinity || meets(snapshot, other, &needs.node_terms))
            && (!rule.honours_taints || needs.repelled_by(&other.taints).is_none())
        {
            *counts.entry(other.labels.get(&rule.topology_key).unwrap()).or_default() += count;
        }
    }
    let Some(here) = node.labels.get(&rule.topology_key).and_then(|domain| counts.get(domain)) else { return false };
    let least = if counts.len() < rule.min_domains as usize { 0 } else { *counts.values().min().unwrap() };
    here + u32::from(selects(pod)) - least <= rule.max_skew
}
