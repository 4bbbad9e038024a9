//! Whether a claim still is what its pool and its class would launch.

use tenon_model::{Labels, Symbol, Uid};
use tenon_planner::HostId;

use super::Ledger;

/// What a class makes of one launched claim. A lookup that fails gives no verdict, and so changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassVerdict {
    pub claim: Symbol,
    pub uid: Uid,
    /// The reason for its `Drifted` condition.
    pub drift: Option<&'static str>,
    /// Annotations that the claim should have, when its hash is of another version.
    pub restamp: Labels,
}

impl Ledger {
    pub fn report_class_drift(&mut self, verdicts: Vec<ClassVerdict>) {
        for verdict in verdicts {
            let is_current = self.claims.get(&verdict.claim).is_some_and(|claim| claim.meta.uid == verdict.uid);
            if is_current && self.term.class_verdicts.get(&verdict.claim) != Some(&verdict) {
                self.tell_lifecycle(HostId::Claim(verdict.claim.clone()));
                self.term.news.disruption = true;
                self.term.class_verdicts.insert(verdict.claim.clone(), verdict);
            }
        }
    }
}
