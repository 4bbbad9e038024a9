use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::{Claim, Labels, Node, Pod, Symbol, Version, keys};
use tenon_planner::HostId;

use super::{ClaimOrder, Doom, Ledger};
use crate::command_record::CommandRecord;

/// All that the lifecycle needs to decide its next step for one machine.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// A claim that is still to be created, and since when.
    pub order: Option<(Arc<ClaimOrder>, Timestamp)>,
    /// The open command that it is a replacement for.
    pub launched_for: Option<Symbol>,
    pub claim: Option<Arc<Claim>>,
    pub node: Option<Arc<Node>>,
    pub intent: Option<Intent>,
    /// It must go, which overrides any intent.
    pub doom: Option<Doom>,
    pub last_pod_event: Option<Timestamp>,
    pub consolidatable_at: Option<Timestamp>,
    pub drift: Option<Symbol>,
    pub overlays: Arc<tenon_model::Overlays>,
    pub memory: Arc<tenon_model::MeasuredMemory>,
    /// Overlays select by these.
    pub pool_labels: Option<Labels>,
    /// Hash annotations to write on the claim.
    pub restamp: Labels,
    /// Labels to write on it.
    pub relabel: Labels,
    /// Once it is leaving: for each volume attached to the Node, the `namespace/name` of its PersistentVolumeClaim.
    pub attached: Vec<Option<Symbol>>,
    /// Once it is leaving: a volume is being made for a pod that will be bound there.
    pub is_selected: bool,
    /// Its Node still has the boot taint, and pods are waiting for it.
    pub awaits_hints: bool,
    /// Some of those pods get no hint, so any pod can take their room.
    pub has_holes: bool,
}

/// What a granted command wants written on the Node. With no intent, a record that is not committed is removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Intent {
    Fence(CommandRecord),
    /// Over the version of the Node that was verified, and only until the verdict is stale.
    Commit {
        record: CommandRecord,
        version: Version,
        deadline: Timestamp,
    },
    Abort(Symbol),
}

impl Intent {
    pub fn command(&self) -> &Symbol {
        match self {
            Self::Fence(record) | Self::Commit { record, .. } => &record.id,
            Self::Abort(command) => command,
        }
    }
}

impl Ledger {
    fn is_selected(&self, node: &Symbol) -> bool {
        let is_heading_there =
            |pod: &Arc<Pod>| pod.must_move() && self.volumes.selected_nodes(pod).any(|selected| selected == node);
        self.volumes.is_selected(node) && self.unbound.values().any(is_heading_there)
    }

    /// `None` for what is gone, and for a Node that is not Tenon's.
    pub fn case(&self, id: &HostId) -> Option<Case> {
        let member = self.member(id)?;
        let is_own = |node: &Arc<Node>| self.class_labels.iter().any(|key| node.labels.contains(key));
        let intent = match id {
            HostId::Claim(name) => self.term.commands.holds.get(name).cloned(),
            HostId::Node(_) if member.doom.is_some() || member.node.is_some_and(is_own) => None,
            HostId::Node(_) => return None,
        };
        let leaving = member.node.filter(|_| member.is_leaving());
        let is_closed =
            member.node.is_some_and(|node| !node.is_registered() && node.has_taint(keys::UNREGISTERED_TAINT));
        let waiting = || self.term.nominations.on(id).filter(|pod| pod.node.is_none());
        Some(Case {
            order: member
                .reservation
                .filter(|held| !held.created)
                .and_then(|held| Some((held.order.clone(), held.released?))),
            launched_for: self.launched_for(&member),
            claim: member.claim.cloned(),
            node: member.node.cloned(),
            intent,
            doom: member.doom,
            last_pod_event: self.last_pod_event(&member),
            consolidatable_at: self.consolidatable_at(&member),
            drift: member.claim.and_then(|claim| self.drift(claim)),
            overlays: self.term.overlaid.overlays.clone(),
            memory: self.memory.clone(),
            pool_labels: member.pool().and_then(|name| Some(self.pools.get(name)?.labels.clone())),
            restamp: member.claim.map(|claim| self.restamp(claim)).unwrap_or_default(),
            relabel: member.claim.map(|claim| self.relabel(claim)).unwrap_or_default(),
            attached: leaving.map(|node| self.volumes.attached_to(node)).unwrap_or_default(),
            is_selected: leaving.is_some_and(|node| self.is_selected(&node.meta.name)),
            awaits_hints: is_closed && waiting().next().is_some(),
            has_holes: is_closed && self.term.nominations.has_holes(id),
        })
    }
}
