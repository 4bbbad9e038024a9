//! A class as a preview takes it: what it can launch, and which claims an edit of it drifts. Nothing is written.

mod additions;
mod selection;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use tenon_api::CLASS_HASH_VERSION;
use tenon_ec2::wire::Network;
use tenon_ec2::{ClusterFacts, Market, ResolvedClass, Standard, Zones, zones_of};
use tenon_model::condition_types::{DRIFTED, READY};
use tenon_model::{Catalog, Claim, ClassRef, Conditions, Labels, Meta, Truth, keys};

use self::selection::Selection;
use super::catalog::{Additions, Catalogs, Recipe, Shelf};
use super::object::{ClassObject, class_ref};
use super::stamp::PRIVATE_VERSION;
use crate::ledger::ClassVerdict;
use crate::ports::Cloud;

pub(crate) struct Surroundings<'a> {
    pub cloud: Option<&'a dyn Cloud>,
    pub market: &'a Arc<Market>,
    /// For a class whose subnets are not known.
    pub zones: Zones,
    pub kubernetes_version: Option<&'a str>,
    pub uses_reservations: bool,
    pub now: Timestamp,
}

pub(crate) struct Foreseen {
    pub reference: ClassRef,
    /// What had to be assumed.
    pub notes: Vec<String>,
    object: Arc<ClassObject>,
    resolved: Result<Resolved, String>,
}

struct Resolved {
    catalog: Arc<Catalog>,
    /// Keeps the catalogue on the shelf for the next class.
    _catalogs: Catalogs,
    standard: Standard,
    is_edited: bool,
    hash_before: String,
    subnet_ids: BTreeSet<String>,
    reservation_ids: Option<BTreeSet<String>>,
}

impl Surroundings<'_> {
    /// `before` has the classes without the change, if there is one.
    pub async fn foresee_all(&self, classes: &[Box<str>], before: &[Box<str>]) -> Vec<Foreseen> {
        let read = |all: &[Box<str>]| all.iter().filter_map(|json| ClassObject::read(json).ok()).collect::<Vec<_>>();
        let (before, mut foreseen, mut shelf) = (read(before), Vec::new(), Shelf::default());
        for object in read(classes) {
            let earlier = before.iter().find(|old| old.meta.name == object.meta.name).unwrap_or(&object);
            let mut notes = Vec::new();
            let resolved = self.resolve(&object, earlier, &mut shelf, &mut notes).await;
            foreseen.push(Foreseen { reference: class_ref(object.meta.name.clone()), notes, object, resolved });
        }
        foreseen
    }

    async fn resolve(
        &self,
        class: &ClassObject,
        before: &ClassObject,
        shelf: &mut Shelf,
        notes: &mut Vec<String>,
    ) -> Result<Resolved, String> {
        let settings = class.settings.clone().map_err(|invalid| invalid.message)?;
        let is_edited = class.meta.generation != before.meta.generation;
        match class.status.conditions.get(READY).filter(|ready| ready.status == Truth::False && !is_edited) {
            _ if class.meta.is_deleting() => return Err("it is being deleted".to_owned()),
            // A snapshot keeps no messages.
            Some(ready) if ready.message.is_empty() => return Err(ready.reason.to_string()),
            Some(ready) => return Err(ready.message.clone()),
            None => {}
        }
        let Selection { subnets, security_group_ids, images } = self.select(class, &settings, before, notes).await?;
        let (reservations, reservation_ids) = self.reservations(class, &settings, notes).await;
        let group = self.placement_group(class, &settings, notes).await?;
        let (market, sizing) = (self.market.clone(), settings.sizing.clone());
        let recipe = Recipe { market, sizing, images: images.clone(), zones: zones_of(&subnets) };
        let mut catalogs = Catalogs::default();
        let catalog = catalogs.get(recipe, Additions { reservations, group }, shelf);
        let (hash_before, hash) = hashes(before, class);
        let subnet_ids = subnets.iter().map(|subnet| subnet.id.clone()).collect();
        let resolved = ResolvedClass {
            settings,
            cluster: ClusterFacts::default(),
            hash,
            hash_version: CLASS_HASH_VERSION,
            subnets,
            subnets_read_at: self.now,
            security_group_ids,
            images,
            instance_profile: String::new(),
            reservation_ids: None,
            placement_group: None,
            catalog: catalog.clone(),
        };
        let standard = Standard::new(&resolved, self.market.clone());
        Ok(Resolved { catalog, _catalogs: catalogs, standard, is_edited, hash_before, subnet_ids, reservation_ids })
    }
}

fn stored_hash(class: &ClassObject) -> Option<u64> {
    let annotation = |key| class.stored.metadata.annotations.as_ref()?.get(key);
    class.hash_version().filter(|version| [CLASS_HASH_VERSION, PRIVATE_VERSION].contains(version))?;
    annotation(keys::CLASS_HASH)?.parse().ok()
}

/// A hash is that of the spec, XOR that of the cluster's certificate. A file has no certificate, but it cancels out.
fn hashes(before: &ClassObject, after: &ClassObject) -> (String, String) {
    let of_spec = |class: &ClassObject| class.stored.hash("").parse::<u64>().unwrap_or_default();
    let old = stored_hash(before).unwrap_or_else(|| of_spec(before));
    (old.to_string(), (old ^ of_spec(before) ^ of_spec(after)).to_string())
}

impl Foreseen {
    pub fn problem(&self) -> Option<&String> {
        self.resolved.as_ref().err()
    }

    pub fn offer(&self) -> Option<(i64, Arc<Catalog>)> {
        self.resolved.as_ref().ok().map(|resolved| (self.object.meta.generation, resolved.catalog.clone()))
    }

    /// As the ledger would see it once its status had been written.
    pub fn as_resolved(&self, now: Timestamp) -> (Meta, Conditions) {
        let mut conditions = Conditions::default();
        if self.resolved.is_ok() {
            conditions.set_true(READY, self.object.meta.generation, now);
        }
        (self.object.meta.clone(), conditions)
    }

    /// `None` leaves the claim's stored condition standing: the controller had evidence that a preview lacks.
    pub fn judge(&self, claim: &Claim) -> Option<ClassVerdict> {
        let resolved = self.resolved.as_ref().ok().filter(|_| claim.class == self.reference)?;
        let status = &self.object.status;
        let mut judged = claim.clone();
        // A hash that cannot be compared with the class's would be given the one that the class had before the edit.
        let version = claim.annotations.get(keys::CLASS_HASH_VERSION).map(|version| version.as_str());
        let is_comparable = stored_hash(&self.object).is_some() && version == self.object.hash_version();
        let hash = claim.annotations.get(keys::CLASS_HASH).filter(|_| is_comparable).map(|hash| hash.as_str());
        let stamp =
            [(keys::CLASS_HASH, hash.unwrap_or(&resolved.hash_before)), (keys::CLASS_HASH_VERSION, CLASS_HASH_VERSION)];
        judged.annotations = Labels::from_iter(stamp);
        judged.image_id.take_if(|_| status.amis.is_empty());
        // An instance is taken to have the groups that the status lists, and one of its subnets: if any, one that stays.
        let own =
            status.subnets.iter().filter(|it| claim.labels.get(keys::ZONE).is_some_and(|zone| **zone == *it.zone));
        let network = Network {
            subnet_id: own.map(|it| it.id.clone()).max_by_key(|id| resolved.subnet_ids.contains(id)),
            security_group_ids: status.security_groups.iter().map(|group| group.id.clone()).collect(),
        };
        let reservation = claim.labels.get(keys::RESERVATION_ID).zip(resolved.reservation_ids.as_ref());
        let is_unselected = resolved.is_edited && reservation.is_some_and(|(id, all)| !all.contains(id.as_str()));
        let drift = (resolved.standard.drift_of_claim(&judged))
            .or_else(|| resolved.standard.drift_of_network(&network))
            .or(is_unselected.then_some("CapacityReservationDrift"));
        let stored = claim.conditions.get(DRIFTED).map(|condition| condition.reason.as_str());
        let is_undone = resolved.is_edited && is_comparable && matches!(stored, Some("NodeClassDrift" | "AMIDrift"));
        let (name, uid) = (claim.meta.name.clone(), claim.meta.uid.clone());
        (drift.is_some() || is_undone).then(|| ClassVerdict {
            claim: name,
            uid,
            drift,
            restamp: Labels::default(),
            relabel: Labels::default(),
        })
    }
}
