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

impl Letdown {
    fn new(needs: &SharedNeeds, earlier: Option<&Self>, node: &Node, why: &str, now: Timestamp) -> Self {
        let count = earlier.map_or(0, |letdown| letdown.count);
        Self {
            needs: needs.clone(),
            reason: format!("the node {} was launched for it but {why}", node.meta.name),
            count: count.saturating_add(1),
            retry_at: Some(after(now, AFTER_UNSUITABLE_NODE.wait(count))),
        }
    }

    fn is_current(&self, now: Timestamp) -> bool {
        self.retry_at.is_none_or(|time| now < time)
    }
}

fn too_small(room: &Resources) -> String {
    format!("has only {room} beside its daemon pods, less than predicted, so launches are backing off")
}

#[derive(Default)]
pub(super) struct Letdowns {
    of_pods: BTreeMap<Uid, Letdown>,
    /// Of the pods of buffers, which are let down together with all of their shape.
    of_room: BTreeMap<SharedNeeds, Letdown>,
}

impl Letdowns {
    pub fn forget(&mut self, pod: &Uid) {
        self.of_pods.remove(pod);
    }

    pub fn forget_room(&mut self, needs: &SharedNeeds) {
        self.of_room.remove(needs);
    }

    pub fn retain_room(&mut self, is_wanted: impl Fn(&SharedNeeds) -> bool) {
        self.of_room.retain(|needs, _| is_wanted(needs));
    }

    pub fn pardon_all(&mut self) {
        *self = Self::default();
    }

    /// A node that gains the items shows that whatever provides them works again.
    pub fn pardon_served_by(&mut self, late: &LateItems, old: Option<&Node>, new: &Node) {
        self.of_pods.retain(|_, letdown| {
            let serves = |node: &Node| late.unmet(&letdown.needs, &node.labels, &node.allocatable).is_empty();
            letdown.retry_at.is_some() || !serves(new) || old.is_some_and(serves)
        });
    }

    /// The pods for which nothing is launched now, and why.
    pub fn reasons(&self, now: Timestamp) -> BTreeMap<Uid, String> {
        let current = self.of_pods.iter().filter(|(_, letdown)| letdown.is_current(now));
        current.map(|(pod, letdown)| (pod.clone(), letdown.reason.clone())).collect()
    }

    /// Why nothing is launched now for a buffer's pods of this shape.
    pub fn reason_for_room(&self, needs: &SharedNeeds, now: Timestamp) -> Option<String> {
        self.of_room.get(needs).filter(|letdown| letdown.is_current(now)).map(|letdown| letdown.reason.clone())
    }
}

impl Ledger {
    pub(super) fn let_down(&mut self, pod: &Pod, claim: &Claim, node: &Node, cause: Cause, now: Timestamp) {
        let ends_with_time = !matches!(cause, Cause::NeverGained(_));
        let what = match cause {
            Cause::NeverGained(items) => format!(
                "did not gain {} as the pod needs within {}s of registering, so no more nodes are launched for it \
                 until a node does or a NodePool is edited",
                items.iter().map(Symbol::as_str).collect::<Vec<_>>().join(", "),
                self.late_item_timeout.as_secs(),
            ),
            Cause::TooSmall(room) => {
                self.believe_size(claim, node);
                too_small(&room)
            }
            Cause::NotBound => "kube-scheduler did not use it, so launches are backing off".to_owned(),
        };
        let letdowns = &mut self.term.letdowns.of_pods;
        let mut letdown = Letdown::new(&pod.needs, letdowns.get(&pod.uid), node, &what, now);
        letdown.retry_at = letdown.retry_at.filter(|_| ends_with_time);
        letdowns.insert(pod.uid.clone(), letdown);
    }

    /// Nodes that fail a shape together count once.
    pub(super) fn let_room_down(
        &mut self,
        shapes: &[SharedNeeds],
        claim: &Claim,
        node: &Node,
        room: &Resources,
        now: Timestamp,
    ) {
        self.believe_size(claim, node);
        let letdowns = &mut self.term.letdowns.of_room;
        for needs in shapes {
            let earlier = letdowns.get(needs);
            if !earlier.is_some_and(|letdown| letdown.is_current(now)) {
                let letdown = Letdown::new(needs, earlier, node, &too_small(room), now);
                letdowns.insert(needs.clone(), letdown);
            }
        }
    }
}
