//! Capacity buffers, the pods that they stand for, and what their status should say.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tenon_model::condition_types::{PROVISIONING, READY_FOR_PROVISIONING};
use tenon_model::{Blueprint, Buffer, BufferReport, Pod, SharedNeeds, SourceKind, Symbol, Truth, Uid};
use tenon_planner::HostId;

use crate::ledger::store::Store;
use crate::ledger::{Ledger, StatusPatch};
use crate::ports::{Kind, ObjectKey};
use crate::watch::Change;

/// As many as a cluster has nodes at most, twice over.
const MOST_PODS: u32 = 10_000;

/// A condition's reason and message.
type Verdict = (&'static str, String);
type Seats = BTreeMap<Uid, HostId>;

#[derive(Default)]
pub(in crate::ledger) struct Buffers {
    buffers: Store<Buffer>,
    blueprints: BTreeMap<SourceKind, Store<Blueprint>>,
    /// By `namespace/name` of their buffer.
    pods: BTreeMap<Symbol, Vec<Arc<Pod>>>,
}

impl Buffers {
    pub fn all(&self) -> Vec<Arc<Buffer>> {
        self.buffers.values().cloned().collect()
    }

    pub fn pods(&self) -> Vec<Arc<Pod>> {
        self.pods.values().flatten().cloned().collect()
    }

    pub fn pod_count(&self) -> usize {
        self.pods.values().map(Vec::len).sum()
    }

    /// The `namespace/name` of the pod's buffer.
    pub fn owner(&self, pod: &Pod) -> Option<&Symbol> {
        let (uid, _index) = pod.uid.rsplit_once('-')?;
        self.buffers.iter().find(|(_, buffer)| *buffer.meta.uid == *uid).map(|(name, _)| name)
    }

    /// Whether a buffer's pods have this shape, or would if it had any.
    fn has_shape(&self, needs: &SharedNeeds) -> bool {
        self.buffers.values().any(|buffer| self.resolve(buffer).is_ok_and(|(source, _)| source.pod.needs == *needs))
    }

    fn resolve(&self, buffer: &Buffer) -> Result<(&Blueprint, u32), Verdict> {
        let failed = |message| ("ResolutionFailed", message);
        let source = buffer.source.as_ref().filter(|_| buffer.problem.is_none());
        let source = source.ok_or_else(|| failed(buffer.problem.clone().unwrap_or_default()))?;
        let key = format!("{}/{}", buffer.namespace, source.name);
        let Some(blueprint) = self.blueprints.get(&source.kind).and_then(|of_kind| of_kind.get(&key)) else {
            let is_template = source.kind == SourceKind::PodTemplate;
            let reason = if is_template { "PodTemplateNotFound" } else { "ScalableRefNotFound" };
            return Err((reason, format!("there is no {:?} {key}", source.kind)));
        };
        match buffer.count(blueprint) {
            count @ ..=MOST_PODS => Ok((blueprint, count)),
            count => Err(failed(format!("it asks for {count} pods, and a buffer may have {MOST_PODS}"))),
        }
    }

    fn pods_of(&self, buffer: &Buffer) -> Vec<Arc<Pod>> {
        let resolved = self.resolve(buffer).ok().filter(|_| !buffer.meta.is_deleting());
        let pods = |(blueprint, count)| (0..count).map(move |index| Arc::new(buffer.pod(blueprint, index)));
        resolved.into_iter().flat_map(pods).collect()
    }
}

impl Ledger {
    pub(in crate::ledger) fn observe_buffers(&mut self, change: Change<Buffer>, now: Timestamp) {
        let diffs = self.buffers.buffers.apply(change);
        diffs.iter().for_each(|diff| self.meter_conditions(diff, |buffer| &buffer.meta, now));
        self.resolve_buffers(diffs.into_iter().map(|diff| diff.key).collect());
    }

    pub(in crate::ledger) fn observe_blueprints(&mut self, kind: SourceKind, change: Change<Blueprint>) {
        let diffs = self.buffers.blueprints.entry(kind).or_default().apply(change);
        let is_affected = |buffer: &Buffer| {
            let source = buffer.source.as_ref().filter(|source| source.kind == kind);
            let key = source.map(|source| format!("{}/{}", buffer.namespace, source.name));
            key.is_some_and(|key| diffs.iter().any(|diff| diff.key == key.as_str()))
        };
        let affected = self.buffers.buffers.iter().filter(|(_, buffer)| is_affected(buffer));
        self.resolve_buffers(affected.map(|(key, _)| key.clone()).collect());
    }

    fn resolve_buffers(&mut self, keys: Vec<Symbol>) {
        for key in keys {
            let pods = self.buffers.buffers.get(&key).map(|buffer| self.buffers.pods_of(buffer)).unwrap_or_default();
            let old = self.buffers.pods.remove(&key).unwrap_or_default();
            let needs = |pods: &[Arc<Pod>]| (pods.len(), pods.first().map(|pod| (pod.uid.clone(), pod.needs.clone())));
            let has_changed = needs(&old) != needs(&pods);
            self.buffers.pods.extend((!pods.is_empty()).then_some((key, pods)));
            if has_changed {
                self.term.letdowns.retain_room(|needs| self.buffers.has_shape(needs));
                self.term.headroom.keep_only(&self.buffers.pods());
                self.term.news.provisioner.new_pods = true;
                self.stir();
            }
        }
    }

    pub(in crate::ledger) fn buffer_patches(&self, now: Timestamp) -> impl Iterator<Item = StatusPatch> {
        let seats = self.term.headroom.seats();
        self.buffers.buffers.iter().filter_map(move |(key, buffer)| self.buffer_patch(key, buffer, &seats, now))
    }

    fn buffer_patch(&self, key: &Symbol, buffer: &Buffer, seats: &Seats, now: Timestamp) -> Option<StatusPatch> {
        let mut report = BufferReport { strategy: Some(buffer.strategy.clone()), ..buffer.reported.clone() };
        let (ready, provisioning) = match self.buffers.resolve(buffer) {
            Ok((blueprint, count)) => {
                let is_template = buffer.source.as_ref().is_some_and(|source| source.kind == SourceKind::PodTemplate);
                let template = Some(&blueprint.meta).filter(|_| is_template);
                report.replicas = Some(count);
                report.pod_template = template.map(|meta| meta.name.clone());
                report.pod_template_generation = template.map(|meta| meta.generation);
                (("Resolved", format!("it stands for {count} pods")), self.provisioning(key, seats))
            }
            Err(fault) => (fault, Some(("NotReadyForProvisioning", "its pods are not known".to_owned()))),
        };
        let mut conditions = buffer.conditions.clone();
        for (kind, verdict) in [(READY_FOR_PROVISIONING, Some(ready)), (PROVISIONING, provisioning)] {
            let Some((reason, message)) = verdict else { continue };
            let truth = if matches!(reason, "Resolved" | "FitsExistingCapacity") { Truth::True } else { Truth::False };
            conditions.set(kind, truth, reason, &message, buffer.meta.generation, now);
        }
        (conditions != buffer.conditions || report != buffer.reported).then(|| StatusPatch {
            object: ObjectKey::namespaced(Kind::CAPACITY_BUFFER, buffer.namespace.clone(), buffer.meta.name.clone()),
            version: buffer.meta.version,
            status: json!({
                "conditions": conditions,
                "replicas": report.replicas,
                "podTemplateRef": report.pod_template.map(|name| json!({ "name": name })),
                "podTemplateGeneration": report.pod_template_generation,
                "provisioningStrategy": report.strategy,
            }),
        })
    }

    /// `None` until its pods have been planned.
    fn provisioning(&self, buffer: &Symbol, seats: &Seats) -> Option<Verdict> {
        let Some(pods) = self.buffers.pods.get(buffer) else {
            return Some(("BufferEmpty", "it has no pods".to_owned()));
        };
        let outcomes = pods.iter().map(|pod| self.term.headroom.outcomes.get(&pod.uid));
        let unmet: Vec<&String> = outcomes.collect::<Option<Vec<_>>>()?.into_iter().flatten().collect();
        let is_up = |pod: &&Arc<Pod>| {
            let member = seats.get(&pod.uid).and_then(|host| self.member(host));
            member.is_some_and(|member| member.is_initialized())
        };
        let (all, waiting) = (pods.len(), pods.len() - pods.iter().filter(is_up).count());
        Some(match unmet.first() {
            Some(reason) => ("RequiresNewCapacity", format!("{} of {all} pods get no node: {reason}", unmet.len())),
            None if waiting > 0 => ("RequiresNewCapacity", format!("{waiting} of {all} pods wait for new nodes")),
            None => ("FitsExistingCapacity", format!("there is room for all {all} pods")),
        })
    }
}
