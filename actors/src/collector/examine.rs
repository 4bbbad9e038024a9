//! Decides on suspects by consistent reads, all begun after the listing of EC2 that named them.
//!
//! A launch is stored on its claim before EC2 hears of it. So if a listed instance has an owner, these reads show it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;
use tenon_ec2::tags;
use tenon_ec2::wire::{Filter, Instance, InstanceState, instance_id};
use tenon_model::{Node, Uid, after};
use tenon_planner::HostId;
use tracing::{info, warn};

use super::suspects::{Remnant, Suspects};
use super::{ReadError, whole};
use crate::decisions::{self, Cause, Decision, name_of};
use crate::guard::guard;
use crate::ledger::{Doom, Holding};
use crate::ports::{CloudFailure, Json, Kind, ListQuery};
use crate::recorder::About;
use crate::services::Services;
use crate::watch::list_each;

const INSTANCE_GONE: Doom = Doom { cause: Cause::INSTANCE_GONE, at_once: false };
const UNCLAIMED: Doom = Doom { cause: Cause::UNCLAIMED, at_once: false };
/// Strays that are not reached within this time of the reads wait for the next pass.
const READS_GOOD_FOR: Duration = Duration::from_secs(30);

/// What ties a claim or a Node to an instance. An object of any class has this much, however odd the rest of it is.
#[derive(Deserialize)]
struct Ties {
    metadata: Identity,
    spec: Option<Provider>,
    status: Option<Provider>,
}

#[derive(Deserialize)]
struct Identity {
    uid: String,
}

#[derive(Deserialize)]
struct Provider {
    #[serde(rename = "providerID")]
    id: Option<String>,
}

fn instance_in(part: Option<&Provider>) -> Option<&str> {
    instance_id(part?.id.as_deref()?)
}

#[derive(Default)]
struct Owners {
    instances: BTreeSet<String>,
    /// The uids of claims that name no instance yet.
    launching: BTreeSet<String>,
}

impl Owners {
    fn has_recorded(&self, instance: &str) -> bool {
        guard("collect-asks-every-claim") && self.instances.contains(instance)
    }

    fn own(&self, instance: &Instance) -> bool {
        let is_being_launched = tags::launched_for(&instance.tags).is_some_and(|uid| self.launching.contains(uid));
        self.has_recorded(&instance.id) || (guard("collect-spares-launch-token") && is_being_launched)
    }
}

/// Fails if `take` fails on any object.
async fn read_each(
    services: &Services,
    kind: Kind,
    mut take: impl FnMut(Ties, &Json) -> serde_json::Result<()>,
) -> Result<(), ReadError> {
    let mut failure = None;
    let read = |json: &Json| {
        if let Err(error) = serde_json::from_str(json.get()).and_then(|ties| take(ties, json)) {
            failure = Some(error);
        }
    };
    list_each(&*services.cluster, kind, ListQuery::default(), read).await?;
    failure.map_or(Ok(()), |error| Err(error.into()))
}

async fn owners(services: &Services) -> Result<Owners, ReadError> {
    let mut owners = Owners::default();
    let take = |claim: Ties, _: &Json| {
        match instance_in(claim.status.as_ref()) {
            Some(instance) => owners.instances.insert(instance.to_owned()),
            None => owners.launching.insert(claim.metadata.uid),
        };
        Ok(())
    };
    read_each(services, Kind::NODE_CLAIM, take).await?;
    Ok(owners)
}

/// By instance id. The API server cannot select Nodes by provider id.
async fn nodes_of(services: &Services, instances: &BTreeSet<&str>) -> Result<BTreeMap<String, Vec<Node>>, ReadError> {
    let mut nodes = BTreeMap::<_, Vec<_>>::new();
    let take = |node: Ties, json: &Json| {
        if let Some(instance) = instance_in(node.spec.as_ref()).filter(|id| instances.contains(id)) {
            nodes.entry(instance.to_owned()).or_default().push(tenon_api::builtin::node(json.get())?);
        }
        Ok(())
    };
    read_each(services, Kind::NODE, take).await?;
    Ok(nodes)
}

/// The listing went by tags, which anyone can remove, so each instance is asked for by its id.
async fn keep_those_gone(services: &Services, remnants: &mut Vec<Remnant>) -> Result<(), ReadError> {
    if remnants.is_empty() || !guard("collect-asks-by-id") {
        return Ok(());
    }
    let ids = Filter::new("instance-id", remnants.iter().map(|remnant| &remnant.instance));
    let listed = whole(services.cloud.describe_instances(&[ids]).await)?;
    let states: BTreeMap<_, _> = listed.into_iter().map(|instance| (instance.id, instance.state)).collect();
    remnants.retain(|one| states.get(&one.instance).map_or(one.is_past_horizon, |is| *is == InstanceState::Terminated));
    Ok(())
}

/// Returns the ids of the strays that must stay.
pub(super) async fn examine(services: &Services, suspects: Suspects) -> Result<Vec<String>, ReadError> {
    let Suspects { mut strays, mut remnants } = suspects;
    keep_those_gone(services, &mut remnants).await?;
    let mut spared = Vec::new();
    let is_unclaimed = |remnant: &Remnant| remnant.holding.claim.is_none();
    if !strays.is_empty() || remnants.iter().any(is_unclaimed) {
        let owners = whole(owners(services).await)?;
        spared.extend(strays.extract_if(.., |stray| owners.own(stray)).map(|stray| stray.id));
        remnants.retain(|remnant| !(is_unclaimed(remnant) && owners.has_recorded(&remnant.instance)));
    }
    let ids: BTreeSet<_> = strays.iter().map(|one| &*one.id).chain(remnants.iter().map(|one| &*one.instance)).collect();
    if ids.is_empty() {
        return Ok(spared);
    }
    let nodes = whole(nodes_of(services, &ids).await)?;
    let stale_at = after(services.clock.now(), READS_GOOD_FOR);
    for Remnant { holding, instance, .. } in remnants {
        let is_ready = nodes.get(&instance).into_iter().flatten().any(|node| node.ready);
        if !(guard("collect-spares-ready-node") && is_ready) {
            condemn_remnant(services, holding, &instance).await;
        }
    }
    for Instance { id, zone_id, .. } in strays.into_iter().take_while(|_| services.clock.now() < stale_at) {
        let stays = match nodes.get(&id).filter(|_| guard("collect-drains-first")) {
            Some(nodes) => condemn_unless_working(services, &id, nodes).await,
            None if services.is_shifted(zone_id.as_ref()).await => Ok(false),
            None => terminate(services, &id).await,
        };
        // One stray's trouble must not keep the rest waiting for ever.
        if stays.inspect_err(|error| warn!(instance = id, %error, "cannot collect an instance")).unwrap_or(false) {
            spared.push(id);
        }
    }
    Ok(spared)
}

async fn condemn_remnant(services: &Services, Holding { host, claim, node }: Holding, instance: &str) {
    let (kind, meta) = match (&claim, &node) {
        (Some(claim), _) => (Kind::NODE_CLAIM, &claim.meta),
        (None, Some(node)) => (Kind::NODE, &node.meta),
        (None, None) => return,
    };
    condemn(services, host, &meta.uid, About::object(kind, meta), INSTANCE_GONE, instance).await;
}

async fn condemn(services: &Services, host: HostId, uid: &Uid, about: About, doom: Doom, instance: &str) {
    if services.ledger.condemn(host.clone(), uid.clone(), doom).await {
        info!(decision = decisions::removal_id(name_of(&host)), %host, instance, cause = %doom.cause, "collecting a machine");
        services.recorder.normal(about, "GarbageCollected", format!("Removing the node: {}", doom.cause));
    }
}

/// Says whether the instance stays. A pod that arrives after this look is left to the drain.
async fn condemn_unless_working(services: &Services, instance: &str, nodes: &[Node]) -> Result<bool, ReadError> {
    for node in nodes {
        let (pods, now) = (whole(services.pods_on(&node.meta.name).await)?, services.clock.now());
        let is_working = node.do_not_disrupt
            || pods.iter().any(|pod| pod.is_protected(now) || (pod.is_workload() && pod.is_live(now)));
        if guard("collect-spares-working-node") && is_working {
            warn!(instance, node = %node.meta.name, "leaving an instance that has no claim, as its node is in use");
            let message = format!("No NodeClaim owns {instance}. It stays while the node is in use or protected");
            services.recorder.warning(About::object(Kind::NODE, &node.meta), "UnclaimedInstance", message);
            return Ok(true);
        }
    }
    for node in nodes {
        // The ledger's watch may not have shown it yet.
        services.ledger.observe(node.clone()).await;
        let (host, about) = (HostId::Node(node.meta.name.clone()), About::object(Kind::NODE, &node.meta));
        condemn(services, host, &node.meta.uid, about, UNCLAIMED, instance).await;
    }
    Ok(false)
}

/// Says whether the instance stays, as one with termination protection does.
async fn terminate(services: &Services, instance: &str) -> Result<bool, ReadError> {
    match services.cloud.terminate_instance(instance).await {
        Ok(()) => {
            let (Cause { action, reason, .. }, id) = (Cause::UNCLAIMED, &decisions::removal_id(instance));
            let cause = format!("{instance} has no claim and no Node");
            Decision { id, action, reason, cause, ..Decision::default() }.record(&services.metrics);
        }
        Err(error) if error.failure == CloudFailure::Refused => {
            warn!(instance, %error, "may not terminate an instance that has no claim");
            return Ok(true);
        }
        Err(error) => return Err(error.into()),
    }
    Ok(false)
}
