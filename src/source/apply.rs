//! What the API server and the built-in controllers would make of manifests.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_api::manifests::{Object, PATCH_ADVICE, Scaler};
use tenon_model::Labels;

use super::members::Members;
use super::store::{name_of, parse};
use super::{Input, Store, budgets, scalers, workloads};
use crate::snapshot;

/// Only part of such an object is its author's: the rest is a controller's, and stays.
const MERGED: [&str; 4] = ["Node", "Namespace", "PersistentVolume", "PersistentVolumeClaim"];

/// The objects while manifests are applied to them.
pub struct Edit<'a> {
    pub objects: &'a mut Store,
    pub warnings: &'a mut Vec<String>,
    pub now: Timestamp,
    pub members: Members,
    /// The namespaces and names of the pods that have been created.
    pub made: BTreeSet<(String, String)>,
    /// By namespace, the labels of the pods that came or went.
    pub stirred: BTreeMap<String, BTreeSet<Labels>>,
}

/// A manifest as it has been stored, and what it replaced.
pub struct Applied {
    pub kind: &'static str,
    pub before: Option<Value>,
    pub after: Value,
    /// It was dumped from a cluster.
    pub is_stored: bool,
}

/// Takes in the objects of `-f`, which describe a cluster: a workload whose pods are there makes no more.
pub fn add(input: &mut Input, objects: Vec<Object>, scalers: &[Scaler]) -> Result<()> {
    let (stored, written): (Vec<_>, Vec<_>) = objects.into_iter().partition(|object| object.is_stored);
    let mut dumped = BTreeSet::new();
    for object in stored {
        if workloads::KINDS.contains(&object.kind.name) {
            dumped.insert((object.kind.name, object.namespace.clone(), object.name.clone()));
        }
        input.objects.insert(object);
    }
    let mut edit = Edit::new(input);
    let mut written = edit.store_all(written)?;
    scalers::bound(&mut edit, scalers, &mut written)?;
    for (kind, namespace, name) in dumped {
        if let Some(after) = edit.objects.get(kind, (&namespace, &name)) {
            edit.in_context(&Applied { kind, before: None, after, is_stored: true }, workloads::populate)?;
        }
    }
    written.iter().try_for_each(|applied| edit.in_context(applied, workloads::populate))?;
    budgets::update(&mut edit, &written)
}

/// Applies the objects of `--change`: a workload's pods are scaled or replaced.
pub fn change(input: &mut Input, objects: Vec<Object>, scalers: Vec<Scaler>) -> Result<()> {
    let named: BTreeSet<_> = objects.iter().map(|it| (it.kind.name, &*it.namespace, &*it.name)).collect();
    let standing = input.scalers.iter().filter(|it| named.contains(&(&*it.kind, &*it.namespace, &*it.name)));
    let scalers: Vec<_> = standing.cloned().chain(scalers).collect();
    let mut edit = Edit::new(input);
    let mut changed = edit.store_all(objects)?;
    scalers::bound(&mut edit, &scalers, &mut changed)?;
    changed.iter().try_for_each(|applied| edit.in_context(applied, workloads::reconcile))?;
    budgets::update(&mut edit, &changed)
}

impl<'a> Edit<'a> {
    fn new(input: &'a mut Input) -> Self {
        let (members, made, stirred) = Default::default();
        Self { objects: &mut input.objects, warnings: &mut input.warnings, now: input.read_at, members, made, stirred }
    }

    fn in_context(&mut self, applied: &Applied, act: fn(&mut Self, &Applied) -> Result<()>) -> Result<()> {
        let (namespace, name) = name_of(&applied.after);
        act(self, applied).with_context(|| format!("{} {namespace}/{name}", applied.kind))
    }

    /// The last copy of each. Claims and pods come last, as their defaults depend on other objects.
    fn store_all(&mut self, objects: Vec<Object>) -> Result<Vec<Applied>> {
        let turn = |kind| ["PersistentVolumeClaim", "Pod"].iter().position(|late| *late == kind);
        let key = |it: &Object| (turn(it.kind.name), it.kind.name, it.namespace.clone(), it.name.clone());
        let mut last = BTreeMap::new();
        for object in objects {
            let (place, gap) = (key(&object), object.gap.clone());
            let is_there = gap.is_some() && self.objects.get(place.1, (&place.2, &place.3)).is_some();
            let earlier = last.insert(place, object);
            let meets_another = is_there || earlier.is_some();
            match gap.or(earlier.and_then(|it| it.gap)) {
                Some(gap) if meets_another => bail!("{gap}: {PATCH_ADVICE}"),
                Some(gap) => self.warnings.push(format!("{gap}, but it is taken as the whole object")),
                None => {}
            }
        }
        last.into_values().map(|object| self.store(&object)).collect()
    }

    fn store(&mut self, object: &Object) -> Result<Applied> {
        let (kind, name) = (object.kind.name, (object.namespace.as_str(), object.name.as_str()));
        let (written, before) = (parse(&object.json), self.objects.get(kind, name));
        match (&before, kind) {
            (Some(before), _) => self.objects.put(kind, &updated(before, written, object))?,
            (None, "Pod") => self.create_pod(written)?,
            (None, "PersistentVolumeClaim") => self.create_claim(written)?,
            (None, _) => self.objects.create(kind, written, self.now)?,
        }
        let after = self.objects.get(kind, name).unwrap_or_default();
        Ok(Applied { kind, before, after, is_stored: object.is_stored })
    }
}

/// It keeps its identity and its status. Labels and annotations are added to, unless the manifest is an edited dump,
/// which shows them all.
fn updated(before: &Value, mut written: Value, Object { kind, is_stored, .. }: &Object) -> Value {
    let mut after = before.clone();
    for list in ["labels", "annotations"] {
        let own = written["metadata"][list].take();
        if *is_stored {
            json_patch::merge(&mut after, &json!({"metadata": {list: null}}));
        }
        if !own.is_null() {
            json_patch::merge(&mut after, &json!({"metadata": {list: own}}));
        }
    }
    json_patch::merge(&mut written, &json!({"metadata": null, "status": null}));
    match kind.name {
        // Nothing of its spec that bears on a plan can be changed.
        "Pod" => {}
        name if MERGED.contains(&name) && !is_stored => json_patch::merge(&mut after, &written),
        name => {
            // An autoscaler may own the count.
            if let Some(count) = before["spec"].get("replicas").filter(|_| written["spec"]["replicas"].is_null())
                && workloads::KINDS.contains(&name)
            {
                json_patch::merge(&mut written, &json!({"spec": {"replicas": count}}));
            }
            if name == "EC2NodeClass" {
                snapshot::keep_veils(&before["spec"], &mut written["spec"]);
            }
            json_patch::merge(&mut written, &json!({"metadata": after["metadata"], "status": after["status"]}));
            after = written;
        }
    }
    if after["spec"] != before["spec"] {
        after["metadata"]["generation"] =
            json!(before["metadata"]["generation"].as_i64().unwrap_or(1).saturating_add(1));
    }
    after
}
