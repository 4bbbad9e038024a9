//! What tells an Amazon Linux 2023 instance to join the cluster.

use std::net::IpAddr;

use serde_json::{Value, json};
use tenon_model::{CapacityType, Catalog, Claim, Taint, keys};

use crate::labels::is_label_value;
use crate::mime::{self, NODE_CONFIG, Part};
use crate::settings::{Invalid, Settings};

/// EC2's limit, before base64.
pub(crate) const MOST_BYTES: usize = 16 * 1024;

/// What a node must know of its cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterFacts {
    pub name: String,
    pub endpoint: String,
    /// In base64.
    pub ca_bundle: String,
    /// IPv4 or IPv6.
    pub service_cidr: String,
    /// Such as `1.34`.
    pub version: String,
    /// That of the kube-dns Service. Without it, nodeadm derives one from the service range.
    pub dns_address: Option<IpAddr>,
}

impl ClusterFacts {
    pub fn is_ipv6(&self) -> bool {
        self.service_cidr.contains(':') || self.dns_address.is_some_and(|address| address.is_ipv6())
    }
}

pub(crate) fn too_large(bytes: usize) -> Invalid {
    let message = format!("spec.userData makes {bytes} bytes of user data, and EC2 allows {MOST_BYTES}");
    Invalid { reason: "UserDataSizeLimitExceeded", message }
}

/// Labels that vary by type or zone would need a launch template each, and a kubelet may not give itself most of
/// Kubernetes' own. The Node gets all that are left out here when it registers.
fn is_set_at_boot(key: &str, value: &str) -> bool {
    let domain = format!(".{}", key.split_once('/').map_or("", |(domain, _)| domain));
    let reserved = domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io");
    // The flag is split at spaces, commas and equals signs, none of which a valid label has.
    let is_plain = key.split(['/', '.']).all(is_label_value) && is_label_value(value);
    is_plain && !reserved && !Catalog::decides(key) && key != keys::NODE_CLAIM
}

fn node_labels_flag(claim: &Claim, capacity_type: CapacityType) -> String {
    let labels = claim.labels.iter().filter(|(key, value)| is_set_at_boot(key, value));
    let labels: tenon_model::Labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
    let labels = labels.with(keys::CAPACITY_TYPE, capacity_type.as_str()).with(keys::DO_NOT_SYNC_TAINTS, "true");
    let pairs: Vec<_> = labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
    format!("--node-labels={}", pairs.join(","))
}

fn boot_taints(claim: &Claim) -> Vec<Taint> {
    let mut taints: Vec<Taint> = Vec::new();
    for taint in claim.taints.iter().chain(&claim.startup_taints).chain([&Taint::unregistered()]) {
        // The API server refuses a Node that has two taints in one slot.
        if !taints.iter().any(|known| known.same_slot(taint)) {
            taints.push(Taint { time_added: None, ..taint.clone() });
        }
    }
    taints
}

/// The user's parts come first, since nodeadm lets the last NodeConfig win.
pub(crate) fn user_data(
    settings: &Settings,
    cluster: &ClusterFacts,
    claim: &Claim,
    capacity_type: CapacityType,
    max_pods: i64,
) -> Result<String, Invalid> {
    let mut kubelet = settings.kubelet.clone();
    kubelet.insert("maxPods".into(), max_pods.into());
    kubelet.insert("registerWithTaints".into(), json!(boot_taints(claim)));
    if let Some(address) = cluster.dns_address {
        kubelet.entry("clusterDNS").or_insert_with(|| json!([address]));
    }
    let mut spec = json!({
        "cluster": {
            "name": cluster.name,
            "apiServerEndpoint": cluster.endpoint,
            "certificateAuthority": cluster.ca_bundle,
            "cidr": cluster.service_cidr,
        },
        "kubelet": {"config": kubelet, "flags": [node_labels_flag(claim, capacity_type)]},
    });
    if let (true, Value::Object(spec)) = (settings.sizing.raid0, &mut spec) {
        spec.insert("instance".into(), json!({"localStorage": {"strategy": "RAID0"}}));
    }
    // JSON is YAML in which every string is quoted, so a value such as `on` or `010` stays text.
    let mut config = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec});
    // The text decides the template's name, which must not vary with serde_json's features.
    config.sort_all_objects();
    let ours = Part::new(NODE_CONFIG, &config.to_string());
    let text = mime::join(settings.user_parts.iter().chain([&ours]));
    if text.len() > MOST_BYTES { Err(too_large(text.len())) } else { Ok(text) }
}

#[cfg(test)]
mod tests {
    use tenon_model::Effect;

    use super::*;
    use crate::fixtures::{claim, cluster, read, settings};

    /// The type and decoded body of each part at the top level, which is all that nodeadm reads.
    fn parts(spec: Value, claim: &Claim) -> Vec<(String, String)> {
        let text = user_data(&settings(spec), &cluster(), claim, CapacityType::Spot, 29).unwrap();
        assert!(!text.contains('\r'));
        let mail = mailparse::parse_mail(text.as_bytes()).unwrap();
        assert_eq!(mail.ctype.mimetype, "multipart/mixed");
        let decode = |part: &mailparse::ParsedMail<'_>| String::from_utf8(part.get_body_raw().unwrap()).unwrap();
        mail.subparts.iter().map(|part| (part.ctype.mimetype.clone(), decode(part))).collect()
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

    fn part(content_type: &str, body: &str) -> (String, String) {
        (content_type.into(), body.into())
    }

    #[test]
    fn a_node_learns_its_cluster_and_boots_tainted() {
        let spec = json!({"instanceStorePolicy": "RAID0", "kubelet": {"cpuCFSQuota": false, "maxPods": 110}});
        let flag = "--node-labels=karpenter.k8s.aws/ec2nodeclass=default,karpenter.sh/capacity-type=spot,\
            karpenter.sh/do-not-sync-taints=true,karpenter.sh/nodepool=default";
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
        for value in ["on", "010", "null", "a\"\n--//--\nb: $(c)"] {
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
        ] {
            assert_eq!(users_parts(text), [part(content_type, text)]);
            assert_eq!(users_parts(&text.replace('\n', "\r\n")), [part(content_type, text)]);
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
        assert_eq!(users_parts(&text.replace('\n', "\r\n")), expected);
        assert_eq!(users_parts("Content-Type: text/x-shellscript\n\n#!/bin/sh"), expected[..1]);
        for empty in ["", "--B--", "--B--\n"] {
            assert_eq!(users_parts(&format!("Content-Type: multipart/mixed; boundary=B\n\n{empty}")), []);
        }
    }

    fn enveloped(part: &str) -> String {
        format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\n{part}\n--B--\n")
    }

    fn assert_refused(text: &str, cause: &str) {
        let Invalid { message, .. } = read(json!({"userData": text})).expect_err(text);
        assert!(message.starts_with("spec.userData ") && message.contains(cause), "{text}: {message}");
    }

    #[test]
    fn text_that_a_node_would_drop_or_misread_is_refused() {
        for (cause, text) in [
            ("boundary", "Content-Type: multipart/mixed; boundary=A\n\n--B\nContent-Type: text/plain\n\necho\n--B--\n"),
            ("--B among", "Content-Type: multipart/mixed; boundary=B\n--B\nContent-Type: text/plain\n\necho\n--B--\n"),
            ("#!/bin/sh among", "Content-Type: text/x-shellscript\n#!/bin/sh\n"),
            ("not a YAML mapping", "kind: NodeConfig\nspec: [\n"),
            ("ambiguous", "echo hello: world"),
            ("ambiguous", "packages: [jq]\n"),
            ("ambiguous", "kind: KubeletConfiguration\n"),
        ] {
            assert_refused(text, cause);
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
            assert_refused(&enveloped(part), cause);
        }
        let typed = |content_type| enveloped(&format!("Content-Type: {content_type}\n\n#!/bin/sh"));
        for bad in ["a/", "a/b/c", "a/b c=d", "a/b, c=d", "a/b; c", "a/b; c=", "a/b; c=\"d", "a/b;; c=d", "a/b;c=d;C=e"]
        {
            assert_refused(&typed(bad), "malformed Content-Type");
        }
        for good in ["a/b;", "A/B ; c = d", "a/b;\n\tc=\"us-ascii\"", r#"a/b; c="d;\"e"; f="""#] {
            assert_eq!(users_parts(&typed(good)), [part("a/b", "#!/bin/sh")]);
        }
        assert_eq!(users_parts(&enveloped("\n#!/bin/sh")), [part("text/plain", "#!/bin/sh")]);
        let gzipped = "H4sIAAAAAAAAAw==";
        assert_eq!(users_parts(&format!("Content-Type: {NODE_CONFIG}\n\n{gzipped}")), [part(NODE_CONFIG, gzipped)]);
    }

    #[test]
    fn kubelet_flags_that_would_override_the_taints_or_the_pod_limit_are_refused() {
        use base64::Engine;
        let forms = |flag: &str| {
            let config = json!({"kind": "NodeConfig", "spec": {"kubelet": {"flags": ["--v=2", flag]}}}).to_string();
            let encoded = base64::engine::general_purpose::STANDARD.encode(&config);
            [
                enveloped(&format!("Content-Type: {NODE_CONFIG}\n\n{config}")),
                enveloped(&format!("Content-Type: {NODE_CONFIG}\n\n{encoded}")),
                enveloped(&format!("Content-Type: {NODE_CONFIG}\nContent-Transfer-Encoding: base64\n\n{encoded}")),
                config,
            ]
        };
        for (flag, cause) in [
            ("--register-with-taints=a=b:NoSchedule", "--register-with-taints"),
            ("--register-with-taints", "startupTaints"),
            ("--max-pods=110", "--max-pods"),
            ("--node-labels=a=b --max_pods 110", "spec.kubelet.maxPods"),
        ] {
            forms(flag).iter().for_each(|text| assert_refused(text, cause));
        }
        assert!(forms("--node-labels=a=--max-pods").iter().all(|text| users_parts(text).len() == 1));
    }

    #[test]
    fn user_data_may_fill_sixteen_kilobytes_and_no_more() {
        let with = |filler: usize| {
            let settings = settings(json!({"userData": format!("#!{}", "x".repeat(filler))}));
            user_data(&settings, &cluster(), &claim(), CapacityType::Spot, 29).map(|text| text.len())
        };
        let room = MOST_BYTES - with(0).unwrap();
        assert_eq!(with(room), Ok(MOST_BYTES));
        assert_eq!(with(room + 1).unwrap_err().reason, "UserDataSizeLimitExceeded");
        assert_eq!(read(json!({"userData": "x".repeat(1 << 20)})).unwrap_err().reason, "UserDataSizeLimitExceeded");
    }
}
