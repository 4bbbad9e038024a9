use serde_json::{Value, json};
use tenon_api::{new_claim, read_claim, set_min_values};
use tenon_model::{Claim, Labels, MinValues, Operator, Requirements, Resources, ValueSet, keys};

use crate::pools::pool;
use crate::{load, patched, yaml};

fn claim(patch: &str) -> Claim {
    read_claim(&patched("NodeClaim", "", yaml(patch)).to_string()).unwrap()
}

/// As an API server would take it and give it back.
fn stored(claim: &Value) -> Claim {
    read_claim(&load(claim.to_string()).unwrap()[0].to_string()).unwrap()
}

#[test]
fn a_new_claim_is_valid_and_carries_its_pool() {
    let pool = pool(
        "",
        "
        metadata: {uid: u-1}
        spec:
          template:
            metadata: {labels: {team: a}, annotations: {note: b}}
            spec:
              expireAfter: 90m
              terminationGracePeriod: 60s
              taints: [{key: t, value: v, effect: NoSchedule}]
              startupTaints: [{key: s, effect: NoExecute}]
              requirements: [{key: karpenter.k8s.aws/instance-cpu, operator: Gt, values: ['2']}]
        ",
    );
    let wanted: Requirements = [(keys::INSTANCE_TYPE, ValueSet::one_of(["m5.xlarge"]))].into_iter().collect();
    let requests = Resources::from_iter([(keys::CPU, 1500), (keys::MEMORY, 1 << 30), (keys::PODS, 3)]);
    let written = new_claim(&pool, "default-abcde", &Labels::from_iter([("tier", "1")]), &wanted, &requests);
    let owner = "[{apiVersion: karpenter.sh/v1, kind: NodePool, name: default, uid: u-1, blockOwnerDeletion: true}]";
    assert_eq!(written["metadata"]["ownerReferences"], yaml(owner));
    assert_eq!([&written["spec"]["expireAfter"], &written["spec"]["terminationGracePeriod"]], ["90m", "60s"]);
    let bound = yaml("{key: karpenter.k8s.aws/instance-cpu, operator: Gte, values: ['3']}");
    assert!(written["spec"]["requirements"].as_array().unwrap().contains(&bound));

    let claim = stored(&written);
    assert_eq!(claim.meta.name, "default-abcde");
    assert!(claim.meta.has_finalizer(keys::TERMINATION_FINALIZER));
    assert_eq!(claim.labels, pool.labels.with("tier", "1"));
    let all = wanted.intersection(&pool.requirements).intersection(&Requirements::exactly(&pool.labels));
    assert_eq!((claim.requirements, claim.requests, claim.unsupported_field), (all, requests, None));
    assert_eq!((claim.class, claim.annotations), (pool.class, pool.annotations));
    assert_eq!((claim.taints, claim.startup_taints), (pool.taints, pool.startup_taints));
}

#[test]
fn minimums_are_written_on_any_kind_of_requirement_and_read_back() {
    let (family, cpus) = ("karpenter.k8s.aws/instance-family", "karpenter.k8s.aws/instance-cpu");
    let written = format!("[{{key: {family}, operator: Exists}}, {{key: {cpus}, operator: Gt, values: ['2']}}]");
    let pool = pool("spec.template.spec.requirements", &written);
    let types = [(keys::INSTANCE_TYPE, ValueSet::one_of(["a", "b", "c"]))].into_iter().collect();
    let min_values: MinValues = [(family, 2), (cpus, 2), (keys::INSTANCE_TYPE, 3)].into_iter().collect();
    for are_relaxed in [false, true] {
        let mut written = new_claim(&pool, "a", &Labels::default(), &types, &Resources::default());
        set_min_values(&mut written, &min_values, are_relaxed);
        let claim = stored(&written);
        assert_eq!((&claim.min_values, &claim.unsupported_field), (&min_values, &None));
        assert_eq!(claim.annotations.get(keys::MIN_VALUES_RELAXED), Some(&are_relaxed.to_string().into()));
    }
}

#[test]
fn a_new_claim_leaves_out_what_its_schema_would_refuse() {
    let cpu = "karpenter.k8s.aws/instance-cpu";
    let awkward = [
        (keys::HOSTNAME, ValueSet::new(Operator::NotIn, ["a"]).unwrap()),
        (keys::INITIALIZED, ValueSet::one_of(["true"])),
        (cpu, ValueSet::new(Operator::Gt, ["-5"]).unwrap()),
    ];
    let write = |labels: Value| {
        let pool = pool("spec.template.metadata.labels", &labels.to_string());
        let requirements = awkward.iter().cloned().collect();
        let claim = stored(&new_claim(&pool, "a", &Labels::default(), &requirements, &Resources::default()));
        assert_eq!(claim.labels, pool.labels);
        claim.requirements.iter().map(|(key, _)| key.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(write(json!({})), [keys::NODE_CLASS, cpu, keys::NODE_POOL]);
    assert_eq!(write((0..100).map(|n| (format!("k{n}"), "v")).collect()), [cpu]);
}

#[test]
fn a_launched_claim_has_its_status_and_no_requirements() {
    let claim = claim(
        "
        metadata:
          annotations: {tenon/launch: record, tenon/other: a, kubectl.kubernetes.io/last-applied-configuration: b, c: d}
        spec:
          requirements: [{key: a, operator: Exists, minValues: 2}]
        status:
          providerID: aws:///us-east-1a/i-1
          nodeName: ip-10-0-0-1
          imageID: ami-1
          capacity: {cpu: 2, memory: 4Gi}
          allocatable: {cpu: 1930m}
          lastPodEventTime: '1970-01-01T00:01:00Z'
          conditions: [{type: Launched, status: 'True', lastTransitionTime: '1970-01-01T00:00:10Z'}]
        ",
    );
    assert_eq!(claim.annotations, Labels::from_iter([("c", "d")]));
    assert_eq!(claim.launch_record.as_deref(), Some("record"));
    assert_eq!([claim.provider_id.unwrap(), claim.node_name.unwrap()], ["aws:///us-east-1a/i-1", "ip-10-0-0-1"]);
    assert_eq!((claim.capacity.cpu, claim.capacity.memory, claim.allocatable.cpu), (2000, 4 << 30, 1930));
    assert_eq!(claim.last_pod_event.unwrap().as_second(), 60);
    assert_eq!(claim.conditions.true_since("Launched").unwrap().as_second(), 10);
    assert_eq!((claim.requirements, claim.unsupported_field), (Requirements::default(), None));
}

#[test]
fn another_providers_claim_is_readable() {
    let claim = claim("{spec: {nodeClassRef: {group: a.io, kind: Other}, resources: 1}, status: {providerID: ''}}");
    assert_eq!([claim.class.group, claim.class.kind], ["a.io", "Other"]);
    assert_eq!(claim.provider_id, None);
}

#[test]
fn a_field_that_is_not_honoured_is_named() {
    for (spec, field) in [
        ("future: 1", "spec.future"),
        ("resources: {limits: {}}", "spec.resources.limits"),
        ("resources: {requests: {cpu: '1e1.5'}}", "spec.resources.requests.cpu"),
        ("requirements: [{key: a, operator: Matches}]", "spec.requirements[0].operator"),
        ("requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [free]}]", "spec.requirements[0]"),
    ] {
        assert_eq!(claim(&format!("spec: {{{spec}}}")).unsupported_field.as_deref(), Some(field));
    }
}

#[test]
fn an_unreadable_status_does_not_pass_for_no_launch() {
    assert!(read_claim(&patched("NodeClaim", "status", yaml("{providerID: a, conditions: 1}")).to_string()).is_err());
}
