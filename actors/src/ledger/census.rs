//! What a scrape needs of the ledger. It shares the ledger's values, and the sums are left to the scrape's thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::condition_types::{INITIALIZED, LAUNCHED};
use tenon_model::{Buffer, Catalog, Claim, ClassRef, Conditions, Meta, Node, Pod, Pool, Price, Resources, Symbol, Uid};
use tenon_planner::{HostId, PodsByUid};

use super::commands::DisruptionCensus;
use super::hosts::Member;
use super::{Ledger, PodTimes};
use crate::metrics::seconds_between;

pub(crate) struct Census {
    pub now: Timestamp,
    pub pools: Vec<CountedPool>,
    pub claims: Vec<CountedClaim>,
    pub node_count: usize,
    /// Those of the pools' classes.
    pub catalogs: Vec<(Symbol, Arc<Catalog>)>,
    pub disruption: DisruptionCensus,
    /// Pending pods that have been promised room, and those that have not.
    pub nominated: Tally,
    pub unplaced: Tally,
    /// `None` if series of single objects are turned off.
    pub objects: Option<Objects>,
}

pub(crate) struct CountedPool {
    pub pool: Arc<Pool>,
    pub in_use: Resources,
    pub can_launch: bool,
}

pub(crate) struct CountedClaim {
    pub claim: Arc<Claim>,
    pub price: Option<Price>,
    pub state: &'static str,
    /// For a state that should not last.
    pub since: Option<Timestamp>,
}

pub(crate) struct Objects {
    pub nodes: Vec<CountedNode>,
    pub pods: Vec<Arc<Pod>>,
    pub pod_times: BTreeMap<Uid, PodTimes>,
    pub classes: Vec<Arc<(Meta, Conditions)>>,
    pub buffers: Vec<Arc<Buffer>>,
}

pub(crate) struct CountedNode {
    pub node: Arc<Node>,
    pub pods: Arc<PodsByUid>,
    pub is_managed: bool,
}

#[derive(Default)]
pub(crate) struct Tally {
    pub count: usize,
    pub oldest: Option<Timestamp>,
}

impl Tally {
    pub fn add(&mut self, since: Option<Timestamp>) {
        self.count += 1;
        self.oldest = self.oldest.into_iter().chain(since).min();
    }

    pub fn oldest_age(&self, now: Timestamp) -> f64 {
        seconds_between(self.oldest.unwrap_or(now), now)
    }
}

impl Ledger {
    /// `None` on a standby, or a sum over replicas would count everything twice.
    pub(super) fn census(&self, now: Timestamp) -> Option<Census> {
        if !self.term.leading {
            return None;
        }
        let mut usage = self.usage();
        let pools = self.pools.values().map(|pool| CountedPool {
            pool: pool.clone(),
            in_use: usage.remove(&pool.meta.name).unwrap_or_default(),
            can_launch: self.catalog_for(pool).is_some(),
        });
        let is_used = |class: &ClassRef| self.pools.values().any(|pool| pool.class == *class);
        let catalogs = self.term.catalogs.iter().filter(|(class, _)| is_used(class));
        let (mut nominated, mut unplaced) = (Tally::default(), Tally::default());
        for pod in self.unbound.values().filter(|pod| pod.awaits_capacity()) {
            if self.term.nominations.contains(&pod.uid) { &mut nominated } else { &mut unplaced }
                .add(Some(pod.created()));
        }
        let is_there = |member: &Member<'_>| {
            member.node.is_some() || member.claim.is_some_and(|claim| claim.provider_id.is_some())
        };
        Some(Census {
            now,
            pools: pools.collect(),
            claims: self.own_members().filter_map(|member| self.count_claim(&member)).collect(),
            node_count: self.members().filter(is_there).count(),
            catalogs: catalogs.map(|(class, (_, catalog))| (class.name.clone(), catalog.clone())).collect(),
            disruption: self.disruption_census(now),
            nominated,
            unplaced,
            objects: self.observes_cluster_state.then(|| self.objects()),
        })
    }

    fn count_claim(&self, member: &Member<'_>) -> Option<CountedClaim> {
        let claim = member.claim?;
        let (state, since) = match member.node {
            _ if member.is_leaving() => ("leaving", claim.meta.deleted_at),
            _ if claim.provider_id.is_none() => ("launching", Some(claim.meta.created)),
            _ if !claim.conditions.is_true(INITIALIZED) => ("starting", claim.conditions.true_since(LAUNCHED)),
            _ if self.is_held(&member.id) => ("disrupting", None),
            Some(node) if node.ready => ("ready", None),
            _ => ("not_ready", None),
        };
        Some(CountedClaim { claim: claim.clone(), price: self.price(member), state, since })
    }

    fn objects(&self) -> Objects {
        let node = |node: &Arc<Node>| CountedNode {
            node: node.clone(),
            pods: self.bound.get(&node.meta.name).cloned().unwrap_or_default(),
            is_managed: matches!(self.host_of(node), HostId::Claim(_)),
        };
        Objects {
            nodes: self.nodes.values().map(node).collect(),
            pods: self.pods.values().cloned().collect(),
            buffers: self.buffers.all(),
            pod_times: self.term.pod_times.clone(),
            classes: self.classes.values().flat_map(|classes| classes.values()).cloned().collect(),
        }
    }
}
