//! One class: what has been looked up for it, and what follows from that.

use std::sync::Arc;

use jiff::Timestamp;
use tenon_api::ec2::EC2NodeClassStatus;
use tenon_ec2::wire::{PlacementGroup, SecurityGroup};
use tenon_ec2::{ClusterFacts, Identity, Invalid, Market, ResolvedClass, Settings, Standard, Tally, zones_of};
use tenon_model::condition_types::VALIDATION_SUCCEEDED;
use tenon_model::{Catalog, Truth};

use super::catalog::{Additions, Catalogs, Recipe, Shelf};
use super::discovery::{Images, Parameters, Reservations, Subnets};
use super::dry_run::DryRuns;
use super::inheritance::Found;
use super::lookup::{Lookup, Schedule};
use super::object::ClassObject;
use super::verdict::{self, Verdict};
use super::{Readiness, stamp};
use crate::guard::guard;

/// What all classes have in common.
#[derive(Default)]
pub(super) struct Shared {
    pub cluster: Lookup<ClusterFacts>,
    /// Looked up only for a class that needs it, where `cluster` lacks it.
    pub service_cidr: Lookup<String>,
    /// The prices actor runs this lookup.
    pub market: Lookup<Arc<Market>>,
    pub tally: Tally,
    pub uses_reservations: bool,
    pub tries_launches: bool,
}

impl Shared {
    pub fn seeks_service_cidr(&self, settings: &Settings) -> bool {
        self.cluster.value.as_ref().is_some_and(|facts| settings.lacks_service_cidr(facts))
    }

    fn facts_for(&self, settings: &Settings) -> Option<ClusterFacts> {
        let mut facts = self.cluster.value.clone()?;
        if settings.lacks_service_cidr(&facts) {
            facts.service_cidr = self.service_cidr.value.clone()?;
        }
        Some(facts)
    }

    pub fn seeks_reservations(&self, settings: &Settings) -> bool {
        self.uses_reservations && !settings.launch.reservations.is_empty()
    }
}

/// A class's generation, and what it can launch.
pub(super) type Offer = Option<(i64, Arc<Catalog>)>;

pub(super) struct Tracked {
    pub object: Arc<ClassObject>,
    first_seen: Arc<ClassObject>,
    pub subnets: Lookup<Subnets>,
    pub security_groups: Lookup<Vec<SecurityGroup>>,
    pub images: Lookup<Images>,
    /// This and the next are used only with a selector.
    pub reservations: Lookup<Reservations>,
    pub placement_group: Lookup<Option<PlacementGroup>>,
    pub dry_runs: DryRuns,
    /// Used only with a role.
    pub profile: Lookup<String>,
    pub writes: Schedule,
    /// The fields below are behind those above.
    pub needs_review: bool,
    /// They are behind the market, which can wait for a moment.
    pub awaits_market: bool,
    pub readiness: Readiness,
    /// The status to write, if it differs from the stored one.
    pub new_status: Option<EC2NodeClassStatus>,
    /// What its claims are held to. `None` unless the last run of every lookup succeeded.
    pub standard: Option<Arc<Standard>>,
    /// What the ledger has, or is about to.
    offered: Offer,
    catalogs: Catalogs,
}

fn nothing_matches(is_empty: bool, reason: &'static str, field: &str) -> Option<Invalid> {
    is_empty.then(|| Invalid { reason, message: format!("nothing usable matches spec.{field}") })
}

impl Tracked {
    /// An inherited answer is used only if its question is still the class's. An empty one is not believed, as it
    /// would have the class's unlaunched claims deleted.
    pub fn new(object: Arc<ClassObject>, inherited: Option<&Found>) -> Self {
        let answer = |is_usable: fn(&Found, &Settings) -> bool| {
            inherited.filter(|found| object.settings.as_ref().is_ok_and(|settings| is_usable(found, settings)))
        };
        let subnets = answer(|old, new| old.settings.subnets == new.subnets && !old.subnets.roomiest_first.is_empty());
        let groups =
            answer(|old, new| old.settings.security_groups == new.security_groups && !old.security_groups.is_empty());
        let images = answer(|old, new| old.settings.images == new.images && !old.images.is_empty())
            .map(|found| Images { chosen: found.images.clone(), parameters: Parameters::new() });
        let reservations = answer(|old, new| {
            old.settings.launch.reservations == new.launch.reservations && !old.reservations.by_id.is_empty()
        });
        let group = answer(|old, new| {
            old.settings.launch.placement_group == new.launch.placement_group && old.placement_group.is_some()
        });
        // A standby may not make a profile, so it takes the last leader's word.
        let profile_is_ready = object.status.conditions.get(verdict::INSTANCE_PROFILE_READY).is_some_and(|condition| {
            condition.status == Truth::True && condition.observed_generation == object.meta.generation
        });
        let has_role = answer(|_, new| matches!(new.identity, Identity::Role(_))).is_some();
        Self {
            subnets: Lookup::inheriting(subnets.map(|found| found.subnets.clone())),
            security_groups: Lookup::inheriting(groups.map(|found| found.security_groups.clone())),
            images: Lookup::inheriting(images),
            reservations: Lookup::inheriting(reservations.map(|found| found.reservations.clone())),
            placement_group: Lookup::inheriting(group.map(|found| found.placement_group.clone())),
            dry_runs: DryRuns::new(&object),
            profile: Lookup::inheriting(
                object.status.instance_profile.clone().filter(|_| has_role && profile_is_ready),
            ),
            first_seen: object.clone(),
            object,
            writes: Schedule::default(),
            needs_review: true,
            awaits_market: false,
            readiness: Readiness::Resolving,
            new_status: None,
            standard: None,
            offered: None,
            catalogs: Catalogs::default(),
        }
    }

    pub fn is_offered(&self) -> bool {
        self.offered.is_some()
    }

    /// An edit restarts only the lookups whose questions it changes, so most edits need no call to AWS.
    pub fn update(&mut self, object: Arc<ClassObject>) {
        if object.meta.version < self.object.meta.version {
            return;
        }
        self.needs_review |= object.meta.version > self.object.meta.version;
        let before = std::mem::replace(&mut self.object, object);
        let both = before.settings.as_deref().ok().zip(self.object.settings.as_deref().ok());
        let changed = |differ: fn(&Settings, &Settings) -> bool| both.is_none_or(|(old, new)| differ(old, new));
        if changed(|old, new| old.subnets != new.subnets) {
            self.subnets.restart();
        }
        if changed(|old, new| old.security_groups != new.security_groups) {
            self.security_groups.restart();
        }
        if changed(|old, new| old.images != new.images) {
            self.images.restart();
        }
        if changed(|old, new| old.launch.reservations != new.launch.reservations) {
            self.reservations.restart();
        }
        if changed(|old, new| old.launch.placement_group != new.launch.placement_group) {
            self.placement_group.restart();
        }
        if changed(|old, new| old.identity != new.identity) {
            self.profile.restart();
        }
    }

    pub fn instance_profile(&self) -> Option<&String> {
        match &self.object.settings.as_ref().ok()?.identity {
            Identity::Profile(name) => Some(name),
            Identity::Role(_) => self.profile.value.as_ref(),
        }
    }

    fn verdicts(&self, settings: &Settings, shared: &Shared) -> Vec<(&'static str, Verdict)> {
        let failure = ("ClusterCIDRResolutionFailed", "describe the cluster");
        let flaw = || settings.check_for(&shared.facts_for(settings)?).err();
        let cluster = Verdict::of(&shared.cluster, failure, |_| flaw());
        let service_cidr =
            shared.seeks_service_cidr(settings).then(|| Verdict::of(&shared.service_cidr, failure, |_| None));
        let market = Verdict::of(&shared.market, ("InstanceTypeResolutionFailed", "list instance types"), |_| None);
        let subnets = Verdict::of(&self.subnets, ("SubnetResolutionFailed", "list subnets"), |found| {
            nothing_matches(found.roomiest_first.is_empty(), "SubnetsNotFound", "subnetSelectorTerms")
        });
        let failure = ("SecurityGroupResolutionFailed", "list security groups");
        let groups = Verdict::of(&self.security_groups, failure, |found| {
            nothing_matches(found.is_empty(), "SecurityGroupsNotFound", "securityGroupSelectorTerms")
        });
        let images = match &shared.cluster.value {
            // They are looked up by the cluster's version.
            None => cluster.clone(),
            Some(facts) if let Some(message) = settings.images.unsupported_alias(&facts.version) => {
                Verdict::Bad { reason: "UnsupportedAlias", message }
            }
            Some(_) => Verdict::of(&self.images, ("AMIResolutionFailed", "look up AMIs"), |found| {
                nothing_matches(found.chosen.is_empty(), "AMINotFound", "amiSelectorTerms")
            }),
        };
        let failure = ("InstanceProfileResolutionFailed", "prepare the instance profile");
        let profile = match settings.identity {
            Identity::Profile(_) => Verdict::GOOD,
            Identity::Role(_) => Verdict::of(&self.profile, failure, |_| None),
        };
        let placement_group = match settings.launch.placement_group {
            None => Verdict::GOOD,
            Some(_) => Verdict::of(
                &self.placement_group,
                ("PlacementGroupResolutionFailed", "find the placement group"),
                |found| nothing_matches(found.is_none(), "PlacementGroupNotFound", "placementGroupSelector"),
            ),
        };
        let failure = ("CapacityReservationResolutionFailed", "list capacity reservations");
        let reservations = match settings.launch.reservations.is_empty() {
            true => Verdict::GOOD,
            false if shared.uses_reservations => Verdict::of(&self.reservations, failure, |_| None),
            false => {
                Verdict::Good { note: "no reservation is used, as the feature gate ReservedCapacity is off".into() }
            }
        };
        let mut verdicts = vec![
            (verdict::SUBNETS_READY, subnets),
            (verdict::SECURITY_GROUPS_READY, groups),
            (verdict::AMIS_READY, images),
            (verdict::INSTANCE_PROFILE_READY, profile),
            (verdict::PLACEMENT_GROUP_READY, placement_group),
            (verdict::CAPACITY_RESERVATIONS_READY, reservations),
        ];
        let others = verdicts.iter().map(|(_, verdict)| verdict.as_dependency());
        let mut validation = Verdict::worst([cluster, market].into_iter().chain(service_cidr).chain(others));
        if let Some(Verdict::Good { note }) = &mut validation
            && note.is_empty()
        {
            *note = settings.notes.join("; ");
        }
        verdicts.extend(validation.map(|verdict| (VALIDATION_SUCCEEDED, verdict)));
        verdicts
    }

    fn status(&self, shared: &Shared, verdicts: &[(&str, Verdict)], now: Timestamp) -> EC2NodeClassStatus {
        let mut status = self.object.status.clone();
        if let Some(subnets) = &self.subnets.value {
            status.subnets = subnets.roomiest_first.iter().map(verdict::subnet_status).collect();
        }
        if let Some(groups) = &self.security_groups.value {
            status.security_groups = groups.iter().map(verdict::group_status).collect();
        }
        if let Some(images) = &self.images.value {
            status.amis = images.chosen.iter().map(verdict::image_status).collect();
        }
        if let Some(reservations) = &self.reservations.value {
            let listed = reservations.by_id.iter().filter(|one| one.ends_at.is_none_or(|end| now < end));
            status.capacity_reservations = listed.map(|one| verdict::reservation_status(one, now)).collect();
        } else if self.object.settings.as_ref().is_ok_and(|settings| !shared.seeks_reservations(settings)) {
            status.capacity_reservations.clear();
        }
        status.instance_profile = self.instance_profile().cloned().or(status.instance_profile);
        verdict::set_conditions(&mut status.conditions, verdicts, self.object.meta.generation, now);
        status
    }

    fn resolve(&mut self, shared: &Shared, shelf: &mut Shelf, now: Timestamp) -> Option<ResolvedClass> {
        let settings = self.object.settings.clone().ok()?;
        let cluster = shared.facts_for(&settings)?;
        let (subnets, images) = (self.subnets.value.as_ref()?, self.images.value.as_ref()?.chosen.clone());
        let recipe = Recipe {
            market: shared.market.value.clone()?,
            sizing: settings.sizing.clone(),
            images: images.clone(),
            zones: zones_of(&subnets.roomiest_first),
        };
        let reservations = self.reservations.value.iter().flat_map(|Reservations { by_id, read_at }| {
            by_id.iter().map(|one| shared.tally.adjust(one, *read_at, now))
        });
        let reservations: Vec<_> = reservations.collect();
        let reservation_ids = shared.uses_reservations.then(|| reservations.iter().map(|one| one.id.clone()).collect());
        let placement_group = self.placement_group.value.clone().flatten();
        let catalog = self.catalogs.get(recipe, Additions { reservations, group: placement_group.clone() }, shelf);
        Some(ResolvedClass {
            hash: self.object.stored.hash(&cluster.ca_bundle),
            hash_version: stamp::version(&self.first_seen, &self.object, &cluster.ca_bundle),
            subnets: subnets.roomiest_first.clone(),
            subnets_read_at: subnets.read_at,
            security_group_ids: self.security_groups.value.as_ref()?.iter().map(|group| group.id.clone()).collect(),
            instance_profile: self.instance_profile()?.clone(),
            settings,
            cluster,
            images,
            reservation_ids,
            placement_group,
            catalog,
        })
    }

    fn set_standard(&mut self, shared: &Shared) {
        let lookups = [
            shared.cluster.is_fresh(),
            self.subnets.is_fresh(),
            self.security_groups.is_fresh(),
            self.images.is_fresh(),
            self.reservations.value.is_none() || self.reservations.is_fresh(),
            self.placement_group.value.is_none() || self.placement_group.is_fresh(),
        ];
        let standard = match (&self.readiness, &shared.market.value) {
            _ if guard("drift-from-fresh-lookups") && lookups.contains(&false) => None,
            (Readiness::Ready(class), Some(market)) => Some(Standard::new(class, market.clone())),
            _ => None,
        };
        if standard.as_ref() != self.standard.as_deref() {
            self.standard = standard.map(Arc::new);
        }
    }

    /// Brings the readiness and the status up to date. Returns what the ledger must now be offered, if that changed.
    pub fn review(&mut self, shared: &Shared, shelf: &mut Shelf, now: Timestamp) -> Option<Offer> {
        self.awaits_market = false;
        let mut verdicts = match &self.object.settings {
            _ if self.object.meta.is_deleting() => Vec::new(),
            Ok(settings) => self.verdicts(settings, shared),
            Err(invalid) => verdict::only_validation(invalid.clone().into()),
        };
        let is_good = |(_, verdict): &(_, Verdict)| matches!(verdict, Verdict::Good { .. });
        let is_in_order = !verdicts.is_empty() && verdicts.iter().all(is_good);
        let resolved = is_in_order.then(|| self.resolve(shared, shelf, now)).flatten().map(Arc::new);
        let tried = self.dry_runs.review(resolved.clone().filter(|_| shared.tries_launches), now);
        if let Some((_, validation)) = verdicts.iter_mut().find(|(kind, _)| *kind == VALIDATION_SUCCEEDED)
            && !matches!(&tried, Verdict::Good { note } if note.is_empty())
        {
            *validation = tried;
        }
        let worst = Verdict::worst(verdicts.iter().map(|(_, verdict)| verdict.clone()));
        self.readiness = match &worst {
            None => Readiness::NotReady("it is being deleted".into()),
            Some(Verdict::Bad { message, .. }) => Readiness::NotReady(message.clone()),
            Some(Verdict::Waiting) => Readiness::Resolving,
            Some(Verdict::Unreachable { message, .. }) => Readiness::Unknown(message.clone()),
            Some(Verdict::Good { .. }) => resolved.map_or(Readiness::Resolving, Readiness::Ready),
        };
        self.set_standard(shared);
        // The stored status may be newer than what was inherited.
        let unconfirmed = [
            self.subnets.is_unconfirmed(),
            self.security_groups.is_unconfirmed(),
            self.images.is_unconfirmed(),
            self.reservations.is_unconfirmed(),
        ];
        let has_news = !matches!(worst, None | Some(Verdict::Waiting)) && !unconfirmed.contains(&true);
        self.new_status =
            has_news.then(|| self.status(shared, &verdicts, now)).filter(|new| *new != self.object.status);

        let offer = match &self.readiness {
            Readiness::Ready(class) => Some((self.object.meta.generation, class.catalog.clone())),
            _ => None,
        };
        let identity = |offer: &Offer| offer.as_ref().map(|(generation, catalog)| (*generation, Arc::as_ptr(catalog)));
        let changed = identity(&offer) != identity(&self.offered);
        self.offered = offer;
        changed.then(|| self.offered.clone())
    }
}
