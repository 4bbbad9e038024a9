//! Each family's user data, read as its node would read it.

mod al2;
mod al2023;
mod bottlerocket;
mod windows;

use tenon_model::Effect;

use super::*;
use crate::fixtures::{claim, cluster, of_family, read, settings};

/// Text that means something to a shell, TOML, YAML, MIME or PowerShell.
const AWKWARD: [&str; 8] =
    ["on", "010", "a b", "it's $(false) `false` $HOME", "\"\\", "a\n--//--\nb: c", "größe ’ ‘; false", "[x]\n#!"];

const OWN_LABELS: &str = "karpenter.k8s.aws/ec2nodeclass=default,karpenter.sh/capacity-type=spot,\
    karpenter.sh/do-not-sync-taints=true,karpenter.sh/nodepool=default";

fn written(spec: Value, cluster: &ClusterFacts, claim: &Claim) -> Result<String, Invalid> {
    user_data(&settings(spec), cluster, claim, CapacityType::Spot, 29, "")
}

fn ipv6_cluster(dns_address: Option<&str>) -> ClusterFacts {
    let dns_address = dns_address.map(|address| address.parse().unwrap());
    ClusterFacts { service_cidr: "fd30:1c53:5f8a::/108".into(), dns_address, ..cluster() }
}

fn tainted(value: &str) -> Claim {
    let taints = vec![Taint { value: value.into(), ..Taint::new("1e3", Effect::NoSchedule) }];
    Claim { taints, startup_taints: vec![Taint::new("1e3", Effect::NoExecute), Taint::unregistered()], ..claim() }
}

fn every_kubelet_field() -> Value {
    json!({
        "clusterDNS": ["169.254.20.10", "172.20.0.10"],
        "maxPods": 110,
        "podsPerCore": 20,
        "systemReserved": {"cpu": "100m", "memory": "1Gi"},
        "kubeReserved": {"pid": "1000"},
        "evictionHard": {"memory.available": "5%", "nodefs.available": "10%"},
        "evictionSoft": {"memory.available": "500Mi"},
        "evictionSoftGracePeriod": {"memory.available": "1m30s"},
        "evictionMaxPodGracePeriod": 60,
        "imageGCHighThresholdPercent": 85,
        "imageGCLowThresholdPercent": 80,
        "cpuCFSQuota": false,
    })
}

/// What the kubelet must be given for [`every_kubelet_field`] and [`tainted`] with `on`.
fn every_kubelet_flag() -> Vec<String> {
    let flags = format!(
        "--node-labels={OWN_LABELS} \
        --register-with-taints=1e3=on:NoSchedule,1e3:NoExecute,karpenter.sh/unregistered:NoExecute \
        --max-pods=29 --pods-per-core=20 --system-reserved=cpu=100m,memory=1Gi --kube-reserved=pid=1000 \
        --eviction-hard=memory.available<5%,nodefs.available<10% --eviction-soft=memory.available<500Mi \
        --eviction-soft-grace-period=memory.available=1m30s --eviction-max-pod-grace-period=60 \
        --image-gc-high-threshold=85 --image-gc-low-threshold=80 --cpu-cfs-quota=false"
    );
    flags.split(' ').map(str::to_owned).collect()
}

/// The type and decoded body of each part at the top level, which is all that nodeadm reads.
fn mime_parts(text: &str) -> Vec<(String, String)> {
    assert!(!text.contains('\r'));
    let mail = mailparse::parse_mail(text.as_bytes()).unwrap();
    assert_eq!(mail.ctype.mimetype, "multipart/mixed");
    let decode = |part: &mailparse::ParsedMail<'_>| String::from_utf8(part.get_body_raw().unwrap()).unwrap();
    mail.subparts.iter().map(|part| (part.ctype.mimetype.clone(), decode(part))).collect()
}

fn part(content_type: &str, body: &str) -> (String, String) {
    (content_type.into(), body.into())
}

fn enveloped(part: &str) -> String {
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\n{part}\n--B--\n")
}

fn given(family: &str, text: &str) -> Value {
    of_family(family, json!({"userData": text}))
}

#[track_caller]
fn assert_refused(family: &str, text: &str, cause: &str) {
    let Invalid { message, .. } = read(given(family, text)).expect_err(text);
    assert!(message.starts_with("spec.userData ") && message.contains(cause), "{text}: {message}");
}

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    let mime = enveloped("Content-Type: text/x-shellscript\n\n#!/bin/sh\necho hi");
    for (family, text) in [
        ("AL2023", "#!/bin/bash\necho hi\n"),
        ("AL2023", "kind: NodeConfig\nspec: {}\n"),
        ("AL2023", &mime),
        ("AL2", "#cloud-config\npackages: [jq]\n"),
        ("AL2", &mime),
        ("Bottlerocket", "[settings]\nmotd = '''a\nb'''\n"),
        ("Windows2022", "<powershell>\nWrite-Host hi\n</powershell>\n"),
    ] {
        let result = |text: &str| written(given(family, text), &cluster(), &claim()).unwrap();
        assert_eq!(result(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), result(text), "{family}");
        assert_ne!(result(text), result(""), "{family}");
    }
}

#[test]
fn custom_user_data_is_passed_as_it_is() {
    for text in AWKWARD.into_iter().chain(["", "\u{feff}#!/bin/sh\r\n"]) {
        assert_eq!(written(given("Custom", text), &ipv6_cluster(None), &tainted("on")).unwrap(), text);
    }
}

#[test]
fn what_a_node_boots_with_and_ignores_is_noted() {
    let other_boundary = "Content-Type: multipart/mixed; boundary=A\n\n--B\nContent-Type: text/plain\n\necho\n--B--\n";
    for (family, text, cause) in [
        ("AL2023", other_boundary, "boundary"),
        ("AL2", other_boundary, "boundary"),
        ("AL2023", "echo ready", "does not start with #!"),
        ("AL2", "packages: [jq]", "does not start with #!"),
        ("AL2023", "{kind: NodeConfig, spec: {kubelet: {flags: [--max_pods 110]}}}", "spec.kubelet.maxPods"),
        ("Bottlerocket", "[kubernetes]\nmax-pods = 1", "kubernetes outside the table settings"),
        ("Bottlerocket", "settings.kubernetes.node-taints.a = 'b:NoSchedule'", "node-taints"),
        ("Custom", "#!/bin/sh\r\n", "CRLF"),
    ] {
        let notes = settings(given(family, text)).notes;
        assert!(matches!(&notes[..], [note] if note.contains(cause)), "{text}: {notes:?}");
    }
    for family in ["AL2023", "AL2", "Bottlerocket", "Windows2019", "Custom"] {
        assert_eq!(settings(given(family, "#!/bin/sh\n")).notes, [""; 0]);
    }
}

#[test]
fn a_value_that_would_break_out_of_a_kubelet_flag_is_refused() {
    for family in ["AL2", "Windows2022"] {
        for value in AWKWARD[2..].iter().copied().chain(["a,b:NoSchedule", "%n"]) {
            let by_taint = written(of_family(family, json!({})), &cluster(), &tainted(value));
            assert!(by_taint.unwrap_err().message.contains("a taint's value"), "{value}");
            let spec = json!({"kubelet": {"evictionSoftGracePeriod": {"memory.available": value}}});
            let by_field = settings(of_family(family, spec)).check_for(&cluster());
            assert!(by_field.unwrap_err().message.contains("spec.kubelet.evictionSoftGracePeriod"), "{value}");
        }
    }
}

#[test]
fn user_data_may_fill_sixteen_kilobytes_and_no_more() {
    for (family, before, after) in [
        ("AL2023", "#!", ""),
        ("AL2", "#!", ""),
        ("Bottlerocket", "settings.motd = 'x", "'"),
        ("Windows2025", "#", ""),
        ("Custom", "#", ""),
    ] {
        let with = |filler: usize| {
            let settings = read(given(family, &format!("{before}{}{after}", "x".repeat(filler))))?;
            user_data(&settings, &cluster(), &claim(), CapacityType::Spot, 29, "").map(|text| text.len())
        };
        let room = MOST_BYTES - with(0).unwrap();
        assert_eq!(with(room), Ok(MOST_BYTES));
        assert_eq!([room + 1, 1 << 18].map(|size| with(size).unwrap_err().reason), ["UserDataSizeLimitExceeded"; 2]);
    }
    assert!(written(given("Bottlerocket", &"# a comment\n".repeat(4000)), &cluster(), &claim()).is_ok());
}
