//! The count that a HorizontalPodAutoscaler gives its workload. No load is known, so it moves only into its bounds.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;
use tenon_actors::preview::words::some_of;
use tenon_api::manifests::Scaler;

use super::apply::{Applied, Edit};
use super::store::name_of;

const SCALABLE: [&str; 4] = ["Deployment", "ReplicaSet", "StatefulSet", "ReplicationController"];

/// A workload whose count changes joins `applied`, if it is not there yet.
pub fn bound(edit: &mut Edit<'_>, scalers: &[Scaler], applied: &mut Vec<Applied>) -> Result<()> {
    let last: BTreeMap<_, _> = scalers.iter().map(|it| ((&*it.kind, (&*it.namespace, &*it.name)), it)).collect();
    let (mut scaled, mut counts) = (BTreeMap::new(), Vec::new());
    for ((kind, name), Scaler { least, most, desired, .. }) in last {
        let Some(kind) = SCALABLE.into_iter().find(|known| *known == kind) else { continue };
        let Some(before) = edit.objects.get(kind, name) else { continue };
        let stated = before["spec"]["replicas"].as_i64();
        let running = i64::try_from(edit.members.of(edit.objects, kind, name).len()).ok().filter(|pods| *pods > 0);
        let present = stated.or(running).or(desired.map(i64::from));
        let count = present.unwrap_or(1).min(i64::from(*most)).max(i64::from(*least));
        // Kubernetes leaves a workload alone that has been scaled to zero.
        if stated.is_some_and(|stated| stated <= 0) || stated.or(running) == Some(count) {
            continue;
        }
        let mut after = before.clone();
        json_patch::merge(&mut after, &json!({"spec": {"replicas": count}}));
        edit.objects.put(kind, &after)?;
        counts.push(format!("{count} for {kind} {}/{}", name.0, name.1));
        let key = (kind, name.0.to_owned(), name.1.to_owned());
        scaled.insert(key, Applied { kind, before: Some(before), after, is_stored: false });
    }
    if !counts.is_empty() {
        let counts = some_of(counts);
        edit.warnings.push(format!("HorizontalPodAutoscalers set the replicas, and load may raise them: {counts}"));
    }
    for own in applied.iter_mut() {
        let (namespace, name) = name_of(&own.after);
        if let Some(scaled) = scaled.remove(&(own.kind, namespace.to_owned(), name.to_owned())) {
            own.after = scaled.after;
        }
    }
    applied.extend(scaled.into_values());
    Ok(())
}
