//! Blockers, by what lifting them would save.

use std::collections::{BTreeMap, BTreeSet};

use super::report::cents;
use super::{Bill, BlockerKind, Hold, NodeStanding, Prospect, RankedBlocker, Reason, holds};

/// The pods of one workload are one blocker.
fn group(hold: &Hold) -> (BlockerKind, &str) {
    let stem = hold.subject.rsplit_once('-').filter(|(stem, _)| stem.contains('/'));
    (hold.kind, stem.filter(|_| hold.kind == BlockerKind::PodAnnotation).map_or(&hold.subject, |(stem, _)| stem))
}

fn title(kind: BlockerKind, subject: &str) -> String {
    match kind {
        BlockerKind::NodeAnnotation => format!("do-not-disrupt on the node {subject}"),
        BlockerKind::PodAnnotation => format!("do-not-disrupt on the pod {subject}"),
        BlockerKind::PodDisruptionBudget => format!("PodDisruptionBudget {subject}"),
        BlockerKind::Budget => format!("budget of the pool {subject}"),
        BlockerKind::Policy => format!("consolidation policy of the pool {subject}"),
        BlockerKind::Timer => format!("consolidateAfter of the pool {subject}"),
        BlockerKind::Pause => format!("the pause ({subject})"),
        BlockerKind::Other => subject.to_owned(),
    }
}

fn saving(node: &NodeStanding) -> f64 {
    if let Prospect::Goes { saving_usd_per_month, .. } = node.unblocked { saving_usd_per_month } else { 0.0 }
}

/// The pause is credited with the nodes that nothing else holds, or it would hide every other blocker.
pub(super) fn rank<'a>(nodes: impl Iterator<Item = &'a NodeStanding>, is_paused: bool) -> Vec<RankedBlocker> {
    let pause = holds::pause();
    let mut groups = BTreeMap::<_, (Vec<&Hold>, Vec<&NodeStanding>)>::new();
    if is_paused {
        groups.entry(group(&pause)).or_default().0.push(&pause);
    }
    // A node that is going already is kept by nothing.
    for node in nodes.filter(|it| {
        !matches!(
            it.unblocked,
            Prospect::Goes { reason: Reason::Leaving | Reason::Expired | Reason::Unhealthy | Reason::Replicas, .. }
        )
    }) {
        let is_only_paused = is_paused && node.blockers.is_empty() && matches!(node.unblocked, Prospect::Goes { .. });
        for hold in node.blockers.iter().chain(is_only_paused.then_some(&pause)) {
            let (holds, nodes) = groups.entry(group(hold)).or_default();
            holds.push(hold);
            if nodes.last().is_none_or(|last| !std::ptr::eq(*last, node)) {
                nodes.push(node);
            }
        }
    }
    let ranked = groups.into_iter().map(|((kind, stem), (holds, nodes))| {
        let subjects: BTreeSet<_> = holds.iter().map(|hold| &hold.subject).collect();
        let subject = subjects.first().filter(|_| subjects.len() == 1).map_or(format!("{stem}-*"), ToString::to_string);
        let alone = nodes.iter().filter(|node| node.blockers.iter().all(|hold| group(hold) == (kind, stem)));
        RankedBlocker {
            kind,
            title: title(kind, &subject),
            subject,
            until: holds.iter().map(|hold| hold.until).reduce(|a, b| Some(a?.max(b?))).flatten(),
            nodes: nodes.iter().map(|node| node.machine.name.clone()).collect(),
            cost_usd_per_month: Bill::of(nodes.iter().map(|node| &node.machine)).usd_per_month,
            saving_usd_per_month: cents(nodes.iter().map(|node| saving(node)).sum()),
            sole_saving_usd_per_month: cents(alone.map(|node| saving(node)).sum()),
        }
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort_by(|a, b| {
        b.saving_usd_per_month
            .total_cmp(&a.saving_usd_per_month)
            .then(b.cost_usd_per_month.total_cmp(&a.cost_usd_per_month))
    });
    ranked
}
