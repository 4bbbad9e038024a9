//! A pool's disruption budgets, at the moment that a command begins to drain.

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey};

use super::{Findings, Observer, Rule, raw};
use crate::journal::{Moment, Request};
use crate::json::{is_true, items, text};

impl Observer {
    pub(super) fn judge_budget(&self, node: &ObjectKey, command: &Value, request: &Request, findings: &mut Findings) {
        let pool = ObjectKey::global(Kind::NODE_POOL, raw::label(self.past.now(node), raw::POOL));
        let read = self.sight.deciding_read(request, &pool);
        // The pool's other nodes are known only by watch, as a command never lists the cluster.
        let watched = [Kind::NODE, Kind::NODE_CLAIM].map(|kind| self.sight.watched_until(request.replica, kind, read));
        let known = watched[0].min(watched[1]);

        let (mut all, mut down) = (0, 1);
        let is_member = |node: &Value| raw::is_initialized(node) && pool.name == raw::label(node, raw::POOL);
        for other in self.past.keys(Kind::NODE).filter(|other| self.past.since(other, known).any(is_member)) {
            let is_alive = self.machines.get(&other.name).is_some_and(|machine| machine.instance.is_alive());
            let was_down = self.has_been_down(other, known);
            let its_command = raw::command(self.past.now(other));
            let goes_too = !its_command.is_null() && its_command["id"] == command["id"];
            all += u64::from(other == node || is_alive || !was_down);
            down += u64::from(other != node && is_alive && (was_down || goes_too || raw::has_begun(&its_command)));
        }
        let (reason, most) = (text(&command["reason"]), self.most_allowed(&pool, command, all, request));
        if down > most {
            let detail = format!("{} makes {down} of {all} nodes down, and {reason} allows {most}", node.name);
            findings.broke(Rule::BudgetExceeded, detail);
        } else if down > 1 {
            findings.count("drains beside other nodes that are down");
        }
    }

    /// By the first eviction others may have gone down, but only a closed budget must stop it.
    pub(super) fn judge_closed_budget(&self, node: &str, command: &Value, request: &Request, findings: &mut Findings) {
        let pool = ObjectKey::global(Kind::NODE_POOL, raw::label(self.past.now(&raw::node_key(node)), raw::POOL));
        if self.most_allowed(&pool, command, 1, request) == 0 {
            findings.broke(Rule::BudgetExceeded, format!("the first eviction from {node} meets a budget of 0"));
        }
    }

    /// At any time since the deciding read.
    fn most_allowed(&self, pool: &ObjectKey, command: &Value, nodes: u64, request: &Request) -> u64 {
        let (read, reason) = (self.sight.deciding_read(request, pool), text(&command["reason"]));
        let at_both_ends = |pool| [read.at, request.sent.at].map(|at| allowed(pool, reason, nodes, at));
        self.past.since(pool, read).flat_map(at_both_ends).max().unwrap_or_default()
    }

    fn has_been_down(&self, node: &ObjectKey, since: Moment) -> bool {
        self.past
            .since(node, since)
            .all(|node| raw::is_deleting(node) || (raw::is_initialized(node) && !is_true(node, "Ready")))
            || self.claim_of(&node.name).is_some_and(|claim| self.past.since(claim, since).all(raw::is_deleting))
    }
}

fn allowed(pool: &Value, reason: &str, nodes: u64, now: Timestamp) -> u64 {
    let default = json!([{"nodes": "10%"}]);
    let budgets = items(pool["spec"]["disruption"].get("budgets").unwrap_or(&default)).iter();
    let covers = |budget: &&Value| budget.get("reasons").is_none_or(|list| items(list).iter().any(|it| it == reason));
    let size = |budget: &Value| match text(&budget["nodes"]).strip_suffix('%') {
        Some(percent) => (nodes * percent.parse::<u64>().unwrap_or_default()).div_ceil(100),
        None => text(&budget["nodes"]).parse().unwrap_or_default(),
    };
    budgets.filter(covers).filter(|budget| is_active(budget, now)).map(size).min().unwrap_or(u64::MAX)
}

/// Knows only the schedules that histories have: `*/N * * * *`, where N divides an hour.
fn is_active(budget: &Value, now: Timestamp) -> bool {
    let Some(schedule) = budget["schedule"].as_str() else { return true };
    let minutes = schedule.strip_prefix("*/").and_then(|rest| rest.strip_suffix(" * * * *")?.parse::<u64>().ok());
    let since_hit = minutes.and_then(|minutes| now.as_second().unsigned_abs().checked_rem(minutes * 60));
    since_hit.zip(raw::span(text(&budget["duration"]))).is_some_and(|(since, lasts)| since < lasts.as_secs())
}
