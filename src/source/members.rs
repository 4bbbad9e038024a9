//! Which pods belong to which workload.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Store;

/// The names of pods, by namespace and then by their owner's kind and name. A namespace is read when it is first asked
/// about, so this shows the pods as they were before its workloads were acted on.
#[derive(Default)]
pub struct Members(BTreeMap<String, BTreeMap<(String, String), Vec<String>>>);

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    name: String,
    #[serde(default)]
    labels: Labels,
    #[serde(default)]
    owner_references: Vec<Owner>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "pod-template-hash")]
    template_hash: Option<String>,
}

#[derive(Deserialize)]
struct Owner {
    kind: String,
    name: String,
}

impl Members {
    /// Without those that are being deleted. A Deployment's are known by the names of its ReplicaSets, which a dump
    /// often lacks.
    pub fn of(&mut self, objects: &Store, kind: &str, (namespace, name): (&str, &str)) -> Vec<String> {
        let by_owner = self.0.entry(namespace.to_owned()).or_insert_with(|| {
            let mut by_owner = BTreeMap::<_, Vec<_>>::new();
            let pods = objects.within("Pod", namespace).filter_map(|json| serde_json::from_str(json).ok());
            for Pod { metadata } in pods.filter(|pod: &Pod| pod.metadata.deletion_timestamp.is_none()) {
                for Owner { kind, name } in metadata.owner_references {
                    let hash = metadata.labels.template_hash.as_ref().filter(|_| kind == "ReplicaSet");
                    let deployment = hash.and_then(|hash| name.strip_suffix(hash)?.strip_suffix('-'));
                    let deployment = deployment.map(|name| ("Deployment".to_owned(), name.to_owned()));
                    for owner in deployment.into_iter().chain([(kind, name)]) {
                        by_owner.entry(owner).or_default().push(metadata.name.clone());
                    }
                }
            }
            by_owner
        });
        by_owner.get(&(kind.to_owned(), name.to_owned())).cloned().unwrap_or_default()
    }
}
