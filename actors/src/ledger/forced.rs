//! Machines that must go. No budget, annotation or open command can keep one.

use std::sync::Arc;

use tenon_model::{Claim, Node, Uid};
use tenon_planner::HostId;

use super::hosts::Member;
use super::{Cause, Ledger};

/// Why a machine must go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doom {
    pub cause: Cause,
    /// Its pods get no time: the termination deadline is now.
    pub at_once: bool,
}

/// A claim with its Node, or either alone.
#[derive(Clone, Debug)]
pub struct Holding {
    pub host: HostId,
    pub claim: Option<Arc<Claim>>,
    pub node: Option<Arc<Node>>,
}

impl From<Member<'_>> for Holding {
    fn from(member: Member<'_>) -> Self {
        Self { claim: member.claim.cloned(), node: member.node.cloned(), host: member.id }
    }
}

impl Ledger {
    /// Every claim of a supported class and every Node, as last seen. A watch may lag, so absence proves nothing.
    pub(super) fn inventory(&self) -> Vec<Holding> {
        let stored = self.members().filter(|member| member.claim.is_some() || member.node.is_some());
        stored.map(Holding::from).collect()
    }

    /// From here on the machine's pods need room, and the lifecycle drains and terminates it. `uid` is its claim's, or
    /// its Node's if it has none. Says whether this is news: a repeat changes nothing.
    pub fn condemn(&mut self, host: &HostId, uid: &Uid, doom: Doom) -> bool {
        let Some(member) = self.member(host).filter(|member| member.uid() == Some(uid)) else { return false };
        if member.doom.is_some_and(|earlier| earlier.at_once || !doom.at_once) {
            return false;
        }
        self.term.doomed.insert(host.clone(), (uid.clone(), doom));
        self.release_nominations(host);
        self.tell_lifecycle(host.clone());
        self.term.news.provisioner.urgent = true;
        self.stir();
        true
    }
}
