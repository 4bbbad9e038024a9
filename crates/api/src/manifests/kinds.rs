//! Which kinds are checked, and the checks that they share.

use k8s_openapi::api::{apps, batch, core, policy, storage};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{builtin_kinds, custom_kinds};
use crate::names::{RESERVED_DOMAINS, check_key, check_value, is_dns_name};
use crate::problem::Problem;
use crate::prune::prune_nulls;
use crate::spec_reader::read_noting_unknown;

pub const DEFAULT_NAMESPACE: &str = "default";

pub type Verdict = Result<(), Vec<Problem>>;

struct Kind {
    api_version: &'static str,
    name: &'static str,
    namespaced: bool,
    admit: fn(&mut Value) -> Verdict,
}

const fn builtin<K: k8s_openapi::Resource + DeserializeOwned + Serialize>(namespaced: bool) -> Kind {
    Kind { api_version: K::API_VERSION, name: K::KIND, namespaced, admit: builtin_kinds::admit::<K> }
}

const CHECKED: &[Kind] = &[
    Kind { api_version: "karpenter.sh/v1", name: "NodePool", namespaced: false, admit: custom_kinds::admit_pool },
    Kind { api_version: "karpenter.sh/v1", name: "NodeClaim", namespaced: false, admit: custom_kinds::admit_claim },
    Kind {
        api_version: "karpenter.k8s.aws/v1",
        name: "EC2NodeClass",
        namespaced: false,
        admit: custom_kinds::admit_class,
    },
    builtin::<core::v1::Pod>(true),
    builtin::<apps::v1::Deployment>(true),
    builtin::<apps::v1::ReplicaSet>(true),
    builtin::<apps::v1::StatefulSet>(true),
    builtin::<apps::v1::DaemonSet>(true),
    builtin::<batch::v1::Job>(true),
    builtin::<policy::v1::PodDisruptionBudget>(true),
    builtin::<core::v1::PersistentVolumeClaim>(true),
    builtin::<core::v1::LimitRange>(true),
    builtin::<core::v1::PersistentVolume>(false),
    builtin::<core::v1::Namespace>(false),
    builtin::<core::v1::Node>(false),
    builtin::<storage::v1::StorageClass>(false),
];

pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Checks an object of any kind, and fills in its defaults.
pub fn admit(object: &mut Value) -> Verdict {
    let Some(kind) = recognise(object).map_err(|problem| vec![problem])? else { return Ok(()) };
    prune_nulls(object);
    let mut problems = admit_metadata(object, kind.namespaced).err().unwrap_or_default();
    // A built-in kind's type reads the metadata again.
    let others = (kind.admit)(object).err().unwrap_or_default();
    problems.extend(others.into_iter().filter(|problem| !problem.field.starts_with("metadata.")));
    verdict(problems)
}

pub fn verdict(problems: Vec<Problem>) -> Verdict {
    if problems.is_empty() { Ok(()) } else { Err(problems) }
}

pub fn unknown_field(field: String) -> Problem {
    Problem::new(field, "unknown field")
}

/// A near miss of a checked kind is an error, because passing it through would silently leave the object out.
fn recognise(object: &Value) -> Result<Option<&'static Kind>, Problem> {
    if !object.is_object() {
        return Err(Problem::new("", "this is not a Kubernetes object with an apiVersion and a kind"));
    }
    let text = |field: &str| {
        let text = object[field].as_str().filter(|text| !text.is_empty());
        text.ok_or_else(|| Problem::new(field, "every object needs this field, as text"))
    };
    let (api_version, name) = (text("apiVersion")?, text("kind")?);
    let written_group = group(api_version);
    let is_karpenters = RESERVED_DOMAINS.contains(&written_group);
    let Some(kind) = CHECKED.iter().find(|kind| kind.name.eq_ignore_ascii_case(name)) else {
        return match name {
            "Provisioner" | "Machine" | "AWSNodeTemplate" if is_karpenters => Err(predates_v1(api_version)),
            _ if is_karpenters && name != "NodeOverlay" => {
                Err(Problem::new("kind", format!("{api_version} has no such kind")))
            }
            "List" => Err(Problem::new("items", "a List needs a list of objects here")),
            _ => Ok(None),
        };
    };
    let same_group = written_group == group(kind.api_version);
    // Custom resources have a dot in their group, and may share a name with any kind.
    if written_group.contains('.') && !same_group && !is_karpenters {
        Ok(None)
    } else if same_group && is_karpenters && api_version.ends_with("/v1beta1") {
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

fn admit_metadata(object: &mut Value, namespaced: bool) -> Verdict {
    let Some(written) = object.get_mut("metadata").and_then(Value::as_object_mut) else {
        return Err(vec![Problem::new("metadata.name", "every object needs a name")]);
    };
    if !namespaced {
        written.remove("namespace");
    } else if written.get("namespace").is_none_or(|namespace| namespace == "") {
        written.insert("namespace".to_owned(), DEFAULT_NAMESPACE.into());
    }
    let problems = match read_noting_unknown::<ObjectMeta, _>(&*written) {
        Ok((metadata, unknown)) => unknown.into_iter().map(unknown_field).chain(check_names(&metadata).err()).collect(),
        Err(error) => vec![Problem::from(error)],
    };
    verdict(problems.into_iter().map(|problem| problem.within("metadata")).collect())
}

fn check_names(metadata: &ObjectMeta) -> Result<(), Problem> {
    if metadata.name.is_none() {
        return Err(Problem::new("name", "every object needs a name"));
    }
    for (field, name) in [("name", &metadata.name), ("namespace", &metadata.namespace)] {
        if let Some(name) = name.as_ref().filter(|name| !is_dns_name(name)) {
            let form = "at most 253 lower-case letters, digits, dashes and dots";
            return Err(Problem::new(field, format!("{name:?} is not a DNS name: {form}")));
        }
    }
    metadata.labels.iter().flatten().try_for_each(|(key, value)| {
        check_key("labels", key)?;
        check_value(&format!("labels.{key}"), value)
    })
}
