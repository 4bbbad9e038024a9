//! Finds out again which pods a set of new nodes was launched for, as after a change of leader.
//!
//! Those nodes fit their pods closely, and filling them one by one seldom finds the same packing, so the pods left over
//! would get nodes twice. But planning is deterministic: without those nodes it asks for the same claims again.

use std::collections::{HashMap, VecDeque};

use tenon_model::{Requirements, Resources, keys};

use crate::problem::Groundwork;
use crate::provision::plan;
use crate::{Host, HostId, Placement, Plan, PlannedClaim, Snapshot, Supply};

/// A plan that launches nothing, if the idle new hosts are just what the pending pods call for and `first` missed that.
pub fn recover(snapshot: &Snapshot, first: &Plan) -> Option<Plan> {
    let unplaced = |plan: &Plan| plan.unplaced.iter().map(|group| group.pods.len()).sum::<usize>();
    if (first.claims.is_empty() && first.unplaced.is_empty()) || !snapshot.hosts.iter().any(is_idle) {
        return None;
    }
    let mut before = snapshot.clone();
    for host in before.hosts.extract_if(.., |host| is_idle(host)) {
        let pool = host.labels.get(keys::NODE_POOL)?;
        let supply = before.supplies.iter_mut().find(|supply| supply.pool.meta.name == *pool)?;
        let charge = charge(&host, supply);
        supply.in_use -= &charge;
    }
    let mut again = plan(&before);
    let is_no_gain = unplaced(&again) > unplaced(first) && first.claims.is_empty();
    if is_no_gain || again.claims.len() != snapshot.hosts.len() - before.hosts.len() {
        return None;
    }
    let hosts = hosts_for(&again.claims, snapshot)?;
    again
        .placements
        .extend(again.claims.drain(..).zip(hosts).map(|(claim, host)| Placement { host, pods: claim.pods }));
    Some(again)
}

fn is_idle(host: &Host) -> bool {
    let is_new = matches!(host.id, HostId::Claim(_)) && host.open && host.starting;
    is_new && host.nominated.is_empty() && !host.pods.values().any(|pod| pod.is_workload())
}

/// What a host counts against its pool's limits.
fn charge(host: &Host, supply: &Supply) -> Resources {
    let known = Requirements::exactly(&host.labels.filtered(|key| key == keys::INSTANCE_TYPE));
    let mut charge = supply.catalog.largest_capacity(&supply.catalog.matching(&host.undecided.intersection(&known)));
    charge.set(keys::NODES, 1);
    charge
}

/// For each claim, an idle host of its own that could have come of it and that has room for its pods.
fn hosts_for(claims: &[PlannedClaim], snapshot: &Snapshot) -> Option<Vec<HostId>> {
    let groundwork = Groundwork::new(snapshot);
    let problem = groundwork.problem();
    let idle: Vec<_> = problem.berths.iter().zip(&problem.rooms).filter(|(berth, _)| is_idle(berth.host)).collect();
    let class_of: HashMap<_, _> =
        problem.classes.iter().flat_map(|class| class.pods.iter().map(move |pod| (&pod.uid, class))).collect();
    let load = |claim: &PlannedClaim| {
        let classes: Vec<_> = claim.pods.iter().filter_map(|pod| class_of.get(&pod.uid)).collect();
        let mut requests = Resources::default();
        classes.iter().for_each(|class| requests += &class.needs.requests);
        (classes, requests, claim.requirements.intersection(&Requirements::exactly(&claim.labels)))
    };
    let loads: Vec<_> = claims.iter().map(load).collect();
    let serves = |claim: usize, host: usize| {
        let ((classes, requests, requirements), (berth, room)) = (&loads[claim], idle[host]);
        requests.fits_in(&room.free)
            && berth.labels.meets(requirements)
            && classes.iter().all(|class| berth.welcomes(class))
    };
    Some(pair_off(claims.len(), serves)?.into_iter().map(|host| idle[host].0.host.id.clone()).collect())
}

/// A perfect matching of `count` claims to as many hosts, by augmenting paths.
fn pair_off(count: usize, serves: impl Fn(usize, usize) -> bool) -> Option<Vec<usize>> {
    let (mut host_of, mut claim_on): (Vec<Option<usize>>, Vec<Option<usize>>) = (vec![None; count], vec![None; count]);
    for start in 0..count {
        let mut reached_from = vec![None; count];
        let mut queue = VecDeque::from([start]);
        let free = loop {
            let claim = queue.pop_front()?;
            if let Some(host) = (0..count).find(|host| claim_on[*host].is_none() && serves(claim, *host)) {
                reached_from[host] = Some(claim);
                break host;
            }
            for (host, from) in reached_from.iter_mut().enumerate().filter(|(_, from)| from.is_none()) {
                if let Some(holder) = claim_on[host].filter(|_| serves(claim, host)) {
                    *from = Some(claim);
                    queue.push_back(holder);
                }
            }
        };
        let mut next = Some(free);
        while let Some(host) = next {
            claim_on[host] = reached_from[host];
            next = host_of[reached_from[host]?].replace(host);
        }
    }
    host_of.into_iter().collect()
}
