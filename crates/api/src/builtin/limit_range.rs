//! A namespace's default requests, and the containers of a DaemonSet that they fill in.

use serde::Deserialize;
use tenon_model::{DaemonTemplate, LimitRange, StatedRequests};

use super::json::{List, OrZero, ResourceList, Text};
use super::needs::PodSpec;
use super::pod::daemon_set;
use super::requests::Container;

#[derive(Default, Deserialize)]
#[serde(bound = "T: Default + Deserialize<'de>")]
struct WithSpec<T> {
    spec: OrZero<T>,
}

#[derive(Default, Deserialize)]
struct RangeSpec {
    limits: List<RangeItem>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RangeItem {
    #[serde(rename = "type")]
    kind: Text,
    min: ResourceList,
    max: ResourceList,
    default: ResourceList,
    default_request: ResourceList,
}

pub fn limit_range(json: &str) -> serde_json::Result<LimitRange> {
    let WithSpec::<RangeSpec> { spec } = serde_json::from_str(json)?;
    let items = spec.limits.iter().filter(|item| item.kind.is("Container"));
    // Each list stands in for what the next leaves out, as in the API server's defaulting.
    let lists = items.flat_map(|item| [&item.min, &item.max, &item.default, &item.default_request]);
    Ok(LimitRange { default_requests: lists.flat_map(ResourceList::amounts).collect() })
}

#[derive(Default, Deserialize)]
struct DaemonSetSpec {
    template: OrZero<WithSpec<PodSpec>>,
}

fn stated(container: &Container) -> StatedRequests {
    container.resources.stated().map(|(name, amount)| (name.into(), amount)).collect()
}

pub fn daemon_template(json: &str) -> serde_json::Result<DaemonTemplate> {
    let WithSpec::<DaemonSetSpec> { spec } = serde_json::from_str(json)?;
    let pod = &spec.template.spec;
    let (mut running, mut stages) = (Vec::new(), Vec::new());
    for container in pod.init_containers.iter() {
        if container.is_sidecar() {
            running.push(stated(container));
        } else {
            stages.push(running.iter().cloned().chain([stated(container)]).collect());
        }
    }
    running.extend(pod.containers.iter().map(stated));
    stages.push(running);
    Ok(DaemonTemplate {
        daemon_set: daemon_set(json)?,
        stages,
        pod_level: pod.resources.stated().map(|(name, _)| name.into()).collect(),
        overhead: pod.overhead.resources(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tenon_model::Resources;

    use super::*;

    fn defaults(items: Value) -> Resources {
        limit_range(&json!({"spec": {"limits": items}}).to_string()).unwrap().default_requests
    }

    /// Millicores, where a container's default is 100.
    fn admitted(pod: Value) -> i64 {
        let template = daemon_template(&json!({"spec": {"template": {"spec": pod}}}).to_string()).unwrap();
        template.requests(&defaults(json!([{"type": "Container", "defaultRequest": {"cpu": "100m"}}]))).cpu
    }

    #[test]
    fn a_default_request_falls_back_on_the_default_limit_then_the_maximum_then_the_minimum() {
        let item = json!({
            "type": "Container",
            "defaultRequest": {"a": 2},
            "default": {"a": 3, "b": 3},
            "max": {"a": 4, "b": 4, "c": 4},
            "min": {"a": 1, "b": 1, "c": 1, "d": 1},
        });
        let of_pods = json!({"type": "Pod", "max": {"e": 9}});
        assert_eq!(defaults(json!([item, of_pods])).to_string(), "a=2, b=3, c=4, d=1");
    }

    #[test]
    fn only_a_container_that_states_nothing_gets_the_default() {
        let stating = |list: &str, amount: &str| json!({"resources": {list: {"cpu": amount}}});
        let containers = json!([{}, {}, stating("requests", "0"), stating("requests", "5m"), stating("limits", "30m")]);
        assert_eq!(admitted(json!({"containers": containers})), 235);
    }

    #[test]
    fn init_containers_get_it_too_and_a_pod_level_request_overrides_it() {
        let (sidecar, small) = (json!({"restartPolicy": "Always"}), json!({"resources": {"requests": {"cpu": "1m"}}}));
        assert_eq!(admitted(json!({"initContainers": [{}, {}], "containers": [small]})), 100);
        assert_eq!(admitted(json!({"initContainers": [{}, sidecar], "containers": [small]})), 101);
        assert_eq!(admitted(json!({"initContainers": [sidecar, {}], "containers": [small]})), 200);
        assert_eq!(admitted(json!({"containers": [{}], "overhead": {"cpu": "7m"}})), 107);
        assert_eq!(admitted(json!({"containers": [{}, {}], "resources": {"requests": {"cpu": "150m"}}})), 150);
    }
}
