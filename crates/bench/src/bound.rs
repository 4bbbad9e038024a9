//! What a snapshot's pods would cost if both they and the nodes could be cut into fractions.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use microlp::{ComparisonOp, OptimizationDirection, Problem};
use tenon_model::{Price, Resources};
use tenon_planner::Snapshot;

use crate::fleet::daemon_requests;

/// In cores or GiB. The pods that are at least so large must be on nodes that are.
const SIZES: [f64; 9] = [0.0, 0.25, 0.5, 1.0, 1.9, 3.9, 7.8, 15.6, 31.2];

/// In cores, GiB and pods, so that the solver sees numbers of like size.
fn dimensions(resources: &Resources) -> [f64; 3] {
    [resources.cpu as f64 / 1e3, resources.memory as f64 / f64::from(1 << 30), resources.pods as f64]
}

/// No set of nodes from the snapshot's pools holds its workload pods, pending and running, for less.
///
/// Every node runs every DaemonSet. Only CPU, memory and pod slots count: selectors, topology and limits do not.
pub fn lower_bound(snapshot: &Snapshot) -> Result<Price> {
    let running = snapshot.hosts.iter().flat_map(|host| host.pods.values());
    let pods = running.chain(&snapshot.pending).filter(|pod| pod.is_workload());
    let pods: Vec<_> = pods.map(|pod| dimensions(&pod.needs.requests)).collect();

    let daemons = daemon_requests(snapshot);
    let (mut problem, mut nodes) = (Problem::new(OptimizationDirection::Minimize), Vec::new());
    for supply in &snapshot.supplies {
        let allowed = &supply.catalog.matching(&supply.pool.requirements) & &supply.available;
        // Offerings come cheapest first, and a type's dearer ones add nothing.
        let mut seen = BTreeSet::new();
        for offering in supply.catalog.members(&allowed).filter(|offering| seen.insert(offering.instance_type)) {
            let mut room = supply.catalog.type_of(offering).allocatable.clone();
            if daemons.fits_in(&room) {
                room -= &daemons;
                nodes.push((problem.add_var(offering.price.usd_per_hour(), (0.0, f64::INFINITY)), dimensions(&room)));
            }
        }
    }
    for (by, least) in [0, 1].into_iter().flat_map(|by| SIZES.map(|least| (by, least))) {
        for dimension in 0..3 {
            let wanted = pods.iter().filter(|size| size[by] >= least).map(|size| size[dimension]).sum();
            let large_enough = nodes.iter().filter(|(_, room)| room[by] >= least);
            let supplied: Vec<_> = large_enough.map(|(count, room)| (*count, room[dimension])).collect();
            if wanted > 0.0 {
                problem.add_constraint(supplied.as_slice(), ComparisonOp::Ge, wanted);
            }
        }
    }
    let solution = problem.solve()?.into_solution().ok().context("the linear programme was not solved")?;
    Ok(Price::from_usd_per_hour(solution.objective()))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tenon_model::{CapacityType, Catalog, InstanceType, Labels, Needs, Offering, Pod, Pool};
    use tenon_planner::Supply;

    use super::*;
    use crate::workloads::{MIB, cluster};

    fn amounts(millicores: i64, mebibytes: i64, pods: i64) -> Resources {
        Resources::from_iter([("cpu", millicores), ("memory", mebibytes * MIB), ("pods", pods)])
    }

    /// Beside the daemon, $1 buys 4 cores and 4 GiB, and $2 buys 2 cores and 16 GiB. Each has 10 pod slots.
    fn bound_of(pods: usize, millicores: i64, mebibytes: i64) -> f64 {
        let types = [amounts(4200, 4096 + 300, 11), amounts(2200, 16384 + 300, 11), amounts(100, 1 << 20, 1000)];
        let offerings = [(0, 1.0), (0, 1.5), (1, 2.0), (2, 0.001)].map(|(instance_type, usd)| Offering {
            instance_type,
            zone: "a".into(),
            capacity_type: CapacityType::OnDemand,
            price: Price::from_usd_per_hour(usd),
            labels: Labels::default(),
            stock: None,
        });
        let types = types.map(|allocatable| InstanceType { allocatable, ..InstanceType::default() });
        let catalog = Arc::new(Catalog::new(types.into(), offerings.into()));
        let (pool, available) = (Arc::new(Pool::default()), catalog.select(|_| true));
        let supplies = vec![Supply { pool, catalog, available, in_use: Resources::default() }];
        let needs = Needs { requests: amounts(millicores, mebibytes, 1), ..Needs::default() }.into();
        let pending = std::iter::repeat_n(Arc::new(Pod { needs, ..Pod::default() }), pods).collect();
        lower_bound(&Snapshot { supplies, ..cluster(pending) }).unwrap().usd_per_hour()
    }

    #[test]
    fn the_bound_buys_fractions_of_the_best_mix() {
        // 7 cores and 14 GiB are exactly 1.5 of the first type and 0.5 of the second.
        assert_eq!(bound_of(7, 1000, 2048), 2.5);
        // CPU alone binds, then memory alone, then pod slots alone.
        assert_eq!(bound_of(1, 1000, 1), 0.25);
        assert_eq!(bound_of(1, 1, 4096), 0.5);
        assert_eq!(bound_of(35, 1, 1), 3.5);
    }
}
