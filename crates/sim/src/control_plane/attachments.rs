//! The attach-detach controller, and a CSI driver that takes a while to detach.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_model::{Uid, after};

use super::volumes::{claim_name, driver};
use super::{Reply, report};
use crate::api_server::{ApiServer, Change, Object};
use crate::json::{digest, is_finished, items, text};
use crate::kinds::beside;

const DETACH_TIME: Duration = Duration::from_secs(6);

#[derive(Default)]
pub(super) struct Attachments {
    /// By the pod that needs them.
    needed: BTreeMap<Uid, Vec<ObjectKey>>,
    /// When the last pod that needed each has been gone for long enough.
    free_at: BTreeMap<ObjectKey, Timestamp>,
}

impl Attachments {
    /// The attachments to look at again, and when.
    pub fn see_pod(&mut self, api: &ApiServer, change: &Change) -> Vec<(Timestamp, ObjectKey)> {
        let (pod, node) = (&change.object, text(&change.object.value["spec"]["nodeName"]));
        if change.removed || is_finished(&pod.value) {
            let (due, released) = (after(change.at, DETACH_TIME), self.needed.remove(&pod.uid).unwrap_or_default());
            self.free_at.extend(released.iter().map(|key| (key.clone(), due)));
            return released.into_iter().map(|key| (due, key)).collect();
        }
        let volumes = items(&pod.value["spec"]["volumes"]).iter().filter(|_| !node.is_empty());
        for volume in volumes.filter_map(|volume| bound_volume(api, pod, volume)) {
            let key =
                ObjectKey::global(Kind::VOLUME_ATTACHMENT, format!("csi-{:016x}", digest(&format!("{volume}{node}"))));
            if api.get(&key).is_none() {
                report(attach(api, &key, &volume, node));
            }
            let needed = self.needed.entry(pod.uid.clone()).or_default();
            needed.extend((!needed.contains(&key)).then_some(key));
        }
        Vec::new()
    }

    pub fn detach_if_free(&mut self, api: &ApiServer, attachment: &Object) -> Reply {
        let key = &attachment.key;
        if self.free_at.get(key).is_none_or(|due| api.time.now() < *due) {
            return Ok(());
        }
        self.free_at.remove(key);
        if self.needed.values().flatten().any(|needed| needed == key) { Ok(()) } else { api.delete(key) }
    }
}

/// The name of the PersistentVolume behind one of a pod's volumes.
fn bound_volume(api: &ApiServer, pod: &Object, volume: &Value) -> Option<String> {
    let claim = api.get(&beside(&pod.key, Kind::VOLUME_CLAIM, &claim_name(pod, volume)?))?;
    claim.value["spec"]["volumeName"].as_str().map(str::to_owned)
}

fn attach(api: &ApiServer, key: &ObjectKey, volume: &str, node: &str) -> Reply {
    let spec = json!({"attacher": driver(api, volume), "nodeName": node, "source": {"persistentVolumeName": volume}});
    api.create(key, json!({"spec": spec}))?;
    api.patch(key, Part::Status, &json!({"status": {"attached": true}})).map(drop)
}
