//! How large each DaemonSet's next pod will be.

use std::collections::BTreeMap;
use std::sync::Arc;

use tenon_model::{DaemonSet, DaemonTemplate, LimitRange, Needs, Owner, Pod, Resources, SharedNeeds, Symbol};

use super::store::Store;

#[derive(Default)]
pub(super) struct Daemons {
    pub templates: Store<DaemonTemplate>,
    pub limit_ranges: Store<LimitRange>,
    /// By namespace and DaemonSet: how many of its bound pods have each size.
    sizes: BTreeMap<(Symbol, Symbol), BTreeMap<Resources, usize>>,
}

impl Daemons {
    pub fn add_bound(&mut self, pod: &Pod) {
        if let Owner::DaemonSet(name) = &pod.owner {
            let sizes = self.sizes.entry((pod.needs.namespace.clone(), name.clone())).or_default();
            *sizes.entry(pod.needs.requests.clone()).or_default() += 1;
        }
    }

    pub fn remove_bound(&mut self, pod: &Pod) {
        let Owner::DaemonSet(name) = &pod.owner else { return };
        let key = (pod.needs.namespace.clone(), name.clone());
        let Some(sizes) = self.sizes.get_mut(&key) else { return };
        match sizes.get_mut(&pod.needs.requests) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(sizes.remove(&pod.needs.requests)),
        }
        if sizes.is_empty() {
            self.sizes.remove(&key);
        }
    }

    /// Admission can make a daemon's pods larger than its template: a namespace's defaults, a sidecar, an overhead.
    pub fn as_admitted(&self) -> Vec<Arc<DaemonSet>> {
        let admitted = |template: &Arc<DaemonTemplate>| {
            let daemon = &template.daemon_set;
            // Of several LimitRanges, any may be applied first.
            let mut defaults = Resources::default();
            let ranges = self.limit_ranges.in_namespace(&daemon.needs.namespace);
            ranges.for_each(|range| defaults.raise_to(&range.default_requests));
            let mut requests = template.requests(&defaults);
            let seen = self.sizes.get(&(daemon.needs.namespace.clone(), daemon.name.clone()));
            seen.into_iter().flat_map(BTreeMap::keys).for_each(|size| requests.raise_to(size));
            let needs = SharedNeeds::new(Needs { requests, ..Needs::clone(&daemon.needs) });
            Arc::new(DaemonSet { needs, ..daemon.clone() })
        };
        self.templates.values().map(admitted).collect()
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::{Version, keys};

    use super::*;
    use crate::watch::{Change, Seen};

    #[test]
    fn a_daemon_is_as_large_as_its_largest_pod_until_the_last_such_pod_goes() {
        let mut daemons = Daemons::default();
        let daemon_set = DaemonSet { name: "agent".into(), ..DaemonSet::default() };
        let value = Some(DaemonTemplate { daemon_set, ..DaemonTemplate::default() });
        daemons.templates.apply(Change::Watched(Seen { key: "/agent".into(), version: Version(1), value }));
        let pods = [300, 300, 100].map(|cpu| Pod {
            owner: Owner::DaemonSet("agent".into()),
            needs: Needs { requests: Resources::from_iter([(keys::CPU, cpu)]), ..Needs::default() }.into(),
            ..Pod::default()
        });
        pods.iter().for_each(|pod| daemons.add_bound(pod));
        let sizes = pods.map(|pod| {
            daemons.remove_bound(&pod);
            daemons.as_admitted()[0].needs.requests.cpu
        });
        assert_eq!(sizes, [300, 100, 0]);
        assert!(daemons.sizes.is_empty());
    }
}
