//! Settings as the kubelet's command line.
//!
//! A bootstrap script hands these to systemd or to Windows' service manager, which split them again and share no way
//! of escaping. So a value that is not plain is refused. No valid label, taint or quantity is.

use serde_json::Value;
use tenon_model::{Labels, Taint};

use super::Joining;

/// Each field of a KubeletConfiguration with its flag and, for a map, what stands between a key and its value.
const FLAGS: [(&str, &str, &str); 11] = [
    ("maxPods", "max-pods", ""),
    ("podsPerCore", "pods-per-core", ""),
    ("systemReserved", "system-reserved", "="),
    ("kubeReserved", "kube-reserved", "="),
    ("evictionHard", "eviction-hard", "<"),
    ("evictionSoft", "eviction-soft", "<"),
    ("evictionSoftGracePeriod", "eviction-soft-grace-period", "="),
    ("evictionMaxPodGracePeriod", "eviction-max-pod-grace-period", ""),
    ("imageGCHighThresholdPercent", "image-gc-high-threshold", ""),
    ("imageGCLowThresholdPercent", "image-gc-low-threshold", ""),
    ("cpuCFSQuota", "cpu-cfs-quota", ""),
];

pub(super) fn is_plain(text: &str) -> bool {
    text.chars().all(|one| one.is_ascii_alphanumeric() || "._-/+".contains(one))
}

fn plain<'a>(text: &'a str, place: &str) -> Result<&'a str, String> {
    // systemd reads a percent sign that a letter follows as a specifier.
    if is_plain(text.strip_suffix('%').unwrap_or(text)) {
        return Ok(text);
    }
    Err(format!("{place} has {text:?}, which cannot be part of a kubelet flag"))
}

pub(super) fn label_list(labels: &Labels) -> String {
    labels.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

pub(super) fn taint_list(taints: &[Taint]) -> Result<String, String> {
    let checked = |taint: &Taint| {
        plain(&taint.key, "a taint's key").and(plain(&taint.value, "a taint's value")).map(|_| taint.to_string())
    };
    Ok(taints.iter().map(checked).collect::<Result<Vec<_>, _>>()?.join(","))
}

/// All that a node is told apart from its cluster and its DNS server. Quotes keep a final `%` from the end of the line.
pub(super) fn command_line(joining: &Joining<'_>) -> Result<String, String> {
    let mut flags = vec![
        format!("--node-labels=\"{}\"", label_list(&joining.labels)),
        format!("--register-with-taints=\"{}\"", taint_list(&joining.taints)?),
    ];
    for (field, flag, joint) in FLAGS {
        let place = format!("spec.kubelet.{field}");
        let pair = |(key, value): (&String, &Value)| {
            Ok(format!("{}{joint}{}", plain(key, &place)?, plain(value.as_str().unwrap_or_default(), &place)?))
        };
        match joining.kubelet.get(field) {
            Some(Value::Object(map)) => {
                let pairs = map.iter().map(pair).collect::<Result<Vec<_>, String>>()?;
                flags.push(format!("--{flag}=\"{}\"", pairs.join(",")));
            }
            Some(number_or_switch) => flags.push(format!("--{flag}={number_or_switch}")),
            None => {}
        }
    }
    Ok(flags.join(" "))
}
