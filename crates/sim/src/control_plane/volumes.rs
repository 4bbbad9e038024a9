//! The volume binder, and a provisioner of zonal volumes for every storage class.

use serde_json::{Value, json};
use tenon_actors::ports::{Kind, ObjectKey, Part};
use tenon_api::builtin;
use tenon_ec2::catalogue::ZONES;
use tenon_model::{Labels, keys};

use super::Reply;
use super::workloads::controlled_by;
use crate::api_server::{ApiServer, Object};
use crate::json::{digest, items, merged, text};
use crate::kinds::beside;
use crate::scheduler::meets;

const EBS_DRIVER: &str = "ebs.csi.aws.com";

/// The name of the claim behind one of a pod's volumes.
pub(crate) fn claim_name(pod: &Object, volume: &Value) -> Option<String> {
    match volume["persistentVolumeClaim"]["claimName"].as_str() {
        Some(name) => Some(name.to_owned()),
        None => volume.get("ephemeral").map(|_| format!("{}-{}", pod.key.name, text(&volume["name"]))),
    }
}

/// The CSI driver that would make a claim's volume.
pub(crate) fn provisioner(api: &ApiServer, claim: &Object) -> String {
    let class = api.get(&ObjectKey::global(Kind::STORAGE_CLASS, text(&claim.value["spec"]["storageClassName"])));
    let named = class.as_ref().and_then(|class| class.value["provisioner"].as_str());
    named.filter(|name| *name != "kubernetes.io/aws-ebs").unwrap_or(EBS_DRIVER).to_owned()
}

/// The CSI driver of a PersistentVolume.
pub(crate) fn driver(api: &ApiServer, volume: &str) -> Option<String> {
    let volume = api.get(&ObjectKey::global(Kind::VOLUME, volume))?;
    let spec = &volume.value["spec"];
    spec["csi"]["driver"].as_str().or(spec.get("awsElasticBlockStore").map(|_| EBS_DRIVER)).map(str::to_owned)
}

pub(crate) fn is_bound(claim: &Object) -> bool {
    claim.value["status"]["phase"] == "Bound"
}

pub(super) fn create_ephemeral_claims(api: &ApiServer, pod: &Object) -> Reply {
    for volume in items(&pod.value["spec"]["volumes"]) {
        let template = &volume["ephemeral"]["volumeClaimTemplate"];
        if template.is_object() {
            let key = beside(&pod.key, Kind::VOLUME_CLAIM, &format!("{}-{}", pod.key.name, text(&volume["name"])));
            api.create(&key, merged(template.clone(), &controlled_by(pod)))?;
        }
    }
    Ok(())
}

/// Binds a claim that does not wait for a pod: to the volume that it names, a free one of its class, or a new one.
pub(super) fn bind_now(api: &ApiServer, claim: &Object) -> Reply {
    if is_bound(claim) {
        return Ok(());
    }
    let (named, class_name) =
        (text(&claim.value["spec"]["volumeName"]), text(&claim.value["spec"]["storageClassName"]));
    if !named.is_empty() {
        return api.get(&ObjectKey::global(Kind::VOLUME, named)).map_or(Ok(()), |volume| bind(api, claim, &volume));
    }
    let is_free = |volume: &Object| {
        text(&volume.value["spec"]["storageClassName"]) == class_name && volume.value["spec"]["claimRef"].is_null()
    };
    if let Some(volume) = api.list(Kind::VOLUME).iter().find(|volume| is_free(volume)) {
        return bind(api, claim, volume);
    }
    let class = api.get(&ObjectKey::global(Kind::STORAGE_CLASS, class_name));
    let class = class.and_then(|class| builtin::storage_class(class.json()).ok());
    let Some(class) = class.filter(|class| !class.waits_for_first_consumer) else { return Ok(()) };
    let zones = ZONES.iter().map(|(zone, _)| *zone);
    let allowed = zones.filter(|zone| meets(&class.node_terms, &Labels::from_iter([(keys::ZONE, *zone)])));
    let any = allowed.min_by_key(|zone| digest(&format!("{zone}{}", claim.key.name)));
    any.map_or(Ok(()), |zone| provision(api, claim, zone))
}

pub(crate) fn provision(api: &ApiServer, claim: &Object, zone: &str) -> Reply {
    let term = json!({"matchExpressions": [{"key": keys::ZONE, "operator": "In", "values": [zone]}]});
    let volume = json!({"spec": {
        "storageClassName": claim.value["spec"]["storageClassName"],
        "csi": {"driver": provisioner(api, claim), "volumeHandle": claim.uid},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }});
    bind(api, claim, &*api.create(&ObjectKey::global(Kind::VOLUME, format!("pvc-{}", claim.uid)), volume)?)
}

fn bind(api: &ApiServer, claim: &Object, volume: &Object) -> Reply {
    let reference = json!({"namespace": claim.key.namespace, "name": claim.key.name, "uid": claim.uid});
    api.patch(&volume.key, Part::Main, &json!({"spec": {"claimRef": reference}}))?;
    let completed = json!({"annotations": {"pv.kubernetes.io/bind-completed": "yes"}});
    api.patch(&claim.key, Part::Main, &json!({"metadata": completed, "spec": {"volumeName": volume.key.name}}))?;
    api.patch(&claim.key, Part::Status, &json!({"status": {"phase": "Bound"}})).map(drop)
}
