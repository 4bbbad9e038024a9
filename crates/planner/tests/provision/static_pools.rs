//! Pools that keep a number of nodes.

use tenon_model::{Effect, Pool, keys};
use tenon_planner::{StaticNodes, plan_static};

use crate::fixtures::*;

fn fixed(pool: Pool) -> Pool {
    Pool { replicas: Some(1), ..pool }
}

fn nodes(world: World, count: usize) -> StaticNodes {
    plan_static(&world.0, &world.0.supplies[0], count)
}

#[test]
fn a_static_pool_launches_nothing_for_a_pod() {
    let world = World::new([fixed(pool("default", &[]))]).pending(1, app("web", 100));
    assert!(world.refusal().ends_with("it is static, so it launches no node for a pod"));
}

#[test]
fn its_nodes_hold_their_daemons_and_have_its_labels_and_min_values() {
    let pool = tainted(varied(pool("default", &[one_of("team", &["a"])]), &[(FAMILY, 4)]), "own", Effect::NoSchedule);
    let world = World::new([fixed(pool)]).daemon(app("agent", 2500).tolerating("own")).daemon(app("repelled", 9000));
    let StaticNodes { claims, obstacle } = nodes(world, 2);
    assert_eq!((claims.len(), obstacle), (2, None));
    for claim in &claims {
        assert_eq!((claim.requests.cpu, claim.requests.pods, claim.pods.len()), (2500, 1, 0));
        assert_eq!(listed(claim, keys::INSTANCE_TYPE), ["arm.4", "c.4", "m.4", "r.4"]);
        assert!(claim.labels.contains("team") && !claim.min_values.is_empty());
    }
}

#[test]
fn it_gets_as_many_as_can_be_had_and_the_reason_for_the_rest() {
    let catalog = with_reservations(&catalog(), &[("one", "m.4", "a", 2)]);
    for (pool, expected, reason) in [
        (limited(pool("default", &[]), keys::NODES, 3), 3, "limit of nodes=3"),
        (pool("default", &[one_of(keys::CAPACITY_TYPE, &["reserved"])]), 2, "reservations"),
        (pool("default", &[one_of(FAMILY, &["none"])]), 0, "match no instance type"),
    ] {
        let StaticNodes { claims, obstacle } = nodes(World::selling(&catalog, [fixed(pool)]), 5);
        assert!(claims.len() == expected && obstacle.as_ref().unwrap().contains(reason), "{obstacle:?}");
    }
}
