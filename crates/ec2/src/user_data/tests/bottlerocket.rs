use super::*;

fn parsed(text: &str) -> Value {
    let mut document: Value = toml::from_str(text).unwrap();
    assert_eq!(document.as_object().unwrap().len(), 1);
    document["settings"].take()
}

fn read_back(spec: Value, cluster: &ClusterFacts, claim: &Claim) -> Value {
    parsed(&written(of_family("Bottlerocket", spec), cluster, claim).unwrap())
}

fn merged(text: &str) -> Value {
    read_back(json!({"userData": text}), &cluster(), &claim())
}

#[test]
fn the_classs_settings_replace_the_users_and_all_others_are_kept() {
    let text = r#"
        [settings.kubernetes]
        cluster-name = "another"
        max-pods = 5
        newer-than-tenon = { a = [1, 2] }
        kube-reserved = { cpu = "1" }
        node-labels = { "example.com/own" = "1", "karpenter.sh/nodepool" = "another" }
        node-taints = { own = "a:NoSchedule" }
        [settings.host-containers.admin]
        enabled = true
    "#;
    let expected = json!({"host-containers": {"admin": {"enabled": true}}, "kubernetes": {
        "cluster-name": "demo",
        "api-server": "https://demo.example",
        "cluster-certificate": "Q0E=",
        "cluster-dns-ip": "169.254.20.10",
        "max-pods": 29,
        "newer-than-tenon": {"a": [1, 2]},
        "system-reserved": {"cpu": "100m", "memory": "1Gi"},
        "kube-reserved": {"pid": "1000"},
        "eviction-hard": {"memory.available": "5%", "nodefs.available": "10%"},
        "eviction-soft": {"memory.available": "500Mi"},
        "eviction-soft-grace-period": {"memory.available": "1m30s"},
        "eviction-max-pod-grace-period": 60,
        "image-gc-high-threshold-percent": "85",
        "image-gc-low-threshold-percent": "80",
        "cpu-cfs-quota-enforced": false,
        "node-labels": {
            "example.com/own": "1",
            "karpenter.k8s.aws/ec2nodeclass": "default",
            "karpenter.sh/capacity-type": "spot",
            "karpenter.sh/do-not-sync-taints": "true",
            "karpenter.sh/nodepool": "default",
        },
        "node-taints": {"1e3": ["on:NoSchedule", ":NoExecute"], "karpenter.sh/unregistered": [":NoExecute"]},
    }});
    let spec = json!({"userData": text, "kubelet": every_kubelet_field()});
    assert_eq!(read_back(spec, &cluster(), &tainted("on")), expected);
}

#[test]
fn settings_that_karpenter_would_drop_are_named() {
    let notes = |text: &str| settings(of_family("Bottlerocket", json!({"userData": text}))).notes;
    assert_eq!(notes("[settings.kubernetes]\nregistry-qps = 5\nlog-level = 2\n[settings.newer]\na = 1"), [""; 0]);
    let found = notes("[settings.kubernetes]\nmax-pod = 5\nregistry-qps = 5\nnewer = { a = 1 }");
    let named = "sets settings.kubernetes.max-pod, settings.kubernetes.newer, which Karpenter drops";
    assert!(matches!(&found[..], [note] if note.contains(named)), "{found:?}");
}

#[test]
fn every_way_of_writing_a_table_gives_the_same_settings() {
    let expected = merged("[settings.kubernetes.eviction-hard]\n'memory.available' = '15%'");
    assert_eq!(expected["kubernetes"]["eviction-hard"], json!({"memory.available": "15%"}));
    for text in [
        "settings.kubernetes.eviction-hard.'memory.available' = '15%'",
        "[settings]\nkubernetes.eviction-hard = { 'memory.available' = '15%' } # inline",
        "settings = { kubernetes = { eviction-hard = { 'memory.available' = '15%' } } }",
        "[settings.kubernetes.eviction-hard]\nmemory.available = '15%'",
    ] {
        assert_eq!(merged(text), expected, "{text}");
    }
}

#[test]
fn names_and_taints_stay_text() {
    for text in AWKWARD {
        let found = read_back(json!({}), &ClusterFacts { name: text.into(), ..cluster() }, &tainted(text));
        assert_eq!(found["kubernetes"]["cluster-name"], text);
        assert_eq!(found["kubernetes"]["node-taints"]["1e3"][0], format!("{text}:NoSchedule"));
    }
}

#[test]
fn an_ipv6_node_always_has_a_dns_address() {
    let address = |text: &str, known| {
        read_back(json!({"userData": text}), &ipv6_cluster(known), &claim())["kubernetes"]["cluster-dns-ip"].take()
    };
    let own = "settings.kubernetes.cluster-dns-ip = 'fd00::1'";
    assert_eq!(
        [address(own, Some("fd30::a")), address(own, None), address("", None)],
        ["fd30::a", "fd00::1", "fd30:1c53:5f8a::a"]
    );
}

#[test]
fn raid0_names_its_folders_unless_the_release_is_known_to_have_its_own() {
    let own = "settings.bootstrap-commands.mine.mode = 'once'";
    let steps = |term: Value, image_name| {
        let spec = json!({
            "amiFamily": "Bottlerocket", "amiSelectorTerms": [term], "instanceStorePolicy": "RAID0", "userData": own,
        });
        let text = user_data(&settings(spec), &cluster(), &claim(), CapacityType::Spot, 29, image_name).unwrap();
        parsed(&text)["bootstrap-commands"].take()
    };
    for (term, image_name, folders) in [
        (json!({"alias": "bottlerocket@latest"}), "", ""),
        (json!({"alias": "bottlerocket@v1.46.0"}), "", ""),
        (json!({"alias": "bottlerocket@1.9.2"}), "", " --dirs /var/lib/containerd /var/lib/kubelet /var/log/pods"),
        (json!({"id": "ami-1"}), "bottlerocket-aws-k8s-1.34-x86_64-v1.50.0-431fe75a", ""),
        (json!({"id": "ami-1"}), "hardened-v2.0.0", " --dirs /var/lib/containerd /var/lib/kubelet /var/log/pods"),
    ] {
        let bind = format!("apiclient ephemeral-storage bind{folders}");
        let commands = json!([["apiclient", "ephemeral-storage", "init"], bind.split(' ').collect::<Vec<_>>()]);
        let mount = json!({"commands": commands, "mode": "always", "essential": true});
        assert_eq!(steps(term, image_name), json!({"000-mount-instance-storage": mount, "mine": {"mode": "once"}}));
    }
}

#[test]
fn text_that_bottlerocket_cannot_read_is_refused() {
    for (text, cause) in [
        ("#!/bin/bash\necho hello", "line 2"),
        ("[settings]\na = 1\na = 2", "line 3"),
        ("settings = 1", "settings to something other than a table"),
        ("[[settings.kubernetes]]", "settings.kubernetes to something other than a table"),
        ("settings.kubernetes.node-labels.spot = true", "spot to something other than quoted text"),
        ("[settings.kubernetes.node-labels]\na.b = '1'\n'a.b' = '2'", "a.b twice"),
    ] {
        assert_refused("Bottlerocket", text, cause);
    }
    assert_refused("Bottlerocket", &format!("a = {}", "[".repeat(100_000)), "not the TOML");
}
