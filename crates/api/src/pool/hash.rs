use tenon_model::{Effect, Taint};

use super::spec::{Template, TemplateMetadata, TemplateSpec};
use crate::duration::nanoseconds;
use crate::hash::{Digest, Record};
use crate::parts::NodeClassRef;

pub const POOL_HASH_VERSION: &str = "v3";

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
