//! The tags that the stock IAM policy asks for, and by which Tenon finds what it made.

use tenon_model::{Claim, keys};

use crate::settings::Invalid;
use crate::wire::{Filter, Tags};

const CLUSTER_NAME: &str = "eks:eks-cluster-name";
const CLUSTER_PREFIX: &str = "kubernetes.io/cluster";
/// An instance of a fleet reports a client token of EC2's making, so a tag carries ours.
pub const CLIENT_TOKEN: &str = "tenon/client-token";

/// EC2 allows 50. Tenon adds five at launch, and two more when the node registers.
const MOST_USER_TAGS: usize = 43;

pub(crate) fn check(tags: &Tags) -> Result<(), Invalid> {
    let refuse = |message| Err(Invalid { reason: "TagValidationFailed", message });
    if tags.keys().filter(|key| *key != "Name").count() > MOST_USER_TAGS {
        return refuse(format!("spec.tags may have {MOST_USER_TAGS} tags besides Name, as EC2 allows 50 in all"));
    }
    for (key, value) in tags {
        let reserved = [CLUSTER_NAME, CLIENT_TOKEN, keys::NODE_POOL, keys::NODE_CLAIM, keys::NODE_CLASS];
        if reserved.contains(&key.as_str()) || key.starts_with(CLUSTER_PREFIX) || key.starts_with("aws:") {
            return refuse(format!("spec.tags may not set {key:?}"));
        }
        if !(1..=127).contains(&key.chars().count()) || value.chars().count() > 256 {
            return refuse(format!("spec.tags[{key:?}] needs a key of 1 to 127 characters and a value of at most 256"));
        }
    }
    Ok(())
}

fn owned(user_tags: &Tags, cluster: &str, class: &str, extra: (&str, &str)) -> Tags {
    let owner = format!("{CLUSTER_PREFIX}/{cluster}");
    let ours = [(owner.as_str(), "owned"), (CLUSTER_NAME, cluster), (keys::NODE_CLASS, class), extra];
    user_tags.clone().into_iter().chain(ours.map(|(key, value)| (key.to_owned(), value.to_owned()))).collect()
}

/// The policy needs the pool's tag even for a claim that has no pool.
pub(crate) fn for_launch(user_tags: &Tags, cluster: &str, claim: &Claim) -> Tags {
    owned(user_tags, cluster, &claim.class.name, (keys::NODE_POOL, claim.pool().map_or("", |pool| pool)))
}

pub fn for_profile(user_tags: &Tags, cluster: &str, class: &str, region: &str) -> Tags {
    owned(user_tags, cluster, class, (keys::REGION, region))
}

/// The uid of the claim that an instance was launched for. A token is that uid, a dash and a version.
pub fn launched_for(tags: &Tags) -> Option<&str> {
    Some(tags.get(CLIENT_TOKEN)?.rsplit_once('-')?.0)
}

/// What was launched for this cluster from one class, or from any.
pub fn launched_from(cluster: &str, class: Option<&str>) -> Vec<Filter> {
    let class = match class {
        Some(name) => Filter::new(format!("tag:{}", keys::NODE_CLASS), [name]),
        None => Filter::new("tag-key", [keys::NODE_CLASS]),
    };
    vec![Filter::new(format!("tag:{CLUSTER_NAME}"), [cluster]), class]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::claim;

    #[test]
    fn a_launch_carries_what_the_policy_needs_even_without_a_pool() {
        let claim = Claim { labels: tenon_model::Labels::default(), ..claim() };
        let expected = [
            ("eks:eks-cluster-name", "demo"),
            ("karpenter.k8s.aws/ec2nodeclass", "default"),
            ("karpenter.sh/nodepool", ""),
            ("kubernetes.io/cluster/demo", "owned"),
            ("team", "payments"),
        ];
        let tags = for_launch(&[("team".into(), "payments".into())].into(), "demo", &claim);
        assert_eq!(tags, expected.map(|(key, value)| (key.into(), value.into())).into());
    }

    #[test]
    fn tags_that_would_fail_a_launch_or_forge_ownership_are_refused() {
        let long = "k".repeat(128);
        for key in ["aws:x", "kubernetes.io/cluster/other", "karpenter.sh/nodeclaim", CLIENT_TOKEN, "", &long] {
            assert!(check(&[(key.into(), "v".into())].into()).unwrap_err().message.contains(key), "{key}");
        }
        let many = |count: usize| (0..count).map(|n| n.to_string()).chain(["Name".into()]).map(|k| (k, "v".into()));
        assert_eq!(check(&many(43).collect()), Ok(()));
        assert!(check(&many(44).collect()).is_err());
    }
}
