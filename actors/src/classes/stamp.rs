//! The version under which a class's hash is written.
//!
//! If Karpenter's hash of a class is not Tenon's hash of the same spec, one of the two recipes has a fault or they were
//! given different certificates. To call that drift would replace every node, now and again on the way back. Hashes of
//! different versions are never compared, so such a class moves to a version of Tenon's own.

use serde_json::{Value, json};
use tenon_api::CLASS_HASH_VERSION;
use tenon_ec2::Standard;
use tenon_model::condition_types::READY;
use tenon_model::keys::{CLASS_HASH, CLASS_HASH_VERSION as VERSION_KEY};

use super::object::ClassObject;

pub(super) const PRIVATE_VERSION: &str = "tenon-v5";
/// Repeats a hash that Tenon has computed too. Without it, a new certificate authority would be taken for a fault.
const AGREED_HASH: &str = "tenon/agreed-hash";

impl ClassObject {
    fn annotation(&self, key: &str) -> Option<&str> {
        self.stored.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    pub fn hash_version(&self) -> Option<&str> {
        self.annotation(VERSION_KEY)
    }

    /// Whether Tenon has yet to vouch for a hash that claims to be by its recipe.
    fn has_foreign_hash(&self) -> bool {
        self.hash_version() == Some(CLASS_HASH_VERSION)
            && self.annotation(CLASS_HASH).is_some_and(|hash| Some(hash) != self.annotation(AGREED_HASH))
    }

    /// The annotations to write, unless the class has them.
    pub fn missing_stamp(&self, standard: &Standard) -> Option<Value> {
        let hash = standard.hash.as_str();
        let wanted = [(CLASS_HASH, hash), (VERSION_KEY, standard.hash_version), (AGREED_HASH, hash)];
        let is_stamped = wanted.iter().all(|(key, value)| self.annotation(key) == Some(*value));
        (!is_stamped).then(|| wanted.into_iter().map(|(key, value)| (key, json!(value))).collect())
    }
}

/// `first` is the class as this term first saw it, before Tenon wrote its status. If that status is of an earlier
/// generation, the class was edited while no controller ran, which explains a different hash. The spec that
/// Karpenter hashed is gone by then, so to restamp on suspicion would lose real edits for good.
pub(super) fn version(first: &ClassObject, current: &ClassObject, ca_bundle: &str) -> &'static str {
    let is_disputed = || {
        let observed = first.status.conditions.get(READY).map(|ready| ready.observed_generation);
        first.has_foreign_hash()
            && current.has_foreign_hash()
            && observed == Some(first.meta.generation)
            && first.annotation(CLASS_HASH) != Some(&first.stored.hash(ca_bundle))
    };
    if current.hash_version() == Some(PRIVATE_VERSION) || is_disputed() { PRIVATE_VERSION } else { CLASS_HASH_VERSION }
}
