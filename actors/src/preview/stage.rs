//! A ledger of a preview's own, and the cluster's part around it: nodes start, pods bind and nodes go, all as planned.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_model::condition_types::{INITIALIZED, LAUNCHED, REGISTERED};
use tenon_model::{
    Catalog, Claim, Meta, Namespace, Node, Offering, Pod, Pool, Resources, Symbol, Version, after, keys,
};
use tenon_planner::{HostId, PodRef, Unplaced};

use super::scene::{CLASS, FIRST_VERSION};
use super::timetable::Timetable;
use super::{Amounts, Machine, Preview, Reason};
use crate::command_record::CommandRecord;
use crate::ledger::{Cause, ClaimOrder, Doom, Ledger, Observation, Resident};
use crate::watch::{Change, Seen};

/// Long enough for a monthly window.
const HORIZON: Duration = Duration::from_secs(32 * 24 * 60 * 60);

/// One command, one launch for waiting pods, or the end of one node that must go.
pub(super) struct Deed {
    pub reason: Reason,
    pub starts: Timestamp,
    pub ends: Timestamp,
    pub removes: Vec<HostId>,
    pub launches: Vec<HostId>,
    pub evictions: usize,
}

pub(super) struct Stage<'a> {
    pub preview: &'a Preview,
    pub ledger: Ledger,
    pub now: Timestamp,
    version: Version,
    /// With their real budgets, which the ledger's may lack.
    pub pools: BTreeMap<Symbol, Arc<Pool>>,
    /// Every one that there has been.
    pub machines: BTreeMap<HostId, Machine>,
    /// What the daemons of a launched node ask for. The planner keeps their room, so they need no pods.
    daemons: BTreeMap<HostId, Resources>,
    /// By reservation: how many more instances it holds than it did.
    reserved: BTreeMap<Symbol, i32>,
    /// Why the nodes that must go do.
    pub dooms: BTreeMap<HostId, Reason>,
    /// The pause was set. It is lifted here.
    pub was_paused: bool,
    /// Nodes that another controller had tainted for a disruption. They are back in service here.
    pub untainted: Vec<Symbol>,
    pub deeds: Vec<Deed>,
    /// Why the planner last kept a node.
    pub causes: BTreeMap<HostId, String>,
    pub unplaced: Vec<Unplaced>,
    /// Static pools that cannot have all their replicas, and why.
    pub short_pools: BTreeMap<Symbol, String>,
    /// Pods may need room that have not been planned for.
    pub has_demand: bool,
}

impl<'a> Stage<'a> {
    /// The cluster as a new leader would find it.
    pub fn new(preview: &'a Preview) -> Self {
        let (scene, now) = (&preview.scene, preview.scene.read_at);
        let mut ledger = Ledger::new(&preview.config, vec![keys::NODE_CLASS.into()]);
        scene.observations.iter().for_each(|observation| ledger.observe(observation.clone(), now));
        let mut stage = Self {
            preview,
            pools: ledger.all_pools().map(|pool| (pool.meta.name.clone(), pool.clone())).collect(),
            ledger,
            now,
            version: FIRST_VERSION,
            machines: BTreeMap::new(),
            daemons: BTreeMap::new(),
            reserved: BTreeMap::new(),
            dooms: BTreeMap::new(),
            was_paused: false,
            untainted: Vec::new(),
            deeds: Vec::new(),
            causes: BTreeMap::new(),
            unplaced: Vec::new(),
            short_pools: BTreeMap::new(),
            has_demand: true,
        };
        let residents = stage.ledger.residents();
        residents.iter().filter(|resident| !resident.is_leaving).for_each(|resident| stage.review_end(resident));
        stage.ledger.begin_term(Version::default(), now);
        stage.ledger.end_nominations();
        stage.offer_classes(&residents);
        for resident in residents {
            if let Some(claim) = resident.claim.as_ref().filter(|_| stage.dooms.contains_key(&resident.id)) {
                stage.ledger.condemn(&resident.id, &claim.meta.uid, Doom { cause: Cause::EXPIRED, at_once: false });
            }
            stage.machines.insert(resident.id.clone(), preview.machine(&resident, &stage.ledger));
        }
        if let Some(system) = stage.ledger.system_namespace().filter(|system| system.pauses_disruption).cloned() {
            stage.was_paused = true;
            let resumed = Namespace { pauses_disruption: false, ..Namespace::clone(&system) };
            stage.put(Observation::Namespace, Namespace::SYSTEM, Some(resumed));
        }
        stage.condemn_by_gates();
        stage.finish_deletions();
        stage
    }

    /// Tenon's own commands are taken to succeed. Any other taint is lifted, as a new leader would.
    fn review_end(&mut self, Resident { id, claim, node, .. }: &Resident) {
        let Some(claim) = claim else { return };
        if claim.expire_after.is_some_and(|life| after(claim.meta.created, life) <= self.now) {
            self.dooms.insert(id.clone(), Reason::Expired);
        }
        let is_marked = |node: &&Arc<Node>| node.command_record.is_some() || node.has_taint(keys::DISRUPTED_TAINT);
        let Some(node) = node.as_ref().filter(is_marked) else { return };
        match CommandRecord::of(node) {
            Some(_) => drop(self.dooms.insert(id.clone(), Reason::Leaving)),
            None => self.untainted.push(node.meta.name.clone()),
        }
        let mut cleared = Node { command_record: None, ..Node::clone(node) };
        cleared.taints.retain(|taint| taint.key != keys::DISRUPTED_TAINT);
        self.put(Observation::Node, &node.meta.name, Some(cleared));
    }

    fn offer_classes(&mut self, residents: &[Resident]) {
        for class in &self.preview.classes {
            let wrap = |change| Observation::Class { group: CLASS.group.into(), kind: CLASS.name.into(), change };
            self.put(wrap, &class.reference.name, Some(class.as_resolved(self.now)));
            self.ledger.offer_catalog(class.reference.clone(), class.offer());
            let claims = residents.iter().filter_map(|resident| resident.claim.as_deref());
            self.ledger.report_class_drift(claims.filter_map(|claim| class.judge(claim)).collect());
        }
    }

    fn count_reserved(&mut self, claim: &Claim, change: i32) {
        if let Some(id) = claim.labels.get(keys::RESERVATION_ID) {
            *self.reserved.entry(id.clone()).or_default() += change;
        }
    }

    /// Offers the catalogues again, with the room that their reservations now have.
    pub fn restock(&mut self) {
        for class in self.preview.classes.iter().filter(|_| !self.reserved.is_empty()) {
            let Some((generation, catalog)) = class.offer() else { continue };
            let restocked = catalog.offerings().iter().map(|offering| {
                let taken = offering.labels.get(keys::RESERVATION_ID).and_then(|id| self.reserved.get(id));
                let stock = offering.stock.map(|stock| stock.saturating_add_signed(-taken.unwrap_or(&0)));
                Offering { stock, ..offering.clone() }
            });
            let catalog = Arc::new(catalog.restocked(catalog.types().to_vec(), restocked.collect()));
            self.ledger.offer_catalog(class.reference.clone(), Some((generation, catalog)));
        }
    }

    fn finish_deletions(&mut self) {
        let is_ending = |pod: &&Arc<Pod>| pod.deleted_at.is_some() && !self.ledger.seeks_room(pod);
        for path in self.ledger.all_pods().filter(is_ending).map(|pod| pod.path()).collect::<Vec<_>>() {
            self.put(Observation::Pod, &path, None);
        }
    }

    pub fn next_version(&mut self) -> Version {
        self.version.0 += 1;
        self.version
    }

    pub fn put<T>(&mut self, wrap: impl FnOnce(Change<T>) -> Observation, key: &str, value: Option<T>) {
        let seen = Seen { key: key.into(), version: self.next_version(), value };
        self.ledger.observe(wrap(Change::Watched(seen)), self.now);
    }

    pub fn horizon(&self) -> Timestamp {
        after(self.preview.scene.read_at, HORIZON)
    }

    pub fn timetable(&self) -> Timetable<'_> {
        Timetable { pools: &self.pools, counts: self.ledger.all_headcounts(), horizon: self.horizon() }
    }

    /// Those that have a claim.
    pub fn own_residents(&self) -> Vec<Resident> {
        let mut residents = self.ledger.residents();
        residents.retain(|resident| resident.claim.is_some());
        residents
    }

    pub fn requested(&self, resident: &Resident) -> Amounts {
        let mut total = self.daemons.get(&resident.id).cloned().unwrap_or_default();
        resident.pods.values().for_each(|pod| total += &pod.needs.requests);
        Amounts::from(&total)
    }

    pub fn name_of(&self, id: &HostId) -> Symbol {
        self.machines.get(id).map(|machine| machine.name.clone()).unwrap_or_default()
    }

    /// Every node that is on its way gets there.
    pub fn start_all(&mut self) {
        for Resident { claim, is_starting, .. } in self.own_residents() {
            if let Some(claim) = claim.filter(|_| is_starting) {
                self.start(Claim::clone(&claim), None, self.now);
            }
        }
    }

    /// The order becomes a node of its cheapest offering, with its pods on it.
    pub fn launch(&mut self, order: &ClaimOrder, ready_at: Timestamp) -> HostId {
        let ClaimOrder { name, pool, planned, .. } = order;
        let claim = Claim {
            meta: Meta { name: name.clone(), uid: name.as_str().into(), created: ready_at, ..Meta::default() },
            labels: planned.labels.merged(&pool.labels),
            annotations: pool.annotations.clone(),
            class: pool.class.clone(),
            requirements: planned.requirements.intersection(&pool.requirements),
            taints: pool.taints.clone(),
            ..Claim::default()
        };
        self.start(claim, Some(&planned.instance_type), ready_at);
        let (id, mut daemons) = (HostId::Claim(name.clone()), planned.requests.clone());
        daemons -= &self.bind(&planned.pods, &id, ready_at);
        self.daemons.insert(id.clone(), daemons.iter().filter(|(_, amount)| *amount > 0).collect());
        id
    }

    fn start(&mut self, mut claim: Claim, instance_type: Option<&Symbol>, at: Timestamp) {
        let (name, id) = (claim.meta.name.clone(), HostId::Claim(claim.meta.name.clone()));
        if claim.provider_id.is_none() {
            let Some(catalog) = self.ledger.catalog_of(&claim) else { return };
            let Some(offering) = cheapest(catalog, &claim, instance_type) else { return };
            let kind = catalog.type_of(offering);
            let chosen = kind.labels.merged(&offering.labels).with(keys::INSTANCE_TYPE, kind.name.clone());
            claim.labels = std::mem::take(&mut claim.requirements).sole_values().merged(&claim.labels).merged(&chosen);
            (claim.capacity, claim.allocatable) = (kind.capacity.clone(), kind.allocatable.without_volume_slots());
            self.count_reserved(&claim, 1);
            claim.provider_id = Some(format!("preview://{name}").into());
            self.put(Observation::Claim, &name, Some(claim.clone()));
        }
        let (Some(host), Some(resident)) = (self.ledger.once_started(&id, at), self.ledger.resident(&id)) else {
            return;
        };
        let own = || Meta { name: name.clone(), uid: claim.meta.uid.clone(), created: at, ..Meta::default() };
        let node = Node {
            meta: resident.node.as_ref().map_or_else(own, |node| node.meta.clone()),
            labels: host.labels,
            taints: host.taints,
            provider_id: claim.provider_id.clone(),
            ready: true,
            capacity: claim.capacity.clone(),
            allocatable: host.allocatable,
            do_not_disrupt: claim.annotations.is_true(keys::DO_NOT_DISRUPT),
            ..resident.node.as_deref().cloned().unwrap_or_default()
        };
        for condition in [LAUNCHED, REGISTERED, INITIALIZED] {
            claim.conditions.set_true(condition, claim.meta.generation, at);
        }
        self.put(Observation::Claim, &name, Some(claim));
        self.put(Observation::Node, &node.meta.name.clone(), Some(node));
        self.machines
            .extend(self.ledger.resident(&id).map(|started| (id, self.preview.machine(&started, &self.ledger))));
    }

    /// A pod keeps its name and uid, so that it can be followed. Returns what the pods ask for.
    pub fn bind(&mut self, pods: &[PodRef], host: &HostId, at: Timestamp) -> Resources {
        let (node, mut requests) = (self.name_of(host), Resources::default());
        for planned in pods {
            let path = format!("{}/{}", planned.namespace, planned.name);
            let Some(pod) = self.ledger.pod_at(&path) else { continue };
            requests += &pod.needs.requests;
            let bound = Pod { node: Some(node.clone()), unschedulable: false, ready: true, ..successor(pod) };
            self.put(Observation::Pod, &path, Some(bound));
        }
        self.ledger.restart_timer(node, at);
        requests
    }

    /// Workload pods that are still on it come back as pending.
    pub fn remove(&mut self, id: &HostId) {
        let Some(Resident { claim, node, pods, .. }) = self.ledger.resident(id) else { return };
        let returning: BTreeSet<_> = pods.values().filter(|pod| pod.must_move()).map(|pod| &pod.uid).collect();
        for pod in pods.values() {
            self.put(Observation::Pod, &pod.path(), returning.contains(&pod.uid).then(|| successor(pod)));
        }
        if let Some(node) = node {
            self.put(Observation::Node, &node.meta.name, None);
        }
        if let Some(claim) = claim {
            self.count_reserved(&claim, -1);
            self.put(Observation::Claim, &claim.meta.name, None);
        }
        self.has_demand |= !returning.is_empty() || !self.unplaced.is_empty();
    }
}

/// The pod as it is when kube-scheduler has just found no node for it.
pub(super) fn successor(pod: &Pod) -> Pod {
    Pod { node: None, heading_to: None, is_hinted: false, unschedulable: true, deleted_at: None, ..pod.clone() }
}

fn cheapest<'a>(catalog: &'a Catalog, claim: &Claim, instance_type: Option<&Symbol>) -> Option<&'a Offering> {
    let decided: Vec<_> = claim.requirements.iter().filter(|(key, _)| Catalog::decides(key)).collect();
    let holds_requests =
        |room: &Resources| claim.requests.iter().all(|(name, amount)| room.get(name) == 0 || amount <= room.get(name));
    catalog.offerings().iter().find(|offering| {
        let kind = catalog.type_of(offering);
        instance_type.is_none_or(|name| *name == kind.name)
            && offering.stock != Some(0)
            && holds_requests(&kind.allocatable)
            && decided.iter().all(|(key, values)| values.allows(catalog.label(offering, key)))
    })
}
