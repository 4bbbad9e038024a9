//! Amazon Linux 2, and other images that have its `bootstrap.sh`.

use super::mime::{self, Part, SHELL_SCRIPT};
use super::{Joining, flags};

pub(super) fn read(text: &str, remarks: &mut Vec<String>) -> Result<Vec<Part>, String> {
    if mime::is_mime(text) { mime::split(text, remarks, |_| Ok(())) } else { Ok(mime::bare(text, remarks)) }
}

/// cloud-init runs the scripts in order, so the user's come before the kubelet starts.
pub(super) fn write(parts: &[Part], joining: &Joining<'_>) -> Result<String, String> {
    let (cluster, dns_address) = (joining.cluster, joining.dns_address());
    let kubelet_flags = flags::command_line(joining)?;
    let is_ipv6 = cluster.is_ipv6() || dns_address.is_some_and(|address| address.contains(':'));
    let service_cidr = Some(cluster.service_cidr.as_str()).filter(|range| !range.is_empty());
    let options = [
        ("--apiserver-endpoint", Some(cluster.endpoint.as_str())),
        ("--b64-cluster-ca", Some(&cluster.ca_bundle)),
        ("--ip-family", is_ipv6.then_some("ipv6")),
        ("--dns-cluster-ip", dns_address),
        // In an IPv6 cluster the script stops unless it has one of the two.
        ("--service-ipv6-cidr", (is_ipv6 && dns_address.is_none()).then_some(service_cidr).flatten()),
        ("--use-max-pods", Some("false")),
        ("--kubelet-extra-args", Some(&kubelet_flags)),
        ("--local-disks", joining.raid0.then_some("raid0")),
    ];
    // The script does not understand `--option=value`.
    let words = options.into_iter().filter_map(|(option, value)| Some([option, value?])).flatten();
    let arguments = shlex::try_join([cluster.name.as_str()].into_iter().chain(words)).map_err(|why| why.to_string())?;
    let script =
        format!("#!/bin/bash\nset -xo pipefail\n/etc/eks/bootstrap.sh {arguments} 2>&1 | tee /var/log/user-data.log\n");
    Ok(mime::join(parts.iter().chain([&Part::for_cloud_init(SHELL_SCRIPT, &script)])))
}
