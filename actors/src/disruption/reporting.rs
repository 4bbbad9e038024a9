//! What operators learn of commands: a line in the decision log, metrics and events.

use std::collections::BTreeSet;
use std::time::Duration;

use tenon_model::{DisruptionReason, Price, Protection, Symbol, keys};
use tenon_planner::{HostId, Move, PodRef};
use tracing::debug;

use crate::command_record::CommandRecord;
use crate::decisions::{Cause, Decision};
use crate::ledger::{Blocker, Granted, Stake, Target};
use crate::metrics::{karpenter, own, reason_label};
use crate::recorder::About;
use crate::services::Services;

const REMIND_EVERY: Duration = Duration::from_secs(60);

/// Karpenter's `decision`, `reason` and `consolidation_type`.
fn command_labels(reason: DisruptionReason, nodes: usize, replacements: usize) -> [&'static str; 3] {
    let consolidation_type = match (reason, nodes) {
        (DisruptionReason::Empty, _) => "empty",
        (DisruptionReason::Drifted, _) => "",
        (DisruptionReason::Underutilized, 1) => "single",
        (DisruptionReason::Underutilized, _) => "multi",
    };
    [if replacements == 0 { "delete" } else { "replace" }, reason_label(reason), consolidation_type]
}

async fn stake(services: &Services, targets: &[Target]) -> Stake {
    services.ledger.stake(targets.iter().map(|target| HostId::Claim(target.claim.meta.name.clone())).collect()).await
}

fn decision_about<'a>(id: &'a Symbol, reason: DisruptionReason, targets: &'a [Target]) -> Decision<'a> {
    Decision {
        id,
        reason: reason_label(reason),
        pools: targets.iter().filter_map(|target| target.claim.pool()).map(Symbol::as_str).collect(),
        nodes: targets.iter().map(|target| target.node.meta.name.as_str()).collect(),
        claims: targets.iter().map(|target| target.claim.meta.name.as_str()).collect(),
        ..Decision::default()
    }
}

pub(super) async fn granted(services: &Services, wanted: &Move, Granted { command, targets, replacements }: &Granted) {
    let labels @ [decision, reason, kind] = command_labels(wanted.reason, targets.len(), replacements.len());
    services.metrics.of(&karpenter::DECISIONS, labels).inc();
    for pool in targets.iter().filter_map(|target| target.claim.pool()).collect::<BTreeSet<_>>() {
        services.metrics.of(&karpenter::DECISIONS_BY_POOL, [pool, decision, reason, kind]).inc();
    }
    let Stake { price, pods } = stake(services, targets).await;
    let launched: Price = replacements.iter().map(|order| order.planned.price).sum();
    let usd_per_hour = price.map(|removed| (launched.0 as f64 - removed.0 as f64) / 1e9);
    let types: Vec<_> = replacements.iter().map(|order| order.planned.instance_type.as_str()).collect();
    let cause = match wanted.reason {
        _ if !types.is_empty() => format!("the pods go to a new {}", types.join(" and a new ")),
        DisruptionReason::Empty => "no pod needs the node".to_owned(),
        _ => "the pods fit on other nodes".to_owned(),
    };
    if wanted.reason != DisruptionReason::Drifted {
        let saving = usd_per_hour.map(|change| format!(", which saves {}", Price::from_usd_per_hour(-change)));
        let message = format!("Chosen by the command {command}: {cause}{}", saving.unwrap_or_default());
        targets.iter().for_each(|target| services.recorder.normal_on_both(target, "ConsolidationCandidate", &message));
    }
    let decision = Decision {
        action: Cause::command(wanted.reason).action,
        cause,
        usd_per_hour,
        evictions: pods,
        launches: replacements.iter().map(|order| order.name.as_str()).collect(),
        ..decision_about(command, wanted.reason, targets)
    };
    decision.record(&services.metrics);
}

pub(super) fn refused(services: &Services, wanted: &Move, blocker: &Blocker) {
    debug!(hosts = ?wanted.hosts, %blocker, "the cluster changed under a move");
    let [_, _, kind] = command_labels(wanted.reason, wanted.hosts.len(), wanted.plan.claims.len());
    if wanted.reason != DisruptionReason::Drifted {
        services.metrics.of(&karpenter::FAILED_VALIDATIONS, [kind]).add(wanted.hosts.len() as f64);
    }
}

pub(super) async fn aborted(services: &Services, record: &CommandRecord, targets: &[Target], cause: &Blocker) {
    use Blocker::{DestinationLost, FenceFailed, TimedOut, Unverified};
    let labels @ [_, reason, kind] = command_labels(record.reason, record.nodes.len(), record.replacements.len());
    let consolidates = record.reason != DisruptionReason::Drifted;
    services.metrics.of(&own::COMMANDS_ABORTED, [reason, cause_label(cause)]).inc();
    if matches!(cause, DestinationLost(_) | FenceFailed | TimedOut | Unverified(_)) {
        services.metrics.of(&karpenter::FAILED_COMMANDS, labels).inc();
    } else if consolidates {
        services.metrics.of(&karpenter::FAILED_VALIDATIONS, [kind]).add(targets.len() as f64);
    }
    let message = format!("The node stays: {cause}");
    for target in targets {
        services.recorder.normal_on_both(target, "DisruptionBlocked", &message);
        if consolidates {
            services.recorder.normal_on_both(target, "ConsolidationRejected", &message);
        }
    }
    let decision = Decision {
        action: "abort",
        cause: cause.to_string(),
        usd_per_hour: stake(services, targets).await.price.map(Price::usd_per_hour),
        ..decision_about(&record.id, record.reason, targets)
    };
    decision.record(&services.metrics);
}

fn cause_label(cause: &Blocker) -> &'static str {
    use Blocker::*;
    match cause {
        Protected | ProtectedPod(_) => "do_not_disrupt",
        Pinned(..) => "pod_disruption_budget",
        Occupied(_) | Nominated | TooSoon(_) => "pod_activity",
        Stranded(..) | Outdated(_) => "no_room",
        NoSaving(..) => "no_saving",
        Budget | Busy => "budget",
        Paused => "paused",
        ZoneShifted(_) => "zone_shifted",
        Leaving => "leaving",
        DestinationLost(_) => "destination_lost",
        FenceLost => "taint_removed",
        FenceFailed | Unverified(_) => "api_failure",
        TimedOut => "timed_out",
        _ => "no_longer_eligible",
    }
}

/// Says on each pod what became of a do-not-disrupt annotation that is not plainly `true`.
pub(super) async fn explain_protections(services: &Services) {
    loop {
        tokio::time::sleep(REMIND_EVERY).await;
        for pod in services.ledger.pods_with_unusual_protection().await {
            let (about, recorder) = (About::pod(&PodRef::from(&*pod)), &services.recorder);
            match pod.protection {
                Protection::Until(end) if services.clock.now() < end => {
                    recorder.normal(about, "DoNotDisruptUntil", format!("It keeps its node until {end:.0}"));
                }
                Protection::Until(end) => {
                    recorder.normal(
                        about,
                        "DoNotDisruptGracePeriodElapsed",
                        format!("Its protection ended at {end:.0}"),
                    );
                }
                _ => {
                    let key = keys::DO_NOT_DISRUPT;
                    let message = format!("Ignoring {key}, which must be \"true\" or a positive duration such as 30m");
                    recorder.warning(about, "InvalidDoNotDisruptAnnotation", message);
                }
            }
        }
    }
}
