//! Reviews of seeded random clusters.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use jiff::Timestamp;
use tenon_model::{CapacityType, DisruptionReason, Pod, Price, Resources, keys};
use tenon_planner::{Candidate, Host, Move, Plan, Prospects, Purchase, Snapshot, review};

use crate::checker::{admitted, check};
use crate::fixtures::*;
use crate::random::any_world;

const SEEDS: u64 = 500;

/// Up to a dozen more nodes with some of the world's pending pods on them, which may well break their own rules there.
pub fn any_prospects(World(mut snapshot): World, seed: u64) -> Prospects {
    let random = &mut Rng::with_seed(seed);
    let (kinds, mut prospects) = (std::mem::take(&mut snapshot.pending), Prospects::default());
    for index in 0..random.usize(2..=13) {
        let pod = |number| {
            let name: Box<str> = format!("pod-{index}-{number}").into();
            Pod { uid: name.as_ref().into(), name, ..Pod::clone(&kinds[random.usize(..kinds.len())]) }
        };
        let pods: Vec<_> = (0..1 + index % 2).map(pod).collect();
        let host = running(host(&format!("node-{index}"), ZONES[random.usize(..3)], 8000), pods);
        let price = Price::from_usd_per_hour(random.f64() / 2.0);
        prospects.candidates.push(Candidate {
            host: host.id.clone(),
            pool: snapshot.supplies[random.usize(..snapshot.supplies.len())].pool.clone(),
            pods: host.pods.values().cloned().collect(),
            recently_moved: 0,
            footprint: Resources::default(),
            drifted_since: (random.u8(..8) == 0).then_some(Timestamp::UNIX_EPOCH),
            purchase: Some(Purchase { capacity_type: CapacityType::OnDemand, price }),
        });
        snapshot.hosts.push(Host { open: random.u8(..3) == 0, ..host });
    }
    snapshot.hosts.iter_mut().for_each(|host| host.starting = false);
    for supply in &snapshot.supplies {
        let reasons = [DisruptionReason::Underutilized, DisruptionReason::Drifted];
        prospects.slots.extend(reasons.map(|reason| ((supply.pool.meta.name.clone(), reason), 3)));
    }
    Prospects { snapshot, ..prospects }
}

/// The cluster and the plan with these moves made at once. The pods of all of them are pending.
pub fn made(prospects: &Prospects, moves: &[Move]) -> (Snapshot, Plan) {
    let (mut snapshot, mut plan) = (prospects.snapshot.clone(), Plan::default());
    for found in moves {
        for host in snapshot.hosts.iter_mut().filter(|host| found.hosts.contains(&host.id)) {
            (host.open, host.leaving) = (false, true);
            snapshot.pending.extend(Arc::make_mut(&mut host.pods).values().cloned());
        }
        plan.claims.extend(found.plan.claims.iter().cloned());
        plan.placements.extend(found.plan.placements.iter().cloned());
    }
    (snapshot, plan)
}

#[test]
fn random_moves_pass_the_checker_keep_to_their_budgets_and_save_at_any_launch() {
    let (mut deletions, mut replacements, mut merges) = (0, 0, 0);
    for seed in 0..SEEDS {
        let prospects = any_prospects(any_world(seed), seed);
        let moves = review(prospects.clone()).moves;
        let (snapshot, plan) = made(&prospects, &moves);
        assert_eq!(check(&snapshot, &plan), Ok(()), "seed {seed}");

        let taken: Vec<_> = moves.iter().flat_map(|found| &found.hosts).collect();
        assert_eq!(taken.iter().collect::<BTreeSet<_>>().len(), taken.len(), "seed {seed}");
        for supply in &snapshot.supplies {
            let is_taken = |node: &&Candidate| node.pool == supply.pool && taken.contains(&&node.host);
            assert!(prospects.candidates.iter().filter(is_taken).count() <= 3, "seed {seed}");
        }
        for found in moves.iter().filter(|found| found.reason == DisruptionReason::Underutilized) {
            let removed = prospects.candidates.iter().filter(|node| found.hosts.contains(&node.host));
            let removed: Price = removed.map(|node| node.purchase.as_ref().unwrap().price).sum();
            let catalog = &snapshot.supplies[0].catalog;
            let dearest = found.plan.claims.iter().map(|claim| admitted(catalog, claim).last().unwrap().price);
            assert_eq!(dearest.chain([found.saving]).sum::<Price>(), removed, "seed {seed}");
            assert!(found.saving.0 + 1 >= removed.0 / 20, "seed {seed}");
            assert!(found.plan.claims.iter().all(|claim| listed(claim, keys::CAPACITY_TYPE).len() == 1));
            deletions += usize::from(found.plan.claims.is_empty());
            replacements += usize::from(!found.plan.claims.is_empty());
            merges += usize::from(found.hosts.len() > 1);
        }
    }
    assert!(deletions.min(replacements).min(merges) > SEEDS as usize / 10, "{deletions} {replacements} {merges}");
}
