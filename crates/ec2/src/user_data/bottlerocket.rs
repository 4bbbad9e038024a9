//! Bottlerocket, which reads one TOML document of settings.

use std::net::Ipv6Addr;

use serde_json::json;
use toml::{Table, Value};

use super::Joining;
use crate::family::release_numbers;

/// Fields of a KubeletConfiguration, with Bottlerocket's names for them.
const KUBELET_SETTINGS: [(&str, &str); 8] = [
    ("maxPods", "max-pods"),
    ("kubeReserved", "kube-reserved"),
    ("systemReserved", "system-reserved"),
    ("evictionHard", "eviction-hard"),
    ("evictionSoft", "eviction-soft"),
    ("evictionSoftGracePeriod", "eviction-soft-grace-period"),
    ("evictionMaxPodGracePeriod", "eviction-max-pod-grace-period"),
    ("cpuCFSQuota", "cpu-cfs-quota-enforced"),
];

/// Early releases take these numbers as text only.
const SETTINGS_IN_TEXT: [(&str, &str); 2] = [
    ("imageGCHighThresholdPercent", "image-gc-high-threshold-percent"),
    ("imageGCLowThresholdPercent", "image-gc-low-threshold-percent"),
];

/// Tables of text whose keys have dots of their own.
const FLAT_TABLES: [&str; 4] = ["node-labels", "eviction-hard", "eviction-soft", "eviction-soft-grace-period"];

/// The keys of `settings.kubernetes` that Karpenter v1.14.1 passes on.
const KEPT_BY_KARPENTER: &str = "\
    allowed-unsafe-sysctls api-server cloud-provider cluster-certificate cluster-dns-ip cluster-domain \
    cluster-name container-log-max-files container-log-max-size container-log-max-workers \
    container-log-monitor-interval cpu-cfs-quota-enforced cpu-manager-policy cpu-manager-policy-options \
    cpu-manager-reconcile-period credential-providers device-ownership-from-security-context event-burst event-qps \
    eviction-hard eviction-max-pod-grace-period eviction-soft eviction-soft-grace-period hostname-override-source \
    ids-per-pod image-gc-high-threshold-percent image-gc-low-threshold-percent kube-api-burst kube-api-qps \
    kube-reserved log-level max-pods memory-manager-policy node-labels node-taints pod-pids-limit registry-burst \
    registry-qps seccomp-default server-tls-bootstrap shutdown-grace-period \
    shutdown-grace-period-for-critical-pods single-process-oom-kill static-pods system-reserved \
    topology-manager-policy topology-manager-policy-options topology-manager-scope";

/// From this release on, `bind` knows which folders to move to the local disks.
const BINDS_BY_ITSELF: (u32, u32) = (1, 46);

/// The table at the end of `path`, whose last part is its key in `parent`.
fn table<'a>(parent: &'a mut Table, path: &str) -> Result<&'a mut Table, String> {
    let entry = parent.entry(path.rsplit('.').next().unwrap_or(path)).or_insert_with(|| Table::new().into());
    entry.as_table_mut().ok_or_else(|| format!("sets {path} to something other than a table"))
}

/// `memory.available = "5%"` without quotes makes a table inside a table, and can mean only one thing.
fn flatten(key: String, value: Value, flat: &mut Table) -> Result<(), String> {
    match value {
        Value::Table(inner) => {
            inner.into_iter().try_for_each(|(part, value)| flatten(format!("{key}.{part}"), value, flat))
        }
        Value::String(_) if flat.contains_key(&key) => Err(format!("{key:.80} twice")),
        Value::String(_) => {
            flat.insert(key, value);
            Ok(())
        }
        _ => Err(format!("{key:.80} to something other than quoted text")),
    }
}

/// The contents of `settings`, which is all that Bottlerocket reads.
pub(super) fn read(text: &str, remarks: &mut Vec<String>) -> Result<Table, String> {
    let mut document = text.parse::<Table>().map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        format!("is not the TOML that Bottlerocket reads: line {}: {}", before.split('\n').count(), error.message())
    })?;
    let strays = document.keys().filter(|key| *key != "settings");
    remarks.extend(strays.take(1).map(|key| format!("has {key:.80} outside the table settings, where it is ignored")));
    let settings = table(&mut document, "settings")?;
    let kubernetes = table(settings, "settings.kubernetes")?;
    for name in FLAT_TABLES {
        if kubernetes.contains_key(name) {
            let path = format!("settings.kubernetes.{name}");
            let flat = table(kubernetes, &path)?;
            for (key, value) in std::mem::take(flat) {
                flatten(key, value, flat).map_err(|problem| format!("sets, in {path}, {problem}"))?;
            }
        }
    }
    if kubernetes.remove("node-taints").is_some() {
        remarks.push("sets settings.kubernetes.node-taints, which the NodePool's taints replace".into());
    }
    // A misspelt one has done no harm under Karpenter. To drop it too would keep newer settings from working.
    let unknown = kubernetes.keys().filter(|key| !KEPT_BY_KARPENTER.split(' ').any(|kept| kept == *key));
    let unknown: Vec<_> = unknown.take(10).map(|key| format!("settings.kubernetes.{key:.80}")).collect();
    if !unknown.is_empty() {
        let risk = "a node does not boot with a setting that Bottlerocket does not know";
        remarks.push(format!("sets {}, which Karpenter drops and Tenon passes on: {risk}", unknown.join(", ")));
    }
    Ok(std::mem::take(settings))
}

/// EKS gives cluster DNS the tenth address of the service range.
fn derived_ipv6_dns(service_cidr: &str) -> Option<Ipv6Addr> {
    let first: Ipv6Addr = service_cidr.split_once('/')?.0.parse().ok()?;
    Some(Ipv6Addr::from_bits(first.to_bits() | 10))
}

/// An image is named as in `bottlerocket-aws-k8s-1.34-x86_64-v1.46.0-431fe75a`, unless it is a user's copy.
fn binds_by_itself(alias_release: Option<&str>, image_name: &str) -> bool {
    let in_name = image_name.split('-').find(|part| part.starts_with('v') && part.contains('.'));
    let release = alias_release.or(in_name.filter(|_| image_name.contains("bottlerocket")));
    release.is_some_and(|release| release == "latest" || release_numbers(release) >= Some(BINDS_BY_ITSELF))
}

fn mount_local_disks(binds_by_itself: bool) -> serde_json::Value {
    let mut bind = vec!["apiclient", "ephemeral-storage", "bind"];
    if !binds_by_itself {
        bind.extend(["--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"]);
    }
    json!({"commands": [["apiclient", "ephemeral-storage", "init"], bind], "mode": "always", "essential": true})
}

pub(super) fn write(
    given: &Table,
    joining: &Joining<'_>,
    alias_release: Option<&str>,
    image_name: &str,
) -> Result<String, String> {
    let as_toml = |value: &serde_json::Value| Value::try_from(value).map_err(|error| error.to_string());
    let (cluster, mut settings) = (joining.cluster, given.clone());
    let kubernetes = table(&mut settings, "settings.kubernetes")?;
    let texts = [
        ("cluster-name", Some(cluster.name.as_str())),
        ("api-server", Some(&cluster.endpoint)),
        ("cluster-certificate", Some(&cluster.ca_bundle)),
        ("cluster-dns-ip", joining.dns_address()),
    ];
    kubernetes.extend(texts.into_iter().filter_map(|(name, text)| Some((name.into(), text?.into()))));
    // A node tells an IPv6 cluster by this address.
    if let Some(address) = derived_ipv6_dns(&cluster.service_cidr) {
        kubernetes.entry("cluster-dns-ip").or_insert_with(|| address.to_string().into());
    }
    let is_set = |(field, name): (&str, &str)| Some((name.to_owned(), joining.kubelet.get(field)?));
    for (name, value) in KUBELET_SETTINGS.into_iter().filter_map(is_set) {
        kubernetes.insert(name, as_toml(value)?);
    }
    kubernetes.extend(SETTINGS_IN_TEXT.into_iter().filter_map(is_set).map(|(name, n)| (name, n.to_string().into())));

    let labels = joining.labels.iter().map(|(key, value)| (key.to_string(), value.as_str().into()));
    table(kubernetes, "settings.kubernetes.node-labels")?.extend(labels);
    let taints_of = |key| {
        let same_key = joining.taints.iter().filter(|taint| taint.key == key);
        same_key.map(|taint| format!("{}:{:?}", taint.value, taint.effect)).collect::<Vec<_>>()
    };
    let taints = joining.taints.iter().map(|taint| (taint.key.to_string(), taints_of(taint.key.as_str()).into()));
    table(kubernetes, "settings.kubernetes.node-taints")?.extend(taints);

    if joining.raid0 {
        let mount = as_toml(&mount_local_disks(binds_by_itself(alias_release, image_name)))?;
        table(&mut settings, "settings.bootstrap-commands")?.insert("000-mount-instance-storage".into(), mount);
    }
    toml::to_string(&Table::from_iter([("settings".to_owned(), settings.into())])).map_err(|error| error.to_string())
}
