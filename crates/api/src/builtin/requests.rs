//! A pod's requests and limits, as kube-scheduler adds them up.

use serde::Deserialize;
use tenon_model::{Resources, keys};

use super::json::{List, OrZero, ResourceList, Text};
use super::needs::PodSpec;
use super::pod::PodStatus;

#[derive(Default, Deserialize)]
pub struct Demands {
    requests: ResourceList,
    limits: ResourceList,
}

impl Demands {
    /// The API server fills in absent requests from limits, but only in pods, not in templates. Later amounts win.
    pub fn stated(&self) -> impl Iterator<Item = (&str, i64)> {
        self.limits.amounts().chain(self.requests.amounts())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Container {
    name: Text,
    pub resources: OrZero<Demands>,
    restart_policy: Text,
    pub ports: List<Port>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Port {
    pub container_port: OrZero<u16>,
    pub host_port: OrZero<u16>,
    #[serde(rename = "hostIP")]
    pub host_ip: Text,
    pub protocol: Text,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ContainerStatus {
    name: Text,
    resources: Option<Demands>,
    allocated_resources: ResourceList,
}

impl Container {
    /// Of an init container: whether it keeps running beside the others.
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy.is("Always")
    }

    fn requested(&self) -> Resources {
        self.resources.stated().collect()
    }

    /// While it is resized in place, a container holds the larger of its old and new sizes.
    fn held(&self, status: &PodStatus) -> Resources {
        let mut statuses = status.container_statuses.iter().chain(status.init_container_statuses.iter());
        let Some(ContainerStatus { resources: Some(running), allocated_resources, .. }) =
            statuses.find(|found| found.name.is(&self.name))
        else {
            return self.requested();
        };
        let mut held = running.requests.resources();
        held.raise_to(&allocated_resources.resources());
        if !status.has_condition("PodResizePending", "Infeasible") {
            held.raise_to(&self.requested());
        }
        held
    }
}

/// The most that the containers need at any one time. `lasting` is asked of those that keep running.
fn peak(spec: &PodSpec, lasting: impl Fn(&Container) -> Resources, passing: fn(&Container) -> Resources) -> Resources {
    let mut total = Resources::default();
    let mut peak_of_init = Resources::default();
    for container in spec.init_containers.iter() {
        if container.is_sidecar() {
            total += &lasting(container);
        } else {
            let mut with_earlier_sidecars = passing(container);
            with_earlier_sidecars += &total;
            peak_of_init.raise_to(&with_earlier_sidecars);
        }
    }
    for container in spec.containers.iter() {
        total += &lasting(container);
    }
    total.raise_to(&peak_of_init);
    total
}

pub fn limits(spec: &PodSpec) -> Resources {
    let limited = |container: &Container| container.resources.limits.resources();
    let mut total = peak(spec, limited, limited);
    spec.resources.limits.amounts().for_each(|(name, limit)| total.set(name, limit));
    // What has no limit still has none with the overhead.
    total += &spec.overhead.amounts().filter(|(name, _)| total.get(name) > 0).collect();
    total.pods = 1;
    total
}

pub fn total(spec: &PodSpec, status: &PodStatus) -> Resources {
    let mut total = peak(spec, |container| container.held(status), Container::requested);
    let is_huge_page = |name: &str| name.starts_with("hugepages-");
    let is_pod_level = |name: &str| name == keys::CPU || name == keys::MEMORY || is_huge_page(name);
    for (name, limit) in spec.resources.limits.amounts().filter(|(name, _)| is_pod_level(name)) {
        if is_huge_page(name) || total.get(name) == 0 {
            total.set(name, limit);
        }
    }
    for (name, request) in spec.resources.requests.amounts().filter(|(name, _)| is_pod_level(name)) {
        total.set(name, request);
    }

    total += &spec.overhead.resources();
    total.pods = 1;
    total
}
