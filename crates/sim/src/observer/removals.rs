//! What cannot be undone: removing a pod, deleting a claim or Node, and terminating an instance.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};

use super::sight::VERDICT_LIFE;
use super::{Findings, Observer, ROUNDING, Rule, raw};
use crate::api_server::Object;
use crate::faults::Verb;
use crate::journal::{Moment, Request};
use crate::json::{items, text, time};
use crate::kinds::beside;

impl Observer {
    /// Whether the node's pods lose every right to stay within this time. It does not trust the controller's stamp.
    pub(super) fn is_due_within(&self, node: &str, wait: Duration, now: Moment) -> bool {
        let claim = self.claim_of(node).map_or(&Value::Null, |claim| self.past.now(claim));
        let drain = self.drains.get(text(&raw::command(self.past.now(&raw::node_key(node)))["id"]));
        let began = time(&claim["metadata"]["deletionTimestamp"]).into_iter().chain(drain.map(|it| it.began)).min();
        let deadline = began.zip(raw::grace_period(claim)).map(|(began, grace)| raw::plus(began, grace));
        deadline.is_some_and(|deadline| deadline <= raw::plus(now.at, wait + ROUNDING))
            || self.machines.get(node).is_some_and(|machine| machine.is_broken(now))
    }

    pub(super) fn judge_pod_removal(&mut self, pod: &Object, request: &Request, now: Moment, findings: &mut Findings) {
        let (name, node) = (&pod.key.name, text(&pod.value["spec"]["nodeName"]));
        self.evicted.insert(pod.uid.clone());
        if self.is_doomed(node) && self.is_due_within(node, raw::own_grace(&pod.value), now) {
            return findings.count("excused: a pod was removed at its node's deadline");
        }
        // The preconditions make this atomic, so no read is late enough to excuse it.
        if raw::is_protected(&pod.value, now.at) {
            return findings.broke(Rule::ProtectedPodLost, format!("{name} is removed from {node}"));
        }
        if request.verb != Verb::Evict {
            return findings.broke(Rule::PodKilledUndrained, format!("{name} is deleted from {node}, not evicted"));
        }
        let key = raw::node_key(node);
        let states = || self.past.since(&key, request.sent.earlier_by(VERDICT_LIFE));
        if !states().any(|node| node.is_null() || raw::is_out_of_load_balancers(node)) {
            findings.broke(Rule::EvictionBehindLoadBalancer, format!("{name} is evicted while {node} takes traffic"));
        }
        match states().map(raw::command).filter(raw::has_begun).last() {
            _ if self.is_doomed(node) => findings.count("evictions from a deleted node"),
            Some(command) => self.judge_voluntary_eviction(node, &command, request, now, findings),
            None => {
                findings.broke(Rule::EvictionOutsideDrain, format!("{name} is evicted, and {node} is not draining"))
            }
        }
    }

    /// Without this, a controller could dodge every rule of voluntary disruption by deleting first.
    pub(super) fn judge_deletion(&self, key: &ObjectKey, request: &Request, now: Moment, findings: &mut Findings) {
        let machine = if key.kind == Kind::NODE { self.machines.get(&key.name) } else { self.machine_of(key) };
        let Some(machine) = machine.filter(|machine| machine.instance.is_alive()) else { return };
        let name = &machine.instance.node_name;
        let node = raw::node_key(name);
        let is_open = |node: &Value| raw::label(node, "karpenter.sh/registered") == "true";
        if self.is_doomed(name) || !self.past.since(&node, request.sent).all(is_open) {
            return;
        }
        if raw::command(self.past.now(&node))["phase"] == "committed" {
            findings.count("claims deleted after a commit");
        } else if machine.is_given_up(now) {
            findings.count("claims deleted on EC2's word");
        } else if machine.claim.as_ref().is_some_and(|claim| raw::has_expired(self.past.now(claim), now.at)) {
            findings.count("claims deleted on expiry");
        } else {
            let detail =
                format!("the {} {} is deleted with no commit and nothing to force it", key.kind.name, key.name);
            findings.broke(Rule::DeletionWithoutCause, detail);
        }
    }

    pub(super) fn judge_termination(&self, node: &str, request: &Request, now: Moment, findings: &mut Findings) {
        findings.count("instances terminated");
        let listed = self.sight.final_list(request, node);
        let mut harm = Findings::default();
        for pod in self.past.pods_on(node, listed, |pod| raw::is_protected(pod, now.at)) {
            harm.broke(Rule::ProtectedPodLost, format!("{node} is terminated under {}", pod.key.name));
        }
        for pod in self.past.pods_on(node, listed, |pod| raw::is_at_work(pod, now.at)) {
            if self.came_through_the_taint(pod, node) {
                findings.count("excused: a pod that tolerates the taint came during the drain");
            } else if !raw::is_protected(&pod.value, now.at) {
                harm.broke(Rule::PodKilledUndrained, format!("{node} is terminated under {}", pod.key.name));
            }
        }
        // Attachments have no field selector, so they are known only by watch.
        let watched =
            self.sight.watched_until(request.replica, Kind::VOLUME_ATTACHMENT, listed.earlier_by(VERDICT_LIFE));
        for volume in self.volumes_left(node, watched) {
            harm.broke(Rule::VolumeStillAttached, format!("{node} is terminated with {volume} attached"));
        }
        if harm.broken.is_empty() {
            let at_work = self.past.pods_on(node, now, |pod| raw::is_at_work(pod, now.at));
            if at_work.iter().any(|pod| !self.came_through_the_taint(pod, node)) {
                findings.count("excused: a pod was bound after the final list");
            }
            if !self.volumes_left(node, now).is_empty() && !self.is_due_within(node, Duration::ZERO, now) {
                findings.count("excused: the watch had not shown an attached volume");
            }
        } else if self.is_due_within(node, Duration::ZERO, now) {
            findings.count("excused: an instance was terminated at its deadline");
        } else {
            findings.broken.extend(harm.broken);
        }
    }

    /// Such a pod would come back for ever, so one that follows another that the drain has outlasted is left alone.
    fn came_through_the_taint(&self, pod: &Object, node: &str) -> bool {
        let closed = self.past.true_since(&raw::node_key(node), raw::is_out_of_load_balancers);
        let bound = self.past.true_since(&pod.key, |pod| pod["spec"]["nodeName"] == node);
        let Some(closed) = closed.filter(|closed| bound > Some(*closed)) else { return false };
        let came_first = |other: &Arc<Object>| {
            let is_gone = raw::is_going(self.past.now(&other.key));
            other.uid != pod.uid && is_gone && raw::is_workload(&other.value) && raw::tolerates_disruption(&other.value)
        };
        raw::tolerates_disruption(&pod.value)
            && !self.evicted.contains(&pod.uid)
            && self.past.pods_since(node, closed).any(came_first)
    }

    /// Attached since that moment, and of no pod that is still there.
    fn volumes_left(&self, node: &str, since: Moment) -> Vec<&str> {
        let mut in_use = Vec::new();
        for pod in self.past.present(Kind::POD).filter(|pod| pod.value["spec"]["nodeName"] == node) {
            for volume in items(&pod.value["spec"]["volumes"]) {
                let claim = beside(&pod.key, Kind::VOLUME_CLAIM, text(&volume["persistentVolumeClaim"]["claimName"]));
                in_use.push(text(&self.past.now(&claim)["spec"]["volumeName"]));
            }
        }
        let attachments = self.past.present(Kind::VOLUME_ATTACHMENT);
        let here = attachments.filter(|it| self.past.since(&it.key, since).all(|it| it["spec"]["nodeName"] == node));
        let volumes = here.map(|attachment| text(&attachment.value["spec"]["source"]["persistentVolumeName"]));
        volumes.filter(|volume| !in_use.contains(volume)).collect()
    }
}
