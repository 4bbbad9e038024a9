//! One instance a claim, within its pool's limits.

use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};

use super::sight::GRANT_LIFE;
use super::{Findings, Machine, Observer, Rule, raw};
use crate::journal::{Moment, Request};
use crate::json::{items, text};

pub(super) struct Order {
    granted: Moment,
    created: Moment,
    /// The Lease changed hands while the claim was on its way.
    from_deposed_leader: bool,
}

impl Observer {
    pub(super) fn note_order(&mut self, claim: &ObjectKey, request: &Request, now: Moment) {
        let from_deposed_leader = self.past.present(Kind::LEASE).any(|lease| {
            let mut terms = self.past.since(&lease.key, request.sent).map(|lease| &lease["spec"]["acquireTime"]);
            terms.any(|term| *term != lease.value["spec"]["acquireTime"])
        });
        let order = Order { granted: request.sent.earlier_by(GRANT_LIFE), created: now, from_deposed_leader };
        self.orders.insert(claim.clone(), order);
    }

    pub(super) fn judge_launch(&self, node: &str, now: Moment, findings: &mut Findings) {
        findings.count("instances launched");
        let Some(claim) = self.claim_of(node) else {
            return findings.broke(Rule::UnrecordedLaunch, format!("no claim has recorded the token of {node}"));
        };
        if self.machines.values().filter(|machine| machine.claim.as_ref() == Some(claim)).count() > 1 {
            findings.broke(Rule::SecondInstance, format!("{node} is not the first instance of {}", claim.name));
        }
        // Launches may finish in any order, so this one can complete the count of any claim that came after it.
        let created = self.orders.get(claim).map(|order| order.created);
        for (claim, order) in self.orders.iter().filter(|(_, order)| Some(order.created) >= created) {
            self.judge_limits(claim, order, now, findings);
        }
    }

    /// Whether the claim fitted beside those that came before it.
    fn judge_limits(&self, claim: &ObjectKey, order: &Order, now: Moment, findings: &mut Findings) {
        let Some(machine) = self.machine_of(claim) else { return };
        let pool = machine.instance.tags.get(raw::POOL);
        let commands: Vec<(&str, Value)> = (self.past.keys(Kind::NODE))
            .flat_map(|node| self.past.since(node, order.granted).map(|state| (&*node.name, raw::command(state))))
            .filter(|(_, command)| !command.is_null())
            .collect();
        let names = |command: &Value, claim: &ObjectKey| {
            items(&command["replacements"]).iter().any(|name| claim.name == text(name))
        };
        let counts = |other: &&Machine| {
            let (node, Some(key)) = (&*other.instance.node_name, &other.claim) else { return false };
            let gives_way = |(candidate, command): &(&str, Value)| match *candidate == node {
                true => raw::has_begun(command) || names(command, claim),
                // It stands in for candidates that are counted, unless it shares them with this claim.
                false => names(command, key) && !names(command, claim),
            };
            other.instance.is_alive()
                && other.instance.tags.get(raw::POOL) == pool
                && self.orders.get(key).is_some_and(|it| it.created <= order.created && !it.from_deposed_leader)
                && !self.is_doomed(node)
                && !other.is_given_up(now)
                && !raw::has_expired(self.past.now(key), now.at)
                && !commands.iter().any(gives_way)
        };
        let counted: Vec<_> = self.machines.values().filter(counts).collect();
        let Some(pool) = pool.filter(|_| counts(&machine)) else { return };
        let cores = counted.iter().filter_map(|machine| machine.instance.shape()).map(|shape| shape.vcpus).sum();
        for (resource, used) in [("cpu", cores), ("nodes", counted.len() as i64)] {
            let states = self.past.since(&ObjectKey::global(Kind::NODE_POOL, pool.as_str()), order.granted);
            let limits = states.filter(|pool| !pool.is_null()).map(|pool| text(&pool["spec"]["limits"][resource]));
            let limit = limits.map(|limit| limit.parse().unwrap_or(i64::MAX)).max().unwrap_or(i64::MAX);
            if used > limit {
                let detail = format!("{} takes the pool {pool} to {resource}={used}, over {limit}", claim.name);
                findings.broke(Rule::LimitExceeded, detail);
            } else if used == limit {
                findings.count("launches up to a limit");
            }
        }
    }
}
