//! The names of the instance profiles that Tenon makes for a class's `role`.

use crate::digest;
use crate::wire::InstanceProfile;

/// Where the profiles of one class live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProfileHome {
    pub path: String,
    prefix: String,
}

impl ProfileHome {
    pub fn new(region: &str, cluster: &str, class_uid: &str) -> Self {
        Self { path: format!("{}{class_uid}/", Self::root(region, cluster)), prefix: format!("{cluster}_") }
    }

    /// The path that the homes of all the cluster's classes are under.
    pub fn root(region: &str, cluster: &str) -> String {
        format!("/karpenter/{region}/{cluster}/")
    }

    /// The same on every try, so that a crash before the name is recorded leaves no second profile.
    pub fn name_for(&self, role: &str) -> String {
        format!("{}{}", self.prefix, digest(format!("{}{role}", self.path).as_bytes()) as u64)
    }

    /// For the profile that the class's status names. Older releases of Karpenter gave theirs no path.
    pub fn owns(&self, profile: &InstanceProfile) -> bool {
        let is_generated = profile.name.strip_prefix(&self.prefix).is_some_and(|rest| rest.parse::<u64>().is_ok());
        profile.path == self.path || (profile.path == "/" && is_generated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_same_in_every_release_and_differs_by_role_and_class() {
        let home = |uid| ProfileHome::new("us-east-1", "demo", uid);
        assert_eq!(home("uid").name_for("nodes"), "demo_889526688044711682");
        assert_ne!(home("uid").name_for("nodes"), home("uid").name_for("other"));
        assert_ne!(home("uid").name_for("nodes"), home("other").name_for("nodes"));
    }

    #[test]
    fn a_users_profile_and_another_classs_are_not_ours() {
        let home = ProfileHome::new("us-east-1", "demo", "uid");
        let owns =
            |name: &str, path: &str| home.owns(&InstanceProfile { name: name.into(), path: path.into(), role: None });
        assert!(owns("demo_1", "/karpenter/us-east-1/demo/uid/") && owns("demo_1", "/"));
        assert!(!owns("demo_1", "/karpenter/us-east-1/demo/other/") && !owns("demo_nodes", "/"));
    }
}
