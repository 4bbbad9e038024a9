use tenon_model::condition_types::VALIDATION_SUCCEEDED;
use tenon_model::{Effect, Pool, Symbol, Taint, Truth, keys};

use super::spec::{Template, TemplateMetadata, TemplateSpec};
use crate::duration::nanoseconds;
use crate::hash::{Digest, Record};
use crate::parts::NodeClassRef;

const KARPENTERS_VERSION: &str = "v3";
/// Hashes of different versions are never compared, so under this one a wrong hash replaces no node.
const PRIVATE_VERSION: &str = "tenon-v3";

/// Karpenter's version, unless Karpenter has hashed this very spec to another value. That choice then stands.
pub fn hash_version(pool: &Pool, hash: &str) -> &'static str {
    let stored = |key| pool.reported_hash.get(key).map(Symbol::as_str);
    let observed = pool.conditions.get(VALIDATION_SUCCEEDED).filter(|valid| valid.status == Truth::True);
    let is_of_this_spec = observed.is_some_and(|valid| valid.observed_generation == pool.meta.generation);
    match stored(keys::POOL_HASH_VERSION) {
        Some(PRIVATE_VERSION) => PRIVATE_VERSION,
        Some(KARPENTERS_VERSION) if is_of_this_spec && stored(keys::POOL_HASH).is_some_and(|other| other != hash) => {
            PRIVATE_VERSION
        }
        _ => KARPENTERS_VERSION,
    }
}

impl Digest for Template {
    fn digest(&self) -> u64 {
        Record::new("NodeClaimTemplate").unless_zero("ObjectMeta", &self.metadata).field("Spec", &self.spec).digest()
    }
}

impl Digest for TemplateMetadata {
    fn digest(&self) -> u64 {
        Record::new("ObjectMeta").optional("Labels", &self.labels).optional("Annotations", &self.annotations).digest()
    }
}

/// Requirements are left out, because a node's labels show whether it still meets them.
impl Digest for TemplateSpec {
    fn digest(&self) -> u64 {
        let grace_period = self.termination_grace_period.as_deref().and_then(nanoseconds).map(Record::duration);
        let expiry = nanoseconds(&self.expire_after).map(|age| Record::new("NillableDuration").field("Duration", &age));
        Record::new("NodeClaimTemplateSpec")
            .optional("Taints", &self.taints)
            .optional("StartupTaints", &self.startup_taints)
            .field("NodeClassRef", &self.node_class_ref)
            .optional("TerminationGracePeriod", &grace_period)
            .optional("ExpireAfter", &expiry)
            .digest()
    }
}

impl Digest for NodeClassRef {
    fn digest(&self) -> u64 {
        let record = Record::new("NodeClassReference");
        record.field("Kind", &self.kind).field("Name", &self.name).field("Group", &self.group).digest()
    }
}

impl Digest for Taint {
    fn digest(&self) -> u64 {
        let effect = match self.effect {
            Effect::NoSchedule => "NoSchedule",
            Effect::PreferNoSchedule => "PreferNoSchedule",
            Effect::NoExecute => "NoExecute",
        };
        Record::new("Taint")
            .field("Key", self.key.as_str())
            .unless_zero("Value", &self.value.to_string())
            .field("Effect", effect)
            .optional("TimeAdded", &self.time_added.map(|time| Record::new("Time").field("Time", &time)))
            .digest()
    }
}
