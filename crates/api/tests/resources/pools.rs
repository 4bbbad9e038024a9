use std::time::Duration;

use tenon_api::read_pool;
use tenon_model::{Allowance, Budget, DisruptionReason, Effect, Labels, Pool, Taint, ValueSet, Window, keys};

use crate::{patched, yaml};

pub fn pool(at: &str, patch: &str) -> Pool {
    read_pool(&patched("NodePool", at, yaml(patch)).to_string()).unwrap()
}

#[test]
fn every_field_reaches_the_model() {
    let pool = pool(
        "",
        "
        metadata: {name: web, uid: u-1, resourceVersion: '7', generation: 2}
        spec:
          weight: 10
          limits: {cpu: 100, memory: 1Ki, nodes: '0'}
          disruption:
            consolidateAfter: 1m30s
            budgets: [{nodes: 20%, reasons: [Empty]}, {nodes: '0', schedule: '@daily', duration: 1h}]
          template:
            metadata: {labels: {team: a, beta.kubernetes.io/os: linux}, annotations: {note: b}}
            spec:
              expireAfter: 90m
              terminationGracePeriod: 3600s
              taints: [{key: t, effect: NoSchedule}]
              startupTaints: [{key: t, effect: NoExecute}]
              requirements:
                - {key: topology.ebs.csi.aws.com/zone, operator: In, values: [a, b]}
                - {key: topology.kubernetes.io/zone, operator: NotIn, values: [a]}
        status:
          nodeClassObservedGeneration: 3
          resources: {cpu: 1500m, nodes: 2}
          conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}]
        ",
    );
    assert_eq!(pool.problem, None);
    assert_eq!((pool.meta.version.0, pool.meta.generation, pool.weight), (7, 2, 10));
    assert_eq!([pool.class.group, pool.class.kind, pool.class.name], ["karpenter.k8s.aws", "EC2NodeClass", "default"]);
    let labels = [("team", "a"), (keys::OS, "linux"), (keys::NODE_POOL, "web"), (keys::NODE_CLASS, "default")];
    assert_eq!(pool.labels, Labels::from_iter(labels));
    let annotations: Vec<_> = pool.annotations.iter().map(|(key, _)| key.as_str()).collect();
    assert_eq!(annotations, [keys::POOL_HASH, keys::POOL_HASH_VERSION, "note"]);
    assert_eq!(pool.requirements, [(keys::ZONE, ValueSet::one_of(["b"]))].into_iter().collect());
    assert_eq!(pool.taints, [Taint::new("t", Effect::NoSchedule)]);
    assert_eq!(pool.startup_taints, [Taint::new("t", Effect::NoExecute)]);
    assert_eq!((pool.expire_after.unwrap(), pool.termination_grace_period.unwrap()), ("90m".into(), "3600s".into()));
    assert_eq!(pool.limits.0, [("cpu".into(), 100_000), ("memory".into(), 1024), ("nodes".into(), 0)].into());
    assert_eq!(pool.consolidate_after, Some(Duration::from_secs(90)));
    let window = Window::new("@daily", Duration::from_secs(3600)).ok();
    let scheduled = Budget { allowance: Allowance::Nodes(0), reasons: Vec::new(), window };
    let empty = Budget { allowance: Allowance::Percent(20), reasons: vec![DisruptionReason::Empty], window: None };
    assert_eq!(pool.budgets, [empty, scheduled]);
    assert!(pool.conditions.is_true("Ready"));
    assert_eq!((pool.reported_resources.cpu, pool.reported_resources.get(keys::NODES)), (1500, 2));
    assert_eq!(pool.reported_class_generation, 3);
}

#[test]
fn replicas_make_a_pool_static_even_if_there_are_none() {
    let read = |patch| pool("spec", patch);
    assert_eq!(["{}", "replicas: 0", "replicas: 3"].map(|patch| read(patch).replicas), [None, Some(0), Some(3)]);
    assert_eq!(read("replicas: 3").problem, None);
}

#[test]
fn the_largest_minimum_of_a_label_holds_under_any_of_its_names() {
    let requirements = "[
        {key: beta.kubernetes.io/instance-type, operator: Exists, minValues: 7},
        {key: node.kubernetes.io/instance-type, operator: NotIn, values: [a], minValues: 3},
        {key: kubernetes.io/arch, operator: Exists}]";
    let pool = pool("spec.template.spec.requirements", requirements);
    assert_eq!((pool.min_values, pool.problem), ([(keys::INSTANCE_TYPE, 7)].into_iter().collect(), None));
}

#[test]
fn consolidation_starts_at_once_unless_it_is_never() {
    let plain = pool("", "{}");
    assert_eq!(plain.consolidate_after, Some(Duration::ZERO));
    assert_eq!(plain.budgets, [Budget { allowance: Allowance::Percent(10), reasons: Vec::new(), window: None }]);
    let never = pool("spec.disruption", "consolidateAfter: Never");
    assert_eq!((never.consolidate_after, never.problem), (None, None));
}

#[test]
fn a_budget_with_an_empty_list_of_reasons_limits_none() {
    let read = pool("spec.disruption", "{consolidateAfter: 0s, budgets: [{nodes: '0', reasons: []}, {nodes: '3'}]}");
    assert_eq!(read.budgets, [Budget { allowance: Allowance::Nodes(3), reasons: Vec::new(), window: None }]);
}

#[test]
fn a_pool_that_cannot_be_used_names_the_field() {
    let (node, metadata) = ("spec.template.spec", "spec.template.metadata");
    let long_name = format!("name: {}", "a".repeat(64));
    for (at, patch, start) in [
        ("metadata", long_name.as_str(), "name: "),
        ("spec", "replicas: -1", "replicas: "),
        ("spec", "future: {a: 1}", "future: this version"),
        ("spec", "weight: heavy", "weight: invalid type"),
        ("spec", "limits: {cpu: '1e1.5'}", "limits.cpu: "),
        ("spec.disruption", "consolidateAfter: 9999999999h", "consolidateAfter: "),
        ("spec.disruption", "{consolidateAfter: 0s, budgets: [{reasons: [New]}]}", "budgets[0].reasons[0]: "),
        ("spec.disruption", "{consolidateAfter: 0s, budgets: [{nodes: some}]}", "budgets[0].nodes: "),
        ("spec.disruption", "{consolidateAfter: 0s, budgets: [{timeZone: CET}]}", "budgets[0].timeZone: this"),
        (metadata, "labels: {'a b': c}", "labels: \"a b\" is not"),
        (metadata, "labels: {a: -c}", "labels.a: "),
        (metadata, "labels: {karpenter.k8s.aws/ec2nodeclass: c}", "labels: the label karpenter.k8s.aws/ec2nodeclass"),
        (metadata, "labels: {karpenter.sh/capacity-type: free}", "labels: karpenter.sh/capacity-type In"),
        (metadata, "labels: {kubernetes.io/os: a, beta.kubernetes.io/os: b}", "labels: kubernetes.io/os has no value"),
        (metadata, "annotations: {a/b/c: d}", "annotations: \"a/b/c\""),
        (metadata, "annotations: {tenon/launch: d}", "annotations: tenon/launch"),
        (node, "expireAfter: 9999999999h", "expireAfter: "),
        (node, "terminationGracePeriod: 9999999999h", "terminationGracePeriod: "),
        (node, "taints: [{key: a, value: b/c, effect: NoSchedule}]", "taints[0].value: "),
        (node, "startupTaints: [{key: -a, effect: NoSchedule}]", "startupTaints[0].key: "),
        (
            node,
            "{taints: [{key: a, effect: NoSchedule}], startupTaints: [{key: a, value: b, effect: NoSchedule}]}",
            "startupTaints[0]: a=b:NoSchedule repeats",
        ),
    ] {
        let pool = pool(at, patch);
        let problem = pool.problem.unwrap_or_default();
        assert!(problem.starts_with(&format!("{at}.{start}")), "{patch}: {problem}");
        assert_eq!(pool.class.name, "default");
    }
}

#[test]
fn requirements_that_no_launch_can_meet_are_a_problem() {
    for (requirements, expected) in [
        ("{key: a, operator: Exists, minValues: 2}", None),
        ("{key: a, operator: In, values: [two words]}", Some("requirements[0].values: ")),
        ("{key: a, operator: Gt, values: [b]}", Some("requirements[0].values: ")),
        ("{key: x.karpenter.sh/a, operator: Exists}", Some("requirements[0].key: ")),
        ("{key: a, operator: In, values: [b]}, {key: a, operator: DoesNotExist}", Some("a has no value")),
        ("{key: a, operator: Gt, values: ['4']}, {key: a, operator: Lt, values: ['5']}", Some("a has no value")),
        ("{key: a, operator: Lt, values: ['0']}", Some("a has no value")),
        ("{key: a, operator: Lt, values: ['1']}, {key: b, operator: DoesNotExist}", None),
        ("{key: karpenter.sh/capacity-type, operator: In, values: [ondemand]}", Some("can never hold")),
        ("{key: karpenter.sh/capacity-type, operator: NotIn, values: [spot, on-demand]}", None),
        ("{key: karpenter.sh/capacity-type, operator: In, values: [reserved, spot]}", None),
        ("{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [dedicated]}", None),
        ("{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [host]}", Some("can never hold")),
        ("{key: karpenter.k8s.aws/instance-tenancy, operator: In, values: [dedicated, default]}", None),
        ("{key: karpenter.k8s.aws/capacity-reservation-id, operator: Exists}", None),
        ("{key: karpenter.k8s.aws/capacity-reservation-type, operator: NotIn, values: [capacity-block]}", None),
        ("{key: karpenter.k8s.aws/placement-group-partition, operator: Exists}", None),
    ] {
        match (pool("spec.template.spec.requirements", &format!("[{requirements}]")).problem, expected) {
            (None, None) => {}
            (Some(problem), Some(expected))
                if problem.starts_with("spec.template.spec.requirements") && problem.contains(expected) => {}
            (problem, _) => panic!("{requirements}: {problem:?}"),
        }
    }
}

#[test]
fn a_label_must_agree_with_the_requirements() {
    let patch = "{metadata: {labels: {a: b}}, spec: {requirements: [{key: a, operator: In, values: [c]}]}}";
    assert!(pool("spec.template", patch).problem.unwrap().starts_with("spec.template.metadata.labels: a has no value"));
}

#[test]
fn only_a_pool_with_no_class_is_unreadable() {
    assert!(read_pool(&patched("NodePool", "spec.template.spec", yaml("nodeClassRef: null")).to_string()).is_err());
    assert!(read_pool(r#"{"metadata": {}, "spec": 1}"#).is_err());
    assert_eq!(pool("status", "conditions: 1").problem, None);
}

fn hash(template: &str) -> String {
    let pool = pool("spec.template", template);
    assert_eq!(pool.annotations.get(keys::POOL_HASH_VERSION).unwrap(), "v3");
    pool.annotations.get(keys::POOL_HASH).unwrap().to_string()
}

#[test]
fn hashes_are_those_that_karpenter_stamps() {
    assert_eq!(hash("{}"), "6821555240594823858");
    let template = "
        metadata: {labels: {team: payments}}
        spec: {terminationGracePeriod: 48h, taints: [{key: dedicated, value: payments, effect: NoSchedule}]}";
    assert_eq!(hash(template), "6848049558012607758");
}

/// These values come from Go's hashstructure 2.0.2, the library that Karpenter hashes with.
#[test]
fn empty_and_zero_fields_hash_as_they_do_in_go() {
    for (template, expected) in [
        ("metadata: {labels: {}}", "1287117484082965808"),
        ("metadata: {annotations: {a: b, c: d}}", "18361617266546754922"),
        ("spec: {expireAfter: Never, taints: []}", "12366373110665249880"),
        ("spec: {expireAfter: 0s, terminationGracePeriod: 0s}", "8055811492031395154"),
        (
            "spec: {startupTaints: [{key: a, effect: NoExecute}, {key: b, effect: PreferNoSchedule}]}",
            "4608435550442842545",
        ),
        ("spec: {taints: [{key: a, effect: NoExecute, timeAdded: '2026-01-02T03:04:05Z'}]}", "7960935051099945673"),
    ] {
        assert_eq!(hash(template), expected, "{template}");
    }
}

#[test]
fn the_hash_ignores_spelling_and_requirements() {
    for same in ["metadata: {}", "spec: {expireAfter: 43200m}", "spec: {requirements: [{key: a, operator: Exists}]}"] {
        assert_eq!(hash(same), hash("{}"), "{same}");
    }
}
