//! The node class actor's decisions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tenon_api::ec2::EC2NodeClassStatus;
use tenon_ec2::wire::{GroupSelector, PlacementGroup, SecurityGroup};
use tenon_ec2::{ClusterFacts, Identity, Market, Movement, ResolvedClass, Settings, Sizing};
use tenon_model::{Meta, Symbol, keys};

use super::catalog::Shelf;
use super::discovery::{Images, Parameters, Reservations, Subnets};
use super::drift::{Findings, Inquiry, Rounds};
use super::dry_run::Denial;
use super::inheritance::Inheritance;
use super::lookup::Lookup;
use super::object::ClassObject;
use super::tracked::{Offer, Shared, Tracked};
use super::{Description, Readiness};
use crate::Config;
use crate::clock::Backoff;
use crate::mailbox::Reply;
use crate::ports::CloudError;
use crate::shell::Machine;
use crate::watch::{Change, Seen};

const CLUSTER_REFRESH: Duration = Duration::from_secs(5 * 60);
const SECURITY_GROUP_REFRESH: Duration = Duration::from_secs(5 * 60);
const RESERVATION_REFRESH: Duration = Duration::from_secs(60);
const PLACEMENT_GROUP_REFRESH: Duration = Duration::from_secs(60);
const PROFILE_REFRESH: Duration = Duration::from_secs(15 * 60);
const CLAIMS_RECHECK: Duration = Duration::from_secs(5);
const WRITE_RETRY: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };

pub(super) enum Event {
    Changed(Change<Arc<ClassObject>>),
    Market(Result<Arc<Market>, CloudError>),
    Cluster(Result<ClusterFacts, CloudError>),
    ServiceCidr(Result<String, CloudError>),
    Offered,
    Moved(Movement),
    /// A job for this class has ended.
    Done(Arc<ClassObject>, Done),
    Judged(Findings),
    Asked(Question),
}

pub(super) enum Question {
    Readiness { class: Symbol, reply: Reply<Readiness> },
    Describe { class: Symbol, instance_type: Symbol, zone: Symbol, reply: Reply<Result<Description, CloudError>> },
}

#[derive(Debug)]
pub(super) enum Effect {
    DescribeCluster,
    FindServiceCidr,
    Offer(BTreeMap<Symbol, Offer>),
    Job(Arc<ClassObject>, Job),
    Judge(Inquiry),
}

#[derive(Debug)]
pub(super) enum Job {
    FindSubnets(Arc<Settings>),
    FindSecurityGroups(Arc<Settings>),
    FindImages {
        settings: Arc<Settings>,
        version: String,
        known: Parameters,
    },
    FindReservations(Arc<Settings>),
    FindPlacementGroup(GroupSelector),
    DryRun(Arc<ResolvedClass>),
    EnsureProfile {
        role: String,
        recorded: Option<String>,
    },
    AddFinalizer,
    WriteStatus(EC2NodeClassStatus),
    /// `spared` are the profiles that classes name in `spec.instanceProfile`.
    Finalize {
        spared: BTreeSet<String>,
    },
}

pub(super) enum Done {
    Subnets(Result<Subnets, CloudError>),
    SecurityGroups(Result<Vec<SecurityGroup>, CloudError>),
    Images(Result<Images, CloudError>),
    Reservations(Result<Reservations, CloudError>),
    PlacementGroup(Result<Option<PlacementGroup>, CloudError>),
    DryRun(Result<Denial, CloudError>),
    Profile(Result<String, CloudError>),
    /// These two carry the class as it now is.
    Wrote(Arc<ClassObject>),
    WriteFailed(Option<Arc<ClassObject>>),
    ClaimsRemain,
}

pub(super) struct Resolver {
    subnet_refresh: Duration,
    ami_refresh: Duration,
    is_listed: bool,
    classes: BTreeMap<Symbol, Tracked>,
    shared: Shared,
    shelf: Shelf,
    unoffered: BTreeMap<Symbol, Offer>,
    is_offering: bool,
    questions: Vec<Question>,
    inheritance: Arc<Inheritance>,
    drift: Rounds,
}

impl Resolver {
    pub fn new(config: &Config, inheritance: Arc<Inheritance>) -> Self {
        Self {
            subnet_refresh: config.subnet_refresh,
            ami_refresh: config.ami_refresh,
            is_listed: false,
            classes: BTreeMap::new(),
            shared: Shared {
                cluster: Lookup::inheriting(inheritance.cluster.clone()),
                service_cidr: Lookup::inheriting(inheritance.service_cidr.clone()),
                uses_reservations: config.gates.reserved_capacity,
                tries_launches: config.dry_run && !config.shadow,
                ..Shared::default()
            },
            shelf: Shelf::default(),
            unoffered: BTreeMap::new(),
            is_offering: false,
            questions: Vec::new(),
            inheritance,
            drift: Rounds::default(),
        }
    }

    pub fn readiness(&self, class: &str) -> Readiness {
        match self.classes.get(class) {
            Some(tracked) => tracked.readiness.clone(),
            None if self.is_listed => Readiness::NotReady("it does not exist".into()),
            None => Readiness::Resolving,
        }
    }

    /// An instance that exists must be described even if its class has since broken, so this needs only the market.
    pub fn describe(&self, class: &str, instance_type: &str, zone: &str) -> Option<Result<Description, CloudError>> {
        let Some(market) = self.shared.market.value.as_ref().filter(|_| self.is_listed) else {
            return self.shared.market.error.clone().map(Err);
        };
        let tracked = self.classes.get(class);
        let usual = Sizing::default();
        let sizing = tracked.and_then(|class| class.object.settings.as_ref().ok()).map_or(&usual, |spec| &spec.sizing);
        let zone_id = tracked.and_then(|class| {
            let found = class.subnets.value.iter().flat_map(|subnets| &subnets.roomiest_first);
            let found = found.filter(|subnet| subnet.zone == zone).map(|subnet| subnet.zone_id.as_deref());
            let stored = class.object.status.subnets.iter().filter(|subnet| subnet.zone == zone);
            found.chain(stored.map(|subnet| subnet.zone_id.as_deref())).flatten().next().map(Symbol::from)
        });
        Some(Ok(Description { instance_type: market.instance_type(instance_type, sizing), zone_id }))
    }

    /// Gives the question back if it must wait.
    fn answer(&self, question: Question) -> Option<Question> {
        match question {
            Question::Readiness { class, reply } => match self.readiness(&class) {
                Readiness::Resolving => return Some(Question::Readiness { class, reply }),
                readiness => reply.send(readiness),
            },
            Question::Describe { class, instance_type, zone, reply } => {
                match self.describe(&class, &instance_type, &zone) {
                    None => return Some(Question::Describe { class, instance_type, zone, reply }),
                    Some(description) => reply.send(description),
                }
            }
        }
        None
    }

    fn forget(&mut self, name: &Symbol) {
        if self.classes.remove(name).is_some_and(|class| class.is_offered()) {
            self.unoffered.insert(name.clone(), None);
        }
    }

    fn observe(&mut self, Seen { key, value, .. }: Seen<Arc<ClassObject>>) {
        match (self.classes.get_mut(&key), value) {
            (Some(class), Some(object)) if class.object.meta.uid == object.meta.uid => class.update(object),
            (_, object) => {
                self.forget(&key);
                let Some(object) = object else { return };
                let inherited = self.inheritance.classes.get(&object.meta.uid);
                self.classes.insert(key, Tracked::new(object, inherited));
            }
        }
    }

    fn finish(&mut self, meta: &Meta, done: Done, now: Timestamp) {
        let Some(class) = self.classes.get_mut(&meta.name).filter(|class| class.object.meta.uid == meta.uid) else {
            return;
        };
        // A write that changed nothing is not repeated, or a status that the API server prunes would be sent for ever.
        class.needs_review |= !matches!(done, Done::Wrote(_));
        let mut latest = None;
        match done {
            Done::Subnets(found) => class.subnets.finish(found, self.subnet_refresh, now),
            Done::SecurityGroups(found) => class.security_groups.finish(found, SECURITY_GROUP_REFRESH, now),
            Done::Images(found) => class.images.finish(found, self.ami_refresh, now),
            Done::Reservations(found) => {
                // The catalogue must change at the moment that one closes.
                let closings = found.iter().flat_map(|found| &found.by_id).filter_map(|one| one.closes_at());
                let waits = closings.filter_map(|time| Duration::try_from(time.duration_since(now)).ok());
                let good_for = waits.filter(|wait| !wait.is_zero()).fold(RESERVATION_REFRESH, Duration::min);
                class.reservations.finish(found, good_for, now);
            }
            Done::PlacementGroup(found) => class.placement_group.finish(found, PLACEMENT_GROUP_REFRESH, now),
            Done::DryRun(denial) => class.dry_runs.finish(denial, now),
            Done::Profile(name) => class.profile.finish(name, PROFILE_REFRESH, now),
            Done::ClaimsRemain => class.writes.repeat_after(CLAIMS_RECHECK, now),
            Done::Wrote(object) => {
                class.writes.repeat_after(Duration::ZERO, now);
                latest = Some(object);
            }
            Done::WriteFailed(object) => {
                class.writes.retry(WRITE_RETRY, now);
                latest = object;
            }
        }
        if let Some(object) = latest.filter(|object| object.meta.uid == meta.uid) {
            class.update(object);
        }
    }

    fn given_profiles(&self) -> BTreeSet<String> {
        self.classes.values().filter_map(|class| class.object.stored.spec.instance_profile.clone()).collect()
    }
}

fn start_lookups(class: &mut Tracked, shared: &Shared, now: Timestamp, deadline: &mut Option<Timestamp>) -> Vec<Job> {
    let mut jobs = Vec::new();
    let object = class.object.clone();
    let Some(settings) = object.settings.as_ref().ok().filter(|_| !object.meta.is_deleting()) else { return jobs };
    if class.subnets.schedule.start(now, deadline) {
        jobs.push(Job::FindSubnets(settings.clone()));
    }
    if class.security_groups.schedule.start(now, deadline) {
        jobs.push(Job::FindSecurityGroups(settings.clone()));
    }
    if let Some(cluster) = &shared.cluster.value
        && class.images.schedule.start(now, deadline)
    {
        let known = class.images.value.as_ref().map(|images| images.parameters.clone()).unwrap_or_default();
        jobs.push(Job::FindImages { settings: settings.clone(), version: cluster.version.clone(), known });
    }
    if shared.seeks_reservations(settings) && class.reservations.schedule.start(now, deadline) {
        jobs.push(Job::FindReservations(settings.clone()));
    }
    if let Some(selector) = &settings.launch.placement_group
        && class.placement_group.schedule.start(now, deadline)
    {
        jobs.push(Job::FindPlacementGroup(selector.clone()));
    }
    // Without the finalizer, the class could go and leave the profile behind.
    if let Identity::Role(role) = &settings.identity
        && object.meta.has_finalizer(keys::CLASS_FINALIZER)
        && class.profile.schedule.start(now, deadline)
    {
        let recorded = class.profile.value.clone().or_else(|| object.status.instance_profile.clone());
        jobs.push(Job::EnsureProfile { role: role.clone(), recorded });
    }
    jobs
}

impl Machine for Resolver {
    type Event = Event;
    type Effect = Effect;

    fn handle(&mut self, event: Event, now: Timestamp) {
        match event {
            Event::Changed(Change::Listed { objects, .. }) => {
                self.is_listed = true;
                let is_gone = |name: &&Symbol| !objects.iter().any(|seen| seen.key == **name);
                let gone: Vec<_> = self.classes.keys().filter(is_gone).cloned().collect();
                gone.iter().for_each(|name| self.forget(name));
                objects.into_iter().for_each(|seen| self.observe(seen));
            }
            Event::Changed(Change::Watched(seen) | Change::Replied(seen)) => self.observe(seen),
            Event::Market(market) => {
                self.shared.market.finish(market, Duration::MAX, now);
                self.classes.values_mut().for_each(|class| class.awaits_market = true);
            }
            Event::Cluster(facts) => {
                // Images are looked up by the cluster's version, which may have been inherited or upgraded.
                let versions = facts.as_ref().ok().zip(self.shared.cluster.value.as_ref());
                if versions.is_some_and(|(new, old)| new.version != old.version) {
                    self.classes.values_mut().for_each(|class| class.images.ask_again());
                }
                self.shared.cluster.finish(facts, CLUSTER_REFRESH, now);
                self.classes.values_mut().for_each(|class| class.needs_review = true);
            }
            Event::ServiceCidr(found) => {
                self.shared.service_cidr.finish(found, CLUSTER_REFRESH, now);
                self.classes.values_mut().for_each(|class| class.needs_review = true);
            }
            Event::Offered => self.is_offering = false,
            Event::Moved(movement) => {
                self.shared.tally.note(movement, now);
                self.classes.values_mut().for_each(|class| class.needs_review |= class.reservations.value.is_some());
            }
            Event::Done(object, done) => self.finish(&object.meta, done, now),
            Event::Judged(findings) => self.drift.finish(findings, now),
            Event::Asked(question) => self.questions.push(question),
        }
    }

    fn tells_of_failure(event: &Event) -> bool {
        use Done::*;
        let Event::Done(_, done) = event else {
            return matches!(event, Event::Cluster(Err(_)) | Event::ServiceCidr(Err(_)));
        };
        matches!(done, Subnets(Err(_)) | SecurityGroups(Err(_)) | Images(Err(_)) | Reservations(Err(_)))
            || matches!(done, PlacementGroup(Err(_)) | DryRun(Err(_)) | Profile(Err(_)) | WriteFailed(None))
    }

    fn poll(&mut self, now: Timestamp, effects: &mut Vec<Effect>) -> Option<Timestamp> {
        let mut deadline = None;
        if !self.classes.is_empty() && self.shared.cluster.schedule.start(now, &mut deadline) {
            effects.push(Effect::DescribeCluster);
        }
        let mut settings = self.classes.values().filter_map(|class| class.object.settings.as_ref().ok());
        if settings.any(|one| self.shared.seeks_service_cidr(one))
            && self.shared.service_cidr.schedule.start(now, &mut deadline)
        {
            effects.push(Effect::FindServiceCidr);
        }
        // A new market means a new catalogue for every class. They take turns, as all actors share this thread.
        if let Some(next) = self.classes.values_mut().find(|class| class.awaits_market) {
            next.needs_review = true;
        }
        for (name, class) in &mut self.classes {
            let jobs = start_lookups(class, &self.shared, now, &mut deadline);
            effects.extend(jobs.into_iter().map(|job| Effect::Job(class.object.clone(), job)));
            if std::mem::take(&mut class.needs_review) | class.dry_runs.loses_patience(now) {
                let offer = class.review(&self.shared, &mut self.shelf, now);
                self.unoffered.extend(offer.map(|offer| (name.clone(), offer)));
            }
            let turn = class.awaits_market.then_some(now);
            deadline = deadline.into_iter().chain(class.dry_runs.waits_until()).chain(turn).min();
            // It makes a launch template, which must go with the class.
            if class.object.meta.has_finalizer(keys::CLASS_FINALIZER) {
                let job = class.dry_runs.start(now, &mut deadline).map(Job::DryRun);
                effects.extend(job.map(|job| Effect::Job(class.object.clone(), job)));
            }
        }
        self.questions = std::mem::take(&mut self.questions).into_iter().filter_map(|one| self.answer(one)).collect();

        // Offers go out in order and ahead of writes: a pool whose class reads Ready must find its catalogue, and no
        // claim may be planned on a class that is being cleaned up.
        if !self.is_offering && !self.unoffered.is_empty() {
            self.is_offering = true;
            effects.push(Effect::Offer(std::mem::take(&mut self.unoffered)));
        }
        if self.is_offering {
            return deadline;
        }
        let spared = self.given_profiles();
        for class in self.classes.values_mut() {
            let meta = &class.object.meta;
            let job = match (meta.is_deleting(), meta.has_finalizer(keys::CLASS_FINALIZER)) {
                // A profile or a template that is still being made would be missed.
                (true, true)
                    if !class.profile.schedule.is_running() && !class.dry_runs.lookup.schedule.is_running() =>
                {
                    class.writes.start(now, &mut deadline).then(|| Job::Finalize { spared: spared.clone() })
                }
                (true, _) => None,
                (false, false) => class.writes.start(now, &mut deadline).then_some(Job::AddFinalizer),
                (false, true) => {
                    class.new_status.take_if(|_| class.writes.start(now, &mut deadline)).map(Job::WriteStatus)
                }
            };
            effects.extend(job.map(|job| Effect::Job(class.object.clone(), job)));
        }
        effects.extend(self.drift.start(&self.classes, now, &mut deadline).map(Effect::Judge));
        deadline
    }
}
