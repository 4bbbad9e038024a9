//! The lookups that a standby makes, for itself as the next leader. They are good enough to launch by while that
//! leader repeats them, but never to judge drift by: the last leader may have known better.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tenon_ec2::wire::{PlacementGroup, SecurityGroup};
use tenon_ec2::{Ami, ClusterFacts, Settings};
use tenon_model::Uid;
use tracing::debug;

use super::discovery::{self, Parameters, Reservations, Subnets};
use super::object::{ClassObject, KIND};
use crate::ports::CloudError;
use crate::services::Services;
use crate::watch;

const REFRESH: Duration = Duration::from_secs(5 * 60);

/// What one class's selectors found.
#[derive(Clone)]
pub(super) struct Found {
    pub settings: Arc<Settings>,
    pub subnets: Subnets,
    pub security_groups: Vec<SecurityGroup>,
    pub images: Vec<Ami>,
    pub reservations: Reservations,
    pub placement_group: Option<PlacementGroup>,
}

#[derive(Default)]
pub(crate) struct Inheritance {
    pub(super) cluster: Option<ClusterFacts>,
    pub(super) service_cidr: Option<String>,
    pub(super) classes: BTreeMap<Uid, Found>,
}

/// A leader does this too, since it may lose the Lease and win it again. Without a Lease there is no takeover.
pub(crate) async fn prepare_for_takeover(services: &Services) {
    if services.config.lease.is_none() {
        return;
    }
    loop {
        match look_up_all(services).await {
            Ok(inheritance) => drop(services.warm.classes.send_replace(Arc::new(inheritance))),
            Err(error) => debug!(%error, "cannot describe the cluster for a takeover"),
        }
        tokio::time::sleep(REFRESH).await;
    }
}

async fn look_up_all(services: &Services) -> Result<Inheritance, CloudError> {
    let (_, listed) = watch::list(&*services.cluster, KIND, &|json: &str| ClassObject::read(json).map(Some)).await;
    let cluster = discovery::cluster_facts(&*services.cloud, &*services.cluster, &services.config).await?;
    let (earlier, mut classes) = (services.warm.classes.borrow().clone(), BTreeMap::new());
    let mut lacks_service_cidr = false;
    for class in listed.into_iter().filter_map(|seen| seen.value) {
        let Ok(settings) = &class.settings else { continue };
        lacks_service_cidr |= settings.lacks_service_cidr(&cluster);
        let found = look_up(services, settings, &cluster).await;
        let found =
            found.inspect_err(|error| debug!(class = %class.meta.name, %error, "cannot resolve for a takeover"));
        let found = found.ok().or_else(|| earlier.classes.get(&class.meta.uid).cloned());
        classes.extend(found.map(|found| (class.meta.uid.clone(), found)));
    }
    let mut service_cidr = earlier.service_cidr.clone();
    if lacks_service_cidr {
        service_cidr = discovery::service_cidr(&*services.cloud, &services.config).await.ok().or(service_cidr);
    }
    Ok(Inheritance { cluster: Some(cluster), service_cidr, classes })
}

async fn look_up(services: &Services, settings: &Arc<Settings>, cluster: &ClusterFacts) -> Result<Found, CloudError> {
    let (cloud, now, nothing_known) = (&*services.cloud, services.clock.now(), Parameters::new());
    let queries = if services.config.gates.reserved_capacity { &settings.launch.reservations[..] } else { &[] };
    let group = async {
        let Some(selector) = &settings.launch.placement_group else { return Ok(None) };
        cloud.describe_placement_group(selector).await
    };
    let (subnets, security_groups, images, reservations, placement_group) = futures::try_join!(
        discovery::subnets(cloud, &settings.subnets, now),
        discovery::security_groups(cloud, &settings.security_groups),
        discovery::images(cloud, &settings.images, &cluster.version, &nothing_known, now),
        discovery::reservations(cloud, queries, now),
        group,
    )?;
    Ok(Found {
        settings: settings.clone(),
        subnets,
        security_groups,
        images: images.chosen,
        reservations,
        placement_group,
    })
}
