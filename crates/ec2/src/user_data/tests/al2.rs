use std::process::Command;

use super::*;

/// Functions stand in for the two programs, so the script touches nothing. It has no `PATH` either.
const STAND_INS: &str = r#"PATH=
/etc/eks/bootstrap.sh() { set +x; printf '%s\0' "$@" >&3; return "$STATUS"; } 3>&4
tee() { while read -r _; do :; done; }
exec 4>&1
"#;

/// What `bootstrap.sh` is called with when bash runs the last part, and whether that part succeeds.
fn run(user_data: &str, status: &str) -> (Vec<String>, bool) {
    let (content_type, script) = mime_parts(user_data).pop().unwrap();
    assert!(content_type == "text/x-shellscript" && script.starts_with("#!/bin/bash\n"));
    let output = Command::new("bash").arg("-c").arg(format!("{STAND_INS}{script}")).env("STATUS", status).output();
    let output = output.unwrap();
    let arguments = String::from_utf8(output.stdout).unwrap().split_terminator('\0').map(str::to_owned).collect();
    (arguments, output.status.success())
}

fn arguments(spec: Value, cluster: &ClusterFacts, claim: &Claim) -> Vec<String> {
    run(&written(of_family("AL2", spec), cluster, claim).unwrap(), "0").0
}

fn option<'a>(arguments: &'a [String], name: &str) -> Option<&'a str> {
    arguments[1..].chunks(2).find(|pair| pair[0] == name).map(|pair| pair[1].as_str())
}

#[test]
fn the_script_gets_the_cluster_and_the_kubelet_gets_every_setting() {
    let spec = json!({"kubelet": every_kubelet_field(), "instanceStorePolicy": "RAID0"});
    let mut arguments = arguments(spec, &cluster(), &tainted("on"));
    let for_kubelet = arguments.remove(10);
    let expected = "demo --apiserver-endpoint https://demo.example --b64-cluster-ca Q0E= \
        --dns-cluster-ip 169.254.20.10 --use-max-pods false --kubelet-extra-args --local-disks raid0";
    assert_eq!(arguments, expected.split(' ').collect::<Vec<_>>());
    // The script puts them between single quotes in a systemd unit, and systemd splits them into words.
    let [unquoted] = shlex::split(&format!("'{for_kubelet}'")).unwrap().try_into().unwrap();
    assert_eq!(shlex::split(&unquoted).unwrap(), every_kubelet_flag());
}

#[test]
fn the_part_fails_if_the_script_does() {
    let user_data = written(given("AL2", ""), &cluster(), &claim()).unwrap();
    assert_eq!(["0", "1"].map(|status| run(&user_data, status).1), [true, false]);
}

#[test]
fn the_clusters_details_stay_text() {
    for text in AWKWARD {
        let cluster = ClusterFacts { name: text.into(), endpoint: text.into(), ca_bundle: text.into(), ..cluster() };
        let arguments = arguments(json!({"kubelet": {"clusterDNS": [text]}}), &cluster, &claim());
        assert_eq!(arguments[0], text);
        let options = ["--apiserver-endpoint", "--b64-cluster-ca", "--dns-cluster-ip"];
        assert_eq!(options.map(|name| option(&arguments, name)), [Some(text); 3]);
    }
}

#[test]
fn an_ipv6_cluster_gives_its_dns_address_or_its_service_range() {
    for (cluster, expected) in [
        (cluster(), [None, Some("172.20.0.10"), None]),
        (ipv6_cluster(Some("fd30::a")), [Some("ipv6"), Some("fd30::a"), None]),
        (ipv6_cluster(None), [Some("ipv6"), None, Some("fd30:1c53:5f8a::/108")]),
    ] {
        let arguments = arguments(json!({}), &cluster, &claim());
        let options = ["--ip-family", "--dns-cluster-ip", "--service-ipv6-cidr"];
        assert_eq!(options.map(|name| option(&arguments, name)), expected);
    }
}

#[test]
fn the_users_parts_come_first_and_need_not_suit_nodeadm() {
    let users_parts = |text: &str| {
        let mut parts = mime_parts(&written(given("AL2", text), &cluster(), &claim()).unwrap());
        assert!(parts.pop().unwrap().1.contains("bootstrap.sh"));
        parts
    };
    assert_eq!(users_parts("#!/bin/sh\n--//--\n"), [part("text/x-shellscript", "#!/bin/sh\n--//--\n")]);
    assert_eq!(users_parts("echo a: b"), [part("text/x-shellscript", "echo a: b")]);
    assert_eq!(users_parts("#cloud-config\na: b"), [part("text/cloud-config", "#cloud-config\na: b")]);
    let two = "Content-Type: text/cloud-boothook; odd\n\na\n--B\nContent-Type: application/node.eks.aws\n\nb";
    assert_eq!(users_parts(&enveloped(two)), [part("text/cloud-boothook", "a"), part(nodeadm::NODE_CONFIG, "b")]);
}
