//! The kinds that bear on a plan.

use k8s_openapi::api::{apps, batch, core, node, policy, scheduling, storage};
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::checks::{Review, Verdict};
use super::suggest::nearest;
use super::{builtin_kinds, custom_kinds};
use crate::names::RESERVED_DOMAINS;
use crate::problem::Problem;

type Check = fn(&mut Value, &mut Review) -> Verdict;

#[derive(Debug)]
pub struct KnownKind {
    pub api_version: &'static str,
    pub name: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
    /// Controllers make them by the thousand and nobody edits them, so a stored one is not checked again.
    pub(super) is_bulk: bool,
    pub(super) admit: Check,
}

const fn builtin<K: k8s_openapi::Resource + DeserializeOwned + Serialize + JsonSchema>() -> KnownKind {
    custom(K::API_VERSION, K::KIND, K::URL_PATH_SEGMENT, builtin_kinds::admit::<K>)
}

const fn custom(api_version: &'static str, name: &'static str, plural: &'static str, admit: Check) -> KnownKind {
    KnownKind { api_version, name, plural, namespaced: true, is_bulk: false, admit }
}

impl KnownKind {
    const fn global(self) -> Self {
        Self { namespaced: false, ..self }
    }

    const fn bulk(self) -> Self {
        Self { is_bulk: true, ..self }
    }
}

pub static KINDS: &[KnownKind] = &[
    custom("karpenter.sh/v1", "NodePool", "nodepools", custom_kinds::admit_pool).global(),
    custom("karpenter.sh/v1", "NodeClaim", "nodeclaims", custom_kinds::admit_claim).global().bulk(),
    custom("karpenter.k8s.aws/v1", "EC2NodeClass", "ec2nodeclasses", custom_kinds::admit_class).global(),
    custom("karpenter.sh/v1alpha1", "NodeOverlay", "nodeoverlays", custom_kinds::admit_overlay).global(),
    custom("autoscaling.x-k8s.io/v1beta1", "CapacityBuffer", "capacitybuffers", custom_kinds::admit_buffer),
    builtin::<core::v1::Pod>().bulk(),
    builtin::<core::v1::PodTemplate>(),
    builtin::<core::v1::ReplicationController>(),
    builtin::<apps::v1::Deployment>(),
    builtin::<apps::v1::ReplicaSet>().bulk(),
    builtin::<apps::v1::StatefulSet>(),
    builtin::<apps::v1::DaemonSet>(),
    builtin::<batch::v1::Job>().bulk(),
    builtin::<batch::v1::CronJob>(),
    builtin::<policy::v1::PodDisruptionBudget>(),
    builtin::<core::v1::PersistentVolumeClaim>().bulk(),
    builtin::<core::v1::LimitRange>(),
    builtin::<core::v1::PersistentVolume>().global().bulk(),
    builtin::<core::v1::Namespace>().global(),
    builtin::<core::v1::Node>().global().bulk(),
    builtin::<node::v1::RuntimeClass>().global(),
    builtin::<scheduling::v1::PriorityClass>().global(),
    builtin::<storage::v1::StorageClass>().global(),
    builtin::<storage::v1::CSINode>().global().bulk(),
    builtin::<storage::v1::VolumeAttachment>().global().bulk(),
];

pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// A near miss of a known kind is an error, because passing it through would silently leave the object out.
pub fn recognise(api_version: &str, name: &str) -> Result<Option<&'static KnownKind>, Problem> {
    for (field, text) in [("apiVersion", api_version), ("kind", name)] {
        if let Some(stray) = text.chars().find(|letter| !letter.is_ascii_alphanumeric() && !"./-".contains(*letter)) {
            return Err(Problem::new(field, format!("{text:?} cannot have the character {stray:?}")));
        }
    }
    let written_group = group(api_version);
    let is_karpenters = RESERVED_DOMAINS.contains(&written_group);
    let Some(kind) = KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name)) else {
        let in_group = KINDS.iter().filter(|kind| kind.api_version == api_version).map(|kind| kind.name);
        let no_such_kind = |advice| Err(Problem::new("kind", format!("{api_version} has no such kind{advice}")));
        return match (name, nearest(name, in_group)) {
            ("Provisioner" | "Machine" | "AWSNodeTemplate", _) if is_karpenters => Err(predates_v1(api_version)),
            (_, Some(meant)) => no_such_kind(format!(": did you mean {meant}?")),
            _ if is_karpenters => no_such_kind(String::new()),
            ("List", _) => Err(Problem::new("items", "a List needs a list of objects here")),
            _ => Ok(None),
        };
    };
    let same_group = written_group == group(kind.api_version);
    // Custom resources have a dot in their group, and may share a name with any kind.
    let is_near = written_group.contains("karpenter") || nearest(written_group, [group(kind.api_version)]).is_some();
    if written_group.contains('.') && !same_group && !is_near {
        Ok(None)
    } else if same_group && is_karpenters && api_version.ends_with("/v1beta1") && kind.api_version.ends_with("/v1") {
        Err(predates_v1(api_version))
    } else if api_version != kind.api_version {
        Err(Problem::new("apiVersion", format!("{} is served as {}, not {api_version}", kind.name, kind.api_version)))
    } else if name != kind.name {
        Err(Problem::new("kind", format!("it is spelt {}", kind.name)))
    } else {
        Ok(Some(kind))
    }
}

fn predates_v1(api_version: &str) -> Problem {
    let advice = "convert it to a v1 NodePool, NodeClaim or EC2NodeClass, whose fields differ";
    Problem::new("apiVersion", format!("{api_version} is from before Karpenter 1.0: {advice}"))
}
