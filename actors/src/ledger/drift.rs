//! Whether a claim still is what its pool and its class would launch.

use tenon_model::condition_types::DRIFTED;
use tenon_model::{Claim, Labels, Operator, Pool, Symbol, Truth, Uid, ValueSet, keys};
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
    /// Labels that it should have, by what EC2 says of its instance.
    pub relabel: Labels,
}

const POOL_DRIFT: &str = "NodePoolDrifted";
const REQUIREMENTS_DRIFT: &str = "RequirementsDrifted";

/// Hashes of different versions say nothing about each other.
fn hashes_differ(one: &Labels, other: &Labels) -> bool {
    let are_equal = |key| one.get(key).zip(other.get(key)).map(|(ours, theirs)| ours == theirs);
    are_equal(keys::POOL_HASH_VERSION) == Some(true) && are_equal(keys::POOL_HASH) == Some(false)
}

fn pool_drift(claim: &Claim, pool: &Pool) -> Option<&'static str> {
    if hashes_differ(&claim.annotations, &pool.annotations) {
        return Some(POOL_DRIFT);
    }
    let is_met = |(key, values): (&Symbol, &ValueSet)| match claim.labels.get(key) {
        None => values.allows(None) || rules_out_a_value(values),
        label => values.allows(label),
    };
    (!pool.requirements.iter().all(is_met)).then_some(REQUIREMENTS_DRIFT)
}

/// Whether it has a `NotIn` with a value that the rest would allow. Karpenter then takes the whole for a `NotIn`, and
/// launches and keeps nodes that lack the label, whatever `Exists` or bound stands beside it.
fn rules_out_a_value(values: &ValueSet) -> bool {
    let (excluded, rest): (Vec<_>, Vec<_>) =
        values.expressions().into_iter().partition(|(operator, _)| *operator == Operator::NotIn);
    let rest: Vec<_> = rest.into_iter().filter_map(|(operator, values)| ValueSet::new(operator, values).ok()).collect();
    excluded.iter().flat_map(|(_, values)| values).any(|value| rest.iter().all(|other| other.allows(Some(value))))
}

/// What a claim whose hash is of another version is annotated with. One that had drifted keeps its hash, and stays so.
pub(super) fn pool_restamp(claim: &Claim, pool: &Pool) -> Option<Labels> {
    let (current, own) =
        (pool.annotations.get(keys::POOL_HASH_VERSION), claim.annotations.get(keys::POOL_HASH_VERSION));
    // A claim that was made by hand has no hash, and gets one only if the pool's own is of another version too.
    let is_outdated = own.or(pool.reported_hash.get(keys::POOL_HASH_VERSION)) != current;
    let has_drifted = claim.conditions.is_true(DRIFTED) || hashes_differ(&claim.annotations, &pool.reported_hash);
    let stamp = || pool.hash().filtered(|key| key == keys::POOL_HASH_VERSION || !has_drifted);
    (is_outdated && own != current && pool.problem.is_none() && !claim.meta.is_deleting()).then(stamp)
}

impl Ledger {
    fn class_verdict(&self, claim: &Claim) -> Option<&ClassVerdict> {
        self.term.class_verdicts.get(&claim.meta.name).filter(|verdict| verdict.uid == claim.meta.uid)
    }

    /// The reason for the claim's `Drifted` condition. Where its pool or class cannot be judged, the stored one stands.
    pub(super) fn drift(&self, claim: &Claim) -> Option<Symbol> {
        claim.provider_id.as_ref()?;
        let stored =
            claim.conditions.get(DRIFTED).filter(|found| found.status == Truth::True).map(|found| &found.reason);
        let Some(pool) = claim.pool().and_then(|name| self.pools.get(name)).filter(|pool| pool.problem.is_none())
        else {
            return stored.cloned();
        };
        let is_of_pool = |reason: &&Symbol| [POOL_DRIFT, REQUIREMENTS_DRIFT].contains(&reason.as_str());
        if let Some(reason) = stored.filter(is_of_pool).filter(|_| pool_restamp(claim, pool).is_some()) {
            return Some(reason.clone());
        }
        pool_drift(claim, pool).map(Symbol::from).or_else(|| match self.class_verdict(claim) {
            Some(verdict) => verdict.drift.map(Symbol::from),
            None => stored.filter(|reason| !is_of_pool(reason)).cloned(),
        })
    }

    /// The hash annotations that the claim lacks.
    pub(super) fn restamp(&self, claim: &Claim) -> Labels {
        let of_pool = claim.pool().and_then(|name| pool_restamp(claim, self.pools.get(name)?)).unwrap_or_default();
        let of_class = self.class_verdict(claim).map(|verdict| verdict.restamp.clone()).unwrap_or_default();
        let wanted = of_pool.merged(&of_class);
        wanted.filtered(|key| claim.annotations.get(key) != wanted.get(key))
    }

    /// The labels that the claim lacks.
    pub(super) fn relabel(&self, claim: &Claim) -> Labels {
        let wanted = self.class_verdict(claim).map(|verdict| verdict.relabel.clone()).unwrap_or_default();
        wanted.filtered(|key| claim.labels.get(key) != wanted.get(key))
    }

    pub fn report_class_drift(&mut self, verdicts: Vec<ClassVerdict>) {
        for verdict in verdicts {
            let is_current = self.claims.get(&verdict.claim).is_some_and(|claim| claim.meta.uid == verdict.uid);
            if is_current && self.term.class_verdicts.get(&verdict.claim) != Some(&verdict) {
                self.tell_lifecycle(HostId::Claim(verdict.claim.clone()));
                self.stir();
                self.term.class_verdicts.insert(verdict.claim.clone(), verdict);
            }
        }
    }
}
