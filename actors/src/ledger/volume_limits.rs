//! How many volumes a node can attach: what its CSINode says, or else what is expected of a new node of its type.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tenon_model::{Catalog, ClassRef, InstanceType, Node, Symbol, VolumeLimits, VolumeSlot, keys};
use tenon_planner::Host;

use super::Ledger;
use super::hosts::Member;
use super::store::Diff;
use super::volumes::count_slots;

/// No CSINode can state more.
const UNLIMITED: i64 = i32::MAX as i64;

/// By class, slot resource and instance type: the least that a node has reported as it started. A driver that restarts
/// on a busy node reports less than it would on a new one.
pub(super) type FirstReports = BTreeMap<ClassRef, BTreeMap<Symbol, BTreeMap<Symbol, i64>>>;

/// A type that the catalogue has no figure for has no known limit.
fn limit_of(kind: &InstanceType, resource: &str) -> i64 {
    Some(kind.allocatable.get(resource)).filter(|limit| *limit > 0).unwrap_or(UNLIMITED)
}

/// A node that reported less than its type was predicted to have.
#[derive(Clone, Copy)]
struct Shortfall {
    predicted: i64,
    reported: i64,
}

/// For a type that no node has reported on. The cause of a shortfall is seldom the type, and trying each type in turn
/// would launch hundreds of nodes.
fn expected(predicted: i64, shortfalls: &[Shortfall]) -> i64 {
    // Unlike types that report alike show a driver that is set to one figure.
    let is_fixed = |one: &Shortfall| {
        shortfalls.iter().any(|other| other.reported == one.reported && other.predicted != one.predicted)
    };
    let caps = shortfalls.iter().filter(|one| predicted <= one.predicted || is_fixed(one));
    caps.map(|one| one.reported).fold(predicted, i64::min)
}

/// One for each of the catalogue's types.
fn corrected(predictions: &Catalog, resource: &str, reports: &BTreeMap<Symbol, i64>) -> Vec<i64> {
    let shortfall = |(name, &reported): (&Symbol, &i64)| {
        let predicted = limit_of(predictions.type_named(name)?, resource);
        (reported < predicted).then_some(Shortfall { predicted, reported })
    };
    let shortfalls: Vec<_> = reports.iter().filter_map(shortfall).collect();
    let limit = |kind: &InstanceType| match reports.get(&kind.name) {
        Some(reported) => *reported,
        None => expected(limit_of(kind, resource), &shortfalls),
    };
    predictions.types().iter().map(limit).collect()
}

impl Ledger {
    /// Gives the host its free slots as resources, and has the pods that are promised room there ask for theirs.
    pub(super) fn count_volume_slots(&self, member: &Member<'_>, host: &mut Host, now: Timestamp) {
        if !self.volumes.has_claims() {
            return;
        }
        let taken = self.slots_taken(member);
        for resource in self.volumes.limited() {
            host.allocatable.set(resource, self.volume_limit(member, resource, now));
        }
        host.allocatable -= &count_slots(&taken);
        for pod in host.nominated.iter_mut().filter(|pod| !pod.volume_claims.is_empty()) {
            *pod = self.volumes.asking_for_slots(pod, &taken);
        }
    }

    fn slots_taken(&self, member: &Member<'_>) -> BTreeSet<VolumeSlot> {
        member.node.map(|node| self.volumes.slots_taken(&node.meta.name)).unwrap_or_default()
    }

    fn volume_limit(&self, member: &Member<'_>, resource: &str, now: Timestamp) -> i64 {
        if let Some(reservation) = member.reservation {
            return reservation.order.planned.requests.get(resource);
        }
        let reported = member.node.and_then(|node| self.volumes.limits.get(&node.meta.name)?.0.get(resource).copied());
        let expected = || {
            let claim = member.claim.filter(|_| !member.is_initialized() || self.is_starting(member, now))?;
            let (_, catalog) = self.term.catalogs.get(&claim.class)?;
            if claim.provider_id.is_some() {
                return Some(catalog.type_named(claim.labels.get(keys::INSTANCE_TYPE)?)?.allocatable.get(resource));
            }
            // The claim does not say how many slots it was planned for, but each of its alternatives has them.
            let alternatives = catalog.matching(&claim.requirements);
            catalog.members(&alternatives).map(|offering| catalog.type_of(offering).allocatable.get(resource)).min()
        };
        reported.or_else(expected).unwrap_or(UNLIMITED)
    }

    pub(super) fn volume_limits_changed(&mut self, Diff { key, old, new }: Diff<VolumeLimits>, now: Timestamp) {
        let Some(limits) = new.filter(|new| old.as_ref() != Some(new)) else { return };
        for resource in limits.0.keys() {
            if self.volumes.note_limited(resource) {
                self.correct_catalogs(|_, _| true);
            }
        }
        self.stir();
        let Some(node) = self.nodes.get(&key).cloned() else { return };
        self.note_first_report(&node, now);

        // Pods that were promised slots which the node turns out not to have need not wait for kube-scheduler.
        let (host, taken) = (self.host_of(&node), self.volumes.slots_taken(&key));
        let mut wanted = count_slots(&taken);
        self.term.nominations.on(&host).for_each(|pod| wanted += &self.volumes.slots_wanted(pod, &taken));
        if limits.0.iter().any(|(resource, limit)| wanted.get(resource) > *limit) {
            self.release_nominations(&host);
        }
    }

    pub(super) fn note_first_report(&mut self, node: &Node, now: Timestamp) {
        let is_new = |member: &Member<'_>| !member.is_initialized() || self.is_starting(member, now);
        let Some(claim) = self.member(&self.host_of(node)).filter(is_new).and_then(|member| member.claim.cloned())
        else {
            return;
        };
        let (Some(kind), Some(limits)) =
            (claim.labels.get(keys::INSTANCE_TYPE), self.volumes.limits.get(&node.meta.name))
        else {
            return;
        };
        let mut is_news = false;
        for (resource, limit) in &limits.0 {
            let reports =
                self.first_reports.entry(claim.class.clone()).or_default().entry(resource.clone()).or_default();
            if reports.get(kind).is_none_or(|least| limit < least) {
                reports.insert(kind.clone(), *limit);
                is_news = true;
            }
        }
        if is_news {
            self.correct_catalogs(|class, _| *class == claim.class);
            self.supply_changed();
        }
    }

    pub(super) fn forget_first_reports(&mut self, class: &ClassRef) {
        if self.first_reports.remove(class).is_some() {
            self.correct_catalogs(|other, _| other == class);
        }
    }

    /// Gives each of the predicted types a figure for each slot resource that pods ask for.
    pub(super) fn set_volume_limits(&self, class: &ClassRef, predictions: &Catalog, types: &mut [InstanceType]) {
        let none = BTreeMap::new();
        for resource in self.volumes.limited() {
            let reports = self.first_reports.get(class).and_then(|reports| reports.get(resource));
            let limits = corrected(predictions, resource, reports.unwrap_or(&none));
            types.iter_mut().zip(limits).for_each(|(kind, limit)| kind.allocatable.set(resource, limit));
        }
    }
}

#[cfg(test)]
mod tests {
    use tenon_model::Resources;

    use super::*;

    /// For types that are predicted to have 21, 25, 25, 31 and 127 EBS slots.
    fn limits(resource: &str, reports: &[(&str, i64)]) -> Vec<i64> {
        let types = [("a", 21), ("b", 25), ("c", 25), ("d", 31), ("e", 127)].map(|(name, slots)| InstanceType {
            name: name.into(),
            allocatable: Resources::from_iter([(keys::EBS_SLOTS, slots)]),
            ..InstanceType::default()
        });
        let reports = reports.iter().map(|(name, count)| (Symbol::from(*name), *count)).collect();
        corrected(&Catalog::new(types.into(), Vec::new()), resource, &reports)
    }

    #[test]
    fn a_higher_report_counts_for_its_own_type_only() {
        assert_eq!(limits(keys::EBS_SLOTS, &[("b", 26)]), [21, 26, 25, 31, 127]);
    }

    #[test]
    fn a_lower_report_caps_the_types_that_promise_no_more_and_have_not_reported() {
        assert_eq!(limits(keys::EBS_SLOTS, &[("b", 20)]), [20, 20, 20, 31, 127]);
        assert_eq!(limits(keys::EBS_SLOTS, &[("b", 20), ("c", 25), ("d", 26)]), [20, 20, 25, 26, 127]);
    }

    #[test]
    fn one_figure_from_unlike_types_caps_them_all() {
        assert_eq!(limits(keys::EBS_SLOTS, &[("b", 20), ("d", 20)]), [20; 5]);
    }

    #[test]
    fn another_driver_is_unlimited_until_a_new_node_reports() {
        assert_eq!(limits("attachable-volumes-other", &[]), [UNLIMITED; 5]);
        assert_eq!(limits("attachable-volumes-other", &[("b", 4)]), [4; 5]);
    }
}
