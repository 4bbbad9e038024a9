//! Questions about single objects. One that does not exist is null.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tenon_actors::ports::{Kind, ObjectKey};

use crate::json::{controller, is_finished, items, text, time};

pub const POOL: &str = "karpenter.sh/nodepool";
pub const DISRUPTED: &str = "karpenter.sh/disrupted";
pub const COMMAND: &str = "tenon/command";
const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
/// How long past its deletion time a pod is still waited for.
const STUCK_AFTER: Duration = Duration::from_secs(60);

pub fn node_key(name: &str) -> ObjectKey {
    ObjectKey::global(Kind::NODE, name)
}

pub fn label<'a>(object: &'a Value, key: &str) -> &'a str {
    text(&object["metadata"]["labels"][key])
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn span(written: &str) -> Option<Duration> {
    written.parse::<SignedDuration>().ok()?.try_into().ok()
}

pub fn plus(start: Timestamp, span: Duration) -> Timestamp {
    start.checked_add(span).unwrap_or(Timestamp::MAX)
}

pub fn is_deleting(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_going(object: &Value) -> bool {
    object.is_null() || is_deleting(object)
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == key)
}

pub fn is_initialized(node: &Value) -> bool {
    label(node, "karpenter.sh/initialized") == "true"
}

pub fn is_out_of_load_balancers(node: &Value) -> bool {
    !node["metadata"]["labels"]["node.kubernetes.io/exclude-from-external-load-balancers"].is_null()
}

pub fn is_vetoed(node: &Value) -> bool {
    annotation(node, DO_NOT_DISRUPT) == Some("true")
}

pub fn is_paused(namespace: &Value) -> bool {
    annotation(namespace, "tenon/pause-disruption").is_some_and(|value| value != "false")
}

/// The Node's command record, which is void without the taint.
pub fn command(node: &Value) -> Value {
    let record = annotation(node, COMMAND).filter(|_| has_taint(node, DISRUPTED));
    record.and_then(|record| serde_json::from_str(record).ok()).unwrap_or_default()
}

/// Whether the command has gone beyond its fence.
pub fn has_begun(command: &Value) -> bool {
    matches!(text(&command["phase"]), "draining" | "committed")
}

pub fn launch_record(claim: &Value) -> Option<Value> {
    serde_json::from_str(annotation(claim, "tenon/launch")?).ok()
}

pub fn grace_period(claim: &Value) -> Option<Duration> {
    span(text(&claim["spec"]["terminationGracePeriod"]))
}

pub fn has_expired(claim: &Value, now: Timestamp) -> bool {
    let life = time(&claim["metadata"]["creationTimestamp"]).zip(span(text(&claim["spec"]["expireAfter"])));
    life.is_some_and(|(created, life)| plus(created, life) <= now)
}

pub fn is_protected(pod: &Value, now: Timestamp) -> bool {
    let lasts = |span| time(&pod["status"]["startTime"]).is_none_or(|start| now < plus(start, span));
    let asks = annotation(pod, DO_NOT_DISRUPT).is_some_and(|value| value == "true" || span(value).is_some_and(lasts));
    asks && !is_finished(pod) && !is_deleting(pod)
}

pub fn is_workload(pod: &Value) -> bool {
    !matches!(text(&controller(pod)["kind"]), "DaemonSet" | "Node") && !is_finished(pod)
}

/// Whether it is a workload pod whose containers may be running, or about to.
pub fn is_at_work(pod: &Value, now: Timestamp) -> bool {
    is_workload(pod) && time(&pod["metadata"]["deletionTimestamp"]).is_none_or(|end| now < plus(end, STUCK_AFTER))
}

pub fn must_move(pod: &Value) -> bool {
    is_workload(pod) && !is_deleting(pod)
}

pub fn tolerates_disruption(pod: &Value) -> bool {
    items(&pod["spec"]["tolerations"]).iter().any(|toleration| {
        matches!(text(&toleration["key"]), "" | DISRUPTED) && matches!(text(&toleration["effect"]), "" | "NoSchedule")
    })
}

pub fn own_grace(pod: &Value) -> Duration {
    Duration::from_secs(pod["spec"]["terminationGracePeriodSeconds"].as_u64().unwrap_or(30))
}

pub fn millicores(amount: &Value) -> i64 {
    let (digits, unit) = text(amount).strip_suffix('m').map_or((text(amount), 1000), |digits| (digits, 1));
    digits.parse::<i64>().unwrap_or_default() * unit
}

pub fn requested_millicores(pod: &Value) -> i64 {
    items(&pod["spec"]["containers"]).iter().map(|it| millicores(&it["resources"]["requests"]["cpu"])).sum()
}
