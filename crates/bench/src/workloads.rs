//! Pending pods, in a cluster that has one DaemonSet, the general-purpose pool and no nodes.

use std::sync::Arc;

use fastrand::Rng;
use tenon_model::{
    AffinityTerm, DaemonSet, Labels, Needs, Pod, Requirements, Resources, SharedNeeds, SpreadRule, ValueSet, keys,
};
use tenon_planner::{Snapshot, Supply};

use crate::supply::general_purpose;

pub(crate) const MIB: i64 = 1 << 20;
const NAMESPACE: &str = "default";
const CLASSES: usize = 500;

/// The replicas of one workload, which are labelled with its name.
pub(crate) struct Service {
    name: String,
    pub needs: Needs,
}

impl Service {
    fn new(name: String, millicores: i64, mebibytes: i64) -> Self {
        let amounts = [(keys::CPU, millicores), (keys::MEMORY, mebibytes * MIB), (keys::PODS, 1)];
        let needs = Needs { namespace: NAMESPACE.into(), requests: Resources::from_iter(amounts), ..Needs::default() };
        Self { name, needs }
    }

    /// From 100m to 4 CPUs, the smaller sizes more often, with 1 to 8 MiB a millicore. Of each twelve indexes, one
    /// runs one replica to a node, and `spread_in_twelve` spread theirs over the zones.
    pub fn random(index: usize, spread_in_twelve: usize, dice: &mut Rng) -> Self {
        let mut pick = |sizes: &[i64]| sizes[dice.usize(..sizes.len())];
        let millicores = pick(&[100, 250, 250, 500, 500, 1000, 1000, 2000, 4000]);
        let mut service = Self::new(format!("service-{index}"), millicores, millicores * pick(&[1, 2, 2, 4, 4, 8]));
        let selector = Some(Requirements::from_iter([("app", ValueSet::one_of([&service.name]))]));
        if index.is_multiple_of(12) {
            service.needs.anti_affinity.push(AffinityTerm {
                topology_key: keys::HOSTNAME.into(),
                selector,
                namespaces: [NAMESPACE.into()].into(),
                namespace_selector: None,
            });
        } else if index % 12 <= spread_in_twelve {
            service.needs.spread.push(SpreadRule {
                topology_key: keys::ZONE.into(),
                max_skew: 1,
                min_domains: 1,
                selector,
                honours_node_affinity: true,
                honours_taints: false,
            });
        }
        service
    }

    fn labels(&self) -> Labels {
        [("app", &self.name)].into_iter().collect()
    }

    pub fn replicas(&self, count: usize) -> Vec<Arc<Pod>> {
        let (labels, needs) = (self.labels(), SharedNeeds::new(self.needs.clone()));
        let template = Pod { labels, needs, unschedulable: true, ..Pod::default() };
        let named = |name: String| Arc::new(Pod { uid: name.as_str().into(), name: name.into(), ..template.clone() });
        (0..count).map(|replica| named(format!("{}-{replica}", self.name))).collect()
    }
}

pub(crate) fn cluster(pending: Vec<Arc<Pod>>) -> Snapshot {
    let agent = Service::new("agent".into(), 200, 300);
    let agent = DaemonSet { labels: agent.labels(), name: agent.name.into(), needs: agent.needs.into() };
    Snapshot {
        supplies: vec![general_purpose()],
        daemon_sets: vec![Arc::new(agent)],
        namespaces: [(NAMESPACE.into(), Labels::default())].into(),
        pending,
        ..Snapshot::default()
    }
}

/// The same cluster with another pool in place of its own.
pub fn on(supply: Supply, snapshot: Snapshot) -> Snapshot {
    Snapshot { supplies: vec![supply], ..snapshot }
}

/// 500 small pods and 500 large ones.
pub fn two_shapes() -> Snapshot {
    let shapes = [Service::new("small".into(), 900, 3100), Service::new("large".into(), 3500, 28 * 1024)];
    cluster(shapes.iter().flat_map(|shape| shape.replicas(500)).collect())
}

/// Services of mixed size. A third are spread over zones, and one in twelve runs at most 6 replicas, one to a node.
pub fn services(seed: u64, count: usize, most_replicas: usize) -> Snapshot {
    let mut dice = Rng::with_seed(seed);
    let pods = (0..count).flat_map(|index| {
        let service = Service::random(index, 4, &mut dice);
        let most = if service.needs.anti_affinity.is_empty() { most_replicas } else { most_replicas.min(6) };
        service.replicas(dice.usize(most.min(2)..=most))
    });
    cluster(pods.collect())
}

/// Exactly so many pods, in 500 classes. A third of the classes are spread over zones or run one to a node.
pub fn many_classes(seed: u64, pods: usize) -> Snapshot {
    let mut dice = Rng::with_seed(seed);
    let pending = (0..CLASSES).flat_map(|index| {
        let mut service = Service::random(index, 3, &mut dice);
        // No two classes may be taken for one.
        service.needs.requests.memory += index as i64 * 1024;
        service.replicas(pods / CLASSES + usize::from(index < pods % CLASSES))
    });
    cluster(pending.collect())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn many_classes_has_the_pods_and_the_classes_that_it_promises() {
        let pending = many_classes(1, 1234).pending;
        let classes: BTreeSet<_> = pending.iter().map(|pod| &*pod.needs).collect();
        let with_rules = classes.iter().filter(|needs| needs.spread.len() + needs.anti_affinity.len() > 0).count();
        assert_eq!((pending.len(), classes.len(), with_rules), (1234, 500, 168));
    }
}
