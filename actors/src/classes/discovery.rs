//! The reads that resolve a class. Each is whole or an error, so that a throttle never looks like a smaller answer.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::time::Duration;

use futures::future::try_join_all;
use jiff::Timestamp;
use serde_json::Value;
use tenon_ec2::wire::{EksCluster, Filter, Reservation, ReservationQuery, SecurityGroup, Subnet};
use tenon_ec2::{Ami, ClusterFacts, ImageSelector, choose_images};
use tenon_model::after;

use crate::Config;
use crate::ports::{Cloud, CloudError, CloudFailure, Cluster, ClusterError, Kind, ObjectKey};

/// A new release reaches nodes within a day, or as soon as the old one is deprecated.
const ALIAS_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
const DEPRECATED_ALIAS_LIFETIME: Duration = Duration::from_secs(30 * 60);
const PARAMETER_LIFETIME: Duration = Duration::from_secs(5 * 60);

#[derive(Clone)]
pub(super) struct Subnets {
    pub roomiest_first: Vec<Subnet>,
    pub read_at: Timestamp,
}

#[derive(Clone)]
pub(super) struct Reservations {
    pub by_id: Vec<Reservation>,
    pub read_at: Timestamp,
}

#[derive(Clone, Debug)]
pub(super) struct Parameter {
    image_id: Option<String>,
    read_at: Timestamp,
    lifetime: Duration,
}

/// SSM parameters by name.
pub(super) type Parameters = BTreeMap<String, Parameter>;

pub(super) struct Images {
    pub chosen: Vec<Ami>,
    pub parameters: Parameters,
}

pub(super) async fn subnets(cloud: &dyn Cloud, calls: &[Vec<Filter>], now: Timestamp) -> Result<Subnets, CloudError> {
    let found = try_join_all(calls.iter().map(|filters| cloud.describe_subnets(filters))).await?;
    let by_id: BTreeMap<_, _> = found.into_iter().flatten().map(|subnet| (subnet.id.clone(), subnet)).collect();
    let mut roomiest_first: Vec<_> = by_id.into_values().collect();
    roomiest_first.sort_by_key(|subnet| Reverse(subnet.free_addresses));
    Ok(Subnets { roomiest_first, read_at: now })
}

pub(super) async fn security_groups(
    cloud: &dyn Cloud,
    calls: &[Vec<Filter>],
) -> Result<Vec<SecurityGroup>, CloudError> {
    let found = try_join_all(calls.iter().map(|filters| cloud.describe_security_groups(filters))).await?;
    let by_id: BTreeMap<_, _> = found.into_iter().flatten().map(|group| (group.id.clone(), group)).collect();
    Ok(by_id.into_values().collect())
}

pub(super) async fn reservations(
    cloud: &dyn Cloud,
    queries: &[ReservationQuery],
    now: Timestamp,
) -> Result<Reservations, CloudError> {
    let found = try_join_all(queries.iter().map(|query| cloud.describe_reservations(query))).await?;
    let by_id: BTreeMap<_, _> = found.into_iter().flatten().map(|one| (one.id.clone(), one)).collect();
    Ok(Reservations { by_id: by_id.into_values().collect(), read_at: now })
}

pub(super) async fn images(
    cloud: &dyn Cloud,
    selector: &ImageSelector,
    version: &str,
    known: &Parameters,
    now: Timestamp,
) -> Result<Images, CloudError> {
    let wanted = selector.parameters(version);
    let read = async |name: &str| match known.get(name).filter(|old| now < after(old.read_at, old.lifetime)) {
        Some(old) => Ok::<_, CloudError>((old.image_id.clone(), old.read_at)),
        None => Ok((cloud.get_parameter(name).await?.map(|id| id.trim().to_owned()), now)),
    };
    let values = try_join_all(wanted.iter().map(|parameter| read(&parameter.name))).await?;
    let ids: BTreeSet<_> = values.iter().filter_map(|(id, _)| id.as_ref()).collect();
    let named = match ids.is_empty() {
        true => Vec::new(),
        false => cloud.describe_images(&[], &[Filter::new("image-id", ids)]).await?,
    };
    let searches = selector.searches.iter().map(|search| cloud.describe_images(&search.owners, &search.filters));
    let mut found: Vec<_> = try_join_all(searches).await?.into_iter().flatten().map(|image| (image, None)).collect();
    let mut parameters = Parameters::new();
    for (parameter, (image_id, read_at)) in wanted.into_iter().zip(values) {
        let image = named.iter().find(|image| Some(&image.id) == image_id.as_ref());
        let lifetime = match image.filter(|_| parameter.variant.is_some()) {
            Some(image) if image.deprecated_at.is_some_and(|time| time <= now) => DEPRECATED_ALIAS_LIFETIME,
            Some(_) => ALIAS_LIFETIME,
            None => PARAMETER_LIFETIME,
        };
        found.extend(image.map(|image| (image.clone(), parameter.variant)));
        parameters.insert(parameter.name, Parameter { image_id, read_at, lifetime });
    }
    Ok(Images { chosen: choose_images(found, now), parameters })
}

fn from_kubernetes(error: ClusterError) -> CloudError {
    CloudError::new(CloudFailure::Unavailable, "Kubernetes", error.to_string())
}

/// A cluster may have no kube-dns Service, or may not let Tenon read it.
async fn dns_address(cluster: &dyn Cluster) -> Result<Option<IpAddr>, CloudError> {
    match cluster.get(&ObjectKey::namespaced(Kind::SERVICE, "kube-system", "kube-dns")).await {
        Ok(json) => {
            let service: Value = serde_json::from_str(json.get()).unwrap_or_default();
            Ok(service["spec"]["clusterIP"].as_str().and_then(|address| address.parse().ok()))
        }
        Err(ClusterError::NotFound | ClusterError::Refused { code: 403, .. }) => Ok(None),
        Err(error) => Err(from_kubernetes(error)),
    }
}

fn missing(what: &str) -> CloudError {
    CloudError::new(CloudFailure::Refused, "Incomplete", format!("EKS gives no {what}"))
}

/// EKS is asked only for what the settings leave open: the cluster may not be one of its own, or it may be out of reach.
pub(super) async fn cluster_facts(
    cloud: &dyn Cloud,
    cluster: &dyn Cluster,
    config: &Config,
) -> Result<ClusterFacts, CloudError> {
    let ca_bundle = config.cluster_ca_bundle.clone().or_else(|| cluster.certificate_authority());
    let needs_eks = config.eks_control_plane || config.cluster_endpoint.is_none() || ca_bundle.is_none();
    let described = async {
        if needs_eks { cloud.describe_cluster(&config.cluster_name).await } else { Ok(EksCluster::default()) }
    };
    let (eks, dns_address) = futures::try_join!(described, dns_address(cluster))?;
    let version = match config.eks_control_plane {
        true => eks.version.ok_or_else(|| missing("version"))?,
        false => cluster.kubernetes_version().await.map_err(from_kubernetes)?,
    };
    Ok(ClusterFacts {
        name: config.cluster_name.clone(),
        endpoint: config.cluster_endpoint.clone().or(eks.endpoint).ok_or_else(|| missing("endpoint"))?,
        ca_bundle: ca_bundle.or(eks.certificate_authority).ok_or_else(|| missing("certificate authority"))?,
        service_cidr: eks.service_ipv6_cidr.or(eks.service_ipv4_cidr).unwrap_or_default(),
        version,
        dns_address,
    })
}

/// For the classes that [cannot do without it](tenon_ec2::Settings::lacks_service_cidr).
pub(super) async fn service_cidr(cloud: &dyn Cloud, config: &Config) -> Result<String, CloudError> {
    let eks = cloud.describe_cluster(&config.cluster_name).await?;
    eks.service_ipv6_cidr.or(eks.service_ipv4_cidr).ok_or_else(|| missing("service CIDR"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::classes::fake_cloud::FakeCloud;
    use crate::classes::object::ClassObject;

    async fn resolve(
        cloud: &FakeCloud,
        known: &Parameters,
        hour: i64,
    ) -> Result<(Vec<String>, Parameters), CloudError> {
        let spec = json!({"role": "nodes", "amiSelectorTerms": [{"alias": "al2023@latest"}]});
        let class = ClassObject::read(&json!({"metadata": {}, "spec": spec}).to_string()).unwrap();
        let now = Timestamp::from_second(hour * 3600).unwrap();
        let found = images(cloud, &class.settings.as_ref().unwrap().images, "1.34", known, now).await?;
        Ok((found.chosen.into_iter().map(|image| image.id).collect(), found.parameters))
    }

    #[tokio::test]
    async fn a_missing_build_is_skipped_but_a_throttle_fails_the_whole_lookup() {
        let cloud = FakeCloud::default();
        cloud.account().parameters.extend([("x86_64/standard", "ami-1"), ("x86_64/nvidia", "ami-2")]);
        assert_eq!(resolve(&cloud, &Parameters::new(), 0).await.unwrap().0, ["ami-1", "ami-2"]);
        cloud.account().failures.push(("GetParameter", CloudFailure::Throttled, "ThrottlingException"));
        assert_eq!(resolve(&cloud, &Parameters::new(), 0).await.unwrap_err().failure, CloudFailure::Throttled);
    }

    #[tokio::test]
    async fn a_new_release_is_taken_up_after_a_day_and_a_new_build_sooner() {
        let cloud = FakeCloud::default();
        cloud.account().parameters.insert("x86_64/standard", "ami-1");
        let (_, known) = resolve(&cloud, &Parameters::new(), 0).await.unwrap();
        cloud.account().parameters.extend([("x86_64/standard", "ami-2"), ("x86_64/nvidia", "ami-3")]);
        let (ids, known) = resolve(&cloud, &known, 23).await.unwrap();
        assert_eq!(ids, ["ami-1", "ami-3"]);
        assert_eq!(resolve(&cloud, &known, 24).await.unwrap().0, ["ami-2", "ami-3"]);
    }
}
