use tenon_api::ec2::AmiFamily;
use tenon_api::{EC2NodeClass, NodeClass, read_class};

use crate::{patched, yaml};

fn read(spec: &str) -> (EC2NodeClass, Option<String>) {
    read_class(&patched("EC2NodeClass", "spec", yaml(spec)).to_string()).unwrap()
}

fn hash(spec: &str, ca_bundle: &str) -> u64 {
    let (class, unknown) = read(spec);
    assert_eq!(unknown, None);
    class.hash(ca_bundle).parse().unwrap()
}

#[test]
fn a_newer_field_or_form_is_named_and_the_rest_is_kept() {
    for (spec, field) in [
        ("future: 1", "spec.future"),
        ("kubelet: {maxPods: 1, future: 1}", "spec.kubelet.future"),
        ("subnetSelectorTerms: [{cidr: a}]", "spec.subnetSelectorTerms[0].cidr"),
        ("kubelet: {maxPods: 'vcpus * 8'}", "spec.kubelet.maxPods"),
        ("{amiFamily: AL2027, subnetSelectorTerms: 1}", "spec.amiFamily"),
    ] {
        let (class, unknown) = read(spec);
        assert_eq!((unknown.as_deref(), class.spec.role.as_deref()), (Some(field), Some("nodes")));
    }
}

#[test]
fn a_class_with_no_spec_still_has_its_identity_and_conditions() {
    let patch = "
        spec: null
        status: {conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-01-01T00:00:00Z'}]}";
    let (class, _) = read_class(&patched("EC2NodeClass", "", yaml(patch)).to_string()).unwrap();
    assert_eq!(class.identity().name, "default");
    assert!(class.conditions().is_true("Ready"));
}

#[test]
fn the_family_is_the_stated_one_or_the_aliass() {
    assert_eq!(read("{}").0.spec.alias(), Some((AmiFamily::AL2023, "latest")));
    assert_eq!(read("amiSelectorTerms: [{alias: al2@v1}]").0.spec.family(), AmiFamily::AL2);
    assert_eq!(read("amiFamily: Custom").0.spec.family(), AmiFamily::Custom);
}

#[test]
fn the_hash_is_the_one_that_karpenter_stamped_on_a_cluster() {
    // The cluster's certificate is not kept, only its term. That of the empty string is FNV's starting value.
    let (stamped, ca_term, empty_term) = (1747276232542049194, 13472018570549389367, 0xcbf2_9ce4_8422_2325);
    let spec = r##"
        role: KarpenterNodeRole-demo
        tags: {team: payments}
        userData: "#!/bin/bash\necho ready\n"
        detailedMonitoring: true
        blockDeviceMappings:
          - {deviceName: /dev/xvda, ebs: {encrypted: true, iops: 4000, volumeSize: 80Gi, volumeType: gp3}}
        kubelet:
          maxPods: 58
          systemReserved: {cpu: 100m, memory: 100Mi}
          evictionSoft: {memory.available: 500Mi}
          evictionSoftGracePeriod: {memory.available: 1m}
    "##;
    assert_eq!(hash(spec, "") ^ empty_term ^ ca_term, stamped);
}

/// The value comes from Go's hashstructure 2.0.2, the library that Karpenter hashes with.
#[test]
fn every_field_hashes_as_it_does_in_go() {
    let spec = "
        role: null
        instanceProfile: mine
        placementGroupSelector: {name: a, id: pg-1}
        associatePublicIPAddress: false
        userData: ''
        tags: {}
        instanceStorePolicy: RAID0
        detailedMonitoring: false
        context: b
        cpuOptions: {nestedVirtualization: enabled}
        connectionTracking: {tcpEstablishedTimeout: 300, udpStreamTimeout: 120, udpTimeout: 45}
        networkInterfaces:
          - {networkCardIndex: 0, deviceIndex: 0, interfaceType: interface}
          - {networkCardIndex: 1, deviceIndex: 2, interfaceType: efa-only}
        blockDeviceMappings:
          - {deviceName: c, rootVolume: false}
          - rootVolume: true
            ebs: {deleteOnTermination: true, encrypted: false, iops: 0, kmsKeyID: d, snapshotID: e, throughput: 125,
                  volumeInitializationRate: 100, volumeSize: 1Ti, volumeType: io2}
        kubelet:
          clusterDNS: [10.0.0.10, 10.0.0.11]
          maxPods: 0
          podsPerCore: 2
          systemReserved: {cpu: 100m}
          kubeReserved: {memory: 1Gi, pid: '10'}
          evictionHard: {memory.available: 5%}
          evictionSoft: {memory.available: 10%, pid.available: 1k}
          evictionSoftGracePeriod: {memory.available: 1.5m, pid.available: 0s}
          evictionMaxPodGracePeriod: 60
          imageGCHighThresholdPercent: 85
          imageGCLowThresholdPercent: 80
          cpuCFSQuota: false
    ";
    assert_eq!(hash(spec, "test-ca-bundle"), 8892686688050465338);
}

#[test]
fn the_hash_ignores_selectors_and_how_a_size_is_spelt() {
    let others = "{amiFamily: AL2023, amiSelectorTerms: [{id: ami-1}], subnetSelectorTerms: [], ipPrefixCount: 1}";
    assert_eq!(hash(others, "ca"), hash("{}", "ca"));
    let sized = |size| hash(&format!("blockDeviceMappings: [{{ebs: {{volumeSize: {size}}}}}]"), "ca");
    assert_eq!([sized("2048Gi"), sized("3000G")], [sized("2Ti"), sized("3T")]);
    assert_ne!(sized("1000Gi"), sized("1Ti"));
}
