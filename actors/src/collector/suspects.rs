//! What looks like garbage, by one listing of EC2 and the ledger's view. Neither is proof.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use tenon_ec2::wire::{Instance, InstanceState, instance_id};
use tenon_model::condition_types::LAUNCHED;
use tenon_model::{Node, after, keys};

use crate::guard::guard;
use crate::ledger::Holding;
use crate::ports::EC2_CONSISTENCY_HORIZON;

/// Karpenter's launches carry no token, so the last one before a takeover is given time to be recorded.
const YOUNGEST_STRAY: Duration = Duration::from_secs(30);

pub(super) struct Survey {
    /// All that carry the cluster's tags, in any state.
    pub instances: Vec<Instance>,
    pub holdings: Vec<Holding>,
}

/// A claim, or a Node of Tenon's with no claim, whose instance was not seen alive.
pub(super) struct Remnant {
    pub holding: Holding,
    pub instance: String,
    /// EC2 has had time to list the instance, so its absence means that it is gone.
    pub is_past_horizon: bool,
}

#[derive(Default)]
pub(super) struct Suspects {
    /// Live instances that no claim is known to own.
    pub strays: Vec<Instance>,
    pub remnants: Vec<Remnant>,
}

impl Suspects {
    pub fn is_empty(&self) -> bool {
        self.strays.is_empty() && self.remnants.is_empty()
    }
}

fn instance_of(holding: &Holding) -> Option<&str> {
    let provider_id = match &holding.claim {
        Some(claim) => &claim.provider_id,
        None => &holding.node.as_ref()?.provider_id,
    };
    instance_id(provider_id.as_deref()?)
}

impl Survey {
    /// `class_labels` mark a Node as Tenon's.
    pub fn suspects(self, class_labels: &[String], now: Timestamp) -> Suspects {
        let is_own = |node: &Node| class_labels.iter().any(|key| node.labels.contains(key));
        let states: BTreeMap<_, _> = self.instances.iter().map(|one| (one.id.as_str(), one.state)).collect();
        let (mut tended, mut remnants) = (BTreeSet::new(), Vec::new());
        for holding in &self.holdings {
            let Some(instance) = instance_of(holding) else { continue };
            let (meta, launched) = match (&holding.claim, &holding.node) {
                (Some(claim), _) => (&claim.meta, claim.conditions.true_since(LAUNCHED)),
                (None, Some(node)) if is_own(node) => (&node.meta, None),
                _ => continue,
            };
            // The lifecycle sees a deletion through, instance and all.
            let is_going = meta.is_deleting() && meta.has_finalizer(keys::TERMINATION_FINALIZER);
            if holding.claim.is_some() || is_going {
                tended.insert(instance);
            }
            let is_past_horizon = !guard("collect-past-ec2-horizon")
                || now >= after(launched.unwrap_or(meta.created), EC2_CONSISTENCY_HORIZON);
            let seems_gone = states.get(instance).map_or(is_past_horizon, |state| *state == InstanceState::Terminated);
            if seems_gone && !meta.is_deleting() && !holding.node.as_ref().is_some_and(|node| node.ready) {
                remnants.push(Remnant { holding: holding.clone(), instance: instance.to_owned(), is_past_horizon });
            }
        }
        let is_stray = |instance: &Instance| {
            instance.state == InstanceState::Alive
                && instance.tags.contains_key(keys::NODE_POOL)
                && now >= after(instance.launched_at, YOUNGEST_STRAY)
                && !tended.contains(instance.id.as_str())
        };
        Suspects { strays: self.instances.into_iter().filter(is_stray).collect(), remnants }
    }
}
