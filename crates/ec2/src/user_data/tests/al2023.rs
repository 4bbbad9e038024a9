use base64::Engine;

use super::nodeadm::NODE_CONFIG;
use super::*;

fn parts(spec: Value, claim: &Claim) -> Vec<(String, String)> {
    mime_parts(&written(spec, &cluster(), claim).unwrap())
}

fn node_config(spec: Value, claim: &Claim) -> Value {
    let (content_type, body) = parts(spec, claim).pop().unwrap();
    assert_eq!(content_type, NODE_CONFIG);
    serde_saphyr::from_str(&body).unwrap()
}

fn users_parts(text: &str) -> Vec<(String, String)> {
    let mut parts = parts(json!({"userData": text}), &claim());
    assert!(parts.pop().unwrap().1.contains("apiServerEndpoint"));
    parts
}

#[test]
fn a_node_learns_its_cluster_and_boots_tainted() {
    let spec = json!({"instanceStorePolicy": "RAID0", "kubelet": {"cpuCFSQuota": false, "maxPods": 110}});
    let flag = format!("--node-labels={OWN_LABELS}");
    let expected = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {
        "cluster": {
            "name": "demo",
            "apiServerEndpoint": "https://demo.example",
            "certificateAuthority": "Q0E=",
            "cidr": "172.20.0.0/16",
        },
        "instance": {"localStorage": {"strategy": "RAID0"}},
        "kubelet": {"flags": [flag], "config": {
            "clusterDNS": ["172.20.0.10"],
            "cpuCFSQuota": false,
            "maxPods": 29,
            "registerWithTaints": [{"key": "karpenter.sh/unregistered", "effect": "NoExecute"}],
        }},
    }});
    assert_eq!(node_config(spec, &claim()), expected);
    let own_dns = node_config(json!({"kubelet": {"clusterDNS": ["169.254.20.10"]}}), &claim());
    assert_eq!(own_dns["spec"]["kubelet"]["config"]["clusterDNS"], json!(["169.254.20.10"]));
}

#[test]
fn only_labels_that_a_kubelet_may_set_and_that_many_nodes_share_are_set_at_boot() {
    let labels = [
        ("team", "payments"),
        ("notkubernetes.io/x", ""),
        ("node-role.kubernetes.io/worker", ""),
        ("a.k8s.io/b", "c"),
        (keys::ZONE_ID, "use1-az1"),
        ("karpenter.k8s.aws/instance-family", "m5"),
        ("odd", "a --v=9"),
    ];
    let config = node_config(json!({}), &Claim { labels: labels.into_iter().collect(), ..claim() });
    let flag = "--node-labels=karpenter.sh/capacity-type=spot,karpenter.sh/do-not-sync-taints=true,\
        notkubernetes.io/x=,team=payments";
    assert_eq!(config["spec"]["kubelet"]["flags"], json!([flag]));
}

#[test]
fn taints_stay_text() {
    for value in AWKWARD {
        let taint = Taint { value: value.into(), ..Taint::new("1e3", Effect::NoSchedule) };
        let claim = Claim { taints: vec![taint], startup_taints: vec![Taint::unregistered()], ..claim() };
        let expected = json!([
            {"key": "1e3", "value": value, "effect": "NoSchedule"},
            {"key": "karpenter.sh/unregistered", "effect": "NoExecute"},
        ]);
        assert_eq!(node_config(json!({}), &claim)["spec"]["kubelet"]["config"]["registerWithTaints"], expected);
    }
}

#[test]
fn bare_text_becomes_one_part_of_its_kind() {
    for (content_type, text) in [
        ("text/x-shellscript", "#!/bin/bash\necho note: this is also YAML\n"),
        ("text/x-shellscript", "#!/bin/bash\ncat <<EOF\n--//\n--tenon-0-boundary--\nEOF\n"),
        ("text/x-shellscript", "#!/bin/bash\necho größe ✓\n"),
        ("text/x-shellscript", "echo ready"),
        ("text/cloud-config", "#cloud-config\npackages: [jq]\n"),
        (NODE_CONFIG, "---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\n"),
        (NODE_CONFIG, "#!/bin/bash\nkind: NodeConfig\nspec: {}\nspec: {}\n---\nnot: [read\n"),
    ] {
        assert_eq!(users_parts(text), [part(content_type, text)]);
    }
    assert_eq!(users_parts(" \n"), []);
}

#[test]
fn the_parts_of_mime_text_keep_their_order_and_encoding() {
    let text = "\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"B\"\n\n\
        --B\nContent-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\nIyEvYmluL3No\n\
        --B\nContent-Type: multipart/mixed; boundary=\"//\"\n\n\
        --//\nContent-Type: application/node.eks.aws\n\nkind: NodeConfig\n\n--//--\n\
        --B--\n";
    let expected = [part("text/x-shellscript", "#!/bin/sh"), part(NODE_CONFIG, "kind: NodeConfig\n")];
    assert_eq!(users_parts(text), expected);
    assert_eq!(users_parts(&text.replace("--B--", "--B")), expected, "the last boundary often lacks its dashes");
    assert_eq!(users_parts("Content-Type: text/x-shellscript\n\n#!/bin/sh"), expected[..1]);
    for empty in ["", "--B--", "--B--\n"] {
        assert_eq!(users_parts(&format!("Content-Type: multipart/mixed; boundary=B\n\n{empty}")), []);
    }
}

#[test]
fn text_that_a_node_would_drop_or_misread_is_refused() {
    for (cause, text) in [
        ("--B among", "Content-Type: multipart/mixed; boundary=B\n--B\nContent-Type: text/plain\n\necho\n--B--\n"),
        ("#!/bin/sh among", "Content-Type: text/x-shellscript\n#!/bin/sh\n"),
        ("not a YAML mapping", "kind: NodeConfig\nspec: [\n"),
        ("ambiguous", "echo hello: world"),
        ("ambiguous", "packages: [jq]\n"),
        ("ambiguous", "kind: KubeletConfiguration\n"),
    ] {
        assert_refused("AL2023", text, cause);
    }
}

#[test]
fn a_part_that_would_stop_nodeadm_is_refused() {
    for (cause, part) in [
        ("#!/bin/bash among", "Content-Type: text/x-shellscript\n#!/bin/bash\necho hi"),
        ("#!/bin/bash among", "#!/bin/bash\n\necho hi"),
        ("echo a: b among", "Content-Type: text/x-shellscript\necho a: b\n\necho"),
        ("no empty line", "Content-Type: text/cloud-config\npackages: [jq]"),
        ("lacks `kind: NodeConfig`", "Content-Type: application/node.eks.aws\nkind: NodeConfig\n"),
        ("lacks `kind: NodeConfig`", "Content-Type: application/node.eks.aws\n\nspec: {}"),
        ("not YAML", "Content-Type: application/node.eks.aws\n\nkind: NodeConfig\nspec: ["),
    ] {
        assert_refused("AL2023", &enveloped(part), cause);
    }
    let typed = |content_type| enveloped(&format!("Content-Type: {content_type}\n\n#!/bin/sh"));
    for bad in ["a/", "a/b/c", "a/b c=d", "a/b, c=d", "a/b; c", "a/b; c=", "a/b; c=\"d", "a/b;; c=d", "a/b;c=d;C=e"] {
        assert_refused("AL2023", &typed(bad), "malformed Content-Type");
    }
    for good in ["a/b;", "A/B ; c = d", "a/b;\n\tc=\"us-ascii\"", r#"a/b; c="d;\"e"; f="""#] {
        assert_eq!(users_parts(&typed(good)), [part("a/b", "#!/bin/sh")]);
    }
    assert_eq!(users_parts(&enveloped("\n#!/bin/sh")), [part("text/plain", "#!/bin/sh")]);
    let gzipped = "H4sIAAAAAAAAAw==";
    assert_eq!(users_parts(&format!("Content-Type: {NODE_CONFIG}\n\n{gzipped}")), [part(NODE_CONFIG, gzipped)]);
}

/// The ways in which a NodeConfig with these flags can be given.
fn forms(flags: &[&str]) -> [String; 4] {
    let config = json!({"kind": "NodeConfig", "spec": {"kubelet": {"flags": flags}}}).to_string();
    let encoded = base64::engine::general_purpose::STANDARD.encode(&config);
    [
        enveloped(&format!("Content-Type: {NODE_CONFIG}\n\n{config}")),
        enveloped(&format!("Content-Type: {NODE_CONFIG}\n\n{encoded}")),
        enveloped(&format!("Content-Type: {NODE_CONFIG}\nContent-Transfer-Encoding: base64\n\n{encoded}")),
        config,
    ]
}

#[test]
fn a_flag_that_would_replace_tenons_taints_is_repeated_with_both() {
    let ours = "1e3=on:NoSchedule,1e3:NoExecute,karpenter.sh/unregistered:NoExecute";
    let both = Some(format!("--register-with-taints=a=b:NoSchedule,{ours}"));
    for (flags, expected) in [
        (&["--v=2", "--register-with-taints=a=b:NoSchedule"][..], both.clone()),
        (&["--register-with-taints", "a=b:NoSchedule"], both.clone()),
        (&["--register-with-taints=c:NoExecute --register_with_taints=\"a=b:NoSchedule,1e3=on:NoSchedule\""], both),
        (&["--register-with-taints="], Some(format!("--register-with-taints={ours}"))),
        (&["--node-labels=a=--register-with-taints", "--max-pods=110"], None),
    ] {
        for text in forms(flags) {
            let config = node_config(json!({"userData": text}), &tainted("on"));
            assert_eq!(config["spec"]["kubelet"]["flags"][1].as_str(), expected.as_deref(), "{text}");
        }
    }
    for text in forms(&["--register-with-taints=a=b"]) {
        assert_refused("AL2023", &text, "a=b, which is not key=value:Effect");
    }
}

#[test]
fn an_ipv6_cluster_gives_its_service_range_and_dns_address() {
    for (known, expected) in [(Some("fd30::a"), json!(["fd30::a"])), (None, Value::Null)] {
        let (_, body) = mime_parts(&written(json!({}), &ipv6_cluster(known), &claim()).unwrap()).remove(0);
        let config: Value = serde_saphyr::from_str(&body).unwrap();
        assert_eq!(config["spec"]["cluster"]["cidr"], "fd30:1c53:5f8a::/108");
        assert_eq!(config["spec"]["kubelet"]["config"]["clusterDNS"], expected);
    }
}
