//! Which of the user's objects take part.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{bail, ensure};
use serde_json::Value;
use tenon_actors::ports::Kind;
use tenon_api::manifests::{self, Manifest};
use tenon_sim::kinds::key_of;
use tenon_sim::pods_wanted;

const MOST_PODS: u64 = 50_000;

/// The cluster starts with no nodes, and the other kinds have no bearing on them.
const LEFT_OUT: [Kind; 5] = [Kind::NODE, Kind::NODE_CLAIM, Kind::SERVICE, Kind::EVENT, Kind::LEASE];

pub struct Input {
    /// In an order that does not depend on the files': cluster-wide objects first, as others refer to them.
    pub manifests: Vec<Manifest>,
    /// How many objects of each kind were left out.
    pub skipped: BTreeMap<String, usize>,
}

impl Input {
    pub fn load(paths: &[PathBuf]) -> anyhow::Result<Self> {
        let loaded = manifests::load(paths)?;
        loaded.iter().flat_map(|manifest| &manifest.warnings).for_each(|warning| eprintln!("warning: {warning}"));
        let (mut manifests, mut others): (Vec<_>, Vec<_>) = loaded
            .into_iter()
            .partition(|manifest| key_of(&manifest.object).is_some_and(|key| !LEFT_OUT.contains(&key.kind)));
        ensure!(!manifests.is_empty(), "the input holds no NodePool, EC2NodeClass or workload to simulate");

        // A dump holds a Deployment's pods beside the Deployment, which makes them again.
        let present: BTreeSet<_> =
            manifests.iter().map(|it| title(&it.object, &it.object["metadata"], &it.object)).collect();
        others.extend(manifests.extract_if(.., |Manifest { object, .. }| {
            let mut owners = object["metadata"]["ownerReferences"].as_array().into_iter().flatten();
            owners.any(|owner| owner["controller"] == true && present.contains(&title(owner, owner, object)))
        }));
        for manifest in &mut manifests {
            if let Some(metadata) = manifest.object.get_mut("metadata").and_then(Value::as_object_mut) {
                metadata.remove("ownerReferences");
            }
        }
        check_size(&manifests)?;
        manifests.sort_by_cached_key(|manifest| key_of(&manifest.object).map(|key| (key.namespace.is_some(), key)));

        let mut skipped = BTreeMap::new();
        for other in others {
            *skipped.entry(other.object["kind"].as_str().unwrap_or_default().to_owned()).or_default() += 1;
        }
        Ok(Self { manifests, skipped })
    }
}

/// The kind of `typed`, the namespace of `neighbour` and the name of `named`.
fn title(typed: &Value, named: &Value, neighbour: &Value) -> String {
    let [kind, namespace, name] = [&typed["kind"], &neighbour["metadata"]["namespace"], &named["name"]]
        .map(|part| part.as_str().unwrap_or_default());
    format!("{kind} {namespace}/{name}")
}

fn check_size(manifests: &[Manifest]) -> anyhow::Result<()> {
    let place = |Manifest { source, object, .. }: &Manifest| {
        format!("{source}: {}", title(object, &object["metadata"], object))
    };
    for manifest in manifests {
        for field in ["replicas", "parallelism", "completions"] {
            if let Some(count @ ..0) = manifest.object["spec"][field].as_i64() {
                bail!("{}: spec.{field}: {count} is negative", place(manifest));
            }
        }
    }
    let counts = manifests.iter().map(|manifest| (pods_wanted(&manifest.object), manifest));
    let total = counts.clone().fold(0, |total: u64, (count, _)| total.saturating_add(count));
    if let Some((count, largest)) = counts.max_by_key(|(count, _)| *count).filter(|_| total > MOST_PODS) {
        let field = if largest.object["kind"] == "Job" { "parallelism" } else { "replicas" };
        let limit = format!("a simulation takes at most {MOST_PODS} pods, and the input asks for {total}");
        bail!("{}: spec.{field}: {count} is too many: {limit}", place(largest));
    }
    Ok(())
}
