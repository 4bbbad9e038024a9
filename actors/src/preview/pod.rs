//! Where one pod is or will go, and what each pool makes of it.

use std::sync::Arc;

use tenon_model::Pod;
use tenon_planner::PoolVerdict;

use super::stage::{Stage, successor};
use super::{Machine, NotFound, PodExplanation, PodOutcome, PoolAnswer, Preview};
use crate::ledger::Observation;

pub(super) fn explain(preview: &Preview, namespace: &str, name: &str) -> Result<PodExplanation, NotFound> {
    let path = format!("{namespace}/{name}");
    let Some(pod) = preview.scene.pods().find(|pod| *pod.name == *name && pod.needs.namespace == namespace) else {
        let paths: Vec<_> = preview.scene.pods().map(Pod::path).collect();
        return Err(NotFound::among("pod", &path, paths.iter().map(String::as_str)));
    };
    let (mut stage, pod) = (Stage::new(preview), Arc::new(pod.clone()));
    let mut notes = stage.notes();
    let is_unmarked = pod.must_move() && pod.node.is_none() && pod.heading_to.is_none() && !pod.unschedulable;
    if is_unmarked {
        stage.put(Observation::Pod, &path, Some(successor(&pod)));
        notes.push(
            "kube-scheduler has not marked the pod unschedulable: it has a scheduling gate or another scheduler, or \
             is yet to be tried. This is what Tenon does once it is marked."
                .to_owned(),
        );
    }
    let pools = if pod.is_workload() { stage.pool_answers(&pod) } else { Vec::new() };
    let (outcome, message, node) = match is_unmarked || stage.ledger.seeks_room(&pod) {
        true => stage.find_room(&pod),
        false => stage.as_it_stands(&pod),
    };
    let requests = pod.needs.requests.clone();
    Ok(PodExplanation { basis: preview.basis(notes), pod: path, requests, outcome, message, node, pools })
}

type Answer = (PodOutcome, String, Option<Machine>);

impl Stage<'_> {
    fn machine_named(&self, node: &str) -> Option<Machine> {
        self.machines.get(&self.ledger.host_named(node)?).cloned()
    }

    fn as_it_stands(&self, pod: &Pod) -> Answer {
        let at = |node: &str, outcome, message| (outcome, message, self.machine_named(node));
        let needs_none = |cause: &str| (PodOutcome::NeedsNoNode, format!("It needs no node: {cause}."), None);
        match (&pod.node, &pod.heading_to) {
            _ if pod.finished => needs_none("it has finished"),
            _ if pod.deleted_at.is_some() => needs_none("it is being deleted"),
            (Some(node), _) => at(node, PodOutcome::Bound, format!("It is on {node}.")),
            (None, Some(node)) => {
                at(node, PodOutcome::ExistingNode, format!("kube-scheduler has chosen {node} for it."))
            }
            (None, None) => needs_none("it is a daemon's pod, which belongs to one node, and none is launched for it"),
        }
    }

    /// Among all the pods that wait, as the provisioner would.
    fn find_room(&mut self, pod: &Pod) -> Answer {
        self.start_all();
        self.provision();
        let leaves = pod.node.as_ref().map(|node| format!("Its node, {node}, is leaving. ")).unwrap_or_default();
        if let Some(left) = self.unplaced.iter().find(|left| left.pods.iter().any(|one| one.uid == pod.uid)) {
            return (PodOutcome::Unplaced, format!("{leaves}It gets no node: {}.", left.reason), None);
        }
        let node = self.ledger.pod_at(&pod.path()).and_then(|placed| placed.node.clone()).unwrap_or_default();
        let host = self.ledger.host_named(&node);
        let (outcome, message) =
            match self.deeds.iter().any(|deed| deed.launches.iter().any(|id| Some(id) == host.as_ref())) {
                true => (PodOutcome::NewNode, "Tenon would launch a node for it.".to_owned()),
                false => (PodOutcome::ExistingNode, format!("It has room on {node}.")),
            };
        (outcome, leaves + &message, self.machine_named(&node))
    }

    fn pool_answers(&self, pod: &Arc<Pod>) -> Vec<PoolAnswer> {
        let Ok((mut snapshot, pod)) = self.ledger.snapshot_for(pod, self.now) else { return Vec::new() };
        self.prepare(&mut snapshot);
        let verdicts = tenon_planner::explain_pod(&snapshot, &pod).diagnosis.pools;
        let answer = |PoolVerdict { pool, obstacle, cheapest, .. }| {
            let offer = cheapest.map(|it| {
                format!("{} {} in {}, at {}", it.capacity_type.as_str(), it.instance_type, it.zone, it.price)
            });
            let message = obstacle.as_ref().map(ToString::to_string).or(offer).unwrap_or_default();
            PoolAnswer { name: pool, fits: obstacle.is_none(), message }
        };
        let unready = self.pools.values().filter_map(|pool| {
            Some(PoolAnswer { name: pool.meta.name.clone(), fits: false, message: self.preview.why_not_ready(pool)? })
        });
        verdicts.into_iter().map(answer).chain(unready).collect()
    }
}
