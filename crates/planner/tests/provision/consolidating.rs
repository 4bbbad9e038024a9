//! Which nodes a review gives up, and for what.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{CapacityType, ConsolidationPolicy, DisruptionReason, Pool, Preference, Price, Resources, keys};
use tenon_planner::{Candidate, HostId, Move, PoolTotals, Prospects, Purchase, Review, rehearse, review};

use crate::fixtures::*;

/// Nodes of four CPUs, each with its hourly price and the millicores of its pods. All are candidates.
pub fn prospects(world: World, nodes: &[(&str, f64, &[i64])]) -> Prospects {
    let mut prospects = Prospects { snapshot: world.0, ..Prospects::default() };
    let pool = prospects.snapshot.supplies[0].pool.clone();
    for (name, price, sizes) in nodes {
        let pods = sizes.iter().enumerate().map(|(index, size)| app(name, *size).pod(&index.to_string()));
        let host = running(host(name, "a", 4000), pods);
        prospects.candidates.push(Candidate {
            host: host.id.clone(),
            pool: pool.clone(),
            pods: host.pods.values().cloned().collect(),
            recently_moved: 0,
            footprint: Resources::from_iter([(keys::NODES, 1)]),
            drifted_since: None,
            purchase: Some(Purchase { capacity_type: CapacityType::OnDemand, price: Price::from_usd_per_hour(*price) }),
        });
        prospects.snapshot.hosts.push(host);
    }
    let reasons = [DisruptionReason::Underutilized, DisruptionReason::Drifted];
    prospects.slots = reasons.map(|reason| ((pool.meta.name.clone(), reason), 10)).into();
    prospects
}

/// The first nodes are bought as these say.
pub fn bought_as(mut prospects: Prospects, capacity_types: &[CapacityType]) -> Prospects {
    for ((node, host), way) in prospects.candidates.iter_mut().zip(&mut prospects.snapshot.hosts).zip(capacity_types) {
        node.purchase.as_mut().unwrap().capacity_type = *way;
        host.labels = host.labels.with(keys::CAPACITY_TYPE, way.as_str());
    }
    prospects
}

fn sold_out() -> World {
    World::open().short_of(|_| true)
}

pub fn names(found: &Move) -> Vec<String> {
    found.hosts.iter().map(|(HostId::Claim(name) | HostId::Node(name))| name.to_string()).collect()
}

fn id(prospects: &Prospects, index: usize) -> HostId {
    prospects.candidates[index].host.clone()
}

#[test]
fn the_dearest_node_for_its_pods_goes_first_and_its_destination_stays() {
    let Review { moves, .. } = review(prospects(World::open(), &[("cheap", 0.01, &[1000]), ("dear", 0.02, &[1000])]));
    let [only] = &moves[..] else { panic!("{moves:?}") };
    assert_eq!(
        (names(only), only.plan.claims.len(), only.saving),
        (vec!["dear".to_owned()], 0, Price::from_usd_per_hour(0.02))
    );
}

#[test]
fn moves_of_one_review_share_neither_room_nor_a_budget_slot() {
    let nodes: [(&str, f64, &[i64]); 4] =
        [("a", 0.004, &[2000]), ("b", 0.003, &[2000]), ("c", 0.002, &[2000]), ("d", 0.001, &[2000])];
    let Review { moves, .. } = review(prospects(World::open(), &nodes));
    let destinations = moves.iter().flat_map(|found| &found.plan.placements).map(|placed| &placed.host);
    let touched: BTreeSet<_> = moves.iter().flat_map(|found| &found.hosts).chain(destinations).collect();
    assert_eq!((moves.iter().flat_map(names).count(), touched.len()), (2, 4));

    let mut one_slot = prospects(World::open(), &nodes);
    one_slot.slots.values_mut().for_each(|slots| *slots = 1);
    assert_eq!(review(one_slot).moves.iter().flat_map(names).count(), 1);
}

#[test]
fn a_node_inside_consolidate_after_takes_no_consolidated_pod() {
    let mut prospects = prospects(World::open(), &[("a", 0.001, &[1000]), ("busy", 0.001, &[1000])]);
    prospects.settling.insert(prospects.candidates.remove(1).host);
    let Review { moves, kept, .. } = review(prospects);
    assert!(moves.is_empty() && kept[0].cause.contains("no cheaper node"), "{kept:?}");
}

#[test]
fn every_offering_of_a_replacement_is_cheaper_than_what_it_replaces() {
    let mut replaced = 0;
    for cents in 1..60 {
        let (price, world) = (f64::from(cents) / 100.0, World::new([pool("any", &[any_capacity()])]));
        let catalog = world.0.supplies[0].catalog.clone();
        for found in review(prospects(world, &[("a", price, &[3000])])).moves {
            let allowed = catalog.matching(&found.plan.claims[0].requirements);
            let dearest = catalog.members(&allowed).map(|offering| offering.price).max().unwrap();
            assert_eq!([dearest, found.saving].into_iter().sum::<Price>(), Price::from_usd_per_hour(price));
            assert!(found.saving > Price(0) && listed(&found.plan.claims[0], keys::CAPACITY_TYPE) == ["spot"]);
            replaced += 1;
        }
    }
    assert!((1..59).contains(&replaced), "{replaced}");
}

#[test]
fn a_spot_node_is_deleted_but_not_swapped_for_spot() {
    let mut prospects = prospects(World::new([pool("any", &[any_capacity()])]), &[("a", 9.0, &[3000])]);
    prospects.candidates[0].purchase.as_mut().unwrap().capacity_type = CapacityType::Spot;
    assert!(review(prospects.clone()).kept[0].cause.contains("spot"));
    prospects.snapshot.hosts.push(host("free", "a", 4000));
    assert_eq!(review(prospects).moves.len(), 1);
}

#[test]
fn nodes_that_no_cheaper_one_replaces_alone_are_merged() {
    let catalog = catalog_of(vec![(instance_type("m", 8, 4, 0), 0.3)], &ZONES);
    let world = World::selling(&catalog, [pool("any", &[])]);
    let Review { moves, .. } =
        review(prospects(world, &[("a", 0.2, &[3000]), ("b", 0.2, &[3000]), ("c", 0.2, &[3000])]));
    let [only] = &moves[..] else { panic!("{moves:?}") };
    assert_eq!((only.hosts.len(), only.plan.claims.len(), only.saving), (2, 1, Price::from_usd_per_hour(0.1)));
}

#[test]
fn several_nodes_are_replaced_by_several() {
    let world = World::selling(&catalog_of(vec![(instance_type("m", 6, 4, 0), 0.22)], &ZONES), [pool("any", &[])]);
    let nodes: [(&str, f64, &[i64]); 3] = [("a", 0.2, &[1900; 2]), ("b", 0.2, &[1900; 2]), ("c", 0.2, &[1900; 2])];
    let Review { moves, .. } = review(prospects(world, &nodes));
    let [only] = &moves[..] else { panic!("{moves:?}") };
    assert_eq!((only.hosts.len(), only.plan.claims.len(), only.saving), (3, 2, Price::from_usd_per_hour(0.16)));
}

#[test]
fn nodes_of_different_pools_are_merged() {
    let catalog = catalog_of(vec![(instance_type("m", 8, 4, 0), 0.3)], &ZONES);
    let world = World::selling(&catalog, [pool("first", &[]), pool("second", &[])]);
    let mut prospects = prospects(world, &[("a", 0.2, &[3000]), ("b", 0.2, &[3000])]);
    prospects.candidates[1].pool = prospects.snapshot.supplies[1].pool.clone();
    assert!(review(prospects.clone()).moves.is_empty(), "the second pool has no budget");
    prospects.slots.insert(("second".into(), DisruptionReason::Underutilized), 1);
    assert_eq!(names(&review(prospects).moves[0]), ["a", "b"]);
}

#[test]
fn a_move_saves_a_twentieth_and_more_if_its_pods_have_been_moved_lately() {
    // A c.4 costs $0.16.
    for (price, recently_moved, moves) in [(0.168, 0, 0), (0.169, 0, 1), (0.228, 1, 0), (0.229, 1, 1)] {
        let mut prospects = prospects(World::open(), &[("a", price, &[3000])]);
        prospects.candidates[0].recently_moved = recently_moved;
        assert_eq!(review(prospects).moves.len(), moves, "{price}");
    }
}

#[test]
fn a_node_stays_if_its_pods_fit_elsewhere_only_in_a_way_that_kube_scheduler_would_miss() {
    for (room, moves) in [(1500, 0), (2600, 1)] {
        let mut prospects = prospects(sold_out(), &[("a", 0.1, &[1000, 750, 750, 500])]);
        prospects.snapshot.hosts.extend([host("x", "a", room), host("y", "a", 1500)]);
        let review = review(prospects);
        assert_eq!(review.moves.len(), moves, "{review:?}");
        assert!(review.kept.iter().all(|kept| kept.cause.contains("kube-scheduler")), "{review:?}");
    }
}

#[test]
fn pods_race_for_room_only_with_those_of_their_own_wave() {
    for (wave, moves) in [(None, 1), (Some(2), 1), (Some(1), 2)] {
        let mut prospects = prospects(sold_out(), &[("a", 0.2, &[1500]), ("b", 0.1, &[800])]);
        prospects.snapshot.hosts.iter_mut().for_each(|host| host.open = false);
        // If both are pending, the smaller pod may take the only room for the larger.
        prospects.snapshot.hosts.extend([host("x", "a", 1500), host("y", "a", 900)]);
        assert_eq!(review(Prospects { wave, ..prospects }).moves.len(), moves, "{wave:?}");
    }
}

#[test]
fn the_room_that_one_wave_takes_is_gone_for_the_next() {
    for (room, removed) in [(2400, 1), (4800, 2)] {
        let mut prospects = prospects(sold_out(), &[("a", 0.2, &[2400]), ("b", 0.1, &[1500, 800])]);
        prospects.snapshot.hosts.iter_mut().for_each(|host| host.open = false);
        // The pods of b race for x, unless z still has room.
        prospects.snapshot.hosts.extend([host("x", "a", 1500), host("y", "a", 900), host("z", "a", room)]);
        let review = review(Prospects { wave: Some(1), ..prospects });
        assert_eq!(review.moves.iter().flat_map(names).count(), removed, "{review:?}");
    }
}

#[test]
fn every_node_of_a_large_fleet_is_examined_in_one_review() {
    let names: Vec<_> = (0..300).map(|index| format!("n{index}")).collect();
    // The one node with anything to gain is the last in rank.
    let nodes = names.iter().map(|name| (name.as_str(), 0.16, &[3900][..])).chain([("last", 0.15, &[1000][..])]);
    let Review { moves, kept, .. } = review(prospects(World::open(), &nodes.collect::<Vec<_>>()));
    assert_eq!((moves.iter().flat_map(self::names).collect::<Vec<_>>(), kept.len()), (vec!["last".to_owned()], 300));
}

#[test]
fn consolidation_keeps_the_preferences_that_are_met_and_is_not_held_up_by_the_others() {
    for (preferred, moves) in [("a", 0), ("c", 1)] {
        let mut prospects = prospects(sold_out(), &[("old", 0.1, &[])]);
        let pod = app("web", 1000).preferring(Preference::Node(one_of(keys::ZONE, &[preferred]))).pod("x");
        prospects.snapshot.hosts = vec![running(host("old", "a", 4000), [pod]), host("free", "b", 4000)];
        prospects.candidates[0].pods = prospects.snapshot.hosts[0].pods.values().cloned().collect();
        assert_eq!(review(prospects).moves.len(), moves, "{preferred}");
    }
}

#[test]
fn a_balanced_pool_weighs_the_saving_against_the_disruption() {
    for (pool_price, moves) in [(1.0, 1), (1.1, 0)] {
        let mut prospects = prospects(World::open(), &[("a", 0.1, &[1000])]);
        prospects.snapshot.hosts.push(host("free", "a", 4000));
        let pool = Arc::make_mut(&mut prospects.candidates[0].pool);
        pool.policy = ConsolidationPolicy::Balanced;
        prospects.totals.insert(
            pool.meta.name.clone(),
            PoolTotals { price: Price::from_usd_per_hour(pool_price), disruption: 10.0 },
        );
        assert_eq!(review(prospects).moves.len(), moves, "{pool_price}");
    }
}

#[test]
fn drift_takes_the_longest_drifted_first_at_any_price_and_shuns_other_drifted_nodes() {
    let mut prospects = prospects(World::open(), &[("newer", 0.0, &[1000]), ("older", 0.0, &[1000])]);
    for (candidate, second) in prospects.candidates.iter_mut().zip([9, 1]) {
        (candidate.drifted_since, candidate.purchase) = (Some(Timestamp::constant(second, 0)), None);
    }
    prospects.drifted = [id(&prospects, 0), id(&prospects, 1)].into();
    let Review { moves, .. } = review(prospects.clone());
    assert_eq!(
        moves.iter().map(|found| (names(found).concat(), found.plan.claims.len())).collect::<Vec<_>>(),
        [("older".into(), 1), ("newer".into(), 1)]
    );

    prospects.snapshot.supplies.clear();
    assert_eq!(review(prospects.clone()).moves[0].plan.placements[0].host, id(&prospects, 0));
    prospects.snapshot.hosts[0].open = false;
    prospects.candidates.remove(0);
    assert!(review(prospects).kept[0].cause.contains("would get no node"));
}

#[test]
fn a_rehearsal_keeps_a_tight_packing_and_otherwise_looks_further() {
    let sizes = [2000, 1600, 1200, 1200, 1200, 800];
    let pods: Vec<_> =
        sizes.iter().enumerate().map(|(index, size)| Arc::new(app("web", *size).pod(&index.to_string()))).collect();
    let mut snapshot = World::open().host(host("a", "a", 4000)).host(host("b", "a", 4000)).0;
    let routed =
        pods.iter().zip([0, 1, 1, 1, 0, 0]).map(|(pod, to)| (pod.uid.clone(), snapshot.hosts[to].id.clone())).collect();
    snapshot.pending = pods;
    let plan = rehearse(snapshot.clone(), &routed);
    assert_eq!((on_hosts(&plan), plan.claims.len()), (6, 0));

    snapshot.hosts[0].open = false;
    assert!(unplaced(&rehearse(snapshot.clone(), &routed)) > 0);
    snapshot.hosts.push(host("c", "a", 8000));
    assert_eq!(on_hosts(&rehearse(snapshot, &routed)), 6);
}

#[test]
fn a_preference_that_is_met_is_kept_beside_one_that_is_not() {
    let mut prospects = prospects(sold_out(), &[("a", 0.1, &[]), ("b", 0.1, &[])]);
    let web = app("web", 100).preferring(Preference::AntiAffinity(pods_of("web", keys::HOSTNAME)));
    let web = web.preferring(Preference::Node(one_of(keys::ZONE, &["c"])));
    for (host, candidate) in prospects.snapshot.hosts.iter_mut().zip(&mut prospects.candidates) {
        *host = running(host.clone(), [web.pod(&host.id.to_string())]);
        candidate.pods = host.pods.values().cloned().collect();
    }
    assert!(review(prospects.clone()).moves.is_empty());
    prospects.snapshot.ignores_preferences = true;
    assert_eq!(review(prospects).moves.len(), 1);
}

#[test]
fn a_replacement_under_way_pushes_no_other_into_a_lighter_pool() {
    let mut world = World::new([Pool { weight: 9, ..limited(pool("heavy", &[]), keys::NODES, 2) }, pool("light", &[])]);
    world.0.supplies[0].in_use.set(keys::NODES, 2);
    let mut prospects = prospects(world, &[("a", 0.16, &[3000]), ("b", 0.16, &[3000])]);
    for (host, candidate) in prospects.snapshot.hosts.iter_mut().zip(&mut prospects.candidates) {
        (host.labels, candidate.drifted_since) = (host.labels.with(keys::NODE_POOL, "heavy"), Some(Timestamp::MIN));
    }
    let Review { moves, kept, .. } = review(prospects);
    assert_eq!(moves.iter().map(|found| found.plan.claims[0].pool.as_str()).collect::<Vec<_>>(), ["heavy"]);
    assert!(kept[0].cause.contains("limits of its NodePool"), "{kept:?}");
}

#[test]
fn pods_that_must_be_together_move_together_though_one_would_fit_elsewhere() {
    let mut prospects = prospects(World::open(), &[("a", 0.5, &[])]);
    let pods = [app("cache", 500).pod("x"), app("web", 2000).near("cache", keys::HOSTNAME).pod("x")];
    prospects.snapshot.hosts = vec![running(host("a", "a", 4000), pods)];
    prospects.candidates[0].pods = prospects.snapshot.hosts[0].pods.values().cloned().collect();
    prospects.candidates[0].drifted_since = Some(Timestamp::MIN);
    prospects.snapshot.hosts.push(host("small", "a", 600));
    assert_eq!(review(prospects).moves[0].plan.claims[0].pods.len(), 2);
}

#[test]
fn a_move_that_would_take_away_the_companion_of_another_is_deferred_for_either_reason() {
    for is_drifted in [true, false] {
        let mut prospects = prospects(World::open(), &[("first", 0.5, &[]), ("second", 0.5, &[])]);
        let pods = [app("web", 2000).near("cache", keys::ZONE).pod("x"), app("cache", 500).pod("x")];
        for ((node, host), pod) in prospects.candidates.iter_mut().zip(&mut prospects.snapshot.hosts).zip(pods) {
            *host = running(host.clone(), [pod]);
            (host.open, node.pods) = (false, host.pods.values().cloned().collect());
        }
        prospects.candidates[0].drifted_since = Some(Timestamp::MIN);
        prospects.candidates[1].drifted_since = is_drifted.then_some(Timestamp::MAX);
        prospects.snapshot.hosts.push(host("elsewhere", "b", 600));
        prospects.snapshot.hosts.push(host("nearby", "a", 2000));
        prospects.snapshot.supplies.clear();
        let second = id(&prospects, 1);
        let Review { moves, kept, deferred } = review(prospects);
        assert_eq!(moves.iter().flat_map(names).collect::<Vec<_>>(), ["first"]);
        assert_eq!((deferred, kept.len()), ([second].into(), 1));
        assert!(kept.iter().all(|node| node.cause.contains("later round")), "{kept:?}");
    }
}
