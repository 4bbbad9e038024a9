//! Nodes that have been unhealthy for too long.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::{Node, Symbol, Truth, Version, after};
use tenon_planner::HostId;

use super::hosts::Member;
use super::{Doom, Ledger, Target};
use crate::decisions::Cause;
use crate::guard::guard;

/// The kubelet's and the EKS node monitoring agent's conditions, with the minutes for which each may be false.
const TOLERATED: [(&str, u64); 6] = [
    ("Ready", 30),
    ("AcceleratedHardwareReady", 10),
    ("ContainerRuntimeReady", 30),
    ("KernelReady", 30),
    ("NetworkingReady", 30),
    ("StorageReady", 30),
];
/// More than this points to a cause that new nodes would share.
const MOST_UNHEALTHY_PERCENT: usize = 20;

#[derive(Debug)]
pub struct Repair {
    pub target: Target,
    pub condition: &'static str,
    /// What holds it back.
    pub epidemic: Option<Epidemic>,
}

/// Of a pool's Nodes or, for a claim with no pool, of the cluster's.
#[derive(Clone, Copy, Debug, Default, thiserror::Error)]
#[error("{unhealthy} of {nodes} nodes are unhealthy, which is more than {MOST_UNHEALTHY_PERCENT}%")]
pub struct Epidemic {
    unhealthy: usize,
    nodes: usize,
}

/// Of the conditions that call for a repair, the one whose time runs out first, and when it does.
fn defect(node: &Node) -> Option<(Timestamp, &'static str)> {
    let failing = TOLERATED.into_iter().filter_map(|(name, minutes)| {
        let condition = node.conditions.get(name)?;
        let is_bad = condition.status == Truth::False || (name == "Ready" && condition.status == Truth::Unknown);
        is_bad.then(|| (after(condition.last_transition_time, Duration::from_secs(60 * minutes)), name))
    });
    failing.min()
}

impl Ledger {
    /// Those that are due.
    pub fn repairs(&self, now: Timestamp) -> Vec<Repair> {
        let mut counts = BTreeMap::<Option<Symbol>, Epidemic>::new();
        let ailing = self.nodes.values().filter(|node| self.gates.node_repair && defect(node).is_some());
        let repair = |member: Member<'_>| {
            let (claim, node) = member.claim.zip(member.node)?;
            let is_forced = member.doom.is_some_and(|doom| doom.at_once)
                || (claim.meta.is_deleting() && claim.termination_deadline.is_some_and(|time| time <= now));
            let (_, condition) = defect(node).filter(|(due, _)| *due <= now && !is_forced)?;
            let count = *counts.entry(claim.pool().cloned()).or_insert_with(|| self.count_unhealthy(claim.pool()));
            let is_epidemic = count.unhealthy > (count.nodes * MOST_UNHEALTHY_PERCENT).div_ceil(100);
            let target = Target { claim: claim.clone(), node: node.clone() };
            Some(Repair { target, condition, epidemic: is_epidemic.then_some(count) })
        };
        ailing.filter_map(|node| self.member(&self.host_of(node))).filter_map(repair).collect()
    }

    fn count_unhealthy(&self, pool: Option<&Symbol>) -> Epidemic {
        let peers = self.members().filter(|member| pool.is_none() || member.pool() == pool);
        peers.filter_map(|member| member.node).fold(Epidemic::default(), |count, node| Epidemic {
            unhealthy: count.unhealthy + usize::from(defect(node).is_some()),
            nodes: count.nodes + 1,
        })
    }

    /// Condemns those of these Nodes that are due at the version that a consistent read has just found.
    pub fn repair(&mut self, verified: &BTreeMap<Symbol, Version>, now: Timestamp) {
        for Repair { target: Target { claim, node }, condition, epidemic } in self.repairs(now) {
            let is_verified = verified.get(&node.meta.name) == Some(&node.meta.version) || !guard("repair-verified");
            if is_verified && epidemic.is_none() {
                let doom = Doom { cause: Cause::unhealthy(condition), at_once: true };
                self.condemn(&HostId::Claim(claim.meta.name.clone()), &claim.meta.uid, doom);
            }
        }
    }
}
