//! What a reader must know about the cluster to trust an answer.

use tenon_model::keys;

use super::stage::Stage;
use super::words::{count, some_of};

impl Stage<'_> {
    pub fn notes(&self) -> Vec<String> {
        let mut notes: Vec<_> = self.preview.classes.iter().flat_map(|class| class.notes.clone()).collect();
        if self.pools.is_empty() {
            notes.push("There is no NodePool with an EC2NodeClass, so nothing can be launched.".to_owned());
        }
        for pool in self.pools.values() {
            let cause = self.preview.why_not_ready(pool);
            notes.extend(cause.map(|cause| format!("The pool {} launches nothing: {cause}.", pool.meta.name)));
        }
        let mut tell = |names: Vec<_>, what: &str| {
            notes.extend(
                (!names.is_empty()).then(|| format!("{} ({}) {what}", count(names.len(), "node"), some_of(names))),
            );
        };
        let own = self.machines.values().filter(|machine| machine.node_claim.is_some());
        let unpriced = own.filter(|machine| machine.usd_per_hour.is_none() && !machine.instance_type.is_empty());
        tell(
            unpriced.map(|machine| machine.name.clone()).collect(),
            "cannot be priced, and so cannot be consolidated. The bill leaves that cost out.",
        );
        let unclaimed = self.ledger.residents().into_iter().filter(|it| it.claim.is_none()).filter_map(|it| it.node);
        tell(
            unclaimed
                .filter(|node| node.labels.contains(keys::NODE_CLASS))
                .map(|node| node.meta.name.clone())
                .collect(),
            "cannot be judged for lack of a NodeClaim. Does the input include nodeclaims?",
        );
        tell(
            self.untainted.clone(),
            "would lose the taint of a disruption that Karpenter has begun. Tenon decides afresh.",
        );
        if self.was_paused {
            let pause = keys::PAUSE;
            notes.push(format!(
                "Disruption is paused by {pause} on kube-system. This is what follows once it is lifted."
            ));
        }
        notes
    }
}
