//! The steps of a voluntary disruption: nothing that should have stopped one was there to be read.

use jiff::Timestamp;
use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};

use super::sight::{GRANT_LIFE, VERDICT_LIFE};
use super::{Findings, Observer, Rule, raw};
use crate::journal::{Moment, Request};
use crate::json::{is_true, items, text};

pub(super) struct Drain {
    /// The earliest that its verdict can date from.
    pub began: Timestamp,
    has_evicted: bool,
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
            let drain = Drain { began: request.sent.earlier_by(VERDICT_LIFE).at, has_evicted: false };
            self.drains.insert(text(&new["id"]).to_owned(), drain);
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
        let drain = self.drains.get_mut(text(&command["id"]));
        if drain.is_some_and(|drain| !std::mem::replace(&mut drain.has_evicted, true)) {
            self.judge_replacements(node, command, request, findings);
        }
    }

    fn judge_protection(&self, node: &str, command: &Value, request: &Request, now: Moment, findings: &mut Findings) {
        let (key, oldest) = (raw::node_key(node), request.sent.earlier_by(VERDICT_LIFE));
        let read = self.sight.read_with_final_list(request, node, &key).max(oldest);
        if self.past.since(&key, read).all(raw::is_vetoed) {
            findings.broke(Rule::ProtectionIgnored, format!("{node} is disrupted though it has do-not-disrupt"));
        }
        let listed = self.sight.final_list(request, node).max(oldest);
        let protected = self.past.pods_on(node, listed, |pod| raw::is_protected(pod, now.at));
        let Some(pod) = protected.first() else { return };
        let grace = self.claim_of(node).and_then(|claim| raw::grace_period(self.past.now(claim)));
        if command["reason"] == "Drifted" && grace.is_some() {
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
                if self.has_lost_a_planned_pod(command) {
                    findings.count("excused: a replacement was not awaited, as a planned pod had gone");
                } else {
                    let detail = format!("{node} is drained toward {name}, which is gone, going or not Ready");
                    findings.broke(Rule::ReplacementUnfit, detail);
                }
            }
        }
    }

    /// The record does not say which pods a replacement is for, so any that has gone may have been its only one.
    fn has_lost_a_planned_pod(&self, command: &Value) -> bool {
        self.planned.get(text(&command["id"])).into_iter().flatten().any(|pod| {
            let now = self.past.now(&pod.key);
            now["metadata"]["uid"] != *pod.uid || !raw::must_move(now)
        })
    }
}
