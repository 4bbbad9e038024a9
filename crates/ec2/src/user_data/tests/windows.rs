use super::*;

/// The commands in the block, the parameters of its last line, and what follows the block.
fn read_back(spec: Value, cluster: &ClusterFacts, claim: &Claim) -> (String, Vec<(String, String)>, String) {
    let text = written(of_family("Windows2022", spec), cluster, claim).unwrap();
    let (block, after) = text.strip_prefix("<powershell>").unwrap().split_once("</powershell>").unwrap();
    let (commands, call) =
        block.split_once("\n\n& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\"").unwrap();
    (commands.trim().into(), parameters(call.trim_end()), after.trim().into())
}

/// By PowerShell's rules: any of five quotes ends a string, unless another follows it.
fn parameters(mut call: &str) -> Vec<(String, String)> {
    let is_quote = |one: &char| "'‘’‚‛".contains(*one);
    let mut found = Vec::new();
    while !call.is_empty() {
        let (name, rest) = call.strip_prefix(" -").unwrap().split_once(" '").unwrap();
        let (mut characters, mut value) = (rest.chars(), String::new());
        loop {
            match characters.next().unwrap() {
                one if !is_quote(&one) => value.push(one),
                _ if characters.clone().next().is_some_and(|next| is_quote(&next)) => value.extend(characters.next()),
                _ => break,
            }
        }
        found.push((name.into(), value));
        call = characters.as_str();
    }
    found
}

#[test]
fn the_script_gets_the_cluster_and_the_kubelet_gets_every_setting() {
    let (_, mut parameters, _) = read_back(json!({"kubelet": every_kubelet_field()}), &cluster(), &tainted("on"));
    let (name, for_kubelet) = parameters.remove(3);
    assert_eq!((name.as_str(), shlex::split(&for_kubelet).unwrap()), ("KubeletExtraArgs", every_kubelet_flag()));
    let expected = [
        part("EKSClusterName", "demo"),
        part("APIServerEndpoint", "https://demo.example"),
        part("Base64ClusterCA", "Q0E="),
        part("DNSClusterIP", "169.254.20.10"),
    ];
    assert_eq!(parameters, expected);
    let (_, parameters, _) = read_back(json!({}), &ipv6_cluster(Some("fd30::a")), &claim());
    assert_eq!(parameters[4], part("DNSClusterIP", "fd30::a"));
}

#[test]
fn the_clusters_details_stay_text() {
    for text in AWKWARD {
        let cluster = ClusterFacts { name: text.into(), endpoint: text.into(), ca_bundle: text.into(), ..cluster() };
        let (_, parameters, _) = read_back(json!({"kubelet": {"clusterDNS": [text]}}), &cluster, &claim());
        assert_eq!([0, 1, 2, 4].map(|index| parameters[index].1.as_str()), [text; 4]);
    }
    let closing = ClusterFacts { name: "</PowerShell>".into(), ..cluster() };
    assert!(written(given("Windows2022", ""), &closing, &claim()).unwrap_err().message.contains("</powershell>"));
}

#[test]
fn the_users_commands_come_first_in_the_one_block() {
    for (text, commands, after) in [
        ("Write-Host 'größe'\n", "Write-Host 'größe'", ""),
        ("<# note #>\nWrite-Host a", "<# note #>\nWrite-Host a", ""),
        ("\n<PowerShell>\nWrite-Host a\n</PowerShell>\n", "Write-Host a", ""),
        ("<powershell>Write-Host a</powershell>\n<persist>true</persist>", "Write-Host a", "<persist>true</persist>"),
        ("<script>dir</script><powershell></powershell>", "", "<script>dir</script>"),
        ("<script>dir</script>", "", "<script>dir</script>"),
    ] {
        let found = read_back(json!({"userData": text}), &cluster(), &claim());
        assert_eq!((found.0.as_str(), found.2.as_str()), (commands, after));
    }
}

#[test]
fn tags_that_would_end_the_block_early_are_refused() {
    for (text, cause) in [
        ("<powershell>Write-Host a", "only one of"),
        ("</powershell><powershell>", "only one of"),
        ("Write-Host a</powershell>", "among its commands"),
        ("<powershell>a</powershell><powershell>b</powershell>", "among its commands"),
    ] {
        assert_refused("Windows2019", text, cause);
    }
}
