//! CapacityBuffers, and the pods that they come to.

use serde_json::{Value, json};
use tenon_api::{builtin, read_buffer};
use tenon_model::{Blueprint, Buffer, BufferReport, SourceKind, keys};

use crate::{patched, yaml};

fn buffer(patch: &str) -> Buffer {
    read_buffer(&patched("CapacityBuffer", "", yaml(patch)).to_string()).unwrap()
}

fn template() -> Value {
    yaml(
        "
        metadata: {labels: {app: web}}
        spec:
          nodeName: old
          nodeSelector: {kubernetes.io/arch: arm64}
          containers: [{name: main, resources: {requests: {cpu: 500m}, limits: {memory: 1Gi}}}]
          volumes: [{name: a, persistentVolumeClaim: {claimName: data}}, {name: b, ephemeral: {}}]
        ",
    )
}

fn deployment(replicas: Option<u32>) -> Blueprint {
    let object = json!({"metadata": {"namespace": "shop"}, "spec": {"replicas": replicas, "template": template()}});
    builtin::scalable(&object.to_string()).unwrap()
}

#[test]
fn the_count_is_the_larger_wish_within_the_limits() {
    for (spec, replicas, expected) in [
        ("replicas: 3", Some(10), 3),
        ("percentage: 21", Some(10), 3),
        ("percentage: 1", None, 1),
        ("percentage: 50", Some(0), 0),
        ("replicas: 2, percentage: 50", Some(10), 5),
        ("replicas: 7, percentage: 50", Some(10), 7),
        ("replicas: 7, limits: {cpu: 2200m, memory: 5Gi}", Some(10), 4),
        ("replicas: 0, limits: {cpu: 2}", Some(10), 0),
        ("replicas: 2, limits: {nvidia.com/gpu: 0}", Some(10), 2),
        ("limits: {cpu: 4, memory: 5Gi}", Some(10), 5),
        ("percentage: 10, limits: {cpu: 4}", Some(0), 0),
        ("limits: {cpu: -1}", Some(10), 0),
        ("limits: {nvidia.com/gpu: 4}", Some(10), 0),
        ("percentage: 2147483647", Some(2_000_000_000), 2_147_483_647),
    ] {
        assert_eq!(buffer(&format!("spec: {{{spec}}}")).count(&deployment(replicas)), expected, "{spec}");
    }
}

#[test]
fn its_pods_are_pending_and_distinct_and_have_the_templates_needs_but_no_volumes() {
    let object = json!({"metadata": {"name": "chunk", "namespace": "shop", "generation": 4}, "template": template()});
    let source = builtin::pod_template(&object.to_string()).unwrap();
    assert_eq!((source.meta.generation, source.replicas, &source.pod), (4, None, &deployment(None).pod));
    let [first, second] = [1, 2].map(|index| buffer("{}").pod(&source, index));
    assert!(first.awaits_capacity() && first.volume_claims.is_empty() && first.uid != second.uid);
    assert_eq!((first.path().as_str(), first.needs.requests.cpu), ("shop/capacity-buffer-spare-1", 500));
    assert!(first.labels.contains("app") && first.needs.node_terms[0].get(keys::ARCH).is_some());
}

#[test]
fn its_source_and_its_stored_status_are_read() {
    let found = buffer(
        "
        spec: {scalableRef: null, podTemplateRef: {name: chunk}, replicas: 1}
        status: {replicas: 2, podTemplateRef: {name: old}, podTemplateGeneration: 3, provisioningStrategy: other}
        ",
    );
    let source = found.source.unwrap();
    assert_eq!((source.kind, source.name.as_str(), found.problem), (SourceKind::PodTemplate, "chunk", None));
    assert_eq!([found.namespace, found.strategy], ["shop", "buffer.x-k8s.io/active-capacity"]);
    let (pod_template, strategy) = (Some("old".into()), Some("other".into()));
    assert_eq!(
        found.reported,
        BufferReport { replicas: Some(2), pod_template, pod_template_generation: Some(3), strategy }
    );
    let set = buffer("spec: {scalableRef: {apiGroup: apps, kind: StatefulSet}}");
    assert_eq!(set.source.unwrap().kind, SourceKind::StatefulSet);
}

#[test]
fn a_buffer_with_no_usable_source_names_the_field() {
    for (spec, start) in [
        ("scalableRef: null", "spec: it needs"),
        ("scalableRef: {apiGroup: argoproj.io}", "spec.scalableRef.apiGroup: "),
        ("scalableRef: {kind: Job}", "spec.scalableRef.kind: "),
        ("limits: {cpu: '1e1.5'}", "spec.limits.cpu: "),
        ("future: 1", "spec.future: this version"),
    ] {
        let Buffer { source, problem, .. } = buffer(&format!("spec: {{{spec}}}"));
        assert!(source.is_none() && problem.as_ref().is_some_and(|text| text.starts_with(start)), "{problem:?}");
    }
}
