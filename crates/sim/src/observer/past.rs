//! Every state that each object has been in.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};

use crate::api_server::{Change, Object};
use crate::journal::Moment;

/// `None` from its removal on.
type State = (Moment, Option<Arc<Object>>);

#[derive(Default)]
pub(super) struct Past(BTreeMap<Kind, BTreeMap<ObjectKey, Vec<State>>>);

fn value((_, object): &State) -> &Value {
    object.as_ref().map_or(&Value::Null, |object| &object.value)
}

impl Past {
    pub fn push(&mut self, Change { object, removed, .. }: &Change, now: Moment) {
        let life = self.0.entry(object.key.kind).or_default().entry(object.key.clone()).or_default();
        life.push((now, (!removed).then(|| object.clone())));
    }

    fn life(&self, key: &ObjectKey) -> &[State] {
        self.0.get(&key.kind).and_then(|lives| lives.get(key)).map_or(&[], Vec::as_slice)
    }

    /// Of all that have ever existed.
    pub fn keys(&self, kind: Kind) -> impl Iterator<Item = &ObjectKey> {
        self.0.get(&kind).into_iter().flat_map(BTreeMap::keys)
    }

    pub fn present(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.0.get(&kind).into_iter().flat_map(BTreeMap::values).filter_map(|life| life.last()?.1.as_deref())
    }

    pub fn now(&self, key: &ObjectKey) -> &Value {
        self.life(key).last().map_or(&Value::Null, value)
    }

    /// The state at that moment, and each one after it.
    pub fn since(&self, key: &ObjectKey, moment: Moment) -> impl Iterator<Item = &Value> + use<'_> {
        let life = self.life(key);
        let (before, after) = life.split_at(life.partition_point(|(at, _)| *at <= moment));
        [before.last().map_or(&Value::Null, value)].into_iter().chain(after.iter().map(value))
    }

    /// When `holds` last became true, if it still is.
    pub fn true_since(&self, key: &ObjectKey, holds: impl Fn(&Value) -> bool) -> Option<Moment> {
        self.life(key).iter().rev().take_while(|state| holds(value(state))).last().map(|(at, _)| *at)
    }

    /// Each state that a pod has had on the node, from that moment on.
    pub fn pods_since(&self, node: &str, moment: Moment) -> impl Iterator<Item = &Arc<Object>> {
        let lives = self.0.get(&Kind::POD).into_iter().flat_map(BTreeMap::values);
        let states =
            lives.flat_map(move |life| &life[life.partition_point(|(at, _)| *at <= moment).saturating_sub(1)..]);
        states.filter_map(|(_, pod)| pod.as_ref()).filter(move |pod| pod.value["spec"]["nodeName"] == node)
    }

    /// The pods that have been on the node and met `holds` without a break since that moment.
    pub fn pods_on(&self, node: &str, moment: Moment, holds: impl Fn(&Value) -> bool) -> Vec<&Object> {
        let is_there = |pod: &Value| pod["spec"]["nodeName"] == node && holds(pod);
        let pods = self.present(Kind::POD).filter(|pod| is_there(&pod.value));
        pods.filter(|pod| self.since(&pod.key, moment).all(is_there)).collect()
    }
}
