//! Nodes that turn out not to suit the pod that they were launched for. The same plan would give the same node again.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_model::{Claim, LateItems, Node, Pod, Resources, SharedNeeds, Symbol, Uid, after};

use super::Ledger;
use crate::clock::Backoff;

const AFTER_UNSUITABLE_NODE: Backoff = Backoff::seconds(15, 6 * 60 * 60);

pub(super) enum Cause {
    NeverGained(BTreeSet<Symbol>),
    /// What the node has for workload pods.
    TooSmall(Resources),
    NotBound,
}

struct Letdown {
    needs: SharedNeeds,
    reason: String,
    count: u32,
    /// `None` for late items: time alone does not bring them.
    retry_at: Option<Timestamp>,
}

#[derive(Default)]
pub(super) struct Letdowns(BTreeMap<Uid, Letdown>);

impl Letdowns {
    pub fn forget(&mut self, pod: &Uid) {
        self.0.remove(pod);
    }

    pub fn pardon_all(&mut self) {
        self.0.clear();
    }

    /// A node that gains the items shows that whatever provides them works again.
    pub fn pardon_served_by(&mut self, late: &LateItems, old: Option<&Node>, new: &Node) {
        self.0.retain(|_, letdown| {
            let serves = |node: &Node| late.unmet(&letdown.needs, &node.labels, &node.allocatable).is_empty();
            letdown.retry_at.is_some() || !serves(new) || old.is_some_and(serves)
        });
    }

    /// The pods for which nothing is launched now, and why.
    pub fn reasons(&self, now: Timestamp) -> BTreeMap<Uid, String> {
        let current = self.0.iter().filter(|(_, letdown)| letdown.retry_at.is_none_or(|time| now < time));
        current.map(|(pod, letdown)| (pod.clone(), letdown.reason.clone())).collect()
    }
}

impl Ledger {
    pub(super) fn let_down(&mut self, pod: &Pod, claim: &Claim, node: &Node, cause: Cause, now: Timestamp) {
        let count = self.term.letdowns.0.get(&pod.uid).map_or(0, |letdown| letdown.count);
        let retry_at = (!matches!(cause, Cause::NeverGained(_))).then(|| after(now, AFTER_UNSUITABLE_NODE.wait(count)));
        let what = match cause {
            Cause::NeverGained(items) => format!(
                "did not gain {} as the pod needs within {}s of registering, so no more nodes are launched for it \
                 until a node does or a NodePool is edited",
                items.iter().map(Symbol::as_str).collect::<Vec<_>>().join(", "),
                self.late_item_timeout.as_secs(),
            ),
            Cause::TooSmall(room) => {
                self.believe_size(claim, node);
                format!("has only {room} beside its daemon pods, less than predicted, so launches are backing off")
            }
            Cause::NotBound => "kube-scheduler did not use it, so launches are backing off".to_owned(),
        };
        let reason = format!("the node {} was launched for it but {what}", node.meta.name);
        let letdown = Letdown { needs: pod.needs.clone(), reason, count: count.saturating_add(1), retry_at };
        self.term.letdowns.0.insert(pod.uid.clone(), letdown);
    }
}
