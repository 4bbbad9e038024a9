//! A reservation, its claim and its Node, seen as one machine.

use std::sync::Arc;

use jiff::Timestamp;
use tenon_model::condition_types::REGISTERED;
use tenon_model::{Claim, Labels, Node, Pod, Requirements, Resources, Symbol, Taint, Uid, after, keys};
use tenon_planner::{Host, HostId};

use super::launches::Reservation;
use super::{Doom, Ledger};
use crate::command_record::CommandRecord;
use crate::guard::guard;

/// At least one of the three parts is present.
pub(super) struct Member<'a> {
    pub id: HostId,
    pub reservation: Option<&'a Reservation>,
    pub claim: Option<&'a Arc<Claim>>,
    pub node: Option<&'a Arc<Node>>,
    pub doom: Option<Doom>,
}

impl Member<'_> {
    pub fn pool(&self) -> Option<&Symbol> {
        self.reservation.map(|reservation| &reservation.order.pool.meta.name).or_else(|| self.claim?.pool())
    }

    /// Its claim's, or its Node's if it has none.
    pub fn uid(&self) -> Option<&Uid> {
        self.claim.map(|claim| &claim.meta.uid).or(self.node.map(|node| &node.meta.uid))
    }

    /// Past the point of return.
    pub fn is_leaving(&self) -> bool {
        self.doom.is_some()
            || self.claim.is_some_and(|claim| claim.meta.is_deleting())
            || self.node.is_some_and(|node| node.meta.is_deleting() || CommandRecord::is_committed(node))
    }

    /// Whether its Node is all that it will be. One that Tenon did not launch is taken as it stands.
    pub fn is_initialized(&self) -> bool {
        self.node.is_some_and(|node| self.claim.is_none() || node.is_initialized())
    }

    /// Tainted or recorded by a command, which may be an earlier leader's.
    pub fn is_marked(&self) -> bool {
        self.node.is_some_and(|node| node.command_record.is_some() || node.has_taint(keys::DISRUPTED_TAINT))
    }

    /// What the Node reports, with the claim's prediction standing in for what a starting Node lacks.
    pub fn resources(&self, predicted: fn(&Claim) -> &Resources, reported: fn(&Node) -> &Resources) -> Resources {
        let predicted = self.claim.filter(|_| !self.is_initialized()).map(|claim| predicted(claim));
        predicted.into_iter().chain(self.node.map(|node| reported(node))).flat_map(Resources::iter).collect()
    }
}

impl Ledger {
    pub(super) fn host_of(&self, node: &Node) -> HostId {
        let claim = node.provider_id.as_ref().and_then(|id| self.claims.get(self.claims_by_provider.get(id)?));
        match claim.filter(|claim| self.node_of(claim).is_some_and(|own| own.meta.name == node.meta.name)) {
            Some(claim) => HostId::Claim(claim.meta.name.clone()),
            None => HostId::Node(node.meta.name.clone()),
        }
    }

    /// Matched by provider id, never by name alone: a new instance can take a dead Node's name.
    fn node_of(&self, claim: &Claim) -> Option<&Arc<Node>> {
        if !guard("match-by-provider-id") && claim.node_name.is_some() {
            return self.nodes.get(claim.node_name.as_ref()?);
        }
        let names = self.nodes_by_provider.get(claim.provider_id.as_ref()?)?;
        if let Some(stored) = claim.node_name.as_ref().filter(|name| names.contains(*name)) {
            return self.nodes.get(stored);
        }
        // An instance whose host name changes as it boots leaves a dead Node behind.
        names
            .iter()
            .filter_map(|name| self.nodes.get(name))
            .max_by_key(|node| (node.is_registered(), node.meta.created))
    }

    pub(super) fn member(&self, id: &HostId) -> Option<Member<'_>> {
        let (reservation, claim, node) = match id {
            HostId::Claim(name) => {
                let claim = self.claims.get(name);
                (self.term.reservations.get(name), claim, claim.and_then(|claim| self.node_of(claim)))
            }
            HostId::Node(name) => (None, None, self.nodes.get(name).filter(|node| self.host_of(node) == *id)),
        };
        let mut member = Member { id: id.clone(), reservation, claim, node, doom: None };
        member.doom = self.term.doomed.get(id).filter(|(uid, _)| member.uid() == Some(uid)).map(|(_, doom)| *doom);
        (reservation.is_some() || claim.is_some() || node.is_some()).then_some(member)
    }

    /// Those that have a claim, or soon will.
    pub(super) fn own_members(&self) -> impl Iterator<Item = Member<'_>> {
        let reserved = self.term.reservations.keys().filter(|name| self.claims.get(name).is_none());
        let names = self.claims.iter().map(|(name, _)| name).chain(reserved);
        names.filter_map(|name| self.member(&HostId::Claim(name.clone())))
    }

    pub(super) fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.own_members().chain(self.nodes.iter().filter_map(|(name, _)| self.member(&HostId::Node(name.clone()))))
    }

    pub(super) fn pods_on(&self, member: &Member<'_>) -> impl Iterator<Item = &Arc<Pod>> + use<'_> {
        member.node.and_then(|node| self.bound.get(&node.meta.name)).into_iter().flat_map(|pods| pods.values())
    }

    /// Whether a command has it, or has yet to give it back.
    pub(super) fn is_held(&self, host: &HostId) -> bool {
        matches!(host, HostId::Claim(name) if self.term.commands.holds.contains_key(name))
    }

    /// An evicted pod cannot wait for a node to start.
    pub(super) fn takes_evicted_pods(&self, member: &Member<'_>) -> bool {
        self.is_open(member) && member.is_initialized()
    }

    /// Whether pods may be promised room on it.
    pub(super) fn is_open(&self, member: &Member<'_>) -> bool {
        let held = self.is_held(&member.id) && guard("held-node-closed");
        let usable = match member.node {
            Some(node) => !node.cordoned && (node.ready || !member.is_initialized()),
            // A claim that has had a Node and lost it is not on its way.
            None => member
                .claim
                .is_none_or(|claim| !claim.conditions.is_true(REGISTERED) && claim.unsupported_field.is_none()),
        };
        usable && !held && !member.is_leaving() && !member.is_marked()
    }

    /// Whether it may still gain late items. A node that Tenon did not launch is believed from the start.
    pub(super) fn is_starting(&self, member: &Member<'_>, now: Timestamp) -> bool {
        let registered = member.claim.and_then(|claim| claim.conditions.true_since(REGISTERED));
        matches!(member.id, HostId::Claim(_))
            && registered.is_none_or(|since| now < after(since, self.late_item_timeout))
    }

    pub(super) fn host(&self, member: &Member<'_>, now: Timestamp) -> Host {
        let (labels, undecided, taints, allocatable) = match (member.claim, member.reservation) {
            (Some(claim), _) if claim.provider_id.is_none() => {
                let labels = claim.requirements.sole_values().merged(&claim.labels);
                (labels, claim.requirements.clone(), claim.taints.clone(), claim.requests.clone())
            }
            (None, Some(Reservation { order, .. })) => {
                let planned = &order.planned;
                let labels = planned.requirements.sole_values().merged(&planned.labels);
                (labels, planned.requirements.clone(), order.pool.taints.clone(), planned.requests.clone())
            }
            _ => {
                let allocatable = member.resources(|claim| &claim.allocatable, |node| &node.allocatable);
                (labels_once_started(member), Requirements::default(), taints_once_started(member), allocatable)
            }
        };
        Host {
            id: member.id.clone(),
            labels: with_lifecycle_labels(member, labels),
            undecided,
            taints,
            allocatable,
            pods: member.node.and_then(|node| self.bound.get(&node.meta.name)).cloned().unwrap_or_default(),
            nominated: self.term.nominations.on(&member.id).cloned().collect(),
            open: self.is_open(member),
            leaving: member.is_leaving(),
            starting: self.is_starting(member, now),
        }
    }
}

fn labels_once_started(member: &Member<'_>) -> Labels {
    match (member.claim, member.node) {
        (Some(claim), Some(node)) if !node.is_registered() => node.labels.merged(&claim.labels),
        (_, Some(node)) => node.labels.clone(),
        (claim, None) => claim.map(|claim| claim.labels.clone()).unwrap_or_default(),
    }
}

fn with_lifecycle_labels(member: &Member<'_>, mut labels: Labels) -> Labels {
    if !labels.contains(keys::HOSTNAME) {
        labels = labels.with(keys::HOSTNAME, member.id.to_string());
    }
    if member.is_initialized() { labels } else { labels.with(keys::REGISTERED, "true").with(keys::INITIALIZED, "true") }
}

fn taints_once_started(member: &Member<'_>) -> Vec<Taint> {
    match (member.claim, member.node) {
        (Some(claim), Some(node)) if node.is_registered() && !node.is_initialized() => {
            let stays =
                |taint: &&Taint| !taint.is_transient() && !claim.startup_taints.iter().any(|t| t.same_slot(taint));
            node.taints.iter().filter(stays).cloned().collect()
        }
        (Some(claim), _) if !member.is_initialized() => claim.taints.clone(),
        (_, node) => node.map(|node| node.taints.clone()).unwrap_or_default(),
    }
}
