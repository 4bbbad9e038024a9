//! A buffer's room, where plans and grants cross.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::DisruptionReason::{self, Drifted, Empty, Underutilized};
use tenon_model::condition_types::REGISTERED;
use tenon_model::{Blueprint, Buffer, BufferSource, Claim, Price, SourceKind, after};
use tenon_planner::{Move, Placement, Plan, PlannedClaim, PodRef};

use super::Standing;
use crate::ledger::fixture::*;
use crate::ledger::{Blocker, Ledger, Observation, Proposal, Refusal, Request};

/// Its pods are `spare-0`, `spare-1` and so on.
fn size_buffer(ledger: &mut Ledger, version: u64, replicas: u32) {
    let source = Some(BufferSource { kind: SourceKind::PodTemplate, name: "shape".into() });
    let (meta, namespace, replicas) = (meta("spare"), "default".into(), Some(replicas));
    let buffer = Buffer { meta, namespace, source, replicas, ..Buffer::default() };
    ledger.observe(Observation::Buffer(seen("default/spare", version, buffer)), NOW);
}

fn cluster(nodes: &[(&str, i64)], buffered: u32) -> Ledger {
    let mut ledger = fleet(nodes);
    let shape = Blueprint { pod: pod(""), ..Blueprint::default() };
    ledger.observe(Observation::Blueprint(SourceKind::PodTemplate, seen("default/shape", 1, shape)), NOW);
    size_buffer(&mut ledger, 1, buffered);
    ledger
}

/// The host `new` stands for a claim.
fn plan(places: &[(&str, &str)]) -> Plan {
    let mut plan = Plan::default();
    for (name, place) in places {
        let pods = vec![PodRef::from(&pod(name))];
        match *place {
            "new" => plan.claims.push(PlannedClaim { pool: "pool".into(), pods, ..PlannedClaim::default() }),
            _ => plan.placements.push(Placement { host: host(place), pods }),
        }
    }
    plan
}

/// The names of the new claims.
fn seat(ledger: &mut Ledger, places: &[(&str, &str)], now: Timestamp) -> Result<Vec<String>, Refusal> {
    let proposal = Proposal { plan: plan(places), pools: vec![Arc::new(pool())] };
    Ok(ledger.fill(Standing::Headroom, &proposal, now)?.iter().map(|order| order.name.to_string()).collect())
}

fn remove(ledger: &mut Ledger, node: &str, reason: DisruptionReason, places: &[(&str, &str)]) -> Option<Blocker> {
    let moves = vec![Move { reason, hosts: vec![host(node)], plan: plan(places), saving: Price(1) }];
    ledger.request(&Request { moves, pools: vec![Arc::new(pool())], ..Request::default() }, NOW).pop().unwrap().err()
}

fn held_back(ledger: &Ledger, now: Timestamp) -> usize {
    ledger.standing_order(Standing::Headroom, now).unwrap().snapshot.no_launch.len()
}

#[test]
fn consolidation_neither_drops_nor_takes_a_seat_that_its_plan_did_not_see() {
    let mut ledger = cluster(&[("a", 2), ("b", 1), ("c", 1)], 1);
    bind(&mut ledger, "web", "a");
    seat(&mut ledger, &[("spare-0", "a")], NOW).unwrap();
    let blocker = remove(&mut ledger, "a", Underutilized, &[("web", "b")]);
    assert!(matches!(&blocker, Some(Blocker::Headroom(buffer)) if buffer == "default/spare"), "{blocker:?}");

    seat(&mut ledger, &[("spare-0", "b")], NOW).unwrap();
    let blocker = remove(&mut ledger, "a", Underutilized, &[("web", "b")]).unwrap();
    assert!(blocker.to_string().contains("nodeclaim/b no longer has the room"), "{blocker}");

    assert!(remove(&mut ledger, "a", Underutilized, &[("web", "c")]).is_none());
    assert_eq!(seat(&mut ledger, &[("spare-0", "c")], NOW), Err(Refusal::HostFull(host("c"))));
}

#[test]
fn a_seat_moves_only_to_a_node_that_still_has_room_for_it() {
    let mut ledger = cluster(&[("a", 1), ("b", 1), ("c", 1)], 1);
    seat(&mut ledger, &[("spare-0", "a")], NOW).unwrap();
    bind(&mut ledger, "web", "b");
    assert!(remove(&mut ledger, "a", Underutilized, &[("spare-0", "b")]).is_some());
    assert!(remove(&mut ledger, "a", Underutilized, &[("spare-0", "c")]).is_none());
    assert_eq!(ledger.term.headroom.on(&host("c")).len(), 1);
}

#[test]
fn an_empty_node_stays_until_the_seats_that_drift_took_are_planned_again() {
    let mut ledger = cluster(&[("a", 1), ("b", 1), ("c", 1)], 1);
    seat(&mut ledger, &[("spare-0", "a")], NOW).unwrap();
    drift(&mut ledger, "a");
    assert!(remove(&mut ledger, "a", Drifted, &[]).is_none());
    assert!(matches!(remove(&mut ledger, "c", Empty, &[]), Some(Blocker::Nominated)));
    seat(&mut ledger, &[("spare-0", "b")], NOW).unwrap();
    assert!(remove(&mut ledger, "c", Empty, &[]).is_none());
}

#[test]
fn a_seat_keeps_an_empty_node_but_not_a_replacement_that_never_initialized() {
    let mut ledger = cluster(&[("a", 1)], 1);
    seat(&mut ledger, &[("spare-0", "a")], NOW).unwrap();
    assert!(matches!(remove(&mut ledger, "a", Empty, &[]), Some(Blocker::Headroom(_))));
    let stored = Claim::clone(ledger.claims.get("a").unwrap());
    let stuck = Claim { is_replacement: true, conditions: long_true(&[REGISTERED]), ..stored };
    ledger.observe(Observation::Claim(seen("a", 2, stuck)), NOW);
    let blocker = remove(&mut ledger, "a", Empty, &[]);
    assert!(blocker.is_none(), "{blocker:?}");
}

#[test]
fn the_back_off_outlasts_swapped_seats_and_a_new_size_and_ends_with_a_node_that_holds() {
    let mut ledger = cluster(&[("a", 1)], 2);
    let at = |seconds| after(NOW, Duration::from_secs(seconds));
    let launch = |ledger: &mut Ledger, now, room| {
        let name = seat(ledger, &[("spare-0", "a"), ("spare-1", "new")], now).unwrap().remove(0);
        seat(ledger, &[("spare-1", "a"), ("spare-0", &name)], now).unwrap();
        add_node(ledger, &name, room);
        name
    };
    let fail = |ledger: &mut Ledger, now| {
        let name = launch(ledger, now, 0);
        assert_eq!(seat(ledger, &[("spare-1", "a"), ("spare-0", "new")], now), Err(Refusal::HostFull(host(&name))));
    };
    fail(&mut ledger, at(0));
    size_buffer(&mut ledger, 2, 0);
    size_buffer(&mut ledger, 3, 3);
    assert_eq!([14, 15].map(|second| held_back(&ledger, at(second))), [3, 0]);
    fail(&mut ledger, at(15));
    assert_eq!([44, 45].map(|second| held_back(&ledger, at(second))), [3, 0]);

    let good = launch(&mut ledger, at(45), 1);
    for _ in 0..2 {
        seat(&mut ledger, &[("spare-0", "a"), ("spare-1", &good)], at(45)).unwrap();
    }
    fail(&mut ledger, at(45));
    assert_eq!([59, 60].map(|second| held_back(&ledger, at(second))), [3, 0]);
}

#[test]
fn only_the_pods_whose_room_was_taken_lose_their_seats() {
    let names = ["a", "b", "c", "d", "e"];
    let mut ledger = cluster(&names.map(|name| (name, 1)), 5);
    let pods = [0, 1, 2, 3, 4].map(|index| format!("spare-{index}"));
    seat(&mut ledger, &pods.iter().map(String::as_str).zip(names).collect::<Vec<_>>(), NOW).unwrap();
    bind(&mut ledger, "web", "b");
    bind(&mut ledger, "db", "e");
    let mut order = ledger.standing_order(Standing::Headroom, NOW).unwrap();
    order.snapshot.supplies.clear();
    let Plan { placements, unplaced, .. } = order.plan().0.plan;
    let kept: Vec<_> = placements.into_iter().map(|placed| placed.host).collect();
    let mut lost: Vec<_> = unplaced.iter().flat_map(|left| &left.pods).map(|pod| &*pod.uid).collect();
    lost.sort_unstable();
    assert_eq!((kept, lost), (["a", "c", "d"].map(host).to_vec(), vec!["spare-1", "spare-4"]));
}
