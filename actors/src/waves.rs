//! Which pods to evict next.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tenon_model::{Owner, Pod, Taint, Uid};

use crate::guard::guard;

pub(crate) struct Round<'a> {
    pub evict: Vec<&'a Pod>,
    /// Pods that keep the instance alive, those to evict included.
    pub remaining: Vec<&'a Pod>,
    /// No workload pod is in turn. A daemon may be the one that detaches their volumes.
    pub is_past_workloads: bool,
    pub protected: Option<&'a Pod>,
}

/// Each wave is gone before the next begins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Wave {
    Ordinary,
    Daemon,
    Critical,
    CriticalDaemon,
    /// Workload pods that tolerate the taint, and so may come straight back.
    Tolerant,
}

fn wave(pod: &Pod, now: Timestamp) -> Option<Wave> {
    let daemon = matches!(pod.owner, Owner::DaemonSet(_));
    Some(match (pod.critical, daemon) {
        // It is never evicted, and what it depends on stays with it.
        _ if pod.is_protected(now) && guard("protected-pod-holds-drain") => Wave::Ordinary,
        _ if !pod.is_live(now) || pod.owner == Owner::Node => return None,
        _ if pod.needs.tolerates(&Taint::disrupted()) => return (!daemon).then_some(Wave::Tolerant),
        (false, false) => Wave::Ordinary,
        (false, true) => Wave::Daemon,
        (true, false) => Wave::Critical,
        (true, true) => Wave::CriticalDaemon,
    })
}

/// `last_wave` is fixed when the tolerant pods' turn comes, so that each is evicted once and its successor is not.
pub(crate) fn next_round<'a>(
    pods: impl IntoIterator<Item = &'a Pod>,
    last_wave: &mut Option<BTreeSet<Uid>>,
    now: Timestamp,
) -> Round<'a> {
    let mut waiting: Vec<_> = pods.into_iter().filter_map(|pod| Some((wave(pod, now)?, pod))).collect();
    let current = waiting.iter().map(|(wave, _)| *wave).min();
    if current == Some(Wave::Tolerant) {
        let members = last_wave.get_or_insert_with(|| waiting.iter().map(|(_, pod)| pod.uid.clone()).collect());
        waiting.retain(|(_, pod)| members.contains(&pod.uid));
    }
    let in_turn = waiting.iter().filter(|(wave, _)| Some(*wave) == current).map(|(_, pod)| *pod);
    Round {
        evict: in_turn.filter(|pod| pod.deleted_at.is_none() && !pod.is_protected(now)).collect(),
        remaining: waiting.iter().map(|(_, pod)| *pod).collect(),
        is_past_workloads: waiting.is_empty() || matches!(current, Some(Wave::Daemon | Wave::CriticalDaemon)),
        protected: waiting.iter().map(|(_, pod)| *pod).find(|pod| pod.is_protected(now)),
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::{Needs, Protection, SharedNeeds, Toleration};

    use super::*;

    const NOW: Timestamp = Timestamp::constant(1000, 0);

    fn pod(name: &str) -> Pod {
        let tolerations = name.contains("tolerant").then(Toleration::default).into_iter().collect();
        Pod {
            name: name.into(),
            uid: name.into(),
            needs: SharedNeeds::new(Needs { tolerations, ..Needs::default() }),
            owner: match name {
                _ if name.contains("daemon") => Owner::DaemonSet("agent".into()),
                _ if name.contains("static") => Owner::Node,
                _ => Owner::Workload,
            },
            critical: name.contains("critical"),
            protection: if name.contains("protected") { Protection::Always } else { Protection::None },
            ..Pod::default()
        }
    }

    /// The pods evicted in each round, and how many then still hold the instance.
    fn drain(names: &[&str]) -> (Vec<String>, usize) {
        let (mut pods, mut rounds, mut last_wave) =
            (names.iter().map(|name| pod(name)).collect::<Vec<_>>(), Vec::new(), None);
        loop {
            let round = next_round(&pods, &mut last_wave, NOW);
            let evicted: Vec<_> = round.evict.iter().map(|pod| pod.name.to_string()).collect();
            if evicted.is_empty() {
                return (rounds, round.remaining.len());
            }
            pods.retain(|pod| !evicted.contains(&pod.name.to_string()));
            pods.extend(
                evicted.iter().filter(|name| name.contains("tolerant")).map(|name| pod(&format!("{name}-again"))),
            );
            rounds.push(evicted.join(" "));
        }
    }

    #[test]
    fn pods_go_in_waves_and_a_tolerant_one_only_once() {
        let pods = ["tolerant", "critical-daemon", "critical", "daemon", "a", "b", "static", "tolerant-daemon"];
        let (rounds, remaining) = drain(&pods);
        assert_eq!(rounds, ["a b", "daemon", "critical", "critical-daemon", "tolerant"]);
        assert_eq!(remaining, 0);
    }

    #[test]
    fn a_protected_pod_of_any_kind_holds_the_instance_and_its_daemons() {
        for protected in ["protected", "protected-tolerant", "protected-tolerant-daemon", "protected-static"] {
            assert_eq!(drain(&[protected, "a", "daemon"]), (vec!["a".to_owned()], 2), "{protected}");
        }
    }

    #[test]
    fn a_terminating_pod_is_awaited_until_a_minute_past_its_grace_period() {
        for (seconds_past, remaining) in [(59, 1), (60, 0)] {
            let pods = [Pod { deleted_at: Some(Timestamp::constant(1000 - seconds_past, 0)), ..pod("a") }];
            let round = next_round(&pods, &mut None, NOW);
            assert_eq!((round.evict.len(), round.remaining.len()), (0, remaining));
        }
    }
}
