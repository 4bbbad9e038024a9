//! The instance profiles of a class that names a role. Every step can be repeated after a crash.

use std::collections::{BTreeMap, BTreeSet};

use tenon_ec2::{Identity, ProfileHome, tags};
use tracing::info;

use super::object::ClassObject;
use crate::Config;
use crate::ports::{Cloud, CloudError, CloudFailure};

fn home(cloud: &dyn Cloud, config: &Config, class: &ClassObject) -> ProfileHome {
    ProfileHome::new(cloud.region(), &config.cluster_name, &class.meta.uid)
}

fn tolerating(code: &str, result: Result<(), CloudError>) -> Result<(), CloudError> {
    result.or_else(|error| if error.code == code { Ok(()) } else { Err(error) })
}

/// The name of a profile that holds the role. One with another role is left as it is, for the nodes that use it.
pub(super) async fn ensure(
    cloud: &dyn Cloud,
    config: &Config,
    class: &ClassObject,
    role: &str,
    recorded: Option<String>,
) -> Result<String, CloudError> {
    let home = home(cloud, config, class);
    // IAM's names ignore case.
    let is_wanted = |held: &Option<String>| held.as_ref().is_some_and(|held| held.eq_ignore_ascii_case(role));
    if let Some(name) = recorded
        && cloud.get_instance_profile(&name).await?.is_some_and(|found| home.owns(&found) && is_wanted(&found.role))
    {
        return Ok(name);
    }
    let name = home.name_for(role);
    let existing = cloud.get_instance_profile(&name).await?;
    if existing.is_none() {
        let user_tags = class.stored.spec.tags.clone().unwrap_or_default();
        let tags = tags::for_profile(&user_tags, &config.cluster_name, &class.meta.name, cloud.region());
        tolerating("EntityAlreadyExists", cloud.create_instance_profile(&name, &home.path, &tags).await)?;
        info!(class = %class.meta.name, profile = name, role, "created an instance profile");
    }
    let held = existing.and_then(|profile| profile.role);
    if !is_wanted(&held) {
        if let Some(other) = held {
            cloud.remove_role_from_instance_profile(&name, &other).await?;
        }
        cloud.add_role_to_instance_profile(&name, role).await?;
    }
    Ok(name)
}

pub(super) async fn delete_all(
    cloud: &dyn Cloud,
    config: &Config,
    class: &ClassObject,
    spared: &BTreeSet<String>,
) -> Result<(), CloudError> {
    let home = home(cloud, config, class);
    // A class that brings its own profile may once have had a role, but may also have no way or no right to ask IAM.
    let brings_own = class.stored.spec.role.is_none();
    if brings_own && config.isolated_vpc {
        return Ok(());
    }
    let listed = match cloud.list_instance_profiles(&home.path).await {
        Err(error) if brings_own && error.failure == CloudFailure::Refused => return Ok(()),
        listed => listed?,
    };
    let mut roles: BTreeMap<_, _> = listed.into_iter().map(|profile| (profile.name, profile.role)).collect();
    // The listing lacks a profile that has no path, and may lack a new one.
    let newest = match class.settings.as_ref().map(|settings| &settings.identity) {
        Ok(Identity::Role(role)) => Some(home.name_for(role)),
        _ => None,
    };
    for name in class.status.instance_profile.iter().chain(&newest).filter(|name| !spared.contains(*name)) {
        let found = cloud.get_instance_profile(name).await?.filter(|profile| home.owns(profile));
        roles.extend(found.map(|profile| (profile.name, profile.role)));
    }
    for (name, role) in roles.into_iter().filter(|(name, _)| !spared.contains(name)) {
        delete(cloud, &name, role.as_deref()).await?;
    }
    Ok(())
}

/// IAM deletes no profile that holds a role.
pub(crate) async fn delete(cloud: &dyn Cloud, name: &str, role: Option<&str>) -> Result<(), CloudError> {
    if let Some(role) = role {
        tolerating("NoSuchEntity", cloud.remove_role_from_instance_profile(name, role).await)?;
    }
    tolerating("NoSuchEntity", cloud.delete_instance_profile(name).await)?;
    info!(profile = name, "deleted an instance profile");
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;
    use tenon_ec2::wire::InstanceProfile;

    use super::*;
    use crate::classes::fake_cloud::FakeCloud;

    fn class(recorded: Option<&str>) -> Arc<ClassObject> {
        let metadata = json!({"name": "default", "uid": "uid"});
        let class = json!({"metadata": metadata, "spec": {"role": "nodes"}, "status": {"instanceProfile": recorded}});
        ClassObject::read(&class.to_string()).unwrap()
    }

    fn with_profiles(names: &[&str]) -> FakeCloud {
        let cloud = FakeCloud::default();
        for name in names.iter().map(ToString::to_string) {
            let profile = InstanceProfile { name: name.clone(), path: "/".into(), role: Some("nodes".into()) };
            cloud.account().profiles.insert(name, profile);
        }
        cloud
    }

    async fn ensured(cloud: &FakeCloud, role: &str, recorded: Option<&str>) -> Result<String, CloudError> {
        ensure(cloud, &Config::new("demo"), &class(recorded), role, recorded.map(Into::into)).await
    }

    #[tokio::test]
    async fn a_try_that_was_cut_short_is_finished_and_makes_no_second_profile() {
        let cloud = FakeCloud::default();
        cloud.account().failures.push(("AddRole", CloudFailure::Unavailable, "Timeout"));
        assert!(ensured(&cloud, "nodes", None).await.is_err());
        let name = ensured(&cloud, "nodes", None).await.unwrap();
        assert_eq!(ensured(&cloud, "nodes", None).await.unwrap(), name);
        assert_eq!(cloud.count("CreateProfile"), 1);
        assert_eq!(cloud.account().profiles[&name].role.as_deref(), Some("nodes"));
    }

    #[tokio::test]
    async fn a_recorded_profile_is_adopted_unless_it_is_the_users_or_has_another_role() {
        let cloud = with_profiles(&["demo_123", "mine"]);
        assert_eq!(ensured(&cloud, "nodes", Some("demo_123")).await.unwrap(), "demo_123");
        assert_ne!(ensured(&cloud, "nodes", Some("mine")).await.unwrap(), "mine");
        assert_ne!(ensured(&cloud, "other", Some("demo_123")).await.unwrap(), "demo_123");
        assert_eq!(cloud.account().profiles["demo_123"].role.as_deref(), Some("nodes"), "its nodes still need it");
    }

    #[tokio::test]
    async fn cleaning_up_takes_every_profile_of_the_class_but_those_that_a_spec_names() {
        let cloud = with_profiles(&["demo_123", "demo_456"]);
        ensured(&cloud, "first", None).await.unwrap();
        let named = ensured(&cloud, "second", None).await.unwrap();
        delete_all(&cloud, &Config::new("demo"), &class(Some("demo_123")), &[named.clone()].into()).await.unwrap();
        let left: BTreeSet<_> = cloud.account().profiles.keys().cloned().collect();
        assert_eq!(left, ["demo_456".into(), named].into());
    }
}
