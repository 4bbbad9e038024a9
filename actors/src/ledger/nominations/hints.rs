//! Which pods should have `status.nominatedNodeName` written, so that kube-scheduler follows the plan.

use std::collections::BTreeSet;
use std::mem::take;
use std::sync::Arc;

use tenon_model::{Pod, Symbol, Version, keys};
use tenon_planner::HostId;

use super::Nominee;
use crate::ledger::Ledger;

/// kube-scheduler clears the field whenever it tries the pod and fails, as it does until the node is ready.
const MOST_WRITES: u8 = 5;
const LARGE_MILLICORES: i64 = 1000;
const LARGE_MEMORY: i64 = 4 << 30;

/// How many hints a pod may get, given the pods before it on its node. A nominated pod counts in a spread on its own
/// node only, so siblings that are spread over zones would block each other there. One of them gets one try, if it is
/// large enough for smaller pods to leave it no room.
pub(super) fn writes_allowed<'a>(pod: &Pod, earlier: impl IntoIterator<Item = &'a Pod>) -> u8 {
    if pod.needs.spread.iter().all(|rule| rule.topology_key == keys::HOSTNAME) {
        return MOST_WRITES;
    }
    let is_large = pod.needs.requests.cpu >= LARGE_MILLICORES || pod.needs.requests.memory >= LARGE_MEMORY;
    u8::from(is_large && earlier.into_iter().all(|other| other.needs.spread != pod.needs.spread))
}

/// kube-scheduler does not write what is there already, so on a pod with a volume a hint may stand for its notice of a
/// slow binding, which keeps the node.
fn is_only_a_hint(pod: &Pod) -> bool {
    pod.is_hinted && pod.volume_claims.is_empty()
}

/// The writes that have been handed out for one nomination.
#[derive(Default)]
pub(super) struct Writes {
    count: u8,
    /// The last was conditional on this version. Until the watch shows another, its outcome is unknown.
    at: Option<Version>,
}

impl Nominee {
    /// `pod` is as it stands now. What someone else has written there is left alone.
    pub(super) fn lacks_hint(&self, pod: &Pod, node: &Symbol) -> bool {
        pod.heading_to.as_ref().is_none_or(|other| is_only_a_hint(pod) && other != node)
            && self.writes.count < self.writes_allowed
            && self.writes.at != Some(pod.version)
    }

    /// It still has its first hint, so kube-scheduler has not failed to place it since.
    pub(super) fn awaits_turn(&self, pod: &Pod) -> bool {
        pod.is_hinted && self.writes.count <= 1
    }
}

/// What is to be put right, besides the hints that a node waits for before it opens.
pub(crate) struct Corrections {
    /// Hosts that are registered, and have nominees whose hints were lost.
    pub lacking: BTreeSet<HostId>,
    /// Pods whose hints name a node that they are no longer planned for.
    pub stale: Vec<Arc<Pod>>,
}

impl Ledger {
    /// The host's Node and the pods to point at it. No version of a pod is handed out twice.
    pub(in crate::ledger) fn take_hints(&mut self, host: &HostId) -> Option<(Symbol, Vec<Arc<Pod>>)> {
        let node = self.member(host).filter(|member| self.is_open(member))?.node?.meta.name.clone();
        let pods = self.term.nominations.by_host.get_mut(host)?.iter_mut().filter_map(|(uid, nominee)| {
            let pod = self.unbound.get(uid).filter(|pod| nominee.lacks_hint(pod, &node))?;
            nominee.writes = Writes { count: nominee.writes.count + 1, at: Some(pod.version) };
            Some(pod.clone())
        });
        let pods = pods.collect();
        Some((node, pods))
    }

    /// Whether the watch has yet to show what became of a hint for one of these hosts.
    pub(in crate::ledger) fn awaits_hints(&self, group: &[HostId]) -> bool {
        let mut nominees = group.iter().filter_map(|host| self.term.nominations.by_host.get(host)).flatten();
        nominees.any(|(uid, nominee)| self.unbound.get(uid).is_some_and(|pod| nominee.writes.at == Some(pod.version)))
    }

    pub(in crate::ledger) fn has_corrections(&self) -> bool {
        self.term.nominations.has_new_plan || !self.term.nominations.lacking_hints.is_empty()
    }

    pub(in crate::ledger) fn take_corrections(&mut self) -> Corrections {
        let has_new_plan = take(&mut self.term.nominations.has_new_plan);
        let stale = self.unbound.values().take_while(|_| has_new_plan).filter(|pod| self.has_stale_hint(pod));
        Corrections { stale: stale.cloned().collect(), lacking: take(&mut self.term.nominations.lacking_hints) }
    }

    fn has_stale_hint(&self, pod: &Pod) -> bool {
        let Some(hinted) = pod.heading_to.as_ref().filter(|_| is_only_a_hint(pod)) else { return false };
        let planned = self.term.nominations.host_of.get(&pod.uid).and_then(|host| self.member(host)?.node);
        planned.is_none_or(|node| node.meta.name != *hinted)
    }
}
