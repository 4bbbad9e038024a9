//! Instance profiles that a change of role, or a class deleted by force, has left behind.

use std::collections::BTreeSet;

use tenon_ec2::ProfileHome;
use tenon_ec2::wire::{InstanceProfile, InstanceState};
use tenon_model::keys;
use tracing::{debug, warn};

use super::{ReadError, cluster_instances, whole};
use crate::classes::delete_profile;
use crate::guard::guard;
use crate::ports::{CloudFailure, Json, Kind, ListQuery};
use crate::services::Services;
use crate::watch::list_each;

/// The profiles under the cluster's path that no class or claim names and no instance has. The cheap reads go first.
pub(super) async fn unused(services: &Services) -> Result<Vec<InstanceProfile>, ReadError> {
    let root = ProfileHome::root(services.cloud.region(), &services.config.cluster_name);
    let mut profiles = match services.cloud.list_instance_profiles(&root).await {
        // A cluster whose classes bring their own profiles needs no right to IAM.
        Err(error) if error.failure == CloudFailure::Refused => {
            debug!(%error, "skipping instance profiles");
            return Ok(Vec::new());
        }
        listed => listed?,
    };
    for class in services.cloud.supported_node_classes() {
        drop_those_named(services, class.kind, &mut profiles).await?;
    }
    if !guard("collect-spares-profile-in-use") {
        return Ok(profiles);
    }
    let holdings = services.ledger.inventory().await;
    let claims = holdings.iter().filter_map(|holding| holding.claim.as_ref());
    let claimed: BTreeSet<_> = claims.filter_map(|claim| claim.annotations.get(keys::INSTANCE_PROFILE_NAME)).collect();
    profiles.retain(|profile| !claimed.iter().any(|name| name.as_str() == profile.name));
    if !profiles.is_empty() {
        let instances = whole(cluster_instances(services).await)?;
        let alive = instances.into_iter().filter(|instance| instance.state != InstanceState::Terminated);
        let attached: BTreeSet<_> = alive.filter_map(|instance| instance.profile).collect();
        profiles.retain(|profile| !attached.contains(&profile.name));
    }
    drop_those_named(services, Kind::NODE_CLAIM, &mut profiles).await?;
    Ok(profiles)
}

/// A name anywhere in an object counts: in a spec, a status or a launch record, and whether or not Tenon can read it.
async fn drop_those_named(
    services: &Services,
    kind: Kind,
    profiles: &mut Vec<InstanceProfile>,
) -> Result<(), ReadError> {
    if !profiles.is_empty() {
        let take = |json: &Json| profiles.retain(|profile| !json.get().contains(&profile.name));
        whole(list_each(&*services.cluster, kind, ListQuery::default(), take).await)?;
    }
    Ok(())
}

pub(super) async fn delete(services: &Services, profiles: &[InstanceProfile]) {
    for InstanceProfile { name, role, .. } in profiles {
        if let Err(error) = delete_profile(&*services.cloud, name, role.as_deref()).await {
            warn!(profile = name, %error, "cannot delete an instance profile");
        }
    }
}
