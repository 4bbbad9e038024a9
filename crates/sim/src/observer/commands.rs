//! The steps of a voluntary disruption: nothing that should have stopped one was there to be read.

use jiff::Timestamp;
use std::time::Duration;

use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};

use super::sight::{GRANT_LIFE, VERDICT_LIFE};
use super::{Findings, Observer, Rule, raw};
use crate::api_server::Object;
use crate::journal::{Moment, Request};
use crate::json::{is_true, items, text};

pub(super) struct Drain {
    /// The earliest that its verdict can date from.
    pub began: Timestamp,
    /// A pod has been evicted or a node committed, so the pause and the budgets have had their say.
    has_acted: bool,
    /// When the first eviction was sent that the controller must assume has happened.
    doubted: Option<Moment>,
}

impl Observer {
    pub(super) fn judge_command(
        &mut self,
        node: &ObjectKey,
        written: &Value,
        request: &Request,
        now: Moment,
        findings: &mut Findings,
    ) {
        let (old, new) = (raw::command(self.past.now(node)), raw::command(written));
        if (&old["id"], &old["phase"]) == (&new["id"], &new["phase"]) || self.is_doomed(&node.name) {
            if old["epoch"] != new["epoch"] && old["id"] == new["id"] {
                findings.count("commands taken over by a new leader");
            }
            return;
        }
        match text(&new["phase"]) {
            "" if raw::has_begun(&old) => findings.count("aborts of a drain"),
            "" => findings.count("aborts before the drain"),
            "fenced" => {
                findings.count(format!("nodes fenced as {}", text(&new["reason"])));
                let planned = self.sight.watched_until(request.replica, Kind::POD, request.sent.earlier_by(GRANT_LIFE));
                let pods = self.past.pods_since(&node.name, planned).filter(|pod| raw::must_move(&pod.value));
                self.planned.entry(text(&new["id"]).to_owned()).or_default().extend(pods.cloned());
            }
            "committed" => findings.count(format!("nodes committed as {}", text(&new["reason"]))),
            _ => {}
        }
        if !raw::has_begun(&new) {
            return;
        }
        self.judge_protection(&node.name, &new, request, now, findings);
        if !self.drains.contains_key(text(&new["id"])) {
            self.judge_pause(&node.name, request, findings);
            self.judge_budget(node, &new, request, findings);
            self.judge_replacements(&node.name, &new, request, findings);
            let drain = Drain { began: request.sent.earlier_by(VERDICT_LIFE).at, has_acted: false, doubted: None };
            self.drains.insert(text(&new["id"]).to_owned(), drain);
        }
        if new["phase"] == "committed" {
            self.judge_commit(&node.name, &new, request, now, findings);
            self.drains.get_mut(text(&new["id"])).into_iter().for_each(|drain| drain.has_acted = true);
        }
    }

    fn judge_commit(&self, node: &str, command: &Value, request: &Request, now: Moment, findings: &mut Findings) {
        let moving = self.past.pods_on(node, self.sight.final_list(request, node), raw::must_move);
        let Some(pod) = moving.iter().find(|pod| !raw::tolerates_disruption(&pod.value)) else { return };
        let longest_grace = moving.iter().map(|pod| raw::own_grace(&pod.value)).max().unwrap_or_default();
        if self.may_pass_pods(node, command) || self.is_due_within(node, longest_grace, now) {
            findings.count("excused: a commit under a terminationGracePeriod left pods to the forced path");
        } else {
            findings.broke(Rule::CommittedUndrained, format!("{node} is committed with {} on it", pod.key.name));
        }
    }

    fn may_pass_pods(&self, node: &str, command: &Value) -> bool {
        let grace = self.claim_of(node).and_then(|claim| raw::grace_period(self.past.now(claim)));
        command["reason"] == "Drifted" && grace.is_some()
    }

    pub(super) fn note_doubtful_eviction(&mut self, request: &Request) {
        let Some(pod) = self.past.present(Kind::POD).find(|pod| pod.key.name == request.name) else { return };
        let command = raw::command(self.past.now(&raw::node_key(text(&pod.value["spec"]["nodeName"]))));
        if let Some(drain) = self.drains.get_mut(text(&command["id"])) {
            drain.doubted.get_or_insert(request.sent);
        }
    }

    pub(super) fn judge_voluntary_eviction(
        &mut self,
        node: &str,
        command: &Value,
        request: &Request,
        now: Moment,
        findings: &mut Findings,
    ) {
        findings.count("voluntary evictions");
        self.judge_protection(node, command, request, now, findings);
        let Some(drain) = self.drains.get_mut(text(&command["id"])) else { return };
        let follows_a_doubt = drain.doubted.is_some_and(|sent| sent < self.sight.final_list(request, node));
        if !std::mem::replace(&mut drain.has_acted, true) && !follows_a_doubt {
            self.judge_pause(node, request, findings);
            self.judge_closed_budget(node, command, request, findings);
            self.judge_replacements(node, command, request, findings);
        }
    }

    fn judge_protection(&self, node: &str, command: &Value, request: &Request, now: Moment, findings: &mut Findings) {
        let (key, oldest) = (raw::node_key(node), request.sent.earlier_by(VERDICT_LIFE));
        let read = self.sight.read_with_final_list(request, node, &key).max(oldest);
        if self.past.since(&key, read).all(raw::is_vetoed) {
            findings.broke(Rule::ProtectionIgnored, format!("{node} is disrupted though it has do-not-disrupt"));
        }
        let listed = self.sight.final_list(request, node);
        let protected = self.past.pods_on(node, listed, |pod| raw::is_protected(pod, now.at));
        let Some(pod) = protected.first() else { return };
        if self.may_pass_pods(node, command) {
            findings.count("excused: drift with a terminationGracePeriod passed a protected pod");
        } else {
            let detail = format!("{node} is disrupted though its pod {} has do-not-disrupt", pod.key.name);
            findings.broke(Rule::ProtectionIgnored, detail);
        }
    }

    fn judge_pause(&self, node: &str, request: &Request, findings: &mut Findings) {
        let key = ObjectKey::global(Kind::NAMESPACE, "kube-system");
        if self.past.since(&key, self.sight.deciding_read(request, &key)).all(raw::is_paused) {
            findings.broke(Rule::PauseIgnored, format!("the removal of {node} begins during the pause"));
        }
    }

    fn judge_replacements(&self, node: &str, command: &Value, request: &Request, findings: &mut Findings) {
        for name in items(&command["replacements"]).iter().map(text) {
            findings.count("steps toward a replacement");
            let claim = ObjectKey::global(Kind::NODE_CLAIM, name);
            let was_never = |key: &ObjectKey, fit: fn(&Value) -> bool| {
                !self.past.since(key, self.sight.deciding_read(request, key)).any(fit)
            };
            let its_node = self.machine_of(&claim).map(|machine| raw::node_key(&machine.instance.node_name));
            if was_never(&claim, |claim| !raw::is_going(claim))
                || its_node.is_none_or(|key| was_never(&key, |node| is_true(node, "Ready") && !raw::is_deleting(node)))
            {
                let is_spare = self.has_lost_a_planned_pod(command) || self.was_given_other_pods(&claim, request);
                if is_spare && self.has_room_elsewhere(node, request) {
                    findings.count("excused: a replacement was not awaited, as the pods had room elsewhere");
                } else {
                    let detail = format!("{node} is drained toward {name}, which is gone, going or not Ready");
                    findings.broke(Rule::ReplacementUnfit, detail);
                }
            }
        }
    }

    /// Whether the other nodes together had the CPU for this one's pods, as far as the watches had shown.
    fn has_room_elsewhere(&self, node: &str, request: &Request) -> bool {
        let read = request.sent.earlier_by(VERDICT_LIFE);
        let known = self.sight.watched_until(request.replica, Kind::POD, read);
        let cpu = |pods: Vec<&Object>| pods.iter().map(|pod| raw::requested_millicores(&pod.value)).sum::<i64>();
        let room = self.past.keys(Kind::NODE).filter(|other| other.name != node).filter_map(|other| {
            let ready = self.past.since(other, read).find(|other| is_true(other, "Ready"))?;
            let used = cpu(self.past.pods_on(&other.name, known, |pod| !raw::is_deleting(pod)));
            Some((raw::millicores(&ready["status"]["allocatable"]["cpu"]) - used).max(0))
        });
        cpu(self.past.pods_on(node, read, raw::must_move)) <= room.sum()
    }

    /// kube-scheduler may have filled it, and the command then finds its pods another node.
    fn was_given_other_pods(&self, claim: &ObjectKey, request: &Request) -> bool {
        let ever = request.sent.earlier_by(Duration::MAX);
        self.machine_of(claim).is_some_and(|machine| {
            self.past.pods_since(&machine.instance.node_name, ever).any(|pod| raw::must_move(&pod.value))
        })
    }

    /// The record does not say which pods a replacement is for, so any that has gone may have been its only one.
    fn has_lost_a_planned_pod(&self, command: &Value) -> bool {
        self.planned.get(text(&command["id"])).into_iter().flatten().any(|pod| {
            let now = self.past.now(&pod.key);
            now["metadata"]["uid"] != *pod.uid || !raw::must_move(now)
        })
    }
}
